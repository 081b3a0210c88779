import numpy as np
import pytest
import reference
from helpers import EIGHT, card_of, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import cffmpi
from cffmpi.kernels import trainer
from cffmpi.problem.compiled_rows import Sites
from cffmpi.problem.fit import read_fit
from cffmpi.problem.problem import Problem
from cffmpi.problem.wiring import NetworkCffs, wire

shapes = st.fixed_dictionaries(
    {
        "model.hidden": st.lists(st.integers(1, 19), max_size=3),
        "model.cffs": st.lists(st.sampled_from(EIGHT), min_size=1, unique=True),
        "model.inputs": st.lists(st.sampled_from(["xB", "t", "Q2"]), min_size=1, unique=True),
        "model.scaling": st.sampled_from(["standard", "none"]),
    }
)


def first_evaluation(problem, replicas, monkeypatch):
    """The loss and gradient that the kernel finds for the first replica, before any step."""
    calls, kernel = [], trainer._train
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_train", lambda *arguments: calls.append(arguments) or kernel(*arguments))
        history = trainer.train(problem.chain, trainer.Schedule(0, 0, False), replicas).history
    at, work = calls[0][4:6]
    return history[0, trainer.HISTORY.index("best_loss")], 2 * work[at.gradient : at.anchors, 0]


def plain_predictions(problem, parameters):
    sites = problem.rows.sites
    outputs = reference.network_outputs(problem.fit.architecture, parameters, sites.xB, sites.t, sites.Q2)
    cffs = np.column_stack([outputs["", name] for name in problem.rows.quantities])
    return problem.rows.values(cffs.reshape(1, -1))[0] * problem.fit.data.errors


@given(shapes, st.integers(1, 70), st.integers(1, 20))
def test_networks_of_any_shape(shape, points, count):
    fit, draw = read_fit("hermes", shape), np.random.default_rng(points).uniform
    sites = Sites(draw(0.01, 0.6, points), draw(-1, 0, points), draw(1, 9, points), np.zeros(points, bool))
    parameters = fit.anchors(np.arange(count)).astype(np.float32)
    found = NetworkCffs(fit.architecture, sites, shape["model.cffs"])(parameters)[-1].reshape(points, -1)
    expected = reference.network_outputs(fit.architecture, parameters[-1], *sites[:3])
    assert np.allclose(found.T, list(expected.values()), rtol=1e-8, atol=1e-7)


def check_gradient(problem, monkeypatch, predictions=plain_predictions, tolerance=1e-6):
    replicas, data, rules = problem.replicas(np.arange(1)), problem.fit.data, problem.chain.rules
    anchors, targets = replicas.anchors[0], problem.fit.pseudo_data(np.arange(1))[0]
    start = anchors * rules.start_factor
    inverse = np.linalg.inv(reference.covariance(data, predictions(problem, start)))

    def loss(parameters):
        residuals = predictions(problem, parameters) - targets
        return residuals @ inverse @ residuals + rules.stiffness @ (parameters - anchors) ** 2

    value, gradient = first_evaluation(problem, replicas, monkeypatch)
    expected = reference.finite_differences(loss, start)
    assert value == pytest.approx(loss(start), rel=tolerance)
    assert np.abs(gradient - expected).max() < tolerance * np.abs(expected).max()


@settings(max_examples=12)
@given(shapes)
def test_gradient_for_any_shape(shape):
    shape["model.cffs"] = sorted({"ImH", *shape["model.cffs"]})  # without it, Ẽ would not show in these data
    check_gradient(Problem(read_fit("hermes", shape), np.float64), pytest.MonkeyPatch())


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 2e-4)])
def test_gradient_with_every_kind_of_row_and_error(monkeypatch, dtype, tolerance):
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
    check_gradient(Problem(read_fit(card), dtype), monkeypatch, tolerance=tolerance)


def angular_card(angles, seed):
    """Two data sets of cross sections at several sites, in no order, with shared errors; and a few asymmetries."""
    draw = np.random.default_rng(seed)
    site = draw.permutation(np.arange(len(angles)).repeat(angles))
    where = {"beam_energy": 10.6, "beam_charge": -1, "xB": 0.2 + 0.003 * site, "Q2": 2.5, "t": -0.2 - 0.004 * site}
    cards = []
    for name, observables in (("a.csv", ["XUU", "XUU", "XLU", "ALU"]), ("b.csv", ["XUU"])):
        phi, value, tilt = draw.uniform([5, 0.05, -0.01], [355, 0.2, 0.01], (len(site), 3)).T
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
    check_gradient(problem, pytest.MonkeyPatch())


def test_fewer_training_rows_do_not_depend_on_the_other_replicas():
    problem = Problem(read_fit(angular_card([24] * 20, 1)))
    together = problem.replicas(np.arange(9)).targets
    assert np.array_equal(together, [problem.replicas(np.array([k])).targets[0] for k in range(9)])


def test_gradient_over_several_tiles_of_nodes(monkeypatch):
    problem = Problem(read_fit(angular_card([1] * 61, 2), {"model.hidden": [41, 2]}), np.float64)
    assert problem.chain.plan.steps["nodes"].max() < 30
    check_gradient(problem, monkeypatch)


def test_without_early_stopping_the_best_of_the_last_tenth_is_kept():
    problem = Problem(read_fit("hermes", {"training.max_epochs": 50, "training.anchor": 0}))
    trained = problem.train(problem.replicas(np.arange(20)), curves=20)
    assert np.array_equal(trained.history[:, 0], 44 + trained.curves[:, 44:, 0].argmin(axis=1))


def test_gradient_through_dispersion_integrals_and_flavours(monkeypatch):
    changes = {
        "model.dispersion": True,
        "model.flavours": True,
        "model.hidden": [2],
        "model.cffs": ["ImH", "ImE", "ImHt"],
    }
    problem = Problem(
        read_fit(
            "paper2011",
            changes
            | {
                "model.scaling": "standard",
                "training.anchor": 1,
                "training.fit_powers": True,
                "training.validation": 0,
            },
        ),
        np.float64,
    )
    architecture = problem.fit.architecture
    networks, linear = wire(architecture, problem.rows.sites, problem.rows.quantities, problem.grid)
    assert linear.blocks

    def predictions(_, parameters):
        outputs = []
        for layout, network in zip(architecture.networks, networks, strict=True):
            logarithms = network.basis.T * np.log(2)
            xB, t = architecture.x0 * np.exp(-logarithms[0]), architecture.t0 + logarithms[1]
            found = reference.network_outputs(architecture, parameters, xB, t, t)
            outputs.append(
                np.column_stack([found[layout.flavour, name] for name in layout.outputs]) / layout.amplitudes
            )
        outputs, entries = np.concatenate(outputs, axis=None), linear.entries
        cffs = np.bincount(entries.row, entries.value * outputs[entries.factors[:, 0]], len(linear.constant))
        for (first, step), (source, source_step), table in linear.blocks:
            cffs[first::step] += table @ outputs[source::source_step][: table.shape[1]]
        return problem.rows.values(cffs[None])[0] * problem.fit.data.errors

    check_gradient(problem, monkeypatch, predictions)


def test_training_follows_plain_rprop_and_keeps_the_best_epoch():
    problem = Problem(
        read_fit("paper2011", {"training.max_epochs": 40, "training.patience": 5, "model.hidden": [3]}), np.float64
    )
    ids = np.arange(11)  # more than there are lanes, so that the last enters a used one
    trained, fit = problem.train(problem.replicas(ids), curves=11), problem.fit
    targets, training = fit.pseudo_data(ids)[-1], fit.roles(ids)[-1] == trainer.TRAINING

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
