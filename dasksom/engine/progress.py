"""Progress on standard error: a bar on a terminal, a line a step in a log."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Literal, Self

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bar

from dasksom.core.text import printable

_QUIET_SECONDS = 10
_LONG_PASS_ON_A_BAR, _LONG_PASS_IN_A_LOG = 1, 60  # seconds between reports on one pass


class Progress:
    """Reports on a job of a known number of steps.

    Parameters
    ----------
    mode : bool or "auto"
        With "auto", a log gets lines only once the job has run for ten seconds.
    """

    def __init__(self, mode: bool | Literal["auto"] = False) -> None:
        self._mode, self._console = mode, Console(stderr=True)
        self._began = self._counted_from = time.monotonic()
        self._bar: Bar | None = None
        self._done = self._total = self._pass_reported = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def say(self, message: str) -> None:
        """Print a line about something that the user is waiting for."""
        message = printable(message)
        if self._bar:
            self._console.print(message, markup=False, highlight=False)
        elif self._mode:
            print(message, file=sys.stderr, flush=True)

    def begin(self, label: str, total: float) -> None:
        """Start counting towards `total` steps' worth of work."""
        self._done, self._total, self._counted_from = 0, total, time.monotonic()
        if self._mode and not self._bar and self._console.is_interactive:
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TextColumn("{task.fields[left]}"),
            )
            self._bar = Bar(*columns, console=self._console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task(label, left="")
            self._pass = self._bar.add_task("this pass", total=1, visible=False, left="")
            self._bar.start()
        if self._bar:
            self._bar.reset(self._task, total=total, description=label, left="")

    def begin_pass(self) -> None:
        """Note that a pass over the data begins. A step has one or more."""
        self._pass_reported = time.monotonic()
        if self._bar:
            self._bar.update(self._pass, completed=0)

    def within_pass(self, share_done: Callable[[], float]) -> None:
        """Show how far the current pass has come, if it is a long one."""
        interval = _LONG_PASS_ON_A_BAR if self._bar else _LONG_PASS_IN_A_LOG
        if not self._mode or time.monotonic() < self._pass_reported + interval:
            return
        self._pass_reported = time.monotonic()
        if self._bar:
            self._bar.update(self._pass, completed=share_done(), visible=True)
        else:
            self.say(f"  {share_done():.0%} of this pass")

    def advance(self, label: str, work: float = 1) -> None:
        """Finish a step."""
        self._done += work
        left = f"{timedelta(seconds=round(self.seconds_left))} left"
        if self._bar:
            self._bar.update(self._task, completed=self._done, description=label, left=left)
        elif self._mode != "auto" or time.monotonic() - self._began > _QUIET_SECONDS:
            self.say(f"{label}, {left}")

    @property
    def seconds_left(self) -> float:
        """The time that the remaining steps will take at the pace so far."""
        spent = time.monotonic() - self._counted_from
        return spent * max(0, self._total - self._done) / self._done if self._done else 0.0
