"""The examples in the manual and in the docstrings run as they are written."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def having(pattern, paths):
    found = (path for path in sorted(paths) if re.search(pattern, path.read_text("utf-8")))
    return [path.relative_to(ROOT).as_posix() for path in found]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", having(BLOCK, [ROOT / "README.md", *ROOT.glob("docs/*.md")]))
def test_a_page_runs(page):
    text, namespace = (ROOT / page).read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_before = "\n" * text.count("\n", 0, block.start(1))  # so that errors name their line
        exec(compile(lines_before + block[1], ROOT / page, "exec"), namespace)


@pytest.mark.parametrize("source", having(">>> ", ROOT.glob("dasksom/**/*.py")))
def test_docstring_examples(source):
    name = source.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed
