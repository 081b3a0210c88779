"""Observables as sums of quadratic forms in the CFFs at a site, or of ratios of two such forms.

At a site, the quadratic parts of all forms span a few `squares`. A form is then a short dot product
with the features (1, CFF parts, squares).
"""

from typing import NamedTuple

from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.kernels.jit import called, entry_point, inlined
from cffmpi.kernels.lanes import Pointer, advanced, filled, fma, scalars
from cffmpi.kernels.product import apply_table


class Forms(NamedTuple):
    parts: int  # CFF parts at each site
    site_forms: Ints  # where each site's forms start, and the last one's end; likewise below
    site_squares: Ints
    site_table: Ints
    table: Floats  # for each site, [form, feature]
    square_products: Ints
    product_parts: Ints  # [product, 2]
    product_values: Floats
    row_terms: Ints
    term_form: Ints  # the numerator; a denominator is the next form
    row_is_ratio: Bools


def scratch_size(forms: Forms) -> int:
    """Registers for the forms' values, and after them one site's features."""
    squares = forms.site_squares[1:] - forms.site_squares[:-1]
    return int(forms.site_forms[-1] + 1 + forms.parts + squares.max(initial=0))


@called
def forward(forms: Forms, cffs: Pointer, values: Pointer, rows: Pointer) -> None:
    sites, parts = len(forms.site_forms) - 1, forms.parts
    site_forms, site_squares = scalars(forms.site_forms), scalars(forms.site_squares)
    products, pairs = scalars(forms.square_products), scalars(forms.product_parts)
    features = advanced(values, site_forms[sites])
    features[0] = filled(values, 1.0)
    for site in range(sites):
        f, count = advanced(cffs, site * parts), 1 + parts
        for i in range(parts):
            features[1 + i] = f[i]
        for square in range(site_squares[site], site_squares[site + 1]):
            total = filled(values, 0.0)
            for p in range(products[square], products[square + 1]):
                total = fma(f[pairs[2 * p]] * f[pairs[2 * p + 1]], scalars(forms.product_values)[p], total)
            features[count] = total
            count += 1
        table = advanced(scalars(forms.table), scalars(forms.site_table)[site]), count, 1
        first = site_forms[site]
        apply_table((advanced(values, first), 1), table, (features, 1), site_forms[site + 1] - first, count, False)

    row_terms, term_form = scalars(forms.row_terms), scalars(forms.term_form)
    for row in range(len(forms.row_is_ratio)):
        total, is_ratio = filled(values, 0.0), forms.row_is_ratio[row]
        for term in range(row_terms[row], row_terms[row + 1]):
            form = advanced(values, term_form[term])
            if is_ratio:
                # The way back needs just these two: the ratio, and one over the denominator.
                form[1] = 1.0 / form[1]
                form[0] = form[0] * form[1]
            total = total + form[0]
        rows[row] = total


@called
def backward(forms: Forms, cffs: Pointer, values: Pointer, row_deltas: Pointer) -> None:
    """After `forward`, replace the CFFs by their deltas."""
    row_terms, term_form = scalars(forms.row_terms), scalars(forms.term_form)
    for row in range(len(forms.row_is_ratio)):
        delta, is_ratio = row_deltas[row], forms.row_is_ratio[row]
        for term in range(row_terms[row], row_terms[row + 1]):
            form = advanced(values, term_form[term])
            if is_ratio:
                form[0], form[1] = delta * form[1], delta * form[1] * (0.0 - form[0])
            else:
                form[0] = delta

    sites, parts = len(forms.site_forms) - 1, forms.parts
    site_forms, site_squares = scalars(forms.site_forms), scalars(forms.site_squares)
    products, pairs = scalars(forms.square_products), scalars(forms.product_parts)
    deltas = advanced(values, site_forms[sites])
    for site in range(sites):
        f, first = advanced(cffs, site * parts), site_forms[site]
        count = parts + site_squares[site + 1] - site_squares[site]
        table = advanced(scalars(forms.table), scalars(forms.site_table)[site] + 1), 1, count + 1
        apply_table((deltas, 1), table, (advanced(values, first), 1), count, site_forms[site + 1] - first, False)
        for k in range(count - parts):
            square, delta = site_squares[site] + k, deltas[parts + k]
            for p in range(products[square], products[square + 1]):
                i, j, weight = pairs[2 * p], pairs[2 * p + 1], delta * scalars(forms.product_values)[p]
                deltas[i] = fma(weight, f[j], deltas[i])
                deltas[j] = fma(weight, f[i], deltas[j])
        for i in range(parts):
            f[i] = deltas[i]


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
