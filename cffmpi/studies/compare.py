"""Ensembles and models side by side: their χ² on the same data, and the distances between their CFFs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from cffmpi.ensemble.bands import cff_band, prediction_band
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.sources import SourceLike, open_sources
from cffmpi.errors import InputError
from cffmpi.models.source import Source
from cffmpi.physics.cffs import SUBTRACTION
from cffmpi.problem.card import CardLike
from cffmpi.problem.data import Data
from cffmpi.problem.fit import read_data
from cffmpi.problem.quantities import Sites, data_sites
from cffmpi.problem.recipe import REFERENCE


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds.

    Attributes
    ----------
    sources : dict
        The ensembles and models, by name.
    sites : Sites
        The kinematics of the data.
    chi2 : list of dict
        For each data set: `name`, `points`, and under `chi2` each source's χ² of its mean prediction, or None.
    distances : list of dict
        For each pair `a`, `b` and each `cff`, over the data's kinematics: the `rms_difference` of the means, and
        `rms_sigma` and `largest_sigma` in units of the two errors in quadrature.
    """

    sources: dict[str, Source]
    sites: Sites
    chi2: list[dict[str, Any]]
    distances: list[dict[str, Any]]

    def info(self) -> dict[str, Any]:
        """What `cffmpi compare --json` prints."""
        zero = {name: source.assumed_zero for name, source in self.sources.items()}
        return {"sources": list(self.sources), "assumed_zero": zero, "chi2": self.chi2, "distances": self.distances}


def _chi2_by_dataset(source: Source, data: Data) -> dict[str, float]:
    """On the data sets that the source can predict: not on another target's, say."""
    own = []
    for dataset in data.datasets:
        with suppress(InputError):
            source.check_table(dataset.table)
            own.append(dataset)
    if not own:
        return {}
    data = Data(own)
    score = data.score(prediction_band(source, data.table, data.errors)["mean"][None])
    return dict(zip(data.names, score.by_dataset[0].tolist(), strict=True))


def _distances(sources: dict[str, Source], sites: Sites) -> list[dict[str, Any]]:
    """|difference of the means| over the errors in quadrature, at the data's kinematics."""
    found, located = list[dict[str, Any]](), not np.isnan(sites.xB).any()
    for (a, first), (b, second) in combinations(sources.items(), 2):
        names = [name for name in first.quantities if name in second.quantities and (located or SUBTRACTION in name)]
        shared = sites.take(np.isin(sites.targets, list(set(first.targets) & set(second.targets))))
        if not names or not len(shared.t):
            continue
        one, other = cff_band(first, shared, names), cff_band(second, shared, names)
        gaps, errors = np.abs(one["mean"] - other["mean"]), np.hypot(one["std"], other["std"])
        for name, gap, error in zip(names, gaps.T, errors.T, strict=True):
            sigmas = gap / np.where(error > 0, error, np.nan)
            found.append({"a": a, "b": b, "cff": name, "rms_difference": float(np.sqrt(np.mean(gap**2)))})
            found[-1] |= {"rms_sigma": float(np.sqrt(np.mean(sigmas**2))), "largest_sigma": float(sigmas.max())}
    return found


def compare(sources: Sequence[SourceLike], card: CardLike | None = None) -> Comparison:
    """Set ensembles and models side by side: their χ² on the same data, and the distances between their CFFs.

    Parameters
    ----------
    sources : sequence
        At least two, each anything that `open_source` takes.
    card : str, path or dict, optional
        The data to compare on. By default, all that the ensembles among `sources` were fitted to.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> comparison = cffmpi.compare(["km09a", "km09b"], card="hermes")
    >>> list(comparison.chi2[0]["chi2"])
    ['km09a', 'km09b']
    """
    if len(sources) < 2:
        raise InputError("A comparison needs at least two ensembles or models.")
    named = open_sources(sources)
    ensembles = [source for source in named.values() if isinstance(source, Ensemble)]
    all_data = [read_data(card)[1]] if card else [ensemble.fit.data for ensemble in ensembles]
    if not all_data:
        raise InputError("Models bring no data to compare on. Name a card with --card, such as `hermes`.")

    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for data in all_data:
        new = {key: d for d in data.datasets if (key := (d.table.name, d.fingerprint)) not in rows}
        scores = {name: _chi2_by_dataset(source, data) for name, source in named.items()} if new else {}
        for key, dataset in new.items():
            by_source = {name: found.get(key[0]) for name, found in scores.items()}
            rows[key] = {"name": key[0], "points": len(dataset.table), "chi2": by_source}
    sites = data_sites(np.concatenate([data.table.rows for data in all_data]))
    sites = sites._replace(Q2=np.nan_to_num(sites.Q2, nan=REFERENCE["Q2"]))
    return Comparison(named, sites, list(rows.values()), _distances(named, sites))
