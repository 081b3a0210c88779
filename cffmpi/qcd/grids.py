"""Quadrature, interpolation and differentiation, as matrices."""

from functools import cache, lru_cache

import numpy as np
from scipy.sparse import csr_array
from scipy.special import comb

from cffmpi.arrays import Array, Floats

STENCIL = 10


@cache
def gauss(count: int) -> tuple[Floats, Floats]:
    """The nodes and weights of Gauss–Legendre quadrature on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def panels(edges: Floats, count: int) -> tuple[Floats, Floats]:
    """The nodes and weights of a Gauss rule with `count` nodes between each two `edges`."""
    nodes, weights = gauss(count)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


def interpolation(grid: Floats, at: Floats, weights: Floats | float = 1.0, stencil: int = STENCIL) -> csr_array:
    """The matrix from a function on a uniform `grid` to Σₖ weights[i, k] f(at[i, k]), by local polynomials.

    A one-dimensional `at` has one term in each sum. The function is constant beyond the grid's ends.
    """
    position = np.clip((at - grid[0]) * (len(grid) - 1) / (grid[-1] - grid[0]), 0, len(grid) - 1)
    first = np.clip(np.floor(position).astype(int) - (stencil // 2 - 1), 0, len(grid) - stencil)
    steps = np.arange(stencil)
    distance = (position - first)[..., None] - steps
    terms = (-1.0) ** steps * comb(stencil - 1, steps) / np.where(distance == 0, 1e-100, distance)
    values = terms * (weights / terms.sum(-1))[..., None]
    starts = np.arange(len(at) + 1) * int(np.prod(values.shape[1:]))
    return csr_array((values.ravel(), (first[..., None] + steps).ravel(), starts), shape=(len(at), len(grid)))


def exponentials(rates: Array, grid: Array) -> Array:
    """[rate, node]: e^(rate × node) on a uniform `grid`, as products of few exponentials, which are far slower."""
    block = int(np.sqrt(len(grid))) + 1
    coarse, fine = np.exp(np.outer(rates, grid[::block])), np.exp(np.outer(rates, grid[:block] - grid[0]))
    return (coarse[:, :, None] * fine[:, None]).reshape(len(rates), -1)[:, : len(grid)]


@lru_cache(maxsize=4)
def derivatives(count: int, step: float) -> tuple[Floats, Floats]:
    """The matrices of the first and second derivatives on `count` nodes a `step` apart, by central differences.

    The function is constant beyond the grid's ends.
    """
    half, rows = STENCIL // 2, np.arange(count)
    first, second = np.zeros((2, count, count))
    for k in range(1, half + 1):
        weight = (-1) ** (k + 1) * comb(2 * half, half - k) / comb(2 * half, half) / (k * step)
        for side in (1, -1):
            columns = np.clip(rows + side * k, 0, count - 1)
            first[rows, columns] += side * weight
            second[rows, columns] += 2 * weight / (k * step)
    return first, second - np.diag(second.sum(1))
