"""The memory budget: how many tasks may run at once, and how much may be cached."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import psutil
from dask.utils import format_bytes, parse_bytes

from dasksom.core.errors import DasksomError

FAN_IN = 4
"""Partial results that one task merges."""

IMPORTS = 320 * 10**6
"""About what a process holds once the libraries and the kernels are loaded."""

_DEFAULT_SHARE = 0.7
_WORKER_SHARE = 0.75  # of its limit; Dask pauses a worker at 0.8
_ALLOCATOR_SHARE = 0.1  # freed memory that malloc has not yet given back
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"memory": ["memory.limit_in_bytes"], "": ["memory.max", "memory.high"]}  # v1, v2


class Footprint(NamedTuple):
    """What a job holds in one process, in bytes, apart from its cache.

    Attributes
    ----------
    shared : int
        All the time.
    partial : int
        For each partial result that is being made or waits to be merged.
    per_task : int
        For each running task.
    between : int
        While a pass's result is worked on, and no task runs.
    """

    shared: int = 0
    partial: int = 0
    per_task: int = 0
    between: int = 0

    def peak(self, threads: int, n_tasks: int) -> int:
        """Return the most that is held at once while `threads` work through the merge tree."""
        waiting = (FAN_IN - 1) * math.ceil(math.log(n_tasks, FAN_IN)) + 1
        partials = min(2 * threads + waiting, n_tasks + 1)
        in_a_pass = partials * self.partial + min(threads, n_tasks) * self.per_task
        return self.shared + max(in_a_pass, self.partial + self.between)


class MemoryPlan(NamedTuple):
    """How one process spends its budget."""

    threads: int
    cache: int
    working: int  # the peak without a cache


def parse_budget(memory: int | float | str | None) -> int | None:
    """Turn a size such as ``"2GB"`` into bytes."""
    if memory is None:
        return None
    try:
        budget: int = parse_bytes(memory)
    except (ValueError, TypeError, AttributeError, OverflowError):
        budget = 0
    if budget <= 0:
        raise DasksomError(f'memory must be a size such as "2GB", not {memory!r}.')
    return budget


def resident() -> int:
    """Return the bytes that this process holds now."""
    return int(psutil.Process().memory_info().rss)


@cache
def _glibc() -> ctypes.CDLL | None:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    return libc if hasattr(libc, "malloc_trim") else None


def give_back_freed() -> None:
    """Have glibc return the freed memory that it keeps for later."""
    if libc := _glibc():
        libc.malloc_trim(0)


def reuse_freed(is_wanted: bool) -> None:
    """Let a worker's glibc reuse buffers of a block's size, or go back to the worker's setting.

    Dask has workers return every freed buffer at once, and fetching fresh pages for the next chunk
    takes as long as decoding it.
    """
    if (libc := _glibc()) and (setting := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdecimal():
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26 if is_wanted else min(int(setting), 2**31 - 1))
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25 if is_wanted else 2**17)


def held() -> int:
    """Return what this process holds that a job cannot reuse, with the libraries it will load."""
    give_back_freed()
    return max(resident(), IMPORTS)


def budget_within(given: int | None, worker_limit: int | None) -> int:
    """Return the given budget or the default, but no more than a worker can hold and still run."""
    budget = given or _default_budget()
    return min(budget, int(_WORKER_SHARE * worker_limit)) if worker_limit else budget


def _default_budget() -> int:
    """Return what this process holds plus most of what its machine and control group have left."""
    taken = resident()
    free = min([psutil.virtual_memory().available, *(own - taken for own in _group_limits())])
    return taken + int(_DEFAULT_SHARE * max(free, 0))


def _group_limits() -> Iterator[int]:
    """Yield the limits of this process's control group and of those above it.

    Dask looks at the topmost alone, which is a container's but not a SLURM job's.
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder, name in product((group, *group.parents), _LIMIT_FILES.get(controller, ())):
            with suppress(OSError, ValueError):  # a group without a limit
                yield int((_GROUPS / controller / folder / name).read_text())


def plan_memory(
    footprint: Footprint, n_tasks: int, threads: int, budget: int, held: int
) -> MemoryPlan:
    """Run as many tasks at once as fit, one at least, and give the rest to a cache."""
    usable = int(budget * (1 - _ALLOCATOR_SHARE))
    while threads > 1 and held + footprint.peak(threads, n_tasks) > usable:
        threads -= 1
    working = held + footprint.peak(threads, n_tasks)
    return MemoryPlan(threads, max(0, usable - working), working)


def least_budget(footprint: Footprint, n_tasks: int, held: int) -> int:
    """Return the budget that a job needs for one task at a time."""
    return math.ceil((held + footprint.peak(1, n_tasks)) / (1 - _ALLOCATOR_SHARE))


def refuse_beyond(needed: int, budget: int | None, worker_limit: int | None, advice: str) -> None:
    """Raise if a job needs more than its budget, or more than the smallest worker has."""
    enough = f"{math.ceil(1.05 * needed / 10**7) * 10}MB"
    if budget and needed > budget:
        obstacle = (
            f'the budget is {format_bytes(budget)}. Allow memory="{enough}" (--memory {enough})'
        )
    elif worker_limit and needed > worker_limit:
        obstacle = f"a worker has {format_bytes(worker_limit)}. Give each worker {enough} or more"
    else:
        return
    raise DasksomError(
        f"This job needs {format_bytes(needed)} of memory, but {obstacle}, or {advice}."
    )
