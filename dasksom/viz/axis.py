"""A layer's spectral axis: its label, the order in which a line visits it, and its gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.ticker import MaxNLocator

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.model.inputs import TARGET
from dasksom.model.recipe import Layer, Recipe

_QUANTITIES = {
    "wavelength": ("nm", "um", "µm", "μm", "nanometers", "micrometers", "angstrom", "å"),
    "wavenumber": ("cm-1", "cm^-1", "1/cm", "cm⁻¹"),
    "energy": ("ev", "kev"),
}
_DENSE = 32  # fewer channels are separate bands, whose spacing tells nothing of gaps
_CUT_SHARE = 0.25  # a gap of this share of the axis is cut out
_MAX_NAMED_TICKS = 24


@dataclass(frozen=True, eq=False)
class SpectralAxis:
    """The channels in use of one layer, which are the columns `span` of the prototypes."""

    layer: Layer
    span: slice

    @cached_property
    def positions(self) -> Doubles:
        """Each channel's wavelength, or else its number."""
        return self.layer.channels.positions[self.layer.kept]

    @cached_property
    def names(self) -> list[str]:
        """Each channel in words."""
        channels = self.layer.channels
        if channels.labels is None:
            return [f"channel {number:.0f}" for number in self.positions]
        labels = channels.labels[self.layer.kept]
        if channels.are_named:
            return [str(label) for label in labels]
        before = "" if channels.units else f"{channels.dim} "
        return [f"{before}{label:.6g} {channels.units}".rstrip() for label in labels]

    @property
    def label(self) -> str:
        """What the axis measures, with its units."""
        channels = self.layer.channels
        if channels.labels is None or channels.are_named:
            return "variable" if channels.are_named else "channel"
        implied = (name for name, units in _QUANTITIES.items() if channels.units.lower() in units)
        quantity = next(implied, channels.dim) if channels.dim == "band" else channels.dim
        return f"{quantity} ({channels.units})" if channels.units else quantity

    @property
    def value_label(self) -> str:
        """What the prototypes' values are."""
        steps = ", ".join(step.partition(":")[0] for step in self.layer.preprocess)
        return f"value after {steps}" if steps else "value"

    @cached_property
    def trace(self) -> Integers:
        """The channels in the order of a line that never doubles back; -1 lifts the pen."""
        everywhere, kept = self.layer.channels.positions, self.layer.kept
        order, steps = np.arange(len(kept)), np.diff(everywhere)
        if (steps < 0).sum() > (steps > 0).sum():
            order, steps = order[::-1], -steps[::-1]
        # A few steps back are where detectors overlap, and each detector keeps its own line.
        if (steps < 0).sum() > len(kept) // _DENSE:
            order = np.argsort(everywhere, kind="stable")
            steps = np.diff(everywhere[order])
        around = np.pad(np.abs(steps), 1)
        is_gap = (steps > 3.5 * np.maximum(around[:-2], around[2:])) & (len(kept) >= _DENSE)
        columns = np.where(kept, kept.cumsum() - 1, -1)[order]
        trace = np.insert(columns, np.flatnonzero((steps < 0) | is_gap) + 1, -1)
        return trace[(trace >= 0) | (np.append(-1, trace[:-1]) >= 0)]

    @cached_property
    def windows(self) -> Doubles:
        """The (window, 2) stretches that are shown, without the wide gaps between them."""
        ordered = np.sort(self.positions)
        is_cut = np.diff(ordered) > _CUT_SHARE * np.ptp(ordered)
        cuts = np.flatnonzero(is_cut & (len(ordered) >= _DENSE))
        return np.column_stack([ordered[np.append(0, cuts + 1)], ordered[np.append(cuts, -1)]])

    @cached_property
    def knots(self) -> tuple[Doubles, Doubles]:
        """Positions, and how far along the drawn axis they lie, from 0 to 1."""
        ends = self.windows.ravel()
        lengths = np.diff(ends)
        lengths[1::2] = 0.06 * lengths[::2].sum()
        return ends, np.append(0, lengths.cumsum()) / (lengths.sum() or 1)

    def ticks(self, about: int = 7) -> tuple[Doubles, list[str]]:
        """Return round positions within the windows, or some variables, with their labels."""
        if self.layer.channels.are_named:
            step = -(-len(self.names) // _MAX_NAMED_TICKS)
            return self.positions[::step], self.names[::step]
        found = []
        for (low, high), share in zip(self.windows, np.diff(self.knots[1])[::2], strict=True):
            is_whole = self.layer.channels.labels is None
            locator = MaxNLocator(
                max(1, round(about * share)), integer=is_whole, steps=[1, 2, 5, 10]
            )
            found += [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
        return np.array(found), [f"{tick:.7g}" for tick in found]


def spectral_axes(recipe: Recipe, layer: str | None = None) -> list[SpectralAxis]:
    """Return the axis of each measured layer, or of the one that is named."""
    axes = [
        SpectralAxis(own, recipe.spans[own.name]) for own in recipe.layers if own.name != TARGET
    ]
    chosen = [axis for axis in axes if layer in (None, axis.layer.name)]
    if not chosen:
        names = [axis.layer.name for axis in axes] if recipe.is_layered else "none"
        raise DasksomError(f"The map has no layer {layer!r}. Its layers: {names}.")
    return chosen
