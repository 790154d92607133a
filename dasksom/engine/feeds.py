"""How each array's blocks reach a task: read inside it, or as nodes of the graph."""

import math
import tempfile
import uuid
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import DataNode, List, Task, TaskRef
from numpy.typing import NDArray

from dasksom.engine.blocks import Block, Layout, Scene
from dasksom.io.regions import chunks_of
from dasksom.io.source import Reader, StoredArray

_DECODING_PEAK = 3  # the compressed bytes, the values and a reordered copy
_WASTE_WORTH_A_COPY = 4
_CHEAP_READ_BYTES = 2**24


class Scratch:
    """Temporary folders that last as long as this object does in the process that made it."""

    def __init__(self) -> None:
        self._folders: list[tempfile.TemporaryDirectory[str]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()

    def new_folder(self) -> Path:
        """Make a folder in Dask's temporary directory."""
        parent = dask.config.get("temporary-directory", None)
        self._folders.append(tempfile.TemporaryDirectory(prefix="dasksom-", dir=parent))
        return Path(self._folders[-1].name).resolve()

    def delete(self) -> None:
        """Delete the folders now."""
        while self._folders:
            self._folders.pop().cleanup()


class Feeds:
    """The arrays of all scenes, cut to their blocks.

    Attributes
    ----------
    readers : list of dict
        For each scene, the arrays that tasks read for themselves.
    nodes : list of dict
        For each scene, the other arrays, with one Dask chunk for each block.
    """

    def __init__(self, scenes: Sequence[Scene], layouts: Sequence[Layout], threads: int) -> None:
        self.scratch = Scratch()
        self.readers: list[dict[Hashable, Reader]] = [{} for _ in scenes]
        self.nodes: list[dict[Hashable, da.Array]] = [{} for _ in scenes]
        self.in_memory = [
            frozenset(name for name, array in scene.items() if isinstance(array, np.ndarray))
            for scene in scenes
        ]
        for number, (scene, layout) in enumerate(zip(scenes, layouts, strict=True)):
            for name, array in scene.items():
                if _needs_staging(array, layout):
                    array = self._staged(array, layout, threads)
                if isinstance(array, Reader):
                    self.readers[number][name] = array
                else:
                    self.nodes[number][name] = _as_blocks(array, layout)

    def arrays(self, *, in_memory: bool) -> list[da.Array]:
        """List the arrays that come through the graph: those in memory, or the lazy ones."""
        return [
            array
            for scene, names in zip(self.nodes, self.in_memory, strict=True)
            for name, array in scene.items()
            if (name in names) == in_memory
        ]

    def close(self) -> None:
        """Delete the staged copies, and let a cluster forget the arrays that it was sent."""
        self.scratch.delete()
        self.nodes = []

    def given(self, block: Block) -> Any:
        """Refer to a block of each array that comes through the graph."""
        scene, index = block
        pairs = [
            List(name, TaskRef((array.name, *index, *[0] * (array.ndim - len(index)))))
            for name, array in self.nodes[scene].items()
        ]
        return Task(None, dict, List(*pairs))

    def persist_in_memory(self, client: Any) -> None:
        """Send arrays in memory to a cluster once. Its scheduler can restore what a worker loses."""
        for scene, names in zip(self.nodes, self.in_memory, strict=True):
            for name in names:
                scene[name] = client.persist(scene[name])

    def _staged(self, array: Any, layout: Layout, threads: int) -> Reader:
        from dasksom.io.staging import stage

        return stage(array, layout.block_shape, self.scratch.new_folder(), threads)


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
    return waste > _WASTE_WORTH_A_COPY and not is_cheap and array.dtype.kind in "biuf"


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
