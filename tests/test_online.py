"""Online training against the rule written out in NumPy, and its way through the blocks."""

import dask
import dask.array as da
import numpy as np
import oracle
import pandas as pd
import pytest
import zarr
from distributed import Client
from jobs import local_cluster, write_store
from made_spectra import mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError
from dasksom.core.grid import Grid
from dasksom.engine import blocks
from dasksom.training import online


def online_som(grid=(5, 4), **settings):
    return SOM(grid, **{"algorithm": "online", "epochs": 4, "random_state": 0} | settings)


def in_order(X, start, grid, *, neighborhood="gaussian", decay="linear", radius=None, epochs=4):
    """The prototypes after each epoch, and each epoch's mean error at presentation."""
    radii = oracle.schedule(*(radius or (np.quantile(grid.distance, 2 / 3), 0)), epochs, decay)
    codebook, recorded, errors = start.copy(), [], np.zeros(epochs)
    for epoch, rate in enumerate(oracle.schedule(0.05, 0.01, epochs, decay)):
        floor = 0.5 if neighborhood == "gaussian" else 0
        kernel = grid.kernel(max(radii[epoch], floor), neighborhood)
        for spectrum in X:
            steps = np.nan_to_num(spectrum - codebook)
            distances = (steps**2).sum(axis=1)
            codebook += rate * kernel[distances.argmin()][:, None] * steps
            errors[epoch] += np.sqrt(distances.min() / np.isfinite(spectrum).mean()) / len(X)
        recorded.append(codebook.copy())
    return np.array(recorded), errors


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1000)


@pytest.fixture
def presented(monkeypatch):
    """The first channel of each slab of spectra that is presented."""
    slabs, decoded = [], online._decoded

    def spy(parts, rows, frame):
        slabs.append(parts[0].stored[rows, 0])
        return decoded(parts, rows, frame)

    monkeypatch.setattr(online, "_decoded", spy)
    return slabs


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
def test_the_rule_on_every_grid(topology, toroidal, neighborhood, small_blocks):
    X, start = mixtures(130), mixtures(20, seed=1)
    shape = {"topology": topology, "toroidal": toroidal}
    som = online_som(
        init=start, shuffle=False, neighborhood=neighborhood, record_prototypes=True, **shape
    ).fit(X)
    recorded, errors = in_order(X, start, oracle.Grid(5, 4, **shape), neighborhood=neighborhood)
    assert_allclose(som.codebook_, recorded[-1], 1e-11)
    assert_allclose(som.history_.prototypes, recorded, 1e-11)
    assert_allclose(som.history_.qe, errors, 1e-10)
    moves = np.linalg.norm(np.diff([start, *recorded], axis=0), axis=2).mean(axis=1)
    assert_allclose(som.history_.change, moves, 1e-9)


def test_gaps_masks_and_exponential_decay(small_blocks):
    X, start = with_gaps(mixtures(130, 37), 0.1, rows=slice(0, 90, 3)), mixtures(20, 37, seed=1)
    mask, settings = np.arange(130) % 7 > 0, {"decay": "exponential", "radius": (3, 0.6)}
    som = online_som(init=start, shuffle=False, **settings).fit(X, mask=mask)
    recorded, errors = in_order(X[mask], start, oracle.Grid(5, 4), **settings)
    assert_allclose(som.codebook_, recorded[-1], 1e-11)
    assert_allclose(som.history_.qe, errors, 1e-10)


def test_whole_weights_in_order_are_repeats():
    X, start = mixtures(80), mixtures(20, seed=1)
    weights = np.random.default_rng(0).integers(0, 4, 80)
    som = online_som(init=start, shuffle=False).fit(X, sample_weight=weights)
    recorded, _ = in_order(X.repeat(weights, axis=0), start, oracle.Grid(5, 4))
    assert_allclose(som.codebook_, recorded[-1], 1e-11)


def test_winner_only_competitive_learning():
    som = online_som(
        (2, 1),
        neighborhood="bubble",
        radius=0,
        epochs=10,
        learning_rate=(0.5, 0.5 * 0.9**9),
        decay="exponential",
        shuffle=False,
        init=[[0.2, 0.6, 0.5, 0.9], [0.8, 0.4, 0.7, 0.3]],
    ).fit([[1, 1, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 1]])
    expected = [
        [6.060332016352902e-05, 1.8180996049058703e-04, 0.5655848232229601, 0.9999696983399182],
        [0.9999393966798364, 0.4343848751169582, 2.1211162057235155e-04, 9.090498024529351e-05],
    ]
    assert_allclose(som.codebook_, expected, 1e-9)
    assert som.predict([[0, 0, 0, 1]]) == 0


def test_rates_around_the_winner():
    grid = Grid(5, 5, "rectangular")
    around = online.rates_around_winner(grid, "gaussian", 2.0, 1.0)[0, 4:, 4:]
    assert_allclose(around[[0, 1, 0, 0], [1, 1, 2, 3]], [0.882, 0.779, 0.607, 0.325], atol=5e-4)
    som = online_som((5, 5), topology="rectangular").fit(mixtures())
    assert_allclose(som.history_.radius[[0, -1]], [3.162278, 0], 1e-6)


