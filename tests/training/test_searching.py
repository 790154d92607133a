"""Indexes, and projections that are kept from epoch to epoch, save work and change no bit."""

from collections import Counter

import dask.array as da
import numpy as np
import pytest
from jobs import after_each_pass
from made_spectra import adopt, fit_both, mixtures, with_gaps
from numpy.testing import assert_array_equal

from dasksom import SOM, DasksomError, stability
from dasksom.engine.workspace import Store
from dasksom.search import cpu

X = with_gaps(mixtures(30_000, 60), rows=slice(None, None, 10))
JOBS = {
    "plain": lambda: SOM((30, 20), epochs=20).fit(X).codebook_,
    "robust": lambda: SOM((30, 20), epochs=20, robust=True).fit(X).codebook_,
    "bootstrap": lambda: (
        stability(SOM((30, 20), epochs=20).fit(X), X, runs=2, random_state=0)["per_spectrum"].values
    ),
}


@pytest.fixture
def memos(monkeypatch):
    """Count the searches that fill a memo (False) and those that read one (True)."""
    counts, search = Counter(), cpu.search

    def counting(*arguments, memo=None, **options):
        counts.update([memo.is_filled] if memo else [])
        return search(*arguments, memo=memo, **options)

    monkeypatch.setattr(cpu, "search", counting)
    return counts


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_spare_memory_saves_most_projections_and_changes_no_bit(job, memos, monkeypatch):
    result = job()
    assert memos[True] > memos[False] > 0

    memos.clear()
    monkeypatch.setattr(Store, "offer", lambda *_: False)
    assert_array_equal(job(), result)
    assert not memos


@pytest.fixture
def weighted(monkeypatch):
    """Count the weighted spectra that are searched along axes (True) and without (False)."""
    counts, search = Counter(), cpu.search

    def counting(spectra, frame, index, **options):
        if spectra.precision is not None:
            counts[index.axes is not None] += len(spectra)
        return search(spectra, frame, index, **options)

    monkeypatch.setattr(cpu, "search", counting)
    return counts


@pytest.mark.parametrize("kind", ["gaps", "ivar"])
def test_weighted_spectra_are_pruned_and_give_the_oracles_map(kind, weighted):
    rng, table = np.random.default_rng(0), with_gaps(mixtures(3000, 60), rows=slice(2000))
    ivar = rng.lognormal(0, 2, 60) * rng.lognormal(0, 0.5, table.shape) if kind == "ivar" else None
    fit_both(table, grid=(24, 20), epochs=3, scale=True, ivar=ivar)
    assert weighted[True] > 10_000
    assert not weighted[False]


def test_gaps_that_are_rare_at_first_are_pruned_once_they_are_common(weighted):
    table = mixtures(40_000, 60)
    som = adopt(mixtures(600, 60, noise=0), (30, 20), table[:100])
    table[0, 0] = table[20_000:, 0] = np.nan
    som.predict(da.from_array(table, (20_000, 60))).compute(scheduler="sync")
    assert weighted[True] >= 20_000


@pytest.mark.parametrize("robust", [False, True])
def test_gaps_that_appear_during_a_fit_are_refused(robust, monkeypatch):
    table = mixtures()
    monkeypatch.setattr(Store, "offer", lambda *_: False)
    after_each_pass(monkeypatch, lambda *_: table.put(25, np.nan))
    with pytest.raises(DasksomError, match="complete now have gaps"):
        SOM((4, 3), robust=robust).fit(table)
