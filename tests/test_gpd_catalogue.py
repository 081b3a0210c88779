"""The catalogue's PDFs, form factors and lattice results, against sum rules, Kelly's fit and the GK model."""

from functools import cache

import numpy as np
import pytest
from helpers import refusal, run

import cffmpi
from cffmpi.measurements import catalogue
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.reading import read_dataset
from cffmpi.physics.form_factors import dirac_pauli
from cffmpi.problem.fit import read_data

SIZES = {"ye2018-elastic": 64, "jam2022-unpolarised": 105, "jam2022-polarised": 105, "etmc2019-bt20": 19}
SIZES |= {"etmc2023-isovector": 135, "etmc2023-isoscalar": 135, "etmc2023-gpds": 72, "etmc2025-gpds": 58}
SIZES |= {"mit2023-gluon": 29, "hadstruc2024-moments": 140}
LATTICE = [name for name, one in catalogue.listings().items() if one.errors == "lattice"]


@cache
def whole(name):
    return read_dataset(DataEntry(table=name))


def rows_of(table, name):
    rows = whole(table).table.rows
    return rows[rows["observable"] == name]


def integral(table, name, power):
    """∫ x^power F dx, over the table's range on both sides of zero."""
    rows = rows_of(table, name)
    sides = (rows[rows["x"] > 0], rows[rows["x"] < 0])
    return sum(np.trapezoid(r["x"] ** power * r["value"] * abs(r["x"]), np.log(abs(r["x"]))) for r in sides)


@pytest.mark.parametrize("name", [name for name, one in catalogue.listings().items() if not one.is_dvcs])
def test_each_table_has_a_well_conditioned_covariance_and_its_notes(name):
    dataset = whole(name)
    sizes = np.linalg.eigvalsh(dataset.covariance / np.outer(dataset.errors, dataset.errors))
    assert len(sizes) == SIZES[name]
    assert sizes[0] > sizes[-1] / 2000
    assert sizes[-1] > 2
    rows = dataset.table.rows
    np.testing.assert_allclose(dataset.errors, np.hypot(rows["stat"], np.nan_to_num(rows["syst"])))
    assert any(": checked: " in note for note in catalogue.notes(name))
    assert any("systematic error of 30%" in note for note in catalogue.notes(name)) == (name in LATTICE)


def test_elastic_form_factors_agree_with_kellys():
    for i, function in enumerate(("F1", "F2")):
        scalar, vector = (rows_of("ye2018-elastic", f"{function}_{partons}") for partons in ("u+d", "u-d"))
        proton, neutron = (dirac_pauli(scalar["t"], np.array(target), "kelly")[i] for target in (False, True))
        np.testing.assert_allclose(vector["value"], proton - neutron, rtol=0.022)
        np.testing.assert_allclose(scalar["value"], 3 * (proton + neutron), **[{"rtol": 0.023}, {"atol": 0.115}][i])


def test_pdfs_obey_the_sum_rules():
    table = "jam2022-unpolarised"
    assert [integral(table, name, 0) for name in ("H_u", "H_d")] == pytest.approx([1.94, 0.98], abs=0.01)
    momentum = integral(table, "H_u", 1) + integral(table, "H_d", 1) + integral(table, "H_g", 0)
    assert momentum == pytest.approx(0.94, abs=0.005)
    axial = integral("jam2022-polarised", "Ht_u", 0) - integral("jam2022-polarised", "Ht_d", 0)
    assert axial == pytest.approx(1.15, abs=0.01)


def test_many_pdf_points_do_not_average_the_error_away():
    """As independent rows, the sea's 11 points below x = 0.02 would fix its size three times better than one does."""
    dataset = read_dataset(DataEntry(table="jam2022-unpolarised", observables=["H_u"], cuts={"x_max": 0.02}))
    shift = dataset.errors * np.sign(dataset.table.rows["x"])
    assert len(shift) == 22
    assert shift @ np.linalg.solve(dataset.covariance, shift) < 4


@pytest.mark.parametrize("table", ["etmc2023-isovector", "hadstruc2024-moments"])
def test_lattice_moments_agree_with_form_factors_and_pdfs(table):
    for i, name in enumerate(("A10_u-d", "B10_u-d")):
        rows = rows_of(table, name)
        proton, neutron = (dirac_pauli(rows["t"], np.array(target), "kelly")[i] for target in (False, True))
        assert 1 < np.median(rows["value"] / (proton - neutron)) < 1.6  # a heavy pion makes a nucleon small
    rows = rows_of(table, "A20_u-d")
    measured = integral("jam2022-unpolarised", "H_u", 1) - integral("jam2022-unpolarised", "H_d", 1)
    assert 1 < rows["value"][rows["t"].argmax()] / measured < 2  # a heavy pion raises it


