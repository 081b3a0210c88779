"""The Goloskokov–Kroll model as a source of GPDs, moments and CFFs: as published, or evolved from its own scale."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from cffmpi.arrays import Array, Floats
from cffmpi.errors import InputError, suggestion
from cffmpi.models.source import Source
from cffmpi.physics.cffs import FLAVOURS, PARTS, STRUCTURES, SUBTRACTION, TWIST_TWO, split_flavour
from cffmpi.physics.gpd_names import GPD_QUANTITIES, GPDS, MOMENTS, PARTONS, split_partons
from cffmpi.physics.kinematics import skewness
from cffmpi.problem.card import parse_value
from cffmpi.problem.gpd_map import GpdMap
from cffmpi.problem.model_settings import ModelSettings
from cffmpi.problem.quantities import Quantities
from cffmpi.problem.recipe import REFERENCE
from cffmpi.qcd import NEUTRON, PROTON, Basis, Channel, Theory, gk, shadow

# The keys of a card's [model] that say how GPDs give CFFs.
THEORY_KEYS = ("order", "nf", "input_Q2", "input_alpha_s", "scale_factor", "power_corrections")
_BASIS, _SHADOW_BASIS = Basis(nodes=64, terms=2), Basis(nodes=48, terms=6)
_SHADOW_XI = 0.3  # where the shadow is as large as the model
SHADOWED = ("H_u+", "H_d+", "E_u+", "E_d+")  # the inputs that get one


class _GoloskokovKroll(Source):
    """What both versions share. The subtraction constant is zero, since there is no D-term."""

    needs_Q2, default_Q2, sites_at_once = True, REFERENCE["Q2"], 2048

    def __init__(self, name: str, theory: Theory, basis: Basis, power_corrections: bool) -> None:
        self.name, self.theory, self.map = name, theory, GpdMap(theory, basis, power_corrections)
        self.samples, self.targets = 1, ["p", "n"]
        self.quantities = [*(PARTS if power_corrections else TWIST_TWO), SUBTRACTION]
        self.gpd_quantities = [
            name for name in GPD_QUANTITIES if theory.nf == 4 or not split_partons(name)[1].startswith("c")
        ]

    def __repr__(self) -> str:
        return f"<Model {self.name}: GPDs, their moments and CFFs>"


def _part_of(asked: Quantities, chosen: Array) -> Quantities:
    return Quantities(asked.names, asked.which[chosen], asked.at.take(chosen), asked.row[chosen])


class PublishedGk(_GoloskokovKroll):
    """`gk16` as PARTONS has it: three flavours, parameters that run with Q², and LO CFFs at ξ = xB/(2 − xB)."""

    def __init__(self) -> None:
        super().__init__("gk16", Theory(nf=3), _BASIS, power_corrections=False)
        self.quantities += [f"{name}_{flavour}" for flavour in FLAVOURS for name in self.quantities]

    def alpha_s(self, Q2: ArrayLike) -> Floats:
        """Refused, since this version does not evolve."""
        raise InputError("gk16 depends on Q² through its parameters, and has no αs. gk16-evolved has one.")

    def batches(self, asked: Quantities) -> Iterator[Floats]:
        """One batch, of shape (1, quantities)."""
        asked = asked._replace(at=asked.at._replace(Q2=np.nan_to_num(asked.at.Q2, nan=self.default_Q2)))
        cffs = [name for name in asked.names if split_flavour(name)[0] in TWIST_TWO]
        values = np.zeros(asked.size)
        for names, evaluate in ((GPDS, _gpds), (MOMENTS, self._moments), (cffs, _cffs)):
            if (chosen := np.isin(asked.names, names)[asked.which]).any():
                values[chosen] = evaluate(_part_of(asked, chosen))
        yield values[None]

    def _moments(self, asked: Quantities) -> Floats:
        """At each scale the model is an input of its own, which is not evolved."""
        values = np.empty(asked.size)
        unevolved = asked._replace(at=asked.at._replace(Q2=np.full(asked.size, self.theory.input_Q2)))
        for Q2 in np.unique(asked.at.Q2):
            here = asked.at.Q2 == Q2
            values[here] = self.map.values(_part_of(unevolved, here), partial(gk.inputs, _BASIS, Q2=Q2))
        return values


def _gpds(asked: Quantities) -> Floats:
    (sites, site), values = asked.sites(), np.zeros(asked.size)
    at = cache(lambda side: gk.gpds(side * sites.x, sites.xi, sites.t, sites.Q2))
    for name, places in asked.by_name().items():
        structure, partons = split_partons(name)
        for parton, weight in PARTONS[partons].items():
            sides = {1: 1} if len(parton) == 1 else {1: 1, -1: Channel(parton[1], structure.endswith("t")).sign}
            for side, sign in sides.items() if parton != "c" else ():
                values[places] += weight * sign * at(side)[f"{structure}_{parton[0]}"][site[places]]
    return values


def _cffs(asked: Quantities) -> Floats:
    (sites, site), values = asked.sites(), np.zeros(asked.size)
    by_flavour = gk.cffs(skewness(sites.xB), sites.t, sites.Q2)
    for name, places in asked.by_name().items():
        base, flavour = split_flavour(name)
        for quark in flavour or "uds":
            charge = 1 if flavour else np.where(asked.at.neutron[places], NEUTRON[quark], PROTON[quark])
            cff = by_flavour[f"{STRUCTURES[PARTS[base].structure]}_{quark}"][site[places]]
            values[places] += charge * (cff / PARTS[base].unit).real
    return values


class EvolvedGk(_GoloskokovKroll):
    """The model at 4 GeV², evolved from there as a GPD fit's replicas are. It is a truth for closure tests.

    Parameters
    ----------
    name : str
        For legends and messages.
    with_shadow : bool
        Add a shadow GPD to the C-even H and E of u and d. At ξ = 0.3 and every t, each has the root mean square over x
        of what it is added to. At 4 GeV² it changes no forward limit, and no CFF at leading order.
    chosen : dict
        Values for some of `THEORY_KEYS`, which hold whatever the card.
    card : ModelSettings, optional
        The [model] of a GPD fit, which gives the others. Without one they are the defaults of [model].
    """

    def __init__(
        self, name: str, with_shadow: bool, chosen: Mapping[str, Any], card: ModelSettings | None = None
    ) -> None:
        for key in chosen.keys() - set(THEORY_KEYS):
            raise InputError(f"{name}: '{key}' is no option of this model. {suggestion(key, THEORY_KEYS)}")
        inherited = {key: getattr(card, key) for key in THEORY_KEYS} if card else {}
        try:
            model = ModelSettings.model_validate({"kind": "gpd", **inherited, **chosen})
        except ValidationError as failure:
            error = failure.errors()[0]
            raise InputError(f"{name}: `{error['loc'][0]}` cannot be {error['input']!r}. {error['msg']}.") from None
        coupling = Theory(model.order, model.nf, model.input_Q2, model.input_alpha_s).alpha_s(gk.INPUT_Q2)
        theory = Theory(model.order, model.nf, gk.INPUT_Q2, float(coupling), model.scale_factor)
        super().__init__(name, theory, _SHADOW_BASIS if with_shadow else _BASIS, model.power_corrections)
        self.with_shadow, self.chosen = with_shadow, chosen

    def suited_to(self, model: ModelSettings) -> Source:
        """The same GPDs under the order, flavours, coupling and power corrections of a GPD fit's [model]."""
        return EvolvedGk(self.name, self.with_shadow, self.chosen, model) if model.kind == "gpd" else self

    def alpha_s(self, Q2: ArrayLike) -> Floats:
        """The strong coupling with which it evolves, at the scales `Q2` in GeV²."""
        return self.theory.alpha_s(Q2)

    def inputs(self, t: Floats) -> dict[str, Floats]:
        """The GPDs at 4 GeV² as the inputs of `cffmpi.qcd`, each with a first axis for `t` in GeV²."""
        inputs = gk.inputs(self.map.basis, t)
        for name in SHADOWED if self.with_shadow else ():
            inputs[name] = add_shadow(inputs[name], _polynomial_shadow())
        return inputs

    def batches(self, asked: Quantities) -> Iterator[Floats]:
        """One batch, of shape (1, quantities)."""
        yield self.map.values(asked, self.inputs)[None]


