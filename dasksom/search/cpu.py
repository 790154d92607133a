"""The CPU back end: search and accumulation, and nothing else."""

import threading
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Integers
from dasksom.search.buffers import (
    BOX_AXES,
    FIRST_LEAVES,
    LANES,
    ROW_GROUP,
    Memo,
    Tile,
    Totals,
    aligned_zeros,
    padded,
    read_only,
)
from dasksom.search.codebook import Codebook
from dasksom.search.index import Index
from dasksom.search.points import Points
from dasksom.search.spectra import Frame, Spectra

_TILE_VALUES = 12_000
_MAX_TILE_ROWS = 192
_MAX_SCORED_ROWS = 48  # without boxes, each row has a score for every unit
_thread = threading.local()
_NO_TOTALS = Totals(np.empty((0, 0)), np.empty(0), np.empty((0, 0)), np.empty(0), np.empty(0))
_NO_MEMO = Memo(np.empty((0, 0), np.float32), np.empty(0), is_filled=False)


class Placement(NamedTuple):
    """Where spectra land."""

    units: NDArray[np.int32]  # (spectrum, place): the nearest unit, then perhaps the next
    errors: Doubles
    effort: Integers


def search(
    spectra: Spectra,
    frame: Frame,
    index: Index,
    *,
    n_places: int = 1,
    add_to: tuple[Totals, Doubles] | None = None,
    memo: Memo | None = None,
    screen: bool = True,
) -> Placement:
    """Find the nearest units, exactly as float64 brute force does.

    Parameters
    ----------
    n_places : {1, 2}
        How many units to find for each spectrum.
    add_to : (Totals, numpy.ndarray), optional
        Totals to add the spectra to, and the weight of each spectrum.
    memo : Memo, optional
        To fill with the features of complete spectra; or filled, with the same axes and unit.
    screen : bool
        Whether to measure in float32 first, which takes a rounded copy of the codebook.
    """
    from dasksom.search.kernels import nearest

    points, bounds, memo = index.points, index.bounds, memo or _NO_MEMO
    if points.is_weighted != (spectra.precision is not None):
        raise ValueError("Complete and weighted spectra each need an index of their own.")
    # Screening knows no weights, and is no sharper than scores over all terms.
    screen &= not points.is_weighted and 0 < bounds.n_axes < points.n_terms
    prototypes = points.codebook.screened if screen else points.codebook.exact
    totals, weights = add_to or (_NO_TOTALS, np.empty(0))
    units, errors = np.empty((len(spectra), n_places), np.int32), np.empty(len(spectra))
    tile = _tile(spectra, bounds.bias.size, len(bounds.branch_boxes), index.n_features)
    rows = spectra.for_kernel(frame)
    nearest.search(rows, prototypes, bounds, tile, memo, units, errors, read_only(weights), totals)
    return Placement(units, errors, tile.effort.copy())


def accumulate(
    spectra: Spectra, frame: Frame, units: NDArray[np.int32], weights: Doubles, totals: Totals
) -> None:
    """Add spectra whose units are known to `totals`."""
    from dasksom.search.kernels import accumulate

    rows, tile = spectra.for_kernel(frame), _tile(spectra)
    accumulate.accumulate(rows, tile, units, read_only(weights), totals)


def needs_compiling() -> bool:
    """Tell whether the first search will have to wait for the compiler."""
    from dasksom.search.kernels import jit, nearest

    return not jit.is_compiled(nearest.search)


@cache
def load_kernels() -> None:
    """Compile the search, or load it from disk, by running it once."""
    values = np.eye(2)
    spectra, frame = Spectra.of(values), Frame.around(np.zeros(2))
    search(spectra, frame, Index(Points(Codebook.of(values, 2, 1.0))))


def _tile(spectra: Spectra, n_lanes: int = 0, n_groups: int = 0, n_features: int = 0) -> Tile:
    """Return this thread's scratch space: for small blocks, making it takes as long as a search."""
    if not hasattr(_thread, "tile_for"):
        _thread.tile_for = lru_cache(maxsize=4)(_new_tile)
    width, weighted = padded(spectra.stored.shape[1]), spectra.precision is not None
    tile: Tile = _thread.tile_for(width, weighted, n_lanes, n_groups, n_features)
    tile.effort[:] = 0
    return tile


def _new_tile(width: int, weighted: bool, n_lanes: int, n_groups: int, n_features: int) -> Tile:
    most_rows = _MAX_TILE_ROWS if n_groups else _MAX_SCORED_ROWS
    n_rows = min(most_rows, padded(_TILE_VALUES // width or 1, ROW_GROUP))
    return Tile(
        exact=aligned_zeros((n_rows, width)),
        precision=aligned_zeros((n_rows if weighted else 0, width)),
        rough=aligned_zeros((n_rows, 2 * width if weighted else width), np.float32),
        projections=aligned_zeros((n_rows, padded(n_features + BOX_AXES)), np.float32),
        features=aligned_zeros((n_rows + LANES, n_features), np.float32),
        norm=np.empty(n_rows),
        terms_norm=np.empty(n_rows),
        to_score=np.empty(n_rows),
        gap_factor=np.ones(n_rows),
        scores=aligned_zeros((0 if n_groups else n_rows, n_lanes), np.float32),
        branch_bounds=aligned_zeros((n_rows, n_groups * LANES), np.float32),
        leaf_bounds=aligned_zeros((n_rows, LANES), np.float32),
        leaf_scores=aligned_zeros((n_rows, FIRST_LEAVES * LANES), np.float32),
        first_leaves=np.empty((n_rows, FIRST_LEAVES), np.int64),
        first_lane=np.empty(n_rows, np.int64),
        first_distance=np.empty(n_rows),
        contenders=np.empty(n_lanes, np.int64),
        distances=np.empty(n_lanes),
        effort=np.zeros(3, np.int64),
    )
