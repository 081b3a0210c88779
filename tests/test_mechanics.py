import re

import numpy as np
import pandas as pd
import pytest
from helpers import card_of, import_gepard, printed_table, refusal, rows, run
from hypothesis import given
from hypothesis import strategies as st

import cffmpi
from cffmpi import InputError, open_source
from cffmpi.qcd.grids import panels

HBAR_C, M = 0.19732689, 0.9382720
DISPERSIVE = {"model.dispersion": True, "model.cffs": ["ReH", "ImH"]}
RADII, WEIGHTS = panels(np.r_[0.001, np.geomspace(0.05, 20, 40)], 8)


@pytest.fixture(scope="module")
def dispersive():
    return cffmpi.train("hermes", replicas=16, settings=DISPERSIVE)


def multipole_model(D, mass, power):
    return cffmpi.Model(lambda xB, t, Q2: {"subtraction": D / -0.72 * (1 - t / mass**2) ** -power})


@given(st.floats(0.5, 1.5), st.booleans())
def test_a_tripole_gives_its_closed_form(mass, multipole):
    # Its transform is D m³ (1 + m r) exp(−m r)/32π.
    r = np.array([0.02, 0.3, 0.7, 1.5])
    found = multipole_model(-2.0, mass, 3).mechanics(t=0, r=r, mass=mass, multipole=multipole)
    y = mass * r / HBAR_C
    size = -2.0 * mass**5 * np.exp(-y) / (np.pi * M * HBAR_C**3)
    assert found["pressure_q"][0] == pytest.approx(size * (y - 3) / 192, rel=1e-5, abs=1e-8)
    assert found["shear_q"][0] == pytest.approx(-size * y / 128, rel=1e-5, abs=1e-8)
    assert (found["D_q"], found["d1_q"]) == pytest.approx((-2.0, -2.5))


def test_a_dipole_is_not_spoilt_by_being_continued_as_a_tripole():
    r = np.array([0.3, 0.5, 1.0])
    y = r / HBAR_C
    exact = -1.0 * (1 - 2 / y) * np.exp(-y) / (48 * np.pi * M * HBAR_C**3)
    assert multipole_model(-1.0, 1.0, 2).mechanics(r=r)["pressure_q"][0] == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize("multipole", [False, True])
def test_every_replica_obeys_von_laue_and_gives_back_its_d_term(dispersive, multipole):
    found = dispersive.mechanics(t=0, r=RADII, multipole=multipole)
    pressure, shear, D = found["pressure_q"], found["shear_q"], found["D_q"][:, 0]
    assert (np.abs(pressure @ (WEIGHTS * RADII**2)) < 1e-4 * np.abs(pressure) @ (WEIGHTS * RADII**2)).all()
    measure = 4 * np.pi * M * WEIGHTS * RADII**4 / HBAR_C**2
    assert pressure @ measure == pytest.approx(D, rel=2e-3, abs=2e-3)
    assert -4 / 15 * shear @ measure == pytest.approx(D, rel=2e-3, abs=2e-3)


def test_the_d_term_follows_from_the_subtraction_constant(dispersive):
    C = dispersive.cffs(0.1, [-0.1, -0.3], 3.0)["subtraction"]
    assert dispersive.mechanics(t=[-0.1, -0.3], Q2=3.0)["D_q"] == pytest.approx(-0.72 * C)
    flavoured = cffmpi.train("hermes", replicas=8, settings=DISPERSIVE | {"model.flavours": True}).mechanics(t=-0.2)
    assert -4 * (4 * flavoured["d1_u"] + flavoured["d1_d"]) / 9 == pytest.approx(flavoured["subtraction"], abs=1e-9)


def test_a_band_is_the_priors_where_no_datum_sees_the_d_term():
    data = [{"table": "hermes2009-alui"}]  # which is of imaginary parts
    blind = cffmpi.train({"data": data}, replicas=24, settings=DISPERSIVE).mechanics(t=-0.2)
    assert blind.estimates["D_q"].prior_ratio == pytest.approx(1, abs=0.25)
    assert "mostly prior" in str(blind)


def test_the_d_term_at_t_0_is_an_extrapolation(dispersive):
    found = dispersive.mechanics(t=[0, -0.2]).estimates
    assert [found[name].extrapolated.tolist() for name in ("D_q", "d1_q", "subtraction")] == [[True, False]] * 3


