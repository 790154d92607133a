"""Compare a default fit of any Zarr store, held in memory, with the bare matrix product.

python benchmarks/floor.py STORE [--grid 64x40]
"""

import argparse
import dataclasses

from timing import Row, floor_seconds, timed

import dasksom
from dasksom.io.opening import open_sources
from dasksom.io.regions import read_region, whole
from dasksom.io.request import Request


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store")
    parser.add_argument("--variable")
    parser.add_argument("--grid", type=lambda text: tuple(map(int, text.split("x"))))
    options = parser.parse_args()
    (source,) = open_sources(options.store, Request(variable=options.variable))
    source = dataclasses.replace(source, data=read_region(source.data, whole(source.data.shape)))
    dasksom.SOM((2, 2), epochs=0).fit(source)  # compiles the kernels on first use
    som = dasksom.SOM(options.grid, progress=False)
    seconds = timed(lambda: som.fit(source))
    n_units, n_channels = som.shape_[0] * som.shape_[1], int(som.center_.count())
    floor = floor_seconds(som.n_spectra_, n_channels, n_units, som.epochs + 1)
    print(som, "", Row.HEADER, Row(options.store, seconds, "floor", floor), sep="\n")


if __name__ == "__main__":
    main()
