"""What only real processes show: imports, signals, terminals and clusters."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import LocalCluster

import dasksom

PROGRAM = [sys.executable, "-m", "dasksom"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "the command ended too soon"
        time.sleep(0.002)


def test_help_loads_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "dasksom", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "matplotlib", "dask", "sklearn", "xarray"}


@posix_only
@pytest.mark.parametrize(
    ("number", "line", "checkpoint"),
    [
        (signal.SIGTERM, "fit scene.zarr -o new.som --grid 4x3 --epochs 300", "new.som.checkpoint"),
        (
            signal.SIGINT,
            "stability long.som scene.zarr --runs 2 --random-state 0 --checkpoint c",
            "c",
        ),
    ],
)
def test_a_stopped_job_resumes_to_the_same_bits(shell, scene, number, line, checkpoint):
    shell.ok("fit scene.zarr -o long.som --grid 4x3 --epochs 300")
    with subprocess.Popen([*PROGRAM, *line.split()], stderr=subprocess.PIPE, text=True) as process:
        wait_for(Path(checkpoint).exists, process)
        process.send_signal(number)
        err = process.communicate()[1]
    assert process.returncode == 128 + number
    assert err.endswith(f"Repeat the same command to resume from {checkpoint}.\n")
    assert "Traceback" not in err
    assert not Path("new.som").exists()

    resumed = shell.ok(f"{line} --json")
    assert "Resuming" in resumed.err
    assert not Path(checkpoint).exists()
    if line.startswith("fit"):
        assert Path("new.som").read_bytes() == Path("long.som").read_bytes()
    else:
        assert resumed.out == shell.ok(f"{line} --json").out


@posix_only
def test_a_killed_predict_spares_the_earlier_output(shell, som):
    shell.ok("predict map.som scene.zarr -o u.csv")
    earlier = Path("u.csv").read_bytes()
    np.save("big", np.random.default_rng(0).random((300_000, 24), np.float32))
    line = "predict map.som big.npy -o u.csv --overwrite"
    with subprocess.Popen([*PROGRAM, *line.split()]) as process:
        wait_for(lambda: any(path.stat().st_size for path in Path().glob(".*/*.csv")), process)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert Path("u.csv").read_bytes() == earlier
    kept = ["big.npy", "map.som", "scene.zarr", "u.csv"]
    assert sorted(path.name for path in Path().glob("[!.]*")) == kept
    shell.ok("predict map.som scene.zarr -o u.csv --overwrite")
    assert sorted(path.name for path in Path().iterdir()) == kept


def test_a_terminal_gets_a_bar_in_place_of_lines(shell, scene, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    err = shell.ok("fit scene.zarr -o map.som --grid 4x3 --epochs 3").err
    assert "%" in err
    assert " left\nepoch" not in err


def test_commands_run_on_a_cluster(shell, som):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    options = {"scheduler_file": str(shell.folder / "scheduler.json")}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, scheduler_kwargs=options, **local
    ) as cluster:
        address = cluster.scheduler_address
        fit = f"fit scene.zarr -o new.som --grid 4x3 --epochs 5 --scheduler {address}"
        assert shell.json(f"{fit} --dry-run")["is_on_cluster"]
        shell.ok(fit)
        after_fit = cluster.scheduler.n_tasks
        shell.ok("predict new.som scene.zarr -o u.zarr --scheduler-file scheduler.json")
        assert cluster.scheduler.n_tasks > after_fit > 0
    np.testing.assert_allclose(dasksom.load("new.som").codebook_, som.codebook_, rtol=1e-12)
    np.testing.assert_array_equal(xr.load_dataset("u.zarr")["unit"], som.predict("scene.zarr"))