@pytest.mark.parametrize(("values", "low", "high"), [([1.942, 0.948, 0.533], 0, 2), ([1.0, 1.5, 2.0], 10, 100)])
def test_the_notes_say_whether_a_multipole_fits(values, low, high):
    table = rows(observable="subtraction", t=[-0.1, -0.3, -0.5], Q2=2.5, value=values, stat=0.05)
    notes = cffmpi.train(card_of(table), replicas=16, settings=DISPERSIVE).mechanics(multipole=True).notes
    assert low <= float(re.search(r"up to (\S+)σ", " ".join(notes))[1]) < high


def test_the_command_prints_only_the_curves_that_were_asked_for():
    lines = run("mechanics", "km09b", "--r", "0.5").stdout.rpartition("\n\n")[2].splitlines()
    assert [line.partition(",")[0] for line in lines] == ["quantity", "pressure_q", "shear_q"]


def test_km15_has_its_published_subtraction_constant():
    import_gepard()
    found = open_source("gepard:KM15").mechanics(t=[0, -0.3])
    assert found["subtraction"][0] == pytest.approx([2.768, 2.768 / (1 + 0.3 / 1.204**2) ** 2], rel=1e-3)


def test_the_densities_of_gk16_are_its_gaussians():
    # At fixed x the valence GPDs go as exp(−0.9 t ln x).
    gk, x, b = open_source("gk16"), 0.1, np.array([0.05, 0.4, 0.9])
    found, forward = gk.densities(x, b, partons=["u-"]), gk.gpds(x, 0, 0, 4, ["H_u-", "E_u-"])
    square = -4 * 0.9 * np.log(x) * HBAR_C**2
    gaussian = np.exp(-(b**2) / square) / (np.pi * square)
    assert found["b2_u-"] == pytest.approx(square, rel=1e-5)
    assert found["density_u-"] == pytest.approx(forward["H_u-"] * gaussian, rel=1e-3)
    assert found["distortion_u-"] == pytest.approx(forward["E_u-"] * gaussian * b * HBAR_C / (M * square), rel=1e-3)


def test_the_angular_momenta_of_gk16_add_up():
    found = open_source("gk16").mechanics(t=0)
    assert found["J_total"] == pytest.approx(0.5, abs=0.01)
    assert found["J_q"] == pytest.approx(found["J_u"] + found["J_d"] + found["J_s"])


def test_the_commands(dispersive):
    cffmpi.save(dispersive, "fit.h5")
    printed = run("mechanics", "fit.h5", "--multipole", "-o", "curves.csv", "--figure", "curves.png").stdout
    assert all(words in printed for words in ("D_q = −0.72 C", "Kumerički", "Dutrieux", "Lattice", "width/prior's"))
    pressure = pd.read_csv("curves.csv", comment="#").query("quantity == 'pressure_q'")
    expected = dispersive.mechanics(r=pressure.r, multipole=True)["pressure_q"].mean(0)
    assert pressure["mean"].to_numpy() == pytest.approx(expected, rel=1e-6)
    assert pressure.extrapolated.iloc[0]
    assert not pressure.extrapolated.all()
    table = printed_table("gpds", "gk16", "--x", "0.2,0.7", "--xi", "0.2", "--t=-0.1", "--Q2", "4", "--gpd", "H_g")
    assert table["mean"].tolist() == pytest.approx([0.58093562, 0.014884464], rel=1e-5)  # from PARTONS
    assert "Did you mean 'J_u'" in refusal("gpds", "gk16", "--t", "0", "--Q2", "4", "--gpd", "Ju")
    assert "need both x and xi" in refusal("gpds", "gk16", "--x", "0.2", "--t", "0", "--Q2", "4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cffmpi.Model(lambda xB, t, Q2: {"ImH": 1.0}).mechanics(), "model.dispersion = true"),
        (lambda: open_source("km09b").mechanics(r=[0.5, 0]), "r must be from 0.001 to 20 fm, not 0"),
        (lambda: open_source("km09b").mechanics(t=0.1), "t must be zero or negative"),
        (lambda: open_source("km09b").mechanics(Q2=[2, 4]), "one value of Q2"),
        (lambda: open_source("km09b").mechanics(power=1), "power must be from 2 to 8"),
        (lambda: open_source("km09b").densities(), "has CFFs but no GPDs"),
        (lambda: open_source("gk16").densities(x=-0.1), "x between 0 and 1"),
        (lambda: open_source("gk16").densities(partons=["up"]), "no parton 'up'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
