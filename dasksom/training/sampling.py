"""Seeded samples that are the same for any chunking: the spectra with the least random keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.randomness import uniform
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Frame, Spectra
from dasksom.training.weighting import Weighting


class Drawn(NamedTuple):
    """Preprocessed spectra, with NaN for gaps."""

    keys: Doubles
    positions: Integers
    weights: Doubles
    values: NDArray[Any]
    ivar: Doubles  # without columns if there is none

    def spectra(self) -> Spectra:
        """Return the spectra as the search takes them."""
        return Spectra.of(self.values, self.ivar if self.ivar.size else ~np.isnan(self.values))

    def training_values(self, frame: Frame) -> Doubles:
        """Return the spectra in the order of their keys, with a gap as its channel's mean."""
        return np.nan_to_num(frame.enter(self.values[np.argsort(self.keys)]))


@dataclass(frozen=True)
class Draw:
    """The sweep that draws up to `size` spectra without replacement.

    Attributes
    ----------
    by_weight : Weighting or None
        Draw in proportion to these weights; None for a uniform sample.
    max_key : float
        Keys lie between 0 and 1 in a uniform sample. Leaving the larger ones out from the start
        keeps each task's share of a large sample small.
    only_weighted : bool
        Whether to draw only among the spectra with gaps or ivar.
    """

    size: int
    seed: int
    by_weight: Weighting | None = None
    max_key: float = np.inf
    only_weighted: bool = False

    def start(self) -> list[Drawn]:
        """Start with nothing drawn."""
        return []

    def keys(self, prepared: Prepared, spectra: Spectra, weights: Doubles) -> Doubles:
        """Return each spectrum's key."""
        keys = uniform(self.seed, prepared.positions(spectra.rows))
        return -np.log(keys) / weights if self.by_weight else keys

    def add(self, partial: list[Drawn], prepared: Prepared) -> list[Drawn]:
        """Take in the spectra of a piece that may be among the chosen."""
        for spectra, weights in (self.by_weight or Weighting()).parts(prepared):
            if self.only_weighted and spectra.precision is None:
                continue
            keys = self.keys(prepared, spectra, weights)
            is_full = partial and len(partial[0].keys) == self.size
            chosen = least(
                keys,
                self.size,
                np.nextafter(partial[0].keys.max(), np.inf) if is_full else self.max_key,
            )
            if len(chosen):
                taken = spectra.take(chosen)
                ivar = np.asarray(taken.precision) if taken.has_ivar else np.empty((len(chosen), 0))
                drawn = Drawn(
                    keys[chosen],
                    prepared.positions(taken.rows),
                    weights[chosen],
                    _compact(taken),
                    ivar,
                )
                partial = self.merge([partial, [drawn]])
        return partial

    def merge(self, partials: Sequence[list[Drawn]]) -> list[Drawn]:
        """Pool the candidates, and choose among them once there are too many."""
        pooled = [drawn for partial in partials for drawn in partial]
        is_crowded = sum(len(drawn.keys) for drawn in pooled) > 1.5 * self.size
        return [self.finish(pooled)] if is_crowded else pooled

    def finish(self, pooled: list[Drawn]) -> Drawn:
        """Return the sample, in the order of the data."""
        columns = list(zip(*pooled, strict=True))
        keys, positions = map(np.concatenate, columns[:2])
        in_order = np.argsort(positions)
        chosen = in_order[np.sort(least(keys[in_order], self.size))]
        places = np.full(len(keys), -1)
        places[chosen] = np.arange(len(chosen))
        return Drawn(*(_gathered(parts, places) for parts in columns))


def least(keys: Doubles, size: int, below: float = np.inf) -> Integers:
    """Return the places of up to `size` least keys; among equal ones, the first."""
    places = np.flatnonzero(keys < below)
    if len(places) <= size:
        return places
    chosen: Integers = places[keys[places] <= np.partition(keys[places], size - 1)[size - 1]]
    if len(chosen) > size:
        chosen = chosen[np.argsort(keys[chosen], kind="stable")[:size]]
    return chosen


def _gathered(parts: Sequence[NDArray[Any]], places: Integers) -> NDArray[Any]:
    """Put the parts' rows in their places, or nowhere for -1, without a joined copy in between."""
    dtype = np.result_type(*{part.dtype for part in parts})
    result = np.empty((places.max() + 1, *parts[0].shape[1:]), dtype)
    ends = np.cumsum([len(part) for part in parts])
    for part, own in zip(parts, np.split(places, ends[:-1]), strict=True):
        result[own[own >= 0]] = part[own >= 0]
    return result


def _compact(spectra: Spectra) -> NDArray[Any]:
    """Return the values in the smallest type that holds them exactly."""
    if (spectra.row_gain != 1).any() or spectra.row_shift.any():
        return np.ascontiguousarray(spectra.decode(missing=np.nan))
    values = spectra.stored[spectra.rows]
    return (
        values
        if spectra.precision is None
        else np.where(spectra.precision > 0, values, np.float32("nan"))
    )
