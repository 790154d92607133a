"""One made-up cube, and writers that save it in each format with that format's own library."""

import warnings

import h5py
import hdf5plugin
import numpy as np
import rasterio
import scipy.io
import xarray as xr
import zarr
from astropy.io import fits

from dasksom.io.formats import open_path
from dasksom.io.lazy import lazy_decoded
from dasksom.io.regions import read_region, whole
from dasksom.io.request import Request

CUBE = np.random.default_rng(0).integers(1, 3000, (37, 21, 18)).astype("int16")
WAVELENGTHS = 400 + 2.5 * np.arange(18)
ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
ENVI_ORDERS = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}


def opened(path, **options):
    return open_path(str(path), Request(**options))


def stored(source, region=None):
    return read_region(source.data, region or whole(source.data.shape))


def decoded(source):
    return lazy_decoded(source).compute()


def epsg_of(source):
    if "spatial_ref" not in source.coords:
        return None
    return rasterio.CRS.from_wkt(source.coords["spatial_ref"].crs_wkt).to_epsg()


def transform_of(source):
    return rasterio.Affine.from_gdal(*map(float, source.coords["spatial_ref"].GeoTransform.split()))


def braced(values):
    return "{" + ", ".join(map(str, values)) + "}"


def write_envi(path, cube=CUBE, interleave="bil", dtype="<i2", offset=0, **fields):
    """Underscores in the names of `fields` stand for spaces, and None leaves a field out."""
    values = cube.transpose(ENVI_ORDERS[interleave]).astype(dtype)
    path.write_bytes(b"x" * offset + values.tobytes())
    defaults = dict(zip(("lines", "samples", "bands"), cube.shape, strict=True)) | {
        "header_offset": offset,
        "data_type": ENVI_TYPES[dtype[1:]],
        "interleave": interleave,
        "byte_order": int(dtype[0] == ">"),
        "wavelength": braced(WAVELENGTHS),
        "wavelength_units": "Nanometers",
    }
    lines = [
        f"{k.replace('_', ' ')} = {v}" for k, v in (defaults | fields).items() if v is not None
    ]
    path.with_suffix(".hdr").write_text("\n".join(["ENVI", *lines, ""]))
    return path.with_suffix(".hdr")


def raster(path, mode="r", **profile):
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(path, mode, **profile)


def write_geotiff(path, cube=CUBE, wavelengths=WAVELENGTHS, **profile):
    size = dict(zip(("height", "width", "count"), cube.shape, strict=True))
    with raster(path, "w", driver="GTiff", dtype=cube.dtype, **size, **profile) as file:
        file.write(cube.transpose(2, 0, 1))
        for band, wavelength in enumerate(wavelengths, 1):
            file.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
    return path


