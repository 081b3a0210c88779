import numpy as np
import pytest
import reference
from helpers import EIGHT, card_of, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import cffmpi
from cffmpi.kernels import objective
from cffmpi.problem.fit import FitSetup, read_data, read_fit
from cffmpi.problem.local_cffs import LocalCffs
from cffmpi.problem.minimiser import Minimiser
from cffmpi.problem.problem import Problem
from cffmpi.problem.quantities import Quantities, Sites
from cffmpi.studies.local import LocalJob

shapes = st.fixed_dictionaries(
    {
        "model.hidden": st.lists(st.integers(1, 19), max_size=3),
        "model.cffs": st.lists(st.sampled_from(EIGHT), min_size=1, unique=True),
        "model.inputs": st.lists(st.sampled_from(["xB", "t", "Q2"]), min_size=1, unique=True),
        "model.scaling": st.sampled_from(["standard", "none"]),
    }
)


def minimiser(problem, accuracy=0.0):
    operator = problem.fit.parametrisation.operator(problem.rows.asked, accuracy)
    return Minimiser(problem.fit, operator, problem.training_rows, problem.dtype)


def plain_predictions(problem, parameters):
    asked = problem.rows.asked
    outputs = reference.network_outputs(problem.fit.parametrisation, parameters, *asked.at[:3])
    values = np.array([outputs["", name] for name in asked.names])[asked.which, np.arange(asked.size)]
    return problem.rows.values(values[None])[0] * problem.fit.data.errors


@given(shapes, st.integers(1, 70), st.integers(1, 20))
def test_networks_of_any_shape(shape, points, count):
    fit, draw = read_fit("hermes", shape), np.random.default_rng(points).uniform
    sites = Sites(draw(0.01, 0.6, points), draw(-1, 0, points), draw(1, 9, points), np.zeros(points, bool))
    parameters = fit.anchors(np.arange(count)).astype(np.float32)
    found = (
        fit.parametrisation.operator(Quantities.grid(sites, shape["model.cffs"]))
        .evaluator()(parameters)[-1]
        .reshape(points, -1)
    )
    expected = reference.network_outputs(fit.parametrisation, parameters[-1], *sites[:3])
    assert np.allclose(found.T, list(expected.values()), rtol=1e-8, atol=1e-7)


def check_gradient(problem, predictions=plain_predictions, tolerance=1e-6, accuracy=0.0):
    """Against a loss in plain NumPy, whose normalisation errors are frozen at another point."""
    fit, first, own = problem.fit, np.arange(1), minimiser(problem, accuracy)
    replicas, targets, trains = (
        problem.replicas(first),
        fit.pseudo_data(first)[0],
        fit.roles(first)[0] == objective.TRAINING,
    )
    point, frozen = (own.free(own.starts(replicas.anchors, anew))[0] for anew in (True, False))
    replicas, stiffness = replicas._replace(anchors=own.free(replicas.anchors)), own.objective.stiffness
    anchors, point = replicas.anchors[0], point + 0.1 * (np.arange(len(point)) >= len(fit.prior.mean))

    def predicted(parameters):
        return predictions(problem, own.bounded(parameters[None].copy())[0])

    inverse = np.linalg.inv(reference.covariance(fit.data, predicted(frozen))[np.ix_(trains, trains)])

    def loss(parameters):
        residuals = (predicted(parameters) - targets)[trains]
        return residuals @ inverse @ residuals + stiffness @ (parameters - anchors)[: len(stiffness)] ** 2

    (value,), (gradient,) = objective.loss_and_gradient(own.objective, replicas, point[None], frozen[None])
    expected = reference.finite_differences(loss, point)
    assert value == pytest.approx(loss(point), rel=tolerance)
    assert np.abs(gradient - expected).max() < tolerance * np.abs(expected).max()


