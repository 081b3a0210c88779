"""Quantities derived from each replica, beside the same quantities of draws from the prior."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.models.widths import ONE_SIGMA, width_ratio
from cffmpi.physics.gpd_names import GPD_QUANTITIES, MOMENTS
from cffmpi.tables import TextTable

if TYPE_CHECKING:
    from cffmpi.models.source import Source

_MOST_DRAWS, _FEWEST_FOR_RATIO = 2000, 8
_ROUNDING = 1e-6


def prior_of(source: Source) -> Source | None:
    """The anchors of the source's first replicas, if it has a prior and enough replicas to compare widths.

    Where the data say nothing a replica stays at its anchor, so the noise of these draws cancels in a ratio.
    """
    enough = source.has_prior and source.samples >= _FEWEST_FOR_RATIO
    return source.prior(min(source.samples, _MOST_DRAWS)) if enough else None


def band_of(samples: Floats) -> dict[str, Floats]:
    """The `mean`, `std`, `low68` and `high68` of an array (sample, point). One sample has no spread."""
    low, high = np.quantile(samples, ONE_SIGMA, axis=0)
    return {"mean": samples.mean(0), "std": samples.std(0, ddof=min(1, len(samples) - 1)), "low68": low, "high68": high}


def origin(prior_ratio: float) -> str:
    """In words, where a band of this width over the prior's comes from."""
    if np.isnan(prior_ratio):
        return ""
    return "mostly data" if prior_ratio < 0.5 else "data and prior" if prior_ratio < 0.8 else "mostly prior"


class Estimate(NamedTuple):
    """One quantity along a line."""

    samples: Floats  # (sample, point)
    prior: Floats | None  # (draw, point)
    at: dict[str, Floats]  # the coordinates of each point
    unit: str
    extrapolated: Bools

    @property
    def band(self) -> dict[str, Floats]:
        """The `mean`, `std`, `low68` and `high68` at each point."""
        return band_of(self.samples)

    @property
    def prior_ratio(self) -> Floats:
        """The 68% interval's width over the prior's: near 0 where data decide, near 1 where they say nothing.

        It is NaN without a prior, and where the prior leaves no freedom.
        """
        if self.prior is None:
            return np.full(self.samples.shape[1], np.nan)
        # What a sum rule fixes still varies by rounding errors.
        return np.where(self.prior.std(axis=0) > _ROUNDING, width_ratio(self.samples, self.prior), np.nan)


class Estimates(Mapping[str, Floats]):
    """By name, arrays (sample, point), with the assumptions behind them. `print` gives a summary.

    Attributes
    ----------
    estimates : dict of str to Estimate
        For each name its `samples`, `band`, `prior_ratio`, `unit`, and the coordinates `at`.
    notes : list of str
        The conventions and assumptions, in sentences.
    tables : list of TextTable
        The chief numbers.
    """

    def __init__(self, estimates: dict[str, Estimate], notes: Sequence[str], tables: Sequence[TextTable] = ()) -> None:
        self.estimates, self.notes, self.tables = estimates, list(notes), list(tables)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.estimates:
            raise KeyError(f"There is no '{name}'. {suggestion(name, self.estimates)}")
        return self.estimates[name].samples

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self.tables), "\n".join(self.notes)])

    def columns(self, names: Sequence[str] | None = None) -> dict[str, Array]:
        """A row for each of `names`, or of all, and each point, for `pandas.DataFrame`. A missing coordinate is NaN."""
        chosen = {name: self.estimates[name] for name in names or self.estimates}
        coordinates = dict.fromkeys((key for each in chosen.values() for key in each.at), np.nan)
        parts = []
        for name, each in chosen.items():
            part: dict[str, Any] = {"quantity": name, **coordinates, **each.at, **each.band, "unit": each.unit}
            part |= {"prior_ratio": each.prior_ratio, "extrapolated": each.extrapolated}
            parts.append({key: np.broadcast_to(values, each.samples.shape[1]) for key, values in part.items()})
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def summary_row(samples: Floats, prior: Floats | None) -> list[float | str]:
    """The mean, σ, width over the prior's and its meaning, of one number's samples (sample,)."""
    one = Estimate(samples[:, None], None if prior is None else prior[:, None], {}, "", np.zeros(1, bool))
    ratio = float(one.prior_ratio[0])
    return [float(one.band["mean"][0].round(9)) + 0.0, float(one.band["std"][0].round(9)), ratio, origin(ratio)]


SUMMARY_HEADER = ("mean", "σ", "width/prior's", "decided by")


def gpd_table(source: Source, axes: Mapping[str, Sequence[float]], names: Sequence[str] | None) -> dict[str, Array]:
    """The table of `cffmpi gpds`: a row for each name and each combination of `x`, `xi`, `t` and `Q2`.

    Without `x` and `xi` among the `axes`, the names are those of moments.
    """
    source.check_gpds(names or (), GPD_QUANTITIES)
    are_moments = bool(names) and all(name in MOMENTS for name in names or ())
    if axes.keys() & {"x", "xi"} != (set() if are_moments else {"x", "xi"}):
        raise InputError("GPDs need both x and xi, and moments such as A20_u take neither.")
    mesh = dict(zip(axes, np.ix_(*axes.values()), strict=True))
    method, draws = "moments" if are_moments else "gpds", prior_of(source)
    own = getattr(source, method)(names=names, **mesh)
    prior = getattr(draws, method)(names=names, **mesh) if draws else {}
    at = dict(zip(mesh, map(np.ravel, np.broadcast_arrays(*mesh.values())), strict=True))
    found = {name: Estimate(own[name], prior.get(name), at, "", np.zeros(1, bool)) for name in own}
    columns = Estimates(found, []).columns()
    return (
        {key: columns[key] for key in at}
        | {"gpd": columns["quantity"]}
        | {key: columns[key] for key in ("mean", "std", "low68", "high68", "prior_ratio")}
    )
