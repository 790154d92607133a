"""Every way to search a codebook gives the units of float64 brute force."""

import itertools

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_spectra import mixtures
from numpy.testing import assert_allclose, assert_array_equal

from dasksom.search import cpu
from dasksom.search.buffers import Memo, padded
from dasksom.search.codebook import Codebook
from dasksom.search.index import Index
from dasksom.search.kernels import nearest
from dasksom.search.points import Points, WeightedPoints
from dasksom.search.spectra import Frame, Spectra
from dasksom.search.tuning import Tuner

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**31)
scales = st.sampled_from([1, 1e-17, 1e17, 1e-60, 1e60])
unit_counts = st.sampled_from([2, 3, 15, 16, 17, 100, 257, 600])
channel_counts = st.sampled_from([2, 3, 8, 14, 15, 16, 17, 40, 65, 150])


def on_a_sheet(rng, n, p):
    points = mixtures(n, p, noise=rng.choice([0, 1e-6, 0.02]), seed=rng.integers(2**31))
    return points - points.mean(axis=0)


def with_twins(rng, n, p):
    """Duplicates, and near-duplicates that only float64 tells apart."""
    offsets = rng.choice([0, 1e-9, 1e-7, 1e-5], (n, 1)) * rng.standard_normal((n, p))
    return rng.choice(rng.standard_normal((5, p)), n) + offsets


CLOUDS = {
    "noise": lambda rng, n, p: rng.standard_normal((n, p)),
    "sheet": on_a_sheet,
    "line": lambda rng, n, p: rng.standard_normal((n, 1)) * rng.standard_normal(p),
    "lattice": lambda rng, n, p: rng.integers(-1, 2, (n, p)) * (np.arange(p) < 5) * 1.0,
    "twins": with_twins,
    "off centre": lambda rng, n, p: 1000 + rng.standard_normal((n, p)),
    "uneven channels": lambda rng, n, p: rng.standard_normal((n, p)) * np.geomspace(1, 1e-9, p),
    "uneven norms": lambda rng, n, p: rng.standard_normal((n, p)) * rng.lognormal(0, 4, (n, 1)),
}
clouds = st.sampled_from(list(CLOUDS))


def problem(cloud, m, p, seed):
    """Prototypes, and spectra from the same cloud, on prototypes and midway between them."""
    rng = np.random.default_rng(seed)
    prototypes, others = np.split(CLOUDS[cloud](rng, m + 30, p), [m])
    some, more = rng.choice(prototypes, (2, 10))
    return prototypes, np.vstack([others, some, (some + more) / 2, np.zeros(p)])


def every_kind_of_points(codebook, v):
    if v is None:
        return [Points(codebook)]
    # The typical weights are a hint, so wrong ones must do no harm.
    hints = v.mean(axis=0) + v.mean(), np.geomspace(1e-40, 1, codebook.n_channels)
    return [WeightedPoints(codebook, precision) for precision in hints]


def every_index(prototypes, variance, v):
    for points in every_kind_of_points(Codebook.of(prototypes, prototypes.shape[1], variance), v):
        yield Index(points)
        n = points.n_terms
        axes = np.linalg.eigh(np.cov(points.take(slice(None)).T))[1][:, ::-1]
        axes = np.pad(axes, [(0, padded(n) - n), (0, 0)])
        for depth in {min(depth, n) for depth in (1, 12, 13, 16, 32, 64, 128)}:
            for use_boxes in (False, True) if v is None else (False,):
                yield Index(points, axes[:, :depth], use_boxes)


def memo_from_another_codebook(spectra, frame, index):
    codebook, n = index.points.codebook, len(spectra)
    mirrored = Codebook.of(-codebook.values, codebook.n_channels, codebook.variance)
    memo = Memo(np.empty((n, index.n_features), np.float32), np.empty(n), is_filled=False)
    cpu.search(spectra, frame, Index(Points(mirrored), index.axes), memo=memo)
    return memo._replace(is_filled=True)


