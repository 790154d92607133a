"""Files of loose named arrays: which one holds the spectra, and what the others say about it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import (
    choose_variable,
    default_dims,
    is_spectral_name,
    spectral_axis,
    spectral_last,
)
from dasksom.io.formats._bands import wavelength_coord
from dasksom.io.request import Request

MAIN_NAME = re.compile(r"spectra|data|(data_?)?cube|(\w+_)?(reflectance|radiance)(_data)?")
SIDE_NAME = re.compile(r"(.*_)?(unc|uncertainty|err|error|std|i?var|variance|mask|flags?|quality)")
NOT_POSITIONS = re.compile(r"fwhm|width|good|bad|mask|flag|window|name|err|unc|gain|offset|scale")
COUNTER = re.compile(r"(band|channel|chan)s?(_?(index|numbers?|ids?))?")
GOOD_BANDS = ("bbl", "good_bands", "good_wavelengths")
MAX_SIDE_VALUES = 2**24  # side arrays are held in memory


@dataclass(frozen=True)
class Member:
    """An array in a file, not yet read. `dims` is empty where its axes have no names."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], NDArray[Any]]
    units: str | None = None
    dims: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: NDArray[Any], units: str | None = None) -> "Member":
        """Wrap values that are in memory."""
        return cls(values.shape, values.dtype, lambda: values, units)

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape without axes of length 1, which MATLAB gives to every vector."""
        return _extent(self.shape)

    @property
    def is_real(self) -> bool:
        """Whether it holds real numbers."""
        return self.dtype.kind in "biuf"


@dataclass(frozen=True)
class Layout:
    """The member with the spectra, its stored axes in the order to present them, and its labels."""

    key: str
    axes: tuple[int, ...]
    dims: tuple[str, ...]
    coords: dict[str, Any]


def arrange(members: Mapping[str, Member], request: Request, name: str) -> Layout:
    """Find the spectra among `members`, keyed by their paths in the file `name`."""
    key = _choose_spectra(members, request, name)
    spectra = members[key]
    vectors = _wavelength_vectors(members, key)
    axis = _band_axis(spectra, [members[vector] for vector in vectors], request.band_dim, name)
    axes = spectral_last(len(spectra.shape), axis)
    dims = tuple(spectra.dims[i] for i in axes) if spectra.dims else default_dims(len(axes))
    sizes = dict(zip(dims, (spectra.shape[i] for i in axes), strict=True))

    coords = _side_coords(members, key, {dim: sizes[dim] for dim in dims[:-1]}, vectors)
    coords.pop(dims[-1], None)
    per_band = {k: m for k, m in members.items() if m.is_real and m.extent == (sizes[dims[-1]],)}
    if wavelengths := next((per_band[vector] for vector in vectors if vector in per_band), None):
        coords |= wavelength_coord(wavelengths.load(), wavelengths.units, dims[-1])
    for other, member in per_band.items():
        if (word := _leaf(other).lower()) in (*GOOD_BANDS, "bad_band", "bad_bands"):
            flags = member.load().ravel() != 0
            coords["bad_band"] = (dims[-1], ~flags if word in GOOD_BANDS else flags)
    return Layout(key, axes, dims, coords)


def likeliest_by_name(keys: list[str]) -> list[str]:
    """Keep the arrays named as a product's main one is; else those not named as errors or masks."""
    main = [key for key in keys if MAIN_NAME.fullmatch(_leaf(key).lower())]
    return main or [key for key in keys if not SIDE_NAME.fullmatch(_leaf(key).lower())] or keys


def _choose_spectra(members: Mapping[str, Member], request: Request, name: str) -> str:
    arrays = {key: member for key, member in members.items() if member.is_real and member.shape}
    tables = [key for key in arrays if len(arrays[key].extent) > 1]
    named = likeliest_by_name(tables)
    most = max((len(arrays[key].extent) for key in named), default=0)
    candidates = [key for key in named if len(arrays[key].extent) == most]
    candidates = [key for key in candidates if _wavelength_vectors(members, key)] or candidates
    shapes = {key: member.shape for key, member in arrays.items()}
    return choose_variable(
        shapes, request.variable, name, candidates=candidates, beside=request.beside
    )


def _wavelength_vectors(members: Mapping[str, Member], key: str) -> list[str]:
    """Return the vectors that could be the spectral axis of `key`, the likeliest first."""
    found = [
        other
        for other, member in members.items()
        if member.is_real
        and member.dtype != bool
        and member.extent in {(size,) for size in members[key].shape}
        and is_spectral_name(_leaf(other))
        and not NOT_POSITIONS.search(_leaf(other).lower())
    ]

    def rank(other: str) -> tuple[bool, int]:
        shared_groups = set(PurePosixPath(other).parents) & set(PurePosixPath(key, "_").parents)
        return bool(COUNTER.fullmatch(_leaf(other).lower())), -len(shared_groups)

    return sorted(found, key=rank)


def _band_axis(
    spectra: Member, vectors: list[Member], band_dim: str | int | None, name: str
) -> int:
    ndim = len(spectra.shape)
    fitting = [
        i for i, size in enumerate(spectra.shape) if vectors and vectors[0].extent == (size,)
    ]
    if band_dim is None and not spectra.dims and len(fitting) > 1 and ndim - 1 not in fitting:
        raise DasksomError(
            f"The wavelengths in {name} fit the axes {' and '.join(map(str, fitting))} of its "
            "spectra alike. Choose one with band_dim= (--band-dim)."
        )
    if band_dim is None and len(fitting) == 1 and not any(map(is_spectral_name, spectra.dims)):
        return fitting[0]
    return spectral_axis(spectra.dims or ndim, band_dim, name, default=max(fitting, default=-1))


def _side_coords(
    members: Mapping[str, Member], key: str, sizes: dict[str, int], vectors: list[str]
) -> dict[str, Any]:
    """Return the arrays beside `key` that have a value for each spectrum, row or column."""
    coords: dict[str, Any] = {}
    folder, shape = key.removesuffix(_leaf(key)), tuple(sizes.values())
    for other, member in members.items():
        label = _leaf(other)
        if (
            other != folder + label
            or other in (key, *vectors)
            or member.dtype.kind not in "biufUSM"
        ):
            continue
        if label in sizes and member.extent == (sizes[label],):
            coords[label] = (label, member.load().ravel())
        elif (
            label not in sizes
            and member.extent == _extent(shape)
            and math.prod(shape) <= MAX_SIDE_VALUES
        ):
            values = member.load().reshape(shape)
            text = (
                np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
            )
            coords[label] = (tuple(sizes), text)
    return coords


def _extent(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _leaf(key: str) -> str:
    return key.rpartition("/")[2]
