"""How each array's blocks reach a task: read inside it, or as nodes of the graph."""

import math
import uuid
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.typing import Key
from numpy.typing import NDArray

from dasksom.engine.blocks import Block, Layout, Scene
from dasksom.engine.scratch import Scratch
from dasksom.io.regions import chunks_of
from dasksom.io.source import Reader, StoredArray

_DECODING_PEAK = 3  # the compressed bytes, the values and a reordered copy
_WASTE_WORTH_A_COPY = 4
_CHEAP_READ_BYTES = 2**24


class Feeds:
    """The arrays of all scenes, cut to their blocks.

    Attributes
    ----------
    readers : list of dict
        For each scene, the arrays that tasks read for themselves.
    nodes : list of dict
        For each scene, the other arrays, with one Dask chunk for each block.
    has_lazy_spectra : bool
        Whether more than a value for each spectrum comes from a Dask array.
    """

    def __init__(
        self, scenes: Sequence[Scene], layouts: Sequence[Layout], scratch: Scratch
    ) -> None:
        self.readers: list[dict[Hashable, Reader]] = [{} for _ in scenes]
        self.nodes: list[dict[Hashable, da.Array]] = [{} for _ in scenes]
        self.has_lazy_spectra = False
        self.in_memory = [
            frozenset(name for name, array in scene.items() if isinstance(array, np.ndarray))
            for scene in scenes
        ]
        for number, (scene, layout) in enumerate(zip(scenes, layouts, strict=True)):
            for name, array in scene.items():
                if _needs_staging(array, layout):
                    array = scratch.staged(array, layout.block_shape)
                if isinstance(array, Reader):
                    self.readers[number][name] = array
                else:
                    self.nodes[number][name] = _as_blocks(array, layout)
                if isinstance(array, da.Array) and array.ndim > len(layout.shape):
                    self.has_lazy_spectra = True

    def arrays(self, *, in_memory: bool) -> list[da.Array]:
        """List the arrays that come through the graph: those in memory, or the lazy ones."""
        return [
            array
            for scene, names in zip(self.nodes, self.in_memory, strict=True)
            for name, array in scene.items()
            if (name in names) == in_memory
        ]

    def close(self) -> None:
        """Let a cluster forget the arrays that it was sent."""
        self.nodes = []

    def given(self, block: Block) -> Any:
        """Refer to a block of each array that comes through the graph."""
        scene, index = block
        pairs = [List(name, TaskRef(_key(own, index))) for name, own in self.nodes[scene].items()]
        return Task(None, dict, List(*pairs))

    def persist_in_memory(
        self,
        persist: Callable[[da.Array, dict[Key, int]], da.Array],
        tasks: Sequence[Sequence[Block]],
    ) -> None:
        """Send the arrays in memory to a cluster once, naming the task that needs each block."""
        needs: list[dict[tuple[int, ...], int]] = [{} for _ in self.nodes]
        for task, blocks in enumerate(tasks):
            for scene, index in blocks:
                needs[scene][index] = task
        for arrays, names, need in zip(self.nodes, self.in_memory, needs, strict=True):
            for name in names:
                task_of = {_key(arrays[name], index): task for index, task in need.items()}
                arrays[name] = persist(arrays[name], task_of)


def _key(array: da.Array, index: tuple[int, ...]) -> Key:
    return array.name, *index, *[0] * (array.ndim - len(index))


def stored_bytes(scenes: Sequence[Scene], layouts: Sequence[Layout], task_blocks: int) -> int:
    """Return the memory that a task needs for the stored values of its blocks."""
    worst = 0
    for scene, layout in zip(scenes, layouts, strict=True):
        size = 0
        for array in scene.values():
            block, chunk = _block_bytes(array, layout), _chunk_bytes(array)
            if isinstance(array, np.ndarray):
                size += 0 if array.flags.c_contiguous else block
            elif isinstance(array, Reader) or _needs_staging(array, layout):
                size += max(_DECODING_PEAK * chunk, 2 * block + min(block, 2 * chunk))
            else:  # Dask holds all blocks of a task at once
                size += task_blocks * block + _DECODING_PEAK * max(chunk, block)
        worst = max(worst, size)
    return worst


def _chunk_bytes(array: StoredArray) -> int:
    return math.prod(chunks_of(array)) * int(array.dtype.itemsize)


def _block_bytes(array: StoredArray, layout: Layout) -> int:
    shape = (*layout.block_shape, *array.shape[len(layout.shape) :])
    return int(math.prod(shape) * array.dtype.itemsize)


def _needs_staging(array: StoredArray, layout: Layout) -> bool:
    """Tell whether reading a block would decode far more than the block."""
    sizes = zip(chunks_of(array), layout.block_shape, strict=False)
    waste = math.prod(max(1, chunk / block) for chunk, block in sizes)
    is_cheap = waste * _block_bytes(array, layout) <= _CHEAP_READ_BYTES
    splits_spectra = len(array.shape) > len(layout.shape) and chunks_of(array)[-1] < array.shape[-1]
    bearable = 1 if splits_spectra else _WASTE_WORTH_A_COPY
    return waste > bearable and not is_cheap and array.dtype.kind in "biuf"


def _as_blocks(array: da.Array | NDArray[Any], layout: Layout) -> da.Array:
    trailing = array.shape[len(layout.shape) :]
    chunks = (*layout.chunks, *((size,) for size in trailing))
    if isinstance(array, da.Array):
        rechunked: da.Array = array.rechunk(chunks, method="tasks")
        return rechunked
    # dask.array.from_array would copy the array.
    name = f"spectra-{uuid.uuid4().hex}"
    keys = (((name, *index, *[0] * len(trailing)), index) for index in np.ndindex(layout.counts))
    graph = {key: DataNode(key, array[layout.region(index)]) for key, index in keys}
    return da.Array(graph, name, chunks, meta=np.empty((0,) * array.ndim, array.dtype))
