"""Names for arrays in annotations. They tell the reader the element type, which NumPy's stubs cannot track."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Floats = Array
Ints = Array
Bools = Array
