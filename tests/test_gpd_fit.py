"""Fits of GPDs: what holds for trained replicas, and that the rest of the package works on them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from helpers import card_of, mpiexec, rows, run, same_replicas
from killing import finished, leave_pieces, pieces
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import eval_gegenbauer
from test_slurm import finish, needs_slurm

import cffmpi
from cffmpi import qcd
from cffmpi.errors import InputError
from cffmpi.physics.constants import M
from cffmpi.problem import problem
from cffmpi.problem.fit import read_fit
from cffmpi.problem.neural_gpds import NeuralGpds
from cffmpi.problem.quantities import Quantities, Sites
from cffmpi.qcd.grids import panels

HERMES = {"data": [{"table": "hermes2009-ac"}, {"table": "hermes2009-alui"}]}
SMALL = {"model.kind": "gpd", "model.hidden": [8]}
PLAIN = SMALL | {"model.power_corrections": False}
CARD = tomli_w.dumps(HERMES | {"model": {"kind": "gpd", "hidden": [8]}})
CHARGES = {"H_u+": 4 / 9, "H_d+": 1 / 9, "H_s+": 1 / 9, "H_c+": 4 / 9}


@pytest.fixture(scope="module")
def plain():
    """Trained on HERMES, with the layers of the presets and without power corrections."""
    return cffmpi.train(HERMES, replicas=16, settings=PLAIN | {"model.hidden": [24, 24]})


def graded(xi):
    """A rule for 0 < x < 1 that resolves the cusp at ξ."""
    near = np.array([1, 0.4, 0.1, 1e-2, 1e-3])
    return panels(np.r_[xi * (1 - near), xi, xi + (1 - xi) * near[::-1]], 8)


def assert_integral(terms, expected):
    """To a thousandth of the integrand's size, in every replica."""
    assert (np.abs(terms.sum(axis=1) - np.ravel(expected)) < 1e-3 * np.abs(terms).sum(axis=1)).all()


def test_moments_are_polynomials_in_xi(plain):
    xi, t, Q2, (x, dx) = 0.3, -0.3, 12.0, graded(0.3)
    x, dx, z = np.r_[x, -x], np.r_[dx, dx], 2 * xi
    gpds = plain.gpds(x, xi, t, Q2, ["H_u", "E_d", "H_g", "Ht_u"])
    names = "F1_u A20_u C20_u A30_u A32_u A40_u A42_u C40_u B20_d C20_d A20_g D_g gA_u At20_u".split()  # noqa: SIM905
    m = plain.moments(names, t, Q2)
    assert_integral(gpds["H_u"] * dx, m["F1_u"])
    assert_integral(gpds["H_u"] * x * dx, m["A20_u"] + z**2 * m["C20_u"])
    assert_integral(gpds["H_u"] * x**2 * dx, m["A30_u"] + z**2 * m["A32_u"])
    assert_integral(gpds["H_u"] * x**3 * dx, m["A40_u"] + z**2 * m["A42_u"] + z**4 * m["C40_u"])
    assert_integral(gpds["E_d"] * x * dx, m["B20_d"] - z**2 * m["C20_d"])
    assert_integral(gpds["H_g"] * dx / 2, m["A20_g"] + xi**2 * m["D_g"])
    assert_integral(gpds["Ht_u"] * dx, m["gA_u"])
    assert_integral(gpds["Ht_u"] * x * dx, m["At20_u"])


