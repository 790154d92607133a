"""Random numbers that are a pure function of a seed and a spectrum's position.

They are the same for any chunking, any worker and any order of execution.
"""

import math
from enum import IntEnum

import numpy as np

from dasksom.core.arrays import Doubles, Integers

_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(18)])


class Purpose(IntEnum):
    """Keeps the uses of one seed independent of each other."""

    START, SAMPLE, BOOTSTRAP, ONLINE, PAIRS, RUN = range(6)


def derive_seed(seed: int, purpose: Purpose, *numbers: int) -> int:
    """Return an independent seed for a purpose, and for the run or epoch that `numbers` name."""
    sequence = np.random.SeedSequence(seed, spawn_key=(purpose, *numbers))
    return int(sequence.generate_state(1, np.uint64)[0])


def uniform(seed: int, positions: Integers) -> Doubles:
    """Return a number in (0, 1) for each position: that output of the SplitMix64 generator."""
    state = (positions.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= np.uint64(multiplier)
    state ^= state >> 31
    return ((state >> 12).view(np.int64) + 0.5) * 2.0**-52


def poisson_counts(seed: int, positions: Integers) -> Doubles:
    """Return a Poisson(1) count for each position."""
    return np.searchsorted(_POISSON_CDF, uniform(seed, positions)).astype(float)


def as_seed(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """Turn any of scikit-learn's forms of `random_state` into one number."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))
