"""What all estimators share: the parameters of a map, and their way to a training job."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from dasksom.core.errors import DasksomError
from dasksom.core.randomness import as_seed
from dasksom.io.atomic import PathLike
from dasksom.model.inputs import open_inputs
from dasksom.model.running import Running
from dasksom.model.settings import Settings
from dasksom.training.job import Order
from dasksom.training.start import in_data_order


@dataclass(repr=False, eq=False)
class MapEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters that `dasksom.SOM` describes.

    scikit-learn reads them from ``__init__``, which a dataclass writes for each subclass that adds
    some of its own.
    """

    grid: tuple[int, int] | None = None
    _: KW_ONLY
    topology: Literal["hexagonal", "rectangular"] = "hexagonal"
    toroidal: bool = False
    neighborhood: Literal["gaussian", "bubble"] = "gaussian"
    epochs: int = 50
    radius: float | tuple[float, float] | None = None
    decay: Literal["linear", "exponential"] = "linear"
    init: Any = "pca"
    robust: bool = False
    tol: float | None = None
    sample: int | Literal["auto"] | None = None
    random_state: int | np.random.Generator | np.random.RandomState | None = None
    algorithm: Literal["batch", "online"] = "batch"
    learning_rate: float | tuple[float, float] = (0.05, 0.01)
    shuffle: bool = True
    record_prototypes: bool = False
    center: bool = True
    scale: bool = False
    preprocess: str | Sequence[str] | Mapping[str, Any] = ()
    bands: Any = None
    band_dim: str | int | Mapping[str, str | int] | None = None
    max_missing: float = 0.5
    skip_flat: bool = True
    layer_weights: Mapping[str, float] | Sequence[float] | None = None
    memory: str | int | None = None
    progress: bool | Literal["auto"] = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _running(self) -> Running:
        return Running.checked(self.memory, self.progress)

    def _order(self, X: Any, checkpoint: PathLike | None = None, **aligned: Any) -> Order:
        settings, running = Settings.checked(self.get_params(deep=False)), self._running()
        inputs = open_inputs(X, settings.band_dim, **aligned)
        if settings.algorithm == "online" and inputs.has_ivar:
            raise DasksomError('ivar needs algorithm="batch": it has no online form.')
        if not isinstance(settings.init, str):
            settings = replace(settings, init=in_data_order(self.init, inputs.scenes[0].layers))
        return Order(inputs, settings, running, as_seed(self.random_state), checkpoint)
