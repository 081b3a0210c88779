"""The cost of a fit of GPDs, on one core. Name the parts to run, or none for all: they take a few minutes.

lo: gpd-lo against free CFFs. nlo: gpd-nlo against world. gepard, gump: one χ² at NLO on the same rows.
GUMP needs scikit-learn, which is in the extra `bench`.
"""

from timing import best_time, heading, once, scratch_folder, show, use_one_core

use_one_core()

import multiprocessing
import resource
import sys
from functools import cache

import numpy as np
import pandas as pd
from gpd_bands import free_card

import cffmpi
from cffmpi.physics.constants import M
from cffmpi.problem.fit import read_fit
from cffmpi.problem.problem import PILOTS, Problem
from cffmpi.training.job import TrainingJob

ROWS = {"data": [{"table": "clas2015-xuu", "cuts": {"Q2_min": 1.5, "t_over_Q2_max": 0.25}}]}


def _costs(card, replicas):
    cffmpi.train("hermes", replicas=16, threads=1)  # loads the kernels, and nothing of QCD
    jobs = []
    set_up = once(lambda: (jobs.append(TrainingJob(Problem(read_fit(card)))), jobs[0].prepare()))
    found = []
    each = once(lambda: found.append(jobs[0].run(PILOTS + np.arange(replicas), np.zeros(1, bool)))) / replicas
    own = found[0]["replicas"]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return set_up, each, np.median(own["epochs"]), own["converged"].mean(), megabytes


def costs(label, card, replicas):
    """In a new process, so that the set-up is cold. It includes the pilots. Returns that and a replica's time."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        set_up, each, epochs, converged, megabytes = pool.apply(_costs, (card, replicas))
    show(label, f"{set_up:.1f} s", f"{each * 1e3:.0f} ms", f"{epochs:.0f}", f"{converged:.0%}", f"{megabytes:.0f} MB")
    return set_up, each


def _cost_heading(title):
    heading(title, "Card", "Cold set-up", "A replica", "Epochs", "Converged", "Memory")


def lo():
    """A converged replica of GPDs against one of CFFs, the set-up in replicas, and the memory."""
    _cost_heading("At leading order")
    (set_up, gpds), (_, cffs) = costs("`gpd-lo`", "gpd-lo", 128), costs("Free CFFs", free_card("gpd-lo"), 128)
    print(f"\nA GPD replica costs {gpds / cffs:.1f} CFF replicas, and the set-up {set_up / gpds:.0f} GPD replicas.")


def nlo():
    """A whole ensemble against `world`'s, from the set-up and 48 replicas of each."""
    _cost_heading("At next-to-leading order")
    (set_up, each), world = (costs(f"`{card}`", card, 48) for card in ("gpd-nlo", "world"))
    ours = set_up + 1000 * each
    print(
        f"\nSo 1000 replicas with their set-up take {ours / np.dot(world, [1, 1000]):.1f} times `world`'s: "
        f"{ours / 60:.1f} minutes on one core, or {(set_up + 500 * each) / 60:.1f} if two share the replicas evenly."
    )


def rows():
    return read_fit(ROWS).data.table.rows


@cache
def our_chi2():
    """A whole epoch of one replica among 16: χ², its gradient and the optimiser's step."""
    heading(f"One χ² at NLO, on {len(rows())} of CLAS's cross sections", "Peer", "cffmpi", "The peer", "Ratio")
    training = {"max_epochs": 200, "tolerance": 0.0}
    problem = Problem(read_fit(ROWS | {"model": {"kind": "gpd", "order": "NLO"}, "training": training}))
    replicas = problem.replicas(np.arange(16))
    epochs = problem.train(replicas).field("epochs").sum()
    return best_time(lambda: problem.train(replicas), 3) / epochs


def against(peer, theirs):
    ours = our_chi2()
    show(peer, f"{ours * 1e6:.0f} µs", f"{theirs:.3g} s", f"{theirs / ours:.0f}×")


def gepard():
    """Its χ² has no gradient, and its preparation is not counted. The time is scaled up from some rows."""
    import gepard as g

    class Theory(g.KellyEFF, g.PWNormGPD, g.MellinBarnesCFF, g.BM10tw2):
        """It has H and E alone, and keeps the evolved coefficients of each Q² from its first pass."""

    own = rows()
    sample = own[np.isin(own["Q2"], np.unique(own["Q2"])[::20][:2])]  # each Q² takes it many seconds to prepare
    theory = Theory(p=1, scheme="msbar")
    beam = {"process": "ep2epgamma", "exptype": "fixed target", "in1charge": -1, "in2particle": "p"}
    beam["in1polarization"] = 0
    points = [
        g.DataPoint(
            xB=r["xB"],
            Q2=r["Q2"],
            t=r["t"],
            phi=np.radians(180 - r["phi"]),
            in1energy=r["beam_energy"],
            observable="XUU",
            **beam,
        )
        for r in sample
    ]
    assert np.isfinite([theory.predict(point) for point in {point.Q2: point for point in points}.values()]).all()
    theirs = once(lambda: list(map(theory.predict, points))) * len(own) / len(sample)
    against(f"Gepard 0.9.10, from {len(sample)} of the rows", theirs)


def gump():
    """As `gepard`. It computes the CFFs once for each bin in xB, t and Q²."""
    from gumpgpd import Minimizer as peer

    own = rows()
    table = pd.DataFrame({"xB": own["xB"], "t": own["t"], "Q": np.sqrt(own["Q2"]), "phi": np.radians(own["phi"])})
    table = table.assign(y=own["Q2"] / (2 * M * own["beam_energy"] * own["xB"]), pol="UU")
    bins = [each.copy() for _, each in table.groupby(["xB", "t", "Q"])]

    def predict(some):
        return [peer.DVCSxsec_theo_xBtQ(each, peer.Para_Unp_off_forward, peer.Para_Pol_off_forward, 2) for each in some]

    sample = bins[len(bins) // 2 :][:1]  # each takes it many seconds to prepare
    assert np.isfinite(pd.concat(predict(sample))["pred f"]).all()  # and fills its caches
    against(
        f"GUMP, from {len(sample)} of the {len(bins)} bins", once(lambda: predict(sample)) * len(bins) / len(sample)
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lo, nlo, gepard, gump)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(f"Choose from: {', '.join(parts)}")
    scratch_folder()  # GUMP leaves a cache where it runs
    for name in sys.argv[1:] or parts:
        parts[name]()
