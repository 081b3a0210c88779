"""Draw the panels that a `Plan` has laid out, and keep their numbers."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cffmpi.arrays import Array, Floats
from cffmpi.ensemble.bands import gaussian_band
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.statistics import Band
from cffmpi.errors import InputError
from cffmpi.measurements.table import filled_columns
from cffmpi.models.source import FITTED, Source
from cffmpi.physics.cffs import PARTS, SUBTRACTION
from cffmpi.report import style
from cffmpi.report.bands import (
    draw_band,
    draw_outline,
    draw_points,
    keep_view_near,
    shade_outside,
    thinned,
)
from cffmpi.report.line_values import FIELDS, bands, can_draw
from cffmpi.report.panel_axes import Look, grid_columns, line_title, overlay_label, scale_factors, set_axes
from cffmpi.report.panel_plan import Line, Plan
from cffmpi.report.style import Figure
from cffmpi.report.variables import along_axis, is_forbidden_t, kind_of

log = logging.getLogger(__name__)

_MARKERS = "os^vDPX"
_DRAWN = ("mean", "low68", "high68")
_NOTICEABLE = 0.25  # of a measurement's error
_Found = dict[int, list[Band]]  # by a line's id: the band along it, and then at each data set's rows


def _evaluate(source: Source, lines: Sequence[Line], at_data: bool = True) -> _Found:
    pieces = {
        id(line): [line.rows, *(dataset.table.rows[chosen] for dataset, chosen in line.measured if at_data)]
        for line in lines
        if can_draw(source, line.rows[0])
    }
    flat = [(rows, place > 0) for own in pieces.values() for place, rows in enumerate(own)]
    found = iter(bands(source, *zip(*flat, strict=True)) if flat else ())
    return {key: [next(found) for _ in own] for key, own in pieces.items()}


def _refuse_empty(lines: Sequence[Line], sources: Mapping[str, Source], found: Mapping[str, _Found]) -> None:
    """A panel needs something in it."""
    for line in lines:
        if not line.measured and not any(id(line) in own for own in found.values()):
            for source in sources.values():  # the first says why, best in its own words
                if kind_of(line.name) in ("gpd", "moment"):
                    source.check_gpds()
                else:
                    source.sites(0.1, 0.0, 2.0, str(line.rows["target"][0]))
                cure = " That takes a fit with `model.dispersion = true`." * (line.name == SUBTRACTION)
                raise InputError(f"{source.name} has no {line.name}.{cure}")
            raise InputError(f"The data have no {line.name} near these kinematics, and no source was given.")
    for label in (label for label, own in found.items() if not own):
        log.warning("%s is not drawn: it has none of these quantities for this target.", label)


def _as_drawn(line: Line, band: Band, look: Look) -> tuple[Floats, Band]:
    """The abscissae and the band on the panel. At ξ = 0, a GPD's two sides are not joined."""
    x, factor = along_axis(line.rows, line.against), scale_factors(line, line.rows, look)
    gap = np.flatnonzero(np.diff(x > 0) & (line.rows["xi"][1:] == 0) & (line.against == "x")) + 1
    return np.insert(x, gap, 0), {key: np.insert(band[key] * factor, gap, np.nan) for key in _DRAWN}


