"""Jobs on real worker processes, which die, join late and are set up wrongly."""

import hashlib
import os
import pickle
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, SchedulerPlugin, get_client, wait
from jobs import (
    CHUNKS,
    KINDS,
    SHAPE,
    LoggedReader,
    after_each_pass,
    bytes_in_use,
    cached_bytes,
    local_cluster,
    mixtures,
    run_job,
    write_scenes,
    write_store,
)

import dasksom
from dasksom import SOM, DasksomError
from dasksom.core.distribution import CAPACITY
from dasksom.engine import blocks, progress
from dasksom.engine.cluster import deal
from dasksom.engine.workspace import Store

PATIENCE = 120  # seconds; only a failing test waits that long


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="module")
def undisturbed(stores):
    @cache
    def on_one_thread(kind):
        with dask.config.set(scheduler="sync"):
            return run_job(kind, stores[kind])

    return on_one_thread


@pytest.fixture(scope="module")
def cluster():
    # This long after a death, Dask retires the worker if it is down, even by a later test's kill.
    patient = {"distributed.deploy.lost-worker-timeout": "1h"}
    with dask.config.set(patient), local_cluster(2, memory_limit="2GB") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, PATIENCE)
        yield client


@pytest.fixture
def empty_cluster():
    with local_cluster(0, memory_limit="2GB") as cluster, Client(cluster):
        yield cluster


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Killer(SchedulerPlugin):
    """Kills workers in some passes, as soon as they have a partial result to lose."""

    name = "killer"

    def __init__(self, cluster, passes, everyone):
        self.cluster, self.passes, self.everyone = cluster, set(passes), everyone
        self.seen = {}

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if finish != "memory" or not key[0].startswith("blocks-"):
            return
        number = self.seen.setdefault(key[0], len(self.seen) + 1)
        if number in self.passes:
            self.passes.remove(number)
            for nanny in self.cluster.workers.values():
                if self.everyone or nanny.worker_address == worker:
                    os.kill(nanny.pid, signal.SIGKILL)


@contextmanager
def killing(cluster, passes, *, everyone=False):
    before, killer = set(cluster.scheduler.workers), Killer(cluster, passes, everyone)
    cluster.scheduler.add_plugin(killer)
    try:
        yield
    finally:
        cluster.scheduler.remove_plugin(killer.name)
    assert not killer.passes
    assert before - set(cluster.scheduler.workers)


@contextmanager
def outside_worker(cluster, folder, preamble=""):
    """Start a worker as a batch job would, after running `preamble` in it."""
    script = f"{preamble}\nfrom distributed.cli.dask_worker import main; main()"
    options = "--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"
    command = sys.executable, "-c", script, cluster.scheduler_address, *options
    before = set(cluster.scheduler.workers)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stderr=subprocess.DEVNULL
    ) as worker:
        try:
            eventually(lambda: set(cluster.scheduler.workers) - before)
            yield
        finally:
            worker.kill()
    eventually(lambda: not set(cluster.scheduler.workers) - before)


@pytest.mark.parametrize("kind", KINDS)
def test_threads_and_workers_give_the_same_bits(client, stores, undisturbed, kind):
    with dask.config.set(scheduler="threads", num_workers=2):
        assert run_job(kind, stores[kind]) == undisturbed(kind)
    assert run_job(kind, stores[kind]) == undisturbed(kind)


@pytest.mark.filterwarnings("ignore:Sending large graph")  # a lazy result of a NumPy array
@pytest.mark.parametrize("form", ["path", "numpy", "dask", "persisted", "split spectra"])
def test_each_form_of_input_on_a_cluster(client, stores, form):
    def given():
        lazy = da.from_zarr(stores["gaps"])
        return {
            "path": lambda: stores["gaps"],
            "numpy": lambda: zarr.load(stores["gaps"]),
            "dask": lambda: lazy * 2,
            "persisted": lazy.persist,
            "split spectra": lambda: lazy.rechunk((64, 64, 64)),
        }[form]()

    def results(X):
        mask = da.arange(256 * 128, chunks=5000).reshape(256, 128) % 7 > 0
        som = SOM((7, 5), epochs=2, progress=False).fit(X, mask=mask)
        spread = dasksom.stability(som, X, runs=2, random_state=0)
        return [
            np.asarray(own).tobytes()
            for own in (som.codebook_, som.assign(X)["qe"], spread["per_spectrum"], som.score(X))
        ]

    with dask.config.set(scheduler="sync"):
        expected = results(given())
    assert results(given()) == expected


