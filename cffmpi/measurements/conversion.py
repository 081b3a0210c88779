"""From a file's columns to the table, in our variables, units and conventions."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError
from cffmpi.measurements.cell_values import read_columns, unit_factors
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.layout import STAND_INS, locate
from cffmpi.measurements.sheet import Sheet
from cffmpi.measurements.table import (
    BINNED,
    GPD_VARIABLES,
    NUMBERS,
    WORDS,
    Table,
    blank_rows,
    harmonic_orders,
    names_gpds,
)
from cffmpi.physics import kinematics
from cffmpi.physics.observables import LEPTOPRODUCTION

_OF_SCATTERING = ("xB", "phi", "beam_energy", "target_energy", "beam_charge", "beam_polarization", "t_limit")
_TRANSVERSE = [name for name, kind in LEPTOPRODUCTION.items() if kind.target_spin == "transverse"]


class Converted(NamedTuple):
    """A table, and the factor by which each row's value in the file was multiplied."""

    table: Table
    factors: Floats


def _convert_angles(table: Table, entry: DataEntry, measured: bool) -> None:
    rows = table.rows
    names = ("phi", "phi_low", "phi_high")
    largest = np.fmax.reduce([np.abs(rows[name]) for name in names])
    circle = 2 * np.pi + 0.01
    if entry.units.phi == "rad":
        table.refuse(largest > circle, 'φ = {size:g} is too large for radians. Set `units.phi = "deg"`.', size=largest)
    else:
        table.refuse(largest > 720, "φ = {size:g} is not an angle in degrees.", size=largest)
        distinct = np.unique(largest[largest > 0])
        if len(distinct) >= (1 if measured else 3) and distinct[-1] < circle:
            raise InputError(
                f"{table.name}: φ never exceeds {distinct[-1]:g}, so it is in radians and not in degrees. "
                'Set `units.phi = "rad"` in the card\'s [[data]].'
            )
    for name in names:
        degrees = np.degrees(rows[name]) if entry.units.phi == "rad" else rows[name]
        rows[name] = 180 - degrees if entry.convention == "bmk" else degrees
    if entry.convention == "bmk":
        rows["phi"] %= 360


def _fill(rows: Array, name: str, values: Floats) -> None:
    rows[name] = np.where(np.isnan(rows[name]), values, rows[name])


def _convert_kinematics(table: Table, entry: DataEntry) -> None:
    rows = table.rows
    for name in BINNED:
        low, high = rows[f"{name}_low"], rows[f"{name}_high"]
        edges = f"`{name}_low` and `{name}_high`"
        table.refuse((np.isnan(low) != np.isnan(high)) | (low == high), f"a bin needs two different edges, {edges}.")
        if name == "phi" and entry.convention == "trento":
            table.refuse(low > high, "`phi_low` exceeds `phi_high`. Write a bin across zero as −10 to 10.")
        _fill(rows, name, (low + high) / 2)
    given = {name: table.columns.get(name, np.full(len(rows), np.nan)) for name in ("W", *STAND_INS)}
    table.refuse(given["Q"] <= 0, "Q must be positive.")
    _fill(rows, "Q2", given["Q"] ** 2)
    from_W = np.isnan(rows["xB"]) & ~np.isnan(given["W"])
    table.refuse(from_W & ~np.isnan(rows["Q2_low"]), "a bin in Q² needs `xB`, not `W`.")
    table.refuse(from_W & (given["W"] <= kinematics.M), "W must exceed the nucleon's mass.")
    _fill(rows, "xB", kinematics.xB_from_W(given["W"], rows["Q2"]))
    _fill(rows, "xB", rows["Q2"] / (2 * kinematics.M * given["nu"]))
    outside = (given["y"] <= 0) | (given["y"] >= 1)
    table.refuse(np.isnan(rows["beam_energy"]) & outside, "y = {y:g} must lie between 0 and 1.", y=given["y"])
    per_GeV = kinematics.rest_frame_energy(np.ones(len(rows)), rows["target_energy"])
    _fill(rows, "beam_energy", kinematics.inelasticity(per_GeV, rows["xB"], rows["Q2"]) / given["y"])

    tmin = kinematics.t_range(rows["xB"], rows["Q2"])[1]
    origin = tmin if "tmin" in entry.units.t else 0
    for name in ("t", "t_low", "t_high"):
        rows[name] = origin + (-rows[name] if entry.units.t in ("-t", "tmin-t") else rows[name])
    _fill(rows, "t", tmin - np.abs(given["t_prime"]))
    for name in BINNED:
        edges_now = rows[f"{name}_low"], rows[f"{name}_high"]
        rows[f"{name}_low"], rows[f"{name}_high"] = np.minimum(*edges_now), np.maximum(*edges_now)


def bmk_signs(rows: Array) -> Floats:
    """The sign that each row's value takes between the conventions: φ_BMK = π − φ, and its spin angle is φ − φS − π."""
    order, sine = harmonic_orders(rows)
    by_phi = np.isin(rows["observable"], list(LEPTOPRODUCTION)) & (order >= 0) & ((order % 2 == 1) != sine)
    return np.where(by_phi != np.isin(rows["observable"], _TRANSVERSE), -1.0, 1.0)


def convert(sheet: Sheet, entry: DataEntry, measured: bool) -> Converted:
    """Read a sheet as the card's `entry` says. Rows that are not `measured` are only to be predicted."""
    columns = read_columns(sheet, entry, locate(sheet, entry))
    is_gpd = names_gpds(columns.get("observable", np.full(len(sheet.places), "")))
    if is_gpd.any():
        located = locate(sheet, entry, with_gpds=True)
        columns = read_columns(sheet, entry, located)
    units = columns.pop("units", None)  # not shown, since it is no longer true of the values
    rows = blank_rows(len(sheet.places))
    fields = [name for name in columns if name in WORDS or name in NUMBERS]
    for name in fields:
        rows[name] = columns[name]
    for name in GPD_VARIABLES:
        if is_gpd.any() and (name in located or name in entry.constants):
            rows[name] = np.where(is_gpd, columns[name], np.nan)
    table = Table(sheet.origin, rows, sheet.places, columns)
    with np.errstate(all="ignore"):  # unphysical rows are refused later, by name
        _convert_angles(table, entry, measured)
        _convert_kinematics(table, entry)
    for name in _OF_SCATTERING:  # which a table of both kinds of row may give to all, as constants
        rows[name][is_gpd] = np.nan
    factors = unit_factors(table, units, entry) * (bmk_signs(rows) if entry.convention == "bmk" else 1)
    rows["value"] *= factors
    for name in ("stat", "syst"):
        rows[name] *= np.abs(factors)
    fields += [variable for name, variable in STAND_INS.items() if name in columns]
    columns |= {name: rows[name].copy() for name in fields}
    rows["target"][rows["target"] == ""] = "p"
    return Converted(table, factors)
