"""A whole fit, and bootstrap runs of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from dasksom.core.grid import default_n_units
from dasksom.engine.progress import Progress
from dasksom.model.inputs import TARGET, Inputs
from dasksom.model.placing import Placer
from dasksom.model.trained import TrainedMap
from dasksom.training.census import skipped_by_reason
from dasksom.training.evaluation import Evaluate, Evaluation
from dasksom.training.job import Order, open_course
from dasksom.training.passes import Pass, Stage, run_in_step
from dasksom.training.run import FULL_EPOCHS, Course, Outcome, Run

Result = TypeVar("Result")

_LONG_JOB_SECONDS = 600


def fit(order: Order) -> TrainedMap:
    """Train a map and evaluate it on its training spectra."""
    with Progress(order.running.progress) as progress, open_course(order, progress) as (course, _):
        watch = _Watch(course, progress, runs=1)
        (trained,) = run_in_step([_train_and_evaluate(course, order.inputs)], watch)
        return trained


def bootstrap(order: Order, finish: Callable[[Course, Outcome], Stage[Result]]) -> list[Result]:
    """Train a map on each resample, as many at a time as memory allows, and finish each."""

    def stage(run: Run) -> Stage[Result]:
        return (yield from finish(run.course, (yield from run.train())))

    with (
        Progress(order.running.progress) as progress,
        open_course(order, progress) as (course, at_once),
    ):
        watch, results = _Watch(course, progress, order.runs), []
        for first in range(0, order.runs, at_once):
            numbers = range(first, min(first + at_once, order.runs))
            results += run_in_step(
                [stage(Run(course, number, is_bootstrap=True)) for number in numbers], watch
            )
        return results


def _train_and_evaluate(course: Course, inputs: Inputs) -> Stage[TrainedMap]:
    grid, space, prototypes, history = yield from Run(course).train()
    survey, recipe = course.survey, course.survey.recipe
    if TARGET in recipe.spans:  # it has shaped the map, but spectra are placed without it
        recipe, own = recipe.only([name for name in recipe.spans if name != TARGET])
        space, prototypes = space.subset(own), prototypes[:, own]
        if history.prototypes is not None:
            history = replace(history, prototypes=history.prototypes[..., own])
        course.data.engine.prepare_with(recipe.preparation(inputs))
    placer = Placer.for_map(space, prototypes, survey.n_spectra, n_places=2)
    evaluation: Evaluation = yield Pass(course.data, Evaluate(grid, placer))
    quality = evaluation.quality(survey.one_repeat, skipped_by_reason(survey.tally))
    notes = _notes(course, quality.mad_qe)
    return TrainedMap(
        course.settings, grid, recipe, space, prototypes, history, quality, tuple(notes)
    )


def _notes(course: Course, mad: float) -> Sequence[str]:
    settings, survey, notes = course.settings, course.survey, []
    n_units, is_capped = default_n_units(survey.n_spectra, survey.recipe.n_channels)
    if settings.grid is None and is_capped:
        notes.append(
            f"The default grid was capped at about {n_units:,} units; grid= sets a larger one."
        )
    if settings.robust and mad == 0:
        notes.append("Robust weighting had no effect: most errors are equal, so their MAD is 0.")
    if course.sample:
        n_sampled = course.sample.n_spectra
        notes.append(
            f"All but the last {FULL_EPOCHS} epochs ran on a sample of {n_sampled:,} spectra."
        )
    return notes


class _Watch:
    """Between passes: saves the checkpoint, and reports the epochs that have finished."""

    def __init__(self, course: Course, progress: Progress, runs: int) -> None:
        self._course, self._progress, self._runs = course, progress, runs
        self._epochs, self._work = self._done()
        self._has_advised = course.sample is not None or course.settings.algorithm != "batch"
        progress.begin("starting", runs * (self._work_of(course.settings.epochs) + 1) - self._work)

    def __call__(self) -> None:
        course, progress = self._course, self._progress
        epochs, work = self._done()
        if epochs == self._epochs:
            return
        course.checkpoint.save_if_due()
        label = f"epoch {epochs}/{self._runs * course.settings.epochs}"
        about = (
            f"QE {course.checkpoint.states[0].history[-1, 1]:.6g}"
            if self._runs == 1
            else f"over {self._runs} runs"
        )
        progress.advance(f"{label}, {about}", work - self._work)
        self._epochs, self._work = epochs, work
        if not self._has_advised and progress.seconds_left > _LONG_JOB_SECONDS:
            self._has_advised = True
            progress.say(
                'sample="auto" (--sample auto) would run all but three epochs on a sample, '
                "in far less time."
            )

    def _done(self) -> tuple[int, float]:
        counts = [len(state.history) for state in self._course.checkpoint.states.values()]
        return sum(counts), sum(map(self._work_of, counts))

    def _work_of(self, epochs: int) -> float:
        """Measure a map's first epochs in passes over all the data."""
        course = self._course
        if course.sample is None:
            return epochs
        on_sample = min(epochs, course.settings.epochs - FULL_EPOCHS)
        return on_sample * course.sample.n_spectra / course.data.n_spectra + epochs - on_sample
