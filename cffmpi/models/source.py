"""Anything that gives CFFs, and so predicts observables: an ensemble or a model."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cffmpi import limits
from cffmpi.arrays import Array, Bools, Floats, chunks
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements.table import BINNED, Table
from cffmpi.models.gpd_methods import GpdMethods
from cffmpi.physics.cffs import CROSSOVER, PARTS, QUANTITIES, SUBTRACTION, split_flavour
from cffmpi.physics.form_factors import FormFactors
from cffmpi.physics.gpd_names import GPD_QUANTITIES
from cffmpi.problem.card_tables import read_table
from cffmpi.problem.compiled_rows import compile_rows
from cffmpi.problem.quantities import Quantities, Sites
from cffmpi.problem.terms import Expansion

if TYPE_CHECKING:
    from cffmpi.measurements.reading import TableLike

log = logging.getLogger(__name__)
_NUMBERS_AT_ONCE = 2**23  # bounds the memory of a summary, however many samples there are
PRIOR_DRAWS = 1000
_TARGETS = {"p": "proton", "n": "neutron"}
# What stands behind a quantity's value.
FITTED, PRIOR_ONLY, ASSUMED, ASSUMED_ZERO, MODEL = "fitted", "prior only", "assumed", "assumed zero", "model"


class Cffs(dict[str, Floats]):
    """Arrays (sample, point) by name, and `crossover`, which is Im H/π.

    The parts in `assumed_zero` are not among the keys. Asked for, one gives zeros, and a message says why.
    """

    assumed_zero: Sequence[str] = ()
    origin = "this source"

    def __missing__(self, name: str) -> Floats:
        base, flavour = split_flavour(name)
        if base == CROSSOVER:
            return self["ImH" + f"_{flavour}" * bool(flavour)] / np.pi
        if name in self.assumed_zero:
            log.warning("%s is assumed zero in %s, and not measured.", name, self.origin)
            return np.zeros_like(next(iter(self.values())))
        raise KeyError(name)


def _side_by_side(blocks: Iterable[Floats]) -> Floats:
    first, *others = blocks
    return np.hstack([first, *others]) if others else first


def row_chunks(table: Table, most_sites: int, most_rows: int = limits.ROWS) -> Iterator[slice]:
    """Slices that cover the rows, each with at least one. A bin has hundreds of sites, and counts as 64."""
    binned = ~np.isnan([table.rows[f"{name}_low"] for name in BINNED[:3]]).all(axis=0)
    costs, start = np.cumsum([0, *np.where(binned, 64, 1)]), 0
    while start < len(table):
        stop = int(np.searchsorted(costs, costs[start] + most_sites, "right")) - 1
        stop = max(start + 1, min(stop, start + most_rows))
        yield slice(start, stop)
        start = stop


class Source(GpdMethods, ABC):
    """Some samples of the CFFs, at any kinematics. A subclass sets the attributes and defines `batches`."""

    name: str
    samples: int  # replicas kept, or 1 for a model
    quantities: list[str]  # the CFF parts that are not zero, and `subtraction` and flavours if it has them
    targets: list[str]
    form_factors: FormFactors = "kelly"
    needs_Q2 = False
    default_Q2: float | None = None  # at which a source that needs a Q² takes a point that has none
    sites_at_once = 8192

    @abstractmethod
    def batches(self, asked: Quantities) -> Iterator[Floats]:
        """[some samples, quantity], for all the samples in turn."""

    @property
    def parts(self) -> list[str]:
        """The CFF parts that are not zero."""
        return [name for name in self.quantities if name in PARTS]

    @property
    def assumed_zero(self) -> list[str]:
        """The CFF parts that it takes as zero."""
        return [name for name in PARTS if name not in self.quantities]

    def status(self, name: str) -> str:
        """What stands behind a quantity's value: ``"model"``, or ``"assumed zero"``."""
        return MODEL if self.has(name) else ASSUMED_ZERO

    @property
    def has_prior(self) -> bool:
        """Whether there is a `prior`. A model has none."""
        return False

    def prior(self, draws: int = PRIOR_DRAWS) -> Source:
        """What a fit allowed before it saw any data. Anything else is refused."""
        raise InputError(f"{self.name} is no fit, and so has no prior.")

    def prior_ratio(self, sites: Sites, names: Sequence[str], band: dict[str, Floats] | None = None) -> Floats:
        """The band's width over the prior's, with the shape (sites, names). Only a fit has one; here it is NaN."""
        return np.full((len(sites.t), len(names)), np.nan)

    def names_at(self, sites: Sites) -> list[str]:
        """The `quantities` that these points suffice for. Without an xB, that is only the subtraction constant."""
        if not np.isnan(sites.xB).any():
            return self.quantities
        if names := [name for name in self.quantities if split_flavour(name)[0] == SUBTRACTION]:
            return names
        raise InputError(f"All that {self.name} gives depends on xB, so give xB as well.")

    def has(self, quantity: str) -> bool:
        """Whether it gives this quantity, other than by taking it as zero."""
        return quantity.replace(CROSSOVER, "ImH") in self.quantities or quantity in self.gpd_quantities

    def best_replica(self) -> Source:
        """One sample that stands for the source, as a truth or as fixed CFFs. Unless it knows better, the first."""
        return self if self.samples == 1 else _FirstSample(self)

    def extrapolated_rows(self, rows: Array) -> Bools:
        """As `extrapolated`, for the rows of a table."""
        return np.zeros(len(rows), bool)

    def extrapolated(self, xB: Floats, t: Floats, Q2: Floats, neutron: Bools | None = None) -> Bools:
        """For each point, whether it is far from the fitted data. A model has none, and so says no."""
        return np.zeros(len(xB), bool)

    def sites(
        self, xB: ArrayLike | None, t: ArrayLike, Q2: ArrayLike | None = None, target: str | None = None
    ) -> Sites:
        """The arguments of `cffs` as a flat list of points, once they are checked."""
        target = target or self.targets[0]
        if target not in self.targets:
            raise InputError(self._wrong_target(target))
        lacks_Q2 = Q2 is None and self.needs_Q2
        if lacks_Q2 and (Q2 := self.default_Q2) is None:
            raise InputError(f"The CFFs of {self.name} depend on Q², so give Q2 as well.")
        try:
            grid = np.broadcast_arrays(*(np.asarray(v, float) for v in (xB, t, Q2)))
        except ValueError as error:
            raise InputError(f"xB, t and Q2 must be numbers in shapes that broadcast: {error}") from None
        if not 0 < grid[0].size <= limits.GRID_POINTS:
            raise InputError(f"Ask for 1 to {limits.GRID_POINTS} points, not {grid[0].size}.")
        sites = Sites(grid[0].ravel(), grid[1].ravel(), grid[2].ravel(), np.full(grid[0].size, target == "n"))
        for values, good, rule in (
            (sites.xB, (sites.xB > 0) & (sites.xB < 1) | (xB is None), "xB must lie between 0 and 1"),
            (sites.t, np.isfinite(sites.t) & (sites.t <= 0), "t must be negative or zero"),
            (sites.Q2, np.isfinite(sites.Q2) & (sites.Q2 > 0) | (Q2 is None), "Q2 must be positive"),
        ):
            if not good.all():
                raise InputError(f"{rule}, not {values[~good][0]:g}.")
        self.names_at(sites)
        if lacks_Q2:
            log.info("No Q2 was given, so the CFFs of %s are those at %g GeV².", self.name, Q2)
        return sites

    def _wrong_target(self, target: str) -> str:
        if target not in _TARGETS:
            return f"The target is p or n, not '{target}'."
        return (
            f"{self.name} holds the CFFs of the {_TARGETS[self.targets[0]]}, and predicts nothing for the "
            f"{_TARGETS[target]}. A fit with `model.flavours = true` serves both."
        )

    def _gathered(self, batches: Iterable[Floats]) -> Floats:
        result, done = np.zeros((self.samples, 0)), 0
        for values in batches:
            if len(values) == self.samples:
                return values
            if not done:
                result = np.empty((self.samples, values.shape[1]), order="F")  # statistics run down the columns
            result[done : done + len(values)] = values
            done += len(values)
        return result

    def hint_for(self, name: str, known: Sequence[str]) -> str:
        """A sentence for a user who asked for a `name` that is not among those `known`."""
        if name == SUBTRACTION:
            return 'That takes a dispersive model, or a fit with `model.dispersion = true` or `model.kind = "gpd"`.'
        return suggestion(name, known)

    def check_names(self, names: Sequence[str], with_xB: bool = True) -> None:
        """Refuse a name that it does not know, or that needs an xB if there is none."""
        for name in names:
            if not self.has(name) and name not in PARTS:
                raise InputError(f"{self.name} has no '{name}'. {self.hint_for(name, [*self.quantities, CROSSOVER])}")
            if not with_xB and split_flavour(name)[0] in (*PARTS, CROSSOVER):
                raise InputError(f"{name} depends on xB, so give xB as well.")

    def cff_blocks(self, sites: Sites, names: Sequence[str]) -> Iterator[Floats]:
        """[sample, some sites × name], for all the sites in turn."""
        self.check_names(names, not np.isnan(sites.xB).any())
        quantities = [name.replace(CROSSOVER, "ImH") for name in names]
        factors = np.array([1 / np.pi if CROSSOVER in name else 1 for name in names])
        size = min(self.sites_at_once, _NUMBERS_AT_ONCE // (self.samples * len(names)))
        for chunk in chunks(len(sites.t), size):
            values = self._gathered(self.batches(Quantities.grid(sites.take(chunk), quantities)))
            yield values if quantities == list(names) else values * np.tile(factors, chunk.stop - chunk.start)
            del values

    def cff_values(self, sites: Sites, names: Sequence[str]) -> Floats:
        """The quantities `names` at the `sites`, as [sample, site × name]."""
        return _side_by_side(self.cff_blocks(sites, names))

    def check_table(self, table: Table) -> None:
        """Refuse a table with a row that this source cannot predict."""
        rows = table.rows
        for target in set(rows["target"].tolist()) - set(self.targets):
            table.fail(int((rows["target"] == target).argmax()), self._wrong_target(target))
        unknown = np.isin(
            rows["observable"], list({*QUANTITIES, *GPD_QUANTITIES} - {*self.quantities, *self.gpd_quantities, *PARTS})
        )
        table.refuse(unknown, "this source does not determine {observable}.")
        if self.default_Q2 is None:
            table.refuse(np.isnan(rows["Q2"]) & self.needs_Q2, "`Q2` is empty, but these CFFs depend on it.")

    def prediction_blocks(self, table: Table, errors: Floats | None = None) -> Iterator[Floats]:
        """[sample, some rows], for all the rows in turn. With `errors`, only as precisely as those need."""
        self.check_table(table)
        for chunk in row_chunks(table, self.sites_at_once, _NUMBERS_AT_ONCE // self.samples):
            unit = None if errors is None else errors[chunk]
            rows = compile_rows(Expansion(table.take(chunk), self.parts, table.form_factors or self.form_factors, unit))
            values = self._gathered(map(rows.values, self.batches(rows.asked)))
            if unit is not None:
                values *= unit
            yield values
            del values

    def predictions(self, table: Table, errors: Floats | None = None) -> Floats:
        """The rows' observables, as [sample, row]. With `errors`, only as precisely as those need."""
        return _side_by_side(self.prediction_blocks(table, errors))

    def cffs(self, xB: ArrayLike | None, t: ArrayLike, Q2: ArrayLike | None = None, target: str | None = None) -> Cffs:
        """Every sample's CFFs at some points.

        Parameters
        ----------
        xB, t, Q2 : array_like
            They broadcast, and are flattened; `t` ≤ 0 and `Q2` are in GeV². A fit that depends on Q² takes 2.5 GeV² if
            none is given. With None for `xB`, the result has only the subtraction constant.
        target : {"p", "n"}, optional
            By default the first of `targets`.

        Returns
        -------
        dict of str to ndarray
            For each of `quantities`, an array (samples, points). Its `assumed_zero` lists the parts that it lacks.
        """
        sites = self.sites(xB, t, Q2, target)
        names = self.names_at(sites)
        values = self.cff_values(sites, names)
        cffs = Cffs({name: values[:, i :: len(names)] for i, name in enumerate(names)})
        cffs.assumed_zero, cffs.origin = self.assumed_zero, self.name
        return cffs

    def predict(self, table: TableLike) -> Floats:
        """Every sample's prediction for each row of a file, a name in the catalogue, a card or a DataFrame.

        The shape is (samples, rows), and cross sections are in nb and powers of GeV.
        """
        return self.predictions(read_table(table))


class _FirstSample(Source):
    def __init__(self, source: Source) -> None:
        self.source, self.samples = source, 1
        self.name, self.quantities, self.targets = source.name, source.quantities, source.targets
        self.form_factors, self.needs_Q2 = source.form_factors, source.needs_Q2
        self.sites_at_once, self.default_Q2 = source.sites_at_once, source.default_Q2
        self.gpd_quantities = source.gpd_quantities

    def batches(self, asked: Quantities) -> Iterator[Floats]:
        """The first row of the other source's first batch."""
        yield next(self.source.batches(asked))[:1]
