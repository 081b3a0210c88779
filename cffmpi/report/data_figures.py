"""Measurements, and the fit against them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cffmpi.arrays import Floats
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.dataset import Dataset
from cffmpi.report import style
from cffmpi.report.bands import draw_band, draw_points, spread_small_x
from cffmpi.report.curves import Curve, curves, spread
from cffmpi.report.labels import AXIS_LABELS, panel_title, quantity_label, setting_label
from cffmpi.report.style import Figure
from cffmpi.report.variables import along_axis, is_positive


def data_title(dataset: Dataset, curve: Curve) -> str:
    """The typical kinematics of a curve's rows, and their beam if the table has several."""
    every, rows = dataset.table.rows, dataset.table.rows[curve.rows]
    held = [name for name in ("xB", "Q2", "t", "x", "xi") if name != curve.against and np.isfinite(rows[name]).all()]
    settings = [setting_label(name, float(f"{np.median(rows[name]):.2g}"), roughly=True) for name in held]
    for name in ("beam_energy", "beam_charge"):
        if len(np.unique(every[name])) > 1 and np.isfinite(rows[name]).all():
            settings.append(setting_label(name, np.median(rows[name])))
    return panel_title(settings)


def draw_data(axes: Axes, dataset: Dataset, curve: Curve) -> tuple[Floats, Any]:
    """Draw one curve's measurements, and label the axes. Returns their abscissae and the legend's handle."""
    rows = dataset.table.rows[curve.rows]
    x = along_axis(rows, curve.against)
    handle = draw_points(axes, x, rows["value"], dataset.errors[curve.rows])
    axes.set(xlabel=AXIS_LABELS[curve.against], ylabel=quantity_label(rows[0]))
    if curve.against == "phi":
        axes.set_xticks(np.arange(np.floor(x.min() / 90), np.ceil(x.max() / 90) + 1) * 90)
    if is_positive(rows[0]) and 0 < 30 * rows["value"].min() < rows["value"].max():
        style.log_y(axes)
    if curve.against == "x":
        spread_small_x(axes, x, rows["value"])
    return x, handle


def table_figure(*datasets: Dataset, most: int = 12) -> Figure:
    """Draw measurements with their errors, with a panel for each observable and bin.

    Parameters
    ----------
    *datasets : Dataset
        Such as those of `ensemble.fit.data.datasets`.
    most : int
        Of more panels than this, an even spread is shown.

    Examples
    --------
    >>> datasets = cffmpi.train("hermes", replicas=20).fit.data.datasets
    >>> len(cffmpi.report.table_figure(*datasets, most=2).axes)
    2
    """
    found = [(dataset, curve) for dataset in datasets for curve in curves(dataset.table)]
    shown = spread(found, most)
    figure, axes = style.titled_panels([data_title(*pair) for pair in shown])
    handles = [draw_data(ax, *pair)[1] for ax, pair in zip(axes, shown, strict=True)]
    name = datasets[0].table.name if len(datasets) == 1 else f"{len(datasets)} tables"
    style.legend(figure, {name: handles[0]})
    style.footnote(figure, [f"These are {len(shown)} of {len(found)} panels."] * (len(shown) < len(found)))
    return figure


def data_figure(ensemble: Ensemble, name: str | None = None, most: int = 6) -> Figure:
    """Draw one data set against the fit's 68% band, above the pulls of all its rows.

    Parameters
    ----------
    ensemble : Ensemble
        The fit.
    name : str, optional
        One of its data sets; by default the first.
    most : int
        Of more panels than this, an even spread is shown, with the worst fitted among them.

    Examples
    --------
    >>> cffmpi.report.data_figure(cffmpi.train("hermes", replicas=20)).savefig("data.png")
    """
    data = ensemble.fit.data
    if name is not None and name not in data.names:
        raise InputError(f"The ensemble has no data set '{name}'. {suggestion(name, data.names)}")
    index = data.names.index(name) if name is not None else 0
    dataset, own = data.datasets[index], data.slices[index]
    pulls, summary, found = ensemble.score_of_mean.pulls[0, own], ensemble.at_data.observables, curves(dataset.table)
    shown = spread(found, most, int(np.argmax([np.mean(pulls[curve.rows] ** 2) for curve in found])))
    titles = [data_title(dataset, curve) for curve in shown]
    figure, axes = style.titled_panels(titles, 2 if len(shown) == 4 else 3, below=1.5)
    entries = {}
    for ax, curve in zip(axes, shown, strict=True):
        x, entries["data"] = draw_data(ax, dataset, curve)
        band = {key: values[own][curve.rows] for key, values in summary.band.items()}
        if len(x) == 1:  # a band needs some width to be seen
            x, band = x * [0.97, 1.03], {key: value.repeat(2) for key, value in band.items()}
        entries["fit, 68%"] = draw_band(ax, x, band, 0)

    width, height = figure.get_size_inches()
    strip = figure.add_axes((0.85 / width, 0.5 / height, 1 - 1.05 / width, 0.9 / height))
    above = np.isin(np.arange(len(pulls)), np.concatenate([curve.rows for curve in shown]))
    strip.axhspan(-1, 1, color=style.SHADE, linewidth=0)
    for chosen, colour in ((~above, "#888888"), (above, "black")):
        (dots,) = strip.plot(
            np.flatnonzero(chosen) + 1, pulls[chosen], ".", color=colour, markersize=5 if len(pulls) < 200 else 2
        )
        if colour != "black" and chosen.any():
            entries[f"rows of {len(found) - len(shown)} more panels"] = dots
    limit = max(3.0, 1.1 * np.abs(pulls).max())
    strip.set(xlabel="row", ylabel="pull  [σ]", ylim=(-limit, limit))
    strip.locator_params(axis="x", integer=True)
    style.legend(figure, entries)
    return figure
