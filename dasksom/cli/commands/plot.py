"""``dasksom plot``."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Option

from dasksom.cli import parsing
from dasksom.cli.computing import Computing
from dasksom.cli.console import Console
from dasksom.cli.data import Data
from dasksom.cli.options import Clustering, Inputs, Model, Overwrite, output_option
from dasksom.core.errors import DasksomError

Kind = Literal[
    "counts",
    "umatrix",
    "quality",
    "clusters",
    "components",
    "prototypes",
    "history",
    "errors",
    "mapping",
    "image",
    "fingerprint",
]

_option = partial(Option, rich_help_panel="What to show")


@dataclass(frozen=True)
class Details:
    """The keywords of the plots, as typed."""

    channels: Annotated[
        list[str] | None, _option(metavar="AT,...", help="components: wavelengths or names.")
    ] = None
    units: Annotated[
        list[str] | None, _option(metavar="N,...", help="prototypes: the units to show.")
    ] = None
    of_layer: Annotated[
        str | None, _option(metavar="NAME", help="components, prototypes: the map's layer.")
    ] = None
    values: Annotated[
        str | None, _option(metavar="PATH|NAME", help="mapping: classes or numbers to colour by.")
    ] = None
    show: Annotated[
        str | None, _option(metavar="WHAT", help="image: units, clusters, qe, novelty, stability.")
    ] = None
    groups: Annotated[
        str | None, _option(metavar="PATH|NAME", help="fingerprint: each spectrum's group.")
    ] = None
    samples: Annotated[
        list[str] | None, _option(metavar="WHICH,...", help="fingerprint: names, rows or Y:X.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Return those that were given."""
        keywords = {
            "channels": list(map(parsing.number_or_word, parsing.listed(self.channels))),
            "units": list(map(parsing.number_or_word, parsing.listed(self.units))),
            "layer": self.of_layer,
            "values": self.values,
            "show": self.show,
            "groups": self.groups,
            "samples": list(map(parsing.sample, parsing.listed(self.samples))),
        }
        return {name: value for name, value in keywords.items() if value}


def plot(
    *,
    model: Model,
    kind: Annotated[Kind, Argument(metavar="KIND", help=f"{', '.join(get_args(Kind))}.")],
    inputs: Inputs = None,
    output: Annotated[str, output_option("The figure to write: .png, .svg or .pdf.")],
    overwrite: Overwrite = False,
    clustering: Clustering,
    console: Console,
    details: Details,
    data: Data,
    computing: Computing,
) -> None:
    """Draw a map, or spectra on it. mapping, image and fingerprint need an INPUT."""
    from dasksom.cli.figures import check_format, save_figure
    from dasksom.estimators.functions import stability

    check_format(output)
    side_files = [text for text in (details.values, details.groups) if text and Path(text).exists()]
    data.check_outputs([output], [model, *(inputs or ()), *side_files], overwrite=overwrite)
    som = computing.load(model, data.storage_options_for(model, inputs), console)
    keywords = details.keywords()
    draw, has_spectra = getattr(som.plot, kind), bool(inputs or data.layers)
    if (labels := clustering.labels(som)) is not None:
        keywords["clusters"] = labels
    _check_suits(draw, kind, [*keywords, *["X"] * has_spectra])
    with computing.active():
        if has_spectra:
            spectra = data.open(data.locate(inputs), som.band_dim)
            keywords |= {"X": spectra.X, **spectra.beside}
            for what in keywords.keys() & {"values", "groups"}:
                keywords[what] = data.open_side_values(what, keywords[what], spectra)
        if details.show == "stability":
            keywords["stability"] = stability(som, spectra.X, **spectra.beside)
        save_figure(partial(draw, **keywords), output)
    console.result({"output": output}, [f"Wrote {output}"])


def _check_suits(draw: Callable[..., Any], kind: str, given: Collection[str]) -> None:
    taken = inspect.signature(draw).parameters
    if unused := [name for name in given if name not in taken]:
        option = {"X": "INPUT", "layer": "--of-layer"}.get(unused[0], f"--{unused[0]}")
        raise DasksomError(f"The {kind} plot takes no {option}.")
    if "X" in taken and taken["X"].default is not None and "X" not in given:
        raise DasksomError(f"The {kind} plot shows spectra: dasksom plot MODEL {kind} INPUT.")
