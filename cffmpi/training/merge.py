"""Join the parts of one fit."""

from collections.abc import Sequence
from os import PathLike

from cffmpi.cluster.launcher import thread_count
from cffmpi.ensemble import file
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.storage import join
from cffmpi.errors import InputError
from cffmpi.outputs import check_free, followed
from cffmpi.training.checkpoint import checkpointing, differences, progress
from cffmpi.training.run import gaps


def _listed(stretches: list[range]) -> str:
    names = [f"{r.start}-{r.stop - 1}" if len(r) > 1 else str(r.start) for r in stretches]
    return ", ".join(names[:50]) + f" and {len(names) - 50} more stretches" * (len(names) > 50)


def merge(
    parts: Sequence[str | PathLike[str]],
    output: str | PathLike[str],
    overwrite: bool = False,
    allow_missing: bool = False,
) -> Ensemble:
    """Each replica counts once. The veto and the statistics are those of the whole."""
    if not parts:
        raise InputError("There are no parts to merge.")
    ensembles, output = [file.load(part) for part in parts], followed(output)
    for part, ensemble in zip(parts, ensembles, strict=True):
        if changed := differences(ensembles[0].identity, ensemble.identity):
            raise InputError(f"{parts[0]} and {part} are parts of different fits: {changed}.")
    fit = max((ensemble.fit for ensemble in ensembles), key=lambda fit: fit.card.training.replicas)
    whole = Ensemble(fit, join([ensemble.work for ensemble in ensembles]))
    whole.identity = ensembles[0].identity
    if not allow_missing and (missing := gaps(whole.ids, range(fit.card.training.replicas))):
        raise InputError(
            f"Of {fit.card.training.replicas} replicas, these ids are missing: {_listed(missing)}. "
            "Run their parts, or pass --allow-missing."
        )
    with checkpointing(output) as checkpoint:
        check_free(output, overwrite)
        if not overwrite and progress(output):
            raise InputError(f"An unfinished run is aimed at {output}. Choose another output, or pass --overwrite.")
        file.write(whole, output, checkpoint.folder, thread_count(None))
        return file.load(output)
