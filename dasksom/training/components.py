"""The first two principal components of all the data, in training values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from dasksom.core.arrays import Doubles
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Frame
from dasksom.training.moments import MAX_COVARIANCE_CHANNELS
from dasksom.training.passes import Data, Pass, Stage
from dasksom.training.weighting import Weighting

_ZERO_EIGENVALUE = 1e-12
_BLOCK = 16
_MAX_BASIS = 96
_MAX_PASSES = 60


class Components(NamedTuple):
    """Standard deviations along the two main axes, and those axes as rows."""

    spreads: Doubles
    axes: Doubles

    @property
    def elongation(self) -> float:
        """The ratio of the spreads; 1 for data on a line."""
        return float(self.spreads[0] / self.spreads[1]) if self.spreads[1] else 1.0


@dataclass(frozen=True, eq=False)
class Scatter:
    """The sweep that gives the scatter matrix, or its product with some vectors.

    A missing value counts as its channel's mean.
    """

    frame: Frame
    weighting: Weighting
    vectors: Doubles | None = None

    def start(self) -> Doubles:
        """Start from zero."""
        return np.zeros(
            (len(self.frame.center),) * 2 if self.vectors is None else self.vectors.shape
        )

    def add(self, partial: Doubles, prepared: Prepared) -> Doubles:
        """Take in a piece, a slab at a time."""
        for spectra, weights in self.weighting.parts(prepared):
            for rows in spectra.slabs(min_rows=2048 if self.vectors is None else 64):
                values = spectra.take(rows).decode(self.frame)
                if self.vectors is None:
                    values *= np.sqrt(weights[rows, None])
                    partial += values.T @ values
                else:
                    partial += values.T @ (values @ self.vectors * weights[rows, None])
        return partial

    def merge(self, partials: Sequence[Doubles]) -> Doubles:
        """Add up."""
        return sum(partials[1:], partials[0])


def principal_components(
    data: Data,
    frame: Frame,
    weighting: Weighting,
    scatter: Doubles | None,
    pilot: Doubles,
    freedom: float,
) -> Stage[Components]:
    """Find the components, with further passes only if the values' `scatter` is unknown."""
    if scatter is not None:
        eigenvalues, vectors = _largest_two(scatter * np.outer(frame.gain, frame.gain))
    elif len(frame.center) <= MAX_COVARIANCE_CHANNELS:
        eigenvalues, vectors = _largest_two((yield Pass(data, Scatter(frame, weighting))))
    else:
        eigenvalues, vectors = yield from _block_lanczos(data, frame, weighting, pilot)
    variances, axes = eigenvalues[:-3:-1] / freedom, vectors.T[:-3:-1]
    variances[variances <= _ZERO_EIGENVALUE * variances[0]] = 0.0
    # Loadings can be equal but for rounding, as with two scaled channels; the first then decides.
    largest = (np.abs(axes) >= np.abs(axes).max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return Components(np.sqrt(variances), axes * np.sign(axes[[0, 1], largest])[:, None])


def _largest_two(scatter: Doubles) -> tuple[Doubles, Doubles]:
    eigenvalues, vectors = eigh(scatter, subset_by_index=(len(scatter) - 2, len(scatter) - 1))
    return eigenvalues, vectors


def _block_lanczos(
    data: Data, frame: Frame, weighting: Weighting, pilot: Doubles
) -> Stage[tuple[Doubles, Doubles]]:
    """Grow a subspace from the pilot's main axes until it holds the data's, a pass at a time."""
    directions = pilot.T @ np.linalg.eigh(pilot @ pilot.T).eigenvectors[:, : -_BLOCK - 1 : -1]
    # A little noise, in case the pilot has no part at all in one of the data's axes.
    noise = np.random.default_rng(0).standard_normal((len(directions), _BLOCK))
    noise *= 1e-9 * np.abs(directions).max() or 1.0
    noise[:, : directions.shape[1]] += directions
    directions, basis, products = noise, np.empty((len(noise), 0)), np.empty((len(noise), 0))
    for _ in range(_MAX_PASSES):
        block = np.ascontiguousarray(np.linalg.qr(np.hstack([basis, directions])).Q[:, -_BLOCK:])
        product = yield Pass(data, Scatter(frame, weighting, block))
        basis, products = np.hstack([basis, block]), np.hstack([products, product])
        eigenvalues, rotation = np.linalg.eigh(basis.T @ products)
        kept = rotation[:, _BLOCK - _MAX_BASIS :]
        basis, products = basis @ kept, products @ kept
        directions = products[:, -_BLOCK:] - basis[:, -_BLOCK:] * eigenvalues[-_BLOCK:]
        errors = np.linalg.norm(directions[:, -2:], axis=0)
        if (errors <= 1e-10 * eigenvalues[-2:] + 1e-14 * eigenvalues[-1]).all():
            break
    return eigenvalues, basis