@cache
def _polynomial_shadow() -> Floats:
    return shadow.profile_values(_SHADOW_BASIS)


@cache
def _along_x() -> Floats:
    """The matrix [x, terms × nodes] from a C-even quark's profiles to its GPD on the line ξ = 0.3."""
    return _SHADOW_BASIS.gpd(Channel("+", False), np.linspace(0.01, 0.99, 50), _SHADOW_XI)


def add_shadow(profiles: Floats, shape: Floats) -> Floats:
    """`profiles` [t, term, node] plus the shadow GPD `shape` [term, node], scaled to their rms over x at ξ = 0.3."""
    sizes = np.linalg.norm(profiles.reshape(len(profiles), -1) @ _along_x().T, axis=1)
    return profiles + sizes[:, None, None] * shape / np.linalg.norm(_along_x() @ shape.ravel())


def gk_model(name: str) -> Source:
    """`gk16`, `gk16-evolved` or `gk16-shadow`. The last two take options, as in `gk16-evolved:order=NLO,nf=3`."""
    version, _, options = name.partition(":")
    if version == "gk16":
        if options:
            raise InputError(f"gk16 takes no options. Did you mean 'gk16-evolved:{options}'?")
        return PublishedGk()
    pairs = [option.partition("=") for option in options.split(",") if option]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"{name}: options are of the form KEY=VALUE, as in {version}:order=NLO,nf=3.")
    return EvolvedGk(name, version == "gk16-shadow", {key.strip(): parse_value(text.strip()) for key, _, text in pairs})
