"""Which panels a figure has, the kinematics of each one's curves, and the measurements that belong on them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements import checks
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.table import Table
from cffmpi.physics.kinematics import skewness
from cffmpi.problem.quantities import Sites
from cffmpi.report.bands import typical_point
from cffmpi.report.curves import curves, spread
from cffmpi.report.variables import AXES, SKEWS, WORDS, Shown, coordinate, is_near_pole, is_physical, rows_at

log = logging.getLogger(__name__)

QUANTITY = "quantity"  # what `overlay` calls the things shown
_POINTS = 60  # on a curve
_GPD_POINTS = 24  # on a curve of a GPD in ξ or Q², where each needs an evolution of its own
_MOST_BINS = 24  # panels for one quantity, where the data choose them
_LONG_LIST = 8  # more values than this are taken for the axis
_OPTIONAL = ("target_energy", "spin_axis", "target")
_DEFAULTS = {"beam_charge": -1.0, "t_limit": 1.0, "spin_axis": "photon", "target_energy": np.nan}


class Line(NamedTuple):
    """One quantity along a panel's axis, which every source draws, and the rows of data sets that go with it."""

    against: str
    held: dict[str, Any]  # the other variables; where they follow the data, their medians
    rows: Array
    measured: list[tuple[Dataset, Ints]]
    follows_data: bool = False

    @property
    def name(self) -> str:
        """Of its quantity."""
        return str(self.rows["observable"][0])


