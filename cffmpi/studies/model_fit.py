"""A parametric model fitted to the data of a card."""

from collections.abc import Mapping, Sequence
from typing import Any

from cffmpi.arrays import Array
from cffmpi.ensemble.bands import cff_columns, gaussian_band, prediction_columns
from cffmpi.ensemble.sources import SourceLike, open_model
from cffmpi.measurements.table import Table
from cffmpi.models.least_squares import ModelFit, fit_least_squares
from cffmpi.problem.card import CardLike
from cffmpi.problem.compiled_rows import Sites
from cffmpi.problem.fit import read_data


def fit_model(
    card: CardLike,
    model: SourceLike = "kms11",
    free: Sequence[str] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> ModelFit:
    """Least squares in the `free` parameters, by default all. `model` is a name, a `Model` or a function."""
    resolved, data = read_data(card, settings)
    return fit_least_squares(open_model(model), data, free, resolved.model.form_factors)


def cff_table(fit: ModelFit, sites: Sites, tolerance: float) -> dict[str, Array]:
    names = fit.model.quantities
    mean, error = fit.band(lambda model: model.cff_values(sites, names), tolerance)
    return cff_columns(sites, names, **gaussian_band(mean.reshape(-1, len(names)), error.reshape(-1, len(names))))


def prediction_table(fit: ModelFit, table: Table, tolerance: float) -> dict[str, Array]:
    return prediction_columns(table, **gaussian_band(*fit.band(lambda model: model.predict(table), tolerance)))
