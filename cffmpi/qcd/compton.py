"""Leading-twist CFFs of evolved GPDs.

The imaginary part is an integral over the input at x > ξ. The real part follows from the dispersion relation, which
holds at every order, and whose subtraction constant comes from the D-term alone (Diehl and Ivanov, arXiv:0707.0351).
"""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Array, Floats, chunks
from cffmpi.errors import InputError
from cffmpi.qcd import crossover
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector, coefficients, crossover_waves
from cffmpi.qcd.evolution import time_grid
from cffmpi.qcd.grids import interpolation
from cffmpi.qcd.operator import Operator, Response, channels, points, sectors
from cffmpi.qcd.theory import Theory

SMALLEST_XI, LARGEST_XI = 1e-6, 0.999
_USUAL_TIMES = -0.4, 0.75  # tables cover at least these, so that most lists of points share theirs


def cff_operator(theory: Theory, basis: Basis, xi: ArrayLike, Q2: ArrayLike) -> Operator:
    """The complex CFFs at the points (ξ, Q² in GeV²), with the D-term and the pion pole.

    A flavour's CFF is for unit charge, and holds its share of the gluon. At LO it is
    ∫₀¹ dx [1/(ξ − x − i0) ∓ 1/(ξ + x)] F^{q(+)}, with the upper sign for H and E.
    `PROTON` and `NEUTRON` sum the flavours.
    """
    xi, Q2 = points(basis.size, xi=xi, Q2=Q2)
    outside = (xi < SMALLEST_XI) | (xi > LARGEST_XI)
    if outside.any():
        raise InputError(f"For a CFF, xi must be from {SMALLEST_XI:g} to {LARGEST_XI:g}, not {xi[outside][0]:g}.")
    ticks, in_time = time_grid(theory.time(theory.scale_factor**2 * Q2), _USUAL_TIMES)
    in_xi = cache(lambda: (_dispersion(xi), np.pi * crossover.on_line(xi)))

    def respond(sector: Sector, axial: bool) -> Response:
        (dispersion, on_line), blocks = in_xi(), []
        tables, discrete = _tables(theory, basis, tuple(ticks)), _discrete(theory, basis, sector, tuple(ticks))
        for channel, extra in zip(channels(sector, axial), discrete, strict=True):
            table = tables[sector, channel]
            real, imaginary = (crossover.at_points(table, in_time, each) for each in (dispersion[int(axial)], on_line))
            blocks.append(np.hstack([real + 1j * imaginary, in_time @ extra / xi[:, None] ** axial]))
        return [blocks]

    return Operator(theory, basis, respond, lambda _: {"+": 1})


@lru_cache(maxsize=4)
def _tables(theory: Theory, basis: Basis, ticks: tuple[float, ...]) -> dict[tuple[Sector, Channel], Floats]:
    """Im CFF/π as [tick, ξ, column], from each input of each C-even sector."""
    return crossover.fold(basis, _kernels(theory, ticks), np.arange(len(crossover.XI)))


@lru_cache(maxsize=4)
def _kernels(theory: Theory, times: tuple[float, ...]) -> dict[tuple[Sector, Channel], Floats]:
    """[tick, z]: what multiplies each input's GPD in Im CFF/π."""
    ticks, kernels = np.array(times), dict[tuple[Sector, Channel], Floats]()
    for axial in (False, True):
        for sector in sectors(axial)[:2]:
            # The dispersion integral reaches ξ → 0, so the contour must keep to the left of the first moment.
            found = crossover.kernels(theory, sector, _weights(theory, sector, ticks), ticks, -0.45 if axial else 0.5)
            kernels |= {(sector, c): kernel[:, 0] for c, kernel in zip(channels(sector, axial), found, strict=True)}
    return kernels


def subtraction_operator(theory: Theory, basis: Basis, Q2: ArrayLike) -> Operator:
    """The subtraction constant at each Q² in GeV²: Re CFF = dispersion integral − constant.

    For H it is C = −4 Σ e_q² (d₁ + d₃ + …) at LO, and for E the opposite. H̃ and Ẽ have none.
    """
    (Q2,) = points(basis.size, Q2=Q2)
    times = time_grid(theory.time(theory.scale_factor**2 * Q2))

    def respond(sector: Sector, axial: bool) -> Response:
        blocks = [times.weights @ block for block in _discrete(theory, basis, sector, tuple(times.ticks))]
        return [[np.pad(0 * block if axial else -block, ((0, 0), (basis.size, 0))) for block in blocks]]

    return Operator(theory, basis, respond, lambda _: {"+": 1})


def _weights(theory: Theory, sector: Sector, ticks: Floats) -> crossover.Weights:
    def weights(j: Array) -> Array:
        leading = np.eye(1 + sector.singlet)[0, :, None, None]
        a = theory.nlo * theory.coupling(ticks)[:, None, None, None, None]
        return crossover_waves(j)[0] * (leading + a * coefficients(j, theory.nf, sector, theory.scale_factor))

    return weights


@lru_cache(maxsize=16)
def _discrete(theory: Theory, basis: Basis, sector: Sector, times: tuple[float, ...]) -> list[Floats]:
    """For each input parton, [tick, term]: the CFF of the D-term's terms, or ξ times that of the pole."""
    ticks = np.array(times)
    moments = [basis.discrete_moments(channel) for channel in channels(sector, axial=not sector.odd)]
    weights = crossover.pulled_back(theory, sector, _weights(theory, sector, ticks), moments[0][0], ticks)
    return [2 * weights[:, 0, i, : len(m)] * m for i, (_, m) in enumerate(moments)]


def _dispersion(xi: Floats) -> Floats:
    """[vector or axial, point, ξ′]: PV ∫ dξ′ [1/(ξ − ξ′) ∓ 1/(ξ + ξ′)].

    It is the trapezoid rule, on nodes that are moved so that the pole lies midway between two.
    """
    grid, step = crossover.LOGITS, crossover.STEP
    matrices = np.empty((2, len(xi), len(grid)))
    for rows in chunks(len(xi), 128):
        pole = xi[rows, None]
        logits = grid[:-1] + (np.log(pole / (1 - pole)) - grid[0] + step / 2) % step
        other = 1 / (1 + np.exp(-logits))
        weights = 2 * step * other * (1 - other) / (pole**2 - other**2)
        for matrix, numerator in zip(matrices, (other, pole), strict=True):
            matrix[rows] = interpolation(grid, logits, weights * numerator).toarray()
    return matrices
