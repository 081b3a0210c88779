"""The Goloskokov–Kroll model (Kroll, Moutarde and Sabatié, arXiv:1210.6975), with the parameters of PARTONS' GK16.

It depends on the scale through its parameters, not by evolution, and has three flavours and no D-term.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike
from scipy.special import beta as beta_function

from cffmpi.arrays import Array, Floats, chunks
from cffmpi.errors import InputError
from cffmpi.physics.cffs import STRUCTURES
from cffmpi.physics.constants import M_PION, M
from cffmpi.physics.kinematics import t_range
from cffmpi.qcd.basis import Basis, Channel
from cffmpi.qcd.grids import gauss
from cffmpi.qcd.operator import points
from cffmpi.qcd.radon import profiles, radon_rule

INPUT_Q2 = 4.0  # GeV², the scale about which the parameters are expanded
LOWEST_Q2 = 1.0  # the light sea has a pole at 0.58 GeV²
_CUTOFF = 0.51  # GeV, of the pion pole's vertex
_POLE_SHARES = {"u": 1, "d": -1}


class _Term(NamedTuple):
    """f(β) = β^−k (1 − β)^n Σᵢ series[i] β^(i × root), with Radyushkin's profile of this width."""

    k: Floats
    n: int
    series: list[Floats | float]
    root: float
    width: int
    shares: dict[str, Floats | float]  # with which it enters each part

    def __call__(self, beta: Floats) -> Floats:
        variable, total = beta**self.root, 0 * beta
        for coefficient in reversed(self.series):
            total = total * variable + coefficient
        return total * beta**-self.k * (1 - beta) ** self.n


def _terms(structure: str, t: Floats, Q2: Floats) -> list[_Term]:
    """The model at t and Q², which have the shape (point, 1)."""
    if (Q2 < LOWEST_Q2).any():
        raise InputError(f"The Goloskokov–Kroll model needs Q2 of at least {LOWEST_Q2:g} GeV², not {Q2.min():g}.")
    L = np.log(Q2 / INPUT_Q2)
    sea = 1.1 + 0.06 * L - 0.0027 * L**2 + 0.15 * t
    G = np.exp(t * (2.58 + 0.25 * np.log(0.880354 / (0.880354 + Q2))))
    vector, axial = 0.48 + 0.9 * t, 0.48 + 0.45 * t

    def running(*rows: tuple[float, ...]) -> list[Floats | float]:
        return [polyval(L, row) for row in rows]

    def valence(flavour: str, k: Floats, n: int, series: list, root: float = 1, size: Floats | float = 1) -> _Term:
        return _Term(k, n, series, root, 1, {flavour + "+": size, flavour + "-": size})

    def polarised(flavour: str, charge: float, series: list) -> _Term:
        integral = sum(c * beta_function(i + 0.52, 4) for i, c in enumerate(series))
        return valence(flavour, axial, 3, series, size=charge / integral)

    if structure == "H":
        light = 2 * G * (1 + 0.68 / (1 + 0.52 * L))
        strange = running((0.123, 0.0003), (-0.327, -0.004), (0.692, -0.068), (-0.486, 0.038))
        gluon = running((2.23, 0.362), (5.43, -7), (-34, 22.5), (40.6, -21.6))
        down = running((0.76, 0.248), (3.11, -1.36), (-3.99, 1.15))
        return [
            valence("u", vector, 3, running((1.52, 0.248), (2.88, -0.94), (0, -0.095)), 0.5),
            valence("d", vector + (0.006 - 0.05 * t) * L, 3, down, 0.5),
            _Term(sea, 5, strange, 0.5, 2, {"u+": light, "d+": light, "s+": 2 * G}),
            _Term(0.1 + 0.06 * L + 0.15 * t, 5, gluon, 0.5, 2, {"g": G}),
        ]
    if structure == "E":
        return [
            valence("u", vector, 4, [2.2053]),
            valence("d", vector, 3, [-3.114, 8.096, -6.477, 1.295, 0.1296, 0.0362, 0.014516, 0.0070504]),
            _Term(sea, 7, [-0.155], 1, 2, dict.fromkeys(("u+", "d+", "s+"), 2 * G)),
            _Term(sea - 1, 6, [0.779], 1, 2, {"g": G}),
        ]
    if structure == "Ht":
        gluon = running((3.39, -0.864), (1.73, 0.24, -0.17), (0.42, -0.115, -0.069))
        return [
            polarised("u", 0.926, running((0.17, 0.03), (1.34, -0.02), (0.12, -0.4))),
            polarised("d", -0.341, running((-0.32, -0.04), (-1.427, -0.176), (0.692, -0.068))),
            _Term(-0.78 + 0.17 * L + 0.15 * t, 5, gluon, 0.5, 2, {"g": G}),
        ]
    return [valence(flavour, axial, 5, [size * np.exp(0.9 * t)]) for flavour, size in (("u", 14), ("d", 4))]


