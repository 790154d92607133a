"""The text of options, turned into the values that the API takes."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from dasksom.core.errors import DasksomError

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})?:({_NUMBER})?|({_NUMBER})-({_NUMBER})")


def number_or_word(text: str | None) -> Any:
    """Return a number where `text` is one; the API refuses a word that it does not know."""
    for kind in (int, float):
        try:
            return kind(text)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            continue
    return text


def listed(texts: Iterable[str] | None) -> list[str]:
    """Join an option's repeats and split them at commas, except within double quotes."""
    rows = csv.reader((text.replace("\n", " ") for text in texts or ()), skipinitialspace=True)
    return [item for row in rows for item in row]


def named(option: str, texts: Iterable[str] | None) -> dict[str, str]:
    """Split ``NAME=VALUE`` pairs. They may hold credentials, so a message never quotes them."""
    pairs = [text.partition("=") for text in texts or ()]
    if not all(name and sign for name, sign, _ in pairs):
        raise DasksomError(f"{option} takes NAME=VALUE, with no space around the = sign.")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise DasksomError(f"{option} is given twice for the same name.")
    return {name: value for name, _, value in pairs}


def grid(text: str | None) -> tuple[int, int] | None:
    """Read ``64x40``."""
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d+) ?[xX×,] ?(\d+)", text)):
        raise DasksomError(f"--grid takes columns x rows, such as 64x40, not {text!r}.")
    return int(sides[1]), int(sides[2])


def ends(text: str | None) -> Any:
    """Read ``FIRST,LAST``, or one number."""
    if text is None:
        return None
    values = tuple(map(number_or_word, re.split("[,:]", text)))
    return values if len(values) > 1 else values[0]


def sample(text: str) -> Any:
    """Read a row number, a pixel such as ``12:40``, or else a name, which ``007`` is."""
    if not re.fullmatch(r"0|[1-9]\d*|\d+(:\d+)+", text):
        return text
    return tuple(map(int, text.split(":"))) if ":" in text else int(text)


def bands(texts: Iterable[str]) -> list[Any] | None:
    """Read wavelength ranges such as ``400:1300`` or ``1500:``, and names."""

    def band(item: str) -> Any:
        if not (found := _RANGE.fullmatch(item)):
            return item
        low, high = found[1] or found[3], found[2] or found[4]
        return number_or_word(low), number_or_word(high)

    return [band(item) for item in listed(texts)] or None


def steps(texts: Iterable[str]) -> tuple[str, ...]:
    """Read ``snv,savgol:11,2,1``: a comma starts a new step only where a word follows."""
    return tuple(step for text in texts for step in re.split(r",\s*(?=[A-Za-z])", text))


def by_layer(
    texts: list[str] | None, layers: Collection[str], parse: Callable[[list[str]], Any]
) -> Any:
    """Read an option whose values hold for all layers or, as ``LAYER=VALUE``, for one."""
    pairs = [text.rpartition("=") if layers else ("", "", text) for text in texts or ()]
    if not any(layer for layer, _, _ in pairs):
        return parse(texts or [])
    names = dict.fromkeys([*layers, *(layer for layer, _, _ in pairs if layer)])
    return {
        name: parse([value for layer, _, value in pairs if layer in ("", name)]) for name in names
    }


def storage_options(texts: Iterable[str] | None) -> dict[str, Any] | None:
    """Read ``KEY=VALUE`` pairs for fsspec. Keys and passwords stay text, even if all digits."""

    def value(key: str, text: str) -> Any:
        if re.search("key|secret|token|pass|user", key, re.IGNORECASE) and text[:1] != "{":
            return text
        try:
            return json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            return text

    pairs = named("--storage-option", texts)
    return {key: value(key, text) for key, text in pairs.items()} or None
