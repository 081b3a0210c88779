"""A table compiled for the kernels: the sites at which it needs CFFs, and its forms there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cffmpi.arrays import Array, Bools, Floats, Ints
from cffmpi.kernels import evaluate
from cffmpi.kernels.forms import Forms, span_squares
from cffmpi.physics.cffs import QUANTITIES
from cffmpi.problem.terms import Expansion


class Sites(NamedTuple):
    """Points at which CFFs are needed. A coordinate on which nothing depends may be NaN."""

    xB: Floats
    t: Floats
    Q2: Floats
    neutron: Bools

    def take(self, which: Array | slice) -> "Sites":
        return Sites(*(field[which] for field in self))  # type: ignore[arg-type]


def distinct(*columns: Array) -> tuple[Ints, Ints]:
    """One index for each distinct row of the columns, and each row's place among those."""
    keys = np.nan_to_num(np.array(columns, float), nan=np.inf)
    order = np.lexsort(keys)
    new = np.ones(len(order), bool)
    new[1:] = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
    place = np.empty(len(order), int)
    place[order] = np.cumsum(new) - 1
    return order[new], place


def starts_of(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)


@dataclass(frozen=True)
class CompiledRows:
    sites: Sites
    site_row: Ints  # a row that uses each site
    quantities: tuple[str, ...]  # what is needed at each site
    forms: Forms  # in units of the rows' errors, if it was compiled with any
    constant: Floats  # Bethe–Heitler's part of a cross section, which is kept in float64

    def values(self, cffs: Floats) -> Floats:
        """[sample, row] from CFFs [sample, site × quantity]."""
        rows = evaluate.observe(self.forms, cffs)
        rows += self.constant
        return rows


def cast(arrays: Any, dtype: DTypeLike) -> Any:
    """A kernel's tuple of arrays, with its floats in `dtype`."""
    fields = (f.astype(dtype) if isinstance(f, np.ndarray) and f.dtype.kind == "f" else f for f in arrays)
    return type(arrays)(*fields)


class _Flat(NamedTuple):
    """One entry for each form."""

    row: Ints
    xB: Floats
    Q2: Floats
    t: Floats
    is_denominator: Bools
    polynomial: Floats
    square_size: Floats


def _flattened(expansion: Expansion, quantities: Sequence[str]) -> Iterator[_Flat]:
    """The polynomials get a linear coefficient for each of `quantities`, which start with the parts."""
    n, rows = len(expansion.parts), expansion.table.rows
    for terms in expansion.terms():
        count, width, size = terms.forms.shape
        polynomial = terms.forms.reshape(-1, size)
        if len(quantities) > n:
            polynomial = np.insert(polynomial, [1 + n] * (len(quantities) - n), 0, axis=1)
        square_size = np.abs(terms.unweighted[:, 1 + n :]).max(axis=1, initial=1e-300)
        place = (field.repeat(width) for field in terms[:4])
        yield _Flat(*place, np.tile([False, True][:width], count), polynomial, square_size.repeat(width))  # type: ignore[call-arg]
    direct = np.flatnonzero(np.isin(rows["observable"], quantities))
    polynomial = np.zeros((len(direct), 1 + len(quantities) + n * (n + 1) // 2))
    polynomial[:, 1 : 1 + len(quantities)] = rows["observable"][direct, None] == np.array(quantities, str)
    xB, Q2, t = (rows[name][direct] for name in ("xB", "Q2", "t"))
    yield _Flat(direct, xB, Q2, t, np.zeros(len(direct), bool), polynomial, np.ones(len(direct)))


def _squares(quadratic: Floats, site_forms: Ints) -> tuple[Floats, Floats, Ints]:
    """A few squares for each site, [square, monomial]; each form's weights on its site's; their number."""
    counts = np.diff(site_forms)
    squares, ranks = np.zeros_like(quadratic), np.zeros(len(counts), int)
    weights = np.zeros((len(quadratic), min(quadratic.shape[1], counts.max())))
    span_squares(quadratic, site_forms, squares, weights, ranks)
    squares = squares[np.arange(len(squares)) - site_forms[:-1].repeat(counts) < ranks.repeat(counts)]
    return np.where(np.abs(squares) < 1e-14, 0, squares), weights[:, : ranks.max()], ranks


def compile_rows(expansion: Expansion) -> CompiledRows:
    rows, parts = expansion.table.rows, tuple(expansion.parts)
    named = set(rows["observable"].tolist())
    quantities = parts + tuple(name for name in QUANTITIES if name in named and name not in parts)
    flat = _Flat(*map(np.concatenate, zip(*_flattened(expansion, quantities), strict=True)))
    neutron = rows["target"][flat.row] == "n"
    # Rows that bring their own CFFs share no site.
    first, site = distinct(flat.xB, flat.Q2, flat.t, neutron, flat.row * (expansion.cffs is not None))
    order = np.argsort(site, kind="stable")
    site_forms = starts_of(np.bincount(site))
    row, is_denominator, polynomial = flat.row[order], flat.is_denominator[order], flat.polynomial[order]
    linear_end, square_size = 1 + len(quantities), flat.square_size[order, None]
    squares, weights, ranks = _squares(polynomial[:, linear_end:] / square_size, site_forms)

    table = np.concatenate([polynomial[:, :linear_end], weights * square_size], axis=1)
    if expansion.errors is not None:
        table /= np.where(is_denominator, 1, expansion.errors[row])[:, None]
    is_ratio = np.bincount(row, is_denominator, len(rows)) > 0
    constant = np.bincount(row, table[:, 0] * ~is_ratio[row], len(rows))
    table[:, 0] *= is_ratio[row]

    features = linear_end + ranks
    square, monomial = np.nonzero(squares)
    numerators = np.flatnonzero(~is_denominator)
    forms = Forms(
        parts=len(quantities),
        site_forms=site_forms,
        site_squares=starts_of(ranks),
        site_table=starts_of(np.diff(site_forms) * features),
        table=table[np.arange(table.shape[1]) < features[site[order], None]],
        square_products=starts_of(np.bincount(square, minlength=len(squares))),
        product_parts=np.ascontiguousarray(np.transpose(np.triu_indices(len(parts)))[monomial], np.int32),
        product_values=squares[square, monomial],
        row_terms=starts_of(np.bincount(row[numerators], minlength=len(rows))),
        term_form=numerators[np.argsort(row[numerators], kind="stable")].astype(np.int32),
        row_is_ratio=is_ratio,
    )
    sites = Sites(flat.xB[first], flat.t[first], flat.Q2[first], neutron[first])
    return CompiledRows(sites, flat.row[first], quantities, forms, constant)
