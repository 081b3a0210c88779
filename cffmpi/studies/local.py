"""Local fits: the CFFs of each kinematic bin as plain numbers, by replicas on the networks' trainer.

A wide prior holds the directions that a bin's data leave free. Each replica is fitted twice, to the same
pseudo-data but from two draws of that prior. Whatever differs between the two, the data did not determine.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.ensemble import veto
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.kernels import rprop, trainer
from cffmpi.kernels.network import Network
from cffmpi.measurements.bins import kinematic_bins
from cffmpi.models.source import MeanOf, Source
from cffmpi.physics.cffs import PARTS, QUANTITIES
from cffmpi.problem import draws, recipe
from cffmpi.problem.card import Card, CardLike
from cffmpi.problem.compiled_rows import CompiledRows, Sites
from cffmpi.problem.data import Data
from cffmpi.problem.fit import read_data
from cffmpi.problem.problem import assemble, compile_data
from cffmpi.problem.training_rows import TrainingRows
from cffmpi.problem.wiring import MapBuilder
from cffmpi.studies.common import check_small_fit
from cffmpi.studies.local_results import LocalFits

_PRIOR_WIDTH = 3.0  # times a CFF's typical size
_STARTS = (0.01, 0.5, -0.5)  # times the anchor
_PLAUSIBLE = 6.0  # in χ², which here counts each CFF against its typical size too


class _LocalProblem:
    """One "network" that is all bias: for each bin, the coordinates along its Gauss–Newton eigenvectors.

    Rprop steps along coordinates, so it would crawl through a narrow valley that lay across them.
    """

    def __init__(self, card: Card, data: Data, fixed: Source | None) -> None:
        self.data, self.free = data, card.model.cffs
        table, self.bin = data.table, kinematic_bins([dataset.table for dataset in data.datasets])
        table.refuse(
            np.isin(table.rows["observable"], ["sigma", *(set(QUANTITIES) - set(PARTS))]),
            "{observable} belongs to no single bin, so a local fit cannot use it.",
        )
        held = [name for name in (fixed.parts if fixed else []) if name not in self.free]
        self.rows: CompiledRows = compile_data(data, self.free + held, card.model.form_factors)
        self.points = np.bincount(self.bin)
        xB, t, Q2, neutron = (
            self.by_bin(v) / self.points
            for v in (*(table.rows[k] for k in ("xB", "t", "Q2")), table.rows["target"] == "n")
        )
        self.centres = Sites(xB, t, Q2, neutron > 0)
        self.sizes = _PRIOR_WIDTH * np.array(
            [[recipe.amplitude(name, *at) for name in self.free] for at in zip(xB, t, strict=True)]
        )
        self.constant = np.zeros((len(self.rows.site_row), len(self.rows.quantities)))
        if fixed and held:
            fixed.check_table(table)
            values = np.hstack(list(fixed.cff_blocks(self.rows.sites, held)))
            self.constant[:, len(self.free) : len(self.free) + len(held)] = values.reshape(-1, len(held))

    def by_bin(self, values: Array) -> Floats:
        """Sums over the last axis."""
        order = np.argsort(self.bin, kind="stable")
        return np.add.reduceat(values[..., order].astype(float), np.cumsum(self.points) - self.points, axis=-1)

    def predict(self, cffs: Floats) -> Floats:
        """In units of the errors, from CFFs [sample, bin, free]."""
        at_sites = np.tile(self.constant, (len(cffs), 1, 1))
        at_sites[:, :, : len(self.free)] = cffs[:, self.bin[self.rows.site_row]]
        return self.rows.values(at_sites.reshape(len(cffs), -1))

    def axes(self) -> Floats:
        """[bin, cff, axis]: a step of 1 along any is one width of the prior."""
        steps = 1e-3 * np.eye(len(self.free))[:, None, :] * self.sizes
        slopes = self.predict(steps) - self.predict(-steps)
        return self.sizes[:, :, None] * np.linalg.eigh(self.by_bin(slopes[:, None] * slopes).T)[1]

    def fit(self, anchors: Floats, targets: Floats, epochs: int) -> Floats:
        axes, count = self.axes(), self.sizes.size
        builder, site_bin = MapBuilder(*self.constant.shape), self.bin[self.rows.site_row]
        builder.constant[:] = self.constant
        for i in range(len(self.free)):
            builder.add(i, np.arange(count).reshape(self.sizes.shape)[site_bin], axes[site_bin, i])
        ones, bias = np.ones(count), Network(np.zeros((1, 0)), (count,), np.zeros((1, 0)))
        roles = np.full(targets.shape, trainer.TRAINING, np.uint8)
        rows = TrainingRows(self.data, self.rows, all_trained=True)
        replicas = rows.replicas(anchors, targets, roles)
        solutions, misfits, sizes, pulls = [], [], [], []
        for start in _STARTS:
            rules = rprop.Rules(start * ones, 0.01 * ones, ones, np.zeros((0, 2)))
            chain = assemble(rows, [bias], builder.finish(), rules)
            found = trainer.train(chain, trainer.Schedule(epochs, 0, False), replicas, 0, np.zeros(1, bool)).parameters
            found = found.reshape(-1, *self.sizes.shape)
            solutions.append(np.einsum("bca,rba->rbc", axes, found))
            misfits.append(self.chi2(self.predict(solutions[-1]), targets))
            sizes.append(((_PRIOR_WIDTH * found) ** 2).sum(axis=2))
            pulls.append(((found - anchors.reshape(found.shape)) ** 2).sum(axis=2))
        # A bin may have several solutions. Those of absurd size are out, and the anchor chooses among the others.
        cost = np.add(misfits, sizes)
        chosen = np.where(cost < cost.min(axis=0) + _PLAUSIBLE, np.add(misfits, pulls), np.inf).argmin(axis=0)
        return np.take_along_axis(np.array(solutions), chosen[None, :, :, None], axis=0)[0]

    def chi2(self, predictions: Floats, targets: Floats | None = None) -> Floats:
        """[sample, bin]."""
        return self.by_bin(self.data.score(predictions * self.data.errors, targets).pulls ** 2)


def fit_bins(card: Card, data: Data, fixed: SourceLike | None = None) -> LocalFits:
    training = card.training
    check_small_fit(training.replicas, fewest=20)
    problem = _LocalProblem(card, data, None if fixed is None else MeanOf(open_source(fixed)))
    ids = np.arange(training.replicas)
    anchors = draws.normal(training.seed, draws.Stream.WEIGHTS, np.arange(2 * len(ids)), problem.sizes.size)
    targets = data.smeared(data.values, training.seed, draws.Stream.NOISE, ids).repeat(2, axis=0)
    both = problem.fit(anchors, targets, training.max_epochs)
    samples, twins = both[::2], both[1::2]
    predictions = problem.predict(samples)
    kept: Bools = np.column_stack(
        [veto.flags(chi2, 2 * training.veto) == veto.KEPT for chi2 in problem.chi2(predictions).T]
    )
    mean = np.average(predictions, axis=0, weights=kept[:, problem.bin], keepdims=True)
    names = data.table.rows["observable"]
    observables = [" ".join(dict.fromkeys(names[problem.bin == i].tolist())) for i in range(len(problem.points))]
    samples = np.where(kept[:, :, None], samples, np.nan)
    return LocalFits(
        problem.free, problem.centres, observables, problem.points, problem.chi2(mean)[0], problem.sizes, samples, twins
    )


def local(card: CardLike, fixed: SourceLike | None = None, *, settings: Mapping[str, Any] | None = None) -> LocalFits:
    """Fit the card's `model.cffs` in each bin. The other CFFs are zero, or those of `fixed`."""
    return fit_bins(*read_data(card, settings), fixed)
