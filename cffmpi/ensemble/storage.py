"""Finished work as named arrays, which may be too large for memory and are then read a block at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from cffmpi.arrays import Array, Bools, Ints, chunks

BLOCK_BYTES = 2**22


class Rows(Protocol):
    """An array, or something that gives one for a slice of its first axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""

    def __getitem__(self, rows: slice, /) -> Array: ...


# Finished work, by group and name. The arrays of a group share their first axis with its ascending `id`.
Results = Mapping[str, Mapping[str, Rows]]


def row_bytes(array: Rows) -> int:
    """The size of one item along the first axis."""
    return array.dtype.itemsize * math.prod(array.shape[1:])


def blocks(array: Rows, most: int = BLOCK_BYTES) -> Iterator[slice]:
    """Slices that cover the first axis, each of at most `most` rows and, unless one row is larger, 4 MB."""
    return chunks(array.shape[0], min(most, BLOCK_BYTES // max(1, row_bytes(array))))


def within(ids: Ints, wanted: range) -> Bools:
    """Which of the `ids` are in the range."""
    rising = wanted if wanted.step > 0 else wanted[::-1]
    return (ids >= rising.start) & (ids < rising.stop) & ((ids - rising.start) % rising.step == 0)


def verify(results: Results) -> None:
    """Read every block once, so that damage shows now and not after hours of work that builds on it."""
    for arrays in results.values():
        for array in arrays.values():
            for rows in blocks(array):
                array[rows]


class _Joined:
    """Row i is row `row[i]` of `arrays[source[i]]`."""

    def __init__(self, arrays: Sequence[Rows], source: Ints, row: Ints) -> None:
        self.arrays, self.source, self.row = arrays, source, row
        self.shape, self.dtype = (len(row), *arrays[0].shape[1:]), arrays[0].dtype

    def __getitem__(self, rows: slice) -> Array:
        source, row = self.source[rows], self.row[rows]
        result = np.empty((len(row), *self.shape[1:]), self.dtype)
        # One read for each source, since the batches of many ranks interleave and a read opens a file.
        order = np.argsort(source, kind="stable")
        edges = np.flatnonzero(np.diff(source[order], prepend=-1, append=-1))
        for places in (order[start:stop] for start, stop in pairwise(edges)):
            first, last = row[places].min(), row[places].max()
            result[places] = self.arrays[source[places[0]]][first : last + 1][row[places] - first]
        return result


def join(parts: Sequence[Results], wanted: range | None = None) -> Results:
    """The parts as one, sorted by id and with each id once, or only those in `wanted`. Only ids are read now."""
    joined = {}
    for group in {name: None for part in parts for name in part}:
        members = [part[group] for part in parts if group in part]
        ids = [member["id"][:] for member in members]
        unique, first = np.unique(np.concatenate(ids), return_index=True)
        if wanted is not None:
            first = first[within(unique, wanted)]
        starts = np.cumsum([0, *map(len, ids)])
        source = np.searchsorted(starts, first, "right") - 1
        row = first - starts[source]
        names = [name for name in members[0] if all(name in member for member in members)]
        joined[group] = {name: _Joined([member[name] for member in members], source, row) for name in names}
    return joined
