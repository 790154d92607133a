"""Fits from stores in every layout, from many scenes and from a bucket."""

import itertools
import logging
import os
import pickle
import shutil
import socket
import traceback
from contextlib import ExitStack
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import s3fs
import xarray as xr
import zarr
from distributed import Client
from jobs import (
    LoggedReader,
    after_each_pass,
    leave_for_a_cache,
    local_cluster,
    mixtures,
    write_store,
)
from moto.server import ThreadedMotoServer

import dasksom
from dasksom import SOM, DasksomError
from dasksom.engine import blocks
from dasksom.training.demand import Workload

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

CUBE = mixtures((30, 20, 24))
DIMS = ("y", "x", "band")
WAVELENGTHS = np.linspace(400, 860, 24)


def fit(X, checkpoint=None, **parameters):
    som = SOM(**{"grid": (4, 3), "epochs": 4, "progress": False} | parameters)
    return som.fit(X, checkpoint=checkpoint)


def assert_same_map(X, values, **parameters):
    som, expected = fit(X, **parameters), fit(values, **parameters)
    np.testing.assert_array_equal(np.ravel(som.predict(X)), np.ravel(expected.predict(values)))
    np.testing.assert_allclose(som.codebook_, expected.codebook_, rtol=1e-9, atol=1e-9)
    return som


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 2000)


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((10, 4), ((0, 5, 5), 4)), ((7, 4), (4, 2)), ((1000, 6), (97, 6)), ((1000, 6), (1000, 6))],
)
def test_any_dask_chunks(small_blocks, shape, chunks):
    values = mixtures(shape)
    assert_same_map(da.from_array(values, chunks), values)


def test_unknown_chunk_sizes_after_a_filter(small_blocks):
    values = mixtures((1000, 6))
    lazy, limit = da.from_array(values, (97, 6)), np.median(values[:, 0])
    assert_same_map(lazy[lazy[:, 0] > limit], values[values[:, 0] > limit])


@pytest.mark.parametrize(
    "options",
    [
        {"zarr_format": 2},
        {"zarr_format": 3},
        {"shards": (14, 18, 24)},
        {"zarr_format": 2, "order": "F"},
        {"serializer": zarr.codecs.BytesCodec(endian="big")},
    ],
    ids=["format 2", "format 3", "sharded", "Fortran order", "big-endian"],
)
def test_any_zarr_layout(small_blocks, tmp_path, options):
    assert_same_map(write_store(tmp_path / "cube.zarr", CUBE, (7, 9, 24), **options), CUBE)


def test_a_zipped_store_with_one_band_a_chunk(small_blocks, tmp_path):
    bands_first = np.moveaxis(CUBE, -1, 0)
    store = write_store(
        tmp_path / "a", bands_first, (1, 30, 20), dimension_names=("band", "y", "x")
    )
    assert_same_map(store, CUBE)
    assert_same_map(shutil.make_archive(store, "zip", store), CUBE)


@pytest.mark.parametrize("convert", [np.asfortranarray, lambda values: values.astype(">f4")])
def test_any_layout_in_memory(small_blocks, convert):
    assert_same_map(convert(CUBE), CUBE)


@pytest.mark.parametrize(
    ("chunks", "times"),
    [((64, 64, 16), 6), ((2, 2, 160), 6), ((256, 128, 160), 6), ((256, 128, 1), 1)],
    ids=["split spectra", "tiny chunks", "one chunk", "a band a chunk, staged"],
)
def test_no_chunk_is_decoded_twice_in_a_pass(tmp_path, monkeypatch, chunks, times):
    values = mixtures((16, 32, 160) if chunks[0] == 2 else (256, 128, 160))
    reader = LoggedReader(write_store(tmp_path / "cube.zarr", values, chunks), tmp_path / "log")
    monkeypatch.setattr(blocks, "MAX_COLUMN_BYTES", 2**24)
    leave_for_a_cache(monkeypatch, 0)
    with dask.config.set({"temporary-directory": tmp_path / "scratch"}):
        som = fit(reader.source())
    assert set(reader.decoded().values()) == {times}
    assert not list(tmp_path.glob("scratch/*"))
    np.testing.assert_array_equal(som.units_["count"], fit(values).units_["count"])


