"""One engine for every pass over the data, on threads and on a cluster alike."""

import itertools
import math
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import dask
import dask.array as da
import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.typing import Key
from dask.utils import format_bytes

from dasksom.engine import graphs, memory
from dasksom.engine.blocks import Scene, group_into_tasks, lay_out
from dasksom.engine.cluster import Cluster, stepping_aside
from dasksom.engine.feeds import Feeds, stored_bytes
from dasksom.engine.memory import Footprint, MemoryPlan
from dasksom.engine.progress import Progress
from dasksom.engine.scratch import Scratch
from dasksom.engine.sweep import Partial, Preparer, Sweep
from dasksom.engine.tasks import Job
from dasksom.engine.workspace import Workspace, install, release, single_threaded_blas

_BYTES_PER_ROW = 96  # row numbers, weights, units, errors and their temporaries


@dataclass(frozen=True)
class Demand:
    """What a job asks of the engine.

    Attributes
    ----------
    footprint : Footprint
        Of the sweeps. The engine adds what reading takes.
    task_spectra : int
        How many spectra make a partial result worth its making and merging.
    bytes_per_value : int
        What preparing a piece takes.
    notes_bytes : int
        What one pass would like to leave for the next.
    n_passes : int
        Nothing is cached for a single pass.
    """

    footprint: Footprint = Footprint()  # noqa: RUF009
    task_spectra: int = 1
    bytes_per_value: int = 0
    notes_bytes: int = 0
    n_passes: int = 1


