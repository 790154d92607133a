"""Delimited text as records and cells, read a span of the file at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import is_number
from dasksom.io.location import StorageOptions, display_name, open_file

SEPARATORS = "\t;|, "  # a tie goes to the earlier one
# Tables hold too few words to tell one legacy code page from another.
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 iso8859-1".split()  # noqa: SIM905
ENCODING_BYTES = 2**24
LONGEST_CELL = 2**17
_OPEN_QUOTE = re.compile(r'(?:^|[\t;|,]) ?"(?:[^"]|"")*+$')


class Span(NamedTuple):
    """Whole records of a file: where they start, their length in characters, their first line."""

    position: int
    length: int
    first_line: int


@dataclass(frozen=True)
class TextFile:
    """A text file of known encoding. Small and picklable."""

    path: str
    size: int
    encoding: str
    storage_options: StorageOptions = field(default=None, repr=False)

    @classmethod
    def at(cls, path: str, storage_options: StorageOptions) -> "TextFile":
        """Return the text file at `path`."""
        import chardet  # slow to import, and of no use to DataFrames

        with open_file(path, storage_options) as file:
            start = file.read(ENCODING_BYTES)
            size = file.seek(0, io.SEEK_END)
        found = chardet.detect(
            start, max_bytes=ENCODING_BYTES, include_encodings=ENCODINGS, prefer_superset=True
        )
        if found["encoding"] is None:
            raise DasksomError(
                f"{display_name(path)} is not text: it is damaged, or in another format than its "
                "suffix says. Export it again as CSV or XLSX."
            )
        return cls(path, size, found["encoding"], storage_options)

    def spans(self, length: int) -> Iterator[tuple[Span, list[str]]]:
        """Yield the whole file in spans of about `length` characters, each with its records."""
        line = 1
        with self._open() as stream:
            while True:
                position = stream.tell()
                text = stream.read(length) + stream.readline()
                if not text:
                    return
                lines, unclosed = _records(text)
                while unclosed is not None:
                    more = stream.readline()
                    if not more or len(lines[unclosed]) > LONGEST_CELL:
                        raise DasksomError(
                            f"{display_name(self.path)}, line {line + unclosed}, opens a quote "
                            "that is never closed. Is the file cut short?"
                        )
                    text += more + stream.read(LONGEST_CELL) + stream.readline()
                    lines, unclosed = _records(text)
                yield Span(position, len(text), line), lines
                line += len(lines)

    def records(self, span: Span) -> list[str]:
        """Read the records of a span again."""
        with self._open() as stream:
            stream.seek(span.position)
            text = stream.read(span.length)
        return _records(text)[0] if len(text) == span.length else []

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with (
            open_file(self.path, self.storage_options) as file,
            io.TextIOWrapper(file, self.encoding) as stream,
        ):
            try:
                yield stream
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 20) : error.end + 20]
                raise DasksomError(
                    f"{display_name(self.path)} starts as {self.encoding} text, but is not so "
                    f"throughout (near {near!r}). Save it again as UTF-8."
                ) from None


def _records(text: str) -> tuple[list[str], int | None]:
    """Split text into records, and give the index of the last if a quote in it is still open.

    A record of several lines is followed by empty ones, so that an index stays a line number.
    """
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    unclosed = None
    for index, line in enumerate(lines if '"' in text else ()):
        odd = '"' in line and line.count('"') % 2
        if unclosed is not None:
            lines[unclosed], lines[index] = f"{lines[unclosed]}\n{line}", ""
            unclosed = None if odd else unclosed
        elif odd and not line.startswith("#") and _OPEN_QUOTE.search(line):
            unclosed = index
    return lines, unclosed


def filled(records: Sequence[str], first_line: int, separator: str) -> dict[int, str]:
    """Return the records that hold anything, by line number. Runs of blanks separate as one."""
    if separator == " ":
        records = [" ".join(record.split()) for record in records]
    nothing = f' \t\xa0"\x1a{separator}'
    return {line: text for line, text in enumerate(records, first_line) if text.lstrip(nothing)}


def split_quoted(record: str, separator: str) -> tuple[list[str], str | None]:
    """Return the cells up to a record's last quote, and the rest, which `str.split` can take."""
    if '"' not in record:
        return [], record
    end = record.find(separator, record.rfind('"'))
    quoted, rest = (record, None) if end < 0 else (record[:end], record[end + 1 :])
    try:
        return next(csv.reader([quoted], delimiter=separator, skipinitialspace=True)), rest
    except csv.Error:  # the quotes do not enclose cells, as when a wrong separator is tried
        return [], record


def split(record: str, separator: str) -> list[str]:
    """Return the cells of a record, without the blanks around them."""
    quoted, rest = split_quoted(record, separator)
    return [cell.strip() for cell in quoted + ([] if rest is None else rest.split(separator))]


def end_cells(records: Iterable[str], separator: str, count: int) -> list[list[str]]:
    """Split records so far that `count` cells at the start, or ``-count`` at the end, are right."""
    cut, cuts = str.split if count > 0 else str.rsplit, abs(count)

    def with_quotes(record: str) -> list[str]:
        quoted, rest = split_quoted(record, separator)
        return quoted if rest is None else quoted + cut(rest, separator, cuts)

    return [with_quotes(text) if '"' in text else cut(text, separator, cuts) for text in records]


def find_separator(records: Sequence[str]) -> str:
    """Return the separator that yields the most numbers and the fewest other cells."""

    def score(separator: str) -> float:
        usable = [record for record in records if separator != " " or "\t" not in record.strip()]
        rows = [split(record, separator) for record in filled(usable, 1, separator).values()]
        return sum(sum(map(is_number, row)) ** 2 / max(1, sum(map(bool, row))) for row in rows)

    return max(SEPARATORS, key=score)
