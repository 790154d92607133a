"""ENVI cubes and spectral libraries: a text header beside a raw data file."""

import itertools
import math
import re
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import default_dims, refuse_variable
from dasksom.io.extras import require
from dasksom.io.formats._bands import band_name_coord, one_or_each, wavelength_coord
from dasksom.io.georeference import map_info_coords
from dasksom.io.location import (
    display_name,
    exists,
    filesystem,
    is_url,
    open_file,
    reading,
    suffix_of,
)
from dasksom.io.raw import RawReader
from dasksom.io.request import Request
from dasksom.io.source import Source

T = TypeVar("T")

CUBE_AXES = ("lines", "samples", "bands")
STORED_AXES = {
    "bsq": ("bands", "lines", "samples"),
    "bil": ("lines", "bands", "samples"),
    "bip": CUBE_AXES,
}
DATA_TYPES = {"1": "u1", "2": "i2", "3": "i4", "4": "f4", "5": "f8"}
DATA_TYPES |= {"12": "u2", "13": "u4", "14": "i8", "15": "u8"}
BYTE_ORDERS = {"0": "<", "1": ">"}
DATA_SUFFIXES = ["", ".img", ".dat", ".raw", ".sli", ".bsq", ".bil", ".bip", ".bin", ".hyspex"]
DATA_SUFFIXES += [".cube", ".cue", ".envi", ".esl", ".float", ".lib", ".rfl", ".sc"]
MAP_FIELDS = ("map info", "projection info", "coordinate system string")
MAX_PADDING = 2**16


@dataclass(frozen=True)
class Header:
    """The fields of a header, with messages that name the field at fault."""

    fields: dict[str, str | list[str]]
    name: str

    def texts(self, key: str) -> list[str]:
        """Return the entries of a field; none if it is absent."""
        value = self.fields.get(key, [])
        entries = [value] if isinstance(value, str) else value
        return entries[:-1] if entries[-1:] == [""] else entries

    def text(self, key: str) -> str:
        """Return a field as it was written, without its braces."""
        return ",".join(self.texts(key))

    def numbers(self, key: str, count: int, default: float = math.nan) -> NDArray[np.float64]:
        """Return a field of `count` numbers."""
        try:
            values = np.array(self.texts(key) or np.full(count, default), np.float64)
        except ValueError as error:
            raise self.fault(key, f"is not numeric ({error})") from None
        if len(values) != count:
            raise self.fault(key, f"has {len(values)} values where {count} are needed")
        return values

    def count(self, key: str, default: str = "") -> int:
        """Return a field that is a whole number."""
        text = self.text(key) or default
        if not text.isdecimal():
            raise self.fault(key, f"is {text or 'missing'}, but must be a whole number")
        return int(text)

    def choice(self, key: str, choices: dict[str, T], default: str = "") -> T:
        """Return what a field stands for."""
        text = self.text(key).lower() or default
        if text not in choices:
            raise self.fault(key, f"is {text or 'missing'}, but must be {' or '.join(choices)}")
        return choices[text]

    def fault(self, key: str, problem: str) -> DasksomError:
        """Return the error for a field."""
        return DasksomError(f'In {self.name}, "{key}" {problem}. Correct the header.')


def open_source(path: str, request: Request) -> Source:
    """Open a cube or a library, given its header or its data file."""
    refuse_variable(request, display_name(path))
    given_header = suffix_of(path) == ".hdr"
    header = _read_header(path if given_header else _header_path(path, request), request)
    data_path = _data_path(path, request) if given_header else path
    reader = _reader(data_path, header, request)
    _check_nothing_follows(reader, header)

    coords = _band_coords(header, reader.shape[-1])
    if len(names := header.texts("spectra names")) == reader.shape[0] and len(reader.shape) == 2:
        coords["sample"] = np.array(names)
    if header.texts("map info") and len(reader.shape) == 3:
        with reading(path):
            fields = {key: header.text(key) for key in MAP_FIELDS if header.texts(key)}
            coords |= map_info_coords(fields, reader.shape)
    dims, encoding = default_dims(len(reader.shape)), _encoding(header, reader.shape[-1])
    return Source(reader, dims, encoding, xr.Coordinates(coords), display_name(path))


def _header_path(path: str, request: Request) -> str:
    for old, new in itertools.product(("", suffix_of(path)), (".hdr", ".HDR")):
        if exists(header := _respelt(path, old, new), request.storage_options):
            return header
    raise DasksomError(f"{display_name(path)} needs its ENVI header (.hdr) in the same folder.")


