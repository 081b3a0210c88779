"""The default prior: how large a CFF may be, how steep, and how far from a pure power.

Each replica is anchored to its own draw from it (Pearce et al., arXiv:1810.05546, eq. 2). Nothing here depends on the
data, so two cards have the same prior at the same point. docs/uncertainties.md gives the reasons and the closure tests.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cffmpi.arrays import Floats
from cffmpi.physics.cffs import PARTS, STRUCTURES, SUBTRACTION, generous_size
from cffmpi.physics.dispersion import PION_MASS2
from cffmpi.physics.kinematics import transverse_momentum2

# Where every prefactor is 1, and every input 0; t and Q² in GeV². A point without a Q² is taken at this one.
REFERENCE = {"xB": 0.18, "t": -0.25, "Q2": 2.5}
WIDTHS = {"xB": 0.6, "t": 0.25, "Q2": 1.3}  # the changes of ln xB, t and ln Q² that make an input 1
POWERS = ("small_x_power", "t_slope", "endpoint_power", "evolution_power")

# Standard deviations of the weights' anchors.
FIRST_WEIGHT = 0.7
FIRST_BIAS = 2.0  # wide, so that some neurons turn only far from the reference
INNER_WEIGHT = 4.0  # over √(inputs to the layer)
LAST_WEIGHT = 2.0  # likewise
LAST_BIAS = 0.5
# Asymmetries have a second solution at large |H|. A network that starts near its mean finds the first.
LAST_START = 0.1


class Expectation(NamedTuple):
    """What the physics leaves open for one CFF part. The powers are ranges."""

    size: float  # against `generous_size`
    mean: float  # in units of the size
    small_x_power: tuple[float, float]
    evolution_power: tuple[float, float]
    endpoint_power: tuple[float, float] = (0.0, 0.0)
    t_slope: tuple[float, float] = (0.0, 4.0)  # in GeV⁻²


# The pomeron has the vacuum's quantum numbers, so it couples to H and E, and H̃ is left with the mesons' trajectories.
# Ẽ enters the amplitude as ξẼ, so that the pion pole has a power of 1. An imaginary part is a GPD at x = ξ, and falls
# towards xB = 1; so does Re H̃, which has neither a subtraction constant nor a pole. Only two parts are expected to have
# a sign: Im H, which is a density of quarks, and Re Ẽ, which holds that pole.
EXPECTATIONS = {
    "ReH": Expectation(0.72, 0.0, (0.9, 1.22), (0.0, 2.0), t_slope=(-0.5, 4.0)),  # a sum of terms that cancel
    "ImH": Expectation(0.7, 1.15, (0.7, 1.4), (0.0, 3.0), (0.0, 2.0)),
    "ReE": Expectation(0.65, 0.0, (0.7, 1.15), (0.0, 2.0)),
    "ImE": Expectation(0.5, 0.0, (0.5, 1.2), (0.0, 2.0), (0.0, 2.0)),
    "ReHt": Expectation(0.35, 0.0, (0.25, 0.75), (0.0, 1.0), (0.5, 2.5)),
    "ImHt": Expectation(0.55, 0.0, (0.25, 0.75), (0.0, 1.0), (0.5, 2.5)),
    "ReEt": Expectation(21.0, 1.4, (0.85, 1.1), (0.0, 1.0)),
    "ImEt": Expectation(3.5, 0.0, (0.2, 1.0), (0.0, 1.0), (0.5, 2.5)),
    SUBTRACTION: Expectation(0.36, 0.0, (0.0, 0.0), (0.0, 0.0)),
}
FLIP_SIZES = {"Re": 0.35, "Im": 0.42}  # against the imaginary part of the same structure, before `flip_suppression`
_SEA_XB, _FLATTENING = 0.06, 0.8  # above this xB, the real parts of H and E lose this much of their power
_LAMBDA2 = 0.04  # GeV²


def expectation(output: str) -> Expectation:
    """That of any output. A helicity flip has no pole and no sign."""
    if output in EXPECTATIONS:
        return EXPECTATIONS[output]
    like = EXPECTATIONS[f"Im{STRUCTURES[PARTS[output].structure]}"]
    return like._replace(size=FLIP_SIZES[output[:2]] * like.size, mean=0.0)


def amplitude(output: str, xB: Any = REFERENCE["xB"], t: Any = REFERENCE["t"]) -> Any:
    """The output's typical size. That of a helicity-flip part is yet to be multiplied by `flip_suppression`."""
    return generous_size(xB, t) * expectation(output).size


def evolution_variable(xB: Floats, Q2: Floats) -> Floats:
    r"""What `evolution_power` multiplies in the prefactor's logarithm.

    .. math:: s\,(\sqrt{\ln 1/x_B} - \sqrt{\ln 1/x_0}), \qquad
        s = \ln\frac{\ln(1 + Q^2/\Lambda^2)}{\ln(1 + Q_0^2/\Lambda^2)}

    Like a parton density, a CFF then rises with Q² at small xB and falls at large xB. It does so more slowly than any
    power of xB, so dispersion integrals still converge.
    """
    s = np.log(np.log1p(Q2 / _LAMBDA2) / np.log1p(REFERENCE["Q2"] / _LAMBDA2))
    return s * (np.sqrt(-np.log(xB)) - np.sqrt(-np.log(REFERENCE["xB"])))


def flip_suppression(name: str, xB: Floats, t: Floats, Q2: Floats) -> Floats:
    r""":math:`(\sqrt2\,\tilde K/Q)^n` for a CFF that changes the photon's helicity by n.

    It vanishes at tmin, as angular momentum demands, and stays zero beyond. A change of frame alone mixes this much of
    the helicity-conserving CFFs into these (Braun, Manashov, Müller and Pirnay, arXiv:1401.7621).
    """
    units = PARTS[name].helicity_set if name in PARTS else 0
    return (2 * transverse_momentum2(xB, Q2, t) / Q2) ** (units / 2) if units else np.ones_like(t)


def envelope(name: str, xB: Floats, t: Floats, Q2: Floats) -> Floats:
    """What is known of a part's shape, and no network could follow.

    That is `flip_suppression`, the pion pole of Re Ẽ, and a bend in Re H and Re E. Those are nearly flat in the valence
    region, but at small xB they grow with their imaginary parts, and are tan(π(a − 1)/2) ≈ 0.3 of them. Without the
    bend, fixed-target data would flatten their power, and leave no room for that.

    Stored ensembles rely on these shapes.
    """
    if name == "ReEt":
        return (PION_MASS2 - REFERENCE["t"]) / (PION_MASS2 - t)
    if name in ("ReH", "ReE"):
        return ((xB + _SEA_XB) / (REFERENCE["xB"] + _SEA_XB)) ** _FLATTENING
    return flip_suppression(name, xB, t, Q2)


def spreads(fan_ins: list[int], roughness: float, standard: bool) -> list[list[float]]:
    """The standard deviations [layer][weights or biases] of the anchors, for layers with this many inputs each."""
    found = [[INNER_WEIGHT / math.sqrt(max(count, 1)), FIRST_BIAS] for count in fan_ins]
    found[0][0] = FIRST_WEIGHT
    found[-1] = [LAST_WEIGHT / math.sqrt(max(fan_ins[-1], 1)), LAST_BIAS]
    found = found if standard else [[1.0, 1.0] for _ in found]
    found[0][0] *= roughness
    return found
