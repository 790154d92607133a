"""Time an online step against R kohonen, and toroidal, bubble and layered fits against plain.

kohonen is Debian's r-cran-kohonen; without it, only dasksom is timed. The spectra are those of
Indian Pines if DASKSOM_TEST_DATA names the folder of real data, and else made up in that shape.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from dasksom import SOM

GRID = (20, 20)
STEP_TARGET, BATCH_TARGET = 4, 1.3
KOHONEN = """
given <- commandArgs(TRUE)
numbers <- as.integer(given[-(1:2)])
x <- matrix(readBin(given[1], "double", numbers[1] * numbers[2]), numbers[1], byrow = TRUE)
grid <- kohonen::somgrid(numbers[3], numbers[4], "hexagonal", given[2])
cat(system.time(kohonen::som(x, grid, rlen = numbers[5], keep.data = FALSE))[1:3] %*% c(1, 1, 0))
"""


def load_spectra():
    if folder := os.environ.get("DASKSOM_TEST_DATA"):
        return np.load(Path(folder, "arrays/indian_pines.npz"))["spectra"].reshape(-1, 200)
    rng = np.random.default_rng(0)
    mixtures = rng.random((145 * 145, 8)) @ rng.normal(size=(8, 200)).cumsum(axis=1)
    return (4000 + 100 * rng.normal(mixtures)).astype(np.int16)


def has_kohonen():
    probe = ["Rscript", "-e", "library(kohonen)"]
    return shutil.which("Rscript") and subprocess.run(probe, capture_output=True).returncode == 0


def kohonen_seconds(X, neighborhood, epochs):
    """Return the CPU time of training alone: R neither loads the data nor maps them in it."""
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "som.R"), Path(folder, "spectra.f8")
        script.write_text(KOHONEN)
        X.astype(float).tofile(table)
        command = ["Rscript", script, table, neighborhood, *map(str, (*X.shape, *GRID, epochs))]
        return float(subprocess.check_output(command))


def our_seconds(X, **settings):
    """Return the CPU time of a whole fit, with its first and last pass."""
    began = time.process_time()
    SOM(GRID, random_state=0, progress=False, **settings).fit(X)
    return time.process_time() - began


def compare_steps(X, epochs, repeats):
    if not (with_kohonen := has_kohonen()):
        print("Skipping kohonen: Rscript or its package kohonen is not installed.\n")
    print(f"| online | dasksom (µs a step) | kohonen (µs a step) | ratio (target {STEP_TARGET}) |")
    print("|---|---|---|---|")
    per_step = 1e6 / (epochs * len(X))
    for kernel in "bubble", "gaussian":
        settings = {"algorithm": "online", "init": "random", "neighborhood": kernel}
        our_seconds(X[:100], epochs=1, **settings)  # compiles
        ours, theirs = (
            min(our_seconds(X, epochs=epochs, **settings) for _ in range(repeats)),
            np.nan,
        )
        if with_kohonen:
            theirs = min(kohonen_seconds(X, kernel, epochs) for _ in range(repeats))
        print(
            f"| {kernel} | {ours * per_step:.1f} | {theirs * per_step:.1f} | {theirs / ours:.1f} |"
        )


def compare_batch_fits(X, epochs, repeats):
    layers = dict(zip(["first", "second"], map(np.copy, np.hsplit(X, 2)), strict=True))
    fits = {
        "plain": lambda: our_seconds(X, epochs=epochs),
        "toroidal": lambda: our_seconds(X, epochs=epochs, toroidal=True),
        "bubble": lambda: our_seconds(X, epochs=epochs, neighborhood="bubble"),
        "layered": lambda: our_seconds(layers, epochs=epochs),
    }
    seconds = np.min([[fit() for fit in fits.values()] for _ in range(repeats)], axis=0)
    print(f"\n| batch | CPU seconds | against plain (target {BATCH_TARGET}) |\n|---|---|---|")
    for name, own in zip(fits, seconds, strict=True):
        print(f"| {name} | {own:.2f} | {own / seconds[0]:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    X, repeats = (load_spectra()[:600], 1) if options.small else (load_spectra(), options.repeats)
    compare_steps(X, 2 if options.small else 10, repeats)
    compare_batch_fits(X, 2 if options.small else 50, 2 * repeats)


if __name__ == "__main__":
    main()
