"""Carry a job through: find what is missing, share it out, and save it as it comes."""

import logging
import re

import numpy as np

from cffmpi.arrays import Ints
from cffmpi.cluster.pool import WorkerPool
from cffmpi.cluster.signals import deferred
from cffmpi.cluster.workers import Finished, Job
from cffmpi.ensemble.storage import Results, join, within
from cffmpi.errors import InputError
from cffmpi.training.checkpoint import Checkpoint, ids_of
from cffmpi.training.progress import progress

log = logging.getLogger(__name__)


def gaps(ids: Ints, wanted: range) -> list[range]:
    """The stretches of `wanted` that the ascending `ids` lack."""
    fence = np.concatenate([[wanted.start - 1], ids[within(ids, wanted)], [wanted.stop]])
    return [range(fence[i] + 1, fence[i + 1]) for i in np.flatnonzero(np.diff(fence) > 1)]


def share(count: int, part: str | None) -> range:
    """The ids of part `K/N`, with K from 1."""
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", part or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= count:
        raise InputError(f"A part is K/N with 1 ≤ K ≤ N ≤ {count}, such as 1/4; not '{part}'.")
    k, n = int(found[1]), int(found[2])
    return range(count * (k - 1) // n, count * k // n)


def complete(
    pool: WorkerPool, job: Job, unit: str, ids: range, checkpoint: Checkpoint, inherited: list[Results]
) -> Results:
    """The results of all of `ids`. Those that `inherited` and the checkpoint lack are done now.

    `unit` names the group of the results that has an entry for each id, such as "replicas".
    """
    todo = gaps(ids_of(inherited + checkpoint.results, unit), ids)
    done = len(ids) - sum(map(len, todo))
    if done:
        log.info("Carrying on from %d of %d %s.", done, len(ids), unit)
    with progress(unit, done, len(ids)) as advance:

        def collect(finished: Finished | None) -> None:
            if finished:
                checkpoint.add(finished.results)
                advance(finished.items)
            checkpoint.save_if_due()

        pool.run(job, todo, collect)
        with deferred():  # after this a signal may end the process at once, so all must be saved
            checkpoint.save()
    joined = join(inherited + checkpoint.results, ids)
    return {group: arrays for group, arrays in joined.items() if arrays["id"].shape[0]}
