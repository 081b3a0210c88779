"""Refuse rows of GPDs and of their moments that are incomplete or cannot be."""

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.errors import InputError
from cffmpi.measurements.table import Table, names_gpds
from cffmpi.physics.gpd_names import ELECTROMAGNETIC, GPDS, MOMENTS, scale_free

_FAR = 5  # standard deviations


def check_gpd_rows(table: Table) -> None:
    """Refuse a GPD without x, ξ, t or Q², a moment without t or its scale, and either outside its range."""
    rows, observable = table.rows, table.rows["observable"]
    if not (direct := names_gpds(observable)).any():
        return
    is_value, is_moment = np.isin(observable, GPDS), np.isin(observable, MOMENTS)
    is_elastic = np.isin(observable, ELECTROMAGNETIC)
    if is_elastic.any() and "t" not in table.columns and "Q2" in table.columns:
        raise InputError(
            f"{table.name} has no column `t`. If its `Q2` is the momentum transfer of elastic scattering, set "
            '`columns.t = "Q2"` and `units.t = "-t"` in the card\'s [[data]].'
        )
    for name in ("x", "xi"):
        table.require(is_value, name)
    table.require(direct, "t")
    table.require(direct & ~np.isin(observable, [name for name in MOMENTS if scale_free(name)]), "Q2")
    table.refuse(is_value & (np.abs(rows["x"]) > 1), "x = {x:g} must lie between −1 and 1.")
    table.refuse(is_value & ((rows["xi"] < 0) | (rows["xi"] >= 1)), "xi = {xi:g} must be at least 0 and below 1.")
    table.refuse(is_value & (rows["x"] == 0) & (rows["xi"] == 0), "{observable} is singular at x = xi = 0.")
    table.refuse(
        is_moment & (~np.isnan(rows["x"]) | (np.abs(rows["xi"]) > 0)),
        "{observable} is a form factor, and depends on neither x nor xi. Leave them empty.",
    )
    table.refuse(
        direct & ~is_elastic & (rows["target"] == "n"),
        "{observable} is the proton's. For the neutron's, exchange u and d in its name, and leave `target` empty.",
    )
    table.refuse(direct & ~np.isnan(rows["t_low"]), "{observable} is taken at one t, and not averaged over a bin.")
    table.refuse(direct & (rows["harmonic"] != ""), "{observable} has no harmonics. Leave `harmonic` empty.")


def check_antiquark_signs(table: Table, errors: Floats) -> None:
    """Refuse q̄(x) where H(−x, 0, 0) = −q̄(x) belongs. Charm is spared: near threshold it may be negative."""
    rows = table.rows
    forward = np.isin(rows["observable"], ["H_u", "H_d", "H_s"]) & (rows["xi"] == 0) & (rows["t"] == 0)
    table.refuse(
        forward & (rows["x"] < 0) & (rows["value"] > _FAR * errors),
        "{observable} = {value:g} at x = {x:g} means a negative antiquark density, since H(−x, 0, 0) = −q̄(x). "
        "Reverse the sign of the rows at negative x.",
    )
