"""``dasksom report``."""

from typing import Annotated

from dasksom.cli.computing import Computing
from dasksom.cli.console import Console
from dasksom.cli.data import Data
from dasksom.cli.options import Clustering, Inputs, Model, Overwrite, output_option
from dasksom.core.errors import DasksomError


def report(
    *,
    model: Model,
    inputs: Inputs = None,
    output: Annotated[str, output_option("The page to write, such as report.html.")],
    overwrite: Overwrite = False,
    clustering: Clustering,
    console: Console,
    data: Data,
    computing: Computing,
) -> None:
    """Write one interactive HTML file about a map and, if given, its spectra."""
    import dasksom

    if not output.lower().endswith((".html", ".htm")):
        raise DasksomError(f"The output {output} must end in .html.")
    data.check_outputs([output], [model, *(inputs or ())], overwrite=overwrite)
    som = computing.load(model, data.storage_options_for(model, inputs), console)
    labels = clustering.labels(som)
    with computing.active():
        given = {}
        if inputs or data.layers:
            spectra = data.open(data.locate(inputs), som.band_dim)
            given = {"X": spectra.X, **spectra.beside}
        dasksom.report(som, output, clusters=labels, **given)
    console.result({"output": output}, [f"Wrote {output}"])
