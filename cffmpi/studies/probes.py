"""Where a study looks at the CFFs and the observables: at the data, and outside them."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.errors import InputError
from cffmpi.measurements.checks import check_kinematics
from cffmpi.measurements.table import EDGES, Table, names_gpds
from cffmpi.physics.cffs import QUANTITIES
from cffmpi.problem.quantities import Quantities, Sites
from cffmpi.problem.terms import Expansion


def _middle(values: Floats) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else np.nan


def outside(sites: Sites) -> Sites:
    """Two points below the data's xB, one above, t = 0, and twice their furthest t, if Q² allows."""
    low, high, xB, t = np.nanmin(sites.xB), np.nanmax(sites.xB), _middle(sites.xB), _middle(sites.t)
    xBs = [low / 5, low / 2.5, min(high * 5 / 3, (1 + high) / 2), xB, xB]
    ts = [t, t, t, 0.0, np.fmax(2 * sites.t.min(), -0.8 * _middle(sites.Q2))]
    return Sites(np.array(xBs), np.array(ts), np.full(5, _middle(sites.Q2)), np.full(5, sites.neutron.all()))


def gpds() -> Quantities:
    """H and E of u, d and the gluon on a grid in x, ξ and t, and the angular momenta. All are at 4 GeV²."""
    x, xi, t = np.meshgrid([-0.4, -0.15, 0.05, 0.15, 0.25, 0.4, 0.6], [0.1, 0.2, 0.3], [-0.15, -0.4])
    grid = Sites.of_gpds(x, xi, t, 4.0)
    sites = {f"{gpd}_{parton}": grid.take(grid.x > 0) if parton == "g" else grid for gpd in "HE" for parton in "udg"}
    sites |= {f"J_{parton}": Sites.of_gpds(np.nan, np.nan, 0.0, 4.0) for parton in "udqg"}
    return Quantities.listed([name for name, own in sites.items() for _ in own.t], Sites.followed_by(*sites.values()))


def moved_rows(table: Table, sites: Sites, check: Callable[[Table], None]) -> Table:
    """One row of each observable, moved to each of `sites` at its own y, if it can be measured and passes `check`."""
    found = [table.rows[:0]]
    for index in np.unique(table.rows["observable"], return_index=True)[1]:
        if table.rows["observable"][index] in QUANTITIES or names_gpds(table.rows["observable"][[index]])[0]:
            continue
        for xB, t in zip(sites.xB, sites.t, strict=True):
            moved = Table(table.name, table.rows[[index]], table.places[[index]])
            rows = moved.rows
            rows["beam_energy"] *= rows["xB"] / xB
            rows["xB"], rows["t"] = xB, t + 0 * rows["t"]
            for name in EDGES:
                rows[name] = np.nan
            with suppress(InputError):  # unphysical, or on the Bethe–Heitler pole
                check_kinematics(moved)
                check(moved)
                list(Expansion(moved, ["ReH", "ImH"], "kelly", precision=1e-9).terms())
                found.append(rows)
    rows = np.concatenate(found)
    return Table("outside the data", rows, np.full(len(rows), "outside the data", object))
