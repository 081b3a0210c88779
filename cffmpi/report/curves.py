"""Which rows of a table lie on one curve, and so share a panel and a band."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.measurements.bins import kinematic_bins
from cffmpi.measurements.table import Table
from cffmpi.report.variables import along_axis

_LABELS = ("observable", "harmonic", "spin_harmonic", "spin_axis", "target")
_SETTINGS = ("beam_energy", "target_energy", "beam_polarization", "t_limit")
_KINEMATICS = ("t", "Q2", "xB", "x", "xi")
_WOBBLE = 0.05  # how far the logarithm of a mean xB, Q² or t strays within one bin
_LEAP = 0.1  # more than rounding to two digits can make of a drift


class Curve(NamedTuple):
    """Rows that belong in one panel, in the order of the variable `against`."""

    rows: Ints
    against: str


def _groups(*keys: Array) -> list[Ints]:
    found: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*(values.tolist() for values in keys), strict=True)):
        found.setdefault(key, []).append(row)
    return [np.array(rows) for rows in found.values()]


def _logarithms(rows: Array, names: list[str]) -> Floats:
    """[row, name]. A variable that a row lacks is far from any value."""
    return np.log(np.nan_to_num(np.abs(np.column_stack([rows[name] for name in names]))) + 1e-9)


def _is_one_curve(rows: Array, against: str, one_binning: bool) -> bool:
    """A bin's mean kinematics may drift along the curve. They may not go to and fro, or rest and then leap."""
    settings = np.ptp(_logarithms(rows, list(_SETTINGS)), axis=0)
    if not np.diff(rows[against]).all() or (settings > _WOBBLE).any():
        return False
    if against == "phi" or one_binning:  # these rows are known to belong together, and their means may go to and fro
        return True
    places = _logarithms(rows, [name for name in _KINEMATICS if name != against])
    steps = np.diff(places, axis=0)
    zigzags = (steps > _WOBBLE).any(axis=0) & (steps < -_WOBBLE).any(axis=0) & (np.ptp(places, axis=0) > _LEAP)
    largest = np.abs(steps).max(axis=0, initial=0)
    leaps = (len(steps) > 1) & (largest > _LEAP) & (largest > 0.9 * np.abs(steps).sum(axis=0))
    return not (zigzags | leaps).any()


def _split(rows: Array, group: Ints, against: str, one_binning: bool) -> list[Ints]:
    """Cut `group` at the widest gap in any other variable, until each part is one curve."""
    others = [name for name in (*_SETTINGS, *_KINEMATICS) if name != against]
    pending, parts = [group[np.argsort(along_axis(rows[group], against), kind="stable")]], []
    while pending:
        part = pending.pop()
        places = _logarithms(rows[part], others)
        ordered = np.sort(places, axis=0)
        gaps = np.diff(ordered, axis=0)
        if not gaps.any() or _is_one_curve(rows[part], against, one_binning):
            parts.append(part)
            continue
        edge, variable = np.unravel_index(gaps.argmax(), gaps.shape)
        below = places[:, variable] <= ordered[edge, variable]
        pending += [part[below], part[~below]]
    return sorted(parts, key=np.min)


def curves(table: Table, axes: Sequence[str] = ("phi", *_KINEMATICS)) -> list[Curve]:
    """Split a table into curves: rows of one observable, beam and bin, which differ in one of the variables `axes`."""
    rows, found = table.rows, []
    in_phi, binning = ~np.isnan(rows["phi"]) & ("phi" in axes), table.binnings
    bins = np.where(in_phi, kinematic_bins([table]), -1) if in_phi.any() else np.nan_to_num(rows["phi"]).round(-1)
    for group in _groups(*(rows[name] for name in _LABELS), np.nan_to_num(rows["beam_charge"]), binning, bins):
        named = str(binning[group[0]])
        given = [name for name in _KINEMATICS if name in axes and not np.isnan(rows[name][group]).any()]
        counts = {name: len(np.unique(rows[name][group])) for name in given}
        varying = [name for name in ("x", "t") if counts.get(name, 0) > 1]
        best = [named] * (named in counts) + varying + sorted(counts, key=lambda name: -counts[name])
        for against in (["phi"] if in_phi[group[0]] else best)[:1]:
            found += [Curve(part, against) for part in _split(rows, group, against, named == against)]
    return found


def spread(found: list[Any], most: int, worst: int = 0) -> list[Any]:
    """At most `most` of `found`, evenly spread, with that at the index `worst` among them."""
    if len(found) <= most:
        return found
    chosen = np.linspace(0, len(found) - 1, most).round().astype(int)
    chosen[np.abs(chosen - worst).argmin()] = worst
    return [found[i] for i in chosen]
