"""Users' text made safe to print."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_URL = re.compile(r"(\w+://)(?:[^/\s]*@)?([^\s?]*)(?:\?[^\s'\")]*)?")


def printable(text: str) -> str:
    """Spell out control characters, and drop the user, password and query of each URL."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _URL.sub(r"\1\2", text))
