"""All the data of a fit as one vector, with its covariance: pseudo-data and χ²."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.errors import InputError
from cffmpi.kernels import evaluate
from cffmpi.kernels.residuals import GROUP, Correlations
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.table import Table
from cffmpi.physics.form_factors import FormFactors
from cffmpi.problem import draws
from cffmpi.problem.compiled_rows import CompiledRows, compile_rows
from cffmpi.problem.terms import Expansion


class Score(NamedTuple):
    """Each field's first axis runs over the predictions that were scored."""

    pulls: Floats  # (shifted prediction − data)/error, whitened where there is a covariance matrix
    shifts: Floats  # of the shared errors, in σ
    by_dataset: Floats

    @property
    def penalty(self) -> Floats:
        return (self.shifts**2).sum(axis=1)

    @property
    def chi2(self) -> Floats:
        return self.by_dataset.sum(axis=1) + self.penalty


@dataclass(frozen=True)
class Data:
    datasets: list[Dataset]

    def __post_init__(self) -> None:
        if len(self.sources) > limits.SHARED_ERRORS:
            raise InputError(f"The card has more than the limit of {limits.SHARED_ERRORS} correlated errors.")

    @cached_property
    def table(self) -> Table:
        rows, places = (np.concatenate([getattr(d.table, key) for d in self.datasets]) for key in ("rows", "places"))
        return Table("the data", rows, places)

    @property
    def names(self) -> list[str]:
        return [dataset.table.name for dataset in self.datasets]

    @cached_property
    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *(len(d.table) for d in self.datasets)]).tolist())]

    @cached_property
    def values(self) -> Floats:
        return self.table.rows["value"].copy()

    @cached_property
    def errors(self) -> Floats:
        return np.concatenate([dataset.errors for dataset in self.datasets])

    @cached_property
    def sources(self) -> list[str]:
        """The names of the shared errors."""
        return list({name: None for d in self.datasets for name in (*d.normalizations, *d.systematics)})

    @cached_property
    def _roots(self) -> list[tuple[Floats, Floats] | None]:
        """Each correlation matrix to the powers ½ and −½. Symmetric roots keep a whitened row like its own."""
        roots: list[tuple[Floats, Floats] | None] = []
        for dataset in self.datasets:
            if dataset.covariance is None:
                roots.append(None)
                continue
            sizes, vectors = np.linalg.eigh(dataset.covariance / np.outer(dataset.errors, dataset.errors))
            roots.append(((vectors * sizes**0.5) @ vectors.T, (vectors * sizes**-0.5) @ vectors.T))
        return roots

    def _shared(self, dataset: Dataset) -> list[tuple[int, float, Floats]]:
        """(source, relative size, absolute shifts in units of the errors), by ascending source."""
        return [
            (k, dataset.normalizations.get(name, 0.0), dataset.systematics.get(name, 0.0) / dataset.errors)
            for k, name in enumerate(self.sources)
            if name in dataset.normalizations or name in dataset.systematics
        ]

    def compiled(self, parts: Sequence[str], form_factors: FormFactors) -> CompiledRows:
        """In units of the errors, with as many nodes as those call for."""
        return compile_rows(Expansion(self.table, parts, form_factors, errors=self.errors))

    def correlations(self, constant: Floats) -> Correlations:
        """For predictions in units of the errors, from which `constant` has been taken off."""
        groups, relative, absolute, whitening = [], [], [np.zeros(0)], [np.zeros(0)]
        sources: list[int] = []
        for dataset, rows, roots in zip(self.datasets, self.slices, self._roots, strict=True):
            shared = self._shared(dataset)
            starts = sum(map(len, absolute)), sum(map(len, whitening)) if roots else -1
            groups.append((rows.start, len(dataset.table), len(sources), len(shared), *starts))
            for source, size, shifts in shared:
                sources.append(source)
                relative.append(size)
                absolute.append(shifts + size * constant[rows])
            if roots:
                whitening.append(roots[1].ravel())
        arrays = np.array(groups, GROUP), np.array(sources, int), np.array(relative, float)
        return Correlations(len(self.sources), *arrays, np.concatenate(absolute), np.concatenate(whitening))

    @cached_property
    def _plain_correlations(self) -> Correlations:
        return self.correlations(np.zeros(len(self.values)))

    def smeared(self, centre: Floats, seed: int, stream: draws.Stream, ids: Ints) -> Floats:
        """[id, row]: `centre` plus one draw from the full covariance. A negative cross section stays."""
        noise = draws.normal(seed, stream, ids, len(self.values) + len(self.sources))
        own, common = noise[:, : len(self.values)], noise[:, len(self.values) :]
        for dataset, rows, roots in zip(self.datasets, self.slices, self._roots, strict=True):
            if roots:  # not BLAS, whose rounding depends on how many replicas it is given
                own[:, rows] = np.einsum("ij,rj->ri", roots[0], own[:, rows])
            for source, size, shifts in self._shared(dataset):
                own[:, rows] += common[:, source, None] * (shifts + size * centre[..., rows] / self.errors[rows])
        return centre + own * self.errors

    def score(
        self, predictions: Floats, values: Floats | None = None, t0: Floats | None = None, judged: Bools | None = None
    ) -> Score:
        """Compare predictions [sample, row] with the data, or with other `values`, on all rows or those `judged`.

        Normalisation errors scale with `t0`, which is the prediction itself unless given.
        """
        scaled = predictions / self.errors
        targets = np.broadcast_to((self.values if values is None else values) / self.errors, scaled.shape)
        reference = scaled if t0 is None else np.broadcast_to(t0 / self.errors, scaled.shape)
        judged = np.ones(len(self.values), bool) if judged is None else judged
        pulls, shifts = evaluate.shifted_residuals(self._plain_correlations, scaled, reference, targets, judged)
        with np.errstate(all="ignore"):  # a replica that overflows is flagged by its χ²
            return Score(pulls, shifts, np.add.reduceat(pulls**2, [rows.start for rows in self.slices], axis=1))

    def with_values(self, values: Floats, error_scale: float = 1.0) -> "Data":
        """The same measurements with other results, and with all errors scaled."""
        pairs = zip(self.datasets, self.slices, strict=True)
        return Data([dataset.with_values(values[own], error_scale) for dataset, own in pairs])

    def fingerprints(self) -> dict[str, str]:
        return {dataset.table.name: dataset.fingerprint for dataset in self.datasets}
