import h5py
import numpy as np
import pytest
from cube_files import (
    CUBE,
    WAVELENGTHS,
    decoded,
    epsg_of,
    opened,
    stored,
    transform_of,
    write_hdf5,
    write_hyperspy,
)

from dasksom.core.errors import DasksomError


def test_neon_layout(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("SITE/Reflectance")
        group.attrs["Band_Window_1_Nanometers"] = [404, 408]
        group["Reflectance_Data"] = CUBE
        group["Reflectance_Data"].attrs.update(
            Scale_Factor=10000.0, Data_Ignore_Value=float(CUBE[0, 0, 0]), Units="Unitless."
        )
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = CUBE[..., :3]
        group["Metadata/Spectral_Data/FWHM"] = np.full(18, 5.0)
        group["Metadata/Spectral_Data/Wavelength"] = WAVELENGTHS
        group["Metadata/Spectral_Data/Wavelength"].attrs["Units"] = "nanometers"
        system = group.create_group("Metadata/Coordinate_System")
        system["EPSG Code"] = "32611"
        system["Map_Info"] = (
            "UTM, 1.0, 1.0, 257000, 4112000, 2, 2, 11, North, WGS-84, units=Meters, 0"
        )
    source = opened(tmp_path / "a.h5")
    expected = np.where(CUBE[0, 0, 0] == CUBE, np.nan, CUBE / 1e4)
    np.testing.assert_allclose(decoded(source), expected, rtol=1e-15)
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.band_labels.units == "nm"
    assert np.flatnonzero(source.bad_bands).tolist() == [2, 3]
    assert epsg_of(source) == 32611
    assert transform_of(source).to_gdal() == (257000, 2, 0, 4112000, 0, -2)


def test_attributes_give_wavelengths_and_encoding(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["Data Fields/toa_radiance"] = CUBE.transpose(2, 0, 1)
        file["Data Fields/toa_radiance"].attrs.update(
            wavelengths=WAVELENGTHS, wavelengths_units="nm", scale_factor=np.bytes_("0.5")
        )
    source = opened(tmp_path / "a.h5")
    np.testing.assert_array_equal(decoded(source), CUBE / 2)
    assert source.band_labels.units == "nm"


def test_dimension_scales_and_text_labels(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["counts"], file["energy"], file["shot"] = CUBE[0, :18].T, WAVELENGTHS, np.arange(18)
        for axis, scale in zip(file["counts"].dims, ("energy", "shot"), strict=True):
            file[scale].make_scale()
            axis.attach_scale(file[scale])
        file["mineral"] = ["löss", "clay"] * 9
    source = opened(tmp_path / "a.h5")
    assert source.dims == ("shot", "energy")
    np.testing.assert_array_equal(stored(source), CUBE[0, :18])
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.coords["mineral"].values.tolist() == ["löss", "clay"] * 9


def test_chunks_never_written(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", (4, 10, 6), "i2", chunks=(2, 4, 3))[:2, 4:8, 3:] = 7
    expected = np.ones((10, 6), bool)
    expected[4:8, 3:] = False
    reader = opened(tmp_path / "a.h5", band_dim=0).data
    np.testing.assert_array_equal(reader.unwritten(np.s_[5:10, 1:6, 2:4]), expected[5:, 1:])


@pytest.mark.parametrize(("fill", "nodata"), [(0, ()), (-9999, (-9999,))])
def test_fill_value_is_nodata_unless_it_could_be_measured(tmp_path, fill, nodata):
    assert opened(write_hdf5(tmp_path / "a.h5", fillvalue=fill)).encoding.nodata == nodata


def test_damaged_chunk_is_located(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", chunks=(8, 21, 18), compression="gzip")
    with h5py.File(path, "r+") as file:
        file["scene/cube"].id.write_direct_chunk((8, 0, 0), bytes(64))
    with pytest.raises(DasksomError, match=r"a\.h5 is damaged .*/scene/cube\[8:16, 0:21, 0:18\]"):
        stored(opened(path), np.s_[8:16, 0:21, 0:18])


@pytest.mark.parametrize("suffix", [".hspy", ".zspy"])
class TestHyperSpy:
    def test_axes(self, tmp_path, suffix):
        axes = [
            {"navigate": False, "axis": WAVELENGTHS**2, "units": "eV"},
            {"navigate": True, "offset": 5.0, "scale": 0.5, "units": "µm"},
            {"navigate": True, "offset": 0.0, "scale": 1.0},
        ]
        source = opened(write_hyperspy(tmp_path / f"a{suffix}", CUBE.transpose(2, 0, 1), axes))
        np.testing.assert_array_equal(stored(source), CUBE)
        np.testing.assert_array_equal(source.band_labels, WAVELENGTHS**2)
        np.testing.assert_array_equal(source.coords["y"], 5 + np.arange(37) / 2)
        assert (source.band_labels.units, source.coords["y"].units) == ("eV", "µm")
        assert "x" not in source.coords

    def test_several_signals(self, tmp_path, suffix):
        path = write_hyperspy(tmp_path / f"a{suffix}", titles=("EDS", "EELS"))
        with pytest.raises(DasksomError, match=r"variable=.*EDS.*EELS"):
            opened(path)
        assert opened(path, variable="EELS").data.shape == CUBE.shape

    def test_stack_of_images(self, tmp_path, suffix):
        axes = [{"navigate": name == "loss", "name": name} for name in ("loss", "y", "x")]
        path = write_hyperspy(tmp_path / f"a{suffix}", CUBE.transpose(2, 0, 1), axes)
        with pytest.raises(DasksomError, match=r"images, not spectra.*loss, y, x"):
            opened(path)
        np.testing.assert_array_equal(stored(opened(path, band_dim="loss")), CUBE)
