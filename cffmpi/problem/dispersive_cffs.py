"""Imaginary parts and the subtraction constant from networks, and real parts by dispersion relations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from cffmpi.arrays import Array, Floats, chunks
from cffmpi.errors import InputError
from cffmpi.kernels.linear_map import Block, ProductBuilder, Run
from cffmpi.physics.cffs import SUBTRACTION, split_flavour
from cffmpi.physics.dispersion import FINE_STEP, RELATIONS, Relation, Rule
from cffmpi.problem.free_cffs import FreeCffs, Nodes, in_turn, setting, share
from cffmpi.problem.interpolation import interpolation, scaled
from cffmpi.problem.learnt_rule import choose_nodes, rule_weights
from cffmpi.problem.model_settings import ModelSettings
from cffmpi.problem.parametrisation import Operator
from cffmpi.problem.quantities import Quantities, Sites, distinct

_SUBTRACTION_WIDTH = 8
_ENDPOINT_POWERS = [0.25, 3.0]
_TRAINING_STEP = 0.16  # of the rule in x from which shorter ones are learnt
_DRAWS, _CANDIDATES = 2048, 1600
_ROUGHER = 1.6  # than their prior, as trained networks are
# The coarsest rule is learnt. The next ones interpolate among a few lines, and the last has a line through each point.
_LEARNT, _ALL_LINES = 4e-4, 1e-5
_LINE_DISTANCE = 1.1  # over which an integral changes with t and ln Q², in `recipe.WIDTHS`


def _along_lines(points: Sites, rule: Rule) -> Sites:
    """The rule's nodes at the t and Q² of each point in turn."""
    return points.take(np.arange(len(points.t)).repeat(len(rule.x)))._replace(xB=np.tile(rule.xB, len(points.t)))


class _Lines:
    """The plain way to the integrals at some points: a rule in x, along each distinct line of fixed t and Q²."""

    def __init__(self, points: Sites, step: float) -> None:
        self._rule, (lines, line) = Rule(points.xB, step), distinct(points.t, points.Q2)
        self.points, count = _along_lines(points.take(lines), self._rule), len(self._rule.x)
        self._nodes = line[:, None] * count + np.arange(count)

    def add(self, builder: ProductBuilder, first: int, nodes: Nodes, relation: Relation) -> None:
        """Add the integrals as the results from `first` on. The lines' points are the last of the `nodes`."""
        outputs, amplitude = nodes.output(relation.imaginary, len(nodes.points.t) - len(self.points.t) + self._nodes)
        builder.add(first + np.arange(len(outputs))[:, None], outputs, amplitude * self._rule.weights(relation.axial))


class _Tables(NamedTuple):
    """The short way: for each relation a table [point, node] over the network's last few nodes."""

    tables: dict[Relation, Floats]

    def add(self, builder: ProductBuilder, first: int, nodes: Nodes, relation: Relation) -> None:
        """Add the integrals as the results from `first` on."""
        table = self.tables[relation]
        start = nodes.output(relation.imaginary, len(nodes.points.t) - table.shape[1])[0]
        builder.add_block(Block(table, Run(first), Run(int(start), len(nodes.layout.outputs))))


def _few_lines(own: Nodes, relations: list[Relation], accuracy: float) -> tuple[Nodes, _Tables]:
    """A rule in x along a few lines of fixed t and Q², from which the other lines are interpolated."""
    points, rule = own.points, Rule(own.points.xB, 1.5 * _TRAINING_STEP)
    chosen, across = interpolation(scaled(points)[:, 1:], accuracy, _LINE_DISTANCE)
    tables = {}
    for relation in relations:
        along = own.output(relation.imaginary, 0)[1] * rule.weights(relation.axial)
        tables[relation] = (across[:, :, None] * along[:, None]).reshape(len(across), -1)
    return own._replace(points=points.followed_by(_along_lines(points.take(chosen), rule))), _Tables(tables)


