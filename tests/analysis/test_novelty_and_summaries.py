import dask.array as da
import numpy as np
import pandas as pd
import pytest
from made_spectra import labelled, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM, DasksomError

TABLE = with_gaps(mixtures(30_000), rows=slice(None, None, 9))
TABLE[::100] = np.nan
LAZY = da.from_array(TABLE.reshape(150, 200, 20), (150, 30, 20))


@pytest.fixture(scope="module")
def som():
    return SOM((5, 4), epochs=3, scale=True, robust=True).fit(TABLE)


def test_percentiles_rank_errors_among_the_training_spectra(som):
    assigned = som.assign(TABLE)
    assert_allclose(assigned.qe_percentile, 100 * assigned.qe.to_series().rank(pct=True), atol=0.06)
    extremes = som.assign(np.vstack([som.codebook_[0], 9 * TABLE[1]]))
    assert extremes.qe_percentile.to_numpy().tolist() == [0, 100]


def test_residuals_and_score(som):
    expected = TABLE - som.codebook_.to_numpy()[som.predict(TABLE)]
    expected[som.predict(TABLE) < 0] = np.nan
    assert_allclose(som.residuals(TABLE), expected)
    assert_allclose(som.residuals(LAZY), expected.reshape(LAZY.shape))
    assert_allclose(som.score(LAZY), -som.quantization_error_)


@pytest.mark.parametrize("n", [1, 300])
def test_most_novel_are_the_largest_errors_in_order(som, n):
    assigned, worst = som.assign(TABLE), som.most_novel(LAZY, n)
    rows = np.argsort(-assigned.qe.to_numpy(), kind="stable")[:n]
    assert_array_equal(worst.y_index * 200 + worst.x_index, rows)
    for name in ("unit", "qe", "qe_percentile", "novel"):
        assert_array_equal(worst[name], assigned[name][rows])
    assert_allclose(worst.residual, som.residuals(TABLE[rows]))


def test_most_novel_names_scenes_and_samples_and_takes_the_first_of_equals(som):
    ids = np.uint64(2**63) + np.arange(3, dtype=np.uint64)
    scene = labelled(np.stack([TABLE[0], TABLE[1], 5 * TABLE[1]])).assign_coords(sample=ids)
    worst = som.most_novel([scene, scene])
    assert worst.scene.to_numpy().tolist() == [0, 1, 0, 1]
    assert worst["sample"].to_numpy().tolist() == ids[[2, 2, 1, 1]].tolist()
    with pytest.raises(DasksomError, match="n must be"):
        som.most_novel(scene, 0)
    with pytest.raises(DasksomError, match="No spectrum is usable"):
        som.most_novel(scene[:1])


def test_side_columns_make_way_for_results_of_the_same_name(som):
    table = labelled(TABLE[1:4]).assign_coords(weight=("sample", [7, 8, 9]), unit="kg")
    for assigned in (som.assign(table), som.assign(table.rename(sample="qe"))):
        assert assigned.input_weight.to_numpy().tolist() == [7, 8, 9]
        assert_array_equal(assigned.weight, som.assign(TABLE[1:4]).weight)
    assert_array_equal(som.predict(table), som.predict(TABLE[1:4]))


def test_summaries_equal_those_of_pandas(som):
    rng = np.random.default_rng(0)
    repeats, rock = rng.integers(3, size=30_000), rng.choice(["clay", "sand", None], 30_000)
    side = pd.DataFrame(
        {"depth": 1e6 + TABLE[:, 4], "rock": rock, "zone": np.arange(30_000) // 9000}
    )
    summary = som.summarize(TABLE, side, sample_weight=repeats)
    rows = side.assign(unit=som.predict(TABLE)).iloc[np.arange(30_000).repeat(repeats)]
    rows = rows[rows.unit >= 0].reset_index()
    assert_array_equal(summary.hits, rows.groupby("unit").size())
    assert_allclose(summary.depth_mean, rows.groupby("unit").depth.mean(), 1e-13)
    assert_allclose(summary.depth_std, rows.groupby("unit").depth.std(), 1e-6)
    for name in ("rock", "zone"):
        shares = pd.crosstab(rows.unit, rows[name], normalize="index")
        assert_allclose(summary[f"{name}_share"], shares)
        assert_array_equal(summary[f"{name}_class"], shares.columns)
    assert_array_equal(som.summarize(LAZY).hits, som.units_["count"])


def test_equal_fractional_weights_leave_the_spreads_as_they_are(som):
    table = TABLE[:300]
    weighted = som.summarize(table, table[:, 4], sample_weight=np.full(300, 1 / 300))
    assert_allclose(weighted["std"], som.summarize(table, table[:, 4])["std"])


def test_dates_are_classes(som):
    days = np.array(["2020-01-01", "2021-06-30"], "datetime64[ns]")
    assert_array_equal(som.summarize(TABLE[:300], np.tile(days, 150))["class"], days)


def test_too_many_labels_are_no_classes(som):
    with pytest.raises(DasksomError, match="too many to be classes"):
        som.summarize(TABLE[:2000], np.arange(2000).astype(str))


def test_numbers_stay_numbers_beside_a_none(som):
    spectra, amounts = TABLE[:50], np.append(np.arange(49) / 4, np.nan)
    expected = som.summarize(spectra, amounts)
    for given in [*amounts[:-1], None], pd.Series(amounts, dtype="Float64"):
        assert som.summarize(spectra, given).equals(expected)
    counts = som.summarize(spectra, pd.Series(4 * amounts, dtype="Int64"))
    assert_allclose(counts["mean"], 4 * expected["mean"])
    assert som.summarize(spectra, ["clay"] * 49 + [np.nan])["class"].to_numpy().tolist() == ["clay"]


def test_whole_numbers_in_one_scene_make_no_classes_of_the_fractions_in_another(som):
    assert "share" not in som.summarize([TABLE[:9], TABLE[9:18]], [np.arange(9), np.arange(9) / 4])