def _pole(t: Floats, tmin: Floats | float) -> Floats:
    residue = 2 * np.sqrt(2) * M * 0.131 * 13.4 * (_CUTOFF**2 - M_PION**2)
    return residue / ((M_PION**2 - t) * (_CUTOFF**2 - np.minimum(t - tmin, 0)))


def pion_pole(xi: Floats, t: Floats, Q2: Floats) -> Floats:
    """F_P, whose vertex depends on t − tmin. It is zero where DVCS is not possible."""
    xB = 2 * xi / (1 + xi + (0.5 - xi) * t / Q2)
    possible = (xB > 0) & (xB < 1) & (2 * xB * M < np.sqrt(Q2))
    tmin = t_range(np.where(possible, xB, 0.5), Q2)[1]
    return np.where(possible & (t < tmin), _pole(t, tmin), 0)


def gpds(x: ArrayLike, xi: ArrayLike, t: ArrayLike, Q2: ArrayLike) -> dict[str, Floats]:
    """The GPDs `H_u`, `H_d`, `H_s`, `H_g`, … `Et_g` as flat arrays, with t and Q² in GeV². The arguments broadcast.

    A quark's is the whole one: H_u(x, 0, 0) = u(x) and H_u(−x, 0, 0) = −ū(x). The gluon has H_g(x, 0, 0) = x g(x).
    """
    x, xi, t, Q2 = points(x=x, xi=xi, t=t, Q2=Q2)
    if ((x == 0) & (xi == 0)).any():
        raise InputError("GPDs are singular at x = xi = 0.")
    values = {f"{structure}_{parton}": np.zeros(len(x)) for structure in STRUCTURES for parton in "udsg"}
    inside, kinds = np.flatnonzero(np.abs(x) < 1), [(width, sign) for width in (1, 2) for sign in (1, -1)]
    for rows in (inside[part] for part in chunks(len(inside), 2048)):
        skew = np.maximum(xi[rows], 1e-12 * np.abs(x[rows]))
        beta, rules = radon_rule(x[rows], skew, kinds, 1)
        for structure in STRUCTURES:
            for term in _terms(structure, t[rows, None], Q2[rows, None]):
                f = term(beta)
                for part, share in term.shares.items():
                    weights = rules[:, kinds.index((term.width, Channel(part[-1], structure in ("Ht", "Et")).sign)), 0]
                    values[f"{structure}_{part[0]}"][rows] += (share * f * weights).sum(1) / (1 if part == "g" else 2)
    inner = np.abs(x) < xi
    pole = pion_pole(xi, t, Q2)[inner] * 3 * (1 - (x[inner] / xi[inner]) ** 2) / (8 * xi[inner])
    for flavour, share in _POLE_SHARES.items():
        values[f"Et_{flavour}"][inner] += share * pole
    return values


