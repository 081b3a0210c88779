"""Fit a parametric model by least squares, on the same compiled observables as the networks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from iminuit import Minuit

from cffmpi.arrays import Floats
from cffmpi.errors import CffmpiError, InputError
from cffmpi.models import hessian
from cffmpi.models.model import Model
from cffmpi.models.widths import interval_width
from cffmpi.physics.form_factors import FormFactors
from cffmpi.problem.data import Data, Score
from cffmpi.problem.draws import Stream


class LeastSquares:
    """χ² of a model on `data`, as a function of a vector of its `free` parameters."""

    def __init__(self, model: Model, data: Data, free: Sequence[str], form_factors: FormFactors) -> None:
        for name in (name for name in free if free.count(name) > 1):
            raise InputError(f"The parameter {name} is named twice.")
        if not 0 < len(free) <= len(data.values):
            raise InputError(f"{model.name} has {len(free)} free parameters, for {len(data.values)} rows of data.")
        model.with_parameters(dict.fromkeys(free, 0.0)).check_table(data.table)
        self.model, self.data, self.free, self.form_factors = model, data, list(free), form_factors
        self.limits = np.array([model.limits.get(name, (-np.inf, np.inf)) for name in free], float)
        self._rows = data.compiled(model.parts, form_factors)
        self._cffs = model.evaluator(self._rows.asked)

    def named(self, values: Floats) -> dict[str, float]:
        """A vector over the free parameters, by name."""
        return dict(zip(self.free, map(float, values), strict=True))

    def predict(self, values: Floats) -> Floats:
        """Each row's observable in its own unit, shape (rows,), for these values of the free parameters."""
        with np.errstate(all="ignore"):  # Minuit tries wild values, and turns back from a NaN
            cffs = self._cffs({**self.model.parameters, **self.named(values)})
            return self._rows.values(cffs[None]) * self.data.errors

    def score(self, values: Floats, t0: Floats | None, targets: Floats | None = None) -> Score:
        """χ² and pulls against `targets`, or the data. Normalisation errors scale with the prediction `t0`."""
        return self.data.score(self.predict(values), targets, t0)

    def minimise(self, start: Floats, targets: Floats | None = None) -> Minuit:
        """Run Minuit from `start`, on `targets` of shape (rows,) or on the data.

        Normalisation errors scale with the last round's prediction, until that stays put.
        """
        for _ in range(20):
            t0 = self.predict(start)
            minuit = Minuit(lambda values, t0=t0: self.score(values, t0, targets).chi2[0], start, name=self.free)
            minuit.limits, minuit.errordef, minuit.tol = self.limits.tolist(), Minuit.LEAST_SQUARES, 1e-3
            minuit.migrad()
            settled = (np.abs(minuit.values - start) <= 0.01 * np.array(minuit.errors)).all()
            start = np.array(minuit.values)
            if settled or not any(dataset.normalizations for dataset in self.data.datasets):
                break
        return minuit


