"""The model file: NetCDF 3, which xarray reads unaided, with a checksum of all its bytes."""

import hashlib
import io
import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid
from dasksom.core.version import __version__
from dasksom.io.atomic import PathLike, replacing_file
from dasksom.io.location import StorageOptions, absolute, display_name, open_file, suffix_of
from dasksom.model.channels import Channels
from dasksom.model.recipe import Layer, Recipe
from dasksom.model.settings import Settings
from dasksom.model.space import Space
from dasksom.model.trained import History, Quality, TrainedMap

FORMAT_VERSION = 1

# The file's first attribute. The digest is that of the file with zeros in its place.
_STAMP = re.compile(rb"dasksom model, format (\d+), sha256 ([0-9a-f]{64})")
_BLANK_DIGEST = "0" * 64
_HEAD_BYTES = 2**16
_SPACE_ARRAYS = [field.name for field in fields(Space)]
_QUALITY_FIGURES = ("quantization_error", "topographic_error", "cutoff", "median_qe", "mad_qe")


def save(trained: TrainedMap, path: PathLike) -> None:
    """Write a map, replacing any file at `path` in one step."""
    content = bytearray(_to_dataset(trained).to_netcdf(engine="scipy"))
    start = content.index(_BLANK_DIGEST.encode())
    content[start : start + 64] = hashlib.sha256(content).hexdigest().encode()
    with replacing_file(path) as draft:
        draft.write_bytes(content)


def is_model(path: PathLike) -> bool:
    """Tell whether a path or URL is named as a model, or a local file is or once was one."""
    if suffix_of(place := absolute(path)) == ".som":
        return True
    if not Path(place).is_file():
        return False
    with Path(place).open("rb") as file:
        return _STAMP.search(file.read(_HEAD_BYTES)) is not None


def load(path: PathLike, storage_options: StorageOptions = None) -> TrainedMap:
    """Read a map, after checking that the file is whole."""
    name = display_name(absolute(path))
    with open_file(absolute(path), storage_options) as file:
        if not (stamp := _STAMP.search(head := file.read(_HEAD_BYTES))):
            raise DasksomError(f"{name} is not a dasksom model, or its start is damaged.")
        content = (
            head[: stamp.start(2)] + _BLANK_DIGEST.encode() + head[stamp.end(2) :] + file.read()
        )
    if int(stamp[1]) > FORMAT_VERSION:
        raise DasksomError(
            f"{name} has model format {int(stamp[1])}, which is newer than dasksom {__version__} "
            f"reads (format {FORMAT_VERSION}). Upgrade dasksom."
        )
    if hashlib.sha256(content).hexdigest().encode() != stamp[2]:
        raise DasksomError(
            f"{name} is truncated or damaged: its checksum does not match. Copy or train it again."
        )
    return _from_dataset(
        xr.load_dataset(
            io.BytesIO(content), engine="scipy", decode_times=False, decode_timedelta=False
        )
    )


def _to_dataset(trained: TrainedMap) -> xr.Dataset:
    recipe, quality, history = trained.recipe, trained.quality, trained.history
    dataset = trained.units()
    dataset["count"] = dataset["count"].astype(float)  # NetCDF 3 has no 64-bit integers
    dataset["qe_quantiles"] = "quantile", quality.qe_quantiles
    if len(history.qe):  # nor dimensions of length 0
        dataset.update(trained.epochs())
    by_channel: dict[str, tuple[Doubles, tuple[str, ...]]]
    by_channel = {name: (getattr(trained.space, name), ()) for name in _SPACE_ARRAYS}
    by_channel["codebook"] = trained.prototypes, ("unit",)
    if history.prototypes is not None and len(history.qe):
        by_channel["prototypes"] = history.prototypes, ("epoch", "unit")
    for name, (values, dims) in by_channel.items():
        for suffix, array in zip(
            _suffixes(len(recipe.layers)), recipe.labelled(values, *dims).values(), strict=True
        ):
            dataset[name + suffix] = array.rename({array.dims[-1]: f"band{suffix}"})
    settings = trained.settings.as_dict()
    if not isinstance(settings["init"], str):
        dataset["init"], settings["init"] = (("unit", "init_band"), settings["init"]), None
    layers = [
        {
            "name": layer.name,
            "dim": layer.channels.dim,
            "preprocess": layer.preprocess,
            "nodata": layer.nodata,
        }
        for layer in recipe.layers
    ]
    description = {
        "layers": layers,
        "uses_ivar": recipe.uses_ivar,
        "n_novel": quality.n_novel,
        "skipped": dict(quality.skipped),
        "notes": trained.notes,
    }
    dataset.attrs = {
        "format": f"dasksom model, format {FORMAT_VERSION}, sha256 {_BLANK_DIGEST}",
        "dasksom_version": trained.version,
        "xdim": trained.grid.xdim,
        "ydim": trained.grid.ydim,
        **{name: np.float64(getattr(quality, name)) for name in _QUALITY_FIGURES},
        "settings": json.dumps(settings),
        "description": json.dumps(description),
    }
    return dataset


def _from_dataset(dataset: xr.Dataset) -> TrainedMap:
    attrs = dataset.attrs
    parameters, description = json.loads(attrs["settings"]), json.loads(attrs["description"])
    settings = Settings.checked(
        parameters | {"init": parameters["init"] or dataset["init"].to_numpy()}
    )
    suffixes = _suffixes(len(description["layers"]))
    layers = [
        _layer(dataset[f"center{suffix}"], facts)
        for suffix, facts in zip(suffixes, description["layers"], strict=True)
    ]

    def by_channel(name: str) -> Any:
        parts = zip(suffixes, layers, strict=True)
        return np.concatenate(
            [dataset[name + suffix].to_numpy().compress(layer.kept, -1) for suffix, layer in parts],
            -1,
        )

    curves = (
        dataset[name].to_numpy() if name in dataset else np.empty(0)
        for name in ("radius", "qe", "change")
    )
    recorded = by_channel("prototypes") if f"prototypes{suffixes[0]}" in dataset else None
    quality = Quality(
        count=dataset["count"].to_numpy().astype(np.int64),
        mean_qe=dataset["mean_qe"].to_numpy(),
        qe_quantiles=dataset["qe_quantiles"].to_numpy(),
        n_novel=description["n_novel"],
        skipped=description["skipped"],
        **{name: float(attrs[name]) for name in _QUALITY_FIGURES},
    )
    return TrainedMap(
        settings=settings,
        grid=Grid(int(attrs["xdim"]), int(attrs["ydim"]), settings.topology, settings.toroidal),
        recipe=Recipe(
            tuple(layers), settings.max_missing, settings.skip_flat, description["uses_ivar"]
        ),
        space=Space(*map(by_channel, _SPACE_ARRAYS)),
        prototypes=by_channel("codebook"),
        history=History(*curves, prototypes=recorded),  # type: ignore[misc]
        quality=quality,
        notes=tuple(description["notes"]),
        version=attrs["dasksom_version"],
    )


def _suffixes(n_layers: int) -> list[str]:
    return [f"_{number}" for number in range(n_layers)] if n_layers > 1 else [""]


def _layer(center: xr.DataArray, facts: dict[str, Any]) -> Layer:
    channels = Channels.labelled_by(
        facts["dim"], center.size, center.coords[center.dims[0]] if center.coords else None
    )
    kept = center.notnull().to_numpy()
    return Layer(facts["name"], channels, kept, tuple(facts["preprocess"]), tuple(facts["nodata"]))
