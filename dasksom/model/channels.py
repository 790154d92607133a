"""A spectral axis: choosing among its channels, and finding them again in other data."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.core.errors import DasksomError
from dasksom.io.source import Source


@dataclass(frozen=True, eq=False)
class Channels:
    """The channels of one layer.

    Attributes
    ----------
    labels : numpy.ndarray or None
        Wavelengths, or names as text.
    """

    dim: str
    size: int
    labels: NDArray[Any] | None = None
    units: str = ""

    @classmethod
    def of(cls, source: Source) -> Self:
        """Describe the spectral axis of a source."""
        return cls.labelled_by(source.dims[-1], source.n_channels, source.band_labels)

    @classmethod
    def labelled_by(cls, dim: str, size: int, coordinate: xr.DataArray | None) -> Self:
        """Describe an axis by its coordinate, if it has one."""
        if coordinate is None:
            return cls(dim, size)
        labels = coordinate.to_numpy()
        labels = labels.astype(np.float64 if labels.dtype.kind in "iuf" else str)
        return cls(dim, size, labels, str(coordinate.attrs.get("units", "")))

    @property
    def are_named(self) -> bool:
        """Whether the channels are named variables rather than places on an axis."""
        return self.labels is not None and self.labels.dtype.kind == "U"

    @property
    def positions(self) -> Doubles:
        """The wavelengths, or else the channels' numbers."""
        return (
            np.arange(self.size, dtype=float)
            if self.labels is None or self.are_named
            else self.labels
        )

    @property
    def coords(self) -> dict[str, xr.Variable]:
        """The coordinate of the spectral dimension, if there is one."""
        attrs = {"units": self.units} if self.units else {}
        return {} if self.labels is None else {self.dim: xr.Variable(self.dim, self.labels, attrs)}

    def subset(self, kept: Flags) -> "Channels":
        """Keep some channels. Unlabelled ones are labelled with their present numbers."""
        labels = self.positions if self.labels is None else self.labels
        return Channels(self.dim, int(kept.sum()), labels[kept], self.units)

    def describe(self) -> str:
        """Say in a few words what the channels are."""
        count = f"{self.size} channel{'s' * (self.size != 1)}"
        if self.labels is None:
            return count
        ends = [str(end) if self.are_named else f"{end:g}" for end in self.labels[[0, -1]]]
        return f"{count} from {ends[0]} to {ends[1]} {self.units}".rstrip()

    def select(self, bands: Any) -> Flags:
        """Flag the channels that `bands` asks for: a mask, or any mix of ranges and names."""
        if bands is None:
            return np.ones(self.size, bool)
        items = [bands] if isinstance(bands, str) or _is_range(bands) else bands
        if isinstance(items, list) and items and all(isinstance(item, bool) for item in items):
            if len(items) != self.size:
                raise DasksomError(
                    f"bands is a mask of {len(items)} values, for {self.describe()}."
                )
            return np.array(items)
        if not isinstance(items, list) or not all(
            isinstance(i, str) or _is_range(i) for i in items
        ):
            raise DasksomError(
                f"bands must be wavelength ranges such as [(400, 1300), (1500, 1750)], names or "
                f"a boolean mask, not {bands!r}."
            )
        return reduce(np.logical_or, map(self._select_one, items), np.zeros(self.size, bool))

    def _select_one(self, item: str | list[float | None]) -> Flags:
        if isinstance(item, str):
            chosen = np.asarray(self.labels == item)
        else:
            first, last = item
            low, high = sorted(
                [-np.inf if first is None else first, np.inf if last is None else last]
            )
            chosen = (low <= self.positions) & (self.positions <= high)
        if not chosen.any():
            raise DasksomError(f"{item!r} matches none of the {self.describe()}.")
        return chosen

    def find_in(self, source: Source, owner: str) -> Integers:
        """Return the place in `source` of each channel, going by wavelength or name."""
        other, in_place = Channels.of(source), np.arange(self.size)
        mismatch = f"{source.name} has {other.describe()}, but {owner} has {self.describe()}."
        if other.size != self.size:
            raise DasksomError(
                f"{mismatch} (X has {other.size} features, but SOM is expecting {self.size} "
                "features as input.) Give data with the same channels."
            )
        ours, theirs = self.labels, other.labels
        if ours is None or theirs is None:
            return in_place
        if self.are_named != other.are_named:
            raise DasksomError(f"{mismatch} Label the channels of both alike.")
        by_label = np.argsort(theirs, kind="stable")[np.argsort(np.argsort(ours, kind="stable"))]
        if self.are_named:
            if (theirs[by_label] != ours).any():
                lacking = ", ".join(np.setdiff1d(ours, theirs)[:5]) or "a repeated name"
                raise DasksomError(f"{mismatch} The names differ: {source.name} lacks {lacking}.")
            return by_label
        half_step = float(np.median(np.diff(np.sort(ours)))) / 2 if self.size > 1 else 0.0
        # Sorting comes last: where detectors overlap, a slight drift would swap their channels.
        for allowed in (0.0, half_step):
            for order in (in_place, in_place[::-1], by_label):
                if np.allclose(theirs[order], ours, 2e-7, allowed, equal_nan=True):
                    return order
        worst = np.abs(theirs[by_label] - ours).argmax()
        raise DasksomError(
            f"{mismatch} The wavelengths differ by more than half a channel step: "
            f"{theirs[by_label][worst]:g} stands for {ours[worst]:g}. Resample the spectra first."
        )


def _is_range(item: Any) -> bool:
    ends = item if isinstance(item, list) else []
    return len(ends) == 2 and all(end is None or type(end) in (int, float) for end in ends)
