import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dasksom
from dasksom.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Shell:
    """Runs commands in this process, in a temporary folder."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def run(self, line, *more):
        self._capsys.readouterr()
        return Outcome(main([*line.split(), *map(str, more)]), *self._capsys.readouterr())

    def ok(self, line, *more):
        outcome = self.run(line, *more)
        assert outcome.status == 0, outcome.err
        return outcome

    def json(self, line, *more):
        return json.loads(self.ok(line, *more, "--json").out, parse_constant=pytest.fail)

    def refused(self, line, *more):
        """Return the one line of a command that fails early, and changes nothing."""
        before = self.files()
        status, out, err = self.run(line, *more)
        assert (status, out) == (2, ""), err
        assert err.startswith("Error: ")
        assert err.count("\n") == 1
        assert self.files() == before
        return err

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}


def made_scene(height=12, width=15, seed=0):
    """Two kinds of spectra and noise, a pixel without data, and a spike at 700 nm in another."""
    rng = np.random.default_rng(seed)
    wavelengths = np.arange(400.0, 1000.0, 25.0)
    kinds = np.array([np.linspace(1, 2, 24), 2 + np.sin(wavelengths / 90)])
    values = kinds[rng.integers(2, size=(height, width))] + rng.normal(0, 0.02, (height, width, 24))
    values[0, 0] = np.nan
    values[3, 7, 12] += 1
    dims = ("y", "x", "wavelength")
    variables = {
        "spectra": (dims, values),
        "clear": (dims[:2], rng.random((height, width)) < 0.7),
        "area": (dims[:2], rng.integers(1, 4, (height, width))),
    }
    coords = {
        "y": 100.0 - 10 * np.arange(height),
        "x": 10.0 * np.arange(width),
        "wavelength": ("wavelength", wavelengths, {"units": "nm"}),
    }
    return xr.Dataset(variables, coords)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path, capsys)


@pytest.fixture
def write_scene(shell):
    def write(path, *args, **options):
        dataset = made_scene(*args, **options)
        dataset.to_zarr(path, consolidated=False)
        return dataset

    return write


@pytest.fixture
def scene(write_scene):
    return write_scene("scene.zarr")


@pytest.fixture(scope="session")
def _trained():
    return dasksom.SOM((4, 3), epochs=5, progress=False).fit(made_scene()["spectra"])


@pytest.fixture
def som(scene, _trained):
    """The map of scene.zarr, which is saved as map.som."""
    _trained.save("map.som")
    return _trained


@pytest.fixture
def table(scene):
    """Spectra of the scene's kind, with names and a side column, saved as table.csv."""
    values = scene["spectra"].to_numpy()[2:4].reshape(-1, 24)
    frame = pd.DataFrame(values, columns=scene["wavelength"].to_numpy())
    frame.insert(0, "name", [f"s{number}" for number in range(len(frame))])
    frame.insert(1, "site", ["north", "south"] * (len(frame) // 2))
    frame.to_csv("table.csv", index=False)
    return frame
