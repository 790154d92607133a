import csv
import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import spectral.io.envi
import xarray as xr
from distributed import Client

from dasksom.core.errors import DasksomError
from dasksom.io import atomic
from dasksom.io.atomic import check_output, replacing_file, replacing_folder
from dasksom.io.source import Source
from dasksom.io.writers import blocks, check_result, write_prototypes, write_result
from dasksom.viz.clusters import Clusters

UNIT = np.arange(-1, 62, dtype="i4").reshape(7, 9)
EXPECTED = {
    "unit": UNIT,
    "qe": np.where(UNIT < 0, np.nan, UNIT / 8),
    "novel": UNIT > 50,
    "cluster": np.where(UNIT < 0, -1, UNIT % 3).astype("i4"),
}
CRS = rasterio.CRS.from_epsg(32633)
TRANSFORM = rasterio.Affine(30, 0, 500_000.1, 0, -30, 4_000_000.7)


def result(log=os.devnull, transform=TRANSFORM):
    """A lazy Dataset in irregular blocks, each from one task, which leaves a mark in `log`."""

    def assign(unit):
        with open(log, "a") as file:  # noqa: PTH123
            file.write("x")
        fields = [values.ravel()[unit + 1] for values in EXPECTED.values()]
        return np.rec.fromarrays(fields, dtype).view(np.ndarray)

    dtype = np.dtype([(name, values.dtype) for name, values in EXPECTED.items()])
    records = da.from_array(UNIT, ((2, 5), (4, 2, 3))).map_blocks(
        assign, meta=np.empty((0, 0), dtype)
    )
    place = {"crs_wkt": CRS.to_wkt(), "GeoTransform": " ".join(map(str, transform.to_gdal()))}
    coords = {"spatial_ref": ((), 0, place)}
    if transform.is_rectilinear:
        coords["y"] = transform.f - 30 * (np.arange(7) + 0.5)
        coords["x"] = transform.c + 30 * (np.arange(9) + 0.5)
    return xr.Dataset({name: (("y", "x"), records[name]) for name in EXPECTED}, coords)


def read_back(path):
    if path.suffix == ".csv":
        return {name: column.to_numpy().reshape(7, 9) for name, column in pd.read_csv(path).items()}
    with xr.open_dataset(path) as dataset:
        return dataset.load()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_bytes", [1, 2**20])
@pytest.mark.parametrize("suffix", [".zarr", ".nc", ".csv"])
def test_each_block_is_computed_once_and_reopens(tmp_path, monkeypatch, suffix, batch_bytes):
    monkeypatch.setattr(blocks, "BATCH_BYTES_ON_THREADS", batch_bytes)
    dataset = result(tmp_path / "log")
    write_result(dataset, tmp_path / f"out{suffix}", overwrite=False)
    assert (tmp_path / "log").read_text() == "x" * 6
    assert names_in(tmp_path) == ["log", f"out{suffix}"]
    found = read_back(tmp_path / f"out{suffix}")
    for name, values in EXPECTED.items():
        np.testing.assert_array_equal(found[name], values)
        assert found[name].dtype.kind == values.dtype.kind
    if suffix == ".csv":
        np.testing.assert_array_equal(found["x"][3], dataset.x)
    else:
        assert found.coords.identical(dataset.coords)
        assert found.unit.attrs["grid_mapping"] == "spatial_ref"


def test_writing_from_a_cluster(tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=2, processes=False, **local):
        for suffix in (".zarr", ".nc", ".csv"):
            write_result(result(tmp_path / "log"), tmp_path / f"out{suffix}", overwrite=False)
            np.testing.assert_array_equal(read_back(tmp_path / f"out{suffix}")["unit"], UNIT)
    assert (tmp_path / "log").read_text() == "x" * 18


@pytest.mark.parametrize("transform", [TRANSFORM, rasterio.Affine(28, 10, 5e5, 10, -28, 4e6)])
def test_a_geotiff_lies_where_its_input_does(tmp_path, transform):
    write_result(result(transform=transform).transpose(), tmp_path / "out.tif", overwrite=False)
    with rasterio.open(tmp_path / "out.tif") as image:
        assert (image.crs, image.transform, image.descriptions) == (CRS, transform, (*EXPECTED,))
        for band, values in zip(image.read(masked=True), EXPECTED.values(), strict=True):
            np.testing.assert_array_equal(band.mask, UNIT < 0)
            np.testing.assert_array_equal(band.compressed(), values[UNIT >= 0])
    with rasterio.open(tmp_path / "out_cluster.tif") as image:
        assert (image.crs, image.transform, image.colorinterp[0].name) == (
            CRS,
            transform,
            "palette",
        )
        np.testing.assert_array_equal(
            image.read(1, masked=True).astype(int).filled(-1), EXPECTED["cluster"]
        )
        colours = [image.colormap(1)[label][:3] for label in range(3)]
    np.testing.assert_allclose(colours, 255 * Clusters(np.arange(3), list("abc")).colors)


def test_an_earlier_image_s_overviews_go_with_it(tmp_path):
    write_result(result(), tmp_path / "a.tif", overwrite=False)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(tmp_path / "a.tif", "r+") as image:
        image.build_overviews([2])
    assert (tmp_path / "a.tif.ovr").exists()
    write_result(result(), tmp_path / "a.tif", overwrite=True)
    with rasterio.open(tmp_path / "a.tif") as image:
        assert not image.overviews(1)


