"""The package's version, which models record and workers are checked against."""

__version__ = "0.1.0"
