"""What the figures draw, read back from them and set against numbers from the public API."""

import gc

import numpy as np
import pytest
from helpers import card_of, rows
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgba
from matplotlib.mathtext import MathTextParser

import cffmpi
from cffmpi import report
from cffmpi.measurements.dataset import Dataset
from cffmpi.measurements.table import made_table
from cffmpi.physics.observables import LEPTOPRODUCTION
from cffmpi.report.curves import curves
from cffmpi.report.labels import quantity_label
from cffmpi.report.style import Figure
from cffmpi.studies.coverage import IDEAL

T = np.array([-0.1, -0.2, -0.3, -0.4])


@pytest.fixture(scope="module")
def five_sets(tmp_path_factory):
    """Each has eight bins in xB. The later the set, the more it scatters, and its fourth bin most."""
    folder, data = tmp_path_factory.mktemp("sets"), []
    xB, t = np.geomspace(0.05, 0.4, 8).repeat(4), np.tile(T, 8)
    scatter = np.tile([1, -1, 1, -1], 8) * np.where(np.arange(32) // 4 == 3, 3, 1)
    for i in range(5):
        values = 5 * np.exp(t - i / 100) + 0.2 * i * (-1) ** i * scatter
        table = rows(observable="ImH", xB=xB, t=t - i / 100, value=values, stat=0.3, syst=0.4)
        data += card_of(table, str(folder / f"{i}.csv"), entry={"name": f"set{i}"})["data"]
    return cffmpi.train({"data": data, "model": {"cffs": ["ImH"]}}, replicas=32)


def band_edges(axes, x):
    corners = axes.collections[-1].get_paths()[0].vertices
    return np.array([[edge(corners[np.isclose(corners[:, 0], at), 1]) for at in x] for edge in (np.min, np.max)])


def test_a_cff_figure_shows_the_mean_the_interval_and_where_the_data_end(paper):
    xB = np.linspace(0.01, 0.5, 50)
    (axes,) = report.cff_figure(paper, "xB", ["ImH"], xB=xB, t=-0.2, Q2=2.5).axes
    values = paper.cffs(xB, -0.2)["ImH"]
    assert np.allclose(axes.lines[0].get_ydata(), values.mean(axis=0))
    assert np.allclose(band_edges(axes, xB), np.percentile(values, [15.8655, 84.1345], axis=0))
    measured = xB[~paper.extrapolated(xB, np.full(50, -0.2), np.full(50, 2.5))]
    assert 0.03 < measured.min() < 0.1 < 0.12 < measured.max() < 0.3
    shaded = [(patch.get_x(), patch.get_x() + patch.get_width()) for patch in axes.patches]
    assert np.allclose(shaded, [(0.01, measured.min()), (measured.max(), 0.5)], atol=0.006)


def test_down_to_small_xB_a_cff_is_drawn_times_xB():
    (axes,) = report.cff_figure(lambda xB, t, Q2: {"ImH": 2 / xB}, xB=np.geomspace(1e-4, 0.3, 9)).axes
    assert axes.get_ylabel() == "$x_B$ · Im H"
    assert np.allclose(axes.lines[0].get_ydata(), 2)


def test_a_data_figure_shows_its_own_sets_worst_bin_with_total_errors(five_sets):
    panels = report.data_figure(five_sets, "set4", most=3).axes[:-1]
    assert [axes.get_title() for axes in panels] == [f"$x_B$ ≈ {xB}" for xB in (0.05, 0.12, 0.4)]
    bars = np.array(panels[0].collections[0].get_segments())
    assert np.allclose(bars[:, :, 0].T, 0.04 - T)
    assert np.allclose(np.ptp(bars[:, :, 1], axis=1), 2 * np.hypot(0.3, 0.4))
    assert np.allclose(panels[0].lines[-1].get_ydata(), five_sets.cffs(0.05, T - 0.04)["ImH"].mean(axis=0), rtol=1e-4)


def test_the_worst_fitted_sets_are_unfolded(five_sets):
    sections = {section.title: section for section in report.ensemble_page(five_sets).sections}
    images = sections["Data against the fit"].blocks[1:]
    assert [image.caption[:4] for image in images if not image.folded] == ["set2", "set3", "set4"]


def test_a_page_keeps_no_figure(five_sets):
    def alive():
        gc.collect()
        return sum(type(thing) is Figure for thing in gc.get_objects())

    before, page = alive(), report.ensemble_page(five_sets)
    assert page.html().count("<img") == len(page.figures(".pdf")) > 5
    assert alive() <= before


def test_the_correlations_drawn_are_the_replicas(paper):
    cffs = paper.cffs(0.1, -0.3)
    rho = np.corrcoef(cffs["ReH"][:, 0], cffs["ImH"][:, 0])
    assert np.allclose(report.correlation_figure(paper, xB=0.1, t=-0.3).axes[0].images[0].get_array(), rho)


def test_a_learning_curve_passes_through_the_kept_weights_loss(paper):
    _, validation, kept = report.learning_figure(paper, 1).axes[0].lines
    at_kept = np.interp(kept.get_xdata()[0], *validation.get_data())
    assert at_kept == pytest.approx(paper.column("validation_loss")[0] / (~paper.split(0)).sum(), rel=1e-4)


def test_the_unit_gaussian_has_the_area_of_the_pulls(paper):
    axes = report.chi2_figure(paper).axes[1]
    (x, y), outline = axes.lines[0].get_data(), axes.patches[0].get_xy()
    assert np.trapezoid(y, x) == pytest.approx(abs(np.trapezoid(*outline.T[::-1])), rel=1e-3)
    assert np.average(x**2, weights=y) == pytest.approx(1, rel=1e-3)


def test_a_pull_is_fit_less_data_over_the_error(five_sets):
    frame = five_sets.fit.data.datasets[2].table.frame()
    drawn = report.data_figure(five_sets, "set2", most=8).axes[-1].lines[-1].get_ydata()
    assert np.allclose(drawn, (five_sets.predict(frame).mean(axis=0) - frame.value) / 0.5, atol=1e-3)


def test_local_fits_are_drawn_with_their_errors(paper):
    local = rows(cff="ImH", target="p", xB=0.1, Q2=2.5, t=T, mean=[9.0, 7.0, np.nan, 3.0], std=[1.0, 2.0, np.nan, 0.5])
    (axes,) = report.local_figure(paper, {name: local[name].to_numpy() for name in local}).axes
    bars = [[(0.1, 8), (0.1, 10)], [(0.2, 5), (0.2, 9)], [(0.4, 2.5), (0.4, 3.5)]]
    assert np.allclose(axes.collections[-1].get_segments(), bars)


def test_dots_mark_where_the_replicas_are_not_gaussian(paper):
    xB, minus_t = report.gaussianity_figure(paper, ["ImH"]).axes[0].lines[0].get_data()
    assert len(xB) > 0
    assert not cffmpi.summarize(paper.cffs(xB, -minus_t)["ImH"]).gaussian.any()


def test_the_pulls_of_a_closure_test_are_drawn_as_a_density():
    (axes,) = report.pull_figure({"pulls": {"edges": [-1, -0.5, 0, 2], "ImH": [2, 4, 4]}}).axes
    assert axes.patches[0].get_data().values == pytest.approx([0.4, 0.8, 0.2])


def test_a_weights_colour_is_the_legends_for_its_sign(paper):
    figure = report.network_figure(paper, 5)
    colours = np.concatenate([lines.get_colors() for lines in figure.axes[0].collections])
    legend = figure.legends[0]
    handles = {text.get_text(): line for text, line in zip(legend.texts, legend.get_lines(), strict=True)}
    is_negative = (colours == to_rgba(handles["negative weight"].get_color())).all(axis=1)
    assert np.array_equal(is_negative, paper.column("weights")[5] < 0)


def split(**columns):
    return sorted(sorted(curve.rows.tolist()) for curve in curves(made_table("table", observable="XUUw", **columns)))


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=8, unique=True), st.randoms())
def test_each_bin_in_xB_and_Q2_is_one_curve_in_t(bins, random):
    points = [(0.15 * 1.07**i, 1.5 * 1.07**j, t) for i, j in bins for t in T]
    random.shuffle(points)
    xB, Q2, t = np.array(points).T
    expected = sorted(np.flatnonzero((xB == x) & (q == Q2)).tolist() for x, q in set(zip(xB, Q2, strict=True)))
    jitter = np.array([random.uniform(0.997, 1.003) for _ in points])
    assert split(xB=xB * jitter, Q2=Q2, t=t) == expected


