"""For each unit: how many spectra land on it, and what their side values are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from dasksom.analysis.mapper import Mapper
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.spread import Spread
from dasksom.engine.sweep import Together
from dasksom.model.inputs import SAMPLE_WEIGHT, Inputs
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.variables import described
from dasksom.training.weighting import Weigh

MAX_CLASSES = 1000

_PREFIX = "values"


class _Column(NamedTuple):
    """One side value: as numbers, as classes, or as both where it holds whole numbers."""

    spread: Spread | None
    classes: dict[Any, Doubles] | None

    def plus(self, other: "_Column") -> "_Column":
        spread = self.spread and other.spread and self.spread.plus(other.spread)
        if self.classes is None or other.classes is None:
            return _Column(spread, None)
        labels = self.classes.keys() | other.classes.keys()
        ours, theirs = Counter(self.classes), Counter(other.classes)
        joined: Any = {label: ours[label] + theirs[label] for label in labels}
        return _Column(spread, joined if len(labels) <= MAX_CLASSES else None)


@dataclass(frozen=True, eq=False)
class _Summarize:
    placer: Placer
    n_units: int
    kinds: Mapping[str, str]  # NumPy's kind of each column's stored type

    def start(self) -> dict[str, _Column]:
        nothing = np.empty(0, np.int64)
        return {
            name: self._column(kind, nothing, nothing, np.empty(0))
            for name, kind in self.kinds.items()
        }

    def add(self, partial: dict[str, _Column], prepared: Prepared) -> dict[str, _Column]:
        rows, units, errors = self.placer.usable(prepared)
        weights = prepared.weights(rows)
        own = {
            name: self._column(
                kind, units[:, 0], errors if name == "qe" else prepared.aligned[name][rows], weights
            )
            for name, kind in self.kinds.items()
        }
        return self.merge([partial, own])

    def merge(self, partials: Sequence[dict[str, _Column]]) -> dict[str, _Column]:
        return {
            name: reduce(_Column.plus, (partial[name] for partial in partials))
            for name in self.kinds
        }

    def _column(
        self, kind: str, units: Integers, values: NDArray[Any], weights: Doubles
    ) -> _Column:
        known = ~pd.isna(values)
        units, values, weights = units[known], values[known], weights[known]
        spread = (
            Spread.of(units, values.astype(float), weights, self.n_units)
            if kind in "biuf"
            else None
        )
        if kind == "f":
            return _Column(spread, None)
        if values.dtype.kind == "f":  # only in order to hold NaN
            values = values.astype(bool if kind == "b" else np.int64)
        codes, labels = pd.factorize(values)
        if len(labels) > MAX_CLASSES:
            return _Column(spread, None)
        counts = np.bincount(codes * self.n_units + units, weights, len(labels) * self.n_units)
        return _Column(spread, dict(zip(labels, counts.reshape(-1, self.n_units), strict=True)))


def with_side_values(inputs: Inputs, values: Any) -> Inputs:
    """Open the side values for `summarize`: one array, or several in a dict, frame or Dataset."""
    if not isinstance(values, Mapping | pd.DataFrame):
        return inputs.with_aligned(_PREFIX, values)
    for name, column in values.items():
        inputs = inputs.with_aligned(f"{_PREFIX} {name}", column)
    return inputs


def summarize(mapper: Mapper) -> xr.Dataset:
    """Return the hits and the mean error of each unit, and a summary of each side value."""
    n_units, aligned = mapper.trained.grid.n_units, mapper.inputs.scenes[0].aligned
    kinds = {name: _kind(mapper.inputs, name) for name in aligned if name.startswith(_PREFIX)}
    sweeps = Together([_Summarize(mapper.placer, n_units, {"qe": "f", **kinds}), Weigh()])
    columns, weights = mapper.reduce(sweeps, "summarizing")
    errors = columns.pop("qe").spread
    hits = errors.weight if SAMPLE_WEIGHT in aligned else errors.weight.astype(np.int64)
    result = described(
        {"hits": hits, "mean_qe": errors.means()}, ("unit",), {"unit": np.arange(n_units)}
    )
    for name, column in columns.items():
        own = _as_dataset(name, column, n_units, weights.one_repeat)
        prefix = name.removeprefix(_PREFIX)[1:]
        result.update(
            own.rename({key: f"{prefix}_{key}" for key in own.variables}) if prefix else own
        )
    return result


def _kind(inputs: Inputs, name: str) -> str:
    """Return the kind of type that holds a side value in all scenes."""
    sources = [scene.aligned[name] for scene in inputs.scenes]
    kinds = {"f" if source.encoding.rescales else source.data.dtype.kind for source in sources}
    return max(kinds, key="biuf".find) if kinds <= set("biuf") else "O"


def _as_dataset(name: str, column: _Column, n_units: int, one_repeat: float) -> xr.Dataset:
    variables, coords = {}, {}
    if column.spread is not None:
        variables = {
            "n_values": column.spread.weight,
            "mean": column.spread.means(),
            "std": np.sqrt(column.spread.variances(one_repeat, unknown=np.nan)),
        }
    if column.classes is not None:
        coords["class"] = sorted(column.classes, key=lambda label: (isinstance(label, str), label))
        counts = (
            np.array([column.classes[label] for label in coords["class"]]).reshape(-1, n_units).T
        )
        total = counts.sum(axis=1)
        variables |= {
            "n_values": total,
            "share": counts / np.where(total > 0, total, np.nan)[:, None],
        }
    if not variables:
        raise DasksomError(
            f"{name} has more than {MAX_CLASSES} different labels, too many to be classes."
        )
    return described(variables, ("unit", "class"), coords)
