"""Which array of a file holds the spectra, and which of its axes is the spectral one."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence

from dasksom.core.errors import DasksomError
from dasksom.io.request import Request

_SPECTRAL_WORD = re.compile(
    r"(n|num)?(band|wavelength|wavelen|wavenumber|wave|wvl|wl|wn|lambda|channel|chan|energy|"
    r"energies|frequency|frequencies|freq|spectral|shift|mz|ppm|feature|variable)s?"
)
_QUALIFIER = re.compile(r"cent(er|re|ral)s?|raman|sensor|axis|values?|[nuc]m|microns?|k?e?v|k?e")
_PLACEHOLDER = re.compile(r"(phony_)?dim_?\d+")


def is_spectral_name(name: Hashable) -> bool:
    """Whether a name such as "bands", "Raman shift" or "wavelength_nm" says "spectral axis"."""
    return any(_SPECTRAL_WORD.fullmatch(word) for word in _words(name))


def names_wavelengths(name: Hashable) -> bool:
    """Whether a list so named is the spectral axis itself, as "band_gain" is not."""
    others = (word for word in _words(name) if not _SPECTRAL_WORD.fullmatch(word))
    return is_spectral_name(name) and all(_QUALIFIER.fullmatch(word) for word in others)


def _words(name: Hashable) -> list[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name).replace("m/z", "mz"))
    return [word.lower() for word in words]


def spectral_axis(
    dims: Sequence[Hashable] | int, band_dim: str | int | None, name: str, *, default: int = -1
) -> int:
    """Return the spectral axis, counted from 0.

    Parameters
    ----------
    dims : sequence or int
        The names of the dimensions, or their number where they have none.
    band_dim : str, int or None
        The user's choice.
    name : str
        Of the source, for messages.
    default : int
        The axis to take where the dimensions have no names.
    """
    names = [f"dim_{axis}" for axis in range(dims)] if isinstance(dims, int) else [*map(str, dims)]
    unnamed = all(_PLACEHOLDER.fullmatch(dim) for dim in names)
    choices = f"{len(names)} unnamed axes" if unnamed else f"the dimensions {', '.join(names)}"
    if len(names) < (2 if band_dim is None else 1):  # weights and labels may have one axis
        raise too_few_axes(len(names), name)
    if band_dim is None:
        matches = [axis for axis, dim in enumerate(names) if is_spectral_name(dim)]
        if len(matches) == 1:
            return matches[0]
        if unnamed:
            return default % len(names)
        raise DasksomError(
            f"It is unclear which dimension of {name} is the spectral one: it has {choices}. "
            "Name it with band_dim= (--band-dim)."
        )
    if band_dim in names:
        return names.index(str(band_dim))
    if re.fullmatch(r"-?\d+", str(band_dim)) and -len(names) <= int(band_dim) < len(names):
        return int(band_dim) % len(names)
    if unnamed and is_spectral_name(band_dim):
        return default % len(names)
    raise DasksomError(
        f"band_dim={band_dim!r} is no dimension of {name}, which has {choices}. "
        f"Give a name, or an axis from 0 to {len(names) - 1}."
    )


def too_few_axes(ndim: int, name: str) -> DasksomError:
    """Return the error for a single number or a single row of them."""
    return DasksomError(
        f"Expected a 2D array or more, got a {ndim}D array instead: {name} needs an axis of "
        "spectra and one of channels. Reshape your data: X.reshape(1, -1) is one spectrum."
    )


def spectral_last(ndim: int, axis: int) -> tuple[int, ...]:
    """Return the order of axes that moves `axis` to the end."""
    return (*(other for other in range(ndim) if other != axis), axis)


def default_dims(ndim: int) -> tuple[str, ...]:
    """Return names for the axes of an unnamed array whose spectral axis is last."""
    usual = {2: ("sample",), 3: ("y", "x")}
    return (*usual.get(ndim, (f"dim_{axis}" for axis in range(ndim - 1))), "band")


def choose_variable(
    shapes: Mapping[str, Sequence[int]],
    variable: str | None,
    name: str,
    *,
    candidates: Sequence[str] | None = None,
    beside: Collection[str] = (),
) -> str:
    """Return the array that the user named, or the only candidate; else list the choices.

    Parameters
    ----------
    shapes : mapping
        The shape of every array in the file, by name or by path within the file.
    variable : str or None
        The user's choice. The last part of a path will do, if no other array shares it.
    name : str
        Of the source, for messages.
    candidates : sequence of str, optional
        What the format's conventions leave; by default the arrays with the most axes, from two up.
    beside : collection of str
        Names that are given for another use, and so yield to any other candidate.
    """
    if variable is not None:
        found = _named(variable, shapes)
        problem = f"has {'several arrays' if found else 'no array'} named {variable!r}"
    else:
        most = max([2, *map(len, shapes.values())])
        deepest = [key for key, shape in shapes.items() if len(shape) == most]
        found = deepest if candidates is None else list(candidates)
        taken = {key for other in beside for key in _named(other, shapes)}
        found = [key for key in found if key not in taken] or found
        problem = f"has {'several arrays' if found else 'no array'} that could be the spectra"
    if len(found) == 1:
        return found[0]
    listing = ", ".join(f"{key} ({' × '.join(map(str, shapes[key]))})" for key in found or shapes)
    remedy = f" Choose with variable= (--variable) among: {listing}." if shapes else ""
    raise DasksomError(f"{name} {problem}.{remedy}")


def _named(variable: str, keys: Collection[str]) -> list[str]:
    wanted = variable.strip("/")
    found = [key for key in keys if key.strip("/") == wanted]
    return found or [key for key in keys if key.endswith(f"/{wanted}")]


def refuse_variable(request: Request, name: str) -> None:
    """Refuse a name where there is one array, lest the spectra be taken for a misspelt `ivar`."""
    if request.variable is not None:
        raise DasksomError(f"{name} holds a single array, and none named {request.variable!r}.")


def choose_spectra(
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, Sequence[Hashable]],
    request: Request,
    name: str,
) -> str:
    """Choose as `choose_variable` does, preferring the arrays that have a spectral dimension."""
    spectral = [
        key
        for key, names in dims.items()
        if len(names) > 1 and any(dim == request.band_dim or is_spectral_name(dim) for dim in names)
    ]
    most = max((len(shapes[key]) for key in spectral), default=0)
    candidates = [key for key in spectral if len(shapes[key]) == most] or None
    return choose_variable(
        shapes, request.variable, name, candidates=candidates, beside=request.beside
    )
