"""The QCD operators, against exact properties and pinned figures of other programs."""

import numpy as np
import pandas as pd
import pytest
from helpers import DATA
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import beta as euler_beta
from scipy.special import eval_gegenbauer

from cffmpi.errors import InputError
from cffmpi.qcd import (
    NEUTRON,
    PROTON,
    Basis,
    Channel,
    Theory,
    cff_operator,
    conformal,
    form_factor,
    gk,
    gpd_operator,
    input_shapes,
    moment_operator,
    subtraction_operator,
)
from cffmpi.qcd.grids import panels
from cffmpi.qcd.theory import ORDERS

BASIS = Basis(32, 3, 2)
LO = Theory()


def pinned(name):
    return pd.read_csv(DATA / f"{name}.csv", comment="#")


def random_inputs(basis=BASIS, seed=1):
    """Every input, with powers that differ and a wiggle in ln β."""
    rng, beta, inputs = np.random.default_rng(seed), basis.beta, {}
    for name, shape in input_shapes(basis).items():
        inputs[name] = rng.normal(size=shape)
        if len(shape) == 2:
            a = Channel(name[-1], "t" in name).power + rng.uniform(-0.3, 0.1)
            size, phase = 0.3 ** np.arange(basis.terms)[:, None], rng.uniform(0, 6, (basis.terms, 1))
            inputs[name] = size * beta**-a * (1 - beta) ** rng.uniform(3, 6) * (1 + np.sin(phase + 3 * beta**0.5) / 2)
    return inputs


def applied(matrices, inputs):
    return sum(np.tensordot(matrix, inputs[name], matrix.ndim - 1) for name, matrix in matrices.items())


def graded(xi):
    """A rule for 0 < x < 1 that resolves the cusp at ξ."""
    near = np.array([1, 0.4, 0.1, 1e-2, 1e-3])
    return panels(np.r_[xi * (1 - near), xi, xi + (1 - xi) * near[::-1]], 8)


