"""GeoTIFF, and TIFF stacks with one page a band."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import choose_variable, default_dims
from dasksom.io.extras import require
from dasksom.io.formats._bands import band_name_coord, one_or_each, wavelength_coord
from dasksom.io.formats._truncation import check_size
from dasksom.io.georeference import grid_coords, open_raster
from dasksom.io.location import StorageOptions, display_name, filesystem, is_url, reading
from dasksom.io.regions import extent
from dasksom.io.request import Request
from dasksom.io.source import Reader, Region, Source


class TiffReader(Reader):
    """Opens the file for each region, since only closing it empties GDAL's block cache.

    Parameters
    ----------
    path : str
        An absolute path or a URL.
    pages : list of int
        Counted from 1: one page with all the bands, or a page for each band.
    storage_options : mapping, optional
        For fsspec.
    """

    def __init__(self, path: str, pages: list[int], storage_options: StorageOptions) -> None:
        self.path, self.pages, self.storage_options = path, pages, storage_options
        with _open_page(path, pages[0], storage_options) as page:
            self.shape = (*page.shape, page.count * len(pages))
            self.dtype = np.dtype(page.dtypes[0].replace("complex_int16", "complex64"))
            self.by_pixel = page.profile.get("interleave") == "pixel"
            self.masked = [flag.name for flag in page.mask_flag_enums[0]] == ["per_dataset"]
            self.chunks = (*page.block_shapes[0], page.count if self.by_pixel else 1)
        self._check_size()

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`; 0 where the file's mask band hides them."""
        window, bands = _window(region), range(region[2].start, region[2].stop)
        height, width, depth = extent(region)
        # In the file's own order, GDAL copies whole runs.
        if self.by_pixel:
            values = np.empty((height, width, depth), self.dtype)
        else:
            values = np.empty((depth, height, width), self.dtype).transpose(1, 2, 0)
        planes = values.transpose(2, 0, 1)
        if not values.size:
            return values
        if len(self.pages) > 1:
            for plane, band in zip(planes, bands, strict=True):
                with _open_page(self.path, self.pages[band], self.storage_options) as page:
                    self._fill(plane, page, 1, window)
            return values
        with _open_page(self.path, self.pages[0], self.storage_options) as page:
            self._fill(planes, page, [band + 1 for band in bands], window)
        if (hidden := self.unwritten(region)) is not None:
            values[hidden] = 0
        return values

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        """Flag the pixels that the file's mask band hides."""
        if not self.masked:
            return None
        with _open_page(self.path, self.pages[0], self.storage_options) as page:
            return np.asarray(page.read_masks(1, window=_window(region)) == 0)

    def _fill(self, out: NDArray[Any], page: Any, bands: int | list[int], window: Any) -> None:
        try:
            page.read(bands, window=window, out=out)
        except OSError:
            (top, bottom), (left, right) = window
            raise DasksomError(
                f"{display_name(self.path)} is truncated or damaged within rows {top} to "
                f"{bottom - 1}, columns {left} to {right - 1}. Copy or export it again."
            ) from None

    def _check_size(self) -> None:
        with _open_page(self.path, self.pages[-1], self.storage_options) as page:
            row, column = ((self.shape[axis] - 1) // self.chunks[axis] for axis in (0, 1))
            items = (f"BLOCK_{item}_{column}_{row}" for item in ("OFFSET", "SIZE"))
            end = sum(int(page.get_tag_item(item, "TIFF", page.count) or 0) for item in items)
        check_size(self.path, end, "last band", self.storage_options)


def open_source(path: str, request: Request) -> Source:
    """Open the bands of a TIFF file as (y, x, band)."""
    pages = _choose_pages(path, request)
    reader = TiffReader(path, pages, request.storage_options)
    with _open_page(path, pages[0], request.storage_options) as page:
        coords = grid_coords(page.crs, page.transform, page.shape)
        if len(pages) == 1:
            coords |= _band_coords(page)
        nodata = () if page.nodata is None or math.isnan(page.nodata) else (page.nodata,)
        encoding = Encoding(nodata, one_or_each(page.scales), one_or_each(page.offsets))
    return Source(reader, default_dims(3), encoding, xr.Coordinates(coords), display_name(path))


def _window(region: Region) -> tuple[tuple[int, int], ...]:
    return tuple((part.start, part.stop) for part in region[:2])


@contextmanager
def _open_page(path: str, page: int, storage_options: StorageOptions) -> Iterator[Any]:
    rasterio = require("rasterio", extra="geotiff", purpose="Reading GeoTIFF")
    system, inner = filesystem(path, storage_options)
    if is_url(path) and page > 1:
        raise DasksomError(f"{display_name(path)} has several pages. Download it first.")
    options = {"opener": system} if is_url(path) else {}
    # Direct reading spares uncompressed files the block cache, but fails through an opener.
    settings = rasterio.Env(GTIFF_DIRECT_IO=not options, GDAL_DISABLE_READDIR_ON_OPEN=True)
    name = inner if page == 1 else f"GTIFF_DIR:{page}:{inner}"
    with reading(path), settings:
        if not is_url(path):
            system.info(inner)  # GDAL's error does not tell a missing file from a damaged one
        with open_raster(name, driver="GTiff", **options) as dataset:
            yield dataset


def _choose_pages(path: str, request: Request) -> list[int]:
    with _open_page(path, 1, request.storage_options) as first:
        numbers = sorted(int(name.split(":")[1]) for name in first.subdatasets) or [1]
    if len(numbers) == 1 and request.variable is None:
        return numbers
    shapes, types = {}, set()
    for number in numbers:
        with _open_page(path, number, request.storage_options) as page:
            shapes[str(number)] = page.shape if page.count == 1 else (*page.shape, page.count)
            types.add(page.dtypes[0])
    if request.variable is None and len(types) == 1 and set(shapes.values()) == {page.shape}:
        return numbers
    return [int(choose_variable(shapes, request.variable, display_name(path)))]


def _band_coords(page: Any) -> dict[str, Any]:
    def each_band(key: str, domain: str | None = None) -> list[str]:
        """Return a tag of every band, or the entries of an ENVI list that GDAL carried over."""
        tags = [page.get_tag_item(key, domain, band) for band in page.indexes]
        listed = page.get_tag_item(key, "ENVI") or page.get_tag_item(key) or ""
        entries = tags if all(tags) else listed.strip("{ }").split(",")
        return entries if len(entries) == page.count and all(entries) else []

    if wavelengths := each_band("wavelength"):
        tags = page.tags(ns="ENVI") | page.tags() | page.tags(1)
        coords = wavelength_coord(wavelengths, tags.get("wavelength_units"))
    elif wavelengths := each_band("CENTRAL_WAVELENGTH_UM", "IMAGERY"):
        coords = wavelength_coord(wavelengths, "µm")
    else:
        coords = band_name_coord([name or "" for name in page.descriptions])
    if good := each_band("bbl"):
        coords["bad_band"] = ("band", np.array(good, np.float64) == 0)
    return coords
