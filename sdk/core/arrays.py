"""Short names for the array types, and joining arrays of positions."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.uint64]


def join(arrays: Iterable[Ints]) -> Ints:
    """One after the other. Unlike `np.concatenate`, it takes an empty list."""
    return np.concatenate([np.zeros(0, np.int64), *arrays])
