"""Find the few quadratic forms that span all those of a site."""

from cffmpi.arrays import Floats, Ints
from cffmpi.kernels.jit import entry_point, inlined
from cffmpi.kernels.lanes import scalars


@entry_point
def span_squares(quadratic: Floats, site_forms: Ints, squares: Floats, weights: Floats, ranks: Ints) -> None:
    """Write each site's rows of `quadratic`, which is consumed, as `weights` times a few `squares`.

    A site's squares take the places of its first forms. Elimination keeps them as sparse as the physics
    is, which an SVD would not.
    """
    size = quadratic.shape[1]
    for site in range(len(ranks)):
        first, stop = site_forms[site], site_forms[site + 1]
        for rank in range(weights.shape[1]):
            form, pivot = _largest(quadratic, first, stop)
            # Rows come scaled to a largest entry of 1, so this is rounding.
            if abs(quadratic[form, pivot]) < 1e-10:
                break
            ranks[site] = rank + 1
            for i in range(size):
                squares[first + rank, i] = quadratic[form, i] / quadratic[form, pivot]
            for other in range(first, stop):
                weight = weights[other, rank] = quadratic[other, pivot]
                for i in range(size):
                    quadratic[other, i] -= weight * squares[first + rank, i]


@inlined
def _largest(matrix: Floats, first: int, stop: int) -> tuple[int, int]:
    largest, where, entries, size = -1.0, 0, scalars(matrix), matrix.shape[1]
    for i in range(first * size, stop * size):
        if abs(entries[i]) > largest:
            largest, where = abs(entries[i]), i
    return where // size, where % size
