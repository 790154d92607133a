"""What the engine runs: small picklable objects that look at the data a piece at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from dasksom.core.arrays import Flags, Integers
from dasksom.engine.blocks import Layout
from dasksom.engine.workspace import Store
from dasksom.io.source import Region

Partial = TypeVar("Partial")


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of a flattened block: all of them, unless the block is large.

    Attributes
    ----------
    probe : int
        A checksum of some rows as they were read from storage, by which a change is noticed.
    notes, spare : Store
        For what a later pass can use: in room set aside, and in room that the blocks have left.
    """

    scene: int
    layout: Layout
    region: Region
    start: int
    n_rows: int
    probe: int
    notes: Store
    spare: Store

    def positions(self, rows: Integers) -> Integers:
        """Number rows of the piece by their place in the whole data set."""
        return self.layout.positions(self.region, rows + self.start)

    @property
    def key(self) -> Hashable:
        """Tells the piece from all others of its job."""
        return self.scene, self.start, *(part.start for part in self.region)


class Cacheable(Protocol):
    """A prepared piece."""

    def arrays(self) -> Sequence[NDArray[Any]]:
        """List the arrays that it keeps alive."""


class Preparer(Protocol):
    """Turns stored values into what sweeps work on. The engine caches the result if it can."""

    def __call__(
        self,
        piece: Piece,
        arrays: Mapping[Hashable, NDArray[Any]],
        unwritten: Mapping[Hashable, Flags],
    ) -> Cacheable:
        """Prepare a piece, given its rows of each array and of those that were never written."""


class Sweep(Protocol[Partial]):
    """A reduction over all spectra."""

    def start(self) -> Partial:
        """Return the result for no data."""

    def add(self, partial: Partial, prepared: Any) -> Partial:
        """Take in one piece. `partial` may be changed in place."""

    def merge(self, partials: Sequence[Partial]) -> Partial:
        """Combine results, leaving them unchanged."""


@dataclass(frozen=True)
class Together:
    """Several sweeps that share each read of a block."""

    sweeps: Sequence[Sweep[Any]]

    def start(self) -> tuple[Any, ...]:
        """Start each sweep."""
        return tuple(sweep.start() for sweep in self.sweeps)

    def add(self, partial: tuple[Any, ...], prepared: Any) -> tuple[Any, ...]:
        """Show the piece to each sweep."""
        pairs = zip(self.sweeps, partial, strict=True)
        return tuple(sweep.add(own, prepared) for sweep, own in pairs)

    def merge(self, partials: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        """Merge each sweep's results."""
        pairs = zip(self.sweeps, zip(*partials, strict=True), strict=True)
        return tuple(sweep.merge(own) for sweep, own in pairs)
