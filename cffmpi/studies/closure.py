"""Closure tests: fit pseudo-data from a known truth many times, and count how often the bands hold it."""

import copy
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.cluster.pool import WorkerPool, on_first_rank
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.ensemble.statistics import BAND, summarize
from cffmpi.ensemble.storage import Results
from cffmpi.errors import InputError
from cffmpi.models.source import Source
from cffmpi.outputs import claim
from cffmpi.physics.cffs import PARTS
from cffmpi.problem.card import CardLike
from cffmpi.problem.compiled_rows import compile_rows
from cffmpi.problem.draws import Stream
from cffmpi.problem.fit import FitSetup, read_data, set_up
from cffmpi.problem.problem import Problem
from cffmpi.problem.quantities import Quantities, data_sites
from cffmpi.problem.terms import Expansion
from cffmpi.studies import EXPERIMENTS, REPLICAS, common, probes
from cffmpi.studies.coverage import coverage
from cffmpi.studies.small_fits import check_small_fit, small_fit


class ClosureJob:
    """Item e is a whole pseudo-experiment. `fit` holds the truth in place of the measured values.

    Its results are columns: the CFFs [site, quantity], the data's rows, the rows outside, and any GPDs.
    """

    batch_multiple, smallest_batch, largest_batch = 1, 1, 256

    def __init__(self, fit: FitSetup, truth: Source, level: int, replicas: int) -> None:
        self.problem, self.level, self.replicas = Problem(fit), level, replicas
        parametrisation, table = fit.parametrisation, fit.data.table
        inside = data_sites(table.rows)
        beyond = probes.outside(inside)
        self.sites, moved = inside.followed_by(beyond), probes.moved_rows(table, beyond, parametrisation.check_table)
        quantities = [name for name in parametrisation.quantities if name in PARTS or name in truth.quantities]
        self.cffs = parametrisation.operator(Quantities.grid(self.sites, quantities)).evaluator()
        self.moved = None
        if len(moved):
            rows = compile_rows(Expansion(moved, parametrisation.parts, fit.card.model.form_factors))
            self.moved = rows, parametrisation.operator(rows.asked).evaluator()

        true_cffs = truth.cff_values(self.sites, quantities)
        self.truth = np.hstack([true_cffs, fit.data.values[None], *truth.prediction_blocks(moved)])[0]
        self.units = np.concatenate([np.ones(true_cffs.size), fit.data.errors, np.ones(len(moved))])
        self.names = np.array(quantities * len(self.sites.t) + ["observables"] * (len(table) + len(moved)))
        at_sites = len(inside.t) * len(quantities), len(beyond.t) * len(quantities)
        self.regions = np.repeat(["at_data", "outside"] * 2, [*at_sites, len(table), len(moved)])
        self.gpds = None
        if parametrisation.gpd_quantities and truth.gpd_quantities:
            asked = probes.gpds()
            self.gpds = parametrisation.operator(asked).evaluator()
            self.truth = np.append(self.truth, next(truth.batches(asked)))
            self.units = np.append(self.units, np.ones(asked.size))
            self.names = np.append(self.names, np.array(asked.names)[asked.which])
            self.regions = np.append(self.regions, ["gpds"] * asked.size)

    def _experiment(self, index: int, stop: Bools) -> dict[str, Any]:
        problem, fit = self.problem, self.problem.fit
        ids, values = index * self.replicas + np.arange(self.replicas), fit.data.values
        if self.level:
            values = fit.data.smeared(values, fit.card.training.seed, Stream.EXPERIMENT, np.array([index]))[0]
        targets = fit.pseudo_data(ids, values) if self.level == 2 else np.tile(values, (self.replicas, 1))
        parameters, predictions = small_fit(problem, problem.replicas(ids, targets), values, stop)
        columns = [self.cffs(parameters), predictions]
        if self.moved:
            columns.append(self.moved[0].values(self.moved[1](parameters)))
        if self.gpds:
            columns.append(self.gpds(parameters))
        summary = summarize(np.hstack(columns))
        chi2 = fit.data.score(predictions.mean(axis=0, keepdims=True), values).chi2[0]
        return {name: summary[name].astype(np.float32) for name in BAND} | {"chi2": chi2, "kept": len(parameters)}

    def run(self, ids: Ints, stop: Bools) -> Results:
        """Fit these pseudo-experiments, and keep each column's band."""
        return common.as_results("experiments", ids, [self._experiment(int(index), stop) for index in ids])

    def _figures(self, work: Mapping[str, Array], columns: Bools | Ints) -> dict[str, Any]:
        units = self.units[columns]
        return coverage({name: work[name][:, columns] / units for name in BAND}, self.truth[columns] / units)

    def conclude(self, work: Mapping[str, Array]) -> dict[str, Any]:
        """What `closure` returns, from the bands [experiment, column] of all the pseudo-experiments."""
        varies = (work["std"] > 0).all(axis=0)  # the pion pole has no band
        regions = {
            name: (self.regions == name) & varies for name in ("at_data", "outside", *["gpds"] * bool(self.gpds))
        }
        found: dict[str, Any] = {
            "level": self.level,
            "experiments": len(work["id"]),
            "replicas": self.replicas,
            "points": len(self.problem.fit.data.values),
            "kept_share": float(work["kept"].mean() / self.replicas),
            "mean_chi2_of_mean": float(work["chi2"].mean()),
        }
        for region, chosen in regions.items():
            names = dict.fromkeys(self.names[chosen].tolist())
            found[region] = {name: self._figures(work, chosen & (self.names == name)) for name in names}
        per_site = ((self.names != "observables") & (self.regions != "gpds")).sum() // len(self.sites.t)
        found["outside_points"] = [
            {"cff": str(self.names[i]), "xB": self.sites.xB[i // per_site], "t": self.sites.t[i // per_site]}
            | {"truth": self.truth[i]}
            | self._figures(work, np.array([i]))
            for i in np.flatnonzero(regions["outside"] & (self.names != "observables"))
        ]
        edges = np.linspace(-4, 4, 33)
        found["pulls"] = {"edges": edges.tolist()}
        for name in found["at_data"]:
            chosen = regions["at_data"] & (self.names == name)
            pulls: Floats = (work["mean"][:, chosen] - self.truth[chosen]) / work["std"][:, chosen]
            found["pulls"][name] = np.histogram(pulls.clip(-4, 4), edges)[0].tolist()
        return found


def closure_job(
    card: CardLike,
    truth: SourceLike,
    experiments: int,
    level: int,
    replicas: int,
    error_scale: float,
    settings: Mapping[str, Any] | None,
) -> tuple[ClosureJob, Source]:
    """Check the arguments of `closure`, and set up its job. Also returns the truth, as a source of one sample."""
    if not 1 <= experiments <= limits.EXPERIMENTS:
        raise InputError(f"The number of experiments must be from 1 to {limits.EXPERIMENTS}, not {experiments}.")
    if level not in (0, 1, 2):
        raise InputError(f"The level of a closure test is 0, 1 or 2, not {level}.")
    if not 0 < error_scale < np.inf:
        raise InputError(f"The errors can be scaled only by a positive number, not by {error_scale}.")
    check_small_fit(replicas)
    resolved, data = read_data(card, settings)
    source = copy.copy(open_source(truth).suited_to(resolved.model).best_replica())
    source.form_factors = resolved.model.form_factors
    values = source.predictions(data.table, data.errors * error_scale)[0]
    return ClosureJob(set_up(resolved, data.with_values(values, error_scale)), source, level, replicas), source


def closure(
    card: CardLike,
    truth: SourceLike,
    experiments: int = EXPERIMENTS,
    *,
    level: int = 2,
    replicas: int = REPLICAS,
    error_scale: float = 1.0,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any] | None:
    """Measure how often a card's bands hold a known truth, at the card's own kinematics and covariance.

    Parameters
    ----------
    card
        A TOML file, a preset's name, or a dict with the same keys. Its measured values are replaced by the truth's.
    truth
        Anything that `open_source` takes. Of an ensemble, the replica that fits best: its mean CFFs need not fit.
    experiments
        How many pseudo-experiments are drawn and fitted.
    level
        0 fits the truth itself, 1 adds a draw of noise, and 2 smears that into replicas, as a real fit does.
    replicas
        Of each pseudo-experiment.
    error_scale
        Multiplies all the data's errors.
    output
        A JSON file for the result. The run is checkpointed beside it.
    overwrite, threads, settings
        As for `train`.

    Returns
    -------
    dict or None
        Under `at_data` and `outside`, for each CFF part and for the `observables`: coverage, √(bias/variance), pulls
        and rms errors, each with its `value` and `error`. If both the fit and the truth have GPDs, `gpds` has the same
        for H(x, ξ, t), E(x, ξ, t) and the angular momenta. Under MPI, all ranks but the first get None.

    Examples
    --------
    >>> result = cffmpi.closure("hermes", "km09a", experiments=3, replicas=16)
    >>> sorted(result["at_data"]["ImH"]["coverage_1sigma"])
    ['error', 'value']
    """

    @claim(output, overwrite=overwrite)
    def task(pool: WorkerPool) -> dict[str, Any]:
        job, source = closure_job(card, truth, experiments, level, replicas, error_scale, settings)
        fit = job.problem.fit
        about: dict[str, Any] = {"study": "closure", "truth": source.name, "error_scale": error_scale}
        about["left_out"] = [name for name in source.parts if name not in fit.parametrisation.parts]
        identity = {"the truth": common.digest(job.truth), "the level": str(level), "--replicas": str(replicas)}

        def conclude(work: Mapping[str, Array]) -> dict[str, Any]:
            return about | job.conclude(work)

        identity |= job.problem.prepare()
        return common.run_study(pool, job, "experiments", experiments, identity, conclude, output, overwrite)

    return on_first_rank(task, threads)
