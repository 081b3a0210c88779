r"""Dispersion relations at fixed t, as quadrature rules (Kumerički and Müller, arXiv:0904.0458).

.. math::

    \mathrm{Re}\,\mathcal{H} = \frac1\pi\,\mathrm{PV}\!\int_0^1 dx\,\frac{2x}{\xi^2 - x^2}\,
    \mathrm{Im}\,\mathcal{H} - C(t)

The imaginary part is taken at xB = 2x/(1 + x). Re E has +C(t). Re H̃ has 2ξ in place of 2x, and no constant.
"""

from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.physics.kinematics import skewness


class Relation(NamedTuple):
    """How one real part follows from an imaginary part."""

    imaginary: str
    axial: bool
    subtraction: int  # the sign with which C(t) enters
    largest_power: float  # of 1/xB in Im F: a quarter below where the integral diverges


RELATIONS = {
    "ReH": Relation("ImH", False, -1, 1.75),
    "ReE": Relation("ImE", False, +1, 1.75),
    "ReHt": Relation("ImHt", True, 0, 0.75),
}
FINE_STEP = 0.08
PION_MASS2 = 0.0196  # GeV². The published models round the mass to 0.14 GeV, so this is not `M_PION` squared


def pion_pole(xB: Floats, t: Floats) -> Floats:
    """The proton's Re Ẽ, as in arXiv:0904.0458."""
    g = PION_MASS2 - t
    return 2.2390424 * (1 - 1.7 * g / (1 - t / 2) ** 2) / (g * skewness(xB))


class Rule:
    """Nodes in x that all of `xB` share.

    They are equidistant in v, where ln(x/(1 − x)) = v − e^(low − v) + e^(v − high): evenly spread around
    the ξ asked for, and thinning double-exponentially towards the ends. The principal value is the
    Hilbert transform of the sinc interpolant (Stenger, SIAM Review 23 (1981) 165). That converges
    geometrically, needs no value at x = ξ, and has no large weights.
    """

    def __init__(self, xB: Floats, step: float = FINE_STEP) -> None:
        self.xi, self.step = skewness(xB), step
        self.logit = np.log(self.xi / (1 - self.xi))
        self.low, self.high = self.logit.min() - 1, self.logit.max() + 1
        depth, height = 24.0, 6.0
        if step <= FINE_STEP:  # the same nodes for nearly every request
            self.low, self.high = np.floor(min(self.low, -10)), np.ceil(max(self.high, 3))
            depth, height = 40.0, 10.0
        self.v = np.arange(self.low - np.log(depth), self.high + np.log(height), step)
        self.x = 1 / (1 + np.exp(-self._stretch(self.v)[0]))

    def _stretch(self, v: Floats) -> tuple[Floats, Floats]:
        below, above = np.exp(self.low - v), np.exp(v - self.high)
        return v - below + above, 1 + below + above

    @property
    def xB(self) -> Floats:
        """Where the imaginary part is taken, for each node."""
        return 2 * self.x / (1 + self.x)

    def weights(self, axial: bool) -> Floats:
        """[point, node], to be summed with Im F."""
        pole = self.logit
        for _ in range(6):  # Newton's method
            logit, slope = self._stretch(pole)
            pole = pole - (logit - self.logit) / slope
        x, xi = self.x, self.xi[:, None]
        dx = x * (1 - x) * self._stretch(self.v)[1] * self.step
        ripple = 2 * np.sin(np.pi / 2 * (self.v - pole[:, None]) / self.step) ** 2
        numerator = 2 / np.pi * (xi if axial else x) * dx * ripple
        return np.divide(numerator, xi**2 - x**2, out=np.zeros_like(numerator), where=x != xi)
