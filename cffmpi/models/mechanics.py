"""The gravitational form factors, Ji's angular momenta, and the pressure and shear, from a dispersive or a GPD fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Bools, Floats
from cffmpi.errors import InputError
from cffmpi.models.estimates import SUMMARY_HEADER, Estimate, Estimates, prior_of, summary_row
from cffmpi.models.fourier import HBAR_C, Transforms
from cffmpi.models.gpd_methods import checked_points
from cffmpi.models.mechanics_text import CLAS_T, assumptions, published_table
from cffmpi.physics.cffs import FLAVOURS, QUANTITIES, SQUARED_CHARGES, SUBTRACTION
from cffmpi.physics.gpd_names import MOMENTS, split_partons
from cffmpi.problem.quantities import Sites
from cffmpi.tables import TextTable

if TYPE_CHECKING:
    from cffmpi.models.source import Source

LATTICE_Q2 = 4.0  # GeV², at which lattice results are quoted
# In GeV², in place of the data that a model lacks. GPDs fall exponentially, but a model's C(t) may be a mere dipole.
_MODEL_T, _GPD_MODEL_REACH, _CFF_MODEL_REACH = np.linspace(-0.1, -0.5, 9), 10.0, 1000.0
_MOST_DISTANCES = 10_000
_D_TERM_ROWS = [name for name in (*QUANTITIES, *MOMENTS) if split_partons(name)[0] in (SUBTRACTION, "D", "C20")]


def data_t(source: Source, moments: Sequence[str]) -> Floats | None:
    """The t in GeV² of a fit's DVCS data, and of its rows that are among `moments`. A model has none."""
    if not hasattr(source, "data_sites"):
        return None
    rows = source.fit.data.table.rows  # type: ignore[attr-defined]
    sites = source.data_sites
    t = np.r_[sites.t[~np.isnan(sites.xB)], rows["t"][np.isin(rows["observable"], moments)]]
    return t[t < 0] if (t < 0).any() else _MODEL_T


def transforms_for(source: Source, t: Floats | None, mass: float, power: float) -> Transforms:
    """The transforms that trust a source as far as the `t` of its data go."""
    if not 0.2 <= mass <= 5:
        raise InputError(f"The multipole's mass must be from 0.2 to 5 GeV, not {mass:g}.")
    if not 2 <= power <= 8:
        raise InputError(f"The multipole's power must be from 2 to 8, not {power:g}.")
    of_model = _GPD_MODEL_REACH if source.gpd_quantities else _CFF_MODEL_REACH
    return Transforms(of_model if t is None else float(-t.min()), mass, power)


def distances(values: ArrayLike, name: str) -> Floats:
    """Checked distances in fm, as a flat array."""
    try:
        flat = np.asarray(values, float).ravel()
    except ValueError:
        raise InputError(f"{name} must be numbers, in fm.") from None
    if not 0 < len(flat) <= _MOST_DISTANCES:
        raise InputError(f"Ask for 1 to {_MOST_DISTANCES} values of {name}, not {len(flat)}.")
    for wrong in flat[~((flat >= 0.001) & (flat <= 20))]:
        raise InputError(f"{name} must be from 0.001 to 20 fm, not {wrong:g}.")
    return flat


def one_scale(source: Source, Q2: float | None) -> float:
    """The checked scale in GeV². By default it is the lattice's for GPDs, and otherwise the source's own."""
    default = LATTICE_Q2 if source.gpd_quantities else source.default_Q2 or LATTICE_Q2
    (scales,) = checked_points(Q2=default if Q2 is None else Q2)
    if len(scales) > 1:
        raise InputError("Give one value of Q2.")
    return float(scales[0])


def unresolved(t: Floats | None, distance: Floats) -> Bools:
    """Whether each distance in fm is ħc over a momentum transfer that lies outside the `t` of the data."""
    needed = -((HBAR_C / distance) ** 2)
    return np.zeros(len(distance), bool) if t is None else (needed < t.min()) | (needed > t.max())


def _form_factors(source: Source, t: Floats, Q2: float) -> dict[str, Floats]:
    """C, and for each parton D and what else the source has, as arrays (sample, t)."""
    at = Sites(np.full(len(t), np.nan), t, np.full(len(t), Q2), np.full(len(t), source.targets[0] == "n"))
    if source.gpd_quantities:
        partons = [parton for parton in "udscqg" if f"D_{parton}" in source.gpd_quantities]
        functions = ("A20", "B20", "J", "D")
        found = source.values_by_name(at, [f"{f}_{p}" for f in functions for p in partons])
        found |= {f"{f}_total": found[f"{f}_q"] + found[f"{f}_g"] for f in functions}
        found = {f"{f}_{p}": found[f"{f}_{p}"] for f in functions for p in (*partons, "total")}
        return found | source.values_by_name(at, [SUBTRACTION] if source.has(SUBTRACTION) else [])
    # At leading order C = −4 Σ e_q² d₁ = −5 Σ e_q² D_q.
    by_flavour = [f"{SUBTRACTION}_{flavour}" for flavour in FLAVOURS]
    if all(map(source.has, by_flavour)):
        constants = source.values_by_name(at, [SUBTRACTION, *by_flavour])
        found = {f"D_{flavour}": -constants[name] / 5 for flavour, name in zip(FLAVOURS, by_flavour, strict=True)}
        return found | {"D_q": found["D_u"] + found["D_d"], SUBTRACTION: constants[SUBTRACTION]}
    constants = source.values_by_name(at, [SUBTRACTION])
    return {"D_q": -2 * constants[SUBTRACTION] / (5 * sum(SQUARED_CHARGES["p"].values()))} | constants


