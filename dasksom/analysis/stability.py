"""Bootstrap stability: how alike maps trained on resamples arrange the same spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from dasksom.core.arrays import Doubles, Integers, Singles
from dasksom.core.grid import Grid
from dasksom.core.randomness import Purpose, derive_seed, uniform
from dasksom.engine.engine import Demand
from dasksom.engine.graphs import Output
from dasksom.engine.memory import Footprint
from dasksom.engine.progress import Progress
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.recipe import Recipe
from dasksom.model.variables import described, making_way
from dasksom.training.evaluation import Hits
from dasksom.training.fit import bootstrap
from dasksom.training.job import Order
from dasksom.training.passes import Pass, Stage
from dasksom.training.run import Course, Outcome
from dasksom.training.sampling import least

MAX_PAIRED = 5000
"""Up to this many spectra, all pairs are used; beyond, all pairs of a sample of this size."""

N_ANCHORS = 256

_SLAB_VALUES = 2**17


class _Sighting(NamedTuple):
    """One map's hits, and its units for the spectra with the least random keys."""

    hits: Hits
    keys: Doubles
    units: Integers


@dataclass(frozen=True, eq=False)
class _Sight:
    grid: Grid
    placer: Placer
    seed: int

    def start(self) -> _Sighting:
        return _Sighting(Hits.none(self.grid), np.empty(0), np.empty(0, np.int64))

    def add(self, partial: _Sighting, prepared: Prepared) -> _Sighting:
        rows, units, errors = self.placer.usable(prepared)
        hits = Hits.of(self.grid, units, errors, prepared.weights(rows))
        return self.merge(
            [partial, _Sighting(hits, uniform(self.seed, prepared.positions(rows)), units[:, 0])]
        )

    def merge(self, partials: Sequence[_Sighting]) -> _Sighting:
        hits, *columns = zip(*partials, strict=True)
        keys, units = map(np.concatenate, columns)
        chosen = least(keys, MAX_PAIRED)
        return _Sighting(Hits.merge(hits), keys[chosen], units[chosen])


class _Replicate(NamedTuple):
    outcome: Outcome
    recipe: Recipe
    hits: Hits
    units: Integers  # of the paired spectra, in the order of their keys


def stability(order: Order) -> xr.Dataset:
    """Train the bootstrap runs and compare them."""
    replicates = bootstrap(order, _place_all)
    grid, n_spectra = replicates[0].outcome.grid, int(replicates[0].hits.number.sum())
    units = np.array([replicate.units for replicate in replicates])
    correlations, standard_error = _correlate(grid, units, n_spectra)
    hits = [replicate.hits for replicate in replicates]
    result = xr.Dataset(
        {
            "stability": _mean_over_pairs(correlations),
            "standard_error": standard_error,
            "correlations": (("run", "other_run"), correlations),
            "quantization_error": ("run", [own.quantization_error for own in hits]),
            "topographic_error": ("run", [own.topographic_error for own in hits]),
        },
        {"run": np.arange(order.runs), "other_run": np.arange(order.runs)},
    )
    images = _per_spectrum(order, replicates, units[:, :N_ANCHORS])
    if not order.inputs.is_list:
        return result.assign(making_way(images[0].to_dataset(), list(map(str, result.variables))))
    # Scenes differ in size, so each gets a variable and dimensions of its own.
    for number, image in enumerate(images):
        own_names = {name: f"{name}_{number}" for name in {*image.dims, *image.coords}}
        result[f"per_spectrum_{number}"] = image.rename(own_names)
    return result


def _place_all(course: Course, outcome: Outcome) -> Stage[_Replicate]:
    placer = Placer.for_map(outcome.space, outcome.prototypes, course.data.n_spectra, n_places=2)
    seed = derive_seed(course.checkpoint.seed, Purpose.PAIRS)
    hits, keys, units = yield Pass(course.data, _Sight(outcome.grid, placer, seed))
    return _Replicate(outcome, course.survey.recipe, hits, units[np.argsort(keys)])


