"""Refuse a card that counts the same events twice."""

from itertools import combinations
from typing import NamedTuple

from cffmpi.errors import InputError
from cffmpi.measurements import catalogue
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.entry import DataEntry

_CURE = "Use one of them, or set `allow_overlap = true` at the top of the card and accept too small errors."


class _Claim(NamedTuple):
    table: str
    binnings: list[str]
    events: set[str]
    results: set[tuple[float, ...]]  # (xB, Q², value)

    def overlaps(self, other: "_Claim") -> bool:
        if 2 * len(self.results & other.results) > min(len(self.results), len(other.results)):
            return True
        # Two selections from one table share their events only if they bin them differently.
        return self.binnings != other.binnings if self.table == other.table else bool(self.events & other.events)


def _claim(entry: DataEntry, dataset: Dataset) -> _Claim:
    binnings = sorted(set(dataset.table.binnings.tolist()))
    if len(binnings) > 1:
        raise InputError(
            f"{entry.table} holds the same events in the binnings {', '.join(binnings)}: "
            f"`binning` chooses among them. {_CURE}"
        )
    listing, rows = catalogue.listings().get(entry.table), dataset.table.rows
    results = zip(*(rows[key].round(9).tolist() for key in ("xB", "Q2", "value")), strict=True)
    return _Claim(entry.table, binnings, set(listing.events if listing else ()), {row for row in results if row[2]})


def refuse_overlap(entries: list[DataEntry], datasets: list[Dataset]) -> None:
    claims = [_claim(entry, dataset) for entry, dataset in zip(entries, datasets, strict=True) if len(dataset.table)]
    for a, b in combinations(claims, 2):
        if a.overlaps(b):
            raise InputError(f"{a.table} and {b.table} count the same events twice. {_CURE}")
