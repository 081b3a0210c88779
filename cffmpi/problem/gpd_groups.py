"""Functionals of the double distributions as matrices on the networks' outputs, and the sum rules that they obey."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cffmpi import qcd
from cffmpi.arrays import Floats
from cffmpi.physics.constants import AXIAL_CHARGE, M_PION, M
from cffmpi.problem import gpd_grids, gpd_recipe
from cffmpi.problem.gpd_map import Functionals, GpdMap
from cffmpi.problem.parametrisation import NetworkLayout
from cffmpi.problem.quantities import Quantities, Sites

if TYPE_CHECKING:
    from cffmpi.problem.neural_gpds import NeuralGpds

NEGLIGIBLE = 1e-7  # an output with less than this share of every functional is left out


class SumRule(NamedTuple):
    """At t = 0 the moments `terms` add up to `value`.

    To restore that, a multiple of β^−a (1 − β)^p (1 − t/T_SCALE)^−k is added to f₀ of the `inputs`. It falls at both
    ends as fast as any replica does, so that it leaves a density positive.
    """

    terms: list[str]
    value: float
    inputs: list[str]
    a: float
    p: float
    k: float


SUM_RULES = [
    SumRule(["F1_u"], 2.0, ["H_u+", "H_u-"], 0.2, 4.0, 2.0),
    SumRule(["F1_d"], 1.0, ["H_d+", "H_d-"], 0.2, 5.3, 2.0),
    SumRule(["A20_q", "A20_g"], 1.0, ["H_g"], 0.0, 7.5, 2.5),
    SumRule(["B20_q", "B20_g"], 0.0, ["E_g"], 0.0, 6.0, 2.5),
]


class Group(NamedTuple):
    """Some `functionals`, whose rows are matrices on the networks' outputs.

    Attributes
    ----------
    functionals : Functionals
        Without their own matrices.
    profiles : dict of str to ndarray
        For each output of the networks of β and t, [row, fine node].
    of_t : ndarray
        [row, output of the network of t].
    sizes : ndarray
        Each row's spread under the prior, by which `profiles` and `of_t` are divided.
    restorers : ndarray
        [functional, sum rule]: the functionals of the shapes that restore `SUM_RULES`.
    """

    functionals: Functionals
    profiles: dict[str, Floats]
    of_t: Floats
    sizes: Floats
    restorers: Floats


def groups_for(model: NeuralGpds, mapping: GpdMap, asked: Quantities) -> tuple[list[Group], list[Group]]:
    """The groups that make up the quantities `asked`, and a group of one functional for each of `SUM_RULES`."""
    kernel = gpd_grids.beta_kernel(mapping.basis.beta)
    own = (part for functionals in mapping.functionals(asked) for part in _with_pion_pole(functionals))
    groups, rules = (
        [_on_outputs(model, mapping.basis, kernel, f) for f in each] for each in (own, _sum_rules(mapping))
    )
    return groups, rules


def _with_pion_pole(group: Functionals) -> Iterator[Functionals]:
    """Turn the input F_P(t) into the network's output, which is F_P over its known form 4 M² g_A/(mπ² − t)."""
    others = {name: matrix for name, matrix in group.matrices.items() if name != "pole"}
    pole, known = group.matrices.get("pole", np.zeros(0)), 4 * M**2 * AXIAL_CHARGE / (M_PION**2 - group.t)
    if len(pole) == len(group.t):
        yield group._replace(matrices=others | {"pole": pole * known[np.argsort(group.rows)]})
        return
    yield group._replace(matrices=others)
    if pole.any():  # a row serves several t, so the pole needs a group of its own
        yield group._replace(matrices={"pole": pole}, weights=group.weights * known[group.which])


def _t_columns(layout: NetworkLayout, basis: qcd.Basis, group: Functionals) -> Floats:
    """[row, output]: what the D-term, the pion pole and the shadow GPDs add."""
    columns, matrices = np.zeros((group.rows.max() + 1, len(layout.outputs))), group.matrices
    for index, output in enumerate(layout.outputs):
        if output == "pole":
            columns[:, index] = matrices.get("pole", 0)
            continue
        function, parton, term = output.split()
        if (matrix := matrices.get(f"{function}_{parton}")) is None:
            continue
        if function == "D":
            columns[:, index] = matrix[:, int(term)]
        else:
            shadows = qcd.shadow.modes(
                basis, qcd.Channel(parton[-1], function in ("Ht", "Et")), gpd_recipe.SHADOW_MODES
            )
            columns[:, index] = np.tensordot(matrix, shadows[int(term)])
    return columns * layout.amplitudes


def _on_outputs(model: NeuralGpds, basis: qcd.Basis, kernel: Floats, group: Functionals) -> Group:
    beta, matrices, profiles = basis.beta, group.matrices, {}
    for layout in model.network_of("beta", "t"):
        for output, amplitude in zip(layout.outputs, layout.amplitudes, strict=True):
            structure, parton, term = output.split()
            shares = {f"{structure}_{part}": share for part, share in gpd_recipe.SHARES[parton].items()}
            if found := [share * matrices[name][:, int(term)] for name, share in shares.items() if name in matrices]:
                a, p = model.central_powers[output]
                profiles[output] = sum(found) * (amplitude * beta**-a * (1 - beta) ** p)
    restorers = np.zeros((len(group.t), len(SUM_RULES)))
    for index, rule in enumerate(SUM_RULES):
        for name in (name for name in rule.inputs if name in matrices):
            restorers[:, index] += (matrices[name][:, 0] @ (beta**-rule.a * (1 - beta) ** rule.p))[group.rows]
        restorers[:, index] *= np.exp(-rule.k * gpd_grids.t_variable(group.t))
    of_t = _t_columns(model.network_of("t")[0], basis, group)
    variances = {output: ((matrix @ kernel) * matrix).sum(axis=1) for output, matrix in profiles.items()}
    sizes = np.sqrt(sum(variances.values(), (of_t**2).sum(axis=1))).clip(1e-100)
    profiles = {o: m / sizes[:, None] for o, m in profiles.items() if (variances[o] > (NEGLIGIBLE * sizes) ** 2).any()}
    return Group(group._replace(matrices={}), profiles, of_t / sizes[:, None], sizes, restorers)


@lru_cache(maxsize=8)
def _sum_rules(mapping: GpdMap) -> list[Functionals]:
    """One functional for each of `SUM_RULES`."""
    at, rules = Sites.of_gpds(np.nan, np.nan, 0.0, mapping.theory.input_Q2), []
    for rule in SUM_RULES:
        terms, total = list(mapping.functionals(Quantities.grid(at, rule.terms))), dict[str, Floats]()
        for term in terms:
            total |= {name: matrix + total.get(name, 0.0) for name, matrix in term.matrices.items()}
        rules.append(terms[0]._replace(matrices=total))
    return rules
