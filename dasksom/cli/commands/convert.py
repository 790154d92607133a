"""``dasksom convert``."""

import math
from typing import Annotated

from typer import Argument

from dasksom.cli.computing import Resources
from dasksom.cli.console import Console
from dasksom.cli.data import Reading
from dasksom.cli.options import Overwrite, output_option
from dasksom.core.errors import DasksomError


def convert(
    *,
    path: Annotated[str, Argument(metavar="INPUT", help="One file, store or URL of spectra.")],
    output: Annotated[str, output_option("The store to write, ending in .zarr.")],
    overwrite: Overwrite = False,
    console: Console,
    reading: Reading,
    resources: Resources,
) -> None:
    """Rewrite spectra as a well-chunked, checksummed Zarr store."""
    from dasksom.cli.meter import counting_spectra
    from dasksom.engine.memory import budget_within, parse_budget
    from dasksom.io import convert as converting
    from dasksom.io.atomic import check_output
    from dasksom.io.opening import open_sources

    check_output(output, inputs=[path], overwrite=overwrite)
    budget = budget_within(parse_budget(resources.memory), None)
    source, *others = open_sources(path, reading.request())
    if others:
        raise DasksomError(f"{path} matches {len(others) + 1} inputs. Convert one at a time.")
    with resources.active(), counting_spectra(math.prod(source.leading_shape), console) as add:
        converting.convert(source, output, overwrite=overwrite, memory=budget, watch=add)
    console.result({"shape": source.data.shape, "output": output}, [f"Wrote {output}"])