def cffs(xi: ArrayLike, t: ArrayLike, Q2: ArrayLike) -> dict[str, Array]:
    """The complex LO CFFs `H_u`, `H_d`, `H_s`, … `Et_s` as flat arrays, for unit charge. t and Q² are in GeV²."""
    xi, t, Q2 = points(xi=xi, t=t, Q2=Q2)
    if (xi == 0).any():
        raise InputError("For a CFF, xi must be above 0.")
    values = {f"{structure}_{flavour}": np.zeros(len(xi), complex) for structure in STRUCTURES for flavour in "uds"}
    for rows in chunks(len(xi), 1024):
        beta, lines = _compton_rule(xi[rows])
        for structure in STRUCTURES:
            for term in _terms(structure, t[rows, None], Q2[rows, None]):
                if "g" in term.shares:
                    continue
                direct, crossed = lines[term.width]
                cff = (term(beta) * (direct - crossed if structure in ("Ht", "Et") else direct + crossed)).sum(1)
                for part, share in term.shares.items():
                    if part.endswith("+"):
                        values[f"{structure}_{part[0]}"][rows] += np.ravel(share) * cff
    for flavour, share in _POLE_SHARES.items():
        values[f"Et_{flavour}"] += share * 1.5 * pion_pole(xi, t, Q2) / xi
    return values


def inputs(basis: Basis, t: ArrayLike, Q2: float = INPUT_Q2) -> dict[str, Floats]:
    """The model at the scale Q² as an operator's inputs, with a first axis for t. Both are in GeV².

    The pion pole is taken at tmin = 0, since a dependence on ξ would break polynomiality.
    """
    if basis.terms < 2:
        raise InputError("The Goloskokov–Kroll model needs a basis with at least 2 terms.")
    t, scales = points(t=t, Q2=Q2)
    nodes, weights = gauss(basis.terms + 4)
    a = 2 * nodes - 1
    values = {"pole": _pole(t, 0)}
    for structure in STRUCTURES:
        for term in _terms(structure, t[:, None], scales[:, None]):
            for part, share in term.shares.items():
                shapes = basis.profiles(Channel(part[-1], False), a)
                overlaps = shapes / shapes[0] @ (2 * weights * profiles(a, term.width, 1)[0])
                name = f"{structure}_{part}"
                values[name] = values.get(name, 0) + (share * term(basis.beta))[:, None] * overlaps[:, None]
    return values


def _compton_rule(xi: Floats) -> tuple[Floats, dict[int, list[Array]]]:
    """β [point, node], and for each width the weights of f(β) in ∫ dx R(x)/(±ξ − x ∓ i0)."""
    edge = 2 * xi / (1 + xi)  # above this β, the pole x = ξ is outside the profile
    nodes, weights = gauss(40)
    # ln(β/edge) on either side, dense at the edge, where the integrand has a cusp.
    spans = np.stack([np.full(len(xi), -30.0), -np.log(edge)], 1)[..., None]
    beta = edge[:, None] * np.exp(spans * nodes**3).reshape(len(xi), -1)
    measure = (3 * np.abs(spans) * nodes**2 * weights).reshape(beta.shape) * beta / (xi[:, None] * (1 - beta))
    poles = [(side - beta / xi[:, None]) / (1 - beta) for side in (1, -1)]
    return beta, {width: [measure * _cauchy(w, width) for w in poles] for width in (1, 2)}


def _cauchy(w: Floats, width: int) -> Array:
    """∫ da h₀(a)/(w − a − i0)."""
    far = np.abs(w) > 5
    near, inverse = np.where(far, 0, w), 1 / np.where(far, w, 1)
    logarithm = np.log(np.maximum(np.abs(1 + near), 1e-300) / np.maximum(np.abs(1 - near), 1e-300))
    logarithm = logarithm + 1j * np.pi * (np.abs(near) < 1)
    rest = 2 * near if width == 1 else near * (10 / 3 - 2 * near**2)
    closed = profiles(np.zeros(1), width, 1)[0] * ((1 - near**2) ** width * logarithm + rest)
    moments = beta_function(np.arange(8) + 0.5, width + 1) / beta_function(0.5, width + 1)
    return np.where(far, inverse * polyval(inverse**2, moments), closed)
