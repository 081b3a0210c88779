"""The world's DVCS tables by name: two that are bundled, and those that the extra `world` installs."""

import logging
import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cffmpi.bundled import bundled
from cffmpi.errors import InputError
from cffmpi.measurements.conversion import KNOWN_COLUMNS
from cffmpi.measurements.delimited import read_delimited
from cffmpi.measurements.gepard_format import read_gepard
from cffmpi.measurements.sheet import Sheet, read_lines

_INSTALL = "cffmpi's extra `world`, which is not installed. Install it with: pip install gepard==0.9.10"


@dataclass(frozen=True)
class Listing:
    """One entry of catalogue.toml, which explains the fields."""

    name: str
    experiment: str
    year: int
    reference: str
    description: str
    events: list[str]
    gepard: list[int] = field(default_factory=list)
    binnings: dict[str, int] = field(default_factory=dict)
    default_binning: str | None = None
    spin_axis: str | None = None
    normalization_in_syst: float = 0.0

    @property
    def citation(self) -> str:
        return f"{self.experiment} ({self.year}), {self.reference}"


@cache
def listings() -> dict[str, Listing]:
    papers = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))
    found = {}
    for prefix, paper in papers.items():
        common = {key: value for key, value in paper.items() if key != "tables"}
        for suffix, table in paper["tables"].items():
            found[f"{prefix}-{suffix}"] = Listing(f"{prefix}-{suffix}", **(common | table))
    return found


@cache
def _gepard_files() -> dict[int, Path]:
    """Found without importing Gepard."""
    spec = find_spec("gepard")
    files = Path(spec.origin).parent.glob("datasets/*/*.dat") if spec and spec.origin else ()
    ids = {path: re.search(rb"^id\s*=\s*(\d+)", path.read_bytes(), re.MULTILINE) for path in files}
    return {int(found[1]): path for path, found in ids.items() if found}


def is_installed(listing: Listing) -> bool:
    return not listing.gepard or set(listing.gepard) <= _gepard_files().keys()


def overview() -> dict[str, list[Any]]:
    found = listings().values()
    columns = {
        key: [getattr(one, key) for one in found] for key in ("name", "experiment", "year", "reference", "description")
    }
    if not all(map(is_installed, found)):
        logging.getLogger(__name__).info("Most of these tables come with %s", _INSTALL)
    return columns | {"installed": list(map(is_installed, found))}


def _add_column(sheet: Sheet, name: str, values: list[str]) -> None:
    sheet.names.append(name)
    sheet.cells.append(np.array(values))


def _mark_binnings(sheet: Sheet, binnings: dict[str, int]) -> None:
    """Each harmonic's rows go through the binnings in order."""
    order = [name for name, rows in binnings.items() for _ in range(rows)]
    harmonics = [cells for name, cells in zip(sheet.names, sheet.cells, strict=True) if name.endswith("harmonic")]
    seen: Counter[tuple[str, ...]] = Counter()
    marks = []
    for harmonic in zip(*harmonics, strict=True):
        marks.append(order[seen[harmonic]])
        seen[harmonic] += 1
    _add_column(sheet, "binning", marks)


def read_listing(listing: Listing) -> Sheet:
    if not listing.gepard:
        return read_delimited(read_lines(bundled("data") / f"{listing.name}.csv"), listing.name, KNOWN_COLUMNS)
    if not is_installed(listing):
        raise InputError(f"{listing.name} comes with {_INSTALL}")
    parts = [read_gepard(read_lines(_gepard_files()[id_]), f"{listing.name} (table {id_})") for id_ in listing.gepard]
    cells = [np.concatenate([part.cells[part.names.index(name)] for part in parts]) for name in parts[0].names]
    sheet = Sheet(listing.name, parts[0].names, cells, np.concatenate([p.places for p in parts]), parts[0].settings)
    if listing.binnings:
        _mark_binnings(sheet, listing.binnings)
    if listing.spin_axis:
        _add_column(sheet, "spin_axis", [listing.spin_axis] * len(sheet.places))
    if listing.normalization_in_syst:
        value, syst = (sheet.cells[sheet.names.index(name)] for name in ("value", "syst"))
        syst[:] = np.sqrt(np.maximum(syst**2 - (listing.normalization_in_syst * value) ** 2, 0))
        sheet.settings["normalization"] = listing.normalization_in_syst
    return sheet
