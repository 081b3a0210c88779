"""The linear map from the networks' outputs to the CFFs at the sites."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.kernels.jit import called, inlined
from cffmpi.kernels.lanes import Pointer, advanced, clear, filled, fma, scalars
from cffmpi.kernels.product import Matrix, apply_table

BLOCK = np.dtype(
    [(name, np.int64) for name in ("cff", "cff_step", "cffs", "output", "output_step", "outputs", "table")]
)


class LinearMap(NamedTuple):
    """A constant, plus a sparse matrix in compressed rows, plus dense blocks."""

    constant: Floats
    starts: Ints
    columns: Ints
    values: Floats
    blocks: Array
    tables: Floats  # the blocks' entries, each [cff, output]


@inlined
def forward(linear: LinearMap, outputs: Pointer, cffs: Pointer) -> None:
    starts, columns, values = scalars(linear.starts), scalars(linear.columns), scalars(linear.values)
    for i in range(len(linear.constant)):
        total = filled(cffs, scalars(linear.constant)[i])
        for entry in range(starts[i], starts[i + 1]):
            total = fma(outputs[columns[entry]], values[entry], total)
        cffs[i] = total
    for index in range(len(linear.blocks)):
        block = linear.blocks[index]
        table = advanced(scalars(linear.tables), block.table), block.outputs, 1
        at_cffs = advanced(cffs, block.cff), block.cff_step
        add_product(at_cffs, table, (advanced(outputs, block.output), block.output_step), block.cffs, block.outputs)


@inlined
def backward(linear: LinearMap, cff_deltas: Pointer, deltas: Pointer, outputs: int) -> None:
    starts, columns, values = scalars(linear.starts), scalars(linear.columns), scalars(linear.values)
    clear(deltas, outputs)
    for i in range(len(linear.constant)):
        for entry in range(starts[i], starts[i + 1]):
            deltas[columns[entry]] = fma(cff_deltas[i], values[entry], deltas[columns[entry]])
    for index in range(len(linear.blocks)):
        block = linear.blocks[index]
        table = advanced(scalars(linear.tables), block.table), 1, block.outputs
        at_cffs = advanced(cff_deltas, block.cff), block.cff_step
        add_product((advanced(deltas, block.output), block.output_step), table, at_cffs, block.outputs, block.cffs)


@called
def add_product(
    result: tuple[Pointer, int], table: Matrix, vector: tuple[Pointer, int], rows: int, depth: int
) -> None:
    apply_table(result, table, vector, rows, depth, True)
