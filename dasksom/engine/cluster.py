"""Running a graph on a dask.distributed cluster whose workers come and go."""

import os
import pkgutil
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import dask.array as da
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.typing import Key

from dasksom.core.errors import DasksomError
from dasksom.core.version import __version__
from dasksom.engine.graphs import Reduction
from dasksom.engine.progress import Progress
from dasksom.engine.workspace import release

_ATTEMPTS = 3
_POLL_SECONDS = 0.5
_VERSION_PROBE = pkgutil.resolve_name, "dasksom:__version__"  # unpickles without dasksom


@contextmanager
def large_graphs_allowed() -> Iterator[None]:
    """Silence Dask's advice to scatter: scattered data would die with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def stepping_aside() -> AbstractContextManager[Any]:
    """Free a worker's thread if the job is itself a task, whose own tasks would wait for it."""
    from distributed import get_worker, worker_client

    try:
        get_worker()
    except ValueError:
        return nullcontext()
    seceded: AbstractContextManager[Any] = worker_client()
    return seceded


def deal(homes: Sequence[str | None], threads: Mapping[str, int]) -> list[str]:
    """Share tasks among workers by their threads, moving as few from their homes as possible."""
    slots = [worker for worker, count in threads.items() for _ in range(count)]
    quota = Counter(slots[task * len(slots) // len(homes)] for task in range(len(homes)))
    staying = {}
    for task, home in enumerate(homes):
        if home and quota[home]:
            staying[task] = home
            quota[home] -= 1
    vacancies = quota.elements()
    return [staying.get(task) or next(vacancies) for task in range(len(homes))]


class Cluster:
    """A connected client, with dasksom found on its scheduler and its workers."""

    def __init__(self, client: Any, progress: Progress, n_tasks: int) -> None:
        self.client, self._progress = client, progress
        self._homes: Sequence[str | None] = [None] * n_tasks
        self._checked: set[str] = set()
        try:
            version = client.run_on_scheduler(*_VERSION_PROBE)
        except (ImportError, AttributeError) as error:
            version = error
        _check_installation("The scheduler", version)
        self._workers()

    def worker_limit(self) -> int | None:
        """Return the memory limit of the smallest worker that has one."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return min(filter(None, (worker["memory_limit"] for worker in workers)), default=None)

    def sees(self, folder: Path) -> bool:
        """Tell whether all workers that answer can see a folder."""
        return all(self.client.run(os.path.isdir, str(folder), on_error="ignore").values())

    def persist(self, array: da.Array, task_of: Mapping[Key, int]) -> da.Array:
        """Send each block to its task's home. The scheduler can restore what a worker loses."""
        layer = MaterializedLayer(dict(array.dask), self._pinning(task_of))
        graph = HighLevelGraph({array.name: layer}, {array.name: set()})
        with large_graphs_allowed():
            futures = self.client.get(graph, list(task_of), sync=False)
        return da.Array(
            dict(zip(task_of, futures, strict=True)), array.name, array.chunks, meta=array
        )

    def run(self, graph: Reduction, inputs: Mapping[Key, Any], *, pin: bool) -> Any:
        """Compute a reduction, trying again if it was given up because workers kept dying."""
        from distributed import KilledWorker

        for _ in range(_ATTEMPTS):
            try:
                return self._run_once(graph, inputs, pin)
            except KilledWorker:
                self._progress.say("Workers were lost again and again; repeating the pass.")
        raise DasksomError(
            "Workers keep dying in the same pass. Either they run out of memory, so set memory= "
            f"(--memory) below their limit, or they cannot import dasksom {__version__}. Their "
            "logs tell which."
        )

    def release(self, job: str) -> None:
        """Drop a job's cache on every worker that can still be reached."""
        if self.client.status == "running":
            with suppress(OSError):
                self.client.run(release, job, on_error="ignore")

    def _run_once(self, graph: Reduction, inputs: Mapping[Key, Any], pin: bool) -> Any:
        self._workers()
        pinning = self._pinning({key: task for task, key in enumerate(graph.leaves)})
        layers = {
            "inputs": MaterializedLayer(inputs),
            "sweep": MaterializedLayer({**graph.leaves, **graph.others}, pinning if pin else None),
        }
        with large_graphs_allowed():
            layered = HighLevelGraph(layers, {"inputs": set(), "sweep": {"inputs"}})
            future = self.client.get(layered, graph.root, sync=False)
        try:
            while not future.done():
                try:
                    future.exception(timeout=_POLL_SECONDS)
                except TimeoutError:
                    self._workers()
                    self.client.run_on_scheduler(_rescue_stranded_tasks)
                    self._progress.within_pass(lambda: self._share_done(graph))
            if future.status == "error":
                self._workers()  # a worker that has just joined may be the cause
            result = future.result()
        finally:
            future.release()
        # For debugging, Dask keeps its last thousand messages, and so every epoch's codebook.
        self.client.scheduler_comm.recent_message_log.clear()
        self.client.run_on_scheduler(_forget_messages)
        return result

    def _pinning(self, task_of: Mapping[Key, int]) -> dict[str, Any]:
        """Send a task to the worker that had it in the last pass, and so has its blocks cached."""
        homes = {key: [self._homes[task]] for key, task in task_of.items()}
        return {"workers": homes.get, "allow_other_workers": True}

    def _share_done(self, graph: Reduction) -> float:
        unfinished: int = self.client.run_on_scheduler(_count_unfinished, graph.name)
        return 1 - unfinished / len(graph.leaves)

    def _workers(self) -> None:
        """Wait for a worker if there is none; check those that are new, and give them tasks."""
        threads = self.client.nthreads() or self._await_workers()
        if new := list(threads.keys() - self._checked):
            found = self.client.run(*_VERSION_PROBE, workers=new, on_error="return")
            for address, version in found.items():
                _check_installation(f"The worker {address}", version)
        if threads.keys() != self._checked:
            self._checked, self._homes = set(threads), deal(self._homes, threads)

    def _await_workers(self) -> dict[str, int]:
        self._progress.say(f"Waiting for workers to join {self.client.scheduler.address} ...")
        lure = self.client.submit(int, pure=False)  # an adaptive cluster grows only for a task
        try:
            while not (threads := self.client.nthreads()):
                time.sleep(_POLL_SECONDS)
        finally:
            lure.release()
        self._progress.say("A worker has joined.")
        return dict(threads)


def _check_installation(who: str, version: object) -> None:
    if isinstance(version, ImportError | AttributeError):
        problem = f"cannot import dasksom ({version})"
    elif isinstance(version, str) and version != __version__:
        problem = f"has dasksom {version}"
    else:  # the right version, or a worker that has just died
        return
    raise DasksomError(
        f"{who} {problem}. Install dasksom {__version__}, the client's version, in the "
        "environment of the scheduler and of every worker."
    )


def _rescue_stranded_tasks(dask_scheduler: Any) -> None:
    """Start tasks whose home died while no worker was running: Dask would wait for it for ever."""
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "dasksom-rescue")


def _forget_messages(dask_scheduler: Any) -> None:
    for stream in dask_scheduler.stream_comms.values():
        stream.recent_message_log.clear()


def _count_unfinished(name: str, dask_scheduler: Any) -> int:
    group = dask_scheduler.task_groups.get(name)
    states = ("waiting", "queued", "no-worker", "processing")
    return sum(group.states[state] for state in states) if group else 0
