"""The command line: options to API calls, and printing.

Help must be instant, so the scientific libraries are imported only once a command runs.
"""

from dasksom.cli.app import main

__all__ = ["main"]