@pytest.mark.parametrize("name", LATTICE)
def test_lattice_tables_agree_with_the_gk_model_within_their_errors(name):
    dataset = whole(name)
    residuals = cffmpi.open_source("gk16").predictions(dataset.table)[0] - dataset.table.rows["value"]
    assert residuals @ np.linalg.solve(dataset.covariance, residuals) < 1.3 * len(residuals)


@pytest.mark.parametrize("name", LATTICE)
def test_the_lattice_systematic_does_not_average_away(name):
    dataset, rows = whole(name), whole(name).table.rows
    first = rows["observable"] == rows["observable"][0]
    size = rows["syst"][first] / 0.3
    error_of_scale = (size @ np.linalg.solve(dataset.covariance[np.ix_(first, first)], size)) ** -0.5
    assert error_of_scale > 0.15


def test_the_jackknife_gives_the_files_errors():
    """The figures at t = −0.33 GeV² are the file's `value` and `stat_unc`."""
    for name, expected in (("A20_u-d", [0.173020, 0.001656]), ("A32_u-d", [0.237025 / 4, 0.012134 / 4])):
        rows = rows_of("hadstruc2024-moments", name)
        assert rows[rows["t"] == -0.33][["value", "stat"]].item() == pytest.approx(expected, rel=1e-3)


def test_choosing_rows_keeps_their_covariance():
    full = whole("hadstruc2024-moments")
    part = read_dataset(DataEntry(table="hadstruc2024-moments", observables=["B20_u-d"], cuts={"t_min": -0.7}))
    chosen = (full.table.rows["observable"] == "B20_u-d") & (full.table.rows["t"] > -0.7)
    np.testing.assert_array_equal(part.covariance, full.covariance[np.ix_(chosen, chosen)])


def test_a_card_may_restate_the_systematic_error():
    dataset = read_dataset(DataEntry(table="mit2023-gluon", constants={"syst": "10%"}))
    np.testing.assert_allclose(dataset.errors, np.hypot(dataset.table.rows["stat"], dataset.table.rows["value"] / 10))


def test_moments_and_curves_of_the_same_matrix_elements_overlap():
    with pytest.raises(cffmpi.InputError, match="same events twice"):
        read_data({"data": [{"table": "etmc2023-isovector"}, {"table": "etmc2023-gpds"}]})
    others = [{"table": name} for name in SIZES if name != "etmc2023-gpds"]
    assert len(read_data({"data": others})[1].values) == 790


def test_an_export_with_its_covariance_reads_back():
    run("data", "etmc2025-gpds", "-o", "rows.csv", "--covariance", "matrix.csv")
    again = read_dataset(DataEntry(table="rows.csv", covariance="matrix.csv"))
    np.testing.assert_allclose(again.covariance, whole("etmc2025-gpds").covariance, rtol=1e-10)
    assert "needs one table that has a covariance" in refusal("data", "hermes2009-ac", "--covariance", "none.csv")


def test_the_pdfs_keep_their_scale_and_their_four_flavours():
    with pytest.raises(cffmpi.InputError, match=r"4 active flavours.* In the card, set `model.nf = 4`"):
        read_data({"data": [{"table": "jam2022-unpolarised"}], "model": {"kind": "gpd", "order": "NLO", "nf": 3}})
    with pytest.raises(cffmpi.InputError, match="given at one scale"):
        read_dataset(DataEntry(table="jam2022-unpolarised", constants={"Q2": 10}))


def test_one_function_is_not_split_over_two_data_sets():
    def card(second):
        near = {"name": "near", "observables": ["A20_u-d"], "cuts": {"t_min": -0.5}}
        far = {"name": "far", "observables": [second], "cuts": {"t_max": -0.5}}
        return {"data": [{"table": "etmc2023-isovector"} | keys for keys in (near, far)]}

    assert read_data(card("B20_u-d"))[1].names == ["near", "far"]
    with pytest.raises(cffmpi.InputError, match="same events twice"):
        read_data(card("A20_u-d"))
