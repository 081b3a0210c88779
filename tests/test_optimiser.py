"""L-BFGS, the stopping rule, restarts and the veto."""

import numpy as np
import pytest
from helpers import card_of, rows, same_replicas
from scipy.optimize import minimize

import cffmpi
from cffmpi.ensemble import veto
from cffmpi.kernels import objective
from cffmpi.problem.fit import read_data, read_fit
from cffmpi.problem.merged_sites import training_operator
from cffmpi.problem.problem import PILOTS, Problem
from cffmpi.studies.local import LocalJob
from cffmpi.training.restarts import settled


def test_the_minimum_is_scipys():
    card = {"data": [{"table": "paper2011-alui", "binning": "t"}], "model": {"cffs": ["ImH", "ImHt"], "hidden": [3]}}
    problem = Problem(read_fit(card, {"training.tolerance": 1e-6}), np.float64)
    replicas, own = problem.replicas(np.arange(1)), problem.pilots.minimiser
    trained, free = problem.train(replicas), replicas._replace(anchors=own.free(replicas.anchors))

    def loss(point):
        value, gradient = objective.loss_and_gradient(own.objective, free, point[None])
        return value[0], gradient[0]

    expected = minimize(loss, own.free(own.starts(replicas.anchors))[0], jac=True, method="BFGS")
    assert trained.field("best_loss")[0] == pytest.approx(expected.fun, abs=1e-5)
    assert trained.parameters[0] == pytest.approx(own.bounded(expected.x[None])[0], abs=0.01)


def test_a_linear_fit_gives_the_gaussian_posterior():
    t = np.array([-0.1, -0.3, -0.6])
    table = rows(observable="ImH", xB=0.2, t=t, Q2=2.0, value=[3.0, 2.0, 1.5], stat=[0.5, 0.2, 1.0])
    model = {"cffs": ["ImH"], "hidden": [], "inputs": ["t"], "scaling": "none"}
    found = cffmpi.train(card_of(table, model=model), replicas=4000).cffs(0.2, [0.0, -1.0])["ImH"]
    design, asked = np.column_stack([t, np.ones(3)]) / table.stat.to_numpy()[:, None], np.array([[0, 1], [-1, 1]])
    covariance = np.linalg.inv(design.T @ design + np.eye(2))
    assert found.mean(axis=0) == pytest.approx(asked @ covariance @ design.T @ (table.value / table.stat), abs=0.04)
    assert np.cov(found.T) == pytest.approx(asked @ covariance @ asked.T, rel=0.08, abs=0.01)


def test_a_replica_does_not_depend_on_its_lane_its_neighbours_or_their_number():
    problem, ids = Problem(read_fit("hermes")), np.arange(50)
    together = problem.train(problem.replicas(ids))
    assert len(set(together.field("epochs"))) > 1
    for some in (ids[::-1], ids[37:38], ids[5:30:2]):
        assert np.array_equal(problem.train(problem.replicas(some)).parameters, together.parameters[some])
    few, many = (cffmpi.train("hermes", replicas=n, threads=threads) for n, threads in ((5, 1), (150, 3)))
    assert same_replicas(few, many.subset(range(5)))


def test_a_quarter_of_rprops_epochs_reach_a_lower_loss_and_the_default_is_near_the_minimum():
    def trained(**training):
        problem = Problem(read_fit("world-harmonics", {"training": training}))
        return problem.train(problem.replicas(np.arange(16)))

    default, short, long = trained(), trained(tolerance=0, max_epochs=750), trained(tolerance=0, max_epochs=3000)
    rprop = trained(tolerance=0, max_epochs=3000, optimizer="rprop")
    assert default.field("converged").all()
    assert (long.field("epochs") == 3000).all() and not long.field("converged").any()
    assert np.median(short.field("best_loss") - rprop.field("best_loss")) < 0
    assert 0 <= np.median(default.field("best_loss") - long.field("best_loss")) < 2


def test_a_replica_that_runs_out_of_epochs_is_not_called_converged():
    ensemble = cffmpi.train("world-harmonics", replicas=20, settings={"training.max_epochs": 120})
    assert not ensemble.column("converged").any()
    assert "converge" in repr(ensemble)


