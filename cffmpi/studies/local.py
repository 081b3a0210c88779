"""Local fits: the CFFs of each kinematic bin as plain numbers, by replicas on the networks' trainer.

A wide prior holds the directions that a bin's data leave free. Each replica is fitted twice, to the same
pseudo-data but from two draws of that prior. Whatever differs between the two, the data did not determine.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cffmpi.arrays import Array, Bools, Floats, Ints, chunks
from cffmpi.cluster.pool import WorkerPool
from cffmpi.ensemble import veto
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.ensemble.storage import Results
from cffmpi.kernels.objective import TRAINING
from cffmpi.kernels.workspace import lane_count
from cffmpi.measurements.bins import kinematic_bins
from cffmpi.models.source import Source
from cffmpi.physics.cffs import PARTS, QUANTITIES
from cffmpi.problem import draws, recipe
from cffmpi.problem.card import Card, CardLike
from cffmpi.problem.data import Data
from cffmpi.problem.fit import FitSetup, read_data
from cffmpi.problem.local_cffs import LocalCffs
from cffmpi.problem.minimiser import Minimiser
from cffmpi.problem.quantities import Sites
from cffmpi.problem.training_rows import TrainingRows
from cffmpi.studies.local_results import LocalFits
from cffmpi.studies.small_fits import check_small_fit
from cffmpi.training.checkpoint import Checkpoint
from cffmpi.training.run import complete

_PRIOR_WIDTH = 3.0  # times a CFF's typical size
_STARTS = (0.01, 0.5, -0.5)  # times the anchor
_PLAUSIBLE = 6.0  # in χ², which here counts each CFF against its typical size too


class LocalJob:
    """One "network" that is all bias: for each bin, the coordinates along its Gauss–Newton eigenvectors.

    Rprop steps along coordinates, so it would crawl through a narrow valley that lay across them.
    """

    def __init__(self, card: Card, data: Data, fixed: Source | None) -> None:
        self.data, self.free, self.training = data, card.model.cffs, card.training
        table, self.bin = data.table, kinematic_bins([dataset.table for dataset in data.datasets])
        table.refuse(
            np.isin(table.rows["observable"], ["sigma", *(set(QUANTITIES) - set(PARTS))]),
            "{observable} belongs to no single bin, so a local fit cannot use it.",
        )
        held = [name for name in (fixed.parts if fixed else []) if name not in self.free]
        self.rows = data.compiled(self.free + held, card.model.form_factors)
        self.points = np.bincount(self.bin)
        xB, t, Q2 = (self.by_bin(table.rows[name]) / self.points for name in ("xB", "t", "Q2"))
        self.centres = Sites(xB, t, Q2, self.by_bin(table.rows["target"] == "n") > 0)
        # Even a bin whose centre is at tmin leaves a flip some room.
        where = xB, t, np.nan_to_num(Q2, nan=recipe.REFERENCE["Q2"])
        sizes = [recipe.amplitude(name, xB, t) * recipe.flip_suppression(name, *where).clip(0.01) for name in self.free]
        self.sizes = _PRIOR_WIDTH * np.transpose(sizes)
        asked = self.rows.asked
        self.is_free, self.held = asked.which < len(self.free), np.zeros(asked.size)
        if fixed and held:
            fixed.check_table(table)
            self.held = np.where(self.is_free, 0, next(fixed.batches(asked))[0])
        self.axes, self.training_rows = self._axes(), TrainingRows(data, self.rows, all_trained=True)
        local = LocalCffs.along(self.axes, self.free, self.bin, self.held)
        plain = card.changed({"training.patience": 0, "training.validation": 0, "training.anchor": 1})
        self.minimiser = Minimiser(
            FitSetup(plain, data, local),
            local.operator(asked),
            self.training_rows,
            first_step=0.01,
            opens_to_the_end=True,
        )
        self.batch_multiple = self.smallest_batch = lane_count(np.float32) // 2
        self.largest_batch = max(self.batch_multiple, 2**19 // len(table))

    def by_bin(self, values: Array) -> Floats:
        """Sums over the last axis."""
        order = np.argsort(self.bin, kind="stable")
        return np.add.reduceat(values[..., order].astype(float), np.cumsum(self.points) - self.points, axis=-1)

    def predict(self, cffs: Floats) -> Floats:
        """In units of the errors, from CFFs [sample, bin, free]."""
        asked, values = self.rows.asked, np.tile(self.held, (len(cffs), 1))
        values[:, self.is_free] = cffs[:, self.bin[asked.row[self.is_free]], asked.which[self.is_free]]
        return self.rows.values(values)

    def _axes(self) -> Floats:
        """[bin, cff, axis]: a step of 1 along any is one width of the prior."""
        steps = 1e-3 * np.eye(len(self.free))[:, None, :] * self.sizes
        slopes = self.predict(steps) - self.predict(-steps)
        return self.sizes[:, :, None] * np.linalg.eigh(self.by_bin(slopes[:, None] * slopes).T)[1]

    def _fit(self, anchors: Floats, targets: Floats, stop: Bools) -> Floats:
        replicas = self.training_rows.replicas(anchors, targets, np.full(targets.shape, TRAINING, np.uint8))
        solutions, misfits, sizes, pulls = [], [], [], []
        for start in _STARTS:
            starts = anchors.astype(np.float32) * np.float32(start)
            found = self.minimiser(replicas, stop, starts=starts).parameters.reshape(-1, *self.sizes.shape)
            solutions.append((self.axes * found[:, :, None]).sum(axis=3))
            misfits.append(self.chi2(self.predict(solutions[-1]), targets))
            sizes.append(((_PRIOR_WIDTH * found) ** 2).sum(axis=2))
            pulls.append(((found - anchors.reshape(found.shape)) ** 2).sum(axis=2))
        # A bin may have several solutions. Those of absurd size are out, and the anchor chooses among the others.
        cost = np.add(misfits, sizes)
        chosen = np.where(cost < cost.min(axis=0) + _PLAUSIBLE, np.add(misfits, pulls), np.inf).argmin(axis=0)
        return np.take_along_axis(np.array(solutions), chosen[None, :, :, None], axis=0)[0]

    def run(self, ids: Ints, stop: Bools) -> Results:
        """Fit these replicas, each from two draws of the prior."""
        seed, twice = self.training.seed, (2 * ids[:, None] + [0, 1]).ravel()
        anchors = draws.normal(seed, draws.Stream.WEIGHTS, twice, self.sizes.size)
        targets = self.data.smeared(self.data.values, seed, draws.Stream.NOISE, ids).repeat(2, axis=0)
        both = self._fit(anchors, targets, stop)
        samples, twins = both[::2], both[1::2]
        return {"replicas": {"id": ids, "samples": samples, "twins": twins, "chi2": self.chi2(self.predict(samples))}}

    def chi2(self, predictions: Floats, targets: Floats | None = None) -> Floats:
        """[sample, bin]."""
        return self.by_bin(self.data.score(predictions * self.data.errors, targets).pulls ** 2)

    def conclude(self, samples: Floats, twins: Floats, chi2: Floats) -> LocalFits:
        """From the replicas' CFFs [replica, bin, free] and χ² [replica, bin]."""
        kept = np.column_stack([veto.flags(column, 2 * self.training.veto) == veto.KEPT for column in chi2.T])
        batches = chunks(len(kept), self.largest_batch)
        total = sum(np.sum(self.predict(samples[ids]), axis=0, where=kept[ids][:, self.bin]) for ids in batches)
        mean, names = total / kept.sum(axis=0)[self.bin], self.data.table.rows["observable"]
        return LocalFits(
            cffs=self.free,
            sites=self.centres,
            observables=[" ".join(dict.fromkeys(names[self.bin == i].tolist())) for i in range(len(self.points))],
            points=self.points,
            chi2=self.chi2(mean[None])[0],
            sizes=self.sizes,
            samples=np.where(kept[:, :, None], samples, np.nan),
            twins=twins,
        )


