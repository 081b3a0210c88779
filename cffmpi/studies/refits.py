"""A fit repeated with planned rows added, replica by replica, for many truths at once."""

from dataclasses import replace

import numpy as np

from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.ensemble.storage import Results
from cffmpi.measurements.dataset import Dataset
from cffmpi.problem.data import Data
from cffmpi.problem.draws import Stream
from cffmpi.problem.fit import FitSetup
from cffmpi.problem.problem import PILOTS, Problem
from cffmpi.training.job import TrainingJob
from cffmpi.training.restarts import Outcome, can_be_stuck, settled

GROUP = 8  # consecutive replicas that share a truth


class RefitJob:
    """Item k is replica k of the `present` fit, with its anchor and its pseudo-data, and with `planned` rows too.

    Those scatter about `truths` [group, planned row]. The rules of training, of restarts and of the veto are the
    present fit's. One compiled problem serves all the truths, so many cost no more than one.
    """

    def __init__(self, present: FitSetup, planned: Dataset, truths: Floats) -> None:
        self.present, self.planned, self.truths = present, Data([planned]), truths
        self.problem = Problem(replace(present, data=Data([*present.data.datasets, planned])))
        usual = TrainingJob(self.problem)
        self.batch_multiple = usual.batch_multiple
        self.smallest_batch, self.largest_batch = usual.smallest_batch, usual.largest_batch
        self.problem.prepare()
        self._limit = self._trained(np.arange(PILOTS), None).limit if can_be_stuck(self.problem) else np.inf

    def _trained(self, ids: Ints, limit: float | None, stop: Bools | None = None) -> Outcome:
        present, problem, truths = self.present, self.problem, self.truths[ids // GROUP % len(self.truths)]
        scattered = self.planned.smeared(truths, present.card.training.seed, Stream.EXPERIMENT, ids)
        replicas = problem.replicas(ids, np.hstack([present.pseudo_data(ids), scattered]))
        values = np.hstack([np.tile(present.data.values, (len(ids), 1)), truths])
        return settled(problem, replicas, problem.train(replicas, stop), limit, stop, values)

    def run(self, ids: Ints, stop: Bools) -> Results:
        """Train these replicas. The results hold all that an `Ensemble` needs to veto them and to give their CFFs."""
        outcome = self._trained(ids, self._limit, stop)
        found = {"weights": outcome.trained.parameters, "last_loss": outcome.trained.field("last_loss")}
        return {"replicas": {"id": ids, "chi2": outcome.chi2, **found}}
