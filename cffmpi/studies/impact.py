"""How much a planned measurement would shrink the bands. It refits, since reweighting overstates that."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.cluster.pool import WorkerPool, on_first_rank
from cffmpi.ensemble import file
from cffmpi.ensemble.bands import cff_columns
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.networks import GivenNetworks
from cffmpi.ensemble.overview import is_flip
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.errors import CffmpiError, InputError
from cffmpi.measurements.checks import check_errors
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.table import Table
from cffmpi.models.source import ASSUMED
from cffmpi.problem.card import CardLike
from cffmpi.problem.card_tables import read_table
from cffmpi.problem.data import Data
from cffmpi.problem.fit import FitSetup, read_fit, set_up
from cffmpi.problem.quantities import Sites, data_sites
from cffmpi.studies.refits import GROUP, RefitJob
from cffmpi.training.checkpoint import Checkpoint
from cffmpi.training.identity import differences
from cffmpi.training.run import complete
from cffmpi.training.train import train_fit

if TYPE_CHECKING:
    from cffmpi.measurements.reading import TableLike

log = logging.getLogger(__name__)
_TRIMMED = 0.05  # of the groups at each end, since one replica in a far solution would swamp its group
_NOTABLE = 0.8  # the ratio below which a helicity-flip part is shown


def _present_fit(card: CardLike | Ensemble, settings: Mapping[str, Any]) -> tuple[FitSetup, Ensemble | None]:
    """The fit of a card, or of an ensemble together with that ensemble."""
    if isinstance(card, str | PathLike) and file.is_hdf5(card):
        card = file.load(card)
    if not isinstance(card, Ensemble):
        return read_fit(card, settings), None
    sections = {key.partition(".")[0] for key in settings}
    if sections & {"data", "cuts", "allow_overlap", "extends", "without"}:
        raise InputError(f"{card.name} holds its data as they were fitted. To change them, give its card in its place.")
    changed = card.fit.card.changed(settings)
    return set_up(changed, card.fit.data) if "model" in sections else replace(card.fit, card=changed), card


def _with_one_recipe(fit: FitSetup, table: Table) -> FitSetup:
    """Left to itself, whether the powers are fitted might change with the planned rows."""
    joint = replace(fit, data=Data([*fit.data.datasets, Dataset(table)]))
    if joint.fits_powers and not fit.fits_powers:
        log.info("With the planned rows the prefactors' powers can be fitted, so they are in the present fit too.")
    return replace(fit, card=fit.card.changed({"training.fit_powers": fit.fits_powers or joint.fits_powers}))


def _by_group(ensemble: Ensemble, sites: Sites, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The mean [site, name], and an estimate of ln σ [group, site, name] that is unbiased for a Gaussian.

    That is NaN for a group that has kept under two replicas, and −∞ where nothing varies.
    """
    from scipy.special import digamma

    group = ensemble.ids[ensemble.kept] // GROUP
    present, starts, counts = np.unique(group, return_index=True, return_counts=True)
    half = np.where(counts > 1, (counts - 1) / 2, np.nan)[:, None]
    means, logs = [], []
    for values in ensemble.cff_blocks(sites, names):
        centres = np.add.reduceat(values, starts) / counts[:, None]
        squares = np.add.reduceat((values - centres.repeat(counts, axis=0)) ** 2, starts)
        logs.append(np.full((ensemble.ids[-1] // GROUP + 1, values.shape[1]), np.nan))
        with np.errstate(divide="ignore"):
            logs[-1][present] = (np.log(squares / 2) - digamma(half)) / 2
        means.append(values.mean(axis=0))
    return np.hstack(means).reshape(-1, len(names)), np.hstack(logs).reshape(len(logs[0]), -1, len(names))


def _trimmed_mean(values: Floats) -> tuple[Floats, Floats]:
    """Along the first axis, with its error (Tukey and McLaughlin, Sankhyā A 25 (1963) 331)."""
    count, cut = len(values), int(_TRIMMED * len(values))
    middle = np.sort(values, axis=0)[cut : count - cut]
    return middle.mean(axis=0), values.clip(middle[0], middle[-1]).std(axis=0, ddof=1) * np.sqrt(count) / len(middle)


def _ratios(before: Floats, after: Floats) -> dict[str, Floats]:
    """From ln σ [group, ...]. The groups are independent, so their scatter gives the error, truths and all."""
    usable = ~np.isnan(before + after).any(axis=(1, 2))
    if usable.sum() < 2:
        raise CffmpiError("Nearly every replica was vetoed. Check the planned errors, or ask for more replicas.")
    before, after = before[usable], after[usable]
    changes = np.subtract(after, before, out=np.zeros_like(after), where=np.isfinite(before + after))
    change, error = _trimmed_mean(changes)
    ratio, old = np.exp(change), np.exp(before.mean(axis=0))
    return {"std_before": old, "std_after": old * ratio, "ratio": ratio, "ratio_error": ratio * error}


def impact(
    card: CardLike | Ensemble,
    planned: TableLike,
    luminosities: Sequence[float] = (1.0,),
    *,
    truth: SourceLike | None = None,
    normalization: float = 0.0,
    threads: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Array] | None:
    r"""Find how much a planned measurement would shrink each band, by fitting with and without it.

    Each replica is fitted again with the same anchor and the same pseudo-data for the present rows. Every eight
    replicas share a truth for the planned rows, and the ratio is a trimmed geometric mean over those groups.

    Parameters
    ----------
    card
        The present fit: a card, or an ensemble or its file, which brings its own card and data.
    planned
        A table with kinematics, `stat` and perhaps `syst`.
    luminosities
        At L times the planned luminosity, `stat` is divided by √L.
    truth
        What the planned rows will find: a model, or an ensemble's best replica. By default each group has its own
        replica of the present fit.
    normalization
        The planned normalisation error, as a fraction.
    threads, settings
        As for `train`. The errors fall as the root of `training.replicas`.

    Returns
    -------
    dict of str to ndarray, or None
        Columns with a row for each `luminosity`, `cff` and point of the `region` "planned" or "present": `mean_before`,
        the `mean` after, `std_before`, `std_after`, their `ratio` and its `ratio_error`. Under an MPI launcher all
        but rank 0 get None.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("planned.csv").write_text("observable,xB,t,Q2,stat\nImH,0.1,-0.2,2.5,0.3")
    >>> found = cffmpi.impact("hermes", "planned.csv", settings={"training.replicas": 64})
    >>> row = (found["region"] == "planned") & (found["cff"] == "ImH")
    >>> found["ratio"][row] + found["ratio_error"][row] < 0.3
    array([ True])
    """

    def task(pool: WorkerPool) -> dict[str, Array]:
        (fit, given), table = _present_fit(card, settings or {}), read_table(planned)
        check_errors(table)
        if not len(luminosities) or not all(0 < size < np.inf for size in luminosities) or not 0 <= normalization < 1:
            raise InputError("Luminosities must be positive, and a normalisation error a fraction below 1.")
        ids = range(fit.card.training.replicas)
        if len(ids) < 2 * GROUP:
            raise InputError(f"An impact study needs at least {2 * GROUP} replicas, not {len(ids)}.")
        fit = _with_one_recipe(fit, table)
        GivenNetworks(fit, "the present fit", fit.anchors(np.arange(1))).check_table(table)
        fixed = (
            None if truth is None else open_source(truth).suited_to(fit.card.model).best_replica().predictions(table)
        )
        if given and not differences(given.identity, fit.identity) and np.isin(ids, given.ids).all():
            before = given.subset(ids)
        else:
            before = train_fit(pool, fit)
        truths = before.first_kept(-(-len(ids) // GROUP)).predictions(table) if fixed is None else fixed

        new_sites = data_sites(table.rows)
        sites = new_sites.followed_by(before.data_sites)
        names = [name for name in before.quantities if before.status(name) != ASSUMED]
        region = np.where(np.arange(len(sites.t)) < len(new_sites.t), "planned", "present")[:, None]
        (old_mean, old), results = _by_group(before, sites, names), []
        for luminosity in dict.fromkeys(luminosities):
            rows = table.rows.copy()
            rows["value"], rows["stat"] = truths[0], rows["stat"] / np.sqrt(luminosity)
            scale = {"planned: normalization": normalization} if normalization else {}
            job = RefitJob(fit, Dataset(replace(table, name="planned", rows=rows), normalizations=scale), truths)
            after = Ensemble(job.problem.fit, complete(pool, job, "replicas", ids, Checkpoint(), []), "the refit")
            after.operators = before.operators
            mean, new = _by_group(after, sites, names)
            columns = {"region": region, "luminosity": np.array(float(luminosity)), "mean": mean}
            results.append(cff_columns(sites, names, **columns, **_ratios(old, new), mean_before=old_mean))
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}

    return on_first_rank(task, threads)


def median_ratios(
    columns: Mapping[str, Array], region: str = "planned", column: str = "ratio"
) -> dict[str, dict[float, float]]:
    """By CFF and luminosity, the median over a region's points of `impact`'s "ratio", or of its "ratio_error"."""
    chosen, names, sizes = columns["region"] == region, columns["cff"], columns["luminosity"]

    def median(name: str, size: float) -> float:
        return float(np.median(columns[column][chosen & (names == name) & (sizes == size)]))

    luminosities = dict.fromkeys(sizes.tolist())
    return {name: {size: median(name, size) for size in luminosities} for name in dict.fromkeys(names.tolist())}


def notable_cffs(columns: Mapping[str, Array]) -> list[str]:
    """Those of `impact`'s CFFs that a summary shows: of the helicity-flip parts, only those that gain a fifth."""
    ratios = median_ratios(columns)
    return [name for name in ratios if not is_flip(name) or min(ratios[name].values()) < _NOTABLE] or list(ratios)
