"""A chart of the fits' times."""

from matplotlib.figure import Figure

COLORS = ("#0072B2", "#000000", "#E69F00", "#009E73", "#CC79A7")
MARKERS = "o|s^D"


def draw(rows, path):
    """Plot our time and each reference's, one line a case."""
    times = {"dasksom": {row.case: row.seconds for row in rows}}
    for row in rows:
        times.setdefault(row.reference, {})[row.case] = row.reference_seconds
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for (label, seconds), color, marker in zip(times.items(), COLORS, MARKERS, strict=False):
        size, width = (16, 2) if label == "floor" else (7, 0)
        axes.plot(
            seconds.values(), list(seconds), marker, color=color, ms=size, mew=width, label=label
        )
    axes.set(xscale="log", xlabel="seconds for a whole fit (less is better)")
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(times), frameon=False)
    figure.savefig(path, dpi=110)
