"""A fit's objective, with the optimiser and the stopping rule that its card asks for."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cffmpi import limits
from cffmpi.arrays import Bools, Floats
from cffmpi.errors import InputError
from cffmpi.kernels import lbfgs, objective, preconditioner, rprop, trainer
from cffmpi.kernels.objective import Replicas
from cffmpi.kernels.stopping import StoppingRule
from cffmpi.problem import draws
from cffmpi.problem.fit import FitSetup
from cffmpi.problem.parametrisation import Operator
from cffmpi.problem.training_rows import TrainingRows

FIRST_STEP = 0.1  # of a parameter's prior spread
OPENING_EPOCHS = 50
# An extreme power starts a CFF at HERA ten times too large or small, from where it may end with the wrong sign.
_POWERS_START = 0.1
_PAIRS = 4, 64
_LOGISTIC_SPREAD = np.pi / np.sqrt(3)  # of z, if the power is uniform in its range


def _cast(value: Any, dtype: DTypeLike) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_cast(field, dtype) for field in value))
    return value.astype(dtype) if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value


class Minimiser:
    """Call it with replicas, to train them.

    The optimisers see no bounds: a trained power is its range's lowest end plus its width times logistic(z), and they
    move z. `free` and `bounded` convert between the two.
    """

    def __init__(
        self,
        fit: FitSetup,
        operator: Operator,
        rows: TrainingRows,
        dtype: DTypeLike = np.float32,
        first_step: float = FIRST_STEP,
        opens_to_the_end: bool = False,
    ) -> None:
        """`first_step` is Rprop's, in units of each parameter's prior spread.

        With `opens_to_the_end`, Rprop runs until it has converged, and L-BFGS only polishes. That suits many separate
        problems in one, which would all wait for the worst in a common line search.
        """
        if (size := sum(len(net.inputs) * sum(net.widths) for net in operator.networks)) > limits.ACTIVATIONS:
            raise InputError(f"Neurons times kinematic points make {size}, and the limit is {limits.ACTIVATIONS}.")
        self.prior, training, self._opens_to_the_end = fit.prior, fit.card.training, opens_to_the_end
        self._ranges = np.column_stack([self.prior.lowest, self.prior.highest - self.prior.lowest])
        self._ranges = self._ranges if fit.fits_powers else self._ranges[:0]
        spread = np.concatenate([self.prior.spread, np.full(len(self._ranges), _LOGISTIC_SPREAD)])
        stiffness = training.anchor / spread**2 if training.anchor else np.zeros(0)
        self.objective = _cast(
            objective.assemble(operator.networks, operator.product, rows.tables, rows.shared, stiffness, self._ranges),
            dtype,
        )
        lots = draws.uniform(0, draws.Stream.PROBE, np.arange(1), int(rows.tables.row.max()) + 1)[0]
        curvature = preconditioner.plan(self.objective, spread, np.sign(lots - 0.5))
        # A pair of L-BFGS's history must be read twice at each step, so a cheap objective gets few.
        pairs = int(np.clip(size / len(spread), *_PAIRS))
        both = rprop.Rprop(first_step * spread), lbfgs.Lbfgs(pairs, curvature)
        self.optimisers = _cast(trainer.Optimisers(training.optimizer == "lbfgs", *both), dtype)
        self.rule = StoppingRule(
            training.max_epochs, training.patience, fit.validation_rows > 0, float(training.tolerance)
        )

    def free(self, parameters: Floats) -> Floats:
        """Parameters [replica, parameter] as the optimisers see them."""
        if not len(self._ranges):
            return parameters
        weights, powers = np.split(parameters, [len(self.prior.spread)], axis=1)
        lowest, width = self._ranges.T
        share = np.divide(powers - lowest, width, out=np.full(powers.shape, 0.5), where=width > 0).clip(1e-6, 1 - 1e-6)
        return np.hstack([weights, np.log(share / (1 - share))])

    def bounded(self, parameters: Floats) -> Floats:
        """The inverse of `free`, in place."""
        if count := len(self._ranges):
            share = 0.5 + 0.5 * np.tanh(parameters[:, -count:].astype(float) / 2)
            parameters[:, -count:] = self._ranges[:, 0] + self._ranges[:, 1] * share
        return parameters

    def starts(self, anchors: Floats, anew: bool = False) -> Floats:
        """Where replicas with these anchors start, or start again."""
        starts, (mean, spread, factor, *_) = anchors.copy(), self.prior
        away = anchors[:, : len(mean)] - mean
        if anew:  # a replica's own normal numbers, in another order, are as good as new ones
            away = away + 0.5 * spread * np.roll(away / spread, 7, axis=1)
        starts[:, : len(mean)] = mean + factor * away
        if len(self._ranges) and len(self.objective.stiffness):  # the anchors pull them back out
            middles = self._ranges @ [1, 0.5]
            starts[:, len(mean) :] = middles + _POWERS_START * (starts[:, len(mean) :] - middles)
        return starts

    def __call__(
        self, replicas: Replicas, stop: Bools | None = None, curves: int = 0, starts: Floats | None = None
    ) -> trainer.Trained:
        """As `trainer.train`. Rprop begins every fit, since it copes with a start that is far off."""
        starts = self.free(self.starts(replicas.anchors) if starts is None else starts)
        replicas, rule = replicas._replace(anchors=self.free(replicas.anchors)), self.rule
        opening = self.optimisers._replace(uses_lbfgs=False)
        if not self.optimisers.uses_lbfgs or rule.max_epochs <= OPENING_EPOCHS:
            trained = trainer.train(self.objective, opening, rule, replicas, starts, stop, curves)
        else:
            first = rule if self._opens_to_the_end else StoppingRule(OPENING_EPOCHS - 1, 0, rule.validate)
            opened = trainer.train(self.objective, opening, first, replicas, starts, stop, curves)
            rest = rule._replace(first_epoch=OPENING_EPOCHS)
            trained = trainer.train(self.objective, self.optimisers, rest, replicas, opened.parameters, stop, curves)
            trained.curves[:, :OPENING_EPOCHS] = opened.curves[:, :OPENING_EPOCHS]
        self.bounded(trained.parameters)
        return trained
