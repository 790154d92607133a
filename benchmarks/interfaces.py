"""Every feature from Python, from the command line and on a cluster."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import files
import numpy as np
import workloads
import zarr
from distributed import Client
from timing import command, local_cluster, seconds_text

import dasksom
from dasksom.io.writers import write_result

READERS = "ENVI BIL", "GeoTIFF by pixel", "HDF5", "NetCDF", "FITS", "NumPy"


class Times(NamedTuple):
    case: str
    python: float
    command_line: float
    cluster: float

    HEADER = "| case | Python | command line | cluster |\n|---|--:|--:|--:|"

    def __str__(self):
        return f"| {' | '.join([self.case, *map(seconds_text, self[1:])])} |"


class Feature(NamedTuple):
    """The same work, from files to files, as a call and as the arguments of a command."""

    name: str
    call: Callable[[], object]
    arguments: tuple


def _fits(bench, folder, cube, store):
    model = folder / "fitted.som"

    def fit(name, X, inputs, options=(), **parameters):
        parameters = {"grid": None, "random_state": 0, "epochs": bench.epochs} | parameters
        common = "-o", model, "--overwrite", "--random-state", 0, "--epochs", parameters["epochs"]
        return Feature(
            name,
            lambda: bench.som(**parameters).fit(X).save(model),
            ("fit", *inputs, *common, *options),
        )

    plain = partial(fit, X=store, inputs=[store])
    yield plain("fit")
    yield plain("fit, robust", options=["--robust"], robust=True)
    yield plain("fit, savgol", options=["--preprocess", "savgol"], preprocess="savgol")
    yield plain("fit, toroidal", options=["--toroidal"], toroidal=True)
    online = "--algorithm", "online", "--grid", "20x20"
    yield plain("fit, 1 online epoch", options=online, algorithm="online", grid=(20, 20), epochs=1)

    halves = dict(zip(("first", "second"), np.array_split(cube, 2, axis=-1), strict=True))
    layers = {name: _stored(half, folder / f"{name}.zarr") for name, half in halves.items()}
    yield fit("fit, two layers", layers, [f"--layer={name}={layers[name]}" for name in layers])

    gappy = cube.astype(np.float32)
    gappy[:, ::50, ::10] = np.nan
    gappy = _stored(gappy, folder / "gaps.zarr")
    yield fit("fit, 2% of spectra with gaps", gappy, [gappy])


def _uses(bench, folder, cube, store):
    som, model = bench.som(grid=None).fit(store), folder / "map.som"
    som.save(model)

    def predict(name, source, suffix):
        output = folder / f"result.{suffix}"
        return Feature(
            name,
            lambda: write_result(som.assign(source), output, overwrite=True),
            ("predict", model, source, "-o", output, "--overwrite"),
        )

    for suffix in files.RESULT_SUFFIXES:
        yield predict(f"predict, Zarr to .{suffix}", store, suffix)
    for name in READERS:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            path, _ = files.FORMATS[name](cube, Path(own))
            yield predict(f"predict, {name} to .zarr", path, "zarr")

    yield Feature(
        "stability, 2 runs",
        lambda: dasksom.stability(som, store, runs=2, random_state=0),
        ("stability", model, store, "--runs", 2, "--random-state", 0),
    )
    classes, picture = folder / "classes.npy", folder / "picture.png"
    np.save(classes, (cube[..., 0] % 7).astype(int))
    yield Feature(
        "summarize (command: plot mapping)",
        lambda: som.summarize(store, np.load(classes)),
        ("plot", model, "mapping", store, "--values", classes, "-o", picture, "--overwrite"),
    )
    yield Feature(
        "cluster (command: export)",
        lambda: dasksom.cluster(som),
        ("export", model, "--clusters", "auto", "-o", folder / "units.csv", "--overwrite"),
    )
    page = folder / "report.html"
    yield Feature(
        "report",
        lambda: dasksom.report(som, page, store),
        ("report", model, store, "-o", page, "--overwrite"),
    )


def _stored(cube, path):
    n_rows = max(1, workloads.CHUNK_BYTES // cube[0].nbytes)
    zarr.create_array(path, data=cube, chunks=(n_rows, *cube.shape[1:]))
    return str(path)


def _time_everywhere(bench, cube):
    with tempfile.TemporaryDirectory(dir=bench.folder) as name, local_cluster() as workers:
        folder = Path(name)
        store = _stored(cube, folder / "spectra.zarr")
        with Client(workers):
            bench.som(grid=(2, 2), epochs=1).fit(store)  # the workers import their libraries
        for features in _fits, _uses:
            for case, call, arguments in features(bench, folder, cube, store):
                in_python, as_command = bench.timed(call), command(*arguments).seconds
                with Client(workers):
                    on_cluster = bench.timed(call)
                yield Times(case, in_python, as_command, on_cluster)


def small(bench):
    """Every feature through every interface: Indian Pines as Zarr, default grid."""
    return _time_everywhere(bench, bench.small_cube)


def large(bench):
    """Every feature through every interface: `coast` as Zarr, default grid."""
    return _time_everywhere(bench, bench.spectra("coast"))