def test_the_scratch_copy_of_a_killed_job_is_removed_by_the_next(tmp_path, monkeypatch):
    folders = [tmp_path / f"dasksom-{socket.gethostname()}.{pid}.x" for pid in (os.getpid(), 2**30)]
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(blocks, "MAX_COLUMN_BYTES", 2**24)
    with dask.config.set({"temporary-directory": tmp_path}):
        fit(da.from_array(mixtures((256, 128, 160)), (256, 128, 8)), epochs=1)
    assert list(tmp_path.iterdir()) == folders[:1]


def test_true_zeros_in_a_store_whose_fill_value_is_zero(tmp_path):
    values = CUBE.copy()
    values[:, :, 3] = values[::2, :, 5] = 0
    store = write_store(tmp_path / "cube.zarr", values, (7, 9, 1), zarr_format=2, fill_value=0)
    assert not assert_same_map(store, values).codebook_[:, 3].any()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_packed_integers_with_no_data(tmp_path, zarr_format):
    values = CUBE.round().astype(float) / 4
    values[:4] = values[9, ::2, 7] = np.nan
    packing = {"dtype": "int16", "scale_factor": 0.25, "_FillValue": -9999, "chunks": (7, 9, 24)}
    scene = xr.DataArray(values, dims=DIMS, name="a")
    scene.to_zarr(tmp_path / "cube.zarr", encoding={"a": packing}, zarr_format=zarr_format)
    assert assert_same_map(tmp_path / "cube.zarr", values).n_skipped_ == 4 * 20


