"""What the labelled spectra on each unit say, and how well that predicts other labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from dasksom.analysis.mapper import Mapper
from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.neighborhood import Smoother
from dasksom.core.spread import Spread
from dasksom.model.inputs import Inputs
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.running import Running
from dasksom.model.targets import Targets
from dasksom.model.trained import TrainedMap

_ALIGNED = "y"
# Below this, the cut in the Gaussian's far tail would show.
_LEAST_REACH = 1e-40


@dataclass(frozen=True, eq=False)
class _Gather:
    """The sweep that gives the moments of each channel of the targets on each unit, flattened."""

    placer: Placer
    shape: tuple[int, int]

    def start(self) -> Spread:
        return Spread(*np.zeros((3, self.shape[0] * self.shape[1])))

    def add(self, partial: Spread, prepared: Prepared) -> Spread:
        rows, units, _ = self.placer.usable(prepared)
        targets = prepared.aligned[_ALIGNED][rows]
        known, channels = np.nonzero(~np.isnan(targets))
        cells = np.ravel_multi_index((units[known, 0], channels), self.shape)
        weights = prepared.weights(rows[known])
        return partial.plus(Spread.of(cells, targets[known, channels], weights, len(partial.mean)))

    def merge(self, partials: Sequence[Spread]) -> Spread:
        return reduce(Spread.plus, partials)


def targets_by_unit(
    trained: TrainedMap, inputs: Inputs, targets: Targets, running: Running
) -> Spread:
    """Place spectra by their own channels, and return their targets' (unit, channel) moments."""
    layers = targets.layers(inputs)
    beside = inputs.with_aligned(_ALIGNED, layers if inputs.is_list else layers[0])
    mapper, shape = Mapper(trained, beside, running), (trained.grid.n_units, targets.width)
    flat = mapper.reduce(_Gather(mapper.placer, shape), "reading the labels")
    found = Spread(*(moment.reshape(shape) for moment in flat))
    if not (is_labelled := found.weight.any(axis=0)).all():
        which = f" for {targets.names[is_labelled.argmin()]!r}" if targets.names else ""
        raise DasksomError(f"y has no labelled spectrum{which} among those that are usable.")
    return found


def predictions(trained: TrainedMap, found: Spread) -> Doubles:
    """Return each unit's mean targets. One without any borrows from the units around it."""
    means, radius = found.means(), max([1.0, *trained.history.radius[-1:]])
    weight = found.weight / found.weight.sum(axis=0)
    while (is_lacking := np.isnan(means)).any():
        smoother = Smoother(trained.grid, "gaussian", radius)
        reach = smoother(weight)
        is_reached = is_lacking & (reach > _LEAST_REACH)
        np.divide(smoother(weight * found.mean), reach, out=means, where=is_reached)
        radius *= 2  # for the units that lie too far from all labels
    return means


def accuracy(found: Spread, shares: Doubles) -> float:
    """Return the share of the labelled spectra whose class is the likeliest one of their unit."""
    likeliest = np.arange(len(shares)), shares.argmax(axis=1)
    return float(np.average(found.mean[likeliest], weights=found.weight[likeliest]))


def determination(found: Spread, predicted: Doubles) -> float:
    """Return R², averaged over the targets; as in scikit-learn, 0 or 1 for a constant one."""
    overall = np.average(found.mean, axis=0, weights=found.weight)
    residual, total = (
        (found.squares + found.weight * (found.mean - guess) ** 2).sum(axis=0)
        for guess in (predicted, overall)
    )
    return float(1 - np.divide(residual, total, out=np.sign(residual), where=total > 0).mean())
