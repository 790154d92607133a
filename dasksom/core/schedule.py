"""How the radius and the learning rate fall over the epochs."""

from typing import Literal, TypeAlias

import numpy as np

from dasksom.core.arrays import Doubles

Decay: TypeAlias = Literal["linear", "exponential"]


def schedule(ends: tuple[float, float], epochs: int, decay: Decay) -> Doubles:
    """Run from one end to the other, both included. With an end at 0 the decay is linear."""
    first, last = ends
    is_geometric = decay == "exponential" and min(ends) > 0 and first != last
    space = np.geomspace if is_geometric else np.linspace
    return np.asarray(space(first, last, epochs), float)
