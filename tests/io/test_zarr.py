import pickle
import shutil
import tracemalloc

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec

from dasksom.core.errors import DasksomError
from dasksom.io import zarr_reader
from dasksom.io.opening import open_sources, open_spectra
from dasksom.io.regions import whole
from dasksom.io.request import Request

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

CUBE = np.random.default_rng(0).integers(1, 3000, (13, 10, 7)).astype("i2")
LAYOUTS = {
    "zstd": {},
    "raw": {"compressors": None},
    "blosc": {"compressors": [BloscCodec(cname="lz4"), Crc32cCodec()]},
    "gzip": {"compressors": GzipCodec()},
    "checksum": {"compressors": Crc32cCodec()},
    "big-endian": {"serializer": BytesCodec(endian="big")},
    "transposed": {"filters": [TransposeCodec(order=(2, 0, 1))]},
    "sharded": {"shards": (8, 6, 8)},
    "index-first": {"shards": {"shape": (8, 6, 4), "index_location": "start"}},
    "v2": {"zarr_format": 2, "compressors": numcodecs.Blosc()},
    "v2-fortran": {"zarr_format": 2, "order": "F", "dtype": ">i2"},
    "v2-filter": {"zarr_format": 2, "filters": [numcodecs.Delta("i2")]},
}


def create(path, layout="zstd", **settings):
    settings = {"dtype": "i2", "chunks": (4, 3, 4), **LAYOUTS[layout], **settings}
    return zarr.create_array(path, shape=CUBE.shape, **settings)


def stored(path, layout="zstd", **settings):
    create(path, layout, **settings)[:] = CUBE
    return path


def source_of(value, **request):
    (source,) = open_sources(value, Request(**request))
    return source


def regions(shape):
    ends = (st.lists(st.integers(0, n), min_size=2, max_size=2, unique=True) for n in shape)
    return st.tuples(*(pair.map(lambda both: slice(*sorted(both))) for pair in ends))


def scene():
    coords = {
        "wavelength": ("wavelength", np.linspace(400, 1000, 7), {"units": "nm"}),
        "y": np.arange(13) * -30.0,
        "x": np.arange(10) * 30.0,
    }
    return xr.DataArray(CUBE, coords, ("y", "x", "wavelength"), name="reflectance")


