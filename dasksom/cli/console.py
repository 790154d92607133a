"""All that the commands print, as plain text that can neither steer a terminal nor leak a key."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from dasksom.core.text import printable


@dataclass(frozen=True)
class Console:
    """The options that decide what is printed."""

    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False

    def result(self, figures: Mapping[str, Any], lines: Iterable[str]) -> None:
        """Print the outcome of a command: its figures for programs, or its lines for people."""
        if self.as_json:
            print(json.dumps(_plain(figures)))
        else:
            print("\n".join(map(printable, lines)))


def complain(*lines: str) -> None:
    """Print on standard error."""
    print("\n".join(map(printable, lines)), file=sys.stderr)


def columns(rows: Iterable[Sequence[str]]) -> list[str]:
    """Align rows of cells as indented lines."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells]


def size_in_words(n_bytes: float) -> str:
    """Write a number of bytes in the decimal units that ``--memory`` takes."""
    power = min(5, int(math.log(max(n_bytes, 1), 1000)))
    return f"{n_bytes / 1000**power:.4g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def _plain(value: Any) -> Any:
    """Return `value` in JSON's types, which have no NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
