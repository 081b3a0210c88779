"""The trainer: networks → linear map → forms → residuals and back, with a replica in each lane."""

from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.kernels import forms, linear_map, network, residuals, rprop
from cffmpi.kernels.jit import entry_point, inlined
from cffmpi.kernels.lanes import advanced, below, registers, select
from cffmpi.kernels.workspace import allocate, load_lane, store_lane

IGNORED, TRAINING, VALIDATION = range(3)  # a row's role in a replica


class Chain(NamedTuple):
    plan: network.Plan
    mapped: bool  # if not, the forms read the networks' outputs as they are, and the maps are not used
    linear: linear_map.LinearMap
    transposed: linear_map.LinearMap
    forms: forms.Forms
    reverse: forms.Reverse
    shared: residuals.Correlations
    rules: rprop.Rules


class Schedule(NamedTuple):
    max_epochs: int
    patience: int  # 0 runs every epoch
    validate: bool  # keep the best epoch by the validation loss, or else by the training loss


class Replicas(NamedTuple):
    anchors: Floats  # [replica, parameter]
    targets: Floats  # [replica, row]
    roles: Ints  # [replica, row]


class Trained(NamedTuple):
    parameters: Floats
    history: Floats  # [replica, the fields of HISTORY]
    curves: Floats  # [the first few replicas, epoch, training or validation]

    @property
    def finite(self) -> Bools:
        """False for a replica whose loss turned non-finite, even if an earlier epoch was sound."""
        return np.isfinite(self.history[:, _LAST])


HISTORY = ("best_epoch", "training_loss", "validation_loss", "best_loss", "epochs", "last_loss")
_BEST_EPOCH, _TRAINING, _VALIDATION, _BEST, _EPOCH, _LAST, _NOW_TRAINING, _NOW_VALIDATION = range(8)


class _Layout(NamedTuple):
    """Where things start in the workspace, after the networks' memory."""

    parameters: int
    gradient: int
    anchors: int
    moves: int
    steps: int
    best: int
    outputs: int
    output_deltas: int
    forms: int
    targets: int
    shared: int
    state: int
    end: int


def train(chain: Chain, schedule: Schedule, replicas: Replicas, stop: Bools | None = None, curves: int = 0) -> Trained:
    """Train the replicas, in the precision of `chain`. Another thread may set `stop[0]` to give up."""
    stop = np.zeros(1, bool) if stop is None else stop
    dtype, count, rows = chain.plan.memory.dtype, *replicas.targets.shape
    sizes = [len(chain.plan.memory), *[chain.plan.parameters] * 6, *[chain.plan.outputs * chain.mapped] * 2]
    sizes += [chain.reverse.end, rows, residuals.scratch_size(chain.shared), 8]
    layout = _Layout(*np.cumsum(sizes).tolist())
    if not chain.mapped:  # the outputs take no room of their own: they are the forms' CFFs
        layout = layout._replace(output_deltas=layout.forms + chain.forms.end)
    work = allocate(layout.end, dtype)
    work[: layout.parameters] = chain.plan.memory[:, None]
    trained = Trained(
        np.empty((count, chain.plan.parameters), dtype),
        np.empty((count, len(HISTORY)), dtype),
        np.full((curves, schedule.max_epochs + 1, 2), np.nan, dtype),
    )
    replicas = Replicas(replicas.anchors.astype(dtype), replicas.targets.astype(dtype), replicas.roles)
    masks, owners = np.zeros((2, rows), np.int32), np.full(work.shape[1], -1)
    _train(chain, schedule, replicas, trained, layout, work, masks, owners, stop)
    if stop[0]:
        raise CancelledError
    return trained


@inlined
def _admit(chain: Chain, replicas: Replicas, replica: int, lane: int, at: _Layout, work: Floats, masks: Ints) -> None:
    for start in (at.parameters, at.anchors, at.best):
        load_lane(work, start, lane, replicas.anchors, replica)
    load_lane(work, at.targets, lane, replicas.targets, replica)
    for i in range(len(chain.rules.first_step)):
        work[at.parameters + i, lane] *= chain.rules.start_factor[i]
        work[at.moves + i, lane] = 0
        work[at.steps + i, lane] = chain.rules.first_step[i]
    for row in range(replicas.roles.shape[1]):
        role, others = replicas.roles[replica, row], ~(1 << lane)
        masks[0, row] = masks[0, row] & others | (role == TRAINING) << lane
        masks[1, row] = masks[1, row] & others | (role == VALIDATION) << lane
    work[at.state + _EPOCH, lane] = work[at.state + _BEST_EPOCH, lane] = 0
    for field in (_TRAINING, _VALIDATION, _BEST):
        work[at.state + field, lane] = np.inf


