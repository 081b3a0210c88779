"""Names for arrays in annotations, and a walk along an axis."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

# These tell the reader the element type, which NumPy's stubs cannot track.
Array = NDArray[Any]
Floats = Array
Ints = Array
Bools = Array


def chunks(count: int, size: int) -> Iterator[slice]:
    """Slices of `size` items, or of one if that is less, that cover `count`."""
    size = max(size, 1)
    return (slice(first, min(first + size, count)) for first in range(0, count, size))
