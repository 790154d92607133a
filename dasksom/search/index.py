"""Lower bounds on the distance to each prototype, laid out for the kernels.

Take k principal axes of the codebook. For a spectrum x and a prototype w, with projections z and z'
and residual norms r and r', ``distance² - |x|² >= |w|² - 2 z·z' - 2 r r'``. The right side, the
prototype's *score*, is a product of k + 1 terms. Each float32 rounding error in it is at most a
known multiple of ``|x|² + |w|²``: the prototype's part of that is taken off its score here, and the
spectrum's part is added to the limit in the kernel, so that no possible winner is ever ruled out.

A spectrum's *features* are the norm of its projections beyond `BOX_AXES`, then r, then z. Boxes
span the first of them, and scores take all from r on. Few channels need neither norm.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Integers, Singles
from dasksom.core.errors import DasksomError
from dasksom.search.buffers import (
    BOX_AXES,
    LANES,
    SUM_RUN,
    Bounds,
    Prototypes,
    aligned_zeros,
    frozen,
    pad_channels,
    padded,
)

TIE = 1e-12
"""Squared distances that differ by less than this share of the total variance are tied."""

_ROUNDING = 2.0**-24
_BOX_ROUNDING = 128 * _ROUNDING
_BOX_FEATURES = 2 + BOX_AXES
_NO_PANELS = np.empty((0, 0, LANES), np.float32)


@dataclass(frozen=True, eq=False)
class Codebook:
    """The prototypes, and what every index of them shares.

    Attributes
    ----------
    values : numpy.ndarray
        (unit, padded channel), in training values.
    variance : float
        The data's total variance, in the units of a squared distance.
    """

    values: Doubles
    n_channels: int
    variance: float

    @staticmethod
    def of(values: Doubles, n_channels: int, variance: float) -> "Codebook":
        """Copy training values into the layout that the kernels read."""
        return Codebook(pad_channels(values), n_channels, variance)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker derives the rest in less time than it would take to arrive.
        return Codebook.of, (self.values, self.n_channels, self.variance)

    @cached_property
    def norms(self) -> Doubles:
        """The squared norm of each prototype."""
        norms: Doubles = np.vecdot(self.values, self.values)
        return norms

    @cached_property
    def unit(self) -> float:
        """The power of two that brings all norms below 2, for float32."""
        if not math.isfinite(largest := self.norms.max()):
            raise DasksomError("The prototypes are too large to be squared in float64.")
        return 2.0 ** -(math.frexp(largest or 1.0)[1] // 2)

    @cached_property
    def exact(self) -> Prototypes:
        """The buffers for measuring in float64 alone."""
        rough_error = (self.values.shape[1] / LANES + 16) * _ROUNDING
        rough, tie = np.empty((0, 0), np.float32), float(TIE * self.variance)
        return frozen(Prototypes(self.values, rough, self.unit, tie, rough_error))

    @cached_property
    def screened(self) -> Prototypes:
        """The buffers for measuring in float32 first."""
        rough = aligned_zeros(self.values.shape, np.float32)
        np.multiply(self.values, self.unit, out=rough, casting="same_kind")
        return frozen(self.exact._replace(rough=rough))


@dataclass(frozen=True, eq=False)
class Index:
    """A codebook, ready to be searched. Its choices change the time, never the result.

    Attributes
    ----------
    axes : numpy.ndarray or None
        (padded channel, k), orthonormal. Without axes, the scores are the full matrix product.
    use_boxes : bool
        Whether to skip leaves by their bounding boxes, or to score all of them.
    order : numpy.ndarray or None
        The units as an index of a similar codebook dealt them into leaves, to save doing so anew.
    """

    codebook: Codebook
    axes: Doubles | None = None
    use_boxes: bool = False
    order: Integers | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.codebook, self.axes, self.use_boxes, self.order)

    @property
    def n_features(self) -> int:
        """The number of features that a spectrum is projected to; 0 without axes."""
        if self.axes is None:
            return 0
        n_axes: int = self.axes.shape[1]
        return n_axes if n_axes == self.codebook.n_channels <= _BOX_FEATURES else n_axes + 2

    @cached_property
    def complete_bounds(self) -> Bounds:
        """The bounds for spectra without gaps."""
        codebook = self.codebook
        if self.axes is None:
            error = _product_error(codebook.n_channels)
            terms = codebook.values[:, : codebook.n_channels] * (-2 * codebook.unit)
            bias = codebook.norms * codebook.unit**2 * (1 - 2 * error)
            return _plain_bounds(terms, bias, error)
        return self._projected_bounds(self.axes)

    @cached_property
    def gap_bounds(self) -> Bounds:
        """The bounds for spectra with zeros in their gaps, whose scores lose Σ w² over those."""
        codebook, bounds = self.codebook, self.complete_bounds
        ordered = codebook.screened.rough[bounds.members, : codebook.n_channels]
        squares = _panels(np.square(ordered, out=ordered))
        return frozen(
            bounds._replace(leaf_boxes=_NO_PANELS, branch_boxes=_NO_PANELS, squares=squares)
        )

    @cached_property
    def without_axes(self) -> "Index":
        """The index that takes the full product."""
        return Index(self.codebook)

    @cached_property
    def weighted_bounds(self) -> Bounds:
        """The bounds for spectra whose values have weights v, and the score Σ v·w² - 2 v·x·w."""
        scaled = self.codebook.values * self.codebook.unit
        error = _product_error(2 * scaled.shape[1])
        terms = np.hstack([-2 * scaled, (1 - 2 * error) * scaled**2], dtype=np.float32)
        return _plain_bounds(terms, np.zeros(len(terms)), error)

    def _projected_bounds(self, axes: Doubles) -> Bounds:
        n_axes, n_channels, unit = axes.shape[1], self.codebook.n_channels, self.codebook.unit
        norms, projections = self.codebook.norms * unit**2, self.codebook.values @ (axes * unit)
        features = terms = projections
        if self.n_features > n_axes:
            residuals = np.maximum(norms * (1 + 1e-11) - np.vecdot(projections, projections), 0)
            trailing = np.linalg.norm(projections[:, BOX_AXES:], axis=1)
            features = np.column_stack([trailing, np.sqrt(residuals), projections])
            terms = features[:, 1:]
        projection_error = _product_error(n_channels)
        score_error = _product_error(n_axes + 1)
        residual_error = 2 * projection_error * math.sqrt(n_axes) + score_error
        margins = projection_error * np.abs(projections).sum(axis=1) ** 2 + 2 * score_error * norms

        points = features[:, :_BOX_FEATURES].astype(np.float32)
        order = self.order
        if order is None:
            leading = projections[:, :BOX_AXES].astype(np.float32)
            order = _split_into_leaves(leading) if self.use_boxes else np.arange(len(points))
        leaf_boxes = branch_boxes = _NO_PANELS
        if self.use_boxes:
            box_margins = (margins + _BOX_ROUNDING * norms)[order]
            leaf_boxes = _boxes(points[order], box_margins, LANES)
            branch_boxes = _boxes(points[order], box_margins, LANES**2)
        bounds = Bounds(
            n_axes=n_axes,
            axes=_panels(axes[:n_channels].T),
            leaves=_panels(-2 * terms[order]),
            bias=_lanes((norms - margins)[order], np.inf, np.float32),
            members=_lanes(order, 0, np.int32).ravel(),
            leaf_boxes=leaf_boxes,
            branch_boxes=branch_boxes,
            squares=_NO_PANELS,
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
        n_axes=0,
        axes=_NO_PANELS,
        leaves=_panels(terms),
        bias=_lanes(bias, np.inf, np.float32),
        members=_lanes(np.arange(len(terms)), 0, np.int32).ravel(),
        leaf_boxes=_NO_PANELS,
        branch_boxes=_NO_PANELS,
        squares=_NO_PANELS,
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
