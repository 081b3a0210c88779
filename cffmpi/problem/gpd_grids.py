"""Where the networks of a fit of GPDs are evaluated, and how the map from there is made short.

Outputs are smooth functions of the two variables here. So a few nodes in each stand for all, and the functionals
of many points span a space of low rank. Both are found with a Gaussian process as a stand-in for the networks.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg.lapack import dpstrf

from cffmpi.arrays import Floats, Ints

# Stored ensembles depend on these, so they never change.
T_SCALE = 0.7  # GeV²
_T_CENTRE, _T_WIDTH = 0.3, 0.4
_BETA_CENTRE = 0.12  # where the powers of β and of 1 − β leave a function as it is
_END = 1.1  # a trained power is one of 1.1 − β, which unlike one of 1 − β is smooth enough to interpolate

_LENGTH = 1.5  # in `beta_input`, over which trained networks change
_TYPICAL_FALL = 2.0  # of the outputs with `t_variable`, which is taken out before interpolation
_FINEST = 1e-6
_UNFACTORED = 0.1  # the share of the squared error that `spanning_rows` may spend on its first step


def t_variable(t: Floats) -> Floats:
    """ln(1 − t/0.7 GeV²): −t near zero, and beyond that its logarithm, since form factors fall as powers."""
    return np.log1p(-t / T_SCALE)


def t_input(t: Floats) -> Floats:
    """The networks' input for t in GeV²."""
    return (t_variable(t) - _T_CENTRE) / _T_WIDTH


def beta_input(beta: Floats) -> Floats:
    """The networks' input for β: ln β, stretched towards 1 and compressed where it is tiny."""
    return 2.5 * np.arcsinh(np.log(beta) / 2.5) + 1.5 * beta + 1.5


def prefactor_logarithms(beta: Floats, t: Floats) -> Floats:
    """[node, power]: what each of an output's four powers multiplies in the logarithm of its prefactor."""
    depth, centre, fall = 6 * np.arcsinh(-np.log(beta) / 6), 6 * np.arcsinh(-np.log(_BETA_CENTRE) / 6), -t_variable(t)
    return np.column_stack([depth - centre, np.log((_END - beta) / (_END - _BETA_CENTRE)), fall, fall * depth])


def t_nodes(t: Floats, accuracy: float) -> Floats:
    """Nodes from 0 down to the lowest of `t`: Chebyshev's, or those values themselves if they are fewer."""
    span, own = t_variable(t.min()), np.unique(np.append(t, 0.0))[::-1]
    count = int(np.ceil(1 + (0.35 + 0.55 * span) * np.log(1 / max(accuracy, _FINEST**2))))
    if len(own) <= count:
        return own
    return -T_SCALE * np.expm1(span * (1 - np.cos(np.pi * np.arange(count) / (count - 1))) / 2)


def t_weights(nodes: Floats, t: Floats) -> Floats:
    """[t, node]: the interpolation from `t_nodes`."""
    if (same := t[:, None] == nodes).any(axis=1).all():
        return same.astype(float)
    known, wanted = t_variable(nodes), t_variable(t)
    at_known, at_wanted = (chebvander(2 * each / known[-1] - 1, len(nodes) - 1) for each in (known, wanted))
    polynomials = at_wanted @ np.linalg.inv(at_known)
    return polynomials * np.exp(_TYPICAL_FALL * (known - wanted[:, None]))


def beta_kernel(beta: Floats) -> Floats:
    """The correlation of an output between each two β. It has a long tail of short waves, as trained networks do."""
    place = beta_input(beta)
    return (1 + ((place[:, None] - place) / (2 * _LENGTH)) ** 2) ** -2.0


def beta_nodes(kernel: Floats, demand: Floats, accuracy: float) -> tuple[Ints, Floats]:
    """A few of the fine nodes, and the interpolation [fine node, chosen node] from them.

    `demand` is the mean of m mᵀ over the functionals m, each scaled to a variance of 1. Nodes are added one by one,
    each where it most lowers their mean squared error, until that is below `accuracy` squared.
    """
    if not accuracy:
        return np.arange(len(kernel)), np.eye(len(kernel))
    left, chosen = kernel.copy(), list[int]()
    while (left * demand).sum() > accuracy**2 and (is_open := left.diagonal() > 1e-11).any():
        gains = ((left @ demand) * left).sum(axis=1) / np.where(is_open, left.diagonal(), np.inf)
        chosen.append(k := int(gains.argmax()))
        left -= np.outer(left[k], left[k]) / left[k, k]
    nodes = np.sort(chosen)
    return nodes, np.linalg.solve(kernel[np.ix_(nodes, nodes)], kernel[nodes]).T


def spanning_rows(rows: Floats, accuracy: float) -> Floats:
    """Orthonormal columns [row, few] that span `rows` [row, column], each of norm 1, to an rms error of `accuracy`."""
    is_wide, allowed = rows.shape[0] <= rows.shape[1], len(rows) * max(accuracy, _FINEST) ** 2
    gram = rows @ rows.T if is_wide else rows.T @ rows
    # A pivoted Cholesky factor has nearly all of the Gram matrix in a few columns, so the eigenproblem is small.
    upper, pivots, rank, _ = dpstrf(gram, tol=_UNFACTORED * allowed / len(gram))
    factor = np.triu(upper[:rank])[:, np.argsort(pivots)].T
    sizes, vectors = np.linalg.eigh(factor.T @ factor)
    kept = factor @ vectors[:, np.cumsum(sizes.clip(0)) > (1 - _UNFACTORED) * allowed][:, ::-1]
    kept = np.linalg.qr(kept)[0]
    return kept if is_wide else np.linalg.qr(rows @ kept)[0]
