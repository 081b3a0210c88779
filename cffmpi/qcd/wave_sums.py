"""Evolved GPDs off the line x = ξ, as sums of conformal partial waves.

The input at x < ξ gives a series in whole j, and that at x > ξ a Mellin–Barnes integral. Both are cut off smoothly.
Each term is a product of three factors, and each factor is computed once: the input's moment, which depends on ξ alone,
its evolution, which depends on Q² alone, and the wave, which depends on x/ξ alone.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import erfc

from cffmpi.arrays import Array, Floats, Ints, chunks
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector
from cffmpi.qcd.evolution import evolve, time_grid
from cffmpi.qcd.operator import Responses, channels, sectors
from cffmpi.qcd.projection import inner_moments, outer_moments
from cffmpi.qcd.theory import Theory
from cffmpi.qcd.waves import CONTOUR, CUTOFF, REAL_PART, STEP, contour_waves, polynomial_waves

FORWARD_XI = 1e-9  # stands in for ξ = 0, from which it differs by (ξ/x)²
_MIXING_CUTOFF, _SHIFTS = 40.0, np.arange(2.0, 97, 2)  # of |k| and j − k in the two-loop mixing: it is small and smooth
_POINTS_AT_ONCE = 64


class _Evolution(NamedTuple):
    """What the moments k of one series evolve into, with the cut-off.

    `diagonal` [to, from, tick, k] is the moment j = k. `mixing` [to, from, k, shift, tick] has the moments j > k, for
    the first few k. It is None where two loops do not mix them.
    """

    diagonal: Array
    mixing: Array | None


class _Waves(NamedTuple):
    """The waves of one series: `diagonal` [z, k] for j = k, and `mixing` [k, z, shift] for j > k."""

    diagonal: Array
    mixing: Array | None


def _whole(odd: bool) -> Floats:
    return np.arange(float(odd), CUTOFF, 2)


def _mixed(k: Array) -> int:
    """How many of the moments `k` mix."""
    return int((np.abs(k) < _MIXING_CUTOFF).sum())


def _taper(size: Floats, cutoff: float) -> Floats:
    return erfc(12 * (size / cutoff - 0.65)) / 2


@lru_cache(maxsize=4)
def _evolutions(
    theory: Theory, sector: Sector, times: tuple[float, ...], mixes: bool
) -> tuple[Floats, list[_Evolution]]:
    """The share [tick, parton] of the input that the shortest waves keep, and the rest on the contour and at whole j.

    That share is added in x and not in waves, so that little evolution means little error.
    """
    ticks, found = np.array(times), []
    kept = np.einsum("tii->ti", evolve(theory, sector, np.array([0.65 * CUTOFF]), np.zeros(1), ticks)[..., 0, 0])
    unchanged = (kept[:, :, None] * np.eye(kept.shape[1]))[..., None]
    for k in (CONTOUR, _whole(sector.odd)):
        per_moment = np.array([np.ones_like(k), 1 / np.where(k == 0, 1, k)])[
            : kept.shape[1]
        ]  # the gluon's come as k m_k
        diagonal = (evolve(theory, sector, k, np.zeros(1), ticks)[..., 0] - unchanged) * per_moment
        diagonal, mixing = (diagonal * _taper(np.abs(k), CUTOFF)).transpose(1, 2, 0, 3).copy(), None
        if mixes:
            low = k[: _mixed(k)]
            taper = np.outer(_taper(np.abs(low), _MIXING_CUTOFF), _taper(_SHIFTS, _SHIFTS[-1]))
            mixing = evolve(theory, sector, low, np.r_[0, _SHIFTS], ticks)[..., 1:]
            mixing = np.moveaxis(mixing * (taper * per_moment[:, : len(low), None]), 0, -1).copy()
        found.append(_Evolution(diagonal, mixing))
    return kept, found


def _waves(results: list[Channel], z: Floats, mixes: bool) -> dict[Channel, tuple[_Waves, _Waves]]:
    """For each channel, the waves along the contour and at whole j, at ascending z."""
    found = {}
    for gluon in (False, True):
        own = {channel.odd: channel for channel in results if channel.gluon == gluon}
        diagonal = contour_waves(len(CONTOUR), np.zeros(1), z, gluon, own)
        mixing = contour_waves(_mixed(CONTOUR), _SHIFTS, z, gluon, own) if mixes else {}
        for odd, channel in own.items():
            whole = polynomial_waves(k := _whole(odd), z, gluon)
            reached = np.arange(_mixed(k))[:, None] + (_SHIFTS // 2).astype(int)
            found[channel] = (
                _Waves(diagonal[odd][..., 0].T.copy(), mixing.get(odd)),
                _Waves(whole.T, whole[reached].transpose(0, 2, 1) if mixes else None),
            )
    return found


def _weights(evolution: _Evolution, pair: tuple[int, int], waves: _Waves, at_z: Ints, in_time: Floats) -> Array:
    """[point, k]: what the input's moment k adds to the GPD, for the partons `pair` = (to, from)."""
    diagonal = evolution.diagonal[pair]
    weights = (in_time @ diagonal.view(float)).view(diagonal.dtype)
    weights *= waves.diagonal[at_z]
    if waves.mixing is not None and evolution.mixing is not None:
        summed = waves.mixing @ evolution.mixing[pair]
        weights[:, : len(summed)] += np.einsum("kpt,pt->pk", summed[:, at_z], in_time)
    return weights


