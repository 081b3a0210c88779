"""Whether work of two runs may be joined. An identity holds, as text, all that decides what item k of a job is."""

from collections.abc import Mapping

from cffmpi.ensemble.replicas import TrainedReplicas
from cffmpi.problem.problem import GRID_KEY

Identity = Mapping[str, str]
_MOST_TOLD = 8


def differences(old: Identity, new: Identity) -> str:
    """What changed from `old` to `new`, for a message. It is empty if they agree."""
    # The grid is known only once pilots have been trained.
    keys = [key for key in {**old, **new} if key != GRID_KEY or (key in old and key in new)]
    changed = [key for key in keys if old.get(key) != new.get(key)]
    # Digests follow from the keys that can be read, if any of those changed.
    changed = [key for key in changed if not new.get(key, "").startswith("digest")] or changed
    told = [f"{key} was {old.get(key, 'absent')} and is now {new.get(key, 'absent')}" for key in changed]
    return "; ".join(told[:_MOST_TOLD]) + f"; and {len(told) - _MOST_TOLD} more" * (len(told) > _MOST_TOLD)


def was_trained_otherwise(ensemble: TrainedReplicas) -> bool:
    """Whether it is from a release that trained in another way, so that its own card gives other replicas today."""
    return bool(differences(ensemble.identity, ensemble.fit.identity))
