"""``dasksom convert``."""

import math
from typing import Annotated

from typer import Argument

from dasksom.cli.computing import Resources
from dasksom.cli.console import Console, size_in_words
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
    from dasksom.engine.memory import budget_within, parse_budget
    from dasksom.engine.progress import Progress
    from dasksom.io import convert as converting
    from dasksom.io.atomic import check_output
    from dasksom.io.opening import open_sources

    check_output(output, inputs=[path], overwrite=overwrite)
    budget = budget_within(parse_budget(resources.memory), None)
    source, *others = open_sources(path, reading.request())
    if others:
        raise DasksomError(f"{path} matches {len(others) + 1} inputs. Convert one at a time.")
    n_bytes = math.prod(source.data.shape) * source.data.dtype.itemsize
    with resources.active(), Progress(not console.quiet) as progress:
        progress.say(f"Converting {size_in_words(n_bytes)} ...")
        converting.convert(source, output, overwrite=overwrite, memory=budget)
    console.result({"shape": source.data.shape, "output": output}, [f"Wrote {output}"])
