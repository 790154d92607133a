"""``dasksom predict``."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dasksom.cli.computing import Computing
from dasksom.cli.console import Console, columns
from dasksom.cli.data import Data
from dasksom.cli.options import Clustering, Inputs, Model, Overwrite, output_option

if TYPE_CHECKING:
    from dasksom.io.writers.blocks import Block

_COUNTS = ("n_spectra", "n_skipped", "n_novel")


def predict(
    *,
    model: Model,
    inputs: Inputs = None,
    output: Annotated[
        str, output_option("A .zarr, .nc, .tif or .csv. {name} stands for each scene's name.")
    ],
    overwrite: Overwrite = False,
    clustering: Clustering,
    worst: Annotated[
        int,
        Option(metavar="N", min=0, help="List the N spectra that fit worst, and say where."),
    ] = 0,
    console: Console,
    data: Data,
    computing: Computing,
) -> None:
    """Place spectra on a map: write the unit, error and novelty of each."""
    from dasksom.cli.novel import describe_worst
    from dasksom.cli.results import check_formats, result_paths, write_results
    from dasksom.io.writers import earlier_companions, result_files

    located, extra = data.locate(inputs), ["cluster"] * (clustering.clusters is not None)
    paths = result_paths(output, located)
    files = [str(file) for path in paths for file in (path, *result_files(path, extra)[1:])]
    data.check_outputs(
        [*files, *earlier_companions(paths)], [model, *located.scenes], overwrite=overwrite
    )
    som = computing.load(model, data.storage_options_for(model, inputs), console)
    labels = clustering.labels(som)
    with computing.active():
        spectra = data.open(located, som.band_dim)
        check_formats(paths, spectra.scenes)
        counts: dict[str, Counter[str]] = {path: Counter() for path in paths}

        def count(path: str, block: "Block") -> None:
            skipped = block["unit"] < 0
            found = (~skipped).sum(), skipped.sum(), block["novel"].sum()
            counts[path].update(dict(zip(_COUNTS, map(int, found), strict=True)))

        assigned = som.assign(spectra.X, **spectra.beside, clusters=labels)
        datasets = assigned if spectra.is_list else [assigned]
        write_results(datasets, paths, console, overwrite=overwrite, watch=count)
        total = sum(counts.values(), Counter[str]())
        figures: dict[str, Any] = {name: total[name] for name in _COUNTS}
        listing: list[str] = []
        if worst and total["n_spectra"]:
            found = som.most_novel(spectra.X, worst, **spectra.beside)
            figures["worst"], listing = describe_worst(found, som.map_, spectra.scenes)

    share, training_share = _novel_share(total), som.n_novel_ / som.n_spectra_
    rows = [
        ("spectra", f"{total['n_spectra']:,} placed, {total['n_skipped']:,} skipped"),
        ("novel", f"{total['n_novel']:,} ({share:.1%}); {training_share:.1%} in training"),
    ]
    figures |= {"novel_share": share, "training_novel_share": training_share, "outputs": files}
    if labels is not None:
        figures["n_clusters"] = int(labels.max()) + 1
        rows.append(("clusters", str(figures["n_clusters"])))
    if spectra.is_list:
        figures["scenes"] = [
            {"input": scene.name, "output": path, **counts[path]}
            for scene, path in zip(spectra.scenes, paths, strict=True)
        ]
        rows += [(path, f"{_novel_share(own):.1%} novel") for path, own in counts.items()]
    wrote = [f"Wrote {file}" for file in files]
    console.result(figures, ["Prediction", *columns(rows), *listing, *wrote])


def _novel_share(counts: Counter[str]) -> float:
    return counts["n_novel"] / max(1, counts["n_spectra"])
