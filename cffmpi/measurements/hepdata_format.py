"""HEPData's CSV export: blocks of rows, each under `#:` lines that hold its fixed kinematics."""

import re
from itertools import pairwise

import numpy as np

from cffmpi.errors import InputError
from cffmpi.measurements.delimited import first_numbers, records
from cffmpi.measurements.sheet import Sheet, is_number, number, sheet_of_records

_VARIABLES = {"q2": "Q2", "w": "W", "x": "xB", "xb": "xB", "xbj": "xB", "phi": "phi", "t": "t", "abst": "t", "-t": "t"}
_OBSERVABLES = {"dsig/dt": "dsigma_dt", "dsigma/dt": "dsigma_dt", "sig": "sigma", "sigma": "sigma"}
_ERROR = re.compile(r"(.*)\s[-+−]")
_QUALIFIER = re.compile(r"#:([^,;\t]+)[,;\t]+(.*?)[,;\s]*$")


def is_hepdata(lines: list[str]) -> bool:
    return any(re.match(r'"?#: (table_doi|name|data_file):', line) for line in lines[:20])


def _bare(label: str) -> str:
    """`ABS(T) [GEV**2]` as `abst`."""
    return re.sub(r"\[.*\]|[^a-z0-9/-]", "", label.lower())


def _errors(cells: dict[str, str], value: float) -> dict[str, float]:
    """Each error counts by its larger side, and the systematic ones add in quadrature."""
    sizes: dict[str, float] = {}
    for label, cell in cells.items():
        if side := _ERROR.fullmatch(label):
            size = abs(number(cell.removesuffix("%")) * (value / 100 if cell.endswith("%") else 1))
            sizes[side[1]] = np.fmax(size, sizes.get(side[1], np.nan))
    statistical = [name for name in sizes if name.lower().startswith("stat")] or list(sizes)[:1]
    stat, syst = ([size for name, size in sizes.items() if (name in statistical) == wanted] for wanted in (1, 0))
    return {"stat": np.linalg.norm(stat).item(), "syst": np.linalg.norm(np.nan_to_num(syst)).item()}


def _row(cells: dict[str, str], fixed: dict[str, str]) -> dict[str, object]:
    # The measured column is the one before its errors.
    measured = next(a for a, b in pairwise(cells) if _ERROR.fullmatch(b) and not _ERROR.fullmatch(a))
    variables = [label for label in cells if label != measured and not _ERROR.fullmatch(label)]
    row: dict[str, object] = {}
    for label, cell in (fixed | {label: cells[label] for label in variables}).items():
        name = _VARIABLES.get(_bare(label))
        cell = re.sub(r"\s*\(BIN=.*\)", "", cell)
        if name and is_number(cell):
            value = np.degrees(number(cell)) if "[rad" in label.lower() else number(cell)
            row[name] = -abs(value) if name == "t" else value
        elif label in cells:
            row[label] = cell
    if _bare(measured) in _OBSERVABLES:
        row["observable"] = _OBSERVABLES[_bare(measured)]
    if cells[measured] == "-":  # an empty bin
        return row | {"value": 0.0, "stat": 0.0}
    value = number(cells[measured])
    return row | {"value": value} | _errors(cells, value)


def _cells(line: str, delimiter: str, origin: str) -> list[str]:
    """Older exports quote with apostrophes."""
    cells = next(records([line.replace("'", '"') if line.startswith("'") else line], delimiter, origin), (0, []))[1]
    return [cell.strip("'") for cell in cells]


def read_hepdata(lines: list[str], origin: str) -> Sheet:
    delimiter = first_numbers(lines, origin)[1]
    rows, numbers, units = [], [], set()
    fixed: dict[str, str] = {}
    labels: list[str] = []
    for index, line in enumerate(lines, 1):
        cells = _cells(line, delimiter, origin)
        if line.lstrip('"').startswith("#:"):
            if labels:
                fixed, labels = {}, []
            if qualifier := _QUALIFIER.match(line.replace('"', "")):
                fixed[qualifier[1]] = qualifier[2]
        elif any(map(_ERROR.fullmatch, cells)) and not any(map(is_number, cells)):
            labels = cells
        elif labels and cells:
            try:
                rows.append(_row({k: cell for k, cell in zip(labels, cells, strict=True) if k}, fixed))
            except (ValueError, StopIteration):
                raise InputError(f"{origin}, line {index}: the cells do not match the block's header.") from None
            numbers.append(index)
            units.add(next(iter(re.findall(r"\[\W*(pb|fb|nb|mu?b)", " ".join(labels).lower())), "nb"))
    if not rows:
        raise InputError(f"{origin} has no rows with errors under a header such as 'stat +','stat -'.")
    if len(units) > 1 or not units <= {"nb", "pb", "fb"}:
        raise InputError(f"{origin}: the values must all be in one of nb, pb and fb, not {' and '.join(units)}.")
    names = list({name: None for row in rows for name in row})
    sheet = sheet_of_records(origin, names, [[row.get(name, "") for name in names] for row in rows], numbers)
    sheet.settings["units"] = {"value": units.pop()}
    return sheet
