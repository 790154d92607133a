"""How a call is to run. None of this changes a result."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from dasksom.core.errors import DasksomError
from dasksom.engine.engine import Demand, Engine
from dasksom.engine.memory import parse_budget
from dasksom.engine.progress import Progress
from dasksom.model.inputs import Inputs
from dasksom.model.recipe import Recipe
from dasksom.search import cpu


@dataclass(frozen=True)
class Running:
    """The budget in bytes, how to show progress, and any threads to use in place of Dask's."""

    budget: int | None = None
    progress: bool | Literal["auto"] = False
    threads: int | None = None

    @classmethod
    def checked(cls, memory: Any, progress: Any) -> Self:
        """Check an estimator's parameters."""
        if progress not in (True, False, "auto"):
            raise DasksomError(f'progress must be True, False or "auto", not {progress!r}.')
        return cls(parse_budget(memory), progress)

    def engine(self, inputs: Inputs, recipe: Recipe, demand: Demand, progress: Progress) -> Engine:
        """Plan a job on the inputs, and load the kernels so that its threads need not."""
        scenes = [scene.for_engine() for scene in inputs.scenes]
        preparation = recipe.preparation(inputs)
        engine = Engine(scenes, preparation, demand, self.budget, progress, self.threads)
        if cpu.needs_compiling():
            progress.say(
                "Compiling the search for this processor. This happens once, and takes some "
                "ten seconds."
            )
        cpu.load_kernels()
        return engine
