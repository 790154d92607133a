"""One pass over a cube in each file format, against the bare read by the format's library.

    python benchmarks/readers.py [--size 1000] [--bands 200]

The pass reads regions of whole spectra and makes each C-contiguous. The library reads the whole
cube in one call: once in the file's own order, and once rearranged into spectra as the pass does.
Times are the least CPU time of a few runs, on files that are in the page cache.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import rasterio
import spectral.io.envi

from dasksom.io.formats import open_path
from dasksom.io.regions import grow, tiles
from dasksom.io.request import Request

REGION_BYTES = 16 * 2**20


def envi(cube, folder, interleave):
    header = str(folder / "cube.hdr")
    spectral.io.envi.save_image(header, cube, interleave=interleave)
    axes = {"bil": (0, 2, 1), "bsq": (1, 2, 0)}[interleave]

    def read():
        stored = spectral.io.envi.open(header).open_memmap(interleave="source")
        return np.array(stored).transpose(axes)

    return header, read


def geotiff(cube, folder, **profile):
    path = str(folder / "cube.tif")
    profile |= dict(zip(("height", "width", "count"), cube.shape, strict=True))
    with rasterio.open(path, "w", dtype=cube.dtype, **profile) as file:
        file.write(cube.transpose(2, 0, 1))

    def read():
        with rasterio.open(path) as file:
            return file.read().transpose(1, 2, 0)

    return path, read


def hdf5(cube, folder, **options):
    path = str(folder / "cube.h5")
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=cube, **options)

    def read():
        with h5py.File(path) as file:
            return file["cube"][()]

    return path, read


FORMATS = {
    "ENVI BIL": partial(envi, interleave="bil"),
    "ENVI BSQ": partial(envi, interleave="bsq"),
    "GeoTIFF by pixel": partial(geotiff, interleave="pixel"),
    "GeoTIFF by band": partial(geotiff, interleave="band"),
    "GeoTIFF LZW tiles": partial(geotiff, compress="lzw", tiled=True),
    "HDF5": hdf5,
    "HDF5 chunks": partial(hdf5, chunks=True),
    "HDF5 gzip": partial(hdf5, chunks=True, compression=1),
}


def one_pass(path, finish):
    reader = open_path(path, Request()).data
    unit = (*reader.chunks[:-1], reader.shape[-1])
    block = grow(unit, reader.shape, REGION_BYTES // reader.dtype.itemsize)
    for region in tiles(reader.shape, block):
        finish(reader.read(region))


def cpu_seconds(job, runs):
    def once():
        start = time.process_time()
        job()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def measure(path, read, runs):
    jobs = (
        read,
        lambda: np.ascontiguousarray(read()),
        partial(one_pass, path, np.asarray),
        partial(one_pass, path, np.ascontiguousarray),
    )
    return [cpu_seconds(job, runs) for job in jobs]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1000, help="rows and columns of the cube")
    parser.add_argument("--bands", type=int, default=200)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="formats whose name starts with this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    shape = (options.size, options.size, options.bands)
    cube = np.random.default_rng(0).integers(0, 4096, shape, np.int16)

    print("| format | library | library, as spectra | read | pass | pass / library |")
    print("|---|---|---|---|---|---|")
    for name, write in FORMATS.items():
        if name.startswith(options.only):
            with tempfile.TemporaryDirectory() as folder:
                seconds = measure(*write(cube, Path(folder)), options.runs)
            cells = [name, *(f"{s:.3f} s" for s in seconds), f"{seconds[-1] / seconds[0]:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
