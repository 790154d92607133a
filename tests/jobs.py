"""Data, jobs and probes for the tests of clusters, checkpoints, memory and stores.

Other processes import this module too.
"""

import gc
import itertools
import os
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import zarr
from distributed import LocalCluster

import dasksom
from dasksom.engine import memory, workspace
from dasksom.engine.engine import Engine
from dasksom.io.source import Source
from dasksom.io.zarr_reader import ZarrReader

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
SHAPE, CHUNKS = (256, 128, 128), (32, 128, 128)
KINDS = ("plain", "robust", "gaps", "sample", "stability")


def local_cluster(n_workers, **options):
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **LOOPBACK | options)


def mixtures(shape, dtype="f4", seed=0):
    """Noisy mixtures of five smooth spectra."""
    rng = np.random.default_rng(seed)
    members = np.random.default_rng(7).normal(size=(5, shape[-1])).cumsum(axis=1)
    values = rng.random((*shape[:-1], 5), "f4") @ (50 * members).astype("f4")
    values += 20 * rng.random(shape, "f4")
    return values.astype(dtype, copy=False)


def write_store(path, values, chunks, **options):
    zarr.create_array(path, data=values, chunks=chunks, **options)
    return str(path)


def write_scenes(folder):
    """Write a cube of eight blocks, as it is and with gaps; return each kind of job's store."""
    values = mixtures(SHAPE)
    stores = dict.fromkeys(KINDS, write_store(folder / "whole.zarr", values, CHUNKS))
    values[np.random.default_rng(1).random(values.shape) < 0.002] = np.nan
    return stores | {"gaps": write_store(folder / "gaps.zarr", values, CHUNKS)}


def run_job(kind, X, checkpoint=None, **parameters):
    """Run one kind of job, and return all of its numbers as bytes."""
    own = {"robust": {"robust": True}, "sample": {"sample": 2000, "init": "random"}}.get(kind, {})
    defaults = {"grid": (7, 5), "epochs": 5, "random_state": 1, "progress": False}
    som = dasksom.SOM(**defaults | own | parameters)
    if kind == "stability":
        som.fit(mixtures((100, 128)))
        result = dasksom.stability(som, X, runs=3, random_state=2, checkpoint=checkpoint)
        return b"".join(variable.to_numpy().tobytes() for variable in result.data_vars.values())
    som.fit(X, checkpoint=checkpoint)
    numbers = som.codebook_, som.history_["qe"], som.units_["count"], som.cutoff_
    return b"".join(np.asarray(own).tobytes() for own in numbers)


def after_each_pass(monkeypatch, action):
    """Call `action` with the number of each finished pass, from 1, and its result."""
    reduce, numbers = Engine.reduce, itertools.count(1)

    def watched(*arguments):
        result = reduce(*arguments)
        action(next(numbers), result)
        return result

    monkeypatch.setattr(Engine, "reduce", watched)


def leave_for_a_cache(monkeypatch, size):
    """Replace the default budget with the least that a job needs plus `size`, on any machine."""
    plan = memory.plan_memory

    def tight_plan(footprint, n_tasks, threads, budget, held):
        budget = memory.least_budget(footprint, n_tasks, held) + size
        return plan(footprint, n_tasks, threads, budget, held)

    monkeypatch.setattr(memory, "plan_memory", tight_plan)


class LoggedReader(ZarrReader):
    """A real store's reader that logs each chunk that any process decodes."""

    def __init__(self, store, log, axes=None):
        super().__init__(zarr.open_array(store), axes)
        self.log = Path(log)
        self.log.write_text("")

    def _decode(self, codec, encoded, key):
        with self.log.open("a") as file:
            file.write(f"{key}\n")
        return super()._decode(codec, encoded, key)

    def decoded(self):
        return Counter(self.log.read_text().splitlines())

    def source(self):
        return Source(self, ("y", "x", "band"))


def bytes_in_use():
    gc.collect()
    memory.give_back_freed()
    return memory.resident()


def cached_bytes():
    """Count what this process has cached, for any job."""
    stores = [store for own in workspace._workspaces.values() for store in (own.blocks, own.notes)]
    return sum(size for store in stores for _, size in store._items.values())


def run_until_killed(moment, *job):
    """Run a job that saves every epoch, and SIGKILL it the n-th time that something happens."""
    event, n = moment
    numbers, patch = itertools.count(1), pytest.MonkeyPatch()

    def die_if_due(*_):
        if next(numbers) == n:
            os.kill(os.getpid(), signal.SIGKILL)

    def write_half(file, **arrays):
        file.write(b"PK")
        file.flush()
        die_if_due()
        file.seek(0)
        savez(file, **arrays)

    savez, rename = np.savez, Path.replace
    patch.setattr("dasksom.training.checkpoint._TIME_SHARE", np.inf)
    if event == "pass":
        after_each_pass(patch, die_if_due)
    elif event == "writing":
        patch.setattr(np, "savez", write_half)
    else:
        patch.setattr(Path, "replace", lambda *paths: (rename(*paths), die_if_due()))
    run_job(*job)