@dataclass(frozen=True)
class DispersiveCffs(FreeCffs):
    """As `FreeCffs`, but Re H, Re E and Re H̃ follow from the relations of `cffmpi.physics.dispersion`."""

    kind: ClassVar[str] = "dispersive cff"
    accuracies: ClassVar[Sequence[float]] = (_LEARNT, 1e-4, 2e-5, _ALL_LINES)
    sites_at_once: ClassVar[int] = 512  # each brings hundreds of nodes

    @classmethod
    def _shapes(cls, model: ModelSettings) -> tuple[list[str], list[tuple[list[str], list[int], list[str]]]]:
        if "xB" not in model.inputs:
            raise InputError('`model.dispersion` needs "xB" among `model.inputs`.')
        parts, ((inputs, hidden, outputs),) = super()._shapes(model)
        derived = [real for real, relation in RELATIONS.items() if {real, relation.imaginary} & set(parts)]
        free = [name for name in outputs if name not in derived]
        if not free or ("ReHt" in derived and "ImHt" not in parts):
            raise InputError("`model.cffs` lacks the imaginary parts from which the real parts are to follow.")
        constant = [name for name in inputs if name != "xB"], [_SUBTRACTION_WIDTH], [SUBTRACTION]
        return parts + derived, [(inputs, hidden, free), *[constant] * bool({"ReH", "ReE"} & set(derived))]

    @classmethod
    def _power_range(cls, model: ModelSettings, key: str, output: str) -> list[float]:
        if output == SUBTRACTION and key != "t_slope":
            return [0.0, 0.0]
        lowest, highest = super()._power_range(model, key, output)
        integrated = next((relation for relation in RELATIONS.values() if relation.imaginary == output), None)
        if setting(model, key, output) is None:
            if key == "endpoint_power" and output.startswith("Im") and (integrated or model.scaling == "standard"):
                return _ENDPOINT_POWERS
            return [
                lowest,
                min(highest, integrated.largest_power) if integrated and key == "small_x_power" else highest,
            ]
        if integrated and key == "small_x_power" and highest > integrated.largest_power:
            raise InputError(
                f"`model.small_x_power` of {output} must not exceed {integrated.largest_power}, or its dispersion "
                "integral converges too slowly or not at all. A table such as { ImH = [0, 1.5] } sets it by CFF."
            )
        if integrated and key == "endpoint_power" and lowest <= 0:
            raise InputError(f"`model.endpoint_power` of {output} must be positive: under dispersion it vanishes at 1.")
        return [lowest, highest]

    @property
    def constraints(self) -> list[str]:
        """The dispersion relations, and those of `FreeCffs`."""
        return ["under dispersion relations", *super().constraints]

    def fits_powers(self, rows: Array) -> bool:
        """The tails beyond the data set C(t), and a narrow range of xB would only seem to tell their powers."""
        return bool(np.fmax.reduce(rows["xB"]) > 30 * np.fmin.reduce(rows["xB"]))

    def _examples(self, own: Nodes, relations: list[Relation], candidates: Sites) -> tuple[Floats, Floats]:
        """Networks from the prior, at the `candidates` and integrated at the nodes; each [relation, draw, point]."""
        spreads = [[_ROUGHER * weight, bias] for weight, bias in own.layout.spreads]
        layout = replace(own.layout, spreads=spreads)
        anchors = replace(self, networks=[layout]).prior().draw(0, np.arange(_DRAWS))
        lines, few, count = _Lines(own.points, _TRAINING_STEP), len(candidates.t), len(own.points.t)
        (nodes,), builder = in_turn([own._replace(points=candidates.followed_by(lines.points))])
        first = builder.factor(np.zeros(len(relations) * (few + count)))
        for relation in relations:
            builder.add(first + np.arange(few), nodes.output(relation.imaginary, np.arange(few))[0], 1.0)
            lines.add(builder, first + few, nodes, relation)
            first += few + count
        evaluate = Operator([self._network(layout, nodes.points)], builder.finish()).evaluator()
        values = np.concatenate([evaluate(anchors[some]) for some in chunks(_DRAWS, 256)])
        values = values.reshape(_DRAWS, len(relations), -1).swapaxes(0, 1)
        return values[..., :few], values[..., few:]

    def _rule(self, own: Nodes, relations: list[Relation], accuracy: float) -> tuple[Nodes, _Lines | _Tables]:
        """The network's nodes with those of the integrals at their end, and the rule that sums over those."""
        if accuracy >= _LEARNT:
            return self._learnt_rule(own, relations, accuracy)
        if accuracy > _ALL_LINES:
            return _few_lines(own, relations, accuracy)
        lines = _Lines(own.points, _TRAINING_STEP if accuracy else FINE_STEP)
        return own._replace(points=own.points.followed_by(lines.points)), lines

    def _learnt_rule(self, own: Nodes, relations: list[Relation], accuracy: float) -> tuple[Nodes, _Tables]:
        points, everywhere = own.points, _Lines(own.points, 2 * _TRAINING_STEP).points
        scattered = np.argsort(np.arange(len(everywhere.t)) * 0.618034 % 1)[:_CANDIDATES]
        at_hand = np.arange(len(points.t))[:: 1 + len(points.t) // _CANDIDATES]
        candidates = points.take(at_hand).followed_by(everywhere.take(scattered))
        values, integrals = self._examples(own, relations, candidates)
        chosen = np.sort(choose_nodes(values[0], integrals[0], len(at_hand), accuracy))
        reused = at_hand[chosen[chosen < len(at_hand)]]
        order = np.concatenate([np.setdiff1d(np.arange(len(points.t)), reused), reused])
        place = np.argsort(order)
        tables = [rule_weights(v[:, chosen], exact)[order] for v, exact in zip(values, integrals, strict=True)]
        points = points.take(order).followed_by(candidates.take(chosen[len(reused) :]))
        return own._replace(points=points, of_site=place[own.of_site]), _Tables(
            dict(zip(relations, tables, strict=True))
        )

    def operator(self, asked: Quantities, accuracy: float = 0.0) -> Operator:
        """A factor for each integral, and a last one for their sums with the subtraction constant.

        Training takes the integrals from a few nodes that all points share. The exact map has a line in x through each.
        """
        (sites, site), named = asked.sites(), asked.by_name()
        reals = {split_flavour(quantity)[0] for quantity in named} & set(self.nonzero) & set(RELATIONS)
        plain = [self._nodes(layout, sites) for layout in self.networks]
        relations = [r for real, r in RELATIONS.items() if real in reals and r.imaginary in self.networks[0].outputs]
        # The flavours' networks differ in nothing that the rule depends on.
        longer, rule = self._rule(plain[0], relations, accuracy) if relations else (plain[0], _Tables({}))
        nodes, builder = in_turn(
            [own if SUBTRACTION in own.layout.outputs else longer._replace(layout=own.layout) for own in plain]
        )
        integrals = {}
        for own in nodes:
            for relation in relations if SUBTRACTION not in own.layout.outputs else ():
                first = builder.factor(np.zeros(len(plain[0].points.t)))
                rule.add(builder, first, own, relation)
                integrals[own.layout.flavour, relation.imaginary] = first + own.of_site
        first = self._add_outputs(builder, nodes, asked, site)
        for quantity, places in named.items():
            name, flavour = split_flavour(quantity)
            for own in nodes if name in reals else ():
                relation, factor = RELATIONS[name], share(own.layout.flavour, flavour, asked.at.neutron[places])
                if SUBTRACTION in own.layout.outputs:
                    outputs, amplitude = own.output(SUBTRACTION, own.of_site[site[places]])
                    builder.add(first + places, outputs, relation.subtraction * amplitude * factor)
                elif relation in relations:
                    builder.add(first + places, integrals[own.layout.flavour, relation.imaginary][site[places]], factor)
        return Operator([self._network(own.layout, own.points) for own in nodes], builder.finish(), not accuracy)
