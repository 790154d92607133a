"""An online epoch: the codebook travels through the blocks, and each spectrum moves it at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.grid import Grid
from dasksom.core.neighborhood import Neighborhood, kernel
from dasksom.core.randomness import Purpose, derive_seed
from dasksom.model.preparing import Prepared
from dasksom.search.buffers import aligned_zeros, pad_channels, padded, read_only
from dasksom.search.codebook import TIE, Codebook
from dasksom.search.spectra import SLAB_VALUES, Frame, Spectra
from dasksom.training.batch import Epoch
from dasksom.training.census import Count
from dasksom.training.passes import Data, Pass, Stage
from dasksom.training.weighting import Weighting

LEAST_GAUSSIAN_RADIUS = 0.5
_NEGLIGIBLE_RATE = 1e-18  # below float64's resolution, so the prototype need not be written
_MIN_SLAB_SPECTRA = 64


@dataclass(frozen=True, eq=False)
class Lesson:
    """How one map learns in one epoch.

    Attributes
    ----------
    rates : numpy.ndarray
        See `rates_around_winner`.
    seed : int or None
        For drawing spectra; None to present them in order.
    unit_weight : float
        The weight that is worth one presentation.
    """

    frame: Frame
    rates: Doubles
    weighting: Weighting
    seed: int | None
    unit_weight: float


def rates_around_winner(
    grid: Grid, neighborhood: Neighborhood, radius: float, learning_rate: float
) -> Doubles:
    """Return α·h over (parity of the winner's row, rows from the winner, columns from it)."""
    if neighborhood == "gaussian":
        radius = max(radius, LEAST_GAUSSIAN_RADIUS)
    parity, rows, columns = np.ogrid[:2, 1 - grid.ydim : grid.ydim, 1 - grid.xdim : grid.xdim]
    separation = grid.across(columns, (parity + rows) % 2 - parity) + grid.down(rows)
    rates = learning_rate * kernel(neighborhood, separation, radius)
    return np.where(rates < _NEGLIGIBLE_RATE, 0.0, rates)


def epoch(data: Data, codebook: Codebook, lesson: Lesson) -> Stage[Epoch]:
    """Go through all blocks, in runs no longer than those that the memory plan allows for."""
    tasks = data.engine.tasks
    blocks, run_length = [block for task in tasks for block in task], max(map(len, tasks))
    if lesson.seed is not None:
        blocks = [blocks[i] for i in np.random.default_rng(lesson.seed).permutation(len(blocks))]
    learnt = _Learnt(codebook.values, Count().start())
    for first in range(0, len(blocks), run_length):
        sweep = _Present(lesson, TIE * codebook.variance, learnt)
        learnt = yield Pass(data, sweep, tuple(blocks[first : first + run_length]))
    data.check(learnt.tally)
    change = float(np.linalg.norm(learnt.codebook - codebook.values, axis=1).mean())
    moved = Codebook.of(learnt.codebook, codebook.n_channels, codebook.variance)
    return Epoch(moved, learnt.error / learnt.presented, change)


class _Learnt(NamedTuple):
    """An epoch so far."""

    codebook: Doubles
    tally: Integers
    weight: float = 0.0  # of the spectra that were passed, in presentations
    presented: float = 0.0
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class _Present:
    """The sweep that carries an epoch on from where the last run of blocks left it."""

    lesson: Lesson
    tie: float
    so_far: _Learnt

    def start(self) -> _Learnt:
        # A copy, so that a task that is run again finds its input unchanged.
        return self.so_far._replace(codebook=pad_channels(self.so_far.codebook))

    def add(self, partial: _Learnt, prepared: Prepared) -> _Learnt:
        from dasksom.search.kernels.online import learn

        codebook, tally, weight, presented, error = partial
        lesson, weights = self.lesson, np.zeros(prepared.piece.n_rows)
        for spectra, own in lesson.weighting.parts(prepared):
            weights[spectra.rows] = own / lesson.unit_weight
        weight += float(weights.sum())
        rates, distances = read_only(lesson.rates), np.empty(len(codebook))
        for rows, repeats in self._slabs(prepared, weights, round(weight - presented)):
            values, present, gap_factors = _decoded(prepared.parts, rows, lesson.frame)
            squares = np.empty(len(rows))
            learn(codebook, rates, self.tie, values, present, repeats, distances, squares)
            presented += float(repeats.sum())
            error += float(repeats @ np.sqrt(squares * gap_factors))
        return _Learnt(codebook, tally + prepared.tally, weight, presented, error)

    def merge(self, partials: Sequence[_Learnt]) -> _Learnt:
        (only,) = partials  # each step needs the one before it, so a pass is a single task
        return only

    def _slabs(
        self, prepared: Prepared, weights: Doubles, n_draws: int
    ) -> Iterator[tuple[Integers, Doubles]]:
        """Yield a piece's rows in the order of presentation, and how often each is repeated."""
        rows, seed = np.flatnonzero(weights), self.lesson.seed
        size = max(_MIN_SLAB_SPECTRA, SLAB_VALUES // self.so_far.codebook.shape[1])
        if seed is None:
            for first in range(0, len(rows), size):
                yield rows[first : first + size], weights[rows[first : first + size]]
        elif len(rows):
            position = int(prepared.positions(rows[:1])[0])
            rng = np.random.default_rng(derive_seed(seed, Purpose.ONLINE, position))
            ends = weights[rows].cumsum()
            for first in range(0, n_draws, size):
                drawn = ends.searchsorted(ends[-1] * rng.random(min(size, n_draws - first)))
                yield rows[drawn], np.ones(len(drawn))


def _decoded(
    parts: Sequence[Spectra], rows: Integers, frame: Frame
) -> tuple[Doubles, Doubles, Doubles]:
    """Return rows' padded training values, which are present, and the factor for their gaps."""
    n_channels = len(frame.center)
    values = aligned_zeros((len(rows), padded(n_channels)))
    present: Doubles = np.empty((0, 0))
    gap_factors = np.ones(len(rows))
    for part in parts:
        places = part.rows.searchsorted(rows).clip(max=len(part) - 1)
        if not (is_own := part.rows[places] == rows).any():
            continue
        spectra = part.take(places[is_own])
        values[is_own, :n_channels] = spectra.decode(frame)
        if spectra.precision is not None:
            present = np.ones(values.shape)
            present[is_own, :n_channels] = spectra.precision
            gap_factors[is_own] = n_channels / spectra.precision.sum(axis=1)
    return values, present, gap_factors
