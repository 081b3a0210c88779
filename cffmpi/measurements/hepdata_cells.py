"""What HEPData writes in a cell: a variable's value or range, a reaction, and a point's errors."""

import math
import re
from typing import Any, NamedTuple

from cffmpi.errors import InputError
from cffmpi.measurements.labels import bare
from cffmpi.measurements.sheet import is_missing, number

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_VALUE = re.compile(rf"(?:[=~≈] ?)?({_NUMBER})(?: ?(?:\+-|±) ?{_NUMBER})? ?([^-+\d.(][^(]*?)? ?(?:\(.*\))?")
_RANGE = re.compile(rf"[\[(]?({_NUMBER}) ?(?:to|-|\.\.|, ) ?({_NUMBER})[\])]?()|([<>≤≥])=? ?({_NUMBER}) ?(.*)")
_LEPTON = r"(?:e|mu)(?:[-+±]*|pm)'?"


class Span(NamedTuple):
    """A variable's value, or NaN and the range in which it lies."""

    value: float
    low: float = -math.inf
    high: float = math.inf
    unit: str = ""  # if it is written after the number


def span_of(cell: str) -> Span | None:
    """The meaning of `82`, `82 (BIN=30 TO 140)`, `40 TO 100` or `< 1`, or None."""
    text = " ".join(re.sub("[−–]", "-", cell).replace("$", "").lower().split())
    if found := _RANGE.fullmatch(text):
        if found[1]:
            low, high = sorted([number(found[1]), number(found[2])])
            return Span(math.nan, low, high)
        low, high = (-math.inf, number(found[5])) if found[4] in "<≤" else (number(found[5]), math.inf)
        return Span(math.nan, low, high, found[6])
    found = _VALUE.fullmatch(text)
    return Span(number(found[1]), unit=found[2] or "") if found else None


def _reaction(text: str) -> dict[str, Any] | None:
    """The target and the beam's charge, or None if the reaction is not DVCS."""
    sides = [bare(side) for side in re.split(r"-+>|\\to\b|\\(?:long)?rightarrow|→", text)]
    before = re.fullmatch(rf"(gamma(?:ast)?|{_LEPTON})(p|n)", sides[0])
    if len(sides) != 2 or not before:
        return None
    if sorted(re.findall("gamma|.", re.sub(_LEPTON, "", sides[1]).replace("'", ""))) != ["gamma", before[2]]:
        return None
    charge = {"+": 1, "-": -1}.get(before[1].lstrip("emu"))
    return {"target": before[2]} | ({"beam_charge": charge} if charge else {})


def beams_of(reactions: list[str], place: str, any_will_do: bool) -> dict[str, Any]:
    """`target` and `beam_charge`, as far as all the reactions agree on them. Refuses another process than DVCS."""
    found = [_reaction(text) for text in reactions]
    dvcs = [beams for beams in found if beams]
    if None in found and not (any_will_do and dvcs):
        raise InputError(
            f"{place} is of the reaction {reactions[found.index(None)]}, which is not DVCS on a proton or neutron."
        )
    values = {key: {beams[key] for beams in dvcs if key in beams} for key in ("target", "beam_charge")}
    return {key: given.pop() for key, given in values.items() if len(given) == 1}


def _kind(label: str) -> str:
    """An error's kind: `stat`, one `syst`, their sum `all syst`, a `scale` error, or the `total`."""
    text = label.lower()
    statistical, systematic = "stat" in text, "sys" in text
    if re.search("lumi|norm|scale", text):
        return "scale"
    if statistical and not systematic:
        return "stat"
    if re.match(r"\W*stat", text):  # as in "stat+syst"
        return "total"
    if re.search(r"\btot(al)?(\b|_)|_tot|combined", text) and "corr" not in text:
        return "all syst" if systematic and not statistical else "total"
    return "syst"


def _size(cell: str, value: float) -> float:
    return abs(number(cell.removesuffix("%")) * (value / 100 if cell.endswith("%") else 1))


def stat_and_syst(errors: dict[str, list[str]], value: float) -> tuple[float, float]:
    """Each error counts by its larger side and once, although a total repeats its parts.

    Without a statistical error, the total or else the first one stands for it. Raises ValueError for text.
    """
    parts: dict[str, list[float]] = {}
    for label, cells in errors.items():
        if sides := [_size(cell, value) for cell in cells if not is_missing(cell)]:
            parts.setdefault(_kind(label), []).append(max(sides))
    if not {"stat", "total"} & set(map(_kind, errors)) and parts:
        parts["stat"] = [next(iter(parts.values())).pop(0)]
    size = {kind: math.hypot(*sizes) for kind, sizes in parts.items()}
    stat, syst, scale = size.get("stat", math.nan), size.get("all syst", size.get("syst", 0.0)), size.get("scale", 0.0)
    if "total" in size and "stat" not in size:
        return size["total"], scale
    if "total" in size:
        whole = math.sqrt(max(size["total"] ** 2 - stat**2, 0))
    elif "all syst" in size:
        whole, syst = syst, size.get("syst", 0.0)
    else:
        return stat, math.hypot(syst, scale)
    # Papers often keep a scale error out of their total. It is inside only if the parts add up better with it.
    inside = syst > 0 and abs(math.hypot(syst, scale) - whole) < abs(syst - whole)
    return stat, max(whole if inside else math.hypot(whole, scale), syst if whole == 0 else 0)
