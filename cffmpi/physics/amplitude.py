"""The amplitude of ℓN → ℓNγ from spinors, as lepton factors times hadron structures.

The amplitude is Σ_a lepton[a] · hadron[a]. Bethe–Heitler takes the first four a, a Lorentz index.
DVCS takes the rest, with the helicity-dependent CFFs of arXiv:1212.6674. No power of 1/Q² is dropped.
"""

from collections.abc import Sequence

import numpy as np

from cffmpi.arrays import Array, Floats
from cffmpi.physics.constants import M
from cffmpi.physics.kinematics import Hadrons, Vector

Spinor = tuple[Array, Array]

PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_METRIC = np.array([1, -1, -1, -1])
# The Dirac representation. A nucleon at rest has only the upper two components.
_GAMMA = np.array([np.diag([1, 1, -1, -1]), *(np.kron([[0, 1], [-1, 0]], sigma) for sigma in PAULI)])
_GAMMA5 = np.kron([[0, 1], [1, 0]], np.eye(2))
_GAMMA_LOWER = _METRIC[:, None, None] * _GAMMA
_ON_TARGET = np.sqrt(2 * M) * np.array([np.eye(4), _GAMMA5, *_GAMMA_LOWER, *(_GAMMA_LOWER @ _GAMMA5)])[..., :2]


def hadron_structures(hadrons: Hadrons, F1: Floats, F2: Floats) -> Array:
    """[a, recoil spin, target spin, ...]: J_μ, then what H, E, H̃ and Ẽ multiply in V + iA."""
    q1, q2, p2 = hadrons
    p1 = Vector(*(np.full_like(p2.plus, value) for value in (M, M, 0)))
    P, q = p2.add(p1), q1.add(q2)
    m = q.cartesian() / P.dot(q)
    m_delta = q.dot(p2.add(p1, -1)) / P.dot(q)

    recoil = p2.cartesian()
    root = np.sqrt(recoil[0] + M)
    upper = np.multiply.outer(np.eye(2), root)
    lower = -np.tensordot(PAULI, recoil[1:], (0, 0)) / root
    bilinears = np.einsum("gds,rd...->grs...", _ON_TARGET, np.concatenate([upper, lower], 1), optimize=True)
    scalar, pseudoscalar, vector, axial = bilinears[0], bilinears[1], bilinears[2:6], bilinears[6:]

    P_lower = np.einsum("m,m...->m...", _METRIC, P.cartesian())[:, None, None]
    current = (F1 + F2) * vector - F2 / (2 * M) * P_lower * scalar
    H = (m[:, None, None] * vector).sum(0)
    Ht = (m[:, None, None] * axial).sum(0)
    return np.array([*current, H, H - scalar / (2 * M), 1j * Ht, 1j * m_delta / (2 * M) * pseudoscalar])


def _right_handed(k: Vector) -> Spinor:
    root = np.sqrt(k.plus)
    return root, k.perp / root


def _slash(v: Vector, u: Spinor) -> Spinor:
    """v̸ on a right-handed Weyl spinor."""
    return v.minus * u[0] - v.perp.conj() * u[1], v.plus * u[1] - v.perp * u[0]


def _slash_left(v: Vector, u: Spinor) -> Spinor:
    return _slash(Vector(v.minus, v.plus, -v.perp), u)


def _current(out: Spinor, into: Spinor) -> Array:
    """ū γ^μ u."""
    (a, b), (c, d) = (out[0].conj(), out[1].conj()), into
    ac, bd, ad, bc = a * c, b * d, a * d, b * c
    return np.stack(np.broadcast_arrays(ac + bd, ad + bc, 1j * (bc - ad), ac - bd))


def bethe_heitler_leptons(k: Vector, hadrons: Hadrons, e: Vector) -> Array:
    """[μ, ...]: what multiplies J_μ/t, for beam helicity + and photon polarisation `e`."""
    k2, q2 = k.add(hadrons.q1, -1), hadrons.q2
    u, u2 = _right_handed(k), _right_handed(k2)
    after = _current(_slash_left(k2.add(q2), _slash(e, u2)), u)
    before = _current(u2, _slash_left(k.add(q2, -1), _slash(e, u)))
    return after * (0.5 / k2.dot(q2)) - before * (0.5 / k.dot(q2))


def lepton_factors(k: Vector, hadrons: Hadrons, t: Floats, helicity_sets: Sequence[int]) -> Array:
    """[photon polarisation, a, ...] for beam helicity +; helicity − is the complex conjugate.

    After Bethe–Heitler's four come, for each helicity set asked for, the factors of V and of iA.
    """
    q1, q2, _ = hadrons
    Q2, omega = -q1.dot(q1), (q2.plus + q2.minus) / 2
    sin, cos = q2.perp / omega, (q2.plus - q2.minus) / (2 * omega)
    zero = np.zeros_like(sin)
    polarisations = Vector(-sin, sin, cos), Vector(zero, zero, zero + 1j)

    L = _current(_right_handed(k.add(q1, -1)), _right_handed(k)) / Q2
    Lx, Ly = -L[1], -L[2]
    # L·q1 = 0 turns L·e0 into this, which does not cancel.
    L0 = np.sqrt(2 * Q2) * L[0] / ((q1.plus - q1.minus) / 2)
    dvcs = [[(Lx, -Ly), (Ly, Lx)], [(L0, 0 * L0), (0 * L0, L0)], [(Lx, Ly), (-Ly, Lx)]]
    return np.array(
        [
            [*bethe_heitler_leptons(k, hadrons, e) / t, *(x for s in helicity_sets for x in dvcs[s][i])]
            for i, e in enumerate(polarisations)
        ]
    )
