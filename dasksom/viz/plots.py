"""The plots of a fitted map, as ``som.plot`` offers them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.summaries import summarize
from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.io.source import Source
from dasksom.model.inputs import Inputs
from dasksom.model.running import Running
from dasksom.model.trained import TrainedMap
from dasksom.viz import codebook, figures, fingerprint, lattice, naming, scene, training
from dasksom.viz.clusters import as_clusters, draw_clusters, optional_clusters
from dasksom.viz.layers import unit_layers
from dasksom.viz.mapping import draw_mapping

_MAX_SINGLE_SPECTRA = 12


@dataclass(frozen=True, eq=False, repr=False)
class Plots:
    """Each plot returns its matplotlib Axes, or an array of them if it has several panels.

    All take ``ax=``, with one Axes for each panel. Those that show the map take ``clusters=`` to
    lay borders over it: the result of `dasksom.cluster`, a number of clusters, or "auto".
    `X`, `mask` and `ivar` are as for `SOM.predict`, and are read a block at a time.
    """

    _trained: TrainedMap
    _open: Callable[..., Inputs]
    _running: Running

    def counts(self, *, clusters: Any = None, ax: Axes | None = None) -> Axes:
        """Show how many training spectra each unit has, leaving empty units blank."""
        return self._layer("counts", clusters, ax)

    def umatrix(self, *, clusters: Any = None, ax: Axes | None = None) -> Axes:
        """Show each prototype's mean distance to its neighbours: ridges part groups of spectra."""
        return self._layer("umatrix", clusters, ax)

    def quality(self, *, clusters: Any = None, ax: Axes | None = None) -> Axes:
        """Show the mean quantization error of each unit's training spectra."""
        return self._layer("quality", clusters, ax)

    def clusters(self, clusters: Any = "auto", *, ax: Axes | None = None) -> Axes:
        """Show clusters of units: the result of `dasksom.cluster`, a number of them, or "auto"."""
        found = as_clusters(self._trained, "auto" if clusters is None else clusters)
        return draw_clusters(self._trained, found, ax)

    def components(
        self,
        channels: Any = None,
        *,
        layer: str | None = None,
        clusters: Any = None,
        ax: Any = None,
    ) -> Any:
        """Show the prototypes' values in some channels, one panel each.

        Parameters
        ----------
        channels : number, str or sequence of them, optional
            Wavelengths, for each of which the nearest channel in use is shown, or variables' names.
            By default six channels that vary much and in different ways.
        layer : str, optional
            The layer in which to look.
        """
        return self._bordered(
            clusters, lambda: codebook.draw_components(self._trained, channels, layer, ax)
        )

    def prototypes(
        self,
        units: Any = None,
        *,
        layer: str | None = None,
        centered: bool | None = None,
        ax: Any = None,
    ) -> Any:
        """Show prototypes as spectra, in one panel for each layer.

        Parameters
        ----------
        units : int or sequence of int, optional
            By default six occupied units that differ most.
        layer : str, optional
            The only layer to show.
        centered : bool, optional
            Whether to show the differences from the training spectra's mean. By default only
            named variables are, whose own levels would hide how the units differ.
        """
        return figures.one_or_all(
            codebook.draw_prototypes(self._trained, units, layer, centered, ax)
        )

    def history(self, *, ax: Any = None) -> Any:
        """Show the error, the movement and the radius by epoch, and recorded prototypes' paths."""
        return figures.one_or_all(training.draw_history(self._trained, ax))

    def errors(
        self, X: Any = None, *, mask: Any = None, ivar: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Show the histogram of the training spectra's errors with the cut-off, and that of `X`."""
        mapper = None if X is None else self._mapper(self._open(X, mask=mask, ivar=ivar))
        return training.draw_errors(self._trained, mapper, ax)

    def mapping(
        self,
        X: Any,
        values: Any = None,
        *,
        categorical: bool | None = None,
        novel: bool = True,
        max_points: int = 5000,
        mask: Any = None,
        ivar: Any = None,
        clusters: Any = None,
        ax: Axes | None = None,
    ) -> Any:
        """Show spectra as dots inside their units, with the best fit in the middle.

        Parameters
        ----------
        values : array, path or str, optional
            A class or a number for each spectrum, or the name of a side column, to colour by.
        categorical : bool, optional
            Whether `values` are classes. By default text is, and up to 20 different whole numbers.
        novel : bool
            Whether to ring the spectra whose error is above the cut-off.
        max_points : int
            Beyond this many spectra, show each unit's class shares, mean value or hits, and ring
            the units where most spectra are novel.
        """
        mapper = self._mapper(self._open(X, mask=mask, ivar=ivar, values=values))
        name = _name_of(values)
        return self._bordered(
            clusters, lambda: [draw_mapping(mapper, name, categorical, novel, max_points, ax)]
        )

    def image(
        self,
        X: Any,
        show: str | None = None,
        *,
        clusters: Any = None,
        stability: Any = None,
        max_pixels: int = 1_000_000,
        mask: Any = None,
        ivar: Any = None,
        ax: Any = None,
    ) -> Any:
        """Show each scene as an image, leaving skipped pixels blank.

        Parameters
        ----------
        show : {"units", "clusters", "qe", "novelty", "stability"}, optional
            By default the stability or the clusters if they are given, and else the units, which
            have similar colours where they are neighbours.
        stability : xarray.Dataset, optional
            The result of `dasksom.stability` for the same `X`.
        max_pixels : int
            Larger scenes are shown with a stride.
        """
        if show is None:
            show = "units" if clusters is None else "clusters"
            show = show if stability is None else "stability"
        if show not in scene.TITLES:
            raise DasksomError(f"show must be one of {', '.join(scene.TITLES)}, not {show!r}.")
        if show == "clusters" and clusters is None:
            clusters = "auto"
        found = optional_clusters(self._trained, clusters)
        mapper = self._mapper(self._open(X, mask=mask, ivar=ivar))
        return figures.one_or_all(scene.draw_image(mapper, show, found, stability, max_pixels, ax))

    def fingerprint(
        self,
        X: Any,
        groups: Any = None,
        *,
        samples: Sequence[Any] | None = None,
        mask: Any = None,
        ivar: Any = None,
        clusters: Any = None,
        ax: Any = None,
    ) -> Any:
        """Show single spectra's similarity to every unit, or groups' hits, side by side.

        Similarity is q / (q + distance), with q the map's mean quantization error. Up to 12 spectra
        are shown singly. Of more, each scene is one group unless `groups` or `samples` is given.

        Parameters
        ----------
        groups : array, path or str, optional
            A label for each spectrum, or the name of a side column.
        samples : sequence, optional
            The spectra to show singly: names, row numbers, or (y, x) pairs in an image.
        """
        if groups is not None and samples is not None:
            raise DasksomError("Give groups or samples, not both.")
        inputs = self._open(_as_table(X), mask=mask, ivar=_as_table(ivar), values=groups)
        if samples is not None:
            chosen = [samples] if isinstance(samples, str | int | np.integer) else samples
            positions = np.array([naming.position_of(inputs, sample) for sample in chosen], int)
        elif groups is None and inputs.n_rows <= _MAX_SINGLE_SPECTRA:
            positions = np.arange(inputs.n_rows)
        else:
            hits, names = self._scene_hits(inputs) if groups is None else self._group_hits(inputs)
            grid = self._trained.grid
            return self._bordered(clusters, lambda: fingerprint.draw_hits(grid, hits, names, ax))
        return self._bordered(
            clusters, lambda: fingerprint.draw_similarities(self._mapper(inputs), positions, ax)
        )

    def _scene_hits(self, inputs: Inputs) -> tuple[Doubles, list[str]]:
        hits = [summarize(self._mapper(Inputs((one,))))["hits"] for one in inputs.scenes]
        return np.array(hits), [name or "All spectra" for name in naming.scene_names(inputs)]

    def _group_hits(self, inputs: Inputs) -> tuple[Doubles, list[str]]:
        summary = summarize(self._mapper(inputs))
        if "share" not in summary:
            raise DasksomError("groups must be labels: text, or a few different whole numbers.")
        hits = (summary["share"].fillna(0) * summary["n_values"]).round().transpose("class", "unit")
        return hits.to_numpy(), [str(label) for label in summary["class"].to_numpy()]

    def _mapper(self, inputs: Inputs) -> Mapper:
        return Mapper(self._trained, inputs, self._running)

    def _layer(self, name: str, clusters: Any, ax: Axes | None) -> Axes:
        grid, found = self._trained.grid, optional_clusters(self._trained, clusters)
        (ax,) = figures.shaped_panels(1, lattice.aspect(grid), ax)
        unit_layers(self._trained)[name].draw(ax, grid)
        lattice.draw_borders(ax, grid, found and found.codes)
        return ax

    def _bordered(self, clusters: Any, draw: Callable[[], list[Axes]]) -> Any:
        """Check the clusters before a figure is opened, then draw and lay their borders on top."""
        found, panels = optional_clusters(self._trained, clusters), draw()
        for panel in panels:
            lattice.draw_borders(panel, self._trained.grid, found and found.codes)
        return figures.one_or_all(panels)


def _as_table(spectra: Any) -> Any:
    """Make a single spectrum a table of one row."""
    if isinstance(spectra, dict):
        return {name: _as_table(layer) for name, layer in spectra.items()}
    if isinstance(spectra, list) and spectra and isinstance(spectra[0], Real):
        return [spectra]
    if getattr(spectra, "ndim", None) != 1:
        return spectra
    if isinstance(spectra, xr.DataArray):
        return spectra.expand_dims("spectrum")
    return spectra.to_frame().T if isinstance(spectra, pd.Series) else spectra[None]


def _name_of(values: Any) -> str:
    """Name side values for a legend. A Dask array's name is only a token."""
    if isinstance(values, list) and values and isinstance(values[0], Source):
        values = values[0]
    name = values.name if isinstance(values, xr.DataArray | pd.Series | Source) else values
    return figures.plain(name) if isinstance(name, str) else ""
