"""Join the parts of one fit."""

from collections.abc import Sequence
from os import PathLike

from cffmpi.cluster.launcher import thread_count
from cffmpi.ensemble import file
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.storage import join
from cffmpi.errors import InputError
from cffmpi.outputs import claim, followed
from cffmpi.training.checkpoint import check_resumable, checkpointing
from cffmpi.training.identity import differences, was_trained_otherwise
from cffmpi.training.run import gaps


def _listed(stretches: list[range]) -> str:
    names = [f"{r.start}-{r.stop - 1}" if len(r) > 1 else str(r.start) for r in stretches]
    return ", ".join(names[:50]) + f" and {len(names) - 50} more stretches" * (len(names) > 50)


def _joined(parts: Sequence[str | PathLike[str]], allow_missing: bool) -> Ensemble:
    if not parts:
        raise InputError("There are no parts to merge.")
    ensembles = [file.load(part) for part in parts]
    for part, ensemble in zip(parts, ensembles, strict=True):
        if changed := differences(ensembles[0].identity, ensemble.identity):
            if was_trained_otherwise(ensembles[0]) != was_trained_otherwise(ensemble):
                changed = "they are from releases of cffmpi that train in different ways. Train all parts with one"
            raise InputError(f"{parts[0]} and {part} are parts of different fits: {changed}.")
    fit = max((ensemble.fit for ensemble in ensembles), key=lambda fit: fit.card.training.replicas)
    whole = Ensemble(fit, join([ensemble.work for ensemble in ensembles]))
    whole.identity = ensembles[0].identity
    if not allow_missing and (missing := gaps(whole.ids, range(fit.card.training.replicas))):
        raise InputError(
            f"Of {fit.card.training.replicas} replicas, these ids are missing: {_listed(missing)}. "
            "Run their parts, or pass --allow-missing."
        )
    return whole


def merge(
    parts: Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    overwrite: bool = False,
    allow_missing: bool = False,
) -> Ensemble:
    """Join the parts of one fit. Each replica counts once, and the veto and the statistics are those of the whole.

    Parameters
    ----------
    parts
        Ensemble files that agree in card, data and seed. They are left in place.
    output
        The ensemble file to write. It cannot be one of the parts.
    overwrite
        Whether to replace an existing output, and to discard an unfinished run of another fit that is aimed at it.
    allow_missing
        Merge even if the parts lack some of the card's replicas.

    Examples
    --------
    >>> for k in (1, 2):
    ...     _ = cffmpi.train("paper2011", f"half{k}.h5", replicas=32, part=f"{k}/2")
    >>> len(cffmpi.merge(["half1.h5", "half2.h5"], "whole.h5").ids)
    32
    """
    with claim(output, overwrite=overwrite), checkpointing(path := followed(output)) as checkpoint:
        whole = _joined(parts, allow_missing)
        if not overwrite:
            check_resumable(path, whole.identity)
        file.write(whole, path, thread_count(None))
        merged = file.read(path)
        checkpoint.resume(whole.identity, "replicas", len(whole.ids), [], overwrite)
        checkpoint.finish(merged.ids)
        return merged
