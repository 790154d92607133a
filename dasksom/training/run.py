"""One map's way from the survey to its final prototypes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid, default_n_units
from dasksom.core.neighborhood import Smoother
from dasksom.core.randomness import Purpose, derive_seed
from dasksom.core.schedule import schedule
from dasksom.model.inputs import TARGET
from dasksom.model.settings import Settings
from dasksom.model.space import Space
from dasksom.model.trained import History
from dasksom.search.codebook import Codebook
from dasksom.search.spectra import Spectra
from dasksom.search.tuning import TRIAL_SPECTRA
from dasksom.training import batch, online, start
from dasksom.training.checkpoint import Checkpoint, State
from dasksom.training.components import Components, principal_components
from dasksom.training.moments import Measure, Moments
from dasksom.training.passes import Data, Pass, Stage
from dasksom.training.searching import Search
from dasksom.training.standardizing import standardize
from dasksom.training.sums import Sums
from dasksom.training.survey import Survey
from dasksom.training.weighting import Weighting

FULL_EPOCHS = 3
"""The last epochs, which see all spectra even with ``sample=``."""

SUPERVISED_FINAL_RADIUS = 0.3
"""Predictions gain from prototypes that are less smoothed than those of a map to look at."""


@dataclass(frozen=True, eq=False)
class Course:
    """What all maps of a job share."""

    settings: Settings
    survey: Survey
    data: Data
    sample: Data | None
    layer_shares: Mapping[str, float] | None
    checkpoint: Checkpoint


class Outcome(NamedTuple):
    """A map as its training left it. The prototypes are values, not training values."""

    grid: Grid
    space: Space
    prototypes: Doubles
    history: History


class Run:
    """Trains one map: on the data as they are, or on a bootstrap resample of them."""

    def __init__(self, course: Course, number: int = 0, *, is_bootstrap: bool = False) -> None:
        self.course, self.settings, self.number = course, course.settings, number
        self.seed = derive_seed(course.checkpoint.seed, Purpose.RUN, number)
        bootstrap_seed = derive_seed(course.checkpoint.seed, Purpose.BOOTSTRAP, number)
        self.weighting = Weighting(bootstrap_seed if is_bootstrap else None)

    def train(self) -> Stage[Outcome]:
        """Centre and scale, start or resume, and run the epochs."""
        course, settings, survey = self.course, self.settings, self.course.survey
        moments = survey.moments
        if self.weighting != Weighting():
            measure = Measure(survey.recipe.n_channels, moments.scatter is not None, self.weighting)
            moments = yield Pass(course.data, measure)
            if not moments.spread.squares.any():
                raise DasksomError(
                    "A bootstrap resample holds no two different spectra. Stability needs more."
                )
        self.space = standardize(
            moments, survey.one_repeat, survey.recipe, settings.scale, course.layer_shares
        )
        self.pilot = survey.pilot.training_values(self.space.frame)
        if self.number not in course.checkpoint.states:
            course.checkpoint.put(self.number, (yield from self._start(moments)))
        xdim, ydim = self.state.shape.tolist()
        self.grid = Grid(xdim, ydim, settings.topology, settings.toroidal)
        self.mean_weight = moments.total_weight / survey.n_spectra
        trial = self.space.frame.leave(self.pilot[:TRIAL_SPECTRA])
        self.tuner = self.space.tuner(Spectra.of(trial))
        weighted = survey.weighted_pilot
        self.weighted_tuner = self.space.tuner(weighted.spectra()) if weighted else None
        radii = self._radii()
        while not self.state.mean_squares.size:
            course.checkpoint.put(self.number, (yield from self._advance(radii)))
        return self._outcome(moments)

    @property
    def state(self) -> State:
        """The map after its latest epoch."""
        return self.course.checkpoint.states[self.number]

    def _start(self, moments: Moments) -> Stage[State]:
        settings, survey, frame = self.settings, self.course.survey, self.space.frame
        grid, init, seed = (
            settings.given_grid(),
            settings.init,
            derive_seed(self.seed, Purpose.START),
        )
        if needs_components(settings):
            freedom = moments.total_weight - survey.one_repeat
            components: Components = yield from principal_components(
                self.course.data, frame, self.weighting, moments.scatter, self.pilot, freedom
            )
        if grid is None:
            n_units, _ = default_n_units(survey.n_spectra, survey.recipe.n_channels)
            grid = Grid.default(
                n_units, components.elongation, settings.topology, settings.toroidal
            )
        if not isinstance(init, str):
            prototypes = frame.enter(start.given_values(init, survey.recipe, frame.center))
        elif init == "pca":
            prototypes = start.on_principal_plane(grid, components)
        elif init == "random":
            prototypes = yield from start.drawn_from_data(
                grid, self.course.data, frame, self.weighting, seed
            )
        else:
            prototypes = start.uniform_in_range(grid, moments, frame, seed)
        return State(
            np.array([grid.xdim, grid.ydim]),
            self.space.codebook(prototypes).values,
            np.empty((0, 3)),
        )

    def _radii(self) -> Doubles:
        settings = self.settings
        first, last = settings.radius_for(self.grid)
        if settings.radius is None and TARGET in self.course.survey.recipe.spans:
            last = min(last, SUPERVISED_FINAL_RADIUS)
        return schedule((first, last), settings.epochs, settings.decay)

    def _advance(self, radii: Doubles) -> Stage[State]:
        """Run the next epoch; or, if they are over, measure what the last did not."""
        state, number = self.state, len(self.state.history)
        codebook = Codebook(state.codebook, len(self.space.center), self.space.total_variance)
        if number == len(radii) or self._has_converged(state.history, radii):
            sums = yield from self._sums(self.course.data, codebook, number, with_squares=True)
            return state._replace(mean_squares=batch.channel_errors(codebook, sums.totals))
        run_epoch = self._batch_epoch if self.settings.algorithm == "batch" else self._online_epoch
        epoch = yield from run_epoch(codebook, number, radii)
        history = np.vstack([state.history, [radii[number], epoch.qe, epoch.change]])
        values = epoch.codebook.values
        recorded = (*state.recorded, values) if self.settings.record_prototypes else ()
        is_last = len(history) == len(radii) or self._has_converged(history, radii)
        mean_squares = (
            epoch.mean_squares if is_last and epoch.mean_squares is not None else np.empty(0)
        )
        return State(state.shape, values, history, recorded, mean_squares)

    def _batch_epoch(self, codebook: Codebook, number: int, radii: Doubles) -> Stage[batch.Epoch]:
        sample = self.course.sample
        data = sample if sample and not self._is_full(number, radii) else self.course.data
        may_be_last = number == len(radii) - 1 or (
            self.settings.tol is not None and radii[number] == radii[-1]
        )
        sums = yield from self._sums(data, codebook, number, with_squares=may_be_last)
        smoother = Smoother(self.grid, self.settings.neighborhood, radii[number])
        return batch.update(codebook, sums, smoother, self.space, data.n_spectra, data.engine.pool)

    def _online_epoch(self, codebook: Codebook, number: int, radii: Doubles) -> Stage[batch.Epoch]:
        settings = self.settings
        rate = schedule(settings.learning_rate, settings.epochs, settings.decay)[number]
        lesson = online.Lesson(
            self.space.frame,
            online.rates_around_winner(self.grid, settings.neighborhood, radii[number], rate),
            self.weighting,
            seed=derive_seed(self.seed, Purpose.ONLINE, number) if settings.shuffle else None,
            unit_weight=self.mean_weight if settings.shuffle else self.course.survey.one_repeat,
        )
        return online.epoch(self.course.data, codebook, lesson)

    def _sums(
        self, data: Data, codebook: Codebook, number: int, *, with_squares: bool
    ) -> Stage[Sums]:
        survey = self.course.survey
        n_weighted = survey.census.n_weighted * data.n_spectra // survey.n_spectra
        search = Search(
            self.space.frame,
            self.tuner.index(codebook, data.n_spectra - n_weighted),
            self.weighted_tuner.index(codebook, n_weighted) if self.weighted_tuner else None,
            self.weighting,
            number,
            self.tuner.advises_screening,
        )
        robust_unit = survey.one_repeat if self.settings.robust else None
        return batch.sum_by_unit(data, search, with_squares=with_squares, robust_unit=robust_unit)

    def _is_full(self, number: int, radii: Doubles) -> bool:
        """Tell whether an epoch sees all spectra: the last ones do, also where `tol` ends a fit."""
        is_late = number >= len(radii) - FULL_EPOCHS
        return is_late or self._epochs_since_settled(self.state.history, radii) >= 0

    def _has_converged(self, history: Doubles, radii: Doubles) -> bool:
        further_epochs = FULL_EPOCHS if self.course.sample else 0
        return self._epochs_since_settled(history, radii) >= further_epochs

    def _epochs_since_settled(self, history: Doubles, radii: Doubles) -> int:
        """Count the epochs after the first that met `tol`; -1 if none has."""
        if self.settings.tol is None:
            return -1
        radius, qe, change = history.T
        settled = np.flatnonzero((radius == radii[-1:]) & (change < self.settings.tol * qe))
        return len(history) - 1 - int(settled[0]) if len(settled) else -1

    def _outcome(self, moments: Moments) -> Outcome:
        state, frame, n_channels = self.state, self.space.frame, len(self.space.center)
        if len(state.history) or isinstance(self.settings.init, str):
            prototypes = frame.leave(state.codebook[:, :n_channels])
            # A mean of values in a range leaves it only by rounding, but -1e-17 is no reflectance.
            within = prototypes.clip(moments.low, moments.high)
            np.copyto(
                prototypes,
                within,
                where=np.abs(within - prototypes) <= 1e-12 * (moments.high - moments.low),
            )
        else:
            prototypes = start.given_values(
                self.settings.init, self.course.survey.recipe, frame.center
            )
        recorded = (
            frame.leave(np.array(state.recorded)[..., :n_channels]) if state.recorded else None
        )
        radius, qe, change = state.history.T
        space = self.space.with_importance(state.mean_squares)
        return Outcome(self.grid, space, prototypes, History(radius, qe, change, recorded))


def needs_components(settings: Settings) -> bool:
    """Tell whether the grid or the start depends on the principal components."""
    return settings.grid is None or (isinstance(settings.init, str) and settings.init == "pca")
