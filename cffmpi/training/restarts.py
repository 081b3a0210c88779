"""A replica that is stuck in a poor minimum is trained again, on the same pseudo-data, before the veto sees it."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Bools, Floats
from cffmpi.ensemble import veto
from cffmpi.kernels.objective import Replicas
from cffmpi.kernels.trainer import Trained
from cffmpi.problem.data import Score
from cffmpi.problem.problem import Problem

_STUCK = 4.0  # robust standard deviations of χ², beyond which a replica is started again


class Outcome(NamedTuple):
    """Some trained replicas, and how they fit."""

    trained: Trained
    predictions: Floats  # [replica, row]
    score: Score
    chi2: Floats  # that of `score`, but NaN for a replica that turned non-finite
    restarted: Bools
    limit: float  # of χ², above which they were restarted


def can_be_stuck(problem: Problem) -> bool:
    """Only a replica that is trained to a minimum can be stuck in a poor one."""
    training = problem.fit.card.training
    return training.optimizer == "lbfgs" and not training.patience and not problem.fit.validation_rows


def settled(
    problem: Problem,
    replicas: Replicas,
    trained: Trained,
    limit: float | None = None,
    stop: Bools | None = None,
    values: Floats | None = None,
    judged: Bools | None = None,
) -> Outcome:
    """Score trained replicas, and train the stuck ones again from another start. Each keeps its lower loss.

    Parameters
    ----------
    trained
        What training made of `replicas`. It is changed in place.
    limit
        The χ² above which a replica is stuck. By default it is set by these replicas themselves.
    values, judged
        What to score against in place of the data, and on which rows.
    """

    def scored() -> tuple[Floats, Score, Floats]:
        predictions = problem.predict(trained.parameters)
        score = problem.fit.data.score(predictions, values, judged=judged)
        return predictions, score, np.where(trained.finite, score.chi2, np.nan)

    predictions, score, chi2 = scored()
    limit = veto.chi2_limit(chi2, _STUCK) if limit is None else limit
    is_stuck = ~(chi2 <= limit) & can_be_stuck(problem)
    if not is_stuck.any():
        return Outcome(trained, predictions, score, chi2, is_stuck, limit)
    again, minimiser = Replicas(*(field[is_stuck] for field in replicas)), problem.pilots.minimiser
    new = minimiser(again, stop, starts=minimiser.starts(again.anchors, anew=True))
    was_lower = trained.finite[is_stuck] & (trained.field("best_loss")[is_stuck] <= new.field("best_loss"))
    is_better = new.finite & ~was_lower
    replaced = np.flatnonzero(is_stuck)[is_better]
    trained.parameters[replaced], trained.history[replaced] = new.parameters[is_better], new.history[is_better]
    return Outcome(trained, *scored(), is_stuck, limit)
