"""The prior of a fit of GPDs. docs/gpds.md gives the reasons and the closure tests.

The sizes and powers are round numbers that resemble parton densities at 4 GeV². None depends on the card's data.
"""

from typing import NamedTuple

from cffmpi.physics.cffs import PARTS, STRUCTURES
from cffmpi.problem import recipe
from cffmpi.problem.model_settings import ModelSettings
from cffmpi.problem.parametrisation import NetworkLayout


class Shape(NamedTuple):
    """A profile function is about ``size`` β^−a (1 − β)^p at t = 0. A gluon's is that of β g.

    With a ``mean``, f₀ has that sign and that size, to within 1.25/|mean| of itself. Without one it scatters about 0.
    """

    size: float
    a: float
    p: float
    mean: float = 0.0


class _Output(NamedTuple):
    """The prior of a network's output, which is `amplitude` × (`mean` ± about 1.25) × powers from these ranges."""

    amplitude: float
    mean: float
    powers: list[list[float]]


# `sea` is common to the flavours, and `flavour` is what each of ū, d̄, s and c has of its own; by default, as much.
_SHAPES = {
    "H": {
        # Known to a quarter, which keeps the densities positive.
        "uv": Shape(3.3, 0.35, 2.7, mean=5),
        "dv": Shape(2.0, 0.35, 4, mean=5),
        "sea": Shape(0.14, 1.15, 7, mean=5),
        "g": Shape(2, 0.13, 5.5, mean=5),
    },
    "E": {
        # A flip of helicity costs orbital momentum, so E falls faster than H towards β = 1, by at least one power.
        "uv": Shape(2.5, 0.5, 4.5),
        "dv": Shape(2.5, 0.5, 5),
        # The pomeron nearly conserves helicity, so E grows no faster than H. It is blind to flavour, so the flavours
        # differ by the mesons' trajectories alone.
        "sea": Shape(0.125, 1.0, 7),
        "flavour": Shape(0.3, 0.5, 7),
        "g": Shape(0.8, 0.1, 5.5),
    },
    "Ht": {
        # Their integrals are near Δu = 0.85 and Δd = −0.4, and so their difference is near gA.
        "uv": Shape(2.2, 0.2, 3, mean=3),
        "dv": Shape(1.1, 0.2, 3.5, mean=-3),
        "sea": Shape(0.15, 0.4, 6),
        "g": Shape(2, -0.6, 5),
    },
    "Et": {
        # The pion's exchange is an isovector, and its sign is likely to hold beyond |x| < ξ. The integral for u − d
        # scatters by about (2/3) gA M² rA² ≈ 9, which is what the axial radius adds to the pole.
        "uv": Shape(7, 0.45, 4, mean=1),
        "dv": Shape(7, 0.45, 4, mean=-1),
        "sea": Shape(1, 0.45, 6),
        "g": Shape(8, -0.6, 5),
    },
}
# How each function enters the C-even and C-odd inputs of `cffmpi.qcd`. `sea` is common to the flavours, as the
# pomeron is. Without it, the flavours' independent priors would average out in a singlet that nothing measures.
SHARES = {
    "uv": {"u+": 1.0, "u-": 1.0},
    "dv": {"d+": 1.0, "d-": 1.0},
    "ubar": {"u+": 2.0},
    "dbar": {"d+": 2.0},
    "s": {"s+": 1.2},
    "c": {"c+": 0.4},
    "sea": {"u+": 2.0, "d+": 2.0, "s+": 1.2},
    "g": {"g": 1.0},
}
_HIGHER_TERMS = 0.4  # their size against f₀
# The ranges of: the change of a, the change of p, the power of 1/(1 − t/T_SCALE), and that power's growth with ln 1/β.
_VALENCE_POWERS = [[-0.15, 0.15], [-0.7, 1.3], [-0.3, 1.5], [0.3, 1.1]]
_SEA_POWERS = [[-0.15, 0.15], [-2.0, 2.0], [1.0, 3.5], [0.0, 0.25]]

SHADOW_MODES = 6
# The peaks along ξ = 0.3 of the GPDs of u + ū, d + d̄ and the gluon.
_PEAKS = {"H": (4.0, 2.5, 1.5), "E": (2.0, 2.5, 0.6), "Ht": (1.2, 0.6, 0.3), "Et": (8.0, 5.0, 1.2)}
# Each mode's amplitude against that peak. With 0.4 the modes together would have the GPD's own rms, and the band would
# miss a shadow of that size wherever its shape is not theirs.
_SHADOW_SHARE = 0.62
_SHADOW_POWERS = [[0.5, 2.5]]  # of 1/(1 − t/T_SCALE): that of the valence quarks at β = 0.3, and ± 1
_D_TERMS = {"u": 1.2, "d": 1.2, "s": 0.6, "g": 2.5}  # the size of d₁; that of d₃ is half
D_TERMS = 2
_POLE_MEAN = 4.0  # the pion pole's residue is known to about a third

