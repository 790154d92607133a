"""The colours of classes and clusters, which are the same in plots, reports and GeoTIFFs."""

import numpy as np

from dasksom.core.arrays import Doubles

# Okabe and Ito's palette, then colours from Paul Tol's.
_CODES = "0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 f0e442 332288 882255 999933"
_PURE = np.frombuffer(bytes.fromhex(_CODES), np.uint8).reshape(-1, 3) / 255


def category_colors(n: int) -> Doubles:
    """Return (n, 3) distinct colours: ten pure ones, then paler and darker ones."""
    return np.resize(np.concatenate([_PURE, 0.6 + 0.4 * _PURE, 0.5 * _PURE]), (n, 3))
