"""Read the tables that a card or a command names, with their cuts and their correlated errors."""

from __future__ import annotations

import logging
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Bools, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements import catalogue, checks, naming, value_checks
from cffmpi.measurements.cell_values import read_error
from cffmpi.measurements.conversion import convert
from cffmpi.measurements.covariance import correlated_errors, read_covariance
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.delimited import read_delimited
from cffmpi.measurements.entry import Cuts, DataEntry
from cffmpi.measurements.gepard_format import is_gepard, read_gepard
from cffmpi.measurements.hepdata_blocks import csv_blocks, is_hepdata_csv, is_hepdata_yaml, yaml_blocks
from cffmpi.measurements.hepdata_format import read_hepdata
from cffmpi.measurements.layout import KNOWN_COLUMNS, find_column, locate, refuse_unread_errors
from cffmpi.measurements.lhapdf_format import is_lhapdf, read_lhapdf
from cffmpi.measurements.opengpd_format import is_opengpd, read_opengpd
from cffmpi.measurements.overlap import refuse_overlap
from cffmpi.measurements.scale_errors import normalizations, split_by_scale_error
from cffmpi.measurements.sheet import Sheet, read_lines
from cffmpi.measurements.table import Table

if TYPE_CHECKING:
    import pandas as pd

    TableLike: TypeAlias = Table | pd.DataFrame | str | PathLike[str]

log = logging.getLogger(__name__)


def _read_sheet(entry: DataEntry, folder: Path) -> Sheet:
    if listing := catalogue.listings().get(entry.table):
        if "Q2" in entry.constants and not listing.is_dvcs:
            raise InputError(f"{entry.table} is given at one scale, which `constants.Q2` cannot change. Remove it.")
        return catalogue.read_listing(listing)
    path = folder / Path(entry.table).expanduser()
    if not path.exists():
        hint = "" if path.suffix else f" {suggestion(entry.table, catalogue.listings()).partition('Choose')[0]}"
        raise InputError(f"{path} is neither a file nor a name that `cffmpi data` lists.{hint}".rstrip())
    if is_lhapdf(path):
        return read_lhapdf(path, entry)
    lines = read_lines(path)
    if is_gepard(lines):
        return read_gepard(lines, str(path))
    if is_opengpd(lines):
        return read_opengpd(lines, str(path))
    if is_hepdata_csv(lines):
        return read_hepdata(csv_blocks(lines, str(path)), str(path), entry)
    if is_hepdata_yaml(lines):
        return read_hepdata(yaml_blocks(lines, str(path)), str(path), entry)
    mapped = [side for given in entry.columns.values() for side in (given if isinstance(given, list) else [given])]
    return read_delimited(lines, str(path), [*KNOWN_COLUMNS, *(name for name in mapped if isinstance(name, str))])


def _with_file_settings(entry: DataEntry, sheet: Sheet) -> DataEntry:
    """What the card says wins over what the file says of itself."""
    card = entry.model_dump(exclude_unset=True)
    units = sheet.settings.get("units", {}) | card.get("units", {})
    return DataEntry.model_validate(sheet.settings | card | {"units": units})


def _chosen_observables(sheet: Sheet, entry: DataEntry) -> Sheet:
    """Chosen before the cells are read, since the others may be of a kind that we do not know."""
    if entry.observables is None:
        return sheet
    if not (column := locate(sheet, entry).get("observable")):
        raise InputError(f"{sheet.origin} has no column `observable`, among whose rows `observables` could choose.")
    return sheet.take(naming.chosen_rows(sheet, column[0], entry))


def _chosen_rows(table: Table, entry: DataEntry) -> Bools:
    chosen = entry.cuts.passed(table.rows)
    listing = catalogue.listings().get(entry.table)
    binning = entry.binning or (listing and listing.default_binning)
    if binning and binning != "all":
        present = set(table.binnings.tolist()) - {""}
        if binning not in present:
            hint = suggestion(binning, [*sorted(present), "all"]) if present else "It has only one."
            raise InputError(f"{table.name} has no binning '{binning}'. {hint}")
        chosen &= table.binnings == binning
    if entry.harmonics is not None:
        for absent in set(entry.harmonics) - set(table.rows["harmonic"].tolist()):
            raise InputError(f"{table.name} has no rows of the harmonic '{absent}', which `harmonics` asks for.")
        chosen &= np.isin(table.rows["harmonic"], entry.harmonics)
    return chosen


def _is_empty_bin(table: Table) -> Bools:
    return (table.rows["value"] == 0) & (table.rows["stat"] == 0)


def _shifts(sheet: Sheet, entry: DataEntry, name: str, values: Floats, factors: Floats) -> dict[str, Floats]:
    """The correlated systematics by source. Like the `values`, they are the file's times `factors`."""
    columns = entry.systematics
    columns = columns if isinstance(columns, dict) else {f"{name}: {column}": column for column in columns}
    indices = {source: find_column(sheet, column, "systematics") for source, column in columns.items()}
    for index in indices.values():
        for place, cell in zip(sheet.places, sheet.cells[index], strict=True):
            if re.search(r"\d\W*/", str(cell)):
                raise InputError(f"{place}: '{cell}' has two sides, but a correlated shift is one signed number.")
    in_percent = bool((np.abs(factors) == 0.01).any())
    shifts = {source: read_error(sheet, i, values / factors, in_percent) for source, i in indices.items()}
    return {source: np.nan_to_num(sizes * factors) for source, sizes in shifts.items()}