def _correlate(grid: Grid, units: Integers, n_spectra: int) -> tuple[Doubles, float]:
    """Correlate the runs' grid distances over all pairs; give the jackknife error of their mean."""
    n_runs, n_paired = units.shape
    # For each spectrum, the sums over its partners of the distances and of their products.
    sums, products = np.empty((n_paired, n_runs)), np.empty((n_paired, n_runs, n_runs))
    distances = np.empty((n_runs, n_paired))
    by_offset = _DistanceTable(grid, units)
    for spectrum in range(n_paired):
        by_offset.from_spectrum(spectrum, out=distances)
        sums[spectrum], products[spectrum] = distances.sum(axis=1), distances @ distances.T
    correlations = _pearson(sums.sum(axis=0), products.sum(axis=0), n_paired * (n_paired - 1))
    without_each = _pearson(
        sums.sum(axis=0) - 2 * sums,
        products.sum(axis=0) - 2 * products,
        (n_paired - 1) * (n_paired - 2),
    )
    unsampled = 1 - n_paired / n_spectra
    variance = unsampled and unsampled * (n_paired - 1) * _mean_over_pairs(without_each).var()
    return correlations, float(np.sqrt(variance))


class _DistanceTable:
    """Grid distances by look-up: they depend only on two units' offset in half steps and rows."""

    def __init__(self, grid: Grid, units: Integers) -> None:
        width = 4 * grid.xdim + 1
        half_steps = np.arange(width) - 2 * grid.xdim
        across = grid.across(half_steps // 2, half_steps % 2)
        self._table = (
            np.sqrt(grid.down(np.arange(-grid.ydim, grid.ydim + 1))[:, None] + across).ravel() / 2
        )
        row, col = np.divmod(units, grid.xdim)
        self._places = row * width + 2 * col + grid.is_hexagonal * (row % 2)

    def from_spectrum(self, spectrum: int, out: Doubles) -> None:
        middle = len(self._table) // 2
        self._table.take(
            self._places + (middle - self._places[:, [spectrum]]), out=out, mode="clip"
        )


def _pearson(sums: Doubles, products: Doubles, count: int) -> Doubles:
    covariance = products - sums[..., :, None] * sums[..., None, :] / count
    spread = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    with np.errstate(invalid="ignore"):  # a map with all spectra on one unit has no correlation
        correlations: Doubles = (covariance / (spread[..., :, None] * spread[..., None, :])).clip(
            -1, 1
        )
    return correlations


def _mean_over_pairs(correlations: Doubles) -> Doubles:
    first, second = np.triu_indices(correlations.shape[-1], 1)
    means: Doubles = correlations[..., first, second].mean(axis=-1)
    return means


def _per_spectrum(
    order: Order, replicates: Sequence[_Replicate], anchors: Integers
) -> list[xr.DataArray]:
    inputs, recipe = order.inputs, replicates[0].recipe
    outcomes = [replicate.outcome for replicate in replicates]
    footprint = Footprint(
        shared=sum(2 * o.prototypes.nbytes + 4 * N_ANCHORS * o.grid.n_units for o in outcomes)
    )
    demand = Demand(footprint, bytes_per_value=recipe.bytes_per_value)
    engine = order.running.engine(inputs, recipe, demand, Progress(order.running.progress))
    placers = [
        Placer.for_map(outcome.space, outcome.prototypes, inputs.n_rows) for outcome in outcomes
    ]
    profiles = [_profiles(outcomes[0].grid, own) for own in anchors]
    results = engine.lazy_map(
        partial(_own_stability, placers, profiles), {"per_spectrum": Output(float)}
    )
    return [
        described(result, scene.main.dims[:-1], scene.main.leading_coords)["per_spectrum"]
        for result, scene in zip(results, inputs.scenes, strict=True)
    ]


def _profiles(grid: Grid, anchors: Integers) -> Singles:
    """Standardize each unit's distances to the anchors, so that a dot product is a correlation."""
    distances = grid.distance(np.arange(grid.n_units)[:, None], anchors)
    distances -= distances.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(distances, axis=1, keepdims=True)
    return (distances / np.where(norms > 1e-9, norms, np.nan)).astype(np.float32)


def _own_stability(
    placers: Sequence[Placer], profiles: Sequence[Singles], prepared: Prepared
) -> dict[str, Doubles]:
    units, n_runs = [placer(prepared)[0][:, 0] for placer in placers], len(placers)
    means, step = np.empty(prepared.piece.n_rows), _SLAB_VALUES // N_ANCHORS
    for start in range(0, len(means), step):
        rows = slice(start, start + step)
        total = sum(profile[own[rows]] for profile, own in zip(profiles, units, strict=True))
        # The square of a sum of unit vectors holds the product of each pair twice.
        means[rows] = (np.vecdot(total, total) - n_runs) / (n_runs * (n_runs - 1))
    return {"per_spectrum": np.where(units[0] < 0, np.nan, means.clip(-1, 1))}
