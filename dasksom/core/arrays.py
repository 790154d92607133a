"""The array types that recur, and sums by group."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Doubles: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def sums_by(groups: Integers, amounts: Doubles, n_groups: int = 0) -> Doubles:
    """Add up the amounts in each group; as floats even if there are none, unlike `bincount`."""
    return np.bincount(groups, amounts, n_groups).astype(np.float64, copy=False)
