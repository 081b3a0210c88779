"""The figures of arXiv:1106.2808 and of its proceedings that the report lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cffmpi.arrays import Floats
from cffmpi.ensemble.bands import band_of_one, gaussian_band, prediction_band
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.statistics import Band
from cffmpi.measurements.table import Table
from cffmpi.models.least_squares import ModelFit
from cffmpi.models.model import Model
from cffmpi.models.published import MODELS
from cffmpi.problem.quantities import Sites
from cffmpi.report import style
from cffmpi.report.bands import draw_band, shade_outside, thinned
from cffmpi.report.curves import curves
from cffmpi.report.data_figures import data_title, draw_data
from cffmpi.report.labels import AXIS_LABELS, cff_label, setting_label
from cffmpi.report.style import Figure
from cffmpi.studies import toy
from cffmpi.studies.paper import COMPASS_BINS, compass_table

_XB = np.geomspace(0.02, 0.5, 60)
_MODEL_STYLES = {"km09a": 2, "km09b": 3}


def _draw_predictions(axes: Axes, x: Floats, ensemble: Ensemble, table: Table) -> dict[str, Any]:
    entries = {"networks, 68%": draw_band(axes, x, prediction_band(thinned(ensemble), table), 0)}
    return entries | {
        name: draw_band(axes, x, prediction_band(MODELS[name], table), i) for name, i in _MODEL_STYLES.items()
    }


def asymmetries_figure(ensemble: Ensemble) -> Figure:
    """Draw figure 3 of arXiv:1106.2808: the data in all their binnings, with the band and two models.

    Examples
    --------
    >>> cffmpi.report.asymmetries_figure(cffmpi.train("paper2011", replicas=20)).savefig("figure-3.png")
    """
    found = [(dataset, curve) for dataset in ensemble.fit.data.datasets for curve in curves(dataset.table)]
    figure, axes = style.titled_panels([data_title(*pair) for pair in found])
    for ax, (dataset, curve) in zip(axes, found, strict=True):
        x, data = draw_data(ax, dataset, curve)
        entries = _draw_predictions(ax, x, ensemble, dataset.table.take(curve.rows))
    style.legend(figure, {"HERMES": data} | entries)
    return figure


def compass_figure(ensemble: Ensemble) -> Figure:
    """Draw figure 4 of arXiv:1106.2808: BCSA at COMPASS II, for 160 GeV, φ = 0 and Pb = 0.8.

    Examples
    --------
    >>> cffmpi.report.compass_figure(cffmpi.train("paper2011", replicas=20)).savefig("figure-4.png")
    """
    figure, axes = style.panels(len(COMPASS_BINS))
    for ax, (xB, Q2) in zip(axes, COMPASS_BINS, strict=True):
        rows = (table := compass_table(xB, Q2)).rows
        entries = _draw_predictions(ax, -rows["t"], ensemble, table)
        entries["extrapolation"] = shade_outside(
            ax, -rows["t"], ensemble.extrapolated(rows["xB"], rows["t"], rows["Q2"])
        )
        ax.set(xlabel=AXIS_LABELS["t"], ylabel="BCSA")
        style.title(ax, f"$x_B$ = {xB:g}, Q² = {Q2:g} GeV²")
    style.legend(figure, entries)
    return figure


def _hessian_band(fit: ModelFit, sites: Sites, name: str) -> Band:
    return gaussian_band(*fit.band(lambda model: model.cff_values(sites, [name])))


def _label_cff_panel(axes: Axes, name: str, t: float) -> None:
    axes.set(xlabel=AXIS_LABELS["xB"], ylabel=cff_label(name))
    style.log_x(axes)
    style.title(axes, setting_label("t", t))


def model_comparison_figure(
    ensemble: Ensemble, fit: ModelFit, ts: Sequence[float] = (-0.28, 0.0), models: bool = True
) -> Figure:
    """Draw figure 5 of arXiv:1106.2808: Im H and Re H from the networks and from a model fit.

    Parameters
    ----------
    ensemble : Ensemble
        The networks.
    fit : ModelFit
        From `cffmpi.fit_model`.
    ts : sequence of float
        The t of each column of panels, in GeV². The defaults lie inside the data and beyond them.
    models : bool
        Whether to add `km09a` and `km09b`.

    Examples
    --------
    >>> ensemble, fit = cffmpi.train("paper2011", replicas=20), cffmpi.fit_model("paper2011")
    >>> len(cffmpi.report.model_comparison_figure(ensemble, fit, ts=[-0.28]).axes)
    2
    """
    figure, axes = style.panels(2 * len(ts), len(ts), size=(4.6, 3.0))
    entries = {}
    for i, ax in enumerate(axes):
        name, t = ("ImH", "ReH")[i // len(ts)], ts[i % len(ts)]
        line = ensemble.sites(_XB, t)
        bands = {"networks, 68%": band_of_one(thinned(ensemble), line, name)}
        bands["model fit, ±σ"] = _hessian_band(fit, line, name)
        bands |= {key: band_of_one(MODELS[key], line, name) for key in _MODEL_STYLES if models}
        entries = {label: draw_band(ax, _XB, band, index) for index, (label, band) in enumerate(bands.items())}
        entries["extrapolation"] = shade_outside(ax, _XB, ensemble.extrapolated(line.xB, line.t, line.Q2))
        _label_cff_panel(ax, name, t)
    style.legend(figure, entries)
    return figure


def hessian_check_figure(fit: ModelFit, replicas: Model, t: float = -0.28) -> Figure:
    """Draw a model's Hessian band against the same model fitted to Monte Carlo replicas.

    Parameters
    ----------
    fit : ModelFit
        From `cffmpi.fit_model`.
    replicas : Model
        From `fit.replicas`.
    t : float
        In GeV².

    Examples
    --------
    >>> fit = cffmpi.fit_model("hermes", free=["r_val", "C"])
    >>> cffmpi.report.hessian_check_figure(fit, fit.replicas(10)).savefig("hessian.png")
    """
    figure, axes = style.panels(2, size=(4.6, 3.0))
    line = replicas.sites(_XB, t)
    for ax, name in zip(axes, ("ImH", "ReH"), strict=True):
        sampled, hessian = band_of_one(replicas, line, name), _hessian_band(fit, line, name)
        entries = {
            f"{replicas.samples} replicas, 68%": draw_band(ax, _XB, sampled, 0),
            "Hessian, ±σ": draw_band(ax, _XB, hessian, 1),
        }
        _label_cff_panel(ax, name, t)
    style.legend(figure, entries)
    return figure


def toy_figure(toys: toy.Toys, index: int = 0) -> Figure:
    """Draw the toy at `index`: the model's band, the networks and their band, and that with f(1) = 0 imposed.

    Examples
    --------
    >>> from cffmpi.studies.toy import toys
    >>> cffmpi.report.toy_figure(toys(2), index=1).savefig("toy.png")
    """
    panels = {
        "$x^{p_1}(1-x)^{p_2}$, Hessian band": toy.MODEL,
        f"{toy.NETWORKS} networks": None,
        "their mean ± σ": "networks",
        "the same with a factor (1 − x)": "networks × (1 − x)^1",
    }
    figure, axes = style.panels(4, 2, size=(4.6, 3.0))
    curve, entries = np.s_[..., len(toy.X) :], dict[str, Any]()
    for ax, (label, method) in zip(axes, panels.items(), strict=True):
        entries["data"] = ax.errorbar(
            toy.X, toys.data[index], toy.NOISE, fmt="o", color="black", markersize=3, zorder=3
        )
        (entries["target"],) = ax.plot(toy.CURVE, toys.targets[index][curve], color=style.COLOURS[1], linestyle="--")
        if method:
            entries["fit"] = draw_band(ax, toy.CURVE, gaussian_band(*(v[index][curve] for v in toys.bands[method])), 0)
            label += f":  χ² = {toys.chi2(method)[index]:.1f}, " + rf"$\bar\chi^2$ = {toys.chi2_bar(method)[index]:.1f}"
        else:
            ax.plot(toy.CURVE, toys.networks["networks"][index][curve].T, color=style.COLOURS[0], linewidth=0.6)
        ax.set(xlabel="x", ylabel="f(x)", xlim=(0, 1), ylim=(-0.2, 1.4))
        style.title(ax, label)
    style.legend(figure, entries)
    return figure


def toy_distribution_figure(toys: toy.Toys) -> Figure:
    """Draw how far the target lies from each method's band, over all the toys.

    Examples
    --------
    >>> from cffmpi.studies.toy import toys
    >>> cffmpi.report.toy_distribution_figure(toys(5)).savefig("toys.png")
    """
    figure, (axes,) = style.panels(1, size=(9, 3.8))
    edges, entries = np.geomspace(0.3, 1000, 29), dict[str, Any]()
    for i, method in enumerate(toys.bands):
        values = toys.chi2_bar(method)
        counts = np.histogram(values[np.isfinite(values)].clip(edges[0], edges[-1]), edges)[0]
        entries[method] = axes.stairs(
            counts, edges, color=style.COLOURS[i], linestyle=style.DASHES[i % 4], linewidth=2.2 if i < 2 else 1.2
        )
    entries["an honest band's mean"] = axes.axvline(len(toy.X), color="black", linestyle=":")
    axes.set(xlabel=r"$\bar\chi^2$ = Σ (target − fit)² / Δfit², at the ten points", ylabel="random targets")
    style.log_x(axes)
    style.legend(figure, entries)
    return figure
