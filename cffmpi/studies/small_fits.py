"""A fit of a study: a few replicas, trained and vetoed in memory."""

from cffmpi import limits
from cffmpi.arrays import Bools, Floats
from cffmpi.ensemble import veto
from cffmpi.errors import CffmpiError, InputError
from cffmpi.kernels.objective import Replicas
from cffmpi.problem.problem import Problem
from cffmpi.training.restarts import settled


def check_small_fit(replicas: int, fewest: int = 2) -> None:
    """Refuse a number of replicas that a study cannot use."""
    if not fewest <= replicas <= limits.STUDY_REPLICAS:
        raise InputError(f"Each fit of a study has {fewest} to {limits.STUDY_REPLICAS} replicas, not {replicas}.")


def small_fit(
    problem: Problem, replicas: Replicas, values: Floats, stop: Bools, judged: Bools | None = None
) -> tuple[Floats, Floats]:
    """The parameters and predictions of the replicas that pass the veto against `values`, or its `judged` rows."""
    trained, predictions, _, chi2, *_ = settled(
        problem, replicas, problem.train(replicas, stop), None, stop, values, judged
    )
    misfit = veto.misfit(chi2, trained.field("last_loss") if problem.fit.validation_rows else None)
    kept = veto.flags(misfit, problem.fit.card.training.veto) == veto.KEPT
    if kept.sum() < 2:
        raise CffmpiError("Nearly every replica of a fit turned non-finite. Check the data's errors and the card.")
    return trained.parameters[kept], predictions[kept]
