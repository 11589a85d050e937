"""Names for the array types that the stages pass to each other."""

from typing import Any

from numpy.typing import NDArray

Ints = NDArray[Any]
Floats = NDArray[Any]
Flags = NDArray[Any]