def test_a_stuck_replica_is_started_again_on_the_same_pseudo_data():
    problem, ids = Problem(read_fit("hermes")), PILOTS + np.arange(6)
    replicas = problem.replicas(ids)
    good, stuck = settled(problem, replicas, problem.train(replicas), np.inf), problem.train(replicas)
    stuck.parameters[2], stuck.field("best_loss")[2] = replicas.anchors[2], 1e4
    mended = settled(problem, replicas, stuck, good.chi2.max() + 1)
    assert mended.restarted.tolist() == [False, False, True, False, False, False]
    assert mended.trained.field("best_loss") == pytest.approx(good.trained.field("best_loss"), abs=0.3)
    assert mended.predictions[2] == pytest.approx(good.predictions[2], abs=0.01)


def test_the_veto_does_not_depend_on_whether_a_precise_row_was_held_out():
    xB, stat = np.linspace(0.1, 0.4, 20), np.where(np.arange(20) == 7, 0.002, 0.5)
    card = card_of(rows(observable="ImH", xB=xB, t=-0.2, Q2=2.0, value=1 / xB, stat=stat), model={"cffs": ["ImH"]})
    ensemble = cffmpi.train(card, replicas=200, settings={"training.validation": 0.2})
    held_out = ~ensemble.split(ensemble.ids)[:, 7]
    assert (veto.flags(ensemble.chi2, 5)[held_out] == veto.OUTLIER).mean() > 0.2
    assert ensemble.kept[held_out].mean() > 0.95


def test_only_what_decides_a_weight_is_in_the_identity():
    plain = read_fit("hermes").identity
    assert read_fit("hermes", {"training.veto": 2, "training.fit_powers": True, "data.1.name": "a"}).identity == plain
    assert read_fit("hermes", {"model.roughness": 2}).identity != plain


def test_close_sites_are_merged_within_the_errors():
    draw = np.random.default_rng(1)
    centres = draw.uniform([0.15, -0.5, 2], [0.3, -0.25, 3], (8, 3)).repeat(24, axis=0)
    xB, t, Q2 = (centres * draw.uniform(0.99, 1.01, centres.shape)).T
    table = rows(
        observable="ALU", beam_energy=10.6, beam_charge=-1, xB=xB, t=t, Q2=Q2, phi=np.arange(192) * 15 % 360 + 7.0
    )
    problem = Problem(read_fit(card_of(table.assign(value=0.2 * np.sin(np.radians(table.phi)), stat=0.03))))
    operator = training_operator(problem.fit.parametrisation, problem.rows, problem.pilots.accuracy)
    assert len(operator.networks[0].inputs) < 60
    fresh = problem.train(problem.replicas(PILOTS + np.arange(8))).parameters
    moved = problem.rows.values(operator.evaluator()(fresh)) - problem.rows.values(problem.exact(fresh))
    assert 0 < np.abs(moved).max() < 0.03


def test_two_cards_have_the_same_prior_and_flips_vanish_at_tmin():
    tmin = cffmpi.physics.kinematics.t_range(0.3, 2.0)[1]
    cards = "hermes", {"data": [{"table": "halla2015-xluw"}]}
    first, second = (cffmpi.train(card, replicas=16, settings={"training.veto": 0}).prior() for card in cards)
    cffs = first.cffs(0.3, tmin - np.array([0, 1e-6, 4e-6]), 2.0)
    assert np.array_equal(cffs["ImH"], second.cffs(0.3, tmin - np.array([0, 1e-6, 4e-6]), 2.0)["ImH"])
    for name, growth in (("ImH_0p", 2), ("ReE_mp", 4)):
        assert not cffs[name][:, 0].any()
        assert cffs[name][:, 2] == pytest.approx(growth * cffs[name][:, 1], rel=0.01)


def test_no_replica_starts_from_an_extreme_power_unless_nothing_pulls_it_there():
    for anchor, share in ((1, 0.1), (0, 1)):
        problem = Problem(read_fit("hermes", {"training.anchor": anchor}))
        anchors, prior = problem.fit.anchors(np.arange(200)), problem.fit.prior
        powers = problem.pilots.minimiser.starts(anchors)[:, len(prior.spread) :]
        assert np.ptp(powers, axis=0) == pytest.approx(share * (prior.highest - prior.lowest), rel=0.1)


def test_local_fits_converge_from_a_far_start():
    def loss(optimiser):
        job = LocalJob(*read_data("world-harmonics", {"training.optimizer": optimiser}), None)
        anchors = np.random.default_rng(1).normal(size=(4, job.sizes.size)).astype(np.float32)
        targets = np.tile(job.data.values, (4, 1))
        replicas = job.training_rows.replicas(anchors, targets, np.full(targets.shape, objective.TRAINING, np.uint8))
        return job.minimiser(replicas, starts=anchors / 2).field("best_loss")

    assert (loss("lbfgs") < loss("rprop") + 0.1).all()
