"""One map's search in one epoch, which reuses what earlier passes found where memory allows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.engine.sweep import Piece
from dasksom.search import cpu
from dasksom.search.buffers import Memo, Totals
from dasksom.search.index import Index
from dasksom.search.spectra import Frame, Spectra
from dasksom.training.weighting import Weighting


class _Projected(NamedTuple):
    axes: Doubles
    unit: float
    memo: Memo


@dataclass(frozen=True, eq=False)
class Search:
    """Places the spectra of a piece. What is reused changes the time, never the result."""

    frame: Frame
    index: Index
    weighted_index: Index | None  # if the first pass met spectra with gaps or ivar
    weighting: Weighting
    epoch: int
    screen: bool

    def __call__(
        self, piece: Piece, spectra: Spectra, add_to: tuple[Totals, Doubles] | None = None
    ) -> cpu.Placement:
        """Search, projecting the spectra only if the axes have changed since they last were."""
        index, memo = self.index if spectra.precision is None else self.weighted_index, None
        if index is None:
            raise DasksomError(
                "The data changed during the job: spectra that were complete now have gaps."
            )
        if index.axes is None or index.points.is_weighted:  # whose terms change with each codebook
            return cpu.search(spectra, self.frame, index, add_to=add_to)
        key, shape = self._key(piece, spectra), (len(spectra), index.n_features)
        size = len(spectra) * (4 * index.n_features + 8)
        if self._still_holds(kept := piece.spare.get(key), shape):
            memo = kept.memo
        elif piece.spare.offer(key, None, size):
            del kept
            memo = Memo(np.empty(shape, np.float32), np.empty(len(spectra)), is_filled=False)
        placement = cpu.search(
            spectra, self.frame, index, add_to=add_to, memo=memo, screen=self.screen
        )
        if memo and not memo.is_filled:
            unit = index.points.codebook.unit
            filled = _Projected(index.axes, unit, memo._replace(is_filled=True))
            piece.spare.offer(key, filled, size)
        return placement

    def noted(self, piece: Piece, spectra: Spectra) -> cpu.Placement:
        """Place spectra, searching only once an epoch where the budget has room for notes."""
        key = self._key(piece, spectra)
        noted: tuple[int, cpu.Placement] | None = piece.notes.get(key)
        if noted and noted[0] == self.epoch:
            piece.spare.get(key)  # what a pass does not ask for is dropped
            return noted[1]
        placement = self(piece, spectra)
        size = placement.units.nbytes + placement.errors.nbytes
        piece.notes.offer(key, (self.epoch, placement), size)
        return placement

    def _key(self, piece: Piece, spectra: Spectra) -> Hashable:
        return self.weighting, piece.key, spectra.precision is None

    def _still_holds(self, kept: _Projected | None, shape: tuple[int, int]) -> bool:
        return (
            kept is not None
            and (kept.unit, kept.memo.features.shape) == (self.index.points.codebook.unit, shape)
            and np.array_equal(kept.axes, self.index.axes)  # type: ignore[arg-type]
        )
