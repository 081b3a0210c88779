"""Cross sections as quadratic polynomials in the real and imaginary parts of the CFFs.

A polynomial's first axis runs over the monomials 1, :math:`f_i` and :math:`f_i f_j` (i ≤ j), as `monomials` lists them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Array, Bools, Floats
from cffmpi.physics import kinematics
from cffmpi.physics.amplitude import PAULI, hadron_structures, lepton_factors
from cffmpi.physics.cffs import PARTS
from cffmpi.physics.constants import ALPHA, NB_GEV2
from cffmpi.physics.form_factors import FormFactors, dirac_pauli
from cffmpi.physics.kinematics import Vector
from cffmpi.physics.observables import Observable


class Points(NamedTuple):
    """Where a cross section is wanted, in GeV and radians: arrays with equally many axes, which broadcast."""

    E: Floats  # in the target's rest frame
    xB: Floats
    Q2: Floats
    t: Floats
    phi: Floats  # radians
    neutron: Bools
    beam_charge: Floats
    beam_polarization: Floats
    spin_along_beam: Bools
    spin_normal: Bools  # sin(φ − φS), against cos(φ − φS)


def monomials(f: Floats) -> Floats:
    """1, the n parts `f` of shape (n, ...), and their products: shape (1 + n + n(n + 1)/2, ...)."""
    i, j = np.triu_indices(len(f))
    return np.concatenate([np.ones((1, *f.shape[1:])), f, f[i] * f[j]])


def _target_spin(observable: Observable, points: Points, k: Vector) -> Floats:
    if observable.target_spin == "transverse":
        return np.array([~points.spin_normal, points.spin_normal * -1.0, np.zeros(points.spin_normal.shape)])
    photon_axis = np.multiply.outer([0, 0, -1], np.ones(points.spin_along_beam.shape))
    if not points.spin_along_beam.any():
        return photon_axis
    return np.where(points.spin_along_beam, -k.cartesian()[1:] / points.E, photon_axis)


def _gram(structures: Array, spin: Floats | None = None) -> Array:
    """[a, b, ...] = Tr(B_a ρ B_b†), for ρ = ½ or, to weigh by the spin's sign, ½ σ·S."""
    turned = structures
    if spin is not None:
        rho = np.tensordot(PAULI, spin, (0, 0))
        turned = structures[:, :, :1] * rho[0] + structures[:, :, 1:] * rho[1]
    return np.einsum("ars...,brs...->ab...", turned / 2, structures.conj())


def _dvcs_squared(hermitian: Array, parts: Sequence[str], cffs: list[tuple[int, int]]) -> Floats:
    """The coefficients of f_i f_j in Σ T_ab F_a F_b*."""
    units = np.array([PARTS[name].unit for name in parts])
    cff = np.array([cffs.index(PARTS[name][1:]) for name in parts], int)
    i, j = np.triu_indices(len(parts))
    factor = units[i] * units[j].conj() * (2 - (i == j))
    return (hermitian[cff[i], cff[j]].T * factor).T.real


