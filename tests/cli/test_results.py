from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dasksom
from dasksom.search import cpu


def read_units(path):
    if path.endswith(".csv"):
        return pd.read_csv(path)["unit"].to_numpy()
    if path.endswith(".tif"):
        with pytest.importorskip("rasterio").open(path) as image:
            return np.nan_to_num(image.read(1), nan=-1)
    return xr.load_dataset(path)["unit"].to_numpy()


@pytest.mark.parametrize("output", ["u.zarr", "u.nc", "u.tif", "u.csv"])
def test_predict_writes_the_units_and_counts_the_novel(shell, som, write_scene, output):
    other = write_scene("other.zarr", seed=1)["spectra"]
    found, expected = shell.json("predict map.som other.zarr -o", output), som.assign(other)
    np.testing.assert_array_equal(read_units(output).ravel(), expected["unit"].to_numpy().ravel())
    assert (found["n_spectra"], found["n_skipped"]) == (179, 1)
    assert found["n_novel"] == expected["novel"].sum() > 0
    assert found["training_novel_share"] == som.n_novel_ / 179


def test_predict_searches_each_spectrum_once_and_shows_progress(shell, som, monkeypatch):
    sizes, search = [], cpu.search
    monkeypatch.setattr(
        cpu,
        "search",
        lambda spectra, *a, **k: sizes.append(len(spectra)) or search(spectra, *a, **k),
    )
    _, out, err = shell.ok("predict map.som scene.zarr -o u.zarr")
    assert sizes.count(179) == 1
    assert "180 of 180 spectra" in err
    assert f"{som.n_novel_ / 179:.1%} in training" in out


def test_the_worst_spectrum_is_listed_with_its_wavelength(shell, som, table):
    (worst, _) = shell.json("predict map.som scene.zarr -o u.zarr --worst 2")["worst"]
    assert (worst["index"], worst["labels"]) == ({"y": 3, "x": 7}, {"y": 70, "x": 70})
    assert worst["channels"][0]["channel"] == 700
    lines = shell.ok("predict map.som table.csv -o u.csv --worst 1").out.splitlines()
    (line,) = (line for line in lines if "700 nm (+)" in line)
    assert "s22" in line


def test_each_scene_gets_its_own_output(shell, som, write_scene):
    scenes = {"a/s.zarr": write_scene("a/s.zarr", 5, 9), "b/s.zarr": write_scene("b/s.zarr", 8, 8)}
    found = shell.json("predict map.som */s.zarr -o u.zarr --worst 2")
    assert found["outputs"] == ["u_a_s.zarr", "u_b_s.zarr"]
    assert [scene["n_spectra"] for scene in found["scenes"]] == [44, 63]
    assert {Path(worst["input"]).parent.name for worst in found["worst"]} == {"a", "b"}
    for path, scene in zip(found["outputs"], scenes.values(), strict=True):
        np.testing.assert_array_equal(read_units(path), som.predict(scene["spectra"]))
    named = shell.json("predict map.som scene.zarr a/s.zarr -o {name}.csv --mask clear")
    assert named["outputs"] == ["scene.csv", "s.csv"]
    assert named["scenes"][1]["n_spectra"] == scenes["a/s.zarr"]["clear"].values.ravel()[1:].sum()
    assert "exists" in shell.refused("predict map.som b/s.zarr scene.zarr -o {name}.csv")


def test_clusters_are_written_with_the_units(shell, som):
    assert shell.json("predict map.som scene.zarr -o u.zarr --clusters 2")["n_clusters"] == 2
    found, labels = xr.load_dataset("u.zarr"), dasksom.cluster(som, 2).to_numpy()
    np.testing.assert_array_equal(found["cluster"], np.append(labels, -1)[found["unit"]])
    pytest.importorskip("rasterio")
    Path("u_cluster.tif").write_text("mine")
    assert "exists" in shell.refused("predict map.som scene.zarr -o u.tif --clusters auto")


