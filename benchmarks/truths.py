"""Two families of true CFFs for closure tests.

The default recipe was chosen on `tuning` and on published models. `confirming` has other functional forms,
other powers at small xB, other t slopes and either sign of the real part, and only measures the result.
"""

import numpy as np

from cffmpi.models.model import Model
from cffmpi.models.published import crossover_gpd

# Sizes at xB = 0.1 and t = −0.15, against that of Im H.
_SIZES = {"H": 1.0, "E": 0.5, "Ht": 0.35, "Et": 3.0}


def _model(name, imaginary, real, subtraction, kind):
    """`kind` is "H", "eight" for all twist-two parts, or "dispersive H" or "dispersive eight"."""
    structures = list(_SIZES) if kind.endswith("eight") else ["H"]
    dispersive = kind.startswith("dispersive")

    def cffs(xB, t, Q2):
        values = {f"Im{s}": imaginary[s](xB, t) for s in structures}
        values |= {f"Re{s}": real[s](xB, t) for s in structures if s == "Et" or not dispersive}
        return values | ({"subtraction": subtraction(t)} if dispersive else {})

    return Model(cffs, dispersion=dispersive, name=name)


def _normalised(shape, size):
    return lambda xB, t: size * shape(xB, t) / shape(0.1, -0.15)


def tuning(seed, kind):
    """Valence and sea terms with Regge slopes, as in arXiv:0904.0458, with all parameters drawn anew."""
    draw = np.random.default_rng([1, seed]).uniform

    def shape(with_sea):
        valence = draw(0.2, 0.7), draw(0.4, 1.0), draw(0.5, 3), draw(0.3, 1.2), 1
        sea, share = (draw(1.0, 1.25), 0.15, draw(2, 5), draw(0.4, 1.0), 2), draw(0, 0.4) * with_sea
        return lambda xB, t: crossover_gpd(xB, t, 1, *valence) + crossover_gpd(xB, t, share, *sea)

    def real_part(size):
        smooth, constant = _normalised(shape(True), size * draw(-0.4, 0.5)), size * draw(-0.3, 0.1)
        return lambda xB, t: smooth(xB, t) + constant / (1 - t / 2) ** 2

    sizes = {s: size * draw(7, 15) * (1 if s in ("H", "Ht") else np.sign(draw(-1, 1))) for s, size in _SIZES.items()}
    imaginary = {s: _normalised(shape(s != "Ht"), size) for s, size in sizes.items()}
    constant, mass2 = draw(0, 6), draw(0.5, 3)
    real = {s: real_part(size) for s, size in sizes.items()}
    return _model(f"tuning {seed}", imaginary, real, lambda t: constant / (1 - t / mass2) ** 2, kind)


def confirming(seed, kind):
    """Factorised powers with a √xB correction, exponential or tripole in t, and a real part of either sign."""
    draw = np.random.default_rng([2, seed]).uniform

    def shape(steepest):
        a, b, c, slope = draw(0.1, steepest), draw(1, 4), draw(-0.5, 2), draw(0.5, 4.5)
        falling = (lambda t: np.exp(slope * t)) if draw() < 0.5 else (lambda t: (1 - slope * t / 3) ** -3)
        return lambda xB, t: xB**-a * (1 - xB) ** b * (1 + c * np.sqrt(xB)) * falling(t)

    def real_part(size):
        smooth, tilt = _normalised(shape(1.4), size * draw(0.1, 0.4) * (-1) ** seed), draw(-3, 3)
        return lambda xB, t: smooth(xB, t) * (1 + tilt * (t + 0.15) + 0.3 * np.log(xB / 0.1) * tilt / 3)

    sizes = {s: size * draw(6, 16) * (1 if s == "H" else np.sign(draw(-1, 1))) for s, size in _SIZES.items()}
    imaginary = {s: _normalised(shape(0.7 if s == "Ht" else 1.4), size) for s, size in sizes.items()}
    constant, slope = draw(-3, 6), draw(0, 3)
    real = {s: real_part(size) for s, size in sizes.items()}
    return _model(f"confirming {seed}", imaginary, real, lambda t: constant * np.exp(slope * t), kind)
