"""The public functions that take or give a fitted SOM."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dasksom.analysis import clustering
from dasksom.analysis import stability as bootstrap
from dasksom.core.errors import DasksomError
from dasksom.core.randomness import as_seed
from dasksom.estimators.som import SOM, trained_map_of
from dasksom.io.atomic import PathLike
from dasksom.io.location import StorageOptions
from dasksom.model import file
from dasksom.model.settings import Settings
from dasksom.training.job import Order


def load(path: PathLike, *, storage_options: StorageOptions = None) -> SOM:
    """Read a map that `SOM.save` or ``dasksom fit`` wrote.

    Parameters
    ----------
    path : path or URL
        The model file.
    storage_options : mapping, optional
        For fsspec, such as the keys of a bucket.

    Raises
    ------
    DasksomError
        If the file is damaged, is no model, or has a newer format.
    """
    trained = file.load(path, storage_options)
    som = SOM(**trained.settings.as_dict())
    som.map_ = trained
    return som


def stability(
    som: SOM,
    X: Any,
    runs: int = 10,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    *,
    sample_weight: Any = None,
    mask: Any = None,
    ivar: Any = None,
    checkpoint: PathLike | None = None,
) -> xr.Dataset:
    """Measure how alike maps trained on bootstrap resamples arrange the spectra.

    Each run has the fitted map's settings and grid, and its own centre, scale and start. For two
    runs, the grid distances between pairs of spectra are correlated.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X, sample_weight, mask, ivar, checkpoint
        As for `SOM.fit`.
    runs : int
        The number of resamples.
    random_state : int or numpy.random.Generator, optional
        With a seed, the result is the same for any chunking and any number of workers.

    Returns
    -------
    xarray.Dataset
        ``stability``, the mean of the ``correlations`` between runs: near 1 for a real structure
        and near 0 for noise. Its ``standard_error`` from sampling the pairs, which is 0 up to 5,000
        spectra. Each run's ``quantization_error`` and ``topographic_error`` on all spectra. The
        lazy ``per_spectrum``, in the leading shape of `X`; for a list, ``per_spectrum_0`` etc.
    """
    if not isinstance(runs, int | np.integer) or runs < 2:
        raise DasksomError(f"runs must be a whole number, 2 or more, not {runs!r}.")
    trained = trained_map_of(som)
    changes = {"grid": som.shape_, "random_state": random_state, "record_prototypes": False}
    settings = Settings.checked(trained.settings.as_dict() | changes)
    inputs = som._inputs(X, sample_weight=sample_weight, mask=mask, ivar=ivar)
    recipe, _ = trained.recipe.only(list(inputs.scenes[0].layers))
    order = Order(inputs, settings, som._running(), as_seed(random_state), checkpoint)
    return bootstrap.stability(replace(order, runs=int(runs), recipe=recipe))


def cluster(
    som: SOM,
    n_clusters: int | None = None,
    method: clustering.Method = "kmeans",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> xr.DataArray:
    """Group the prototypes of the occupied units; an empty unit joins the nearest centre.

    Parameters
    ----------
    som : SOM
        A fitted map.
    n_clusters : int, optional
        By default the gap statistic chooses from 2 to 10.
    method : {"kmeans", "ward"}
        k-means, or Ward's hierarchical clustering.
    random_state : int or numpy.random.Generator, optional
        The default is a fixed seed, so the same map always gets the same labels.

    Returns
    -------
    xarray.DataArray
        A label for each ``unit``, from 0 for the cluster with the most training spectra.
        ``som.assign(X, clusters=labels)`` carries the labels over to spectra.
    """
    return clustering.cluster(trained_map_of(som), n_clusters, method, random_state)
