"""What a fit would cost, measured by rehearsing a few epochs on a few of its blocks."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Integers
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid
from dasksom.engine.engine import Engine
from dasksom.engine.progress import Progress
from dasksom.io.regions import extent
from dasksom.model.preparing import Prepared
from dasksom.training.checkpoint import Checkpoint
from dasksom.training.demand import Workload
from dasksom.training.job import Order
from dasksom.training.passes import Data, Stage, run_in_step
from dasksom.training.run import FULL_EPOCHS, Course, Outcome, Run, needs_components
from dasksom.training.standardizing import layer_shares
from dasksom.training.survey import run_survey

LONG_JOB_SECONDS = 120

_EPOCHS = 5  # they span the whole range of radii, since the search slows as the map sharpens
_BLOCKS_PER_TASK = 3


class Estimate(NamedTuple):
    """The cost of a fit. On a cluster, the memory is that of each worker.

    Attributes
    ----------
    bytes_to_read : int
        Over all passes, as decompressed.
    cached_share : float
        Of the data, which only the first pass has to read.
    seconds_if_sampled : float or None
        With ``sample="auto"``, if the job is long and would gain much from it.
    """

    grid: Grid
    n_channels: int
    n_passes: int
    bytes_to_read: int
    cached_share: float
    peak_memory: int
    budget: int
    threads: int
    is_on_cluster: bool
    seconds: float
    seconds_if_sampled: float | None


class _Pace(NamedTuple):
    """The size of the prepared spectra and the seconds of each part, scaled to all the data."""

    prepared_bytes: float
    read: float
    start: float
    search: float  # the passes of an epoch, on cached data
    update: float  # the rest of an epoch, which no sample shortens

    def seconds(self, workload: Workload, cached_share: float) -> float:
        epochs = workload.settings.epochs
        on_sample = epochs - FULL_EPOCHS if workload.sample_size else 0
        searches = epochs + 1 - on_sample * (1 - (workload.sample_size or 0) / workload.n_rows)
        reads = (workload.n_passes - 1) * (1 - cached_share)
        return self.start + reads * self.read + searches * self.search + epochs * self.update


class _Weigh:
    """The sweep that only reads, and adds up the bytes that a cache would hold."""

    def start(self) -> int:
        return 0

    def add(self, partial: int, prepared: Prepared) -> int:
        return partial + sum(array.nbytes for array in prepared.arrays())

    def merge(self, partials: Sequence[int]) -> int:
        return sum(partials)


class _Excerpt(Data):
    """A few blocks that stand for all: the tally is scaled up, and so is not checked."""

    def check(self, tally: Integers) -> None:
        pass


def estimate(order: Order) -> Estimate:
    """Size a fit without running it. Like the fit, this refuses a job that cannot fit in memory."""
    workload = order.workload()
    progress = Progress(order.running.progress)
    engine = order.running.engine(order.inputs, workload.recipe, workload.demand(), progress)
    plan = engine.plan()
    workers = list(engine.cluster.client.nthreads().values()) if engine.cluster else [plan.threads]
    arrays = [array for scene in engine.scenes for array in scene.values()]
    on_disk = [array for array in arrays if not isinstance(array, np.ndarray)]
    stored = sum(math.prod(array.shape) * array.dtype.itemsize for array in on_disk)

    began = time.perf_counter()
    with engine:
        staging = time.perf_counter() - began
        grid, pace = _rehearse_on_usable_blocks(order, workload, engine, sum(workers))
    prepared = pace.prepared_bytes if stored else 0
    cached_share = min(1.0, len(workers) * plan.cache / prepared) if prepared else 1.0
    seconds = staging + pace.seconds(workload, cached_share)
    sampled = workload._replace(settings=replace(order.settings, sample="auto"))
    if_sampled = staging + pace.seconds(sampled, cached_share)
    would_gain = order.settings.algorithm == "batch" and if_sampled < seconds / 2
    return Estimate(
        grid=grid,
        n_channels=workload.recipe.n_channels,
        n_passes=workload.n_passes,
        bytes_to_read=round(stored * (1 + (workload.n_passes - 1) * (1 - cached_share))),
        cached_share=cached_share,
        peak_memory=plan.working + round(cached_share * prepared / len(workers)),
        budget=engine.budget,
        threads=sum(workers),
        is_on_cluster=engine.cluster is not None,
        seconds=seconds,
        seconds_if_sampled=if_sampled if would_gain and seconds > LONG_JOB_SECONDS else None,
    )


def _rehearse_on_usable_blocks(
    order: Order, workload: Workload, engine: Engine, threads: int
) -> tuple[Grid, _Pace]:
    """Give each thread a short task; and take more of them if those hold too few spectra."""
    all_tasks, n_tasks, n_blocks = engine.tasks, max(2, threads), _BLOCKS_PER_TASK
    while True:
        parts = np.array_split(np.arange(len(all_tasks)), min(n_tasks, len(all_tasks)))
        engine.tasks = [all_tasks[part[len(part) // 2]][:n_blocks] for part in parts]
        try:
            return _rehearse(order, workload, engine)
        except DasksomError:
            if engine.tasks == all_tasks:
                raise
            n_tasks, n_blocks = 4 * n_tasks, 2 * n_blocks


def _rehearse(order: Order, workload: Workload, engine: Engine) -> tuple[Grid, _Pace]:
    blocks = [block for task in engine.tasks for block in task]
    n_rows = sum(math.prod(extent(engine.layouts[scene].region(at))) for scene, at in blocks)
    scale = workload.n_rows / n_rows
    settings = replace(order.settings, epochs=_EPOCHS, tol=None, record_prototypes=False)

    engine.prepare_with(workload.recipe.preparation(order.inputs))
    began = time.perf_counter()
    prepared_bytes = engine.reduce(_Weigh())
    read = time.perf_counter()
    with_scatter = needs_components(settings)
    survey = run_survey(
        engine, order.inputs, workload.recipe, with_scatter=with_scatter, with_checksum=True
    )
    surveyed = time.perf_counter()

    tally = np.rint(survey.tally * scale).astype(np.int64)
    shares = layer_shares(survey.recipe, settings, order.target_weight)
    checkpoint = Checkpoint(None, {}, order.seed)
    data = _Excerpt(engine, tally)
    run = Run(Course(settings, replace(survey, tally=tally), data, None, shares, checkpoint))
    spent: dict[str, float] = defaultdict(float)
    (outcome,) = run_in_step([_timed(run, spent)])
    return outcome.grid, _Pace(
        prepared_bytes=scale * prepared_bytes,
        read=scale * (read - began),
        start=scale * (surveyed - read + spent["start passes"]) + spent["start"],
        search=scale * spent["epoch passes"] / _EPOCHS,
        update=spent["epoch"] / _EPOCHS,
    )


def _timed(run: Run, spent: dict[str, float]) -> Stage[Outcome]:
    """Train, adding up the time in passes apart from that between them."""
    stage, reply = run.train(), None
    while True:
        phase, began = "epoch" if run.course.checkpoint.states else "start", time.perf_counter()
        try:
            request = stage.send(reply)
        except StopIteration as stop:
            outcome: Outcome = stop.value
            return outcome
        finally:
            spent[phase] += time.perf_counter() - began
        phase, began = "epoch" if run.course.checkpoint.states else "start", time.perf_counter()
        reply = yield request
        spent[f"{phase} passes"] += time.perf_counter() - began