@pytest.mark.parametrize("band_dim", [0, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_region_of_any_layout(tmp_path, layout, band_dim):
    reader = source_of(stored(tmp_path / "a.zarr", layout), band_dim=band_dim).data
    reader, expected = pickle.loads(pickle.dumps(reader)), np.moveaxis(CUBE, band_dim, -1)

    @settings(max_examples=10, deadline=None, derandomize=True)
    @given(regions(expected.shape))
    def check(region):
        np.testing.assert_array_equal(reader.read(region), expected[region])
        assert reader.unwritten(region) is None

    check()


@pytest.mark.parametrize("layout", ["raw", "transposed"])
def test_a_huge_uncompressed_chunk_is_read_by_range(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(zarr_reader, "HUGE_CHUNK_BYTES", 100)
    path = stored(tmp_path / "a.zarr", layout, chunks=(9, 10, 7), compressors=None)
    reader, region = source_of(path).data, (slice(5, 12), slice(2, 9), slice(0, 7))
    assert reader.chunks == (1, 1, 1)
    np.testing.assert_array_equal(reader.read(region), CUBE[region])


def test_a_whole_chunk_is_decoded_without_a_copy(tmp_path):
    values = np.tile(np.arange(100, dtype="f4"), (10_000, 1))
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=values.shape)
    reader = source_of(tmp_path / "a.zarr").data
    tracemalloc.start()
    reader.read(whole(values.shape))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * values.nbytes


@pytest.mark.parametrize("layout", ["zstd", "sharded", "v2-filter"])
def test_spectra_that_were_never_written_are_flagged(tmp_path, layout):
    create(tmp_path / "a.zarr", layout)[:4, 3:6, :4] = CUBE[:4, 3:6, :4]
    expected = np.full(CUBE.shape, np.nan)
    expected[:4, 3:6] = np.where(np.arange(7) < 4, CUBE[:4, 3:6], 0)
    np.testing.assert_array_equal(open_spectra(tmp_path / "a.zarr"), expected)
    unwritten = source_of(tmp_path / "a.zarr", band_dim=0).data.unwritten(whole((10, 7, 13)))
    assert np.argwhere(~unwritten).tolist() == [[x, b] for x in (3, 4, 5) for b in range(4)]


@pytest.mark.parametrize("layout", ["zstd", "raw", "blosc", "gzip", "sharded", "v2", "v2-filter"])
@pytest.mark.parametrize("harm", ["truncated", "deleted", "invisible"])
def test_harm_to_a_store_in_use_is_an_error(tmp_path, layout, harm):
    path = stored(tmp_path / "a.zarr", layout)
    reader = source_of(path).data
    reader.read(whole(CUBE.shape))
    chunk = path / ("0.0.0" if layout.startswith("v2") else "c/0/0/0")
    if harm == "truncated":
        chunk.write_bytes(chunk.read_bytes()[:-10])
    elif harm == "deleted":
        chunk.unlink()
    else:
        path.rename(tmp_path / "elsewhere")
    words = {"truncated": "damaged|whole", "deleted": "was deleted", "invisible": "cannot be seen"}
    with pytest.raises(DasksomError, match=rf"a\.zarr.*({words[harm]})"):
        reader.read(whole(CUBE.shape))


def test_a_chunk_of_another_size_is_an_error(tmp_path):
    path = stored(tmp_path / "a.zarr")
    (path / "c/0/0/0").write_bytes(numcodecs.Zstd().encode(np.ones(5, "i2")))
    with pytest.raises(DasksomError, match="damaged"):
        open_spectra(path).compute()


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_packed_values_stay_as_stored(tmp_path, zarr_format, dtype):
    cube = (scene() / 4).where(scene() > 300).transpose("wavelength", ...)
    packing = {"reflectance": {"dtype": dtype, "scale_factor": 0.25, "_FillValue": -9}}
    cube.to_zarr(tmp_path / "a.zarr", zarr_format=zarr_format, encoding=packing)
    source = source_of(tmp_path / "a.zarr")
    assert (source.data.dtype, source.encoding.nodata) == (dtype, (-9,))
    xr.testing.assert_equal(open_spectra(tmp_path / "a.zarr"), cube.transpose(..., "wavelength"))
    assert source.band_labels.attrs == {"units": "nm"}


def test_a_format_2_fill_value_of_zero_is_a_measurement(tmp_path):
    cube = scene().where(scene() > 1000, 0)
    cube.to_zarr(tmp_path / "a.zarr", zarr_format=2, encoding={"reflectance": {"_FillValue": 0}})
    xr.testing.assert_equal(open_spectra(tmp_path / "a.zarr"), cube)


def test_stale_consolidated_metadata_is_ignored(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w").create_array("spectra", data=CUBE)
    zarr.consolidate_metadata(tmp_path / "a.zarr")
    zarr.open_array(tmp_path / "a.zarr/spectra").append(CUBE)
    assert open_spectra(tmp_path / "a.zarr").shape == (26, 10, 7)


@pytest.mark.parametrize("with_folder", [False, True])
def test_a_zipped_store(tmp_path, with_folder):
    scene().to_zarr(tmp_path / "a.zarr", encoding={"reflectance": {"chunks": (5, 5, 7)}})
    inside = (tmp_path, "a.zarr") if with_folder else (tmp_path / "a.zarr",)
    archive = shutil.make_archive(tmp_path / "a", "zip", *inside)
    xr.testing.assert_equal(pickle.loads(pickle.dumps(open_spectra(archive))), scene())


def test_groups_arrays_and_objects_bring_their_coordinates(tmp_path):
    latitude = (("y", "x"), np.arange(130.0).reshape(13, 10))
    cube = scene().assign_coords(lat=latitude, label=("y", list("abcdefghijklm")))
    path = tmp_path / "a.zarr"
    cube.to_dataset().assign(cloud=cube[..., 0].variable > 9).to_zarr(path, group="l2/vnir")
    array = path / "l2/vnir/reflectance"
    for value in (path, array, zarr.open_group(path), zarr.open_group(path)["l2/vnir/reflectance"]):
        xr.testing.assert_equal(open_spectra(value), cube)


def test_wavelengths_beside_a_bare_array_name_its_axis(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("data", data=np.moveaxis(CUBE, -1, 0))
    group.create_array("wavelength", data=np.linspace(1, 2, 7))
    cube = open_spectra(tmp_path / "a.zarr")
    np.testing.assert_array_equal(cube, CUBE)
    np.testing.assert_array_equal(cube.band, np.linspace(1, 2, 7))


def test_several_cubes_are_listed(tmp_path):
    xr.Dataset({"a": scene(), "b": scene() + 1}).to_zarr(tmp_path / "a.zarr")
    with pytest.raises(DasksomError, match=r"variable=.*a \(13 × 10 × 7\), b"):
        open_spectra(tmp_path / "a.zarr")
    np.testing.assert_array_equal(open_spectra(tmp_path / "a.zarr", variable="b"), CUBE + 1)


def test_a_relative_path_survives_another_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(stored(tmp_path / "a.zarr").parent)
    cubes = [open_spectra("a.zarr"), open_spectra(zarr.open_array("a.zarr"))]
    monkeypatch.chdir(tmp_path.parent)
    for cube in cubes:
        np.testing.assert_array_equal(cube, CUBE)


def test_an_array_in_memory():
    np.testing.assert_array_equal(open_spectra(zarr.array(CUBE, chunks=(5, 5, 5))), CUBE)


def test_a_missing_or_empty_store(tmp_path):
    with pytest.raises(DasksomError, match="does not exist"):
        open_spectra(tmp_path / "a.zarr")
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(DasksomError, match="holds no Zarr"):
        open_spectra(tmp_path / "a.zarr")
