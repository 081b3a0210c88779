"""Refuse a card that counts the same events twice."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Ints
from cffmpi.errors import InputError
from cffmpi.measurements import catalogue
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.repeats import exact_repeats, rounded_repeats
from cffmpi.measurements.table import Table

_CURE = "Use one of them, or set `allow_overlap = true` at the top of the card and accept too small errors."


class _Selection(NamedTuple):
    """What one [[data]] takes from its table."""

    table: str
    binnings: list[str]
    events: set[str]
    results: set[tuple[float, ...]]  # (xB or x, Q², value)
    rows: Array
    correlated: set[str]  # the functions whose rows the catalogue correlates

    def overlaps(self, other: "_Selection") -> bool:
        if 2 * len(self.results & other.results) > min(len(self.results), len(other.results)):
            return True
        if self.table != other.table:
            return bool(self.events & other.events)
        if self.events & {"pdfs", "polarised pdfs"}:
            return True  # its rows are correlated, at whatever x or scale they are taken
        if self.correlated & other.correlated:
            return True  # as two data sets, one smooth error would count as two independent ones
        # Two selections from one table share events if they bin them differently, or if both take some row.
        later, earlier = exact_repeats(np.concatenate([self.rows, other.rows]))
        return self.binnings != other.binnings or bool(((earlier < len(self.rows)) & (later >= len(self.rows))).any())


def _selection(entry: DataEntry, dataset: Dataset) -> _Selection:
    binnings = sorted(set(dataset.table.binnings.tolist()))
    if len(binnings) > 1:
        raise InputError(
            f"{entry.table} holds the same events in the binnings {', '.join(binnings)}: "
            f"`binning` chooses among them. {_CURE}"
        )
    listing, rows = catalogue.listings().get(entry.table), dataset.table.rows
    place = np.where(np.isnan(rows["xB"]), rows["x"], rows["xB"])
    results = zip(*(np.nan_to_num(one).round(9).tolist() for one in (place, rows["Q2"], rows["value"])), strict=True)
    events = set(listing.events if listing else ())
    if dataset.scheme:  # all global fits of PDFs rest on much the same measurements
        events = {"polarised pdfs" if rows["observable"][0].startswith("Ht") else "pdfs"}
    correlated = set(rows["observable"].tolist() if listing and not listing.is_dvcs else ())
    return _Selection(entry.table, binnings, events, {row for row in results if row[2]}, rows, correlated)


def _refuse_repeated_rows(table: Table, later: Ints, earlier: Ints) -> None:
    first = str(table.places[earlier[0]]).rpartition(", ")[2]
    others = f", and {len(set(later.tolist())) - 1} more rows repeat others" if later[-1] != later[0] else ""
    table.fail(later[0], f"this row repeats {first}{others}, which counts the same events twice. {_CURE}")


def _refuse_copies(names: list[str], datasets: list[Dataset]) -> None:
    """Rounded rows of few digits may agree by chance, but not a quarter of a table, in several values."""
    for name, dataset in zip(names, datasets, strict=True):
        later, earlier = exact_repeats(dataset.table.rows)
        if len(later) and name not in catalogue.listings():
            _refuse_repeated_rows(dataset.table, later, earlier)
    rows = np.concatenate([dataset.table.rows for dataset in datasets])
    sizes = [len(dataset.table) for dataset in datasets]
    owner, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes])
    later, earlier = rounded_repeats(rows, np.concatenate([dataset.errors for dataset in datasets]))
    for a, b in sorted(set(zip(owner[earlier].tolist(), owner[later].tolist(), strict=True))):
        these = (owner[earlier] == a) & (owner[later] == b)
        count = min(len(set(side[these].tolist())) for side in (later, earlier))
        several = len(set(rows["value"][later[these]].tolist())) >= 3
        share = count / (sizes[a] / 2 if a == b else min(sizes[a], sizes[b]))
        if a == b and several and share > 0.25:
            _refuse_repeated_rows(datasets[a].table, later[these] - starts[a], earlier[these] - starts[a])
        if a != b and share > (0.25 if several else 0.5):
            raise InputError(
                f"{names[a]} and {names[b]} count the same events twice: {count} of their rows agree to the digits "
                f"that both give. {_CURE}"
            )


def refuse_overlap(entries: list[DataEntry], datasets: list[Dataset]) -> None:
    """Refuse two binnings of one sample, tables that the catalogue knows to share events, and copied rows."""
    filled = [(entry, dataset) for entry, dataset in zip(entries, datasets, strict=True) if len(dataset.table)]
    for a, b in combinations([_selection(*pair) for pair in filled], 2):
        if a.overlaps(b):
            raise InputError(f"{a.table} and {b.table} count the same events twice. {_CURE}")
    names = [entry.table for entry, _ in filled]
    if not set(names) <= catalogue.listings().keys():
        _refuse_copies(names, [dataset for _, dataset in filled])
