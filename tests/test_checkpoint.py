"""Jobs that are killed or interrupted, and resumed."""

import itertools
import json
import multiprocessing
import signal
import threading
from functools import partial

import numpy as np
import pytest
import xarray as xr
from jobs import (
    LoggedReader,
    after_each_pass,
    cached_bytes,
    leave_for_a_cache,
    mixtures,
    run_job,
    run_until_killed,
    write_scenes,
)

import dasksom
from dasksom import SOM, DasksomError
from dasksom.engine import engine
from dasksom.training import demand
from dasksom.training.checkpoint import Checkpoint

SPECTRA = mixtures((300, 20))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "job.checkpoint"


def fit(checkpoint, X=SPECTRA, aligned=None, **parameters):
    som = SOM(**{"grid": (4, 3), "epochs": 3, "progress": False} | parameters)
    return som.fit(X, checkpoint=checkpoint, **aligned or {})


def interrupt_after(monkeypatch, n_passes):
    def interrupt(number, _):
        if number == n_passes:
            raise KeyboardInterrupt

    after_each_pass(monkeypatch, interrupt)


@pytest.mark.parametrize(
    ("kind", "moments"),
    [
        ("plain", [("pass", 1), ("pass", 3), ("writing", 2), ("renaming", 1), ("pass", 4)]),
        ("robust", [("pass", 4), ("pass", 5)]),
        ("sample", [("pass", 5), ("pass", 5)]),
        ("stability", [("pass", 11), ("writing", 2)]),
    ],
)
def test_a_job_killed_again_and_again_ends_with_the_same_bits(
    stores, checkpoint, capsys, kind, moments
):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["dasksom.estimators.som", "dasksom.search.kernels.nearest"])
    for moment in moments:
        job = processes.Process(
            target=run_until_killed, args=(moment, kind, stores[kind], checkpoint)
        )
        job.start()
        job.join()
        assert job.exitcode == -signal.SIGKILL

    resumed = run_job(kind, stores[kind], checkpoint, progress=True)
    assert f"Resuming from {checkpoint}" in capsys.readouterr().err
    assert resumed == run_job(kind, stores[kind])
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


@pytest.mark.parametrize(
    "parameters",
    [
        {"grid": None},
        {"init": "random", "random_state": 3},
        {"init": SPECTRA[:12]},
        {"radius": 1, "tol": 0.05, "epochs": 50},
        {"record_prototypes": True},
        {"algorithm": "online", "random_state": 3},
        {"bands": np.arange(20) > 3, "preprocess": ["savgol:5,2,1", "l2"], "scale": True},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_resuming_repeats_no_finished_epoch(checkpoint, parameters):
    expected, passes = fit(None, **parameters), []
    n_epochs = expected.history_.sizes["epoch"]
    with pytest.MonkeyPatch.context() as patch:
        after_each_pass(patch, lambda number, _: passes.append(number))
        fit(None, **parameters)
    with pytest.MonkeyPatch.context() as patch:
        interrupt_after(patch, passes[-1] - 1)
        with pytest.raises(KeyboardInterrupt):
            fit(checkpoint, **parameters)
    with pytest.MonkeyPatch.context() as patch:
        after_each_pass(patch, lambda number, _: passes.append(number))
        resumed = fit(checkpoint, **parameters)
    assert n_epochs > 2
    assert passes[-1] == 3  # the survey, the pass that was cut short, and the evaluation
    xr.testing.assert_identical(resumed.codebook_, expected.codebook_)
    xr.testing.assert_identical(resumed.history_, expected.history_)


def test_a_job_without_a_seed_resumes_with_the_one_it_drew(checkpoint, monkeypatch):
    options = {"init": "random", "sample": 100, "epochs": 8}
    interrupt_after(monkeypatch, 6)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint, **options)
    seed = int(np.load(checkpoint)["seed"].item())
    assert fit(checkpoint, **options).codebook_.equals(
        fit(None, random_state=seed, **options).codebook_
    )


def test_bootstrap_runs_resume_under_another_budget(stores, checkpoint):
    with pytest.MonkeyPatch.context() as patch:
        leave_for_a_cache(patch, 0)  # one run at a time
        interrupt_after(patch, 7 + 1 + 7 + 3)
        with pytest.raises(KeyboardInterrupt):
            run_job("stability", stores["plain"], checkpoint)
    assert [len(np.load(checkpoint)[f"{run}/history"]) for run in (0, 1)] == [5, 1]
    assert run_job("stability", stores["plain"], checkpoint) == run_job(
        "stability", stores["plain"]
    )


def one_value_changed():
    changed = SPECTRA.copy()
    changed[17, 3] = np.nextafter(changed[17, 3], np.float32(np.inf))
    return changed


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"X": one_value_changed()}, "data"),
        ({"X": SPECTRA[::-1]}, "data"),
        ({"X": SPECTRA[:, :-1]}, "data"),
        ({"X": xr.DataArray(SPECTRA, dims=("i", "band"), attrs={"scale_factor": 2.0})}, "data"),
        ({"aligned": {"mask": np.arange(300) != 5}}, "data"),
        ({"aligned": {"sample_weight": 1 + np.arange(300) % 2}}, "data"),
        ({"aligned": {"ivar": np.full(SPECTRA.shape, 2.0)}}, "data"),
        ({"epochs": 4}, r"settings \(epochs\)"),
        ({"robust": True, "grid": (3, 4)}, r"settings \(grid, robust\)"),
        ({"random_state": 5}, r"settings \(random_state\)"),
        ({"init": SPECTRA[:12]}, r"settings \(init\)"),
    ],
)
def test_a_checkpoint_of_another_job_is_refused_and_kept(checkpoint, changes, named):
    fit(checkpoint)
    saved = checkpoint.read_bytes()
    with pytest.raises(DasksomError, match=f"was made with other {named}"):
        fit(checkpoint, **changes)
    assert checkpoint.read_bytes() == saved


