"""The radius's way down, on planes and tori, and stopping once the map has settled."""

import numpy as np
import oracle
import pytest
from made_spectra import fit_both, mixtures
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM


@pytest.mark.parametrize("decay", ["linear", "exponential"])
@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
def test_a_torus_with_either_kernel_and_decay(topology, neighborhood, decay):
    shape = {"grid": (7, 6), "topology": topology, "toroidal": True, "radius": (3.3, 0.8)}
    som, expected = fit_both(mixtures(), epochs=6, neighborhood=neighborhood, decay=decay, **shape)
    assert_allclose(som.history_.radius, expected.radii)


def test_exponential_decay_to_zero_stays_linear():
    som = SOM((5, 4), epochs=5, radius=(2, 0), decay="exponential").fit(mixtures())
    assert_allclose(som.history_.radius, [2, 1.5, 1, 0.5, 0])


def test_stability_goes_round_a_torus():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 400)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    settings = {"topology": "rectangular", "init": "random", "radius": (5, 1), "random_state": 0}
    torus, line = (
        dasksom.stability(SOM((12, 1), toroidal=wraps, **settings).fit(ring), ring, 6, 0).stability
        for wraps in (True, False)
    )
    assert torus > 0.9 > line  # a line cuts the ring open, in another place each time


@pytest.mark.parametrize("tol", [0.1, 0.01])
def test_tol_stops_at_the_first_small_movement(tol):
    X, settings = mixtures(), {"grid": (6, 4), "radius": (1, 1)}
    errors, movements = np.transpose(oracle.Map(X, **settings).history)
    epochs = 1 + np.argmax(movements < tol * errors)
    som = SOM(tol=tol, **settings).fit(X)
    assert 1 < som.history_.sizes["epoch"] == epochs < 50
    assert_allclose(som.codebook_, oracle.Map(X, epochs=epochs, **settings).codebook, 1e-9)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_tol_never_cuts_a_shrinking_radius_short(algorithm):
    som = SOM((6, 4), epochs=9, tol=100, algorithm=algorithm)
    assert som.fit(mixtures()).history_.sizes["epoch"] == 9
    assert som.set_params(radius=1).fit(mixtures()).history_.sizes["epoch"] == 1


def test_the_prototypes_of_each_epoch_are_recorded():
    X, settings = mixtures(), {"grid": (6, 4), "radius": (1, 1), "scale": True}
    som = SOM(epochs=3, record_prototypes=True, **settings).fit(X)
    expected = [oracle.Map(X, epochs=epochs, **settings).codebook for epochs in (1, 2, 3)]
    assert_allclose(som.history_.prototypes, expected, 1e-9)
    assert_array_equal(list(SOM(epochs=3).fit(X).history_), ["radius", "qe", "change"])
