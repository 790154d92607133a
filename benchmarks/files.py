"""The cases that read and write each file format."""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import rasterio
import spectral.io.envi
import xarray as xr
from astropy.io import fits
from timing import Row

import dasksom
from dasksom.io.writers import write_result

RESULT_SUFFIXES = "zarr", "nc", "tif", "csv"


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
    profile["transform"] = rasterio.Affine.scale(30, -30)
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


def netcdf(cube, folder):
    path = str(folder / "cube.nc")
    xr.DataArray(cube, dims=("y", "x", "band"), name="cube").to_netcdf(path, engine="h5netcdf")
    return path, lambda: xr.load_dataarray(path, engine="h5netcdf")


def fits_cube(cube, folder):
    path = str(folder / "cube.fits")
    fits.writeto(path, cube.transpose(2, 0, 1), fits.Header({"CTYPE3": "WAVE"}))
    return path, lambda: fits.getdata(path, memmap=False)


def npy(cube, folder):
    path = str(folder / "cube.npy")
    np.save(path, cube)
    return path, lambda: np.load(path)


FORMATS = {
    "ENVI BIL": partial(envi, interleave="bil"),
    "ENVI BSQ": partial(envi, interleave="bsq"),
    "GeoTIFF by pixel": partial(geotiff, interleave="pixel"),
    "GeoTIFF by band": partial(geotiff, interleave="band"),
    "GeoTIFF LZW tiles": partial(geotiff, compress="lzw", tiled=True),
    "HDF5": hdf5,
    "HDF5 chunks": partial(hdf5, chunks=True),
    "HDF5 gzip": partial(hdf5, chunks=True, compression=1),
    "NetCDF": netcdf,
    "FITS": fits_cube,
    "NumPy": npy,
}


def readers(bench):
    """One pass over the cube in each format, from the page cache."""
    som = bench.fitted
    for name, write in FORMATS.items():
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            path, bare_read = write(bench.cube, Path(folder))
            seconds = bench.timed(lambda path=path: som.predict(path).compute())
            reference = bench.timed(bare_read) + bench.pass_seconds
        yield Row(name, seconds, "the library's read + a pass in memory", reference, 1 / 1.5)


def _write_table(path, n_bytes, n_channels):
    """Write names, a class, a concentration and spectra of six decimals."""
    rng = np.random.default_rng(0)
    block = [",".join(f"{value:.6f}" for value in row) for row in rng.random((50, n_channels))]
    with path.open("w") as file:
        print("name,class,protein", *range(400, 400 + 2 * n_channels, 2), sep=",", file=file)
        for row in range(max(50, int(n_bytes / (9 * n_channels + 20)))):
            file.write(f"S{row},{'ABC'[row % 3]},{rng.uniform(8, 14):.2f},{block[row % 50]}\n")


def tables(bench):
    """Loading a CSV table of 200 MB."""
    path = bench.folder / "spectra.csv"
    for n_channels in 20, 200, 2000:
        _write_table(path, 200e6 * bench.scale, n_channels)
        seconds = bench.timed(lambda: dasksom.open_spectra(path).load())
        reference = bench.timed(lambda: pd.read_csv(path))
        yield Row(f"{n_channels} channels", seconds, "pandas.read_csv", reference, 1 / 1.5)


def writers(bench):
    """Assigning the cube from Zarr and writing all variables."""
    som = bench.fitted
    reference = bench.timed(lambda: som.assign(bench.store).compute())
    for suffix in RESULT_SUFFIXES:
        path = bench.folder / f"result.{suffix}"
        seconds = bench.timed(
            lambda path=path: write_result(som.assign(bench.store), path, overwrite=True)
        )
        yield Row(f"to .{suffix}", seconds, "to memory", reference)