@dataclass(frozen=True)
class ModelFit:
    """A model at its least χ², with errors from the Hessian. `fit_model` makes one.

    Attributes
    ----------
    best : ndarray, shape (n,)
        The n free parameters at the minimum, in the order of `parameters`.
    covariance : ndarray, shape (n, n), or None
        Their covariance for Δχ² = 1; None if the fit did not converge.
    failure : str
        Why it did not.

    Examples
    --------
    >>> fit = cffmpi.fit_model("hermes", "kms11", free=["r_val", "C"])
    >>> fit.converged, list(fit.errors)
    (True, ['r_val', 'C'])
    >>> value, error = fit.band(lambda model: model.cffs(xB=[0.1, 0.2], t=-0.2)["ImH"])
    >>> value.shape, error.shape
    ((2,), (2,))
    """

    problem: LeastSquares
    best: Floats
    covariance: Floats | None  # at T = 1; None if the fit did not converge
    failure: str = ""

    @property
    def converged(self) -> bool:
        """Whether a true minimum was found inside the limits. Without one there are no errors."""
        return self.covariance is not None

    @property
    def parameters(self) -> dict[str, float]:
        """The free parameters' best values, by name."""
        return self.problem.named(self.best)

    @property
    def model(self) -> Model:
        """The `Model` at the best values."""
        return self._at(self.best[None])

    def _at(self, points: Floats) -> Model:
        model = self.problem.model.with_parameters(*map(self.problem.named, points))
        model.form_factors, model.name = self.problem.form_factors, f"{model.name} fit"
        return model

    @cached_property
    def _t0(self) -> Floats:
        return self.problem.predict(self.best)

    @property
    def chi2(self) -> float:
        """χ² at the minimum, with the penalty of any correlated shifts."""
        return float(self.problem.score(self.best, None).chi2[0])

    @property
    def dof(self) -> int:
        """The number of rows less the number of free parameters."""
        return len(self.problem.data.values) - len(self.best)

    @cached_property
    def axes(self) -> Floats:
        """The Hessian's eigenvectors as columns, each as long as adds 1 to χ², stiffest first."""
        if self.covariance is None:
            raise CffmpiError(f"The fit did not converge, so it has no errors: {self.failure}.")
        sizes, vectors = np.linalg.eigh(self.covariance)
        return vectors * np.sqrt(sizes)

    @property
    def errors(self) -> dict[str, float]:
        """Each free parameter's error for Δχ² = 1, by name."""
        return self.problem.named(np.linalg.norm(self.axes, axis=1))

    @cached_property
    def tolerance(self) -> float:
        """The T, with Δχ² = T², that the single data sets allow (hep-ph/0201195). No error uses it unasked."""
        points = np.array([len(dataset.table) for dataset in self.problem.data.datasets])

        def by_dataset(values: Floats) -> Floats:
            return self.problem.score(values, self._t0).by_dataset[0]

        return hessian.tolerance(by_dataset, points, self.best, self.axes, self.problem.limits)

    def band(self, functional: Callable[[Model], Floats], tolerance: float = 1.0) -> tuple[Floats, Floats]:
        r"""The value and the Hessian error of anything that follows from the model.

        .. math:: (\Delta f)^2 = T^2 \, \nabla f^T \left( \frac{1}{2} \partial^2 \chi^2 \right)^{-1} \nabla f

        Parameters
        ----------
        functional : callable
            From a `Model` to an array (sample, ...), such as `lambda model: model.predict(table)`.
        tolerance : float
            T.

        Returns
        -------
        value, error : ndarray
            Each in the shape and the unit of one sample.
        """
        step = 1e-3
        points = self.best + step * np.vstack([np.zeros_like(self.best), self.axes.T, -self.axes.T])
        values = functional(self._at(points))
        above, below = np.split(values[1:], 2)
        return values[0], tolerance * np.linalg.norm(above - below, axis=0) / (2 * step)

    def constraints(self) -> dict[str, dict[str, float]]:
        """By data set, its share of each parameter's variance: how far its noise moves that parameter."""

        def residuals(values: Floats) -> Floats:
            score = self.problem.score(values, self._t0)
            return np.concatenate([score.pulls[0], score.shifts[0]])

        slopes = np.array([residuals(self.best + 1e-3 * a) - residuals(self.best - 1e-3 * a) for a in self.axes.T])
        response = (self.axes @ np.linalg.pinv(slopes.T)) ** 2
        data = self.problem.data
        groups = dict(zip(data.names, data.slices, strict=True))
        groups |= {"correlated errors": slice(len(data.values), None)} if data.sources else {}
        return {name: self.problem.named(response[:, rows].sum(1) / response.sum(1)) for name, rows in groups.items()}

    def replicas(self, count: int, seed: int = 1) -> Model:
        """The model fitted to `count` Monte Carlo replicas of the data: a sample for each that converged."""
        data = self.problem.data
        pseudo_data = (data.smeared(data.values, seed, Stream.NOISE, np.array([k])) for k in range(count))
        fits = (self.problem.minimise(self.best, targets) for targets in pseudo_data)
        found = [np.array(minuit.values) for minuit in fits if minuit.valid]
        if not found:
            raise CffmpiError("The fit converged on no replica.")
        return self._at(np.array(found))

    def _replica_errors(self, count: int) -> dict[str, Any]:
        """Half the 68% interval, since a parameter that the data bound on one side only has a long tail."""
        values = np.array([[member[name] for name in self.problem.free] for member in self.replicas(count).members])
        return {"converged": len(values), "errors": self.problem.named(interval_width(values) / 2)}

    def info(self, tolerance: float = 1.0, replicas: int = 0) -> dict[str, Any]:
        """What `cffmpi fit-model --json` prints. The errors are at `tolerance`, whatever T the data allow."""
        by_dataset = self.problem.score(self.best, None).by_dataset[0].tolist()
        found = {"model": self.problem.model.name, "converged": self.converged, "chi2": self.chi2, "dof": self.dof}
        found |= {"chi2_by_dataset": dict(zip(self.problem.data.names, by_dataset, strict=True))}
        if not self.converged:
            return found | {"failure": self.failure, "parameters": self.parameters, "errors": None, "tolerance": None}
        found |= {"replicas": self._replica_errors(replicas)} if replicas else {}
        return found | {
            "parameters": self.parameters,
            "errors": {name: tolerance * error for name, error in self.errors.items()},
            "errors_at_tolerance": tolerance,
            "tolerance": self.tolerance,
            "hessian": np.linalg.inv(self.axes @ self.axes.T).tolist(),
            "eigenvalues": (np.linalg.norm(self.axes, axis=0) ** -2).tolist(),
            "constraints": self.constraints(),
        }

    def __repr__(self) -> str:
        head = f"{self.problem.model.name}: χ²/dof = {self.chi2:.2f}/{self.dof}"
        if not self.converged:
            return f"{head}. NOT CONVERGED: {self.failure}."
        return "\n".join([head, *(f"  {k} = {v:.4g} ± {self.errors[k]:.2g}" for k, v in self.parameters.items())])


def fit_least_squares(
    model: Model, data: Data, free: Sequence[str] | None = None, form_factors: FormFactors = "kelly"
) -> ModelFit:
    """Minimise χ² in the `free` parameters, by default all, from the model's own values.

    A fit that finds no minimum, is flat in some direction or runs into a limit is returned as not converged.
    """
    problem = LeastSquares(model, data, list(model.parameters) if free is None else free, form_factors)
    minuit = problem.minimise(np.array([model.parameters[name] for name in problem.free]))
    best, scales = np.array(minuit.values), np.array(minuit.errors)
    if not minuit.valid:
        return ModelFit(problem, best, None, "Minuit found no minimum")
    for name, gap, scale in zip(problem.free, np.abs(problem.limits.T - best).min(axis=0), scales, strict=True):
        if gap < 0.05 * scale:
            return ModelFit(problem, best, None, f"{name} ran into its limit")
    t0 = problem.predict(best)
    covariance = hessian.iterated_covariance(lambda values: problem.score(values, t0).chi2[0], best, scales / 10)
    return ModelFit(problem, best, covariance, "χ² is flat or falls in some direction" * (covariance is None))
