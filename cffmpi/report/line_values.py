"""A source's bands along all the lines of a figure, computed together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cffmpi.arrays import Array, Bools
from cffmpi.ensemble.bands import cff_band, gaussian_band, prediction_band
from cffmpi.ensemble.statistics import Band, summarize
from cffmpi.measurements.table import Table
from cffmpi.models.source import Source
from cffmpi.physics.cffs import CROSSOVER, PARTS
from cffmpi.problem.quantities import Sites, distinct
from cffmpi.problem.recipe import REFERENCE
from cffmpi.report.variables import is_near_pole, is_physical, kind_of

FIELDS = ("mean", "std", "low68", "high68")


def can_draw(source: Source, row: Array) -> bool:
    """Whether it has the quantity of this row, for its target. A CFF part that it lacks is zero."""
    name = str(row["observable"])
    if kind_of(name) in ("gpd", "moment"):
        return name in source.gpd_quantities
    known = kind_of(name) == "observable" or name in (*PARTS, CROSSOVER) or source.has(name)
    return known and row["target"] in source.targets


def furthest_t(source: Source, Q2: Any) -> Any:
    """Where a curve of the source's CFFs ends, in GeV². Those from GPDs lose their meaning as −t nears Q²."""
    return -0.9 * Q2 if source.gpd_quantities else -np.inf


def _has_value(source: Source, rows: Array) -> Bools:
    """Along one line. Where that leaves nothing, the source is asked anyway, so that it says why."""
    beyond = (rows["t"] < furthest_t(source, rows["Q2"])) & ~np.isnan(rows["xB"])
    return is_physical(rows) & ~is_near_pole(rows) & (~beyond | beyond.all())


def _band_of_kind(source: Source, rows: Array, kind: str) -> Band:
    """Lines share their points, so each is evaluated once, for all the names."""
    if kind == "observable":
        return prediction_band(source, Table("the figure", rows, rows["observable"]))
    names, which = np.unique(rows["observable"], return_inverse=True)
    first, site = distinct(*(np.nan_to_num(rows[name], nan=-9) for name in ("x", "xi", "xB", "t", "Q2")))
    at = rows[first]
    if kind == "cff":  # `subtraction` has no xB, and a measured CFF may have no Q²
        xB, Q2 = np.nan_to_num(at["xB"], nan=0.1), np.nan_to_num(at["Q2"], nan=source.default_Q2 or REFERENCE["Q2"])
        band = cff_band(source, source.sites(xB, at["t"], Q2, str(at["target"][0])), names.tolist())
    else:
        Q2 = np.nan_to_num(at["Q2"], nan=4.0)  # a first moment needs none
        points = at["x"], at["xi"], at["t"], Q2
        sites = source.gpd_sites(*points) if kind == "gpd" else Sites.of_gpds(*points)
        values = np.stack(list(source.values_by_name(sites, names.tolist()).values()), axis=-1)
        band = summarize(values).band if source.samples > 1 else gaussian_band(values[0])
    return {key: band[key][site, which] for key in FIELDS}


def bands(source: Source, pieces: Sequence[Array], measured: Sequence[bool]) -> list[Band]:
    """The band at each piece of rows. It is NaN where a row has no value, unless the piece was `measured`."""
    rows, sizes = np.concatenate(pieces), [len(piece) for piece in pieces]
    kinds = np.repeat([kind_of(str(piece["observable"][0])) for piece in pieces], sizes)
    wanted = np.concatenate([_has_value(source, piece) for piece in pieces]) | np.repeat(measured, sizes)
    found = {key: np.full(len(rows), np.nan) for key in FIELDS}
    for kind, target in sorted(set(zip(kinds[wanted].tolist(), rows["target"][wanted].tolist(), strict=True))):
        these = wanted & (kinds == kind) & (rows["target"] == target)
        for key, values in _band_of_kind(source, rows[these], kind).items():
            if key in found:
                found[key][these] = values
    split = {key: np.split(values, np.cumsum(sizes)[:-1]) for key, values in found.items()}
    return [{key: split[key][i] for key in FIELDS} for i in range(len(pieces))]
