"""Results for each spectrum: one output a scene, written while the progress is shown."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import xarray as xr

from dasksom.cli.console import Console
from dasksom.cli.data import Located
from dasksom.cli.meter import counting_spectra
from dasksom.core.errors import DasksomError
from dasksom.io.location import display_name
from dasksom.io.source import Source
from dasksom.io.writers import check_result, write_result
from dasksom.io.writers.blocks import Block

PLACEHOLDER = "{name}"


def result_paths(output: str, located: Located) -> list[str]:
    """Name the output of each scene."""
    if located.is_list and PLACEHOLDER not in output:
        stem, dot, suffix = output.rpartition(".")
        output = f"{stem}_{PLACEHOLDER}{dot}{suffix}" if dot else f"{output}_{PLACEHOLDER}"
    names = _scene_names([display_name(scene) for scene in located.scenes])
    paths = [output.replace(PLACEHOLDER, name) for name in names]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise DasksomError(
            f"Several inputs would be written to {repeated[0]}. Give each once, or rename one."
        )
    return paths


def check_formats(paths: Sequence[str], scenes: Sequence[Source]) -> None:
    """Refuse a format that cannot hold a scene's results. `paths` may be empty."""
    for path, scene in zip(paths, scenes, strict=False):
        check_result(path, scene)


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

    def passing(block: Block) -> None:
        watch(path, block)
        add(next(iter(block.values())).size)

    with counting_spectra(total, console) as add:
        for dataset, path in zip(datasets, paths, strict=True):
            write_result(dataset, path, overwrite=overwrite, watch=passing)
