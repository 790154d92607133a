"""The first pass: which channels and spectra can be used, and whether a map can be trained."""

from dataclasses import dataclass

import numpy as np

from dasksom.core.arrays import Integers
from dasksom.core.errors import DasksomError
from dasksom.engine.engine import Engine
from dasksom.engine.sweep import Together
from dasksom.model.inputs import TARGET, Inputs
from dasksom.model.recipe import Recipe
from dasksom.model.screening import Fate
from dasksom.model.summary import describe_skipped
from dasksom.search.tuning import TRIAL_SPECTRA
from dasksom.training.census import Census, Count, TakeCensus, skipped_by_reason
from dasksom.training.moments import MAX_COVARIANCE_CHANNELS, Measure, Moments
from dasksom.training.sampling import Draw, Drawn
from dasksom.training.weighting import Weigh, Weighting

MIN_SPECTRA = 4
PILOT_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Survey:
    """What the first pass found.

    Attributes
    ----------
    one_repeat : float
        The sample weight that counts as one spectrum.
    pilot : Drawn
        A few spectra, for choices that change only the time that a fit takes.
    weighted_pilot : Drawn or None
        The same among the spectra with gaps or ivar, if there are any.
    sample : list of Drawn
        The candidates of the draw that was run along with the pass.
    """

    recipe: Recipe
    tally: Integers
    census: Census
    moments: Moments
    one_repeat: float
    pilot: Drawn
    weighted_pilot: Drawn | None
    sample: list[Drawn]

    @property
    def n_spectra(self) -> int:
        """The number of usable spectra."""
        return int(self.tally[Fate.USED])


def run_survey(
    engine: Engine,
    inputs: Inputs,
    recipe: Recipe,
    *,
    with_scatter: bool,
    with_checksum: bool,
    draw: Draw | None = None,
) -> Survey:
    """Read all the data once; and again if channels without any value have to be left out."""
    weighted = Draw(TRIAL_SPECTRA, seed=0, only_weighted=True)
    while True:
        engine.prepare_with(recipe.preparation(inputs, inspect=True))
        n_channels = recipe.n_channels
        is_narrow = n_channels <= MAX_COVARIANCE_CHANNELS
        pilot = Draw(64 if is_narrow else max(48, min(512, PILOT_VALUES // n_channels)), seed=0)
        sweeps = Together(
            [
                Count(),
                TakeCensus(n_channels, len(recipe.layers), with_checksum),
                Measure(n_channels, with_scatter and is_narrow, Weighting()),
                Weigh(),
                pilot,
                weighted,
                *([draw] if draw else []),
            ]
        )
        tally, census, moments, weights, pilots, weighted_pilots, *sample = engine.reduce(sweeps)
        if census.seen.all() or not census.seen.any():
            _refuse_too_few(tally)
            if (usable := moments.spread.weight > 0).all():
                break
        else:
            usable = census.seen
        recipe = recipe.keeping(usable)
    _refuse_sentinels(census, recipe, inputs)
    engine.prepare_with(recipe.preparation(inputs), keep_cache=True)
    return Survey(
        recipe,
        tally,
        census,
        moments,
        weights.one_repeat,
        pilot=pilot.finish(pilots),
        weighted_pilot=weighted.finish(weighted_pilots) if weighted_pilots else None,
        sample=sample[0] if sample else [],
    )


def _refuse_too_few(tally: Integers) -> None:
    if (n_used := int(tally[Fate.USED])) >= MIN_SPECTRA:
        return
    message = (
        f"A map needs at least {MIN_SPECTRA} usable spectra, but there are {n_used} "
        f"(n_samples = {n_used})."
    )
    if skipped := skipped_by_reason(tally):
        message += f" Skipped: {describe_skipped(skipped)}."
    advice = {
        "masked": "The mask is true for the spectra to use.",
        "zero_weight": "A sample_weight of zero leaves a spectrum out.",
        "missing": "max_missing sets the share of channels that a spectrum may lack.",
        "flat": "Flat spectra have the same value in all channels; skip_flat=False keeps them.",
    }
    raise DasksomError(
        " ".join([message, *(advice[reason] for reason in skipped if reason in advice)])
    )


def _refuse_sentinels(census: Census, recipe: Recipe, inputs: Inputs) -> None:
    for layer, evidence in zip(recipe.layers, census.evidence, strict=True):
        if layer.name == TARGET or evidence is None or (found := evidence.sentinel()) is None:
            continue
        scene, index = inputs.place_of(found.position)
        source = scene.layers[layer.name]
        channel = layer.channels.find_in(source, "the map")[layer.kept][found.channel]
        stored = np.dtype(source.data.dtype).type(found.value)
        value = str(stored).removesuffix(".0")
        raise DasksomError(
            f"The value {value} at {index}, channel {channel}, of {source.name} lies far from all "
            "others. It looks like a no-data value that was not declared, and would ruin the map. "
            f"Declare it with open_spectra(..., nodata={value}) or --nodata={value}."
        )
