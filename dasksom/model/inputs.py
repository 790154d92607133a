"""Everything that a call was given to read: scenes, their layers, and the arrays beside them."""

import math
import os
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksom.core.errors import DasksomError
from dasksom.engine.blocks import Scene
from dasksom.io.aligning import open_aligned
from dasksom.io.opening import is_scene_list, open_sources
from dasksom.io.request import Request
from dasksom.io.source import Source
from dasksom.model.settings import for_layer

UNLAYERED = ""
"""The name of the only layer of plain data."""

TARGET = "\0target"
"""The name of the layer that supervises a map."""

MASK, IVAR, SAMPLE_WEIGHT, POSITION = "mask", "ivar", "sample_weight", "position"

_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")  # as pandas infers them


@dataclass(frozen=True, eq=False)
class SceneSources:
    """One scene's layers, and by name what goes with its spectra."""

    layers: Mapping[str, Source]
    aligned: Mapping[str, Source] = field(default_factory=dict)

    @property
    def main(self) -> Source:
        """The first layer, whose dimensions and coordinates results take."""
        return next(iter(self.layers.values()))

    def for_engine(self) -> Scene:
        """Return the stored arrays, the widest spectra first. A layer's key is ``(name,)``."""
        by_width = sorted(
            self.layers.items(), key=lambda item: (item[0] == TARGET, -item[1].n_channels)
        )
        arrays: dict[Hashable, Any] = {(name,): source.data for name, source in by_width}
        return arrays | {name: source.data for name, source in self.aligned.items()}


@dataclass(frozen=True, eq=False)
class Inputs:
    """The opened scenes.

    Attributes
    ----------
    is_list : bool
        Whether the user gave a list or a glob, and so gets a list back.
    band_dim : str or int, optional
        As given for the first layer; a file of inverse variances is laid out alike.
    """

    scenes: tuple[SceneSources, ...]
    is_list: bool = False
    band_dim: str | int | None = None

    @property
    def n_rows(self) -> int:
        """The number of spectra, usable or not."""
        return sum(math.prod(scene.main.leading_shape) for scene in self.scenes)

    @property
    def has_ivar(self) -> bool:
        """Whether the values come with inverse variances."""
        return IVAR in self.scenes[0].aligned

    def with_aligned(self, name: str, value: Any) -> "Inputs":
        """Open values that go with the spectra: one entry for each scene, or a name in each."""
        if value is None:
            return self
        opened = self.open_for_each_scene(name, value)
        for source in opened:
            if name in (MASK, IVAR, SAMPLE_WEIGHT) and source.data.dtype.kind not in "biuf":
                raise DasksomError(
                    f"{name} must hold numbers, not values of type {source.data.dtype}."
                )
        pairs = zip(self.scenes, opened, strict=True)
        scenes = [replace(scene, aligned={**scene.aligned, name: own}) for scene, own in pairs]
        return replace(self, scenes=tuple(scenes))

    def open_for_each_scene(self, name: str, value: Any) -> list[Source]:
        """Open values that go with the spectra, without adding them."""
        is_name = isinstance(value, str | os.PathLike)
        values = [value] * len(self.scenes) if is_name or not self.is_list else value
        if not isinstance(values, list | tuple) or len(values) != len(self.scenes):
            raise DasksomError(
                f"{name} must be a list with one entry for each of the {len(self.scenes)} scenes."
            )
        request = Request(band_dim=self.band_dim)
        return [
            _open_beside(own, scene.main, name, request)
            for scene, own in zip(self.scenes, values, strict=True)
        ]

    def place_of(self, position: int) -> tuple[SceneSources, tuple[int, ...]]:
        """Return the scene and the index of the spectrum at a position in the whole data set."""
        for scene in self.scenes:
            if position < (size := math.prod(scene.main.leading_shape)):
                break
            position -= size
        return scene, tuple(map(int, np.unravel_index(position, scene.main.leading_shape)))


