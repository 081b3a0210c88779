"""Refuse rows that are incomplete or unphysical."""

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.measurements.gpd_checks import check_gpd_rows
from cffmpi.measurements.sheet import rounding
from cffmpi.measurements.table import BINNED, Table, harmonic_orders, names_gpds
from cffmpi.physics import kinematics
from cffmpi.physics.cffs import SUBTRACTION
from cffmpi.physics.cross_section import Points
from cffmpi.physics.observables import LEPTOPRODUCTION, PHOTOPRODUCTION


def points_of(rows: Array, xB: Floats, Q2: Floats, t: Floats, phi: Floats) -> Points:
    """The rows' beams and targets at the given kinematics, with φ [row, node] in radians."""
    return Points(
        kinematics.rest_frame_energy(rows["beam_energy"], rows["target_energy"])[:, None],
        xB[:, None],
        Q2[:, None],
        t[:, None],
        phi,
        rows["target"][:, None] == "n",
        rows["beam_charge"][:, None],
        rows["beam_polarization"][:, None],
        rows["spin_axis"][:, None] == "beam",
        rows["spin_harmonic"][:, None] == "sin",
    )


def _check_complete(table: Table) -> None:
    rows, everywhere = table.rows, np.ones(len(table), bool)
    table.require(everywhere, "observable")
    check_gpd_rows(table)
    observable = rows["observable"]
    with_beam = np.isin(observable, list(LEPTOPRODUCTION))
    table.require(with_beam | np.isin(observable, PHOTOPRODUCTION), "Q2")
    table.require(~np.strings.startswith(observable, SUBTRACTION) & ~names_gpds(observable), "xB", "W")
    table.require(observable != "sigma", "t")
    table.require(observable == "sigma", "t_limit")
    table.require(with_beam, "beam_energy")
    table.require(with_beam & (rows["harmonic"] == ""), "phi", "harmonic")
    table.refuse(with_beam & (rows["harmonic"] != "") & ~np.isnan(rows["phi"]), "give `phi` or `harmonic`, not both.")
    table.require(observable == "BCSA", "beam_polarization")
    table.refuse(np.abs(rows["beam_polarization"]) > 1, "`beam_polarization` must lie between −1 and 1.")

    order, sine = harmonic_orders(rows)
    table.refuse(
        np.isin(observable, PHOTOPRODUCTION) & (order > 0),
        "{observable} is integrated over φ, and has no {harmonic} harmonic.",
    )
    for name in sorted(set(observable[with_beam].tolist())):
        kind, these = LEPTOPRODUCTION[name], observable == name
        if not kind.both_charges:
            table.require(these, "beam_charge")
            table.refuse(
                these & (np.abs(rows["beam_charge"]) != 1),
                "`beam_charge` must be +1 or −1, since {observable} is of one charge.",
            )
        if kind.target_spin == "transverse":
            table.require(these, "spin_harmonic")
        parity = kind.parity(rows["spin_harmonic"])
        table.refuse(
            these & (order >= 0) & np.where(sine, (parity > 0) | (order == 0), parity < 0),
            "the {harmonic} harmonic of {observable} vanishes by parity. Check the observable and the harmonic.",
        )


def _check_t(table: Table, chosen: Bools, far: Floats, near: Floats) -> None:
    rows = table.rows
    problem = "t = {t:g} is unphysical: at xB = {xB:g} and Q2 = {Q2:g} it must lie between {far:.4g} and {near:.4g}."
    table.refuse(chosen & (rows["t"] < far), problem, far=far, near=near)
    if not (beyond := chosen & (rows["t"] > near)).any():
        return
    # A column of t − tmin misses by far more than the last digits of t and xB can explain.
    lowest_xB = rows["xB"] - np.minimum(rounding(rows["xB"]), 0.005)
    explained = rows["t"] - np.minimum(rounding(rows["t"]), 0.005) <= kinematics.t_range(lowest_xB, rows["Q2"])[1]
    cure = ' If the column holds t − tmin, set `units.t = "t-tmin"` in the card.'
    table.refuse(beyond & ~explained, problem + cure, far=far, near=near)
    table.refuse(
        beyond,
        "t = {t:g} misses tmin = {near:.4g} by less than the row's rounding. "
        "Give t and xB more digits, or leave the row out with `cuts.t_max`.",
        near=near,
    )


def _check_physical(table: Table) -> None:
    rows = table.rows
    for name in ("xB", "xB_low", "xB_high"):
        table.refuse((rows[name] <= 0) | (rows[name] >= 1), f"{name} = {{{name}:g}} must lie between 0 and 1.")
    for name in ("Q2", "Q2_low", "beam_energy", "t_limit"):
        table.refuse(rows[name] <= 0, f"{name} = {{{name}:g}} must be positive.")
    table.refuse(
        rows["target_energy"] < 0.938, "`target_energy` is below the nucleon's mass. Leave it empty for a fixed target."
    )
    table.refuse(
        np.fmax(rows["t"], rows["t_high"]) > 0,
        't = {t:g} is unphysical: t is negative. If the column holds −t, set `units.t = "-t"` in the card.',
    )
    # A bin needs only a physical part, which its quadrature finds.
    point = np.isnan([rows[f"{name}_low"] for name in BINNED[:3]]).all(axis=0)
    with_beam = point & np.isin(rows["observable"], list(LEPTOPRODUCTION))
    E = kinematics.rest_frame_energy(rows["beam_energy"], rows["target_energy"])
    reach = kinematics.largest_Q2(E, rows["xB"])
    table.refuse(
        with_beam & (rows["Q2"] >= reach),
        "Q2 = {Q2:g} is unphysical: at xB = {xB:g} a beam of {beam_energy:g} GeV reaches only {reach:.4g} GeV².",
        reach=reach,
    )
    far, near = kinematics.t_range(rows["xB"], rows["Q2"])
    _check_t(table, with_beam | point & (rows["observable"] == "dsigma_dt"), far, near)
    table.refuse(
        point & (rows["observable"] == "sigma") & (-rows["t_limit"] >= near),
        "t_limit = {t_limit:g} leaves no physical t: tmin is {near:.4g}.",
        near=near,
    )


def check_kinematics(table: Table) -> None:
    """Refuse a row that lacks what its observable needs, or that lies outside the physical region."""
    _check_complete(table)
    _check_physical(table)


def check_errors(table: Table) -> None:
    """Refuse a `stat` that is missing or not positive, and a negative `syst`."""
    table.require(np.ones(len(table), bool), "stat")
    table.refuse(table.rows["stat"] < 0, "the error `stat` is {stat:g}, and must be positive.")
    table.refuse(
        table.rows["stat"] == 0,
        "the error `stat` is 0, and must be positive. In [[data]], `drop_zero_errors = true` leaves such rows out.",
    )
    table.refuse(table.rows["syst"] < 0, "the error `syst` is {syst:g}, and must not be negative.")
