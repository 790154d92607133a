"""Results for each spectrum: one output a scene, written while the progress is shown."""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import xarray as xr

from dasksom.cli.console import Console, printable
from dasksom.cli.data import Opened
from dasksom.core.errors import DasksomError
from dasksom.engine.progress import Progress
from dasksom.io.writers import check_result, write_result
from dasksom.io.writers.blocks import Block

PLACEHOLDER = "{name}"
_SECONDS_BETWEEN_LINES = 5


def result_paths(output: str, spectra: Opened) -> list[str]:
    """Name each scene's output, and refuse a format that does not suit the scene."""
    if spectra.is_list and PLACEHOLDER not in output:
        output = str(Path(output).with_stem(f"{Path(output).stem}_{PLACEHOLDER}"))
    names = _scene_names([scene.name for scene in spectra.scenes])
    paths = [output.replace(PLACEHOLDER, name) for name in names]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise DasksomError(
            f"Several inputs would be written to {repeated[0]}. Give each once, or rename one."
        )
    for path, scene in zip(paths, spectra.scenes, strict=True):
        check_result(path, scene)
    return paths


def _scene_names(paths: Sequence[str]) -> list[str]:
    """Return the files' stems; with their folders where the stems do not tell them apart."""
    stems = [Path(path).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    shared = os.path.commonpath([Path(path).absolute().parent for path in paths])
    within = (Path(path).absolute().relative_to(shared) for path in paths)
    return ["_".join(path.with_suffix("").parts) for path in within]


def write_results(
    datasets: Sequence[xr.Dataset],
    paths: Sequence[str],
    console: Console,
    *,
    overwrite: bool,
    watch: Callable[[str, Block], None] = lambda path, block: None,
) -> None:
    """Compute and write each Dataset; `watch` sees each block on its way to its path."""
    total = sum(math.prod(next(iter(dataset.values())).shape) for dataset in datasets)
    done, shown, last_line = 0, 0, time.monotonic()
    interval = 0 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES

    def passing(block: Block) -> None:
        nonlocal done, shown, last_line
        watch(path, block)
        done += next(iter(block.values())).size
        if done == total or time.monotonic() - last_line > interval:
            progress.advance(f"{printable(path)}: {done:,} of {total:,} spectra", done - shown)
            shown, last_line = done, time.monotonic()

    with Progress(not console.quiet) as progress:
        progress.begin("placing the spectra", total)
        for dataset, path in zip(datasets, paths, strict=True):
            write_result(dataset, path, overwrite=overwrite, watch=passing)