def test_a_mean_that_wobbles_by_a_few_percent_is_one_curve():
    assert split(xB=0.056, Q2=[1.79, 1.77, 1.91, 1.77], t=T) == [[0, 1, 2, 3]]  # COMPASS


def test_a_data_panel_names_its_observable_and_gives_units():
    columns = {"observable": "AUTI", "harmonic": "cos1", "spin_harmonic": "sin", "value": 0.1, "stat": 0.1}
    (axes,) = report.table_figure(Dataset(made_table("a", xB=[0.1, 0.2], Q2=2.0, t=-0.2, **columns))).axes
    assert axes.get_title() == "Q² ≈ 2 GeV², t ≈ −0.2 GeV²"
    assert axes.get_ylabel() == r"$A_\mathrm{UT,I}^{\sin(\phi-\phi_S)\cos\,\phi}$"


def test_every_observable_has_a_label_of_its_own_that_matplotlib_can_set():
    table = made_table("all", observable=list(LEPTOPRODUCTION), harmonic="cos2")
    labels = list(map(quantity_label, table.rows))
    assert len(set(labels)) == len(table)
    assert all(MathTextParser("path").parse(label).width for label in labels)


def test_the_coverage_of_gpds_is_drawn_too():
    found = {key: {"value": 0.4, "error": 0.1} for key in IDEAL}
    axes = report.coverage_figure({"at_data": {"ImH": found}, "outside": {}, "gpds": {"H_u": found}}).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Im H", "$H^{u}$"]
    assert axes.containers[-1][0].get_xydata().tolist() == [[0.4, 1]]


def test_a_replica_that_is_not_there_is_refused(five_sets):
    with pytest.raises(cffmpi.InputError, match="from 0 to 31"):
        report.network_figure(five_sets, 32)


def test_a_drift_is_one_curve_and_a_leap_is_two():
    assert split(xB=[0.08, 0.10, 0.11, 0.12], Q2=[1.9, 2.5, 2.9, 3.6], t=T) == [[0, 1, 2, 3]]
    assert split(xB=[0.2, 0.201, 0.3, 0.3], Q2=2.0, t=T) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("beam", [{"beam_energy": [4.5, 5.5] * 2}, {"beam_charge": [-1, 1] * 2}])
def test_two_beams_are_two_curves_in_phi(beam):
    assert split(xB=0.3, Q2=2.0, t=-0.2, phi=[30, 40, 90, 100], **beam) == [[0, 2], [1, 3]]


def test_cross_sections_at_two_Q2_are_two_curves_in_xB():
    assert split(xB=[1e-3, 2e-3, 3e-3, 4e-3, 5e-3, 6e-3], Q2=[4, 8] * 3) == [[0, 2, 4], [1, 3, 5]]