def test_a_cropped_scene_gets_its_own_transform(tmp_path):
    write_result(
        result().isel(y=slice(2, 3), x=slice(1, None, 2)), tmp_path / "a.tif", overwrite=False
    )
    with rasterio.open(tmp_path / "a.tif") as image:
        assert image.xy(0, 1) == pytest.approx((500_105.1, 3_999_925.7), abs=1e-6)
    with pytest.raises(DasksomError, match="evenly spaced"):
        write_result(result().isel(x=[0, 1, 5]), tmp_path / "b.tif", overwrite=False)


def test_text_and_ids_survive_a_csv(tmp_path):
    names = ["=1+1", "@x", "-5", 'é,"\n', "\t+cmd"]
    ids = [2**63 - 1 - row for row in range(5)]
    gappy = np.array([*ids[:4], np.nan], object)
    coords = {"sample": names, "=id": ("sample", ids), "gappy": ("sample", gappy)}
    table = xr.Dataset({"unit": ("sample", np.arange(5))}, coords)
    write_result(table, tmp_path / "a.csv", overwrite=False)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    assert columns == {
        "sample": ["'=1+1", "'@x", "-5", 'é,"\n', "'\t+cmd"],
        "'=id": [str(number) for number in ids],
        "gappy": [*map(str, ids[:4]), ""],
        "unit": list("01234"),
    }
    for name in ("a.zarr", "a.nc"):
        write_result(table, tmp_path / name, overwrite=False)
        found = read_back(tmp_path / name)
        assert (found["sample"].values.tolist(), found["=id"].values.tolist()) == (names, ids)


@pytest.mark.parametrize(("path", "message"), [("a.tif", "holds an image"), ("a.png", "must end")])
def test_impossible_formats_are_refused(path, message):
    with pytest.raises(DasksomError, match=message):
        check_result(path, Source(np.ones((2, 2)), ("sample", "band")))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5netcdf", None)
    with pytest.raises(DasksomError, match=r'pip install "\.\[netcdf\]"'):
        check_result("a.nc", Source(np.ones((2, 2)), ("sample", "band")))


def test_prototypes_as_a_table_and_a_library(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 3))
    coords = {"band": ("band", [400.5, 410, 420], {"units": "nm"}), "row": ("unit", [0, 0, 1, 1])}
    codebook = xr.DataArray(values, coords, ("unit", "band"))
    for name in ("a.csv", "a.sli"):
        write_prototypes(codebook, tmp_path / name, overwrite=False)
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table) == ["unit", "row", "400.5", "410.0", "420.0"]
    np.testing.assert_allclose(table.iloc[:, 2:], values, rtol=1e-12)
    library = spectral.io.envi.open(tmp_path / "a.hdr")
    np.testing.assert_array_equal(library.spectra, values)
    assert (library.bands.centers, library.names[3]) == ([400.5, 410, 420], "unit 3")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("in.zarr", "the input"),
        ("in.zarr/out.zarr", "the input"),
        ("link.zarr", "the input"),
        (".", "the input"),
        ("cube", "the input"),
        ("a.npy", "the input"),
        ("notes.zarr", "other files, such as notes.txt"),
        ("numbers.zarr", "other files"),
        ("folder.som", "not a regular file"),
        ("nowhere/a.som", "does not exist"),
    ],
)
def test_harmful_outputs_are_refused_even_with_overwrite(tmp_path, output, message):
    for name in (
        "in.zarr/zarr.json",
        "notes.zarr/zarr.json",
        "notes.zarr/notes.txt",
        "numbers.zarr/1",
        "folder.som/zarr.json",
        "cube.hdr",
        "cube",
        "a.npy",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link.zarr").symlink_to("in.zarr")
    inputs = [tmp_path / "in.zarr", tmp_path / "cube.hdr", tmp_path / "*.npy", np.ones(2)]
    with pytest.raises(DasksomError, match=message):
        check_output(tmp_path / output, inputs=inputs, overwrite=True)


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("name", ["a.zarr", "a.nc", "a.csv"])
def test_an_earlier_output_goes_only_when_asked_and_replaced(
    tmp_path, monkeypatch, name, can_exchange
):
    if not can_exchange:
        monkeypatch.setattr(atomic, "_exchange", lambda *_: False)
    write_result(result(), tmp_path / name, overwrite=False)
    with pytest.raises(DasksomError, match="--overwrite"):
        write_result(result(), tmp_path / name, overwrite=False)
    failing = result().copy()
    failing["qe"].data = failing.qe.data.map_blocks(lambda _: 1 / 0, meta=np.empty((0, 0)))
    with pytest.raises(ZeroDivisionError):
        write_result(failing, tmp_path / name, overwrite=True)
    np.testing.assert_array_equal(read_back(tmp_path / name)["unit"], UNIT)
    write_result(result()[["unit"]] + 1, tmp_path / name, overwrite=True)
    np.testing.assert_array_equal(read_back(tmp_path / name)["unit"], UNIT + 1)
    assert names_in(tmp_path) == [name]


def test_a_killed_run_leaves_only_a_hidden_draft_which_the_next_removes(tmp_path):
    path = tmp_path / "a.som"
    path.write_text("earlier")
    script = (
        "import os, sys; from dasksom.io.atomic import replacing_file\n"
        "with replacing_file(sys.argv[1]) as draft: draft.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_text() == "earlier"
    assert [name.endswith(".partial") for name in names_in(tmp_path)] == [True, False]
    with replacing_file(path) as draft:
        draft.write_text("later")
    assert (names_in(tmp_path), path.read_text()) == (["a.som"], "later")


def test_outputs_get_the_usual_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with replacing_folder(tmp_path / "a.zarr"):
        pass
    assert (tmp_path / "a.zarr").stat().st_mode == (tmp_path / "plain").stat().st_mode
