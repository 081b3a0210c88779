"""Observables as sums of quadratic forms in the CFFs, or of ratios of two such forms.

At a site, the quadratic parts of all forms span a few `squares`. A form is then a constant plus a short
dot product with the features, which are the CFFs and after them the squares.
"""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.kernels import sparse
from cffmpi.kernels.jit import inlined
from cffmpi.kernels.lanes import Pointer, advanced, scalars
from cffmpi.kernels.sparse import Entries, Sparse


class Description(NamedTuple):
    cffs: int
    squares: Entries  # square ← CFF × CFF
    linear: Entries  # form ← feature
    constant: Floats  # of each form
    row: Ints  # to which each form adds
    is_denominator: Bools  # of the form before it


class Forms(NamedTuple):
    """Its memory holds the features, the numerators, the denominators, other summands, and the rows."""

    numerators: int
    rows: int
    end: int
    squares: Sparse
    forms: Sparse
    sums: Sparse
    ratio_row: Ints


class Reverse(NamedTuple):
    """The features' deltas follow the rows in memory."""

    end: int
    features: Sparse
    squares: Sparse


def _places(description: Description) -> tuple[int, int, Ints, Ints]:
    """Where the numerators and the rows start, each form's register, and the numerators' forms."""
    row, is_denominator = description.row, description.is_denominator
    features = description.cffs + int(description.squares.row.max(initial=-1)) + 1
    ratios = np.flatnonzero(is_denominator) - 1
    is_summand = np.bincount(row)[row] > 1
    is_summand[ratios] = is_summand[ratios + 1] = False
    stored = np.concatenate([ratios, ratios + 1, np.flatnonzero(is_summand)])
    rows = features + len(stored)
    register = rows + row  # a form that is its row's only one is computed in place
    register[stored] = features + np.arange(len(stored))
    return features, rows, register, ratios


def pack(description: Description) -> Forms:
    features, rows, register, ratios = _places(description)
    row = description.row
    added = np.flatnonzero((register < rows) & ~description.is_denominator)
    composite, which = np.unique(row[added], return_inverse=True)
    return Forms(
        numerators=features,
        rows=rows,
        end=rows + int(row.max()) + 1,
        squares=sparse.pack(description.squares, np.arange(description.cffs, features)),
        forms=sparse.pack(description.linear, register, description.constant),
        sums=sparse.pack(Entries(which, register[added, None], np.ones(len(added))), rows + composite),
        ratio_row=(rows + row[ratios]).astype(np.int32),
    )


def pack_reverse(description: Description) -> Reverse:
    features, rows, register, ratios = _places(description)
    deltas = rows + int(description.row.max()) + 1 + np.arange(features)
    # A summand's delta is its row's.
    register = np.where(register < features + 2 * len(ratios), register, rows + description.row)
    form, feature, value = description.linear
    square, pairs, weight = description.squares
    by_pair = np.column_stack([deltas[description.cffs + square].repeat(2), pairs[:, ::-1].ravel()])
    return Reverse(
        end=int(deltas[-1]) + 1,
        features=sparse.pack(Entries(feature[:, 0], register[form, None], value), deltas),
        squares=sparse.pack(Entries(pairs.ravel(), by_pair, weight.repeat(2)), deltas[: description.cffs]),
    )


@inlined
def forward(forms: Forms, memory: Pointer) -> None:
    sparse.apply_bilinear(forms.squares, memory, False)
    sparse.apply(forms.forms, memory, memory)
    count = len(forms.ratio_row)
    above, below = advanced(memory, forms.numerators), advanced(memory, forms.numerators + count)
    for i in range(count):
        # The way back needs just these two: the ratio, and one over the denominator.
        inverse = below[i] = 1.0 / below[i]
        above[i] = above[i] * inverse
    sparse.apply(forms.sums, memory, memory)


@inlined
def backward(forms: Forms, reverse: Reverse, memory: Pointer) -> None:
    """From deltas in place of the rows, find those of the CFFs, at `forms.end`."""
    count = len(forms.ratio_row)
    above, below = advanced(memory, forms.numerators), advanced(memory, forms.numerators + count)
    for i in range(count):
        delta = memory[scalars(forms.ratio_row)[i]] * below[i]
        above[i], below[i] = delta, 0.0 - delta * above[i]
    sparse.apply(reverse.features, memory, memory)
    sparse.apply_bilinear(reverse.squares, memory, True)
