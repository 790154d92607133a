"""What the plots hold, read back from their artists."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import dasksom
from dasksom import SOM, DasksomError
from dasksom.core.grid import Grid
from dasksom.core.palette import category_colors
from dasksom.viz import lattice
from dasksom.viz.colors import unit_colors

GRIDS = [
    Grid(*shape, topology, toroidal)
    for shape in [(7, 4), (4, 10)]
    for topology in ["hexagonal", "rectangular"]
    for toroidal in [False, True]
]


def artist(ax, gid):
    (found,) = [child for child in ax.get_children() if child.get_gid() == gid]
    return found


def unit_values(ax):
    return artist(ax, "units").get_array().filled(np.nan)


def centers(som):
    return np.column_stack([som.units_.map_x, som.units_.map_y])


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def table(cube):
    return cube.to_numpy()[3:].reshape(-1, 40)


def test_cells_are_regular_polygons_around_their_units(som):
    polygons = np.array([p.vertices[:-1] for p in artist(som.plot.umatrix(), "units").get_paths()])
    sides = np.linalg.norm(polygons - np.roll(polygons, 1, axis=1), axis=2)
    assert polygons.shape[1] == (6 if som.topology == "hexagonal" else 4)
    assert_allclose(sides, 3**-0.5 if som.topology == "hexagonal" else 1)
    assert_allclose(polygons.mean(axis=1), centers(som), atol=1e-12)


def test_unit_layers_show_their_values_and_leave_empty_units_blank(cube):
    som = SOM((12, 10), epochs=3).fit(table(cube)[:60])
    units = som.units_
    assert (units["count"] == 0).any()
    assert_array_equal(unit_values(som.plot.counts()), units["count"].where(units["count"] > 0))
    assert_array_equal(unit_values(som.plot.quality()), units.mean_qe)
    assert_array_equal(unit_values(som.plot.umatrix()), units.umatrix)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_borders_part_exactly_the_neighbours_that_differ(grid):
    labels = np.random.default_rng(0).integers(3, size=grid.n_units)
    period = np.array([grid.xdim, grid.ydim * (0.75**0.5 if grid.is_hexagonal else 1)])
    expected = set()
    for shift in itertools.product([-1, 0, 1] if grid.toroidal else [0], repeat=2):
        others = grid.coordinates + period * shift
        touch = np.isclose(cdist(grid.coordinates, others), 1) & (labels[:, None] != labels)
        expected |= {
            tuple(((grid.coordinates[a] + others[b]) / 2).round(6)) for a, b in np.argwhere(touch)
        }
    middles = lattice.borders(grid, labels).mean(axis=1).round(6)
    assert sorted(map(tuple, middles)) == sorted(expected)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_neighbours_have_similar_colours_and_distant_units_do_not(grid):
    grid = Grid(4 * grid.xdim, 4 * grid.ydim, grid.topology, grid.toroidal)
    units = np.arange(grid.n_units)
    apart, unlike = grid.distance(units[:, None], units), cdist(*[unit_colors(grid)] * 2)
    assert unlike[apart == 1].max() < 0.35
    assert unlike[apart == 1].mean() < unlike[apart > 8].mean() / 5
    assert unlike[apart > 8].min() > 0.05


def test_clusters_are_coloured_named_and_laid_over_other_maps(som):
    labels = dasksom.cluster(som, 3).to_numpy()
    ax = som.plot.clusters(3)
    assert_allclose(artist(ax, "units").get_facecolor()[:, :3], category_colors(3)[labels])
    under_names = cdist([text.get_position() for text in ax.texts], centers(som)).argmin(axis=1)
    assert [text.get_text() for text in ax.texts] == list(map(str, labels[under_names]))
    overlay = artist(som.plot.components(700, clusters=labels), "borders")
    assert_allclose(overlay.get_segments(), artist(ax, "borders").get_segments())


def test_components_take_the_nearest_channel_in_use(cube):
    som = SOM((5, 4), epochs=2, bands=[(400, 600), (700, 1200)]).fit(cube)
    for ax, band in zip(som.plot.components([431, 660]), [440, 700], strict=True):
        assert ax.get_title() == f"{band} nm"
        assert_array_equal(unit_values(ax), som.codebook_.sel(band=band))
    assert len({ax.get_title() for ax in som.plot.components()}) == 6


def test_default_prototypes_are_occupied_and_far_apart(som):
    ax = som.plot.prototypes()
    units = [int(line.get_gid().removeprefix("unit-")) for line in ax.lines]
    for line, unit in zip(ax.lines, units, strict=True):
        assert_array_equal(line.get_xydata().T, [som.codebook_.band, som.codebook_[unit]])
    apart = cdist(som.codebook_[units], som.codebook_)
    occupied = som.units_["count"].to_numpy() > 0
    assert len(units) == 6
    assert occupied[units].all()
    assert np.sort(apart[:, units])[:, 1].min() >= apart.min(axis=0)[occupied].max()
    assert ax.get_xlabel() == "wavelength (nm)"


@pytest.mark.parametrize(
    ("wavelength", "n_lifts"),
    [
        (np.r_[400:600:10, 575:775:10], 1),
        (np.r_[400:600:10, 575:775:10][::-1], 1),
        (np.random.default_rng(0).permutation(40), 0),
        (np.r_[400:420, 900:920], 1),
    ],
    ids=["overlap", "descending overlap", "shuffled", "two windows"],
)
def test_no_line_doubles_back_or_bridges_a_gap(cube, wavelength, n_lifts):
    som = SOM((4, 3), epochs=1).fit(cube.assign_coords(band=wavelength))
    x, y = artist(som.plot.prototypes(5), "unit-5").get_xydata().T
    assert not (np.diff(x) <= 0).any()
    assert np.isnan(x).sum() == n_lifts
    drawn = {point for point in zip(x, y, strict=True) if not np.isnan(point[0])}
    assert drawn == set(zip(wavelength, som.codebook_[5].to_numpy(), strict=True))


def test_a_line_breaks_at_channels_left_out(cube):
    som = SOM((4, 3), epochs=1, bands=[(400, 600), (640, 1200)]).fit(cube)
    assert_array_equal(som.plot.prototypes(2).lines[0].get_ydata(), som.codebook_[2])


def test_layers_and_named_variables(cube):
    layers = {"light": table(cube), "lab": pd.DataFrame(table(cube)[:, :3], columns=[*"abc"])}
    som = SOM((5, 4), epochs=2).fit(layers)
    light, lab = som.plot.prototypes(7)
    assert_array_equal(light.lines[0].get_ydata(), som.codebook_["light"][7])
    assert_allclose(lab.lines[0].get_ydata(), som.codebook_["lab"][7] - som.center_["lab"])
    assert [label.get_text() for label in lab.get_xticklabels()] == [*"abc"]
    assert_array_equal(unit_values(som.plot.components("b")), som.codebook_["lab"][:, 1])
    ax = som.plot.components(1, layer="light")
    assert_array_equal(unit_values(ax), som.codebook_["light"][:, 1])
    one = {"lab": layers["lab"][:1]}
    error, typical = som.assign(one).qe.item(), som.quantization_error_
    assert_allclose(unit_values(som.plot.fingerprint(one)).max(), typical / (typical + error))


def test_history_shows_the_curves_and_the_paths(som):
    *curves, paths = som.plot.history()
    for ax, name in zip(curves, ["qe", "change", "radius"], strict=True):
        assert_array_equal(ax.lines[0].get_ydata(), som.history_[name])
    ends = np.array(artist(paths, "paths").get_segments())[:, -1]
    assert_allclose(cdist(ends, ends), cdist(som.codebook_, som.codebook_), atol=0.1)


def test_errors_are_the_histogram_with_the_cut_off(som, cube):
    ax, errors = som.plot.errors(cube[5:9]), som.assign(cube).qe.to_numpy()
    for gid, own in (("training", errors[~np.isnan(errors)]), ("given", errors[5:9])):
        shares, edges, _ = artist(ax, gid).get_data()
        counts = np.histogram(own.clip(max=edges[-1]), edges)[0]
        assert_allclose(shares, 100 * counts / own.size, atol=0.1)
    assert ax.lines[0].get_xdata()[0] == som.cutoff_


def test_mapping_puts_each_spectrum_inside_its_unit_and_rings_the_novel(som, cube):
    X = table(cube)
    labels = np.array(["b", "a", None], object)[np.arange(len(X)) % 3]
    ax, assigned = som.plot.mapping(X, labels), som.assign(X)
    places, faces = artist(ax, "spectra").get_offsets(), artist(ax, "spectra").get_facecolor()
    assert_array_equal(cdist(places, centers(som)).argmin(axis=1), assigned.unit)
    assert len(np.unique(places, axis=0)) == len(X)
    assert_array_equal(artist(ax, "novel").get_offsets(), places[assigned.novel.to_numpy()])
    assert legend_texts(ax) == ["a", "b", "no value (150)", f"novel ({int(assigned.novel.sum())})"]
    for label, patch in zip("ab", ax.get_legend().legend_handles, strict=False):
        assert (faces[labels == label] == patch.get_facecolor()).all()


def test_mapping_colours_numbers(som, cube):
    values = np.linspace(0, 1, 450)
    faces = artist(som.plot.mapping(table(cube), values), "spectra").get_facecolor()
    assert_allclose(faces, mpl.colormaps["viridis"](values))


def test_mapping_of_too_many_shows_shares_means_or_hits(som, cube):
    X, rng = table(cube), np.random.default_rng(1)
    frame = pd.DataFrame({"unit": som.predict(X), "x": rng.random(450)})
    frame["kind"] = rng.integers(3, size=450)
    by_unit = frame.groupby("unit").x.agg(["mean", "size"]).reindex(range(54))
    assert_allclose(unit_values(som.plot.mapping(X, frame.x, max_points=9)), by_unit["mean"])
    assert_array_equal(unit_values(som.plot.mapping(X, max_points=9)), by_unit["size"])
    pies, shares = (
        artist(som.plot.mapping(X, frame.kind, max_points=9), "shares"),
        np.zeros((54, 3)),
    )
    for path, face in zip(pies.get_paths(), pies.get_facecolor(), strict=True):
        x, y = (path.vertices - path.vertices[0]).T
        unit = cdist(path.vertices[:1], centers(som)).argmin()
        kind = cdist([face[:3]], category_colors(3)).argmin()
        shares[unit, kind] = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 / (np.pi * 0.46**2)
    expected = pd.crosstab(frame.unit, frame.kind, normalize="index")
    assert_allclose(shares, expected.reindex(range(54), fill_value=0), atol=0.01)


def test_rare_classes_share_one_colour(som, cube):
    labels = np.array([f"class {min(n, 30):02}" for n in range(450)])
    texts = legend_texts(som.plot.mapping(table(cube), labels, novel=False))
    assert (len(texts), texts[-2:]) == (20, ["class 30", "12 others"])


def test_images_keep_each_pixel_in_place(som, cube):
    assigned = som.assign(cube)
    units, labels = assigned.unit.to_numpy(), dasksom.cluster(som, 4).to_numpy()
    errors = som.plot.image(cube.transpose("band", "y", "x").chunk(x=7), "qe").images[0].get_array()
    assert_allclose(errors.filled(np.nan), assigned.qe)
    assert np.unravel_index(errors.argmax(), errors.shape) == (13, 4)
    ax = som.plot.image(cube)
    for image, palette in [
        (ax.images[0], artist(ax.child_axes[0], "units").get_facecolor()[:, :3]),
        (som.plot.image(cube, clusters=labels).images[0], category_colors(4)[labels]),
    ]:
        pixels = np.asarray(image.get_array())
        assert np.argwhere(pixels[..., 3] == 0).tolist() == [[2, 25]]
        assert_allclose(pixels[units >= 0][:, :3] / 255, palette[units[units >= 0]], atol=0.002)
    novelty = som.plot.image(cube, "novelty").images[0].get_array()
    assert_array_equal((novelty == novelty[13, 4]).all(axis=2), assigned.novel)


def test_large_scenes_are_strided_alike_and_keep_their_coordinates(som, cube, tmp_path):
    cube.to_dataset(name="cube").chunk(y=5, x=7).to_zarr(tmp_path / "a.zarr", consolidated=False)
    first, second = som.plot.image([tmp_path / "a.zarr", cube[4:, :20]], "qe", max_pixels=110)
    errors = som.assign(cube).qe
    assert_allclose(first.images[0].get_array().filled(np.nan), errors[::3, ::3])
    assert_allclose(second.images[0].get_array(), errors[4::3, :20:3])
    assert first.images[0].get_extent() == [-0.5, 29.5, 17.5, -0.5]
    assert first.images[0].norm is second.images[0].norm


def test_image_of_stability(cube):
    som = SOM((4, 3), epochs=2).fit(cube)
    stability = dasksom.stability(som, cube, runs=2, random_state=0)
    image = som.plot.image(cube, stability=stability, max_pixels=200).images[0]
    assert_allclose(image.get_array().filled(np.nan), stability.per_spectrum[::2, ::2])


def test_fingerprints_of_single_spectra(som, cube):
    typical, pixels = som.quantization_error_, [(13, 4), (0, 29)]
    for ax, pixel in zip(som.plot.fingerprint(cube, samples=pixels), pixels, strict=True):
        distances = cdist(cube[pixel].to_numpy()[None], som.codebook_)[0]
        assert_allclose(unit_values(ax), typical / (typical + distances))
        assert_allclose(artist(ax, "best").get_xydata()[0], centers(som)[distances.argmin()])
        assert_allclose(unit_values(som.plot.fingerprint(cube[pixel])), unit_values(ax))


@pytest.mark.parametrize("has_ivar", [False, True])
def test_a_fingerprint_peaks_at_the_error_of_a_weighted_spectrum_with_gaps(cube, has_ivar):
    X = table(cube).copy()
    X[0, :9], ivar = np.nan, np.random.default_rng(0).uniform(1, 9, X.shape) if has_ivar else None
    som = SOM((5, 4), epochs=2, scale=True).fit(X, ivar=ivar)
    assigned, typical = som.assign(X, ivar=ivar), som.quantization_error_
    similarity = unit_values(som.plot.fingerprint(X, samples=[0], ivar=ivar))
    assert similarity.argmax() == assigned.unit[0]
    assert_allclose(similarity.max(), typical / (typical + assigned.qe[0]))


def test_fingerprints_of_groups_and_of_scenes(som, cube):
    X, groups = table(cube), np.repeat(["early", "late"], [150, 300])
    for axes in som.plot.fingerprint(X, groups), som.plot.fingerprint([X[:150], X[150:]]):
        for ax, own in zip(axes, [X[:150], X[150:]], strict=True):
            hits = np.bincount(som.predict(own), minlength=54)
            assert_allclose(np.nan_to_num(unit_values(ax)), 100 * hits / len(own))
            assert ax.get_title().endswith(f"(n = {len(own)})")


def test_users_text_stays_text(cube, tmp_path):
    odd = [r"$\nonsense{$", "_hidden", "from $5 to $6"]
    frame = pd.DataFrame(table(cube)[:, :3], [*odd, *map(str, range(447))], odd)
    som, labels = SOM((4, 3), epochs=1).fit(frame), np.resize(odd, 450)
    for axes in [
        som.plot.components(odd),
        som.plot.prototypes(),
        som.plot.mapping(frame, pd.Series(labels, name=odd[0])),
        som.plot.fingerprint(frame, samples=odd),
        som.plot.clusters(labels[:12]),
    ]:
        with mpl.rc_context({"svg.fonttype": "none"}):
            np.ravel(axes)[0].figure.savefig(tmp_path / "figure.svg")
        assert all(f">{text}<" in (tmp_path / "figure.svg").read_text("utf-8") for text in odd)


def every_plot(som, cube):
    plot, kinds = som.plot, xr.DataArray(np.arange(540).reshape(18, 30) % 17, dims=("y", "x"))
    yield from (plot.counts(), plot.clusters(3), plot.components(), plot.prototypes())
    yield from (plot.history(), plot.errors(cube), plot.mapping(cube, kinds), plot.mapping(cube))
    yield from (plot.image(cube), plot.image(cube, "qe"), plot.image([cube, cube[:9]], "novelty"))
    yield plot.fingerprint(cube, kinds % 4)


@pytest.mark.parametrize("grid", [(9, 6), (24, 2), (3, 14)], ids=str)
def test_nothing_is_clipped_overlaps_or_lacks_a_label(cube, grid):
    settings = dict(mpl.rcParams)
    for axes in every_plot(SOM(grid, epochs=2).fit(cube), cube):
        figure = np.ravel(axes)[0].figure
        figure.canvas.draw()
        boxes = [ax.get_tightbbox() for ax in figure.axes]
        page = figure.bbox.padded(1)
        assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
        assert not any(a.padded(-1).overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(ax.get_xlabel() and ax.get_ylabel() for ax in np.ravel(axes))
    assert dict(mpl.rcParams) == settings


def test_given_axes_are_used(som, cube):
    figure, axes = plt.subplots(1, 4)
    assert som.plot.umatrix(ax=axes[0]) is axes[0]
    assert som.plot.image(cube, ax=axes[1]) is axes[1]
    assert_array_equal(som.plot.components([500, 900], ax=axes[2:]), axes[2:])
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda plot, X: plot.components(0.55), "40 channels from 400 to 1180 nm"),
        (lambda plot, X: plot.components(layer="nir"), "no layer 'nir'"),
        (lambda plot, X: plot.prototypes([54]), "from 0 to 53"),
        (lambda plot, X: plot.umatrix(clusters=[0, 1]), "each of the 54 units"),
        (lambda plot, X: plot.image(X[0]), "two leading dimensions"),
        (lambda plot, X: plot.image(X, "heat"), "show must be one of"),
        (lambda plot, X: plot.image(X, "stability"), r"dasksom\.stability"),
        (lambda plot, X: plot.mapping(X * np.nan), "No spectrum is usable"),
        (lambda plot, X: plot.mapping(X, X[..., 0], categorical=True), "whole numbers"),
        (lambda plot, X: plot.fingerprint(X, samples=[(0, 0), (2, 25)]), "y 2, x 25 was skipped"),
        (lambda plot, X: plot.fingerprint(X, samples=[(2, 25)]), "y 2, x 25 was skipped"),
        (lambda plot, X: plot.fingerprint(X, samples=[(18, 0)]), "no index into"),
    ],
)
def test_bad_requests_get_a_message_and_leave_no_figure(som, cube, draw, message):
    with pytest.raises(DasksomError, match=message):
        draw(som.plot, cube)
    assert plt.get_fignums() == []


def test_the_readme_picture_is_drawn_and_small(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["readme_picture.py", str(picture := tmp_path / "scene.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "readme_picture.py"))
    assert plt.imread(picture).std() > 0.1
    assert picture.stat().st_size < 150_000


def test_matplotlib_is_loaded_only_for_plots():
    code = (
        "import sys, dasksom\n"
        "assert not {'matplotlib', 'numba'} & set(sys.modules)\n"
        "dasksom.SOM, dasksom.report\n"
        "assert 'matplotlib' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
