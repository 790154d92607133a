"""A trained map in words, and in figures for programs."""

from typing import Any

import numpy as np

from dasksom.model.trained import TrainedMap

SKIP_REASONS = {
    "masked": "masked",
    "zero_weight": "of zero weight",
    "unwritten": "never written",
    "missing": "with no data or too many gaps",
    "flat": "flat",
    "undefined": "for which preprocessing is undefined",
}


def describe_skipped(skipped: dict[str, int]) -> str:
    """Say how many spectra were skipped for each reason."""
    return ", ".join(f"{count:,} {SKIP_REASONS[reason]}" for reason, count in skipped.items())


def figures(trained: TrainedMap) -> dict[str, Any]:
    """Return the main figures as JSON values."""
    quality, grid = trained.quality, trained.grid
    return {
        "n_spectra": trained.n_spectra,
        "n_skipped": sum(quality.skipped.values()),
        "skipped": dict(quality.skipped),
        "n_channels": trained.recipe.n_channels,
        "grid": [grid.xdim, grid.ydim],
        "topology": grid.topology,
        "toroidal": grid.toroidal,
        "epochs": len(trained.history.qe),
        "occupied_units": int(np.count_nonzero(quality.count)),
        "quantization_error": quality.quantization_error,
        "topographic_error": quality.topographic_error,
        "cutoff": quality.cutoff,
        "n_novel": quality.n_novel,
        "notes": list(trained.notes),
        "version": trained.version,
    }


def summary_rows(trained: TrainedMap) -> list[tuple[str, str]]:
    """Return the summary as (topic, statement) pairs."""
    quality, grid, settings = trained.quality, trained.grid, trained.settings
    radius, n_occupied = trained.history.radius, np.count_nonzero(quality.count)
    shape = f"{grid.xdim} x {grid.ydim} {grid.topology}{' torus' * grid.toroidal}"
    spectra = f"{trained.n_spectra:,} used, {sum(quality.skipped.values()):,} skipped"
    if quality.skipped:
        spectra += f" ({describe_skipped(dict(quality.skipped))})"
    rows = [
        ("grid", f"{shape}, {n_occupied:,} of {grid.n_units:,} units occupied"),
        ("spectra", spectra),
    ]
    for layer in trained.recipe.layers:
        facts = [layer.channels.describe()]
        if left_out := layer.channels.size - layer.n_kept:
            facts.append(f"{left_out} left out")
        if steps := (*layer.preprocess, *["scaled"] * settings.scale):
            facts.append(" then ".join(steps))
        rows.append((f"layer {layer.name}" if layer.name else "channels", ", ".join(facts)))
    kind = "robust " * settings.robust + settings.algorithm
    training = f"{len(radius)} {kind} epoch{'s' * (len(radius) != 1)}"
    if len(radius):
        training += f", {settings.neighborhood} radius {radius[0]:.3g} to {radius[-1]:.3g}"
    novel_share = quality.n_novel / trained.n_spectra
    return [
        *rows,
        ("training", training),
        ("quantization error", f"{quality.quantization_error:.6g}"),
        ("topographic error", f"{quality.topographic_error:.4f}"),
        (
            "novel",
            f"{quality.n_novel:,} ({novel_share:.1%}) above the cut-off of {quality.cutoff:.6g}",
        ),
        *(("note", note) for note in trained.notes),
    ]


def summary(trained: TrainedMap) -> str:
    """Return the summary as aligned lines."""
    rows = summary_rows(trained)
    width = max(len(topic) for topic, _ in rows)
    return "\n".join(
        ["Self-organizing map", *(f"  {topic:{width}}  {text}" for topic, text in rows)]
    )
