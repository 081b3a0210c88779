"""The evolution of conformal moments, solved numerically and not re-expanded in αs."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.qcd.conformal import Sector, diagonal, off_diagonal, one_loop, product
from cffmpi.qcd.grids import interpolation
from cffmpi.qcd.theory import Theory

_STEP = 0.05
_SUBSTEPS = 2
_STENCIL = 6


class TimeGrid(NamedTuple):
    """Evolution times on a fixed lattice, the `ticks`, and the `weights` [point, tick] that interpolate among them."""

    ticks: Floats
    weights: Floats


def time_grid(times: Floats, covered: tuple[float, float] = (0.0, 0.0)) -> TimeGrid:
    """The lattice that covers `times` and the range `covered`. A point's weights do not depend on the other points."""
    first = int(np.floor(times.min(initial=covered[0]) / _STEP)) - _STENCIL // 2
    last = int(np.floor(times.max(initial=covered[1]) / _STEP)) + _STENCIL // 2
    ticks = np.arange(first, last + 1)
    return TimeGrid(_STEP * ticks, interpolation(ticks, times / _STEP, stencil=_STENCIL).toarray())


def evolve(theory: Theory, sector: Sector, k: Array, shifts: Floats, ticks: Floats) -> Array:
    """[tick, to, from, k, shift]: the moment j = k + shift that a unit moment k at the input scale evolves into.

    `shifts` starts with 0, and the rest feel the two-loop mixing. That is taken to first order: its square, which
    reaches j = k + 4 and beyond, is a few 10⁻⁴ of a GPD at most.
    """
    j = k[:, None] + shifts
    b0, b1 = theory.betas
    first = one_loop(j, theory.nf, sector)
    if theory.nlo:
        second = diagonal(j, theory.nf, sector)
        mixing = off_diagonal(k[:, None], shifts[1:], theory.nf, sector)

    def slope(time: Floats, state: Array) -> Array:
        if not theory.nlo:
            return product(first, state) / -b0
        a = theory.coupling(time)
        change = product(first + a * second, state)
        change[..., 1:] += product(mixing, a * state[..., :1])
        return change * (-1 / (b0 + b1 * a / 2))

    states = np.zeros((len(ticks), *first.shape), first.dtype)
    start = int(np.abs(ticks).argmin())
    states[start, ..., 0] = np.eye(len(first))[..., None]
    for direction, end in ((1, len(ticks) - 1), (-1, 0)):
        h = direction * _STEP / _SUBSTEPS
        for tick in range(start, end, direction):
            state = states[tick]
            for time in ticks[tick] + h * np.arange(_SUBSTEPS):  # Runge–Kutta
                k1 = slope(time, state)
                k2 = slope(time + h / 2, state + h / 2 * k1)
                k3 = slope(time + h / 2, state + h / 2 * k2)
                state = state + h / 6 * (k1 + 2 * (k2 + k3) + slope(time + h, state + h * k3))
            states[tick + direction] = state
    return states
