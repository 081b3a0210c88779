"""A table to be fitted, with its correlated errors."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.measurements.table import NUMBERS, WORDS, Table, filled_columns


@dataclass(frozen=True)
class Dataset:
    """Errors of one name are fully correlated, across data sets too."""

    table: Table
    citation: str = ""
    normalizations: dict[str, float] = field(default_factory=dict)  # fractions of the prediction
    systematics: dict[str, Floats] = field(default_factory=dict)  # each row's shift at one σ
    covariance: Floats | None = None  # in place of `stat` and `syst`
    empty_bins: int = 0

    def remarks(self) -> list[str]:
        """What an export cannot hold in its columns."""
        found = [self.citation] if self.citation else []
        found += [f"{self.empty_bins} empty bins were dropped"] if self.empty_bins else []
        found += [f"to fit it, the card needs normalization = {size:g}" for size in self.normalizations.values()]
        return [f"{self.table.name}: {remark}" for remark in found]

    @property
    def errors(self) -> Floats:
        """Each row's error, apart from normalisations and named systematics."""
        if self.covariance is not None:
            return np.sqrt(np.diag(self.covariance))
        return np.hypot(self.table.rows["stat"], np.nan_to_num(self.table.rows["syst"]))

    def with_values(self, values: Floats, error_scale: float) -> "Dataset":
        rows = self.table.rows.copy()
        rows["value"] = values
        rows["stat"] *= error_scale
        rows["syst"] *= error_scale
        return replace(
            self,
            table=replace(self.table, rows=rows),
            normalizations={name: size * error_scale for name, size in self.normalizations.items()},
            systematics={name: shifts * error_scale for name, shifts in self.systematics.items()},
            covariance=None if self.covariance is None else self.covariance * error_scale**2,
        )

    @cached_property
    def fingerprint(self) -> str:
        """Blind to where it was read from, and to a CPU's last bits."""
        rows, systematics = self.table.rows, sorted(self.systematics)
        numbers = [rows[name] for name in NUMBERS] + [self.systematics[name] for name in systematics]
        numbers += [] if self.covariance is None else [self.covariance]
        digest = hashlib.sha256(repr((sorted(self.normalizations.items()), systematics)).encode())
        for values in numbers:
            digest.update((np.nan_to_num(values, nan=-1e30) + 0.0).astype("<f4").tobytes())
        for name in WORDS:
            digest.update("\n".join(rows[name].tolist()).encode())
        return f"{len(rows)} rows, digest {digest.hexdigest()[:12]}"


def exported(datasets: list[Dataset]) -> dict[str, Array]:
    """Columns in our own units and conventions. Of several data sets, only the columns that we know."""
    if len(datasets) == 1:
        return datasets[0].table.columns
    names = np.repeat([dataset.table.name for dataset in datasets], [len(dataset.table) for dataset in datasets])
    return {"dataset": names} | filled_columns(np.concatenate([dataset.table.rows for dataset in datasets]))
