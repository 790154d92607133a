import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from dasksom.core.errors import DasksomError
from dasksom.io import arrays
from dasksom.io.aligning import open_aligned
from dasksom.io.opening import is_scene_list, open_sources, open_spectra, scenes_of
from dasksom.io.raw import RawReader
from dasksom.io.regions import read_region, whole
from dasksom.io.request import Request
from dasksom.io.source import Reader

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

CUBE = np.random.default_rng(0).normal(size=(6, 6, 5)).astype("f4")
SCENE = xr.DataArray(CUBE, {"y": np.arange(6.0), "x": np.arange(6.0)}, ("y", "x", "band"))


def source_of(value, **request):
    (source,) = open_sources(value, Request(**request))
    return source


def aligned(value, source, per_channel=False):
    data = open_aligned(value, source, per_channel=per_channel, what="mask", request=Request()).data
    return read_region(data, whole(data.shape))


@pytest.fixture
def npy(tmp_path):
    np.save(tmp_path / "cube.npy", CUBE)
    return tmp_path / "cube.npy"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_raw_regions_in_any_axis_order(tmp_path_factory, data):
    shape = data.draw(npst.array_shapes(max_dims=4, max_side=9))
    axes = data.draw(st.permutations(range(len(shape))))
    values = np.arange(np.prod(shape), dtype=">u2").reshape(shape)
    path = tmp_path_factory.getbasetemp() / "raw.bin"
    path.write_bytes(b"abc" + values.tobytes())
    ends = (st.lists(st.integers(0, shape[axis]), min_size=2, max_size=2) for axis in axes)
    region = tuple(slice(*sorted(data.draw(pair))) for pair in ends)
    reader = RawReader(str(path), shape, ">u2", offset=3, axes=axes)
    np.testing.assert_array_equal(reader.read(region), values.transpose(axes)[region])


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_files(tmp_path, order):
    np.save(tmp_path / "a.npy", np.moveaxis(CUBE, -1, 0).astype(">f4", order=order))
    np.testing.assert_array_equal(open_spectra(tmp_path / "a.npy", band_dim=0), CUBE)


def test_a_truncated_file_is_refused_before_and_while_reading(npy):
    cube = open_spectra(npy)
    npy.write_bytes(npy.read_bytes()[:-4])
    for attempt in (cube.compute, lambda: open_spectra(npy)):
        with pytest.raises(DasksomError, match=r"cube\.npy.*truncated"):
            attempt()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(npst.basic_indices(CUBE.shape))
def test_the_lazy_array_is_indexed_like_numpy(key):
    np.testing.assert_array_equal(open_spectra(CUBE).data[key].compute(), CUBE[key])


def test_data_in_memory_is_not_copied():
    frame = pd.DataFrame(CUBE[0], columns=[400.0, 410, 420, 430, 440], copy=False)
    for value in (CUBE, SCENE.transpose("band", ...), SCENE.to_dataset(name="a"), frame):
        assert np.shares_memory(source_of(value).data, CUBE)
    assert np.shares_memory(source_of(frame.assign(name="a")).data, CUBE)


