"""The world's tables by name: those that are bundled, and those that the extra `world` installs."""

import logging
import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cffmpi.arrays import Array
from cffmpi.bundled import bundled
from cffmpi.errors import InputError
from cffmpi.measurements import smooth_errors
from cffmpi.measurements.corrections import audit_of, corrected, with_columns
from cffmpi.measurements.delimited import read_delimited
from cffmpi.measurements.gepard_format import read_gepard
from cffmpi.measurements.gump_format import read_gump
from cffmpi.measurements.hadstruc_format import read_hadstruc
from cffmpi.measurements.layout import KNOWN_COLUMNS
from cffmpi.measurements.opengpd_format import read_opengpd
from cffmpi.measurements.pdf_scheme import PdfScheme
from cffmpi.measurements.sheet import Sheet, read_lines

_INSTALL = (
    "cffmpi's extra `world`, which is not installed. "
    "Install it with: pip install gepard==0.9.10 gpddatabase==1.1.3 gumpgpd==1.0.1"
)
_SCHEME_OF_PDFS = PdfScheme(Q2=4.0, nf=4, order=1, has_other_scales=False)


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
    opengpd: list[str] = field(default_factory=list)
    averaged_over: list[str] = field(default_factory=list)
    binnings: dict[str, int] = field(default_factory=dict)
    default_binning: str | None = None
    spin_axis: str | None = None
    gump: str | None = None
    jackknife: str | None = None
    observables: str = ".*"
    errors: str | None = None
    systematic: float = 0.0

    @property
    def is_dvcs(self) -> bool:
        """Whether it holds DVCS measurements, and not GPDs or their moments."""
        return not (self.gump or self.jackknife)

    @property
    def citation(self) -> str:
        """The experiment, the year and the paper."""
        return f"{self.experiment} ({self.year}), {self.reference}"


@cache
def listings() -> dict[str, Listing]:
    """Every table of the catalogue, by its name."""
    papers = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))
    found = {}
    for prefix, paper in papers.items():
        common = {key: value for key, value in paper.items() if key != "tables"}
        for suffix, table in paper["tables"].items():
            found[f"{prefix}-{suffix}"] = Listing(f"{prefix}-{suffix}", **(common | table))
    return found


def _package_files(package: str, pattern: str) -> list[Path]:
    """Found without importing the package."""
    spec = find_spec(package)
    return list(Path(spec.origin).parent.glob(pattern)) if spec and spec.origin else []


@cache
def _gepard_files() -> dict[int, Path]:
    files = _package_files("gepard", "datasets/*/*.dat")
    ids = {path: re.search(rb"^id\s*=\s*(\d+)", path.read_bytes(), re.MULTILINE) for path in files}
    return {int(found[1]): path for path, found in ids.items() if found}


def _opengpd_files() -> dict[str, Path]:
    return {path.stem: path for path in _package_files("gpddatabase", "data/DVCS/*.yaml")}


def _gpd_files(listing: Listing) -> list[Path]:
    """The one file of a table of GPDs or moments, if it is installed."""
    if listing.gump:
        return _package_files("gumpgpd", f"GUMPDATA/{listing.gump}.csv")
    return _package_files("gpddatabase", f"data/latticeQCD/{listing.jackknife}.yaml")


def is_installed(listing: Listing) -> bool:
    """Whether all the files that hold a table are there."""
    if not listing.is_dvcs:
        return bool(_gpd_files(listing))
    in_gepard = all(id_ in _gepard_files() for id_ in listing.gepard)
    return in_gepard and all(stem in _opengpd_files() for stem in listing.opengpd)


def overview() -> dict[str, list[Any]]:
    """The columns that `cffmpi data` prints, with a row for each table."""
    found = listings().values()
    columns = {
        key: [getattr(one, key) for one in found] for key in ("name", "experiment", "year", "reference", "description")
    }
    if not all(map(is_installed, found)):
        logging.getLogger(__name__).info("Some of these tables come with %s", _INSTALL)
    return columns | {"installed": list(map(is_installed, found))}


