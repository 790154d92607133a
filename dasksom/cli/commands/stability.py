"""``dasksom stability``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from dasksom.cli.computing import Computing
from dasksom.cli.console import Console, columns
from dasksom.cli.data import Opened, WeightedData
from dasksom.cli.options import Inputs, Model, Overwrite, output_option
from dasksom.cli.stopping import resumable
from dasksom.cli.training import RandomState

if TYPE_CHECKING:
    import xarray as xr

_ERRORS = ("quantization_error", "topographic_error")


def stability(
    *,
    model: Model,
    inputs: Inputs = None,
    runs: Annotated[int, Option(metavar="N", min=2, help="The number of resamples.")] = 10,
    random_state: RandomState = None,
    output: Annotated[
        str | None, output_option("Write each spectrum's stability: .zarr, .nc, .tif or .csv.")
    ] = None,
    overwrite: Overwrite = False,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="Save the epochs here, to resume if stopped.")
    ] = None,
    console: Console,
    data: WeightedData,
    computing: Computing,
) -> None:
    """Train on bootstrap resamples, and measure how alike the maps arrange the spectra."""
    from dasksom.cli.results import check_formats, result_paths, write_results
    from dasksom.estimators import functions
    from dasksom.io.writers import earlier_companions

    located = data.locate(inputs)
    read, paths = [model, *located.scenes], [] if output is None else result_paths(output, located)
    data.check_outputs([*paths, *earlier_companions(paths)], read, overwrite=overwrite)
    data.check_outputs(filter(None, [checkpoint]), [*read, *paths], overwrite=True)
    som = computing.load(model, data.storage_options_for(model, inputs), console)
    with computing.active():
        spectra = data.open(located, som.band_dim)
        check_formats(paths, spectra.scenes)
        with resumable(checkpoint):
            found = functions.stability(
                som, spectra.X, runs, random_state, **spectra.beside, checkpoint=checkpoint
            )
            if paths:
                write_results(_images(found, spectra), paths, console, overwrite=overwrite)

    names = ("stability", "standard_error", "correlations", *_ERRORS)
    figures = {name: found[name].to_numpy() for name in names}
    rows = [
        ("stability", f"{figures['stability']:.4f} (1 for a real structure, 0 for noise)"),
        ("standard error", f"{figures['standard_error']:.2g}"),
        *(
            (name.replace("_", " "), f"{figures[name].min():.4g} to {figures[name].max():.4g}")
            for name in _ERRORS
        ),
    ]
    lines = [f"Bootstrap of {runs} runs", *columns(rows), *(f"Wrote {path}" for path in paths)]
    console.result({**figures, "runs": runs, "outputs": paths}, lines)


def _images(found: "xr.Dataset", spectra: Opened) -> list["xr.Dataset"]:
    """Return each scene's image under the scene's own dimensions and coordinates."""
    from dasksom.model.variables import described

    suffixes = [f"_{number}" for number in range(len(spectra.scenes))] if spectra.is_list else [""]
    return [
        described(
            {"per_spectrum": found[f"per_spectrum{suffix}"].data},
            scene.dims[:-1],
            scene.leading_coords,
        )
        for suffix, scene in zip(suffixes, spectra.scenes, strict=True)
    ]
