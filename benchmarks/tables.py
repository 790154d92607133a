"""Time the loading of a CSV table of spectra against `pandas.read_csv`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dasksom

TARGET = 1.5


def write_table(path, megabytes, n_channels):
    """Write names, a class, a concentration and spectra of six decimals."""
    rng = np.random.default_rng(0)
    block = [",".join(f"{value:.6f}" for value in row) for row in rng.random((50, n_channels))]
    with path.open("w") as file:
        print("name,class,protein", *range(400, 400 + 2 * n_channels, 2), sep=",", file=file)
        for row in range(max(50, int(megabytes * 1e6 / (9 * n_channels + 20)))):
            file.write(f"S{row},{'ABC'[row % 3]},{rng.uniform(8, 14):.2f},{block[row % 50]}\n")


def timed(load):
    """Return what `load` gives, with the wall and CPU seconds it took."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = load()
    return result, (time.perf_counter() - wall, time.process_time() - cpu)


def compare(path, repeats):
    """Return the best wall and CPU times of pandas and of dasksom, which must agree."""
    times = []
    for _ in range(repeats):
        frame, theirs = timed(lambda: pd.read_csv(path))
        spectra, ours = timed(lambda: dasksom.open_spectra(path).load())
        np.testing.assert_array_equal(spectra[::97], frame.iloc[::97, 3:])
        times.append((theirs, ours))
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--channels", type=int, nargs="+", default=[20, 100, 200, 2000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"| channels | pandas (s) | dasksom (s) | ratio (target {TARGET}) | CPU ratio |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spectra.csv")
        for n_channels in options.channels:
            write_table(path, options.megabytes, n_channels)
            theirs, ours = compare(path, options.repeats)
            wall, cpu = ours / theirs
            print(f"| {n_channels} | {theirs[0]:.2f} | {ours[0]:.2f} | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
