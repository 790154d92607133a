"""The cases that need other processes: the command line, a cluster, and data beyond the budget."""

import numpy as np
import pandas as pd
import workloads
from distributed import Client
from timing import ENVIRONMENT, Row, command, local_cluster, run_python

DEPENDENCIES = "import dask.array, distributed, numba, sklearn.base, typer, xarray, zarr"
BUDGET = "1GB"


def _options(bench, epochs=None):
    return (
        "--grid",
        "{}x{}".format(*bench.grid("cube")),
        "--epochs",
        epochs or bench.epochs,
        "--overwrite",
    )


def _small_table(bench):
    path = bench.folder / "small.csv"
    pd.DataFrame(workloads.made_up(200, 100), columns=np.arange(400, 600, 2)).to_csv(
        path, index=False
    )
    return path


def startup(bench):
    """Whole processes that do little."""
    fit = "fit", _small_table(bench), "-o", bench.folder / "small.som", "--overwrite"
    seconds = bench.timed(lambda: command(*fit))
    imports = bench.timed(lambda: run_python("-c", DEPENDENCIES))
    yield Row(
        "`dasksom fit` on a small table", seconds, "importing the dependencies", imports, 1 / 1.5
    )
    first = command(
        *fit, env=ENVIRONMENT | {"NUMBA_CACHE_DIR": str(bench.folder / "kernels")}
    ).seconds
    yield Row(
        "first use, compiling included", first, "the same, later", seconds, seconds / (seconds + 15)
    )


def cluster(bench):
    """One single-threaded worker process for each core, against as many threads."""
    on_threads = bench.fit_seconds(bench.store)
    with local_cluster() as workers, Client(workers):
        bench.som(epochs=1).fit(bench.store)  # the workers import their libraries
        yield Row("fit on cube as Zarr", bench.fit_seconds(bench.store), "threads", on_threads, 0.8)


def beyond_memory(bench):
    """The cube 10 and 30 times as long, within a budget of 1 GB."""
    model, budget = bench.folder / "large.som", ("--memory", BUDGET)

    def run(*arguments):
        finished = command(*arguments, *budget, "--json")
        return finished, f"peak {finished.peak_bytes / 1e6:.0f} MB"

    def fit(store, *options, epochs=None):
        return run("fit", store, "-o", model, *_options(bench, epochs), *options)

    store = workloads.as_zarr("cube", bench.folder / "large.zarr", 10 * bench.scale, bench.seed)
    (once, once_peak), (full, peak) = fit(bench.store), fit(store)
    yield Row("fit on 10 cubes", full.seconds, f"1 cube, {once_peak}", once.seconds, 1 / 11, peak)
    sampled, peak = fit(store, "--sample", "auto", "--random-state", 0)
    ours, theirs = sampled.json, full.json
    qe_change = ours["quantization_error"] / theirs["quantization_error"] - 1
    te_change = ours["topographic_error"] - theirs["topographic_error"]
    remark = f"{peak}, QE {qe_change:+.2%}, topographic error {te_change:+.4f}"
    yield Row("`--sample auto` on 10 cubes", sampled.seconds, "full fit", full.seconds, 5, remark)

    thrice = workloads.repeated(store, bench.folder / "larger.zarr", 3)
    trained, peak = run("fit", thrice, "-o", model, *_options(bench, 2))
    yield Row("2 epochs on 30 cubes", trained.seconds, "fit on 10 cubes", full.seconds, None, peak)
    for name, arguments in {
        "predict": ("predict", model, thrice, "-o", bench.folder / "large-units.zarr"),
        "stability, 2 runs of 2 epochs,": ("stability", model, thrice, "--runs", 2),
    }.items():
        finished, peak = run(*arguments)
        yield Row(f"{name} on 30 cubes", finished.seconds, "2 epochs", trained.seconds, None, peak)
