"""What a table's labels mean, whether in plain text, in capitals or in LaTeX: observables, variables and units."""

import math
import re
import unicodedata
from typing import NamedTuple

from cffmpi import limits
from cffmpi.errors import InputError
from cffmpi.physics.cffs import QUANTITIES
from cffmpi.physics.gpd_names import GPD_QUANTITIES
from cffmpi.physics.observables import LEPTOPRODUCTION, PHOTOPRODUCTION

_FONTS = re.compile(
    r"\\(math(rm|it|cal|bf|sf)|text(rm|it)?|operatorname|mbox|rm|it|cal|left|right|[lr]angle|q?quad|cdot|var(?=phi))"
)
_SYMBOLS = {"φ": "phi", "σ": "sigma", "γ": "gamma", "μ": "mu", "ν": "nu", "°": "deg", "−": "-", "–": "-", "′": "'"}
_SYMBOLS |= {"ξ": "xi", "^{\\prime}": "'", "^\\prime": "'", "\\prime": "'", "’": "'", "\\circ": "deg", "\\vert": "|"}
# A tilde on H or E: in LaTeX, as an accent, or typed after the letter. Any other ~ is LaTeX's space.
_TILDE = re.compile(
    r"\\(?:wide)?tilde[\s{]*([HE])\}*|((?<![a-z])(?:re|im)?[HE])(?:\u0303|~(?![a-z\[(\\]))", re.IGNORECASE
)


def _unmarked(label: str) -> str:
    """Without fonts, and with H̃ and Ẽ as `Ht` and `Et`."""
    text = _TILDE.sub(r"\1\2t", _FONTS.sub("", unicodedata.normalize("NFKD", label)))
    return unicodedata.normalize("NFKC", text)


def bare(label: str) -> str:
    """A label in lower case, without markup or spaces: `$\\langle Q^{2}\\rangle$` and `Q**2` are both `q2`."""
    text = _unmarked(label).lower()
    for symbol, spelled in _SYMBOLS.items():
        text = text.replace(symbol, spelled)
    text = re.sub(r"\\frac\{(.*?)\}\{(.*)\}", r"\1/\2", text)
    return re.sub(r"\\[,;! ]|[\s$\\{}^*_~<>⟨⟩·]", "", text)


_BARNS = {"fb": 1e-6, "pb": 1e-3, "nb": 1.0, "ub": 1e3, "mub": 1e3, "mb": 1e6}
_BARNS |= {"femtob": 1e-6, "picob": 1e-3, "nanob": 1.0, "microb": 1e3, "millib": 1e6}
_ENERGIES = {"mev": 1e-3, "gev": 1.0, "tev": 1e3}
_DEGREES = dict.fromkeys(["deg", "degree", "degrees"], 1.0) | {"mrad": 0.18 / math.pi}
_DEGREES |= dict.fromkeys(["rad", "radian", "radians"], 180 / math.pi)


class Unit(NamedTuple):
    """A unit as `factor` times ours: nb GeV^`power`, GeV^`power`, degrees, or 1."""

    kind: str  # "cross section", "energy", "angle" or "number"
    factor: float
    power: int = 0


def unit_of(label: str) -> Unit | None:
    """The meaning of a unit such as `PB/GEV**2` or `$\\mu$b GeV$^{-2}$`, or None if it is not understood."""
    text = re.sub(r"\((\w+)/c\)", r"\1", bare(label))
    text = re.sub(r"(?<=ev)(\d?)/c\d?", r"\1", text).replace("(", "").replace(")", "")
    if text in ("", "1", "none", "%", "pct", "percent"):
        return Unit("number", 1.0 if text in ("", "1", "none") else 0.01)
    if text in _DEGREES:
        return Unit("angle", _DEGREES[text])
    if (found := re.fullmatch(r"([a-z]ev)(2?)", text)) and found[1] in _ENERGIES:
        power = int(found[2] or 1)
        return Unit("energy", _ENERGIES[found[1]] ** power, power)
    found = re.fullmatch(r"([a-z]+?b)(?:arns?)?(?:(?:/gev|\.?gev-)([24]))?(?:/?rad|rad-1)?", text)
    if found and found[1] in _BARNS:
        return Unit("cross section", _BARNS[found[1]], -int(found[2] or 0))
    return None


def split_unit(label: str) -> tuple[str, str]:
    """A label's name and unit. Brackets always hold a unit; parentheses only if it is one, unlike in `ABS(T)`."""
    label = label.strip()
    if found := re.fullmatch(r"(.+?)\s*\[(.*)\]\$?", label):
        return found[1], found[2]
    if (found := re.fullmatch(r"(.+?)\s+(?:IN|in)\s+(.+)", label)) and unit_of(found[2]):
        return found[1], found[2]
    for found in re.finditer(r"\(", label):
        name, unit = label[: found.start()].strip(), label[found.end() :].rstrip("$")
        is_unit = bare(unit) != "1)" and (unit_of(unit[:-1]) or re.fullmatch(r"[^(]*(ev|barn|b/).*", bare(unit)))
        if name and unit.endswith(")") and is_unit:
            return name, unit[:-1]
    return label, ""


