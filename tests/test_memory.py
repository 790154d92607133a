"""The memory budget: it holds, as measured in fresh processes, and changes no result."""

import json
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import dask
import numpy as np
import pytest
import zarr
from dask.utils import parse_bytes
from jobs import KINDS, SHAPE, LoggedReader, leave_for_a_cache, mixtures, run_job, write_scenes

from dasksom import SOM, DasksomError
from dasksom.engine import memory
from dasksom.search import cpu

MB = 10**6
CUBE_BYTES = 4 * np.prod(SHAPE)

PRELUDE = """
import json, re, dask, dask.array as da, numpy as np, dasksom
from dasksom import SOM
from dasksom.engine.engine import Engine
from dasksom.search import cpu

def status(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

def needed(call):
    try:
        call()
    except dasksom.DasksomError as refusal:
        return re.search('memory="(.*)"', str(refusal))[1]

plans, enter = [], Engine.__enter__
Engine.__enter__ = lambda engine: (plans.append(engine.plan()), enter(engine))[1]
dask.config.set(num_workers=2)
cpu.load_kernels()
before, result = status("VmRSS"), None
"""
CODA = """
print(json.dumps({"before": before, "peak": status("VmHWM"), "plans": plans, "result": result}))
"""


def measured(code, folder=None):
    """Run code in a fresh process; return its resident memory, its plans and its `result`."""
    if sys.platform != "linux":
        pytest.skip("the peak is read from /proc")
    cpu.load_kernels()  # so that the process need not compile them
    script = PRELUDE + textwrap.dedent(code) + CODA
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder)
    run = SimpleNamespace(**json.loads(output))
    run.plans = [memory.MemoryPlan(*plan) for plan in run.plans]
    return run


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A folder for stores of 400 MB, and the strip that they repeat."""
    return tmp_path_factory.mktemp("large"), mixtures((100, 1000, 200), "i2")


def write_large(large, name, chunks, **options):
    folder, strip = large
    options = {"compressors": zarr.codecs.BloscCodec(cname="lz4")} | options
    zarr.create_array(folder / name, data=np.tile(strip, (10, 1, 1)), chunks=chunks, **options)
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_the_budget_changes_no_bit(stores, kind):
    expected = run_job(kind, stores[kind])
    for cache in (0, CUBE_BYTES // 2):
        with pytest.MonkeyPatch.context() as patch:
            leave_for_a_cache(patch, cache)
            assert run_job(kind, stores[kind]) == expected


@pytest.mark.parametrize(("share", "n_cached"), [(0, 0), (0.5, 3), (1.2, 8)])
def test_what_fits_is_read_once_and_the_rest_streams(
    stores, tmp_path, monkeypatch, share, n_cached
):
    leave_for_a_cache(monkeypatch, int(share * CUBE_BYTES))
    reader = LoggedReader(stores["plain"], tmp_path / "log")
    with dask.config.set(num_workers=1):
        run_job("plain", reader.source(), epochs=5)
    assert sorted(reader.decoded().values()) == [1] * n_cached + [7] * (8 - n_cached)


def test_with_a_sample_the_data_are_read_five_times(stores, tmp_path, monkeypatch):
    leave_for_a_cache(monkeypatch, 0)
    reader = LoggedReader(stores["plain"], tmp_path / "log")
    sampled = SOM((7, 5), sample="auto", progress=False).fit(reader.source())
    assert list(reader.decoded().values()) == [5] * 8
    assert sampled.n_spectra_ == SHAPE[0] * SHAPE[1]
    monkeypatch.undo()
    full = SOM((7, 5), progress=False).fit(stores["plain"])
    assert sampled.quantization_error_ == pytest.approx(full.quantization_error_, rel=0.005)


def test_a_cube_in_little_more_memory_than_the_libraries_take(large):
    run = measured(
        """
        som = SOM((64, 40), epochs=1, memory="650MB").fit("cube")
        result = int((som.assign("cube")["unit"] >= 0).sum())
        """,
        write_large(large, "cube", (100, 200, 200)),
    )
    (plan,) = run.plans
    assert run.result == 10**6
    assert run.peak < 650 * MB
    assert run.peak - run.before > (plan.working + plan.cache - run.before) / 3


@pytest.mark.parametrize(
    "job",
    [
        "SOM((64, 40), epochs=1, robust=True, memory=budget).fit('strips')",
        "SOM((64, 40), epochs=4, sample=100_000, preprocess='l2', memory=budget).fit('strips')",
        "dasksom.stability(som.set_params(memory=budget), 'strips', runs=2).compute()",
    ],
    ids=["robust", "sample", "stability"],
)
def test_the_budget_that_a_refusal_names_is_enough(large, job):
    folder, strip = large
    if not (folder / "strips").exists():
        zarr.create_array(folder / "strips", data=np.tile(strip, (3, 1, 1)), chunks=(20, 1000, 200))
    run = measured(
        f"""
        som = SOM((64, 40), epochs=1).fit(np.random.default_rng(0).random((50, 200)))
        job = lambda budget: {job}
        job(result := needed(lambda: job("100MB")))
        """,
        folder,
    )
    assert 0.6 * parse_bytes(run.result) < run.peak < parse_bytes(run.result)


@pytest.mark.parametrize(
    ("name", "chunks", "options"),
    [("bands", (1000, 1000, 1), {}), ("raw", (1000, 1000, 200), {"compressors": None})],
    ids=["a band a chunk", "one raw chunk"],
)
def test_the_budget_holds_for_an_awkward_store(large, name, chunks, options):
    run = measured(
        f"result = SOM((8, 6), epochs=1, memory='600MB').fit('{name}').n_spectra_",
        write_large(large, name, chunks, **options),
    )
    assert run.result == 10**6
    assert run.peak < 600 * MB


def test_one_huge_compressed_chunk_is_refused_with_a_budget_that_works(large):
    folder = write_large(large, "huge", (1000, 1000, 200))
    with pytest.raises(DasksomError, match=r"Allow memory=.*store the data in smaller chunks"):
        SOM((8, 6), memory="900MB").fit(folder / "huge")
    run = measured(
        """
        job = lambda budget: SOM((8, 6), epochs=1, memory=budget).fit("huge")
        job(result := needed(lambda: job("900MB")))
        """,
        folder,
    )
    assert 0.5 * parse_bytes(run.result) < run.peak < parse_bytes(run.result)


@pytest.mark.parametrize(
    ("shape", "grid", "limit"),
    [
        ((1_000_000, 3), (50, 50), 300 * MB),
        ((1_000, 3), (300, 300), 300 * MB),
        ((2_000, 25_000), (20, 20), 25_000**2 * 4 // 2),
    ],
    ids=["spectra by units", "units by units", "channels by channels"],
)
def test_no_array_of_the_product_of_two_sizes(shape, grid, limit):
    run = measured(
        f"""
        rng, (n, p) = np.random.default_rng(0), {shape}
        X = da.from_array(rng.random((n, 3), "f4") @ rng.random((3, p), "f4"), chunks=-1)
        before = status("VmRSS")
        result = SOM({grid}, epochs=2, memory="3GB").fit(X).n_spectra_
        """
    )
    assert run.result == shape[0]
    assert run.peak - run.before < limit
    assert run.peak < run.plans[0].working + 5 * np.prod(shape) + 16 * shape[0]  # and the cache


def test_a_lazy_array_of_over_two_billion_values_streams_and_is_counted_exactly():
    run = measured(
        """
        n, p = 2**24 + 5, 129
        def block(block_info):
            (start, stop), _ = block_info[None]["array-location"]
            values = np.tile(np.arange(p, dtype="u1"), (stop - start, 1))
            values[: 4 * (start == 0)] += 100
            return values
        chunks = da.core.normalize_chunks((2**15, p), (n, p))
        X = da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0), "u1"))
        init = np.arange(p) + np.array([[0], [100]])
        som = SOM((2, 1), epochs=0, init=init, memory="700MB").fit(X)
        result = [X.size, som.n_spectra_, *som.units_["count"].values.tolist()]
        """
    )
    size, *counts = run.result
    assert size > 2**31
    assert counts == [2**24 + 5, 2**24 + 1, 4]
    assert run.peak < 700 * MB


def test_an_impossible_grid_is_refused_before_any_read(stores, tmp_path):
    reader = LoggedReader(stores["plain"], tmp_path / "log")
    with pytest.raises(DasksomError, match=r"needs [\d.]+ TiB of memory.*choose a smaller grid"):
        SOM((100_000, 100_000)).fit(reader.source())
    assert not reader.decoded()


@pytest.mark.parametrize("budget", ["plenty", "-1GB", 0, [1], float("nan")])
def test_a_budget_that_is_no_size(budget):
    with pytest.raises(DasksomError, match='memory must be a size such as "2GB"'):
        SOM(memory=budget).fit(np.eye(5))


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("3:cpu:/\n2:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("2:memory:/docker/as_the_host_names_it", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_default_budget_heeds_the_control_group(tmp_path, monkeypatch, membership, file):
    limit = memory.resident() + 200 * MB
    for name, text in {"own": membership, file: limit, "memory.max": "max"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert limit - 100 * MB < memory.budget_within(None, None) < limit


def test_no_budget_exceeds_what_a_worker_can_hold():
    assert memory.budget_within(8000 * MB, 1000 * MB) < 800 * MB  # where Dask pauses a worker