def _data_path(header: str, request: Request) -> str:
    def is_file(path: str) -> bool:
        with reading(path):
            system, inner = filesystem(path, request.storage_options)
            return bool(system.isfile(inner))

    bare = _respelt(header, ".hdr", "")
    if suffix_of(bare) in DATA_SUFFIXES[1:] and is_file(bare):
        return bare
    for suffixes in (DATA_SUFFIXES, map(str.upper, DATA_SUFFIXES)):
        found = [path for suffix in suffixes if is_file(path := _respelt(bare, "", suffix))]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(Path(display_name(path)).name for path in found)
            raise DasksomError(
                f"{display_name(header)} could describe any of {names}. Give the data file's path."
            )
    raise DasksomError(
        f"{display_name(header)} has no data file beside it. Give the data file's path, or name it "
        "like the header, without a suffix or with one such as .img, .dat or .raw."
    )


def _respelt(path: str, old: str, new: str) -> str:
    """Replace a suffix, which in a URL stands before the query."""
    place, mark, query = path.partition("?") if is_url(path) else (path, "", "")
    return place[: len(place) - len(old)] + new + mark + query


def _read_header(path: str, request: Request) -> Header:
    envi = require("spectral.io.envi", extra="envi", purpose="Reading ENVI")
    with open_file(path, request.storage_options) as file, tempfile.TemporaryDirectory() as folder:
        # The parser takes only a local file in the locale's encoding, without a byte-order mark.
        copy = Path(folder, "header")
        copy.write_text(file.read().decode("utf-8-sig", "replace"), errors="replace", newline="")
        with warnings.catch_warnings(action="ignore"):  # about capitals in the names of fields
            return Header(envi.read_envi_header(copy), display_name(path))


def _reader(path: str, header: Header, request: Request) -> RawReader:
    header.choice("file compression", {"0": None}, default="0")
    dtype = header.choice("byte order", BYTE_ORDERS, "0") + header.choice("data type", DATA_TYPES)
    one_band = header.count("bands") == 1
    stored: tuple[str, ...]
    shown: tuple[str, ...]
    if one_band and "spectral library" in header.text("file type").lower():
        stored = shown = CUBE_AXES[:2]
    else:
        stored, shown = header.choice("interleave", STORED_AXES, "bsq" * one_band), CUBE_AXES
    return RawReader(
        path,
        [header.count(axis) for axis in stored],
        dtype,
        offset=header.count("header offset", default="0"),
        axes=[stored.index(axis) for axis in shown],
        storage_options=request.storage_options,
    )


def _check_nothing_follows(reader: RawReader, header: Header) -> None:
    """Refuse a data file that is too long: a wrong size or type would scramble the spectra."""
    n_bytes = math.prod(reader.shape) * reader.dtype.itemsize
    thinnest_slice = n_bytes // max(1, *reader.shape)
    with open_file(reader.path, reader.storage_options) as file:
        file.seek(end := reader.offset + n_bytes)
        surplus = file.read(limit := min(thinnest_slice, MAX_PADDING))
    if len(surplus) == limit or surplus.strip(b"\0\r\n "):
        sizes = ", ".join(f"{axis} = {header.count(axis)}" for axis in CUBE_AXES)
        raise DasksomError(
            f"{display_name(reader.path)} goes on after byte {end:,}, where by {header.name} it "
            f"should end ({sizes}, {reader.dtype.name}, header offset = {reader.offset}). "
            "Correct the header."
        )


def _band_coords(header: Header, n_channels: int) -> dict[str, Any]:
    coords: dict[str, Any] = {}
    if header.texts("wavelength"):
        axis_title = re.search(r"\((.+)\)", "".join(header.texts("z plot titles")[:1]))
        units = header.text("wavelength units") or (axis_title[1] if axis_title else None)
        coords = wavelength_coord(header.numbers("wavelength", n_channels), units)
    elif len(names := header.texts("band names")) == n_channels:
        coords = band_name_coord(names)
    if header.texts("bbl"):
        coords["bad_band"] = ("band", header.numbers("bbl", n_channels) == 0)
    return coords


def _encoding(header: Header, n_channels: int) -> Encoding:
    ignored = header.numbers("data ignore value", 1)
    gain = one_or_each(header.numbers("data gain values", n_channels, default=1))
    offset = one_or_each(header.numbers("data offset values", n_channels, default=0))
    divisor = float(header.numbers("reflectance scale factor", 1, default=1)[0]) or 1.0
    # Writers that give both mean the same conversion twice.
    scale = 1 / divisor if gain == 1 else gain
    return Encoding(tuple(ignored[np.isfinite(ignored)].tolist()), scale, offset)