def test_gegenbauer_moments_evolve_with_their_anomalous_dimensions(plain):
    xi, (x, dx), names = 0.4, graded(0.4), [*CHARGES, "H_g", "H_u-"]
    low, high = (plain.gpds(x, xi, -0.2, Q2, names) for Q2 in (4.0, 60.0))
    time = np.log(plain.alpha_s(4.0) / plain.alpha_s(60.0)) / (25 / 3)
    for j in range(1, 6):
        p, S = (j + 1) * (j + 2), sum(1 / np.arange(1, j + 2))
        gamma, quark = np.array([[4 / 3 * (4 * S - 3 - 2 / p)]]), eval_gegenbauer(j, 1.5, x / xi) * dx
        terms = [[each["H_u-"] * quark] for each in (low, high)]
        if j % 2:
            gg = 12 * (S - 1 / (j * (j + 1)) - 1 / ((j + 2) * (j + 3))) - 25 / 3
            gamma = np.array([[gamma[0, 0], -8 * (p + 2) / (p * (j + 3))], [-8 / 3 * (p + 2) / (j * p), gg]])
            gluon = eval_gegenbauer(j - 1, 2.5, x / xi) * 3 / (j * xi) * dx
            terms = [[sum(each[name] for name in CHARGES) * quark, each["H_g"] * gluon] for each in (low, high)]
        for after, expected in zip(terms[1], expm(-time * gamma) @ np.sum(terms[0], axis=2), strict=True):
            assert_integral(after, expected)


def test_sum_rules_hold_at_every_scale(plain):
    m = plain.moments(["F1_u", "F1_d", "A20_q", "A20_g", "J_q", "J_g", "GE"], 0.0, [1.0, 4.0, 500.0])
    found = m["F1_u"], m["F1_d"], m["A20_q"] + m["A20_g"], m["J_q"] + m["J_g"], m["GE"]
    for values, expected in zip(found, (2, 1, 1, 0.5, 1), strict=True):
        assert_allclose(values, expected, atol=1e-5)
    assert (np.ptp(m["A20_g"], axis=1) > 0.005).any()
    x = np.geomspace(1e-4, 0.7, 12)
    assert all((pdf > 0).all() for pdf in plain.gpds(x, 0, 0, 4.0, ["H_u", "H_d", "H_s", "H_g"]).values())


def test_the_imaginary_part_is_the_gpd_on_the_crossover_line(plain):
    xB = np.array([0.002, 0.1, 0.5])
    line = plain.gpds(xB / (2 - xB), xB / (2 - xB), -0.2, 7.0, list(CHARGES))
    expected = np.pi * sum(charge * line[name] for name, charge in CHARGES.items())
    assert_allclose(plain.cffs(xB, -0.2, 7.0)["ImH"], expected, rtol=1e-3)


def test_the_real_part_obeys_the_dispersion_relation(plain):
    xi, (x, dx) = 0.15, graded(0.15)
    logs, weights = panels(np.linspace(np.log(2e-6), np.log(0.05), 5), 8)
    kept = (x > 0.09) & (x < 0.999)
    middle, between = panels(np.array([0.05, 0.09]), 8)
    x, dx = np.r_[np.exp(logs), middle, x[kept]], np.r_[weights * np.exp(logs), between, dx[kept]]
    here, line = (plain.cffs(2 * each / (1 + each), -0.2, 7.0) for each in (np.array([xi]), x))
    terms = dx * ((line["ImH"] - here["ImH"]) / (xi - x) - line["ImH"] / (xi + x)) / np.pi
    assert_integral(terms, here["ReH"] + here["subtraction"] - here["ImH"] * np.log(xi / (1 - xi)) / np.pi)


def test_power_corrections_fade_at_large_scales():
    xB, t, Q2 = np.full(2, 0.2), np.full(2, -0.3), np.array([2.0, 2000.0])
    asked = Quantities.grid(Sites(xB, t, Q2, xB < 0), ["ImH", "ImH_0p"])
    whole, leading = (read_fit(HERMES, settings) for settings in (SMALL, PLAIN))
    anchors, prior = whole.anchors(np.arange(64)), leading.prior
    powers = anchors[:, len(whole.prior.spread) :][:, : len(prior.lowest)]
    corrected = whole.parametrisation.operator(asked).evaluator()(anchors)
    bare = leading.parametrisation.operator(asked).evaluator()(np.hstack([anchors[:, : len(prior.spread)], powers]))
    low, low_flip, high, high_flip = (corrected - bare).std(axis=0) / bare[:, [0, 0, 2, 2]].std(axis=0)
    assert min(low, low_flip) > 0.1
    assert high < 0.005
    assert high_flip < 0.1 * low_flip