def test_fifty_epochs_hit_the_cache_and_leave_nothing(
    cluster, client, stores, tmp_path, monkeypatch
):
    reader, seen = LoggedReader(stores["plain"], tmp_path / "log"), {}

    def look(number, _):
        if number in (10, 50):
            eventually(lambda: not cluster.scheduler.tasks)
            held = [bytes_in_use(), *client.run(bytes_in_use).values()]
            seen[number] = np.array(held), sum(client.run(cached_bytes).values())

    after_each_pass(monkeypatch, look)
    som = SOM((30, 30), epochs=50, progress=False).fit(reader.source())

    assert max(reader.decoded().values()) <= 10  # of 52 passes; tasks may be stolen
    assert seen[50][1] >= 4 * np.prod(SHAPE)
    # A worker may have come to cache all blocks; a codebook left each epoch would weigh more.
    assert (seen[50][0] - seen[10][0]).max() < 20 * som.codebook_.nbytes
    assert not any(client.run(cached_bytes).values())
    eventually(lambda: not cluster.scheduler.tasks)
    eventually(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))


def test_an_array_in_memory_is_sent_once_and_forgotten(cluster, client, monkeypatch):
    values, copies = mixtures(SHAPE), []

    def count_copies(*_):
        tasks = list(cluster.scheduler.tasks.values())
        copies.append(sum(task.nbytes for task in tasks if task.prefix.name == "spectra"))

    after_each_pass(monkeypatch, count_copies)
    run_job("plain", values)
    assert set(copies) == {values.nbytes}
    eventually(lambda: not cluster.scheduler.tasks)


def test_what_reaches_the_client_does_not_grow_with_the_spectra(client, monkeypatch):
    def largest_reply(n_spectra):
        sizes = []
        with monkeypatch.context() as patch:
            after_each_pass(patch, lambda _, result: sizes.append(len(pickle.dumps(result))))
            X = da.random.default_rng(0).random((n_spectra, 3), chunks=(2**18, 3))
            SOM((4, 3), epochs=1, robust=True, progress=False).fit(X)
        return max(sizes)

    bound = 2 * CAPACITY * 16 + 10**5  # a full summary of the errors
    assert largest_reply(3_000_000) < bound < 3_000_000 * 8


@pytest.mark.parametrize(
    ("kind", "passes"), [("plain", [3]), ("robust", [4, 7]), ("stability", [13])]
)
def test_a_worker_killed_in_an_epoch(cluster, client, stores, undisturbed, kind, passes):
    with killing(cluster, passes):
        result = run_job(kind, stores[kind])
    assert result == undisturbed(kind)


def test_all_workers_replaced_in_the_first_and_the_last_pass(cluster, client, stores):
    values = zarr.load(stores["plain"])  # the workers lose the data too
    with dask.config.set(scheduler="sync"):
        expected = run_job("plain", values)
    with killing(cluster, [1, 7], everyone=True):
        assert run_job("plain", values) == expected


def test_a_lazy_result_survives_a_lost_worker(cluster, client, stores):
    som = SOM((7, 5), epochs=1, progress=False).fit(stores["plain"])
    expected = som.predict(stores["plain"]).compute(scheduler="sync")
    units = som.predict(stores["plain"]).persist()
    wait(units)
    holder = next(worker for worker, keys in client.has_what().items() if keys)
    os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
    eventually(lambda: holder not in cluster.scheduler.workers)
    assert units.compute().equals(expected)


