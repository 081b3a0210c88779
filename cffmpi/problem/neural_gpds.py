"""GPDs from networks: double distributions at an input scale, which evolve and give CFFs by perturbative QCD."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Array, Floats
from cffmpi.physics.cffs import PARTS, SUBTRACTION, TWIST_TWO
from cffmpi.physics.constants import M
from cffmpi.physics.gpd_names import GPD_QUANTITIES, split_partons
from cffmpi.problem import gpd_recipe, recipe
from cffmpi.problem.model_settings import ModelSettings
from cffmpi.problem.parametrisation import NetworkLayout, Operator, Parametrisation
from cffmpi.problem.quantities import Quantities, Sites

if TYPE_CHECKING:
    from cffmpi.measurements.table import Table
    from cffmpi.qcd import Theory

_HADRONIC_SCALE = 0.1  # GeV², of the higher twist that is left at t = 0 and small xB


@dataclass(frozen=True)
class NeuralGpds(Parametrisation):
    r"""Double distributions :math:`\sum_n f_n(\beta, t)\,h_n(\beta, \alpha)`, with a network's output for each fₙ.

    Support and polynomiality hold by construction, and so do the sum rules for valence number, momentum and the total
    angular momentum. The networks are, in turn: those of β and t, one of t alone, and if they are asked for, one for
    the higher-twist remainder of the CFFs and one for the missing orders. The other attributes are the card's keys.

    Attributes
    ----------
    central_powers : dict
        [a, p] for each output of the networks of β and t, which is multiplied by β^−a (1 − β)^p.
    """

    order: str
    nf: int
    input_Q2: float
    input_alpha_s: float
    scale_factor: float
    scale_variation: float
    power_corrections: bool
    profile_terms: int
    central_powers: dict[str, list[float]]

    kind: ClassVar[str] = "gpd"
    # Very precise rows can defeat every compressed map. Training then takes the exact one, which is slower.
    accuracies: ClassVar[tuple[float, ...]] = (1e-3, 3e-4, 1e-4, 1e-5, 0.0)
    sites_at_once: ClassVar[int] = 4096

    @classmethod
    def design(cls, model: ModelSettings, rows: Array) -> Self:
        """The networks that the card asks for. They do not depend on the data."""
        networks, central_powers = gpd_recipe.profile_networks(model)
        networks.append(gpd_recipe.t_network(model))
        networks += [gpd_recipe.remainder_network(model)] * model.power_corrections
        networks += [gpd_recipe.scale_network()] * (model.scale_variation > 1)
        scales = model.input_Q2, model.input_alpha_s, model.scale_factor, model.scale_variation
        choices = model.power_corrections, model.profile_terms
        return cls(networks, ["p", "n"], model.order, model.nf, *scales, *choices, central_powers)

    @property
    def theory(self) -> Theory:
        """How the GPDs evolve and give CFFs."""
        from cffmpi.qcd import Theory

        return Theory(self.order, self.nf, self.input_Q2, self.input_alpha_s, self.scale_factor)

    @property
    def quantities(self) -> list[str]:
        """The CFF parts, and the subtraction constant."""
        return [*(PARTS if self.power_corrections else TWIST_TWO), SUBTRACTION]

    @property
    def gpd_quantities(self) -> list[str]:
        """All GPDs and moments, but for those of charm where it is not active."""
        return [name for name in GPD_QUANTITIES if self.nf == 4 or not split_partons(name)[1].startswith("c")]

    @property
    def needs_Q2(self) -> bool:
        """Always, since GPDs evolve."""
        return True

    @property
    def constraints(self) -> list[str]:
        """The order, and whether there are power corrections."""
        return [f"from GPDs at {self.order}", *["without power corrections"] * (not self.power_corrections)]

    def network_of(self, *inputs: str) -> list[NetworkLayout]:
        """The networks that have just these inputs."""
        return [network for network in self.networks if tuple(network.inputs) == inputs]

    def alpha_s(self, Q2: ArrayLike) -> Floats:
        """The strong coupling at the scales `Q2` in GeV²."""
        return self.theory.alpha_s(Q2)

    def check_table(self, table: Table) -> None:
        """Refuse the rows at which GPDs say nothing."""
        rows, (lowest, highest) = table.rows, self.theory.reach
        is_cff = ~np.isnan(rows["xB"])
        scale = rows["Q2"] * np.where(is_cff, self.scale_factor**2, 1)
        table.refuse(
            (scale < lowest) | (scale > highest),
            f"the scale μ² = {{scale:g}} GeV² is beyond the reach of evolution from {self.input_Q2:g} GeV², which is "
            f"{lowest:.3g} to {highest:.3g} GeV². Cut such rows with `Q2_min`.",
            scale=scale,
        )
        table.refuse(
            is_cff & (-rows["t"] >= rows["Q2"]) & self.power_corrections,
            "GPDs describe DVCS only where −t is below Q2, and here t = {t:g} and Q2 = {Q2:g}. "
            "Cut such rows with `t_over_Q2_max`.",
        )

    def envelope(self, name: str, sites: Sites) -> Floats:
        """The suppression of a helicity flip."""
        return recipe.flip_suppression(name, sites.xB, sites.t, np.nan_to_num(sites.Q2, nan=recipe.REFERENCE["Q2"]))

    def suppression(self, name: str, sites: Sites) -> Floats:
        """What multiplies the remainder of a CFF part: that of a flip, or else (Λ² + xB² M² − t)/Q²."""
        if PARTS[name].helicity_set:
            return self.envelope(name, sites)
        return (_HADRONIC_SCALE + (sites.xB * M) ** 2 - sites.t) / np.nan_to_num(sites.Q2, nan=recipe.REFERENCE["Q2"])

    def operator(self, asked: Quantities, accuracy: float = 0.0) -> Operator:
        """The networks on grids in β and t, and a product of four factors from there."""
        from threadpoolctl import threadpool_limits

        from cffmpi.problem.gpd_operator import build

        with threadpool_limits(1, "blas"):  # its last bits, and so a replica's, would depend on the number of threads
            return build(self, asked, accuracy)
