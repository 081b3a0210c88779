"""Sparse linear and bilinear maps on lanes.

Rows of like length are stored in slices of four, whose sums hide one another's latency
(the SELL format of Kreutzer et al., arXiv:1307.6209).
"""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats, Ints
from cffmpi.kernels.jit import inlined
from cffmpi.kernels.lanes import Lanes, Pointer, advanced, filled, fma, scalars

_HEIGHT = 4
_WINDOW = 32


class Entries(NamedTuple):
    """Row `row` gains `value` times the one or two registers of `factors` [entry, factor]."""

    row: Ints
    factors: Ints
    value: Floats


class Sparse(NamedTuple):
    """A matrix as `pack` lays it out."""

    lengths: Ints  # of each slice
    targets: Ints  # [slice, 4], paired
    constants: Floats  # [slice, 4]
    factors: Ints  # [entry of a slice, 4, factor], paired
    values: Floats  # [entry of a slice, 4]


def pack(entries: Entries, targets: Ints, constants: Floats | float = 0.0) -> Sparse:
    """Row i starts from `constants[i]`, and is written to the register `targets[i]`."""
    counts = np.bincount(entries.row, minlength=len(targets))
    # Rows are sorted only among their neighbours, which read the same stretch of memory.
    order = np.lexsort((counts, np.arange(len(counts)) // _WINDOW))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    # The last slice is filled up with empty repeats of its last row, which come first and are overwritten.
    spare = -len(order) % _HEIGHT
    last = max(len(order) + spare - _HEIGHT, 0)
    place[place >= last] += spare
    order = np.concatenate([order[:last], order[-1:].repeat(spare), order[last:]]).reshape(-1, _HEIGHT)
    lengths = counts[order].max(axis=1)

    by_row = np.argsort(entries.row, kind="stable")
    row = entries.row[by_row]
    within = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    cells = ((np.cumsum(lengths) - lengths)[place // _HEIGHT] * _HEIGHT + place % _HEIGHT)[row] + within * _HEIGHT
    values = np.zeros(lengths.sum() * _HEIGHT)
    factors = np.zeros((len(values), entries.factors.shape[1]), np.int32)
    values[cells], factors[cells] = entries.value[by_row], entries.factors[by_row]
    constants = np.broadcast_to(constants, targets.shape)[order]
    return Sparse(lengths.astype(np.int32), _paired(targets[order]), constants, _paired(factors), values)


def _paired(indices: Ints) -> Ints:
    """Two indices in each word, since loads are what limits these loops."""
    low, high = indices.astype(np.int64).reshape(-1, 2).T
    return low | high << 32


@inlined
def _pair(word: int) -> tuple[int, int]:
    return word & 0xFFFFFFFF, word >> 32


@inlined
def apply(matrix: Sparse, memory: Pointer) -> None:
    """Write each row's sum to its target."""
    apply_slices(matrix, 0, len(matrix.lengths), 0, memory)


@inlined
def apply_slices(matrix: Sparse, first: int, count: int, entry: int, memory: Pointer) -> int:
    """`apply` for `count` slices, whose entries start at `entry`. Returns the entry after their last."""
    factors, values = advanced(scalars(matrix.factors), 2 * entry), advanced(scalars(matrix.values), 4 * entry)
    targets, constants = advanced(scalars(matrix.targets), 2 * first), advanced(scalars(matrix.constants), 4 * first)
    for index in range(first, first + count):
        entry += scalars(matrix.lengths)[index]
        a, b = filled(memory, constants[0]), filled(memory, constants[1])
        c, d = filled(memory, constants[2]), filled(memory, constants[3])
        for _ in range(scalars(matrix.lengths)[index]):
            (i, j), (k, m) = _pair(factors[0]), _pair(factors[1])
            a, b = fma(memory[i], values[0], a), fma(memory[j], values[1], b)
            c, d = fma(memory[k], values[2], c), fma(memory[m], values[3], d)
            factors, values = advanced(factors, 2), advanced(values, 4)
        (i, j), (k, m) = _pair(targets[0]), _pair(targets[1])
        memory[i], memory[j], memory[k], memory[m] = a, b, c, d
        targets, constants = advanced(targets, 2), advanced(constants, 4)
    return entry


@inlined
def _plus_term(total: Lanes, memory: Pointer, factors: int, value: float) -> Lanes:
    left, right = _pair(factors)
    return fma(memory[left] * value, memory[right], total)


@inlined
def apply_bilinear(matrix: Sparse, memory: Pointer, add: bool) -> None:
    """Start from what the targets hold, or from zero."""
    factors, values, targets = scalars(matrix.factors), scalars(matrix.values), scalars(matrix.targets)
    for index in range(len(matrix.lengths)):
        (i, j), (k, m) = _pair(targets[0]), _pair(targets[1])
        a = b = c = d = filled(memory, 0.0)
        if add:
            a, b, c, d = memory[i], memory[j], memory[k], memory[m]
        for _ in range(scalars(matrix.lengths)[index]):
            a, b = _plus_term(a, memory, factors[0], values[0]), _plus_term(b, memory, factors[1], values[1])
            c, d = _plus_term(c, memory, factors[2], values[2]), _plus_term(d, memory, factors[3], values[3])
            factors, values = advanced(factors, 4), advanced(values, 4)
        memory[i], memory[j], memory[k], memory[m] = a, b, c, d
        targets = advanced(targets, 2)
