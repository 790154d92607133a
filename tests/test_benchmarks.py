"""The benchmarks run, on tiny data. No timing is asserted."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
TINY = "--scale", 0.001, "--epochs", 4, "--at-least", 0


def run(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *map(str, arguments)]
    environment = os.environ | {"DASKSOM_TEST_DATA": ""}
    return subprocess.run(
        command, env=environment, check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def test_every_group_against_a_reference_prints_its_table(tmp_path):
    groups = "fits hard features stability online readers tables writers startup cluster"
    groups, chart = [*groups.split(), "beyond_memory"], tmp_path / "chart.png"
    tables = run("run.py", *groups, *TINY, "--chart", chart).split("\n### ")[1:]
    assert [table.split()[0] for table in tables] == groups
    assert all("× " in table.split("|---|")[-1] for table in tables)
    assert chart.read_bytes().startswith(b"\x89PNG")


def test_every_feature_runs_through_every_interface():
    """The group `small` differs from this one in its data alone."""
    assert run("run.py", "large", *TINY).count(" s |") == 3 * 21


def test_floor_takes_any_store(tmp_path):
    spectra = np.random.default_rng(0).random((30, 20, 12))
    zarr.create_array(tmp_path / "scene.zarr", data=spectra, chunks=(7, 20, 12))
    output = run("floor.py", tmp_path / "scene.zarr", "--grid", "5x4")
    assert "600 used" in output
    assert "| floor |" in output