@settings(max_examples=12)
@given(shapes)
def test_gradient_for_any_shape(shape):
    shape["model.cffs"] = sorted({"ImH", *shape["model.cffs"]})  # without it, Ẽ would not show in these data
    check_gradient(Problem(read_fit("hermes", shape), np.float64))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 2e-4)])
@pytest.mark.parametrize("validation", [0, 0.4])
def test_gradient_with_every_kind_of_row_and_error(dtype, tolerance, validation):
    where = {
        "beam_energy": 10.6,
        "beam_charge": -1,
        "xB": [0.2, 0.2, 0.3, 0.3],
        "Q2": 2.5,
        "t": [-0.2, -0.2, -0.3, -0.4],
    }
    tables = [
        rows(
            observable=["XUU", "XLU", "ALL", "AUT"],
            spin_harmonic="sin",
            phi=70.0,
            value=[0.2, 0.01, 0.4, 0.1],
            stat=0.02,
            tilt=0.01,
            **where,
        ),
        rows(
            observable=["XUUw", "AC", "ImH", "sigma"],
            harmonic=["cos1", "cos1", "", ""],
            t_limit=1.0,
            value=[0.02, 0.1, 4, 2],
            **where,
        ),
    ]
    sizes = np.array([0.01, 0.03, 0.5, 0.4])
    np.savetxt("covariance.txt", np.outer(sizes, sizes) * (0.3 + 0.7 * np.eye(4)))
    first = card_of(
        tables[0], "a.csv", entry={"normalization": {"luminosity": 0.1, "own": 0.05}, "systematics": ["tilt"]}
    )
    second = card_of(tables[1], "b.csv", entry={"normalization": {"luminosity": 0.2}, "covariance": "covariance.txt"})
    card = {"data": first["data"] + second["data"], "model": {"cffs": [*EIGHT, "ImH_0p", "ReHt_mp"], "hidden": [3]}}
    check_gradient(Problem(read_fit(card, {"training.validation": validation}), dtype), tolerance=tolerance)


def angular_card(angles, seed):
    """Two data sets of cross sections at several sites, in no order, with shared errors; and a few asymmetries."""
    draw = np.random.default_rng(seed)
    site = draw.permutation(np.arange(len(angles)).repeat(angles))
    where = {"beam_energy": 10.6, "beam_charge": -1, "xB": 0.2 + 0.003 * site, "Q2": 2.5, "t": -0.2 - 0.004 * site}
    cards = []
    for name, observables in (("a.csv", ["XUU", "XUU", "XLU", "ALU"]), ("b.csv", ["XUU"])):
        phi, value, tilt = draw.uniform([5, 0.05, -0.01], [355, 0.1, 0.01], (len(site), 3)).T
        table = rows(
            observable=draw.choice(observables, len(site)), phi=phi, value=value, stat=0.02, tilt=tilt, **where
        )
        cards.append(card_of(table, name, entry={"normalization": {"luminosity": 0.1}, "systematics": ["tilt"]}))
    return {"data": cards[0]["data"] + cards[1]["data"], "model": {"cffs": EIGHT, "hidden": [2]}}


@settings(max_examples=6)
@given(st.lists(st.integers(1, 30), max_size=4), st.integers(0, 1000))
def test_fewer_training_rows_give_the_same_loss_and_gradient(angles, seed):
    problem = Problem(read_fit(angular_card([24, *angles], seed)), np.float64)
    assert problem.replicas(np.arange(1)).targets.size < len(problem.fit.data.values)
    check_gradient(problem)


def test_fewer_training_rows_do_not_depend_on_the_other_replicas():
    problem = Problem(read_fit(angular_card([24] * 20, 1)))
    together = problem.replicas(np.arange(9)).targets
    assert np.array_equal(together, [problem.replicas(np.array([k])).targets[0] for k in range(9)])


def test_gradient_over_several_tiles_of_nodes():
    problem = Problem(read_fit(angular_card([1] * 61, 2), {"model.hidden": [41, 2]}), np.float64)
    assert minimiser(problem).objective.plan.steps["nodes"].max() < 30
    check_gradient(problem)