def test_the_lowest_of_equal_prototypes_learns():
    start = np.tile(mixtures(1), (4, 1)) + 1e-15 * np.arange(4)[:, None]
    X = np.tile([[1.0], [3.0]], (3, 20)) + start[0]
    som = online_som((2, 2), init=start, neighborhood="bubble", radius=0).fit(X)
    assert_array_equal(np.abs(som.codebook_ - start).max("band") > 1e-9, [1, 0, 0, 0])


def test_an_epoch_draws_n_spectra_with_replacement_by_weight(small_blocks, presented):
    X = mixtures(600)
    X[:, 0] = np.arange(600)
    weights = np.repeat([0, 1.5, 4.5], 200)
    online_som(epochs=10).fit(X, sample_weight=weights)
    epochs = np.concatenate(presented).astype(int).reshape(10, 400)
    assert_allclose(np.bincount(epochs.ravel() // 200), [0, 1000, 3000], atol=25)
    assert all(len(set(epoch)) < 300 for epoch in epochs)
    assert len(set(epochs.ravel())) > 390
    assert len(set(epochs[:, 0] // 50)) > 3, "the blocks come in a new order"


def test_only_the_seed_decides(small_blocks):
    X = mixtures(600)
    first = online_som().fit(X).codebook_
    with dask.config.set(scheduler="sync"):
        assert_array_equal(online_som(memory="4GB").fit(X).codebook_, first)
    assert not np.allclose(online_som(random_state=1).fit(X).codebook_, first)


def test_a_cluster_gives_the_same_bits(tmp_path):
    X = mixtures(12_000, 64)
    inputs = write_store(tmp_path / "X.zarr", X, (3000, 64)), da.from_array(X, (3000, 64))
    expected = online_som(epochs=2).fit(inputs[0]).codebook_
    with local_cluster(2) as cluster, Client(cluster):
        for given in inputs:
            assert_array_equal(online_som(epochs=2).fit(given).codebook_, expected)


def during_epoch(monkeypatch, number, action):
    """Act once, as the epoch of that number begins."""
    epoch, count = online.epoch, iter(range(1000))

    def disturbed(*arguments):
        if next(count) == number:
            action()
        return epoch(*arguments)

    monkeypatch.setattr(online, "epoch", disturbed)


def test_a_checkpoint_resumes_with_the_same_bits(tmp_path, monkeypatch, small_blocks):
    def interrupt():
        raise KeyboardInterrupt

    X, path = mixtures(600), tmp_path / "fit.checkpoint"
    expected = online_som().fit(X)
    during_epoch(monkeypatch, 2, interrupt)
    with pytest.raises(KeyboardInterrupt):
        online_som().fit(X, checkpoint=path)
    during_epoch(monkeypatch, 2, interrupt)  # which a fit that resumes never reaches
    resumed = online_som().fit(X, checkpoint=path)
    assert_array_equal(resumed.codebook_, expected.codebook_)
    assert resumed.history_.identical(expected.history_)


def test_a_chunk_that_is_blanked_is_noticed_in_that_epoch(tmp_path, monkeypatch, small_blocks):
    store = write_store(tmp_path / "X.zarr", mixtures(600), (100, 20))
    monkeypatch.setattr("dasksom.engine.workspace.Store.offer", lambda *arguments: None)
    during_epoch(monkeypatch, 1, lambda: zarr.open_array(store).set_block_selection(3, 1.0))
    during_epoch(monkeypatch, 2, lambda: pytest.fail("Training went on."))
    with pytest.raises(DasksomError, match="changed during the job"):
        online_som().fit(store)


def test_bootstrap_runs_tell_structure_from_noise():
    noise = np.random.default_rng(0).normal(size=(300, 20))
    found = [
        dasksom.stability(online_som(epochs=8).fit(X), X, runs=3, random_state=0).stability
        for X in (mixtures(), noise)
    ]
    assert found[0] > 0.7 > 0.3 > found[1]


def test_bootstrap_runs_see_only_their_resample(presented):
    X = mixtures(500)
    X[:, 0] = np.arange(500)
    som = online_som(epochs=20).fit(X)
    presented.clear()
    dasksom.stability(som, X, runs=2, random_state=0)
    assert 0.8 < len(set(np.concatenate(presented))) / 500 < 0.92  # 1 - exp(-2)


def test_settings_without_an_online_form_are_refused():
    X = mixtures()
    for settings, beside in ({"robust": True}, {}), ({"sample": 50}, {}), ({}, {"ivar": X}):
        with pytest.raises(DasksomError, match=f'{min(settings | beside)} needs algorithm="batch"'):
            online_som(**settings).fit(X, **beside)


def test_the_error_on_tcga_is_that_of_kohonen(real_data):
    X = pd.read_csv(real_data / "arrays/tcga_mirna.csv").select_dtypes("number").to_numpy()
    som = online_som((5, 5), neighborhood="bubble", init="random", epochs=1000)
    errors = [
        (som.set_params(random_state=seed).fit(X).assign(X).qe ** 2).mean() for seed in range(10)
    ]
    assert 123 < np.median(errors) < 127
