"""The parameters that decide a map, checked and in one form each."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid, Topology
from dasksom.core.neighborhood import Neighborhood
from dasksom.core.schedule import Decay
from dasksom.model.preprocessing import parse_step

STARTS = ("pca", "random", "uniform")


@dataclass(frozen=True, eq=False)
class Settings:
    """See `dasksom.SOM`. Apart from a start given as an array, all are plain JSON values."""

    grid: tuple[int, int] | None
    topology: Topology
    toroidal: bool
    neighborhood: Neighborhood
    epochs: int
    radius: tuple[float, float] | None
    decay: Decay
    init: str | Doubles
    robust: bool
    tol: float | None
    sample: int | Literal["auto"] | None
    random_state: int | None
    algorithm: Literal["batch", "online"]
    learning_rate: tuple[float, float]
    shuffle: bool
    record_prototypes: bool
    center: bool
    scale: bool
    preprocess: Any
    bands: Any
    band_dim: Any
    max_missing: float
    skip_flat: bool
    layer_weights: Any

    @classmethod
    def checked(cls, parameters: Mapping[str, Any]) -> Self:
        """Check an estimator's parameters, ignoring those that only say how to run."""
        checked = {
            field.name: _CHECKS[field.name](field.name, parameters[field.name])
            for field in fields(cls)
        }
        settings = cls(**checked)
        settings.given_grid()
        if settings.algorithm == "online":
            for name in ("robust", "sample"):
                if checked[name]:
                    raise DasksomError(f'{name} needs algorithm="batch": it has no online form.')
        return settings

    def as_dict(self) -> dict[str, Any]:
        """Return the parameters by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def given_grid(self) -> Grid | None:
        """Return the grid, unless the data are to decide it."""
        return None if self.grid is None else Grid(*self.grid, self.topology, self.toroidal)

    def radius_for(self, grid: Grid) -> tuple[float, float]:
        """Return the first and the last radius."""
        if self.radius is not None:
            return self.radius
        if self.algorithm == "online":
            return grid.distance_quantile(2 / 3), 0.0
        return max(grid.xdim, grid.ydim) / 3, 1.0


def for_layer(setting: Any, layer: str, default: Any = None) -> Any:
    """Return a setting that is either the same for all layers, or a dict by layer."""
    return setting.get(layer, default) if isinstance(setting, Mapping) else setting


def _refuse(name: str, value: Any, wanted: str) -> DasksomError:
    return DasksomError(f"{name} must be {wanted}, not {value!r}.")


def _is_number(value: Any, kind: type = numbers.Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def _one_of(*choices: str) -> Any:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise _refuse(name, value, " or ".join(map(repr, choices)))
        return value

    return check


def _optional(check: Any) -> Any:
    return lambda name, value: None if value is None else check(name, value)


def _by_layer(check: Any) -> Any:
    def check_each(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(layer): check(name, own) for layer, own in value.items()}
        return check(name, value)

    return check_each


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refuse(name, value, "True or False")
    return bool(value)


def _count(name: str, value: Any) -> int:
    if not _is_number(value, numbers.Integral) or value < 0:
        raise _refuse(name, value, "a whole number, 0 or more")
    return int(value)


def _amount(name: str, value: Any) -> float:
    if not _is_number(value) or value < 0:
        raise _refuse(name, value, "a number, 0 or more")
    return float(value)


def _share(name: str, value: Any) -> float:
    if _amount(name, value) > 1:
        raise _refuse(name, value, "between 0 and 1")
    return float(value)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) >= 1


def _ends(check: Any) -> Any:
    def check_both(name: str, value: Any) -> tuple[float, float]:
        ends = value if _is_sequence(value) else (value, value)
        if len(ends) != 2:
            raise _refuse(name, value, "a pair (first, last), or one number")
        return check(name, ends[0]), check(name, ends[1])

    return check_both


def _grid(name: str, value: Any) -> tuple[int, int]:
    sides = list(value) if _is_sequence(value) else []
    are_counts = all(_is_number(side, numbers.Integral) and side > 0 for side in sides)
    if len(sides) != 2 or not are_counts or max(sides) < 2:
        raise _refuse(name, value, "a pair (xdim, ydim) of whole numbers, with two units or more")
    return int(sides[0]), int(sides[1])


def _init(name: str, value: Any) -> str | Doubles:
    wanted = f"{', '.join(map(repr, STARTS))} or an array of (unit, channel)"
    if isinstance(value, str) and value in STARTS:
        return value
    try:
        layers = value.values() if isinstance(value, Mapping) else [value]
        return np.concatenate([np.array(layer, np.float64) for layer in layers], axis=1)
    except (TypeError, ValueError):
        raise _refuse(name, value, wanted) from None


def _sample(name: str, value: Any) -> int | str:
    if isinstance(value, str) and value == "auto":
        return value
    if not _is_number(value, numbers.Integral) or value < 4:
        raise _refuse(name, value, '"auto" or a count of spectra, 4 or more')
    return int(value)


def _random_state(name: str, value: Any) -> int | None:
    is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
    return None if is_generator else _count(name, value)


def _steps(name: str, value: Any) -> tuple[str, ...]:
    steps = () if value is None else tuple(value) if _is_sequence(value) else (value,)
    for step in steps:
        parse_step(step)
    return tuple(map(str, steps))


def _bands(name: str, value: Any) -> Any:
    if isinstance(value, slice) and value.step is None:
        return [_bands(name, end) for end in (value.start, value.stop)]
    if _is_sequence(value):
        items = value if isinstance(value, list | tuple) else np.asarray(value).tolist()
        return [_bands(name, item) for item in items]
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, str | bool | int | float | None):
        raise _refuse(name, value, "wavelength ranges, names or a mask")
    return plain


def _band_dim(name: str, value: Any) -> str | int:
    if not isinstance(value, str) and not _is_number(value, numbers.Integral):
        raise _refuse(name, value, "the name or the number of a dimension")
    return value if isinstance(value, str) else int(value)


def _layer_weights(name: str, value: Any) -> Any:
    if not isinstance(value, Mapping) and not _is_sequence(value):
        raise _refuse(name, value, "a dict by layer, or a list in the layers' order")
    weights = [
        _amount(name, weight)
        for weight in (value.values() if isinstance(value, Mapping) else value)
    ]
    if not all(weights):
        raise _refuse(name, value, "positive (leave a layer out of X to ignore it)")
    return (
        dict(zip(map(str, value), weights, strict=True)) if isinstance(value, Mapping) else weights
    )


_CHECKS: dict[str, Any] = {
    "grid": _optional(_grid),
    "topology": _one_of(*get_args(Topology)),
    "toroidal": _flag,
    "neighborhood": _one_of(*get_args(Neighborhood)),
    "epochs": _count,
    "radius": _optional(_ends(_amount)),
    "decay": _one_of(*get_args(Decay)),
    "init": _init,
    "robust": _flag,
    "tol": _optional(_amount),
    "sample": _optional(_sample),
    "random_state": _optional(_random_state),
    "algorithm": _one_of("batch", "online"),
    "learning_rate": _ends(_share),
    "shuffle": _flag,
    "record_prototypes": _flag,
    "center": _flag,
    "scale": _flag,
    "preprocess": _by_layer(_steps),
    "bands": _by_layer(_bands),
    "band_dim": _by_layer(_optional(_band_dim)),
    "max_missing": _share,
    "skip_flat": _flag,
    "layer_weights": _optional(_layer_weights),
}
