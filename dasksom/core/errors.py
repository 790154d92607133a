"""The errors that dasksom raises on purpose."""


class DasksomError(ValueError):
    """Bad data or settings. The message says what is wrong, where, and what to do."""
