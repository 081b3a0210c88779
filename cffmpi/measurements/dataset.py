"""A table to be fitted, with its correlated errors."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.measurements.pdf_scheme import PdfScheme
from cffmpi.measurements.table import GPD_VARIABLES, NUMBERS, WORDS, Table, filled_columns


def _shift_column(source: str) -> str:
    """The header of a correlated shift in an export. With a percent sign, it would be read back as relative."""
    return "shift " + re.sub(r"(?i)%|percent|pct", "", source).strip()


@dataclass(frozen=True)
class Dataset:
    """A table of measurements, with the errors that its rows have in common.

    Errors of one name are fully correlated, across data sets too. Cross sections and their errors are in nb and GeV.

    Attributes
    ----------
    table
        The rows, with their uncorrelated errors `stat` and `syst`.
    citation
        The experiment and its paper, for a table of the catalogue.
    normalizations
        Scale errors by name, as fractions of the prediction.
    systematics
        Additive errors by name: each row's shift at one σ, of shape (rows,).
    covariance
        A matrix of shape (rows, rows), in place of `stat` and `syst`.
    empty_bins
        How many rows of 0 ± 0 were left out.
    scheme
        The flavours and the order of a set or a table of PDFs.
    """

    table: Table
    citation: str = ""
    normalizations: dict[str, float] = field(default_factory=dict)
    systematics: dict[str, Floats] = field(default_factory=dict)
    covariance: Floats | None = None
    empty_bins: int = 0
    scheme: PdfScheme | None = None

    def remarks(self) -> list[str]:
        """What an export cannot hold in its columns."""
        found = [self.citation] if self.citation else []
        found += [f"{self.empty_bins} empty bins were dropped"] if self.empty_bins else []
        if self.covariance is not None:
            found.append("the rows are correlated; to fit an export the card needs the matrix that --covariance writes")
        for source, size in self.normalizations.items():
            key = "normalization" if source == f"{self.table.name}: normalization" else f'normalization."{source}"'
            found.append(f"to fit an export the card needs {key} = {size:g}")
        for source in self.systematics:
            found.append(f'to fit an export the card needs systematics."{source}" = "{_shift_column(source)}"')
        return [f"{self.table.name}: {remark}" for remark in found]

    @property
    def errors(self) -> Floats:
        """Each row's error, apart from normalisations and named systematics."""
        if self.covariance is not None:
            return np.sqrt(np.diag(self.covariance))
        return np.hypot(self.table.rows["stat"], np.nan_to_num(self.table.rows["syst"]))

    def with_values(self, values: Floats, error_scale: float) -> "Dataset":
        """The same measurement with other `values`, of shape (rows,), and with every error times `error_scale`."""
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
        """A digest of the rows and errors. It is blind to where they were read from, and to a CPU's last bits."""
        rows, systematics = self.table.rows, sorted(self.systematics)
        numbers = [rows[name] for name in NUMBERS] + [self.systematics[name] for name in systematics]
        numbers += [rows[name] for name in GPD_VARIABLES if not np.isnan(rows[name]).all()]
        numbers += [] if self.covariance is None else [self.covariance]
        digest = hashlib.sha256(repr((sorted(self.normalizations.items()), systematics)).encode())
        for values in numbers:
            digest.update((np.nan_to_num(values, nan=-1e30) + 0.0).astype("<f4").tobytes())
        for name in WORDS:
            digest.update("\n".join(rows[name].tolist()).encode())
        return f"{len(rows)} rows, digest {digest.hexdigest()[:12]}"


def exported(datasets: list[Dataset]) -> dict[str, Array]:
    """Columns in our own units and conventions, with the correlated shifts. Of several data sets, only ours."""
    shifts = {
        _shift_column(source): np.concatenate([d.systematics.get(source, np.zeros(len(d.table))) for d in datasets])
        for dataset in datasets
        for source in dataset.systematics
    }
    if len(datasets) == 1:
        return datasets[0].table.columns | shifts
    names = np.repeat([dataset.table.name for dataset in datasets], [len(dataset.table) for dataset in datasets])
    return {"dataset": names} | filled_columns(np.concatenate([dataset.table.rows for dataset in datasets])) | shifts