def test_a_long_pass_reports_its_progress(client, stores, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LONG_PASS_IN_A_LOG", 0)
    monkeypatch.setattr("dasksom.engine.cluster._POLL_SECONDS", 0.001)
    for scheduler in ("threads", client):
        with dask.config.set(scheduler=scheduler):
            run_job("plain", stores["plain"], progress=True)
        shares = set(map(int, re.findall(r"(-?\d+)% of this pass", capsys.readouterr().err)))
        assert len(shares) > 1
        assert shares <= set(range(101))


def test_a_job_too_large_for_the_workers_is_refused(client, stores):
    for given in (None, "100GB"):
        with pytest.raises(DasksomError, match=r"a worker has 1.86 GiB. Give each worker \d+MB"):
            SOM((1000, 500), memory=given).fit(stores["plain"])


def test_a_task_that_times_out_ends_the_job(client):
    def time_out(block):
        raise TimeoutError("no answer from the archive")

    X = da.ones((100, 5)).map_blocks(time_out, meta=np.empty((0, 0)))
    with pytest.raises(TimeoutError, match="archive"):
        SOM((3, 3)).fit(X)


def test_ctrl_c_leaves_nothing_on_the_cluster(cluster, client, stores, request):
    class Interrupter(SchedulerPlugin):
        name, count = "interrupter", 0

        def transition(self, key, start, finish, *args, **kwargs):
            self.count += (is_done := finish == "memory" and key[0].startswith("blocks-"))
            if is_done and self.count == 20:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A process that a shell runs in the background ignores SIGINT.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cluster.scheduler.add_plugin(Interrupter())
    with pytest.raises(KeyboardInterrupt):
        run_job("plain", stores["plain"], epochs=200)
    cluster.scheduler.remove_plugin("interrupter")
    eventually(lambda: not cluster.scheduler.tasks)
    assert not any(client.run(cached_bytes).values())


def test_the_slurm_example(client, stores, tmp_path):
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "slurm.py")
    example["analyse"](stores["plain"], tmp_path, grid=(7, 5), epochs=2)
    som = dasksom.load(tmp_path / "scene.som")
    units = zarr.load(tmp_path / "units.zarr", path="unit")
    assert (np.bincount(units.ravel(), minlength=35) == som.units_["count"]).all()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scene.som", "units.zarr"]


def test_an_adaptive_cluster_without_workers_is_awaited_aloud(
    empty_cluster, stores, undisturbed, capsys
):
    empty_cluster.adapt(minimum=0, maximum=1, interval="200ms", wait_count=10_000)
    assert run_job("plain", stores["plain"], progress=True) == undisturbed("plain")
    assert (
        f"Waiting for workers to join {empty_cluster.scheduler_address}" in capsys.readouterr().err
    )


def test_workers_in_another_folder_that_join_late(
    empty_cluster, stores, undisturbed, tmp_path, monkeypatch
):
    write_store(tmp_path / "whole.zarr", mixtures(SHAPE, seed=9), CHUNKS)  # a decoy
    monkeypatch.chdir(Path(stores["plain"]).parent)
    busy = set()
    with ExitStack() as workers:

        def join(number, _):
            busy.update(w for w, size in get_client().run(cached_bytes).items() if size)
            if number == 2:
                workers.enter_context(outside_worker(empty_cluster, tmp_path))

        expected = undisturbed("plain")
        workers.enter_context(outside_worker(empty_cluster, tmp_path))
        after_each_pass(monkeypatch, join)
        assert run_job("plain", "whole.zarr") == expected
    assert len(busy) == 2


WITHOUT_PACKAGE = "import sys; sys.modules['dasksom'] = None"
OTHER_VERSION = "import dasksom; dasksom.__version__ = dasksom.core.version.__version__ = '0.0.1'"