def test_a_fit_and_its_bootstrap_do_not_share_a_checkpoint(checkpoint):
    with pytest.raises(DasksomError, match=r"other settings \(runs\)"):
        dasksom.stability(fit(checkpoint), SPECTRA, checkpoint=checkpoint)


def test_damage_is_refused_or_harmless(checkpoint):
    fit(checkpoint, grid=(8, 6))
    whole = checkpoint.read_bytes()
    settings = json.loads(np.load(checkpoint)["identity"].item())
    expected, n_refused = Checkpoint(checkpoint, settings, 0).states[0], 0
    flips = (
        whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for at in range(0, len(whole), 13)
    )
    for damaged in itertools.chain(flips, (whole[:end] for end in range(0, len(whole), 500))):
        checkpoint.write_bytes(damaged)
        try:
            states = Checkpoint(checkpoint, settings, 0).states
        except DasksomError:
            n_refused += 1
        else:
            for state in states.values():
                np.testing.assert_equal(state, expected)
    assert n_refused > len(whole) / 15


def test_a_path_that_holds_something_else_is_refused_before_any_pass(tmp_path, monkeypatch):
    interrupt_after(monkeypatch, 1)
    np.save(tmp_path / "spectra.npy", SPECTRA)
    for path in (tmp_path / "spectra.npy", tmp_path, tmp_path / "absent" / "job"):
        with pytest.raises(DasksomError, match=tmp_path.name):
            fit(path)
    assert np.array_equal(np.load(tmp_path / "spectra.npy"), SPECTRA)


def test_ctrl_c_stops_within_a_block_and_leaves_no_thread(stores, checkpoint, monkeypatch, request):
    reads, stopping = itertools.count(1), threading.Event()
    release = engine.release

    class Interrupting(LoggedReader):
        def read(self, region):
            # A thread that is just going to sleep can miss a signal, so press until it is heard.
            if next(reads) > 3 * 8:
                while not stopping.wait(0.05):
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return super().read(region)

    def interrupt_once(*_):
        signal.signal(signal.SIGINT, lambda *_: None)
        raise KeyboardInterrupt

    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, interrupt_once)

    monkeypatch.setattr(engine, "release", lambda job: (release(job), stopping.set()))
    monkeypatch.setattr(demand, "TASK_SPECTRA_PER_UNIT", 10**6)  # two tasks of four blocks
    leave_for_a_cache(monkeypatch, 0)
    reader = Interrupting(stores["plain"], checkpoint.with_name("log"))
    with pytest.raises(KeyboardInterrupt, match="Repeat the same call to resume from"):
        run_job("plain", reader.source(), checkpoint)
    assert reader.decoded().total() <= 3 * 8 + 2
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dasksom")]
    assert not cached_bytes()
    assert len(np.load(checkpoint)["0/history"]) == 2


def test_the_same_values_in_other_layers_are_other_data(checkpoint):
    som = SOM((3, 2), epochs=2)
    som.fit({"a": SPECTRA[:, :5], "b": SPECTRA[:, 5:]}, checkpoint=checkpoint)
    with pytest.raises(DasksomError, match="other data"):
        som.fit({"a": SPECTRA[:, :9], "b": SPECTRA[:, 9:]}, checkpoint=checkpoint)


def test_a_checkpoint_is_a_path_and_no_switch():
    with pytest.raises(DasksomError, match="checkpoint must be the path"):
        SOM().fit(SPECTRA, checkpoint=True)