def test_missing_orders_widen_the_cffs_by_the_effect_of_the_scale():
    fit = read_fit(HERMES, PLAIN | {"model.scale_variation": 2.0})
    evaluate = fit.parametrisation.operator(
        Quantities.grid(Sites(*np.array([[0.01], [-0.2], [4.0], [0]])), ["ImH"])
    ).evaluator()
    parameters = np.tile(fit.anchors(np.arange(1)), (2, 1))
    parameters[1, len(fit.prior.spread) - 4] += 1
    basis, xi = qcd.Basis(32, 2), 0.01 / 1.99
    low, high = qcd.cff_operator(qcd.Theory(), basis, xi, [4, 16]).apply("H", qcd.PROTON, qcd.gk.inputs(basis, -0.2))
    assert np.diff(evaluate(parameters)[:, 0]) == pytest.approx((high - low).imag, rel=0.01)


def test_rows_of_gpds_and_moments_are_fitted():
    table = pd.concat(
        [
            rows(observable=["H_u", "H_d"], x=0.3, xi=0.0, t=0.0, Q2=10.0, value=[1.9, 0.7], stat=0.01),
            rows(observable=["A20_g", "B20_u-d", "D_q"], t=-0.2, Q2=4.0, value=[0.3, 0.2, -1.0], stat=0.005),
            rows(observable=["GM", "F2"], target=["p", "n"], t=-0.3, value=[1.35, -0.95], stat=0.005),
        ]
    ).fillna({"target": "p"})
    ensemble = cffmpi.train(card_of(table), "fit.h5", replicas=16, settings=SMALL)
    assert_allclose(ensemble.predict("table.csv").mean(axis=0), table["value"], atol=0.015)
    m = {
        name: values.mean() for name, values in ensemble.moments(["F1", "F2", "F2_u", "F2_d", "GE"], -0.3, 4.0).items()
    }
    assert (2 * m["F2_d"] - m["F2_u"]) / 3 == pytest.approx(-0.95, abs=0.01)
    assert m["GE"] == pytest.approx(m["F1"] - 0.3 / (4 * M**2) * m["F2"], abs=1e-5)
    assert "from GPDs at LO" in repr(cffmpi.load("fit.h5"))


def test_a_replica_is_judged_on_the_fine_grid_and_vetoed_if_it_exploits_the_coarse_one(monkeypatch):
    """A grid that the pilots would refuse, and one replica whose anchors are too rough for it."""
    monkeypatch.setattr(NeuralGpds, "accuracies", (0.1,))
    monkeypatch.setattr(problem, "GRID_ERROR", np.inf)
    anchors = problem.FitSetup.anchors

    def with_a_rough_one(fit, ids):
        drawn = anchors(fit, ids)
        drawn[ids == 20, :24] *= 40  # the first layer of H
        drawn[ids == 20, 24 : 24 + 8 * 19] *= 20
        return drawn

    monkeypatch.setattr(problem.FitSetup, "anchors", with_a_rough_one)
    ensemble = cffmpi.train(HERMES, replicas=32, settings=SMALL, threads=1)
    coarse = problem.Problem(ensemble.fit)
    parameters = np.hstack([ensemble.column("weights"), ensemble.column("powers")])
    seen = coarse.rows.values(ensemble.fit.parametrisation.operator(coarse.rows.asked, 0.1).evaluator()(parameters))
    assert ensemble.chi2[20] > 2 * ensemble.fit.data.score(seen * ensemble.fit.data.errors).chi2[20]
    assert not ensemble.kept[20]


def test_replicas_are_the_same_under_mpi_when_extended_and_with_any_blas_threads():
    Path("card.toml").write_text(CARD)
    threads = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    run("train", "card.toml", "-o", "fit.h5", "--replicas", 40, launcher=mpiexec(2), env=threads)
    extended = cffmpi.train(HERMES, "fit.h5", replicas=64, settings=SMALL)
    assert same_replicas(extended, cffmpi.train(HERMES, replicas=64, settings=SMALL, threads=1))


