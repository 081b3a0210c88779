"""What a figure can show, and the variables on which each such quantity depends."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.table import blank_rows
from cffmpi.physics import kinematics
from cffmpi.physics.cffs import CROSSOVER, FLAVOURS, QUANTITIES, SUBTRACTION, TWIST_TWO, split_flavour
from cffmpi.physics.constants import M
from cffmpi.physics.gpd_names import GPDS, MOMENTS, scale_free
from cffmpi.physics.observables import LEPTOPRODUCTION, PHOTOPRODUCTION

AXES = ("xB", "xi", "W", "t", "Q2", "phi", "x")
SKEWS = ("xB", "xi", "W")  # three ways to give one variable
BEAM = ("beam_energy", "target_energy", "beam_charge", "beam_polarization", "t_limit")
WORDS = {
    "harmonic": [f"{function}{order}" for order in range(limits.HARMONIC + 1) for function in ("cos", "sin")],
    "spin_harmonic": ["sin", "cos"],
    "spin_axis": ["photon", "beam"],
    "target": ["p", "n"],
}
VARIABLES = (*AXES, *BEAM, *WORDS)
CROSSOVERS = (CROSSOVER, *(f"{CROSSOVER}_{flavour}" for flavour in FLAVOURS))
_POLE_GAP = 0.05  # as a fraction of the pole's t

Kind = Literal["cff", "gpd", "moment", "observable"]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((*QUANTITIES, *CROSSOVERS), "cff"),
    **dict.fromkeys(GPDS, "gpd"),
    **dict.fromkeys(MOMENTS, "moment"),
    **dict.fromkeys((*LEPTOPRODUCTION, *PHOTOPRODUCTION), "observable"),
}


class Shown(NamedTuple):
    """A CFF part, a GPD, a moment or an observable, with what its name fixes: a harmonic, as in `AC:cos1`."""

    name: str
    fixed: dict[str, Any]

    @property
    def kind(self) -> Kind:
        """Which of the four it is."""
        return _KINDS[self.name]

    def variables(self, skew: str, harmonic: bool) -> list[str]:
        """All that it depends on, its usual axis first. `skew` is one of `SKEWS`; a `harmonic` stands in for φ."""
        if self.kind == "gpd":
            return ["x", skew, "t", "Q2"]
        if self.kind == "moment":
            return ["t"] if scale_free(self.name) else ["t", "Q2"]
        if self.kind == "cff":
            return [skew] * (split_flavour(self.name)[0] != SUBTRACTION) + ["t", "Q2", "target"]
        if self.name in PHOTOPRODUCTION:
            return ["Q2", skew, "t_limit", "target"] if self.name == "sigma" else ["t", skew, "Q2", "target"]
        observable = LEPTOPRODUCTION[self.name]
        needed = {
            "phi": not harmonic,
            **dict.fromkeys(("t", skew, "Q2", "beam_energy", "target_energy", "target"), True),
            "harmonic": harmonic,
            "beam_charge": not observable.both_charges,
            "beam_polarization": self.name == "BCSA",
            "spin_harmonic": observable.target_spin == "transverse",
            "spin_axis": observable.target_spin == "longitudinal",
        }
        return [name for name in needed if needed[name]]


def kind_of(name: str) -> Kind:
    """Whether a known name is that of a CFF, a GPD, a moment or an observable."""
    return _KINDS[name]


def read_shown(text: str) -> Shown:
    """`ImH`, `H_u`, `J_q` or `ALU`; or `AC:cos1`, or with the harmonic of φ − φS as well, `AUTI:cos1:sin`."""
    name, *words = (word.strip() for word in text.split(":"))
    if name not in _KINDS:
        hint = suggestion(name, _KINDS)
        hint = hint if len(hint) < 100 else f"Names are like {', '.join(TWIST_TWO[:2])}, H_u, A20_u-d, XUU and AC:cos1."
        raise InputError(f"'{name}' is no CFF, GPD, moment or observable. {hint}")
    fixed = {"spin_harmonic" if word in WORDS["spin_harmonic"] else "harmonic": word for word in words}
    if len(fixed) < len(words) or not set(fixed) <= set(Shown(name, {}).variables("xB", harmonic=True)):
        raise InputError(f"'{text}': only an observable in φ takes a harmonic, as in AC:cos1 or AUTI:cos1:sin.")
    return Shown(name, {key: checked(key, word)[0] for key, word in fixed.items()})


def checked(variable: str, given: Any) -> list[Any]:
    """One or more values of a variable, as a list. For `x`, the word "xi" is the cross-over line."""
    if variable not in VARIABLES:
        raise InputError(f"A figure has no variable '{variable}'. {suggestion(variable, VARIABLES)}")
    if variable == "x" and isinstance(given, str) and given == "xi":
        return [given]
    try:
        values = np.ravel(np.asarray(given, str if variable in WORDS else float))
    except (TypeError, ValueError):
        raise InputError(f"{variable} takes numbers, not {given!r}.") from None
    if not 0 < len(values) <= limits.CURVE_POINTS:
        raise InputError(f"{variable} takes 1 to {limits.CURVE_POINTS} values, not {len(values)}.")
    if variable in WORDS:
        for word in set(values.tolist()) - set(WORDS[variable]):
            raise InputError(f"There is no {variable} '{word}'. {suggestion(word, WORDS[variable])}")
        return values.tolist()
    good, rule = {
        "xB": ((values > 0) & (values < 1), "lie between 0 and 1"),
        "xi": ((values >= 0) & (values < 1), "lie between 0 and 1"),
        "x": (np.abs(values) <= 1, "lie between −1 and 1"),
        "W": (values > M, "exceed the nucleon's mass"),
        "t": (values <= 0, "be negative or zero"),
        "phi": (np.abs(values) <= 360, "lie within ±360 degrees"),
        "beam_charge": (np.abs(values) == 1, "be +1 or −1"),
        "beam_polarization": (np.abs(values) <= 1, "lie between −1 and 1"),
    }.get(variable, (values > 0, "be positive"))
    for value in values[~(good & np.isfinite(values))]:
        raise InputError(f"{variable} must {rule}, not {value:g}.")
    return values.tolist()


def coordinate(rows: Array, variable: str) -> Array:
    """The value of a variable in each row of a table, where a GPD's row has ξ and any other has xB."""
    if variable not in SKEWS:
        return rows[variable]
    if variable == "xi":
        return np.where(np.isnan(rows["xi"]), kinematics.skewness(rows["xB"]), rows["xi"])
    xB = np.where(np.isnan(rows["xi"]), rows["xB"], 2 * rows["xi"] / (1 + rows["xi"]))
    with np.errstate(divide="ignore"):
        return xB if variable == "xB" else np.sqrt(rows["Q2"] * (1 / xB - 1) + M**2)


