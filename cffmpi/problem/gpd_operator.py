"""The map from the networks of a fit of GPDs to any quantities, as a product of four factors.

1. At each node in t, a few combinations of the outputs over β, which span a group of functionals.
2. Those, interpolated to each t that the group needs.
3. The functionals, with the sum rules restored.
4. The quantities: CFFs in our frame, with their higher-twist remainder and their missing orders.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cffmpi import qcd
from cffmpi.arrays import Floats, Ints
from cffmpi.kernels.linear_map import Block, ProductBuilder, Run
from cffmpi.kernels.network import Network
from cffmpi.physics.cffs import PARTS, STRUCTURES
from cffmpi.problem import gpd_grids, gpd_recipe, recipe
from cffmpi.problem.gpd_groups import NEGLIGIBLE, SUM_RULES, Group, groups_for
from cffmpi.problem.gpd_map import GpdMap
from cffmpi.problem.parametrisation import NetworkLayout, Operator
from cffmpi.problem.quantities import Quantities, Sites, distinct

if TYPE_CHECKING:
    from cffmpi.problem.neural_gpds import NeuralGpds

FINE_NODES = 48
_BETA_SHARE = 0.4  # of the accuracy. Trained networks are rougher in β than the kernel that stands in for them


class _Grid:
    """The networks of β and t, and that of t, at their nodes. Outputs stand in the order [network, t, β, output]."""

    def __init__(self, model: NeuralGpds, beta: Floats, groups: list[Group], accuracy: float) -> None:
        self.kernel, self.accuracy = gpd_grids.beta_kernel(beta), accuracy
        self.t = gpd_grids.t_nodes(np.concatenate([group.functionals.t for group in groups]), accuracy)
        self.networks, self.size = list[Network](), 0
        self._outputs: dict[str, tuple[Run, Floats]] = {}
        for layout in model.network_of("beta", "t"):
            demands = [
                sum(matrix.T @ matrix for matrix in own) / len(group.sizes)
                for group in groups
                if (own := [group.profiles[name] for name in layout.outputs if name in group.profiles])
            ]
            nodes, weights = np.zeros(0, int), np.zeros((len(beta), 0))
            if demands:
                nodes, weights = gpd_grids.beta_nodes(self.kernel, np.mean(demands, axis=0), _BETA_SHARE * accuracy)
            count = len(layout.outputs)
            for index, name in enumerate(layout.outputs):
                self._outputs[name] = Run(self.size + index, count, count * len(nodes)), weights
            betas, ts = np.tile(beta[nodes], len(self.t)), self.t.repeat(len(nodes))
            inputs = np.column_stack([gpd_grids.beta_input(betas), gpd_grids.t_input(ts)])
            self.add(layout.at(inputs, gpd_grids.prefactor_logarithms(betas, ts)))
        (layout,) = model.network_of("t")
        self._of_t = self.add(layout.at(gpd_grids.t_input(self.t)[:, None], -gpd_grids.t_variable(self.t)[:, None]))

    def add(self, network: Network) -> int:
        """Add a network, and return the index of its first output."""
        self.networks.append(network)
        first, self.size = self.size, self.size + len(network.inputs) * network.widths[-1]
        return first

    def spanning(self, group: Group) -> Floats:
        """[row, combination]: a few orthonormal combinations from which all the group's rows follow."""
        sizes, vectors = np.linalg.eigh(self.kernel)
        large = sizes > (0.01 * self.accuracy) ** 2
        root = vectors[:, large] * np.sqrt(sizes[large])
        return gpd_grids.spanning_rows(
            np.hstack([*(m @ root for m in group.profiles.values()), group.of_t]), self.accuracy
        )

    def blocks(self, group: Group, combinations: Floats, first: int, nodes: range) -> Iterator[Block]:
        """To the `combinations` [row, combination] at these `nodes` in t, as the results [node, combination]."""
        tables = [
            (combinations.T @ m @ self._outputs[name][1], self._outputs[name][0]) for name, m in group.profiles.items()
        ]
        used = np.flatnonzero(np.abs(group.of_t).max(axis=0) > NEGLIGIBLE)
        for run in np.split(used, np.flatnonzero(np.diff(used) > 1) + 1) if len(used) else ():
            tables.append((combinations.T @ group.of_t[:, run], Run(self._of_t + int(run[0]), 1, group.of_t.shape[1])))
        for table, source in tables:
            start = source._replace(first=source.first + nodes.start * source.repeat_step)
            yield Block(table, Run(first, 1, len(table)), start, len(nodes))


def _remainder(layout: NetworkLayout, sites: Sites) -> Network:
    """The network of higher twist. A neutron's remainder is as large as a proton's, and another function."""
    xB, t, Q2 = (
        np.log(sites.xB / 0.18),
        sites.t + 0.25,
        np.log(np.nan_to_num(sites.Q2, nan=recipe.REFERENCE["Q2"]) / 2.5),
    )
    return layout.at(np.column_stack([xB / 0.6, t / 0.2, Q2, 4.0 * sites.neutron]), np.column_stack([-xB, t]))


