"""From `y` in any of its forms to a lazy layer of numbers, with NaN where it is unlabelled."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.base import compute
from dask.delayed import delayed
from numpy.typing import NDArray

from dasksom.core.arrays import Flags
from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.engine.blocks import lay_out
from dasksom.io.lazy import lazy_stored
from dasksom.io.source import Source
from dasksom.model.inputs import TARGET, Inputs

MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Targets:
    """The opened `y`.

    Attributes
    ----------
    columns : sequence
        For each target, its source in each scene.
    unlabelled : object
        A value that stands for no label, as NaN, None, no-data and empty text do.
    names : list or None
        Of the targets, if `y` has an axis of them.
    classes : numpy.ndarray or None
        The labels that get a channel each; None for numbers.
    """

    columns: Sequence[Sequence[Source]]
    unlabelled: Any
    names: list[Hashable] | None = None
    classes: NDArray[Any] | None = None

    @classmethod
    def of_labels(cls, inputs: Inputs, y: Any, unlabelled: Any, classes: Any = None) -> Self:
        """Open one label for each spectrum, and read them once unless the classes are known."""
        sources = inputs.open_for_each_scene("y", _required(y))
        classes = _find_classes(sources, unlabelled) if classes is None else classes
        return cls([sources], unlabelled, classes=classes)

    @classmethod
    def of_numbers(cls, inputs: Inputs, y: Any, unlabelled: Any) -> Self:
        """Open one number for each spectrum, or several."""
        several = _by_target(inputs, _required(y))
        given = [y] if several is None else several.values()
        columns = [inputs.open_for_each_scene("y", column) for column in given]
        return cls(columns, unlabelled, None if several is None else list(several))

    @property
    def width(self) -> int:
        """The number of channels in the layer."""
        return len(self.columns if self.classes is None else self.classes)

    def layers(self, inputs: Inputs) -> list[Source]:
        """Return each scene's layer, which is made a block at a time as the spectra are read."""
        shapes = [(*scene.main.leading_shape, self.width) for scene in inputs.scenes]
        sized = [Source(np.broadcast_to(0.0, shape), ()) for shape in shapes]
        layouts = lay_out([scene.for_engine() for scene in with_layer(inputs, sized).scenes])
        layers = []
        for layout, sources in zip(layouts, zip(*self.columns, strict=True), strict=True):
            channels = [self._encoded(source, layout.chunks) for source in sources]
            layers.append(Source(da.concatenate(channels, -1), (*sources[0].dims, "target")))
        return layers

    def _encoded(self, source: Source, chunks: tuple[tuple[int, ...], ...]) -> da.Array:
        encode = _numbers if self.classes is None else partial(_one_hot, classes=self.classes)
        encoded: da.Array = da.map_blocks(
            partial(encode, encoding=source.encoding, unlabelled=self.unlabelled),
            lazy_stored(source.data).rechunk(chunks, method="tasks"),
            chunks=(*chunks, (self.width // len(self.columns),)),
            new_axis=len(chunks),
            meta=np.empty((0,) * (len(chunks) + 1), float if self.classes is None else np.float32),
        )
        return encoded


def with_layer(inputs: Inputs, targets: Sequence[Source]) -> Inputs:
    """Add each scene's targets as its last layer."""
    pairs = zip(inputs.scenes, targets, strict=True)
    scenes = [replace(scene, layers={**scene.layers, TARGET: own}) for scene, own in pairs]
    return replace(inputs, scenes=tuple(scenes))


def _required(y: Any) -> Any:
    if y is None:
        raise DasksomError("A supervised map requires y to be passed, but the target y is None.")
    return y


def _by_target(inputs: Inputs, y: Any) -> dict[Hashable, Any] | None:
    """Split `y` if it is a table, a list of names, or has one axis more than the scenes."""
    is_list = isinstance(y, list | tuple) and len(y) > 0
    if isinstance(y, Mapping | pd.DataFrame):
        return dict(y.items())
    if is_list and not inputs.is_list and all(isinstance(name, str) for name in y):
        return {name: name for name in y}
    scenes, leading = y if is_list and inputs.is_list else [y], inputs.scenes[0].main.dims[:-1]
    if isinstance(scenes[0], str | os.PathLike):
        return None
    arrays = [_targets_last(scene, leading) for scene in scenes]
    if arrays[0].ndim != len(leading) + 1:
        return None
    first = arrays[0]
    is_labelled = isinstance(first, xr.DataArray)
    names = first[first.dims[-1]].to_numpy().tolist() if is_labelled else range(first.shape[-1])
    return {
        name: [array[..., place] for array in arrays] if inputs.is_list else first[..., place]
        for place, name in enumerate(names)
    }


def _targets_last(y: Any, leading: Sequence[str]) -> Any:
    if isinstance(y, xr.DataArray):
        return y.transpose(*leading, ..., missing_dims="ignore")
    return da.asarray(y) if hasattr(y, "chunks") else np.asanyarray(y)


def _labelled(
    stored: NDArray[Any], encoding: Encoding, unlabelled: Any
) -> tuple[NDArray[Any], Flags]:
    """Return the values that are labels, and flag where they stand."""
    values = np.ma.getdata(encoding.decode(stored) if encoding.rescales else stored)
    if values.dtype.kind in "biuf":
        is_known = ~encoding.missing(stored)
    else:
        is_known = ~(pd.isna(values) | np.ma.getmaskarray(stored))
        is_known[is_known] = values[is_known] != ""
    if unlabelled is not None:
        is_known[is_known] = values[is_known] != unlabelled
    return values[is_known], is_known


def _numbers(stored: NDArray[Any], encoding: Encoding, unlabelled: Any) -> NDArray[Any]:
    values, is_known = _labelled(stored, encoding, unlabelled)
    numbers = np.full((*stored.shape, 1), np.nan)
    try:
        numbers[is_known, 0] = values
    except (TypeError, ValueError) as error:
        raise DasksomError(
            f"y must hold numbers ({error}). For classes, use SOMClassifier."
        ) from None
    return numbers


def _one_hot(
    stored: NDArray[Any], encoding: Encoding, unlabelled: Any, classes: NDArray[Any]
) -> NDArray[Any]:
    values, is_known = _labelled(stored, encoding, unlabelled)
    channels = np.full((*stored.shape, len(classes)), np.nan, np.float32)
    channels[is_known] = pd.Index(classes).get_indexer(values)[:, None] == np.arange(len(classes))
    return channels


def _distinct(stored: NDArray[Any], encoding: Encoding, unlabelled: Any) -> NDArray[Any]:
    return np.asarray(pd.unique(_labelled(stored, encoding, unlabelled)[0])[: MAX_CLASSES + 1])


def _find_classes(sources: Sequence[Source], unlabelled: Any) -> NDArray[Any]:
    blocks = [
        delayed(_distinct)(block, source.encoding, unlabelled)
        for source in sources
        for block in lazy_stored(source.data).to_delayed().flat
    ]
    labels = pd.unique(np.concatenate(compute(*blocks)))
    if len({isinstance(label, str) for label in labels}) > 1:
        raise DasksomError("y mixes text and numbers. If one value means no label, set unlabelled.")
    classes = np.unique(labels.tolist() if labels.dtype == object else labels)
    if not len(classes):
        raise DasksomError("y has no labelled spectrum.")
    if len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and (classes % 1).any()):
        raise DasksomError(
            f"Unknown label type: y is continuous, or has more than {MAX_CLASSES} classes. "
            "For amounts, use SOMRegressor."
        )
    return classes
