"""Evolved CFFs against Gepard's, which has another method: one Mellin–Barnes integral over a model's moments.

Gepard evolves singlets whose conformal moments do not depend on ξ. Those of N y^−a (1 − y)^p, times B(1/2, j + 2),
belong to the double distribution with that form in y = β/(1 − α²), times 1 − α² for the gluon.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from helpers import import_gepard
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import loggamma

from cffmpi.qcd import PROTON, Basis, Theory, cff_operator
from cffmpi.qcd.grids import panels

SHAPES = {False: (1.0, 1.1, 10), True: (1.5, 0.1, 9)}  # N, a and p for the quarks and the gluon
XI = np.array([1e-3, 0.2])


class OneModel(Basis):
    """A basis whose every function is the model's GPD at x ≥ ξ. That is all that a CFF needs."""

    def gpds(self, channels, x, xi):
        return np.array([self.one(channel, x, xi) for channel in channels])

    def one(self, channel, x, xi):
        norm, a, p = SHAPES[channel.gluon]
        x, width = x[:, None], np.sqrt(xi**2 + 4 * (1 - x[:, None]))
        steps = np.arange(-12, 12, 0.2)
        alpha = (xi + width * np.tanh(steps)) / 2
        y = np.clip((x - xi * alpha) / (1 - alpha**2), 1e-300, 1)
        values = norm * y**-a * (1 - y) ** p * (1 - alpha**2) ** channel.gluon * width / 2 @ (0.2 / np.cosh(steps) ** 2)
        return np.repeat(values[:, None], self.size, 1)


def ours(theory, Q2):
    unit = np.full((1, 8), 1 / 8)
    inputs = {"H_g": unit} | {f"H_{q}+": unit / 4 for q in "udsc"}
    return cff_operator(theory, OneModel(8, 1), XI, Q2).apply("H", PROTON, inputs)


def gepards(theory, Q2, coefficients=None):
    """With `coefficients(model)`, which gives [j, parton], those stand in for Gepard's evolved ones."""
    gepard = import_gepard()

    def log_beta(a, b):
        return loggamma(a) + loggamma(b) - loggamma(a + b)

    class Model(gepard.PWNormGPD, gepard.MellinBarnesCFF):
        def H(self, eta, t):
            j = self.jpoints
            logs = [np.log(norm) + log_beta(j + 1 - gluon - a, p + 1) for gluon, (norm, a, p) in SHAPES.items()]
            return np.array([*np.exp(logs + log_beta(0.5, j + 2)), 0 * j, 0 * j]).T

    model = Model(p=int(theory.nlo), scheme="msbar", Q02=4.0, r20=4.0, phi=2.2)
    model.asp = np.full(3, theory.input_alpha_s / (2 * np.pi))
    if coefficients:
        model.wce[Q2] = np.pad(coefficients(model)[None], ((0, 2), (0, 0), (0, 1)))
    points = [gepard.DataPoint(xB=2 * xi / (1 + xi), t=0, Q2=Q2) for xi in XI]
    return np.array([model.ReH(point) + 1j * model.ImH(point) for point in points])


@pytest.mark.parametrize(("order", "Q2"), [("LO", 4), ("LO", 1.5), ("LO", 50), ("NLO", 4)])
def test_cffs_match_gepard(order, Q2):
    assert_allclose(ours(Theory(order), Q2), gepards(Theory(order), Q2), rtol=1e-3)


def test_evolved_nlo_cffs_match_gepard_when_expanded_as_it_does():
    """Gepard keeps the first power of αs at a fixed αs(Q²)/αs(Q₀²), and we keep all. So take our first power."""
    Q2, couplings, cffs = 25, [0.02, 0.04, 0.06], []
    time = Theory("NLO").time(Q2)
    for coupling in couplings:
        theory = Theory("NLO", input_alpha_s=coupling)
        cffs.append(ours(theory, np.exp(brentq(lambda log, theory=theory: theory.time(np.exp(log)) - time, 1, 60))))
    _, slope, leading = np.polyfit(couplings, cffs, 2)
    assert_allclose(leading + 0.3 * slope, gepards(Theory("NLO"), Q2), rtol=2e-3)


def in_steps(model, Q2, steps, mixing=True):
    """[k, parton]: Gepard's NLO coefficients, taken back to 4 GeV² by its own evolution in small `steps`.

    Gepard expands γ(a)/β(a) = γ0/β0 + a R + …, where the whole is γ0/β0 + a R/(1 + a β1/2β0). With that factor on its
    term in R, the steps' error falls as 1/steps. A moment k reaches j > k in one of the steps.
    """
    gepard, k = import_gepard(), model.jpoints
    logs, weights = panels(np.log(4.5) + np.array([0, 2, 5, 10]), 4)  # beyond four terms the sum over j is an integral
    shifts = 2 * np.r_[np.arange(5), np.exp(logs)]
    counts, j = np.r_[np.ones(4), weights * np.exp(logs)], (k[:, None] + shifts).ravel()

    def coupling(scale):
        return gepard.qcd.as2pf(1, 4, scale, model.asp[1], 4.0)

    at_j = ([1, 0] + coupling(Q2) * gepard.c1dvcs.C1(model, j, "DVCS")[:, :2]).reshape(len(k), len(shifts), 2)
    for high, model.Q02 in pairwise(np.geomspace(Q2, 4, steps + 1)):
        a = 1 / (1 / coupling(high) + gepard.qcd.beta(1, 4) / (2 * gepard.qcd.beta(0, 4)))
        diagonal = np.einsum("jpif,p->jif", gepard.evolution.evolop(model, j, high, "DIS"), [1, a])
        across = np.array([gepard.evolution.cb1(model, high, each + shifts[1:], each) for each in k])
        mixed = np.einsum("l,kli,klif->kf", counts, at_j[:, 1:], across) * a
        at_j = np.einsum("kli,klif->klf", at_j, diagonal.reshape(*at_j.shape, 2))
        at_j[:, 0] += mixing * mixed
    return at_j[:, 0] * gepard.wilson.calc_wc(model, k, "DVCS")[:, 0, :1]


def test_evolved_nlo_cffs_match_gepard_evolved_in_steps():
    theory, Q2 = Theory("NLO"), 25
    coarse, fine, unmixed = (
        gepards(theory, Q2, partial(in_steps, Q2=Q2, steps=steps, mixing=mixing))
        for steps, mixing in ((4, True), (8, True), (4, False))
    )
    exact = ours(theory, Q2)
    assert_allclose(exact, fine, rtol=5e-3)
    assert_allclose(exact, 2 * fine - coarse, rtol=3e-4)
    assert (np.abs(unmixed / coarse - 1) > 0.02).all()  # so the check does see the non-diagonal terms
