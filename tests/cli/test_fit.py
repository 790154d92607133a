import dataclasses
import inspect
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from cube_files import fits_image, write_fits, write_matlab5, write_npz

import dasksom
from dasksom.cli.computing import Computing
from dasksom.cli.data import Reading
from dasksom.cli.training import Training
from dasksom.io.georeference import open_raster
from dasksom.io.request import Request
from dasksom.model.settings import Settings
from dasksom.training import estimate

SMALL = "--grid 4x3 --epochs 3"


def same_map(path, X, **options):
    beside = {name: options.pop(name, None) for name in ("mask", "ivar", "sample_weight")}
    expected = dasksom.SOM(**{"grid": (4, 3), "epochs": 3, **options}).fit(X, **beside)
    np.testing.assert_equal(dasksom.load(path).map_.prototypes, expected.map_.prototypes)
    return expected


def test_every_parameter_has_an_option_with_its_default():
    options = {f.name for kind in (Training, Reading, Computing) for f in dataclasses.fields(kind)}
    assert set(dasksom.SOM().get_params()) - options == {"progress"}
    reading = set(inspect.signature(dasksom.open_spectra).parameters)
    assert reading - options == {"source", "storage_options"}
    typed, plain = Training().parameters({}, Request()), dasksom.SOM().get_params()
    assert Settings.checked(typed).as_dict() == Settings.checked(plain).as_dict()


def test_fit_prints_figures_and_progress_apart_and_leaves_only_the_model(shell, scene):
    _, out, err = shell.ok(f"fit scene.zarr -o map.som {SMALL}")
    expected = same_map("map.som", scene["spectra"])
    assert f"{expected.quantization_error_:.6g}" in out
    epochs = [line for line in err.splitlines() if line.startswith("epoch")]
    assert [line.split(",")[0] for line in epochs] == ["epoch 1/3", "epoch 2/3", "epoch 3/3"]
    assert all(line.endswith(" left") for line in epochs)
    assert sorted(path.name for path in Path().iterdir()) == ["map.som", "scene.zarr"]

    figures = shell.json(f"fit scene.zarr -o map.som {SMALL} --overwrite")
    assert figures.items() >= shell.json("info map.som").items()
    wanted = {"n_spectra": 179, "n_skipped": 1, "n_channels": 24, "grid": [4, 3]}
    assert figures.items() >= {**wanted, "cutoff": expected.cutoff_}.items()
    assert shell.ok(f"fit scene.zarr -o quiet.som {SMALL} --quiet").err == ""


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("--topology rectangular --toroidal", {"topology": "rectangular", "toroidal": True}),
        ("--neighborhood bubble --radius 2", {"neighborhood": "bubble", "radius": 2}),
        ("--radius 3,0.5 --decay exponential", {"radius": (3, 0.5), "decay": "exponential"}),
        ("--robust --scale --threads 1", {"robust": True, "scale": True}),
        ("--init random --random-state 3", {"init": "random", "random_state": 3}),
        ("--epochs 6 --sample 50 --random-state 1", {"epochs": 6, "sample": 50, "random_state": 1}),
        (
            "--preprocess savgol:5,2,1,snv --preprocess l2",
            {"preprocess": ["savgol:5,2,1", "snv", "l2"]},
        ),
        ("--bands :500,600-700 --bands 900:", {"bands": [(None, 500), (600, 700), (900, None)]}),
        (
            "--algorithm online --no-shuffle --learning-rate 0.2,0.1",
            {"algorithm": "online", "shuffle": False, "learning_rate": (0.2, 0.1)},
        ),
        ("--mask clear --sample-weight area", {"mask": "clear", "sample_weight": "area"}),
    ],
)
def test_options_give_the_map_of_their_parameters(shell, scene, options, parameters):
    shell.ok(f"fit scene.zarr -o map.som {SMALL} {options}")
    same_map("map.som", "scene.zarr", **parameters)


def test_arrays_beside_the_spectra_can_be_files(shell, scene):
    values = np.nan_to_num(scene["spectra"].to_numpy(), nan=-9999).transpose(2, 0, 1)
    ivar = np.random.default_rng(0).uniform(1, 2, values.shape)
    for name, array in {"cube": values, "ivar": ivar, "mask": scene["clear"]}.items():
        np.save(name, array)
    reading = "--band-dim 0 --nodata -9999 --ivar ivar.npy --mask mask.npy"
    shell.ok(f"fit cube.npy -o map.som {SMALL} {reading}")
    X = scene["spectra"].to_numpy()
    same_map("map.som", X, ivar=ivar.transpose(1, 2, 0), mask=scene["clear"].to_numpy())
    remembers_the_axis = shell.json("predict map.som cube.npy -o u.zarr --ivar ivar.npy")
    assert remembers_the_axis["n_spectra"] == 179


def test_layers_take_their_own_steps_and_weights(shell):
    rng = np.random.default_rng(0)
    layers = {"rna": rng.random((40, 6)), "protein": rng.random((40, 3))}
    for name, values in layers.items():
        np.save(name, values)
    given = "--layer rna=rna.npy --layer protein=protein.npy"
    shell.ok(
        f"fit {given} -o map.som {SMALL} --preprocess rna=log1p --layer-weights rna=1,protein=3"
    )
    same_map("map.som", layers, preprocess={"rna": "log1p"}, layer_weights=[1, 3])
    found = shell.json("predict map.som --layer protein=protein.npy -o u.csv --worst 1")
    assert {peak["layer"] for peak in found["worst"][0]["channels"]} == {"protein"}
    assert "rna, protein" in shell.refused("export map.som -o p.csv")
    assert shell.json("export map.som -o p.csv --layer protein")["shape"] == [12, 3]


