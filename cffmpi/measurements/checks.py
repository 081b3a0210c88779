"""Refuse rows that are incomplete, unphysical, or in other units than they claim."""

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.errors import InputError
from cffmpi.measurements.table import BINNED, WORDS, Table, harmonic_orders
from cffmpi.physics import kinematics
from cffmpi.physics.cffs import SUBTRACTION, generous_size
from cffmpi.physics.cross_section import Points, leptoproduction, monomials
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


def _require(table: Table, needed: Bools, name: str, alternative: str = "") -> None:
    missing = needed & (table.rows[name] == "" if name in WORDS else np.isnan(table.rows[name]))
    either = f"`{name}` or `{alternative}`" if alternative else f"`{name}`"
    if missing.any() and name not in table.columns and alternative not in table.columns:
        raise InputError(
            f"{table.name} has no column {either}. Add it, or in the card's [[data]] name the column with "
            f"`columns.{name}` or give one value with `constants.{name}`."
        )
    table.refuse(missing, f"{either} is empty.")


def _check_complete(table: Table) -> None:
    rows, everywhere = table.rows, np.ones(len(table), bool)
    _require(table, everywhere, "observable")
    observable = rows["observable"]
    with_beam = np.isin(observable, list(LEPTOPRODUCTION))
    _require(table, with_beam | np.isin(observable, PHOTOPRODUCTION), "Q2")
    _require(table, ~np.strings.startswith(observable, SUBTRACTION), "xB", "W")
    _require(table, observable != "sigma", "t")
    _require(table, observable == "sigma", "t_limit")
    _require(table, with_beam, "beam_energy")
    _require(table, with_beam & (rows["harmonic"] == ""), "phi", "harmonic")
    table.refuse(with_beam & (rows["harmonic"] != "") & ~np.isnan(rows["phi"]), "give `phi` or `harmonic`, not both.")
    _require(table, observable == "BCSA", "beam_polarization")
    table.refuse(np.abs(rows["beam_polarization"]) > 1, "`beam_polarization` must lie between −1 and 1.")

    order, sine = harmonic_orders(rows)
    for name in set(observable[with_beam].tolist()):
        kind, these = LEPTOPRODUCTION[name], observable == name
        if not kind.both_charges:
            _require(table, these, "beam_charge")
            table.refuse(these & (np.abs(rows["beam_charge"]) != 1), "`beam_charge` must be +1 or −1.")
        if kind.target_spin == "transverse":
            _require(table, these, "spin_harmonic")
        parity = kind.parity(rows["spin_harmonic"])
        table.refuse(
            these & (order >= 0) & np.where(sine, (parity > 0) | (order == 0), parity < 0),
            "the {harmonic} harmonic of {observable} vanishes by parity. Check the observable and the harmonic.",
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
    table.refuse(
        (with_beam | point & (rows["observable"] == "dsigma_dt")) & ((rows["t"] > near) | (rows["t"] < far)),
        "t = {t:g} is unphysical: at xB = {xB:g} and Q2 = {Q2:g} it must lie between {far:.4g} and {near:.4g}. "
        'If the column holds t − tmin, set `units.t = "t-tmin"` in the card.',
        far=far,
        near=near,
    )
    table.refuse(
        point & (rows["observable"] == "sigma") & (-rows["t_limit"] >= near),
        "t_limit = {t_limit:g} leaves no physical t: tmin is {near:.4g}.",
        near=near,
    )


def check_kinematics(table: Table) -> None:
    _check_complete(table)
    _check_physical(table)


def _check_cross_section_unit(table: Table, name: str) -> None:
    """Compare with Bethe–Heitler where even large CFFs could not multiply it by 20."""
    rows = table.rows[(table.rows["observable"] == name) & np.isnan(table.rows["t_low"])]
    rows = rows[:: 1 + len(rows) // 200]
    circle = (np.arange(8) + 0.5) * np.pi / 8
    phi = np.where(np.isnan(rows["phi"])[:, None], circle, np.radians(rows["phi"])[:, None])
    with np.errstate(all="ignore"):  # the centre of a bin may be unphysical
        points = points_of(rows, rows["xB"], rows["Q2"], rows["t"], phi)
        total = leptoproduction(LEPTOPRODUCTION[name], points, ["ImH"], "kelly")[1].mean(axis=2)
    dvcs = (total * monomials(generous_size(rows["xB"], rows["t"])[None]))[2]
    dominant = dvcs < 10 * total[0]
    ratios = np.abs(rows["value"]) / total[0]
    whole = dominant & np.isin(rows["harmonic"], ("", "cos0")) & name.startswith("XUU")
    for chosen, wrong in ((dominant, lambda ratio: ratio > 30), (whole, lambda ratio: 0 < ratio < 0.01)):
        if chosen.any() and wrong(ratio := np.median(ratios[chosen])):
            raise InputError(
                f"{table.name}: {name} is {ratio:.3g} times the Bethe–Heitler cross section, where that dominates. "
                'Check `units.value` in the card\'s [[data]]: it is "nb" unless set to "pb" or "fb".'
            )


def check_errors(table: Table) -> None:
    _require(table, np.ones(len(table), bool), "stat")
    table.refuse(table.rows["stat"] < 0, "the error `stat` is {stat:g}, and must be positive.")
    table.refuse(
        table.rows["stat"] == 0,
        "the error `stat` is 0, and must be positive. In [[data]], `drop_zero_errors = true` leaves such rows out.",
    )
    table.refuse(table.rows["syst"] < 0, "the error `syst` is {syst:g}, and must not be negative.")


def check_values(table: Table) -> None:
    rows = table.rows
    _require(table, np.ones(len(table), bool), "value")
    for name in LEPTOPRODUCTION.keys() & set(rows["observable"].tolist()):
        if not LEPTOPRODUCTION[name].asymmetry:
            _check_cross_section_unit(table, name)
        elif (size := np.median(np.abs(rows["value"][rows["observable"] == name]))) > 2:
            raise InputError(
                f"{table.name}: the asymmetry {name} is typically {size:.3g}. "
                'If it is in percent, set `units.value = "percent"` in the card\'s [[data]].'
            )
