"""Which spectra and channels are left out, and which values stop a fit."""

import numpy as np
import pandas as pd
import pytest
from made_spectra import fit_both, labelled, mixtures
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError

TABLE = mixtures()


def changed(table, index, value):
    table = np.array(table, float)
    table[index] = value
    return table


def test_skipped_spectra_are_counted_by_reason_and_marked():
    table = changed(TABLE, np.s_[:180], -0.005)
    table[180, :11], table[181, :10], table[182] = np.nan, np.inf, np.nan
    som, expected = fit_both(table, epochs=3)
    assert som.skipped_ == {"missing": 2, "flat": 180}
    assert "180 flat" in str(som)
    skipped = som.assign(table).isel(sample=~expected.used)
    assert (skipped.unit == -1).all()
    assert not skipped.novel.any()
    assert skipped[["qe", "qe_percentile", "map_x", "map_y"]].to_dataarray().isnull().all()
    assert fit_both(table, epochs=1, skip_flat=False, max_missing=1)[0].n_skipped_ == 1
    assert fit_both(table[:, 5:], epochs=1)[0].skipped_ == {"missing": 1}


@pytest.mark.parametrize("n_empty", [6, 15])
def test_empty_channels_are_left_out_and_every_spectrum_is_kept(n_empty):
    table = changed(TABLE, np.s_[:, 2 : 2 + n_empty], np.nan)
    som, _ = fit_both(table, epochs=3)
    assert som.n_skipped_ == 0
    masked_scene = [np.ones(300, bool), np.zeros(300, bool)]
    assert_allclose(SOM(epochs=3).fit([table, TABLE], mask=masked_scene).codebook_, som.codebook_)


def test_masked_entries_and_declared_no_data_are_gaps():
    table = changed(TABLE, np.s_[::7, 3], -9999)
    expected = SOM(epochs=3).fit(changed(TABLE, np.s_[::7, 3], np.nan)).codebook_
    for X in (np.ma.masked_equal(table, -9999), dasksom.open_spectra(table, nodata=-9999)):
        assert_allclose(SOM(epochs=3).fit(X).codebook_, expected)


COUNTS = np.random.default_rng(0).poisson(0.01, (3000, 200))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed(TABLE, (17, 3), 1e30), r"1e\+30 at \(17,\), channel 3"),
        (changed(TABLE, (17, 3), -9999).reshape(30, 10, 20), r"-9999 at \(1, 7\), channel 3"),
        (changed(1e4 * TABLE, np.s_[:, 3], -32768).astype(np.int16), "-32768"),
        (changed(TABLE, np.s_[:, 3], 1e30), r"1e\+30"),
        (changed(TABLE, np.s_[:, 3:], 1e30), r"1e\+30"),
        (changed(TABLE[:, :6], np.s_[100:], -3.4e38).astype(np.float32), r"-3\.4e\+38"),
        (changed(mixtures(200_000, 6), np.s_[20_000:], 1e30), r"1e\+30"),
        (changed(COUNTS, (5, 5), 1e30), r"1e\+30"),
    ],
)
def test_an_undeclared_sentinel_stops_the_fit(table, message):
    with pytest.raises(DasksomError, match=f"{message}.*nodata="):
        SOM(robust=True).fit(table)


@pytest.mark.parametrize(
    "table",
    [
        COUNTS,
        COUNTS[:, :8],
        COUNTS > 0,
        changed(1000 * TABLE, np.s_[::3, 5], 65535).astype(np.uint16),
        changed(TABLE, (17, 3), 5000),
        TABLE * np.geomspace(1e-6, 1e9, 20),
        np.random.default_rng(0).integers(-999, 999, (3000, 20)),
        np.exp(-((np.arange(100) - np.linspace(30, 70, 200)[:, None]) ** 2) / 8),
    ],
    ids=["sparse", "narrow", "binary", "saturated", "cosmic ray", "uneven", "signed", "simulated"],
)
def test_unusual_measurements_are_no_sentinels(table):
    assert np.isfinite(SOM((3, 3), epochs=1).fit(table).codebook_).all()


def test_new_data_are_matched_by_wavelength():
    spectra = labelled(TABLE)
    som, axis = SOM(epochs=3, bands=(420, 550)).fit(spectra), spectra.wavelength.to_numpy()
    shuffled = np.random.default_rng(0).permutation(20)
    for new in (spectra[:, ::-1], spectra[:, shuffled], labelled(TABLE, axis + 4), TABLE):
        assert_array_equal(som.predict(new), som.predict(spectra))
    with pytest.raises(DasksomError, match="406 stands for 400"):
        som.predict(labelled(TABLE, axis + 6))
    with pytest.raises(DasksomError, match=r"19 channels.*20 channels"):
        som.predict(spectra[:, 1:])


def test_overlapping_detectors_keep_their_channels_when_wavelengths_drift():
    som = SOM(epochs=3).fit(labelled(TABLE, np.r_[400:520:10, 491:571:10]))
    drifted = labelled(TABLE, np.r_[402:522:10, 490:570:10])
    assert_array_equal(som.assign(drifted).qe, som.assign(TABLE).qe)
    assert_array_equal(som.assign(drifted[:, ::-1]).qe, som.assign(TABLE).qe)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(TABLE[:, 3:8], columns=["Fe", "Ca", "Na", "K", "Mg"])
    som = SOM(epochs=3, bands=["Fe", "K", "Na"]).fit(frame)
    assert_allclose(som.codebook_[:, [0, 2, 3]], SOM(epochs=3).fit(TABLE[:, [3, 5, 6]]).codebook_)
    assert_array_equal(som.predict(frame[sorted(frame)]), som.predict(frame))
    with pytest.raises(DasksomError, match="lacks Ca"):
        som.predict(frame.rename(columns={"Ca": "Si"}))