def write_hdf5(path, axes=(0, 1, 2), **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("scene/cube", data=CUBE.transpose(axes), **options)
        file["scene/wavelength"] = WAVELENGTHS
    return path


def write_netcdf(path, dims=("y", "x", "band"), encoding=None, **options):
    cube = xr.DataArray(CUBE, {"band": WAVELENGTHS}, ("y", "x", "band")).transpose(*dims)
    options.setdefault("engine", "h5netcdf")
    cube.to_dataset(name="counts").to_netcdf(path, encoding={"counts": encoding or {}}, **options)
    return path


def write_hyperspy(path, cube=CUBE, axes=None, titles=("scan",), **options):
    image = [{"navigate": True, "offset": 0.0, "scale": 1.0, "name": name} for name in "yx"]
    axes = axes or [*image, {"navigate": False, "offset": 400.0, "scale": 2.5, "units": "nm"}]
    is_zarr = path.suffix == ".zspy"
    root = zarr.open_group(path, mode="w", zarr_format=2) if is_zarr else h5py.File(path, "w")
    for title in titles:
        signal = root.create_group(f"Experiments/{title}")
        create = signal.create_array if is_zarr else signal.create_dataset
        create("data", data=cube, **options)
        create("learning_results/loadings", data=np.ones((2, 3, 4, 5)))
        for number, axis in enumerate(axes):
            attrs = {"name": "_None_", "units": "_None_"} | axis
            group = signal.create_group(f"axis-{number}")
            if "axis" in attrs:
                create(f"axis-{number}/axis", data=attrs.pop("axis"))
            group.attrs.update(attrs)
    if not is_zarr:
        root.close()
    return path


def fits_image(values=None, name="SCI", kind=fits.ImageHDU, **cards):
    hdu = kind(CUBE.transpose(2, 0, 1) if values is None else values, name=name)
    if values is None:
        hdu.header.update(CTYPE3="WAVE", CUNIT3="nm", CRVAL3=405.0, CRPIX3=3, CDELT3=2.5)
    hdu.header.update(cards)
    return hdu


def write_fits(path, *extensions):
    fits.HDUList([fits.PrimaryHDU(), *(extensions or [fits_image()])]).writeto(path)
    return path


def write_matlab5(path, compress=False, **variables):
    scipy.io.savemat(path, variables or {"hsi": CUBE, "wl": WAVELENGTHS}, do_compression=compress)
    return path


def write_matlab73(path, variables=None, **options):
    """MATLAB stores arrays transposed, behind a block of 512 bytes that gives the version."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in (variables or {"hsi": CUBE, "wl": WAVELENGTHS}).items():
            dataset = file.create_dataset(name, data=np.atleast_2d(values).T, **options)
            dataset.attrs["MATLAB_class"] = np.bytes_(
                values.dtype.name.replace("float64", "double")
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def write_npz(path, save=np.savez, **arrays):
    save(path, **(arrays or {"spectra": CUBE, "wavelength": WAVELENGTHS}))
    return path


TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
BAND_FIRST = ("band", "y", "x")
WRITERS = {
    **{
        f"{interleave}-{name}.img": lambda path, interleave=interleave, dtype=dtype: write_envi(
            path, interleave=interleave, dtype=dtype, offset=13
        )
        for interleave in ENVI_ORDERS
        for name, dtype in (("little", "<i2"), ("big", ">i2"))
    },
    "pixel.tif": lambda path: write_geotiff(path, interleave="pixel"),
    "band.tif": lambda path: write_geotiff(path, interleave="band"),
    "pixel-big.tif": lambda path: write_geotiff(path, interleave="pixel", endianness="big"),
    "band-big-tiles.tif": lambda p: write_geotiff(p, interleave="band", endianness="big", **TILES),
    "pixel-tiles.tif": lambda path: write_geotiff(path, **TILES),
    "deflate-tiles.tif": lambda path: write_geotiff(path, compress="deflate", **TILES),
    "lzw-band.tif": lambda path: write_geotiff(path, compress="lzw", interleave="band"),
    "contiguous.h5": write_hdf5,
    "big-band-first.h5": lambda path: write_hdf5(path, (2, 0, 1), dtype=">i2"),
    "gzip.h5": lambda path: write_hdf5(path, (0, 2, 1), chunks=(5, 4, 7), compression="gzip"),
    "zstd.h5": lambda path: write_hdf5(path, chunks=(8, 8, 18), **hdf5plugin.Zstd()),
    "contiguous.nc": write_netcdf,
    "zlib.nc": lambda path: write_netcdf(path, BAND_FIRST, {"zlib": True, "chunksizes": (1, 9, 9)}),
    "classic.nc": lambda path: write_netcdf(path, BAND_FIRST, engine="scipy"),
    "records.nc": lambda path: write_netcdf(path, engine="scipy", unlimited_dims=["y"]),
    "scan.hspy": lambda path: write_hyperspy(path, chunks=(8, 8, 18), compression="gzip"),
    "scan.zspy": lambda path: write_hyperspy(path, chunks=(8, 8, 18)),
    "plain.fits": write_fits,
    "whole.fits.gz": write_fits,
    "tiles.fits.fz": lambda path: write_fits(path, fits_image(kind=fits.CompImageHDU)),
    "v5.mat": write_matlab5,
    "v7.mat": lambda path: write_matlab5(path, compress=True),
    "v73.mat": write_matlab73,
    "v73-gzip.mat": lambda path: write_matlab73(path, compression="gzip"),
    "stored.npz": write_npz,
    "fortran.npz": lambda p: write_npz(p, cube=np.asfortranarray(CUBE), wavelength=WAVELENGTHS),
    "deflated.npz": lambda path: write_npz(path, np.savez_compressed),
}
