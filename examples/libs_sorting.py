"""Sort scrap metal by its LIBS spectra, and set aside the alloys that the map has never seen.

The spectra are made up. Results go into the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dasksom

NM = np.linspace(270, 490, 1100)
LINES = {
    "Al": [308.2, 309.3, 394.4, 396.2],
    "Cu": [324.8, 327.4],
    "Fe": [358.1, 373.5, 404.6, 438.4],
    "Mg": [279.6, 285.2],
    "Ti": [334.9, 336.1, 375.9],
    "Zn": [334.5, 472.2, 481.1],
}
ALLOYS = {
    "aluminium": {"Al": 0.9, "Mg": 0.1},
    "brass": {"Cu": 0.65, "Zn": 0.35},
    "steel": {"Fe": 1.0},
    "titanium": {"Ti": 0.9, "Al": 0.1},
}
rng = np.random.default_rng(0)


def shot(alloy):
    """Return one spectrum. The plasma's brightness varies far more than the composition."""
    emission = sum(
        share * rng.normal(1, 0.1) * np.exp(-(((NM[:, None] - LINES[element]) / 0.4) ** 2)).sum(1)
        for element, share in ALLOYS[alloy].items()
    )
    return rng.lognormal(8, 0.4) * (emission + rng.normal(0.02, 0.005, len(NM)))


def shots(alloys, n):
    """Return a table with a column for each wavelength, and one that names the alloy."""
    names = rng.choice(alloys, n)
    return pd.DataFrame([shot(name) for name in names], columns=NM).assign(alloy=names)


known, belt = shots(["aluminium", "brass", "steel"], 900), shots(list(ALLOYS), 200)

sorter = dasksom.SOMClassifier((8, 6), preprocess="l2", robust=True).fit(known, "alloy")
som = sorter.som_
print(som)

# Some ordinary spectra lie just beyond the cut-off, whereas a foreign alloy lies far beyond it.
is_foreign = som.assign(belt).qe > 3 * som.cutoff_
bins = np.where(is_foreign, "set aside", sorter.predict(belt))
print(pd.crosstab(belt.alloy, bins, colnames=["bin"]))
print(f"Set aside: {', '.join(sorted(set(belt.alloy[bins == 'set aside'])))}.")

residual = som.most_novel(belt, 1).residual.squeeze()
print(f"The strongest unexplained line is at {residual.idxmax():.0f} nm.")

figure, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
som.plot.mapping(belt, "alloy", ax=axes[0])
som.plot.errors(belt, ax=axes[1])
figure.savefig("example_libs.png")
