"""Pack networks, a linear map and rows into the arrays of the trainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cffmpi import limits
from cffmpi.errors import InputError
from cffmpi.kernels import forms, linear_map, network, rprop, trainer
from cffmpi.problem.training_rows import TrainingRows


def assemble(
    rows: TrainingRows,
    networks: Sequence[network.Network],
    linear: linear_map.Description,
    rules: rprop.Rules,
    dtype: DTypeLike = np.float32,
) -> trainer.Chain:
    if (size := sum(len(net.inputs) * sum(net.widths) for net in networks)) > limits.ACTIVATIONS:
        raise InputError(f"Neurons times kinematic points make {size}, and the limit is {limits.ACTIVATIONS}.")
    plan, selection = network.plan(networks, gradients=True), linear.selection()
    description = rows.description.substituted(plan.outputs, *selection) if selection else rows.description
    maps = linear_map.pack(linear), linear_map.pack(linear.transposed(plan.outputs))
    observables = forms.pack(description), forms.pack_reverse(description)
    return _cast(trainer.Chain(plan, not selection, *maps, *observables, rows.shared, rules), dtype)


def _cast(piece: Any, dtype: DTypeLike) -> Any:
    if isinstance(piece, tuple):
        return type(piece)(*(_cast(field, dtype) for field in piece))
    return piece.astype(dtype) if isinstance(piece, np.ndarray) and piece.dtype.kind == "f" else piece
