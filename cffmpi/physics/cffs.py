"""The names of the twelve complex CFFs of Belitsky, Müller and Ji (arXiv:1212.6674)."""

from typing import NamedTuple, TypeVar

from cffmpi.arrays import Floats

Size = TypeVar("Size", float, Floats)

STRUCTURES = ("H", "E", "Ht", "Et")
HELICITY_SETS = ("", "_0p", "_mp")  # conserving, longitudinal to transverse, transverse flip


class Part(NamedTuple):
    """The real or imaginary part of one CFF."""

    unit: complex
    structure: int
    helicity_set: int


PARTS = {
    f"{prefix}{structure}{suffix}": Part(unit, s, h)
    for h, suffix in enumerate(HELICITY_SETS)
    for s, structure in enumerate(STRUCTURES)
    for prefix, unit in (("Re", 1 + 0j), ("Im", 1j))
}
TWIST_TWO = tuple(name for name, part in PARTS.items() if part.helicity_set == 0)

SUBTRACTION = "subtraction"
CROSSOVER = "crossover"  # the GPD H(ξ, ξ, t) = Im H/π, at leading order
FLAVOURS = ("u", "d")
SQUARED_CHARGES = {"p": {"u": 4 / 9, "d": 1 / 9}, "n": {"u": 1 / 9, "d": 4 / 9}}

# What a row of a table can constrain directly.
QUANTITIES = (*PARTS, SUBTRACTION, *(f"{name}_{flavour}" for name in (*PARTS, SUBTRACTION) for flavour in FLAVOURS))


def split_flavour(quantity: str) -> tuple[str, str]:
    """`ImH_u` as (`ImH`, `u`), and `ImH` as (`ImH`, ``)."""
    name, _, flavour = quantity.rpartition("_")
    return (name, flavour) if flavour in FLAVOURS else (quantity, "")


def generous_size(xB: Size, t: Size) -> Size:
    """A magnitude that measured CFFs reach but seldom pass, for checks that precede any fit."""
    return 2 / (xB * (1 - t))
