"""What the report knows about the given spectra. Each part has a limit, which bounds the file."""

from typing import Any, NamedTuple

import numpy as np

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.novelty import most_novel
from dasksom.analysis.preview import Preview, Shown, Stride, preview, strides
from dasksom.core.arrays import Integers
from dasksom.io.source import Source
from dasksom.model.summary import describe_skipped
from dasksom.training.census import skipped_by_reason
from dasksom.viz import colors, naming
from dasksom.viz.colors import Scale
from dasksom.viz.report.content import describe_scale
from dasksom.viz.report.packing import Codebook, Rounded, packed
from dasksom.viz.report.residuals import Residuals

MAX_PIXELS = 500_000
MAX_SAMPLES = 10_000
MAX_SPECTRA_BYTES = 7_500_000  # measured spectra and prototypes together
MAX_NOVEL = 12

_MAX_NOVEL_VALUES = 200_000
_BYTES_PER_SPECTRUM = 20  # its low end, its step, its unit and its error


class Data(NamedTuple):
    """The spectra's hits, their summary as (topic, statement) pairs, and the page's values."""

    hits: Integers
    rows: list[tuple[str, str]]
    content: dict[str, Any]


def describe_data(mapper: Mapper, codebook: Codebook) -> Data:
    """Read the spectra twice, or three times if each shown one fits into the page."""
    inputs = mapper.inputs
    steps = strides(inputs, MAX_PIXELS, MAX_SAMPLES)
    seen = preview(mapper, steps)
    shown, names = seen.shown, naming.scene_names(inputs)
    scale = Scale.spanning(shown.errors, colors.ERRORS, clip=0.01)
    content = {
        "scenes": [
            _scene(mapper, scene.main, name, stride, seen)
            for scene, name, stride in zip(inputs.scenes, names, steps, strict=True)
        ],
        "errorScale": describe_scale(scale, "quantization error"),
        "spectra": _shown_spectra(mapper, codebook, shown),
        "novel": _novel(mapper, codebook, steps),
    }
    return Data(seen.hits, _summary(mapper, names, seen, steps), content)


def _shown_spectra(mapper: Mapper, codebook: Codebook, shown: Shown) -> dict[str, Any] | None:
    """Store the spectrum of each shown spot, as finely as there is room for, or not at all."""
    room, n_channels = MAX_SPECTRA_BYTES - codebook.n_bytes, mapper.trained.recipe.n_channels
    for bits in (8, 4):
        if 0 < len(shown.units) * (n_channels * bits / 8 + _BYTES_PER_SPECTRUM) <= room:
            return Residuals.for_mapper(mapper, codebook, bits).read(mapper, shown).as_json()
    return None


def _summary(
    mapper: Mapper, names: list[str], seen: Preview, steps: list[Stride]
) -> list[tuple[str, str]]:
    n_placed, n_novel, skipped = seen.hits.sum(), seen.novel.sum(), skipped_by_reason(seen.tally)
    shape = " x ".join(f"{size:,}" for size in steps[0].shape)
    shape += " pixels" if steps[0].image_axes else " spectra"
    source = ", ".join(filter(None, [names[0], shape]))
    spectra = f"{n_placed:,} placed, {sum(skipped.values()):,} skipped"
    rows = [
        ("data", f"{len(steps):,} scenes" if len(steps) > 1 else source),
        ("spectra", f"{spectra} ({describe_skipped(skipped)})" if skipped else spectra),
        ("novel", f"{n_novel:,} ({n_novel / n_placed:.1%}) above the cut-off"),
        ("units reached", f"{np.count_nonzero(seen.hits):,} of {mapper.trained.grid.n_units:,}"),
    ]
    if any(stride.step > 1 for stride in steps):
        n_shown = len(seen.shown.units)
        rows.append(("shown", f"{n_shown:,} evenly spaced ones; the figures above count all"))
    return rows


def _scene(
    mapper: Mapper, source: Source, name: str, stride: Stride, seen: Preview
) -> dict[str, Any]:
    units, errors = (values.ravel() for values in seen.shown.spread_over(stride))
    # As logarithms, small errors keep their precision beside huge ones.
    logs = np.log(errors, out=np.full(errors.shape, np.nan), where=errors > 0)
    scene = {
        "name": name,
        "step": stride.step,
        "units": packed(units, "i2" if mapper.trained.grid.n_units < 2**15 else "i4"),
        "logErrors": Rounded.of(logs[None]).as_json(),
        "novel": packed(np.packbits(errors > mapper.trained.quality.cutoff), "u1"),
    }
    if stride.image_axes:
        height, width = (stride.shown_shape[axis] for axis in stride.image_axes)
        dims = [source.dims[axis] for axis in stride.image_axes]
        return scene | {"image": {"height": height, "width": width, "dims": dims}}
    rows = stride.positions().ravel() - stride.first_position
    return scene | {
        "names": [naming.shortened(one, 60) for one in naming.sample_names(source, rows)]
    }


def _novel(mapper: Mapper, codebook: Codebook, steps: list[Stride]) -> dict[str, Any]:
    inputs = mapper.inputs
    n = int(np.clip(_MAX_NOVEL_VALUES // mapper.trained.recipe.n_channels, 1, MAX_NOVEL))
    worst = most_novel(mapper, n)
    positions, places = [], []
    for rank in range(worst.sizes["rank"]):
        number = int(worst["scene"][rank]) if inputs.is_list else 0
        stride, dims = steps[number], inputs.scenes[number].main.dims[:-1]
        index = np.array([int(worst[f"{dim}_index"][rank]) for dim in dims])
        positions.append(stride.first_position + np.ravel_multi_index(tuple(index), stride.shape))
        nearby = np.ravel_multi_index(tuple(index // stride.step), stride.shown_shape)
        places.append({"scene": number, "spot": int(nearby)})
    measured = np.hstack(
        [
            worst[f"{layer.name}_measured" if layer.name else "measured"].to_numpy()[:, layer.kept]
            for layer in mapper.recipe.layers
        ]
    )
    names, units = naming.spectrum_names(inputs, np.array(positions)), worst["unit"].to_numpy()
    columns = zip(places, names, units.tolist(), worst["qe"].to_numpy().tolist(), strict=True)
    return {
        "items": [
            place | {"name": naming.shortened(name, 100), "unit": unit, "error": error}
            for place, name, unit, error in columns
        ],
        "residuals": Residuals.for_mapper(mapper, codebook, 16).of(measured, units).as_json(),
    }
