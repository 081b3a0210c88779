"""Evolved CFFs against Gepard's, which has another method: one Mellin–Barnes integral over a model's moments.

Gepard evolves singlets whose conformal moments do not depend on ξ. Those of N y^−a (1 − y)^p, times B(1/2, j + 2),
belong to the double distribution with that form in y = β/(1 − α²), times 1 − α² for the gluon.
"""

import numpy as np
import pytest
from helpers import import_gepard
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import loggamma

from cffmpi.qcd import PROTON, Basis, Theory, cff_operator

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


def gepards(theory, Q2):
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
    assert_allclose(leading + 0.3 * slope, gepards(Theory("NLO"), Q2), rtol=1e-2)
