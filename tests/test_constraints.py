import numpy as np
import pytest
import reference
from helpers import EXAMPLES, card_of, rows
from scipy.integrate import quad

import cffmpi
from cffmpi.physics.dispersion import pion_pole
from cffmpi.problem.problem import GRID_ERROR, GRID_KEY, PILOTS, Problem
from cffmpi.problem.quantities import Quantities, Sites


@pytest.fixture(scope="module")
def dispersive():
    return cffmpi.train(EXAMPLES / "world-dispersive.toml", replicas=32)


def principal_value(imaginary, xi, axial):
    def numerator(x):
        return -2 * (xi if axial else x) / (x + xi) * imaginary(2 * x / (1 + x)) / np.pi

    low, high = xi / 2, (1 + xi) / 2
    tail = quad(lambda s: numerator(np.exp(s)) * np.exp(s) / (np.exp(s) - xi), -60, np.log(low), epsabs=1e-5, limit=200)
    middle = quad(numerator, low, high, weight="cauchy", wvar=xi, epsabs=1e-5)
    return tail[0] + middle[0] + quad(lambda x: numerator(x) / (x - xi), high, 1, epsabs=1e-5)[0]


@pytest.mark.parametrize(
    ("xB", "t", "Q2"), [(0.1, -0.14, 2.7), (0.36, -0.28, 2.0), (0.004, -0.05, 4.0), (0.7, -1.1, 8.0)]
)
def test_real_parts_of_trained_replicas_agree_with_quad(dispersive, xB, t, Q2):
    cffs = dispersive.cffs(xB, t, Q2)
    parameters = np.hstack([dispersive.column("weights"), dispersive.column("powers")])[dispersive.kept]
    for replica, own in enumerate(parameters):

        def output(name, x, own=own):
            return reference.network_outputs(dispersive.fit.parametrisation, own, *np.array([[x], [t], [Q2]]))[
                "", name
            ][0]

        for name, sign in (("H", -1), ("E", 1), ("Ht", 0))[: 3 if replica < 4 else 1]:
            integral = principal_value(lambda x, name=name: output(f"Im{name}", x), xB / (2 - xB), name == "Ht")
            expected, found = integral + sign * output("subtraction", xB), cffs[f"Re{name}"]
            assert abs(found[replica, 0] - expected) < 0.01 * found.std()


def test_the_training_grid_holds_for_replicas_that_did_not_choose_it(dispersive):
    problem, parametrisation = Problem(dispersive.fit), dispersive.fit.parametrisation
    operator = parametrisation.operator(problem.rows.asked, problem.pilots.accuracy)
    parameters = np.hstack([dispersive.column("weights"), dispersive.column("powers")])[PILOTS:]
    moved = problem.rows.values(operator.evaluator()(parameters)) - problem.rows.values(problem.exact(parameters))
    assert 0 < np.sqrt(np.mean(moved**2)) < 1.5 * GRID_ERROR
    assert len(operator.networks[0].inputs) < 4 * len(dispersive.data_sites.t)  # so an epoch costs under 4 free ones
    assert dispersive.identity[GRID_KEY] == f"of accuracy {problem.pilots.accuracy:g}"


def test_a_few_lines_give_the_integrals_of_all(dispersive):
    parametrisation = dispersive.fit.parametrisation
    xB, t, Q2 = np.random.default_rng(3).uniform([0.05, -0.5, 1.5], [0.3, -0.15, 4], (150, 3)).T
    asked = Quantities.grid(Sites(xB, t, Q2, np.zeros(150, bool)), ["ReH", "ReE", "ReHt"])
    parameters = np.hstack([dispersive.column("weights"), dispersive.column("powers")])[:8]
    few, whole = (parametrisation.operator(asked, accuracy) for accuracy in (1e-4, 0.0))
    expected = whole.evaluator()(parameters)
    moved = (few.evaluator()(parameters) - expected) / expected.std(axis=0)
    assert np.sqrt(np.mean(moved**2)) < 0.005
    assert len(few.networks[0].inputs) < 0.2 * len(parametrisation.operator(asked, 1e-5).networks[0].inputs)


@pytest.mark.parametrize(("error", "size", "failure"), [(1e-5, 1, "Even the finest grid"), (1, 1e6, "non-finite")])
def test_no_grid_is_taken_that_is_not_known_to_do(error, size, failure):
    table = rows(observable="ReH", xB=[0.1, 0.2, 0.3], t=-0.2, Q2=2.0, value=0.0, stat=error)
    table["t"] = -0.2 if size == 1 else -3.0
    card = card_of(table, model={"cffs": ["ImH"], "dispersion": True}, training={"max_epochs": 60})
    card["model"] |= {"amplitude": size, "t_slope": -20} if size > 1 else {}
    with pytest.raises(cffmpi.CffmpiError, match=failure):
        cffmpi.train(card, replicas=4)


def test_the_subtraction_constant_ignores_xB(dispersive):
    cffs = dispersive.cffs([0.01, 0.3, 1 - 1e-14], -0.3, 2.0)
    assert not np.ptp(cffs["subtraction"], axis=1).any()
    assert np.abs(cffs["ImH"][:, 2]).max() < 1e-2
    assert np.array_equal(cffs["crossover"], cffs["ImH"] / np.pi)


