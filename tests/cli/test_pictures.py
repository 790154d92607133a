import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread

import dasksom
from dasksom.cli.mineral_scene import WAVELENGTHS, reflectance


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("counts", "Counts"),
        ("umatrix --clusters 2", "U-matrix"),
        ("components --channels 501,700", "700 nm"),
        ("prototypes --units 7,11", "unit-11"),
        ("errors table.csv", "cut-off"),
        ("mapping table.csv --values site", "north"),
        ("image scene.zarr --show qe --mask clear", "Quantization error"),
        ("image scene.zarr --show stability", "Stability"),
        ("fingerprint table.csv --samples s3,5", "s5"),
    ],
)
def test_a_plot_shows_what_was_asked_for(shell, som, table, arguments, shown):
    shell.ok(f"plot map.som {arguments} -o figure.svg")
    assert shown in Path("figure.svg").read_text(encoding="utf-8")


def test_a_figure_has_the_format_of_its_name(shell, som):
    for name, start in {"a.PNG": b"\x89PNG", "a.pdf": b"%PDF"}.items():
        shell.ok("plot map.som quality -o", name)
        assert Path(name).read_bytes().startswith(start)


def test_a_report_holds_the_spectra_if_they_are_given(shell, som, table):
    shell.ok("report map.som -o alone.html")
    shell.ok("report map.som table.csv -o both.html --clusters 2")
    assert "s22" in Path("both.html").read_text(encoding="utf-8")
    assert Path("alone.html").stat().st_size < Path("both.html").stat().st_size


def test_the_demo_runs_twice_and_finds_its_roofs(shell):
    first = shell.json("demo -o new/demo")
    assert shell.json("demo -o new/demo") == first
    paths = first["outputs"]
    assert imread(paths["picture"]).std() > 0.1
    assert "<html" in Path(paths["report"]).read_text(encoding="utf-8")
    units = xr.load_dataset(paths["units"])
    assert (units["unit"] < 0).sum() == first["n_skipped"] > 0
    worst = dasksom.load(paths["model"]).most_novel(paths["scene"], 12)
    assert (abs(worst["residual"].idxmin("wavelength") - 1730) <= 20).all()


def test_the_manual_s_first_session_runs(shell):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    for line in manual.split("```sh\n")[1].partition("```")[0].splitlines():
        shell.ok(line.removeprefix("dasksom"))
    assert dasksom.open_spectra("prototypes.sli").shape == (96, len(WAVELENGTHS))


def test_the_demo_spares_files_that_are_not_its_own(shell, scene):
    assert "exists" in shell.refused("demo -o .")


@pytest.mark.parametrize(
    ("mineral", "band"), [("calcite", 2340), ("kaolinite", 2210), ("alunite", 2170)]
)
def test_minerals_absorb_where_they_should(mineral, band):
    window = (WAVELENGTHS >= 2050) & (WAVELENGTHS <= 2400)
    assert WAVELENGTHS[window][np.argmin(reflectance(mineral)[window])] == band


@pytest.mark.parametrize("what", ["mapping --values", "fingerprint --groups"])
def test_side_values_are_read_with_the_storage_options(shell, som, table, what):
    np.save("classes.npy", np.arange(len(table)) % 2 + 4711)
    shutil.make_archive("side", "zip", base_dir="classes.npy")
    options = f"--storage-option fo={Path('side.zip').absolute()}"
    shell.ok(f"plot map.som {what} zip://classes.npy table.csv {options} -o figure.svg")
    assert "4712" in Path("figure.svg").read_text(encoding="utf-8")


def test_a_sample_with_a_leading_zero_is_a_name(shell, som, table):
    table["name"] = [f"{number:03}" for number in reversed(range(len(table)))]
    table.to_csv("table.csv", index=False)
    shell.ok("plot map.som fingerprint table.csv --samples 007 -o figure.svg")
    assert "<!-- 007 -->" in Path("figure.svg").read_text(encoding="utf-8")
