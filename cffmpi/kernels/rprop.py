"""iRprop⁻ (Igel and Hüsken, Neurocomputing 50 (2003) 105), and the pull of weights towards their anchors."""

from typing import NamedTuple

from cffmpi.arrays import Floats
from cffmpi.kernels.jit import inlined
from cffmpi.kernels.lanes import Lanes, Pointer, at_least, at_most, below, filled, fma, scalars, select

GROWTH, SHRINKAGE = 1.2, 0.5
SMALLEST_STEP, LARGEST_STEP = 1e-6, 5.0


class Rules(NamedTuple):
    """For each parameter that is trained. Any further ones stay at their anchors."""

    start_factor: Floats  # a parameter starts at its anchor times this
    first_step: Floats
    lower: Floats
    upper: Floats
    stiffness: Floats  # the loss gains stiffness × (parameter − its anchor)²; empty for none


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


@inlined
def update(
    rules: Rules, parameters: Pointer, gradient: Pointer, moves: Pointer, steps: Pointer, best: Pointer, keep: int
) -> None:
    """Take one step, after saving the parameters to `best` in the lanes of `keep`.

    `moves` holds the direction of each parameter's last step: ±1, or 0 after a change of sign.
    """
    for i in range(len(rules.first_step)):
        slope, step, value = gradient[i], steps[i], parameters[i]
        best[i] = select(keep, value, best[i])
        trend = slope * moves[i]
        onward, reversed_ = below(trend, 0.0), below(0.0, trend)
        step = select(onward, at_most(step * GROWTH, LARGEST_STEP), step)
        step = steps[i] = select(reversed_, at_least(step * SHRINKAGE, SMALLEST_STEP), step)
        downhill = select(below(slope, 0.0), 1.0, select(below(0.0, slope), -1.0, filled(steps, 0.0)))
        move = moves[i] = select(reversed_, 0.0, downhill)
        parameters[i] = at_most(at_least(fma(move, step, value), scalars(rules.lower)[i]), scalars(rules.upper)[i])
