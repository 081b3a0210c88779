"""Evolved GPDs at any (x, ξ, Q²). `crossover` gives them on the line |x| = ξ, and `wave_sums` off it."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError
from cffmpi.qcd import crossover
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector, crossover_waves
from cffmpi.qcd.evolution import time_grid
from cffmpi.qcd.operator import Operator, Responses, channels, points, sectors
from cffmpi.qcd.theory import Theory
from cffmpi.qcd.wave_sums import FORWARD_XI, off_line, unevolved
from cffmpi.qcd.waves import REAL_PART

SMALLEST_X = 1e-6
LARGEST_XI = 0.999


def gpd_operator(theory: Theory, basis: Basis, x: ArrayLike, xi: ArrayLike, Q2: ArrayLike) -> Operator:
    """GPDs at the points (x, ξ, μ² = Q2 in GeV²), with the D-term and the pion pole.

    A flavour's GPD is the whole one, so H_u(x, 0) = u(x) and H_u(−x, 0) = −ū(x). Its parts are
    F^{u(±)}(x) = F^u(x) ∓ F^u(−x) for H and E, with the opposite signs for H̃ and Ẽ. The gluon has H_g(x, 0) = x g(x).
    The cost grows with the number of distinct ξ, except on the line |x| = ξ.
    """
    x, xi, Q2 = points(basis.size, x=x, xi=xi, Q2=Q2)
    if (np.maximum(np.abs(x), xi) < SMALLEST_X).any():
        raise InputError(f"GPDs are singular at x = xi = 0: one of |x| and xi must be at least {SMALLEST_X:g}.")
    if (xi > LARGEST_XI).any():
        raise InputError(f"For an evolved GPD, xi must be at most {LARGEST_XI:g}, not {xi.max():g}.")
    xi = np.maximum(xi, FORWARD_XI)
    (skews, sizes, times), place = np.unique([xi, np.abs(x), theory.time(Q2)], axis=1, return_inverse=True)
    is_on_line = np.abs(sizes - skews) < 1e-9 * skews
    is_off_line = ~is_on_line & (sizes < 1)
    methods = [(is_on_line, _on_line), (is_off_line & (times == 0), _at_input), (is_off_line & (times != 0), off_line)]

    @cache
    def respond(axial: bool) -> Responses:
        found = [
            (chosen, method(theory, basis, axial, sizes[chosen], skews[chosen], times[chosen]))
            for chosen, method in methods
            if chosen.any()
        ]

        def block(sector: Sector, to: int, source: int) -> Floats:
            own = channels(sector, axial)
            whole = np.zeros((len(times), basis.size + len(basis.discrete_moments(own[source])[0])))
            for chosen, responses in found:
                part = responses[sector][to][source]
                whole[chosen, : part.shape[1]] = part
            return whole[place.ravel()] * (np.where(x < 0, own[to].sign, 1) * xi ** own[to].gluon)[:, None]

        partons = {sector: range(1 + sector.singlet) for sector in sectors(axial)}
        return {s: [[block(s, to, source) for source in own] for to in own] for s, own in partons.items()}

    return Operator(theory, basis, lambda sector, axial: respond(axial)[sector], lambda _: {"+": 0.5, "-": 0.5})


def _at_input(theory: Theory, basis: Basis, axial: bool, x: Floats, xi: Floats, times: Floats) -> Responses:
    """F^q and F^g/ξ at the input scale."""
    inputs = [Channel(part, axial) for part in "+-g"]
    gpds = dict(zip(inputs, unevolved(basis, inputs, x, xi), strict=True))
    partons = {sector: channels(sector, axial) for sector in sectors(axial)}
    return {s: [[gpds[source] * (source == to) for source in own] for to in own] for s, own in partons.items()}


def _on_line(theory: Theory, basis: Basis, axial: bool, x: Floats, xi: Floats, times: Floats) -> Responses:
    """F^q and F^g/ξ at x = ξ."""
    (ticks, in_time), in_xi = time_grid(times), crossover.on_line(xi)
    kernels: dict[tuple[Sector, Channel], Floats] = {}
    for sector in sectors(axial):

        def weights(j: Array, count: int = 1 + sector.singlet) -> Array:
            return (np.eye(count)[..., None, None] * crossover_waves(j)[:count])[None]

        found = crossover.kernels(theory, sector, weights, ticks, REAL_PART)
        kernels |= {(sector, channel): each for channel, each in zip(channels(sector, axial), found, strict=True)}
    tables = crossover.fold(basis, kernels, np.flatnonzero(in_xi.any(axis=0)))
    return {
        sector: [
            [crossover.at_points(tables[sector, source][:, to], in_time, in_xi) for source in channels(sector, axial)]
            for to in range(1 + sector.singlet)
        ]
        for sector in sectors(axial)
    }
