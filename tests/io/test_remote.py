import functools
import pickle
import shutil
import threading
import traceback
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import s3fs
import xarray as xr
from moto.server import ThreadedMotoServer

from dasksom import SOM, load
from dasksom.cli import main
from dasksom.core.errors import DasksomError
from dasksom.io.opening import open_sources, open_spectra
from dasksom.io.request import Request

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

SECRET = "dummy-secret-4711"
CUBE = np.random.default_rng(0).normal(size=(6, 8, 5))
SCENE = xr.DataArray(CUBE, {"band": np.linspace(1, 2, 5)}, ("y", "x", "band"), name="a")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    SCENE.to_zarr(folder / "plain.zarr", encoding={"a": {"chunks": (3, 4, 5)}})
    SCENE.to_zarr(
        folder / "sharded.zarr", encoding={"a": {"chunks": (1, 2, 5), "shards": (3, 8, 5)}}
    )
    shutil.make_archive(folder / "zipped", "zip", folder / "plain.zarr")
    np.save(folder / "cube.npy", CUBE)
    SOM((3, 2), epochs=2).fit(SCENE).save(folder / "map.som")
    return folder


@pytest.fixture(scope="module")
def options(folder):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server.start()
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"key": "dummy", "secret": SECRET, "endpoint_url": url}
        bucket = s3fs.S3FileSystem(**options)
        bucket.mkdir("scenes")
        bucket.put(f"{folder}/", "scenes", recursive=True)
        yield options
        server.stop()


@pytest.fixture(scope="module")
def web_host(folder):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["plain.zarr", "sharded.zarr", "zipped.zip", "cube.npy"])
def test_stores_in_a_bucket(options, name):
    cube = open_spectra(f"s3://scenes/{name}", storage_options=options)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cube)), CUBE)
    request = Request(storage_options=options)
    assert SECRET not in repr((cube, request, open_sources(f"s3://scenes/{name}", request)))


def test_a_glob_in_a_bucket(options):
    sources = open_sources("s3://scenes/*.zarr", Request(storage_options=options))
    assert [source.name for source in sources] == [
        "s3://scenes/plain.zarr",
        "s3://scenes/sharded.zarr",
    ]


@pytest.mark.parametrize("url", ["s3://scenes/none.zarr", "s3://none/a.zarr", "s3://scenes/a.npy"])
def test_what_a_bucket_lacks(options, url):
    with pytest.raises(DasksomError, match=f"{url} does not exist"):
        open_spectra(url, storage_options=options)


@pytest.mark.parametrize(
    "url", ["http://me:{secret}@{host}/{name}", "http://{host}/{name}?sig={secret}"]
)
def test_a_web_server_and_the_credentials_in_its_urls(web_host, url):
    address = functools.partial(url.format, secret=SECRET, host=web_host)
    (source,) = open_sources(address(name="plain.zarr"), Request())
    assert source.name == f"http://{web_host}/plain.zarr"
    assert SECRET not in repr(source)
    xr.testing.assert_equal(open_spectra(address(name="plain.zarr")), SCENE)
    for name in ("none.zarr", "none.npy", "none"):
        with pytest.raises(DasksomError, match=name) as caught:
            open_spectra(address(name=name))
        assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_model_in_a_bucket(options, folder):
    found = load("s3://scenes/map.som", storage_options=options)
    xr.testing.assert_equal(found.codebook_, load(folder / "map.som").codebook_)


@pytest.mark.parametrize(
    "line",
    [
        "info s3://scenes/map.som",
        "export s3://scenes/map.som -o out.csv",
        "plot s3://scenes/map.som counts -o out.png",
        "report s3://scenes/map.som -o out.html",
        "predict s3://scenes/map.som s3://scenes/plain.zarr -o out.csv",
        "stability s3://scenes/map.som {folder}/plain.zarr --runs 2",
        "fit {folder}/plain.zarr --init s3://scenes/map.som --epochs 1 -o out.som",
        "predict http://{host}/map.som s3://scenes/plain.zarr -o out.csv",  # which takes no keys
    ],
)
def test_storage_options_reach_a_model(options, folder, web_host, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{web_host}")  # should the options be lost
    given = [f"--storage-option={key}={value}" for key, value in options.items()]
    assert (
        main([*(word.format(folder=folder, host=web_host) for word in line.split()), *given]) == 0
    )
