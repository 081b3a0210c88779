"""Measurements, and the fit against them."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.bins import kinematic_bins
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.table import Table
from cffmpi.physics.observables import unit
from cffmpi.report import style
from cffmpi.report.cff_figures import draw_band
from cffmpi.report.style import Figure

_LONGEST_CURVE = 14  # rows of one harmonic, beyond which they are split by xB and Q²
_SAME_PANEL = 0.15  # in ln xB, ln Q² and the logarithm of the beam energy


class Curve(NamedTuple):
    """Rows that belong in one panel, in the order of the variable `against`."""

    rows: Ints
    against: str


def _groups(*keys: Array) -> list[Ints]:
    found: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*(values.tolist() for values in keys), strict=True)):
        found.setdefault(key, []).append(row)
    return [np.array(rows) for rows in found.values()]


def _abscissa(rows: Array, against: str) -> Floats:
    return -rows["t"] if against == "t" else rows[against]


def _is_one_curve_in_t(rows: Array) -> bool:
    """xB may drift with t. But where it jumps back and forth, a band through the rows would be a zigzag."""
    rows = rows[np.argsort(rows["t"])]
    t, jumps = rows["t"], np.diff(np.log(rows["xB"]))
    zigzag = (jumps > _SAME_PANEL).any() and (jumps < -_SAME_PANEL).any()
    return len(t) <= _LONGEST_CURVE and bool(np.diff(t).all()) and not zigzag


def curves(table: Table) -> list[Curve]:
    rows, found = table.rows, []
    in_phi, binning = ~np.isnan(rows["phi"]), table.binnings
    bins = np.where(in_phi, kinematic_bins([table]), -1) if in_phi.any() else in_phi
    for group in _groups(rows["observable"], rows["harmonic"], rows["spin_harmonic"], rows["target"], binning, bins):
        own, named = rows[group], str(binning[group[0]])
        counts = {name: len(np.unique(own[name])) for name in ("t", "Q2", "xB")}
        against = named if named in counts else "t" if counts["t"] > 1 else max(counts, key=counts.__getitem__)
        against = "phi" if in_phi[group[0]] else against
        parts = [np.arange(len(group))]
        if against == "t" and not _is_one_curve_in_t(own):
            coarse = (np.nan_to_num(np.round(np.log(own[name]) / _SAME_PANEL)) for name in ("xB", "Q2", "beam_energy"))
            parts = _groups(*coarse)
        found += [Curve(group[part][np.argsort(_abscissa(own[part], against))], against) for part in parts]
    return found


def observable_label(row: Array) -> str:
    spin = f" {row['spin_harmonic']}(φ−φS)" * bool(row["spin_harmonic"])
    units = unit(str(row["observable"]))
    return f"{row['observable']}{spin} {row['harmonic']}".strip() + f"  [{units}]" * bool(units)


def draw_data(axes: Axes, dataset: Dataset, curve: Curve) -> tuple[Floats, Any]:
    """Returns the abscissae and the legend's handle."""
    rows = dataset.table.rows[curve.rows]
    x = _abscissa(rows, curve.against)
    handle = axes.errorbar(
        x, rows["value"], dataset.errors[curve.rows], fmt="o", color="black", markersize=3, linewidth=0.9, zorder=3
    )
    axes.set(xlabel=style.AXES[curve.against], ylabel=observable_label(rows[0]))
    labels = {"xB": "$x_B$", "Q2": "Q²", "t": "t"}
    held = [name for name in labels if name != curve.against and np.isfinite(rows[name]).all()]
    style.title(axes, ", ".join(f"{labels[name]} ≈ {np.median(rows[name]):.2g}" for name in held))
    if curve.against == "phi":
        axes.set_xticks(np.arange(np.floor(x.min() / 90), np.ceil(x.max() / 90) + 1) * 90)
    if unit(str(rows["observable"][0])) and 0 < 30 * rows["value"].min() < rows["value"].max():
        axes.set_yscale("log")
    return x, handle


def _spread(found: list[Any], most: int, worst: int = 0) -> list[Any]:
    if len(found) <= most:
        return found
    chosen = np.linspace(0, len(found) - 1, most).round().astype(int)
    chosen[np.abs(chosen - worst).argmin()] = worst
    return [found[i] for i in chosen]


def table_figure(*datasets: Dataset, most: int = 12) -> Figure:
    """The measurements of some tables, in at most `most` panels."""
    found = [(dataset, curve) for dataset in datasets for curve in curves(dataset.table)]
    shown = _spread(found, most)
    figure, axes = style.panels(len(shown))
    handles = [draw_data(ax, *pair)[1] for ax, pair in zip(axes, shown, strict=True)]
    name = datasets[0].table.name if len(datasets) == 1 else f"{len(datasets)} tables"
    style.legend(figure, {f"{len(shown)} of {len(found)} panels: {name}": handles[0]})
    return figure


def data_figure(ensemble: Ensemble, name: str | None = None, most: int = 6) -> Figure:
    """One data set against the fit, above the pulls of all its rows.

    Of more than `most` panels, an even spread is shown, with the worst fitted among them.
    """
    data = ensemble.fit.data
    if name is not None and name not in data.names:
        raise InputError(f"The ensemble has no data set '{name}'. {suggestion(name, data.names)}")
    index = data.names.index(name) if name is not None else 0
    dataset, own = data.datasets[index], data.slices[index]
    pulls, summary, found = ensemble.score_of_mean.pulls[0, own], ensemble.at_data.observables, curves(dataset.table)
    shown = _spread(found, most, int(np.argmax([np.mean(pulls[curve.rows] ** 2) for curve in found])))
    figure, axes = style.panels(len(shown), 2 if len(shown) == 4 else 3, below=1.5)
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
