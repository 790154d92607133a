"""``dasksom demo``."""

from pathlib import Path
from typing import Annotated

from dasksom.cli.commands.info import describe_model
from dasksom.cli.computing import Computing
from dasksom.cli.console import Console, columns
from dasksom.cli.options import Overwrite, output_option
from dasksom.core.errors import DasksomError

_OUTPUTS = {
    "scene": ("scene.zarr", "a made-up scene of minerals, with three plastic roofs"),
    "model": ("scene.som", "the trained map"),
    "units": ("units.zarr", "each pixel's unit, error and novelty"),
    "picture": ("scene.png", "the scene, coloured by spectral similarity"),
    "report": ("report.html", "open this in a browser, and click on the scene"),
}
_CHUNK_ROWS = 25
_N_MATERIALS = 10


def demo(
    *,
    output: Annotated[str, output_option("The folder to write to.")] = "dasksom-demo",
    overwrite: Overwrite = False,
    console: Console,
    computing: Computing,
) -> None:
    """Make up a mineral scene, train a map on it, and draw the results."""
    import dasksom
    from dasksom.cli.figures import save_figure
    from dasksom.cli.mineral_scene import mineral_scene
    from dasksom.io.atomic import check_output, replacing_folder
    from dasksom.io.writers import write_result

    folder = Path(output).expanduser()
    paths = {what: folder / name for what, (name, _) in _OUTPUTS.items()}
    som = dasksom.SOM(
        (24, 16), epochs=15, radius=(8, 0.5), preprocess="l2", **computing.parameters(console)
    )
    with computing.active():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DasksomError(f"The folder {folder} cannot be made: {error.strerror}.") from error
        for path in paths.values():
            check_output(path, overwrite=overwrite or _is_own(paths["scene"]))
        with replacing_folder(paths["scene"]) as draft:
            scene = mineral_scene()
            layout = {"reflectance": {"chunks": (_CHUNK_ROWS, *scene["reflectance"].shape[1:])}}
            scene.to_zarr(draft, zarr_format=3, consolidated=False, encoding=layout)
        som.fit(paths["scene"]).save(paths["model"])
        write_result(som.assign(paths["scene"]), paths["units"], overwrite=True)
        save_figure(lambda: som.plot.image(paths["scene"]), paths["picture"])
        dasksom.report(som, paths["report"], paths["scene"], _N_MATERIALS)

    figures, lines = describe_model(som.map_)
    listing = columns((str(paths[what]), about) for what, (_, about) in _OUTPUTS.items())
    console.result(figures | {"outputs": paths}, [*lines, "Wrote", *listing])


def _is_own(scene: Path) -> bool:
    """Tell whether an earlier demo wrote the scene; a user's files may have the same names."""
    from dasksom.cli.mineral_scene import TITLE

    metadata = scene / "zarr.json"
    return metadata.is_file() and TITLE.encode() in metadata.read_bytes()
