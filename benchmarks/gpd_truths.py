"""True GPDs for blind closure tests. Numbers 100 to 111 helped to set the prior, and the others only measure it.

Its forms are not those of the prior or of Goloskokov and Kroll: densities normalised to the proton's charges and
momentum fractions, Regge slopes that vanish at β = 1, profiles of any width, a D-term, and shadows of random shape.
"""

import numpy as np

from cffmpi.models.gk_models import SHADOWED, EvolvedGk, add_shadow
from cffmpi.physics.constants import M
from cffmpi.physics.dispersion import PION_MASS2
from cffmpi.qcd import Channel, shadow
from cffmpi.qcd.grids import gauss, panels

_LOGS, _WEIGHTS = panels(np.linspace(-40, 0, 81), 8)
_SEA_SHARES = {"u+": 0.34, "d+": 0.40, "s+": 0.19, "c+": 0.07}
_SHADOW_MODES = 10  # of a basis with six terms. The prior has six, of a basis with four.


class DrawnGpds(EvolvedGk):
    """Truth number `seed`, at 4 GeV² and evolved from there at this `order`."""

    def __init__(self, seed, order):
        super().__init__(f"drawn GPDs {seed}", True, {"order": order})
        self.seed = seed

    def suited_to(self, model):
        return self

    def inputs(self, t):
        random, basis, t = np.random.default_rng([3, self.seed]), self.map.basis, t[:, None]
        draw, found = random.uniform, {}

        def add(structure, shares, moment, total, a, p, slope, mass2=np.inf):
            """A term whose ∫ β^moment f₀ dβ at t = 0 is `total`. Its other arguments are ranges."""
            a, p, slope, root, linear, width = (draw(*each) for each in (a, p, slope, (-0.5, 1), (0, 3), (1, 3)))

            def density(beta):
                return beta**-a * (1 - beta) ** p * (1 + root * np.sqrt(beta) + linear * beta)

            beta, norm = basis.beta, _WEIGHTS @ (density(np.exp(_LOGS)) * np.exp((moment + 1) * _LOGS))
            forward = total / norm * density(beta) * beta ** (-slope * (1 - beta) * t) / (1 - t / mass2) ** 2
            nodes, weights = gauss(32)
            profile = weights * (nodes * (1 - nodes)) ** width
            for part, share in shares.items():
                shapes, name = basis.profiles(Channel(part[-1], False), 2 * nodes - 1), f"{structure}_{part}"
                overlaps = shapes / shapes[0] @ profile / profile.sum()
                found[name] = found.get(name, 0) + share * forward[:, None] * overlaps[:, None]
            return total / norm * _WEIGHTS @ (density(np.exp(_LOGS)) * np.exp(2 * _LOGS))

        def valence(structure, totals, a, p):
            """Returns the second moment of u + d."""
            pairs = zip("ud", totals, strict=True)
            return sum(add(structure, {q + "+": 1, q + "-": 1}, 0, total, a, p, (0.8, 1.2)) for q, total in pairs)

        def singlet(structure, of_valence, of_sea, whole):
            """The gluon takes what the quarks leave of the `whole` second moment."""
            add(structure, _SEA_SHARES, 1, of_sea, (1.05, 1.25), (6, 10), (0, 0.25), draw(0.6, 1.1))
            add(structure, {"g": 1}, 0, whole - of_valence - of_sea, (0, 0.25), (5, 8), (0, 0.25), draw(0.8, 1.3))

        singlet("H", valence("H", (2, 1), (0.25, 0.5), (3, 4.5)), draw(0.15, 0.21), 1)
        singlet("E", valence("E", (1.67, -2.03), (0.3, 0.6), (4, 7)), draw(-0.1, 0.1), 0)
        valence("Ht", (0.84, -0.43), (0, 0.4), (3, 4.5))
        add("Ht", _SEA_SHARES, 0, draw(-0.2, 0.1), (0, 0.5), (6, 10), (0.3, 1))
        add("Ht", {"g": 1}, -1, draw(0, 0.5), (-1, -0.5), (4, 7), (0, 0.5), draw(0.8, 1.3))
        valence("Et", (draw(-8, 8), draw(-8, 8)), (0.2, 0.5), (4, 7))
        found["pole"] = (4 * M**2 * 1.27 / (PION_MASS2 - t) / (1 - t / draw(0.7, 1.7)) ** 2)[:, 0]
        d1, fall = draw(-2, 0), (1 - t / draw(0.6, 1.5)) ** -3
        found |= {f"D_{parton}": d1 * share * fall for parton, share in {"u": 1, "d": 1, "s": 0.3, "g": 1.5}.items()}
        modes = shadow.modes(basis, Channel("+", False), _SHADOW_MODES)
        for name in SHADOWED:
            found[name] = add_shadow(found[name], np.tensordot(random.normal(size=len(modes)), modes, 1))
        return found
