import itertools
import tracemalloc
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io import convert as converting
from dasksom.io import staging
from dasksom.io.convert import convert
from dasksom.io.opening import open_sources, open_spectra
from dasksom.io.regions import whole
from dasksom.io.request import Request
from dasksom.io.source import Reader, Source
from dasksom.io.staging import stage

CUBE = np.random.default_rng(0).integers(1, 3000, (13, 10, 7)).astype("i2")
AMPLE = 2**40


class CountingReader(Reader):
    def __init__(self, values, chunks):
        self.values, self.chunks, self.decoded = values, chunks, Counter()
        self.shape, self.dtype = values.shape, values.dtype

    def read(self, region):
        pairs = zip(region, self.chunks, strict=True)
        indices = [{i // size for i in range(part.start, part.stop)} for part, size in pairs]
        self.decoded.update(list(itertools.product(*indices)))
        return self.values[region].copy()


def source_of(value, **request):
    (source,) = open_sources(value, Request(**request))
    return source


@pytest.fixture(autouse=True)
def small_units(monkeypatch):
    monkeypatch.setattr(staging, "READ_BYTES", 64)
    monkeypatch.setattr(converting, "CHUNK_BYTES", 300)


@pytest.mark.parametrize("block", [(1, 3), (4, 10), (13, 10)])
@pytest.mark.parametrize("chunks", [(13, 10, 1), (4, 3, 2), (13, 10, 7), (1, 1, 1)])
def test_each_chunk_is_decoded_once(tmp_path, chunks, block):
    reader = CountingReader(CUBE.astype(">i2"), chunks)
    staged = stage(reader, block, tmp_path, threads=2)
    np.testing.assert_array_equal(staged.read(whole(CUBE.shape)), CUBE)
    assert set(reader.decoded.values()) == {1}
    assert staged.dtype == np.int16


def test_staging_holds_a_few_chunks(tmp_path):
    reader = CountingReader(np.ones((200, 200, 60), "f4"), (200, 200, 1))
    tracemalloc.start()
    stage(reader, (4, 200), tmp_path, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < reader.values.nbytes / 8


def test_dask_arrays_on_threads_and_on_a_cluster(tmp_path):
    lazy = da.ma.masked_less(da.from_array(CUBE, ((5, 0, 8), 4, 2)), 500)
    staged = [stage(lazy, (2, 10), tmp_path, threads=2)]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=1, processes=False, **local):
        staged.append(stage(lazy.persist(), (2, 10), tmp_path, threads=2))
    for reader in staged:
        np.testing.assert_array_equal(
            reader.read(whole(CUBE.shape)), np.where(CUBE < 500, np.nan, CUBE)
        )


def test_unwritten_spectra_stay_so(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_array(path, shape=CUBE.shape, chunks=(7, 10, 1), dtype="f4")[:7] = CUBE[:7]
    staged = stage(source_of(path).data, (2, 10), tmp_path, threads=2)
    assert staged.unwritten(whole(CUBE.shape)).all(axis=1).tolist() == [False] * 7 + [True] * 6
    convert(source_of(path), tmp_path / "b.zarr", overwrite=False, memory=AMPLE)
    np.testing.assert_array_equal(open_spectra(tmp_path / "b.zarr"), open_spectra(path))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0.5, (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0)])
@pytest.mark.parametrize("chunks", [(13, 10, 1), (2, 5, 7)])
def test_convert_keeps_all_that_is_known(tmp_path, chunks, scale):
    coords = {
        "depth": ("depth", np.linspace(400, 700, 7), {"units": "nm"}),
        "bad_band": ("depth", np.arange(7) == 2),
        "y": np.arange(13.0),
        "lat": (("y", "x"), da.arange(130.0).reshape(13, 10).rechunk(((4, 9), 10))),
        "spatial_ref": ((), 0, {"crs_wkt": "LOCAL_CS[]", "GeoTransform": "0 1 0 0 0 1"}),
    }
    encoding = Encoding((int(CUBE[0, 0, 0]),), scale, 1.0)
    source = Source(
        CountingReader(CUBE, chunks), ("y", "x", "depth"), encoding, xr.Coordinates(coords)
    )
    convert(source, tmp_path / "a.zarr", overwrite=False, memory=AMPLE)
    again = source_of(tmp_path / "a.zarr")
    assert (again.dims, again.encoding, again.data.chunks) == (source.dims, encoding, (2, 10, 7))
    assert again.coords.identical(source.coords)
    np.testing.assert_array_equal(again.data.read(whole(CUBE.shape)), CUBE)
    if scale == 0.5:
        expected = np.where(CUBE[0, 0, 0] == CUBE, np.nan, CUBE / 2 + 1)
        np.testing.assert_array_equal(xr.open_zarr(tmp_path / "a.zarr").spectra, expected)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


def test_convert_keeps_side_columns_and_masks(tmp_path):
    frame = pd.DataFrame({"a": [0, 0], "b": [0, 0], "site (a/b)": ["é", None]}, ["u", "v"])
    convert(source_of(frame), tmp_path / "a.zarr", overwrite=False, memory=AMPLE)
    table = open_spectra(tmp_path / "a.zarr")
    assert table.values.tolist() == [[0, 0], [0, 0]]
    labels = {name: coord.values.tolist() for name, coord in table.coords.items()}
    assert labels == {"band": ["a", "b"], "sample": ["u", "v"], "site_(a_b)": ["é", ""]}
    masked = np.ma.masked_less(CUBE, 500)
    convert(source_of(masked), tmp_path / "a.zarr", overwrite=True, memory=AMPLE)
    np.testing.assert_array_equal(
        open_spectra(tmp_path / "a.zarr"), np.where(masked.mask, np.nan, CUBE)
    )


def test_a_flipped_bit_in_a_converted_store_is_found(tmp_path):
    convert(source_of(CUBE), tmp_path / "a.zarr", overwrite=False, memory=AMPLE)
    chunk = tmp_path / "a.zarr/spectra/c/0/0/0"
    content = bytearray(chunk.read_bytes())
    content[50] ^= 1
    chunk.write_bytes(content)
    with pytest.raises(DasksomError, match="damaged"):
        open_spectra(tmp_path / "a.zarr").compute()


def test_a_chunk_beyond_the_budget_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**8, 100), chunks=(10**8, 100), dtype="f4")
    with pytest.raises(DasksomError, match=r"40,000.0 MB.*--memory 1\d{5}MB"):
        convert(source_of(tmp_path / "a.zarr"), tmp_path / "b.zarr", overwrite=False, memory=10**10)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


def test_a_mask_that_dask_does_not_know_of_is_kept(tmp_path):
    def unannounced(values):
        lazy = da.from_array(values, (13, 10, 1))
        return lazy.map_blocks(np.ma.masked_less, 500, meta=values[:0, :0, :0])

    staged = stage(unannounced(CUBE).astype(float), (2, 10), tmp_path, threads=2)
    expected = np.where(CUBE < 500, np.nan, CUBE)
    np.testing.assert_array_equal(staged.read(whole(CUBE.shape)), expected)
    with pytest.raises(DasksomError, match="masked int16"):
        stage(unannounced(CUBE), (2, 10), tmp_path, threads=2)
