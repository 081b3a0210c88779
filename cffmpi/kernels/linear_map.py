"""The linear map from the networks' outputs to the CFFs at the sites, and its transpose."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.kernels import sparse
from cffmpi.kernels.jit import called
from cffmpi.kernels.lanes import Pointer, advanced, scalars
from cffmpi.kernels.product import add_product

# A dense table [result, source] over equally spaced results and sources.
BLOCK = np.dtype(
    [(name, np.int64) for name in ("result", "result_step", "results", "source", "source_step", "sources", "table")]
)


class Description(NamedTuple):
    """A constant for each result, plus sparse entries, plus dense blocks."""

    constant: Floats
    entries: sparse.Entries
    blocks: list[tuple[tuple[int, int], tuple[int, int], Floats]]  # first and step of the results and sources

    def selection(self) -> tuple[Ints, Floats] | None:
        """Each result's source and factor, if the map does no more than pick and scale."""
        order = np.argsort(self.entries.row)
        has_one_entry_each = np.array_equal(self.entries.row[order], np.arange(len(self.constant)))
        if self.blocks or self.constant.any() or not has_one_entry_each:
            return None
        return self.entries.factors[order, 0], self.entries.value[order]

    def transposed(self, sources: int) -> "Description":
        row, factors, value = self.entries
        blocks = [(source, result, table.T) for result, source, table in self.blocks]
        return Description(np.zeros(sources), sparse.Entries(factors[:, 0], row[:, None], value), blocks)


class LinearMap(NamedTuple):
    matrix: sparse.Sparse
    blocks: Array
    tables: Floats  # each block's, column after column


def pack(description: Description) -> LinearMap:
    blocks, tables = [], [np.zeros(0)]
    for result, source, table in description.blocks:
        blocks.append((*result, table.shape[0], *source, table.shape[1], sum(map(len, tables))))
        tables.append(table.T.ravel())
    matrix = sparse.pack(description.entries, np.arange(len(description.constant)), description.constant)
    return LinearMap(matrix, np.array(blocks, BLOCK), np.concatenate(tables))


@called
def apply(linear: LinearMap, source: Pointer, result: Pointer) -> None:
    sparse.apply(linear.matrix, source, result)
    for index in range(len(linear.blocks)):
        block = linear.blocks[index]
        results = advanced(result, block.result), block.result_step, block.results
        sources = advanced(source, block.source), block.source_step, block.sources
        add_product(results, advanced(scalars(linear.tables), block.table), sources)
