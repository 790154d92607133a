"""The self-organizing map."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from dasksom.analysis import assignment, novelty, summaries
from dasksom.analysis.mapper import NOTHING_USABLE, Mapper
from dasksom.core.errors import DasksomError
from dasksom.estimators.base import MapEstimator
from dasksom.estimators.fitted import FittedAttributes
from dasksom.estimators.results import as_given, in_memory_if_given_so
from dasksom.io.atomic import PathLike
from dasksom.model import file
from dasksom.model.inputs import UNLAYERED, Inputs, open_inputs
from dasksom.model.summary import summary
from dasksom.model.trained import TrainedMap
from dasksom.training.fit import fit

if TYPE_CHECKING:
    from dasksom.viz import Plots


class SOM(FittedAttributes, TransformerMixin, MapEstimator):  # type: ignore[misc]
    """A self-organizing map of spectra, trained out of core on threads or on a Dask cluster.

    Wherever a method takes `X`, that is a path, URL or glob, a NumPy, Dask, Zarr or xarray array, a
    DataFrame, a list of such scenes, or a dict or Dataset of layers. `mask` is true for the spectra
    to use, and `ivar` holds each value's inverse variance. Both are aligned with `X`: arrays,
    paths, or the names of variables in the same file.

    Parameters
    ----------
    grid : (int, int), optional
        Columns and rows. By default about 5·√n units, elongated as the data are.
    topology : {"hexagonal", "rectangular"}
        Whether an inner unit has six neighbours or four.
    toroidal : bool
        Whether opposite edges of the grid meet.
    neighborhood : {"gaussian", "bubble"}
        The kernel through which a spectrum pulls the units around its best one.
    epochs : int
        Passes over the data. 0 keeps the start.
    radius : float or (float, float), optional
        The kernel's radius in the first and the last epoch. By default from a third of the longer
        side to 1; online, from the 2/3 quantile of the grid distances to 0.
    decay : {"linear", "exponential"}
        How the radius and the learning rate fall.
    init : {"pca", "random", "uniform"} or array of (unit, channel)
        The start: on the principal plane, spectra drawn from the data, uniform in each channel's
        range, or given in the units of `codebook_`.
    robust : bool
        Whether to weigh down spectra that fit badly, with Huber weights.
    tol : float, optional
        Stop once the radius has reached its end and the prototypes' mean movement is below this
        share of the mean quantization error.
    sample : int or "auto", optional
        Run all but the last three epochs on a sample of this size, held in memory. "auto" takes 50
        spectra for each unit.
    random_state : int or numpy.random.Generator, optional
        For a random start, the sample and online training. The defaults need none.
    algorithm : {"batch", "online"}
        Online training presents one spectrum at a time, on one core.
    learning_rate : float or (float, float)
        Online only: in the first and the last epoch.
    shuffle : bool
        Online only: draw spectra with replacement, or present them in order.
    record_prototypes : bool
        Whether `history_` keeps the prototypes after each epoch.
    center : bool
        Whether `center_` reports the mean. Distances are the same either way.
    scale : bool
        Whether to divide each channel by its standard deviation.
    preprocess : str or sequence of str
        Steps for each spectrum, in order, which are replayed on new data: "l2", "snv", "area",
        "reference:589", "sqrt", "log1p", "savgol:11,2,1" (window, order, derivative), "continuum".
        For layers, a dict may give each its own; so may `bands` and `band_dim`.
    bands : sequence, optional
        The channels to use: wavelength ranges such as ``[(400, 1300)]``, names, or a mask.
    band_dim : str or int, optional
        The spectral dimension, where its name does not tell.
    max_missing : float
        A spectrum that lacks more than this share of the channels is skipped.
    skip_flat : bool
        Whether to skip spectra with one value in all of 16 or more channels.
    layer_weights : dict or sequence, optional
        Each layer's share of the total variance; equal by default.
    memory : str or int, optional
        A bound such as "2GB" on the whole process, or on each worker of a cluster. It changes the
        speed, never the result. By default most of what is available.
    progress : bool or "auto"
        "auto" shows a bar on a terminal, and in a log a line an epoch once a fit takes long.

    Examples
    --------
    >>> import numpy as np
    >>> spectra = np.random.default_rng(0).random((500, 20)).cumsum(axis=1)
    >>> som = SOM(grid=(6, 4)).fit(spectra)
    >>> som.codebook_.shape, som.predict(spectra).shape
    ((24, 20), (500,))
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        ivar: Any = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Train the map, on the active ``dask.distributed`` Client if there is one.

        Parameters
        ----------
        X : path, array, list or dict
            The spectra.
        y : None
            Ignored.
        sample_weight : array, path or str, optional
            For each spectrum; a whole number acts like that many repeats.
        mask, ivar : array, path or str, optional
            The spectra to use, and each value's inverse variance.
        checkpoint : path, optional
            A file that is replaced as epochs finish. The same call resumes from it, and ends with
            the same bits as an undisturbed one.
        """
        self.map_ = fit(
            self._order(X, checkpoint, sample_weight=sample_weight, mask=mask, ivar=ivar)
        )
        return self

    def predict(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return each spectrum's unit, or -1 where it is skipped, in the leading shape of `X`.

        The result is a NumPy array for NumPy and pandas input, and otherwise a lazy DataArray.
        """
        mapper = self._mapper(X, mask=mask, ivar=ivar)
        return as_given(
            X, mapper.inputs, [scene["unit"] for scene in assignment.assign(mapper, ["unit"])]
        )

    def fit_predict(
        self, X: Any, y: Any = None, *, mask: Any = None, ivar: Any = None, **options: Any
    ) -> Any:
        """Train the map and return the units of the same spectra."""
        return self.fit(X, mask=mask, ivar=ivar, **options).predict(X, mask=mask, ivar=ivar)

    def transform(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return each spectrum's (x, y) on the map, or NaN if it is skipped, as `predict` does."""
        mapper = self._mapper(X, mask=mask, ivar=ivar)
        scenes = assignment.assign(mapper, list(self.get_feature_names_out()))
        places = [scene.to_dataarray("map_axis").transpose(..., "map_axis") for scene in scenes]
        return as_given(X, mapper.inputs, places)

    def fit_transform(
        self, X: Any, y: Any = None, *, mask: Any = None, ivar: Any = None, **options: Any
    ) -> Any:
        """Train the map and return the places of the same spectra."""
        return self.fit(X, mask=mask, ivar=ivar, **options).transform(X, mask=mask, ivar=ivar)

    def assign(self, X: Any, *, mask: Any = None, ivar: Any = None, clusters: Any = None) -> Any:
        """Return all that the map says about each spectrum.

        Parameters
        ----------
        clusters : array, optional
            A label for each unit, as `dasksom.cluster` gives, to add the variable ``cluster``.

        Returns
        -------
        xarray.Dataset or list of them
            ``unit``, ``map_x``, ``map_y``, ``qe``, ``qe_percentile``, ``novel`` and, for a robust
            map, ``weight``; in the leading shape of `X` and with its coordinates. It is lazy unless
            `X` is in memory.
        """
        names = assignment.variable_names(self._trained)
        if clusters is not None:
            clusters, n_units = np.asarray(clusters), self._trained.grid.n_units
            is_numeric = clusters.shape == (n_units,) and clusters.dtype.kind in "biuf"
            if not is_numeric or (clusters % 1).any():
                raise DasksomError(
                    f"clusters needs one label for each of the {n_units} units: whole numbers, as "
                    "dasksom.cluster gives."
                )
            names, clusters = [*names, "cluster"], clusters.astype(np.int32)
        mapper = self._mapper(X, mask=mask, ivar=ivar)
        return in_memory_if_given_so(mapper.inputs, assignment.assign(mapper, names, clusters))

    def residuals(self, X: Any, *, mask: Any = None, ivar: Any = None) -> Any:
        """Return preprocessed spectra minus their prototypes, as `predict` does; or by layer."""
        mapper = self._mapper(X, mask=mask, ivar=ivar)
        scenes = assignment.residuals(mapper)
        layers = {
            name: as_given(X, mapper.inputs, [scene[name] for scene in scenes])
            for name in scenes[0]
        }
        return layers.get(UNLAYERED, layers)

    def most_novel(self, X: Any, n: int = 100, *, mask: Any = None, ivar: Any = None) -> xr.Dataset:
        """Find the `n` spectra that fit worst, in one streaming pass.

        Returns
        -------
        xarray.Dataset
            Over ``rank``, worst first: ``unit``, ``qe``, ``qe_percentile``, ``novel``, the
            preprocessed spectrum as ``measured``, and its ``residual``. The coordinates are those
            of `X`, such as sample names, with ``<dimension>_index`` and, for a list, ``scene``.
        """
        return novelty.most_novel(self._mapper(X, mask=mask, ivar=ivar), n)

    def summarize(
        self,
        X: Any,
        values: Any = None,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        ivar: Any = None,
    ) -> xr.Dataset:
        """Count the spectra on each unit and summarize their side values, in one streaming pass.

        Parameters
        ----------
        values : array, path, str or dict of them, optional
            A number or a label for each spectrum. NaN and None are left out.

        Returns
        -------
        xarray.Dataset
            Over ``unit``: ``hits`` and ``mean_qe``; for numbers ``mean`` and ``std``; for labels
            ``share`` over ``class``; for whole numbers both. With a dict, each name is a prefix.
        """
        inputs = self._inputs(X, sample_weight=sample_weight, mask=mask, ivar=ivar)
        return summaries.summarize(
            Mapper(self._trained, summaries.with_side_values(inputs, values), self._running())
        )

    def score(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        ivar: Any = None,
    ) -> float:
        """Return minus the mean quantization error of the usable spectra."""
        units = self.summarize(X, sample_weight=sample_weight, mask=mask, ivar=ivar)
        if not units["hits"].any():
            raise DasksomError(NOTHING_USABLE)
        return -float((units["hits"] * units["mean_qe"]).sum() / units["hits"].sum())

    @property
    def plot(self) -> "Plots":
        """The map's plots, such as ``som.plot.umatrix()``."""
        from dasksom.viz import Plots

        return Plots(self._trained, self._inputs, self._running())

    def save(self, path: PathLike) -> None:
        """Write the map as one checksummed file, which `dasksom.load` and xarray read."""
        file.save(self._trained, path)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Name the columns of `transform`."""
        return np.array(["map_x", "map_y"], object)

    def __str__(self) -> str:
        return summary(self._trained) if self.__sklearn_is_fitted__() else repr(self)

    def _inputs(self, X: Any, **aligned: Any) -> Inputs:
        return open_inputs(X, self.band_dim, is_layered=self._trained.recipe.is_layered, **aligned)

    def _mapper(self, X: Any, **aligned: Any) -> Mapper:
        return Mapper(self._trained, self._inputs(X, **aligned), self._running())


def trained_map_of(som: Any) -> TrainedMap:
    """Return the map of the argument `som` of a public function."""
    if not isinstance(som, SOM):
        raise DasksomError(
            f"som must be a fitted SOM, not a {type(som).__name__}. A supervised map has one as "
            "som_, and dasksom.load reads one from a file."
        )
    return som._trained
