"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def merge_leading(array: Floats) -> Floats:
    """The first two axes, such as chain and draw, as one."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
