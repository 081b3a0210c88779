"""iRprop⁻ (Igel and Hüsken, Neurocomputing 50 (2003) 105), and the pull of weights towards their anchors."""

from typing import NamedTuple

from cffmpi.arrays import Floats
from cffmpi.kernels.jit import called, inlined
from cffmpi.kernels.lanes import (
    Lanes,
    Pointer,
    advanced,
    at_least,
    at_most,
    below,
    filled,
    fma,
    scalars,
    select,
    unequal,
    with_sign,
)

GROWTH, SHRINKAGE = 1.2, 0.5
SMALLEST_STEP, LARGEST_STEP = 1e-6, 5.0


class Rules(NamedTuple):
    """For each parameter that is trained. Any further ones stay at their anchors."""

    start_factor: Floats  # a parameter starts at its anchor times this
    first_step: Floats
    stiffness: Floats  # the loss gains stiffness × (parameter − its anchor)²; empty for none
    bounds: Floats  # [parameter, lowest or highest], of the last few only


@inlined
def start_gradient(rules: Rules, parameters: Pointer, anchors: Pointer, gradient: Pointer, count: int) -> Lanes:
    """Set `gradient` to that of half the anchors' loss, and return that loss."""
    loss = filled(gradient, 0.0)
    for i in range(len(rules.stiffness)):
        distance = parameters[i] - anchors[i]
        pull = gradient[i] = distance * scalars(rules.stiffness)[i]
        loss = loss + pull * distance
    for i in range(len(rules.stiffness), count):
        gradient[i] = filled(gradient, 0.0)
    return loss


@called
def update(
    rules: Rules, parameters: Pointer, gradient: Pointer, moves: Pointer, steps: Pointer, best: Pointer, keep: int
) -> None:
    """Take one step, after saving the parameters to `best` in the lanes of `keep`.

    `moves` holds the direction of each parameter's last step: ±1, or 0 after a change of sign.
    """
    count, bounded = len(rules.first_step), len(rules.bounds)
    for i in range(count if keep else 0):
        best[i] = select(keep, parameters[i], best[i])
    for i in range(count):
        slope = gradient[i]
        trend = slope * moves[i]
        reversed_ = below(0.0, trend)
        factor = select(reversed_, SHRINKAGE, select(below(trend, 0.0), GROWTH, filled(steps, 1.0)))
        step = steps[i] = at_most(at_least(steps[i] * factor, SMALLEST_STEP), LARGEST_STEP)
        move = moves[i] = select(reversed_, 0.0, select(unequal(slope, 0.0), with_sign(1.0, 0.0 - slope), 0.0))
        parameters[i] = fma(move, step, parameters[i])
    last = advanced(parameters, count - bounded)
    for i in range(bounded):
        last[i] = at_most(at_least(last[i], rules.bounds[i, 0]), rules.bounds[i, 1])
