"""The report, as a file and in a real browser."""

import base64
import io
import re

import dask.array as da
import fsspec
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError
from dasksom.viz.report import data

HOSTILE = ["</script><b>", "<!--<script>", "$title & 'é'", '<img src=x onerror="alert(1)">']


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def click(page, canvas, across, down):
    box = page.locator(canvas).bounding_box()
    page.click(canvas, position={"x": across * box["width"], "y": down * box["height"]})


def unit_place(som, unit):
    """Where a unit's centre is on the canvas, as shares of its sides."""
    x, y = som.units_.map_x.to_numpy(), som.units_.map_y.to_numpy()
    beside, above = 0.65, 0.15 + (3**-0.5 if som.topology == "hexagonal" else 0.5)
    return (x[unit] + beside) / (x.max() + 2 * beside), 1 - (y[unit] + above) / (
        y.max() + 2 * above
    )


def pixels(page, canvas):
    read = "(c) => c.toDataURL().split(',')[1]"
    return mpl.image.imread(io.BytesIO(base64.b64decode(page.locator(canvas).evaluate(read))))


def color_at(image, across, down):
    return image[int(down * image.shape[0]), int(across * image.shape[1])]


def curve(page, name, chart="#spectra svg"):
    """Read a drawn line's values off the chart's own axis."""
    svg = page.locator(chart).first
    levels = svg.locator("text[text-anchor=end]").evaluate_all(
        "(texts) => texts.map((text) => [+text.getAttribute('y'), +text.textContent])"
    )
    heights = re.findall(r"[ML][\d.]+ ([\d.]+)", svg.locator(f".{name}").get_attribute("d"))
    return np.polyval(np.polyfit(*np.transpose(levels), 1), np.array(heights, float))


def test_choosing_a_unit_shows_its_prototype_and_lights_its_pixels(som, cube, path, visit):
    dasksom.report(som, path, cube)
    page, units = visit(path), som.predict(cube).to_numpy()
    for unit in (0, 17, 31, 53):
        click(page, "#map", *unit_place(som, unit))
        assert page.inner_text("#status") == f"Unit {unit} (column {unit % 9}, row {unit // 9})"
        assert_allclose(curve(page, "prototype"), som.codebook_[unit], atol=1e-3)
        image = pixels(page, "#scene")
        opacity = np.array(
            [color_at(image, (x + 0.5) / 30, (y + 0.5) / 18)[3] for y, x in np.ndindex(18, 30)]
        )
        assert_array_equal(opacity == 1, units.ravel() == unit)
        assert_array_equal(opacity == 0, units.ravel() == -1)


def test_choosing_a_pixel_selects_its_unit_and_spectrum(som, cube, path, visit):
    dasksom.report(som, path, cube)
    page, assigned = visit(path), som.assign(cube)
    for y, x in [(0, 29), (17, 3), (13, 4)]:
        click(page, "#scene", (x + 0.5) / 30, (y + 0.5) / 18)
        assert f"y {y}, x {x} on unit {int(assigned.unit[y, x])} " in page.inner_text("#status")
        assert_allclose(curve(page, "measured"), cube[y, x], atol=0.01)
    assert f"{float(assigned.qe[13, 4]):.3g}, novel." in page.inner_text("#facts")
    click(page, "#scene", 25.5 / 30, 2.5 / 18)
    assert page.inner_text("#status") == "y 2, x 25 was skipped"
    assert "1 skipped (1 with no data" in page.inner_text("#data-summary")