def read_dataset(entry: DataEntry, folder: Path = Path(), cuts: Cuts | None = None, measured: bool = True) -> Dataset:
    """One table, read and checked, without its empty bins and the rows that fail its own cuts or `cuts`.

    Its files are looked for in `folder`. Rows that are not `measured` are only to be predicted, so they
    need neither values nor errors.
    """
    sheet = _read_sheet(entry, folder)
    entry = _with_file_settings(entry, sheet)
    sheet = _chosen_observables(sheet, entry)
    whole, factors = convert(sheet, entry, measured)
    chosen = _chosen_rows(whole, entry) & (cuts or Cuts()).passed(whole.rows, of_card=True)
    empty = chosen & (whole.rows["stat"] == 0 if entry.drop_zero_errors else _is_empty_bin(whole))
    kept = chosen & ~empty
    table = whole.take(kept)
    checks.check_kinematics(table)
    listing = catalogue.listings().get(entry.table)
    name = entry.name or (listing.name if listing else Path(entry.table).stem)
    dataset = Dataset(replace(table, name=name), listing.citation if listing else "", empty_bins=int(empty.sum()))
    if measured:
        table.require(np.ones(len(table), bool), "value")
        if entry.covariance is None:
            checks.check_errors(table)
        if entry.covariance is None and not listing:
            refuse_unread_errors(sheet, entry, Dataset(whole).errors / np.abs(factors))
        shifts = _shifts(sheet, entry, name, whole.rows["value"], factors)
        covariance = correlated_errors(table.rows, sheet.take(kept).correlations) if sheet.correlations else None
        if entry.covariance:
            covariance = read_covariance(
                folder / Path(entry.covariance).expanduser(), factors, kept, whole.rows["stat"]
            )
        dataset = replace(
            dataset,
            normalizations=normalizations(table, entry, name),
            systematics={source: sizes[kept] for source, sizes in shifts.items()},
            covariance=covariance,
            scheme=sheet.scheme,
        )
        value_checks.check_values(table, dataset.errors)
    if empty.any():
        log.info("%s: dropped %d empty bins.", whole.name, empty.sum())
    return dataset


def _refuse_control_characters(entries: list[DataEntry]) -> None:
    """These texts become names in files and reports."""
    for number, entry in enumerate(entries, 1):
        for key in ("table", "name", "covariance", "normalization", "systematics"):
            given = getattr(entry, key)
            if re.search(r"[\x00-\x1f\x7f-\x9f]", "".join(given) if isinstance(given, str | dict) else ""):
                raise InputError(f"The card's `data.{number}.{key}` holds a control character. Remove it.")


def read_datasets(
    entries: list[DataEntry], folder: Path, cuts: Cuts, allow_overlap: bool, measured: bool = True
) -> list[Dataset]:
    """The tables of a card that keep some rows, each as by `read_dataset`, and checked against each other."""
    _refuse_control_characters(entries)
    datasets = [read_dataset(entry, folder, cuts, measured) for entry in entries]
    if measured and not allow_overlap:
        refuse_overlap(entries, datasets)
    for dataset in datasets:
        if not len(dataset.table):
            log.info("%s: no row passes the cuts.", dataset.table.name)
    filled = [(entry, dataset) for entry, dataset in zip(entries, datasets, strict=True) if len(dataset.table)]
    datasets = [part for entry, one in filled for part in (split_by_scale_error(one, entry) if measured else [one])]
    names = [dataset.table.name for dataset in datasets]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two data sets are called '{name}'. Give each [[data]] its own `name`.")
    if not datasets:
        raise InputError("No row of data is left after the card's cuts and the empty bins.")
    if sum(len(dataset.table) for dataset in datasets) > limits.ROWS:
        raise InputError(f"The card's tables have more than the limit of {limits.ROWS} rows.")
    return datasets


def read_rows(source: TableLike) -> Table:
    """Rows to be predicted, from a file, a name in the catalogue or a DataFrame. They need no values."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | PathLike):
        entry = DataEntry(table=str(source))
        sheet = _read_sheet(entry, Path())
    else:
        entry = DataEntry(table="the DataFrame")
        cells = [column.to_numpy() for _, column in source.items()]
        places = np.array([f"row {label} of the DataFrame" for label in source.index.tolist()], object)
        sheet = Sheet(entry.table, [str(name) for name in source.columns], cells, places)
    entry = _with_file_settings(entry, sheet)
    table = convert(sheet, entry, measured=False).table
    if entry.table in catalogue.listings():
        table = table.take(_chosen_rows(table, entry) & ~_is_empty_bin(table))
    checks.check_kinematics(table)
    return table
