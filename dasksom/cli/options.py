"""The arguments and options that several commands take."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from dasksom.core.errors import DasksomError

if TYPE_CHECKING:
    import xarray as xr

    from dasksom.estimators.som import SOM

Model = Annotated[str, Argument(metavar="MODEL", help="A map that `dasksom fit` wrote.")]
Inputs = Annotated[
    list[str] | None,
    Argument(metavar="INPUT", help="Files, stores, URLs or globs of spectra."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]


def output_option(help_text: str) -> Any:
    """Declare ``-o``."""
    return Option("--output", "-o", metavar="PATH", help=help_text)


@dataclass(frozen=True)
class Clustering:
    """The parameters of `dasksom.cluster`."""

    clusters: Annotated[
        str | None,
        Option(metavar="auto|N", help="Group the units into N clusters, or as many as stand out."),
    ] = None
    cluster_method: Annotated[
        Literal["kmeans", "ward"], Option(metavar="KIND", help="kmeans or ward.")
    ] = "kmeans"

    def labels(self, som: "SOM") -> "xr.DataArray | None":
        """Return the label of each unit, if clusters were asked for."""
        from dasksom.estimators.functions import cluster

        if self.clusters is None:
            return None
        if self.clusters != "auto" and not self.clusters.isdecimal():
            raise DasksomError(f"--clusters takes auto or a number, not {self.clusters!r}.")
        count = None if self.clusters == "auto" else int(self.clusters)
        return cluster(som, count, self.cluster_method)