def test_a_killed_fit_resumes_with_the_same_bits_and_gets_its_report(caplog):
    leave_pieces(1, "train", HERMES, "fit.h5", 160, settings=SMALL)
    saved = finished(*pieces("fit.h5"))
    assert 0 < len(saved) < 160
    caplog.set_level("INFO", "cffmpi")
    resumed = cffmpi.train(HERMES, "fit.h5", 160, settings=SMALL)
    assert f"Carrying on from {len(saved)} of 160" in caplog.text
    assert same_replicas(resumed, cffmpi.train(HERMES, replicas=160, settings=SMALL))
    run("report", "fit.h5")
    page = Path("fit.html").read_text("utf-8")
    assert all(words in page for words in ("from GPDs at LO", "The transverse plane", "J_g"))


@needs_slurm
def test_a_fit_of_gpds_is_submitted_like_any_other():
    Path("card.toml").write_text(CARD)
    finish(*run("submit", "card.toml", "-o", "fit.h5", "--replicas", 32, "--nodes", 2).stdout.split())
    assert same_replicas(cffmpi.load("fit.h5"), cffmpi.train("card.toml", replicas=32))


def test_the_studies_work_on_gpds(plain):
    result = cffmpi.closure(HERMES, "gk16-shadow", 2, replicas=16, settings=SMALL)
    assert {"H_u", "E_d", "J_q"} <= set(result["gpds"])
    assert result["gpds"]["H_u"]["coverage_2sigma"]["value"] > 0.8
    ranking = cffmpi.scan(HERMES, {"model.profile_terms": [1]}, folds=2, replicas=16, settings=SMALL)["ranking"]
    assert all(entry["validation_chi2_per_point"] < 3 for entry in ranking)
    assert cffmpi.compare([plain, "gk16"]).distances
    planned = rows(
        observable=["ALU", "AUL"], beam_energy=10.6, beam_charge=-1, xB=0.3, Q2=3.0, t=-0.3, harmonic="sin1", stat=1e-3
    )
    found = pd.DataFrame(cffmpi.impact(HERMES, planned, settings=SMALL | {"training.replicas": 32}))
    assert found["ratio"].min() < 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.order": "NLO"}, '`order` means nothing for kind = "cff"'),
        (SMALL | {"model.dispersion": True}, '`dispersion` means nothing for kind = "gpd"'),
        (SMALL | {"model.order": "NNLO"}, "'LO' or 'NLO'"),
        (SMALL | {"model.order": "NLO", "model.scale_factor": 0.25}, "line .* beyond the reach of evolution"),
    ],
)
def test_bad_cards(settings, message):
    with pytest.raises(InputError, match=message):
        read_fit(HERMES, settings)


@pytest.mark.parametrize(
    ("columns", "model", "message"),
    [
        ({"observable": "A20_u", "t": -0.1, "Q2": 4.0}, {}, 'needs `model.kind = "gpd"`'),
        ({"observable": "A20_c", "t": -0.1, "Q2": 4.0}, {"kind": "gpd", "nf": 3}, "needs `model.nf = 4`"),
        ({"observable": "A20_u", "t": -0.1, "Q2": 0.1}, {"kind": "gpd"}, "beyond the reach"),
        ({"observable": "ImH", "xB": 0.2, "t": -2.0, "Q2": 1.5}, {"kind": "gpd"}, "−t is below Q2"),
    ],
)
def test_bad_rows(columns, model, message):
    with pytest.raises(InputError, match=message):
        read_fit(card_of(rows(**columns, value=1.0, stat=0.1), model=model))


@pytest.mark.parametrize(
    ("point", "message"),
    [((1.2, 0.1, 0, 4), "from −1 to 1"), ((0.2, 1.0, 0, 4), "below 1"), ((0.2, 0.1, 0, 0.1), "beyond the reach")],
)
def test_bad_points(plain, point, message):
    with pytest.raises(InputError, match=message):
        plain.gpds(*point)