class _Drawing:
    """The state that a figure's panels share: the bands, the legend and the numbers so far."""

    def __init__(self, sources: Mapping[str, Source], lines: Sequence[Line], look: Look) -> None:
        self.sources, self.look = sources, look
        self.found = {label: _evaluate(thinned(source), lines) for label, source in sources.items()}
        _refuse_empty(lines, sources, self.found)
        ensembles = {label: each for label, each in sources.items() if look.prior and isinstance(each, Ensemble)}
        self.priors = {
            label: _evaluate(each.prior(), lines, False) for label, each in ensembles.items() if each.has_prior
        }
        if look.prior and not self.priors:
            raise InputError("None of these sources has a prior. Only a fit with `training.anchor` above 0 does.")
        self.overlays = list(dict.fromkeys(overlay_label(line, look.overlay) for line in lines))
        self.tables = list(dict.fromkeys(dataset.table.name for line in lines for dataset, _ in line.measured))
        self.curves: dict[str, Any] = {}
        self.marks: dict[str, Any] = {}
        self.numbers: list[tuple[Array, dict[str, Any]]] = []

    def keep(self, panel: int, label: str, role: str, rows: Array, band: Band, source: Source | None) -> None:
        """Add a band to the figure's numbers."""
        outside = source.extrapolated_rows(rows) if source else np.zeros(len(rows), bool)
        known = np.isfinite(band["mean"])
        results = {key: band[key][known] for key in FIELDS} | {"extrapolated": outside[known]}
        self.numbers.append((rows[known], {"panel": panel + 1, "source": label, "role": role} | results))

    def colour(self, line: Line, source: int) -> int:
        """Its index. Colours tell overlays apart, or else the sources."""
        return self.overlays.index(overlay_label(line, self.look.overlay)) if self.overlays[1:] else source

    def draw_sources(self, ax: Axes, panel: int, line: Line) -> None:
        """Each source's band along a line, and its predictions for the measurements where those lie off it."""
        x, extra = along_axis(line.rows, line.against), overlay_label(line, self.look.overlay)
        for index, (label, source) in enumerate(self.sources.items()):
            if id(line) not in self.found[label]:
                continue
            (band, *at_data), colour = self.found[label][id(line)], self.colour(line, index)
            name = extra if extra and len(self.sources) == 1 else ", ".join(filter(None, (label, extra)))
            handle = draw_band(
                ax, *_as_drawn(line, band, self.look), colour, index if len(self.sources) > 1 else colour
            )
            self.curves[name] = handle if isinstance(handle, tuple) else self.curves.get(name, handle)
            assumed = isinstance(source, Ensemble) and line.name in PARTS and not source.has(line.name)
            self.keep(panel, label, "assumed zero" if assumed else "curve", line.rows, band, source)
            for (dataset, chosen), own in zip(line.measured, at_data, strict=True):
                rows, order = dataset.table.rows[chosen], np.argsort(x)
                where = along_axis(rows, line.against)
                shift = np.abs(own["mean"] - np.interp(where, x[order], band["mean"][order]))
                if not (shift <= _NOTICEABLE * dataset.errors[chosen]).all():
                    y, paint = own["mean"] * scale_factors(line, rows, self.look), style.colour(colour)
                    (cross,) = ax.plot(where, y, "x", color=paint, markersize=4.5, zorder=4)
                    self.marks.setdefault("mean at a point's own kinematics", cross)
                self.keep(panel, label, "at the data", rows, own, source)

    def draw_measured(self, ax: Axes, panel: int, line: Line) -> None:
        """The measurements that go with a line."""
        for dataset, chosen in line.measured:
            rows, errors, name = dataset.table.rows[chosen], dataset.errors[chosen], dataset.table.name
            where, marker = along_axis(rows, line.against), _MARKERS[self.tables.index(name) % len(_MARKERS)]
            factor = scale_factors(line, rows, self.look)
            paint = style.colour(self.colour(line, 0)) if self.overlays[1:] else "black"
            self.marks[name] = draw_points(ax, where, rows["value"] * factor, np.abs(errors * factor), marker, paint)
            self.keep(panel, name, "data", rows, gaussian_band(rows["value"], errors), None)

    def draw_priors(self, ax: Axes, panel: int, line: Line) -> None:
        """The outline of each ensemble's prior along a line."""
        for label, found in self.priors.items():
            for band in found.get(id(line), ()):
                colour = self.colour(line, list(self.sources).index(label))
                self.marks.setdefault("prior, 68%", draw_outline(ax, *_as_drawn(line, band, self.look), colour))
                self.keep(panel, label, "prior", line.rows, band, None)

    def focus(self, ax: Axes, lines: Sequence[Line]) -> None:
        """Keep what CFFs do at a forbidden t, such as the pion pole at t = 0, from flattening the rest."""
        values = [np.zeros(0)]
        for line in lines:
            allowed = ~is_forbidden_t(line.rows)
            for found in (*self.found.values(), *self.priors.values()):
                for band in found.get(id(line), ())[:1]:
                    values += [(band[key] * scale_factors(line, line.rows, self.look))[allowed] for key in _DRAWN]
            for dataset, chosen in line.measured:
                values.append(
                    dataset.table.rows["value"][chosen] * scale_factors(line, dataset.table.rows[chosen], self.look)
                )
        shown = np.concatenate(values)
        if len(shown := shown[np.isfinite(shown)]):
            keep_view_near(ax, shown.min(), shown.max())

    def columns(self) -> dict[str, Array]:
        """All that was kept, as one table."""
        rows = np.concatenate([rows for rows, _ in self.numbers])
        results = {
            key: np.concatenate([np.broadcast_to(own[key], len(some)) for some, own in self.numbers])
            for key in self.numbers[0][1]
        }
        about = {key: results.pop(key) for key in ("panel", "source", "role")}
        kinematics = {
            key: values for key, values in filled_columns(rows).items() if key not in ("value", "stat", "syst")
        }
        return about | kinematics | results


def draw(
    plan: Plan, panels: Sequence[Sequence[Line]], sources: Mapping[str, Source], guide: Ensemble | None, look: Look
) -> Figure:
    """The figure, with its `numbers`. Kinematics beyond the data of `guide` are shaded."""
    drawing = _Drawing(sources, [line for lines in panels for line in lines], look)
    hidden = [] if any(source.needs_Q2 for source in sources.values()) or "Q2" in plan.given else ["Q2"]
    titles = [line_title(lines[0], look.overlay, hidden * (kind_of(lines[0].name) == "cff")) for lines in panels]
    figure, axes = style.titled_panels(titles, look.columns or grid_columns(panels))
    for panel, (ax, lines) in enumerate(zip(axes, panels, strict=True)):
        for line in lines:
            drawing.draw_sources(ax, panel, line)
            drawing.draw_measured(ax, panel, line)
        outside = [guide.extrapolated_rows(line.rows) for line in lines if guide]
        if outside and all(np.array_equal(outside[0], other) for other in outside[1:]):
            shade = shade_outside(ax, along_axis(lines[0].rows, lines[0].against), outside[0])
            drawing.marks |= {"extrapolation": shade} if outside[0].any() else {}
        every = np.concatenate([along_axis(line.rows, line.against) for line in lines])
        ax.set_xlim(every.min(), every.max())
        set_axes(ax, plan, lines, look)
        for line in lines:
            drawing.draw_priors(ax, panel, line)
        if look.ylim is None and ax.get_yscale() == "linear" and kind_of(lines[0].name) == "cff":
            drawing.focus(ax, lines)
        style.remark(ax, _remarks(lines, sources))
    style.legend(figure, drawing.curves | dict(sorted(drawing.marks.items(), key=lambda e: e[0] not in drawing.tables)))
    figure.numbers = drawing.columns()
    return figure


def _remarks(lines: Sequence[Line], sources: Mapping[str, Source]) -> list[str]:
    """Where a fit's band is no measurement."""
    names = list(dict.fromkeys(line.name for line in lines if kind_of(line.name) == "cff"))
    return [
        f"{label}: " * (len(sources) > 1) + f"{name} " * (len(names) > 1) + source.status(name)
        for label, source in sources.items()
        for name in names
        if isinstance(source, Ensemble) and (name in PARTS or source.has(name)) and source.status(name) != FITTED
    ]
