"""Any list of CFFs, GPDs and moments as linear functionals of the double distributions at the input scale."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cffmpi import qcd
from cffmpi.arrays import Array, Floats, Ints
from cffmpi.physics.cffs import PARTS, STRUCTURES, SUBTRACTION
from cffmpi.physics.constants import M
from cffmpi.physics.gpd_names import ANGULAR_MOMENTUM, ELECTROMAGNETIC, FORM_FACTORS, PARTONS, scale_free, split_partons
from cffmpi.problem.quantities import Quantities, Sites, distinct
from cffmpi.problem.recipe import REFERENCE

_COLLIDER_XI = 0.005  # CFFs on either side of it have little in common, so they are compressed apart
_CHARGES = {False: {"u": 2 / 3, "d": -1 / 3, "s": -1 / 3}, True: {"u": -1 / 3, "d": 2 / 3, "s": -1 / 3}}
_SQUARED_CHARGES = {False: qcd.PROTON, True: qcd.NEUTRON}  # by whether the target is a neutron


class Functionals(NamedTuple):
    """Some real functionals of one structure's inputs, and where they go.

    Functional i is Σ ``matrices[name][rows[i]]`` · input(name, ``t[i]``), and the quantity ``places[k]`` gets
    ``weights[k]`` times the functional ``which[k]``. Every row is used.
    """

    structure: str
    t: Floats
    matrices: dict[str, Floats]
    rows: Ints
    places: Ints
    which: Ints
    weights: Floats


def _sharing_rows(
    structure: str, whole: dict[str, Floats], point: Ints, t: Floats, places: Ints, weights: Floats
) -> Functionals:
    """For quantities that are each one `point` of the matrices `whole` at one `t`. Evolution does not touch t."""
    (points, row), (ts, node) = np.unique(point, return_inverse=True), np.unique(t, return_inverse=True)
    pairs, which = np.unique(node * len(points) + row, return_inverse=True)
    if 2 * len(pairs) > len(ts) * len(points):  # a whole grid is a dense product, and so cheaper
        pairs, which = np.arange(len(ts) * len(points)), pairs[which]
    matrices = {name: matrix[points] for name, matrix in whole.items()}
    return Functionals(structure, ts[pairs // len(points)], matrices, pairs % len(points), places, which, weights)


@lru_cache(maxsize=4)  # a fit has one for its CFFs, one for its GPDs, and two for the missing orders
def _remembered(
    build: Callable[..., qcd.Operator], theory: qcd.Theory, basis: qcd.Basis, *points: bytes
) -> qcd.Operator:
    return build(theory, basis, *map(np.frombuffer, points))


_moment_operator = lru_cache(maxsize=16)(qcd.moment_operator)  # partons and structures share one


@dataclass(frozen=True)
class GpdMap:
    """From the inputs of `cffmpi.qcd` to quantities by name.

    Attributes
    ----------
    theory, basis
        How the GPDs evolve, and which numbers stand for them.
    power_corrections : bool
        Whether the leading-twist CFFs are those of Braun, Manashov and Pirnay's frame. If not, they are ours, at
        ξ = xB/(2 − xB), and no CFF flips the photon's helicity.
    """

    theory: qcd.Theory
    basis: qcd.Basis
    power_corrections: bool = True

    def functionals(self, asked: Quantities) -> Iterator[Functionals]:
        """All that the quantities `asked` are made of, in groups that are alike."""
        named = asked.by_name()
        at = asked.at._replace(Q2=np.nan_to_num(asked.at.Q2, nan=REFERENCE["Q2"]))
        cffs = {name: places for name, places in named.items() if name in PARTS}
        values = {name: places for name, places in named.items() if split_partons(name)[0] in STRUCTURES}
        if cffs:
            yield from self._cffs(cffs, at)
        if values:
            yield from self._values(values, at)
        for name, places in named.items():
            if name not in cffs and name not in values:
                scales = np.nan_to_num(asked.at.Q2, nan=self.theory.input_Q2) if scale_free(name) else at.Q2
                for neutron in np.unique(at.neutron[places]).tolist():
                    own = places[at.neutron[places] == neutron]
                    yield from self._moments(name, own, at.t[own], scales[own], neutron)

    def values(self, asked: Quantities, inputs_at: Callable[[Floats], Mapping[str, Floats]]) -> Floats:
        """The quantities of one model, whose inputs [t, ...] at any array of t are ``inputs_at(t)``."""
        return self.contributions(asked, inputs_at).sum(axis=0)

    def contributions(self, asked: Quantities, inputs_at: Callable[[Floats], Mapping[str, Floats]]) -> Floats:
        """[structure, quantity]: what each of H, E, H̃ and Ẽ adds to `values`."""
        total, inputs_of = np.zeros((len(STRUCTURES), asked.size)), lru_cache(4)(lambda t: inputs_at(np.frombuffer(t)))
        for group in self.functionals(asked):
            ts, node = np.unique(group.t, return_inverse=True)
            inputs, found = inputs_of(ts.tobytes()), np.zeros(len(node))
            for name in sorted(group.matrices.keys() & inputs.keys()):
                found += (group.matrices[name][group.rows] * inputs[name][node]).reshape(len(node), -1).sum(axis=1)
            added = np.bincount(group.places, group.weights * found[group.which], asked.size)
            total[STRUCTURES.index(group.structure)] += added
        return total

    def _operator(self, build: Callable[..., qcd.Operator], *points: Floats) -> tuple[qcd.Operator, Ints]:
        """For the distinct points, with each point's place among them. A fit asks for the same ones several times."""
        first, place = distinct(*points)
        return _remembered(build, self.theory, self.basis, *(values[first].tobytes() for values in points)), place

    def _frame(self, sites: Sites) -> tuple[Floats, Floats]:
        """ξ, and the map [helicity set, our structure, GPD's structure, site]."""
        if self.power_corrections:
            return qcd.frames.bmp_skewness(*sites[:3]), qcd.frames.leading_twist_map(*sites[:3])
        unchanged = np.multiply.outer([1.0, 0.0, 0.0], np.eye(4))[..., None]
        return sites.xB / (2 - sites.xB), np.broadcast_to(unchanged, (3, 4, 4, len(sites.t)))

    def _cffs(self, named: dict[str, Ints], at: Sites) -> Iterator[Functionals]:
        places = np.concatenate(list(named.values()))
        parts = [(PARTS[name].unit.imag, *PARTS[name][1:]) for name in named]
        imaginary, ours, helicities = np.repeat(np.array(parts, int), list(map(len, named.values())), axis=0).T
        first, site = distinct(*at.take(places)[:4])
        sites = at.take(places[first])
        xi, frame = self._frame(sites)
        operator, point = self._operator(qcd.cff_operator, xi, sites.Q2)
        for index, structure in enumerate(STRUCTURES):
            weights = frame[helicities, ours, index, site]
            for neutron in np.unique(sites.neutron[site[weights != 0]]).tolist():
                whole = operator.matrices(structure, _SQUARED_CHARGES[neutron])
                for region in (xi < _COLLIDER_XI, xi >= _COLLIDER_XI):
                    own = np.flatnonzero((weights != 0) & (region & (sites.neutron == neutron))[site])
                    if len(own):
                        keys, which = np.unique(2 * site[own] + imaginary[own], return_inverse=True)
                        rows, unit = point[keys // 2], keys % 2
                        matrices = {name: _real_parts(matrix, rows, unit) for name, matrix in whole.items()}
                        t, each = sites.t[keys // 2], np.arange(len(keys))
                        yield Functionals(structure, t, matrices, each, places[own], which, weights[own])

    def _values(self, named: dict[str, Ints], at: Sites) -> Iterator[Functionals]:
        everywhere = at.take(np.concatenate(list(named.values())))
        operator, point = self._operator(qcd.gpd_operator, everywhere.x, everywhere.xi, everywhere.Q2)
        ends = np.cumsum(list(map(len, named.values())))
        for (name, places), rows in zip(named.items(), np.split(point, ends[:-1]), strict=True):
            structure, partons = split_partons(name)
            whole = operator.matrices(structure, PARTONS[partons])
            yield _sharing_rows(structure, whole, rows, at.t[places], places, np.ones(len(rows)))

    def _moments(self, name: str, places: Ints, t: Floats, Q2: Floats, neutron: bool) -> Iterator[Functionals]:
        function, partons = split_partons(name)
        ones, (scales, scale) = np.ones(len(t)), np.unique(Q2, return_inverse=True)
        if name == SUBTRACTION:
            whole = qcd.subtraction_operator(self.theory, self.basis, scales).matrices("H", _SQUARED_CHARGES[neutron])
            yield _sharing_rows("H", whole, scale, t, places, ones)
            return
        sums = {  # Sachs's form factors, and Ji's sum rule (hep-ph/9603249)
            "GE": {"F1": ones, "F2": t / (4 * M**2)},
            "GM": {"F1": ones, "F2": ones},
            ANGULAR_MOMENTUM: {"A20": ones / 2, "B20": ones / 2},
        }
        for term, weights in sums.get(function, {function: ones}).items():
            structure, n, power, factor = FORM_FACTORS[term]
            operator = _moment_operator(self.theory, self.basis, n, power, tuple(scales))
            whole = operator.matrices(structure, _CHARGES[neutron] if name in ELECTROMAGNETIC else PARTONS[partons])
            yield _sharing_rows(structure, whole, scale, t, places, factor * weights)


def _real_parts(matrix: Array, rows: Ints, imaginary: Ints) -> Floats:
    """The real part of each of `rows`, or where `imaginary` is 1 its imaginary part."""
    return matrix[..., None].view(float)[rows, ..., imaginary]
