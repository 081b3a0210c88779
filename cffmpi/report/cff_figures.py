"""Bands of CFFs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cffmpi.arrays import Array, Bools
from cffmpi.ensemble.bands import band_of_one
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.models.source import Source
from cffmpi.physics.cffs import PARTS, QUANTITIES, SUBTRACTION, TWIST_TWO, split_flavour
from cffmpi.problem.quantities import Sites
from cffmpi.report import style
from cffmpi.report.bands import draw_band, shade_outside, thinned
from cffmpi.report.labels import AXIS_LABELS, cff_label, literal
from cffmpi.report.line_values import furthest_t
from cffmpi.report.plotting import GROUPS, Sources, named_sources, plot
from cffmpi.report.style import Figure
from cffmpi.report.variables import SKEWS

NO_LOCAL_FITS = (
    "The local fits determine no single CFF in any bin, so there is nothing to lay over the bands. "
    "They may if fewer are free, as with --set 'model.cffs=[ReH,ImH]', which assumes that the others are zero."
)


def main_quantities(sources: Iterable[Source]) -> list[str]:
    """What any of the sources has, without the parts that flip the photon's helicity unless there are no others."""
    every = list(dict.fromkeys(name for source in sources for name in source.quantities))
    every.sort(key=QUANTITIES.index)
    return [name for name in every if split_flavour(name)[0] not in GROUPS["flip"]] or every


def _assumptions(sources: Mapping[str, Source], shown: Sequence[str]) -> list[str]:
    """Lines on the parts that have no panel because an ensemble's card set them to zero."""
    found: dict[str, list[str]] = {}
    for label, source in sources.items():
        absent = [name for name in PARTS if not source.has(name) and name not in shown]
        names = [cff_label(name) for name in absent if name in TWIST_TWO]
        if flips := len(absent) - len(names):
            names.append(f"{'all' if flips == len(GROUPS['flip']) else flips} helicity-flip parts")
        if names and isinstance(source, Ensemble):
            found.setdefault(", ".join(names), []).append(label)
    return [f"Assumed zero in {', '.join(map(literal, labels))}: {parts}" for parts, labels in found.items()]


def cff_figure(
    sources: Sources,
    against: str = "xB",
    names: Sequence[str] | None = None,
    *,
    sites: Sites | None = None,
    **fixed: Any,
) -> Figure:
    """Draw the CFFs of one or more sources, with a panel for each: the mean, and the 68% band.

    The ensemble with most data decides what is shaded as extrapolation.

    Parameters
    ----------
    sources : source, or a sequence or dict of them
        Anything that `cffmpi.open_source` takes. A dict's keys go into the legend.
    against : {"xB", "xi", "t", "Q2"}
        The horizontal axis.
    names : sequence of str, optional
        Such as `["ImH", "crossover"]`; by default all that any source has, but for the helicity-flip parts.
    sites : Sites, optional
        Kinematics to centre the figure on, in place of the data's.
    **fixed
        `xB`, `t` and `Q2` (in GeV²), which default to the middle of the data, and `target`. The variable `against`
        may be an array. Any other option of `cffmpi.plot` is passed on.

    Examples
    --------
    >>> figure = cffmpi.report.cff_figure(["km09a", "km09b"], "xB", ["ImH", "ReH"], t=-0.2)
    >>> [axes.get_ylabel() for axes in figure.axes]
    ['Im H', 'Re H']
    """
    named = named_sources(sources)
    shown = names or [
        name
        for name in main_quantities(named.values())
        if against not in SKEWS or split_flavour(name)[0] != SUBTRACTION
    ]
    figure = plot(shown, named, against, sites=sites, **fixed)
    style.footnote(figure, [] if names else _assumptions(named, shown))
    return figure


def determined_parts(ensemble: Ensemble, local: Mapping[str, Array]) -> Bools:
    """Which rows of a table of local fits give a value of a CFF part, for the ensemble's target."""
    return np.isfinite(local["mean"]) & np.isin(local["cff"], list(PARTS)) & (local["target"] == ensemble.targets[0])


def local_figure(ensemble: Ensemble, local: Mapping[str, Array]) -> Figure:
    """Draw local fits over the global band, against t in a few slices of xB.

    A cross marks the global mean at each bin's own kinematics, which differ a little from the slice's.

    Parameters
    ----------
    ensemble : Ensemble
        The global fit.
    local : dict of str to ndarray
        The `columns()` of what `cffmpi.local` returns.

    Examples
    --------
    >>> local = cffmpi.local("hermes", settings={"training.replicas": 50, "model.cffs": ["ReH", "ImH"]})
    >>> cffmpi.report.local_figure(cffmpi.train("hermes", replicas=20), local.columns()).savefig("local.png")
    """
    shown = determined_parts(ensemble, local)
    if not shown.any():
        figure = Figure(figsize=(7, 1))
        figure.text(0.5, 0.5, NO_LOCAL_FITS, ha="center", va="center", wrap=True)
        return figure
    columns = {key: np.asarray(local[key])[shown] for key in ("xB", "t", "Q2", "cff", "mean", "std")}
    names, xB = [name for name in PARTS if name in columns["cff"]], columns["xB"]
    place = np.minimum((4 * np.log(xB / xB.min()) / max(np.log(xB.max() / xB.min()), 1.5)).astype(int), 3)
    slices = [place == value for value in np.unique(place)]
    figure, axes = style.panels(len(names) * len(slices), len(slices))
    source, entries = thinned(ensemble), {}
    for i, ax in enumerate(axes):
        name, within = names[i // len(slices)], slices[i % len(slices)]
        centre = {key: float(np.median(columns[key][within])) for key in ("xB", "Q2")}
        t = np.linspace(0, max(1.2 * columns["t"].min(), furthest_t(ensemble, centre["Q2"])), 40)
        line = ensemble.sites(t=t, xB=centre["xB"], Q2=centre["Q2"])
        entries["global fit"] = draw_band(ax, -t, band_of_one(source, line, name), 0)
        bins = {key: value[within & (columns["cff"] == name)] for key, value in columns.items()}
        if len(bins["t"]):
            entries["local fits"] = ax.errorbar(
                -bins["t"], bins["mean"], bins["std"], fmt="o", color="black", markersize=3.5, linewidth=1
            )
            own = band_of_one(source, ensemble.sites(bins["xB"], bins["t"], bins["Q2"]), name)["mean"]
            (entries["global mean at the bin"],) = ax.plot(-bins["t"], own, "x", color=style.COLOURS[1], markersize=4)
        entries["extrapolation"] = shade_outside(ax, -t, ensemble.extrapolated(line.xB, line.t, line.Q2, line.neutron))
        ax.set(xlabel=AXIS_LABELS["t"], ylabel=cff_label(name))
        style.title(ax, f"{xB[within].min():.2g} ≤ $x_B$ ≤ {xB[within].max():.2g}")
    style.legend(figure, entries)
    return figure
