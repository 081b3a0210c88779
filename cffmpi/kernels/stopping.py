"""Which epoch of a replica is kept, and when its training ends.

A replica has converged when the last two fifths of its epochs have gained less than `tolerance` times the anchors'
pull. That pull is about twice the number of directions that the data measure, and a loss of 1 in each of them is the
band's own width. So the tolerance bounds the share of the band's variance by which a replica was still moving.
Data in tension add to the pull without measuring more, and so it counts only up to a limit.
"""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.kernels.jit import inlined
from cffmpi.kernels.lanes import Lanes, Pointer, at_least, at_most, below, select

# A lane's record. The first few are what training returns; the losses are the best epoch's, but for the last χ².
HISTORY = ("best_epoch", "training_loss", "validation_loss", "best_loss", "epochs", "last_loss", "converged")
BEST_EPOCH, TRAINING, VALIDATION, BEST, EPOCH, LAST, CONVERGED = range(7)
NOW_TRAINING, NOW_VALIDATION, NOW_PENALTY, NOW_PULL, _LOWEST, _EARLIER, _EARLIEST, _NEXT_CHECK, RECORD_SIZE = range(
    7, 16
)
_WINDOW = 1.3  # from one check to the next, the epoch grows by this factor
_LARGEST_PULL = 500.0


class StoppingRule(NamedTuple):
    """The card's keys of the same names, and the epoch from which to count."""

    max_epochs: int
    patience: int  # 0 never runs out
    validate: bool  # judge an epoch by the validation loss, or else by the whole training loss
    tolerance: float = 0.0  # 0 never converges
    first_epoch: int = 0


@inlined
def start(rule: StoppingRule, work: Floats, record: int, lane: int) -> None:
    """Begin a lane's record, which starts at the register `record`."""
    work[record + EPOCH, lane] = work[record + BEST_EPOCH, lane] = rule.first_epoch
    work[record + CONVERGED, lane] = work[record + _NEXT_CHECK, lane] = 0
    for field in (TRAINING, VALIDATION, BEST, _LOWEST, _EARLIER, _EARLIEST):
        work[record + field, lane] = np.inf


@inlined
def note(record: Pointer, moved: int, training: Lanes, validation: Lanes, penalty: Lanes, pull: Lanes) -> None:
    """The terms of the loss, in the lanes that have `moved` to the point just evaluated."""
    for field, now in (
        (NOW_TRAINING, training),
        (NOW_VALIDATION, validation),
        (NOW_PENALTY, penalty),
        (NOW_PULL, pull),
    ):
        record[field] = select(moved, now, record[field])


@inlined
def improved(rule: StoppingRule, record: Pointer) -> int:
    """The lanes that are to keep their present parameters as the best."""
    trained, validated, penalty, epoch = (
        record[NOW_TRAINING],
        record[NOW_VALIDATION],
        record[NOW_PENALTY],
        record[EPOCH],
    )
    loss = penalty + (validated if rule.validate else trained + record[NOW_PULL])
    lanes = below(loss, record[BEST])
    if not rule.validate and not rule.patience and not rule.tolerance:
        # Only late epochs compete: an early overshoot would win by inflating the normalisation errors.
        lanes &= ~below(epoch + 1.0, 0.9 * rule.max_epochs)
    record[LAST] = trained + penalty + loss * 0.0  # not finite if any term is not
    for best, now in ((BEST_EPOCH, epoch), (TRAINING, trained + penalty), (VALIDATION, validated), (BEST, loss)):
        record[best] = select(lanes, now, record[best])
    return lanes


@inlined
def _converged(rule: StoppingRule, record: Pointer, may_check: bool) -> int:
    loss = record[NOW_TRAINING] + record[NOW_PENALTY] + record[NOW_PULL]
    lowest = record[_LOWEST] = select(below(loss, record[_LOWEST]), loss, record[_LOWEST])
    due = ~below(record[EPOCH], record[_NEXT_CHECK]) if may_check else 0
    if not due:
        return 0
    allowed = at_most(at_least(record[NOW_PULL], 1.0), _LARGEST_PULL) * rule.tolerance
    gain = record[_EARLIEST] - lowest
    converged = due & below(gain, allowed) & below(0.0 - gain, allowed)
    record[_EARLIEST] = select(due, record[_EARLIER], record[_EARLIEST])
    record[_EARLIER], record[_LOWEST] = select(due, lowest, record[_EARLIER]), select(due, np.inf, lowest)
    record[_NEXT_CHECK] = select(due, at_least(record[EPOCH] * _WINDOW, 40.0), record[_NEXT_CHECK])
    if not rule.validate and not rule.patience:  # only the latest epochs compete, as above
        record[BEST] = select(due & ~converged & below(record[EPOCH], rule.max_epochs), np.inf, record[BEST])
    return converged


@inlined
def going_on(rule: StoppingRule, record: Pointer, may_check: bool) -> int:
    """Count the epoch, and return the lanes that are to have another. Convergence is tested only if `may_check`."""
    epoch = record[EPOCH]
    finished = _converged(rule, record, may_check) if rule.tolerance else 0
    if rule.patience:
        finished |= ~below(epoch - record[BEST_EPOCH], rule.patience)
    sound = below(record[LAST], np.inf)
    going = sound & below(epoch, rule.max_epochs) & ~finished
    record[CONVERGED], record[EPOCH] = select(finished & sound, 1.0, epoch * 0.0), select(going, epoch + 1.0, epoch)
    return going