def rows_at(name: str, values: Mapping[str, Any]) -> Array:
    """A table's rows for one quantity, from the values of its variables, which broadcast."""
    rows = blank_rows(max(np.size(value) for value in values.values()))
    rows["observable"], rows["target"] = name, "p"
    on_crossover = isinstance(values.get("x"), str)
    for variable in values.keys() - {"W"} - ({"x"} if on_crossover else set()):
        rows[variable] = values[variable]
    if "W" in values:
        rows["xB"] = kinematics.xB_from_W(values["W"], rows["Q2"])
    kept, dropped = ("xi", "xB") if kind_of(name) == "gpd" else ("xB", "xi")
    rows[kept] = coordinate(rows, kept)
    rows[dropped] = np.nan
    if on_crossover:
        rows["x"] = rows["xi"]
    return rows


def is_forbidden_t(rows: Array) -> Bools:
    """Whether a row's t lies outside the range that its xB and Q² allow."""
    with np.errstate(all="ignore"):
        far, near = kinematics.t_range(rows["xB"], rows["Q2"])
    return (rows["t"] <= far) | (rows["t"] >= near) | (-rows["t_limit"] >= near)


def is_physical(rows: Array) -> Bools:
    """Whether each row can be measured. A CFF, a GPD or a moment has a value at any point."""
    with np.errstate(all="ignore"):
        energy = kinematics.rest_frame_energy(rows["beam_energy"], rows["target_energy"])
        beyond = is_forbidden_t(rows) | (kinematics.largest_Q2(energy, rows["xB"]) <= rows["Q2"])
    return ~(beyond & np.isin(rows["observable"], [*LEPTOPRODUCTION, *PHOTOPRODUCTION]))


def is_positive(row: Array) -> bool:
    """Whether a row is a cross section that cannot change sign, and so suits a logarithmic axis."""
    return row["observable"] in ("XUU", "XUUw", *PHOTOPRODUCTION) and row["harmonic"] in ("", "cos0")


def along_axis(rows: Array, against: str) -> Floats:
    """Where `rows` lie along a panel: at −t in GeV² for `t`, and otherwise at the variable itself."""
    return -rows["t"] if against == "t" else coordinate(rows, against)


def is_near_pole(rows: Array) -> Bools:
    """Whether a row is a cross section's harmonic so near Bethe–Heitler's pole that the integral over φ diverges."""
    unweighted = [name for name, each in LEPTOPRODUCTION.items() if not (each.asymmetry or each.propagator_weighted)]
    with np.errstate(all="ignore"):
        energy = kinematics.rest_frame_energy(rows["beam_energy"], rows["target_energy"])
        distance = np.abs(rows["t"] / kinematics.bethe_heitler_pole(energy, rows["xB"], rows["Q2"]) - 1)
    return (distance < _POLE_GAP) & (rows["harmonic"] != "") & np.isin(rows["observable"], unweighted)
