"""How far the data reach: a point's distance from the nearest of them."""

from itertools import product

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.measurements.table import SIDES, names_gpds
from cffmpi.physics.kinematics import t_range
from cffmpi.problem.quantities import Sites, data_sites

# A distance of 1 is this factor in xB or Q², or a quarter of 0.4 GeV² − t: about a bin's width in today's data.
_FACTOR, _T_OFFSET, _T_SHARE = 1.5, 0.4, 0.25
_XI_STEP = 0.1  # and for a GPD, that factor in x or this much in ξ


def _coordinates(sites: Sites) -> Floats:
    scaled = np.log([sites.xB, _T_OFFSET - sites.t, sites.Q2]).T
    return scaled / [np.log(_FACTOR), _T_SHARE, np.log(_FACTOR)]


def _gpd_coordinates(rows: Array) -> Floats:
    """Evolution joins all scales, so Q² does not count. Moments, which have no x, lie far from all values of GPDs."""
    along_x = np.nan_to_num(np.arcsinh(rows["x"] / 1e-9), nan=100) / np.log(_FACTOR)
    return np.column_stack([along_x, np.nan_to_num(rows["xi"]) / _XI_STEP, np.log(_T_OFFSET - rows["t"]) / _T_SHARE])


def _bin_corners(rows: Array) -> list[Array]:
    """Copies of the rows at every combination of their centres and edges in xB, t and Q². The first is the rows."""
    names, corners = ("xB", "t", "Q2"), []
    sides = [[side for side in SIDES if not side or not np.isnan(rows[name + side]).all()] for name in names]
    for chosen in product(*sides):
        corners.append(rows.copy())
        for name, side in zip(names, chosen, strict=True):
            corners[-1][name] = np.where(np.isnan(rows[name + side]), rows[name], rows[name + side])
    return corners


class Reach:
    """Where a fit's `rows` lie. Those without a Q² count at `default_Q2` in GeV², or if that is NaN at any."""

    def __init__(self, rows: Array, default_Q2: float) -> None:
        of_gpds = names_gpds(rows["observable"])
        self._default_Q2, self._gpd_places, rows = default_Q2, _gpd_coordinates(rows[of_gpds]), rows[~of_gpds]
        # The rows without an xB, such as those of C(t), are apart: `data_sites` would drop them.
        groups = [corner[own] for corner in _bin_corners(rows) for own in (np.isnan(rows["xB"]), ~np.isnan(rows["xB"]))]
        found = [data_sites(group) for group in groups if len(group)] or [self._sites_of(rows)]
        sites = Sites.followed_by(*found)
        self._sites = sites._replace(Q2=np.nan_to_num(sites.Q2, nan=default_Q2))
        self._places = _coordinates(self._sites)

    def _sites_of(self, rows: Array) -> Sites:
        """A GPD counts at the xB of its ξ."""
        xB = np.where(rows["xi"] > 0, 2 * rows["xi"] / (1 + rows["xi"]), rows["xB"])
        return Sites(xB, rows["t"], np.nan_to_num(rows["Q2"], nan=self._default_Q2), rows["target"] == "n")

    def nearest(self, asked: Sites, any_target: bool = False) -> tuple[Floats, Floats]:
        """Each point's distance from the nearest datum on its target, and that datum's Q².

        A coordinate that a point lacks does not count. A datum without an xB says nothing of a point that has one.
        """
        from scipy.spatial import KDTree

        places = _coordinates(asked)
        distance, Q2 = np.full(len(places), np.inf), np.full(len(places), np.nan)
        kinds, data_kinds = (
            np.column_stack([np.isfinite(where), sites.neutron & (not any_target)]) @ [1, 2, 4, 8]
            for where, sites in ((places, asked), (self._places, self._sites))
        )
        for kind, data_kind in product(np.unique(kinds), np.unique(data_kinds)):
            points, data = np.flatnonzero(kinds == kind), np.flatnonzero(data_kinds == data_kind)
            has, data_has = np.isfinite(places[points[0]]), np.isfinite(self._places[data[0]])
            if kind // 8 != data_kind // 8 or has[0] > data_has[0] or not (shared := has & data_has).any():
                continue
            found, which = KDTree(self._places[data][:, shared]).query(places[points][:, shared])
            nearer = found < distance[points]
            distance[points[nearer]], Q2[points[nearer]] = found[nearer], self._sites.Q2[data[which[nearer]]]
        return distance, Q2

    def outside(self, asked: Sites, any_target: bool = False) -> Bools:
        """Whether a point is further than 1 from all data, or at a t that its xB and Q² forbid."""
        distance, nearest_Q2 = self.nearest(asked, any_target)
        Q2 = np.nan_to_num(np.where(np.isnan(asked.Q2), nearest_Q2, asked.Q2), nan=1e6)
        far, near = t_range(asked.xB, Q2)
        return (distance > 1) | (asked.t > near + 1e-12) | (asked.t < far - 1e-12)

    def outside_rows(self, rows: Array) -> Bools:
        """As `outside`, for a table's rows: for each corner of a bin, and for a GPD also by the fitted rows of GPDs."""
        from scipy.spatial import KDTree

        centre, *corners = map(self._sites_of, _bin_corners(rows))
        outside = np.any([self.outside(centre), *(self.nearest(at)[0] > 1 for at in corners)], axis=0)
        x, xi, of_gpds = np.abs(rows["x"]), rows["xi"], names_gpds(rows["observable"])
        outside |= (x > _FACTOR * xi) | (xi > _FACTOR * x)  # DVCS sees a GPD only near x = ±ξ
        outside[of_gpds] &= KDTree(self._gpd_places).query(_gpd_coordinates(rows[of_gpds]))[0] > 1
        return outside
