"""The plots and the HTML report. Importing this package loads matplotlib."""

from dasksom.viz.plots import Plots

__all__ = ["Plots"]
