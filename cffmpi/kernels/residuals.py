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
from cffmpi.kernels.product import add_product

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
        add_product((values, 1, rows), advanced(scalars(whitening), start), (spare, 1, rows))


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


@inlined
def _masked_dot(a: Pointer, b: Pointer, mask: Pointer, count: int) -> Lanes:
    total = filled(a, 0.0)
    for i in range(count):
        total = total + select(mask[i], a[i] * b[i], 0.0)
    return total


@called
def _find_shifts(
    shared: Correlations, rows: Pointer, t0: Pointer, targets: Pointer, training: Pointer, scratch: Pointer
) -> None:
    """Turn the predictions of the groups with correlations into whitened residuals, and solve for the λ."""
    size, spare = shared.sources, _spare(shared, scratch)
    shifts, normal, columns = scratch, advanced(scratch, size), advanced(scratch, size * (1 + size))
    clear(scratch, size * (1 + size))
    for index in range(len(shared.groups)):
        group = shared.groups[index]
        if not group.entries and group.whitening < 0:
            continue
        first, count, mask = group.row, group.rows, advanced(training, group.row)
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
            shifts[k] = shifts[k] - _masked_dot(column, advanced(rows, first), mask, count)
            for b in range(a + 1):  # a group's sources ascend, so this is the lower triangle
                cell, other = k * size + shared.source[group.entry + b], group.column + b * count
                normal[cell] = normal[cell] + _masked_dot(column, advanced(columns, other), mask, count)
    _solve(normal, shifts, size)


@inlined
def forward(
    shared: Correlations, rows: Pointer, t0: Pointer, targets: Pointer, masks: Ints, scratch: Pointer
) -> tuple[Lanes, Lanes, Lanes]:
    """Replace predictions by shifted, whitened residuals, or by zero where a lane does not train on the row.

    `masks` [training or validation, row] has a bit for each lane, and `t0` may be `rows` itself.
    Returns the χ² of the training rows, that of the validation rows, and Σλ².
    """
    training, validation = scalars(masks), advanced(scalars(masks), masks.shape[1])
    if shared.sources or len(shared.whitening):
        _find_shifts(shared, rows, t0, targets, training, scratch)
    columns = advanced(scratch, shared.sources * (1 + shared.sources))
    trained = validated = penalty = filled(rows, 0.0)
    for index in range(len(shared.groups)):
        group = shared.groups[index]
        for a in range(group.entries):
            column = advanced(columns, group.column + a * group.rows)
            shift, moved = scratch[shared.source[group.entry + a]], advanced(rows, group.row)
            for i in range(group.rows):
                moved[i] = fma(column[i], shift, moved[i])
        subtracted = group.entries or group.whitening >= 0
        for row in range(group.row, group.row + group.rows):
            residual = rows[row] if subtracted else rows[row] - targets[row]
            rows[row] = select(training[row], residual, 0.0)
            trained = trained + select(training[row], residual * residual, 0.0)
            validated = validated + select(validation[row], residual * residual, 0.0)
    for k in range(shared.sources):
        penalty = fma(scratch[k], scratch[k], penalty)
    return trained, validated, penalty


@inlined
def backward(shared: Correlations, rows: Pointer, scratch: Pointer) -> None:
    """Turn the residuals into the predictions' deltas, of half the training χ²."""
    for index in range(len(shared.groups) if len(shared.whitening) else 0):
        group = shared.groups[index]
        _whiten(shared.whitening, group.whitening, group.rows, advanced(rows, group.row), _spare(shared, scratch))
