"""What every source offers beside CFFs: GPDs, their moments, and what follows from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from cffmpi import limits
from cffmpi.arrays import Floats, chunks
from cffmpi.errors import InputError, suggestion
from cffmpi.physics.cffs import STRUCTURES
from cffmpi.physics.gpd_names import GPDS, MOMENTS
from cffmpi.problem.quantities import Quantities, Sites

if TYPE_CHECKING:
    from cffmpi.models.estimates import Estimates
    from cffmpi.models.source import Source
    from cffmpi.problem.model_settings import ModelSettings

MULTIPOLE_MASS, MULTIPOLE_POWER = 0.8, 3.0  # GeV and a tripole, as in arXiv:2101.03855
_SITES_AT_ONCE = 2048


class GpdMethods:
    """A base of `Source`. One that has GPDs lists them in `gpd_quantities`, and gives them in its `batches`."""

    gpd_quantities: Sequence[str] = ()  # of `cffmpi.physics.gpd_names`

    @property
    def _source(self) -> Source:
        return cast("Source", self)

    @property
    def gpd_names(self) -> list[str]:
        """What `gpds` gives by default: `H_u`, `H_d`, `H_s`, `H_c` where charm is active, `H_g`, … `Et_g`."""
        every = (f"{structure}_{parton}" for structure in STRUCTURES for parton in "udscg")
        return [name for name in every if name in self.gpd_quantities]

    def suited_to(self, model: ModelSettings) -> Source:
        """The source as the truth for a fit with this [model]. Only one that evolves as it is told will differ."""
        return self._source

    def alpha_s(self, Q2: ArrayLike) -> Floats:
        """The strong coupling with which the GPDs evolve, at the scales `Q2` in GeV²."""
        raise InputError(f"{self._source.name} has no GPDs that evolve, and so no αs.")

    def check_gpds(self, names: Sequence[str] = (), known: Sequence[str] = GPDS) -> None:
        """Refuse a source without GPDs, and any of `names` that it lacks or that is not among those `known`."""
        if not self.gpd_quantities:
            raise InputError(
                f'{self._source.name} has CFFs but no GPDs. Take a fit with `model.kind = "gpd"`, or the model gk16.'
            )
        own = [name for name in self.gpd_quantities if name in known]
        for name in names:
            if name not in own:
                kind = "GPD" if known is GPDS else "moment" if known is MOMENTS else "GPD or moment"
                hint = suggestion(name, own)
                hint = hint if len(hint) < 100 else f"Names are like {', '.join(own[:2])} and {own[-1]}."
                raise InputError(f"{self._source.name} has no {kind} '{name}'. {hint}")

    def gpd_sites(self, x: ArrayLike, xi: ArrayLike, t: ArrayLike, Q2: ArrayLike) -> Sites:
        """Checked points for GPDs, from arguments that broadcast. `t` and `Q2` are in GeV²."""
        self.check_gpds()
        return Sites.of_gpds(*checked_points(x=x, xi=xi, t=t, Q2=Q2))

    def values_by_name(self, sites: Sites, names: Sequence[str]) -> dict[str, Floats]:
        """For each name an array (sample, point). It is for the caller to see that the names suit the sites."""
        source = self._source
        shape = len(names), source.samples, len(sites.t)
        if np.prod(shape) > limits.VALUES:
            raise InputError(
                f"{shape[0]} quantities of {shape[1]} replicas at {shape[2]} points are more than {limits.VALUES} "
                "numbers. Ask for fewer at a time."
            )
        values = np.empty(shape)
        size = _SITES_AT_ONCE if np.isnan(sites.xB).all() else source.sites_at_once
        order = np.lexsort([sites.Q2, np.abs(sites.x), sites.xi])  # points that share work stay together
        for some in (order[chunk] for chunk in chunks(len(order) if names else 0, size)):
            done = 0
            for batch in source.batches(Quantities.grid(sites.take(some), names)):
                values[:, done : done + len(batch), some] = batch.reshape(len(batch), len(some), -1).transpose(2, 0, 1)
                done += len(batch)
        return dict(zip(names, values, strict=True))

    def gpds(
        self, x: ArrayLike, xi: ArrayLike, t: ArrayLike, Q2: ArrayLike, names: Sequence[str] | None = None
    ) -> dict[str, Floats]:
        """The proton's GPDs. The arguments broadcast, and are flattened.

        A quark's GPD is the whole one, so H_u(x, 0, 0) = u(x) and H_u(−x, 0, 0) = −ū(x). The gluon has
        H_g(x, 0, 0) = x g(x).

        Parameters
        ----------
        x, xi : array_like
            −1 ≤ x ≤ 1 and 0 ≤ ξ < 1.
        t, Q2 : array_like
            In GeV². `Q2` is the factorisation scale.
        names : sequence of str, optional
            By default `gpd_names`. There are also C-even and C-odd parts such as `H_u+` and `H_u-`, and sums such as
            `E_u-d` and `H_q`.

        Returns
        -------
        dict of str to ndarray
            Each has the shape (sample, point).

        Examples
        --------
        >>> cffmpi.open_source("gk16").gpds(x=[0.2, 0.7], xi=0.2, t=-0.1, Q2=4.0)["H_g"].round(3)
        array([[0.581, 0.015]])
        """
        names = self.gpd_names if names is None else name_list(names)
        self.check_gpds(names)
        return self.values_by_name(self.gpd_sites(x, xi, t, Q2), names)

    def moments(self, names: Sequence[str], t: ArrayLike, Q2: ArrayLike) -> dict[str, Floats]:
        """The proton's form factors that are moments of its GPDs, each as an array (sample, point).

        Parameters
        ----------
        names : sequence of str
            As on the lattice, such as `F1`, `gA_u-d`, `A20_u`, `B20_g`, `D_q` or `J_d`.
        t, Q2 : array_like
            In GeV². They broadcast, and are flattened.

        Examples
        --------
        >>> cffmpi.open_source("gk16").moments(["gA_u-d"], t=0.0, Q2=4.0)["gA_u-d"].round(3)
        array([[1.267]])
        """
        self.check_gpds(names := name_list(names), MOMENTS)
        return self.values_by_name(Sites.of_gpds(np.nan, np.nan, *checked_points(t=t, Q2=Q2)), names)

    def mechanics(
        self,
        t: ArrayLike | None = None,
        r: ArrayLike | None = None,
        Q2: float | None = None,
        *,
        multipole: bool = False,
        mass: float = MULTIPOLE_MASS,
        power: float = MULTIPOLE_POWER,
    ) -> Estimates:
        """The D-term, pressure and shear. From GPDs also the other gravitational form factors, and Ji's J.

        Parameters
        ----------
        t, r : array_like, optional
            Where to give the form factors, in GeV², and the pressure and shear, in fm. By default `t` starts at 0.
        Q2 : float, optional
            The scale in GeV². By default 4 for GPDs, and 2.5 for a fit of CFFs.
        multipole : bool
            Replace each replica's D(t) by the multipole that fits it best, as published extractions assume.
        mass, power : float
            Of the multipole (1 − t/mass²)^−power, with the mass in GeV. It also continues D(t) beyond the data.

        Returns
        -------
        Estimates
            By name, arrays (sample, point): `subtraction`, `d1_q`, `D_q`, and `pressure_q` and `shear_q` in GeV/fm³.
            `q` is the quarks' sum. A source with flavours has `u` and `d` too. One with GPDs has every flavour, `g` and
            `total`, and for each `A20`, `B20` and `J`.

        Examples
        --------
        >>> cffmpi.open_source("km09b").mechanics(t=0.0)["D_q"].round(2)
        array([[-4.35]])
        >>> cffmpi.open_source("gk16").mechanics(t=0.0)["J_u"].round(2)
        array([[0.23]])
        """
        from cffmpi.models.mechanics import mechanics

        return mechanics(self._source, t, r, Q2, multipole, mass, power)

    def densities(
        self,
        x: ArrayLike = (0.05, 0.2, 0.4),
        b: ArrayLike | None = None,
        Q2: float | None = None,
        partons: Sequence[str] = ("u", "d"),
    ) -> Estimates:
        """Parton densities in the transverse plane, for every pair of x and b.

        Parameters
        ----------
        x, b : array_like
            Momentum fractions, and impact parameters in fm. In the results b runs fastest.
        Q2 : float, optional
            The scale in GeV², by default 4.
        partons : sequence of str
            Such as `u`, `g`, or `d-` for valence quarks.

        Returns
        -------
        Estimates
            By name, arrays (sample, point). For each parton there are `density_u` from H, `distortion_u` from E and
            `helicity_u` from H̃ in fm⁻², and at each x the mean square radius `b2_u` in fm².

        Examples
        --------
        >>> cffmpi.open_source("gk16").densities(x=0.2, b=[0.2, 0.5])["density_u"].shape
        (1, 2)
        """
        from cffmpi.models.densities import densities

        return densities(self._source, x, b, Q2, name_list(partons))


def name_list(names: Sequence[str]) -> list[str]:
    """One name or several as a list, with each once. An empty one is refused."""
    if not len(names):
        raise InputError("Name at least one quantity.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def checked_points(**values: ArrayLike) -> list[Floats]:
    """`x`, `xi`, `t` or `Q2` as flat arrays of one length, of which each value lies in its range."""
    from cffmpi.qcd.operator import points

    flat = points(1, **values)
    if not len(flat[0]):
        raise InputError("Ask for at least one point.")
    return flat
