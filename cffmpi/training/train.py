"""Train an ensemble."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from cffmpi.cluster.pool import WorkerPool, on_first_rank
from cffmpi.ensemble import file
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.storage import verify
from cffmpi.errors import DamagedFile, InputError
from cffmpi.outputs import OVERWRITE_CURE, check_writable, claim, followed, holds_something
from cffmpi.problem.card import CardLike, run_settings
from cffmpi.problem.fit import FitSetup, read_fit
from cffmpi.problem.problem import Problem
from cffmpi.training.checkpoint import checkpointing, folder_of
from cffmpi.training.identity import differences, was_trained_otherwise
from cffmpi.training.job import TrainingJob
from cffmpi.training.run import complete, gaps, share

log = logging.getLogger(__name__)


def earlier_result(output: Path, fit: FitSetup, ids: range, may_be_complete: bool) -> Ensemble | None:
    """The ensemble at `output`, or None if there is none. It is refused unless a run for `ids` may extend it."""
    if not holds_something(output):
        return None
    try:
        earlier = file.read(output)
    except InputError as failure:
        cause = ", and is damaged or no ensemble" if isinstance(failure, DamagedFile) else ""
        raise InputError(f"{output} already exists{cause}. {OVERWRITE_CURE}") from None
    if changed := differences(earlier.identity, fit.identity):
        if was_trained_otherwise(earlier):
            raise InputError(
                f"{output} already exists, and is from a release of cffmpi that trained in another way, so this one "
                "cannot extend it. It still opens, and merges with its own parts. Choose another output with -o."
            )
        raise InputError(f"{output} already exists, and holds another fit: {changed}. {OVERWRITE_CURE}")
    if earlier.ids[0] < ids.start or earlier.ids[-1] >= ids.stop or not (may_be_complete or gaps(earlier.ids, ids)):
        raise InputError(
            f"{output} already exists, with {len(earlier.ids)} replicas of this fit. "
            f"A larger --replicas extends it. {OVERWRITE_CURE}"
        )
    return earlier


def train_fit(
    pool: WorkerPool,
    fit: FitSetup,
    output: Path | None = None,
    overwrite: bool = False,
    part: str | None = None,
    skip_done: bool = False,
) -> Ensemble:
    """Rank 0's part of `train`, for a fit that is already read. The caller has claimed `output`."""
    ids = share(fit.card.training.replicas, part)
    # A folder beside a complete output is that of a run that was killed while it tidied up.
    may_be_complete = skip_done or bool(output and folder_of(output).exists())
    with checkpointing(output) as checkpoint:
        earlier = earlier_result(output, fit, ids, may_be_complete) if output and not overwrite else None
        todo = gaps(earlier.ids, ids) if earlier else [ids]
        if output and todo:
            check_writable(output)
        if earlier:
            verify(earlier.work)
        job = TrainingJob(Problem(fit))  # it may refuse the card, so it comes before anything is discarded
        identity = earlier.identity if earlier and not todo else job.prepare()
        if earlier and (changed := differences(earlier.identity, identity)):
            raise InputError(f"{output} is from a machine whose pilots chose otherwise: {changed}. Extend it there.")
        checkpoint.resume(identity, "replicas", len(ids), todo, overwrite)
        if earlier and not todo:
            log.info("%s is already complete.", output)
            checkpoint.finish(earlier.ids)
            return earlier
        ensemble = Ensemble(fit, complete(pool, job, "replicas", ids, checkpoint, [earlier.work] if earlier else []))
        ensemble.identity = identity
        if not output:
            return ensemble
        file.write(ensemble, output, pool.idle_cores)
        written = file.read(output)
        checkpoint.finish(written.ids)
        return written


def train(
    card: CardLike,
    output: str | PathLike[str] | None = None,
    replicas: int | None = None,
    seed: int | None = None,
    *,
    threads: int | None = None,
    overwrite: bool = False,
    settings: Mapping[str, Any] | None = None,
    part: str | None = None,
    skip_done: bool = False,
) -> Ensemble | None:
    """Train an ensemble of networks, each on its own Monte Carlo replica of the data.

    Parameters
    ----------
    card
        A TOML file, a preset's name, or a dict with the same keys.
    output
        The ensemble file. The run is checkpointed beside it, and the same call resumes it, or with more
        `replicas` extends it. Without an output, the ensemble stays in memory.
    replicas, seed
        In place of the card's `training.replicas` and `training.seed`.
    threads
        Of each rank. By default all cores, or under a launcher one.
    overwrite
        Whether to replace an existing output, and to discard an unfinished run of another fit.
    settings
        Keys of the card to change, as in ``{"model.hidden": [20]}``.
    part
        ``"2/8"`` trains the second eighth of the replicas, for `merge`.
    skip_done
        Return an output that is complete already, and do not refuse it.

    Returns
    -------
    Ensemble or None
        Under an MPI launcher every rank must call this, and all but rank 0 get None.

    Examples
    --------
    >>> len(cffmpi.train("paper2011", "growing.h5", replicas=16).ids)
    16
    >>> len(cffmpi.train("paper2011", "growing.h5", replicas=32).ids)
    32
    """
    changes = {**(settings or {}), **run_settings(replicas, seed)}

    def task(pool: WorkerPool) -> Ensemble:
        with claim(output, overwrite=overwrite, extend=not overwrite):
            path = None if output is None else followed(output)
            return train_fit(pool, read_fit(card, changes), path, overwrite, part, skip_done)

    return on_first_rank(task, threads)
