import numpy as np
import pytest
from made_spectra import labelled, mixtures
from sklearn.exceptions import NotFittedError

from dasksom import SOM, DasksomError

TABLE = mixtures()
BAD = {
    "grid": [5, (1, 1), (0, 4), (2.5, 4), (2, 3, 4), "5x4", (100_000, 100_000)],
    "topology": ["hex", None],
    "toroidal": ["yes"],
    "neighborhood": ["cone"],
    "epochs": [-1, 2.5, True],
    "radius": [-1, (3, np.nan), (3, 2, 1), "wide"],
    "decay": ["fast"],
    "init": ["kmeans", None, np.zeros(5), np.zeros((5, 20)), np.full((6, 20), np.nan)],
    "tol": [-1],
    "sample": [0, 0.5, "half"],
    "random_state": [-1, "seed"],
    "max_missing": [1.5],
    "preprocess": ["msc", np.sqrt, "l2:3", "savgol:4", "savgol:5,5", "savgol:21", "reference:900"],
    "bands": [[(0, 10)], [True, False], [1, 2, 3], "Fe", slice(400, 500, 20), []],
    "band_dim": ["time", 1.5],
    "layer_weights": [[1.0]],
    "memory": ["plenty"],
    "progress": ["loud"],
}


@pytest.mark.parametrize(("name", "value"), [(name, v) for name in BAD for v in BAD[name]])
def test_a_bad_setting_is_named(name, value):
    som = SOM(**{"grid": (3, 2), name: value})
    with pytest.raises(DasksomError, match=f"{name}|savgol|reference|matches none|time"):
        som.fit(labelled(TABLE))
    with pytest.raises(NotFittedError):
        som.predict(TABLE)


@pytest.mark.parametrize(
    "X",
    [None, 3, [], {}, TABLE[0], TABLE[:0], TABLE + 1j, np.full((9, 3), "a"), [TABLE, TABLE[:, 1:]]],
    ids=range(9),
)
def test_bad_input_is_refused_and_the_fitted_map_stays(X):
    som = SOM(epochs=1).fit(TABLE)
    with pytest.raises(DasksomError):
        som.fit(X)
    assert som.n_spectra_ == 300