class Engine:
    """Runs sweeps over scenes with the scheduler that Dask resolves, within a memory budget.

    Enter it as a context for reductions, which share a cache until it is left. Given `threads`, it
    runs on that many in this process, whatever Dask is set to.

    Raises
    ------
    DasksomError
        At once, if the job cannot fit in the budget.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        prepare: Preparer,
        demand: Demand,
        budget: int | None,
        progress: Progress,
        threads: int | None = None,
    ) -> None:
        self.scenes, self.demand, self.progress = scenes, demand, progress
        self.layouts = lay_out(scenes)
        self.tasks = group_into_tasks(self.layouts, demand.task_spectra)
        self._prepare, self._given_budget = prepare, budget
        self._pass_number = self._edition = 0
        self._get = (None if threads else get_scheduler()) or dask.threaded.get
        client = getattr(self._get, "__self__", None)
        is_cluster = hasattr(client, "scheduler_info")
        self.cluster = Cluster(client, progress, len(self.tasks)) if is_cluster else None
        is_serial = self._get is dask.local.get_sync
        threads = threads or dask.config.get("num_workers", None) or CPU_COUNT
        self._threads = 1 if is_serial else threads
        self._worker_limit = self.cluster.worker_limit() if self.cluster else None
        self.budget = memory.budget_within(budget, self._worker_limit)
        self._refuse_if_too_large()

    def plan(self, footprint: Footprint | None = None) -> MemoryPlan:
        """Plan this process's memory, for the job's sweeps or for others."""
        footprint = self._with_reading(footprint or self.demand.footprint)
        return memory.plan_memory(
            footprint, len(self.tasks), self._threads, self.budget, self._held
        )

    def __enter__(self) -> Self:
        plan = self.plan()
        if self._given_budget and self._held > self._given_budget:
            warnings.warn(
                f"This process held {format_bytes(self._held)} before the job began, which is more "
                "than memory= allows. The job runs in as little more as it can.",
                stacklevel=2,
            )
        self._name = uuid.uuid4().hex
        with ExitStack() as stack:
            if self.cluster:
                stack.enter_context(stepping_aside())
            stack.enter_context(single_threaded_blas)
            scratch = self._scratch()
            stack.callback(scratch.delete)
            self.pool = stack.enter_context(ThreadPoolExecutor(plan.threads, "dasksom"))
            stack.callback(release, self._name)  # before the pool waits for its tasks
            self._workspace = Workspace(
                self._cache_if_reused(plan), self.demand.notes_bytes, is_owned=True
            )
            self._feeds = Feeds(self.scenes, self.layouts, scratch)
            stack.callback(self._feeds.close)
            if self.cluster:
                stack.callback(self.cluster.release, self._name)
                self._feeds.persist_in_memory(self.cluster.persist, self.tasks)
            else:
                install(self._name, self._workspace)
            lazy = [
                da.optimize(array.dask, array.__dask_keys__())
                for array in self._feeds.arrays(in_memory=False)
            ]
            self._inputs: dict[Key, Any] = {}
            for graph in lazy + [array.dask for array in self._feeds.arrays(in_memory=True)]:
                self._inputs.update(graph)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exit_stack.close()
        self._inputs = {}

    def prepare_with(self, prepare: Preparer, *, keep_cache: bool = False) -> None:
        """Prepare blocks in another way from the next pass on."""
        self._prepare = prepare
        if not keep_cache:
            self._edition += 1

    def reduce(self, sweep: Sweep[Partial], tasks: Sequence[Any] | None = None) -> Partial:
        """Run one pass, as one graph: over all blocks, or over the given runs of them."""
        if tasks is None:
            self._pass_number += 1
            self.progress.begin_pass()
        self._workspace.turn_to(self._pass_number, self._edition)
        job, cached = self._job(self._name, self._feeds), self._workspace.blocks
        graph = graphs.reduction(job, sweep, tasks or self.tasks, self._feeds, cached)
        if self.cluster:
            pin = not self._feeds.has_lazy_spectra  # those are followed by their tasks instead
            result: Partial = self.cluster.run(graph, self._inputs, pin=pin)
        else:
            result = self._run_here(graph, is_whole=tasks is None)
        return result

    def _run_here(self, graph: graphs.Reduction, *, is_whole: bool) -> Any:
        nodes = {**graph.leaves, **graph.others}
        is_threaded, root = self._get is dask.threaded.get, nodes[graph.root]
        if is_threaded and graph.root in graph.leaves and root.dependencies <= nodes.keys():
            # A lone task on a small table takes less time than a scheduler needs to start.
            return root({key: node() for key, node in graph.others.items()})
        if self._inputs:
            nodes = cull({**self._inputs, **nodes}, [graph.root])[0]
        n_done = itertools.count(1)

        def report(key: Key, *_: object) -> None:
            if key in graph.leaves and is_whole:
                share = next(n_done) / len(graph.leaves)
                self.progress.within_pass(lambda: share)

        get = partial(self._get, pool=self.pool) if is_threaded else self._get
        return get(nodes, graph.root, callbacks=[(None, None, None, report, None)])

    def lazy_map(
        self, function: Callable[[Any], Any], outputs: Mapping[str, graphs.Output]
    ) -> list[dict[str, da.Array]]:
        """Return, for each scene, the lazy arrays that `function` gives a piece at a time."""
        scratch = self._scratch()
        feeds = Feeds(self.scenes, self.layouts, scratch)
        job = replace(self._job(uuid.uuid4().hex, feeds), keep_alive=scratch)
        scenes = range(len(self.scenes))
        return [graphs.lazy_map(job, function, outputs, feeds, scene) for scene in scenes]

    @cached_property
    def _held(self) -> int:
        return memory.held()

    def _cache_if_reused(self, plan: MemoryPlan) -> MemoryPlan:
        return plan if self.demand.n_passes > 1 else plan._replace(cache=0)

    def _scratch(self) -> Scratch:
        return Scratch(self.plan().threads, self.cluster.sees if self.cluster else None)

    def _job(self, name: str, feeds: Feeds) -> Job:
        return Job(
            name=name,
            layouts=self.layouts,
            readers=feeds.readers,
            # A worker may have fetched its block, and holds it only through the cache.
            in_memory=[frozenset()] * len(self.scenes) if self.cluster else feeds.in_memory,
            prepare=self._prepare,
            pass_number=self._pass_number,
            edition=self._edition,
            footprint=self._with_reading(self.demand.footprint),
            n_tasks=len(self.tasks),
            budget=self._given_budget,
            notes_bytes=self.demand.notes_bytes,
            caches=self.demand.n_passes > 1,
        )

    @cached_property
    def _reading_bytes(self) -> int:
        stored = stored_bytes(self.scenes, self.layouts, max(map(len, self.tasks)))
        preparing = 0
        for scene, layout in zip(self.scenes, self.layouts, strict=True):
            width = sum(math.prod(array.shape[len(layout.shape) :]) for array in scene.values())
            n_rows = min(math.prod(layout.block_shape), layout.piece_rows)
            preparing = max(
                preparing, n_rows * (width * self.demand.bytes_per_value + _BYTES_PER_ROW)
            )
        return stored + preparing

    def _with_reading(self, footprint: Footprint) -> Footprint:
        return footprint._replace(per_task=footprint.per_task + self._reading_bytes)

    def _refuse_if_too_large(self) -> None:
        footprint = self._with_reading(self.demand.footprint)
        held = memory.held()
        if self.cluster or held > self.budget:  # what this process holds is beside the point
            held = memory.IMPORTS
        is_reading = self._reading_bytes > footprint.peak(1, len(self.tasks)) / 2
        advice = "store the data in smaller chunks" if is_reading else "choose a smaller grid"
        needed = memory.least_budget(footprint, len(self.tasks), held)
        budget = self._given_budget if self._worker_limit else self.budget
        memory.refuse_beyond(needed, budget, self._worker_limit, advice)
