from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import import_gepard, refusal, rows, run

import cffmpi
from cffmpi import InputError

GRID = {"xB": [0.05, 0.1, 0.2], "t": [-0.1, -0.3], "Q2": [2.0, 4.0]}


@pytest.fixture(scope="module")
def fit():
    return cffmpi.train("hermes", replicas=16)


def test_pandas_reads_every_replica(fit):
    cffmpi.save(fit, "fit.h5")
    run("export", "fit.h5", "-o", "cffs.csv", "--xB", "0.05,0.1,0.2", "--t=-0.1,-0.3")
    table = pd.read_csv("cffs.csv", comment="#")
    assert len(table) == 6 * fit.samples
    assert set(table.Q2) == {2.5}
    for place, (replica, own) in enumerate(table.groupby("replica")):
        assert replica == fit.ids[fit.kept][place]
        for name, values in fit.cffs(own.xB, own.t, own.Q2).items():
            assert own[name].to_numpy() == pytest.approx(values[place], rel=1e-7)


def test_xarray_reads_a_grid_with_its_units_and_what_is_assumed(paper, fit):
    xarray = pytest.importorskip("xarray")
    cffmpi.export(fit, "cffs.nc", **GRID)
    found = xarray.load_dataset("cffs.nc")
    assert found.ReE.dims == ("replica", "xB", "t", "Q2")
    assert found.ReE.sel(xB=0.2, t=-0.1, Q2=4).values == pytest.approx(fit.cffs(0.2, -0.1, 4)["ReE"][:, 0])
    assert found.t.units == "GeV^2"
    cffmpi.export(paper, "paper.nc", xB=0.1, t=-0.2)
    assert "Assumed zero: ReE ImE" in xarray.load_dataset("paper.nc").comment
    cffmpi.export("gk16", "gpds.nc", x=[-0.2, 0.2], xi=[0.1, 0.2], t=-0.1, Q2=4)
    assert xarray.load_dataset("gpds.nc").H_g.sel(x=0.2, xi=0.2).item() == pytest.approx(0.58093562)  # from PARTONS


@pytest.mark.parametrize(("gpd", "antiquark"), [("H", -1), ("Ht", 1)])
def test_parton_reads_the_lhapdf_set(gpd, antiquark):
    parton = pytest.importorskip("parton")
    name = "gk16-evolved:nf=3"
    run("export", name, "-o", "sets/GK", "--lhapdf", gpd, "--t=-0.2", "--Q2", "4,9,30,45")
    pdf, x = parton.mkPDF("GK", 0, pdfdir="sets"), np.array([0.003, 0.07, 0.33])
    ours = cffmpi.open_source(name).gpds(np.r_[x, -x], 0, -0.2, 30.0)
    expected = {
        2: x * ours[f"{gpd}_u"][0, :3],
        -1: antiquark * x * ours[f"{gpd}_d"][0, 3:],
        21: ours[f"{gpd}_g"][0, :3],
    }
    for code, values in expected.items():
        assert pdf.xfxQ2(code, x, 30.0).ravel() == pytest.approx(values, rel=1e-3)
    assert np.interp(2.0, *(pdf.pdfset.info[f"AlphaS_{key}"] for key in ("Qs", "Vals"))) == pytest.approx(0.3)


def gepard_point(gepard, observable, **more):
    beam = {"in1energy": 10.6, "in1charge": -1, "in1polarization": int(observable != "AUL"), "in2particle": "p"}
    target = {"in2polarization": 1, "in2polarizationvector": "L"} if observable == "AUL" else {}
    point = gepard.DataPoint(
        process="ep2epgamma", exptype="fixed target", observable=observable, **beam, **target, **more
    )
    point.prepare()
    return point


