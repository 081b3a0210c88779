"""What the figures share. They use no pyplot, so they need no display and leave no global state."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from statistics import NormalDist
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from cffmpi.arrays import Array
from cffmpi.report.labels import literal

# Okabe and Ito's colours, which stay apart under colour blindness. Lines differ in their dashes too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
DASHES: tuple[Any, ...] = ("-", "--", "-.", (0, (7, 1.5, 1, 1.5, 1, 1.5)))  # dots are for priors
SHADE = "#E6E6E6"


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that a notebook shows without pyplot. One from `cffmpi.plot` has its `numbers`."""

    numbers: dict[str, Array]

    def _repr_png_(self) -> bytes:
        """So that a notebook shows it without pyplot."""
        image = BytesIO()
        self.savefig(image, format="png", dpi=100, pil_kwargs={"compress_level": 3})
        return image.getvalue()


def colour(index: int) -> str:
    """The colours, over and over."""
    return COLOURS[index % len(COLOURS)]


def unit_gaussian(axes: Axes, low: float, high: float, area: float = 1.0) -> Line2D:
    """Draw what a histogram of honest pulls, with this `area`, should follow."""
    x = np.linspace(low, high, 200)
    return axes.plot(x, area * np.vectorize(NormalDist().pdf)(x), "k")[0]


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.5, 2.8), below: float = 0, above: float = 0
) -> tuple[Figure, list[Axes]]:
    """A grid with a strip above it for the legend. Fixed margins draw twice as fast.

    There are `below` inches free under the grid, and `above` inches more for each panel's title.
    """
    columns = min(columns, count)
    rows, width, height = ceil(count / columns), size[0], size[1] + above
    total = max(columns * width, 7.0), rows * height + 0.45 + below
    figure = Figure(figsize=total)
    width = total[0] / columns
    axes = []
    for i in range(count):
        left, bottom = i % columns * width + 0.85, (rows - 1 - i // columns) * height + 0.55 + below
        box = left / total[0], bottom / total[1], (width - 1.05) / total[0], (height - 0.85 - above) / total[1]
        axes.append(figure.add_axes(box))
        axes[-1].tick_params(labelsize=9)
        axes[-1].locator_params(nbins=5)
    return figure, axes


def titled_panels(titles: Sequence[str], columns: int = 3, below: float = 0) -> tuple[Figure, list[Axes]]:
    """As `panels`, with room for these titles. A panel that stands alone is larger."""
    above = 0.15 * max(text.count("\n") for text in titles)
    size = (7.0, 4.2) if len(titles) == 1 and not below else (3.8, 2.8)
    figure, axes = panels(len(titles), columns, size, below, above)
    for ax, text in zip(axes, titles, strict=True):
        title(ax, text)
    return figure, axes


def title(axes: Axes, text: str) -> None:
    """Put a small title above a panel."""
    axes.set_title(text, fontsize=9, y=1.0)


def remark(axes: Axes, lines: Sequence[str]) -> None:
    """Put a few words of users' text into a panel's upper corner."""
    if lines:
        box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1.5}
        text = "\n".join(literal(line, 60) for line in lines)
        axes.text(0.97, 0.96, text, transform=axes.transAxes, ha="right", va="top", fontsize=8, bbox=box, zorder=5)


def _make_room(figure: Figure, below: float, above: float) -> None:
    """Add so many inches, and leave the panels as they are."""
    old = figure.get_figheight()
    new = old + below + above
    figure.set_figheight(new)
    for axes in figure.axes:
        left, bottom, width, height = axes.get_position().bounds
        axes.set_position((left, (bottom * old + below) / new, width, height * old / new))


def colour_bar(figure: Figure, coloured: Any, label: str) -> None:
    """Explain colours in the 0.75 inches that `panels` left free below."""
    height = figure.get_figheight()
    bar = figure.add_axes((0.3, 0.5 / height, 0.4, 0.14 / height))
    figure.colorbar(coloured, bar, orientation="horizontal", extend="both", label=label)


def footnote(figure: Figure, lines: Sequence[str]) -> None:
    """Put lines of small print under the panels."""
    if lines:
        _make_room(figure, 0.1 + 0.18 * len(lines), 0)
        figure.text(0.5, 0.06 / figure.get_figheight(), "\n".join(lines), ha="center", va="bottom", fontsize=8.5)


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Put one legend, of handles by their labels, in the strip above the panels."""
    widths = [0.65 + 0.07 * len(literal(label)) for label in entries]  # in inches
    room = figure.get_figwidth()
    columns = len(entries) if sum(widths) < room else max(1, int(room / max(widths)))
    if (rows := ceil(len(entries) / columns)) > 2:
        _make_room(figure, 0, 0.19 * (rows - 2))
    figure.legend(
        list(entries.values()),
        list(map(literal, entries)),
        loc="upper center",
        ncols=columns,
        frameon=False,
        fontsize=9,
        borderaxespad=0.1,
    )


def plain_log_ticks(axis: Axis) -> None:
    """Plain numbers, and enough of them within a decade or two."""
    low, high = axis.get_view_interval()
    steps = (1, 2, 3, 5) if low > 0.005 and high < 12 * low else (1, 2, 5)  # longer numbers would touch
    axis.set_major_locator(LogLocator(subs=steps, numticks=99) if high < 60 * low else LogLocator(numticks=5))
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(4))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def log_y(axes: Axes) -> None:
    """Make the vertical axis logarithmic, with plain numbers. Those draw several times as fast as powers of ten."""
    axes.set_yscale("log")
    plain_log_ticks(axes.yaxis)


def log_x(axes: Axes) -> None:
    """Make the horizontal axis logarithmic, with plain numbers."""
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)