def test_a_memmap_is_read_as_a_file_where_that_gives_the_same(npy, monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_MEMMAP_BYTES", 0)
    mapped, edited = np.load(npy, mmap_mode="r"), np.load(npy, mmap_mode="c")
    edited[0] = 7
    for value, is_file in [(mapped[2:], 1), (mapped.T, 1), (mapped[:, ::2], 0), (edited, 0)]:
        assert isinstance(source_of(value).data, Reader) == is_file
        np.testing.assert_array_equal(open_spectra(value), value)
    npy.unlink()
    np.save(npy, CUBE + 1)
    np.testing.assert_array_equal(open_spectra(mapped), CUBE)


def test_masked_values_and_nodata_become_nan():
    masked = np.ma.masked_equal([[1, 2, 3], [4, 5, 6]], 2)
    for value in (masked, da.from_array(masked, 1)):
        cube = open_spectra(value, nodata=[4, 6])
        np.testing.assert_array_equal(cube, [[1, np.nan, 3], [np.nan, 5, np.nan]])


def test_unknown_chunk_sizes():
    rows = da.from_array(CUBE[0], (2, 3))
    positive = rows[rows[:, 0] > 0]
    np.testing.assert_array_equal(open_spectra(positive), CUBE[0][CUBE[0, :, 0] > 0])
    assert np.isnan(positive.shape[0])


def test_undecoded_attributes_apply():
    attrs = {"_FillValue": -1, "scale_factor": 0.5, "add_offset": 1}
    packed = xr.DataArray([[-1, 2], [4, 6]], dims=("sample", "band"), attrs=attrs)
    np.testing.assert_array_equal(open_spectra(packed), [[np.nan, 2], [3, 4]])


def test_a_data_array_stays_in_its_file(tmp_path):
    SCENE.transpose("band", ...).to_dataset(name="a").to_zarr(tmp_path / "a.zarr")
    dataset = xr.open_zarr(tmp_path / "a.zarr", chunks=None)
    assert isinstance(source_of(dataset).data, Reader)
    xr.testing.assert_equal(open_spectra(dataset), SCENE)


def test_an_untouched_lazy_array_gives_its_reader_back(npy):
    cube = open_spectra(npy, nodata=3).assign_coords(band=np.arange(5.0))
    for same in (cube, cube.copy(), pickle.loads(pickle.dumps(cube))):
        source = source_of(same)
        assert (type(source.data), source.encoding.nodata) == (RawReader, (3,))
        assert source.band_labels.values.tolist() == [0, 1, 2, 3, 4]
    edited, doubled = cube.copy(), cube.copy()
    edited[0, 0] = 1
    doubled *= 2
    for changed in (
        edited,
        doubled,
        cube + 1,
        cube[::-1],
        cube.transpose("x", ...),
        cube.persist(),
    ):
        assert isinstance(source_of(changed).data, da.Array)
        np.testing.assert_array_equal(open_spectra(changed), changed)


@pytest.mark.parametrize("name", ["bands", "Wavelength", "Raman shift", "energy_keV", "nBands"])
def test_the_spectral_dimension_is_found_by_name(name):
    assert source_of(xr.DataArray(CUBE, dims=(name, "y", "x"))).dims == ("y", "x", name)


def test_unclear_dimensions_are_listed():
    cube = xr.DataArray(CUBE, dims=("a", "b", "c"))
    for band_dim in (None, "d", 3):
        with pytest.raises(DasksomError, match="a, b, c"):
            open_spectra(cube, band_dim=band_dim)
    assert open_spectra(cube, band_dim="b").dims == ("a", "c", "b")


def test_wavelengths_replace_band_numbers():
    cube = SCENE.assign_coords(band=range(5), wavelength=("band", np.linspace(1, 2, 5)))
    np.testing.assert_array_equal(source_of(cube).band_labels, np.linspace(1, 2, 5))


def test_a_frame_with_wavelengths_keeps_other_columns_aside():
    ids = pd.array([2**62 + 1, None], "Int64")
    columns = {"id": ids, "400": [1, 2], "410": pd.array([3, None], "Int8"), 420: [5.0, 6]}
    cube = open_spectra(pd.DataFrame({**columns, "fat": [0.1, 0.2]}, index=["a", "b"]))
    np.testing.assert_array_equal(cube, [[1, 3, 5], [2, np.nan, 6]])
    assert cube.band.values.tolist() == [400, 410, 420]
    assert cube.sample.values.tolist() == ["a", "b"]
    assert (cube.id.values[0], cube.fat.values[1]) == (2**62 + 1, 0.2)


def test_a_frame_of_named_variables():
    frame = pd.DataFrame({"a": [1, 2], "kind": ["u", "v"], "b": [3.0, 4], "age": [5, 6]})
    cube = open_spectra(frame, side_columns=["age"])
    assert cube.band.values.tolist() == ["a", "b"]
    assert set(cube.coords) == {"band", "kind", "age"}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (np.ones((0, 3)), "0 sample"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required."),
        (np.ones((3, 3), complex), "Complex data not supported"),
        (scipy.sparse.eye(3), "sparse"),
        ([[1, 2], [3]], "differ in length"),
        ([["a", "b"]], "spectra are numbers"),
        (np.array([[1, {}]]), "argument must be .* string.* number"),
        (pd.DataFrame({400: [1, "oops"], 410: [1, 2]}), "400.*'oops' in row 1"),
        ("no-such-file.xyz", "does not exist"),
        (None, "0D"),
    ],
)
def test_what_is_not_spectra_is_refused(value, message):
    with pytest.raises(DasksomError, match=message):
        source_of(value)


