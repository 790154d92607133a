"""Scenes and spectra in words."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr

from dasksom.core.arrays import Integers
from dasksom.core.errors import DasksomError
from dasksom.io.location import display_name
from dasksom.io.source import Source
from dasksom.model.inputs import Inputs


def shortened(text: object, limit: int) -> str:
    """Return users' text without the credentials of any URL in it, cut in the middle if long."""
    words = re.sub(r"\w+://\S+", lambda url: display_name(url[0]), str(text))
    return words if len(words) <= limit else f"{words[: limit // 2]}…{words[1 - limit // 2 :]}"


def scene_names(inputs: Inputs) -> list[str]:
    """Name each scene by its file, without the folders, or else by its place in the list."""
    sources = [scene.main for scene in inputs.scenes]
    names = ["" if one.name.startswith("the ") else PurePath(one.name).name for one in sources]
    if len(names) == 1 or (all(names) and len(set(names)) == len(names)):
        return names
    return [f"scene {number}{f': {name}' if name else ''}" for number, name in enumerate(names)]


def sample_names(source: Source, rows: Integers) -> list[str]:
    """Name some spectra of a scene, given by their flat indexes: as the file does, or by place."""
    if (labels := _labels(source)) is not None:
        return [str(label) for label in labels[rows].to_numpy()]
    indexes = zip(*np.unravel_index(rows, source.leading_shape), strict=True)
    return [
        ", ".join(f"{dim} {at}" for dim, at in zip(source.dims, index, strict=False))
        for index in indexes
    ]


def spectrum_names(inputs: Inputs, positions: Integers) -> list[str]:
    """Name a few spectra, given by their places in the whole data set."""
    scenes, names = scene_names(inputs), []
    for position in positions:
        scene, index = inputs.place_of(int(position))
        row = np.ravel_multi_index(index, scene.main.leading_shape)
        before = f"{scenes[inputs.scenes.index(scene)]}, " if len(scenes) > 1 else ""
        names.append(before + sample_names(scene.main, np.array([row]))[0])
    return names


def position_of(inputs: Inputs, sample: Any) -> int:
    """Find a spectrum of the only scene by its name, or by its index along each leading axis."""
    if len(inputs.scenes) > 1:
        raise DasksomError("samples= picks spectra from one scene, but X is a list of several.")
    source = inputs.scenes[0].main
    if isinstance(sample, str):
        labels = _labels(source)
        found: Any = (
            [] if labels is None else np.flatnonzero(labels.to_numpy().astype(str) == sample)
        )
        if len(found) != 1:
            raise DasksomError(f"{source.name} has {len(found)} samples named {sample!r}, not 1.")
        return int(found[0])
    try:
        return int(np.ravel_multi_index(tuple(np.atleast_1d(sample)), source.leading_shape))
    except (TypeError, ValueError):
        raise DasksomError(
            f"The sample {sample!r} is no name, and no index into the shape {source.leading_shape}."
        ) from None


def _labels(source: Source) -> xr.Variable | None:
    """Return a table's index or, failing that, its first column of text."""
    dims, variables = source.dims[:-1], source.coords.variables
    columns = {name: one for name, one in variables.items() if one.dims == dims and len(dims) == 1}
    texts = (column for column in columns.values() if column.dtype.kind in "OUT")
    return columns.get(dims[0], next(texts, None))
