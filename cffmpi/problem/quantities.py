"""What can be asked of a source or a parametrisation: a flat list of named quantities, each at its own kinematics."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.measurements.table import names_gpds
from cffmpi.problem.recipe import REFERENCE


def distinct(*columns: Array) -> tuple[Ints, Ints]:
    """One index for each distinct row of the columns, and each row's place among those."""
    keys = np.nan_to_num(np.array(columns, float), nan=np.inf)
    # Lists repeat a point for each name, so only the first of each run is sorted.
    is_head = np.ones(keys.shape[1], bool)
    is_head[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    heads = np.flatnonzero(is_head)
    order = np.lexsort(keys[:, heads])
    ordered, new = keys[:, heads[order]], np.ones(len(order), bool)
    new[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    place = np.empty(len(order), int)
    place[order] = np.cumsum(new) - 1
    return heads[order[new]], place[np.cumsum(is_head) - 1]


class _Coordinates(NamedTuple):
    xB: Floats
    t: Floats
    Q2: Floats
    neutron: Bools
    x: Floats
    xi: Floats


class Sites(_Coordinates):
    """Kinematic points, with t and Q² in GeV². A coordinate on which nothing depends may be NaN.

    A CFF is taken at xB, a GPD at x and ξ, and a moment at neither.
    """

    def __new__(
        cls, xB: Floats, t: Floats, Q2: Floats, neutron: Bools, x: Floats | None = None, xi: Floats | None = None
    ) -> Self:
        absent = np.broadcast_to(np.nan, np.shape(t))
        return super().__new__(cls, xB, t, Q2, neutron, absent if x is None else x, absent if xi is None else xi)

    @classmethod
    def of_gpds(cls, x: ArrayLike, xi: ArrayLike, t: ArrayLike, Q2: ArrayLike) -> "Sites":
        """The proton's points for GPDs, from arguments that broadcast. For moments, x and ξ are NaN."""
        x, xi, t, Q2 = (np.ravel(values).astype(float) for values in np.broadcast_arrays(x, xi, t, Q2))
        return cls(np.full(len(t), np.nan), t, Q2, np.zeros(len(t), bool), x, xi)

    @property
    def targets(self) -> Array:
        """``"p"`` or ``"n"`` for each point."""
        return np.where(self.neutron, "n", "p")

    def take(self, which: Array | slice) -> "Sites":
        """Some of the points."""
        return Sites(*(field[which] for field in self))

    def followed_by(self, *others: "Sites") -> "Sites":
        """These points, and then the others'."""
        return Sites(*map(np.concatenate, zip(self, *others, strict=True)))


class Quantities(NamedTuple):
    """Quantity i is ``names[which[i]]`` at point i of `at`. C(t), for one, has no xB there."""

    names: tuple[str, ...]
    which: Ints
    at: Sites
    row: Ints  # of a table that needs it, or −1

    @classmethod
    def grid(cls, sites: Sites, names: Sequence[str]) -> "Quantities":
        """Each name at each site, in the order [site, name]."""
        site, which = np.divmod(np.arange(len(sites.t) * len(names)), len(names))
        once = tuple(dict.fromkeys(names))
        return cls(
            once, np.array([once.index(name) for name in names])[which], sites.take(site), np.full(len(site), -1)
        )

    @classmethod
    def listed(cls, names: Sequence[str], sites: Sites) -> "Quantities":
        """One name at each site."""
        once, which = np.unique(names, return_inverse=True)
        return cls(tuple(once.tolist()), which, sites, np.full(len(which), -1))

    @property
    def size(self) -> int:
        """How many there are."""
        return len(self.which)

    def by_name(self) -> dict[str, Ints]:
        """The places in the list of each name that occurs."""
        order = np.argsort(self.which, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(self.which, minlength=len(self.names)))[:-1])
        return {name: places for name, places in zip(self.names, groups, strict=True) if len(places)}

    def sites(self) -> tuple[Sites, Ints]:
        """The distinct points, and each quantity's place among them."""
        first, place = distinct(*(self.at[:4] if np.isnan(self.at.x).all() else self.at))
        return self.at.take(first), place


def data_sites(rows: Array) -> Sites:
    """The distinct kinematics of a table. An integral over t counts at a third of its range.

    Rows of GPDs and their moments have no xB, and are left out. If there are no others, one typical point stands in.
    """
    rows = rows[~names_gpds(rows["observable"])]
    if not len(rows):
        xB, t, Q2 = (np.array([REFERENCE[name]]) for name in ("xB", "t", "Q2"))
        return Sites(xB, t, Q2, np.zeros(1, bool))
    t = np.where(np.isnan(rows["t"]), -rows["t_limit"] / 3, rows["t"])
    sites = Sites(rows["xB"], t, rows["Q2"], rows["target"] == "n")
    located = sites.take(~np.isnan(sites.xB)) if not np.isnan(sites.xB).all() else sites
    return located.take(np.sort(distinct(*located)[0]))
