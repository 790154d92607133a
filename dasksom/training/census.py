"""What the first pass finds out about the data, and the count that later passes repeat."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Flags, Integers
from dasksom.model.preparing import Prepared
from dasksom.model.screening import Fate
from dasksom.model.sentinels import Evidence
from dasksom.search.spectra import Spectra


class Count:
    """The sweep that adds up the pieces' tallies."""

    def start(self) -> Integers:
        """Start from zero."""
        return np.zeros(len(Fate) + 2, np.int64)

    def add(self, partial: Integers, prepared: Prepared) -> Integers:
        """Add a piece's tally."""
        return partial + prepared.tally

    def merge(self, partials: Sequence[Integers]) -> Integers:
        """Add tallies up."""
        total: Integers = np.sum(partials, axis=0)
        return total


def skipped_by_reason(tally: Integers) -> dict[str, int]:
    """Name the reasons for which a tally has any spectra skipped."""
    return {
        fate.name.lower(): int(tally[fate]) for fate in Fate if fate != Fate.USED and tally[fate]
    }


class Census(NamedTuple):
    """Facts about the usable spectra."""

    seen: Flags  # the channels in use that have any value
    evidence: tuple[Evidence | None, ...]  # for each layer
    n_weighted: int  # spectra with gaps or ivar
    checksum: int


@dataclass(frozen=True)
class TakeCensus:
    """The sweep that gives a `Census`, from pieces prepared with inspection."""

    n_channels: int
    n_layers: int
    with_checksum: bool

    def start(self) -> Census:
        """Return the census of no spectra."""
        return Census(np.zeros(self.n_channels, bool), (None,) * self.n_layers, 0, 0)

    def add(self, partial: Census, prepared: Prepared) -> Census:
        """Take in a piece."""
        parts = prepared.parts
        own = Census(
            seen=np.concatenate([seen for seen in prepared.seen if seen is not None]),
            evidence=tuple(prepared.evidence),
            n_weighted=sum(len(part) for part in parts if part.precision is not None),
            checksum=sum(_checksum(prepared, part) for part in parts if self.with_checksum),
        )
        return self.merge([partial, own])

    def merge(self, partials: Sequence[Census]) -> Census:
        """Combine the facts of several pieces."""
        seen, evidence, n_weighted, checksums = zip(*partials, strict=True)
        by_layer = (
            [own for own in layer if own is not None] for layer in zip(*evidence, strict=True)
        )
        return Census(
            seen=np.logical_or.reduce(seen),
            evidence=tuple(Evidence.merge(found) if found else None for found in by_layer),
            n_weighted=sum(n_weighted),
            checksum=sum(checksums),
        )


def _checksum(prepared: Prepared, part: Spectra) -> int:
    about_rows = (
        prepared.positions(part.rows),
        prepared.weights(part.rows),
        part.row_gain,
        part.row_shift,
    )
    checksum = 0
    for array in (*about_rows, part.stored, part.precision):
        if array is not None:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