def assert_exact(spectra, frame, prototypes, x, v=None, variance=None):
    """Compare every index with brute force on the training values `x`."""
    variance = variance or prototypes.var(axis=0).sum() or 1.0
    g = np.ones(len(x)) if v is None else frame.importance.sum() / ((v > 0) @ frame.importance)
    distances = g[:, None] * oracle.squared_distances(x, prototypes, v)
    tolerance, rows = 1e-12 * variance, np.arange(len(x))
    # Where rounding reaches the edge of the tolerance, float64 itself has two answers.
    rounding = 1e-14 * np.partition(distances, 1, axis=1)[:, 1:2]
    answers = []
    for edge in (np.maximum(tolerance - rounding, 0), tolerance + rounding):
        first = oracle.winners(distances, edge)
        answers.append(np.column_stack([first, oracle.runners_up(distances, first, edge)]))
    are_apart = (np.diff(np.sort(distances)[:, :3]) > rounding).all(axis=1)
    is_clear = (answers[0] == answers[1]).all(axis=1) & (are_apart | (rounding[:, 0] < tolerance))
    for index in every_index(prototypes, variance, v):
        memos = [None]
        if index.axes is not None and v is None:
            memos.append(memo_from_another_codebook(spectra, frame, index))
        for n_places, memo, screen in itertools.product((1, 2), memos, (False, True)):
            options = {"n_places": n_places, "memo": memo, "screen": screen}
            units, errors, _ = cpu.search(spectra, frame, index, **options)
            assert_array_equal(units[is_clear], answers[0][is_clear, :n_places])
            expected = np.sqrt(distances[rows, answers[1][:, 0]])
            assert_allclose(errors, expected, 1e-9, 1e-6 * variance**0.5)
            expected = np.sqrt(distances[rows, units[:, 0]])
            assert_allclose(errors, expected, 1e-12, 1e-11 * variance**0.5)


def far_and_near(x):
    return x * np.resize([1, 1e2, 1e5, 1e9, 1e20, 1e40, 1e-8, 1e-30, 1e-50], (len(x), 1))


def unmoved(p):
    return Frame.around(np.zeros(p))


@seeded
@given(clouds, unit_counts, channel_counts, scales, seeds)
def test_complete_spectra(cloud, m, p, scale, seed):
    prototypes, x = (scale * points for points in problem(cloud, m, p, seed))
    assert_exact(Spectra.of(x), unmoved(p), prototypes, x)


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize(("m", "p"), [(4097, 3), (4500, 40), (70, 1100)])
def test_large_and_wide_codebooks(cloud, m, p):
    prototypes, x = problem(cloud, m, p if cloud in ("sheet", "twins") else min(p, 200), 0)
    assert_exact(Spectra.of(x), unmoved(x.shape[1]), prototypes, x)


@settings(seeded, max_examples=60)
@given(clouds, unit_counts, channel_counts, seeds)
def test_spectra_far_outside_or_deep_inside_the_map(cloud, m, p, seed):
    prototypes, x = problem(cloud, m, p, seed)
    x = far_and_near(x)
    assert_exact(Spectra.of(x), unmoved(p), prototypes, x)


def assert_exact_with_weights(prototypes, x, ivar_scale, seed, spread=2):
    rng, p = np.random.default_rng(seed), x.shape[1]
    present = rng.random(x.shape) < rng.choice([0, 0.7, 1], (len(x), 1))
    present[np.arange(len(x)), rng.integers(p, size=len(x))] = True
    v = present * ivar_scale * rng.lognormal(0, spread, x.shape) if ivar_scale else present
    frame = Frame(np.zeros(p), np.ones(p), rng.uniform(0.5, 2, p))
    variance = (prototypes.var(axis=0).sum() or 1.0) * (ivar_scale or 1)
    spectra = Spectra.of(np.where(present, x, np.nan), v)
    assert_exact(spectra, frame, prototypes, x, v * 1.0, variance)


ivar_scales = st.sampled_from([None, 1e-14, 1, 1e14])


@seeded
@given(clouds, unit_counts, channel_counts, scales, ivar_scales, st.sampled_from([0, 2, 9]), seeds)
def test_gaps_and_inverse_variances(cloud, m, p, scale, ivar_scale, spread, seed):
    prototypes, x = (scale * points for points in problem(cloud, m, p, seed))
    assert_exact_with_weights(prototypes, x, ivar_scale, seed, spread)


@settings(seeded, max_examples=60)
@given(clouds, unit_counts, channel_counts, ivar_scales, seeds)
def test_weighted_spectra_far_outside_or_deep_inside_the_map(cloud, m, p, ivar_scale, seed):
    prototypes, x = problem(cloud, m, p, seed)
    assert_exact_with_weights(prototypes, far_and_near(x), ivar_scale, seed)


