"""What `cffmpi.plot` draws, read back from the figure and set against numbers from the rest of the API."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import card_of, refusal, rows, run

import cffmpi
from cffmpi import InputError, plot, report
from cffmpi.physics.constants import M

BEAM = {"beam_energy": 10.6, "beam_charge": -1}


def formula(xB, t, Q2):
    return {"ImH": np.exp(2 * t) * np.log(1 + Q2) / xB, "ReH": 1 + t + 0 * xB}


@pytest.fixture(scope="module")
def hermes():
    return cffmpi.train("hermes", replicas=24)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.parametrize(
    ("against", "given", "point"),
    [
        ("xB", {"t": -0.3, "Q2": 2}, lambda x: (x, -0.3, 2)),
        ("xi", {"t": -0.3, "Q2": 2}, lambda x: (2 * x / (1 + x), -0.3, 2)),
        ("W", {"t": -0.3, "Q2": 2}, lambda x: (2 / (x**2 + 2 - M**2), -0.3, 2)),
        ("t", {"xi": 1 / 9, "Q2": 2}, lambda x: (0.2, -x, 2)),
        ("Q2", {"xB": 0.2, "t": -0.3}, lambda x: (0.2, -0.3, x)),
        ("Q2", {"W": 80, "t": -0.3}, lambda x: (x / (6400 + x - M**2), -0.3, x)),
    ],
)
def test_a_cff_against_each_variable(against, given, point):
    figure = plot("ImH", formula, against, **given)
    x, y = figure.axes[0].lines[0].get_data()
    assert len(x) > 20
    assert y == pytest.approx(formula(*point(x))["ImH"])
    assert figure.numbers["mean"] == pytest.approx(y)


@pytest.mark.parametrize("against", ["Q2", "xi"])
def test_cff_figure_takes_these_axes_and_shows_the_twist_two_parts(hermes, against):
    assert len(report.cff_figure(hermes, against).axes) == 8


def test_panels_and_overlays(hermes):
    figure = plot(["ImH", "ReH"], {"fit": hermes}, "t", xB=[0.08, 0.12], Q2=[2, 3, 4], overlay="Q2", prior=True)
    assert [(axes.get_ylabel(), axes.get_title()) for axes in figure.axes] == [
        (name, f"$x_B$ = {xB}") for name in ("Im H", "Re H") for xB in (0.08, 0.12)
    ]
    assert legend(figure)[:3] == [f"Q² = {Q2} GeV²" for Q2 in (2, 3, 4)]
    numbers = pd.DataFrame(figure.numbers).query("panel == 3 and Q2 == 4")
    for role, source in {"curve": hermes, "prior": hermes.prior()}.items():
        own = numbers[numbers.role == role]
        expected = np.percentile(source.cffs(0.08, own.t, 4)["ReH"], [15.8655, 84.1345], axis=0)
        assert pytest.approx(expected, abs=1e-4) == own[["low68", "high68"]].to_numpy().T


def test_an_observable_is_its_prediction_and_ends_where_it_is_unphysical(hermes):
    figure = plot("AUTI:cos1:sin", hermes, "t", t=(0, -0.5), xB=0.3, Q2=3, beam_energy=10.6)
    x, y = figure.axes[0].lines[0].get_data()
    assert 0.105 < x[0] < 0.115  # tmin
    table = rows(observable="AUTI", harmonic="cos1", spin_harmonic="sin", beam_energy=10.6, xB=0.3, Q2=3, t=-x)
    assert y == pytest.approx(hermes.predict(table).mean(axis=0), abs=1e-6)
    points = plot("XUU", "km09a", t=np.linspace(0, -0.5, 11), xB=0.3, Q2=3, phi=20, **BEAM).numbers["t"]
    assert points == pytest.approx(np.linspace(-0.15, -0.5, 8))


def test_gpds_and_moments():
    model = cffmpi.open_source("gk16")
    x, y = plot("H_g", model, xi=0.237, t=-0.1, Q2=4).axes[0].lines[0].get_data()
    assert {-0.237, 0.237} <= set(x)
    assert y == pytest.approx(model.gpds(x, 0.237, -0.1, 4)["H_g"][0])
    x, y = plot("H_u", model, x="xi", t=-0.1, Q2=4, times_x=True).axes[0].lines[0].get_data()
    assert y == pytest.approx(x * model.gpds(x, x, -0.1, 4)["H_u"][0])
    x, y = plot(["J_u", "J_d"], model, Q2=4, overlay="quantity").axes[0].lines[1].get_data()
    assert y == pytest.approx(model.moments("J_d", -x, 4)["J_d"][0])


def saved_bins():
    phi = np.tile([60, 120, 240, 300], 3)
    xB = np.repeat([0.2, 0.22, 0.3], 4)
    rows(observable="XUU", **BEAM, xB=xB, Q2=2, t=-0.3, phi=phi, value=xB, stat=3e-4, syst=4e-4).to_csv("bins.csv")
    return "bins.csv"


def test_without_kinematics_each_bin_of_the_data_is_a_panel():
    figure = plot("XUU", "km09a", data=saved_bins())
    numbers = pd.DataFrame(figure.numbers)
    assert numbers.groupby("panel").xB.agg(set).tolist() == [{0.2}, {0.22}, {0.3}]
    assert numbers.query("role == 'data'")["std"].tolist() == pytest.approx([5e-4] * 12)
    assert legend(figure) == ["km09a", "bins"]
    assert len(plot("XUU", data="bins.csv", xB=0.21).axes) == 2


def test_with_kinematics_the_nearest_bin_is_drawn_with_its_own_predictions():
    figure = plot("XUU", "km09a", data=saved_bins(), xB=0.215, Q2=2, t=-0.3, **BEAM)
    (crosses,) = [line for line in figure.axes[0].lines if line.get_marker() == "x"]
    assert crosses.get_ydata() == pytest.approx(cffmpi.open_source("km09a").predict("bins.csv")[0, 4:8])
    assert pd.DataFrame(figure.numbers).query("role == 'data'").xB.tolist() == [0.22] * 4


def test_a_curve_follows_the_drift_of_the_datas_kinematics():
    numbers = pd.DataFrame(plot("AC:cos1", "km09b", data="hermes2009-ac").numbers)
    curve, own = (numbers[numbers.role == role].sort_values("t") for role in ("curve", "at the data"))
    assert np.ptp(own.Q2) > 1
    assert np.interp(own.t, curve.t, curve["mean"]) == pytest.approx(own["mean"], abs=2e-3)


def test_local_fits_are_drawn_like_data():
    local = rows(cff="ImH", target="p", xB=[0.1, 0.105, 0.3], Q2=2.5, t=[-0.1, -0.2, -0.2], mean=[9, 7, 3.0], std=1.0)
    numbers = plot("ImH", "km09a", "t", xB=0.1, local={name: local[name].to_numpy() for name in local}).numbers
    assert numbers["mean"][numbers["role"] == "data"].tolist() == [9, 7]


def test_what_a_card_set_to_zero_is_shown_as_assumed(paper, hermes):
    figure = plot("ImE", {"old": paper, "new": hermes})
    assert [text.get_text() for text in figure.axes[0].texts] == ["old: assumed zero"]
    assert set(figure.numbers["role"][figure.numbers["source"] == "old"]) == {"assumed zero"}
    (note,) = report.cff_figure(paper).texts
    assert "Re E, Im E" in note.get_text()
    assert not report.cff_figure(hermes).texts


def test_logarithmic_axes():
    (axes,) = plot("ImH", formula, "t", t=(-0.01, -1), log="xy").axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert np.ptp(np.diff(np.log(axes.lines[0].get_xdata()))) < 1e-9
    assert plot("ImH", formula, log="none").axes[0].get_xscale() == "linear"
    steep = plot(["XUUw:cos0", "XLUw:sin1"], "km09a", "t", t=(0, -1.2), xB=0.25, Q2=2.2, **BEAM)
    assert [axes.get_yscale() for axes in steep.axes] == ["log", "linear"]  # the second may change sign


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("ImHH", {}, "Did you mean 'ImH'"),
        ("ImH", {"against": "phi"}, "not against phi"),
        ("ImH", {"against": "q2"}, "Did you mean 'Q2'"),
        ("ImH", {"xb": 0.1}, "Did you mean 'xB'"),
        ("ImH", {"xB": 0.1, "xi": 0.1}, "one variable"),
        ("ImH", {"t": 0.2}, "t must be negative"),
        ("ImH", {"Q2": np.nan}, "Q2 must be positive"),
        ("ImH", {"against": "t", "t": -0.2}, "needs a range"),
        ("ImH", {"against": "t", "t": (0, -1), "log": "x"}, "reaches zero"),
        ("ImH", {"phi": 90}, "Nothing that is drawn depends on phi"),
        ("ImH", {"overlay": "t"}, "a variable that was given"),
        ("ImH", {"prior": True}, "has a prior"),
        ("ImH", {"target": "n"}, "nothing for the neutron"),
        ("ImH", {"ylim": (2, 1)}, "ylim"),
        ("ImH", {"against": "t", "xB": np.linspace(0.1, 0.5, 5000), "Q2": np.arange(1, 5000)}, "limit is 100"),
        ("ImH:cos1", {}, "only an observable"),
        ("ImH_u", {}, "has no ImH_u"),
        ("H_u", {}, "no GPDs"),
        ("ALU", {}, "needs beam_energy"),
        ("ALU:cos1", BEAM, "vanishes by parity"),
        ("ALU", BEAM | {"xB": 0.05, "Q2": 5}, "reaches only"),
    ],
)
def test_a_request_that_cannot_be_drawn_gets_one_message(what, options, message):
    with pytest.raises(InputError, match=message):
        plot(what, "km09a", **options)


def test_the_command_writes_the_figure_and_its_numbers_and_replaces_nothing():
    words = ["plot", "ImH,ReH", "km09b", "--t=0:-0.5", "--xB", "0.1,0.2", "--numbers", "n.csv"]
    run(*words)
    assert Path("plot.pdf").read_bytes().startswith(b"%PDF")
    numbers = pd.read_csv("n.csv").query("observable == 'ReH'")
    assert (set(numbers.panel), numbers.t.min()) == ({3, 4}, -0.5)
    assert numbers["mean"].tolist() == pytest.approx(cffmpi.open_source("km09b").cffs(numbers.xB, numbers.t)["ReH"][0])
    assert "the axis is Q2" in refusal(*words, "--against", "Q2")
    assert "--overwrite" in refusal(*words)
    assert "is an input" in refusal("plot", "XUU", "--data", saved_bins(), "--numbers", "bins.csv", "--overwrite")


def test_users_names_stay_text():
    plot("ImH", {r"$\bad$": "km09a", "_hidden": "km09b"}).savefig("names.svg")
    assert len(plot("ImH", {"_hidden": "km09b"}).legends[0].texts) == 1


def test_the_bin_that_a_fit_misses_stands_out():
    xB, t = np.repeat([0.1, 0.2, 0.3], 4), -0.2
    table = rows(observable="ImH", xB=xB, t=t, Q2=2, value=5 + np.tile([0.1, -0.1, 0.2, -0.2], 3), stat=0.2)
    table.loc[xB == 0.2, "value"] += [1, -1, 1, -1]
    ensemble = cffmpi.train(card_of(table, model={"cffs": ["ImH"]}), replicas=16)
    where, excess = report.chi2_by_bin_figure(ensemble).axes[2].collections[0].get_offsets().T
    assert where[excess > 3].tolist() == [0.2]
    assert (excess[where != 0.2] < 1).all()


def test_local_fits_that_determine_nothing_are_put_into_words(hermes):
    local = {key: np.array([value]) for key, value in {"mean": np.nan, "cff": "ImH", "target": "p"}.items()}
    assert "determine no single CFF" in report.local_figure(hermes, local).texts[0].get_text()


def test_each_of_hermess_three_binnings_is_one_panel():
    figure = report.asymmetries_figure(cffmpi.train("paper2011", replicas=8))
    assert [axes.get_xlabel()[:2] for axes in figure.axes] == ["−t", "$x", "Q²"] * 2


def test_one_huge_error_does_not_flatten_a_panel():
    rows(observable="ImH", xB=0.1, t=-np.arange(1, 6) / 10, value=np.arange(5), stat=[1, 1, 1e3, 1, 1]).to_csv("a.csv")
    low, high = plot("ImH", data="a.csv").axes[0].get_ylim()
    assert -5 < low < -1 < 5 < high < 10


def test_a_harmonic_has_a_gap_at_the_pole_of_bethe_heitler():
    x, y = plot("XUU:cos0", "km09a", "t", xB=0.2, Q2=2, beam_energy=5.75).axes[0].lines[0].get_data()
    assert np.array_equal(np.isnan(y), np.abs(x / 0.17976 - 1) < 0.05)
    assert np.isnan(y).any()


def test_a_curve_resolves_the_turn_next_to_tmin():
    where = {"xB": 0.1, "Q2": 2.5, "beam_energy": 27.6, "beam_charge": -1}
    x, y = plot("XUUw:cos0", "km09a", "t", **where).axes[0].lines[0].get_data()
    t = np.linspace(x[0], x[0] + 0.04, 50)
    exact = cffmpi.open_source("km09a").predict(rows(observable="XUUw", harmonic="cos0", t=-t, **where))[0]
    assert np.interp(t, x, y) == pytest.approx(exact, rel=0.03)


def test_cffs_from_gpds_end_before_minus_t_reaches_Q2():
    assert -1.5 < plot("ImH", "gk16-evolved", t=(0, -3), against="t", xB=0.2, Q2=1.5).numbers["t"].min() < -1.25
    with pytest.raises(InputError, match="below Q2"):
        plot("ImH", "gk16-evolved", "xB", t=-2, Q2=1.5)


def test_at_small_x_quarks_are_drawn_times_x_and_the_gluon_is_not():
    (axes,) = plot(["H_u", "H_g"], "gk16", xi=0, t=0, Q2=4, log="x", overlay="quantity").axes
    (x, quark), (_, gluon) = (line.get_data() for line in axes.lines)
    gpds = cffmpi.open_source("gk16").gpds(x, 0, 0, 4)
    assert axes.get_ylabel() == "x · $H^{u}$, $H^{g}$"
    assert np.allclose([quark, gluon], [x * gpds["H_u"][0], gpds["H_g"][0]])
    assert plot("H_u", "gk16", xi=0.2).axes[0].get_ylabel() == "$H^{u}$"
    assert plot("H_u", "gk16", x="xi", against="xi", xi=(1e-4, 0.3)).axes[0].get_ylabel() == "ξ · $H^{u}$"


def test_the_pion_pole_at_a_forbidden_t_does_not_flatten_a_panel():
    (axes,) = plot("ReEt", "km09b", "t", xB=0.35, Q2=2.5).axes
    x, y = axes.lines[0].get_data()
    assert y[x > 0.16].max() < axes.get_ylim()[1] < 2.5 * y[x > 0.16].max() < y.max()


def test_data_may_be_a_data_frame_or_an_ensemble_under_any_name(hermes):
    frame = rows(observable="ImH", xB=0.1, t=[-0.1, -0.2], value=[9, 7], stat=0.5)
    assert plot("ImH", data=frame).numbers["mean"].tolist() == [9, 7]
    with pytest.raises(InputError, match="`stat`"):
        plot("ImH", data=frame.drop(columns="stat"))
    cffmpi.save(hermes, "fit.hdf5")
    assert len(plot("AC", data="fit.hdf5").axes) == 2


def test_long_paths_stay_apart_in_the_legend_and_control_characters_stay_out():
    folder = "results/of/the/fits/with/all/the/data/of/2022/"
    figure = plot("ImH", {folder + "before.h5": "km09a", folder + "after\x1b.h5": "km09b"})
    assert [text.rpartition("/")[2] for text in legend(figure)] == ["before.h5", "after?.h5"]


def test_the_command_takes_the_legends_words():
    run("plot", "ImH", "km09a", "km09b", "--label", "without, Hall A", "--label", "with", "--numbers", "n.csv")
    assert pd.read_csv("n.csv").source.unique().tolist() == ["without, Hall A", "with"]
    assert "each of the 2 sources" in refusal("plot", "ImH", "km09a", "km09b", "--label", "one")