@pytest.mark.parametrize("shards", [None, (20, 20, 24)])
def test_chunks_that_were_never_written_are_skipped_and_counted(tmp_path, shards):
    path = tmp_path / "cube.zarr"
    store = zarr.create_array(
        path, shape=CUBE.shape, dtype="f4", chunks=(10, 10, 24), shards=shards
    )
    store[:10] = CUBE[:10]
    som = fit(path)
    assert (som.n_spectra_, som.n_skipped_) == (200, 400)
    np.testing.assert_allclose(som.codebook_, fit(CUBE[:10]).codebook_, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("scheduler", ["threads", "cluster"])
@pytest.mark.parametrize(
    ("harm", "message"),
    [(Path.unlink, "deleted"), (lambda chunk: os.truncate(chunk, 100), "truncated")],
    ids=["deleted", "truncated"],
)
def test_a_chunk_harmed_during_a_fit(tmp_path, monkeypatch, request, scheduler, harm, message):
    store = write_store(tmp_path / "cube.zarr", CUBE, (10, 20, 24))
    after_each_pass(monkeypatch, lambda n, _: n == 2 and harm(Path(store, "c/1/0/0")))
    monkeypatch.setattr(Workload, "n_passes", 1)  # so that no process caches the chunk
    som = SOM((4, 3), progress=False)
    with ExitStack() as stack:
        if scheduler == "cluster":
            stack.enter_context(Client(request.getfixturevalue("cluster")))
        with pytest.raises(DasksomError, match=f"chunk.* {message}"):
            som.fit(store)
    assert not hasattr(som, "codebook_")


@pytest.mark.parametrize("use", ["compute", "persist", "to_zarr"])
def test_all_variables_of_an_assignment_come_from_one_search(tmp_path, use):
    reader = LoggedReader(write_store(tmp_path / "cube.zarr", CUBE, (10, 20, 24)), tmp_path / "log")
    assigned = fit(CUBE).assign(reader.source())
    options = {"store": tmp_path / "units.zarr", "consolidated": False} if use == "to_zarr" else {}
    getattr(assigned, use)(**options)
    assert set(reader.decoded().values()) == {1}


def test_values_rewritten_during_a_fit(tmp_path, monkeypatch):
    store = write_store(tmp_path / "cube.zarr", CUBE, (10, 20, 4))

    def rewrite_a_channel(n_passes, _):
        if n_passes == 2:
            zarr.open_array(store)[..., 5] = CUBE[..., 5] + 1

    after_each_pass(monkeypatch, rewrite_a_channel)
    monkeypatch.setattr(Workload, "n_passes", 1)
    with pytest.raises(DasksomError, match="data changed"):
        SOM((4, 3), progress=False).fit(store)


def test_neither_a_checkpoint_nor_a_model_takes_the_place_of_a_store(tmp_path):
    store = write_store(tmp_path / "cube.zarr", CUBE, (10, 20, 24))
    for write in (lambda path: fit(store, checkpoint=path), fit(store).save):
        for path in (store, tmp_path):
            with pytest.raises(DasksomError, match=tmp_path.name):
                write(path)
    np.testing.assert_array_equal(zarr.load(store), CUBE)


def test_a_store_of_100_000_chunks_makes_a_graph_of_few_tasks(tmp_path):
    path = tmp_path / "archive.zarr"
    zarr.create_array(path, shape=(50_000, 40_000, 200), dtype="i2", chunks=(100, 200, 200))

    def stop_before_running(graph, key, **_):
        raise InterruptedError(len(graph))

    with dask.config.set(scheduler=stop_before_running), pytest.raises(InterruptedError) as stopped:
        SOM((64, 40)).fit(path)
    assert stopped.value.args[0] < 20_000


def write_scenes_of_different_sizes(folder, last_wavelengths):
    for name, values, wavelengths in [
        ("a", CUBE[:18], WAVELENGTHS),
        ("b", CUBE[18:].reshape(40, 6, 24), last_wavelengths),
    ]:
        order = np.argsort(np.argsort(wavelengths))
        scene = xr.DataArray(values[..., order], {"band": wavelengths}, DIMS, "reflectance")
        scene.to_zarr(folder / f"{name}.zarr")
    return [folder / "a.zarr", folder / "b.zarr"]


@pytest.mark.parametrize("wavelengths", [WAVELENGTHS, WAVELENGTHS[::-1]], ids=["same", "reversed"])
def test_a_list_or_a_glob_of_scenes_trains_one_map(tmp_path, wavelengths):
    paths, expected = write_scenes_of_different_sizes(tmp_path, wavelengths), fit(CUBE)
    for scenes in (paths, str(tmp_path / "*.zarr")):
        som = fit(scenes)
        units = som.predict(scenes)
        assert [own.shape for own in units] == [(18, 20), (40, 6)]
        np.testing.assert_array_equal(np.concatenate(units, None), expected.predict(CUBE).ravel())
        np.testing.assert_array_equal(som.codebook_["band"], WAVELENGTHS)


@pytest.mark.parametrize(
    "wavelengths", [WAVELENGTHS + 15, WAVELENGTHS[:-1]], ids=["shifted", "fewer"]
)
def test_a_scene_with_other_wavelengths_is_named(tmp_path, wavelengths):
    with pytest.raises(DasksomError, match=r"b\.zarr"):
        fit(write_scenes_of_different_sizes(tmp_path, wavelengths))


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1, env={"AWS_EC2_METADATA_DISABLED": "true"}) as cluster:
        yield cluster


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    bucket = s3fs.S3FileSystem(key="dummy-key-0815", secret="dummy-secret-4711", endpoint_url=url)
    bucket.mkdir("archive")
    bucket.put(write_store(tmp_path / "cube.zarr", CUBE, (10, 20, 24)), "archive/", recursive=True)
    yield bucket
    server.stop()


def test_a_fit_from_a_bucket_keeps_its_credentials_to_itself(
    bucket, cluster, tmp_path, capfd, caplog
):
    caplog.set_level(logging.INFO)
    cube = dasksom.open_spectra("s3://archive/cube.zarr", storage_options=bucket.storage_options)
    expected = fit(tmp_path / "cube.zarr").codebook_
    assert fit(cube).codebook_.equals(expected)
    with Client(cluster) as client:
        som = fit(cube, tmp_path / "checkpoint", progress=True)
        bucket.pipe("archive/cube.zarr/c/1/0/0", b"damaged")
        with pytest.raises(DasksomError, match="damaged") as failure:
            fit(cube)
        logs = client.get_worker_logs(), client.get_scheduler_logs()
    assert som.codebook_.equals(expected)

    som.save(tmp_path / "model")
    said = som, capfd.readouterr(), caplog.text, logs, traceback.format_exception(failure.value)
    kept = [pickle.dumps(som), str(som).encode(), repr(said).encode()]
    kept += [(tmp_path / name).read_bytes() for name in ("model", "checkpoint")]  # not compressed
    for secret, encoding in itertools.product(
        ["dummy-key", "dummy-secret"], ["utf-8", "utf-32-le"]
    ):
        assert not any(secret.encode(encoding) in content for content in kept)
