import socket
from pathlib import Path

import numpy as np
import pytest

from dasksom.cli import computing, parsing

FIT = "fit scene.zarr -o new.som"
PREDICT = "predict map.som scene.zarr"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fitt", "fit"),
        ("fit scene.zarr", "-o map.som"),
        ("fit -o new.som", "INPUT"),
        ("fit absent.zarr -o new.som", "absent.zarr"),
        ("fit absent.zarr -o map.som", "--overwrite"),
        ("fit scene.zarr -o absent/new.som", "does not exist"),
        ("fit scene.zarr -o scene.zarr/new.som", "input"),
        ("fit table.csv -o table.csv --overwrite", "input"),
        ("fit scene.zarr --mask table.csv -o table.csv --overwrite", "input"),
        (f"{FIT} --checkpoint new.som", "new.som"),
        (f"{FIT} --checkpoint table.csv", "not a dasksom checkpoint"),
        (f"{FIT} --grid 4", "64x40"),
        (f"{FIT} --grid 100000x100000", "memory"),
        (f"{FIT} --epochs many", "--epochs"),
        (f"{FIT} --radius wide", "radius"),
        (f"{FIT} --sample some", "sample"),
        (f"{FIT} --init pcb", "--init"),
        (f"{FIT} --preprocess smooth", "smooth"),
        (f"{FIT} --bands 5:6", "matches none"),
        (f"{FIT} --mask cloudy", "cloudy"),
        (f"{FIT} --mask clear --mask clear", "2 times"),
        (f"{FIT} --nodata none", "nodata"),
        (f"{FIT} --memory lots", "2GB"),
        (f"{FIT} --threads 0", "--threads"),
        (f"{FIT} --layer a=table.csv", "either"),
        (f"{FIT} --scheduler=", "empty"),
        (f"{FIT} --scheduler a --scheduler-file b", "not both"),
        (f"{FIT} --device gpu", "--device"),
        (PREDICT, "--output"),
        (f"{PREDICT} -o u.xyz", ".zarr"),
        (f"{PREDICT} -o scene.zarr --overwrite", "input"),
        (f"{PREDICT} -o u.zarr --clusters many", "--clusters"),
        (f"{PREDICT} -o u.zarr --clusters 500", "500"),
        (f"{PREDICT} scene.zarr -o u.zarr", "Several"),
        (f"{PREDICT} narrow.npy -o u.zarr", "3 channels"),
        ("predict map.som table.csv -o u.tif", "image"),
        ("predict table.csv scene.zarr -o u.zarr", "not a dasksom model"),
        ("stability map.som scene.zarr --runs 1", "--runs"),
        ("stability map.som scene.zarr --checkpoint map.som", "input"),
        ("stability map.som scene.zarr -o s.txt", ".zarr"),
        ("plot map.som pie -o p.png", "umatrix"),
        ("plot map.som counts -o p.doc", ".png"),
        ("plot map.som image -o p.png", "INPUT"),
        ("plot map.som counts scene.zarr -o p.png", "no INPUT"),
        ("plot map.som counts --units 1 -o p.png", "no --units"),
        ("plot map.som image table.csv -o p.png", "two leading"),
        ("report map.som -o r.pdf", ".html"),
        ("export map.som -o p.zip", ".csv"),
        ("convert table.csv -o t.csv", ".zarr"),
        ("convert scene.zarr -o scene.zarr --overwrite", "input"),
        ("info absent.som", "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(shell, som, table, line, said):
    np.save("narrow", np.eye(3))
    assert said in shell.refused(line)


def test_a_scheduler_that_cannot_be_reached_is_named(shell, scene, monkeypatch):
    monkeypatch.setattr(computing, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # bound, but not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"can be reached at {address}" in shell.refused(f"{FIT} --scheduler {address}")
    assert "absent.json" in shell.refused(f"{FIT} --scheduler-file absent.json")


def test_text_is_neither_markup_nor_an_escape(shell, som, table):
    name = "[/red]\x1b[2J"
    table.assign(name=name).rename(columns={"site": name}).to_csv("odd.csv", index=False)
    outputs = [
        shell.ok("info odd.csv").out,
        shell.ok("predict map.som odd.csv -o u.csv --worst 1").out,
        shell.refused("info", name),
        shell.refused("info odd.csv", name),
    ]
    for text in outputs:
        assert "\x1b" not in text
        assert r"[/red]\x1b[2J" in text


@pytest.mark.parametrize(
    "line",
    [
        "info table.csv --storage-option hunter2",
        "info table.csv memory://me:hunter2@bucket/a.npy?sig=hunter2",
        "info memory://me:hunter2@bucket/a.npy --storage-option secret=hunter2",
        "predict map.som table.csv -o memory://me:hunter2@bucket/u.csv",
    ],
)
def test_no_credential_is_printed(shell, som, table, line):
    assert "hunter2" not in shell.refused(line)


def test_a_bucket_is_read_with_its_options_and_they_are_kept_nowhere(shell, scene, monkeypatch):
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = moto.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"key": "1234", "secret": "hunter2", "endpoint_url": url}
        bucket = s3fs.S3FileSystem(**options)
        bucket.mkdir("typed")
        bucket.put("scene.zarr", "typed/scene.zarr", recursive=True)
        given = " ".join(f"--storage-option {key}={value}" for key, value in options.items())
        remote = f"s3://typed/*.zarr --mask clear {given}"
        printed = [
            shell.ok(f"fit {remote} -o map.som --epochs 2"),
            shell.ok(f"predict map.som {remote} -o u.csv --worst 1 --json"),
        ]
    finally:
        server.stop()
    assert f'"n_spectra": {scene["clear"].values.ravel()[1:].sum()},' in printed[1].out
    assert "hunter2" not in str(printed)
    assert b"hunter2" not in Path("map.som").read_bytes() + Path("u_scene.csv").read_bytes()


def test_storage_options_have_their_types():
    texts = ["anon=True", "key=1234", "secret=a=b", "block_size=5", 'client_kwargs={"a": 1}']
    assert parsing.storage_options(texts) == {
        "anon": True,
        "key": "1234",
        "secret": "a=b",
        "block_size": 5,
        "client_kwargs": {"a": 1},
    }


@pytest.mark.parametrize(
    "command",
    ["", "demo", "info", "fit", "predict", "stability", "plot", "report", "export", "convert"],
)
def test_help_cuts_no_option_short(shell, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    text = shell.ok(f"{command} --help").out
    assert "Usage" in text
    assert "…" not in text


def test_every_real_file_trains_and_predicts_with_no_option(shell, real_data):
    suffixes = (".hdr", ".tif", ".h5", ".fits", ".zspy", ".csv", ".txt", ".xlsx")
    paths = [p for p in (real_data / "files").glob("*/*") if p.suffix in suffixes]
    paths.remove(real_data / "files/envi/library_berlin.csv")  # describes the library
    for path in paths:
        n_rows = shell.json("info", path)["n_spectra"]
        trained = shell.json("fit --epochs 2 -o map.som --overwrite", path)
        placed = shell.json("predict map.som -o u.csv --overwrite --worst 2", path)
        assert trained["n_spectra"] + trained["n_skipped"] == n_rows, path
        assert (placed["n_spectra"], placed["n_novel"]) == (
            trained["n_spectra"],
            trained["n_novel"],
        )
    assert Path("u.csv").exists()
