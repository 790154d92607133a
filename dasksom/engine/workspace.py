"""What one process keeps for a job between tasks: its cache, and its places for running tasks."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dasksom.engine.memory import MemoryPlan

_NOTES_SHARE = 0.2

_lock = threading.Lock()
_workspaces: dict[str, "Workspace"] = {}


class Store:
    """A cache that fills up and then stays as it is, which suits reading in cycles."""

    def __init__(self, quota: int) -> None:
        self.room = quota
        self._items: dict[Hashable, tuple[Any, int]] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def get(self, key: Hashable) -> Any:
        """Return what is kept under `key`, or None."""
        return self._items.get(key, (None, 0))[0]

    def offer(self, key: Hashable, value: Any, size: int) -> None:
        """Keep `value` in place of what `key` held, if there is room."""
        with self._lock:
            self.room += self._items.pop(key, (None, 0))[1]
            if size <= self.room:
                self._items[key] = value, size
                self.room -= size

    def clear(self) -> None:
        """Drop everything."""
        with self._lock:
            self.room += sum(size for _, size in self._items.values())
            self._items.clear()


class Workspace:
    """One process's share of a job.

    Attributes
    ----------
    blocks : Store
        Prepared blocks, kept from pass to pass.
    notes : Store
        Results for each spectrum that one pass leaves for the next.
    """

    def __init__(self, plan: MemoryPlan, notes_bytes: int = 0, *, is_owned: bool = False) -> None:
        notes_quota = min(notes_bytes, int(_NOTES_SHARE * plan.cache))
        self.blocks, self.notes = Store(plan.cache - notes_quota), Store(notes_quota)
        self.edition = 0
        self.cancelled = threading.Event()
        self.users = int(is_owned)
        self._slots = threading.Semaphore(plan.threads)


@contextmanager
def working_on(job: str, create: Callable[[], Workspace]) -> Iterator[Workspace]:
    """Wait for a place in a job's workspace, which the first task in this process creates."""
    with _lock:
        if job not in _workspaces:
            # A client that was killed never asks for its cache to be dropped.
            for idle in [other for other, space in _workspaces.items() if not space.users]:
                _drop(idle)
            _workspaces[job] = create()
        workspace = _workspaces[job]
        workspace.users += 1
    try:
        with workspace._slots, single_threaded_blas:
            yield workspace
    finally:
        with _lock:
            workspace.users -= 1


def install(job: str, workspace: Workspace) -> None:
    """Give a job the workspace that its tasks in this process are to use."""
    with _lock:
        _workspaces[job] = workspace


def release(job: str) -> None:
    """Drop a job's workspace in this process, and stop its running tasks at their next block."""
    with _lock:
        if job in _workspaces:
            _drop(job)


def _drop(job: str) -> None:
    workspace = _workspaces.pop(job)
    workspace.cancelled.set()
    workspace.blocks.clear()  # cached pieces refer to their workspace
    workspace.notes.clear()


class _SingleThreadedBlas:
    """Holds BLAS to one thread while anyone is inside; nested limits would restore wrongly."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._depth += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._limit.restore_original_limits()


_thread_pools = cache(ThreadpoolController)
single_threaded_blas = _SingleThreadedBlas()
