"""A map's prototypes as a table or as an ENVI spectral library."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import xarray as xr

from dasksom.core.errors import DasksomError
from dasksom.io.atomic import PathLike, check_output, replacing_file
from dasksom.io.location import suffix_of
from dasksom.io.writers.tables import write_frames

_ENVI_UNITS = {"nm": "Nanometers", "um": "Micrometers", "µm": "Micrometers", "cm-1": "Wavenumber"}


def write_prototypes(
    codebook: xr.DataArray, path: PathLike, *, overwrite: bool, inputs: Iterable[object] = ()
) -> None:
    """Write one spectrum for each unit.

    Parameters
    ----------
    codebook : xarray.DataArray
        Over (unit, band). In a table, its coordinates over unit become side columns.
    path : path
        Ends in ``.csv``, or in ``.sli`` for a spectral library, which gets a ``.hdr`` beside it.
    overwrite : bool
        Whether to replace an earlier output.
    inputs : iterable
        Paths that must not be replaced even so.
    """
    path, suffix, inputs = Path(path).expanduser(), suffix_of(str(path)), list(inputs)
    if suffix not in (".csv", ".sli", ".hdr"):
        raise DasksomError(f"The output {path} must end in .csv, or in .sli for an ENVI library.")
    files = [path] if suffix == ".csv" else [path.with_suffix(".sli"), path.with_suffix(".hdr")]
    if suffix != ".csv":
        _spare_foreign_header(files[1])
    for file in files:
        check_output(file, inputs=inputs, overwrite=overwrite)
    if suffix == ".csv":
        _write_table(codebook, path)
        return
    with replacing_file(files[1]) as header, replacing_file(files[0]) as library:
        codebook.to_numpy().astype("<f8").tofile(library)
        header.write_text(_envi_header(codebook), encoding="utf-8")


def _spare_foreign_header(header: Path) -> None:
    """Refuse to replace the header of a cube of the same name, which the user never named."""
    if header.is_file() and b"spectral library" not in header.read_bytes().lower():
        raise DasksomError(
            f"The library's header would replace {header}, which describes another file. "
            "Choose another output path."
        )


def _write_table(codebook: xr.DataArray, path: Path) -> None:
    unit, band = codebook.dims
    side = [unit, *(name for name in codebook.coords if codebook[name].dims == (unit,))]
    headers = [str(label) for label in codebook[band].to_numpy()]
    parts = [
        pd.DataFrame({name: codebook[name].to_numpy() for name in side}),
        pd.DataFrame(codebook.to_numpy(), columns=headers),
    ]
    write_frames([pd.concat(parts, axis=1)], path, is_ascii="".join(headers).isascii())


def _envi_header(codebook: xr.DataArray) -> str:
    unit, band = codebook.dims
    fields = {
        "description": "{Prototypes of a self-organizing map}",
        "samples": codebook.sizes[band],
        "lines": codebook.sizes[unit],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Spectral Library",
        "data type": 5,
        "interleave": "bsq",
        "byte order": 0,
        "spectra names": _listed(f"unit {number}" for number in codebook[unit].to_numpy()),
    }
    if band in codebook.coords and codebook[band].dtype.kind in "iuf":
        units = str(codebook[band].attrs.get("units", "Unknown"))
        fields["wavelength units"] = _plain(_ENVI_UNITS.get(units, units))
        fields["wavelength"] = _listed(codebook[band].to_numpy())
    elif band in codebook.coords:
        fields["band names"] = _listed(codebook[band].to_numpy())
    if not (known := codebook.notnull().any([unit])).all():
        fields["bbl"] = _listed(known.to_numpy().astype(int))
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items())


def _listed(items: Iterable[object]) -> str:
    return "{\n " + ",\n ".join(map(_plain, items)) + "}"


def _plain(item: object) -> str:
    """Return text without the characters that a header cannot escape."""
    return re.sub(r"[,{}\r\n]", " ", str(item))