def test_a_model_or_exported_prototypes_can_be_the_start(shell, som):
    shell.ok("export map.som -o start.csv")
    shell.ok("fit scene.zarr -o a.som --epochs 3 --init map.som")
    shell.ok(f"fit scene.zarr -o b.som {SMALL} --init start.csv")
    expected = same_map("a.som", "scene.zarr", init=som.codebook_)
    np.testing.assert_allclose(dasksom.load("b.som").codebook_, expected.codebook_)


def test_an_envi_header_and_its_data_are_one_input(shell):
    np.random.default_rng(0).random((5, 6, 4)).astype("<f4").tofile("a.bin")
    fields = "samples = 6\nlines = 5\nbands = 4\ndata type = 4\ninterleave = bip\nbyte order = 0"
    Path("a.hdr").write_text(f"ENVI\n{fields}\n")
    assert shell.json(f"fit a.bin a.hdr -o map.som {SMALL}")["n_spectra"] == 30
    assert "input" in shell.refused("fit a.hdr -o a.bin --overwrite")
    assert "input" in shell.refused("fit a.bin -o a.hdr --overwrite")


def test_a_checkpoint_of_other_settings_is_not_used(shell, scene):
    dasksom.SOM((4, 3), epochs=2).fit("scene.zarr", checkpoint="map.som.checkpoint")
    assert "other settings (epochs)" in shell.refused(f"fit scene.zarr -o map.som {SMALL}")
    assert "Resuming" in shell.ok("fit scene.zarr -o map.som --grid 4x3 --epochs 2").err
    assert not Path("map.som.checkpoint").exists()


@pytest.mark.parametrize("options", ["", "--robust --grid 5x4", "--algorithm online"])
def test_a_dry_run_sizes_the_job_and_writes_nothing(shell, scene, options):
    before = shell.files()
    found = shell.json(f"fit scene.zarr -o map.som --epochs 10 --dry-run {options}")
    assert shell.files() == before
    assert found["grid"] == shell.json(f"fit scene.zarr -o map.som --epochs 1 {options}")["grid"]
    assert found["n_passes"] == (22 if "robust" in options else 12)
    assert found["bytes_to_read"] == scene["spectra"].nbytes
    assert 0 < found["peak_memory"] < found["budget"]
    assert found["seconds"] > 0
    assert found["seconds_if_sampled"] is None


def test_a_dry_run_finds_the_few_usable_blocks_and_advises_a_sample(shell, monkeypatch):
    values = np.random.default_rng(0).random((600_000, 8), np.float32)
    values[30_000:] = np.nan
    np.save("big", values)
    monkeypatch.setattr(estimate, "LONG_JOB_SECONDS", 0)
    monkeypatch.setattr(estimate._Pace, "seconds", lambda _, workload, __: 1e3 * workload.n_passes)
    assert "--sample auto" in shell.ok("fit big.npy --grid 4x3 --dry-run").out
    assert "--sample auto" not in shell.ok("fit big.npy --grid 4x3 --dry-run --sample auto").out


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.zarr", "a.tif", "a.img"])
def test_a_misspelt_ivar_is_not_the_spectra_themselves(shell, name):
    cube = np.random.default_rng(0).random((5, 6, 7))
    np.save("a.npy", cube)
    np.savetxt("a.csv", cube[0], delimiter=",")
    zarr.save_array("a.zarr", cube)
    if driver := {"a.tif": "GTiff", "a.img": "ENVI"}.get(name):
        with open_raster(
            name, mode="w", driver=driver, height=5, width=6, count=7, dtype="float64"
        ) as f:
            f.write(np.moveaxis(cube, -1, 0))
    assert "named 'STAT'" in shell.refused(f"fit {name} --ivar STAT -o map.som {SMALL}")


def write_cubes(path, **cubes):
    dataset = xr.Dataset({key: (("y", "x", "band"), cube) for key, cube in cubes.items()})
    if path.suffix == ".zarr":
        dataset.to_zarr(path, consolidated=False)
    elif path.suffix == ".fits":
        write_fits(path, *(fits_image(cube, key, CTYPE1="WAVE") for key, cube in cubes.items()))
    elif path.suffix == ".mat":
        write_matlab5(path, scan=cubes)
    elif path.suffix == ".npz":
        write_npz(path, **cubes)
    else:
        dataset.to_netcdf(path, engine="h5netcdf")


@pytest.mark.parametrize("name", ["a.zarr", "a.nc", "a.h5", "a.npz", "a.mat", "a.fits"])
def test_the_cube_named_as_ivar_is_not_the_spectra(shell, name):
    counts, trust = np.random.default_rng(0).random((2, 5, 6, 7))
    write_cubes(Path(name), trust=trust, counts=counts)
    ivar = "scan.trust" if name == "a.mat" else "trust"
    assert "several arrays" in shell.refused(f"fit {name} -o map.som {SMALL}")
    shell.ok(f"fit {name} --ivar {ivar} -o map.som {SMALL}")
    expected = same_map("map.som", counts, ivar=trust)
    same_map("map.som", name, ivar=ivar)
    (units,) = expected.predict([name], ivar=[ivar])
    np.testing.assert_array_equal(units, expected.predict(counts, ivar=trust))


def test_a_third_cube_leaves_the_choice_open(shell):
    cube = np.random.default_rng(0).random((5, 6, 7))
    write_cubes(Path("a.zarr"), counts=cube, dark=cube, trust=cube)
    message = shell.refused(f"fit a.zarr --ivar trust -o map.som {SMALL}")
    assert message.endswith("among: counts (5 × 6 × 7), dark (5 × 6 × 7).\n")


def test_a_path_that_the_system_refuses(shell, scene):
    assert "too long" in shell.refused("fit scene.zarr -o", "a" * 300)
