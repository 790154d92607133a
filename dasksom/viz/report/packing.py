"""Arrays as compact JSON values. ``unpack.js`` reads them back."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dasksom.core.arrays import Doubles, Integers
from dasksom.model.trained import TrainedMap

_SLAB_VALUES = 2**18
_MAX_RANK = 200


def packed(array: Any, dtype: DTypeLike) -> dict[str, str]:
    """Store an array's values as little-endian bytes."""
    stored = np.ascontiguousarray(array, np.dtype(dtype).newbyteorder("<"))
    return {"type": stored.dtype.name, "base64": base64.b64encode(stored.tobytes()).decode()}


class Rounded(NamedTuple):
    """A matrix as whole steps above each row's least value. The largest code stands for NaN."""

    codes: NDArray[Any]
    low: Doubles
    step: Doubles
    bits: int

    @staticmethod
    def of(values: Doubles, bits: int = 16) -> "Rounded":
        """Round each row to the steps that 4, 8 or 16 bits can tell apart."""
        gap = 2**bits - 1
        low, high = (np.nan_to_num(end.reduce(values, axis=1)) for end in (np.fmin, np.fmax))
        step = np.where(high > low, (high - low) / (gap - 1), 1)
        codes = np.empty(values.shape, np.min_scalar_type(gap))
        for rows in slabs(values.shape):
            codes[rows] = np.nan_to_num(
                np.rint((values[rows].T - low[rows]) / step[rows]).T, nan=gap
            )
        return Rounded(codes, low, step, bits)

    @staticmethod
    def stacked(parts: Sequence["Rounded"], order: Integers) -> "Rounded":
        """Join matrices row after row, then put the rows in some order."""
        *arrays, bits = zip(*parts, strict=True)
        codes, low, step = (np.concatenate(array)[order] for array in arrays)
        return Rounded(codes, low, step, bits[0])

    def restored(self, columns: Any = slice(None)) -> Doubles:
        """Return some columns of a matrix without gaps, as the page will see them."""
        values: Doubles = self.low[:, None] + self.step[:, None] * self.codes[:, columns]
        return values

    def as_json(self) -> dict[str, Any]:
        """Return the form that the page reads."""
        codes = self.codes.ravel()
        if self.bits == 4:
            codes = codes[::2] | np.append(codes[1::2], codes[: len(codes) % 2]) << 4
        return {
            "codes": packed(codes, codes.dtype),
            "low": packed(self.low, "f8"),
            "step": packed(self.step, "f8"),
            "bits": self.bits,
            "columns": self.codes.shape[1],
        }


def slabs(shape: tuple[int, ...]) -> list[slice]:
    """Cut a matrix's rows into runs whose temporaries are small."""
    step = max(1, _SLAB_VALUES // shape[1])
    return [slice(start, start + step) for start in range(0, shape[0], step)]


class Codebook(NamedTuple):
    """The prototypes in training units: channel by channel, or as factors where that is too large.

    A SOM's prototypes lie close to a subspace of few dimensions, so factors lose far less than
    binning would, and keep narrow lines sharp.
    """

    scores: Rounded  # (channel or factor, unit)
    loadings: Rounded | None  # (factor, channel)
    error: float  # of the factors, relative to the prototypes' spread

    @staticmethod
    def of(trained: TrainedMap, max_values: int) -> "Codebook":
        """Store the prototypes in about `max_values` numbers."""
        values, enter = trained.prototypes, trained.space.frame.enter
        if values.size <= max_values:
            return Codebook(Rounded.of(enter(values).T), None, 0.0)
        rank = int(np.clip(max_values // sum(values.shape), 1, min(_MAX_RANK, *values.shape)))
        basis = np.random.default_rng(0).standard_normal((values.shape[1], rank))
        for _ in range(2):  # subspace iteration, without a copy of the codebook
            parts = (enter(values[rows]) for rows in slabs(values.shape))
            basis = np.linalg.qr(sum(part.T @ (part @ basis) for part in parts))[0]
        scores, total = np.empty((len(values), rank)), 0.0
        for rows in slabs(values.shape):
            part = enter(values[rows])
            scores[rows], total = part @ basis, total + float(np.vdot(part, part))
        error = float(np.sqrt(max(0.0, 1 - np.vdot(scores, scores) / total)))
        return Codebook(Rounded.of(scores.T), Rounded.of(basis.T), error)

    @property
    def n_bytes(self) -> int:
        """About what it takes in the page, before Base64."""
        return sum(part.codes.nbytes for part in (self.scores, self.loadings) if part)

    def restored(self, units: Integers) -> Doubles:
        """Return some prototypes as the page will see them."""
        scores = self.scores.restored(units).T
        return scores if self.loadings is None else scores @ self.loadings.restored()

    def as_json(self) -> dict[str, Any]:
        """Return the form that the page reads."""
        return {
            "scores": self.scores.as_json(),
            "loadings": self.loadings and self.loadings.as_json(),
        }