_VARIABLES = {
    "xB": "x xb xbj xbjorken",
    "Q2": "q2",
    "Q": "q",
    "W": "w wgammap",
    "nu": "nu",
    "y": "y",
    "t": "t -t |t| abst",
    "t_prime": "t' -t' |t'| abst' tp -tp abstp tprime -tprime t-tmin tmin-t |t-tmin| abst-tmin |t|-|t|min |t|-|tmin|",
    "phi": "phi",
    "beam_energy": "e ebeam eb elab plab pbeam ee emu elepton ep=1 beamenergy",
    "target_energy": "ep eproton ep=2 targetenergy",
}
_VARIABLE_OF = {word: name for name, words in _VARIABLES.items() for word in words.split()}
# The kind of each variable's unit, and its power of GeV.
_DIMENSIONS = dict.fromkeys(["Q", "W", "nu", "beam_energy", "target_energy"], ("energy", 1))
_DIMENSIONS |= dict.fromkeys(["Q2", "t", "t_prime", "t_limit"], ("energy", 2))
_DIMENSIONS |= {"xB": ("number", 0), "y": ("number", 0), "phi": ("angle", 0)}


def variable_of(label: str) -> str | None:
    """Our name for a kinematic variable such as `ABS(T) [GEV**2]` or `<Q**2>`, or None."""
    text = re.sub(r"[()]", "", bare(split_unit(label)[0]))
    return _VARIABLE_OF.get(re.sub(r"^(mean|average|avg)|(mean|average|avg)$|(?<=^-)(mean)", "", text))


def factor_for(variable: str, unit: str, place: str) -> float:
    """What turns a variable from `unit` into GeV or degrees. A unit that is not its own is refused at `place`."""
    if not unit or variable not in _DIMENSIONS:
        return 1.0
    found = unit_of(unit)
    if not found or (found.kind, found.power) != _DIMENSIONS[variable]:
        raise InputError(f"{place}: '{unit}' is not understood as a unit of {variable}.")
    return found.factor


class Measured(NamedTuple):
    """What a name says of a row's `observable`, `harmonic` and `spin_harmonic`; "" where it says nothing."""

    observable: str
    harmonic: str = ""
    spin_harmonic: str = ""


_OBSERVABLES = {name.lower(): name for name in (*LEPTOPRODUCTION, *PHOTOPRODUCTION, *QUANTITIES)}
_SYNONYMS = {
    "XUU": "crosssectionuu d4siguu",
    "XLU": "crosssectiondifferencelu d4siglu deltad4siglu",
    "ALU": "bsa",
    "AC": "bca",
    "ALUI": "aluint ailu",
    "ALUDVCS": "advcslu",
    "AUTI": "autint aiut",
    "AUTDVCS": "advcsut",
    "ALTI": "altint ailt",
    "ALTBHDVCS": "altdvcs altbh+dvcs",
    "dsigma_dt": "dsig/dt dsigma/dt dsig/d|t| dsigma/d|t| dsig/dabst dsigmadvcs/dt dsigmadvcs/d|t| dsigmadt",
    "sigma": "sig sigdvcs sigmadvcs",
}
_STEMS = _OBSERVABLES | {word: name for name, words in _SYNONYMS.items() for word in words.split()}
_GPDS = {name.lower(): name for name in GPD_QUANTITIES}
_HARMONIC = re.compile(r"(?P<stem>.+?)(?:(?P<spin>sin|cos)phi[-m]?phis)?(?:(?P<kind>sin|cos)(?P<order>\d*)(?:phi)?)?")


def is_transversity(name: str) -> bool:
    """Whether a name is that of a chiral-odd GPD or moment, such as `H_T` or `AT20_u`, and so not our Ht or At20."""
    return re.search(r"[HE]\}?_\{?T|^([HE]T|[AB]T\d\d)_", name.strip()) is not None


def measured_by(name: str) -> Measured | None:
    """The meaning of a name such as `ALU`, `AcCos1Phi` or `$A_{UT,I}^{\\sin(\\phi-\\phi_S)\\cos\\phi}$`, or None."""
    if name.strip().lower() in _OBSERVABLES:
        return Measured(_OBSERVABLES[name.strip().lower()])
    if is_transversity(name):
        return None
    if gpd := _GPDS.get(re.sub(r"[\s${}]", "", _unmarked(name)).replace("−", "-").lower()):
        return Measured(gpd)
    text = re.sub(r"\(?gammap(-+>|to|rightarrow|→)gammap\)?", "", bare(name).replace("(c=dvcs)", ""))
    found = _HARMONIC.fullmatch(re.sub(r"[(),]", "", text))
    if not found or found["stem"] not in _STEMS or int((found["order"] or "1")[:9]) > limits.HARMONIC:
        return None
    harmonic = f"{found['kind']}{int(found['order'] or 1)}" if found["kind"] else "cos0" if found["spin"] else ""
    return Measured(_STEMS[found["stem"]], harmonic, found["spin"] or "")
