"""Rows that name a GPD or a moment: how they are read, cut, refused and exported."""

from pathlib import Path

import numpy as np
import pytest
from helpers import run

import cffmpi
from cffmpi.ensemble.reach import Reach
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.reading import read_dataset
from cffmpi.problem.fit import read_data
from cffmpi.problem.quantities import data_sites

HEADER = "observable,x,xi,t,Q2,value,stat\n"
MIXED = HEADER + (
    "H_u,0.1,0,0,4,6.5,0.1\nH_u,-0.1,0,0,4,-1.1,0.1\nHt_g,0.3,0.2,-0.3,10,0.09,0.02\n"
    "E_u-d,0.4,0.2,-0.5,4,0.3,0.1\nA20_u,,,-0.2,4,0.28,0.02\nF1,,,-0.5,,0.42,0.01\n"
)


def read(text, **keys):
    Path("table.csv").write_text(text, "utf-8")
    return read_dataset(DataEntry(table="table.csv", **keys))


def test_values_and_moments_are_read_and_exported():
    dataset = read(MIXED)
    rows = dataset.table.rows
    assert rows["observable"].tolist() == ["H_u", "H_u", "Ht_g", "E_u-d", "A20_u", "F1"]
    np.testing.assert_array_equal(rows["x"], [0.1, -0.1, 0.3, 0.4, np.nan, np.nan])
    np.testing.assert_array_equal(rows["xi"], [0, 0, 0.2, 0.2, np.nan, np.nan])
    run("data", "table.csv", "-o", "export.csv")
    assert read_dataset(DataEntry(table="export.csv")).fingerprint == dataset.fingerprint
    assert read(MIXED.replace("0.3,0.2", "0.3,0.25")).fingerprint != dataset.fingerprint


def test_headers_names_and_constants_as_people_write_them():
    rows = read("x;ξ;Q [GeV];Observable;value;stat\n0,4;0,2;2;e_u − d;0,3;0,1\n", constants={"t": -0.5}).table.rows
    assert rows[["observable", "x", "xi", "t", "Q2"]].tolist() == [("E_u-d", 0.4, 0.2, -0.5, 4.0)]
    constants = {"observable": "H_d", "xi": 0, "t": 0, "Q2": 4}
    assert read("z,value,stat\n0.2,2,0.1\n", constants=constants, columns={"x": "z"}).table.rows["x"] == 0.2


@pytest.mark.parametrize("name", ["E~_u", "e~_u", "Ẽ_u", "E\u0303_u", r"$\tilde{E}_u$", r"$\widetilde E_{u}$"])
def test_a_tilde_is_read(name):
    assert read(f"{HEADER}{name},0.2,0,0,4,1,1\n").table.rows["observable"] == "Et_u"


def test_names_that_differ_by_a_tilde_stay_apart():
    text = HEADER + "H,0.2,0,0,4,2,1\nH~,0.2,0,0,4,1,1\n"
    aliases = {"H": "H_u-d", "H~": "Ht_u-d"}
    assert read(text, aliases=aliases).table.rows["observable"].tolist() == ["H_u-d", "Ht_u-d"]
    assert read(text, aliases=aliases, observables=["H"]).table.rows["value"].tolist() == [2]
    with pytest.raises(cffmpi.InputError, match="both 'H' and 'H~'"):
        read(text, constants={"observable": "H_u-d"})


def test_charm_may_be_negative():
    assert read(HEADER + "H_c,-0.001,0,0,2,90,5\n").table.rows["value"] == 90


def test_a_gpd_is_extrapolated_away_from_its_rows_and_from_the_crossover_line():
    fitted = read(MIXED + "ImH,,,-0.8,9,5,1\n", constants={"xB": 0.4}).table.rows
    expected = {
        "H_u,0.12,0,0,10": False,
        "H_u,-0.1,0,0,4": False,
        "H_u,0.9,0,0,4": True,
        "H_u,-0.4,0.2,-0.5,4": True,
        "H_u,0.25,0.25,-0.8,9": False,  # where Im H was measured
        "H_u,0.7,0.25,-0.8,9": True,
        "H_u,0.03,0.03,-0.8,9": True,
        "F1,,,-0.55,": False,
        "F1,,,-3,": True,
    }
    asked = read(HEADER + "".join(f"{row},-1,1\n" for row in expected)).table.rows
    assert Reach(fitted, 2.5).outside_rows(asked).tolist() == [*expected.values()]
    for rows in (fitted, fitted[:-1]):  # rows of GPDs make no CFF a measured one
        assert Reach(rows, 2.5).outside(data_sites(fitted[:-1])).all()
    assert Reach(fitted[-1:], 2.5).outside_rows(asked).tolist() == [i != 4 for i in range(len(asked))]


def test_other_tables_keep_their_own_x_and_xi():
    table = read("observable,x,xi,xB,t,value,stat\nImH,low,0.11,0.2,-0.3,5,1\n").table
    assert np.isnan(table.rows[["x", "xi"]].tolist()).all()
    assert table.frame()["x"].tolist() == ["low"]


