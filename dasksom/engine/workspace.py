"""What one process keeps for a job between tasks: its cache, and its places for running tasks."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from dasksom.engine.memory import MemoryPlan, give_back_freed, reuse_freed

_NOTES_SHARE = 0.2

_lock = threading.Lock()
_workspaces: dict[str, "Workspace"] = {}
_ended: deque[str] = deque(maxlen=100)  # jobs whose last tasks may still be on their way


class Store:
    """A cache that fills up and then stays as it is, which suits reading in cycles."""

    def __init__(self, quota: int) -> None:
        self.room = quota
        self._items: dict[Hashable, tuple[Any, int]] = {}
        self._used: set[Hashable] = set()
        self._lock = threading.Lock()

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def get(self, key: Hashable) -> Any:
        """Return what is kept under `key`, or None."""
        with self._lock:
            if key not in self._items:
                return None
            self._used.add(key)
            return self._items[key][0]

    def offer(self, key: Hashable, value: Any, size: int) -> bool:
        """Keep `value` in place of what `key` held, and tell whether there was room."""
        with self._lock:
            self.room += self._items.pop(key, (None, 0))[1]
            if fits := size <= self.room:
                self._items[key] = value, size
                self._used.add(key)
                self.room -= size
            return fits

    def evict(self, *, everything: bool = False) -> None:
        """Drop what has not been asked for since the last eviction."""
        with self._lock:
            for key in self._items.keys() - (set() if everything else self._used):
                self.room += self._items.pop(key)[1]
            self._used.clear()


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
        self.cancelled = threading.Event()
        self.users = int(is_owned)
        self.slots = threading.Semaphore(plan.threads)
        self._pass_number = self._edition = 0

    def turn_to(self, pass_number: int, edition: int) -> None:
        """Begin a pass: drop blocks of another edition, and those that went to another worker."""
        with _lock:
            if pass_number > self._pass_number or edition != self._edition:
                self.blocks.evict(everything=edition != self._edition)
                self.notes.evict()
                self._pass_number, self._edition = pass_number, edition

    def stop_if_cancelled(self) -> None:
        """End the calling task if its job has ended."""
        if self.cancelled.is_set():
            raise CancelledError


@contextmanager
def working_on(job: str, create: Callable[[], Workspace]) -> Iterator[Workspace]:
    """Wait for a place in a job's workspace, which the first task in this process creates."""
    with _lock:
        if job in _ended:
            raise CancelledError
        if job not in _workspaces:
            # A client that was killed never asks for its cache to be dropped.
            for idle in [other for other, space in _workspaces.items() if not space.users]:
                _drop(idle)
            _workspaces[job] = create()
            reuse_freed(True)
        workspace = _workspaces[job]
        workspace.users += 1
    try:
        with workspace.slots, single_threaded_blas:
            workspace.stop_if_cancelled()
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
        _ended.append(job)
        if job in _workspaces:
            _drop(job)


def _drop(job: str) -> None:
    workspace = _workspaces.pop(job)
    workspace.cancelled.set()
    workspace.blocks.evict(everything=True)  # cached pieces refer to the notes
    workspace.notes.evict(everything=True)
    reuse_freed(bool(_workspaces))
    give_back_freed()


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
