"""Delimited text as records and cells, read a span of the file at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np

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


@dataclass
class Piece:
    """A span with its text, as UTF-8 with LF line ends."""

    span: Span
    data: bytes

    @cached_property
    def records(self) -> list[str]:
        """The text split into records, which regular rows never need."""
        return _records(self.data)[0]

    @classmethod
    def of(cls, span: Span, records: list[str]) -> "Piece":
        """Return a piece that has records only."""
        piece = cls(span, b"")
        piece.records = records
        return piece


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

    def pieces(self, lengths: Iterable[int]) -> Iterator[Piece]:
        """Yield the file in pieces of about so many characters each."""
        line = 1
        with self._open() as stream:
            for length in lengths:
                position = stream.tell()
                text = stream.read(length) + stream.readline()
                if not text:
                    return
                data = _normalized(text)
                while b'"' in data:
                    lines, unclosed = _records(data)
                    if unclosed is None:
                        break
                    more = stream.readline()
                    if not more or len(lines[unclosed]) > LONGEST_CELL:
                        raise DasksomError(
                            f"{display_name(self.path)}, line {line + unclosed}, opens a quote "
                            "that is never closed. Is the file cut short?"
                        )
                    text += more + stream.read(LONGEST_CELL) + stream.readline()
                    data = _normalized(text)
                yield Piece(Span(position, len(text), line), data)
                line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def again(self, spans: Sequence[Span]) -> Iterator[Piece]:
        """Yield consecutive spans once more; empty, if the file no longer has all of one."""
        with self._open() as stream:
            stream.seek(spans[0].position)
            for span in spans:
                text = stream.read(span.length)
                yield Piece(span, _normalized(text) if len(text) == span.length else b"")

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with (
            open_file(self.path, self.storage_options) as file,
            io.TextIOWrapper(file, self.encoding, newline="") as stream,
        ):
            try:
                yield stream
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 20) : error.end + 20]
                raise DasksomError(
                    f"{display_name(self.path)} starts as {self.encoding} text, but is not so "
                    f"throughout (near {near!r}). Save it again as UTF-8."
                ) from None


def _normalized(text: str) -> bytes:
    """Return text as UTF-8 with LF line ends, several times faster than `TextIOWrapper` would."""
    data = text.encode()
    if b"\r" not in data:
        return data
    codes = np.frombuffer(data + b" ", np.uint8)
    if ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any():
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(b"\r", b"")


def _records(data: bytes) -> tuple[list[str], int | None]:
    """Split text into records, and give the index of the last if a quote in it is still open.

    A record of several lines is followed by empty ones, so that an index stays a line number.
    """
    lines = [line.decode().rstrip("\n") for line in io.BytesIO(data)]  # str.split is slower
    unclosed = None
    for index, line in enumerate(lines if b'"' in data else ()):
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
    return [*map(str.strip, quoted + ([] if rest is None else rest.split(separator)))]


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
