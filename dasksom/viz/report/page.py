"""Putting the template, the styles, the script and the data together."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from dasksom.analysis.mapper import Mapper
from dasksom.core.version import __version__
from dasksom.model.summary import summary_rows
from dasksom.model.trained import TrainedMap
from dasksom.viz.clusters import optional_clusters
from dasksom.viz.naming import scene_names, shortened
from dasksom.viz.report.content import describe_map
from dasksom.viz.report.data import describe_data
from dasksom.viz.report.packing import Codebook

MAX_CODEBOOK_VALUES = 1_200_000

_SCRIPTS = ("unpack", "widgets", "layers", "chart", "map", "scene", "report")


def render(trained: TrainedMap, mapper: Mapper | None, clusters: Any) -> str:
    """Return the report on a map and, if there is a mapper, on its spectra."""
    found = optional_clusters(trained, clusters)
    codebook = Codebook.of(trained, MAX_CODEBOOK_VALUES)
    data = describe_data(mapper, codebook) if mapper else None
    content = describe_map(trained, codebook, found, data.hits if data else None)
    rows = summary_rows(trained)
    if codebook.loadings:
        error = f"RMS error {codebook.error:.2%} of their spread"
        rows.append(("note", f"This page approximates the prototypes ({error})."))
    names = scene_names(mapper.inputs) if mapper else []
    subject = f" of {names[0]}" if len(names) == 1 and names[0] else ""
    style = _asset("report.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    payload = json.dumps(
        content | {"data": data and data.content}, allow_nan=False, ensure_ascii=False
    )
    return Template(_asset("report.html")).substitute(
        title=html.escape(f"Self-organizing map{subject}"),
        lead=html.escape(_lead(trained)),
        map_summary=_definitions(rows),
        data_summary=_definitions(data.rows if data else []),
        settings=_definitions(
            (name, _setting(value)) for name, value in trained.settings.as_dict().items()
        ),
        version=html.escape(__version__),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        payload=payload.replace("<", r"\u003c"),  # so that no text can end the element
    )


def _lead(trained: TrainedMap) -> str:
    grid = trained.grid
    return (
        f"{trained.n_spectra:,} spectra were sorted onto {grid.xdim} × {grid.ydim} units. Each "
        "unit stands for one typical spectrum, its prototype, and neighbouring units are alike. A "
        "spectrum's quantization error is its distance from its prototype; above "
        f"{trained.quality.cutoff:.4g} it counts as novel."
    )


def _setting(value: Any) -> str:
    return (
        f"an array of shape {value.shape}"
        if isinstance(value, np.ndarray)
        else shortened(value, 200)
    )


def _definitions(rows: Iterable[tuple[str, str]]) -> str:
    return "".join(
        f"<dt>{html.escape(term)}</dt><dd>{html.escape(text)}</dd>" for term, text in rows
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    """Return the token with which the page's security policy allows just this source."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
