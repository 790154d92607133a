"""Choosing, for each codebook, the cheapest of the exact ways to search it."""

from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers
from dasksom.search import cpu
from dasksom.search.buffers import FIRST_LEAVES, LANES, padded
from dasksom.search.codebook import Codebook
from dasksom.search.index import Index
from dasksom.search.points import Points, WeightedPoints
from dasksom.search.spectra import Frame, Spectra

TRIAL_SPECTRA = 48

_DEPTHS = (16, 32, 48, 64, 96, 128, 192, 256)
_MAX_DEPTH_WITH_BOXES = 64
_WORTH_A_CHANGE = 1.15
_STALENESS = 0.25  # of a projection's cost
_REUSED = 0.7  # the share of the projections that lasting axes save
_FEW_DISTANCES, _MANY_DISTANCES = 1.5, 4
_REVIEW_EVERY = 4  # codebooks
# Costs are in processor cycles, as measured with AVX2. Only their ratios matter.
_SINGLE_PRODUCT, _DOUBLE_PRODUCT = 1 / 14, 1 / 5
_AXES_OVERHEAD, _BOXES_OVERHEAD = 1.5e6, 2e6


class _Method(NamedTuple):
    depth: int  # 0 for the full matrix product
    use_boxes: bool


_PRODUCT = _Method(0, False)


class _Job(NamedTuple):
    points: Points
    n_spectra: int
    n_places: int


class _Choice(NamedTuple):
    """What the index of one codebook hands on to that of the next."""

    method: _Method
    axes: Doubles | None = None
    order: Integers | None = None
    cost: float = 0.0  # for a spectrum
    distances: float = 0.0  # that it measures


