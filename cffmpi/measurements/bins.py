"""Group rows into kinematic bins."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from cffmpi.arrays import Array, Floats, Ints
from cffmpi.measurements.table import Table

_SAME_BIN = 0.02  # in ln xB, ln Q² and ln(−t)
_ALONG_PHI = 0.35  # how far the mean kinematics may drift from one bin in φ to the next


def _coordinates(rows: Array) -> Floats:
    with np.errstate(divide="ignore"):
        place = np.log(np.column_stack([rows["xB"], rows["Q2"], 0.01 - rows["t"]]))
    return np.column_stack([np.nan_to_num(place, nan=-50), rows["target"] == "n"])


def _within_table(table: Table) -> Ints:
    """Rows of equal kinematics. Where each φ has mean kinematics of its own, a run of rising φ."""
    rows, place = table.rows, _coordinates(table.rows)
    _, site, counts = np.unique(place, axis=0, return_inverse=True, return_counts=True)
    few = counts[site] <= 3
    follows = few[1:] & few[:-1] & (np.diff(rows["phi"]) > 0) & (np.abs(np.diff(place, axis=0)) < _ALONG_PHI).all(1)
    run = np.cumsum(np.concatenate([[True], ~follows]))
    return np.unique(np.where(np.bincount(run)[run] > 1, -run, site), return_inverse=True)[1]


def kinematic_bins(tables: Sequence[Table]) -> Ints:
    """A bin number for each row of the joined tables. Bins whose centres agree within 2% are one."""
    labels, centres = [], np.zeros((0, 4))
    for table in tables:
        own = _within_table(table)
        labels.append(own + len(centres))
        means = [np.bincount(own, values) / np.bincount(own) for values in _coordinates(table.rows).T]
        centres = np.concatenate([centres, np.column_stack(means)])
    merged, tree = np.full(len(centres), -1), KDTree(centres)
    for count, leader in enumerate(i for i in np.lexsort(centres.T[[2, 1, 0, 3]]) if merged[i] < 0):
        near = np.array(tree.query_ball_point(centres[leader], _SAME_BIN, p=np.inf))
        merged[near[merged[near] < 0]] = count
    return merged[np.concatenate(labels)]
