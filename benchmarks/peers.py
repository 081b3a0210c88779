"""Against Gepard, on one core."""

from timing import best_time, heading, once, show, use_one_core

use_one_core()

import gepard
import numpy as np
import pandas as pd

import cffmpi
from cffmpi.measurements.catalogue import listings
from cffmpi.physics.cffs import TWIST_TWO
from cffmpi.physics.constants import M

CFFS = dict(zip(TWIST_TWO, [-2.0, 7.0, 1.5, -3.0, 0.8, 2.5, 12.0, -6.0], strict=True))
# Constant CFFs, so that Gepard pays for its observables alone.
CONSTANT = type(
    "Constant",
    (gepard.KellyEFF, gepard.CFF, gepard.BM10ex),
    {name: lambda self, pt, value=value: value for name, value in CFFS.items()},
)()


class PapersModel(gepard.KellyEFF, gepard.DispersionFixedPoleCFF, gepard.BM10ex):
    """`kms11` has H alone."""

    def ReE(self, pt):
        return 0.0

    ImHt = ReHt = ReEt = ReE


def compare(work, ours, theirs):
    show(work, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.0f}×")


def model_fit():
    theory = PapersModel()
    theory.parameters.update(Nsea=1.5, alS=1.13, alpS=0.15, mS2=0.5, rS=1.0, bS=2.0, Nv=1.35, alv=0.43, alpv=0.85)
    theory.parameters.update(rv=1.11, bv=1.79, mv2=0.51**2, C=2.25, mC2=1e9)
    theory.parameters_limits.update(rv=(0, 30), bv=(0, 30), mv2=(1e-4, 900), mC2=(1, 1e10))
    theory._release_parameters("rv", "bv", "mv2", "C")
    fitter = gepard.MinuitFitter(gepard.dset[5] + gepard.dset[32][18:], theory)
    theirs = once(fitter.fit)
    assert abs(fitter.minuit.fval - cffmpi.fit_model("paper2011").chi2) < 0.1, fitter.minuit.fval
    compare("The paper's model fit, against MinuitFitter", best_time(lambda: cffmpi.fit_model("paper2011")), theirs)


def new_rows(count=10_000):
    draw = np.random.default_rng(1).uniform
    table = pd.DataFrame({"observable": np.resize(["XUU", "XLU", "ALU", "AC"], count), "xB": draw(0.1, 0.35, count)})
    table = table.assign(beam_energy=10.6, beam_charge=1, t=draw(-0.6, -0.2, count), phi=draw(0, 360, count), **CFFS)
    table["Q2"] = 2 * M * 10.6 * table.xB * draw(0.5, 0.7, count)
    beam = {"process": "ep2epgamma", "exptype": "fixed target", "in1energy": 10.6, "in1charge": 1, "in2particle": "p"}
    points = [
        gepard.DataPoint(xB=r.xB, Q2=r.Q2, t=r.t, phi=np.radians(180 - r.phi), observable=r.observable, **beam)
        for r in table.itertuples()
    ]
    for pt in points:
        pt.in1polarization = int(pt.observable in ("XLU", "ALU"))
    values = []
    theirs = once(lambda: values.extend(map(CONSTANT.predict, points)))
    assert np.allclose(values, cffmpi.predict_columns(table), rtol=1e-4, atol=1e-7)
    compare(
        f"Observables for {count} new rows, against BM10ex", best_time(lambda: cffmpi.predict_columns(table)), theirs
    )


def ensemble_predictions():
    ensemble, table = (
        cffmpi.train("world-phi", settings={"training.max_epochs": 100, "training.veto": 0}),
        cffmpi.read_table("world-phi"),
    )
    points = []
    for dataset in ensemble.fit.data.datasets:  # as many points of each table as the fit has
        theirs = [pt for id_ in listings()[dataset.table.name].gepard for pt in gepard.dset[id_] if pt.err > 0]
        points += theirs[: len(dataset.table)]
    assert len(points) == len(table)
    theirs = ensemble.samples * once(lambda: list(map(CONSTANT.predict, points)))
    compare(
        "1000 replicas' predictions on `world-phi`; Gepard's is one pass × 1000",
        best_time(lambda: ensemble.predict(table)),
        theirs,
    )


if __name__ == "__main__":
    heading("Against Gepard 0.9.10", "Work", "cffmpi", "Gepard", "Ratio")
    model_fit()
    new_rows()
    ensemble_predictions()
