"""What users read off a fit of GPDs."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import card_of, printed_table, rows

import cffmpi
from cffmpi.qcd.grids import panels


@pytest.fixture(scope="module")
def fit():
    card = {"data": [{"table": "hermes2009-alui"}, {"table": "hermes2009-ac"}], "model": {"kind": "gpd"}}
    return cffmpi.train(card, replicas=16, settings={"training.max_epochs": 300})


def test_jis_sum_rule_integrates_the_gpds_at_any_skewness(fit):
    x, weights = panels(np.array([0, 0.1, 0.2, 0.27, 0.3, 0.33, 0.4, 0.6, 0.8, 1]), 8)
    gpds, found = fit.gpds(x, 0.3, 0, 10, ["H_u+", "E_u+", "H_g", "E_g"]), fit.mechanics(t=0, Q2=10)
    assert (gpds["H_u+"] + gpds["E_u+"]) @ (x * weights) / 2 == pytest.approx(found["J_u"][:, 0], abs=1e-3)
    assert (gpds["H_g"] + gpds["E_g"]) @ weights / 2 == pytest.approx(found["J_g"][:, 0], abs=1e-3)
    assert gpds["H_g"] @ weights == pytest.approx((found["A20_g"] + 0.3**2 * found["D_g"])[:, 0], abs=1e-3)


def test_the_total_pressure_depends_on_no_scale(fit):
    low, high = (fit.mechanics(r=[0.3, 0.8], Q2=Q2) for Q2 in (2, 50))
    assert low["pressure_total"] == pytest.approx(high["pressure_total"], abs=1e-6)
    assert np.abs(low["pressure_q"] - high["pressure_q"]).max() > 1e-3


def test_the_densities_add_up_to_the_forward_limit(fit):
    b, weights = panels(np.r_[0.001, np.geomspace(0.05, 20, 20)], 8)
    found, forward = fit.densities(0.2, b, partons=["d"]), fit.gpds(0.2, 0, 0, 4, ["H_d", "E_d"])
    area = 2 * np.pi * b * weights
    assert found["density_d"] @ area == pytest.approx(forward["H_d"][:, 0], rel=1e-3)
    assert found["density_d"] @ (area * b**2) == pytest.approx((found["b2_d"] * forward["H_d"])[:, 0], rel=1e-3)
    # The mean b_y is E/2M, and ħc/M is 0.2103 fm.
    assert found["distortion_d"] @ (area * b / 2) == pytest.approx(0.2103 / 2 * forward["E_d"][:, 0], rel=1e-3)


def test_the_band_is_the_datas_on_the_line_and_the_priors_off_it(fit):
    cffmpi.save(fit, "fit.h5")
    where = "--x", "0.05,0.5", "--xi", "0.05", "--t=-0.12", "--Q2", "2.5"
    table = printed_table("gpds", "fit.h5", *where, "--gpd", "H_u+,Et_g").set_index(["gpd", "x"])
    assert table["mean"]["H_u+"].tolist() == pytest.approx(
        fit.gpds([0.05, 0.5], 0.05, -0.12, 2.5, "H_u+")["H_u+"].mean(0)
    )
    assert table.prior_ratio["H_u+", 0.05] < 0.7
    assert table.prior_ratio["Et_g", 0.5] == pytest.approx(1, abs=0.2)


def test_an_lhapdf_set_holds_the_mean_and_then_each_replica(fit):
    parton = pytest.importorskip("parton")
    x = np.array([0.05, 0.1, 0.2, 0.4])
    cffmpi.export_lhapdf(fit, "fit", x=x, Q2=[2, 4, 8, 16])
    charm = x * fit.gpds(x, 0, 0, 8, "H_c")["H_c"]
    for member, expected in ((0, charm.mean(0)), (1, charm[0]), (fit.samples, charm[-1])):
        pdf = parton.mkPDF("fit", member, pdfdir=".")
        assert pdf.xfxQ2(4, x, 8.0).ravel() == pytest.approx(expected, rel=1e-5)
    assert pdf.pdfset.info["NumMembers"] == fit.samples + 1


def test_the_report_shows_them(fit):
    page = cffmpi.report.ensemble_page(fit)
    sections = {section.title: section for section in page.sections}
    for title in ("GPDs", "The proton's mechanics", "The transverse plane"):
        figures = [block.draw() for block in sections[title].blocks if hasattr(block, "draw")]
        assert figures
        assert all(axes.has_data() for figure in figures for axes in figure.axes)
    assert "J_g" in "".join(map(str, sections["The proton's mechanics"].blocks))


def test_the_map_of_gaussianity_stays_where_gpds_give_cffs():
    table = rows(observable="ImH", xB=0.3, t=[-0.3, -1.2], Q2=2.0, value=[3, 1], stat=0.5)
    wide = cffmpi.train(card_of(table, model={"kind": "gpd"}), replicas=8, settings={"training.max_epochs": 60})
    assert 1.5 < cffmpi.report.gaussianity_figure(wide, ["ImH"]).axes[0].get_ylim()[1] < 2


def test_a_gpd_is_shaded_away_from_the_line_that_dvcs_sees(fit):
    numbers = cffmpi.plot("H_u", fit, "x", x=[-0.05, 0.05, 0.5], xi=0.05, t=-0.12, Q2=2.5).numbers
    assert numbers["extrapolated"].tolist() == [False, False, True]


def test_a_grid_in_t_gives_what_its_points_give_alone(fit):
    """A grid shares its rows among the t, and has the pion pole apart."""
    x, t, names = [-0.1, 0.15, 0.5], [-0.5, -0.2, 0.0], ["H_d", "E_g", "Et_u"]
    grid, diagonal = fit.gpds(np.array(x)[:, None], 0.2, t, 6, names), fit.gpds(x, 0.2, t, 6, names)
    for name in names:
        assert grid[name][:, ::4] == pytest.approx(diagonal[name], rel=1e-4, abs=1e-5)


def test_one_replica_can_be_an_lhapdf_set(fit):
    cffmpi.export_lhapdf(fit.best_replica(), "best", x=[0.01, 0.1, 0.3, 0.6], Q2=[2, 4, 8, 16])
    info = yaml.safe_load(Path("best/best.info").read_text("utf-8"))
    assert (info["NumMembers"], info["AlphaS_Vals"][1]) == (1, pytest.approx(0.3))
