import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from made_spectra import labelled, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError

TABLE = with_gaps(mixtures(), rows=slice(50))
FRAME = pd.DataFrame(TABLE[:, :3], columns=["Fe", "δ¹³C", "=1+1"])


@pytest.fixture
def path(tmp_path):
    SOM((4, 3), epochs=2).fit(labelled(TABLE)).save(tmp_path / "map.som")
    return tmp_path / "map.som"


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (TABLE, {"robust": True, "scale": True, "record_prototypes": True}),
        (labelled(TABLE), {"toroidal": True, "bands": (420, 560), "preprocess": "snv"}),
        (TABLE, {"grid": (3, 2), "init": TABLE[-6:], "epochs": 0}),
        (FRAME, {"center": False, "random_state": 2**40}),
    ],
)
def test_a_loaded_map_is_the_saved_one(X, settings, tmp_path):
    som = SOM(**{"epochs": 3} | settings).fit(X)
    som.save(tmp_path / "map.som")
    for loaded in (dasksom.load(tmp_path / "map.som"), pickle.loads(pickle.dumps(som))):
        for name in ("codebook_", "units_", "history_", "center_", "scale_"):
            xr.testing.assert_identical(getattr(loaded, name), getattr(som, name))
        xr.testing.assert_identical(loaded.assign(X), som.assign(X))
        assert str(loaded) == str(som)
        units = np.asarray(loaded.predict(X))
        counts = np.bincount(units[units >= 0], minlength=len(som.codebook_))
        assert_array_equal(counts, som.units_["count"])
        assert_array_equal(loaded.fit(X).codebook_, som.codebook_)


def test_xarray_reads_the_file_unaided(path):
    stored, som = xr.load_dataset(path, engine="scipy"), dasksom.load(path)
    assert_array_equal(stored.codebook, som.codebook_)
    assert_array_equal(stored.band, labelled(TABLE).wavelength)
    assert (stored.band.units, stored.cutoff) == ("nm", som.cutoff_)
    assert json.loads(stored.settings)["epochs"] == 2
    assert stored.dasksom_version == dasksom.__version__


def test_any_damage_is_noticed(path):
    whole = path.read_bytes()
    damaged = [whole[:size] for size in (0, 100, len(whole) // 2, len(whole) - 1)]
    for place in [*range(300), *range(300, len(whole), 97)]:
        damaged.append(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(DasksomError, match=r"damaged|newer"):
            dasksom.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(path.read_bytes().replace(b"format 1,", b"format 2,"))
    with pytest.raises(DasksomError, match=r"format 2.*Upgrade"):
        dasksom.load(path)


@pytest.mark.parametrize("name", ["absent.som", "."])
def test_what_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(DasksomError):
        dasksom.load(tmp_path / name)


def test_a_file_of_format_1_still_loads_and_maps_as_it_did():
    spectra = labelled(np.sin(np.arange(240.0) ** 2).reshape(40, 6))
    som = dasksom.load(Path(__file__).with_name("format1.som"))
    assigned = som.assign(spectra)
    assert (som.shape_, som.preprocess, som.robust) == ((3, 2), ("l2",), True)
    assert_array_equal(np.bincount(assigned.unit), som.units_["count"])
    assert_allclose(assigned.qe.mean(), som.quantization_error_)
    assert_allclose(SOM(**som.get_params()).fit(spectra).codebook_, som.codebook_)
