"""The functions in the graphs, which run the same on a thread and on a cluster's worker."""

import math
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.core.version import __version__
from dasksom.engine.blocks import Block, Layout
from dasksom.engine.memory import Footprint, budget_within, held, plan_memory
from dasksom.engine.sweep import Cacheable, Partial, Piece, Preparer, Sweep
from dasksom.engine.workspace import Workspace, single_threaded_blas, working_on
from dasksom.io.regions import extent, whole
from dasksom.io.source import Reader

Given: TypeAlias = Mapping[Hashable, NDArray[Any]]
"""A block of the arrays that come through the graph rather than from a reader."""

_PROBED_ROWS = 61


@dataclass(frozen=True, eq=False)
class Job:
    """All that a task needs to know in order to read and prepare its blocks."""

    name: str
    layouts: Sequence[Layout]
    readers: Sequence[Mapping[Hashable, Reader]]
    in_memory: Sequence[frozenset[Hashable]]  # arrays whose views cost a cache nothing
    prepare: Preparer
    pass_number: int
    edition: int  # blocks cached under an earlier edition were prepared otherwise
    footprint: Footprint
    n_tasks: int
    budget: int | None
    notes_bytes: int
    caches: bool
    keep_alive: object = None  # a scratch folder that lazy results still read from
    version: str = __version__

    def workspace_here(self) -> Workspace:
        """Plan the memory of the process that this runs in."""
        from distributed import get_worker
        from distributed.system import MEMORY_LIMIT

        if self.version != __version__:
            raise DasksomError(
                f"A worker has dasksom {__version__}, but the client has {self.version}. "
                "Install the same version everywhere."
            )
        try:
            worker = get_worker()
        except ValueError:
            threads, limit = CPU_COUNT, None
        else:
            threads, limit = worker.state.nthreads, worker.memory_manager.memory_limit
            if not (limit or self.budget):  # other workers may share the machine
                limit = MEMORY_LIMIT * threads // CPU_COUNT
        budget = budget_within(self.budget, limit)
        plan = plan_memory(self.footprint, self.n_tasks, threads, budget, held())
        return Workspace(plan if self.caches else plan._replace(cache=0), self.notes_bytes)


def reduce_blocks(
    job: Job, sweep: Sweep[Partial], blocks: Sequence[Block], given: Sequence[Given]
) -> Partial:
    """Run a sweep over consecutive blocks."""
    with working_on(job.name, job.workspace_here) as workspace:
        workspace.turn_to(job.pass_number, job.edition)
        partial = sweep.start()
        for block, arrays in zip(blocks, given, strict=True):
            for prepared in _cached_pieces(job, workspace, block, arrays):
                workspace.stop_if_cancelled()
                partial = sweep.add(partial, prepared)
            del prepared  # before the next block is read
        return partial


def merge_partials(sweep: Sweep[Partial], partials: Sequence[Partial]) -> Partial:
    """Merge the results of consecutive tasks."""
    with single_threaded_blas:
        return sweep.merge(partials)


def map_block(
    job: Job, function: Callable[[Any], Mapping[str, NDArray[Any]]], block: Block, given: Given
) -> dict[str, NDArray[Any]]:
    """Apply a function that returns arrays with a row for each row of a piece."""
    with working_on(job.name, job.workspace_here) as workspace:
        results = [function(prepared) for prepared in _pieces(job, workspace, block, given)]
    shape = extent(job.layouts[block[0]].region(block[1]))
    joined = {name: np.concatenate([result[name] for result in results]) for name in results[0]}
    return {name: rows.reshape(*shape, *rows.shape[1:]) for name, rows in joined.items()}


def _cached_pieces(job: Job, workspace: Workspace, block: Block, given: Given) -> Iterator[Any]:
    if (cached := workspace.blocks.get(block)) is not None:
        yield from cached
        return
    free = [given[name] for name in job.in_memory[block[0]]]
    kept: list[Cacheable] | None = []
    size = 0
    for prepared in _pieces(job, workspace, block, given):
        yield prepared
        if kept is not None:
            arrays = prepared.arrays()
            size += sum(
                a.nbytes for a in arrays if not any(np.may_share_memory(a, b) for b in free)
            )
            # Room is taken a piece at a time, so that no two threads count on the same.
            kept = [*kept, prepared] if workspace.blocks.offer(block, None, size) else None
    if kept is not None:
        workspace.blocks.offer(block, kept, size)


def _pieces(job: Job, workspace: Workspace, block: Block, given: Given) -> Iterator[Cacheable]:
    scene, index = block
    layout = job.layouts[scene]
    region = layout.region(index)
    n_rows = math.prod(extent(region))
    arrays, unwritten = dict(given), {}
    for name, reader in job.readers[scene].items():
        full_region = region + whole(reader.shape[len(region) :])
        arrays[name] = reader.read(full_region)
        if (flags := reader.unwritten(full_region)) is not None:
            unwritten[name] = flags.ravel()
    arrays = {
        name: array.reshape(n_rows, *array.shape[len(region) :]) for name, array in arrays.items()
    }
    for start in range(0, n_rows, layout.piece_rows):
        rows = slice(start, min(start + layout.piece_rows, n_rows))
        probe = sum(_probe(arrays[name][rows]) for name in job.readers[scene])
        stores = workspace.notes, workspace.blocks
        piece = Piece(scene, layout, region, start, rows.stop - start, probe, *stores)
        yield job.prepare(
            piece,
            {name: array[rows] for name, array in arrays.items()},
            {name: flags[rows] for name, flags in unwritten.items()},
        )


def _probe(stored: NDArray[Any]) -> int:
    rows = np.ma.getdata(stored)[:: -(-len(stored) // _PROBED_ROWS)]
    return zlib.crc32(rows.tobytes()) if rows.dtype.kind in "biuf" else 0