def _scale_effects(model: NeuralGpds, asked: Quantities) -> Floats:
    """[structure, quantity]: what raising the scale by `scale_variation` does to the CFFs of Goloskokov and Kroll."""
    basis, raised = qcd.Basis(24, 2), replace(model.theory, scale_factor=model.scale_factor * model.scale_variation)
    before, after = (
        GpdMap(theory, basis, model.power_corrections).contributions(asked, partial(qcd.gk.inputs, basis))
        for theory in (model.theory, raised)
    )
    return after - before


def _add_functionals(builder: ProductBuilder, grid: _Grid, groups: list[Group], rules: list[Group]) -> Ints:
    """The first three factors. Returns the index of each group's first functional."""
    spans = [grid.spanning(group) for group in groups]
    ts = [np.unique(group.functionals.t, return_inverse=True) for group in groups]
    weights = [gpd_grids.t_weights(grid.t, t) for t, _ in ts]
    nodes = [range(used[0], used[-1] + 1) for used in (np.flatnonzero(each.any(axis=0)) for each in weights)]
    ranks = np.array([span.shape[1] for span in spans], int)

    def factor(sizes: Ints, constant: Floats | None = None) -> Ints:
        return builder.factor(np.zeros(sizes.sum()) if constant is None else constant) + np.cumsum(sizes) - sizes

    *at_nodes, at_rules = factor(np.append(ranks * list(map(len, nodes)), len(rules))).tolist()
    for index, rule in enumerate(rules):
        for block in grid.blocks(rule, rule.sizes[:, None], at_rules + index, range(1)):
            builder.add_block(block)
    for group, span, first, own in zip(groups, spans, at_nodes, nodes, strict=True):
        for block in grid.blocks(group, span, first, own) if span.size else ():
            builder.add_block(block)

    at_t = factor(ranks * list(map(len, weights))).tolist()
    for table, rank, first, source, own in zip(weights, ranks.tolist(), at_t, at_nodes, nodes, strict=True):
        builder.add_block(Block(table[:, own], Run(first, rank, 1), Run(source, rank, 1), rank))

    inverse = np.linalg.inv(np.vstack([rule.restorers for rule in rules]))
    restored = [group.restorers @ inverse for group in groups]
    constant = np.concatenate(restored) @ [rule.value for rule in SUM_RULES]
    firsts = factor(np.array(list(map(len, restored))), constant)
    for group, span, first, source, (own, t), amounts in zip(groups, spans, firsts, at_t, ts, restored, strict=True):
        results, rows, table = first + np.arange(len(t))[:, None], group.functionals.rows, span * group.sizes[:, None]
        count, rank = table.shape
        if rank and np.array_equal(t * count + rows, np.arange(len(own) * count)):  # every row at every t
            builder.add_block(Block(table, Run(int(first), 1, count), Run(source, 1, rank), len(own)))
        else:
            builder.add(results, source + rank * t[:, None] + np.arange(rank), table[rows])
        builder.add(results, at_rules + np.arange(len(rules)), -amounts)
    return firsts


def build(model: NeuralGpds, asked: Quantities, accuracy: float) -> Operator:
    """The networks of a `model` at their nodes, and the map to the quantities `asked`, to this relative `accuracy`."""
    basis = qcd.Basis(FINE_NODES, model.profile_terms, gpd_recipe.D_TERMS)
    groups, rules = groups_for(model, GpdMap(model.theory, basis, model.power_corrections), asked)
    grid = _Grid(model, basis.beta, groups + rules, accuracy)

    cffs = {name: places for name, places in asked.by_name().items() if name in PARTS}
    located, site = np.concatenate([np.zeros(0, int), *cffs.values()]), np.zeros(asked.size, int)
    first, site[located] = distinct(*asked.at.take(located)[:4])
    extra: list[tuple[Ints, Ints | int, Floats]] = []
    for layout in model.network_of("xB", "t", "Q2", "neutron"):
        start = grid.add(_remainder(layout, asked.at.take(located[first])))
        for name, places in cffs.items():
            index = layout.outputs.index(name)
            size = layout.amplitudes[index] * model.suppression(name, asked.at.take(places))
            extra.append((places, start + site[places] * len(layout.outputs) + index, size))
    for layout in model.network_of():
        start = grid.add(layout.at(np.zeros((1, 0))))
        own = Quantities(asked.names, asked.which[located], asked.at.take(located), asked.row[located])
        for structure, effect in zip(STRUCTURES, _scale_effects(model, own), strict=True):
            extra.append((located, start + layout.outputs.index(structure), effect))

    builder = ProductBuilder(grid.size)
    firsts = _add_functionals(builder, grid, groups, rules) if groups else np.zeros(0, int)
    result = builder.factor(np.zeros(asked.size))
    for group, start in zip(groups, firsts, strict=True):
        builder.add(result + group.functionals.places, start + group.functionals.which, group.functionals.weights)
    for places, sources, values in extra:
        builder.add(result + places, sources, values)
    return Operator(grid.networks, builder.finish(), is_exact=not accuracy)
