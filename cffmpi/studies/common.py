"""What the studies share: many small fits, each reduced at once to a few numbers."""

import hashlib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.cluster.crew import Crew
from cffmpi.cluster.workers import Job
from cffmpi.ensemble import storage, veto
from cffmpi.errors import CffmpiError, InputError
from cffmpi.kernels.trainer import Replicas
from cffmpi.outputs import as_json, check_free, followed, replacing
from cffmpi.problem.problem import Problem
from cffmpi.training.checkpoint import Identity, checkpointing
from cffmpi.training.run import complete

Result = TypeVar("Result", bound=Mapping[str, Any])


def check_small_fit(replicas: int, fewest: int = 2) -> None:
    if not fewest <= replicas <= limits.STUDY_REPLICAS:
        raise InputError(f"Each fit of a study has {fewest} to {limits.STUDY_REPLICAS} replicas, not {replicas}.")


def small_fit(
    problem: Problem, replicas: Replicas, values: Floats, stop: Bools, judged: Bools | None = None
) -> tuple[Floats, Floats]:
    """The parameters and predictions of the replicas that pass the veto against `values`, or its `judged` rows."""
    trained = problem.train(replicas, stop)
    predictions, _, chi2 = problem.scored(trained, values, judged)
    kept = veto.flags(chi2, problem.fit.card.training.veto) == veto.KEPT
    if kept.sum() < 2:
        raise CffmpiError("Nearly every replica of a fit turned non-finite. Check the data's errors and the card.")
    return trained.parameters[kept], predictions[kept]


def piece_of(unit: str, ids: Ints, results: list[dict[str, Any]]) -> storage.Piece:
    return {unit: {"id": ids} | {name: np.array([result[name] for result in results]) for name in results[0]}}


def digest(*arrays: Floats) -> str:
    return hashlib.sha256(np.concatenate(arrays, axis=None).astype("<f4").tobytes()).hexdigest()[:12]


def run_study(
    crew: Crew,
    job: Job,
    unit: str,
    count: int,
    identity: Identity,
    conclude: Callable[[dict[str, Array]], Result],
    output: str | PathLike[str] | None,
    overwrite: bool,
) -> Result:
    """With an `output`, the work is checkpointed beside it, and the conclusion is written to it as JSON."""
    path: Path | None = None if output is None else followed(output)
    with checkpointing(path) as checkpoint:
        if path:
            check_free(path, overwrite)
        checkpoint.resume(identity, unit, range(count), 0, overwrite)
        work = complete(crew, job, unit, range(count), checkpoint, [])[unit]
        result = conclude({name: array[:] for name, array in work.items()})
        if path:
            with replacing(path, checkpoint.folder) as stream:
                stream.write(as_json(result).encode())
        return result
