import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real spectra, with `arrays/` and `files/` in it."""
    if not os.environ.get("DASKSOM_TEST_DATA"):
        pytest.skip("DASKSOM_TEST_DATA does not name a folder of real spectra")
    return Path(os.environ["DASKSOM_TEST_DATA"])
