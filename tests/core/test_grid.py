import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasksom.core.grid import Grid, default_n_units
from dasksom.core.neighborhood import Smoother, kernel
from dasksom.core.schedule import schedule

LAYOUTS = [
    (xdim, ydim, topology, toroidal)
    for xdim, ydim in [(1, 2), (1, 5), (2, 1), (7, 1), (2, 2), (3, 2), (5, 6), (4, 7), (11, 8)]
    for topology in ("hexagonal", "rectangular")
    for toroidal in (False, True)
    if not (toroidal and topology == "hexagonal" and ydim % 2)
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_geometry_equals_the_dense_matrices(layout):
    grid, dense = Grid(*layout), oracle.Grid(*layout)
    units = np.arange(grid.n_units)
    assert_allclose(grid.coordinates, np.column_stack([dense.x, dense.y]))
    assert_array_equal(grid.distance(units[:, None], units), dense.distance)
    assert_array_equal(grid.edges, np.argwhere(np.triu(dense.neighbours)))
    for share in (0, 0.3, 2 / 3, 1):
        assert grid.distance_quantile(share) == pytest.approx(np.quantile(dense.distance, share))


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_smoothing_equals_the_dense_kernel(layout, neighborhood):
    grid, dense = Grid(*layout), oracle.Grid(*layout)
    values = np.random.default_rng(0).random((grid.n_units, 3))
    for radius in (0, 0.1, 0.5, 1, 1.5, 2, 3, 4.4, 50):
        smoother, matrix = Smoother(grid, neighborhood, radius), dense.kernel(radius, neighborhood)
        assert_allclose(smoother(values), matrix @ values, 1e-12)
        assert_allclose(smoother(values[:, 0]), matrix @ values[:, 0], 1e-12)


def test_a_vanishing_radius_reaches_only_the_unit_itself():
    values = np.arange(12.0)
    assert_array_equal(Smoother(Grid(4, 3), "gaussian", 1e-200)(values), values)


def test_a_bubble_includes_the_ring_at_its_radius():
    spike = np.eye(49)[24]
    assert Smoother(Grid(7, 7), "bubble", np.sqrt(3))(spike).sum() == 1 + 6 + 6


def test_inner_hexagonal_units_have_six_neighbours():
    degrees = np.bincount(Grid(5, 6).edges.ravel()).reshape(6, 5)
    assert (degrees[1:-1, 1:-1] == 6).all()


def test_reference_values_of_the_five_by_five_grid():
    assert round(Grid(5, 5, "rectangular").distance_quantile(2 / 3), 6) == 3.162278
    gaussian = kernel("gaussian", 4 * np.array([1, 2, 4, 9]), 2)
    assert gaussian.round(3).tolist() == [0.882, 0.779, 0.607, 0.325]


@pytest.mark.parametrize(
    ("n", "p", "is_capped"),
    [(4, 2, False), (21025, 200, False), (10**8, 200, True), (10**6, 25_000, True)],
)
@pytest.mark.parametrize("ratio", [1, 1.7, 20])
def test_default_grid(n, p, is_capped, ratio):
    n_units, capped = default_n_units(n, p)
    grid = Grid.default(n_units, ratio, "hexagonal", False)
    assert (grid.xdim, grid.ydim) == oracle.default_shape(n, p, (ratio**2, 1))
    assert capped == is_capped
    assert Grid.default(n_units, ratio, "hexagonal", True).ydim % 2 == 0


@pytest.mark.parametrize(
    ("ends", "epochs", "decay", "expected"),
    [
        ((4, 1), 4, "linear", [4, 3, 2, 1]),
        ((4, 1), 3, "exponential", [4, 2, 1]),
        ((4, 0), 3, "exponential", [4, 2, 0]),
        ((4, 1), 1, "exponential", [4]),
        ((4, 1), 0, "exponential", []),
    ],
)
def test_schedule(ends, epochs, decay, expected):
    assert_allclose(schedule(ends, epochs, decay), expected)
