"""Conformal partial waves: what a unit moment adds to a GPD at z = x/ξ (Müller and Schäfer, hep-ph/0509204).

The waves are Legendre functions of degree j + 1, integrated once over z for a quark and twice for the gluon.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.special import eval_gegenbauer

from cffmpi.arrays import Array, Floats
from cffmpi.qcd.grids import exponentials

CUTOFF = 200.0  # of |j|
REAL_PART, STEP = 0.7, 0.125
CONTOUR = REAL_PART + 1j * np.arange(STEP / 2, CUTOFF, STEP)  # the upper half of the Mellin–Barnes contour

_RAY_STEP = 0.24
_RAY = np.exp(np.arange(-15, 4, _RAY_STEP) - 1j * np.pi / 4)
_E_FOLDS = 36.0  # a term that has fallen by so many is lost in rounding


def polynomial_waves(j: Floats, z: Floats, gluon: bool) -> Floats:
    """[j, point]: the waves of whole j at z ≥ 0. They vanish at z ≥ 1."""
    j, inner = j.astype(int)[:, None], z < 1
    waves, z = np.zeros((len(j), len(z))), z[inner]
    weight = (2 * j + 3) / ((j + 1) * (j + 2)) * (1 - z**2)
    if gluon:
        weight = weight * (j > 0) * 3 * (1 - z**2) / (j + 3)
    waves[:, inner] = weight * eval_gegenbauer(np.maximum(j - gluon, 0), 1.5 + gluon, z)
    return waves


def contour_waves(count: int, shifts: Floats, z: Floats, gluon: bool, parities: Iterable[bool]) -> dict[bool, Array]:
    """The waves of j = k + shift, as the integrand of a Mellin–Barnes integral (1/2πi) ∫ dk.

    Parameters
    ----------
    count : int
        How many of the nodes k of `CONTOUR` are wanted.
    shifts : ndarray
        Even numbers.
    z : ndarray
        x/ξ ≥ 0, in ascending order.
    gluon : bool
        Whether they are the gluon's waves, or a quark's.
    parities : iterable of bool
        At z < 1 the integrand's poles give back a sum over odd j (True) or even j (False).

    Returns
    -------
    dict of bool to ndarray
        For each parity, an array [k, point, shift].
    """
    k, inner = CONTOUR[:count, None, None], int(np.searchsorted(z, 1))
    j, theta = k + shifts, np.arccos(z[:inner])
    norm = (2 * j + 3) * (j / 3 if gluon else 1)
    outer = _integrated_legendre(count, shifts, np.arccosh(z[inner:]) + 0j, 0, gluon)

    def at(angle: Floats) -> Array:
        # P(cos θ) = (i/π) [Q(iθ) − Q(−iθ)]. The growth of 1/sin(πk) goes into the exponent, where it cannot overflow.
        above, below = (_integrated_legendre(count, shifts, side * angle, 1j * np.pi, gluon) for side in (1j, -1j))
        return np.subtract(above, below, out=above)

    direct, crossed, waves = at(theta), at(np.pi - theta), {}
    for odd in parities:
        wave = waves[odd] = np.empty((count, len(z), len(shifts)), complex)
        both = direct + crossed if odd == gluon else direct - crossed
        np.multiply(both, (-norm if odd else norm) / (np.exp(2j * np.pi * k) - 1), out=wave[:, :inner])
        np.multiply(outer, norm, out=wave[:, inner:])
    return waves


def _falling(exponent: Array) -> Array:
    """e^exponent, but zero where it is tiny: products of such numbers would be subnormal, and slow."""
    return np.exp(exponent, out=np.zeros_like(exponent), where=exponent.real > -2 * _E_FOLDS)


@cache
def _along_ray(power: float) -> Array:
    """[k, node of the ray]: the part of `_integrated_legendre`'s integrand that does not depend on η."""
    return _RAY_STEP * _RAY * (-np.expm1(-_RAY)) ** power * _falling(-np.outer(CONTOUR + 1.5 - power, _RAY))


def _integrated_legendre(count: int, shifts: Floats, eta: Array, rate: complex, gluon: bool) -> Array:
    """[k, point, shift]: e^(rate k) ∫ du e^{−(j + 3/2) u} (2 cosh u − 2 cosh η)^p from η, with p = 1/2 or 3/2.

    The path is a ray into the lower half plane, on which the integrand falls without oscillating.
    """
    result, power = np.zeros((count, len(eta), len(shifts)), complex), 1.5 if gluon else 0.5
    if len(eta):
        k = CONTOUR[:count][CONTOUR[:count].imag * (rate - eta).imag.min() < _E_FOLDS]
        shape = (-np.expm1(-_RAY[:, None] - 2 * eta)) ** power * np.exp((power - 1.5) * eta)
        shape = shape[..., None] * _falling(-np.outer(eta, shifts)) * _falling(-np.outer(_RAY, shifts))[:, None]
        np.matmul(_along_ray(power)[: len(k)], shape.reshape(len(_RAY), -1), out=result[: len(k)].reshape(len(k), -1))
        result[: len(k)] *= exponentials(rate - eta, k).T[..., None]
    return result
