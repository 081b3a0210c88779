"""The work of training some replicas, as a rank or a thread does it."""

import numpy as np

from cffmpi.arrays import Bools, Ints
from cffmpi.ensemble.storage import Results, join
from cffmpi.kernels.workspace import lane_count
from cffmpi.problem.problem import CURVES, PILOTS, Problem
from cffmpi.training.restarts import Outcome, can_be_stuck, settled


class TrainingJob:
    """Item k is replica k.

    Whether a replica is stuck is judged against the pilots, the first few replicas, and not against the whole
    ensemble. Otherwise its weights would depend on how many others there are.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.batch_multiple = problem, lane_count(np.float32)
        numbers = len(problem.fit.data.values) + len(problem.fit.prior.spread)  # that a replica takes in memory
        # Replicas converge at different times, and lanes stay busy only while others wait to take their places.
        self.smallest_batch = self.batch_multiple * (8 if problem.fit.card.training.tolerance else 1)
        self.largest_batch = max(8 * self.batch_multiple, 2**20 // numbers)
        self._limit, self._pilots = np.inf, list[Results]()

    def prepare(self) -> dict[str, str]:
        """Train the pilots, if any are needed. Returns the fit's identity, with what they decided."""
        problem, ids = self.problem, np.arange(PILOTS)
        identity = problem.prepare()
        if can_be_stuck(problem):
            replicas = problem.replicas(ids)
            outcome = settled(problem, replicas, problem.pilots.trained or problem.train(replicas, curves=CURVES))
            self._limit, self._pilots = outcome.limit, [self._results(ids, outcome)]
        return identity

    def run(self, ids: Ints, stop: Bools) -> Results:
        """Train these replicas, and score them against the real data."""
        problem, new, found = self.problem, ids[ids >= PILOTS] if self._pilots else ids, list[Results]()
        if len(new):
            replicas = problem.replicas(new)
            trained = problem.train(replicas, stop, int((new < CURVES).sum()))
            found.append(self._results(new, settled(problem, replicas, trained, self._limit, stop)))
        if len(new) == len(ids):
            return found[0]
        joined = join(self._pilots + found, range(ids[0], ids[-1] + 1))
        return {
            group: {name: a[:] for name, a in arrays.items()}
            for group, arrays in joined.items()
            if len(arrays["id"][:])
        }

    def _results(self, ids: Ints, outcome: Outcome) -> Results:
        trained, recorded = outcome.trained, ids[ids < CURVES]
        weights, powers = np.split(trained.parameters, [self.problem.fit.parametrisation.weight_count], axis=1)
        with np.errstate(over="ignore"):
            by_dataset = outcome.score.by_dataset.astype(np.float32)
        replicas = {"id": ids, "weights": weights, "chi2": outcome.chi2, "chi2_by_dataset": by_dataset}
        replicas |= {"powers": powers} if powers.size else {}
        replicas |= {name: trained.field(name).astype(np.int32) for name in ("best_epoch", "epochs")}
        replicas |= {name: trained.field(name) for name in ("training_loss", "validation_loss", "last_loss")}
        replicas |= {"converged": trained.field("converged") > 0, "restarted": outcome.restarted}
        return {"replicas": replicas} | ({"curves": {"id": recorded, "loss": trained.curves}} if len(recorded) else {})
