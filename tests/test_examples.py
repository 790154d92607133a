"""The examples run, and find what their data hold."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = [
    path
    for path in sorted(Path(__file__).parents[1].glob("examples/*.py"))
    if "slurm" not in path.name and path.name != "readme_picture.py"
]
FINDINGS = {
    "hyperspectral_scene": r"worst fit is at y=4[0-2], x=7[0-3]\.\n.* (99|100)% of the pixels",
    "libs_sorting": r"Set aside: titanium\.\n.* line is at (335|336|376) nm",
    "omics_layers": r"(?s)finds 3 clusters.*alone, (9\d|100)%",
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(path)])
    plt.switch_backend("agg")
    runpy.run_path(str(path), run_name="__main__")
    plt.close("all")
    assert re.search(FINDINGS.get(path.stem, r"\S"), capsys.readouterr().out)
