"""``dasksom export``."""

from typing import Annotated

from typer import Option

from dasksom.cli import parsing
from dasksom.cli.console import Console
from dasksom.cli.data import StorageOption
from dasksom.cli.options import Clustering, Model, Overwrite, output_option
from dasksom.core.errors import DasksomError


def export(
    *,
    model: Model,
    output: Annotated[str, output_option("A .csv, or a .sli for an ENVI spectral library.")],
    overwrite: Overwrite = False,
    layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer, for a map that has several.")
    ] = None,
    storage_option: StorageOption = None,
    clustering: Clustering,
    console: Console,
) -> None:
    """Write a map's prototypes as a table or a spectral library."""
    from dasksom.estimators.functions import load
    from dasksom.io.writers import write_prototypes

    som = load(model, storage_options=parsing.storage_options(storage_option))
    codebooks = som.codebook_ if som.map_.recipe.is_layered else {None: som.codebook_}
    if layer not in codebooks:
        names = ", ".join(filter(None, codebooks))
        raise DasksomError(
            f"Choose one of the map's layers with --layer: {names}."
            if names
            else "The map has no layers. Leave out --layer."
        )
    side = dict(som.units_[["row", "col", "count"]])
    if (labels := clustering.labels(som)) is not None:
        side["cluster"] = labels
    codebook = codebooks[layer].assign_coords(side)
    write_prototypes(codebook, output, overwrite=overwrite, inputs=[model])
    console.result({"shape": codebook.shape, "output": output}, [f"Wrote {output}"])
