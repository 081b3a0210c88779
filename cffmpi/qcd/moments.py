"""Mellin moments of evolved GPDs, and the form factors that are their coefficients."""

from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gegenbauer

from cffmpi.arrays import Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.physics.gpd_names import FORM_FACTORS
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector
from cffmpi.qcd.evolution import evolve, time_grid
from cffmpi.qcd.grids import gauss, panels
from cffmpi.qcd.operator import Operator, Response, channels, points
from cffmpi.qcd.theory import Theory

HIGHEST_MOMENT = 8


def moment_operator(theory: Theory, basis: Basis, n: int, power: int, Q2: ArrayLike) -> Operator:
    """The coefficient of ξ^power in the n-th moment, at each scale Q² in GeV².

    The moment is ∫₋₁¹ dx x^(n−1) F^q for a quark, and ∫₀¹ dx x^(n−2) F^g for the gluon. The gluon has those with even n
    of H and E, and those with odd n ≥ 3 of H̃ and Ẽ.
    """
    if n not in range(1, HIGHEST_MOMENT + 1) or power not in range(0, n + 1, 2):
        raise InputError(f"A moment needs n from 1 to {HIGHEST_MOMENT} and an even power up to n, not {n} and {power}.")
    (Q2,) = points(basis.size, Q2=Q2)
    times = time_grid(theory.time(Q2))
    k = np.arange((n - 1) % 2, n, 2)

    def respond(sector: Sector, axial: bool) -> Response:
        inputs = channels(sector, axial)
        if sector.odd != (n % 2 == 0):
            raise InputError(f"The gluon has no moment n = {n} of this GPD.")
        evolved = evolve(theory, sector, k.astype(float), 2.0 * np.arange(len(k)), times.ticks)
        evolved = np.tensordot(times.weights, evolved, 1)
        moments = [_conformal(basis, channel, k, power - (n - 1 - k)) for channel in inputs]
        response = []
        for to, result in enumerate(inputs):
            last = np.linalg.pinv(_gegenbauer(k, result.gluon))[-1]
            # What the input's moment k gives, through each evolved moment j ≥ k.
            weights = np.stack([evolved[:, to, :, i, : len(k) - i] @ last[i:] for i in range(len(k))], -1)
            response.append([weights[:, source] @ matrix for source, matrix in enumerate(moments)])
        return response

    def shares(axial: bool) -> dict[str, float]:
        return {"+" if (n % 2 == 0) != axial else "-": 1}

    return Operator(theory, basis, respond, shares)


def form_factor(theory: Theory, basis: Basis, name: str, parton: str, Q2: ArrayLike) -> dict[str, Floats]:
    """The matrices, as from `Operator.matrices`, of one of `FORM_FACTORS` for a flavour or `g`, at each Q² in GeV²."""
    if name not in FORM_FACTORS:
        raise InputError(f"Unknown form factor '{name}'. {suggestion(name, FORM_FACTORS)}")
    structure, n, power, factor = FORM_FACTORS[name]
    if parton == "g" and n == 1:
        raise InputError(f"The gluon has no form factor {name}.")
    return moment_operator(theory, basis, n, power, Q2).matrices(structure, {parton: factor})


def _gegenbauer(k: Floats, gluon: bool) -> Floats:
    """[j, k]: conformal moments from Mellin moments, at ξ = 1."""
    matrix = np.zeros((len(k), len(k)))
    for row, j in enumerate(k):
        if j >= gluon:
            polynomial = 3 / j * gegenbauer(j - 1, 2.5).coeffs if gluon else gegenbauer(j, 1.5).coeffs
            matrix[row, row::-1][: len(polynomial[::2])] = polynomial[::2]
    return matrix


def _conformal(basis: Basis, channel: Channel, k: Floats, powers: Floats) -> Floats:
    """[k, column]: the coefficient of ξ^powers[k] in ξ^(k+1) m_k, at the input scale."""
    logits, weights = panels(np.r_[-160, -80, -40, np.linspace(-22, 10, 17)], 12)
    beta = 1 / (1 + np.exp(-logits))
    a, da = gauss(basis.terms + HIGHEST_MOMENT)
    shapes = basis.profiles(channel, 2 * a - 1) * 2 * da
    mellin = np.zeros((len(k), basis.terms, len(beta)))
    for row, (degree, power) in enumerate(zip(k - channel.gluon, powers, strict=True)):
        if 0 <= power <= degree:  # from x = β + ξ (1 − β) a
            in_beta = beta ** (degree - power + 1) * (1 - beta) ** (power + 1) * weights
            mellin[row] = comb(degree, power) * np.outer(shapes @ (2 * a - 1) ** power, in_beta)
    continuous = _gegenbauer(k, channel.gluon) @ basis.sums([channel], np.tile(beta, (len(k), 1)), mellin[:, None])[0]
    j, moments = basis.discrete_moments(channel)
    return np.hstack([continuous, (k[:, None] == j) * (powers == k + 1 - channel.axial)[:, None] * moments])
