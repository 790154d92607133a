"""What the user says about an input, beyond where it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Request:
    """The options of `open_spectra`, as every format receives them.

    Attributes
    ----------
    variable : str, optional
        The array to read, in a file that holds several.
    band_dim : str or int, optional
        The spectral dimension, by name or by axis as stored.
    nodata : float or sequence of float, optional
        Stored values that mark a missing one, beside the file's own. Formats need not look at it.
    storage_options : mapping, optional
        For fsspec. They may hold credentials, so they are never shown.
    side_columns : sequence of str, optional
        The columns of a table that are not channels.
    orientation : {"rows", "columns"}, optional
        Where a table has its spectra.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers leave that open.
    beside : tuple of str
        The names given for `ivar`, `mask` and the like: those arrays are not the spectra.
    """

    variable: str | None = None
    band_dim: str | int | None = None
    nodata: float | Sequence[float] | None = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    side_columns: Sequence[str] | None = None
    orientation: Literal["rows", "columns"] | None = None
    decimal: Literal[".", ","] | None = None
    beside: tuple[str, ...] = field(default=(), repr=False)  # any may be a URL with a token

    def respelled(self, spell: Callable[[str], str]) -> "Request":
        """Return the request with the names of arrays as a format spells them."""
        variable = self.variable and spell(self.variable)
        return replace(self, variable=variable, beside=tuple(map(spell, self.beside)))
