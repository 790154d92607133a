"""Projections that are kept from epoch to epoch save work and change no bit."""

from collections import Counter

import pytest
from made_spectra import mixtures, with_gaps
from numpy.testing import assert_array_equal

from dasksom import SOM, stability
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
