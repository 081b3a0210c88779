"""Conformal moments of the input at one ξ, split into the parts from x < ξ and from x > ξ.

Both are taken by parts, as ∫ dz P_{j+1}(z) D(z) with z = x/ξ. For a quark D = −F′. For the gluon D = F″/ξ, which gives
j times its moment. The boundary terms at z = 1 cancel. Without them neither part has a step, so each series converges
uniformly.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import eval_legendre, expit

from cffmpi.arrays import Floats, chunks
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.grids import STENCIL, derivatives, exponentials, gauss, interpolation, panels
from cffmpi.qcd.waves import CONTOUR, CUTOFF, REAL_PART

_STEP = 0.125
_NEAREST = 19.0  # −ln|z − 1| at which the grids end
_GLUON_MARGIN = 72  # steps by which the gluon's end sooner. Nearer, F″ is constant and its differences are noise
_INNER_GRID = np.arange(-2, _NEAREST + 1, _STEP)  # 2 artanh z


class OuterMoments(NamedTuple):
    """The moments from x > ξ, each as a transform [moment, node] times a channel's `abel` [node, column].

    The rows of `contour` are Re and −Im at each node of `CONTOUR` in turn. Those of `lowest` are j = 0 and 1.
    """

    contour: Floats
    lowest: Floats
    abel: list[Floats]


@cache
def _legendre_transform() -> Floats:
    """[j, node]: ∫ dz P_{j+1}(z) over 0 < z < 1, for every whole j."""
    theta, weights = panels(np.r_[np.geomspace(2e-4, 0.1, 8)[:-1], np.linspace(0.1, np.pi / 2, 16)], 12)
    legendre = eval_legendre(np.arange(int(CUTOFF))[:, None] + 1, np.cos(theta)) * np.sin(theta) * weights
    return legendre @ interpolation(_INNER_GRID, -2 * np.log(np.tan(theta / 2)))


def inner_moments(basis: Basis, channels: Sequence[Channel], xi: float) -> list[Floats]:
    """For each channel, [j, column]: from 0 < x < ξ, for its odd or even j below `CUTOFF`."""
    z, moments = np.tanh(_INNER_GRID / 2), []
    for channel, gpd in zip(channels, basis.gpds(channels, xi * z, xi), strict=True):
        density = _density(gpd, (1 - z**2) / 2, -z, channel.gluon, xi, (0, _GLUON_MARGIN * channel.gluon))
        moments.append(_legendre_transform()[channel.odd :: 2] @ density)
    return moments


def outer_moments(basis: Basis, channels: Sequence[Channel], xi: float) -> OuterMoments:
    """The channels' moments from x > ξ."""
    share, abel, contour, lowest = _mehler_transform(xi)
    slope, bend = (1 - xi) / xi * share * (1 - share), 1 - 2 * share
    densities = [
        _density(gpd, slope, bend, channel.gluon, xi, (_GLUON_MARGIN * channel.gluon, 0))
        for channel, gpd in zip(channels, basis.gpds(channels, xi + (1 - xi) * share, xi), strict=True)
    ]
    return OuterMoments(contour, lowest, [abel @ density for density in densities])


@lru_cache(maxsize=3)
def _mehler_transform(xi: float) -> tuple[Floats, Floats, Floats, Floats]:
    """∫ dz P_{j+1}(z) over z > 1 by Mehler's formula: the nodes (x − ξ)/(1 − ξ), and the factors of `OuterMoments`."""
    span = (1 - xi) / xi
    grid = np.arange(-_NEAREST - max(np.log(span), 0), 11, _STEP)
    share = expit(grid)

    # The Abel transform (√2/π) ∫ dr D(z + r²), on the same grid.
    nodes, weights = gauss(64)
    reach = np.arcsinh(np.exp(-grid / 2))[:, None]
    beyond = share[:, None] * np.sinh(reach * nodes) ** 2
    logits = np.log((share[:, None] + beyond) / ((1 - share)[:, None] - beyond))
    measure = np.sqrt(2 * span * share)[:, None] / np.pi * reach * np.cosh(reach * nodes) * weights
    abel = interpolation(grid, logits, measure).toarray()

    # Then 2 ∫ du cosh((j + 3/2) u) times that, with z = cosh u.
    end = np.arccosh(1 / xi)
    edges = np.linspace(0, end, int(end * CUTOFF / 30) + 8)
    u, du = panels(np.r_[edges[1] * np.geomspace(1e-4, 1, 6)[:-1], edges[1:]], 20)
    reached = 2 * np.sinh(u / 2) ** 2 / span
    spread = interpolation(grid, np.log(reached / (1 - reached)), 2 * du).toarray().T
    contour, growth = np.zeros((len(grid), len(CONTOUR), 2)), (REAL_PART + 1.5) * u
    for some in chunks(len(u), 64):
        used, phases = np.flatnonzero(spread[:, some].any(axis=1)), exponentials(1j * u[some], CONTOUR.imag)
        band = slice(used[0], used[-1] + 1)
        contour[band, :, 0] += spread[band, some] * np.cosh(growth[some]) @ phases.real.copy()
        contour[band, :, 1] -= spread[band, some] * np.sinh(growth[some]) @ phases.imag.copy()
    return share, abel, contour.reshape(len(grid), -1).T, np.cosh(np.outer([1.5, 2.5], u)) @ spread.T


def _density(gpd: Floats, slope: Floats, bend: Floats, gluon: bool, xi: float, margins: tuple[int, int]) -> Floats:
    """D, from F on a grid in y, with `slope` = dz/dy and `bend` = d ln(slope)/dy. It is constant in the `margins`."""
    first, second = derivatives(len(gpd), _STEP)
    slope = slope[:, None]
    density = (second - bend[:, None] * first) @ gpd / (xi * slope**2) if gluon else -first @ gpd / slope
    edge = STENCIL // 2  # so near the ends, the differences would see the grid's edge
    return density[np.clip(np.arange(len(gpd)), margins[0] + edge, len(gpd) - 1 - edge - margins[1])]
