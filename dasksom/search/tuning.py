"""Choosing, for each codebook, the cheapest of the exact ways to search it."""

from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers
from dasksom.search import cpu
from dasksom.search.buffers import LANES, padded
from dasksom.search.index import Codebook, Index
from dasksom.search.spectra import Frame, Spectra

TRIAL_SPECTRA = 48

_DEPTHS = (16, 32, 48, 64, 96, 128, 192, 256)
_MAX_DEPTH_WITH_BOXES = 64
_RETUNE_BEYOND = 1.2
# Costs are in processor cycles, as measured with AVX2. Only their ratios matter.
_SINGLE_PRODUCT, _DOUBLE_PRODUCT = 1 / 14, 1 / 5
_INDEX_OVERHEAD = 4e6


class _Method(NamedTuple):
    depth: int  # 0 for the full matrix product
    use_boxes: bool


class Tuner:
    """Indexes one codebook after another, going by a trial on a few typical spectra.

    Parameters
    ----------
    sample : numpy.ndarray
        (spectrum, channel) training values.
    """

    def __init__(self, sample: Doubles) -> None:
        self._sample = Spectra.of(sample[:TRIAL_SPECTRA])
        self._frame = Frame.around(np.zeros(sample.shape[1]))
        self._axes = np.empty((padded(sample.shape[1]), 0))
        self._axes_of: Codebook | None = None
        self._method: _Method | None = None
        self._tuned_cost = 0.0

    def index(self, codebook: Codebook, n_spectra: int, n_places: int = 1) -> Index:
        """Index a codebook for finding the nearest one or two units of about `n_spectra`."""
        least_costs = {
            method: _least_cost(codebook, method, n_spectra) for method in _methods(codebook)
        }
        product = _Method(0, False)
        best, best_cost, best_method = Index(codebook), least_costs.pop(product), product
        candidates = sorted(least_costs, key=least_costs.__getitem__)
        if self._method in least_costs:
            candidates.sort(key=lambda method: method != self._method)
        for method in candidates:
            if least_costs[method] * _RETUNE_BEYOND >= best_cost:
                continue
            index = Index(codebook, self._principal_axes(codebook, method.depth), method.use_boxes)
            effort = cpu.search(self._sample, self._frame, index, n_places=n_places).effort
            cost = least_costs[method] + _cost_of(effort, codebook, method) / len(self._sample)
            if (
                method == self._method
                and 1 / _RETUNE_BEYOND < cost / self._tuned_cost < _RETUNE_BEYOND
            ):
                return index
            if cost < best_cost:
                best, best_cost, best_method = index, cost, method
        self._method, self._tuned_cost = best_method, best_cost
        self._axes = self._axes[:, : best_method.depth]
        return best

    def _principal_axes(self, codebook: Codebook, depth: int) -> Doubles:
        """Follow the codebook's axes by orthogonal iteration, from those of the codebook before."""
        if codebook is not self._axes_of or depth > self._axes.shape[1]:
            rng = np.random.default_rng(0)
            chosen = rng.permutation(len(codebook.values))[: 8 * depth]
            prototypes = codebook.values[chosen, : codebook.n_channels] * codebook.unit
            axes = self._axes[: codebook.n_channels, :depth]
            n_new = depth - axes.shape[1]
            axes = np.hstack([axes, rng.standard_normal((len(axes), n_new))])
            for _ in range(3 if n_new else 1):
                axes = np.linalg.qr(prototypes.T @ (prototypes @ axes)).Q
            self._axes, self._axes_of = np.pad(axes, [(0, -len(axes) % LANES), (0, 0)]), codebook
        return self._axes[:, :depth]


def _methods(codebook: Codebook) -> list[_Method]:
    depths = sorted({min(depth, codebook.n_channels) for depth in _DEPTHS})
    boxed = [_Method(depth, True) for depth in depths if depth <= _MAX_DEPTH_WITH_BOXES]
    return boxed + [_Method(depth, False) for depth in (0, *depths[:-1])]


def _least_cost(codebook: Codebook, method: _Method, n_spectra: int) -> float:
    """Return a spectrum's cost if all but its nearest prototype are ruled out at once."""
    n_units, n_channels = padded(len(codebook.values)), codebook.n_channels
    scores = n_units * ((method.depth or n_channels) * _SINGLE_PRODUCT + 0.5)
    if not method.depth:
        return scores + n_channels / 2 + 80
    projection = n_channels * padded(method.depth) * _SINGLE_PRODUCT
    building = 3 * (n_units + method.depth) * n_channels * method.depth * _DOUBLE_PRODUCT
    shared = (building + _INDEX_OVERHEAD) / max(n_spectra, 1)
    return projection + shared + (_leaf_cost(method.depth) if method.use_boxes else scores)


def _leaf_cost(depth: int) -> float:
    return 4.0 * depth + 80


def _cost_of(effort: Integers, codebook: Codebook, method: _Method) -> float:
    """Return the cost of what the least cost leaves out."""
    branches, leaves, rough, exact = effort
    distances = rough * (codebook.n_channels / 3 + 80) + exact * (codebook.n_channels / 2 + 80)
    return float(100 * branches + leaves * _leaf_cost(method.depth) + distances)
