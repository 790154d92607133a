"""Online training against R kohonen (Debian's r-cran-kohonen), or against batch without it."""

import shutil
import subprocess

from timing import Row

GRID, EPOCHS = (20, 20), 10
KOHONEN = """
given <- commandArgs(TRUE)
numbers <- as.integer(given[-(1:2)])
x <- matrix(readBin(given[1], "double", numbers[1] * numbers[2]), numbers[1], byrow = TRUE)
grid <- kohonen::somgrid(numbers[3], numbers[4], "hexagonal", given[2])
cat(system.time(kohonen::som(x, grid, rlen = numbers[5], keep.data = FALSE))[["elapsed"]])
"""


def _has_kohonen():
    probe = ["Rscript", "-e", "library(kohonen)"]
    return shutil.which("Rscript") and subprocess.run(probe, capture_output=True).returncode == 0


def _kohonen_seconds(folder, X, neighborhood, epochs):
    """Time the training alone: R neither loads the data nor maps them in it."""
    script, table = folder / "som.R", folder / "spectra.f8"
    script.write_text(KOHONEN)
    X.astype(float).tofile(table)
    numbers = map(str, (*X.shape, *GRID, epochs))
    return float(subprocess.check_output(["Rscript", script, table, neighborhood, *numbers]))


def online(bench):
    """Whole online fits of a small set on 20 × 20 units."""
    X, epochs = bench.small_cube.reshape(-1, bench.small_cube.shape[-1]), min(EPOCHS, bench.epochs)
    for neighborhood in "bubble", "gaussian":
        settings = {"grid": GRID, "epochs": epochs, "init": "random", "neighborhood": neighborhood}
        bench.som(algorithm="online", **settings).fit(X[:10])  # compiles
        seconds = bench.fit_seconds(X, algorithm="online", **settings)
        step = f"{1e6 * seconds / (epochs * len(X)):.1f} µs a step"
        if _has_kohonen():
            theirs = _kohonen_seconds(bench.folder, X, neighborhood, epochs)
            yield Row(neighborhood, seconds, "kohonen", theirs, 4, step)
        else:
            yield Row(neighborhood, seconds, "batch", bench.fit_seconds(X, **settings), None, step)
