"""Cutting scenes into blocks and blocks into tasks, from the data's shape alone.

Neither the memory budget nor the number of workers has a say, so sums are always added up in the
same order and give the same bits.
"""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dasksom.core.arrays import Integers
from dasksom.io.regions import chunks_of, extent, grow
from dasksom.io.source import Region, StoredArray

BLOCK_VALUES = 2**22
BLOCK_SPECTRA = 2**18
MAX_COLUMN_BYTES = 2**28
"""Chunks that split the spectral axis are read a stack at a time up to this size."""

SMALL_SCENE_BYTES = 2**31
"""A scene up to this size is quick to copy, so its stacks may be only a quarter as large."""

_MIN_BLOCK_VALUES = 2**19
_MIN_BLOCKS = 16
_MANY_TASKS = 64
_LONG_TASK_BLOCKS = 8

Scene: TypeAlias = Mapping[Hashable, StoredArray]
"""Arrays that share their leading axes. The first has one more, and decides the blocks."""


@dataclass(frozen=True)
class Layout:
    """The blocks of one scene: a regular grid over its leading axes."""

    shape: tuple[int, ...]
    block_shape: tuple[int, ...]
    first_position: int
    piece_rows: int  # a block larger than this is worked on a piece at a time

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of blocks along each axis."""
        return tuple(
            -(-size // step) for size, step in zip(self.shape, self.block_shape, strict=True)
        )

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """The blocks' sizes along each axis, as Dask lists them."""
        return tuple(
            (step,) * (size // step) + (size % step,) * bool(size % step)
            for size, step in zip(self.shape, self.block_shape, strict=True)
        )

    def region(self, index: Sequence[int]) -> Region:
        """Return the part of the leading axes that a block covers."""
        axes = zip(index, self.block_shape, self.shape, strict=True)
        return tuple(slice(at * step, min((at + 1) * step, size)) for at, step, size in axes)

    def positions(self, region: Region, rows: Integers) -> Integers:
        """Number rows of a block by their place in the whole data set."""
        if extent(region)[1:] == self.shape[1:]:
            return rows + int(self.first_position + region[0].start * math.prod(self.shape[1:]))
        within = np.unravel_index(rows, extent(region))
        index = [offset + part.start for offset, part in zip(within, region, strict=True)]
        return np.asarray(np.ravel_multi_index(index, self.shape) + self.first_position, np.int64)


Block: TypeAlias = tuple[int, tuple[int, ...]]
"""A scene's number and an index into its grid of blocks."""


def lay_out(scenes: Sequence[Scene]) -> list[Layout]:
    """Choose each scene's blocks as whole multiples of its chunks."""
    total = sum(math.prod(array.shape) for scene in scenes for array in scene.values())
    target = min(BLOCK_VALUES, max(_MIN_BLOCK_VALUES, total // _MIN_BLOCKS))
    layouts, position = [], 0
    for scene in scenes:
        main = next(iter(scene.values()))
        *unit, channels_per_chunk = chunks_of(main)
        *shape, n_channels = map(int, main.shape)
        column_bytes = math.prod(unit) * n_channels * main.dtype.itemsize
        is_small = math.prod(main.shape) * main.dtype.itemsize <= SMALL_SCENE_BYTES
        if channels_per_chunk < n_channels and column_bytes > MAX_COLUMN_BYTES / (
            4 if is_small else 1
        ):
            unit = [1] * len(shape)
        width = sum(math.prod(array.shape[len(shape) :]) for array in scene.values())
        grown = grow(unit, shape, min(BLOCK_SPECTRA, -(-target // width)))
        block_shape = tuple(map(_evened, grown, unit, shape))
        piece_rows = 2 * min(BLOCK_SPECTRA, -(-BLOCK_VALUES // width))
        layouts.append(Layout(tuple(shape), block_shape, position, piece_rows))
        position += math.prod(shape)
    return layouts


def _evened(step: int, unit: int, size: int) -> int:
    """Spread an axis evenly over about as many blocks, so that the last is no sliver."""
    n_units = -(-size // unit)
    return min(size, unit * -(-n_units // max(1, round(size / step))))


def group_into_tasks(layouts: Sequence[Layout], task_spectra: int) -> list[list[Block]]:
    """Deal the blocks into runs of about equal size, one for each task.

    Parameters
    ----------
    task_spectra : int
        How many spectra make a partial result worth its making and merging.
    """
    blocks = [
        (scene, index)
        for scene, layout in enumerate(layouts)
        for index in itertools.product(*map(range, layout.counts))
    ]
    sizes = np.array([math.prod(extent(layouts[scene].region(index))) for scene, index in blocks])
    n_tasks = min(len(blocks), max(2, sizes.sum() // task_spectra))
    if n_tasks > _MANY_TASKS:
        n_tasks = min(n_tasks, max(_MANY_TASKS, len(blocks) // _LONG_TASK_BLOCKS))
    elif n_tasks < len(blocks):
        n_tasks = 2 ** int(math.log2(n_tasks))  # divides evenly among the usual numbers of cores
    task_of = ((sizes.cumsum() - sizes / 2) / sizes.sum() * n_tasks).astype(int)
    runs = itertools.groupby(zip(task_of, blocks, strict=True), key=lambda pair: pair[0])
    return [[block for _, block in run] for _, run in runs]
