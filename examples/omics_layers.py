"""Find tumour subtypes in three layers of omics, one of which many samples lack.

The tables are made up. Results go into the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dasksom

rng = np.random.default_rng(0)
subtype = pd.Series(
    rng.choice(["basal", "her2", "luminal"], 240, p=[0.3, 0.2, 0.5]), name="subtype"
)


def measure(prefix, n_variables, unit):
    """Return a table in which each subtype has its own profile."""
    profiles = rng.normal(size=(3, n_variables))[pd.factorize(subtype)[0]]
    return pd.DataFrame(unit * rng.normal(profiles)).add_prefix(prefix)


layers = {
    "mrna": measure("gene_", 200, unit=1000),
    "mirna": measure("mir_", 80, unit=1),
    "protein": measure("protein_", 40, unit=0.01),
}
layers["protein"].iloc[160:] = np.nan  # these samples were never assayed

# Each layer gets its share of the variance, whatever its units and its number of variables.
som = dasksom.SOM((8, 6), scale=True, layer_weights={"mrna": 2, "mirna": 1, "protein": 1})
print(som.fit(layers))

clusters = dasksom.cluster(som)
print(f"The gap statistic finds {int(clusters.max()) + 1} clusters.")
print(pd.crosstab(subtype, som.assign(layers, clusters=clusters).cluster, colnames=["cluster"]))

train = {name: table[:160] for name, table in layers.items()}
classifier = dasksom.SOMClassifier((6, 5), scale=True).fit(train, subtype[:160])
accuracy = classifier.score({"mirna": layers["mirna"][160:]}, subtype[160:])
print(f"From miRNA alone, {accuracy:.0%} of the new samples get their subtype.")

figure, axes = plt.subplots(1, 3, figsize=(15, 4), layout="constrained")
som.plot.mapping(layers, subtype, clusters=clusters, ax=axes[0])
som.plot.components(["gene_0"], layer="mrna", ax=axes[1])
som.plot.components(["protein_0"], layer="protein", ax=axes[2])
figure.savefig("example_omics.png")