def test_layers_slider_history_and_novel_spectra(som, cube, path, visit):
    dasksom.report(som, path, cube, clusters=3)
    page = visit(path)
    page.locator("#channel").fill("12")
    assert page.inner_text("#channel-name") == "640 nm"
    for layer, values, cmap in [
        ("One channel", som.codebook_[:, 12], "viridis"),
        ("U-matrix", som.units_.umatrix, "cividis"),
    ]:
        page.select_option("#layer", layer)
        image = pixels(page, "#map")
        shown = [color_at(image, *unit_place(som, unit)) for unit in range(54)]
        assert_allclose(shown, mpl.colormaps[cmap](mpl.colors.Normalize()(values)), atol=0.03)
    assert_allclose(curve(page, "curve", "#history svg"), som.history_.qe, atol=1e-3)
    assert_allclose(curve(page, "measured", "#novel svg"), cube[13, 4], atol=1e-3)
    page.locator("#novel button").first.click()
    unit = int(som.predict(cube)[13, 4])
    assert f"y 13, x 4 on unit {unit} " in page.inner_text("#status")
    assert f"cluster: {int(dasksom.cluster(som, 3)[unit])}" in page.inner_text("#facts")


def test_by_keyboard_in_a_narrow_window(som, cube, path, visit):
    dasksom.report(som, path, cube)
    page = visit(path, width=320)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for key in ["Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowUp"]:
        page.keyboard.press(key)
    assert page.inner_text("#status") == "Unit 10 (column 1, row 1)"
    for key in ["Escape", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    assert f"y 1, x 10 on unit {int(som.predict(cube)[1, 10])} " in page.inner_text("#status")


def test_a_table_lists_its_samples_and_their_names_stay_text(cube, path, visit):
    names = [*HOSTILE, *(str(2**63 - n) for n in range(56))]
    frame = pd.DataFrame(cube[12:14, :, 18:22].to_numpy().reshape(60, 4), names, HOSTILE)
    frame.iloc[0] += [1, -1, 1, -1]
    som = SOM((3, 2), epochs=2).fit({HOSTILE[0]: frame})
    dasksom.report(som, path, {HOSTILE[0]: frame}, clusters=np.resize(HOSTILE, 6))
    page, units = visit(path), som.predict({HOSTILE[0]: frame})
    listed = page.locator("#samples option")
    assert [text.split(" · ")[0] for text in listed.all_text_contents()] == names
    assert page.locator("b, img").count() == 0
    assert page.is_hidden("#scene")
    assert HOSTILE[0] in page.inner_text("#summary-section")
    assert HOSTILE[0] in page.inner_text("#novel")
    listed.first.click()
    assert page.inner_text("#status").startswith(f"</script><b> on unit {units[0]} ")
    page.keyboard.press("ArrowDown")
    assert_allclose(curve(page, "measured"), frame.iloc[1], atol=0.01)
    click(page, "#map", *unit_place(som, 2))
    on_unit = [text.split(" · ")[0] for text in listed.all_text_contents()]
    assert on_unit == list(frame.index[units == 2])
    page.fill("#find", "onerror")
    assert listed.count() == 1


def test_scenes_of_a_list_with_a_mask(som, cube, path, visit):
    scenes = [cube, cube[6:, 10:]]
    dasksom.report(som, path, scenes, mask=[np.eye(18, 30) == 0, np.ones((12, 20), bool)])
    page = visit(path)
    assert "18 masked" in page.inner_text("#data-summary")
    page.select_option("#scene-choice", index=1)
    click(page, "#scene", 3.5 / 20, 5.5 / 12)
    assert_allclose(curve(page, "measured"), cube[11, 13], atol=0.01)


def test_a_strided_scene_keeps_its_coordinates_and_counts_all(som, cube, path, visit, monkeypatch):
    monkeypatch.setattr(data, "MAX_PIXELS", 60)
    monkeypatch.setattr(data, "MAX_SPECTRA_BYTES", 100)
    dasksom.report(som, path, cube)
    page = visit(path)
    click(page, "#scene", 7.5 / 10, 4.5 / 6)
    assert f"y 12, x 21 on unit {int(som.predict(cube)[12, 21])} " in page.inner_text("#status")
    assert "too large" in page.inner_text("#facts")
    assert "539 placed" in page.inner_text("#data-summary")
    assert page.inner_text("#novel button").startswith("y 13, x 4")


def test_spectra_with_gaps_survive_the_coarser_rounding(cube, path, visit, monkeypatch):
    monkeypatch.setattr(data, "MAX_SPECTRA_BYTES", 30_000)
    X = cube[..., :39].copy()
    X[17, 29, 5:8] = np.nan
    som = SOM((9, 6), epochs=3).fit(X)
    dasksom.report(som, path, X)
    assert '"bits": 4' in path.read_text("utf-8")
    page, residuals = visit(path), som.residuals(X)
    for y, x in [(17, 28), (17, 29)]:
        click(page, "#scene", (x + 0.5) / 30, (y + 0.5) / 18)
        half_step = np.ptp(residuals[y, x].dropna("band").to_numpy()) / 28
        assert_allclose(curve(page, "measured"), X[y, x].dropna("band"), atol=half_step + 2e-4)


def test_workers_give_the_same_page(cube, path):
    som = SOM((4, 3), epochs=1).fit(cube)
    dasksom.report(som, path, cube)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, **local) as workers, Client(workers):
        dasksom.report(som, other := path.with_name("other.html"), cube.chunk(y=5, x=7))
    assert other.read_bytes() == path.read_bytes()


