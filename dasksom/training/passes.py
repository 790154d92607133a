"""Stages that ask for passes over the data, and the driver that lets several share each read.

A stage is a generator: it yields a `Pass`, is sent that pass's result, and in the end returns its
own. So one map's training reads as straight-line code, yet many can advance in step.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from dasksom.core.arrays import Integers
from dasksom.core.errors import DasksomError
from dasksom.engine.blocks import Block
from dasksom.engine.engine import Engine
from dasksom.engine.sweep import Sweep, Together
from dasksom.model.screening import Fate
from dasksom.training.census import Count

Result = TypeVar("Result")


class Data(NamedTuple):
    """Spectra that passes run over, and the tally that each complete pass has to find."""

    engine: Engine
    tally: Integers

    @property
    def n_spectra(self) -> int:
        """The number of usable spectra."""
        return int(self.tally[Fate.USED])

    def check(self, tally: Integers) -> None:
        """Refuse to go on if a pass found other data than the first did."""
        if (tally == self.tally).all():
            return
        change = "some values differ from those of the first pass"
        if tally[Fate.USED] != self.n_spectra:
            change = (
                f"{self.n_spectra:,} spectra were usable at first, but {tally[Fate.USED]:,} now"
            )
        raise DasksomError(
            f"The data changed during the job: {change}. A chunk may have been deleted or "
            "rewritten. Restore it and run again."
        )


class Pass(NamedTuple):
    """A sweep over all of some data, or over some of its blocks in one task and in their order."""

    data: Data
    sweep: Sweep[Any]
    blocks: tuple[Block, ...] | None = None


Stage: TypeAlias = Generator[Pass, Any, Result]


def run_in_step(
    stages: Sequence[Stage[Result]], between_passes: Callable[[], None] = lambda: None
) -> list[Result]:
    """Run stages to their ends, joining the passes that they ask for at the same time."""
    results: dict[int, Result] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(stages)))
    while replies:
        _step(stages, replies, results, between_passes)
    return [results[number] for number in range(len(stages))]


def _step(
    stages: Sequence[Stage[Result]],
    replies: dict[int, Any],
    results: dict[int, Result],
    between_passes: Callable[[], None],
) -> None:
    """Hand out the replies and get the next; on return, the sweeps and their indexes are freed."""
    asked: dict[tuple[Engine, Any], dict[int, Pass]] = {}
    for number in sorted(replies):
        try:
            request = stages[number].send(replies.pop(number))
        except StopIteration as stop:
            results[number] = stop.value
        else:
            asked.setdefault((request.data.engine, request.blocks), {})[number] = request
    between_passes()
    for requests in asked.values():
        replies.update(zip(requests, _run_together(list(requests.values())), strict=True))


def _run_together(requests: Sequence[Pass]) -> list[Any]:
    data, _, blocks = requests[0]
    sweeps = Together([Count(), *(request.sweep for request in requests)])
    tally, *results = data.engine.reduce(sweeps, None if blocks is None else [blocks])
    if blocks is None:
        data.check(tally)
    return results
