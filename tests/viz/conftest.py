import shutil

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

from dasksom import SOM

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def cube():
    """18 x 30 pixels that change smoothly, with no data at (2, 25) and an odd one at (13, 4)."""
    wavelength, (y, x) = np.linspace(400, 1180, 40), np.mgrid[:18, :30, :1][:2]
    values = x / 30 * np.sin(wavelength / 90) + y / 30 * np.cos(wavelength / 50) + 3
    values += np.random.default_rng(0).normal(0, 0.02, values.shape)
    values[2, 25], values[13, 4, 20] = np.nan, 6
    return xr.DataArray(values, {"band": ("band", wavelength, {"units": "nm"})}, ("y", "x", "band"))


@pytest.fixture(scope="session", params=["hexagonal", "rectangular"])
def som(request, cube):
    return SOM((9, 6), topology=request.param, epochs=8, record_prototypes=True).fit(cube)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a file, and fail the test on any console message, error or request."""
    troubles, context = [], browser.new_context(offline=True)
    context.set_default_timeout(20_000)

    def open_page(path, width=1400):
        page, own = context.new_page(), (path.as_uri(), "data:")
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith(own) or troubles.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert troubles == []
