"""The spectra that fit a map worst, found in one streaming pass."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksom.analysis.assignment import Verdicts
from dasksom.analysis.mapper import NOTHING_USABLE, Mapper
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.model.inputs import Inputs
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.variables import described
from dasksom.search.spectra import Spectra
from dasksom.training.sampling import Draw


@dataclass(frozen=True)
class _Worst(Draw):
    placer: Placer = field(kw_only=True)

    def keys(self, prepared: Prepared, spectra: Spectra, weights: Doubles) -> Doubles:
        return -self.placer.place(spectra)[1]


def most_novel(mapper: Mapper, n: int) -> xr.Dataset:
    """Return the `n` spectra with the largest errors, worst first."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise DasksomError(f"n must be a whole number, 1 or more, not {n!r}.")
    sweep = _Worst(n, seed=0, placer=mapper.placer)
    if not (candidates := mapper.reduce(sweep, "finding the most novel spectra")):
        raise DasksomError(NOTHING_USABLE)
    drawn = sweep.finish(candidates)
    order = np.argsort(drawn.keys, kind="stable")
    units, errors = mapper.placer.best_units_of_few(drawn.spectra())[order], -drawn.keys[order]
    verdicts = Verdicts(mapper.trained.grid, mapper.trained.quality)
    variables = {
        name: verdicts(name, units, errors) for name in ("unit", "qe", "qe_percentile", "novel")
    }
    result = described(variables, ("rank",), _places(mapper.inputs, drawn.positions[order]))
    measured = drawn.values[order].astype(float)
    for what, values in (("measured", measured), ("residual", measured - mapper.prototypes[units])):
        result.update(mapper.recipe.side_by_side(what, values, "rank"))
    return result


def _places(inputs: Inputs, positions: Integers) -> dict[str, Any]:
    """Return the scene, the index, the coordinates and the side columns of each position."""
    records = []
    for position in positions:
        scene, index = inputs.place_of(int(position))
        source = scene.main
        at = dict(zip(source.dims[:-1], index, strict=True))
        record: dict[str, Any] = {"scene": inputs.scenes.index(scene)} if inputs.is_list else {}
        record |= {f"{dim}_index": place for dim, place in at.items()} | at
        for name, coordinate in source.coords.variables.items():
            if coordinate.dims and set(coordinate.dims) <= set(at):
                record[str(name)] = coordinate[
                    tuple(at[str(dim)] for dim in coordinate.dims)
                ].to_numpy()[()]
        records.append(record)
    taken = {"rank", "unit", "qe", "qe_percentile", "novel", "measured", "residual"}
    columns = pd.DataFrame(records).items()
    return {
        f"input_{name}" if name in taken else name: ("rank", column.to_numpy())
        for name, column in columns
    }
