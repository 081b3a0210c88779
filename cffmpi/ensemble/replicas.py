"""A fit's trained replicas, and the numbers that follow from them. `Ensemble` adds the words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.ensemble import dependence, tension, veto
from cffmpi.ensemble.networks import NetworkSource
from cffmpi.ensemble.reach import Reach
from cffmpi.ensemble.statistics import Band, Summary, summarize_blocks
from cffmpi.ensemble.storage import Results, blocks, join, within
from cffmpi.errors import CffmpiError, InputError
from cffmpi.kernels.objective import TRAINING
from cffmpi.measurements.table import SIDES
from cffmpi.models.source import FITTED, PRIOR_DRAWS, Source
from cffmpi.models.widths import interval_width, share_of
from cffmpi.physics.cffs import CROSSOVER
from cffmpi.problem.data import Score
from cffmpi.problem.fit import FitSetup
from cffmpi.problem.quantities import Quantities, Sites, data_sites

_FEWEST_FOR_RATIO = 8  # replicas, below which a 68% interval means nothing


class AtData(NamedTuple):
    """Statistics of the kept replicas where the data are."""

    observables: Summary  # [row]
    cffs: Summary  # [site, quantity]


class TrainedReplicas(NetworkSource):
    """The replicas of a `fit`, from the arrays of their training, `work`. The kept ones are the samples."""

    def __init__(self, fit: FitSetup, work: Results, name: str = "the ensemble") -> None:
        super().__init__(fit, name)
        self.work = work
        self.ids: Ints = self.column("id")
        self.chi2: Floats = self.column("chi2")  # each replica's, on all the real data

    def column(self, name: str) -> Any:
        """One of the arrays that the file has under /replicas, for all replicas."""
        return self.work["replicas"][name][:]

    @cached_property
    def identity(self) -> dict[str, str]:
        """A file keeps its own, since a later release may have other defaults."""
        return self.fit.identity

    @cached_property
    def flags(self) -> Ints:
        """For each replica, 0 if it is kept, 1 if it turned non-finite, and 2 if its χ² is an outlier."""
        validated = self.fit.validation_rows and "last_loss" in self.work["replicas"]  # format 1 has none
        return veto.flags(
            veto.misfit(self.chi2, self.column("last_loss") if validated else None), self.fit.card.training.veto
        )

    @property
    def kept(self) -> Bools:
        """For each replica, whether it passed the veto."""
        return self.flags == veto.KEPT

    @cached_property
    def samples(self) -> int:  # type: ignore[override]
        """How many replicas are kept."""
        if not self.kept.any():
            raise CffmpiError(f"Every replica of {self.name} turned non-finite. Check the data's errors and the card.")
        return int(self.kept.sum())

    def _parameters(self, rows: slice) -> Floats:
        replicas = self.work["replicas"]
        weights = replicas["weights"][rows]
        return np.hstack([weights, replicas["powers"][rows]]) if "powers" in replicas else weights

    def batches(self, asked: Quantities) -> Iterator[Floats]:
        """[some kept replicas, quantity]. The map is built once, and serves all of them."""
        values, kept = self.operators(asked), self.kept
        for rows in blocks(self.work["replicas"]["weights"], self.samples_at_once(asked)):
            parameters = self._parameters(rows)
            yield values(parameters if kept[rows].all() else parameters[kept[rows]])

    def first_kept(self, count: int) -> Source:
        """The first `count` kept replicas, or all if there are fewer, as a source."""
        stop = np.flatnonzero(self.kept)[min(count, self.samples) - 1] + 1
        return self.with_parameters(self._parameters(slice(0, stop))[self.kept[:stop]])

    @property
    def best_sample(self) -> int:
        """Which of the kept replicas has the least χ², counted from 0."""
        return min(range(self.samples), key=self.chi2[self.kept].__getitem__)

    def best_replica(self) -> Source:
        """The kept replica with the least χ², as a source of one sample.

        Take it wherever one set of CFFs must stand for the fit. Observables are quadratic in the CFFs, so the mean
        CFFs need not describe the data at all.
        """
        best = np.flatnonzero(self.kept)[self.best_sample]
        return self.with_parameters(self._parameters(slice(best, best + 1)))

    @property
    def has_prior(self) -> bool:
        """Whether the replicas were anchored to draws from a prior. If not, the draws were only their starts."""
        return self.fit.card.training.anchor > 0

    def prior(self, draws: int = PRIOR_DRAWS) -> Source:
        """What the fit allowed before it saw any data, as a source with `cffs` and `predict`.

        Draw k is the anchor of the replica with the id k. A fit without `has_prior` is refused.
        """
        if not self.has_prior:
            raise InputError(f"{self.name} has no prior: with `training.anchor = 0` nothing holds its replicas.")
        if not 1 <= draws <= limits.STUDY_REPLICAS:
            raise InputError(f"Ask for 1 to {limits.STUDY_REPLICAS} draws from the prior, not {draws}.")
        return self.with_parameters(self.fit.anchors(np.arange(draws)), f"the prior of {self.name}")

    def prior_ratio(self, sites: Sites, names: Sequence[str], band: Band | None = None) -> Floats:
        """The width of the 68% interval over the prior's, with the shape (sites, names).

        Near 0 the data decide, and near 1 the prior does. It is NaN without a prior, and where that has no width.
        Give the replicas' `band` there, if it is at hand.
        """
        if not self.has_prior or self.samples < _FEWEST_FOR_RATIO:
            return super().prior_ratio(sites, names)
        shape = -1, len(names)
        band = band or summarize_blocks(self.cff_blocks(sites, names), shape).band
        whole = np.concatenate([interval_width(block) for block in self._own_anchors.cff_blocks(sites, names)])
        return share_of(band["high68"] - band["low68"], whole.reshape(shape))

    def prior_ratio_at_data(self, most: int) -> tuple[Sites, Floats]:
        """At `most` of `data_sites`, spread evenly over them, and `prior_ratio` there for all the `quantities`."""
        count = len(self.data_sites.t)
        some = np.linspace(0, count - 1, min(most, count)).round().astype(int)
        sites, band = self.data_sites.take(some), {key: values[some] for key, values in self.at_data.cffs.band.items()}
        return sites, self.prior_ratio(sites, self.quantities, band)

    @cached_property
    def _own_anchors(self) -> Source:
        """Where the data say nothing a replica stays at its anchor, so the noise of these cancels in a ratio."""
        return self.with_parameters(self.fit.anchors(self.ids[self.kept][: 2 * PRIOR_DRAWS]))

    @cached_property
    def _statuses(self) -> dict[str, str]:
        return dependence.statuses(self)

    def status(self, name: str) -> str:
        """What stands behind a quantity's band.

        ``"fitted"``; ``"prior only"`` if no row of the data depends on it; ``"assumed zero"`` if the card left it out;
        or ``"assumed"`` if the card fixed it otherwise, as by the pion pole.
        """
        return self._statuses.get(name.replace(CROSSOVER, "ImH"), FITTED) if self.has(name) else super().status(name)

    def chi2_by_bin(self) -> dict[str, Array]:
        """The mean prediction's χ² in each kinematic bin of each data set, as columns.

        They are `dataset`, the bin's mean `xB`, `t` and `Q2`, `points`, `chi2`, and `p`, the chance of a larger χ².
        """
        return tension.chi2_by_bin(self.fit.data, self.score_of_mean.pulls[0])

    @cached_property
    def data_sites(self) -> Sites:
        """The distinct kinematics of the data."""
        return data_sites(self.fit.data.table.rows)

    @cached_property
    def data_range(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest `xB`, `t` and `Q2` of the data, the last two in GeV²."""
        rows = self.fit.data.table.rows
        values = {name: np.concatenate([rows[name + side] for side in SIDES]) for name in ("xB", "t", "Q2")}
        values["t"] = np.concatenate([values["t"], self.data_sites.t])
        return {name: (float(np.nanmin(v)), float(np.nanmax(v))) for name, v in values.items() if np.isfinite(v).any()}

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.fit.data.table.rows, self.default_Q2 if self.needs_Q2 else np.nan)

    def extrapolated(self, xB: Floats, t: Floats, Q2: Floats, neutron: Bools | None = None) -> Bools:
        """For each point, whether no datum is near it, or its t is forbidden.

        Near is within a factor of 1.5 in xB or Q², or a quarter of 0.4 GeV² − t, the three in quadrature. `neutron`
        says which points are the neutron's; without it, data on either target count.
        """
        targets = np.zeros(len(t), bool) if neutron is None else neutron
        return self._reach.outside(Sites(xB, t, Q2, targets), any_target=neutron is None)

    def extrapolated_rows(self, rows: Array) -> Bools:
        """As `extrapolated`, for the rows of a table. A bin is so if any of its corners is far from the data.

        A GPD is near the data beside a fitted row of a GPD, or at x = ±ξ where DVCS was measured. A moment is near
        them at the t of a fitted moment, or at the t and Q² of DVCS.
        """
        return self._reach.outside_rows(rows)

    def summarize_at_data(self, mapper: Callable[..., Iterable[Summary]] = map) -> AtData:
        """Compute `at_data` anew. `mapper` may be that of a pool of threads."""
        data = self.fit.data
        samples = self.prediction_blocks(data.table, data.errors), self.cff_blocks(self.data_sites, self.quantities)
        return AtData(*mapper(summarize_blocks, samples, [(-1,), (-1, len(self.quantities))]))

    @cached_property
    def at_data(self) -> AtData:
        """Statistics of each row's prediction, and of each quantity at each of `data_sites`."""
        return self.summarize_at_data()

    @cached_property
    def score_of_mean(self) -> Score:
        """The mean prediction against the real data."""
        return self.fit.data.score(self.at_data.observables.mean[None])

    def subset(self, ids: range) -> Self:
        """The replicas with these ids, such as `range(0, 1000, 2)`, under the veto of the whole."""
        if not isinstance(ids, range) or not (chosen := within(self.ids, ids)).any():
            raise InputError(f"A subset needs a range with some of the ids {self.ids[0]} to {self.ids[-1]}, not {ids}.")
        part = type(self)(self.fit, join([self.work], ids), self.name)
        part.operators, part.identity, part.flags = self.operators, self.identity, self.flags[chosen]
        return part

    def pseudo_data(self, ids: ArrayLike) -> Floats:
        """[replica, row]: the smeared data on which these replicas were trained."""
        return self.fit.pseudo_data(np.atleast_1d(ids))

    def split(self, ids: ArrayLike) -> Bools:
        """[replica, row]: true where a row was trained on, and false where it was held out."""
        return self.fit.roles(np.atleast_1d(ids)) == TRAINING