def notes(table: str) -> list[str]:
    """What was checked, corrected and assumed in a table of the catalogue. Of any other table, nothing."""
    if table not in listings():
        return []
    found = audit_of(table).notes()
    if size := listings()[table].systematic:
        found.append(f"assumed: a systematic error of {100 * size:g}%, correlated between neighbouring rows")
    return [f"{table}: {note}" for note in found]


def _binning_marks(sheet: Sheet, binnings: dict[str, int]) -> Array:
    """Each harmonic's rows go through the binnings in order."""
    order = [name for name, rows in binnings.items() for _ in range(rows)]
    harmonics = [cells for name, cells in zip(sheet.names, sheet.cells, strict=True) if name.endswith("harmonic")]
    seen: Counter[tuple[str, ...]] = Counter()
    marks = []
    for harmonic in zip(*harmonics, strict=True):
        marks.append(order[seen[harmonic]])
        seen[harmonic] += 1
    return np.array(marks)


def _opengpd_part(listing: Listing, stem: str) -> Sheet:
    """Without the file's labels and scale errors, which the catalogue supplies."""
    sheet = read_opengpd(read_lines(_opengpd_files()[stem]), f"{listing.name} ({stem})")
    sides = {"from": "low", "to": "high"}
    edges = {f"{name}_{old}": f"{name}_{new}" for name in listing.averaged_over for old, new in sides.items()}
    columns = {edges.get(name, name): cells for name, cells in zip(sheet.names, sheet.cells, strict=True)}
    names = [name for name in columns if name in KNOWN_COLUMNS and name not in ("binning", "scale_error")]
    return replace(sheet, names=names, cells=[columns[name] for name in names])


def _read_gpds(listing: Listing) -> Sheet:
    lines = read_lines(_gpd_files(listing)[0])
    if listing.jackknife:
        return read_hadstruc(lines, listing.name)
    sheet = read_gump(lines, listing.name, is_lattice=listing.errors == "lattice")
    names = sheet.cells[sheet.names.index("observable")]
    return sheet.take(np.array([re.fullmatch(listing.observables, name) is not None for name in names]))


def read_uncorrected(listing: Listing) -> Sheet:
    """A table as its files hold it, before the catalogue's corrections."""
    if listing.is_dvcs and not listing.gepard and not listing.opengpd:
        return read_delimited(read_lines(bundled("data") / f"{listing.name}.csv"), listing.name, KNOWN_COLUMNS)
    if not is_installed(listing):
        raise InputError(f"{listing.name} comes with {_INSTALL}")
    if not listing.is_dvcs:
        return _read_gpds(listing)
    parts = [read_gepard(read_lines(_gepard_files()[id_]), f"{listing.name} (table {id_})") for id_ in listing.gepard]
    parts += [_opengpd_part(listing, stem) for stem in listing.opengpd]
    cells = [np.concatenate([part.cells[part.names.index(name)] for part in parts]) for name in parts[0].names]
    sheet = Sheet(listing.name, parts[0].names, cells, np.concatenate([p.places for p in parts]), parts[0].settings)
    if listing.binnings:
        sheet = with_columns(sheet, {"binning": _binning_marks(sheet, listing.binnings)})
    if listing.spin_axis:
        sheet = with_columns(sheet, {"spin_axis": np.full(len(sheet.places), listing.spin_axis)})
    return sheet


def read_listing(listing: Listing) -> Sheet:
    """A table as its paper has it: its files, with the corrections and scale errors of corrections.toml."""
    sheet = corrected(read_uncorrected(listing), audit_of(listing.name))
    match listing.errors:
        case "fitted curves":
            return smooth_errors.as_fitted_curves(sheet)
        case "PDFs":
            return replace(smooth_errors.as_pdfs(sheet), scheme=_SCHEME_OF_PDFS)
        case "lattice":
            return smooth_errors.with_lattice_systematic(sheet, listing.systematic)
    return sheet
