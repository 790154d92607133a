import numpy as np
import oracle
import pytest
from made_spectra import assert_same_map, labelled, mixtures
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from scipy.spatial import ConvexHull

import dasksom
from dasksom import SOM, DasksomError

TABLE = (1e4 * mixtures() * np.linspace(0.5, 2, 300)[:, None]).astype(np.int16)
NEW = 1e4 * mixtures(50, seed=3)


def without_continuum(x):
    places = np.arange(len(x))
    corners = ConvexHull([*zip(places, x, strict=True), (0, 0), (places[-1], 0)]).vertices
    upper = np.sort(corners[corners < len(x)])
    return x / np.interp(places, upper, x[upper])


DEFINITIONS = {
    "l2": lambda x: x / np.linalg.norm(x),
    "snv": lambda x: (x - x.mean()) / x.std(ddof=1),
    "area": lambda x: x / x.sum(),
    "reference:452": lambda x: x / x[5],
    "reference:450-470": lambda x: x / x[5:8].mean(),
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "savgol": lambda x: savgol_filter(x, 11, 2),
    "savgol:7,3,1": lambda x: savgol_filter(x, 7, 3, deriv=1),
    "continuum": without_continuum,
}


def by_definition(steps, table):
    for step in steps:
        table = np.apply_along_axis(DEFINITIONS[step], 1, table.astype(float))
    return table


@pytest.mark.parametrize(
    "steps", [*([step] for step in DEFINITIONS), ["snv", "l2"], ["sqrt", "savgol", "snv"]], ids=str
)
def test_steps_follow_their_definitions_and_are_replayed_after_loading(steps, tmp_path):
    SOM(epochs=3, preprocess=steps).fit(labelled(TABLE)).save(tmp_path / "map.som")
    som, expected = (
        dasksom.load(tmp_path / "map.som"),
        oracle.Map(by_definition(steps, TABLE), epochs=3),
    )
    assert_same_map(som, expected, som.assign(TABLE))
    assigned = som.assign(labelled(NEW)[:, ::-1])
    assert_allclose((assigned.unit, assigned.qe), expected.assign(by_definition(steps, NEW)))


KEPT = np.isin(np.arange(20), [0, 1, 2, 3, 4, 5, 15, 16, 17, 18, 19])


@pytest.mark.parametrize("bands", [[(400, 450), (545, None)], [slice(450), (600, 550)], KEPT])
def test_bands_are_chosen_before_preprocessing(bands, tmp_path):
    SOM(epochs=3, bands=bands, preprocess="l2").fit(labelled(TABLE)).save(tmp_path / "map.som")
    som, table = dasksom.load(tmp_path / "map.som"), np.full(TABLE.shape, np.nan)
    table[:, KEPT] = by_definition(["l2"], TABLE[:, KEPT])
    assert_same_map(som, oracle.Map(table, epochs=3), som.assign(TABLE))


def test_ivar_is_rescaled_with_its_spectrum_or_refused():
    ivar = np.random.default_rng(0).lognormal(size=TABLE.shape)
    norms = np.linalg.norm(TABLE, axis=1, keepdims=True)
    som = SOM(epochs=3, preprocess="l2").fit(TABLE, ivar=ivar)
    expected = oracle.Map(TABLE / norms, epochs=3, ivar=ivar * norms**2)
    assert_same_map(som, expected, som.assign(TABLE, ivar=ivar))
    with pytest.raises(DasksomError, match="ivar cannot be carried"):
        SOM(preprocess="sqrt").fit(TABLE, ivar=ivar)


@pytest.mark.parametrize(
    ("step", "value"), [("l2", 0), ("snv", 7), ("area", 0), ("sqrt", -1), ("continuum", 0)]
)
def test_spectra_without_a_preprocessed_form_are_skipped(step, value):
    table = np.vstack([TABLE[:, :9], np.full(9, value)])
    som = SOM(epochs=1, preprocess=step).fit(table)
    assert som.skipped_ == {"undefined": 1}
    assert_array_equal(np.flatnonzero(som.predict(table) < 0), [300])


@pytest.mark.parametrize("step", ["l2", "snv", "area", "log1p", "savgol:5,2", "continuum"])
def test_a_gap_stays_one_gap_and_hardly_moves_the_other_values(step):
    som = SOM(epochs=3, preprocess=step).fit(TABLE)
    whole, gapped = (
        som.residuals(X) + som.codebook_.to_numpy()[som.predict(X)]
        for X in (NEW, np.where(np.arange(20) == 11, np.nan, NEW))
    )
    assert_array_equal(np.isnan(gapped).sum(axis=0), 50 * (np.arange(20) == 11))
    assert np.nanmedian(np.abs(gapped - whole)) < 0.03 * np.abs(whole).max()