def test_a_table_of_both_kinds():
    rows = read(HEADER + "ImH,,0.11,-0.3,4,5,1\nH_u,0.1,0.2,-0.3,4,5,1\n", constants={"xB": 0.2}).table.rows
    np.testing.assert_array_equal(rows[["xB", "xi"]].tolist(), [[0.2, np.nan], [np.nan, 0.2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "H_u,1.2,0,0,4,1,1", r"line 2: x = 1.2 must lie between −1 and 1"),
        (HEADER + "H_u,-1.2,0,0,4,1,1", "x = -1.2 must lie"),
        (HEADER + "H_u,0.2,1,0,4,1,1", "xi = 1 must be at least 0 and below 1"),
        (HEADER + "H_u,0.2,-0.1,0,4,1,1", "xi = -0.1 must be"),
        (HEADER + "H_u,0,0,0,4,1,1", "singular"),
        (HEADER + "H_u,0.2,,0,4,1,1", "`xi` is empty"),
        (HEADER + "H_u,0.2,0,0.3,4,1,1", "t is negative"),
        (HEADER + "A20_u,,,-0.3,,1,1", "`Q2` is empty"),
        (HEADER + "A20_u,,0.2,-0.3,4,1,1", "neither x nor xi"),
        (HEADER + "H_u,-0.1,0,0,4,1.1,0.1", "Reverse the sign"),
        (HEADER + "HT_u-d,0.2,0,0,4,1,1", "chiral-odd"),
        (HEADER + "BT20_u-d,,,-0.2,4,1,1", "chiral-odd"),
        (HEADER + "Im H_T,,,-0.2,4,1,1", "chiral-odd"),
        (HEADER + "A20_ud,,,0,4,1,1", r"Did you mean 'A20_u[-+]d'"),
        ("observable,xB,xi,t,Q2,value,stat\nH_u,0.2,0,0,4,1,1", "has no column `x`"),
        ("observable,x,t,Q2,value,stat\nH_u,0.2,0,4,1,1", "has no column `xi`"),
        ("observable,Q2,value,stat\nGE,0.5,0.34,0.01", 'columns.t = "Q2"'),
        ("observable,target,t,Q2,value,stat\nA20_u,n,0,4,1,1", "exchange u and d"),
    ],
)
def test_bad_rows_are_refused(text, message):
    with pytest.raises(cffmpi.InputError, match=message):
        read(text + "\n")


def test_elastic_scattering_in_its_own_variable():
    keys = {"columns": {"t": "Q2"}, "units": {"t": "-t"}}
    rows = read("observable,target,Q2,value,stat\nGM,n,0.5,-0.65,0.02\n", **keys).table.rows
    assert rows["t"] == -0.5
    assert np.isnan(rows["Q2"])


def test_cuts():
    def kept(of_table=None, of_card=None):
        card = {"data": [{"table": "table.csv", "cuts": of_table or {}}], "cuts": of_card or {}}
        return read_data(card)[1].table.rows["observable"].tolist()

    read(MIXED)
    assert kept({"x_min": 0.2, "xi_max": 0.1}) == ["A20_u", "F1"]
    assert kept({"Q2_min": 5}) == ["Ht_g", "F1"]
    assert len(kept(of_card={"Q2_min": 5, "t_over_Q2_max": 0.01, "xB_min": 0.3})) == 6
    assert kept(of_card={"t_min": -0.25}) == ["H_u", "H_u", "A20_u"]


def test_a_covariance_matrix_follows_the_cuts():
    matrix = 0.01 * (np.eye(6) + 0.1 * np.outer(np.arange(6), np.arange(6)))
    np.savetxt("matrix.txt", matrix)
    found = read(MIXED, covariance="matrix.txt", cuts={"x_min": 0.2}).covariance
    np.testing.assert_allclose(found, matrix[2:, 2:])


def test_repeats_are_told_by_x_and_xi():
    def table(name, xi, digits):
        lines = (f"H_u,{x:.{digits}f},{xi},-0.5,4,{1 / x:.{digits}f},0.1\n" for x in np.linspace(0.3, 0.7, 8))
        Path(name).write_text(HEADER + "".join(lines))
        return {"table": name}

    first = table("a.csv", 0.2, 5)
    with pytest.raises(cffmpi.InputError, match="same events twice"):
        read_data({"data": [first, table("b.csv", 0.2, 3)]})
    assert len(read_data({"data": [first, table("b.csv", 0.1, 3)]})[1].values) == 16
    read(HEADER + "".join(f"H_u,{x},0.2,-0.5,4,1,0.1\n" for x in (0.3, 0.4, 0.5)))
    assert len(read_data({"data": [{"table": "table.csv"}]})[1].values) == 3


def test_an_ensemble_file_keeps_the_rows_and_their_covariance():
    Path("table.csv").write_text(MIXED + "ImH,,,-0.3,4,5,1\n")
    np.savetxt("matrix.txt", 0.01 * (np.eye(7) + 0.5))
    entry = {"table": "table.csv", "constants": {"xB": 0.2}, "covariance": "matrix.txt"}
    card = {"data": [entry], "model": {"kind": "gpd"}, "training": {"max_epochs": 5}}
    cffmpi.train(card, "fit.h5", replicas=2)
    (stored,) = cffmpi.load("fit.h5").fit.data.datasets
    assert stored.fingerprint == read_data(card)[1].datasets[0].fingerprint
    assert stored.table.frame()["x"].tolist()[:2] == [0.1, -0.1]