def test_without_data_or_history_and_around_a_torus(cube, path, visit):
    dasksom.report(SOM((5, 4), toroidal=True, epochs=0).fit(cube), path)
    page = visit(path)
    assert page.locator("section:visible h2").all_inner_texts() == ["Map", "Spectrum", "Summary"]
    for key in ["ArrowLeft", "ArrowLeft", "ArrowDown"]:
        page.press("#map", key)
    assert page.inner_text("#status") == "Unit 19 (column 4, row 3)"


def test_a_large_codebook_is_stored_as_factors(path, visit):
    rng = np.random.default_rng(0)
    X = rng.random((60, 8)) @ rng.random((8, 7000)) ** 40 + rng.normal(0, 1e-3, (60, 7000))
    som = SOM((20, 15), epochs=1).fit(X)
    dasksom.report(som, path, X)
    assert path.stat().st_size < 2 * som.codebook_.size * 4 / 3
    page = visit(path)
    page.select_option("#samples", index=7)
    assert_allclose(curve(page, "prototype"), som.codebook_[som.predict(X)[7]], atol=2e-3)
    assert_allclose(curve(page, "measured"), X[7], atol=0.01)
    assert "approximates the prototypes" in page.inner_text("#summary-section")


def test_a_huge_scene_makes_a_small_file(path):
    X = da.random.default_rng(0).random((2000, 1500, 3), np.float32, chunks=(250, 1500, 3))
    dasksom.report(SOM((4, 3), epochs=1).fit(X[:5]), path, X)
    assert path.stat().st_size < 15e6
    assert "3,000,000 placed" in path.read_text("utf-8")


def test_no_credential_or_folder_is_written(cube, path):
    frame = pd.DataFrame(cube[5].to_numpy(), columns=cube.band.to_numpy())
    frame.index = pd.Index(
        [f"s3://me:hunter2@bucket/{n}?key=hunter2" for n in range(30)], name="id"
    )
    url = "memory://me:hunter2@private/table.csv?token=hunter2"
    with fsspec.open(url, "w") as file:
        frame.to_csv(file)
    dasksom.report(SOM((3, 2), epochs=1).fit(url), path, url)
    text = path.read_text("utf-8")
    assert "table.csv" in text
    assert "s3://bucket/29" in text
    assert not re.search("hunter2|private", text)


def test_a_failure_keeps_the_earlier_file_and_an_input_is_never_replaced(som, cube, path):
    path.write_text("earlier")
    with pytest.raises(DasksomError, match="channels"):
        dasksom.report(som, path, cube[..., :5])
    assert (path.read_text(), list(path.parent.iterdir())) == ("earlier", [path])
    np.save(spectra := path.with_name("spectra.npy"), cube)
    with pytest.raises(DasksomError, match="would overwrite"):
        dasksom.report(som, spectra, [spectra])
    assert np.load(spectra).shape == cube.shape
