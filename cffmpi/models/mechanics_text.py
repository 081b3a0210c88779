"""What is printed beside the proton's mechanics: published values, and the assumptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.models.estimates import SUMMARY_HEADER, summary_row
from cffmpi.models.fourier import HBAR_C, Transforms
from cffmpi.tables import TextTable

if TYPE_CHECKING:
    from cffmpi.models.source import Source

CLAS_T = -0.25  # GeV², amid the data of Kumerički's fit
LATTICE_D = -3.87, 0.97  # D(0) of quarks and gluons, and its error (arXiv:2310.08484)


def published_table(own: dict[str, Floats], prior: dict[str, Floats] | None) -> TextTable:
    """Other extractions beside ours. The first two columns of the arrays are at t = 0 and at `CLAS_T`."""

    def ours(column: int, **factors: float) -> list[float | str]:
        if not factors.keys() <= own.keys():
            return [np.nan, np.nan, np.nan, "not in this fit"]
        sums = [sum(f * each[name][:, column] for name, f in factors.items()) for each in (own, prior) if each]
        return summary_row(np.asarray(sums[0]), np.asarray(sums[1]) if prior else None)

    light = {"D_u": 5 / 8, "D_d": 5 / 8} if "D_u" in own else {"D_q": 5 / 8}
    lattice = "{:g} ± {:g}".format(*LATTICE_D).replace("-", "−")
    rows = [
        [f"Δ = −C({CLAS_T:g} GeV²)", *ours(1, subtraction=-1), "0.78 ± 1.50", "Kumerički, Nature 570 (2019) E1"],
        ["d₁(0) of a light flavour", *ours(0, **light), "−0.45 ± 1.17", "Dutrieux et al., arXiv:2101.03855"],
        ["D(0), quarks and gluons", *ours(0, D_total=1), lattice, "Lattice: Hackett et al., arXiv:2310.08484"],
    ]
    return TextTable(["Beside others", *SUMMARY_HEADER, "published", "by"], rows)


def assumptions(
    source: Source, transforms: Transforms, known_t: Floats | None, misfit: float | None, flavours: bool
) -> list[str]:
    """What lies between the data and the pressure, in sentences.

    `known_t` are the t in GeV² of the data that see D(t). `misfit` is how many σ a multipole lies from the free D(t)
    there at most: NaN for a source without a band, and None if no multipole was fitted.
    """
    shape = f"(1 − t/({transforms.mass:g} GeV)²)^−{transforms.power:g}"
    if source.gpd_quantities:
        notes = [
            "A20, B20 and D = (4/5) d₁ are second moments of the GPDs, and J = (A20 + B20)/2 is at t = 0 the angular "
            "momentum of Ji's sum rule. q is the sum of all quarks, and total adds the gluon. DVCS sees one sum of the "
            "D-terms of all partons, so only evolution, other data and the prior tell them apart."
        ]
    else:
        notes = [
            "From C(t) to D(t) it is assumed that leading order and leading twist hold, that d₃ and higher terms "
            f"vanish, and that only u and d quarks contribute{'' if flavours else ', equally'}. Then C = −4 Σ e_q² d₁ "
            f"and D = (4/5) d₁{'' if flavours else ', so D_q = −0.72 C'}. "
            "The band holds no error for these assumptions."
        ]
    if misfit is not None:
        notes.append(
            f"Each replica's D(t) is replaced by the multiple of {shape} that fits it best where the data are. This "
            "form alone sets the shapes of the pressure and the shear; the data set only their size."
            + f" At the data, its mean lies up to {misfit:.1f}σ from that of the free D(t)."
            * bool(np.isfinite(misfit))
        )
    else:
        notes.append(
            f"Beyond −t = {round(transforms.reach, 3):g} GeV², D(t) turns smoothly into {shape}. That assumption "
            f"rules the pressure and the shear below r = {HBAR_C / np.sqrt(transforms.reach):.2f} fm, and touches them "
            "at all r."
        )
    notes.append(
        "Pressure and shear are those of the Breit frame. A parton's pressure leaves out its c̄(t), which no GPD gives "
        "and which cancels in the total."
    )
    if (t := known_t) is not None:
        notes.append(
            f"The data that see D(t) span −t = {-t.max():.3g} to {-t.min():.3g} GeV², so t = 0 is an extrapolation."
        )
    if source.has_prior:
        notes.append(
            "Where a band's width over the prior's is near 1, the band is the prior's and the data say nothing."
        )
    return notes
