import numpy as np
import pytest
import rasterio
import xarray as xr
from cube_files import CUBE, WAVELENGTHS, decoded, epsg_of, opened, stored, write_netcdf

from dasksom.core.errors import DasksomError

DIMS = ("y", "x", "wavelength")


@pytest.mark.parametrize("suffix", [".nc", ".h5"])
def test_emit_layout(tmp_path, suffix):
    swath, latitude = (
        ("downtrack", "crosstrack"),
        np.where(CUBE[..., 0] < 99, np.nan, CUBE[..., 0] / 100),
    )
    reflectance = np.where(CUBE < 50, np.nan, CUBE / 4096).astype("f4")
    groups = {
        "/": {"reflectance": ((*swath, "bands"), reflectance, {}, {"_FillValue": -9999})},
        "sensor_band_parameters": {
            "wavelengths": ("bands", WAVELENGTHS.astype("f4"), {"units": "nm"}),
            "fwhm": ("bands", np.full(18, 8.4)),
            "good_wavelengths": ("bands", (np.arange(18) != 5).astype("u1")),
        },
        "location": {
            "lat": (swath, latitude, {}, {"_FillValue": -9999}),
            "glt_x": (("ortho_y", "ortho_x"), np.ones((50, 40))),
        },
    }
    tree = xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})
    # The file's own geotransform is that of the orthorectified grid, not of the swath.
    tree.attrs.update(geotransform=[10, 1, 0, 50, 0, -1], spatial_ref="GEOGCS[]")
    tree.to_netcdf(tmp_path / f"a{suffix}", engine="h5netcdf")
    source = opened(tmp_path / f"a{suffix}")
    assert source.dims == (*swath, "bands")
    np.testing.assert_array_equal(decoded(source), reflectance)
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.band_labels.units == "nm"
    assert np.flatnonzero(source.bad_bands).tolist() == [5]
    assert set(source.leading_coords) == {"lat"}
    np.testing.assert_array_equal(source.coords["lat"], latitude)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
class TestConventions:
    def test_packed_cube_with_grid_mapping(self, tmp_path, engine):
        attrs = {"scale_factor": 0.25, "add_offset": -3.0, "_FillValue": CUBE[0, 0, 0]}
        attrs |= {"grid_mapping": "crs", "ancillary_variables": "noise"}
        crs = ((), np.int32(0), {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})
        variables = {"Rrs": (DIMS, CUBE, attrs), "noise": (DIMS, CUBE // 2), "crs": crs}
        variables["Rrs_unc"] = variables["noise"]
        xr.Dataset(variables, {"x": np.arange(21.0)}).to_netcdf(tmp_path / "a.nc", engine=engine)
        source = opened(tmp_path / "a.nc")
        expected = xr.load_dataset(tmp_path / "a.nc", engine=engine)
        np.testing.assert_array_equal(decoded(source), expected["Rrs"])
        np.testing.assert_array_equal(source.coords["x"], expected["x"])
        assert epsg_of(source) == 32633
        other = opened(tmp_path / "a.nc", variable="noise")
        np.testing.assert_array_equal(stored(other), CUBE // 2)

    def test_table_with_names_and_times(self, tmp_path, engine):
        times = np.array(["2020-01-01", "2021-06-01"], "M8[ns]")
        coords = {"sample": ["löss", "clay"], "taken": ("sample", times), "band": ["red", "nir"]}
        table = xr.Dataset({"a": (("sample", "band"), CUBE[0, :2, :2])}, coords)
        table.to_netcdf(tmp_path / "a.nc", engine=engine)
        found = opened(tmp_path / "a.nc").coords
        assert found["sample"].values.tolist() == coords["sample"]
        assert found["band"].values.tolist() == coords["band"]
        np.testing.assert_array_equal(found["taken"], times)

    def test_unsigned_bytes(self, tmp_path, engine):
        values = CUBE.astype("u1")
        attrs = {"_Unsigned": "true", "_FillValue": np.int8(-1)}
        xr.Dataset({"a": (DIMS, values.view("i1"), attrs)}).to_netcdf(
            tmp_path / "a.nc", engine=engine
        )
        expected = np.where(values == 255, np.nan, values)
        np.testing.assert_array_equal(decoded(opened(tmp_path / "a.nc")), expected)

    def test_choices_are_listed(self, tmp_path, engine):
        dims = ("row", "column", "depth")
        xr.Dataset({"a": (dims, CUBE), "b": (dims, CUBE)}).to_netcdf(
            tmp_path / "a.nc", engine=engine
        )
        with pytest.raises(DasksomError, match=r"variable=.*a \(37 × 21 × 18\), b "):
            opened(tmp_path / "a.nc")
        with pytest.raises(DasksomError, match=r"row, column, depth.*band_dim="):
            opened(tmp_path / "a.nc", variable="b")
        assert opened(tmp_path / "a.nc", variable="b", band_dim="row").data.shape == (21, 18, 37)


def test_a_classic_file_that_shrinks_is_refused_before_it_is_mapped(tmp_path):
    source = opened(path := write_netcdf(tmp_path / "a.nc", engine="scipy"))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DasksomError, match="The file is truncated"):
        stored(source)
