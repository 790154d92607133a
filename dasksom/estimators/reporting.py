"""The public function that writes a map's report."""

from typing import Any

from dasksom.estimators.som import SOM, trained_map_of
from dasksom.io.atomic import PathLike, check_output, replacing_file
from dasksom.io.source import Source


def report(
    som: SOM,
    path: PathLike,
    X: Any = None,
    clusters: Any = None,
    *,
    mask: Any = None,
    ivar: Any = None,
) -> None:
    """Write an interactive report as one HTML file, which works offline.

    Parameters
    ----------
    som : SOM
        A fitted map. Its ``memory`` bounds the reading of `X`.
    path : path
        The file appears whole or not at all, and replaces an earlier one.
    X : path, array, list or dict, optional
        Spectra to show on the map, with the most novel of them. A large scene is strided.
    clusters : array, int or "auto", optional
        The result of `dasksom.cluster`, or the number of clusters to find.
    mask, ivar : array, path or str, optional
        As for `SOM.predict`.
    """
    from dasksom.viz.report import render

    trained = trained_map_of(som)
    check_output(path, inputs=_leaves([X, mask, ivar]), overwrite=True)
    page = render(trained, None if X is None else som._mapper(X, mask=mask, ivar=ivar), clusters)
    with replacing_file(path) as draft:
        draft.write_bytes(page.encode(errors="replace"))


def _leaves(given: Any) -> list[Any]:
    """Flatten the lists of scenes and dicts of layers in which paths may stand."""
    if isinstance(given, dict):
        given = list(given.values())
    if isinstance(given, list | tuple):
        return [leaf for item in given for leaf in _leaves(item)]
    return [given.name if isinstance(given, Source) else given]
