"""Evolved GPDs on the line x = ξ, and imaginary parts of CFFs, as integrals over the input at x > ξ.

Either is (1/2πi) ∫ dj w_j m_j, with weights w_j that hold the evolution. In terms of z = x/ξ and Legendre functions,
m_j = −∫ dz P_{j+1}(z) F′(z) for a quark and ∫ dz P_{j+1}(z) F″(z)/j for the gluon, over z > 1. The integral over j
is done first. By Mehler's formula for P it is an inverse Laplace transform and then an Abel transform, and it
gives a kernel in z alone.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from cffmpi.arrays import Array, Floats, Ints, chunks
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector
from cffmpi.qcd.evolution import evolve
from cffmpi.qcd.grids import derivatives, gauss, interpolation, panels
from cffmpi.qcd.theory import Theory

STEP = 0.25
LOGITS = np.arange(-34, 9, STEP)  # ln(ξ/(1 − ξ)), where the line is tabulated
_LOGS = np.arange(-22, 37, STEP)  # ln(z − 1). With the same step, the end x = 1 falls on a node for every ξ.
XI = 1 / (1 + np.exp(-LOGITS))

# Gives [tick, to, via, ...]: the weight of the evolved moment j of the parton `via` in each result.
Weights = Callable[[Array], Array]


def _shift_rule() -> tuple[Floats, Floats]:
    """Nodes and weights for a sum over j − k = 0, 2, 4, …: the first terms, then the Euler–Maclaurin integral."""
    explicit = 7
    logs, weights = panels(np.log(explicit - 0.5) + np.array([0, 2, 4, 7, 10, 13, 17, 22]), 6)
    first = np.r_[np.ones(explicit - 1), 23 / 24, 1 / 24]
    return 2 * np.r_[np.arange(explicit + 1), np.exp(logs)], np.r_[first, weights * np.exp(logs)]


def pulled_back(theory: Theory, sector: Sector, weights: Weights, k: Array, ticks: Floats) -> Array:
    """[tick, to, from, k]: the weight of the input's moment k, given the `weights` of the evolved moments."""
    shifts, counts = _shift_rule() if theory.nlo else (np.zeros(1), np.ones(1))
    evolved = evolve(theory, sector, k, shifts, ticks)
    return np.einsum("...ivkl,...vfkl->...ifk", weights(k[:, None] + shifts) * counts, evolved)


@cache
def _inversion(vertex: float) -> tuple[Array, Array]:
    """The nodes j of a hyperbola through `vertex`, and the matrix [z, j] of (1/2πi) ∫ dj P_{j+1}(z), less its Im."""
    step, slant = 0.1, np.pi / 6
    angle = slant - 1j * np.arange(step / 2, 23.5, step)
    j, dj = vertex + np.sin(slant) - np.sin(angle), 1j * step * np.cos(angle)
    logs = np.arange(_LOGS[0] - 14, _LOGS[-1] + STEP / 2, STEP)  # the Abel transform draws on all that lies below
    half = np.arcsinh(np.sqrt(np.exp(logs) / 2))[:, None]  # z = cosh(2 × half)
    laplace = np.exp((2 * j + 3) * half) * dj / (np.pi * np.cosh(half))
    nodes, weights = gauss(48)
    abel = interpolation(logs, _LOGS[:, None] + 2 * np.log(np.sin(np.pi / 2 * nodes**4)), 2 * nodes**3 * weights)
    return j, abel @ laplace


def kernels(theory: Theory, sector: Sector, weights: Weights, ticks: Floats, vertex: float) -> list[Floats]:
    """For each input parton, [tick, to, z]: what multiplies its GPD at the nodes in z.

    The contour crosses the real axis at j = `vertex`, which must be to the right of all singularities.
    """
    j, inversion = _inversion(vertex)
    moments = pulled_back(theory, sector, weights, j, ticks)
    first, second = derivatives(len(_LOGS), STEP)
    result = [-STEP * (moments[:, :, 0] @ inversion.T).imag @ first]
    if sector.singlet:
        result.append(STEP * ((moments[:, :, 1] / j) @ inversion.T).imag * np.exp(-_LOGS) @ (second - first))
    return result


def fold(
    basis: Basis, kernels: Mapping[tuple[Sector, Channel], Floats], needed: Ints
) -> dict[tuple[Sector, Channel], Floats]:
    """Each kernel [..., z] applied to its channel's F^q or F^g/ξ, as [..., ξ, column].

    The rows are those of `XI`. All but those `needed` are zero.
    """
    tables = {key: np.zeros((*kernel.shape[:-1], len(XI), basis.size)) for key, kernel in kernels.items()}
    inputs = list(dict.fromkeys(channel for _, channel in kernels))
    for row in needed:
        count = np.searchsorted(_LOGS, -LOGITS[row] - STEP / 2)
        gpds = basis.gpds(inputs, XI[row] * (1 + np.exp(_LOGS[:count])), XI[row])
        for (sector, channel), kernel in kernels.items():
            folded = kernel.reshape(-1, len(_LOGS))[:, :count] @ gpds[inputs.index(channel)] / XI[row] ** channel.gluon
            tables[sector, channel][..., row, :] = folded.reshape(*kernel.shape[:-1], -1)
    return tables


def on_line(xi: Floats) -> Floats:
    """[point, ξ]: interpolation from `XI`."""
    return interpolation(LOGITS, np.log(xi / (1 - xi))).toarray()


def at_points(table: Floats, in_time: Floats, in_xi: Floats) -> Floats:
    """[point, column] from `table` [tick, ξ, column], with each point's weights for the ticks and for ξ."""
    result, used = np.zeros((len(in_xi), table.shape[-1])), np.flatnonzero(in_xi.any(axis=0))
    in_xi, firsts = in_xi[:, used], (in_time != 0).argmax(axis=1)
    for first in np.unique(firsts):  # points between the same ticks share one product
        own = np.flatnonzero(firsts == first)
        ticks = np.flatnonzero(in_time[own].any(axis=0))
        values = table[np.ix_(ticks, used)].reshape(len(ticks) * len(used), -1)
        for rows in (own[some] for some in chunks(len(own), 256)):
            result[rows] = (in_time[np.ix_(rows, ticks)][..., None] * in_xi[rows, None]).reshape(len(rows), -1) @ values
    return result
