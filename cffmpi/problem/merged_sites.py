"""Interpolate among sites that lie close together, so that training evaluates far fewer.

Some experiments give each bin in φ its own mean kinematics, and a bin average has dozens of nodes. CFFs are smooth on
that scale. Within each small cluster, a few sites are chosen and the others are interpolated from them. Sites with
precise data are chosen first.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats, Ints
from cffmpi.kernels.linear_map import Block, ProductBuilder, Run
from cffmpi.physics.cffs import generous_size
from cffmpi.problem.compiled_rows import CompiledRows
from cffmpi.problem.interpolation import interpolation, scaled
from cffmpi.problem.parametrisation import Operator, Parametrisation
from cffmpi.problem.quantities import Quantities, Sites

_CLUSTER = 24  # sites at most
_LENGTH = 0.7  # over which trained networks change, in `recipe.WIDTHS`, at their roughest
_WORTH_IT = 0.7  # the share of a cluster's sites, and of all sites, that may be left
_TYPICAL = 15.0  # the sensitivity of a site that gets just the accuracy asked for
_FEWEST = 100  # sites for which it pays to try


class _Cluster(NamedTuple):
    sites: Ints
    chosen: Ints
    weights: Floats  # [site, chosen]


def _split(points: Floats, members: Ints) -> Iterator[Ints]:
    """Cut across the longest side, at the widest gap near the middle, until the parts are small."""
    if len(members) <= _CLUSTER:
        yield members
        return
    along = points[members, np.ptp(points[members], axis=0).argmax()]
    order, quarter = np.argsort(along, kind="stable"), len(members) // 4
    cut = quarter + 1 + np.diff(along[order])[quarter:-quarter].argmax()
    yield from _split(points, members[order[:cut]])
    yield from _split(points, members[order[cut:]])


def _interpolated(points: Floats, members: Ints, allowed: Floats) -> _Cluster:
    chosen, weights = interpolation(points[members], allowed[members], _LENGTH)
    return _Cluster(members, members[chosen], weights)


def _clusters(sites: Sites, allowed: Floats) -> list[_Cluster]:
    """Those that are worth it, if each site may have this relative error."""
    points = scaled(sites)
    located = np.isfinite(points).all(axis=1)
    groups = (np.flatnonzero(located & (sites.neutron == target)) for target in (False, True))
    found = (_interpolated(points, part, allowed) for group in groups if len(group) for part in _split(points, group))
    return [cluster for cluster in found if len(cluster.chosen) <= _WORTH_IT * len(cluster.sites)]


def _sensitivity(rows: CompiledRows, site: Ints) -> Floats:
    """By about how many errors, in quadrature, each site's rows move if its CFFs change by their own size."""
    (_, features, values), squares = rows.tables.linear, rows.tables.squares
    site_of = np.concatenate([site, np.zeros(rows.tables.features - len(site), int)])
    site_of[len(site) + squares.row] = site[squares.factors[:, 0]]
    at = rows.asked.at
    size = np.zeros(site.max() + 1)
    size[site] = np.nan_to_num(generous_size(at.xB, at.t)) / 2
    moves = values * size[site_of[features[:, 0]]] ** (1 + (features[:, 0] >= len(site)))
    return np.sqrt(np.bincount(site_of[features[:, 0]], moves**2, len(size)))


def training_operator(parametrisation: Parametrisation, rows: CompiledRows, accuracy: float) -> Operator:
    """`parametrisation.operator` for the rows' quantities, with two more factors if close sites can be merged."""
    asked, clusters = rows.asked, []
    sites, site = asked.sites()
    if len(sites.t) >= _FEWEST and accuracy > 1e-5:
        clusters = _clusters(sites, (accuracy * _TYPICAL / (_sensitivity(rows, site) + 1)).clip(1e-6, 0.1))
    if sum(len(each.sites) - len(each.chosen) for each in clusters) < (1 - _WORTH_IT) * len(sites.t):
        return parametrisation.operator(asked, accuracy)

    # What is evaluated: each cluster's chosen sites with all its names, and then the quantities of the other sites.
    members = [np.flatnonzero(np.isin(site, each.sites)) for each in clusters]
    names = [np.unique(asked.which[own]) for own in members]
    alone = np.setdiff1d(np.arange(asked.size), np.concatenate(members))
    at = [*(each.chosen.repeat(len(own)) for each, own in zip(clusters, names, strict=True)), site[alone]]
    which = [*(np.tile(own, len(each.chosen)) for each, own in zip(clusters, names, strict=True)), asked.which[alone]]
    fewer = Quantities(
        asked.names, np.concatenate(which), sites.take(np.concatenate(at)), np.full(sum(map(len, at)), -1)
    )
    networks, product, _ = parametrisation.operator(fewer, accuracy)

    builder, source = ProductBuilder.after(product), int(product.starts[-2])
    sizes = [len(each.sites) * len(own) for each, own in zip(clusters, names, strict=True)]
    result, place = builder.factor(np.zeros(sum(sizes) + len(alone))), np.empty(asked.size, int)
    envelopes = [parametrisation.envelope(name, sites) for name in asked.names]
    for cluster, own, quantities in zip(clusters, names, members, strict=True):
        order = np.argsort(cluster.sites)
        within = order[np.searchsorted(cluster.sites[order], site[quantities])]
        place[quantities] = result + len(own) * within + np.searchsorted(own, asked.which[quantities])
        for _, run in groupby(enumerate(own), key=lambda pair: envelopes[pair[1]][cluster.sites].tobytes()):
            (column, name), *others = run
            table = envelopes[name][cluster.sites, None] * cluster.weights / (envelopes[name][cluster.chosen] + 1e-12)
            runs = (Run(first + column, len(own), 1) for first in (result, source))
            builder.add_block(Block(table, next(runs), next(runs), 1 + len(others)))
        result, source = result + len(own) * len(cluster.sites), source + len(own) * len(cluster.chosen)
    place[alone] = result + np.arange(len(alone))
    builder.add(place[alone], source + np.arange(len(alone)), 1.0)
    builder.add(builder.factor(np.zeros(asked.size)) + np.arange(asked.size), place, 1.0)
    return Operator(networks, builder.finish(), is_exact=False)