def test_weights_too_large_to_bring_into_the_units_of_the_scores():
    prototypes, x = (1e90 * points for points in problem("noise", 100, 8, 0))
    prototypes[0, 0] = 1e100  # sets the unit, in a channel that the spectra lack
    for ivar in np.geomspace(1e120, 1e125, 11):
        v = np.tile(ivar * (np.arange(8) > 0), (len(x), 1))
        assert_exact(Spectra.of(x, v), unmoved(8), prototypes, x, v, variance=1e180 * ivar)


@pytest.mark.parametrize(
    ("dtype", "offset"),
    [
        ("f2", 100),
        ("f4", 30_000),
        (">f4", 30_000),
        (">f8", 1e9),
        ("i1", -100),
        ("u1", 230),
        ("i2", -32_740),
        (">u2", 65_510),
        ("i4", 2**31 - 30),
        ("u4", 2**32 - 30),
        ("i8", 2**40),
    ],
)
@pytest.mark.parametrize("p", [3, 37])
def test_stored_types_far_from_zero(dtype, offset, p):
    rng = np.random.default_rng(0)
    stored = (offset + 3 * rng.standard_normal((200, p))).astype(dtype)
    center, gain = stored.mean(axis=0, dtype=float), rng.uniform(0.5, 2, p)
    x = (stored.astype(float) - center) * gain
    assert_exact(Spectra.of(stored), Frame(center, gain, np.ones(p)), x[::2], x)


def test_chosen_rows_with_factors_of_their_own():
    rng = np.random.default_rng(0)
    stored, rows = rng.integers(100, size=(300, 21), dtype=np.int16), rng.permutation(300)[:101]
    gain, shift = rng.uniform(0.5, 2, (2, 101))
    x = stored[rows] * gain[:, None] + shift[:, None]
    assert_exact(Spectra(stored, rows, gain, shift), unmoved(21), rng.uniform(0, 99, (50, 21)), x)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_among_identical_prototypes_the_lowest_win(value):
    x = np.random.default_rng(0).standard_normal((20, 20))
    assert_exact(Spectra.of(x), unmoved(20), np.full((300, 20), value), x, variance=1.0)
    assert_exact_with_weights(np.full((300, 20), value), x, ivar_scale=1, seed=0)


@pytest.mark.parametrize("weights", ["none", "gaps", "ivar"])
def test_tuning_prunes_a_smooth_codebook_and_changes_no_unit(weights):
    rng, x = np.random.default_rng(0), mixtures(200, 100) - 0.5
    precision = rng.lognormal(0, 2 * (weights == "ivar"), 100)
    v = {
        "none": None,
        "gaps": rng.random(x.shape) < 0.9,
        "ivar": precision * rng.lognormal(0, 0.3, x.shape),
    }[weights]
    spectra = Spectra.of(x, v)
    tuner = Tuner(spectra, unmoved(100), precision)
    for seed in range(3):
        prototypes = mixtures(2000, 100, noise=0, seed=seed) - 0.5
        index = tuner.index(Codebook.of(prototypes, 100, 1.0), n_spectra=10**6)
        units, _, effort = cpu.search(spectra, unmoved(100), index)
        assert index.axes is not None
        assert effort[-1] < 10 * len(x)
        distances = oracle.squared_distances(x, prototypes, v)
        assert_array_equal(units[:, 0], oracle.winners(distances, 1e-12))
    assert len(nearest.search.signatures) == 1, "each further one makes users wait ten seconds"


@pytest.mark.parametrize("v", [None, np.ones((200, 400), bool)], ids=["complete", "weighted"])
def test_tuning_takes_the_full_product_for_prototypes_of_noise(v):
    x, prototypes = np.random.default_rng(0).standard_normal((2, 200, 400))
    tuner = Tuner(Spectra.of(x, v), unmoved(400), np.ones(400))
    assert tuner.index(Codebook.of(prototypes, 400, 400.0), n_spectra=10**6).axes is None


def test_an_index_for_complete_spectra_refuses_weighted_ones():
    index = Index(Points(Codebook.of(np.eye(3), 3, 1.0)))
    with pytest.raises(ValueError, match="index of their own"):
        cpu.search(Spectra.of(np.eye(3), np.ones((3, 3))), unmoved(3), index)


def test_weighted_points_refuse_boxes():
    points = WeightedPoints(Codebook.of(np.eye(3), 3, 1.0), np.ones(3))
    with pytest.raises(ValueError, match="Boxes"):
        Index(points, np.eye(16, 2), use_boxes=True)
