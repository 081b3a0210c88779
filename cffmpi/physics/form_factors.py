"""Elastic form factors of the nucleon."""

from typing import Literal

import numpy as np

from cffmpi.arrays import Bools, Floats
from cffmpi.physics.constants import M_NEUTRON, MU_NEUTRON, MU_PROTON, M

FormFactors = Literal["kelly", "dipole"]


def dirac_pauli(t: Floats, neutron: Bools, model: FormFactors) -> tuple[Floats, Floats]:
    """F1 and F2. `kelly` is Phys. Rev. C 70, 068202."""
    tau = -t / (4 * np.where(neutron, M_NEUTRON, M) ** 2)
    dipole = (1 - t / 0.71) ** -2

    def kelly(a: float, b1: float, b2: float, b3: float) -> Floats:
        return (1 + a * tau) / (1 + tau * (b1 + tau * (b2 + tau * b3)))

    if model == "dipole":
        electric, shape = np.where(neutron, 0, dipole), dipole
    else:
        electric = np.where(neutron, 1.70 * tau * dipole / (1 + 3.30 * tau), kelly(-0.24, 10.98, 12.82, 21.97))
        shape = np.where(neutron, kelly(2.33, 14.72, 24.20, 84.1), kelly(0.12, 10.97, 18.86, 6.55))
    magnetic = np.where(neutron, MU_NEUTRON, MU_PROTON) * shape
    return (electric + tau * magnetic) / (1 + tau), (magnetic - electric) / (1 + tau)
