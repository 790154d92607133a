"""As much of a data set as a picture can show, taken in one streaming pass."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dasksom.analysis.mapper import NOTHING_USABLE, Mapper
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.model.inputs import Inputs
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Spectra
from dasksom.training.sampling import Draw, Drawn

VALUES = "values"
"""The name of the side values that a preview takes along."""

_MAX_IMAGE_SIDE = 8192


@dataclass(frozen=True)
class Stride:
    """Every `step`-th spectrum along each leading axis of one scene."""

    shape: tuple[int, ...]
    first_position: int
    step: int = 1

    @property
    def shown_shape(self) -> tuple[int, ...]:
        """The leading shape after striding."""
        return tuple(-(-size // self.step) for size in self.shape)

    @property
    def image_axes(self) -> tuple[int, ...]:
        """The two axes that make the scene an image; none for a table or a volume."""
        axes = [axis for axis, size in enumerate(self.shape) if size > 1 or len(self.shape) == 2]
        return tuple(axes) if len(axes) == 2 else ()

    def positions(self) -> Integers:
        """Return the shown spectra's places in the whole data set, in `shown_shape`."""
        index = np.ix_(*(np.arange(0, size, self.step) for size in self.shape))
        return self.first_position + np.ravel_multi_index(index, self.shape).astype(np.int64)


def strides(
    inputs: Inputs, max_pixels: float = math.inf, max_rows: float = math.inf
) -> list[Stride]:
    """Share the limits for images and for tables among the scenes, by their sizes."""
    result, position, n_rows = [], 0, inputs.n_rows
    for scene in inputs.scenes:
        shape = scene.main.leading_shape
        is_image = Stride(shape, position).image_axes
        limit = max(1, (max_pixels if is_image else max_rows) * math.prod(shape) / n_rows)
        least = -(-max(shape) // _MAX_IMAGE_SIDE) if is_image and limit < math.inf else 1
        candidates = (Stride(shape, position, step) for step in itertools.count(least))
        result.append(next(one for one in candidates if math.prod(one.shown_shape) <= limit + 1e-6))
        position += math.prod(shape)
    return result


class Shown(NamedTuple):
    """Usable spectra, in the order of the data."""

    positions: Integers
    units: Integers
    errors: Doubles
    values: NDArray[Any]

    def spread_over(self, stride: Stride) -> tuple[Integers, Doubles]:
        """Return one scene's units and errors in its strided shape; -1 and NaN where skipped."""
        wanted = stride.positions()
        places = np.searchsorted(self.positions, wanted)
        places[np.append(self.positions, -1)[places] != wanted] = -1
        return np.append(self.units, -1)[places], np.append(self.errors, np.nan)[places]


class Preview(NamedTuple):
    """Counts over all spectra, and those that lie on the strides."""

    hits: Integers
    novel: Integers
    tally: Integers
    shown: Shown


_Partial = tuple[list[Integers], list[Shown]]


@dataclass(frozen=True, eq=False)
class _Look:
    placer: Placer
    n_units: int
    cutoff: float
    strides: Sequence[Stride]

    def start(self) -> _Partial:
        return [], []

    def add(self, partial: _Partial, prepared: Prepared) -> _Partial:
        rows, units, errors = self.placer.usable(prepared)
        units, stride = units[:, 0], self.strides[prepared.piece.scene]
        positions = prepared.piece.positions(rows)
        index = np.unravel_index(positions - stride.first_position, stride.shape)
        kept = np.all([along % stride.step == 0 for along in index], axis=0)
        values = prepared.aligned[VALUES][rows] if VALUES in prepared.aligned else errors
        counts = [
            np.bincount(units, minlength=self.n_units),
            np.bincount(units[errors > self.cutoff], minlength=self.n_units),
            prepared.tally,
        ]
        shown = Shown(positions[kept], units[kept], errors[kept], values[kept])
        return self.merge([partial, (counts, [shown])])

    def merge(self, partials: Sequence[_Partial]) -> _Partial:
        counts = zip(*(own for own, _ in partials if own), strict=True)
        return [np.sum(own, axis=0) for own in counts], [s for _, own in partials for s in own]


def preview(mapper: Mapper, steps: Sequence[Stride]) -> Preview:
    """Place all spectra, and keep those on the strides."""
    trained = mapper.trained
    sweep = _Look(mapper.placer, trained.grid.n_units, trained.quality.cutoff, steps)
    (hits, novel, tally), pieces = mapper.reduce(sweep, "placing the spectra")
    if not hits.any():
        raise DasksomError(NOTHING_USABLE)
    joined = Shown(*map(np.concatenate, zip(*pieces, strict=True)))
    order = np.argsort(joined.positions)
    return Preview(hits, novel, tally, Shown._make(column[order] for column in joined))


@dataclass(frozen=True)
class _Pick(Draw):
    positions: Integers = field(kw_only=True)

    def keys(self, prepared: Prepared, spectra: Spectra, weights: Doubles) -> Doubles:
        return np.where(np.isin(prepared.positions(spectra.rows), self.positions), 0.0, np.inf)


def spectra_at(mapper: Mapper, positions: Integers, names: Sequence[str]) -> Drawn:
    """Return some spectra, preprocessed and in the order of the data; name any that is skipped."""
    sweep = _Pick(len(positions), seed=0, positions=positions)
    found = mapper.reduce(sweep, "reading the spectra")
    for name, position in zip(names, positions, strict=True):
        if not any(position in drawn.positions for drawn in found):
            raise DasksomError(f"{name} was skipped: it is masked, flat or without data.")
    return sweep.finish(found)