class Tuner:
    """Indexes one codebook after another, going by a trial on a few typical spectra.

    Parameters
    ----------
    sample : Spectra
        Complete or weighted, as those are that the indexes will serve.
    frame : Frame
    precision : numpy.ndarray
        Each channel's typical weight.
    """

    def __init__(self, sample: Spectra, frame: Frame, precision: Doubles) -> None:
        n_tried = min(len(sample), TRIAL_SPECTRA)
        self._sample = sample.take(np.arange(n_tried) * len(sample) // n_tried)
        self._frame, self._precision = frame, None if sample.precision is None else precision
        self._axes = np.empty((0, 0))
        self._axes_of: Points | None = None
        self._choice = _Choice(_PRODUCT)
        self._tuned_cost, self._calls = 0.0, 0

    @property
    def advises_screening(self) -> bool:
        """Whether the latest index leaves so many prototypes that float32 should sift them."""
        return self._choice.distances > _MANY_DISTANCES

    def index(self, codebook: Codebook, n_spectra: int, n_places: int = 1) -> Index:
        """Index a codebook for finding the nearest one or two units of about `n_spectra`."""
        is_due, self._calls = self._calls % _REVIEW_EVERY == 0, self._calls + 1
        precision, before, method = self._precision, self._choice, self._choice.method
        points = Points(codebook) if precision is None else WeightedPoints(codebook, precision)
        job = _Job(points, n_spectra, n_places)
        order = None if is_due else before.order
        best, index = self._trial(job, method, before.axes, order)
        # While the axes stay, spectra need not be projected again. That is worth some staleness.
        allowance = _STALENESS * _projection_cost(points, method)
        if method != _PRODUCT and (is_due or best.cost > before.cost + allowance):
            axes = self._principal_axes(points, method.depth)
            fresh, fresh_index = self._trial(job, method, axes, order)
            if fresh.cost + allowance < best.cost:
                best, index = fresh, fresh_index

        is_steady = 1 / _WORTH_A_CHANGE < self._tuned_cost / best.cost < _WORTH_A_CHANGE
        if not is_steady or (is_due and (method == _PRODUCT or best.distances > _FEW_DISTANCES)):
            is_reused = method != _PRODUCT and best.axes is before.axes and not points.is_weighted
            best, index = self._try_others(job, best, index, _REUSED * is_reused)
            self._tuned_cost, self._axes = best.cost, self._axes[:, : best.method.depth]
        self._choice = best
        return index

    def _try_others(
        self, job: _Job, best: _Choice, index: Index, reused: float
    ) -> tuple[_Choice, Index]:
        """Try the methods that might be cheaper, if a share of the projections is `reused`."""
        points = job.points

        def net(cost: float, method: _Method) -> float:
            return cost - reused * _projection_cost(points, method) * (method != _PRODUCT)

        # Costs rise as a map takes on detail, and then fewer axes cannot help.
        least_depth = best.method.depth if best.cost > self._tuned_cost else 0
        others = {m for m in _methods(points) if not 0 < m.depth < least_depth} - {best.method}
        floors = ((net(_least_cost(points, m, job.n_spectra), m), m) for m in others)
        for least, method in sorted(floors):
            if least * (1 if method == _PRODUCT else _WORTH_A_CHANGE) < net(best.cost, best.method):
                axes = self._principal_axes(points, method.depth) if method.depth else None
                rival, rival_index = self._trial(job, method, axes, None)
                if net(rival.cost, method) < net(best.cost, best.method):
                    best, index = rival, rival_index
        return best, index

    def _trial(
        self, job: _Job, method: _Method, axes: Doubles | None, order: Integers | None
    ) -> tuple[_Choice, Index]:
        points, n_spectra, n_places = job
        index = Index(points, axes, method.use_boxes, order)
        cost = _least_cost(points, method, n_spectra)
        if method == _PRODUCT:
            return _Choice(method, cost=cost), index
        found = cpu.search(self._sample, self._frame, index, n_places=n_places, screen=False)
        effort = found.effort / len(self._sample)
        order = index.bounds.members[: len(points)].astype(np.int64)
        cost += _cost_of(effort, points, method)
        return _Choice(method, axes, order, cost, float(effort[-1])), index

    def _principal_axes(self, points: Points, depth: int) -> Doubles:
        """Follow the points' axes by orthogonal iteration, from those of the codebook before."""
        if points is not self._axes_of or depth > self._axes.shape[1]:
            rng = np.random.default_rng(0)
            chosen = rng.permutation(len(points))[: 8 * depth]
            prototypes = points.take(chosen).astype(np.float32)
            axes = self._axes[: points.n_terms, :depth].reshape(points.n_terms, -1)
            n_new = depth - axes.shape[1]
            axes = np.hstack([axes, rng.standard_normal((len(axes), n_new))])
            for _ in range(3 if n_new else 1):
                grown = (prototypes @ axes.astype(np.float32)).T @ prototypes
                axes = np.linalg.qr(grown.T.astype(np.float64)).Q
            self._axes, self._axes_of = np.pad(axes, [(0, -len(axes) % LANES), (0, 0)]), points
        return self._axes[:, :depth]


def _methods(points: Points) -> list[_Method]:
    depths = sorted({min(depth, points.n_terms) for depth in _DEPTHS})
    boxed = [_Method(depth, True) for depth in depths if depth <= _MAX_DEPTH_WITH_BOXES]
    unboxed = [_Method(depth, False) for depth in (0, *depths[:-1])]
    return unboxed if points.is_weighted else boxed + unboxed


def _least_cost(points: Points, method: _Method, n_spectra: int) -> float:
    """Return a spectrum's cost if all but its nearest prototype are ruled out at once."""
    n_units, n_terms = padded(len(points)), points.n_terms
    scores = n_units * ((method.depth or n_terms) * _SINGLE_PRODUCT + 0.5)
    if not method.depth:
        return scores + n_terms + 80 + 4 * n_units * n_terms / max(n_spectra, 1)
    building = 2 * (n_units + method.depth) * n_terms * method.depth * _DOUBLE_PRODUCT
    first_leaves = FIRST_LEAVES * _leaf_cost(method.depth)
    shared = (building + _AXES_OVERHEAD + _BOXES_OVERHEAD * method.use_boxes) / max(n_spectra, 1)
    scoring = first_leaves if method.use_boxes else scores
    return _projection_cost(points, method) + shared + scoring


def _projection_cost(points: Points, method: _Method) -> float:
    return points.n_terms * (padded(method.depth) * _SINGLE_PRODUCT + 0.5) + 40


def _leaf_cost(depth: int) -> float:
    return 4.0 * depth + 80


def _cost_of(effort: Doubles, points: Points, method: _Method) -> float:
    """Return the cost of what the least cost leaves out."""
    return float(effort @ [100, _leaf_cost(method.depth), 0.4 * points.n_terms + 80])