# The remainder of each part, before its suppression: a generous size of that part at `recipe.REFERENCE`, and the range
# of its power of 1/xB.
_REMAINDERS = {
    "ReH": (5.9, [-0.3, 1.0]),
    "ImH": (5.8, [0.7, 1.4]),
    "ReE": (4.4, [-0.3, 0.9]),
    "ImE": (4.4, [0.0, 1.2]),
    "ReHt": (3.0, [0.0, 0.75]),
    "ImHt": (3.0, [0.0, 0.75]),
    "ReEt": (150.0, [0.6, 1.0]),
    "ImEt": (30.0, [0.0, 1.0]),
}
_FLIP_SHARE = 0.4  # a helicity flip's size, against the imaginary part of its structure


def _layout(inputs: list[str], hidden: list[int], outputs: dict[str, _Output], roughness: float) -> NetworkLayout:
    amplitudes, means, powers = map(list, zip(*outputs.values(), strict=True))
    spreads = recipe.spreads([len(inputs), *hidden], roughness, standard=True)
    by_power = [list(ranges) for ranges in zip(*powers, strict=True)]
    return NetworkLayout("", inputs, hidden, list(outputs), amplitudes, by_power, spreads, recipe.LAST_START, means)


def profile_networks(model: ModelSettings) -> tuple[list[NetworkLayout], dict[str, list[float]]]:
    """The networks that give the profile functions fₙ(β, t).

    Returns
    -------
    list of NetworkLayout
        One for each of H, E, H̃ and Ẽ. An output's name is its structure, its parton and n, as in ``"Ht uv 0"``.
    dict
        For each output, the central powers [a, p] of its factor β^−a (1 − β)^p.
    """
    layouts, central_powers = [], {}
    for structure in STRUCTURES:
        shapes, outputs = _SHAPES[structure], {}
        forward = ["uv", "dv", "ubar", "dbar", "s", *(["c"] * (model.nf == 4) if structure == "H" else ["sea"]), "g"]
        for term in range(model.profile_terms):
            for parton in ("uv", "dv", "sea", "g") if term else forward:
                name, shape = f"{structure} {parton} {term}", shapes.get(parton, shapes.get("flavour", shapes["sea"]))
                mean = 0.0 if term else float(shape.mean)
                amplitude = round(shape.size * (_HIGHER_TERMS if term else 1) / (abs(mean) or 1), 6)
                outputs[name] = _Output(amplitude, mean, _VALENCE_POWERS if parton.endswith("v") else _SEA_POWERS)
                central_powers[name] = [float(shape.a), float(shape.p)]
        layouts.append(_layout(["beta", "t"], model.hidden, outputs, model.roughness))
    return layouts, central_powers


def t_network(model: ModelSettings) -> NetworkLayout:
    """The network of t alone: for the D-term, the pion pole's residue, and the sizes of the shadow GPDs."""
    outputs = {
        f"D {parton} {term}": _Output(size / (1 + term), 0.0, [[1.0, 3.5]])
        for term in range(D_TERMS)
        for parton, size in _D_TERMS.items()
    }
    outputs["pole"] = _Output(1 / _POLE_MEAN, _POLE_MEAN, [[0.0, 2.5]])
    for structure in STRUCTURES if model.profile_terms >= 3 else ():
        for parton, peak in zip(("u+", "d+", "g"), _PEAKS[structure], strict=True):
            shadow = _Output(round(_SHADOW_SHARE * peak, 6), 0.0, _SHADOW_POWERS)
            outputs |= {f"{structure} {parton} {mode}": shadow for mode in range(SHADOW_MODES)}
    return _layout(["t"], [4], outputs, model.roughness)


def remainder_network(model: ModelSettings) -> NetworkLayout:
    """The network for what higher twist adds to each CFF part. `NeuralGpds.suppression` multiplies its outputs."""
    outputs = {}
    for name, part in PARTS.items():
        if part.helicity_set:  # like the imaginary part of its structure, but that it grows no faster than E
            size, powers = _REMAINDERS[f"Im{STRUCTURES[part.structure]}"]
            size, powers = round(_FLIP_SHARE * size, 6), powers if part.structure else _REMAINDERS["ImE"][1]
        else:
            size, powers = _REMAINDERS[name]
        slopes = [1.0, 7.0] if name == "ReEt" else [0.0, 4.0]  # in GeV⁻²; the pion pole falls faster
        outputs[name] = _Output(size, 0.0, [powers, slopes])
    return _layout(["xB", "t", "Q2", "neutron"], model.hidden, outputs, model.roughness)


def scale_network() -> NetworkLayout:
    """One standard normal number for each structure, which multiplies the effect of the scale on its CFFs."""
    return NetworkLayout("", [], [], list(STRUCTURES), [1.0] * len(STRUCTURES), [], [[1.0, 1.0]])
