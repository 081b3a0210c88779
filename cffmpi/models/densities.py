"""Parton densities in the transverse plane, from GPDs at ξ = 0 (Burkardt, hep-ph/0207047)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cffmpi import limits
from cffmpi.arrays import Floats
from cffmpi.errors import InputError
from cffmpi.models.estimates import SUMMARY_HEADER, Estimate, Estimates, prior_of, summary_row
from cffmpi.models.fourier import HBAR_C
from cffmpi.models.gpd_methods import MULTIPOLE_MASS, MULTIPOLE_POWER, checked_points
from cffmpi.models.mechanics import data_t, distances, one_scale, transforms_for, unresolved
from cffmpi.physics.gpd_names import GPD_QUANTITIES, PARTONS
from cffmpi.tables import TextTable

if TYPE_CHECKING:
    from cffmpi.models.source import Source


def densities(source: Source, x: ArrayLike, b: ArrayLike | None, Q2: float | None, partons: Sequence[str]) -> Estimates:
    """The densities of `partons` at each x and each b in fm, at the scale `Q2` in GeV², as `Source.densities` gives."""
    names = [f"{structure}_{parton}" for parton in partons for structure in ("H", "E", "Ht")]
    source.check_gpds()
    known = [parton for parton in PARTONS if source.has(f"H_{parton}")]
    for parton in set(partons) - set(known):
        raise InputError(f"{source.name} has no parton '{parton}'. Choose from: {', '.join(known)}.")
    (x,), Q2, known_t = checked_points(x=x), one_scale(source, Q2), data_t(source, GPD_QUANTITIES)
    transforms = transforms_for(source, known_t, MULTIPOLE_MASS, MULTIPOLE_POWER)
    for wrong in x[(x <= 0) | (x == 1)]:
        raise InputError(f"A density needs x between 0 and 1, not {wrong:g}.")
    b = distances(np.linspace(0.025, 1.5, 60) if b is None else b, "b")
    draws = prior_of(source)
    sources = [each for each in (source, draws) if each is not None]
    if len(names) * len(x) * len(b) * sum(each.samples for each in sources) > limits.VALUES:
        raise InputError(f"{len(x)} values of x and {len(b)} of b are too many at once. Ask for fewer at a time.")
    found = [each.gpds(x[:, None], 0.0, transforms.t, Q2, names) for each in sources]

    def transformed(name: str, matrix: Floats) -> list[Floats]:
        return [
            (each[name].reshape(-1, len(x), len(transforms.t)) @ matrix.T).reshape(len(each[name]), -1)
            for each in found
        ]

    def estimate(values: list[Floats], at: dict[str, Floats], unit: str, outside: Floats) -> Estimate:
        return Estimate(values[0], values[1] if draws else None, at | {"Q2": np.array(Q2)}, unit, outside)

    plane = {"x": x.repeat(len(b)), "b": np.tile(b, len(x))}
    outside, (value, slope) = unresolved(known_t, plane["b"]), transforms.at_zero()
    density = transforms.density(b)
    kinds = ("density", "H", density), ("distortion", "E", transforms.distortion(b)), ("helicity", "Ht", density)
    estimates, rows = {}, []
    for parton in partons:
        for kind, structure, matrix in kinds:
            estimates[f"{kind}_{parton}"] = estimate(
                transformed(f"{structure}_{parton}", matrix), plane, "fm⁻²", outside
            )
        pairs = zip(transformed(f"H_{parton}", slope[None]), transformed(f"H_{parton}", value[None]), strict=True)
        squares = [4 * HBAR_C**2 * np.divide(top, bottom, out=0 * top, where=bottom != 0) for top, bottom in pairs]
        estimates[f"b2_{parton}"] = estimate(squares, {"x": x}, "fm²", np.zeros(len(x), bool))
        rows += [
            [parton, float(x[i]), *summary_row(squares[0][:, i], squares[1][:, i] if draws else None)]
            for i in range(len(x))
        ]
    notes = [
        "density is q(x, b), the transform of H(x, 0, t) at the distance b from the centre of momentum, and helicity "
        "is that of H̃. For the gluon both are times x. b2 is the mean b² of the density.",
        "In a proton that moves along z and is polarised along x, the density is density + distortion · b_y/b.",
        "DVCS measures the line x = ξ. The way from there to ξ = 0 rests on the PDFs, the form factors and the prior.",
        f"Beyond −t = {transforms.reach:.3g} GeV² each GPD turns smoothly into a tripole, which rules the densities "
        f"below b = {HBAR_C / np.sqrt(transforms.reach):.2f} fm.",
    ]
    return Estimates(estimates, notes, [TextTable([f"Mean b² in fm² at {Q2:g} GeV²", "x", *SUMMARY_HEADER], rows)])
