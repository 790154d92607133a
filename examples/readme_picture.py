"""Draw the README's picture from the demo's made-up scene.

python examples/readme_picture.py docs/scene.png
"""

import io
import sys

import matplotlib.pyplot as plt
from PIL import Image

import dasksom
from dasksom.cli.mineral_scene import mineral_scene

scene = mineral_scene()
som = dasksom.SOM((24, 16), epochs=15, radius=(8, 0.5), preprocess="l2").fit(scene)
clusters = dasksom.cluster(som, 10)

figure, (left, right) = plt.subplots(1, 2, figsize=(14.5, 3.7), layout="constrained")
figure.get_layout_engine().set(w_pad=0.2)
som.plot.image(scene, "units", clusters=clusters, ax=left).set_title(
    "Pixels by spectral similarity"
)
som.plot.prototypes(ax=right)

# A palette of 256 colours makes the file much smaller.
figure.savefig(drawn := io.BytesIO(), dpi=100, bbox_inches="tight")
picture = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
picture.save(sys.argv[1] if len(sys.argv) > 1 else "scene.png", optimize=True)
