"""The trainer's chain in float64 and in pieces, for predictions and for models that enter at the CFFs."""

import numpy as np

from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.kernels import forms, linear_map, network, residuals
from cffmpi.kernels.jit import entry_point
from cffmpi.kernels.lanes import advanced, registers
from cffmpi.kernels.workspace import allocate, load_lanes, store_lanes


def _dense(values: Floats) -> Floats:
    """One array type, so that each kernel is compiled once."""
    return np.require(values, np.float64, ["C", "W"])


def network_cffs(plan: network.Plan, linear: linear_map.LinearMap, count: int, parameters: Floats) -> Floats:
    """`count` CFFs for each replica, from float32 parameters [replica, parameter]."""
    cffs = np.empty((len(parameters), count))
    work = allocate(len(plan.memory) + plan.parameters + plan.outputs + count, np.float64)
    work[: len(plan.memory)] = plan.memory[:, None]
    _network_cffs(plan, linear, np.require(parameters, np.float32, ["C", "W"]), cffs, work)
    return cffs


@entry_point
def _network_cffs(
    plan: network.Plan, linear: linear_map.LinearMap, parameters: Floats, cffs: Floats, work: Floats
) -> None:
    memory, at_parameters = registers(work), len(plan.memory)
    outputs = advanced(memory, at_parameters + plan.parameters)
    at_cffs = at_parameters + plan.parameters + plan.outputs
    for first in range(0, len(parameters), work.shape[1]):
        load_lanes(work, at_parameters, parameters, first)
        network.forward(plan.steps, advanced(memory, at_parameters), memory, outputs)
        linear_map.apply(linear, outputs, advanced(memory, at_cffs))
        store_lanes(work, at_cffs, cffs, first)


def observe(table: forms.Forms, cffs: Floats) -> Floats:
    """[replica, row] from CFFs [replica, site × part]."""
    rows = np.empty((len(cffs), table.end - table.rows))
    work = allocate(table.end, np.float64)
    _observe(table, _dense(cffs), rows, work)
    return rows


@entry_point
def _observe(table: forms.Forms, cffs: Floats, rows: Floats, work: Floats) -> None:
    for first in range(0, len(cffs), work.shape[1]):
        load_lanes(work, 0, cffs, first)
        forms.forward(table, registers(work))
        store_lanes(work, table.rows, rows, first)


def shifted_residuals(
    shared: residuals.Correlations, predictions: Floats, t0: Floats, targets: Floats, judged: Bools
) -> tuple[Floats, Floats]:
    """Residuals [replica, row] and shifts [replica, source], from three arrays [replica, row] and the rows `judged`."""
    rows = predictions.shape[1]
    result, shifts = np.empty(predictions.shape), np.empty((len(predictions), shared.sources))
    work = allocate(3 * rows + residuals.scratch_size(shared), np.float64)
    inputs = _dense(predictions), _dense(t0), _dense(targets)
    _shifted_residuals(shared, inputs, np.tile(-judged.astype(np.int32), (2, 1)), result, shifts, work)
    return result, shifts


@entry_point
def _shifted_residuals(
    shared: residuals.Correlations,
    inputs: tuple[Floats, Floats, Floats],
    masks: Ints,
    result: Floats,
    shifts: Floats,
    work: Floats,
) -> None:
    memory, rows = registers(work), result.shape[1]
    for first in range(0, len(result), work.shape[1]):
        for i in range(3):
            load_lanes(work, i * rows, inputs[i], first)
        t0, targets = advanced(memory, rows), advanced(memory, 2 * rows)
        residuals.forward(shared, memory, t0, targets, masks, advanced(memory, 3 * rows))
        store_lanes(work, 0, result, first)
        store_lanes(work, 3 * rows, shifts, first)
