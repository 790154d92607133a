import numpy as np
import pytest
import spectral.io.envi
from cube_files import (
    CUBE,
    ENVI_TYPES,
    WAVELENGTHS,
    braced,
    decoded,
    epsg_of,
    opened,
    raster,
    stored,
    transform_of,
    write_envi,
)

from dasksom.core.errors import DasksomError


@pytest.mark.parametrize("code", ENVI_TYPES)
def test_data_types_agree_with_spectral_python(tmp_path, code):
    cube = (CUBE % 200).astype(code)
    spectral.io.envi.save_image(str(tmp_path / "a.hdr"), cube, interleave="bil", byteorder="big")
    np.testing.assert_array_equal(stored(opened(tmp_path / "a.hdr")), cube)


@pytest.mark.parametrize(
    ("data", "header"),
    [("a", "a.hdr"), ("a.raw", "a.hdr"), ("a.IMG", "a.HDR"), ("a b.v2.bil", "a b.v2.bil.hdr")],
)
def test_header_and_data_find_each_other(tmp_path, data, header):
    write_envi(tmp_path / data).rename(tmp_path / header)
    (tmp_path / "a.png").touch()
    for given in (data, header):
        np.testing.assert_array_equal(stored(opened(tmp_path / given)), CUBE)


def test_missing_or_ambiguous_partner(tmp_path):
    header = write_envi(tmp_path / "a.img")
    (tmp_path / "a.raw").touch()
    with pytest.raises(DasksomError, match=r"any of a\.img, a\.raw"):
        opened(header)
    with pytest.raises(DasksomError, match=r"b\.hdr has no data file"):
        opened(header.rename(tmp_path / "b.hdr"))
    with pytest.raises(DasksomError, match=r"c\.sli needs its ENVI header"):
        opened(tmp_path / "c.sli")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
def test_header_as_instruments_write_it(tmp_path, encoding):
    listed = ",\n".join(map(str, WAVELENGTHS))
    header = write_envi(
        tmp_path / "a.img",
        interleave="bsq",
        byte_order=None,
        header_offset=None,
        description="{20 °C,\n lines = 3}",
        wavelength=f"{{\n{listed},\n}}",
        wavelength_units="µm",
    )
    text = header.read_text().replace("bsq", "BSQ\n; lines = 4").replace("samples", "Samples")
    header.write_text(text, encoding, newline="\r\n")
    source = opened(header)
    np.testing.assert_array_equal(stored(source), CUBE)
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.band_labels.units == "µm"


def test_ignore_value_scale_factor_and_bad_bands(tmp_path):
    fields = {"data_ignore_value": CUBE[3, 4, 5], "reflectance_scale_factor": "1.0e4"}
    source = opened(write_envi(tmp_path / "a.img", bbl=braced([0.0] + [1.0] * 17), **fields))
    expected = np.where(CUBE[3, 4, 5] == CUBE, np.nan, CUBE / 1e4)
    np.testing.assert_allclose(decoded(source), expected, rtol=1e-15)
    assert np.flatnonzero(source.bad_bands).tolist() == [0]


def test_gains_and_offsets(tmp_path):
    fields = {"data_gain_values": braced(range(1, 19)), "data_offset_values": braced([0.5] * 18)}
    source = opened(write_envi(tmp_path / "a.img", **fields))
    np.testing.assert_array_equal(decoded(source), CUBE * np.arange(1, 19) + 0.5)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["Band 1", "Band 2"], None),
        (["red", "nir"], ["red", "nir"]),
        (["Band 1 (450.5 Nanometers)", "Band 2 (460 Nanometers)"], [450.5, 460]),
    ],
)
def test_band_names(tmp_path, names, labels):
    path = write_envi(tmp_path / "a.img", CUBE[..., :2], wavelength=None, band_names=braced(names))
    found = opened(path).band_labels
    assert labels == (None if found is None else found.values.tolist())


@pytest.mark.parametrize("rotation", [0, -66])
def test_map_info_agrees_with_gdal(tmp_path, rotation):
    info = f"{{UTM, 1, 1, 736600, 4078126, 2.7, 2.7, 12, South, WGS-84, rotation={rotation}}}"
    source = opened(write_envi(tmp_path / "a.img", map_info=info))
    with raster(tmp_path / "a.img") as reference:
        assert transform_of(source) == reference.transform
    assert epsg_of(source) == 32712
    if rotation:
        assert "x" not in source.coords
        assert transform_of(source).a == pytest.approx(2.7 * np.cos(np.radians(66)))
    else:
        assert source.coords["x"][1] == pytest.approx(736600 + 1.5 * 2.7, abs=1e-6)
        assert source.coords["y"][0] == pytest.approx(4078126 - 0.5 * 2.7, abs=1e-6)


def test_coordinate_system_string(tmp_path):
    profile = {"driver": "ENVI", "width": 3, "height": 2, "count": 2, "dtype": "uint8"}
    with raster(
        tmp_path / "a.img", "w", crs="EPSG:27700", transform=(5, 0, 9, 0, -5, 7), **profile
    ):
        pass
    assert epsg_of(opened(tmp_path / "a.hdr")) == 27700


def test_spectral_library(tmp_path):
    metadata = {"wavelength": WAVELENGTHS.tolist(), "spectra names": ["clay", "dry grass", "clay"]}
    spectral.io.envi.SpectralLibrary(CUBE[0, :3], metadata).save(str(tmp_path / "a"))
    source = opened(tmp_path / "a.sli")
    assert source.dims == ("sample", "band")
    np.testing.assert_array_equal(stored(source), CUBE[0, :3])
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.coords["sample"].values.tolist() == metadata["spectra names"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lines": 38}, r"a\.img ends at byte 27,972"),
        ({"lines": 36}, r"a\.img goes on after byte 27,216.*a\.hdr.*lines = 36"),
        ({"data_type": 1}, r"a\.img goes on after.*uint8"),
        ({"offset": 8, "header_offset": 0}, r"a\.img goes on after.*header offset = 0"),
        ({"samples": None}, r'a\.hdr, "samples" is missing'),
        ({"data_type": 6}, r'a\.hdr, "data type" is 6'),
        ({"file_compression": 1}, r'a\.hdr, "file compression" is 1'),
        ({"wavelength": "{1, 2}"}, r'a\.hdr, "wavelength" has 2 values where 18'),
        ({"bbl": "{1, yes}"}, r'a\.hdr, "bbl" is not numeric.*yes'),
        ({"bbl": "{1, 1"}, r"a\.hdr cannot be read"),
    ],
)
def test_faulty_header(tmp_path, fields, message):
    with pytest.raises(DasksomError, match=message):
        opened(write_envi(tmp_path / "a.img", **fields))


def test_blank_padding_is_harmless(tmp_path):
    header = write_envi(path := tmp_path / "a.img")
    path.write_bytes(path.read_bytes() + bytes(188))
    np.testing.assert_array_equal(stored(opened(header)), CUBE)
