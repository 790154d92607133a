"""Large data sets grown from real spectra."""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zarr

CHUNK_BYTES = 16_000_000


class Workload(NamedTuple):
    parent: str
    shape: tuple[int, ...]
    dtype: str
    grid: tuple[int, int]


WORKLOADS = {
    "cube": Workload("indian_pines", (1000, 1000, 200), "int16", (64, 40)),
    "libs": Workload("libs_cranb", (30_000, 7152), "float32", (36, 24)),
    "noisy": Workload("muse_udf", (400, 500, 500), "float32", (40, 25)),
    "narrow": Workload("landsat7", (2000, 2000, 6), "int16", (30, 30)),
    # No constant of the search was fitted to these two.
    "soil": Workload("nir_soil", (200_000, 700), "float64", (45, 30)),
    "coast": Workload("aviris_santa_barbara", (600, 800, 224), "float32", (50, 50)),
}


def real_arrays(name):
    """Open one of the real data sets; None if DASKSOM_TEST_DATA does not name their folder."""
    folder = os.environ.get("DASKSOM_TEST_DATA")
    return np.load(Path(folder, "arrays", f"{name}.npz")) if folder else None


def made_up(n_spectra, n_channels):
    """Stand in for real spectra, so that the benchmarks can be tried anywhere."""
    rng = np.random.default_rng(0)
    shapes = rng.standard_normal((12, n_channels)).cumsum(axis=1)
    amounts = rng.standard_normal((n_spectra, 12)) / np.arange(1, 13)
    return 3000 + 50 * amounts @ shapes + 20 * rng.standard_normal((n_spectra, n_channels))


@cache
def _parents(name):
    """Return the real spectra and each channel's noise: what their first 32 components leave."""
    workload = WORKLOADS[name]
    n_channels, real = workload.shape[-1], real_arrays(workload.parent)
    spectra = real["spectra"].reshape(-1, n_channels) if real else made_up(100, n_channels)
    spectra = spectra.astype(np.float32)
    strengths, axes = np.linalg.svd(spectra - spectra.mean(axis=0), full_matrices=False)[1:]
    weak = slice(min(32, n_channels // 2), None)
    return spectra, np.sqrt(strengths[weak] ** 2 @ axes[weak] ** 2 / len(spectra))


def _slabs(name, length, seed):
    """Yield runs of the first axis: blends of neighbouring real spectra, with fresh noise."""
    (_, *rest), dtype = WORKLOADS[name].shape, np.dtype(WORKLOADS[name].dtype)
    (parents, noise), rng = _parents(name), np.random.default_rng(seed)
    step = max(1, CHUNK_BYTES // (np.prod(rest) * dtype.itemsize))
    for start in range(0, length, step):
        shape = (min(step, length - start), *rest)
        place = rng.uniform(0, len(parents) - 1, shape[:-1])
        before, share = place.astype(int), (place % 1).astype(np.float32)[..., None]
        slab = parents[before] + share * (parents[before + 1] - parents[before])
        slab += noise * rng.standard_normal(shape, np.float32)
        yield (
            slice(start, start + len(slab)),
            (slab.round() if dtype.kind == "i" else slab).astype(dtype),
        )


def _length(name, scale):
    return max(1, round(WORKLOADS[name].shape[0] * scale))


def in_memory(name, scale=1, seed=0):
    """Grow a workload, `scale` times as long as its usual size."""
    return np.concatenate([slab for _, slab in _slabs(name, _length(name, scale), seed)])


def as_zarr(name, path, scale=1, seed=0):
    """Write a workload with Zarr's default codec (zstd), in chunks of about 16 MB."""
    length, store = _length(name, scale), None
    for rows, slab in _slabs(name, length, seed):
        if store is None:
            shape = (length, *slab.shape[1:])
            store = zarr.create_array(path, shape=shape, chunks=slab.shape, dtype=slab.dtype)
        store[rows] = slab
    return str(path)


def repeated(store, path, times):
    """Make a store that holds another several times over, from hard links to its chunks."""
    original = zarr.open_array(store)
    n_chunks = original.cdata_shape[0]
    shape = (times * n_chunks * original.chunks[0], *original.shape[1:])
    zarr.create_array(path, shape=shape, chunks=original.chunks, dtype=original.dtype)
    for number in range(times * n_chunks):
        source, target = Path(store, f"c/{number % n_chunks}"), Path(path, f"c/{number}")
        shutil.copytree(source, target, copy_function=os.link)
    return str(path)
