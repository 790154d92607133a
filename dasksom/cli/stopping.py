"""SIGTERM and Ctrl-C as an exception, so that drafts are removed and checkpoints saved."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

_RETRY_SECONDS = 0.05


class Stopped(BaseException):
    """A signal has asked the program to end."""

    def __init__(self, number: int) -> None:
        self.signal, self.advice = number, "Nothing unfinished was left behind."


@contextmanager
def stoppable() -> Iterator[None]:
    """Raise `Stopped` in the block when a signal arrives."""
    report_unraisable = sys.unraisablehook

    def stop(number: int, frame: object) -> None:
        raise Stopped(number)

    def stop_again(unraisable: Any) -> None:
        # Python drops what is raised in a finalizer, or in one of the compiler's callbacks.
        if isinstance(lost := unraisable.exc_value, Stopped):
            threading.Timer(_RETRY_SECONDS, signal.raise_signal, [lost.signal]).start()
        else:
            report_unraisable(unraisable)

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, stop))
        restore.callback(setattr, sys, "unraisablehook", report_unraisable)
        sys.unraisablehook = stop_again
        yield


@contextmanager
def resumable(checkpoint: str | None) -> Iterator[None]:
    """Say how to resume a job that is stopped, and remove the checkpoint of one that succeeds."""
    try:
        yield
    except Stopped as stop:
        if checkpoint is None:
            stop.advice = "With --checkpoint FILE, a stopped job can be resumed."
        elif Path(checkpoint).exists():
            stop.advice = f"Repeat the same command to resume from {checkpoint}."
        else:
            stop.advice = "No epoch had finished, so there is nothing to resume."
        raise
    if checkpoint is not None:
        Path(checkpoint).unlink(missing_ok=True)
