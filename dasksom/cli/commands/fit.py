"""``dasksom fit``."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dasksom.cli.commands.info import describe_model
from dasksom.cli.computing import Computing
from dasksom.cli.console import Console, columns, size_in_words
from dasksom.cli.data import WeightedData
from dasksom.cli.options import Inputs, Overwrite, output_option
from dasksom.cli.stopping import resumable
from dasksom.cli.training import Training
from dasksom.core.errors import DasksomError

if TYPE_CHECKING:
    from dasksom.training.job import Order


def fit(
    *,
    inputs: Inputs = None,
    output: Annotated[str | None, output_option("The model to write, such as map.som.")] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate the time and the memory, and write nothing.")
    ] = False,
    checkpoint: Annotated[
        str | None,
        Option(metavar="FILE", help="Where to save the epochs.", show_default="MODEL.checkpoint"),
    ] = None,
    no_checkpoint: Annotated[bool, Option("--no-checkpoint", help="Save no epochs.")] = False,
    console: Console,
    training: Training,
    data: WeightedData,
    computing: Computing,
) -> None:
    """Train a map. A fit that was stopped resumes when the command is repeated."""
    if output is None and not dry_run:
        raise DasksomError("Name the model to write with -o, such as -o map.som.")
    if output is not None:
        read = [*(inputs or ()), *filter(lambda path: Path(path).is_file(), [training.init])]
        data.check_outputs([output], read, overwrite=overwrite)
        checkpoint = None if no_checkpoint else checkpoint or f"{output}.checkpoint"
        data.check_outputs(filter(None, [checkpoint]), [*read, output], overwrite=True)

    from dasksom.estimators.som import SOM

    som = SOM(**training.parameters(data.layers, data.request()), **computing.parameters(console))
    with computing.active():
        spectra = data.open(data.locate(inputs))
        if output is None or dry_run:
            _print_estimate(som._order(spectra.X, **spectra.beside), console)
            return
        with resumable(checkpoint):
            som.fit(spectra.X, **spectra.beside, checkpoint=checkpoint).save(output)
    figures, lines = describe_model(som.map_)
    console.result(figures | {"output": output}, [*lines, f"Wrote {output}"])


def _print_estimate(order: "Order", console: Console) -> None:
    from dasksom.training.estimate import estimate

    found = estimate(order)
    grid, cached = found.grid, f"{found.cached_share:.0%} of the data stay in memory"
    each = " on each worker" * found.is_on_cluster
    rows = [
        ("spectra", f"{order.inputs.n_rows:,} of {found.n_channels:,} channels"),
        ("grid", f"{'about ' * (order.settings.grid is None)}{grid.xdim} x {grid.ydim}"),
        ("passes", f"{found.n_passes}"),
        ("to read", f"{size_in_words(found.bytes_to_read)} once decompressed; {cached}"),
        (
            "peak memory",
            f"{size_in_words(found.peak_memory)} of {size_in_words(found.budget)}{each}",
        ),
        ("time", f"about {_duration(found.seconds)} on {found.threads} thread(s)"),
    ]
    if found.seconds_if_sampled is not None:
        rows.append(("advice", f"--sample auto would take {_duration(found.seconds_if_sampled)}"))
    figures = {"n_rows": order.inputs.n_rows, **found._asdict(), "grid": [grid.xdim, grid.ydim]}
    console.result(figures, ["Dry run: nothing was written", *columns(rows)])


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=max(1, round(seconds))))