def test_outside_input_constrains_the_subtraction_constant():
    lattice = card_of(rows(observable="subtraction", t=[-0.1, -0.3], value=[3.0, 2.5], stat=0.05))
    card = {
        "data": [{"table": "hermes2009-alui"}, {"table": "hermes2009-ac"}, *lattice["data"]],
        "model": {"dispersion": True},
    }
    values = cffmpi.train(card, replicas=200).cffs(0.1, [-0.1, -0.3])["subtraction"]
    assert values.mean(axis=0) == pytest.approx([3.0, 2.5], abs=0.03)
    assert values.std(axis=0) == pytest.approx(0.05, rel=0.2)
    with pytest.raises(cffmpi.InputError, match="constrains subtraction"):
        cffmpi.train(card | {"model": {}})


def test_powers_are_fixed_or_drawn():
    changes = {"model.endpoint_power": 2, "model.small_x_power": {"ImH": [0.5, 0.7]}, "training.fit_powers": False}
    changes["model.cffs"] = ["ReH", "ImH"]
    a, _, p, _ = (
        cffmpi.train("hermes", replicas=64, settings=changes).column("powers").reshape(64, 4, 2).transpose(1, 2, 0)
    )
    assert (p == 2).all()
    assert 0.5 < a[1].min() < 0.53 < 0.67 < a[1].max() < 0.7
    assert a[0].max() > 0.9


def test_flavours_are_separated_by_proton_and_neutron():
    u, d = 9.0, -4.5
    table = rows(
        observable="ImH", target=["p", "n"], xB=0.2, t=-0.2, value=[(4 * u + d) / 9, (u + 4 * d) / 9], stat=0.01
    )
    ensemble = cffmpi.train(card_of(table, model={"cffs": ["ImH"], "flavours": True, "pion_pole": True}), replicas=64)
    proton, neutron = ensemble.cffs(0.2, -0.2), ensemble.cffs(0.2, -0.2, target="n")
    assert (proton["ImH_u"].mean(), proton["ImH_d"].mean()) == pytest.approx((u, d), abs=0.03)
    assert np.allclose(neutron["ImH"], (proton["ImH_u"] + 4 * proton["ImH_d"]) / 9)
    assert np.allclose(
        [proton["ReEt"], -neutron["ReEt"], (4 * proton["ReEt_u"] + proton["ReEt_d"]) / 9], pion_pole(0.2, -0.2)
    )


def local_card(observables, cffs):
    where = {"beam_energy": 10.6, "beam_charge": -1, "Q2": 2.5, "t": -0.25, "harmonic": "sin1", "ImH": 4.0, "ImHt": 1.5}
    table = rows(observable=observables * 2, xB=np.repeat([0.2, 0.3], len(observables)), **where)
    values = cffmpi.predict_columns(table)
    return (
        card_of(table.assign(value=values, stat=0.02 * np.abs(values)), model={"cffs": cffs}),
        table,
        0.02 * np.abs(values),
    )


def test_local_fit_gives_propagated_errors():
    card, table, errors = local_card(["XLU", "XUL"], ["ImH", "ImHt"])
    found = cffmpi.local(card).columns()
    slopes = np.array([cffmpi.predict_columns(table.assign(ImH=h, ImHt=1 - h))[:2] for h in (1, 0)]) / errors[:2]
    covariance = np.linalg.inv(slopes @ slopes.T)
    assert found["determined"].all()
    assert found["mean"] == pytest.approx([4, 1.5, 4, 1.5], abs=0.02)
    assert found["std"][:2] == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.08)
    assert found["correlation_ImH"][1] == pytest.approx(
        covariance[0, 1] / np.sqrt(np.diag(covariance)).prod(), abs=0.08
    )


def test_local_fit_of_a_single_cff_gives_its_propagated_error():
    card, table, errors = local_card(["XLU"], ["ImH"])
    found, slope = cffmpi.local(card).columns(), cffmpi.predict_columns(table.assign(ImH=1, ImHt=0))[0]
    assert found["std"][0] == pytest.approx(errors[0] / abs(slope), rel=0.08)


def test_local_replicas_do_not_depend_on_threads_or_on_their_number():
    few, many = (cffmpi.local("hermes", threads=t, settings={"training.replicas": n}) for t, n in ((1, 21), (3, 70)))
    assert np.array_equal(few.twins, many.twins[:21])


def test_local_fit_names_what_is_free_and_gives_it_no_error():
    card, table, _ = local_card(["XLU"], ["ImH", "ImHt"])
    found = cffmpi.local(card).columns()
    ratio = np.divide(*(cffmpi.predict_columns(table.assign(ImH=h, ImHt=1 - h))[0] for h in (0, 1)))
    assert not found["determined"].any()
    assert np.isnan(found["std"]).all()
    assert found["free"][0] == f"ImHt - {ratio:.2f} ImH"
    assert found["measured"][0].startswith(f"ImH + {ratio:.2f} ImHt = ")
