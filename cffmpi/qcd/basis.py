"""The numbers that stand for a set of GPDs at the input scale, and the functions that they interpolate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cffmpi.arrays import Floats, chunks
from cffmpi.errors import InputError
from cffmpi.qcd.radon import profiles, radon_rule

_STRETCH, _KNEE = 1.0, 6.0  # of `_mapped`. These needed the fewest nodes for networks of ln β.
_TAIL_SPACING = 1.0  # in ln β, of the three points to which the tail is matched
_TAIL_POWERS = np.array([-0.3, 0.0, 0.3])
_RANGES = {"nodes": (8, 128), "terms": (1, 8), "d_terms": (1, 8)}


def _mapped(beta: Floats) -> Floats:
    """The variable of interpolation: ln β, stretched towards β = 1 and compressed where β is tiny."""
    return _KNEE * np.arcsinh(np.log(beta) / _KNEE) + _STRETCH * beta


class Channel(NamedTuple):
    """A kind of input function: `part` is "+" or "-" for C-even or C-odd quarks, or "g"."""

    part: str
    axial: bool

    @property
    def gluon(self) -> bool:
        """Whether it is the gluon."""
        return self.part == "g"

    @property
    def odd(self) -> bool:
        """Whether its conformal moments have odd j."""
        return self.axial == (self.part == "-")

    @property
    def sign(self) -> int:
        """F(−x)/F(x)."""
        return 1 if self.odd == self.gluon else -1

    @property
    def width(self) -> int:
        """The power of 1 − a² in its profiles."""
        return 2 if self.gluon else 1

    @property
    def power(self) -> float:
        """The typical a in f ~ β^−a, about which the interpolation is best."""
        if self.gluon:
            return -0.6 if self.axial else 0.1
        return 1.1 if self.part == "+" and not self.axial else 0.45


@dataclass(frozen=True)
class Basis:
    """Where the profile functions fₙ(β) are sampled.

    Between the nodes, β^a fₙ/(1 − β) is a polynomial in 6 arsinh(ln β/6) + β, with a fixed for each channel.
    Below `smallest_beta`, fₙ continues as a sum of three powers. A quark's f₀ is q ± q̄, and the gluon's is β g.

    Parameters
    ----------
    nodes : int
        How many values of β. This sets the accuracy.
    terms : int
        How many profiles. Two free the line x = ξ from the forward limit, and three hold shadow GPDs.
    d_terms : int
        How many of the D-term's coefficients d₁, d₃, ….
    smallest_beta : float
        Where the nodes end. CFFs draw on β far below ξ, so take 10⁻⁵ of the smallest ξ. Nodes there are sparse.
    """

    nodes: int = 32
    terms: int = 3
    d_terms: int = 1
    smallest_beta: float = 1e-9

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not (isinstance(value, int | np.integer) and least <= value <= most):
                raise InputError(f"{name} must be a whole number from {least} to {most}, not {value}.")
        if not 1e-12 <= self.smallest_beta <= 1e-2:
            raise InputError(f"smallest_beta must be from 1e-12 to 0.01, not {self.smallest_beta}.")

    @cached_property
    def beta(self) -> Floats:
        """The nodes, in ascending order."""
        low, high = np.full(self.nodes, np.log(self.smallest_beta)), np.zeros(self.nodes)
        for _ in range(60):  # bisection in ln β
            middle = (low + high) / 2
            above = _mapped(np.exp(middle)) > self._mapped_nodes
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        return np.exp(low)

    @property
    def size(self) -> int:
        """How many numbers give one function's profiles: terms × nodes."""
        return self.terms * self.nodes

    @cached_property
    def _angles(self) -> Floats:
        return np.pi * (np.arange(self.nodes) + 0.5) / self.nodes

    @cached_property
    def _mapped_nodes(self) -> Floats:
        low = _mapped(np.array(self.smallest_beta))
        return low + (_STRETCH - low) * (1 - np.cos(self._angles)) / 2

    def _polynomial_sums(self, beta: Floats, weights: Floats) -> Floats:
        """[point, n, node]: Σ weights[point, n, :] × each node's Lagrange polynomial at beta[point, :]."""
        barycentric = (-1.0) ** np.arange(self.nodes) * np.sin(self._angles)
        inverse = _mapped(beta)[..., None] - self._mapped_nodes
        inverse += 1e-100  # which changes only a zero
        np.reciprocal(inverse, out=inverse)
        return (weights / (inverse @ barycentric)[:, None]) @ inverse * barycentric

    @cached_property
    def _tail(self) -> Floats:
        """[power, node]: the coefficients of the three powers of β/smallest_beta."""
        logs = _TAIL_SPACING * np.arange(len(_TAIL_POWERS))[:, None]
        values = self._polynomial_sums(self.smallest_beta * np.exp(logs), np.ones((len(logs), 1, 1)))[:, 0]
        return np.linalg.solve(np.exp(logs * _TAIL_POWERS), values)

    def sums(self, channels: Sequence[Channel], beta: Floats, weights: Floats) -> Floats:
        """[channel, point, terms × nodes]: from node values to Σ weights[point, channel, n, k] fₙ(beta[point, k]).

        The channels share the interpolation, which is most of the work.
        """
        powers, logs = np.array([[channel.power] for channel in channels]), np.log(beta)
        weights = weights * (np.exp(-powers * logs[:, None]) * (1 - beta)[:, None])[:, :, None]
        weights = weights.reshape(len(beta), -1, beta.shape[1])
        below = (beta < self.smallest_beta)[:, None]
        matrix = np.zeros((*weights.shape[:2], self.nodes))
        some = ~below.all((1, 2))
        matrix[some] = self._polynomial_sums(np.maximum(beta[some], self.smallest_beta), weights[some] * ~below[some])
        some = below.any((1, 2))
        tails = np.exp((logs[some] - np.log(self.smallest_beta))[..., None] * _TAIL_POWERS)
        matrix[some] += weights[some] @ (tails * below[some].transpose(0, 2, 1)) @ self._tail
        matrix = matrix.reshape(len(beta), len(channels), self.terms, self.nodes)
        matrix *= (self.beta**powers / (1 - self.beta))[:, None]
        return matrix.reshape(len(beta), len(channels), self.size).transpose(1, 0, 2)

    def gpds(self, channels: Sequence[Channel], x: Floats, xi: Floats | float) -> Floats:
        """[channel, point, terms × nodes]: the matrices to the channels' GPDs at the input scale, for ξ > 0."""
        x, xi = np.broadcast_arrays(x, xi)
        matrices, kinds = np.zeros((len(channels), len(x), self.size)), [(c.width, c.sign) for c in channels]
        inside = np.flatnonzero(np.abs(x) < 1)
        for rows in (inside[some] for some in chunks(len(inside), 96)):
            matrices[:, rows] = self.sums(channels, *radon_rule(x[rows], xi[rows], kinds, self.terms))
        return matrices

    def gpd(self, channel: Channel, x: Floats, xi: Floats | float) -> Floats:
        """[point, terms × nodes]: `gpds` for one channel."""
        return self.gpds([channel], x, xi)[0]

    def profiles(self, channel: Channel, a: Floats) -> Floats:
        """[n, ...]: the channel's hₙ at a = α/(1 − β)."""
        return profiles(a, channel.width, self.terms)

    def discrete_moments(self, channel: Channel) -> tuple[Floats, Floats]:
        """The j, and the conformal moment m_j, of each unit term that lives at |x| < ξ alone.

        For H these are the D-term's (Polyakov and Weiss, hep-ph/9902451), with z = x/ξ and odd n:
        H^{q(+)} ∋ 2 (1 − z²) dₙ Cₙ^{3/2}(z) and H^g ∋ (3/2) ξ (1 − z²)² dₙ Cₙ₋₁^{5/2}(z).
        For Ẽ it is the pion pole, Ẽ^{u(+)} ∋ 3 (1 − z²) F_P/(4ξ), whose moment is yet to be divided by ξ.
        """
        if channel.part == "-" or (channel.axial and channel.gluon):
            return np.zeros(0), np.zeros(0)
        if channel.axial:
            return np.zeros(1), np.full(1, 0.5)
        j = 2.0 * np.arange(self.d_terms) + 1
        return j, 2 * (j + 1) * (j + 2) / (2 * j + 3) * ((j + 3) / 4 if channel.gluon else 1)
