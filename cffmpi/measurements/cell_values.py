"""A file's cells as words and numbers under our column names, with the card's constants and the file's units."""

import re
from collections.abc import Iterable

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.labels import bare, factor_for, split_unit, unit_of
from cffmpi.measurements.layout import KNOWN_COLUMNS
from cffmpi.measurements.naming import read_names
from cffmpi.measurements.sheet import Sheet, is_missing
from cffmpi.measurements.table import WORDS, Table
from cffmpi.physics.observables import LEPTOPRODUCTION

_ERRORS = ("stat", "syst")
_CHARGES = {"e-": -1, "e+": 1, "mu-": -1, "mu+": 1, "electron": -1, "positron": 1}
_BOTH_CHARGES = re.compile(r"both|(e|mu)?(±|∓|pm|\+/?-|-/?\+)|(e|mu)[-+](/|,|&|and)?(e|mu)[-+]|[-+]?1/[-+]1|±1")
_PER_GEV = {"sigma": 0, "dsigma_dt": -2} | {name: -4 for name, kind in LEPTOPRODUCTION.items() if not kind.asymmetry}


def _spellings(words: Iterable[str]) -> dict[str, str]:
    return {word.lower(): word for word in words}


_VOCABULARY = {
    "target": _spellings("pn") | {"proton": "p", "neutron": "n"},
    "harmonic": _spellings(f"{kind}{n}" for n in range(limits.HARMONIC + 1) for kind in ("cos", "sin")),
    "spin_harmonic": _spellings(["sin", "cos"]),
    "spin_axis": _spellings(["photon", "beam"]),
}


def _words(sheet: Sheet, index: int, name: str) -> Array:
    cells, known = sheet.cells[index].tolist(), _VOCABULARY[name]
    read = {cell: "" if is_missing(cell) else known.get(str(cell).strip().lower()) for cell in set(cells)}
    words = [read[cell] for cell in cells]
    if None in words:
        row = words.index(None)
        hint = suggestion(str(cells[row]), known.values())
        raise InputError(f"{sheet.places[row]}: '{cells[row]}' is no {name}. {hint}")
    return np.array(words)


def _charges(sheet: Sheet, index: int) -> Floats:
    """±1, or 0 for a table that was measured with both."""
    if sheet.cells[index].dtype.kind in "OU":
        cells = sheet.cells[index].tolist()
        names = {cell: bare(str(cell)) for cell in set(cells)}
        read = {cell: 0 if _BOTH_CHARGES.fullmatch(name) else _CHARGES.get(name, cell) for cell, name in names.items()}
        sheet.cells[index] = np.array([read[cell] for cell in cells], object)
    return sheet.numbers(index)


def read_error(sheet: Sheet, index: int, values: Floats, in_percent: bool = False) -> Floats:
    """A column of errors or shifts in the units of `values`, of which `4%`, or a header with %, is a fraction.

    Where the values are themselves `in_percent`, such a header is their unit, and such a cell is ambiguous.
    """
    sizes, marked = sheet.numbers(index, is_error=True), sheet.percent_cells(index)
    if in_percent and marked.any():
        raise InputError(
            f"{sheet.places[marked.argmax()]}: the values are in percent, so the error "
            f"'{sheet.cells[index][marked.argmax()]}' may be absolute or relative. Write it without %."
        )
    headed = not in_percent and re.search(r"%|percent|pct", sheet.names[index].lower()) is not None
    return np.where(marked | headed, sizes * values / 100, sizes)


def _header_factor(sheet: Sheet, index: int, name: str, entry: DataEntry) -> float:
    """From the unit in a variable's header to ours. An angle's is left to the card, if that gives one."""
    variable, unit = re.sub(r"_(low|high)$", "", name), split_unit(sheet.names[index])[1]
    if variable == "phi" and "phi" in entry.units.model_fields_set:
        return 1.0
    return factor_for(variable, unit, f"{sheet.origin}, column '{sheet.names[index]}'")


def _read(sheet: Sheet, index: int, name: str, entry: DataEntry) -> dict[str, Array]:
    if name == "observable":
        return read_names(sheet, index, entry)
    if name in WORDS:
        return {name: _words(sheet, index, name)}
    if name in ("binning", "units"):
        return {name: sheet.cells[index].astype(str)}
    if name == "beam_charge":
        return {name: _charges(sheet, index)}
    if name == "scale_error":
        return {name: read_error(sheet, index, np.ones(len(sheet.places)))}
    return {name: sheet.numbers(index) * _header_factor(sheet, index, name, entry)}


def _is_empty(cells: Array) -> Array:
    return np.isnan(cells) if cells.dtype.kind == "f" else cells == ""


def _constant(sheet: Sheet, entry: DataEntry, name: str) -> Sheet:
    """A constant as a column of its own, which messages can name."""
    count = len(sheet.places)
    places = np.full(count, f"{entry.table}: `constants.{name}`", object)
    return Sheet(entry.table, [name], [np.full(count, entry.constants[name])], places)