def leptoproduction(
    observable: Observable, points: Points, parts: Sequence[str], form_factors: FormFactors
) -> tuple[Floats, Floats]:
    r"""The cross section of ℓN → ℓNγ for beam charge c, averaged as an observable asks.

    .. math:: \frac{d^4\sigma}{dx_B \, dQ^2 \, d|t| \, d\phi}
        = \frac{\alpha^3 x_B y^2}{8 \pi Q^4 \sqrt{1 + \epsilon^2}} \sum |\mathrm{BH} - c \, \mathrm{DVCS}|^2

    This is Eq. (22) of Belitsky, Müller and Kirchner (hep-ph/0112108), integrated over the target's azimuth.

    Parameters
    ----------
    observable : Observable
        Which signs of helicity, spin and charge weigh the average.
    points : Points
        The kinematics and the beam.
    parts : sequence of str
        The polynomial's variables, such as `ImH`. All other parts are zero.
    form_factors : {"kelly", "dipole"}
        The elastic form factors.

    Returns
    -------
    weighted, unweighted : ndarray, shape (monomials, ...)
        In nb/GeV⁴. An asymmetry is their ratio.
    """
    E, xB, Q2, t = points[:4]
    hadrons = kinematics.hadron_momenta(xB, Q2, t)
    k = kinematics.beam_momentum(E, hadrons.q1, points.phi)
    cffs = sorted({PARTS[name][1:] for name in parts})
    sets = sorted({helicity_set for _, helicity_set in cffs})
    used = sorted({structure for structure, _ in cffs})
    of_lepton = np.array([4 + 2 * sets.index(h) + s // 2 for s, h in cffs], int)
    of_hadron = np.array([4 + used.index(s) for s, _ in cffs], int)

    y = kinematics.inelasticity(E, xB, Q2)
    flux = NB_GEV2 * ALPHA**3 * xB * y**2 / (8 * np.pi * Q2**2 * np.sqrt(1 + kinematics.epsilon2(xB, Q2)))
    if observable.propagator_weighted:
        flux = flux * _propagator_weight(k, hadrons)
    leptons = lepton_factors(k, hadrons, t, sets) * np.sqrt(flux)
    lepton_tensor = np.einsum("ea...,eb...->ab...", leptons, leptons.conj())
    structures = hadron_structures(hadrons, *dirac_pauli(t, points.neutron, form_factors))
    structures = structures[[0, 1, 2, 3, *(4 + s for s in used)]]
    unpolarised = _gram(structures)

    def mean(weight: str) -> Floats:
        lepton = 1j * lepton_tensor.imag if "h" in weight else lepton_tensor.real
        hadron = _gram(structures, _target_spin(observable, points, k)) if "s" in weight else unpolarised
        shape = np.broadcast_shapes(lepton.shape[2:], hadron.shape[2:])
        n = len(parts)
        polynomial = np.zeros((1 + n + n * (n + 1) // 2, *shape))
        if "c" not in weight:
            polynomial[0] = (lepton[:4, :4] * hadron[:4, :4]).real.sum((0, 1))
            dvcs = lepton[np.ix_(of_lepton, of_lepton)] * hadron[np.ix_(of_hadron, of_hadron)]
            polynomial[1 + n :] = _dvcs_squared(dvcs, parts, cffs)
        if "c" in weight or not observable.both_charges:
            charge = 1 if observable.both_charges else points.beam_charge
            interference = -2 * charge * (lepton[of_lepton, :4] * hadron[of_hadron, :4]).sum(1)
            for i, name in enumerate(parts):
                polynomial[1 + i] = (PARTS[name].unit * interference[cffs.index(PARTS[name][1:])]).real
        return polynomial

    total = mean("")
    if observable.weight == "bcsa":
        return mean("c") - points.beam_polarization * mean("h"), total - points.beam_polarization * mean("ch")
    return (mean(observable.weight) if observable.weight else total), total


def _propagator_weight(k: Vector, hadrons: kinematics.Hadrons) -> Floats:
    """(k·q2)(k′·q2), scaled to a mean of 1 over φ."""
    q1, q2, _ = hadrons
    swing2 = k.plus * k.minus * q2.perp**2
    centre = (k.plus * q2.minus + k.minus * q2.plus) / 2
    return k.dot(q2) * (k.dot(q2) - q1.dot(q2)) / (centre * (centre - q1.dot(q2)) + swing2 / 2)


def photoproduction(xB: Floats, Q2: Floats, t: Floats, parts: Sequence[str]) -> Floats:
    r"""The cross section of γ*N → γN in Hand's convention, from the helicity-conserving CFFs.

    .. math:: \frac{d\sigma}{dt} = \frac{\pi \alpha^2 x_B^2}{Q^4 (1 - x_B) \sqrt{1 + \epsilon^2}}
        \, \frac{1}{2} \sum_{\mathrm{spins}} \left( |V|^2 + |A|^2 \right)

    V and A are those of `hadron_structures`.

    Returns
    -------
    ndarray, shape (monomials, ...)
        In nb/GeV², as a polynomial in `parts`.
    """
    flux = NB_GEV2 * np.pi * ALPHA**2 * xB**2 / (Q2**2 * (1 - xB) * np.sqrt(1 + kinematics.epsilon2(xB, Q2)))
    gram = flux * _gram(hadron_structures(kinematics.hadron_momenta(xB, Q2, t), 0 * t, 0 * t)[4:])
    cffs = sorted({PARTS[name][1:] for name in parts})
    structure = np.array([s for s, _ in cffs], int)
    squares = np.array([[h == g == 0 and s // 2 == r // 2 for r, g in cffs] for s, h in cffs])
    hermitian = (gram[np.ix_(structure, structure)].T * squares.reshape(len(cffs), len(cffs))).T
    return np.concatenate([np.zeros((1 + len(parts), *flux.shape)), _dvcs_squared(hermitian, parts, cffs)])