def open_inputs(
    X: Any, band_dim: Any = None, *, is_layered: bool = False, **aligned: Any
) -> Inputs:
    """Open `X` in any of its forms, and `mask`, `ivar`, `sample_weight` or other arrays beside it.

    Sources that are already open are taken as they are. With `is_layered`, a named array on its
    own is the layer of that name.
    """
    given = _layers_of(X, aligned.values(), is_layered)
    first_name, first = next(iter(given.items()))
    is_list = _are_sources(first) or is_scene_list(first)
    beside = _names_among(aligned.values(), is_list)
    opened = {
        name: _open(value, Request(band_dim=for_layer(band_dim, name), beside=beside))
        for name, value in given.items()
    }
    if isinstance(X, xr.Dataset):
        opened = {name: [replace(only, container=X)] for name, (only,) in opened.items()}
    if len({len(sources) for sources in opened.values()}) > 1:
        counts = ", ".join(f"{name!r} has {len(sources)}" for name, sources in opened.items())
        raise DasksomError(f"All layers need the same number of scenes, but {counts}.")
    scenes = [
        SceneSources(dict(zip(opened, own, strict=True)))
        for own in zip(*opened.values(), strict=True)
    ]
    for scene in scenes:
        _check_layers_align(scene.layers)
    inputs = Inputs(tuple(scenes), is_list, for_layer(band_dim, first_name))
    for name, value in aligned.items():
        inputs = inputs.with_aligned(name, value)
    return inputs


def _layers_of(X: Any, beside: Collection[Any], is_layered: bool) -> dict[str, Any]:
    if isinstance(X, xr.DataArray) and is_layered and X.name:
        return {str(X.name): X}
    if isinstance(X, xr.Dataset):
        X = X.drop_vars([name for name in X.data_vars if _is_among(X[name], beside)])
        # Variables with fewer dimensions, such as a mask or the wavelengths, are no layers.
        most = max((variable.ndim for variable in X.data_vars.values()), default=0)
        layers = {str(name): array for name, array in X.data_vars.items() if array.ndim == most}
        return layers if len(layers) > 1 or (layers and is_layered) else {UNLAYERED: X}
    if not isinstance(X, dict) or hasattr(X, "nnz"):  # one of SciPy's sparse formats is a dict
        return {UNLAYERED: X}
    if not X or UNLAYERED in X:
        raise DasksomError("A dict of layers needs at least one layer, and a name for each.")
    return {str(name): layer for name, layer in X.items()}


def _names_among(beside: Collection[Any], is_list: bool) -> tuple[str, ...]:
    """Return what may name an array in a scene's file: for all scenes, or in a list for each."""
    lists = (value if is_list and isinstance(value, list | tuple) else [value] for value in beside)
    return tuple(name for names in lists for name in names if isinstance(name, str))


def _is_among(array: xr.DataArray, beside: Collection[Any]) -> bool:
    """Tell whether a Dataset's variable that might pass for spectra is given for another use."""
    return array.ndim > 1 and any(
        own == array.name if isinstance(own, str) else getattr(own, "variable", 0) is array.variable
        for own in beside
    )


def _open_beside(value: Any, spectra: Source, name: str, request: Request) -> Source:
    if isinstance(value, Source):
        return value
    if isinstance(value, list | tuple):
        value = np.array(value, object)  # among text, a NaN would become the label "nan"
    source = open_aligned(value, spectra, per_channel=name == IVAR, what=name, request=request)
    if type(values := source.data) is not np.ndarray or values.dtype != object:
        return source
    # A None in a list, or a gap in a nullable column, makes objects of all numbers.
    known = values[is_known := ~pd.isna(values)]
    if pd.api.types.infer_dtype(known) not in _NUMBERS:
        return source
    known = np.array(known.tolist())
    numbers = np.zeros(values.shape, known.dtype)
    numbers[is_known] = known
    return replace(source, data=numbers if is_known.all() else np.ma.array(numbers, mask=~is_known))


def _are_sources(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Source)


def _open(value: Any, request: Request) -> list[Source]:
    if isinstance(value, Source):
        return [value]
    return list(value) if _are_sources(value) else open_sources(value, request)


def _check_layers_align(layers: Mapping[str, Source]) -> None:
    (first_name, first), *others = layers.items()
    for name, other in others:
        ours, theirs = first.dims[:-1], other.dims[:-1]
        indexed = set(ours) & set(first.coords.indexes) & set(other.coords.indexes)
        if other.leading_shape != first.leading_shape:
            difference = f"their leading shapes are {first.leading_shape} and {other.leading_shape}"
        elif ours != theirs and sorted(ours) == sorted(theirs):
            difference = f"their leading dimensions are {ours} and {theirs}"
        elif any(
            not first.coords.indexes[dim].equals(other.coords.indexes[dim]) for dim in indexed
        ):
            difference = "their samples are labelled or ordered differently"
        else:
            continue
        raise DasksomError(
            f"The layers {first_name!r} and {name!r} do not line up: {difference}. Reindex one "
            "like the other, with NaN for the samples that it lacks."
        )
