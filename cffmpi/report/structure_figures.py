"""The gravitational form factors, the pressure and shear, and densities in the transverse plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cffmpi.arrays import Floats
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.models.estimates import Estimate, Estimates, band_of
from cffmpi.models.mechanics_text import LATTICE_D
from cffmpi.report import style
from cffmpi.report.bands import draw_band, draw_outline, keep_view_near, shade_outside, thinned
from cffmpi.report.labels import AXIS_LABELS
from cffmpi.report.style import Figure

_PARTONS = {"q": "all quarks", "g": "gluons", "total": "quarks and gluons"}


def _whose(parton: str) -> str:
    return _PARTONS.get(parton, f"{parton} quarks")


def _estimates(given: SourceLike | Estimates, method: str, options: dict[str, Any]) -> Estimates:
    return given if isinstance(given, Estimates) else getattr(thinned(open_source(given)), method)(**options)


def _panel(
    axes: Axes, estimate: Estimate, x: Floats, factor: Floats | float, points: Any = slice(None)
) -> dict[str, Any]:
    """Draw some `points` of an estimate at `x`, times `factor`. Returns the legend's entries."""
    order = np.argsort(x)

    def scaled(samples: Floats) -> Floats:
        return (samples[:, points] * factor)[:, order]

    label = "mean and 68%" if len(estimate.samples) > 1 else "model"
    entries = {label: draw_band(axes, x[order], band_of(scaled(estimate.samples)), 0)}
    if estimate.prior is not None:
        view = axes.get_ylim()
        entries["prior, 68%"] = draw_outline(axes, x[order], band_of(scaled(estimate.prior)), 0)
        keep_view_near(axes, *view)
    if np.ptp(x):
        shade = shade_outside(axes, x[order], estimate.extrapolated[points][order])
        entries |= {"extrapolation": shade} if estimate.extrapolated.any() else {}
    axes.axhline(0, color="black", linewidth=0.5, zorder=1)
    return entries


def mechanics_figure(source: SourceLike | Estimates, **options: Any) -> Figure:
    """Draw D(t), r² times the pressure and r² times the shear. With GPDs, draw A(t) and J(t) too.

    Parameters
    ----------
    source : source or Estimates
        A dispersive or GPD source, or what its `mechanics` returned.
    **options
        For `mechanics`, such as `multipole=True`.

    Examples
    --------
    >>> [axes.get_xlabel() for axes in cffmpi.report.mechanics_figure("km09b").axes]
    ['−t  [GeV²]', 'r  [fm]', 'r  [fm]']
    """
    found = _estimates(source, "mechanics", options).estimates
    labels = {"A20": "A(t)", "J": "J(t)", "D": "D(t)", "pressure": "r² p(r)  [GeV/fm]", "shear": "r² s(r)  [GeV/fm]"}
    names = [f"{function}_{parton}" for function in ("A20", "J") for parton in "udg"]
    names += [f"{function}_{parton}" for parton in ("q", "total") for function in ("D", "pressure", "shear")]
    names = [name for name in names if name in found]
    (figure, axes), entries = style.panels(len(names)), dict[str, Any]()
    for ax, name in zip(axes, names, strict=True):
        (function, parton), at = name.split("_"), found[name].at
        entries |= _panel(ax, found[name], *((at["r"], at["r"] ** 2) if "r" in at else (-at["t"], 1.0)))
        ax.set(xlabel="r  [fm]" if "r" in at else AXIS_LABELS["t"], ylabel=labels[function])
        style.title(ax, f"{_whose(parton)}, Q² = {at['Q2']:g} GeV²")
        if name == "D_total" and at["t"].max() == 0:  # the total depends on no scale
            entries["lattice, arXiv:2310.08484"] = ax.errorbar(0, *LATTICE_D, fmt="ks", markersize=4, clip_on=False)
            ax.set_ylim(bottom=min(ax.get_ylim()[0], LATTICE_D[0] - 1.3 * LATTICE_D[1]))
    style.legend(figure, entries)
    return figure


def _plane(axes: Axes, b: Floats, density: Floats, distortion: Floats) -> None:
    """The mean density in a proton that is polarised along x."""
    order, side = np.argsort(b), np.linspace(-1, 1, 120) * min(b.max() / np.sqrt(2), 0.8)
    radius = np.hypot(side, side[:, None])
    values = np.interp(radius, b[order], density[order])
    values += np.interp(radius, np.r_[0, b[order]], np.r_[0, distortion[order]]) * side[:, None] / radius
    largest = np.abs(values).max()
    extent = side[0], side[-1], side[0], side[-1]
    image = axes.imshow(values, "RdBu_r", vmin=-largest, vmax=largest, origin="lower", extent=extent)
    axes.plot(0, 0, "k+", markersize=6, markeredgewidth=0.7)
    axes.set_anchor("W")
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.05, 1)))
    bar.ax.tick_params(labelsize=8)
    axes.set(xlabel="$b_x$  [fm]", ylabel="$b_y$  [fm]")


def density_figure(source: SourceLike | Estimates, **options: Any) -> Figure:
    """Draw a row for each parton and x: the density against b, its distortion, and the mean density in the plane.

    The last is that of a proton which is polarised along x, in fm⁻². At most eight rows are drawn.

    Parameters
    ----------
    source : source or Estimates
        A source with GPDs, or what its `densities` returned.
    **options
        For `densities`, such as `x=0.2`.

    Examples
    --------
    >>> len(cffmpi.report.density_figure("gk16", x=0.2, partons=["u"]).axes)
    3
    """
    found = _estimates(source, "densities", options).estimates
    partons = [name.removeprefix("density_") for name in found if name.startswith("density_")]
    at = found[f"density_{partons[0]}"].at
    xs, most = np.unique(at["x"]), max(1, 8 // len(partons))
    xs = xs[np.linspace(0, len(xs) - 1, min(most, len(xs))).round().astype(int)]
    rows = [(parton, x) for parton in partons for x in xs][:8]
    (figure, axes), entries = style.panels(3 * len(rows)), dict[str, Any]()
    for row, (parton, x) in enumerate(rows):
        points, own = at["x"] == x, axes[3 * row : 3 * row + 3]
        pair = found[f"density_{parton}"], found[f"distortion_{parton}"]
        for ax, estimate, label in zip(own, pair, ("density", "distortion"), strict=False):
            entries |= _panel(ax, estimate, at["b"][points], 1.0, points)
            ax.set(xlabel="b  [fm]", ylabel=f"{'x · ' * (parton == 'g')}{label}  [fm⁻²]")
            style.title(ax, f"{_whose(parton)}, x = {x:g}, Q² = {at['Q2']:g} GeV²")
        _plane(own[2], at["b"][points], *(estimate.samples[:, points].mean(0) for estimate in pair))
        style.title(own[2], f"mean {'x · ' * (parton == 'g')}density in fm⁻², spin along x")
    style.legend(figure, entries)
    return figure
