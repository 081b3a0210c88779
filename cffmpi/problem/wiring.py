"""Where the networks are evaluated, and the linear map from there to the CFFs at the sites."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats, Ints
from cffmpi.kernels import evaluate, linear_map, network
from cffmpi.kernels.linear_map import Description
from cffmpi.kernels.network import Network
from cffmpi.kernels.sparse import Entries
from cffmpi.physics import dispersion
from cffmpi.physics.cffs import SQUARED_CHARGES, SUBTRACTION, split_flavour
from cffmpi.problem.architecture import Architecture, NetworkLayout
from cffmpi.problem.compiled_rows import Sites, distinct


class Grid(NamedTuple):
    """The nodes of the dispersion integrals: a rule in x, along each of a few lines of fixed t and Q²."""

    step: float
    degrees: tuple[int, int] | None  # of the interpolation between lines, in t alone and in t and Q²


EXACT = Grid(dispersion.FINE_STEP, None)  # a line through every site
TRAINING_GRIDS = (Grid(0.36, (8, 6)), Grid(0.34, (9, 7)), Grid(0.28, (11, 8)), Grid(0.22, (16, 12)), Grid(0.16, None))


class MapBuilder:
    """Collects the entries of a linear map, whose results are [site, quantity]."""

    def __init__(self, sites: int, quantities: int) -> None:
        self.constant = np.zeros((sites, quantities))
        self._entries = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        self._blocks: list[tuple[tuple[int, int], tuple[int, int], Floats]] = []

    def add(self, quantity: int, outputs: Ints, values: Floats) -> None:
        """`outputs` and `values` broadcast to [site, entry]."""
        results = np.arange(quantity, self.constant.size, self.constant.shape[1])[:, None]
        results, outputs, values = np.broadcast_arrays(results, outputs, values)
        self._entries.append((results[values != 0], outputs[values != 0], values[values != 0]))

    def add_block(self, quantity: int, first_output: int, output_step: int, table: Floats) -> None:
        """`table` is [site, output], over equally spaced outputs."""
        self._blocks.append(((quantity, self.constant.shape[1]), (first_output, output_step), table))

    def finish(self) -> Description:
        results, outputs, values = map(np.concatenate, zip(*self._entries, strict=True))
        return Description(self.constant.ravel(), Entries(results, outputs[:, None], values), self._blocks)


def _interpolation(points: Floats, degree: int) -> tuple[Ints, Floats] | None:
    """A few of `points` [point, variable], and the weights [point, few] that interpolate from them.

    They are approximate Fekete points (Sommariva and Vianello, Comput. Math. Appl. 57 (2009) 1324).
    None if all the points are few already.
    """
    orders = [order for order in product(range(degree + 1), repeat=points.shape[1]) if sum(order) <= degree]
    if len(points) <= len(orders):
        return None
    from scipy.linalg import qr

    unit = 2 * (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12) - 1
    basis = np.cos(np.arccos(unit.clip(-1, 1))[:, None, :] * np.array(orders)).prod(axis=2)
    left, sizes, _ = np.linalg.svd(basis, full_matrices=False)
    left = left[:, sizes > 1e-9 * sizes[0]]
    chosen = qr(left.T, mode="r", pivoting=True)[1][: left.shape[1]]
    return chosen, left @ np.linalg.inv(left[chosen])


class _Nodes:
    """One network's nodes: the distinct sites, and after them the grid of its dispersion integrals."""

    def __init__(self, layout: NetworkLayout, first_output: int, sites: Sites, centre: dict[str, float]) -> None:
        self.layout, self.first_output = layout, first_output
        used = {"xB": SUBTRACTION not in layout.outputs, "t": True, "Q2": "Q2" in layout.inputs}
        self.at_sites = {
            name: np.nan_to_num(getattr(sites, name), nan=value) if used[name] else np.full(len(sites.t), value)
            for name, value in centre.items()
        }
        first, self.of_site = distinct(*self.at_sites.values())
        self.kinematics = {name: values[first] for name, values in self.at_sites.items()}
        self.grid_start = len(first)

    def add_grid(self, grid: Grid) -> None:
        t, Q2 = self.at_sites["t"], self.at_sites["Q2"]
        lines, self.line_of_site = distinct(t, Q2)
        self.rule, self.mixing = dispersion.Rule(self.at_sites["xB"], grid.step), None
        variables = np.column_stack([t, np.log(Q2)][: 1 + ("Q2" in self.layout.inputs)])[lines]
        if few := grid.degrees and _interpolation(variables, grid.degrees[variables.shape[1] - 1]):
            lines, self.mixing = lines[few[0]], few[1][self.line_of_site]
        count = len(self.rule.x)
        added = {"xB": np.tile(self.rule.xB, len(lines)), "t": t[lines].repeat(count), "Q2": Q2[lines].repeat(count)}
        self.kinematics = {name: np.concatenate([values, added[name]]) for name, values in self.kinematics.items()}

    def _output(self, name: str, node: Ints | int) -> tuple[Ints, float]:
        index = self.layout.outputs.index(name)
        return self.first_output + np.multiply(node, len(self.layout.outputs)) + index, self.layout.amplitudes[index]

    def add_value(self, builder: MapBuilder, quantity: int, name: str, factor: Floats) -> None:
        if name in self.layout.outputs:
            outputs, amplitude = self._output(name, self.of_site[:, None])
            builder.add(quantity, outputs, amplitude * factor)

    def add_integral(self, builder: MapBuilder, quantity: int, relation: dispersion.Relation, factor: Floats) -> None:
        if relation.imaginary not in self.layout.outputs:
            return
        first, amplitude = self._output(relation.imaginary, self.grid_start)
        weights, step = self.rule.weights(relation.axial) * amplitude * factor, len(self.layout.outputs)
        if self.mixing is None:
            nodes = self.line_of_site[:, None] * weights.shape[1] + np.arange(weights.shape[1])
            builder.add(quantity, first + nodes * step, weights)
        else:
            table = (self.mixing[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)
            builder.add_block(quantity, int(first), step, np.where(np.abs(table) < 1e-30, 0, table))


def _share(network_flavour: str, asked_flavour: str, sites: Sites) -> Floats:
    """[site, 1]: with what factor a network enters a nucleon's CFF, or one flavour's."""
    if asked_flavour or not network_flavour:
        return np.full((len(sites.t), 1), float(asked_flavour == network_flavour))
    return np.where(sites.neutron[:, None], *(SQUARED_CHARGES[target][network_flavour] for target in "np"))


def wire(
    architecture: Architecture, sites: Sites, quantities: Sequence[str], grid: Grid = EXACT
) -> tuple[list[Network], Description]:
    """The networks at their nodes, and the map from their outputs to CFFs [site, quantity]."""
    asked = [split_flavour(quantity) for quantity in quantities]
    derived = {name for name in dispersion.RELATIONS if architecture.dispersion and name in architecture.parts}
    integrated = {dispersion.RELATIONS[name].imaginary for name, _ in asked if name in derived}
    centre = {"xB": architecture.x0, "t": architecture.t0, "Q2": 1.0}
    builder, networks, first_output = MapBuilder(len(sites.t), len(quantities)), [], 0
    for layout in architecture.networks:
        nodes = _Nodes(layout, first_output, sites, centre)
        if integrated & set(layout.outputs):
            nodes.add_grid(grid)
        for quantity, (name, flavour) in enumerate(asked):
            factor = _share(layout.flavour, flavour, sites)
            nodes.add_value(builder, quantity, name, factor)
            if name in derived and factor.any():
                nodes.add_integral(builder, quantity, dispersion.RELATIONS[name], factor)
                nodes.add_value(builder, quantity, SUBTRACTION, factor * dispersion.RELATIONS[name].subtraction)
        inputs = architecture.scaled_inputs(layout, nodes.kinematics)
        widths = (*layout.hidden, len(layout.outputs))
        networks.append(Network(inputs, widths, architecture.basis(layout, nodes.kinematics)))
        first_output += len(inputs) * len(layout.outputs)
    for quantity, (name, flavour) in enumerate(asked):
        if name == "ReEt" and architecture.pion_pole:
            # The pole is an isovector: 4/9 u + 1/9 d gives it once, and its negative for the neutron.
            sign = {"u": 3, "d": -3}.get(flavour, np.where(sites.neutron, -1, 1))
            builder.constant[:, quantity] = sign * np.nan_to_num(dispersion.pion_pole(sites.xB, sites.t))
    return networks, builder.finish()


class NetworkCffs:
    """The CFFs [replica, site × quantity] of any replicas, in float64."""

    def __init__(self, architecture: Architecture, sites: Sites, quantities: Sequence[str], grid: Grid = EXACT) -> None:
        networks, linear = wire(architecture, sites, quantities, grid)
        self._arrays = network.plan(networks, gradients=False), linear_map.pack(linear), len(linear.constant)

    def __call__(self, parameters: Floats) -> Floats:
        return evaluate.network_cffs(*self._arrays, parameters)
