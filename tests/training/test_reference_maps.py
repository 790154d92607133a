"""Maps of real spectra, against figures from an independent float64 program."""

import numpy as np
import pytest
from made_spectra import fit_both, with_gaps

import dasksom

RECTANGULAR = {"grid": (12, 20), "topology": "rectangular", "scale": True}
TORUS = {"grid": (20, 12), "toroidal": True}

# The figures are xdim, ydim, occupied units, mean QE, topographic error, cut-off and novel spectra.
REFERENCES = [
    ("indian_pines", {}, "35 21 734 1106.977 0.03586 1639.903 1953"),
    ("indian_pines", {"robust": True}, "35 21 735 1147.476 0.03391 1634.052 2188"),
    ("indian_pines", RECTANGULAR, "12 20 239 3.684434 0.15049 4.800689 2463"),
    ("indian_pines", TORUS, "20 12 238 1378.010 0.10987 1955.544 2225"),
    ("libs_window", {}, "15 7 98 1071.474 0.00683 1441.283 63"),
    ("libs_window", {"robust": True}, "15 7 102 1440.972 0.00228 1432.136 83"),
    ("libs_window", {"neighborhood": "bubble"}, "15 7 103 993.576 0.01822 1319.369 57"),
    ("libs_cranb", {}, "12 9 101 4444.080 0.03417 6508.867 49"),
    ("muse_udf", {}, "14 11 136 28.17455 0.00222 31.34682 88"),
]


@pytest.fixture
def table_of(real_data):
    def read(name):
        with np.load(real_data / "arrays" / f"{name.replace('window', 'cranb')}.npz") as arrays:
            table = arrays["spectra"].reshape(-1, arrays["spectra"].shape[-1])
            return table[:, arrays["window"]] if name == "libs_window" else table

    return read


@pytest.mark.parametrize(("name", "settings", "figures"), REFERENCES)
def test_reference_figures_and_every_unit(table_of, name, settings, figures):
    som, _ = fit_both(table_of(name), **settings)
    errors = som.quantization_error_, som.topographic_error_, som.cutoff_
    found = *som.shape_, np.count_nonzero(som.units_["count"]), *errors, som.n_novel_
    digits = [len(figure.partition(".")[2]) for figure in figures.split()]
    assert " ".join(f"{x:.{n}f}" for x, n in zip(found, digits, strict=True)) == figures


def test_stability_of_libs_spectra_and_of_noise(table_of):
    table = table_of("libs_window")
    noise = np.random.default_rng(0).standard_normal(table.shape)
    real, none = (
        dasksom.stability(dasksom.SOM().fit(X), X, random_state=0).stability for X in (table, noise)
    )
    assert 0.96 < real < 0.98
    assert none < 0.1


def test_gaps_in_indian_pines_change_neither_map_nor_novelty_much(table_of):
    table = table_of("indian_pines")
    som = dasksom.SOM().fit(table)
    assert -dasksom.SOM().fit(with_gaps(table)).score(table) < 1.05 * som.quantization_error_
    for lost in (np.arange(200) < 80, np.arange(200) >= 120):
        n_novel = som.assign(np.where(lost, np.nan, table)).novel.sum()
        assert 0.45 < n_novel / som.n_novel_ < 2.2