def _as_multipoles(found: dict[str, Floats], shape: Floats, fitted: slice, weights: Floats) -> dict[str, Floats]:
    """Each sample's D and C replaced by the multiple of `shape` that is nearest at the points `fitted`."""
    row = weights * shape[fitted] / (weights @ shape[fitted] ** 2)
    is_d_term = [name for name in found if name.startswith("D_") or name == SUBTRACTION]
    return found | {name: np.outer(found[name][:, fitted] @ row, shape) for name in is_d_term}


def mechanics(
    source: Source,
    t: ArrayLike | None,
    r: ArrayLike | None,
    Q2: float | None,
    multipole: bool,
    mass: float,
    power: float,
) -> Estimates:
    """See `Source.mechanics`."""
    if not source.gpd_quantities and not source.has(SUBTRACTION):
        raise InputError(
            f"{source.name} has no subtraction constant C(t), from which the D-term follows. Fit with "
            '`model.dispersion = true` or `model.kind = "gpd"`.'
        )
    known_t = data_t(source, _D_TERM_ROWS)
    transforms, Q2 = transforms_for(source, known_t, mass, power), one_scale(source, Q2)
    (t,) = checked_points(t=np.linspace(0, -min(1.25 * transforms.reach, 2), 41) if t is None else t)
    r = distances(np.linspace(0.04, 2, 50) if r is None else r, "r")

    # All is evaluated at once: at 0 and CLAS's t, at the t asked for, for the multipole's fit, and at the nodes.
    amid_data = _MODEL_T if known_t is None else np.quantile(known_t, np.linspace(0.02, 0.98, 25))
    every_t = np.r_[0, CLAS_T, t, amid_data, transforms.t]
    asked, fitted = slice(2, 2 + len(t)), slice(2 + len(t), 2 + len(t) + len(amid_data))
    draws = prior_of(source)
    found = [_form_factors(each, every_t, Q2) for each in (source, draws) if each is not None]
    misfit = None
    if multipole:
        free = found[0]["D_q"][:, fitted]
        has_band = bool(free.std(axis=0).all())
        weights = 1 / free.var(axis=0) if has_band else np.ones(len(amid_data))
        found = [_as_multipoles(each, transforms.multipole(every_t), fitted, weights) for each in found]
        shifts = (found[0]["D_q"][:, fitted] - free).mean(axis=0) * np.sqrt(weights)
        misfit = float(np.abs(shifts).max()) if has_band else np.nan
    own, prior = found[0], found[1] if draws else None

    def estimate(name: str, columns: slice, matrix: Floats | float, at: dict[str, Floats], unit: str) -> Estimate:
        values = [np.dot(each[name][:, columns], matrix) for each in found]
        along_t = np.broadcast_to(at.get("t", np.nan), values[0].shape[1])
        outside = source.extrapolated(np.full(len(along_t), np.nan), along_t, np.full(len(along_t), Q2))
        outside = outside | (unresolved(known_t, r) if "r" in at else along_t < -transforms.reach)
        if known_t is not None and name.startswith(("D_", SUBTRACTION)):  # PDFs give A(0), but nothing gives D(0)
            outside = outside | (along_t > known_t.max())
        return Estimate(
            values[0], values[1] if draws else None, at | {"Q2": np.array(Q2)}, unit, outside & (known_t is not None)
        )

    estimates = {name: estimate(name, asked, 1.0, {"t": t}, "") for name in own}
    partons = [name.removeprefix("D_") for name in own if name.startswith("D_")]
    estimates |= {f"d1_{p}": estimate(f"D_{p}", asked, 5 / 4, {"t": t}, "") for p in partons}
    for force, matrix in (("pressure", transforms.pressure(r)), ("shear", transforms.shear(r))):
        nodes = slice(fitted.stop, None)
        estimates |= {f"{force}_{p}": estimate(f"D_{p}", nodes, matrix.T, {"r": r}, "GeV/fm³") for p in partons}

    at_zero = [
        [name, *summary_row(own[name][:, 0], prior[name][:, 0] if prior else None)]
        for name in own
        if name != SUBTRACTION
    ]
    tables = [TextTable([f"At t = 0 and {Q2:g} GeV²", *SUMMARY_HEADER], at_zero), published_table(own, prior)]
    return Estimates(estimates, assumptions(source, transforms, known_t, misfit, "D_u" in own), tables)