def _join(columns: dict[str, Array], more: dict[str, Array], sheet: Sheet) -> None:
    """An observable's name and a column of its own may both give the harmonic."""
    for name, cells in more.items():
        known = columns.get(name, cells)
        if name in WORDS and (clash := (known != cells) & (known != "") & (cells != "")).any():
            row = clash.argmax()
            raise InputError(f"{sheet.places[row]}: the {name} is given both as {known[row]} and as {cells[row]}.")
        columns[name] = np.where(_is_empty(cells), known, cells)


def _in_percent(entry: DataEntry, known: dict[str, Array]) -> bool:
    units = {entry.units.value} if "value" in entry.units.model_fields_set else set(known.get("units", ()))
    return any(unit_of(str(unit)) == unit_of("%") for unit in units)


def _errors(
    sheet: Sheet, entry: DataEntry, located: dict[str, list[int]], known: dict[str, Array]
) -> dict[str, Floats]:
    values, found = np.abs(known.get("value", np.full(len(sheet.places), np.nan))), {}
    in_percent = _in_percent(entry, known)
    own = unit_of(str(known["units"][0])) if "units" in known else unit_of(entry.units.value)
    for name in _ERRORS:
        if name in entry.constants:
            found[name] = read_error(_constant(sheet, entry, name), 0, values)
        elif name in located:
            sides = [read_error(sheet, index, values, in_percent) for index in located[name]]
            found[name] = np.abs(sides).max(axis=0) if len(sides) > 1 else sides[0]
            label = sheet.names[located[name][0]]
            unit = unit_of(split_unit(label)[1])
            if unit and unit.kind == "cross section" and own and own.factor != unit.factor:
                raise InputError(f"{sheet.origin}: the column '{label}' is not in the unit of the values. Use one.")
    return found


def read_columns(sheet: Sheet, entry: DataEntry, located: dict[str, list[int]]) -> dict[str, Array]:
    """The file's columns in order, those that we know under our names and read, then the constants."""
    known: dict[str, Array] = {}
    for name, indices in located.items():
        overruled = name in entry.constants and name != "observable" and not sheet.in_blocks
        if overruled and name in _VOCABULARY and len(kinds := set(_words(sheet, indices[0], name).tolist()) - {""}) > 1:
            raise InputError(
                f"{sheet.origin} tells the rows of {' and '.join(sorted(kinds))} apart, which `constants.{name}` "
                "would make one. Leave the constant out, or list the file's column in `ignore`."
            )
        if name not in _ERRORS and not overruled:
            _join(known, _read(sheet, indices[0], name, entry), sheet)
    constants: dict[str, Array] = {}
    plain_entry = DataEntry(table=entry.table, aliases=entry.aliases)
    for name in (name for name in entry.constants if name not in _ERRORS):
        _join(constants, _read(_constant(sheet, entry, name), 0, name, plain_entry), sheet)
    for name, cells in constants.items():
        # Where only some of a file's blocks give a variable, the constant is for the others.
        gaps = _is_empty(known.get(name, cells))
        known[name] = np.where(gaps, cells, known[name]) if gaps.any() else cells
    if "value" in located and (unit := split_unit(sheet.names[located["value"][0]])[1]):
        known.setdefault("units", np.full(len(sheet.places), unit))
    known |= _errors(sheet, entry, located, known)

    columns: dict[str, Array] = {}
    for index, label in enumerate(sheet.names):
        ours = [name for name, indices in located.items() if indices[0] == index]
        if not ours:
            label = label or f"column{index + 1}"
            is_taken = label in columns or label in KNOWN_COLUMNS or label in known
            columns[f"{label}_{index + 1}" if is_taken else label] = sheet.cells[index]
        columns |= {name: known[name] for name in ours if name in known and name not in entry.constants}
    return columns | {name: known[name] for name in (*entry.constants, *known) if name in known}


def unit_factors(table: Table, units: Array | None, entry: DataEntry) -> Floats:
    """What turns each row's value into nb or a plain number. The card's unit wins over the file's `units`."""
    observables = table.rows["observable"]
    in_nb = np.isin(observables, list(_PER_GEV))
    if units is None or "value" in entry.units.model_fields_set:
        unit = unit_of(entry.units.value)
        assert unit
        return np.where(in_nb == (unit.kind == "cross section"), unit.factor, 1.0)
    factors, cure = np.ones(len(table)), "Give the unit with `units.value` in the card's [[data]]."
    for text, name in dict.fromkeys(zip(units.tolist(), observables.tolist(), strict=True)):
        these, unit = (units == text) & (observables == name), unit_of("" if is_missing(text) else text)
        if unit is None:
            table.fail(int(these.argmax()), f"the unit '{text}' is not understood. {cure}")
        kind = "cross section" if name in _PER_GEV else "number"
        # Many tables leave the powers of GeV out.
        if name and (unit.kind != kind or unit.power not in (0, _PER_GEV.get(name))):
            problem = f"'{text}' is no unit of {name}. Check the observable." if text else f"{name} has no unit."
            table.fail(int(these.argmax()), f"{problem} {cure}")
        factors[these] = unit.factor
    return factors