def test_an_image_s_earlier_clusters_go_with_it(shell, som):
    plain = "predict map.som scene.zarr -o u.tif --overwrite"
    shell.ok(plain, "--clusters", 2)
    assert "alter the input" in shell.refused(plain, "--mask", "u_cluster.tif")
    assert "alter the input" in shell.refused(
        "stability map.som scene.zarr -o u.tif --overwrite --mask u_cluster.tif"
    )
    Path("u_cluster.tif.aux.xml").write_text("<PAMDataset/>")
    shell.ok(plain)
    assert [path.name for path in Path().glob("u*")] == ["u.tif"]


@pytest.mark.parametrize("origin", ["notes.txt", "v.tif", "v_cluster.tif"])
def test_another_file_with_the_name_of_the_clusters_stays(shell, som, origin):
    Path("notes.txt").write_text("mine")
    shell.ok("predict map.som scene.zarr -o v.tif --clusters 2")
    shell.ok("predict map.som scene.zarr -o u.tif")
    Path("u_cluster.tif").write_bytes(content := Path(origin).read_bytes())
    shell.ok("predict map.som scene.zarr -o u.tif --overwrite")
    assert Path("u_cluster.tif").read_bytes() == content


def test_stability_equals_the_function(shell, som, write_scene):
    options = "--runs 3 --random-state 1 --checkpoint runs.ckpt"
    found = shell.json(f"stability map.som scene.zarr {options} -o s.zarr")
    expected = dasksom.stability(som, "scene.zarr", 3, 1)
    assert (found["stability"], found["standard_error"]) == (expected["stability"], 0)
    xr.testing.assert_equal(xr.load_dataset("s.zarr")["per_spectrum"], expected["per_spectrum"])
    assert not Path("runs.ckpt").exists()
    write_scene("small.zarr", 5, 9)
    shell.ok(f"stability map.som scene.zarr small.zarr {options} -o s.zarr")
    assert xr.load_dataset("s_small.zarr").sizes == {"y": 5, "x": 9}


@pytest.mark.parametrize("output", ["p.csv", "p.sli"])
def test_exported_prototypes_open_again(shell, som, output):
    shell.ok("export map.som --clusters 2 -o", output)
    found = dasksom.open_spectra(output)
    np.testing.assert_allclose(found, som.codebook_, rtol=1e-12)
    np.testing.assert_array_equal(found[found.dims[-1]], som.codebook_["wavelength"])


def test_convert_keeps_the_spectra_and_their_labels(shell, table):
    assert shell.json("convert table.csv -o t.zarr --threads 1 --memory 8GB")["shape"] == [30, 24]
    xr.testing.assert_equal(dasksom.open_spectra("t.zarr"), dasksom.open_spectra("table.csv"))


def test_info_shows_what_was_understood(shell, scene, table):
    scene.coords["bad_band"] = scene["wavelength"] == 450
    scene.to_zarr("b.zarr", consolidated=False, encoding={"spectra": {"chunks": (4, 5, 24)}})
    found = shell.json("info b.zarr --nodata=-1")
    wanted = {"shape": [12, 15, 24], "chunks": [4, 5, 24], "band_range": [400, 975]}
    assert (
        found.items() >= (wanted | {"band_units": "nm", "bad_bands": [2], "nodata": [-1]}).items()
    )
    assert "1: 450" in shell.ok("info b.zarr").out
    assert {"name", "site"} <= set(shell.json("info table.csv")["side_columns"])
    assert len(shell.json("info *.zarr")["scenes"]) == 2


def test_a_library_spares_the_header_of_a_cube(shell, som):
    Path("cube.hdr").write_text("ENVI\nfile type = ENVI Standard\n")
    assert "another file" in shell.refused("export map.som -o cube.sli --overwrite")
    for _ in range(2):
        shell.ok("export map.som -o own.sli --overwrite")
