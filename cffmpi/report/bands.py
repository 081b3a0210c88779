"""What the figures of bands share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator

from cffmpi.arrays import Array, Floats
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.statistics import Band
from cffmpi.problem.quantities import Sites
from cffmpi.report import style

MOST_REPLICAS = 10_000  # more would not change a figure


def thinned(source: Any) -> Any:
    """An ensemble's first `MOST_REPLICAS` replicas. A smaller one, or a model, is returned as it is."""
    if isinstance(source, Ensemble) and len(source.ids) > MOST_REPLICAS:
        return source.subset(range(source.ids[0], source.ids[MOST_REPLICAS]))
    return source


def typical_point(sites: Sites) -> dict[str, float]:
    """The medians of the data's kinematics, rounded."""
    defaults = {"xB": 0.1, "t": -0.2, "Q2": 2.5}
    values = {name: getattr(sites, name)[np.isfinite(getattr(sites, name))] for name in defaults}
    return {name: float(f"{np.median(v):.2g}") if len(v) else defaults[name] for name, v in values.items()}


def draw_band(axes: Axes, x: Floats, band: Band, index: int, dash_index: int | None = None) -> Any:
    """The 68% interval and the mean, in the colour and the dashes with these indices. Returns the legend's handle."""
    colour, dashes = (
        style.colour(index),
        style.DASHES[(index if dash_index is None else dash_index) % len(style.DASHES)],
    )
    (line,) = axes.plot(x, band["mean"], color=colour, linestyle=dashes, linewidth=1.4)
    if not (band["high68"] > band["low68"]).any():
        return line
    return axes.fill_between(x, band["low68"], band["high68"], color=colour, alpha=0.28, linewidth=0), line


def draw_outline(axes: Axes, x: Floats, band: Band, index: int) -> Line2D:
    """The edges of a prior's 68% interval, dotted, in the colour with this index. Returns the legend's handle."""
    edges = np.column_stack([band["low68"], band["high68"]])
    return axes.plot(x, edges, color=style.colour(index), linewidth=1.2, dashes=(1, 2))[0]


def keep_view_near(axes: Axes, low: float, high: float) -> None:
    """Let curves run off the panel, where they would squeeze the values from `low` to `high` into under a third."""
    (lowest, highest), span = axes.get_ylim(), high - low
    if span > 0:
        axes.set_ylim(max(lowest, low - span), min(highest, high + span))


def draw_points(axes: Axes, x: Floats, y: Floats, errors: Floats, marker: str = "o", colour: str = "black") -> Any:
    """Measurements with their error bars, of which a huge one runs off the panel. Returns the legend's handle."""
    limits = axes.dataLim.frozen(), axes.ignore_existing_data_limits
    handle = axes.errorbar(x, y, errors, fmt=marker, color=colour, markersize=3.2, linewidth=0.9, zorder=3)
    axes.dataLim, axes.ignore_existing_data_limits = limits
    shown = np.minimum(errors, max(3 * np.median(errors), np.ptp(y)))
    axes.update_datalim(np.column_stack([np.tile(x, 3), np.concatenate([y - shown, y, y + shown])]))
    return handle


def spread_small_x(axes: Axes, x: Floats, y: Floats, vertical: bool = True) -> None:
    """Where measurements of a GPD reach small |x|, make the axes logarithmic on both sides of zero."""
    sizes = np.abs(x[x != 0])
    if len(sizes) and sizes.max() > 30 * sizes.min():
        axes.set_xscale("symlog", linthresh=sizes.min())
        steps = 10.0 ** np.arange(-1, np.log10(sizes.min()) - 1e-9, -2 if x.min() < 0 else -1)
        axes.xaxis.set_major_locator(FixedLocator([*-steps, *steps]))
        axes.xaxis.set_major_formatter("{x:g}")
        if vertical and np.abs(y).max() > 10:
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.autoscale(axis="both" if vertical else "x")


def shade_outside(axes: Axes, x: Floats, outside: Array) -> Patch:
    """Shade each stretch of `x` that is `outside` the data."""
    fences = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    changes = np.flatnonzero(np.diff(np.concatenate([[0], outside, [0]])))
    for start, stop in changes.reshape(-1, 2):
        axes.axvspan(fences[start], fences[stop], color=style.SHADE, linewidth=0, zorder=0)
    axes.set_xlim(x.min(), x.max())
    return Patch(color=style.SHADE)
