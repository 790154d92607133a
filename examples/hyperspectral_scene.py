"""Map a hyperspectral scene in a Zarr store: find its covers, classify it, and spot the odd pixels.

The scene is made up. Results go into the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import dasksom


def write_scene(path, shape=(96, 128)):
    """Write fields of four covers under uneven light, with a corner of no-data and one roof."""
    rng = np.random.default_rng(0)
    nm = np.linspace(400, 2400, 100)
    red_edge, water = 1 / (1 + np.exp((715 - nm) / 20)), np.exp(-(((nm - 1900) / 150) ** 2))
    covers = np.array(
        [
            0.04 + 0.45 * red_edge * np.exp(-nm / 3000) * (1 - water),  # crop
            0.08 + 0.25 * nm / 2400 - 0.05 * water,  # soil
            0.01 + 0.1 * np.exp((400 - nm) / 200),  # water
            0.25 + 0.1 * np.sin(nm / 400),  # gravel
        ]
    )
    pixels, fields = np.indices(shape).transpose(1, 2, 0), rng.random((16, 2)) * shape
    cover = np.linalg.norm(pixels[:, :, None] - fields, axis=-1).argmin(axis=-1) % len(covers)
    spectra = covers[cover] * rng.uniform(0.9, 1.1, (*shape, 1))
    spectra[40:43, 70:74] = 0.5 - 0.3 * np.exp(-(((nm - 1200) / 100) ** 2))
    spectra += rng.normal(0, 0.003, spectra.shape)
    spectra[pixels.sum(axis=-1) < 20] = np.nan
    variables = {
        "reflectance": (("y", "x", "wavelength"), spectra.astype("f4")),
        "survey": (("y", "x"), np.where(rng.random(shape) < 0.02, cover + 1, 0)),  # 0: not visited
    }
    scene = xr.Dataset(variables, {"wavelength": ("wavelength", nm, {"units": "nm"})})
    scene.chunk(y=48, x=64).to_zarr(path, mode="w", consolidated=False)
    return cover + 1


truth = write_scene("example_scene.zarr")
cube = dasksom.open_spectra("example_scene.zarr")  # lazy: it could be far larger than memory

som = dasksom.SOM(robust=True).fit(cube)
print(som)

clusters = dasksom.cluster(som, 4)
som.assign(cube, clusters=clusters).to_zarr("example_units.zarr", mode="w", consolidated=False)

worst = som.most_novel(cube, 1).squeeze()
print(f"The worst fit is at y={worst.y_index:d}, x={worst.x_index:d}.")

classifier = dasksom.SOMClassifier((12, 10), unlabelled=0).fit("example_scene.zarr", "survey")
print(f"From 2% of the labels, {classifier.score(cube, truth):.0%} of the pixels are right.")

figure, axes = plt.subplots(1, 3, figsize=(15, 4), layout="constrained")
som.plot.umatrix(clusters=clusters, ax=axes[0])
som.plot.image(cube, clusters=clusters, ax=axes[1])
som.plot.image(cube, "qe", ax=axes[2])
figure.savefig("example_scene.png")
