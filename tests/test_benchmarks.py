"""The benchmarks run, on tiny data. No timing is asserted."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


def run(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *map(str, arguments)]
    environment = os.environ | {"DASKSOM_TEST_DATA": ""}
    return subprocess.run(
        command, env=environment, check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def test_every_group_of_cases_prints_its_table(tmp_path):
    chart = tmp_path / "chart.png"
    output = run("run.py", "--scale", 0.001, "--epochs", 4, "--at-least", 0, "--chart", chart)
    groups = output.split("\n### ")[1:]
    assert len(groups) >= 10
    assert all("×" in group for group in groups)
    assert chart.read_bytes().startswith(b"\x89PNG")


def test_floor_takes_any_store(tmp_path):
    spectra = np.random.default_rng(0).random((30, 20, 12))
    zarr.create_array(tmp_path / "scene.zarr", data=spectra, chunks=(7, 20, 12))
    output = run("floor.py", tmp_path / "scene.zarr", "--grid", "5x4")
    assert "600 used" in output
    assert "| floor |" in output
