"""Interpolate a smooth function among scattered points, from a few of them.

The points are chosen and weighted as for a Gaussian process, by a pivoted Cholesky factorisation
(Harbrecht, Peters and Schneider, Appl. Numer. Math. 62 (2012) 428).
"""

import numpy as np

from cffmpi.arrays import Floats, Ints
from cffmpi.problem.quantities import Sites
from cffmpi.problem.recipe import WIDTHS


def scaled(sites: Sites) -> Floats:
    """[site, ln xB or t or ln Q²], in the units in which the networks see them."""
    return np.column_stack([np.log(sites.xB), sites.t, np.log(sites.Q2)]) / list(WIDTHS.values())


def interpolation(points: Floats, allowed: Floats | float, length: float) -> tuple[Ints, Floats]:
    """Which of `points` [point, coordinate] are needed, and the weights [point, needed one] that give all from those.

    Each point may have the relative error `allowed`, for a function that changes over the distance `length`.
    """
    left, chosen, factors = np.ones(len(points)), list[int](), np.zeros((0, len(points)))
    while (excess := left / allowed**2).max() > 1:
        chosen.append(k := int(excess.argmax()))
        column = np.exp(-0.5 * (((points - points[k]) / length) ** 2).sum(axis=1)) - factors[:, k] @ factors
        factors = np.vstack([factors, column / np.sqrt(left[k])])
        left = left - factors[-1] ** 2
    return np.array(chosen, int), np.linalg.solve(factors[:, chosen], factors).T
