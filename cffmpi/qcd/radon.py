"""From a double distribution to a GPD (Radyushkin, hep-ph/9810466).

The double distribution is Σₙ fₙ(β) hₙ(a)/(1 − β), with a = α/(1 − β) and β > 0. Its Radon transform R(x, ξ) lives at
x > −ξ, and the GPD is R(x) ± R(−x).
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import gegenbauer

from cffmpi.arrays import Floats
from cffmpi.qcd.grids import gauss

_NODES = 12  # in each panel
_DEPTH = 40.0  # of an integral that reaches β = 0, in ln β
_EDGES = np.array([0, 1.2, 3.2, 6.5, 13, _DEPTH])


def profiles(a: Floats, width: int, terms: int) -> Floats:
    """[n, ...]: hₙ(a) for |a| ≤ 1.

    h₀ ∝ (1 − a²)^width is Radyushkin's profile, with unit integral. hₙ is h₀ times the Gegenbauer polynomial of
    degree 2n that is orthonormal with that weight. So only f₀ survives at ξ = 0.
    """
    squares, powers = a**2, np.empty((terms, *a.shape))
    powers[0] = (1 - squares) ** width
    for n in range(1, terms):
        np.multiply(powers[n - 1], squares, out=powers[n])
    return (_coefficients(width, terms) @ powers.reshape(terms, -1)).reshape(powers.shape)


@cache
def _coefficients(width: int, terms: int) -> Floats:
    """[n, m]: the coefficient of a^2m (1 − a²)^width in hₙ."""
    nodes, weights = gauss(2 * terms + width)
    weights, matrix = weights * (1 - (2 * nodes - 1) ** 2) ** width, np.zeros((terms, terms))
    for n in range(terms):
        polynomial = gegenbauer(2 * n, width + 0.5)
        norm = 2 * np.sqrt(polynomial(2 * nodes - 1) ** 2 @ weights * weights.sum())
        matrix[n, : n + 1] = polynomial.coeffs[::-2] / norm
    return matrix


def _log_rule(length: Floats) -> tuple[Floats, Floats]:
    """[point, node]: nodes and weights on (0, `length`), dense near 0, for integrands that fall exponentially.

    The first nodes stay put once the range is long. Otherwise the rule's error would vary with ln(x − ξ), and the
    kernels of NLO and of downward evolution, which are singular at x = ξ, would magnify that.
    """
    nodes, weights = gauss(_NODES)
    edges = np.minimum(_EDGES, length[:, None] * np.linspace(0, 1, len(_EDGES)))[..., None]
    widths = np.diff(edges, axis=1)
    shape = len(length), (len(_EDGES) - 1) * _NODES
    return (edges[:, :-1] + widths * nodes).reshape(shape), (widths * weights).reshape(shape)


def radon_rule(x: Floats, xi: Floats, kinds: Sequence[tuple[int, int]], terms: int) -> tuple[Floats, Floats]:
    """β [point, node] and weights [point, kind, n, node], such that R(x) + sign R(−x) = Σ weights fₙ(β).

    Each of the `kinds` is a profile's width and that sign. It needs |x| < 1 and ξ > 0. The variable is the logarithm of
    the odds β/(1 − β), which resolves both ends.
    """
    mirrored, widths = x < 0, {width for width, _ in kinds}
    x, inner = np.abs(x), np.abs(x) < xi
    # Below these odds the line of −x crosses the support too, or that of x has left it.
    top, bottom = (x + xi) / (1 - x), np.abs(x - xi) / np.where(inner, 1 + x, 1 - x)
    excess = np.where(inner, 2 * x * (1 + xi) / (1 - x), 2 * xi) / np.maximum(np.abs(x - xi), 1e-200)
    depth, step = _log_rule(np.minimum(np.log1p(excess), _DEPTH))
    x, xi = x[:, None], xi[:, None]
    odds = top[:, None] * np.exp(-depth)
    a = -1 - (x + xi) / xi * np.expm1(-depth)
    upper = {width: profiles(a, width, terms) for width in widths}
    shapes = np.array([upper[width] for width, _ in kinds])
    if inner.any():
        # Both lines are taken under one integral, since for a steep sea only their difference converges.
        depth, lower_step = _log_rule(np.full(1, _DEPTH))
        low = np.where(inner, bottom, top)[:, None] * np.exp(-depth)
        a = np.array([np.clip((y - low * (1 - y)) / xi, -1, 1) for y in (x, -x)])
        lines = {width: profiles(a, width, terms) for width in widths}
        lower = np.array([lines[width][:, 0] + sign * lines[width][:, 1] for width, sign in kinds])
        odds, step = np.hstack([odds, low]), np.hstack([step, lower_step * inner[:, None]])
        shapes = np.concatenate([shapes, lower], -1)
    beta = odds / (1 + odds)
    shapes *= np.where(mirrored, [[sign] for _, sign in kinds], 1)[:, None, :, None] * (step * beta / xi)
    return beta, shapes.transpose(2, 0, 1, 3)
