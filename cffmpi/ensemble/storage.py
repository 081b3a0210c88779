"""HDF5 files that appear whole or not at all, and arrays that are read from them a block at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import h5py
import numpy as np

from cffmpi.arrays import Array, Ints
from cffmpi.errors import CffmpiError, InputError
from cffmpi.outputs import replacing

BLOCK_BYTES = 2**22


class Rows(Protocol):
    """An array, or something that gives one for a slice of its first axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


# Finished work, by group and name. The arrays of a group share their first axis with its ascending `id`.
Piece = Mapping[str, Mapping[str, Rows]]


def blocks(array: Rows, most: int = BLOCK_BYTES) -> Iterator[slice]:
    count = array.shape[0]
    step = max(1, min(most, BLOCK_BYTES // max(1, array.dtype.itemsize * int(np.prod(array.shape[1:])))))
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def _stamp(stream: Any) -> tuple[int, int]:
    status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns


@contextmanager
def reading(path: Path) -> Iterator[tuple[h5py.File, tuple[int, int]]]:
    """The file, and a stamp that changes if it is replaced."""
    try:
        # Through a Python file, HDF5 takes no lock, which many cluster file systems lack.
        with path.open("rb") as stream, h5py.File(stream) as file:
            yield file, _stamp(stream)
    except (OSError, KeyError, RuntimeError) as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        raise InputError(f"{path} is no cffmpi ensemble, or it is damaged: {error}") from None


@contextmanager
def writing(path: Path, scratch: Path | None = None) -> Iterator[h5py.File]:
    with replacing(path, scratch) as stream, h5py.File(stream, "w") as file:
        yield file


def write_array(group: h5py.Group, name: str, array: Rows) -> h5py.Dataset:
    if array.dtype.kind in "UO":
        return group.create_dataset(name, data=array[:].astype(object), dtype=h5py.string_dtype())
    dataset = group.create_dataset(name, array.shape, array.dtype)
    for rows in blocks(array):
        dataset[rows] = array[rows]
    return dataset


class Stored:
    """A dataset that is left on the disk. No file is held open."""

    def __init__(self, path: Path, stamp: tuple[int, int], dataset: h5py.Dataset) -> None:
        self.path, self.stamp, self.name = path.absolute(), stamp, dataset.name
        self.shape, self.dtype = dataset.shape, dataset.dtype

    def __getitem__(self, rows: slice) -> Array:
        with reading(self.path) as (file, stamp):
            if stamp != self.stamp:
                raise CffmpiError(f"{self.path} has been replaced since it was loaded. Load it again.")
            return file[self.name][rows]


def write_piece(path: Path, piece: Piece) -> None:
    with writing(path) as file:
        for group, arrays in piece.items():
            for name, array in arrays.items():
                write_array(file, f"{group}/{name}", array)


def read_piece(path: Path) -> Piece:
    with reading(path) as (file, stamp):
        return {group: {name: Stored(path, stamp, d) for name, d in file[group].items()} for group in file}


class _Joined:
    def __init__(self, arrays: Sequence[Rows], piece: Ints, row: Ints) -> None:
        self.arrays, self.piece, self.row = arrays, piece, row
        self.shape, self.dtype = (len(row), *arrays[0].shape[1:]), arrays[0].dtype

    def __getitem__(self, rows: slice) -> Array:
        piece, row = self.piece[rows], self.row[rows]
        result = np.empty((len(row), *self.shape[1:]), self.dtype)
        for index in np.flatnonzero(np.bincount(piece)).tolist():
            places = np.flatnonzero(piece == index)
            wanted = row[places] - row[places[0]]
            found = self.arrays[index][row[places[0]] : row[places[-1]] + 1]
            result[places] = found if len(found) == len(wanted) else found[wanted]
        return result


def join(pieces: Sequence[Piece], wanted: range | None = None) -> Piece:
    """The pieces as one, sorted by id and with each id once. Only the ids are read now."""
    joined = {}
    for group in {name: None for piece in pieces for name in piece}:
        members = [piece[group] for piece in pieces if group in piece]
        ids = [member["id"][:] for member in members]
        unique, first = np.unique(np.concatenate(ids), return_index=True)
        if wanted is not None:
            first = first[(unique >= wanted.start) & (unique < wanted.stop)]
        starts = np.cumsum([0, *map(len, ids)])
        piece = np.searchsorted(starts, first, "right") - 1
        row = first - starts[piece]
        names = [name for name in members[0] if all(name in member for member in members)]
        joined[group] = {name: _Joined([member[name] for member in members], piece, row) for name in names}
    return joined
