"""Running a graph on a dask.distributed cluster whose workers come and go."""

import pkgutil
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.typing import Key

from dasksom.core.errors import DasksomError
from dasksom.core.version import __version__
from dasksom.engine.graphs import Reduction
from dasksom.engine.progress import Progress
from dasksom.engine.workspace import release

_ATTEMPTS = 3
_POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 2


@contextmanager
def large_graphs_allowed() -> Iterator[None]:
    """Silence Dask's advice to scatter: scattered data would die with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


class Cluster:
    """A connected client, with dasksom found on its scheduler and its workers."""

    def __init__(self, client: Any, progress: Progress) -> None:
        self.client, self._progress = client, progress
        self._workers()
        self._check_installations()

    def worker_limit(self) -> int | None:
        """Return the memory limit of the smallest worker that has one."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return min(filter(None, (worker["memory_limit"] for worker in workers)), default=None)

    def run(self, graph: Reduction, inputs: Mapping[Key, Any], *, pin: bool) -> Any:
        """Compute a reduction, trying again if it was given up because workers kept dying."""
        from distributed import KilledWorker

        for _ in range(_ATTEMPTS):
            try:
                return self._run_once(graph, inputs, pin)
            except KilledWorker:
                self._progress.say("Workers were lost again and again; repeating the pass.")
            except DasksomError:
                raise
            except Exception:
                self._check_installations()  # a worker that joined late may be the cause
                raise
        raise DasksomError(
            "Workers keep dying in the same pass, most likely for lack of memory. "
            "Set memory= (--memory) below each worker's limit, and see the workers' logs."
        )

    def release(self, job: str) -> None:
        """Drop a job's cache on every worker that can still be reached."""
        if self.client.status == "running":
            with suppress(OSError):
                self.client.run(release, job, on_error="ignore")

    def _run_once(self, graph: Reduction, inputs: Mapping[Key, Any], pin: bool) -> Any:
        workers, annotations = self._workers(), None
        if pin:
            # The same run of blocks goes to the same worker in each pass, which has it cached.
            homes = {
                key: [workers[number * len(workers) // len(graph.leaves)]]
                for number, key in enumerate(graph.leaves)
            }
            annotations = {"workers": homes.get, "allow_other_workers": True}
        layers = {
            "inputs": MaterializedLayer(inputs),
            "sweep": MaterializedLayer({**graph.leaves, **graph.others}, annotations),
        }
        with large_graphs_allowed():
            layered = HighLevelGraph(layers, {"inputs": set(), "sweep": {"inputs"}})
            future = self.client.get(layered, graph.root, sync=False)
        try:
            while True:
                with suppress(TimeoutError):
                    future.exception(timeout=_PATIENCE_SECONDS)
                    return future.result()
                self._workers()
        finally:
            future.release()

    def _workers(self) -> list[str]:
        """List each worker once for each of its threads, waiting for one if there is none."""
        if not (threads := self.client.nthreads()):
            self._progress.say(f"Waiting for workers to join {self.client.scheduler.address} ...")
            while not (threads := self.client.nthreads()):
                time.sleep(_POLL_SECONDS)
            self._progress.say("A worker has joined.")
        return [worker for worker in sorted(threads) for _ in range(threads[worker])]

    def _check_installations(self) -> None:
        probe = pkgutil.resolve_name, "dasksom:__version__"  # needs no dasksom to be unpickled
        found = self.client.run(*probe, on_error="return")
        versions = {f"The worker {address}": version for address, version in found.items()}
        try:
            versions["The scheduler"] = self.client.run_on_scheduler(*probe)
        except (ImportError, AttributeError) as error:
            versions["The scheduler"] = error
        for who, version in versions.items():
            if isinstance(version, ImportError | AttributeError):
                problem = f"cannot import dasksom ({version})"
            elif isinstance(version, str) and version != __version__:
                problem = f"has dasksom {version}"
            else:
                continue
            raise DasksomError(
                f"{who} {problem}. Install dasksom {__version__}, the client's version, in the "
                "environment of the scheduler and of every worker."
            )
