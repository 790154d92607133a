"""Optional libraries, and the command that installs a missing one."""

import importlib
from types import ModuleType

from dasksom.core.errors import DasksomError


def install_command(extra: str) -> str:
    """Say how to install one of the project's extras."""
    return f'run `pip install ".[{extra}]"` in the dasksom source folder'


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional library that `purpose` (such as "Reading GeoTIFF") needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"{purpose} needs {module}, which cannot be imported: {install_command(extra)}."
        raise DasksomError(message) from error
