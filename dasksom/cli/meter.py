"""Progress through work that comes in many small pieces."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dasksom.cli.console import Console
from dasksom.engine.progress import Progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def counting_spectra(total: int, console: Console) -> Iterator[Callable[[int], None]]:
    """Yield the function that any thread calls with the number of spectra that it has written."""
    lock, done, shown, last_shown = threading.Lock(), 0, 0, time.monotonic()
    interval = 0 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES

    def add(count: int) -> None:
        nonlocal done, shown, last_shown
        with lock:
            done += count
            if done == total or time.monotonic() > last_shown + interval:
                progress.advance(f"{done:,} of {total:,} spectra", done - shown)
                shown, last_shown = done, time.monotonic()

    with Progress(not console.quiet) as progress:
        progress.begin("writing", total)
        yield add
