"""The options that decide a map: one for each parameter of `dasksom.SOM`."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from dasksom.cli import parsing

if TYPE_CHECKING:
    from dasksom.io.request import Request

_map = partial(Option, rich_help_panel="Map")
_training = partial(Option, rich_help_panel="Training")
_spectra = partial(Option, rich_help_panel="Preparing the spectra")

RandomState = Annotated[
    int | None,
    _training(metavar="N", help="Makes random choices repeatable."),
]


@dataclass(frozen=True)
class Training:
    """The parameters of `dasksom.SOM`, as typed."""

    grid: Annotated[
        str | None,
        _map(metavar="COLSxROWS", help="Such as 64x40.", show_default="about 5·√n units"),
    ] = None
    topology: Annotated[
        Literal["hexagonal", "rectangular"], _map(metavar="KIND", help="hexagonal or rectangular.")
    ] = "hexagonal"
    toroidal: Annotated[bool, _map("--toroidal", help="Join the grid's opposite edges.")] = False
    neighborhood: Annotated[
        Literal["gaussian", "bubble"], _map(metavar="KIND", help="gaussian or bubble.")
    ] = "gaussian"

    epochs: Annotated[int, _training(metavar="N", help="Passes over the data.")] = 50
    radius: Annotated[
        str | None,
        _training(metavar="FROM,TO", help="The kernel's radius.", show_default="side/3 to 1"),
    ] = None
    decay: Annotated[
        Literal["linear", "exponential"], _training(metavar="KIND", help="linear or exponential.")
    ] = "linear"
    init: Annotated[
        str,
        _training(metavar="START", help="pca, random, uniform, a model or a file of spectra."),
    ] = "pca"
    robust: Annotated[bool, _training("--robust", help="Weigh down spectra that fit badly.")] = (
        False
    )
    tol: Annotated[
        float | None,
        _training(metavar="SHARE", help="Stop when the movement falls below this share of QE."),
    ] = None
    sample: Annotated[
        str | None,
        _training(metavar="auto|N", help="Run all but the last three epochs on a sample."),
    ] = None
    random_state: RandomState = None
    algorithm: Annotated[
        Literal["batch", "online"], _training(metavar="KIND", help="batch or online.")
    ] = "batch"
    learning_rate: Annotated[str, _training(metavar="FROM,TO", help="Online only.")] = "0.05,0.01"
    shuffle: Annotated[bool, _training(help="Online only: draw spectra at random.")] = True
    record_prototypes: Annotated[
        bool, _training("--record-prototypes", help="Keep the prototypes of each epoch.")
    ] = False

    center: Annotated[bool, _spectra(help="Record the mean. Distances stay the same.")] = True
    scale: Annotated[
        bool, _spectra("--scale", help="Divide each channel by its standard deviation.")
    ] = False
    preprocess: Annotated[
        list[str] | None,
        _spectra(
            metavar="STEP,...",
            help="In order: l2, snv, area, reference:589, sqrt, log1p, savgol:11,2,1, continuum.",
        ),
    ] = None
    bands: Annotated[
        list[str] | None,
        _spectra(metavar="LOW:HIGH,...", help="The channels to use: wavelength ranges or names."),
    ] = None
    max_missing: Annotated[
        float, _spectra(metavar="SHARE", help="Skip a spectrum that lacks more of its channels.")
    ] = 0.5
    skip_flat: Annotated[bool, _spectra(help="Skip spectra with one value throughout.")] = True
    layer_weights: Annotated[
        list[str] | None,
        _spectra(metavar="NAME=W,...", help="Each layer's share of the total variance."),
    ] = None

    def parameters(self, layers: Collection[str], request: "Request") -> dict[str, Any]:
        """Return the parameters as `SOM` takes them, once they are checked."""
        from dasksom.model.settings import STARTS, Settings

        weights = parsing.named("--layer-weights", parsing.listed(self.layer_weights))
        parameters = asdict(self) | {
            "grid": parsing.grid(self.grid),
            "radius": parsing.ends(self.radius),
            "sample": parsing.number_or_word(self.sample),
            "learning_rate": parsing.ends(self.learning_rate),
            "preprocess": parsing.by_layer(self.preprocess, layers, parsing.steps),
            "bands": parsing.by_layer(self.bands, layers, parsing.bands),
            "band_dim": request.band_dim,
            "layer_weights": {k: parsing.number_or_word(w) for k, w in weights.items()} or None,
        }
        if self.init not in STARTS:
            parameters["init"], grid = _prototypes_in(self.init, request)
            parameters["grid"] = parameters["grid"] or grid
        Settings.checked(parameters)
        return parameters


def _prototypes_in(path: str, request: "Request") -> tuple[Any, tuple[int, int] | None]:
    """Return the prototypes in a model or a file of spectra, with their grid if it is known."""
    from dasksom import DasksomError, load, open_spectra
    from dasksom.io.location import absolute, exists
    from dasksom.model.file import is_model

    if is_model(path):
        som = load(path, storage_options=request.storage_options)
        return som.codebook_, som.shape_
    if not exists(absolute(path), request.storage_options):
        raise DasksomError(f"--init must be pca, random, uniform or a file, not {path!r}.")
    spectra = open_spectra(path, storage_options=request.storage_options)
    return spectra.stack(prototype=spectra.dims[:-1], create_index=False).T, None
