"""Rows or columns that describe a table's spectra, such as their mean, and are none of them."""

import re
from collections import Counter
from collections.abc import Sequence

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import is_word

_SUMMARY = re.compile(
    r"(?:(?P<centre>mean|average|avg|median|(?:grand )?totals?|sum|mittelwert|moyenne)"
    r"|(?P<spread>st(?:d|andard)?[ ._]*dev(?:iation)?|std|variance|fwhm|bandwidth)"
    # These may as well be a name, a place or a class.
    r"|(?P<doubtful>s\.?d)|(?P<companion>min(?:imum)?|max(?:imum)?|sem?|cv|rsd|var|count|n|\d\d%))"
    r"(?:[ _]spectrum)?[.:]?(?: ?[(\[].*[)\]])?",
    re.IGNORECASE,
)
_STEMS = "mean av median grand total sum mi ma mo st sd s.d var fwhm band".split()  # noqa: SIM905


def kind_of_summary(label: str) -> str | None:
    """Return what sort of statistic a label names, if any."""
    match = _SUMMARY.fullmatch(label.strip())
    return match.lastgroup if match else None


def without_summaries(labels: Sequence[Sequence[str]], count: int, name: str, unit: str) -> range:
    """Return which of `count` spectra remain without the summaries before and after them.

    `labels` are the side columns. Only a spectrum's first word counts, and one that several spectra
    share is a class, as in Good, Average, Poor. Any other summary is refused.
    """
    found = _summaries(labels)
    uses = Counter(found.values())
    once = {index: kind_of_summary(label) for index, label in found.items() if uses[label] == 1}
    start = next((index for index in range(count) if index not in once), 0)
    stop = next((index for index in range(count, 0, -1) if index - 1 not in once), count)
    if {once[i] for i in (*range(start), *range(stop, count))}.isdisjoint({"centre", "spread"}):
        start, stop = 0, count

    left = {index: kind_of_summary(found[index]) for index in found if start <= index < stop}
    is_paired = "centre" in left.values()
    for index, kind in left.items():
        is_alone = index in once and (kind != "doubtful" or index in (0, count - 1))
        if count > 1 and kind != "companion" and (is_alone or (is_paired and kind != "centre")):
            raise DasksomError(
                f"{name} has a {unit} labelled {found[index]!r} as spectrum {index + 1} of "
                f"{count}, which seems to be a statistic of the others. Delete it, or rename it "
                "if it is a sample."
            )
    return range(start, stop)


def _summaries(labels: Sequence[Sequence[str]]) -> dict[int, str]:
    """Return the first words that name a statistic, by the index of their spectrum."""
    found = {}
    for position, column in enumerate(labels):
        text = "\n".join(["", *map(str.lstrip, column)]).lower()
        if any(f"\n{stem}" in text for stem in _STEMS):  # far quicker than a look at each
            names = {*filter(kind_of_summary, {*column})}
            for index, label in enumerate(column if names else ()):
                if label in names and not any(is_word(cells[index]) for cells in labels[:position]):
                    found[index] = label.strip()
        if column and is_word(column[0]) and all(column):  # these are the names
            break
    return found
