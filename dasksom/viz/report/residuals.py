"""Measured spectra, stored as what they add to their prototypes, which needs few bits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.preview import Shown
from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Frame
from dasksom.viz.report.packing import Codebook, Rounded, slabs

_Partial: TypeAlias = list[tuple[Integers, Rounded]]


@dataclass(frozen=True, eq=False)
class Residuals:
    """Rounds spectra that have the `channels` flagged among all that the map uses."""

    frame: Frame
    codebook: Codebook
    channels: Flags
    bits: int

    @staticmethod
    def for_mapper(mapper: Mapper, codebook: Codebook, bits: int) -> "Residuals":
        """Prepare for the layers that the mapper's data have."""
        _, channels = mapper.trained.recipe.only(list(mapper.recipe.spans))
        return Residuals(mapper.trained.space.frame, codebook, channels, bits)

    def of(self, values: Doubles, units: Integers) -> Rounded:
        """Round some preprocessed spectra."""
        full = np.full((len(units), len(self.channels)), np.nan)
        full[:, self.channels] = values
        return Rounded.of(self.frame.enter(full) - self.codebook.restored(units), self.bits)

    def read(self, mapper: Mapper, shown: Shown) -> Rounded:
        """Round the shown spectra as they stream by, so that they are never held in full."""
        sweep = _Round(self, shown.positions, shown.units)
        places, parts = zip(*mapper.reduce(sweep, "reading the spectra"), strict=True)
        return Rounded.stacked(parts, np.argsort(np.concatenate(places)))


@dataclass(frozen=True, eq=False)
class _Round:
    residuals: Residuals
    positions: Integers
    units: Integers

    def start(self) -> _Partial:
        return []

    def add(self, partial: _Partial, prepared: Prepared) -> _Partial:
        for part in prepared.parts:
            positions = prepared.positions(part.rows)
            places = np.searchsorted(self.positions, positions).clip(max=len(self.positions) - 1)
            wanted = np.flatnonzero(self.positions[places] == positions)
            for slab in slabs((len(wanted), len(self.residuals.channels))):
                values, own = part.take(wanted[slab]).decode(missing=np.nan), places[wanted[slab]]
                partial.append((own, self.residuals.of(values, self.units[own])))
        return partial

    def merge(self, partials: Sequence[_Partial]) -> _Partial:
        return [item for partial in partials for item in partial]
