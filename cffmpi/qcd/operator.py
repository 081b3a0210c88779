"""A linear map from GPDs at the input scale to numbers, with its flavour structure."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from cffmpi import limits
from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.physics.cffs import STRUCTURES
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.conformal import Sector
from cffmpi.qcd.theory import Theory

# Squared charges. A neutron has the proton's GPDs, with u and d exchanged.
PROTON = {"u": 4 / 9, "d": 1 / 9, "s": 1 / 9, "c": 4 / 9}
NEUTRON = PROTON | {"u": 1 / 9, "d": 4 / 9}

MATRIX_ENTRIES = 5_000_000  # points × terms × nodes of one operator, which holds a dozen such matrices

Inputs = Mapping[str, ArrayLike]
Partons = str | Mapping[str, float]
# [to][from]: matrices (point, column). The columns are the node values, and then the D-term or the pole.
Response = Sequence[Sequence[Array]]
Responses = Mapping[Sector, Response]


def sectors(axial: bool) -> list[Sector]:
    """Those of H and E, or of H̃ and Ẽ: the C-even non-singlet, the singlet, and the C-odd non-singlet."""
    return [Sector(not axial, False), Sector(not axial, True), Sector(axial, False)]


def channels(sector: Sector, axial: bool) -> list[Channel]:
    """The input functions of a sector of H and E, or of H̃ and Ẽ."""
    quark = Channel("-" if sector.odd == axial else "+", axial)
    return [quark, Channel("g", axial)] if sector.singlet else [quark]


def input_shapes(basis: Basis, flavours: Sequence[str] = "udsc") -> dict[str, tuple[int, ...]]:
    """The name and shape of every input: `H_u+`, `H_u-`, `H_g`, … `Et_g`, then `D_u`, … `D_g` and `pole`."""
    partons = [*(flavour + part for flavour in flavours for part in "+-"), "g"]
    shapes: dict[str, tuple[int, ...]] = {f"{s}_{p}": (basis.terms, basis.nodes) for s in STRUCTURES for p in partons}
    return shapes | {f"D_{parton}": (basis.d_terms,) for parton in [*flavours, "g"]} | {"pole": ()}


def points(columns: int = 1, /, **values: ArrayLike) -> list[Floats]:
    """x, xi, t or Q2 as flat arrays of one length, checked. They are to be the rows of a matrix with `columns`."""
    try:
        shaped = np.broadcast_arrays(*(np.asarray(value, float) for value in values.values()))
    except ValueError as error:
        raise InputError(f"{', '.join(values)} must be numbers, in arrays that broadcast together.") from error
    most = min(limits.GRID_POINTS, MATRIX_ENTRIES // columns)
    if shaped[0].size > most:
        raise InputError(f"{shaped[0].size} points are too many. Ask for at most {most} at a time.")
    flat = dict(zip(values, (array.ravel() for array in shaped), strict=True))
    rules = {
        "x": (lambda x: np.abs(x) <= 1, "from −1 to 1"),
        "xi": (lambda xi: (xi >= 0) & (xi < 1), "at least 0 and below 1"),
        "t": (lambda t: (t <= 0) & np.isfinite(t), "zero or negative"),
        "Q2": (lambda Q2: (Q2 > 0) & np.isfinite(Q2), "positive"),
    }
    for name, array in flat.items():
        holds, rule = rules[name]
        if not holds(array).all():
            raise InputError(f"{name} must be {rule}, not {array[~holds(array)][0]:g}.")
    return list(flat.values())


class Operator:
    """Matrices from the inputs of `input_shapes` to one kind of quantity at a list of points.

    They are built when first asked for, and H shares them with E, as H̃ does with Ẽ. Nothing depends on t: give the
    inputs at each point's own t.

    Parameters
    ----------
    theory, basis
        What the operator was built for.
    respond : callable
        Gives the response of a sector, for vector or axial GPDs.
    shares : callable
        Gives, for vector or axial GPDs, the shares of the C-even and C-odd parts in a quark's whole quantity.
    """

    def __init__(
        self,
        theory: Theory,
        basis: Basis,
        respond: Callable[[Sector, bool], Response],
        shares: Callable[[bool], Mapping[str, float]],
    ) -> None:
        self.theory, self.basis = theory, basis
        self._respond, self._shares = cache(respond), shares

    def matrices(self, structure: str, partons: Partons) -> dict[str, Array]:
        """By input's name, the matrix (point, *input's shape). Inputs that do not contribute are left out.

        Parameters
        ----------
        structure : {"H", "E", "Ht", "Et"}
        partons : str or mapping
            A flavour, its C-even or C-odd part (`u+`, `u-`) or `g`. Or weights for a sum of them, such as `PROTON`,
            in which charm is ignored if it is not active.
        """
        if structure not in STRUCTURES:
            raise InputError(f"Unknown GPD '{structure}'. {suggestion(structure, STRUCTURES)}")
        axial, flavours = structure in ("Ht", "Et"), self.theory.flavours
        weights = self._weights(partons, axial)
        blocks: dict[str, Array] = {}
        for part in "+-":
            if any(weights[flavour + part] for flavour in flavours):
                own = self._respond(Sector(Channel(part, axial).odd, False), axial)[0][0]
                blocks |= {q + part: weights[q + part] * own for q in flavours if weights[q + part]}
        # A flavour's C-even part is a non-singlet, plus its share of the singlet.
        share = sum(weights[flavour + "+"] for flavour in flavours) / self.theory.nf
        if share or weights["g"]:
            singlet = self._respond(Sector(not axial, True), axial)
            if weights["g"] and len(singlet) == 1:
                raise InputError("The gluon has no CFF of its own: it is part of each flavour's.")
            mixed = [sum(w * row[i] for w, row in zip((share, weights["g"]), singlet, strict=False)) for i in (0, 1)]
            if share:
                mixed[0] = mixed[0] - share * self._respond(Sector(not axial, False), axial)[0][0]
            blocks |= {q + "+": np.add(blocks.get(q + "+", 0), mixed[0]) for q in flavours}
            blocks["g"] = np.asarray(mixed[1])
        return self._named(structure, blocks)

    def apply(self, structure: str, partons: Partons, inputs: Inputs) -> Array:
        """The quantity, with shape (..., point). Inputs that are not given are zero.

        The axes of an input before its own shape broadcast against (..., point).
        """
        shapes = input_shapes(self.basis, self.theory.flavours)
        for name, values in inputs.items():
            if name not in shapes:
                raise InputError(f"Unknown input '{name}'. {suggestion(name, shapes)}")
            if shapes[name] and np.shape(values)[-len(shapes[name]) :] != shapes[name]:
                raise InputError(f"The shape of '{name}' must end in {shapes[name]}, but is {np.shape(values)}.")
        total = np.zeros(())
        for name, matrix in self.matrices(structure, partons).items():
            axes = "nb"[: matrix.ndim - 1]
            values = np.asarray(inputs.get(name, np.zeros(shapes[name])))
            total = total + np.einsum(f"...{axes},...{axes}->...", matrix, values)
        return total

    def _weights(self, partons: Partons, axial: bool) -> dict[str, float]:
        flavours = self.theory.flavours
        weights = dict.fromkeys([*(flavour + part for flavour in flavours for part in "+-"), "g"], 0.0)
        given = {partons: 1.0} if isinstance(partons, str) else partons
        shares = self._shares(axial)
        for name, weight in given.items():
            if name in flavours:
                for part, share in shares.items():
                    weights[name + part] += share * weight
            elif name in weights and name[-1] in (*shares, "g"):
                weights[name] += weight
            elif name != "c" or len(given) == 1:
                known = [*flavours, *(flavour + part for flavour in flavours for part in shares), "g"]
                raise InputError(f"This quantity has no part '{name}'. Choose from: {', '.join(known)}.")
        return weights

    def _named(self, structure: str, blocks: dict[str, Array]) -> dict[str, Array]:
        size, shape = self.basis.size, (self.basis.terms, self.basis.nodes)
        named = {f"{structure}_{name}": block[:, :size].reshape(-1, *shape) for name, block in blocks.items()}
        discrete = {name.rstrip("+"): block[:, size:] for name, block in blocks.items() if block.shape[1] > size}
        if structure in ("H", "E"):
            named |= {f"D_{name}": block if structure == "H" else -block for name, block in discrete.items()}
        elif structure == "Et" and discrete.keys() & {"u", "d"}:
            named["pole"] = np.asarray(discrete.get("u", 0) - discrete.get("d", 0))[:, 0]
        return named
