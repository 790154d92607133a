import numpy as np
import pytest
import rasterio
from cube_files import (
    CUBE,
    TILES,
    WAVELENGTHS,
    braced,
    decoded,
    epsg_of,
    opened,
    raster,
    stored,
    transform_of,
    write_geotiff,
)
from PIL import Image

from dasksom.core.errors import DasksomError


def test_georeferencing(tmp_path):
    transform = rasterio.Affine(1 / 3, 0, 366015.1, 0, -30, 5809965)
    source = opened(write_geotiff(tmp_path / "a.tif", crs="EPSG:32633", transform=transform))
    assert (epsg_of(source), transform_of(source)) == (32633, transform)
    centre = float(source.coords["x"][20]), float(source.coords["y"][36])
    assert centre == pytest.approx(rasterio.transform.xy(transform, 36, 20), abs=1e-6)


@pytest.mark.filterwarnings("error")
def test_plain_tiff_has_no_position_and_no_warning(tmp_path):
    source = opened(write_geotiff(tmp_path / "a.tif", wavelengths=()))
    np.testing.assert_array_equal(stored(source), CUBE)
    assert not source.coords


def test_nodata_scales_and_bad_bands(tmp_path):
    with raster(write_geotiff(tmp_path / "a.tif", nodata=CUBE[1, 2, 3]), "r+") as file:
        file.scales, file.offsets = range(1, 19), [-0.5] * 18
        for band in file.indexes:
            file.update_tags(band, bbl=int(band != 4))
    source = opened(tmp_path / "a.tif")
    expected = np.where(CUBE[1, 2, 3] == CUBE, np.nan, CUBE * np.arange(1, 19) - 0.5)
    np.testing.assert_array_equal(decoded(source), expected)
    assert np.flatnonzero(source.bad_bands).tolist() == [3]


def test_mask_band(tmp_path):
    visible = CUBE[..., 0] > 500
    with raster(write_geotiff(tmp_path / "a.tif"), "r+") as file:
        file.write_mask(visible)
    expected = np.where(visible[..., None], CUBE, np.nan)
    np.testing.assert_array_equal(decoded(opened(tmp_path / "a.tif")), expected)


@pytest.mark.parametrize("place", ["description", "imagery", "envi"])
def test_other_places_for_wavelengths(tmp_path, place):
    with raster(write_geotiff(tmp_path / "a.tif", wavelengths=()), "r+") as file:
        for band, wavelength in enumerate(WAVELENGTHS, 1):
            if place == "description":
                file.set_band_description(band, f"{wavelength} Micrometers")
            elif place == "imagery":
                file.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=wavelength)
            else:
                file.update_tags(ns="ENVI", wavelength=braced(WAVELENGTHS), wavelength_units="um")
    labels = opened(tmp_path / "a.tif").band_labels
    np.testing.assert_array_equal(labels, WAVELENGTHS)
    assert labels.units == "µm"


def write_pages(path, planes):
    first, *others = (Image.fromarray(plane.astype("uint16")) for plane in planes)
    first.save(path, save_all=True, append_images=others)
    return path


def test_a_page_for_each_band(tmp_path):
    source = opened(write_pages(tmp_path / "a.tif", CUBE.transpose(2, 0, 1)))
    np.testing.assert_array_equal(stored(source, np.s_[2:9, 0:21, 3:18]), CUBE[2:9, :, 3:])


def test_pages_of_different_sizes(tmp_path):
    path = write_pages(tmp_path / "a.tif", [CUBE[0], CUBE[..., 0]])
    with pytest.raises(DasksomError, match=r"variable=.*1 \(21 × 18\), 2 \(37 × 21\)"):
        opened(path)
    np.testing.assert_array_equal(stored(opened(path, variable="2")), CUBE[..., :1])


def test_damaged_tile_is_located(tmp_path):
    path = write_geotiff(tmp_path / "a.tif", compress="deflate", **TILES)
    with raster(path) as file:
        start = int(file.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1))
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(64))
    with pytest.raises(DasksomError, match=r"a\.tif is .*damaged within rows 16 to 31"):
        stored(opened(path), np.s_[16:32, 0:21, 0:18])


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_sparse_file(tmp_path, interleave):
    profile = {"height": 37, "width": 21, "count": 18, "dtype": "int16", "nodata": -1} | TILES
    with raster(tmp_path / "a.tif", "w", sparse_ok=True, interleave=interleave, **profile) as file:
        file.write(CUBE[:16].transpose(2, 0, 1), window=((0, 16), (0, 21)))
    values = decoded(opened(tmp_path / "a.tif"))
    np.testing.assert_array_equal(values[:16], CUBE[:16])
    assert np.isnan(values[16:]).all()
