"""The arrays that kernels read and write. Channels are padded with zeros to whole vectors."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dasksom.core.arrays import Doubles, Integers, Singles

LANES = 16
"""Floats in a vector, prototypes in a leaf, and leaves in a branch."""

BOX_AXES = 12
"""Principal axes that a bounding box spans; the remaining ones count through their norm."""

FIRST_LEAVES = 2
"""Leaves that are scored before any distance is measured."""

ROW_GROUP = 6
"""Spectra that a product works on at once: with AVX2, as many as there are registers for."""

SUM_RUN = 64
"""Terms that a product adds up before it starts afresh, which keeps its rounding error small."""

CACHE_LINE = 64
"""Bytes that the processor fetches from memory at once."""

SINGLE_ROUNDING = 2.0**-24
"""The relative error of rounding to float32."""

STORED_TYPES = tuple(map(np.dtype, ("f4", "f8", "i2", "u2", "u1", "i4")))
"""What the kernels read without conversion. One compiled kernel serves them all."""

Buffers = TypeVar("Buffers", bound=tuple[Any, ...])


class Table(NamedTuple):
    """A (spectra, channels) array as its bytes and the place of its type in `STORED_TYPES`."""

    data: NDArray[np.uint8]
    type_code: int


class Rows(NamedTuple):
    """Spectra as stored, and how they become training values."""

    values: Table
    n_channels: int
    rows: Integers
    row_gain: Doubles  # of length 1, or one for each of `rows`
    row_shift: Doubles
    center: Doubles
    gain: Doubles
    precision: Table  # the weight of each value of `rows`; empty for complete spectra
    precision_gain: Doubles
    importance: Doubles  # each channel's share in the QE of a complete spectrum


class Prototypes(NamedTuple):
    """The codebook, for measuring distances."""

    exact: Doubles
    rough: Singles  # times `unit`; empty where the search does not screen
    unit: float  # a power of two that brings the data within the range of float32
    tie: float  # squared distances that differ by less are equal
    rough_error: float


class Balance(NamedTuple):
    """For each channel, what turns a weighted spectrum into terms; see `WeightedPoints`."""

    weight_gain: Doubles
    value_gain: Doubles
    spread: Doubles


class Bounds(NamedTuple):
    """Lower bounds on ``distance² - |spectrum|²``, as products with a spectrum's features."""

    n_axes: int
    axes: Singles  # (panel, term, lane); empty where the features are the terms themselves
    leaves: Singles  # (leaf, feature, lane)
    bias: Singles  # (leaf, lane); infinite in unused lanes
    members: NDArray[np.int32]  # the unit in each lane of each leaf
    leaf_boxes: Singles  # (branch, see `index.py`, lane); empty where all leaves are scored
    branch_boxes: Singles
    balance: Balance  # empty for complete spectra
    score_error: float  # these errors are relative to the squared norm of a spectrum's terms
    residual_error: float
    box_error: float


class Tile(NamedTuple):
    """Scratch space for as many spectra as stay in cache."""

    exact: Doubles
    precision: Doubles
    rough: Singles
    projections: Singles
    features: Singles
    norm: Doubles  # squared, in the units of the scores; if weighted, less a margin
    terms_norm: Doubles  # squared, of a weighted spectrum's row of `rough`
    to_score: Doubles  # brings a squared distance into the units of the scores
    gap_factor: Doubles
    scores: Singles
    branch_bounds: Singles  # these three hold what is still to be looked at, for each spectrum
    leaf_bounds: Singles
    leaf_scores: Singles
    first_leaves: Integers
    first_lane: Integers  # of the likeliest prototype, counted through all leaves
    first_distance: Doubles
    contenders: Integers
    distances: Doubles
    effort: Integers  # branches, leaves and float64 distances: what the tuning goes by


class Memo(NamedTuple):
    """The features of all spectra of a search, for later searches along the same axes."""

    features: Singles
    norm: Doubles  # empty if nothing is to be remembered
    is_filled: bool


class Totals(NamedTuple):
    """Weighted sums of spectra for each unit."""

    sums: Doubles
    weights: Doubles  # of complete spectra
    value_weights: Doubles  # (unit, channel), of the others; empty if there are none
    squares: Doubles  # for each channel; empty if not asked for
    presence: Doubles  # for each channel, the weight of the incomplete spectra that have it


def padded(size: int, multiple: int = LANES) -> int:
    """Round `size` up to a multiple."""
    return -(-size // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Allocate zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def pad_channels(values: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Copy `values` into aligned memory, with the last axis padded to whole vectors."""
    result = aligned_zeros((*values.shape[:-1], padded(values.shape[-1])), dtype)
    result[..., : values.shape[-1]] = values
    return result


def as_table(values: NDArray[Any]) -> Table:
    """View a C-contiguous array of one of the `STORED_TYPES` as a table."""
    return Table(read_only(values.ravel().view(np.uint8)), STORED_TYPES.index(values.dtype))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written to.

    numba compiles again for read-only arrays, as those off the network are; so all inputs are.
    """
    view = array.view()
    view.flags.writeable = False
    return view


def frozen(buffers: Buffers) -> Buffers:
    """Make each array in a named tuple read-only."""
    fields = (read_only(field) if isinstance(field, np.ndarray) else field for field in buffers)
    return type(buffers)(*fields)
