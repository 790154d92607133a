"""One layer of one piece: which spectra and values can be used, and their preprocessing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.core.encoding import Encoding
from dasksom.engine.sweep import Piece
from dasksom.model.preprocessing import RowScaling, Step, row_factors, transformed
from dasksom.model.sentinels import Evidence
from dasksom.search.spectra import Spectra, as_stored

MIN_FLAT_CHANNELS = 16


class Fate(IntEnum):
    """Whether a spectrum is used, or why it is skipped."""

    USED, MASKED, ZERO_WEIGHT, UNWRITTEN, MISSING, FLAT, UNDEFINED = range(7)


@dataclass(eq=False)
class Screened:
    """All rows of a piece. A value is ``stored * gain + shift``, where it is present."""

    stored: NDArray[Any]
    gain: Doubles  # of length 1, or one for each row
    shift: Doubles
    present: Flags | None  # None if no used spectrum has a gap
    ivar: Doubles | None
    fates: NDArray[np.uint8]
    seen: Flags | None = None  # the channels that have a value in any spectrum not masked
    evidence: Evidence | None = None

    def spectra(self, rows: Integers, *, with_gaps: bool) -> Spectra:
        """Return some rows, which have to be complete unless `with_gaps`."""
        precision = (self.present if self.ivar is None else self.ivar) if with_gaps else None
        everything = Spectra(
            self.stored, np.arange(len(self.fates)), self.gain, self.shift, precision
        )
        return everything if len(rows) == len(self.fates) else everything.take(rows)

    def used_rows(self) -> Integers:
        """Return the rows that are not skipped."""
        return np.flatnonzero(self.fates == Fate.USED)

    def skip(self, rows: Flags | Integers, fate: Fate) -> None:
        """Skip rows, unless they already are."""
        self.fates[rows] = np.where(self.fates[rows], self.fates[rows], fate)


@dataclass(frozen=True, eq=False)
class Screen:
    """How one layer of one scene becomes preprocessed spectra.

    Attributes
    ----------
    channels : numpy.ndarray or None
        The stored channels to use, in the map's order; None for all as they are.
    bad : numpy.ndarray
        Among those, the ones that this scene's file marks as bad.
    """

    encoding: Encoding
    channels: Integers | None
    bad: Flags
    steps: Sequence[Step]
    max_missing: float
    skip_flat: bool

    def __call__(
        self,
        piece: Piece,
        stored: NDArray[Any],
        ivar: Doubles | None,
        unwritten: Flags | None,
        fates: NDArray[np.uint8],
        *,
        inspect: bool,
    ) -> Screened:
        """Screen a piece, some of whose `fates` the mask and the weights have already settled."""
        stored, ivar = self._kept(stored), None if ivar is None else self._kept(ivar)
        if not isinstance(stored, np.ma.MaskedArray):
            stored = np.ascontiguousarray(stored)
        present = self._present(stored, ivar)
        if ivar is not None and present is not None:
            ivar = np.where(present, ivar, 0.0)
        values = as_stored(np.ma.getdata(stored))
        screened = Screened(values, np.ones(1), np.zeros(1), present, ivar, fates.copy())
        if inspect:
            unmasked = fates == Fate.USED
            screened.seen = np.full(len(self.bad), unmasked.any())
            if present is not None:
                screened.seen &= (present if unmasked.all() else present[unmasked]).any(axis=0)
        if unwritten is not None and self.skip_flat:
            screened.skip(_flat_among(values, None, np.flatnonzero(unwritten), 1), Fate.UNWRITTEN)
        self._skip_incomplete(screened, Fate.MISSING)
        if self.skip_flat and values.shape[1] >= MIN_FLAT_CHANNELS:
            rows = _flat_among(values, screened.present, screened.used_rows(), MIN_FLAT_CHANNELS)
            screened.skip(rows, Fate.FLAT)
        if inspect and len(rows := screened.used_rows()):
            used = slice(None) if len(rows) == piece.n_rows else rows
            gaps = None if screened.present is None else screened.present[used]
            screened.evidence = Evidence.of(values[used], gaps, piece.positions(rows))
        self._decode(screened)
        if self.steps:
            self._preprocess(screened)
        return screened

    def _kept(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.channels is None else values.take(self.channels, axis=-1)

    def _present(self, stored: NDArray[Any], ivar: Doubles | None) -> Flags | None:
        is_plain = stored.dtype.kind != "f" and not np.ma.is_masked(stored)
        if is_plain and not self.encoding.nodata and ivar is None and not self.bad.any():
            return None
        missing = self.encoding.missing(stored)
        if self.bad.any():
            missing |= self.bad
        if ivar is not None:
            missing |= ~(ivar > 0)
        return np.logical_not(missing, out=missing) if missing.any() else None

    def _skip_incomplete(self, screened: Screened, fate: Fate) -> None:
        if screened.present is None:
            return
        n_channels = screened.present.shape[1]
        with_gaps = np.flatnonzero(~screened.present.all(axis=1))
        n_missing = n_channels - screened.present[with_gaps].sum(axis=1, dtype=np.int32)
        screened.skip(
            with_gaps[(n_missing / n_channels > self.max_missing) | (n_missing == n_channels)], fate
        )
        if screened.fates[with_gaps].all():
            screened.present = None

    def _decode(self, screened: Screened) -> None:
        scale, offset = (
            np.array(term, float, ndmin=1) for term in (self.encoding.scale, self.encoding.offset)
        )
        if scale.size == offset.size == 1:
            screened.gain, screened.shift = scale, offset
            return
        scale, offset = (self._kept(term) if term.size > 1 else term for term in (scale, offset))
        with np.errstate(all="ignore"):  # on no-data values
            screened.stored = screened.stored * scale
            screened.stored += offset

    def _preprocess(self, screened: Screened) -> None:
        rows, n_rows = screened.used_rows(), len(screened.fates)
        spectra = replace(screened, ivar=None).spectra(rows, with_gaps=True)
        if all(isinstance(step, RowScaling) for step in self.steps):
            gain, shift = np.ones(n_rows), np.zeros(n_rows)
            gain[rows], shift[rows] = row_factors(cast(Sequence[RowScaling], self.steps), spectra)
            screened.skip(~np.isfinite(gain), Fate.UNDEFINED)
            screened.gain, screened.shift = screened.gain * gain, screened.shift * gain + shift
            if screened.ivar is not None:
                screened.ivar = screened.ivar / gain[:, None] ** 2
        else:
            screened.stored = transformed(self.steps, spectra)
            screened.gain, screened.shift = np.ones(1), np.zeros(1)
            screened.present = np.isfinite(screened.stored)
            self._skip_incomplete(screened, Fate.UNDEFINED)


def _flat_among(
    stored: NDArray[Any], present: Flags | None, rows: Integers, min_channels: int
) -> Integers:
    """Return the rows that have one value in all of their channels that are present."""
    # Nearly all real spectra are ruled out by a few pairs of channels.
    n_channels = stored.shape[1]
    for left, right in (
        (0, n_channels // 2),
        (n_channels // 4, -1),
        (n_channels // 3, -n_channels // 3),
    ):
        differ = stored[rows, left] != stored[rows, right]
        rows = rows[
            ~(differ if present is None else differ & present[rows, left] & present[rows, right])
        ]
    values = stored[rows]
    if present is None:
        return rows.compress((values == values[:, :1]).all(axis=1))
    valid = present[rows]
    first = values[np.arange(len(rows)), valid.argmax(axis=1)]
    is_level = ((values == first[:, None]) | ~valid).all(axis=1)
    return rows.compress(is_level & (valid.sum(axis=1) >= min_channels))
