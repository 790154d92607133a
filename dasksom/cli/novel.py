"""The spectra that fit worst, each with the channels that make it so."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from dasksom.cli.console import columns
from dasksom.core.arrays import Doubles
from dasksom.io.source import Source
from dasksom.model.recipe import Layer
from dasksom.model.trained import TrainedMap

_N_FEATURES = 3
_FIGURES = ("unit", "qe", "qe_percentile", "novel")
_MOST_LABELS = 3


def describe_worst(
    worst: xr.Dataset, trained: TrainedMap, scenes: Sequence[Source]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Turn the result of `SOM.most_novel` into records for programs and lines for people."""
    records = []
    for rank in range(worst.sizes["rank"]):
        one = worst.isel(rank=rank)
        place = {str(name): one[name].to_numpy()[()] for name in one.coords if not one[name].ndim}
        scene = scenes[int(place.pop("scene")) if len(scenes) > 1 else 0]
        index = {dim: int(place.pop(f"{dim}_index")) for dim in scene.dims[:-1]}
        records.append(
            {
                "input": scene.name,
                "index": index,
                "labels": {
                    name: label for name, label in place.items() if label != index.get(name)
                },
                **{name: one[name].item() for name in _FIGURES},
                "channels": _telling_channels(one, trained),
            }
        )
    header = ("spectrum", "unit", "error", "novel", "above (+) or below (-) its prototype at")
    rows = [_row(record, with_input=len(scenes) > 1) for record in records]
    return records, ["Worst fits", *columns([header, *rows])]


def _telling_channels(one: xr.Dataset, trained: TrainedMap) -> list[dict[str, Any]]:
    """Return the peaks of the residual that add most to the error."""
    peaks = []
    for layer, span in zip(trained.recipe.layers, trained.recipe.spans.values(), strict=True):
        if (name := f"{layer.name}_residual".removeprefix("_")) not in one:
            continue
        residual, channels = one[name].to_numpy()[layer.kept], layer.channels.subset(layer.kept)
        parts = np.nan_to_num(residual / trained.space.scale[span])
        for peak, squares in _peaks(parts, layer):
            facts = {"layer": layer.name} if layer.name else {}
            facts |= {"channel": np.asarray(channels.labels)[peak].item(), "units": channels.units}
            peaks.append((squares, {**facts, "residual": residual[peak]}))
    return [facts for _, facts in sorted(peaks, key=lambda peak: -peak[0])[:_N_FEATURES]]


def _peaks(parts: Doubles, layer: Layer) -> list[tuple[int, float]]:
    """Return each feature's strongest channel and its squares; neighbours of one sign are one."""
    changes = np.flatnonzero(np.diff(np.sign(parts))) + 1
    starts = np.arange(1, len(parts)) if layer.channels.are_named else changes
    features = np.split(np.arange(len(parts)), starts)
    return [
        (own[np.abs(parts[own]).argmax()], float(parts[own] @ parts[own]))
        for own in features
        if parts[own].any()
    ]


def _row(record: dict[str, Any], *, with_input: bool) -> tuple[str, ...]:
    names = [label for label in record["labels"].values() if isinstance(label, str)]
    place = [
        *[record["input"]] * with_input,
        *(f"{dim}={at}" for dim, at in record["index"].items()),
        *names[:_MOST_LABELS],
    ]
    features = [
        " ".join(
            [
                *[peak.get("layer", "")],
                f"{at:g}" if isinstance(at := peak["channel"], float) else at,
                f"{peak['units']} ({'+' if peak['residual'] > 0 else '-'})".lstrip(),
            ]
        ).lstrip()
        for peak in record["channels"]
    ]
    verdict = "yes" if record["novel"] else "no"
    return " ".join(place), str(record["unit"]), f"{record['qe']:.4g}", verdict, ", ".join(features)
