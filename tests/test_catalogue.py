import shutil

import numpy as np
import pytest
from helpers import EXAMPLES, import_gepard, printed_table, run

import cffmpi
from cffmpi.measurements import catalogue
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.reading import read_dataset
from cffmpi.measurements.table import harmonic_orders
from cffmpi.problem.fit import read_fit

BUNDLED = {"hermes2009-alui": [5], "hermes2009-ac": [32]}
# Gepard's parser drops an exponent written with E, and a minus sign written as U+2212.
MISREAD = {81, 141, 142}


@pytest.mark.parametrize("listing", catalogue.listings().values(), ids=catalogue.listings())
def test_table_equals_gepards_reading(listing):
    gepard, ids = import_gepard(), listing.gepard or BUNDLED[listing.name]
    ours = read_dataset(DataEntry(table=listing.name, binning="all"))
    theirs = [pt for id_ in ids for pt in gepard.dset[id_] if pt.val or pt.get("errstat") or pt.err]
    rows, (order, sine) = ours.table.rows, harmonic_orders(ours.table.rows)
    assert len(rows) == len(theirs)

    def column(key, default=np.nan):
        return np.array([pt.get(key, default) for pt in theirs], float)

    for key in ("xB", "Q2", "t"):
        assert np.allclose(rows[key], column(key), equal_nan=True)
    assert np.allclose(np.cos(np.radians(rows["phi"]) + 1), np.cos(np.pi - column("phi") + 1), equal_nan=True)
    assert set(rows["target"]) == {"n" if theirs[0].process == "en2engamma" else "p"}
    if theirs[0].observable != "XGAMMA":
        assert np.allclose(rows["beam_energy"], column("in1energy"))
        assert np.allclose(np.nan_to_num(rows["beam_charge"], nan=1), column("in1charge"))
    if "FTn" in theirs[0]:
        assert np.array_equal(np.where(sine, -order, order), column("FTn"))
    if MISREAD & set(ids):
        return
    # Gepard holds values in the BMK frame.
    sign = np.where((order >= 0) & ((order % 2 == 1) != sine), -1, 1) * np.where(rows["spin_harmonic"] == "", 1, -1)
    scale = 2 * np.pi if theirs[0].observable == "XSintphi" else 1
    assert np.allclose(rows["value"] * sign * scale, column("val"))
    stat = [pt.errstat if "y1errorstatistic" in pt else pt.err for pt in theirs]
    assert np.allclose(rows["stat"] * scale, stat)
    total = np.hypot(ours.errors, sum(ours.normalizations.values()) * rows["value"]) * scale
    assert np.allclose(total, column("err"), rtol=0.02 if listing.normalization_in_syst else 1e-5)


def test_each_longitudinal_table_has_its_papers_spin_axis():
    tables = {name: read_dataset(DataEntry(table=name)).table.rows for name in catalogue.listings() if "-a" in name}
    axes = {name: set(rows["spin_axis"]) for name, rows in tables.items() if rows["observable"][0] in ("AUL", "ALL")}
    assert len(axes) == 7
    assert axes == {name: {"photon" if name.startswith("clas2015") else "beam"} for name in axes}


def test_rows_that_gepard_misreads():
    assert read_dataset(DataEntry(table="clas2008-alu")).table.rows["value"][[1, 5]].tolist() == [-0.034, -0.022]
    stat = read_dataset(DataEntry(table="halla2022-xuu")).table.rows["stat"]
    assert stat[-2] == 6.3e-5  # written with an exponent
    assert stat.max() < 1


@pytest.mark.parametrize(("preset", "points", "limit"), [("world-harmonics", 339, 0.9), ("world-phi", 6901, 1.1)])
def test_world_presets(preset, points, limit):
    info = cffmpi.train(preset, replicas=64).info()
    assert info["points"] == points
    assert info["chi2_of_mean"] <= limit * points
    assert info["kept"] >= 0.9 * 64
    assert any("halla2015" in name for name in info["shifts"])


@pytest.mark.parametrize("name", ["world-hera", "world-flavours", "world-dispersive"])
def test_example_cards(name):
    info = cffmpi.train(EXAMPLES / f"{name}.toml", replicas=32).info()
    assert info["chi2_of_mean"] <= 0.9 * info["points"]


@pytest.mark.parametrize(
    "pair",
    [("hermes2009-ac", "hermes2012-ac"), ("clas2015-xuu", "clas2015-xuuw"), ("h1-2007-sigma", "h1-2009-dsigma-dt")],
)
def test_overlapping_tables_are_refused(pair):
    card = {"data": [{"table": name} for name in pair]}
    with pytest.raises(cffmpi.InputError, match="same events twice"):
        read_fit(card)
    assert len(read_fit(card | {"allow_overlap": True}).data.datasets) == 2


def test_a_table_that_is_cut_away_overlaps_with_none():
    card = {"data": [{"table": "hermes2009-ac", "cuts": {"Q2_min": 50}}, {"table": "hermes2012-ac"}]}
    assert read_fit(card).data.names == ["hermes2012-ac"]


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(catalogue, "find_spec", lambda _: None)
    monkeypatch.setattr(catalogue, "_gepard_files", catalogue._gepard_files.__wrapped__)
    with pytest.raises(cffmpi.InputError, match=r"extra `world`.*pip install gepard"):
        read_fit("world-harmonics")
    assert len(read_fit("hermes").data.values) == 18


def test_an_export_reads_back(tmp_path):
    assert "hermes2012-ac" in printed_table("data").name.tolist()
    run("data", "halla2015-xuu", "-o", "export.csv", "--plot", "plot.pdf")
    again, original = (read_dataset(DataEntry(table=name)).table.rows for name in ("export.csv", "halla2015-xuu"))
    assert all(np.allclose(again[key], original[key]) for key in ("t", "phi", "value", "stat", "syst"))
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_clas12_example_takes_a_downloaded_file(tmp_path):
    axes = {"phi": "column1", "Q2": 2.0, "xB": 0.15, "t": -0.2, "in1energy": 10.6}
    keys = "".join(f"x{i}name = {name}\nx{i}value = {value}\n" for i, (name, value) in enumerate(axes.items(), 1))
    keys += "x1unit = rad\nprocess = ep2epgamma\nin1particle = em\n"
    keys += "y1name = ALU\ny1value = column2\ny1errorstatistic = 0.02\n"
    (tmp_path / "clas12_bsa.dat").write_text(keys + "1.5 0.2\n4.7 -0.2\n")
    added = read_fit(shutil.copy(EXAMPLES / "world-clas12.toml", tmp_path)).data.datasets[-1]
    assert added.table.rows["phi"] == pytest.approx(np.degrees([1.5, 4.7]))