@pytest.mark.parametrize("observable", ["XUU", "ALU", "AUL"])
def test_gepard_predicts_as_cffmpi_does(fit, observable):
    gepard, where, angles = import_gepard(), {"xB": 0.2, "t": -0.3, "Q2": 2.5}, np.array([25.0, 100.0, 230.0])
    table = rows(observable=observable, beam_energy=10.6, beam_charge=-1, phi=angles, **where)
    points = [gepard_point(gepard, observable, phi=np.pi - np.radians(phi), **where) for phi in angles]
    for source, ours in (("km09b", "km09b"), (fit, fit.best_replica())):
        theory = cffmpi.gepard_theory(source)
        assert list(map(theory.predict, points)) == pytest.approx(cffmpi.open_source(ours).predict(table)[0], rel=1e-4)
    samples = fit.predict(table)[:, 0]
    assert theory.predict(points[0], uncertainty=True) == pytest.approx((samples.mean(), samples.std(ddof=1)), rel=1e-4)


def test_without_our_flip_terms_gepard_gives_those_of_the_eight_cffs(fit):
    gepard, where = import_gepard(), {"xB": 0.2, "t": -0.3, "Q2": 2.5}
    eight = {name: values[3, 0] for name, values in fit.cffs(**where).items() if "_" not in name}
    table = rows(observable="XUU", beam_energy=10.6, beam_charge=-1, phi=180, **where, **eight)
    theory = cffmpi.gepard_theory(fit, 3, helicity_flip=False)
    assert theory.predict(gepard_point(gepard, "XUU", phi=0.0, **where)) == pytest.approx(
        cffmpi.predict_columns(table)[0], rel=1e-4
    )


def test_gepard_takes_harmonics_of_its_own_data(fit):
    point = import_gepard().dset[32][0]  # HERMES's charge asymmetry
    theirs = cffmpi.gepard_theory(fit).predict(point, orig_conventions=True)
    where = {"xB": point.xB, "t": point.t, "Q2": point.Q2, "beam_energy": point.in1energy}
    table = rows(observable=point.observable, harmonic=f"cos{point.FTn:.0f}", **where)
    ours = fit.best_replica().predict(table)[0, 0]
    assert theirs == pytest.approx(ours, abs=1e-3)
    assert cffmpi.gepard_theory(fit).chisq([point]) == pytest.approx(
        ((ours - point.origval) / point.err) ** 2, abs=0.02
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cffmpi.export("km09b", "out.txt", **GRID), "End its name in .csv"),
        (lambda: cffmpi.export("km09b", "out.csv", x=0.1, **GRID), "For CFFs give xB and t"),
        (lambda: cffmpi.export("km09b", "out.csv", names=["ImE"], **GRID), "has no CFF 'ImE'"),
        (lambda: cffmpi.export("km09b", "out.nc", x=0.1, xi=0.1, t=0, Q2=4), "no GPDs"),
        (lambda: cffmpi.export_lhapdf("km09b", "set"), "no GPDs"),
        (lambda: cffmpi.export_lhapdf("gk16", "my set"), "cannot name an LHAPDF set"),
        (lambda: cffmpi.export_lhapdf("gk16", "set", t=[0, -1]), "one value of t"),
        (lambda: cffmpi.export_lhapdf("gk16", "set", Q2=[4, 8]), "at least four"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(call, message):
    with pytest.raises(InputError, match=message):
        call()
    assert not list(Path().iterdir())


def test_an_earlier_export_is_kept():
    Path("cffs.csv").write_text("mine")
    assert "already exists" in refusal("export", "km09b", "-o", "cffs.csv", "--xB", "0.1", "--t=-0.2")
    assert Path("cffs.csv").read_text() == "mine"


def test_what_depends_on_t_alone_needs_no_x(fit):
    run("export", "km09b", "-o", "C.csv", "--t=-0.2,-0.4", "--names", "subtraction")
    expected = cffmpi.open_source("km09b").cffs(0.1, [-0.2, -0.4], 2)["subtraction"][0]
    assert pd.read_csv("C.csv", comment="#").subtraction.to_numpy() == pytest.approx(expected)
    cffmpi.export("gk16", "gA.csv", t=0, Q2=4, names="gA_u-d")
    assert pd.read_csv("gA.csv", comment="#")["gA_u-d"].item() == pytest.approx(0.926 + 0.341, abs=1e-3)
    for source, names, message in (
        (fit, "subtraction", "model.dispersion = true"),
        (fit, "ImH", "give xB"),
        ("gk16", "J_q", "give Q2"),
    ):
        with pytest.raises(InputError, match=message):
            cffmpi.export(source, "refused.csv", t=-0.2, names=names)
