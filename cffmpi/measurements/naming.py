"""From a file's names for what it measured to our `observable`, `harmonic` and `spin_harmonic`."""

import numpy as np

from cffmpi.arrays import Array, Bools
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.labels import Measured, bare, is_transversity, measured_by
from cffmpi.measurements.sheet import Sheet, is_missing
from cffmpi.physics.cffs import SUBTRACTION, TWIST_TWO
from cffmpi.physics.gpd_names import GPD_QUANTITIES
from cffmpi.physics.observables import LEPTOPRODUCTION, PHOTOPRODUCTION

_OURS = (*LEPTOPRODUCTION, *PHOTOPRODUCTION, *TWIST_TWO, SUBTRACTION)
_GPD_STARTS = ("H", "E", "F", "G", "g", *(start + n for start in ("A", "B", "C", "At", "Bt") for n in "12345"))


def _hint(name: str) -> str:
    """GPDs and moments are too many to list, so one is offered only if it is near."""
    if is_transversity(name):
        return "A capital T marks a chiral-odd GPD, and those are not fitted. A tilde is a small t, as in Ht_u."
    gpd = suggestion(name, GPD_QUANTITIES).partition("Choose")[0] if name.startswith(_GPD_STARTS) else ""
    return gpd.strip() or suggestion(name, _OURS)


def _ours(name: str, place: str) -> Measured:
    if found := measured_by(name):
        return found
    raise InputError(f"{place}: '{name}' is no observable. {_hint(name)}")


def meaning(name: str, entry: DataEntry) -> Measured | None:
    """What a name of the file stands for, by the card's `aliases` or else by itself."""
    for alias, ours in entry.aliases.items():
        if bare(alias) == bare(name):
            return _ours(ours, f"{entry.table}: `aliases.{alias}`")
    return Measured("") if is_missing(name) else measured_by(name)


def chosen_names(names: list[str], entry: DataEntry, origin: str) -> set[str]:
    """Those of the file's names that the card's `observables` asks for, by that name or by ours."""
    if entry.observables is None:
        return set(names)
    meanings, chosen = {name: meaning(name, entry) for name in names}, set()
    for asked in entry.observables:
        ours = measured_by(asked)
        found = {name for name in meanings if bare(name) == bare(asked)}
        found |= {name for name, it in meanings.items() if it and ours in (it, Measured(it.observable))}
        if not found:
            listed = ", ".join(f"'{name}'" for name in meanings)
            raise InputError(f"{origin} has no rows of '{asked}', which `observables` asks for. It has {listed}.")
        chosen |= found
    return chosen


def chosen_rows(sheet: Sheet, index: int, entry: DataEntry) -> Bools:
    """The rows that `observables` asks for, where column `index` holds the names."""
    names = sheet.cells[index].astype(str)
    return np.isin(names, list(chosen_names(list(dict.fromkeys(names.tolist())), entry, sheet.origin)))


def _refuse_merging(meanings: dict[str, Measured], entry: DataEntry, origin: str) -> None:
    """A constant must not make one measurement of two that the file tells apart."""
    constants = {key: str(entry.constants[key]).lower() for key in Measured._fields if key in entry.constants}
    merged: dict[Measured, str] = {}
    for name, own in meanings.items():
        other = merged.setdefault(own._replace(**constants), name)
        if meanings[other] != own:
            keys = " and ".join(
                f"`constants.{key}`" for key in constants if getattr(own, key) != getattr(meanings[other], key)
            )
            raise InputError(
                f"{origin} holds both '{other}' and '{name}', which {keys} would make one. Leave the constant out, "
                f"choose one with `observables = ['{name}']`, or say what each is with `aliases`."
            )
    for name, own in meanings.items():
        for key in constants.keys() - {"observable"}:
            if getattr(own, key) not in ("", constants[key]):
                raise InputError(
                    f"{origin}: '{name}' has the {key} {getattr(own, key)}, but `constants.{key}` is {constants[key]}. "
                    "Leave the constant out, or say what the name means with `aliases`."
                )


def read_names(sheet: Sheet, index: int, entry: DataEntry) -> dict[str, Array]:
    """The column `observable` from the file's column `index`, and the harmonics if its names hold any."""
    names, first, which = np.unique(sheet.cells[index].astype(str), return_index=True, return_inverse=True)
    meanings = {}
    for row, name in sorted(zip(first.tolist(), names.tolist(), strict=True)):
        found = meaning(name, entry)
        if not found and "observable" not in entry.constants:
            hint = _hint(name)
            raise InputError(
                f"{sheet.places[row]}: '{name}' is no observable. {hint} In the card's [[data]], say which it is with "
                f"`aliases = {{ '{name}' = \"...\" }}`, or choose the other rows with `observables`."
            )
        meanings[name] = found or Measured(bare(name))
    _refuse_merging(meanings, entry, sheet.origin)
    fields = np.array([meanings[name] for name in names.tolist()])[which].T
    return {key: cells for key, cells in zip(Measured._fields, fields, strict=True) if (cells != "").any()}