def fit_bins(card: Card, data: Data, fixed: SourceLike | None = None, threads: int | None = None) -> LocalFits:
    """`local`, for a card that is already read."""
    check_small_fit(card.training.replicas, fewest=20)
    held = None if fixed is None else open_source(fixed).best_replica()
    pool, job = WorkerPool.alone(threads), LocalJob(card, data, held)
    work = complete(pool, job, "replicas", range(card.training.replicas), Checkpoint(), [])["replicas"]
    return job.conclude(work["samples"][:], work["twins"][:], work["chi2"][:])


def local(
    card: CardLike,
    fixed: SourceLike | None = None,
    *,
    threads: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> LocalFits:
    """Fit the CFFs of each kinematic bin as plain numbers, by replicas.

    Parameters
    ----------
    card
        A TOML file, a preset's name, or a dict. The parts in its `model.cffs` are fitted. A bin seldom determines any
        of all 24, so name those that its observables can tell.
    fixed
        A model or an ensemble that gives the other parts. Without one they are zero.
    threads
        By default all cores.
    settings
        Keys of the card to change.

    Returns
    -------
    LocalFits
        With `samples` (replica, bin, part), and `columns()` for a table.

    Examples
    --------
    >>> fits = cffmpi.local("hermes", settings={"model.cffs": ["ReH", "ImH"], "training.replicas": 32})
    >>> fits.samples.shape
    (32, 6, 2)
    """
    return fit_bins(*read_data(card, settings), fixed, threads)