def test_without_early_stopping_the_best_of_the_last_tenth_is_kept():
    problem = Problem(read_fit("hermes", {"training.max_epochs": 50, "training.anchor": 0, "training.tolerance": 0}))
    trained = problem.train(problem.replicas(np.arange(20)), curves=20)
    assert np.array_equal(trained.history[:, 0], 44 + trained.curves[:, 44:, 0].argmin(axis=1))


@pytest.mark.parametrize("accuracy", [1e-2, 1e-4, 1e-5])
def test_gradient_through_dispersion_integrals_and_flavours(accuracy):
    model = {"dispersion": True, "flavours": True, "hidden": [2], "cffs": ["ImH", "ImE", "ImHt"], "inputs": ["xB", "t"]}
    problem = Problem(read_fit("hermes", {"model": model, "training.fit_powers": True}), np.float64)
    operator = problem.fit.parametrisation.operator(problem.rows.asked, accuracy)
    assert bool(operator.product.factors[0].blocks) == (accuracy > 1e-5)

    def predictions(_, parameters):
        values = reference.product(operator.product, reference.outputs(operator.networks, parameters))
        return problem.rows.values(values[None])[0] * problem.fit.data.errors

    check_gradient(problem, predictions, accuracy=accuracy)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_gradient_under_any_pattern_of_shared_errors(seed, validation):
    draw, data = np.random.default_rng(seed), []
    for i in range(draw.integers(1, 6)):
        count, columns = draw.integers(2, 7), draw.permutation(list("abcdefgh"))[: draw.integers(0, 5)].tolist()
        shifts = {name: draw.normal(0, 0.5, count) for name in columns}
        table = rows(observable="ImH", xB=draw.uniform(0.1, 0.4, count), t=-0.2, Q2=2.0, value=5.0, stat=0.3, **shifts)
        entry = {"systematics": columns, "normalization": dict.fromkeys(draw.choice(list("uvwx"), 2).tolist(), 0.1)}
        if draw.random() < 0.3:
            root = draw.normal(0, 0.2, (count, count + 2))
            np.savetxt(f"{i}.txt", root @ root.T + 0.02 * np.eye(count))
            table, entry["covariance"] = table.drop(columns="stat"), f"{i}.txt"
        data += card_of(table, f"{i}.csv", entry=entry)["data"]
    card = {"data": data, "model": {"cffs": ["ImH"], "hidden": [2]}, "training": {"validation": validation}}
    problem = Problem(read_fit(card), np.float64)
    check_gradient(problem)
    data, prediction = problem.fit.data, draw.normal(5, 1, len(problem.fit.data.values))
    residuals, score = prediction - data.values, data.score(prediction[None])
    weighted = np.linalg.solve(reference.covariance(data, prediction), residuals)
    assert score.chi2[0] == pytest.approx(residuals @ weighted)
    assert score.shifts[0] == pytest.approx(
        [-shift @ weighted for shift in reference.shifts(data, prediction)], abs=1e-8
    )


def test_rows_held_out_of_a_covariance_matrix_do_not_reach_the_weights():
    table = rows(observable="ImH", xB=np.linspace(0.1, 0.4, 10), t=-0.2, Q2=2.0, value=5.0)
    np.savetxt("matrix.txt", 0.1 * 0.8 ** np.abs(np.subtract.outer(np.arange(10), np.arange(10))))
    card = card_of(table, entry={"covariance": "matrix.txt"}, model={"cffs": ["ImH"]}, training={"max_epochs": 99})
    problem, ids = Problem(read_fit(card), ignores_rows=True), np.arange(3)
    found = []
    for change in (0, 50):
        replicas = problem.replicas(ids, problem.fit.pseudo_data(ids) + change * (np.arange(10) == 4))
        replicas.roles[:, 4] = objective.IGNORED
        found.append(problem.train(replicas).parameters)
    assert np.array_equal(*found)


