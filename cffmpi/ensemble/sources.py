"""A source of CFFs by its name, and its bands as tables."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.ensemble.file import load
from cffmpi.ensemble.statistics import Summary, summarize_blocks
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.table import Table, filled_columns
from cffmpi.models.gepard_theories import PREFIX, gepard_model
from cffmpi.models.model import Model
from cffmpi.models.published import MODELS
from cffmpi.models.source import Source
from cffmpi.problem.compiled_rows import Sites

SourceLike = Source | Callable[..., Any] | str | PathLike[str]
Band = dict[str, Floats]  # mean, std, low68 and high68


def open_source(source: SourceLike) -> Source:
    """An ensemble file, a model's name such as `km09b` or `gepard:KM15`, or a function of (xB, t, Q2)."""
    if isinstance(source, Source):
        return source
    if callable(source):
        return Model(source)
    name = str(source)
    if name in MODELS:
        return MODELS[name]
    if name.startswith(PREFIX):
        return gepard_model(name.removeprefix(PREFIX))
    if not Path(name).exists() and not Path(name).suffix:
        raise InputError(
            f"{name} is neither an ensemble file nor a model. {suggestion(name, [*MODELS, PREFIX + 'KM15'])}"
        )
    return load(name)


def open_model(model: SourceLike) -> Model:
    source = open_source(model)
    if not isinstance(source, Model):
        raise InputError(
            f"{source.name} is an ensemble, and a parametric model is needed. Choose from: {', '.join(MODELS)}."
        )
    return source


def gaussian_band(mean: Floats, std: Floats | float = 0.0) -> Band:
    return {"mean": mean, "std": std + np.zeros_like(mean), "low68": mean - std, "high68": mean + std}


def _band(source: Source, summary: Summary) -> Band:
    if isinstance(source, Model) and source.samples == 1:
        return gaussian_band(summary.mean)
    return {name: summary[name] for name in ("mean", "std", "low68", "high68")}


def cff_band(source: Source, sites: Sites, names: Sequence[str]) -> Band:
    """Each entry is [site, name]."""
    return _band(source, summarize_blocks(source.cff_blocks(sites, names), (-1, len(names))))


def prediction_band(source: Source, table: Table, errors: Floats | None = None) -> Band:
    return _band(source, summarize_blocks(source.prediction_blocks(table, errors)))


def cff_columns(sites: Sites, names: Sequence[str], **results: Array) -> dict[str, Array]:
    """A row for each site and name, from results [site, name] or [site, 1]."""
    shape = len(sites.t), len(names)
    columns = {key: getattr(sites, key)[:, None] for key in ("xB", "t", "Q2")} | {"cff": np.array(names)} | results
    return {key: np.broadcast_to(values, shape).ravel() for key, values in columns.items()}


def prediction_columns(table: Table, **results: Array) -> dict[str, Array]:
    """The table's own columns, then the results. One of its own that has a result's name gets `_given`."""
    own = table.columns or filled_columns(table.rows)
    return {name + "_given" * (name in results): values for name, values in own.items()} | results
