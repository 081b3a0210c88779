"""From the CFFs of Braun, Manashov and Pirnay (BMP, arXiv:1401.7621) to ours, those of Belitsky, Müller and Ji.

BMP take the light-like directions from the two photons. The frames agree only up to powers of 1/Q, so CFFs that
conserve helicity in theirs do not in ours, which is the target's rest frame.
"""

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.errors import InputError
from cffmpi.physics.constants import M
from cffmpi.physics.kinematics import epsilon2, transverse_momentum2


def bmp_skewness(xB: Floats, t: Floats, Q2: Floats) -> Floats:
    """ξ along the real photon's momentum, at which the GPDs are to be taken. It needs −t < Q²."""
    _check(t, Q2)
    return xB * (1 + t / Q2) / (2 - xB + xB * t / Q2)


def helicity_map(xB: Floats, t: Floats, Q2: Floats) -> Floats:
    """[ours, BMP's, ...] for the helicity sets (++, 0+, −+), the same for H, E, H̃ and Ẽ.

    Above tmin, where there is no DVCS, the transverse momentum is taken as zero and the map is the identity.
    """
    _check(t, Q2)
    kappa0 = np.sqrt(2 * Q2 * transverse_momentum2(xB, Q2, t) / (1 + epsilon2(xB, Q2))) / (Q2 + t)
    kappa = np.sqrt(1 + 2 * kappa0**2) - 1  # = (Q² − t + 2 xB t)/(√(1 + ε²) (Q² + t)) − 1
    return np.array(
        [[1 + kappa / 2, -kappa0, kappa / 2], [kappa0, -1 - kappa, kappa0], [kappa / 2, -kappa0, 1 + kappa / 2]]
    )


def leading_twist_map(xB: Floats, t: Floats, Q2: Floats) -> Floats:
    """[helicity set, our structure, GPD's structure, ...]: our twelve CFFs from the four at `bmp_skewness`.

    The GPDs' spinor bilinears are projected on the real photon's momentum, and ours on the sum of both photons'. For H
    and E that is the same. For the axial ones it turns Ẽ into (1 + t/Q²) Ẽ + (4M²/Q²) H̃.
    """
    helicities = helicity_map(xB, t, Q2)[:, 0]
    spin = np.multiply.outer(np.eye(4), np.ones(helicities.shape[1:]))
    spin[3, 3], spin[3, 2] = 1 + t / Q2, 4 * M**2 / Q2
    return helicities[:, None, None] * spin


def _check(t: Floats, Q2: Floats) -> None:
    if not np.all(Q2 + t > 0):
        raise InputError("GPDs describe DVCS only where −t is below Q2.")
