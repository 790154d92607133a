"""From moments to the space in which a map is trained."""

from collections.abc import Mapping

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.model.inputs import TARGET
from dasksom.model.recipe import Recipe
from dasksom.model.settings import Settings
from dasksom.model.space import Space
from dasksom.training.moments import Moments

# A spread below this share of the values is the rounding error of preprocessing.
_NO_SPREAD = 1e-14


def layer_shares(
    recipe: Recipe, settings: Settings, target_weight: float
) -> dict[str, float] | None:
    """Return each layer's share of the total variance; None for plain data, which keep theirs."""
    names = [layer.name for layer in recipe.layers if layer.name != TARGET]
    given = settings.layer_weights
    if not recipe.is_layered and given is not None:
        raise DasksomError("layer_weights needs layers: give X as a dict or a Dataset of arrays.")
    if not recipe.is_layered and len(recipe.layers) == 1:
        return None
    if given is not None and len(given) != len(names):
        raise DasksomError(f"layer_weights needs one weight for each of the layers {names}.")
    weights = (
        [given[name] for name in names]
        if isinstance(given, Mapping)
        else given or [1.0] * len(names)
    )
    shares = {name: weight / sum(weights) for name, weight in zip(names, weights, strict=True)}
    return shares | {TARGET: target_weight / (1 - target_weight)}


def standardize(
    moments: Moments,
    one_repeat: float,
    recipe: Recipe,
    scale: bool,
    shares: Mapping[str, float] | None,
) -> Space:
    """Centre each channel, perhaps scale it to unit variance, and give each layer its share."""
    n_channels, spans = recipe.n_channels, recipe.spans
    weight, mean, _ = moments.spread
    variance = moments.spread.variances(one_repeat, unknown=0.0)
    if not np.isfinite(variance.sum()):
        raise DasksomError("The values are too large to be squared in float64. Rescale them.")
    if not variance.any() and (moments.high > moments.low).any():
        raise DasksomError("The values are too small to be squared in float64. Rescale them.")
    magnitude = np.abs(mean)
    for layer in recipe.layers:
        if layer.preprocess:  # which carries the largest channel's rounding into the others
            magnitude[spans[layer.name]] = magnitude[spans[layer.name]].max()
    variance[variance <= (_NO_SPREAD * magnitude) ** 2] = 0.0
    divisor = np.sqrt(np.where(variance > 0, variance, 1.0)) if scale else np.ones(n_channels)
    for name, span in spans.items():
        total = (variance / divisor**2)[span].sum()
        if not total and name != TARGET:
            which = f" in the layer {name!r}" if name else ""
            raise DasksomError(
                f"All usable spectra are identical{which}, so there is nothing to map."
            )
        if shares and total:
            divisor[span] *= np.sqrt(total / shares[name])
    precision = np.ones(n_channels)
    if recipe.uses_ivar:
        np.divide(moments.precision * divisor**2, weight, out=precision, where=weight > 0)
    space = Space(mean, divisor, variance / divisor**2, precision, np.ones(n_channels))
    if not np.finfo(float).tiny <= space.total_variance < np.inf:
        culprit = "the values or ivar" if recipe.uses_ivar else "the values"
        raise DasksomError(f"Squared distances would leave float64's range. Rescale {culprit}.")
    return space
