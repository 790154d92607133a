"""Lower bounds on the distance to each prototype, laid out for the kernels.

Take k principal axes of the codebook. For a spectrum x and a prototype w, with projections z and z'
and residual norms r and r', ``distance² - |x|² >= |w|² - 2 z·z' - 2 r r'``. The right side, the
prototype's *score*, is a product of k + 1 terms. Each float32 rounding error in it is at most a
known multiple of ``|x|² + |w|²``: the prototype's part of that is taken off its score here, and the
spectrum's part is added to the limit in the kernel, so that no possible winner is ever ruled out.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Integers, Singles
from dasksom.search.buffers import (
    BOX_AXES,
    LANES,
    SUM_RUN,
    Bounds,
    Prototypes,
    aligned_zeros,
    frozen,
    padded,
)

TIE = 1e-12
"""Squared distances that differ by less than this share of the total variance are tied."""

_ROUNDING = 2.0**-24
_BOX_ROUNDING = 128 * _ROUNDING
_NO_PANELS = np.empty((0, 0, LANES), np.float32)


@dataclass(frozen=True, eq=False)
class Index:
    """A codebook, ready to be searched. Its choices change the time, never the result.

    Attributes
    ----------
    codebook : numpy.ndarray
        (unit, padded channel), in training values.
    variance : float
        The data's total variance, in the units of a squared distance.
    axes : numpy.ndarray or None
        (padded channel, k), orthonormal. Without axes, the scores are the full matrix product.
    use_boxes : bool
        Whether to skip leaves by their bounding boxes, or to score all of them.
    """

    codebook: Doubles
    n_channels: int
    variance: float
    axes: Doubles | None = None
    use_boxes: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker lays the bounds out in less time than they take to arrive.
        return Index, (self.codebook, self.n_channels, self.variance, self.axes, self.use_boxes)

    @cached_property
    def for_complete(self) -> tuple[Prototypes, Bounds]:
        """The buffers for spectra without gaps."""
        if self.axes is None:
            error = _product_error(self.n_channels)
            terms = self.codebook[:, : self.n_channels] * (-2 * self._unit)
            bounds = _plain_bounds(terms, self._norms * (1 - 2 * error), error)
            return self._prototypes(screens=False), bounds
        screens = self.axes.shape[1] < self.n_channels
        return self._prototypes(screens), self._projected_bounds(self.axes)

    @cached_property
    def for_weighted(self) -> tuple[Prototypes, Bounds]:
        """The buffers for spectra whose values have weights v, and the score Σ v·w² - 2 v·x·w."""
        error = _product_error(2 * self.codebook.shape[1])
        scaled = self.codebook * self._unit
        terms = np.hstack([-2 * scaled, (1 - 2 * error) * scaled**2], dtype=np.float32)
        return self._prototypes(screens=False), _plain_bounds(terms, np.zeros(len(terms)), error)

    @cached_property
    def _unscaled_norms(self) -> Doubles:
        norms: Doubles = np.vecdot(self.codebook, self.codebook)
        return norms

    @cached_property
    def _unit(self) -> float:
        return 2.0 ** -(math.frexp(self._unscaled_norms.max() or 1.0)[1] // 2)

    @property
    def _norms(self) -> Doubles:
        return self._unscaled_norms * self._unit**2

    def _prototypes(self, screens: bool) -> Prototypes:
        rough = aligned_zeros(self.codebook.shape if screens else (0, 0), np.float32)
        if screens:
            np.multiply(self.codebook, self._unit, out=rough, casting="same_kind")
        rough_error = (self.codebook.shape[1] / LANES + 16) * _ROUNDING
        tie = float(TIE * self.variance)
        return frozen(Prototypes(self.codebook, rough, self._unit, tie, rough_error))

    def _projected_bounds(self, axes: Doubles) -> Bounds:
        n_axes, norms = axes.shape[1], self._norms
        projections = self.codebook @ (axes * self._unit)
        residuals = np.sqrt(np.maximum(norms * (1 + 1e-12) - np.vecdot(projections, projections), 0))
        projection_error = _product_error(self.n_channels)
        score_error = _product_error(n_axes + 1)
        residual_error = 2 * projection_error * math.sqrt(n_axes) + score_error
        margins = projection_error * np.abs(projections).sum(axis=1) ** 2 + 2 * score_error * norms

        points = _box_points(projections, residuals)
        order = _split_into_leaves(points) if self.use_boxes else np.arange(len(points))
        leaf_boxes = branch_boxes = _NO_PANELS
        if self.use_boxes:
            box_margins = (margins + _BOX_ROUNDING * norms)[order]
            leaf_boxes = _boxes(points[order], box_margins, LANES)
            branch_boxes = _boxes(points[order], box_margins, LANES**2)
        bounds = Bounds(
            axes=_panels(axes[: self.n_channels].T),
            leaves=_panels(-2 * np.column_stack([projections, residuals])[order]),
            bias=_lanes((norms - margins)[order], np.inf, np.float32),
            members=_lanes(order, 0, np.int32),
            leaf_boxes=leaf_boxes,
            branch_boxes=branch_boxes,
            score_error=projection_error + score_error,
            residual_error=residual_error,
            box_error=projection_error + 2 * residual_error + _BOX_ROUNDING,
        )
        return frozen(bounds)


def _product_error(n_terms: int) -> float:
    """Bound the error of a float32 product summed in runs, relative to the sum of |term|."""
    return (min(n_terms, SUM_RUN) + n_terms / SUM_RUN + 12) * _ROUNDING


def _plain_bounds(terms: NDArray[Any], bias: Doubles, error: float) -> Bounds:
    bounds = Bounds(
        axes=_NO_PANELS,
        leaves=_panels(terms),
        bias=_lanes(bias, np.inf, np.float32),
        members=_lanes(np.arange(len(terms)), 0, np.int32),
        leaf_boxes=_NO_PANELS,
        branch_boxes=_NO_PANELS,
        score_error=error,
        residual_error=0.0,
        box_error=0.0,
    )
    return frozen(bounds)


def _lanes(values: NDArray[Any], filler: float, dtype: type) -> NDArray[Any]:
    result = aligned_zeros((padded(len(values)),), dtype)
    result[: len(values)], result[len(values) :] = values, filler
    return result.reshape(-1, LANES)


def _panels(rows: NDArray[Any]) -> Singles:
    """Store each 16 rows as one (column, lane) panel."""
    n_whole, n_left = divmod(len(rows), LANES)
    panels = aligned_zeros((n_whole + bool(n_left), rows.shape[1], LANES), np.float32)
    panels[:n_whole] = rows[: n_whole * LANES].reshape(n_whole, LANES, rows.shape[1]).mT
    panels[n_whole:, :, :n_left] = rows[n_whole * LANES :].T
    return panels


def _box_points(projections: Doubles, residuals: Doubles) -> Singles:
    """Reduce prototypes to their first projections, the norm of the others, and their residual."""
    if projections.shape[1] <= BOX_AXES:
        return projections.astype(np.float32)
    trailing = np.linalg.norm(projections[:, BOX_AXES:], axis=1)
    return np.column_stack([projections[:, :BOX_AXES], trailing, residuals]).astype(np.float32)


def _boxes(points: Singles, margins: Doubles, group_size: int) -> Singles:
    """Box each group of points: first minus its margin, then low and high for each axis."""
    starts = np.arange(0, len(points), group_size)
    boxes = np.zeros((padded(len(starts)), 1 + 2 * points.shape[1]), np.float32)
    boxes[:, 0] = np.inf
    boxes[: len(starts), 0] = -np.maximum.reduceat(margins, starts)
    boxes[: len(starts), 1::2] = np.minimum.reduceat(points, starts)
    boxes[: len(starts), 2::2] = np.maximum.reduceat(points, starts)
    return _panels(boxes)


def _split_into_leaves(points: Singles) -> Integers:
    """Order points by median cuts across the widest axis, which fall between branches or leaves."""
    order, starts = np.arange(len(points)), np.zeros(1, np.int64)
    by_axis = np.ascontiguousarray(points[:, :BOX_AXES].T)
    while (sizes := np.diff(starts, append=len(points))).max() > LANES:
        ordered = by_axis.take(order, axis=1)
        high, low = (ends.reduceat(ordered, starts, axis=1) for ends in (np.maximum, np.minimum))
        widest = np.repeat((high - low).argmax(axis=0), sizes)
        # Points are scaled to norms below 2, so this sorts by part first.
        part = np.repeat(np.arange(len(starts)), sizes)
        order = order[np.argsort(8.0 * part + ordered[widest, np.arange(len(points))])]
        grain = np.where(sizes > LANES**2, LANES**2, LANES)
        cuts = starts + (sizes + grain - 1) // grain // 2 * grain
        starts = np.union1d(starts, cuts)
    return order