@inlined
def _epoch(chain: Chain, schedule: Schedule, at: _Layout, work: Floats, masks: Ints) -> int:
    """Evaluate, keep the best, and step. Returns the lanes that go on."""
    memory = registers(work)
    parameters, gradient = advanced(memory, at.parameters), advanced(memory, at.gradient)
    outputs, output_deltas = advanced(memory, at.outputs), advanced(memory, at.output_deltas)
    cffs, rows = advanced(memory, at.forms), advanced(memory, at.forms + chain.forms.rows)
    shared, state, plan = advanced(memory, at.shared), advanced(memory, at.state), chain.plan

    network.forward(plan.steps, parameters, memory, outputs)
    if chain.mapped:
        linear_map.apply(chain.linear, outputs, cffs)
    forms.forward(chain.forms, cffs)
    targets = advanced(memory, at.targets)
    trained, validated, penalty = residuals.forward(chain.shared, rows, rows, targets, masks, shared)
    residuals.backward(chain.shared, rows, shared)
    forms.backward(chain.forms, chain.reverse, cffs)
    if chain.mapped:
        linear_map.apply(chain.transposed, advanced(cffs, chain.forms.end), output_deltas)
    pull = rprop.start_gradient(chain.rules, parameters, advanced(memory, at.anchors), gradient, plan.parameters)
    network.backward(plan.steps, parameters, memory, outputs, output_deltas, gradient)

    loss = penalty + (validated if schedule.validate else trained + pull)
    improved, epoch = below(loss, state[_BEST]), state[_EPOCH]
    if not schedule.validate and not schedule.patience:
        # Only late epochs compete: an early overshoot would win by inflating the normalisation errors.
        improved &= ~below(epoch + 1.0, 0.9 * schedule.max_epochs)
    state[_NOW_TRAINING], state[_NOW_VALIDATION] = trained + penalty, validated
    state[_LAST] = trained + loss
    for best, now in ((_BEST_EPOCH, epoch), (_TRAINING, trained + penalty), (_VALIDATION, validated), (_BEST, loss)):
        state[best] = select(improved, now, state[best])
    moves, steps = advanced(memory, at.moves), advanced(memory, at.steps)
    rprop.update(chain.rules, parameters, gradient, moves, steps, advanced(memory, at.best), improved)

    going = below(state[_LAST], np.inf) & below(epoch, schedule.max_epochs)
    if schedule.patience:
        going &= below(epoch - state[_BEST_EPOCH], schedule.patience)
    state[_EPOCH] = select(going, epoch + 1.0, epoch)
    return going


@entry_point
def _train(
    chain: Chain,
    schedule: Schedule,
    replicas: Replicas,
    trained: Trained,
    at: _Layout,
    work: Floats,
    masks: Ints,
    owners: Array,
    stop: Bools,
) -> None:
    """A lane takes the next replica as soon as its own is finished."""
    lanes, admitted = len(owners), 0
    busy = recorded = going = 0
    while not stop[0]:
        if busy & ~going or not busy:
            for lane in range(lanes):
                if (busy & going) >> lane & 1:
                    continue
                if busy >> lane & 1:
                    store_lane(work, at.best, lane, trained.parameters, owners[lane])
                    store_lane(work, at.state, lane, trained.history, owners[lane])
                    busy &= ~(1 << lane)
                    recorded &= ~(1 << lane)
                if admitted < len(replicas.anchors):
                    _admit(chain, replicas, admitted, lane, at, work, masks)
                    owners[lane] = admitted
                    busy |= 1 << lane
                    recorded |= (admitted < len(trained.curves)) << lane
                    admitted += 1
            if not busy:
                return
        going = _epoch(chain, schedule, at, work, masks)
        if recorded:
            for lane in range(lanes):
                if recorded >> lane & 1:
                    epoch = int(work[at.state + _EPOCH, lane]) - (going >> lane & 1)
                    trained.curves[owners[lane], epoch, 0] = work[at.state + _NOW_TRAINING, lane]
                    trained.curves[owners[lane], epoch, 1] = work[at.state + _NOW_VALIDATION, lane]
