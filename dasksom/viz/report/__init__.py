"""The report: one HTML file that holds its data, its script and its styles."""

from dasksom.viz.report.page import render

__all__ = ["render"]
