"""Clusters of prototypes, and the choice of their number."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.randomness import as_seed
from dasksom.model.trained import TrainedMap
from dasksom.model.variables import described

Method: TypeAlias = Literal["kmeans", "ward"]
_Split: TypeAlias = Callable[[Doubles, int], Integers]

MAX_CHOSEN = 10
# Smoothing leaves next to nothing of a codebook outside this many of its principal axes.
_MAX_AXES = 128
_GAP_POINTS = 400
_GAP_REFERENCES = 10
_STARTS = 10


def cluster(
    trained: TrainedMap,
    n_clusters: int | None = None,
    method: Method = "kmeans",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> xr.DataArray:
    """Return each unit's cluster, numbered from the one with the most training spectra."""
    counts, prototypes = trained.quality.count, trained.training_prototypes
    is_occupied = counts > 0
    _check(n_clusters, method, int(is_occupied.sum()))
    labels = np.zeros(len(counts), np.int64)
    if is_occupied.sum() > 1:
        seed = as_seed(0 if random_state is None else random_state) % 2**32
        prototypes /= np.abs(prototypes).max()
        occupied = prototypes[is_occupied]
        # Several threads would add in a varying order.
        with threadpool_limits(1, "openmp"), config_context(transform_output="default"):
            points = PCA(min(_MAX_AXES, *occupied.shape), random_state=seed).fit_transform(occupied)
            split = partial(_kmeans, seed=seed) if method == "kmeans" else _ward
            own = split(points, n_clusters or _number_by_gap(points, split, seed))
            labels = pairwise_distances_argmin(prototypes, _centres(occupied, own))
        labels[is_occupied] = own
    variables = {"cluster": _by_size(labels, counts)}
    return described(variables, ("unit",), {"unit": np.arange(len(counts))})["cluster"]


def _check(n_clusters: object, method: object, n_occupied: int) -> None:
    if method not in ("kmeans", "ward"):
        raise DasksomError(f"method must be 'kmeans' or 'ward', not {method!r}.")
    is_count = isinstance(n_clusters, int | np.integer) and 1 <= n_clusters <= n_occupied
    if n_clusters is not None and not is_count:
        raise DasksomError(
            f"The number of clusters must be a whole number from 1 to {n_occupied}, the number of "
            f"occupied units, not {n_clusters!r}."
        )


def _kmeans(points: Doubles, n_clusters: int, seed: int) -> Integers:
    return np.asarray(KMeans(n_clusters, n_init=_STARTS, random_state=seed).fit_predict(points))


def _ward(points: Doubles, n_clusters: int) -> Integers:
    return np.asarray(AgglomerativeClustering(n_clusters).fit_predict(points))


def _centres(points: Doubles, labels: Integers) -> Doubles:
    members = labels == np.arange(labels.max() + 1)[:, None]
    centres: Doubles = members @ points / members.sum(axis=1, keepdims=True)
    return centres


def _number_by_gap(points: Doubles, split: _Split, seed: int) -> int:
    """Apply the gap statistic's one-standard-error rule to points on their principal axes."""
    rng = np.random.default_rng(seed)
    points = rng.permutation(points)[:_GAP_POINTS]
    references = rng.uniform(
        points.min(axis=0), points.max(axis=0), (_GAP_REFERENCES, *points.shape)
    )

    def log_scatter(values: Doubles, n_clusters: int) -> float:
        labels = split(values, n_clusters)
        return float(np.log(np.square(values - _centres(values, labels)[labels]).sum()))

    def gap_and_error(n_clusters: int) -> tuple[float, float]:
        expected = np.array([log_scatter(reference, n_clusters) for reference in references])
        error = expected.std() * np.sqrt(1 + 1 / _GAP_REFERENCES)
        return expected.mean() - log_scatter(points, n_clusters), error

    most, gap = max(2, min(MAX_CHOSEN, len(points) - 1)), -np.inf
    for n_clusters in range(2, min(most + 1, len(points))):
        previous, (gap, error) = gap, gap_and_error(n_clusters)
        if previous >= gap - error:
            return n_clusters - 1
    return most


def _by_size(labels: Integers, counts: Integers) -> NDArray[np.int32]:
    """Renumber clusters by falling number of spectra, then by their lowest unit."""
    _, first_units = np.unique(labels, return_index=True)
    order = np.lexsort((first_units, -np.bincount(labels, counts)))
    return np.argsort(order).astype(np.int32)[labels]