@pytest.mark.parametrize(
    ("preamble", "problem"),
    [(WITHOUT_PACKAGE, "cannot import dasksom"), (OTHER_VERSION, "has dasksom 0.0.1")],
    ids=["no package", "another version"],
)
def test_a_worker_with_the_wrong_installation(
    cluster, client, stores, tmp_path, monkeypatch, preamble, problem
):
    with ExitStack() as workers:

        def join(number, _):
            if number == 2:
                workers.enter_context(outside_worker(cluster, tmp_path, preamble))

        after_each_pass(monkeypatch, join)
        for _ in ("joins during the job", "is there from the start"):
            with pytest.raises(DasksomError, match=f"The worker tcp.* {problem}.* Install dasksom"):
                run_job("plain", stores["plain"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs between processes")
def test_data_or_a_scratch_copy_that_the_workers_cannot_see(client, tmp_path, monkeypatch):
    values = mixtures((256, 128, 160))
    write_store(tmp_path / "bands.zarr", values, (256, 128, 1))
    monkeypatch.chdir(tmp_path)
    store = "/proc/self/cwd/bands.zarr"  # another place for each process
    with pytest.raises(DasksomError, match="every worker needs the data under the same path"):
        SOM((4, 3), epochs=1).fit(store)

    monkeypatch.setattr(blocks, "MAX_COLUMN_BYTES", 2**20)
    with (
        dask.config.set({"temporary-directory": "/proc/self/cwd/scratch"}),
        pytest.raises(DasksomError, match=r"a worker cannot see\. Set DASK_TEMPORARY_DIRECTORY"),
    ):
        SOM((4, 3), epochs=1).fit(store)
    with dask.config.set({"temporary-directory": tmp_path / "scratch"}):
        staged = SOM((4, 3), epochs=1).fit(store)
    assert staged.codebook_.equals(SOM((4, 3), epochs=1).fit(values).codebook_)
    assert not list((tmp_path / "scratch").iterdir())


def with_kernel_cache(folder, script):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command, here = [sys.executable, "-c", script], Path(__file__).parent
    return subprocess.check_output(command, env=environment, cwd=here, text=True).split()


def test_processes_that_start_together_on_an_empty_kernel_cache(tmp_path):
    script = (
        "import hashlib, jobs; from dasksom.search import cpu; print(cpu.needs_compiling());"
        "print(hashlib.sha256(jobs.run_job('plain', jobs.mixtures((500, 20)))).hexdigest())"
    )
    expected = hashlib.sha256(run_job("plain", mixtures((500, 20)))).hexdigest()
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(with_kernel_cache, [tmp_path] * 2, [script] * 2))
    assert [digest for _, digest in outputs] == [expected] * 2
    assert with_kernel_cache(tmp_path, script) == ["False", expected]


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    script = (
        "from dasksom.search.kernels import jit, nearest; print(jit.kernel(lambda x: x + 1)(6))"
    )
    assert with_kernel_cache(tmp_path / "file" / "cache", script) == ["7"]


def test_replacing_one_worker_moves_only_its_tasks():
    threads = {f"worker {number}": 1 + number % 3 for number in range(100)}
    before = deal([None] * 1990, threads)
    assert Counter(before) == {worker: 10 * count for worker, count in threads.items()}
    threads["newcomer"] = threads.pop("worker 4")
    after = deal(before, threads)
    assert after == ["newcomer" if home == "worker 4" else home for home in before]


def test_blocks_that_went_to_another_worker_make_room():
    store = Store(2)
    assert [store.offer(block, block, 1) for block in "abc"] == [True, True, False]
    for _ in range(2):
        store.evict()
        assert store.get("b") == "b"
    assert store.offer("c", "c", 1)
    assert "a" not in store


def test_fits_that_are_tasks_themselves_leave_their_workers_free(client):
    spectra, som = mixtures((300, 20)), SOM((4, 3), epochs=2)
    fits = client.map(som.fit, [spectra] * sum(client.nthreads().values()), pure=False)
    wait(fits, PATIENCE)
    with dask.config.set(scheduler="sync"):
        expected = som.fit(spectra).codebook_
    assert all(fit.result().codebook_.equals(expected) for fit in fits)
