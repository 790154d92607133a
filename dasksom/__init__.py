"""Fast, exact self-organizing maps for spectra that do not fit in memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dasksom.core.errors import DasksomError
from dasksom.core.version import __version__

if TYPE_CHECKING:
    from dasksom.estimators.functions import cluster, load, stability
    from dasksom.estimators.reporting import report
    from dasksom.estimators.som import SOM
    from dasksom.estimators.supervised import SOMClassifier, SOMRegressor
    from dasksom.io.opening import open_spectra

__all__ = [
    "SOM",
    "DasksomError",
    "SOMClassifier",
    "SOMRegressor",
    "__version__",
    "cluster",
    "load",
    "open_spectra",
    "report",
    "stability",
]

# Imported on first use, so that workers and `dasksom --help` load only what they need.
_HOMES = {
    "SOM": "estimators.som",
    "SOMClassifier": "estimators.supervised",
    "SOMRegressor": "estimators.supervised",
    "cluster": "estimators.functions",
    "load": "estimators.functions",
    "open_spectra": "io.opening",
    "report": "estimators.reporting",
    "stability": "estimators.functions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