def _discrete(basis: Basis, channel: Channel, xi: float, whole: Floats) -> Floats:
    """[j, term]: the moments of the D-term or the pole."""
    j, moments = basis.discrete_moments(channel)
    return (whole[:, None] == j) * moments / (xi if channel.axial else 1)


def unevolved(basis: Basis, inputs: list[Channel], x: Floats, xi: Floats) -> list[Floats]:
    """For each channel, [point, column]: F^q or F^g/ξ at the input scale, at x ≥ 0 and ξ > 0."""
    blocks = []
    for channel, gpd in zip(inputs, basis.gpds(inputs, x, xi), strict=True):
        j, moments = basis.discrete_moments(channel)
        discrete = polynomial_waves(j, x / xi, channel.gluon).T * moments / xi[:, None] ** channel.axial
        blocks.append(np.hstack([gpd / xi[:, None] ** channel.gluon, discrete]))
    return blocks


def _moments(
    basis: Basis, inputs: list[Channel], xi: float, x: Floats
) -> dict[Channel, tuple[list[Floats], Floats | None]]:
    """By channel: the factors of the moments along the contour, and the moments of whole j if any of `x` is below ξ."""
    outer, found = outer_moments(basis, inputs, xi), {}
    inner = inner_moments(basis, inputs, xi) if x.min() < xi else None
    for index, channel in enumerate(inputs):
        factors, whole = [outer.contour, STEP / np.pi * outer.abel[index]], None
        if len(x) > len(outer.abel[index]):  # then it pays to multiply them first
            factors = [factors[0] @ factors[1]]
        if inner:
            j, whole = _whole(channel.odd), inner[index]
            # The contour misses all of the pole at j = 0, and the trapezoid rule this share of that at j = 1.
            missed = 1 / (1 + np.exp(2 * np.pi * (j[0] - REAL_PART) / STEP))
            whole[0] += missed * outer.lowest[int(channel.odd)] @ outer.abel[index]
            whole[0] *= channel.odd or not channel.gluon  # the gluon has no moment j = 0
            whole = np.hstack([whole, _discrete(basis, channel, xi, j) * j[:, None] ** channel.gluon])
        found[channel] = factors, whole
    return found


def off_line(theory: Theory, basis: Basis, axial: bool, x: Floats, xi: Floats, times: Floats) -> Responses:
    """F^q and F^g/ξ at 0 ≤ x < 1 and the evolution `times`. The points are sorted by ξ, and then by x."""
    inputs, (ticks, in_time) = [Channel(part, axial) for part in "+-g"], time_grid(times)
    mixes = theory.nlo and bool(xi.max() > FORWARD_XI)
    evolutions = {sector: _evolutions(theory, sector, tuple(ticks), mixes) for sector in sectors(axial)}
    is_new = np.r_[True, (np.diff(x) != 0) | (np.diff(xi) != 0)]
    at_input, place = (
        dict(zip(inputs, unevolved(basis, inputs, x[is_new], xi[is_new]), strict=True)),
        is_new.cumsum() - 1,
    )
    responses = {}
    for sector, (kept, _) in evolutions.items():
        own, shares = channels(sector, axial), in_time @ kept
        responses[sector] = [
            [at_input[source][place] * (shares[:, to, None] * (source == result)) for source in own]
            for to, result in enumerate(own)
        ]

    for skew in np.unique(xi).tolist():
        here = np.flatnonzero(xi == skew)
        moments = _moments(basis, inputs, skew, x[here])
        for rows in (here[some] for some in chunks(len(here), _POINTS_AT_ONCE)):
            z, at_z = np.unique(x[rows] / skew, return_inverse=True)
            waves = _waves(inputs, z, mixes and skew > FORWARD_XI)
            for sector, (_, (contour, whole)) in evolutions.items():
                own = channels(sector, axial)
                for to, source in np.ndindex(len(own), len(own)):
                    block, (factors, series) = responses[sector][to][source], moments[own[source]]
                    weights = _weights(contour, (to, source), waves[own[to]][0], at_z, in_time[rows])
                    block[rows, : basis.size] += reduce(np.matmul, factors, weights.view(float))
                    if series is not None and z[0] < 1:
                        block[rows] += _weights(whole, (to, source), waves[own[to]][1], at_z, in_time[rows]) @ series
    return responses