def test_two_loop_anomalous_dimensions():
    for row in pinned("anomalous_dimensions").itertuples():
        k, found = np.array([float(row.k)]), []
        for singlet in (False, True):
            sector = conformal.Sector(row.j % 2 == 1, singlet)
            on_diagonal = row.j == row.k
            matrix = (
                conformal.diagonal(k, 4, sector) if on_diagonal else conformal.off_diagonal(k, row.j - k, 4, sector)
            )
            found += list(matrix.ravel())
        count = 3 if row.j == 0 else 5  # the gluon has no moment j = 0
        assert_allclose(found[:count], row[3 : 3 + count], rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("order", ORDERS)
def test_forward_limit_matches_les_houches(order):
    basis = Basis(48, 1)
    x = basis.beta
    up, down, dbar = (
        5.1072 * x**-0.2 * (1 - x) ** 3,
        3.06432 * x**-0.2 * (1 - x) ** 4,
        0.1939875 * x**-1.1 * (1 - x) ** 6,
    )
    ubar = (1 - x) * dbar
    pdfs = {"u+": up + 2 * ubar, "d+": down + 2 * dbar, "s+": 0.4 * (ubar + dbar), "u-": up, "d-": down}
    inputs = {f"H_{name}": [pdf] for name, pdf in (pdfs | {"g": 1.7 * x**-0.1 * (1 - x) ** 5}).items()}
    table, theory = pinned("les_houches").query("order == @order"), Theory(order, 4, 2.0, 0.35)
    assert_allclose(theory.alpha_s(1e4), table.alphas, rtol=1e-5)
    operator = gpd_operator(theory, basis, table.x, 0, 1e4)
    antiquarks = {"u+": 1, "d+": 1, "u-": -1, "d-": -1}
    for column, partons in {"uv": "u-", "dv": "d-", "Lp": antiquarks, "sp": "s+", "cp": "c+", "g": "g"}.items():
        found = operator.apply("H", partons, inputs) * (1 if column == "g" else table.x)
        assert_allclose(found, table[column], rtol=1e-3, err_msg=column)


@pytest.mark.parametrize(("gpd", "order"), [("H", "LO"), ("Ht", "LO"), ("H", "NLO")])
def test_evolved_gpds_match_evolution_in_x(gpd, order):
    table = pinned("gk_evolved").query("gpd == @gpd and order == @order")
    operator, inputs = gpd_operator(Theory(order, 3), BASIS, table.x, table.xi, 100), gk.inputs(BASIS, -0.1)
    for partons, column in zip(["u+", "d+", "s+", "g", "u-"], table.columns[4:], strict=True):
        assert_allclose(operator.apply(gpd, partons, inputs), table[column], rtol=1e-3, err_msg=column)


@pytest.mark.parametrize("order", ORDERS)
def test_cffs_without_evolution_match_partons(order):
    for (Q2, muF2), table in pinned("gk_cffs").groupby(["Q2", "muF2"]):
        operator = cff_operator(Theory(order, 3, muF2, 0.3, np.sqrt(muF2 / Q2)), BASIS, table.xi, Q2)
        inputs = gk.inputs(BASIS, table.t, muF2) | {"pole": gk.pion_pole(table.xi.values, table.t.values, muF2)}
        found = [operator.apply(name, PROTON, inputs)[i] for i, name in enumerate(table.cff)]
        assert_allclose(found, table[f"Re_{order}"] + 1j * table[f"Im_{order}"], rtol=1e-3)


@pytest.mark.parametrize(("order", "xi", "Q2"), [("LO", 0.05, 1.0), ("LO", 0.7, 50), ("NLO", 0.3, 30)])
def test_evolved_gpds_have_polynomial_moments(order, xi, Q2):
    theory, inputs, (x, dx) = Theory(order), random_inputs(), graded(xi)
    operator = gpd_operator(theory, BASIS, np.r_[x, -x], xi, Q2)
    for n in range(1, 5):
        powers = {power: moment_operator(theory, BASIS, n, power, Q2) for power in range(0, n + 1, 2)}
        for structure in ("H", "E", "Ht", "Et"):
            for parton in "ug" if n > 1 and (n % 2 == 1) == ("t" in structure) else "u":
                terms = np.r_[dx, dx] * operator.apply(structure, parton, inputs)
                terms *= np.r_[x, -x] ** (n - 2) / 2 if parton == "g" else np.r_[x, -x] ** (n - 1)
                expected = sum(xi**power * moment.apply(structure, parton, inputs) for power, moment in powers.items())
                assert abs(terms.sum() - expected[0]) < 1e-3 * np.abs(terms).sum(), (n, structure, parton)


@pytest.mark.parametrize("structure", ["H", "Ht"])
def test_gegenbauer_moments_evolve_with_their_anomalous_dimensions(structure):
    xi, inputs, (x, dx) = 0.4, random_inputs(), graded(0.4)
    operator = gpd_operator(LO, BASIS, x, xi, [[4.0], [60.0]])
    singlet, gluon, valence = (
        operator.apply(structure, partons, inputs).reshape(2, -1) * dx
        for partons in ({f"{q}+": 1 for q in "udsc"}, "g", "u-")
    )
    time = np.log(LO.alpha_s(4) / LO.alpha_s(60)) / (25 / 3)
    for j in range(1, 6):
        p, S = (j + 1) * (j + 2), sum(1 / np.arange(1, j + 2))
        qq, quark = 4 / 3 * (4 * S - 3 - 2 / p), eval_gegenbauer(j, 1.5, x / xi)
        if (j % 2 == 1) == (structure == "H"):
            vector = (p + 2) / (p * (j + 3)), (p + 2) / (j * p), 1 / (j * (j + 1)) + 1 / ((j + 2) * (j + 3))
            qg, gq, gg = vector if structure == "H" else (j / p, (j + 3) / p, 2 / p)
            gamma = np.array([[qq, -8 * qg], [-8 / 3 * gq, 12 * (S - gg) - 25 / 3]])
            moments = np.array([singlet @ quark, gluon @ eval_gegenbauer(j - 1, 2.5, x / xi) * 3 / (j * xi)])
        else:
            gamma, moments = np.array([[qq]]), np.array([valence @ quark])
        assert_allclose(moments[:, 1], expm(-time * gamma) @ moments[:, 0], rtol=1e-3)


@pytest.mark.parametrize("order", ORDERS)
def test_conserved_currents_do_not_evolve(order):
    theory, inputs, Q2 = Theory(order), random_inputs(), [4, 1.2, 1e3]
    for name, partons in {"A20": "udscg", "B20": "udscg", "D": "udscg", "F1": "u", "F2": "d"}.items():
        parts = np.array([applied(form_factor(theory, BASIS, name, parton, Q2), inputs) for parton in partons])
        assert_allclose(parts.sum(0), parts.sum(0)[0], rtol=1e-8)
        assert len(partons) == 1 or np.ptp(parts[-1]) > 1e-2


def test_form_factors_at_the_input_scale():
    beta, zeros = BASIS.beta, np.zeros((2, BASIS.nodes))
    inputs = dict.fromkeys(input_shapes(BASIS), np.vstack([beta**-0.5 * (1 - beta) ** 3.5, zeros]))
    inputs = {name: np.ones(shape) if len(shape) < 2 else inputs[name] for name, shape in input_shapes(BASIS).items()}
    first, second = euler_beta(0.5, 4.5), euler_beta(1.5, 4.5)
    expected = {"F1": first, "gA": first, "gP": first + 0.5, "A20": second, "At20": second, "D": 0.8, "C20": 0.2}
    for name, value in expected.items():
        assert_allclose(applied(form_factor(LO, BASIS, name, "u", 4), inputs), value, rtol=1e-3, err_msg=name)
    assert_allclose(applied(form_factor(LO, BASIS, "D", "g", 4), inputs), 0.8)


@pytest.mark.parametrize("structure", ["H", "E", "Ht", "Et"])
def test_leading_order_cff_is_the_convolution_of_the_evolved_gpd(structure):
    """The operator has the real part from the dispersion relation, so this tests that too."""
    xi, Q2, inputs, (x, dx) = 0.15, 12, random_inputs(), graded(0.15)
    charges = {f"{q}+": charge for q, charge in NEUTRON.items()}
    values = gpd_operator(LO, BASIS, np.r_[xi, x], xi, Q2).apply(structure, charges, inputs)
    crossed = dx @ (values[1:] / (xi + x)) * (1 if "t" in structure else -1)
    direct = dx @ ((values[1:] - values[0]) / (xi - x)) + values[0] * (np.log(xi / (1 - xi)) + 1j * np.pi)
    assert_allclose(cff_operator(LO, BASIS, xi, Q2).apply(structure, NEUTRON, inputs), direct + crossed, rtol=1e-3)


@pytest.mark.parametrize("order", ORDERS)
def test_subtraction_constant(order):
    theory, inputs = Theory(order, scale_factor=2), {"D_u": [0.7, 0], "D_g": [-1.1, 0]}
    a, L = (order == "NLO") * 0.3 / (2 * np.pi), -np.log(4)
    expected = -4 * (0.7 * (1 - a * (2 / 27 + 16 * L / 9)) + 1.1 * a * (43 / 36 - L / 3))
    constants = subtraction_operator(theory, BASIS, [1, 7])
    assert_allclose(constants.apply("H", "u", inputs)[0], expected)
    cffs = cff_operator(theory, BASIS, 0.3, [1, 7])
    assert_allclose(cffs.apply("H", "u", inputs), -constants.apply("H", "u", inputs))
    assert_allclose(cffs.apply("E", "u", inputs), constants.apply("H", "u", inputs))


@pytest.mark.parametrize("structure", ["H", "Et"])
def test_dependence_on_the_scale_is_of_higher_order_at_nlo(structure):
    basis = Basis(24, 2)
    inputs = random_inputs(basis)

    def change(order, alpha_s):
        low, high = (cff_operator(Theory(order, 4, 4, alpha_s, k), basis, [0.01, 0.3], 4) for k in (0.8, 1.25))
        return np.abs(high.apply(structure, PROTON, inputs) - low.apply(structure, PROTON, inputs))

    for order, power in (("LO", 1), ("NLO", 2)):
        assert_allclose(np.log2(change(order, 0.04) / change(order, 0.02)), power, atol=0.1)


@pytest.mark.parametrize(("xi", "Q2"), [(1e-4, 100), (0.2, 1.5), (0.8, 20)])
def test_the_two_methods_for_gpds_meet_at_the_crossover(xi, Q2):
    inputs = gk.inputs(BASIS, -0.2)
    operator = gpd_operator(LO, BASIS, xi * (1 + np.array([-1e-8, 0, 1e-8])), xi, Q2)
    for structure, parton in (("H", "u"), ("H", "g"), ("Ht", "d"), ("Ht", "g")):
        values = operator.apply(structure, parton, inputs)
        assert_allclose(values, values[1], rtol=2e-3)


@pytest.mark.parametrize("order", ORDERS)
def test_gpds_just_off_the_input_scale_are_the_input(order):
    inputs, x = random_inputs(), [-0.6, -0.1, 0.02, 0.25, 0.8]
    operator = gpd_operator(Theory(order), BASIS, *np.ix_(x, [0, 0.2], [4, 4 + 1e-7]))
    for structure, parton in (("H", "u"), ("E", "g"), ("Et", "d"), ("Ht", "g")):
        at, near = operator.apply(structure, parton, inputs).reshape(-1, 2).T
        assert_allclose(near, at, rtol=1e-5)


def test_a_gpd_does_not_depend_on_the_other_points():
    """Many points at one ξ take the products in another order, and in several pieces."""
    theory, basis = Theory("NLO"), Basis(16, 2)
    x, inputs = np.linspace(-0.9, 0.95, 38), random_inputs(basis)
    among = gpd_operator(theory, basis, *np.ix_(x, [0.3], np.linspace(2, 9, 15)))
    alone = gpd_operator(theory, basis, x[[15, 30]], 0.3, 9)
    for parton in "ug":
        found = among.apply("H", parton, inputs).reshape(38, 15)[[15, 30], -1]
        assert_allclose(found, alone.apply("H", parton, inputs), rtol=1e-7)


def test_a_point_does_not_depend_on_the_others():
    basis = Basis(16, 2)
    alone = cff_operator(LO, basis, 0.2, 9).matrices("H", "u")
    among = cff_operator(LO, basis, [0.2, 1e-4], [9, 1e3]).matrices("H", "u")
    for name, matrix in alone.items():
        assert_allclose(among[name][0], matrix[0], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gpd_operator(LO, BASIS, 1.2, 0.1, 4), "x must be from −1 to 1, not 1.2"),
        (lambda: gpd_operator(LO, BASIS, np.nan, 0.1, 4), "x must be"),
        (lambda: gpd_operator(LO, BASIS, 0.2, 1, 4), "xi must be at least 0 and below 1"),
        (lambda: gpd_operator(LO, BASIS, 0, 0, 4), "singular"),
        (lambda: gpd_operator(LO, BASIS, [0.1, 0.2], [0.1, 0.2, 0.3], 4), "broadcast"),
        (lambda: gpd_operator(LO, BASIS, 0.2, 0.1, 0.1), "beyond the reach"),
        (lambda: gpd_operator(Theory(nf=3), BASIS, 0.2, 0.1, 4).matrices("H", "c"), "no part 'c'"),
        (lambda: cff_operator(LO, BASIS, np.full(60_000, 0.1), 4), "at most 52083 at a time"),
        (lambda: cff_operator(LO, BASIS, 0, 4), "xi must be from"),
        (lambda: cff_operator(LO, BASIS, 0.1, 4).matrices("H", "g"), "no CFF of its own"),
        (lambda: cff_operator(LO, BASIS, 0.1, 4).matrices("H", "u-"), "no part 'u-'"),
        (lambda: cff_operator(LO, BASIS, 0.1, 4).apply("H", "u", {"H_u": 0}), "Unknown input"),
        (lambda: cff_operator(LO, BASIS, 0.1, 4).apply("H", "u", {"H_g": BASIS.beta}), "must end in"),
        (lambda: form_factor(LO, BASIS, "At20", "g", 4), "gluon has no"),
        (lambda: form_factor(LO, BASIS, "gA", "g", 4), "gluon has no"),
        (lambda: Theory("nlo"), "Did you mean 'NLO'"),
        (lambda: Theory(nf=5), "3 or 4"),
        (lambda: Basis(nodes=3), "nodes must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
