"""Lower bounds on the distance to each prototype, laid out for the kernels.

Take k principal axes of the codebook. For a spectrum x and a prototype w, with projections z and z'
and residual norms r and r', ``distance² - |x|² >= |w|² - 2 z·z' - 2 r r'``. The right side, the
prototype's *score*, is a product of k + 1 terms. Each float32 rounding error in it is at most a
known multiple of ``|x|² + |w|²``: the prototype's part of that is taken off its score here, and the
spectrum's part is added to the limit in the kernel, so that no possible winner is ever ruled out.

A spectrum's *features* are the norm of its projections beyond `BOX_AXES`, then r, then z. Boxes
span the first of them, and scores take all from r on. Few channels need neither norm.

For spectra with gaps or ivar, x and w stand for the longer vectors of `points.WeightedPoints`,
and a score has no ``|w|²``.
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
    SINGLE_ROUNDING,
    SUM_RUN,
    Bounds,
    aligned_zeros,
    frozen,
    padded,
)
from dasksom.search.points import Points

_BOX_ROUNDING = 128 * SINGLE_ROUNDING
_BOX_FEATURES = 2 + BOX_AXES
_NO_PANELS = np.empty((0, 0, LANES), np.float32)


@dataclass(frozen=True, eq=False)
class Index:
    """A codebook, ready to be searched. Its choices change the time, never the result.

    Attributes
    ----------
    axes : numpy.ndarray or None
        (padded term, k), orthonormal. Without axes, the scores are the full matrix product.
    use_boxes : bool
        Whether to skip leaves by their bounding boxes, or to score all of them.
    order : numpy.ndarray or None
        The units as an index of a similar codebook dealt them into leaves, to save doing so anew.
    """

    points: Points
    axes: Doubles | None = None
    use_boxes: bool = False
    order: Integers | None = None

    def __post_init__(self) -> None:
        if self.use_boxes and self.points.is_weighted:
            raise ValueError("Boxes bound distances, and a weighted score is none.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.axes, self.use_boxes, self.order)

    @property
    def n_features(self) -> int:
        """The number of features that a spectrum is projected to; 0 without axes."""
        if self.axes is None:
            return 0
        n_axes: int = self.axes.shape[1]
        return n_axes if n_axes == self.points.n_terms <= _BOX_FEATURES else n_axes + 2

    @cached_property
    def bounds(self) -> Bounds:
        """The buffers that the kernels rule prototypes out with."""
        bounds = self._full_product() if self.axes is None else self._projected(self.axes)
        return frozen(bounds)

    def _offsets(self, norms: Doubles) -> Doubles | float:
        """Return the part of each score that is the same for all spectra."""
        return 0.0 if self.points.is_weighted else norms

    def _full_product(self) -> Bounds:
        points, error = self.points, _product_error(self.points.n_terms)
        terms = points.take(slice(None))
        norms = np.vecdot(terms, terms)
        terms *= -2
        return Bounds(
            n_axes=0,
            axes=_NO_PANELS,
            leaves=_panels(terms),
            bias=_lanes(self._offsets(norms) - 2 * error * norms, np.inf, np.float32),
            members=_lanes(np.arange(len(points)), 0, np.int32).ravel(),
            leaf_boxes=_NO_PANELS,
            branch_boxes=_NO_PANELS,
            balance=points.balance,
            score_error=error,
            residual_error=0.0,
            box_error=0.0,
        )

    def _projected(self, axes: Doubles) -> Bounds:
        points, n_axes = self.points, axes.shape[1]
        projections, norms = points.project(axes)
        features = terms = projections
        if self.n_features > n_axes:
            residuals = np.maximum(norms * (1 + 1e-11) - np.vecdot(projections, projections), 0)
            trailing = np.linalg.norm(projections[:, BOX_AXES:], axis=1)
            features = np.column_stack([trailing, np.sqrt(residuals), projections])
            terms = features[:, 1:]
        projection_error = _product_error(points.n_terms)
        score_error = _product_error(n_axes + 1)
        residual_error = 2 * projection_error * math.sqrt(n_axes) + score_error
        margins = projection_error * np.abs(projections).sum(axis=1) ** 2 + 2 * score_error * norms

        boxed = features[:, :_BOX_FEATURES].astype(np.float32)
        order = self.order
        if order is None:
            leading = projections[:, :BOX_AXES].astype(np.float32)
            order = _split_into_leaves(leading) if self.use_boxes else np.arange(len(points))
        leaf_boxes = branch_boxes = _NO_PANELS
        if self.use_boxes:
            box_margins = (margins + _BOX_ROUNDING * norms)[order]
            leaf_boxes = _boxes(boxed[order], box_margins, LANES)
            branch_boxes = _boxes(boxed[order], box_margins, LANES**2)
        return Bounds(
            n_axes=n_axes,
            axes=_panels(axes[: points.n_terms].T),
            leaves=_panels(-2 * terms[order]),
            bias=_lanes((self._offsets(norms) - margins)[order], np.inf, np.float32),
            members=_lanes(order, 0, np.int32).ravel(),
            leaf_boxes=leaf_boxes,
            branch_boxes=branch_boxes,
            balance=points.balance,
            score_error=projection_error + score_error,
            residual_error=residual_error,
            box_error=projection_error + 2 * residual_error + _BOX_ROUNDING,
        )


def _product_error(n_terms: int) -> float:
    """Bound the error of a float32 product summed in runs, relative to the sum of |term|."""
    return (min(n_terms, SUM_RUN) + n_terms / SUM_RUN + 12) * SINGLE_ROUNDING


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
    by_axis = np.ascontiguousarray(points.T)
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
