"""The words on figures: the names of quantities, the values of variables, and users' own text."""

from collections.abc import Iterable
from typing import Any

from cffmpi.arrays import Array
from cffmpi.physics.cffs import CROSSOVER, PARTS, SUBTRACTION, split_flavour
from cffmpi.physics.gpd_names import GPD_QUANTITIES, split_partons
from cffmpi.physics.observables import LEPTOPRODUCTION, unit
from cffmpi.tables import printable

AXIS_LABELS = {"xB": "$x_B$", "t": "−t  [GeV²]", "Q2": "Q²  [GeV²]", "phi": "φ  [degrees]"}
AXIS_LABELS |= {"xi": "ξ", "x": "x", "W": "W  [GeV]"}
_SETTINGS = {
    "xB": "$x_B$ = {:.3g}",
    "xi": "ξ = {:.3g}",
    "W": "W = {:.3g} GeV",
    "t": "t = {:.3g} GeV²",
    "x": "x = {:.3g}",
    "Q2": "Q² = {:.3g} GeV²",
    "phi": "φ = {:.3g}°",
    "beam_energy": "E = {:.4g} GeV",
    "beam_charge": "charge {:+g}",
    "target_energy": "on {:.4g} GeV",
    "beam_polarization": "Pb = {:.2g}",
    "t_limit": "−t < {:.3g} GeV²",
    "harmonic": "{}",
    "spin_harmonic": "{}(φ−φS)",
    "spin_axis": "spin along the {}",
    "target": "target {}",
}
_TITLE_WIDTH = 43  # characters


def literal(text: str, longest: int = 40) -> str:
    """A user's text, which Matplotlib must not read as mathematics. A long one keeps both ends, as a path needs."""
    half = longest // 2
    return printable(text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}").replace("$", r"\$")


def cff_label(quantity: str) -> str:
    """A quantity's name as an axis shows it, such as "Im H, u quarks" for `ImH_u`."""
    name, flavour = split_flavour(quantity)
    label = {SUBTRACTION: "C(t)", CROSSOVER: "H(ξ, ξ, t) = Im H/π"}.get(name)
    if label is None and name not in PARTS:
        return literal(quantity)
    if label is None:
        structure, _, helicity = name[2:].partition("_")
        letter = rf"$\widetilde{{\mathrm{{{structure[0]}}}}}$" if structure.endswith("t") else structure
        label = f"{name[:2]} {letter}"
        label += {"": "", "0p": "$_{0+}$", "mp": "$_{-+}$"}[helicity]
    return f"{label}, {flavour} quarks" if flavour else label


def gpd_label(name: str) -> str:
    """The name of a GPD or a moment as an axis shows it, with its partons above."""
    function, partons = split_partons(name)
    letter, index = function[0], function[1:].removeprefix("t")
    letter = rf"\widetilde{{{letter}}}" if function[1:2] == "t" else letter
    partons = f"{partons[0]}({partons[1]})" if partons.endswith(("+", "-")) else partons
    return "$" + letter + f"_{{{index}}}" * bool(index) + f"^{{{partons}}}" * bool(partons) + "$"


def _observable_label(name: str, harmonic: str, spin_harmonic: str) -> str:
    """As experiments print it: the polarisations below, and the modulation above."""
    term = name[3:].replace("BHDVCS", "BH+DVCS")
    below = "BCS" if name == "BCSA" else name[1:3] + f",{term}" * bool(term)
    above = rf"\{spin_harmonic}(\phi-\phi_S)" * bool(spin_harmonic)
    if harmonic:
        above += rf"\{harmonic[:3]}\,{'' if harmonic[3:] == '1' else harmonic[3:]}\phi"
    letter = "A" if LEPTOPRODUCTION[name].asymmetry else r"d\sigma"
    return rf"${letter}_\mathrm{{{below}}}" + f"^{{{above}}}" * bool(above) + "$"


def quantity_label(row: Array) -> str:
    """What a row of a table gives, with its harmonic and unit, as an axis shows them."""
    name = str(row["observable"])
    if name in GPD_QUANTITIES:
        return gpd_label(name)
    if name in LEPTOPRODUCTION:
        label = _observable_label(name, str(row["harmonic"]), str(row["spin_harmonic"]))
    else:
        label = {"dsigma_dt": "dσ/dt", "sigma": "σ"}.get(name) or cff_label(name)
    return label + f"  [{unit(name)}]" * bool(unit(name))


def setting_label(variable: str, value: Any, roughly: bool = False) -> str:
    """Such as "t = −0.2 GeV²". The typical value of some rows is given `roughly`."""
    if value == "xi":
        return "x = ξ"
    text = _SETTINGS[variable].format(value).replace("-", "−").replace("e−", "e-")
    return text.replace("=", "≈") if roughly and value else text


def panel_title(settings: Iterable[str]) -> str:
    """Some results of `setting_label`, in as many lines as a panel's width needs."""
    lines = [""]
    for setting in settings:
        if len((lines[-1] + setting).replace("$x_B$", "xB")) > _TITLE_WIDTH:
            lines.append("")
        lines[-1] += setting + ", "
    return "\n".join(map(str.strip, lines)).removesuffix(",")
