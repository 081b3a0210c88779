"""How the panels of `cffmpi.plot` look: their arrangement, titles, labels and scales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError
from cffmpi.physics.gpd_names import split_partons
from cffmpi.report import style
from cffmpi.report.bands import (
    spread_small_x,
)
from cffmpi.report.labels import AXIS_LABELS, panel_title, quantity_label, setting_label
from cffmpi.report.panel_plan import QUANTITY, Line, Plan
from cffmpi.report.variables import AXES, along_axis, is_positive, kind_of


@dataclass(frozen=True)
class Look:
    """The options of `cffmpi.plot` that change no number."""

    overlay: str | None
    prior: bool
    log_y: bool | None
    times_x: bool | None
    ylim: Sequence[float] | None
    columns: int | None
    grid: bool

    def __post_init__(self) -> None:
        ylim = self.ylim
        if ylim is not None and not (len(ylim) == 2 and (0 if self.log_y else -np.inf) < ylim[0] < ylim[1] < np.inf):
            raise InputError("`ylim` is the lowest and the highest value; on a logarithmic axis, both positive.")
        if self.columns is not None and self.columns < 1:
            raise InputError(f"`columns` is at least 1, not {self.columns}.")


def overlay_label(line: Line, overlay: str | None) -> str:
    """What tells a line from the others of its panel, for the legend."""
    if overlay == QUANTITY:
        return " ".join(filter(None, (line.name, line.held.get("harmonic"), line.held.get("spin_harmonic"))))
    shown = overlay in line.held and not line.follows_data
    return setting_label(overlay, line.held[overlay]).replace("$x_B$", "xB") if overlay and shown else ""


def line_title(line: Line, overlay: str | None, hidden: Sequence[str]) -> str:
    """The variables that are held along a line, without those `hidden`."""
    obvious = ("harmonic", "spin_harmonic", overlay, *hidden)  # on the vertical axis, or in the legend
    return panel_title(
        setting_label(name, value, roughly=line.follows_data and name in AXES)
        for name, value in line.held.items()
        if (name not in obvious or (name == overlay and line.follows_data))
        and (value not in ("", "p", "photon") if isinstance(value, str) else not np.isnan(value))
    )


def _is_scaled(line: Line, look: Look) -> bool:
    """Whether it is drawn times its abscissa. CFFs and the quarks' GPDs grow as 1/x, and only so fit on a page."""
    if look.times_x is not None or look.log_y:
        return bool(look.times_x)
    kind, rows = kind_of(line.name), line.rows
    if kind != "cff" and (kind != "gpd" or split_partons(line.name)[1] == "g"):
        return False
    sizes = rows["xB"] if kind == "cff" else np.maximum(np.abs(rows["x"]), rows["xi"])
    return line.against in ("xB", "xi", "x") and bool(sizes.max() > (300 if kind == "cff" else 100) * sizes.min())


def scale_factors(line: Line, rows: Array, look: Look) -> Floats:
    """What the values of these rows are multiplied by on the line's panel."""
    return along_axis(rows, line.against) if _is_scaled(line, look) else np.ones(len(rows))


def grid_columns(panels: Sequence[Sequence[Line]]) -> int:
    """How many panels stand side by side: a row for each quantity, where each has a few panels."""
    count, names = len(panels), [lines[0].name for lines in panels]
    if 1 < (each := names.count(names[0])) <= 5 and names == [name for name in names[::each] for _ in range(each)]:
        return each if each < count or count != 4 else 2
    return 2 if count in (2, 4) else 3 if count in (3, 5, 6, 9) else 4


def set_axes(ax: Axes, plan: Plan, lines: Sequence[Line], look: Look) -> None:
    """Label a panel whose `lines` are drawn, and choose its scales and ticks."""
    line, against = lines[0], lines[0].against
    times = f"{AXIS_LABELS[against].partition('  ')[0]} · "
    labels = list(dict.fromkeys(times * _is_scaled(each, look) + quantity_label(each.rows[0]) for each in lines))
    scaled = any(_is_scaled(each, look) for each in lines)
    ax.set(xlabel=AXIS_LABELS[against], ylabel=", ".join(labels) if len(labels) <= 3 else times * scaled + "value")
    centres = np.concatenate([np.asarray(drawn.get_ydata(), float) for drawn in ax.lines])
    low, high = np.nanmin(centres, initial=np.inf), np.nanmax(centres, initial=-np.inf)
    if look.log_y and high <= 0:
        raise InputError(f"{line.name} is nowhere positive here, so its axis cannot be logarithmic.")
    if look.log_y or (look.log_y is None and is_positive(line.rows[0]) and 0 < 30 * low < high):
        style.log_y(ax)
    if look.ylim is not None:
        ax.set_ylim(*look.ylim)
    first, last = ax.get_xlim()
    if logarithmic := plan.is_logarithmic(against) and first > 0 and (plan.log_x or last > 8 * first):
        ax.set_xscale("log")
    elif against == "x" and line.follows_data and plan.log_x is None:
        rows = line.measured[0][0].table.rows[line.measured[0][1]]
        spread_small_x(ax, rows["x"], rows["value"], vertical=not scaled and look.ylim is None)
    if any(each.measured for each in lines):  # with margins, or the outer points would be cut
        ax.autoscale(axis="x")
    if logarithmic:
        style.plain_log_ticks(ax.xaxis)
    if against == "phi" and np.ptp(ax.get_xlim()) >= 180:
        ax.xaxis.set_major_locator(MultipleLocator(90))
    if look.grid:
        ax.grid(color="#BBBBBB", linewidth=0.4)