def test_training_follows_plain_rprop_and_keeps_the_best_epoch():
    problem = Problem(
        read_fit("paper2011", {"training.max_epochs": 40, "training.patience": 5, "model.hidden": [3]}), np.float64
    )
    ids = np.arange(11)  # more than there are lanes, so that the last enters a used one
    trained, fit = problem.train(problem.replicas(ids), curves=11), problem.fit
    targets, training = fit.pseudo_data(ids)[-1], fit.roles(ids)[-1] == objective.TRAINING

    def chi2(parameters, chosen=training):
        return (((plain_predictions(problem, parameters) - targets) / fit.data.errors)[chosen] ** 2).sum()

    path = reference.irprop_minus(lambda w: reference.finite_differences(chi2, w), fit.anchors(ids)[-1], 40)
    losses = np.array([[chi2(w), chi2(w, ~training)] for w in path])
    last = next((e for e in range(41) if e - losses[: e + 1, 1].argmin() >= 5), 40)
    best = losses[: last + 1, 1].argmin()
    assert training.sum() == 25
    assert trained.history[-1, [0, 4]].tolist() == [best, last]
    assert np.allclose(trained.parameters[-1], path[best])
    assert np.allclose(trained.curves[-1, : last + 1], losses[: last + 1], rtol=1e-7)
    assert np.isnan(trained.curves[-1, last + 1 :]).all()


@given(st.permutations(range(40)), st.integers(1, 40))
def test_a_replica_does_not_depend_on_its_neighbours(paper, order, count):
    problem, ids = Problem(paper.fit), np.array(order[:count])
    assert np.array_equal(problem.train(problem.replicas(ids)).parameters, paper.column("weights")[ids])


def test_non_finite_replica_is_flagged_and_harms_no_other(paper, monkeypatch):
    honest = Problem.replicas

    def poisoned(self, ids):
        replicas = honest(self, ids)
        replicas.anchors[ids == 3, -1] = np.inf
        return replicas

    monkeypatch.setattr(Problem, "replicas", poisoned)
    ensemble = cffmpi.train("paper2011", "fit.h5", replicas=60, threads=1)
    assert np.flatnonzero(~ensemble.kept).tolist() == [3]
    assert ensemble.info()["vetoed"]["turned non-finite"] == 1
    assert np.array_equal(ensemble.cffs(0.1, -0.1)["ImH"], np.delete(paper.cffs(0.1, -0.1)["ImH"][:60], 3, axis=0))


def check_slopes(own, replicas):
    """Along a few random directions, against differences of the objective's own loss."""
    replicas = replicas._replace(anchors=own.free(replicas.anchors))
    point = 0.3 * replicas.anchors
    (gradient,) = objective.loss_and_gradient(own.objective, replicas, point)[1]
    for step in 1e-6 * np.random.default_rng(1).normal(size=(3, *point.shape)):
        up, down = (objective.loss_and_gradient(own.objective, replicas, point + s, point)[0] for s in (step, -step))
        assert (up - down)[0] / 2 == pytest.approx(gradient @ step[0], rel=1e-5)


def test_gradient_of_a_fit_of_gpds():
    problem = Problem(read_fit("hermes", {"model": {"kind": "gpd", "hidden": [3]}}), np.float64)
    check_slopes(minimiser(problem, problem.fit.parametrisation.accuracies[0]), problem.replicas(np.arange(1)))


def test_gradient_of_a_local_fit():
    card, data = read_data("hermes")
    job = LocalJob(card, data, None)
    fit = FitSetup(card, data, LocalCffs.along(job.axes, job.free, job.bin, job.held))
    own, first = (
        Minimiser(fit, fit.parametrisation.operator(job.rows.asked), job.training_rows, np.float64),
        np.arange(1),
    )
    check_slopes(own, job.training_rows.replicas(fit.anchors(first), fit.pseudo_data(first), fit.roles(first)))