def test_tables_of_python_numbers():
    for value in ([[1, 2], [3, None]], [np.array([1, 2]), np.array([3, np.nan])]):
        assert not is_scene_list(value)
        np.testing.assert_array_equal(open_spectra(value), [[1, 2], [3, np.nan]])


def test_lists_and_globs_are_scenes(npy):
    np.save(npy.with_name("b[1].npy"), CUBE[:2])
    assert not is_scene_list(npy.with_name("b[1].npy"))
    for value in (npy.with_name("*.npy"), [CUBE[:2], npy]):
        assert is_scene_list(value)
        assert [s.leading_shape for s in open_sources(value, Request())] == [(2, 6), (6, 6)]
    with pytest.raises(DasksomError, match="No file matches"):
        open_sources(npy.with_name("*.tif"), Request())


def test_aligned_values_of_every_kind(tmp_path):
    mask = SCENE[..., 0] > 0
    dataset = xr.Dataset({"cube": SCENE, "clear": mask.T})
    dataset.to_zarr(tmp_path / "a.zarr")
    np.save(tmp_path / "mask.npy", mask.values[..., None])
    for source in (source_of(tmp_path / "a.zarr"), source_of(dataset)):
        for value in (mask.values, mask.T, mask.chunk(2), "clear", tmp_path / "mask.npy"):
            np.testing.assert_array_equal(aligned(value, source), mask)


def test_labels_stay_text():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4], "kind": pd.Categorical(["u", "v"])})
    for value in ("kind", frame.kind, frame[["kind"]], ["u", "v"]):
        assert aligned(value, source_of(frame)).tolist() == ["u", "v"]


def test_ivar_is_laid_out_like_the_spectra():
    cubic = SCENE[:5, :5]
    first = cubic.transpose("band", ...)
    for source in (source_of(first), source_of(first.values, band_dim=0)):
        for value in (first.values, first, cubic):
            np.testing.assert_array_equal(aligned(value, source, per_channel=True), cubic)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ones(36), r"shape \(36,\).*needs \(6, 6\)"),
        (SCENE[::-1, :, 0], "'y' coordinate"),
        (xr.DataArray(np.ones((6, 6)), dims=("x", "time")), "dimensions"),
        ("cloud", "no file, and no side column"),
        (2.0, "must be an array"),
    ],
)
def test_misaligned_values_are_refused(value, message):
    with pytest.raises(DasksomError, match=f"mask.*{message}"):
        aligned(value, source_of(SCENE))


def test_a_glob_lists_an_envi_pair_once_and_keeps_its_namesakes(tmp_path):
    scenes = ["A.HDR", "b.hdr", "b.tif", "c.bil.hdr", "d.hdr"]
    for name in (*scenes, "A.IMG", "b", "c.bil", "d.sli"):
        (tmp_path / name).touch()
    assert scenes_of(tmp_path / "*", Request()) == [str(tmp_path / name) for name in scenes]
