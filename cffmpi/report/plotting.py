"""Figures that the user chooses: any quantity, against any of its variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from cffmpi.arrays import Array
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.file import is_hdf5, load
from cffmpi.ensemble.sources import SourceLike, open_source, open_sources
from cffmpi.errors import InputError
from cffmpi.measurements.checks import check_errors
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.reading import read_dataset, read_rows
from cffmpi.measurements.table import made_table
from cffmpi.models.source import Source
from cffmpi.physics.cffs import PARTS, TWIST_TWO
from cffmpi.problem.card_tables import is_card
from cffmpi.problem.fit import read_data
from cffmpi.problem.quantities import Sites, data_sites
from cffmpi.report.panel_axes import Look
from cffmpi.report.panel_drawing import draw
from cffmpi.report.panel_plan import Plan
from cffmpi.report.style import Figure
from cffmpi.report.variables import checked, read_shown

if TYPE_CHECKING:
    from cffmpi.measurements.reading import TableLike

    DataLike = Dataset | Ensemble | TableLike

Sources = SourceLike | Sequence[SourceLike] | Mapping[str, SourceLike]
GROUPS = {"twist-two": TWIST_TWO, "flip": tuple(name for name in PARTS if name not in TWIST_TWO)}
_LOGARITHMIC = {None: (None, None), "x": (True, False), "y": (False, True), "xy": (True, True), "none": (False, False)}


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def named_sources(sources: Sources) -> dict[str, Source]:
    """One or more sources, opened, under their names or the keys of a dict."""
    if isinstance(sources, Mapping):
        return {name: open_source(source) for name, source in sources.items()}
    return open_sources(_several(sources))


def _datasets(data: DataLike) -> list[Dataset]:
    """The measurements of a table, a card or an ensemble."""
    if isinstance(data, Dataset):
        return [data]
    if not isinstance(data, Ensemble | str | PathLike):
        table = read_rows(data)
        table.require(np.ones(len(table), bool), "value")
        check_errors(table)
        return [Dataset(table)]
    if isinstance(data, Ensemble) or is_hdf5(data):
        return (data if isinstance(data, Ensemble) else load(data)).fit.data.datasets
    return read_data(data)[1].datasets if is_card(str(data)) else [read_dataset(DataEntry(table=str(data)))]


def _local_fits(local: Mapping[str, Array]) -> Dataset:
    known = np.isfinite(local["mean"])
    columns = {"observable": "cff", "value": "mean", "stat": "std"} | {key: key for key in ("xB", "t", "Q2", "target")}
    return Dataset(made_table("local fits", **{key: np.asarray(local[own])[known] for key, own in columns.items()}))


def plot(
    what: str | Sequence[str],
    sources: Sources = (),
    against: str | None = None,
    *,
    data: DataLike | Sequence[DataLike] = (),
    local: Mapping[str, Array] | None = None,
    near: float = 0.15,
    overlay: str | None = None,
    prior: bool = False,
    log: str | None = None,
    times_x: bool | None = None,
    ylim: Sequence[float] | None = None,
    columns: int | None = None,
    grid: bool = False,
    sites: Sites | None = None,
    **kinematics: Any,
) -> Figure:
    """Draw CFFs, GPDs, their moments or observables: each source's mean and 68% band, with measurements.

    There is a panel for each quantity, and for each combination of the values that the other variables are given. The
    ensemble with most data sets the defaults, and what is shaded as extrapolation.

    Parameters
    ----------
    what : str or sequence of str
        Such as `"ImH"`, `"crossover"`, `"subtraction"`, `"H_u"`, `"J_q"`, `"XUU"`, or with a harmonic `"AC:cos1"`.
        `"twist-two"` and `"flip"` stand for those CFF parts.
    sources : source, or a sequence or dict of them
        Anything that `cffmpi.open_source` takes. A dict's keys go into the legend.
    against : {"xB", "xi", "W", "t", "Q2", "phi", "x"}, optional
        The horizontal axis. By default a variable with more than eight values, or else one with none.
    data : table, DataFrame, card or ensemble, or a sequence of them
        Measurements to add. If a variable that they need is left open, each of their bins gets a panel at its own
        kinematics, and the variables given only choose among the bins.
    local : dict of str to ndarray, optional
        The `columns()` of what `cffmpi.local` returns, to add like data.
    near : float
        By what fraction a measurement's kinematics may differ from those given; for φ, a fraction of 90°.
        Of an observable, each table's nearest bin is taken. Where the difference matters, a cross marks the
        source's mean for the measurement itself.
    overlay : str, optional
        A variable whose values share a panel; or `"quantity"`, for all of `what`.
    prior : bool
        Outline the 68% band that each ensemble had before it saw data.
    log : {"x", "y", "xy", "none"}, optional
        The logarithmic axes. By default a wide range of xB, ξ or Q², and a cross section that falls steeply.
    times_x : bool, optional
        Multiply by the horizontal variable. By default, CFFs and the quarks' GPDs where they reach small x.
    ylim : (float, float), optional
    columns : int, optional
        Of panels.
    grid : bool
        Draw grid lines.
    sites : Sites, optional
        Kinematics to centre the figure on, in place of the data's.
    **kinematics
        One or more values of `xB` (or `xi`, or `W`), `t`, `Q2`, `x`, `phi` or `harmonic`, `target`, `beam_energy`,
        `beam_charge`, `target_energy`, `beam_polarization`, `spin_harmonic`, `spin_axis` and `t_limit`, as in a
        table's columns: in GeV and degrees, with t negative. For the axis, two values are the ends of a range.
        `x="xi"` is the cross-over line, and ξ = xB/(2 − xB).

    Returns
    -------
    matplotlib.figure.Figure
        Its `numbers` are the columns of all that is drawn, for `pandas.DataFrame`. `times_x` does not change them.

    Examples
    --------
    >>> figure = cffmpi.plot(["ImH", "ReH"], ["km09a", "km09b"], "xi", t=[-0.1, -0.3])
    >>> len(figure.axes), sorted(set(figure.numbers["t"].tolist()))
    (4, [-0.3, -0.1])
    >>> cffmpi.plot("AC:cos1", "km09b", data="hermes2009-ac").savefig("charge.pdf")
    """
    things = [read_shown(text) for name in dict.fromkeys(_several(what)) for text in GROUPS.get(name, [str(name)])]
    given = {name: checked(name, values) for name, values in kinematics.items() if values is not None}
    if not things:
        raise InputError("Name something to draw, such as ImH.")
    if log not in _LOGARITHMIC:
        raise InputError(f"`log` is x, y, xy or none, not '{log}'.")
    look = Look(overlay, prior, _LOGARITHMIC[log][1], times_x, ylim, columns, grid)
    named = named_sources(sources)
    datasets = [dataset for one in _several(data) for dataset in _datasets(one)]
    datasets += [_local_fits(local)] if local is not None else []
    if not named and not datasets:
        raise InputError("Name a source, such as an ensemble file or km09b, or some data.")
    ensembles = [source for source in named.values() if isinstance(source, Ensemble)]
    guide = max(ensembles, key=lambda ensemble: len(ensemble.data_sites.t), default=None)
    sites = sites or (guide.data_sites if guide else data_sites(made_table("", observable="", t=np.nan).rows))
    target = next((source.targets[0] for source in (guide, *named.values()) if source), "p")
    plan = Plan(against, given, datasets, sites, target, near, _LOGARITHMIC[log][0])
    return draw(plan, plan.panels(things, overlay), named, guide, look)
