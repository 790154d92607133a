"""Figures as files, drawn without a display."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.atomic import PathLike, replacing_file
from dasksom.io.location import suffix_of

_DOTS_PER_INCH = 150


def check_format(path: str) -> None:
    """Refuse a name that is not a figure's."""
    if suffix_of(path) not in (".png", ".svg", ".pdf"):
        raise DasksomError(f"The output {path} must end in .png, .svg or .pdf.")


def save_figure(draw: Callable[[], Any], path: PathLike) -> None:
    """Write the figure of the Axes that `draw` returns."""
    plt.switch_backend("agg")
    figure = np.ravel(draw())[0].figure
    try:
        with replacing_file(path) as draft:
            figure.savefig(draft, dpi=_DOTS_PER_INCH, bbox_inches="tight")
    finally:
        plt.close(figure)
