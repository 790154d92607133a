"""The options that say how to read the spectra, and what goes with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Option

from dasksom.cli import parsing
from dasksom.core.errors import DasksomError

if TYPE_CHECKING:
    from dasksom.io.location import StorageOptions
    from dasksom.io.request import Request
    from dasksom.io.source import Source

_option = partial(Option, rich_help_panel="Reading")
_beside = partial(_option, metavar="PATH|NAME")

StorageOption = Annotated[
    list[str] | None,
    _option(metavar="KEY=VALUE", help="For fsspec, such as anon=true. Repeatable."),
]


@dataclass(frozen=True)
class Reading:
    """The parameters of `dasksom.open_spectra`."""

    variable: Annotated[
        str | None, _option(metavar="NAME", help="The array to read, where there are several.")
    ] = None
    band_dim: Annotated[
        str | None,
        _option(metavar="NAME|AXIS", help="The spectral dimension, where its name does not tell."),
    ] = None
    nodata: Annotated[
        list[str] | None,
        _option(metavar="VALUE,...", help="Stored values that mark a missing one."),
    ] = None
    side_columns: Annotated[
        list[str] | None,
        _option(metavar="NAME,...", help="The columns of a table that are not channels."),
    ] = None
    orientation: Annotated[
        Literal["rows", "columns"] | None, _option(help="Where a table has its spectra.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, _option(metavar="MARK", help="A table's decimal mark: . or ,")
    ] = None
    storage_option: StorageOption = None

    def request(self, band_dim: str | int | None = None) -> "Request":
        """Return the options as the readers take them; `band_dim` holds unless one was given."""
        from dasksom.io.request import Request

        return Request(
            variable=self.variable,
            band_dim=band_dim if self.band_dim is None else parsing.number_or_word(self.band_dim),
            nodata=list(map(parsing.number_or_word, parsing.listed(self.nodata))) or None,
            storage_options=parsing.storage_options(self.storage_option),
            side_columns=parsing.listed(self.side_columns) or None,
            orientation=self.orientation,
            decimal=self.decimal,
        )


class Located(NamedTuple):
    """Each layer's scenes, and whether they were given as a list or a glob."""

    layers: dict[str, list[str]]
    is_list: bool

    @property
    def scenes(self) -> list[str]:
        """Those of the first layer."""
        return next(iter(self.layers.values()))


class Opened(NamedTuple):
    """Spectra in the form in which the estimator's methods take them.

    Attributes
    ----------
    beside : dict
        The keywords ``mask``, ``ivar`` and ``sample_weight``, as far as they were given.
    scenes : list of Source
        Of the first layer.
    """

    X: Any
    beside: dict[str, Any]
    scenes: list["Source"]
    is_list: bool


@dataclass(frozen=True)
class Data(Reading):
    """All that is read in order to place spectra on a map."""

    layer: Annotated[
        list[str] | None,
        _option(metavar="NAME=PATH", help="A layer of the samples, in place of INPUT. Repeatable."),
    ] = None
    mask: Annotated[list[str] | None, _beside(help="True for the spectra to use.")] = None
    ivar: Annotated[list[str] | None, _beside(help="Each value's inverse variance.")] = None

    @property
    def layers(self) -> dict[str, str]:
        """Each layer's path."""
        return parsing.named("--layer", self.layer)

    def check_outputs(
        self, outputs: Iterable[str | Path], inputs: Iterable[str], *, overwrite: bool
    ) -> None:
        """Refuse outputs that cannot be written, or would harm `inputs` or what goes with them."""
        from dasksom.io.atomic import check_output

        beside = filter(lambda text: Path(text).exists(), self._texts_beside())
        read = [*inputs, *self.layers.values(), *beside]
        for output in outputs:
            check_output(output, inputs=read, overwrite=overwrite)

    def storage_options_for(self, model: str, inputs: Sequence[str] | None) -> "StorageOptions":
        """Return the storage options, unless they are for another bucket or host than a model's."""
        from dasksom.io.location import host_of

        read = [*(inputs or ()), *self.layers.values(), *self._texts_beside()]
        hosts = set(filter(None, map(host_of, read)))
        return self.request().storage_options if not hosts or host_of(model) in hosts else None

    def locate(self, inputs: Sequence[str] | None) -> Located:
        """Find the scenes, which is quick, unlike opening a large table."""
        from dasksom.io.formats import without_envi_twins
        from dasksom.io.opening import is_scene_list, scenes_of
        from dasksom.model.inputs import UNLAYERED

        if bool(inputs) == bool(self.layers):
            raise DasksomError("Give the spectra either as INPUT or as --layer NAME=PATH.")
        paths = {name: [path] for name, path in self.layers.items()}
        paths = paths or {UNLAYERED: without_envi_twins(inputs or ())}
        return Located(
            {name: scenes_of(own, self.request()) for name, own in paths.items()},
            is_list=any(len(own) > 1 or is_scene_list(own[0]) for own in paths.values()),
        )

    def open(self, located: Located, band_dim: Any = None) -> Opened:
        """Open the spectra and the arrays beside them; `band_dim` is that of a map."""
        from dasksom.io.opening import open_sources
        from dasksom.model.inputs import UNLAYERED
        from dasksom.model.settings import for_layer

        paths, is_list = located
        requests = {
            name: replace(self.request(for_layer(band_dim, name)), beside=self._texts_beside())
            for name in paths
        }
        layers = {name: open_sources(paths[name], requests[name]) for name in paths}
        first = next(iter(paths))

        def as_given(sources: list["Source"]) -> Any:
            return sources if is_list else sources[0]

        X = {name: as_given(sources) for name, sources in layers.items()}
        beside = {
            what: as_given(_open_beside(what, texts, layers[first], requests[first]))
            for what, texts in self._beside().items()
        }
        return Opened(X.get(UNLAYERED, X), beside, layers[first], is_list)

    def open_side_values(self, what: str, text: str, spectra: Opened) -> Any:
        """Open a class or a number for each spectrum, under the name that was typed."""
        from dasksom.io.location import display_name

        opened = _open_beside(what, [text], spectra.scenes, self.request())
        named = [replace(source, name=display_name(text)) for source in opened]
        return named if spectra.is_list else named[0]

    def _beside(self) -> dict[str, list[str]]:
        names = ("mask", "ivar", "sample_weight")
        return {name: texts for name in names if (texts := getattr(self, name, None))}

    def _texts_beside(self) -> tuple[str, ...]:
        return tuple(text for texts in self._beside().values() for text in texts)


@dataclass(frozen=True)
class WeightedData(Data):
    """All that is read in order to train."""

    sample_weight: Annotated[
        list[str] | None, _beside(help="Each spectrum's weight; 2 counts it twice.")
    ] = None


def _open_beside(
    what: str, texts: list[str], scenes: list["Source"], request: "Request"
) -> list["Source"]:
    from dasksom.io.aligning import open_aligned

    if len(texts) not in (1, len(scenes)):
        raise DasksomError(
            f"--{what.replace('_', '-')} is given {len(texts)} times, for {len(scenes)} scene(s). "
            "Give it once for all, or once for each."
        )
    return [
        open_aligned(text, scene, per_channel=what == "ivar", what=what, request=request)
        for text, scene in zip(texts * (len(scenes) // len(texts)), scenes, strict=True)
    ]
