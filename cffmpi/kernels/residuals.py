"""Residuals under correlated errors. Rows come divided by their uncorrelated errors.

A shared error k moves the prediction by λ_k (absolute + relative × prediction), at a cost of λ_k² in χ².
The λ that minimise χ² on the training rows are solved for exactly. The prediction inside the bracket
counts as a constant in the gradient. That is the t0 method of arXiv:0912.2276 at its fixed point, which
has neither D'Agostini's bias nor that of a fitted normalisation.
"""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.kernels.jit import called, inlined
from cffmpi.kernels.lanes import Lanes, Pointer, advanced, at_least, clear, filled, fma, scalars, select
from cffmpi.kernels.linear_map import add_product

# A data set: its rows, its entries in `source` and `relative`, and where its `absolute` columns and its
# `whitening` matrix (or −1) start.
GROUP = np.dtype([(name, np.int64) for name in ("row", "rows", "entry", "entries", "column", "whitening")])


class Correlations(NamedTuple):
    sources: int
    groups: Array
    source: Ints
    relative: Floats
    absolute: Floats  # for each group, [entry, row]
    whitening: Floats  # symmetric


def scratch_size(shared: Correlations) -> int:
    """Registers for the shifts λ, which come first, the normal equations, the columns and a spare vector."""
    whitened = shared.groups["rows"][shared.groups["whitening"] >= 0]
    return shared.sources * (1 + shared.sources) + len(shared.absolute) + int(whitened.max(initial=0))


@inlined
def _spare(shared: Correlations, scratch: Pointer) -> Pointer:
    return advanced(scratch, shared.sources * (1 + shared.sources) + len(shared.absolute))


@called
def _whiten(whitening: Floats, start: int, rows: int, values: Pointer, spare: Pointer) -> None:
    if start >= 0:
        for i in range(rows):
            spare[i] = values[i]
        clear(values, rows)
        add_product((values, 1), (advanced(scalars(whitening), start), rows, 1), (spare, 1), rows, rows)


@called
def _solve(matrix: Pointer, vector: Pointer, size: int) -> None:
    """Replace `vector` by (1 + matrix)⁻¹ vector, by an LDLᵀ factorisation of the lower triangle."""
    for k in range(size):
        # No pivot is below 1, but for rounding.
        inverse = matrix[k * size + k] = 1.0 / (1.0 + at_least(matrix[k * size + k], 0.0))
        for i in range(k + 1, size):
            factor = matrix[i * size + k] * (0.0 - inverse)
            vector[i] = fma(factor, vector[k], vector[i])
            for j in range(k + 1, i + 1):
                matrix[i * size + j] = fma(factor, matrix[j * size + k], matrix[i * size + j])
    for k in range(size - 1, -1, -1):
        for i in range(k + 1, size):
            vector[k] = vector[k] - matrix[i * size + k] * vector[i]
        vector[k] = vector[k] * matrix[k * size + k]


@called
def forward(
    shared: Correlations, rows: Pointer, t0: Pointer, targets: Pointer, training: Ints, scratch: Pointer
) -> Lanes:
    """Replace predictions by shifted, whitened residuals, and return Σλ². `t0` may be `rows` itself."""
    size, mask = shared.sources, scalars(training)
    shifts, normal, columns = scratch, advanced(scratch, size), advanced(scratch, size * (1 + size))
    spare = _spare(shared, scratch)
    clear(scratch, size * (1 + size))
    for index in range(len(shared.groups)):
        group = shared.groups[index]
        first, count = group.row, group.rows
        for a in range(group.entries):
            start, relative = group.column + a * count, shared.relative[group.entry + a]
            for i in range(count):
                columns[start + i] = fma(t0[first + i], relative, scalars(shared.absolute)[start + i])
            _whiten(shared.whitening, group.whitening, count, advanced(columns, start), spare)
        for row in range(first, first + count):
            rows[row] = rows[row] - targets[row]
        _whiten(shared.whitening, group.whitening, count, advanced(rows, first), spare)
        for a in range(group.entries):
            column, k = advanced(columns, group.column + a * count), shared.source[group.entry + a]
            shifts[k] = shifts[k] - _masked_dot(column, advanced(rows, first), advanced(mask, first), count)
            for b in range(a + 1):  # a group's sources ascend, so this is the lower triangle
                cell, other = k * size + shared.source[group.entry + b], group.column + b * count
                overlap = _masked_dot(column, advanced(columns, other), advanced(mask, first), count)
                normal[cell] = normal[cell] + overlap

    _solve(normal, shifts, size)
    for index in range(len(shared.groups)):
        group = shared.groups[index]
        for a in range(group.entries):
            column = advanced(columns, group.column + a * group.rows)
            shift, moved = shifts[shared.source[group.entry + a]], advanced(rows, group.row)
            for i in range(group.rows):
                moved[i] = fma(column[i], shift, moved[i])
    penalty = filled(rows, 0.0)
    for k in range(size):
        penalty = fma(shifts[k], shifts[k], penalty)
    return penalty


@inlined
def _masked_dot(a: Pointer, b: Pointer, mask: Pointer, count: int) -> Lanes:
    total = filled(a, 0.0)
    for i in range(count):
        total = total + select(mask[i], a[i] * b[i], 0.0)
    return total


@inlined
def losses(shared: Correlations, rows: Pointer, training: Ints, validation: Ints, scratch: Pointer) -> Lanes:
    """The training and validation χ². The residuals become the predictions' deltas, of half the first."""
    trained = validated = filled(rows, 0.0)
    for row in range(len(training)):
        residual = rows[row]
        delta = rows[row] = select(scalars(training)[row], residual, 0.0)
        trained = trained + delta * delta
        validated = validated + select(scalars(validation)[row], residual * residual, 0.0)
    for index in range(len(shared.groups)):
        group = shared.groups[index]
        _whiten(shared.whitening, group.whitening, group.rows, advanced(rows, group.row), _spare(shared, scratch))
    return trained, validated
