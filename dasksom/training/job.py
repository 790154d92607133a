"""A training job: the engine, the survey, the sample and the checkpoint around one or more maps."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasksom.core.randomness import Purpose, derive_seed
from dasksom.engine.engine import Engine
from dasksom.engine.progress import Progress
from dasksom.io.atomic import PathLike
from dasksom.io.source import Source
from dasksom.model.channels import Channels
from dasksom.model.inputs import IVAR, POSITION, SAMPLE_WEIGHT, UNLAYERED, Inputs, SceneSources
from dasksom.model.recipe import Layer, Recipe
from dasksom.model.running import Running
from dasksom.model.settings import Settings
from dasksom.search.spectra import stored_type
from dasksom.training import start
from dasksom.training.census import Count
from dasksom.training.checkpoint import Checkpoint
from dasksom.training.demand import Workload
from dasksom.training.passes import Data
from dasksom.training.run import Course, needs_components
from dasksom.training.sampling import Draw, Drawn
from dasksom.training.standardizing import layer_shares
from dasksom.training.survey import Survey, run_survey


@dataclass(frozen=True, eq=False)
class Order:
    """What the user asked for.

    Attributes
    ----------
    runs : int
        The number of bootstrap runs; 0 for a plain fit.
    target_weight : float
        The share of the total variance that a target layer gets.
    recipe : Recipe or None
        That of a fitted map which is to be trained again.
    """

    inputs: Inputs
    settings: Settings
    running: Running
    seed: int
    checkpoint: PathLike | None = None
    runs: int = 0
    target_weight: float = 0.0
    recipe: Recipe | None = None

    def workload(self) -> Workload:
        """Check all that can be checked without reading the data, and size the job."""
        recipe = self.recipe or Recipe.for_training(self.inputs, self.settings)
        layer_shares(recipe, self.settings, self.target_weight)
        if not isinstance(self.settings.init, str):
            start.check_given_shape(self.settings.init, self.settings.given_grid(), recipe)
        return Workload(self.settings, recipe, self.inputs.n_rows, self._value_type(recipe))

    def _value_type(self, recipe: Recipe) -> np.dtype[Any]:
        """Values stay as they are stored, or take NaN for gaps, unless they have to be computed."""
        sources = [source for scene in self.inputs.scenes for source in scene.layers.values()]
        is_computed = any(layer.preprocess for layer in recipe.layers)
        if is_computed or any(source.encoding.rescales for source in sources):
            return np.dtype(np.float64)
        types = [source.data.dtype for source in sources]
        has_nodata = any(
            source.encoding.nodata or source.bad_bands.any() or np.ma.isMA(source.data)
            for source in sources
        )
        if has_nodata or recipe.uses_ivar or len(recipe.layers) > 1:
            types.append(np.float32)
        return stored_type(np.result_type(*types))


@contextmanager
def open_course(order: Order, progress: Progress) -> Iterator[tuple[Course, int]]:
    """Survey the data; yield what the maps share, and how many fit in memory at once.

    Whatever ends the block, the epochs that were finished are in the checkpoint.
    """
    settings, workload, runs = order.settings, order.workload(), max(1, order.runs)
    checkpoint = Checkpoint(order.checkpoint, _identity(order), order.seed)
    engine = order.running.engine(order.inputs, workload.recipe, workload.demand(1, runs), progress)
    at_once = _runs_at_once(engine, workload, runs)
    engine.demand = workload.demand(at_once, runs)
    with engine, ExitStack() as stack:
        progress.begin("reading the data", 1)
        draw = _first_draw(workload, checkpoint.seed)
        survey = run_survey(
            engine,
            order.inputs,
            workload.recipe,
            with_scatter=needs_components(settings),
            with_checksum=checkpoint.path is not None,
            draw=draw,
        )
        checkpoint.belongs_to(_fingerprint(survey))
        if checkpoint.states:
            n_done = sum(len(state.history) for state in checkpoint.states.values())
            progress.say(f"Resuming from {checkpoint.path}, which holds {n_done} finished epochs.")
        sample = None
        if draw and draw.size < survey.n_spectra:
            drawn = _sample(engine, draw, survey)
            sample = stack.enter_context(_held_in_memory(drawn, workload, engine.plan().threads))
        shares = layer_shares(survey.recipe, settings, order.target_weight)
        try:
            yield (
                Course(settings, survey, Data(engine, survey.tally), sample, shares, checkpoint),
                at_once,
            )
        except KeyboardInterrupt as interruption:
            if checkpoint.path is not None:
                interruption.add_note(f"Repeat the same call to resume from {checkpoint.path}.")
            raise
        finally:
            checkpoint.save()


def _runs_at_once(engine: Engine, workload: Workload, runs: int) -> int:
    """Train as many maps together as leave all threads at work, in groups of equal size."""
    threads = engine.plan().threads
    plans = (
        (count, engine.plan(workload.demand(count, runs).footprint)) for count in range(runs, 1, -1)
    )
    most = next((count for count, plan in plans if plan.threads == threads and plan.cache), 1)
    return -(-runs // -(-runs // most))


def _identity(order: Order) -> dict[str, Any]:
    settings = order.settings.as_dict()
    if not isinstance(settings["init"], str):
        settings["init"] = _digest([settings["init"]])
    return settings | {"runs": order.runs, "target_weight": order.target_weight}


def _fingerprint(survey: Survey) -> str:
    kept = [layer.kept for layer in survey.recipe.layers]
    return f"{survey.census.checksum:x}-{_digest([survey.tally, *kept])}-{survey.recipe.spans}"


def _digest(arrays: Sequence[Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _first_draw(workload: Workload, seed: int) -> Draw | None:
    if (size := workload.sample_size) is None:
        return None
    return Draw(size, derive_seed(seed, Purpose.SAMPLE), max_key=_max_key(size, workload.n_rows))


def _max_key(size: int, n_spectra: int) -> float:
    """Return a key below which there are `size` spectra for certain, and not many more."""
    return float(1.2 * size + 100) / n_spectra


def _sample(engine: Engine, draw: Draw, survey: Survey) -> Drawn:
    """Finish the survey's draw, or draw again if skipped spectra made it fall short."""
    candidates = [survey.sample.pop() for _ in list(survey.sample)]
    if sum(len(drawn.keys) for drawn in candidates) < draw.size:
        candidates = engine.reduce(replace(draw, max_key=_max_key(draw.size, survey.n_spectra)))
    return draw.finish(candidates)


@contextmanager
def _held_in_memory(drawn: Drawn, workload: Workload, threads: int) -> Iterator[Data]:
    """Yield preprocessed spectra as data of their own, worked on by this process's threads."""
    n_channels, dims = drawn.values.shape[1], ("spectrum", "band")
    aligned = {
        SAMPLE_WEIGHT: Source(drawn.weights, dims[:1]),
        POSITION: Source(drawn.positions, dims[:1]),
    }
    if drawn.ivar.size:
        aligned[IVAR] = Source(drawn.ivar, dims)
    inputs = Inputs((SceneSources({UNLAYERED: Source(drawn.values, dims)}, aligned),))
    layer = Layer(UNLAYERED, Channels("band", n_channels), np.ones(n_channels, bool))
    recipe = Recipe((layer,), max_missing=1.0, skip_flat=False, uses_ivar=inputs.has_ivar)
    # The job's own plan has made room for the sample and for these passes.
    with Running(threads=threads).engine(inputs, recipe, workload.demand(), Progress()) as engine:
        yield Data(engine, engine.reduce(Count()))
