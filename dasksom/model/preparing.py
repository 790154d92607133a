"""From a piece of each stored array to the spectra that sweeps work on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.engine.sweep import Piece
from dasksom.model.inputs import IVAR, MASK, POSITION, SAMPLE_WEIGHT, TARGET
from dasksom.model.screening import Fate, Screen, Screened
from dasksom.model.sentinels import Evidence
from dasksom.search.spectra import Spectra, as_stored


@dataclass(frozen=True, eq=False)
class Prepared:
    """A piece's usable spectra.

    Attributes
    ----------
    parts : tuple of Spectra
        The complete spectra, then those with gaps; neither if empty. Their `rows` are the piece's.
    aligned : mapping
        The sample weights and any other decoded values, for each row of the piece.
    tally : numpy.ndarray
        The number of rows of each `Fate`, then the piece's probe and its number of unwritten rows.
    seen, evidence : sequence
        For each layer, but only on inspection.
    """

    piece: Piece
    parts: tuple[Spectra, ...]
    aligned: Mapping[str, NDArray[Any]]
    tally: Integers
    seen: Sequence[Flags | None]
    evidence: Sequence[Evidence | None]

    def weights(self, rows: Integers) -> Doubles:
        """Return the sample weights of some rows."""
        given = self.aligned.get(SAMPLE_WEIGHT)
        return np.ones(len(rows)) if given is None else given[rows].astype(np.float64, copy=False)

    def positions(self, rows: Integers) -> Integers:
        """Return the rows' places in the whole data set, or in the one they were drawn from."""
        given = self.aligned.get(POSITION)
        return self.piece.positions(rows) if given is None else given[rows].astype(np.int64)

    def arrays(self) -> list[NDArray[Any]]:
        """List the arrays that it keeps alive."""
        own = [(part.rows, part.row_gain, part.row_shift, part.precision) for part in self.parts]
        shared = [*(part.stored for part in self.parts[:1]), *self.aligned.values()]
        return shared + [array for arrays in own for array in arrays if array is not None]


@dataclass(frozen=True, eq=False)
class ScenePreparation:
    """How to read one scene's layers and the arrays beside them."""

    name: str
    screens: Mapping[str, Screen]
    encodings: Mapping[str, Encoding]


@dataclass(frozen=True, eq=False)
class Preparation:
    """The engine's `Preparer` for spectra. With `inspect`, it also gathers what a survey needs."""

    scenes: Sequence[ScenePreparation]
    inspect: bool = False

    def __call__(
        self,
        piece: Piece,
        arrays: Mapping[Hashable, NDArray[Any]],
        unwritten: Mapping[Hashable, Flags],
    ) -> Prepared:
        """Decode, select channels, skip spectra and preprocess, in that order."""
        scene = self.scenes[piece.scene]
        aligned = {
            name: _decoded(arrays[name], encoding) for name, encoding in scene.encodings.items()
        }
        fates = np.zeros(piece.n_rows, np.uint8)
        if SAMPLE_WEIGHT in aligned:
            fates[aligned[SAMPLE_WEIGHT] == 0] = Fate.ZERO_WEIGHT
        if MASK in aligned:
            fates[~(np.abs(aligned.pop(MASK)) > 0)] = Fate.MASKED
        ivar = aligned.pop(IVAR).astype(np.float64, copy=False) if IVAR in aligned else None
        layers = {
            name: screen(
                piece, arrays[name,], ivar, unwritten.get((name,)), fates, inspect=self.inspect
            )
            for name, screen in scene.screens.items()
        }
        joined = _side_by_side(layers)
        used = joined.fates == Fate.USED
        if SAMPLE_WEIGHT in aligned:
            _refuse_any(
                ~(aligned[SAMPLE_WEIGHT] >= 0) & used,
                "sample_weight is negative or not finite",
                piece,
                scene,
            )
        if ivar is not None:
            _refuse_any(
                (ivar < 0).any(axis=1) & (fates == Fate.USED), "ivar is negative", piece, scene
            )
        n_unwritten = sum(np.count_nonzero(flags) for flags in unwritten.values())
        tally = np.append(
            np.bincount(joined.fates, minlength=len(Fate)), [piece.probe, n_unwritten]
        )
        seen, evidence = zip(
            *((layer.seen, layer.evidence) for layer in layers.values()), strict=True
        )
        return Prepared(piece, _parts(joined, used), aligned, tally, seen, evidence)


def _decoded(stored: NDArray[Any], encoding: Encoding) -> NDArray[Any]:
    """Decode numbers; labels, whole numbers without no-data among them, stay as they are."""
    is_label = stored.dtype.kind != "f" and encoding == Encoding() and not np.ma.is_masked(stored)
    return (
        np.asarray(stored)
        if is_label or stored.dtype.kind not in "biuf"
        else encoding.decode(stored)
    )


def _refuse_any(is_bad: Flags, problem: str, piece: Piece, scene: ScenePreparation) -> None:
    if is_bad.any():
        position = piece.positions(np.flatnonzero(is_bad)[:1])[0] - piece.layout.first_position
        index = tuple(map(int, np.unravel_index(position, piece.layout.shape)))
        raise DasksomError(f"{problem} at {index} of {scene.name}. Use 0 to leave something out.")


def _side_by_side(layers: Mapping[str, Screened]) -> Screened:
    """Join layers. A sample is used if any layer of its own is; the others are its gaps."""
    if len(layers) == 1:
        return next(iter(layers.values()))
    own_fates = np.array([layer.fates for name, layer in layers.items() if name != TARGET])
    fates = np.where(own_fates.all(axis=0), own_fates[0], Fate.USED).astype(np.uint8)
    values, present = [], []
    for layer in layers.values():
        is_plain = (layer.gain == 1).all() and not layer.shift.any()
        with np.errstate(all="ignore"):  # on no-data values
            values.append(
                layer.stored
                if is_plain
                else layer.stored * layer.gain[:, None] + layer.shift[:, None]
            )
        usable = np.broadcast_to((layer.fates == Fate.USED)[:, None], layer.stored.shape)
        present.append(usable if layer.present is None else usable & layer.present)
    is_complete = all(
        layer.present is None and not layer.fates[fates == 0].any() for layer in layers.values()
    )
    gaps = None if is_complete else np.hstack(present)
    return Screened(as_stored(np.hstack(values)), np.ones(1), np.zeros(1), gaps, None, fates)


def _parts(screened: Screened, used: Flags) -> tuple[Spectra, ...]:
    complete = used if screened.ivar is None else np.zeros_like(used)
    if screened.present is not None:
        complete = complete & screened.present.all(axis=1)
    groups = ((np.flatnonzero(complete), False), (np.flatnonzero(used & ~complete), True))
    return tuple(screened.spectra(rows, with_gaps=gaps) for rows, gaps in groups if len(rows))
