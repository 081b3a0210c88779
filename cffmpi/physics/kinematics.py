"""The physical region of ℓN → ℓNγ, and its momenta in the target's rest frame."""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.physics.constants import M


def rest_frame_energy(beam_energy: Floats, target_energy: Floats) -> Floats:
    """E = k·p/M for head-on beams. A NaN `target_energy` is a fixed target."""
    collider = beam_energy * (target_energy + np.sqrt(np.maximum(target_energy**2 - M**2, 0))) / M
    return np.where(np.isnan(target_energy), beam_energy, collider)


def xB_from_W(W: Floats, Q2: Floats) -> Floats:
    return Q2 / (W**2 + Q2 - M**2)


def skewness(xB: Floats) -> Floats:
    """ξ."""
    return xB / (2 - xB)


def epsilon2(xB: Floats, Q2: Floats) -> Floats:
    return 4 * xB**2 * M**2 / Q2


def inelasticity(E: Floats, xB: Floats, Q2: Floats) -> Floats:
    """y."""
    return Q2 / (2 * M * xB * E)


def t_range(xB: Floats, Q2: Floats) -> tuple[Floats, Floats]:
    """(tmax, tmin): t is physical between them, and tmin is the nearer to zero."""
    eps2 = epsilon2(xB, Q2)
    far = 2 * (1 - xB) * (1 + np.sqrt(1 + eps2)) + eps2
    # tmin comes from the product of the two roots, which does not cancel at small xB.
    return -Q2 * far / (4 * xB * (1 - xB) + eps2), -Q2 * eps2 / far


def largest_xB(t: Floats, Q2: Floats) -> Floats:
    """The xB at which t is tmin or tmax."""
    return 2 * Q2 / (Q2 - t + np.abs(Q2 + t) * np.sqrt(1 - 4 * M**2 / t))


def largest_Q2(E: Floats, xB: Floats) -> Floats:
    """Where the lepton scatters backwards: 1 − y − y²ε²/4 = 0."""
    return 4 * E**2 * M * xB / (2 * E + M * xB)


def smallest_xB(E: Floats, Q2: Floats) -> Floats:
    """The inverse of `largest_Q2`."""
    return 2 * E * Q2 / (M * (4 * E**2 - Q2))


def bethe_heitler_pole(E: Floats, xB: Floats, Q2: Floats) -> Floats:
    """The t at which the real photon can be collinear with the beam."""
    y = inelasticity(E, xB, Q2)
    return -Q2 * (1 - y) / (1 - xB * y)


class Vector(NamedTuple):
    """A four-vector as v⁰ + v³, v⁰ − v³ and v¹ + iv², which keep their digits at collider energies."""

    plus: Floats
    minus: Floats
    perp: Floats

    def add(self, other: "Vector", sign: int = 1) -> "Vector":
        return Vector(*(a + sign * b for a, b in zip(self, other, strict=True)))

    def dot(self, other: "Vector") -> Floats:
        return (self.plus * other.minus + self.minus * other.plus) / 2 - (self.perp * other.perp.conj()).real

    def cartesian(self) -> Floats:
        """(v⁰, v¹, v², v³) along the first axis."""
        time, z = (self.plus + self.minus) / 2, (self.plus - self.minus) / 2
        return np.stack(np.broadcast_arrays(time, self.perp.real, self.perp.imag, z))


class Hadrons(NamedTuple):
    """The virtual photon along +z, and the real photon and recoil in the xz plane."""

    q1: Vector
    q2: Vector
    p2: Vector


def hadron_momenta(xB: Floats, Q2: Floats, t: Floats) -> Hadrons:
    nu = Q2 / (2 * M * xB)
    qz = np.sqrt(nu**2 + Q2)
    recoil_energy = M - t / (2 * M)
    recoil_z = ((Q2 - t) / 2 - t * nu / (2 * M)) / qz
    transverse2 = np.maximum(-t * (1 - t / (4 * M**2)) - recoil_z**2, 0)
    transverse = np.sqrt(transverse2)
    q1 = Vector(nu + qz, -Q2 / (nu + qz), np.zeros_like(nu))
    p2 = Vector(recoil_energy + recoil_z, recoil_energy - recoil_z, -transverse)
    return Hadrons(q1, Vector(q1.plus + M - p2.plus, q1.minus + M - p2.minus, transverse), p2)


def beam_momentum(E: Floats, q1: Vector, phi: Floats) -> Vector:
    """k, turned by −φ about the virtual photon so that the hadrons do not depend on φ."""
    minus = np.maximum(-q1.minus * (2 * E - q1.plus) / (q1.plus - q1.minus), 0)
    plus = 2 * E - minus
    return Vector(plus, minus, np.sqrt(plus * minus) * np.exp(-1j * phi))