@dataclass(frozen=True)
class Plan:
    """A request for a figure, as `cffmpi.plot` explains it.

    `given` has a list of values for some variables. `sites` and `target` are those of the data that set the defaults.
    """

    against: str | None
    given: dict[str, list[Any]]
    datasets: Sequence[Dataset]
    sites: Sites
    target: str
    near: float
    log_x: bool | None

    def __post_init__(self) -> None:
        if self.against is not None and self.against not in AXES:
            raise InputError(f"No axis is called '{self.against}'. {suggestion(self.against, AXES)}")
        if len(skews := [name for name in SKEWS if name in (*self.given, self.against)]) > 1:
            raise InputError(f"{' and '.join(skews)} are one variable. Give it in one way.")
        if not 0 <= self.near <= 10:
            raise InputError(f"`near` is a fraction such as 0.15, not {self.near:g}.")

    def _variables(self, shown: Shown) -> list[str]:
        asked = (*self.given, *shown.fixed, self.against)
        skew = next((name for name in SKEWS if name in asked), "xi" if shown.kind == "gpd" else "xB")
        return shown.variables(skew, "harmonic" in asked)

    def _axes(self, shown: Shown) -> list[str]:
        """Those that it may be drawn against, the best first."""
        own = [name for name in self._variables(shown) if name in AXES]
        if self.against and self.against not in own:
            raise InputError(f"{shown.name} can be drawn against {' or '.join(own)}, but not against {self.against}.")
        counts = {name: len(self.given.get(name, ())) for name in own}
        long = [name for name in own if counts[name] > _LONG_LIST]
        free = [name for name in own if not counts[name]] or [max(own, key=counts.__getitem__)]
        return [self.against] if self.against else long[:1] or free

    def is_logarithmic(self, against: str) -> bool:
        """Whether the horizontal axis is. By default that in xB, ξ or Q² is, unless it reaches zero."""
        lowest = min((-end if against == "t" else end for end in self.given.get(against, ())), default=np.inf)
        if self.log_x and (lowest <= 0 or against == "phi"):
            raise InputError(f"An axis in {against} that reaches zero cannot be logarithmic. Narrow its range.")
        return against in ("xB", "xi", "Q2") and lowest > 0 if self.log_x is None else self.log_x

    def _default_range(self, against: str) -> tuple[float, float]:
        """Somewhat beyond the data."""
        ends = {}
        for name, usual in {"xB": (0.02, 0.3), "t": (-0.5, -0.1), "Q2": (1.5, 6.0)}.items():
            values = getattr(self.sites, name)[np.isfinite(getattr(self.sites, name))]
            ends[name] = (values.min(), values.max()) if len(values) else usual
        xB = ends["xB"][0] / 2, min(1.6 * ends["xB"][1], (1 + ends["xB"][1]) / 2)
        return {
            "xB": xB,
            "xi": tuple(skewness(np.array(xB))),
            "W": (2.0, 150.0),
            "phi": (0.0, 360.0),
            "t": (-0.01 if self.log_x else 0.0, 1.5 * ends["t"][0] - 0.05),
            "Q2": (min(ends["Q2"][0], max(1.0, ends["Q2"][0] / 1.5)), 2 * ends["Q2"][1]),
            "x": (1e-3 if self.log_x else -1.0, 1.0),
        }[against]

    def _grid(self, against: str, ends: Sequence[float], count: int = _POINTS) -> Floats:
        first, last = sorted(ends, key=lambda end: -end if against == "t" else end)
        return (np.geomspace if self.is_logarithmic(against) and first else np.linspace)(first, last, count)

    def _points(self, shown: Shown, against: str, rows: Array) -> Floats:
        """Where to evaluate a curve. Its `rows` sample the physical part of its range finely."""
        fine = coordinate(rows, against)
        count = _GPD_POINTS if shown.kind == "gpd" and against in (*SKEWS, "Q2") else _POINTS
        along = self._grid(against, [fine[0], fine[-1]], {"x": 200, "phi": 73}.get(against, count))
        edges = np.flatnonzero(np.diff(is_near_pole(rows)))  # of the gap that the curve has there
        extra = [fine[edges], fine[edges + 1]]
        if shown.kind == "observable" and against == "t":  # amplitudes go as √(tmin − t)
            extra.append(along[0] + (along[3] - along[0]) * np.linspace(0, 1, 12)[1:-1] ** 2)
        if shown.kind == "gpd" and against == "x":  # a GPD has kinks at |x| = ξ
            kinks = rows["xi"][0] * np.array([-1, 1])
            extra.append(kinks[(kinks > along[0]) & (kinks < along[-1]) & (kinks != 0)])
        elif shown.kind == "gpd" and against in SKEWS:
            extra.append(fine[np.flatnonzero(np.diff(np.abs(rows["x"]) > rows["xi"]))])
        return np.union1d(along, np.concatenate(extra))[:: -1 if against == "t" else 1]

    def _line(self, shown: Shown, against: str, held: dict[str, Any]) -> Line:
        """At kinematics that were asked for. Where a part of its range is unphysical, the curve ends."""
        asked = self.given.get(against) or self._default_range(against)
        if len(set(asked)) < 2:
            raise InputError(f"The axis needs a range of {against}, not the one value {asked[0]:g}.")
        along = np.unique(asked)[:: -1 if against == "t" else 1] if asked[2:] else self._grid(against, asked, 1000)
        rows = rows_at(shown.name, held | {against: along})
        if not (physical := is_physical(rows)).any():
            rows = rows[len(rows) // 2 :][:1]
        elif not asked[2:]:
            rows = rows_at(shown.name, held | {against: self._points(shown, against, rows[physical])})
        if shown.kind == "observable":
            checked = rows[is_physical(rows)] if physical.any() else rows
            checks.check_kinematics(Table(shown.name, checked, np.full(len(checked), shown.name)))
        exact = {name: [value] for name, value in held.items() if name in self.given or name not in AXES}
        measured = []
        for dataset in self.datasets:
            if len(chosen := np.flatnonzero(self._select(dataset, shown, against, exact))):
                bins = (
                    curves(dataset.table.take(chosen), [_column(shown, against)]) if shown.kind == "observable" else []
                )
                # A cross section changes much from one bin to the next, so a panel takes only the nearest.
                apart = [_distance(dataset.table.rows[chosen[curve.rows]], held) for curve in bins]
                measured.append((dataset, chosen[bins[np.argmin(apart)].rows] if bins else chosen))
        return Line(against, held, rows, measured)

    def _select(self, dataset: Dataset, shown: Shown, against: str | None, held: Mapping[str, list[Any]]) -> Bools:
        """The rows of this quantity that are near one value of each variable `held`, and within the axis."""
        rows = dataset.table.rows
        chosen = rows["observable"] == shown.name
        for name, values in held.items():
            own = coordinate(rows, name)
            if name in WORDS:
                chosen &= np.isin(own, values + [""] * ("photon" in values))
            elif name == "phi":
                chosen &= (np.abs((own[:, None] - values + 180) % 360 - 180) <= 90 * self.near).any(axis=1)
            else:
                wanted = rows["xi"][:, None] if values == ["xi"] else np.array(values)
                tolerance = 0 if name == "beam_charge" else self.near
                chosen &= np.isclose(own[:, None], wanted, tolerance, 1e-12, equal_nan=True).any(axis=1)
        if against:
            own, ends = coordinate(rows, against), self.given.get(against, [-np.inf, np.inf])
            chosen &= (own >= min(ends)) & (own <= max(ends))
        return chosen

    def _bins(self, shown: Shown, axes: list[str]) -> Iterator[tuple[Dataset, Ints, str]]:
        """The curves of the data that the values given select, and each one's axis."""
        forced = axes[0] if len(axes) == 1 else None
        held = {name: self.given[name] for name in self._variables(shown) if name in self.given and name != forced}
        held |= {name: [value] for name, value in shown.fixed.items()}
        axis = {_column(shown, name): name for name in axes}
        for dataset in self.datasets:
            if len(chosen := np.flatnonzero(self._select(dataset, shown, forced, held))):
                for curve in curves(dataset.table.take(chosen), list(axis)):
                    yield dataset, chosen[curve.rows], axis[curve.against]

    def _through(self, shown: Shown, dataset: Dataset, chosen: Ints, against: str) -> Line:
        """A line through the kinematics of some measurements, which may drift along it."""
        rows = dataset.table.rows[chosen]
        rows = rows[np.argsort(coordinate(rows, against))]
        own = coordinate(rows, against)
        ends = [own[0], own[-1]]
        if against == "phi":
            ends = [0, 360] if own[0] >= 0 else [-180, 180]
        elif own[0] == own[-1]:  # a band needs some width to be seen
            ends = [0.97 * own[0], 1.03 * own[0]] if own[0] else [0.0, -0.01 if against == "t" else 0.01]
        ends = self.given.get(against, ends)
        along = self._grid(against, [min(ends), max(ends)], 73 if against == "phi" else 30)
        if against == "x":  # a GPD may change by decades between its rows, and be infinite at x = 0
            along = np.union1d(along[np.abs(along) > np.abs(own).min()], own)
        held, values = {}, {}
        fixed = {"harmonic": rows["harmonic"][0]} if rows["harmonic"][0] else {}
        for name in self._variables(Shown(shown.name, fixed)):
            if name != against:
                others = coordinate(rows, name)
                held[name] = str(others[0]) if name in WORDS else float(np.median(others))
                drifts = name in AXES and against != "phi"
                values[name] = np.interp(along, own, others) if drifts else held[name]
        return Line(against, held, rows_at(shown.name, values | {against: along}), [(dataset, chosen)], True)

    def _lines(self, shown: Shown) -> list[Line]:
        axes, given = self._axes(shown), self.given | {name: [value] for name, value in shown.fixed.items()}
        needed = [name for name in self._variables(shown) if name != axes[0]]
        usual = (*_OPTIONAL, *_DEFAULTS, *["Q2"] * (shown.kind != "observable"))
        if any(name not in given and name not in usual for name in needed) and (bins := list(self._bins(shown, axes))):
            if len(bins) > _MOST_BINS:
                log.info("%s: %d of %d bins are drawn. Give kinematics to choose.", shown.name, _MOST_BINS, len(bins))
            return [self._through(shown, *found) for found in spread(bins, _MOST_BINS)]
        point = typical_point(self.sites)
        defaults = _DEFAULTS | point | {"xi": float(f"{skewness(np.array(point['xB'])):.2g}"), "target": self.target}
        for name in needed:
            if name not in given and name not in defaults:
                needs = f"{shown.name} against {axes[0]} needs {name}{' or a harmonic' * (name == 'phi')}."
                raise InputError(needs + " The data have no such row to take it from." * bool(self.datasets))
        values = [list(dict.fromkeys(given.get(name) or [defaults[name]])) for name in needed]
        _check_count(prod(map(len, values)))
        return [self._line(shown, axes[0], dict(zip(needed, held, strict=True))) for held in product(*values)]

    def panels(self, things: Sequence[Shown], overlay: str | None) -> list[list[Line]]:
        """Each panel's lines. Those that differ only in the variable `overlay` share one."""
        used = {name for shown in things for name in self._variables(shown)} | {"target", "Q2"}
        for name in self.given.keys() - used:
            beside = " beside a harmonic" * (name == "phi" and "harmonic" in used)
            raise InputError(f"Nothing that is drawn depends on {name}{beside}. Leave it out.")
        if overlay not in (None, QUANTITY, *self.given):
            hint = suggestion(str(overlay), [QUANTITY, *self.given])
            raise InputError(f"`overlay` takes a variable that was given, or '{QUANTITY}', not '{overlay}'. {hint}")
        found: dict[str, list[Line]] = {}
        for shown in things:
            for line in self._lines(shown):
                shared = (QUANTITY, *shown.fixed) if overlay == QUANTITY else (overlay,)
                apart = {key: value for key, value in {QUANTITY: line.name, **line.held}.items() if key not in shared}
                found.setdefault(repr((line.against, apart, line.follows_data and len(found))), []).append(line)
            _check_count(sum(map(len, found.values())))
        drawn = {id(dataset) for lines in found.values() for line in lines for dataset, _ in line.measured}
        if self.datasets and not drawn:
            log.warning("No row of the data has these quantities near these kinematics. A larger `near` takes more.")
        return list(found.values())


def _column(shown: Shown, variable: str) -> str:
    """That of a table which holds this variable."""
    return ("xi" if shown.kind == "gpd" else "xB") if variable in SKEWS else variable


def _distance(rows: Array, held: Mapping[str, Any]) -> float:
    names = [name for name in held if name in (*AXES, "beam_energy")]
    scales = {name: 90 if name == "phi" else held[name] or 1 for name in names}
    return sum(((np.median(coordinate(rows, name)) - held[name]) / scales[name]) ** 2 for name in names)


def _check_count(lines: int) -> None:
    if lines > limits.CURVES:
        raise InputError(f"The figure would have {lines} panels or overlays, and the limit is {limits.CURVES}.")
