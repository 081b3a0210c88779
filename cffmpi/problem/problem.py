"""A fit compiled into the kernels' arrays, ready to train any of its replicas."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cffmpi.arrays import Bools, Floats, Ints
from cffmpi.errors import CffmpiError, InputError
from cffmpi.kernels.objective import Replicas
from cffmpi.kernels.trainer import Trained
from cffmpi.physics.cffs import generous_size
from cffmpi.problem.compiled_rows import CompiledRows
from cffmpi.problem.fit import FitSetup
from cffmpi.problem.merged_sites import training_operator
from cffmpi.problem.minimiser import Minimiser
from cffmpi.problem.parametrisation import Operator
from cffmpi.problem.training_rows import TrainingRows

GRID_ERROR = 0.02  # the rms error that a coarse operator may cause in training, in units of the data's errors
GRID_KEY = "the training grid"
PILOTS = 16
CURVES = 8  # replicas whose learning curves are kept


def _refuse_unconstrained(fit: FitSetup, rows: CompiledRows) -> None:
    """Double each quantity in turn, and see whether any row notices."""
    asked, count = rows.asked, len(rows.asked.names)
    size = np.nan_to_num(generous_size(asked.at.xB, asked.at.t), nan=1.0) * np.cos(asked.which)
    values = rows.values((1 + np.eye(count + 1, count)[:, asked.which]) * size)
    if not (np.abs(values[:-1] - values[-1]) > 1e-9).any():
        raise InputError(f"No row of the data depends on {', '.join(fit.parametrisation.parts)}. Change `model.cffs`.")


def check_trainable(fit: FitSetup) -> None:
    """Refuse what training would refuse, without training anything."""
    Problem(fit)


class Pilots(NamedTuple):
    """What the first few replicas show of a fit."""

    accuracy: float  # of the coarsest operator that will do; 0 if that one is exact
    grid_error: float  # the rms by which it moves their rows, in units of the errors
    minimiser: Minimiser
    trained: Trained | None  # if they had to be


class Problem:
    """Building it trains nothing. `pilots` may, so call `prepare` before threads or ranks share it."""

    def __init__(self, fit: FitSetup, dtype: DTypeLike = np.float32, ignores_rows: bool = False) -> None:
        """With `ignores_rows`, the caller may change the roles of the replicas' rows."""
        self.fit, self.dtype = fit, dtype
        self.rows = fit.data.compiled(fit.parametrisation.parts, fit.card.model.form_factors)
        _refuse_unconstrained(fit, self.rows)
        self.training_rows = TrainingRows(fit.data, self.rows, all_trained=not (ignores_rows or fit.validation_rows))
        self.exact = fit.parametrisation.operator(self.rows.asked).evaluator()

    @cached_property
    def pilots(self) -> Pilots:
        """A trained network is rougher than any model, so it takes trained ones to choose the operator's accuracy."""
        trained, error = None, np.nan
        for accuracy in self.fit.parametrisation.accuracies:
            operator = training_operator(self.fit.parametrisation, self.rows, accuracy)
            if (
                trained
                and accuracy > self.fit.parametrisation.accuracies[-1]
                and self._error(operator, trained) > 2 * GRID_ERROR
            ):
                continue  # it would be no better for pilots of its own
            minimiser = Minimiser(self.fit, operator, self.training_rows, self.dtype)
            if operator.is_exact:
                return Pilots(0.0, 0.0, minimiser, None)
            trained = minimiser(self.replicas(np.arange(PILOTS)), curves=CURVES)
            if not trained.finite.any():
                raise CffmpiError("Every pilot replica turned non-finite. Check the data's errors and the card.")
            if (error := self._error(operator, trained)) <= GRID_ERROR:  # and so not NaN
                return Pilots(accuracy, error, minimiser, trained)
        raise InputError(
            f"Even the finest grid moves the predictions by {error:.2g} of the data's errors, and {GRID_ERROR} is "
            "allowed. Narrow the ranges of the powers in [model], or lower `model.roughness`."
        )

    def _error(self, operator: Operator, trained: Trained) -> float:
        found = trained.parameters[trained.finite]
        with np.errstate(all="ignore"):
            moved = self.rows.values(operator.evaluator()(found)) - self.rows.values(self.exact(found))
            return float(np.sqrt(np.mean(moved**2)))

    def prepare(self) -> dict[str, str]:
        """Train the pilots, if any are needed. Returns the fit's identity, with what they decided."""
        accuracy = self.pilots.accuracy
        return self.fit.identity | ({GRID_KEY: f"of accuracy {accuracy:g}"} if accuracy else {})

    def replicas(self, ids: Ints, targets: Floats | None = None) -> Replicas:
        """Their anchors, splits and `targets`, which are their own pseudo-data unless given."""
        targets = self.fit.pseudo_data(ids) if targets is None else targets
        return self.training_rows.replicas(self.fit.anchors(ids), targets, self.fit.roles(ids))

    def train(self, replicas: Replicas, stop: Bools | None = None, curves: int = 0) -> Trained:
        """Another thread may set `stop[0]` to give up. The first `curves` replicas record their losses."""
        return self.pilots.minimiser(replicas, stop, curves)

    def predict(self, parameters: Floats) -> Floats:
        """[replica, row], in float64 and with the exact operator."""
        return self.rows.values(self.exact(parameters)) * self.fit.data.errors
