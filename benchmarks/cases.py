"""The cases that run in this process. Each group yields rows of the table."""

from unittest import mock

import numpy as np
import peers
from timing import Row

import dasksom
from dasksom.engine.workspace import Store

FLOOR_TARGETS = {"cube": 10, "libs": 5, "noisy": 2.5, "narrow": None, "soil": None, "coast": None}
FASTERSOM_TARGETS = {"narrow": 10, "Indian Pines": 4, "LIBS window": 1}


def fits(bench):
    """Default fits in memory, against the floor and the peers."""
    for name, target in FLOOR_TARGETS.items():
        X, grid = bench.spectra(name), bench.grid(name)
        seconds = bench.plain_seconds if name == "cube" else bench.fit_seconds(X, grid=grid)
        yield Row(name, seconds, "floor", bench.floor(X.shape, grid), target)
        yield from _against_peers(bench, name, seconds, X, grid)
    for name, X in bench.small_sets.items():
        som = bench.som(grid=None)
        seconds = bench.timed(lambda som=som, X=X: som.fit(X))
        yield Row(name, seconds, "floor", bench.floor(X.shape, som.shape_))
        yield from _against_peers(bench, name, seconds, X, som.shape_)


def _against_peers(bench, name, seconds, X, grid):
    for peer in peers.installed():
        label, theirs, remark = peers.fit_seconds(peer, X, grid, bench.epochs)
        yield Row(
            name,
            seconds,
            label,
            theirs,
            FASTERSOM_TARGETS.get(name) if peer == "fastersom" else None,
            remark,
        )


def _refuse(*_):
    return False


def hard(bench):
    """Streaming, larger maps, and the data on which the search gains little."""
    cube, grid, rng = bench.cube, bench.grid("cube"), np.random.default_rng(bench.seed)
    floor, store = bench.floor(cube.shape, grid), bench.store
    with mock.patch.object(Store, "offer", _refuse):  # no budget gives exactly this
        yield Row("cube from Zarr, nothing cached", bench.fit_seconds(store), "floor", floor, 4)
    yield Row(
        "predict on cube",
        bench.pass_seconds,
        "floor of one pass",
        bench.floor(cube.shape, grid, 1),
        7,
    )
    larger = tuple(round(side * 10**0.5) for side in grid)
    yield Row(
        "cube, 10 times the units",
        bench.fit_seconds(cube, grid=larger),
        "cube",
        bench.plain_seconds,
        1 / 3.5,
    )

    noise, noise_grid = (
        rng.standard_normal((cube[..., 0].size // 10, 200), np.float32),
        bench.grid("noisy"),
    )
    yield Row(
        "white noise, 200 channels",
        bench.fit_seconds(noise, grid=noise_grid),
        "floor",
        bench.floor(noise.shape, noise_grid),
        1,
    )
    gappy = cube.astype(np.float32)
    gappy[rng.random(gappy.shape, np.float32) < 0.1] = np.nan
    yield Row(
        "cube, 10% of values missing",
        bench.fit_seconds(gappy),
        "floor",
        floor,
        1 / 3,
    )
    del gappy
    # Photon noise, with an exposure for each spectrum and a sensitivity for each channel.
    ivar = 1 / (np.abs(cube, dtype=np.float32) + np.float32(cube.mean()))
    ivar *= rng.lognormal(0, 0.5, (*cube.shape[:-1], 1))
    ivar *= rng.lognormal(0, 1, cube.shape[-1])
    yield Row("cube with ivar", bench.fit_seconds(cube, ivar), "floor", floor)


def features(bench):
    """Each feature on the cube, against a plain fit or a plain pass."""
    cube, som, plain = bench.cube, bench.fitted, bench.plain_seconds
    variants = {
        "robust": ({"robust": True}, 1.6),
        "toroidal": ({"toroidal": True}, 1.3),
        "bubble": ({"neighborhood": "bubble"}, 1.3),
        "preprocess l2": ({"preprocess": "l2"}, 1.2),
        "preprocess savgol, continuum": ({"preprocess": ["savgol", "continuum"]}, None),
    }
    for name, (parameters, limit) in variants.items():
        yield Row(
            name, bench.fit_seconds(cube, **parameters), "plain fit", plain, limit and 1 / limit
        )
    layers = {"visible": cube[..., :60].copy(), "infrared": cube[..., 60:].copy()}
    yield Row("two layers", bench.fit_seconds(layers), "plain fit", plain, 1 / 1.3)
    del layers
    labels = cube[..., 0] % 7
    passes = {
        "assign": lambda: som.assign(cube),
        "summarize, with classes": lambda: som.summarize(cube, labels),
        "most_novel": lambda: som.most_novel(cube),
        "cluster, number chosen": lambda: dasksom.cluster(som),
        "report": lambda: dasksom.report(som, bench.folder / "report.html", cube),
    }
    for name, work in passes.items():
        yield Row(name, bench.timed(work), "predict", bench.pass_seconds)


def stability(bench):
    """Ten bootstrap runs on the cube."""
    som = bench.fitted
    seconds = bench.timed(lambda: dasksom.stability(som, bench.cube, random_state=0))
    yield Row("stability, 10 runs", seconds, "plain fit", bench.plain_seconds, 1 / 8)
