"""The coverage of the default recipe, on the confirming truths of truths.py. Arguments choose among its studies.

To try another recipe, set TRUTHS=tuning, and keep the confirming truths for the final measurement.
"""

import os
import sys

import numpy as np
from timing import EXAMPLES, heading, show
from truths import confirming, tuning

import cffmpi
from cffmpi.physics.cffs import TWIST_TWO
from cffmpi.problem.draws import Stream
from cffmpi.problem.fit import read_data
from cffmpi.studies.coverage import coverage
from cffmpi.studies.local import fit_bins

FAMILY = tuning if os.environ.get("TRUTHS") == "tuning" else confirming
ONLY_H = {"model.cffs": ["ReH", "ImH"]}


def closures(card, kind, truths, experiments, replicas, settings=None):
    return [
        cffmpi.closure(
            card, FAMILY(i, kind), experiments, replicas=replicas, settings={"training.seed": i} | (settings or {})
        )
        for i in range(1000, 1000 + truths)
    ]


def figure(results, name, region="at_data", key="coverage_1sigma"):
    """The mean over the truths, and its error from their scatter."""
    values = [result[region][name][key]["value"] for result in results]
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.2f}"


def default_model(card, truths, experiments, replicas):
    results, real = closures(card, "all", truths, experiments, replicas), cffmpi.train(card, replicas=64)
    table = real.cff_table(*real.data_sites[:3])
    title = f"`{card}`: {truths} truths × {experiments} experiments × {replicas} replicas"
    heading(title, "Part", "Band over prior", "At the data", "Outside")
    for name in (*TWIST_TWO, "observables"):
        ratio = f"{np.median(table['prior_ratio'][table['cff'] == name]):.2f}" if name in TWIST_TWO else ""
        show(name, ratio, figure(results, name), figure(results, name, "outside"))
    flips = [
        figures["coverage_1sigma"]["value"] for r in results for name, figures in r["at_data"].items() if "_" in name
    ]
    show("helicity flips", "", f"{np.mean(flips):.2f}", "")


def hermes():
    default_model("hermes", 100, 4, 48)


def world_harmonics():
    default_model("world-harmonics", 60, 2, 32)


def world():
    default_model("world", 60, 1, 16)


def published():
    heading("Coverage at 1σ and 2σ", "Truth", "Card", *TWIST_TWO)
    for name in ("km09a", "km09b", "gepard:KM15"):
        for card, experiments, parts in (("world-harmonics", 40, 8), ("hermes", 300, 2)):
            found = cffmpi.closure(card, name, experiments, replicas=48)["at_data"]
            cells = [
                ", ".join(f"{found[part][f'coverage_{n}sigma']['value']:.2f}" for n in (1, 2)) for part in TWIST_TWO
            ]
            show(f"`{name}`", f"`{card}`", *cells[:parts], *[""] * (8 - parts))


def dispersive():
    results = closures("world-dispersive", "dispersive", 24, 1, 32)
    heading("`world-dispersive`: 24 truths × 32 replicas", *(names := (*TWIST_TWO, "subtraction")))
    show(*(figure(results, name) for name in names))


def paper_points():
    columns = "Recipe", "Re H", "Im H", "Re H outside", "Im H outside", "rms error of Im H"
    heading("H alone on the paper's 36 points: 24 truths × 20 experiments × 48 replicas", *columns)
    for label, card in (("default", "paper-points"), ("`paper2011`", "paper2011")):
        results = closures(card, "H", 24, 20, 48, ONLY_H)
        cells = [figure(results, name, region) for region in ("at_data", "outside") for name in ("ReH", "ImH")]
        show(label, *cells, figure(results, "ImH", key="rms_error"))


def local(experiments=30):
    heading(f"Local fits: {experiments} experiments from `km09b` at `world-harmonics`", "Quantity", "1σ coverage")
    truth, fits = cffmpi.open_source("km09b"), []
    card, data = read_data("world-harmonics", {"model.cffs": ["ImH", "ImHt"], "training.replicas": 96})
    for seed, values in enumerate(
        data.smeared(truth.predict(data.table)[0], 1, Stream.EXPERIMENT, np.arange(experiments))
    ):
        fits.append(fit_bins(card.changed({"training.seed": seed}), data.with_values(values), truth).columns())
    for name in ("ImH", "ImHt"):
        chosen = (fits[0]["cff"] == name) & [{"ALU", "AUL"} <= set(found.split()) for found in fits[0]["observables"]]
        bands = {key: np.array([fit[key][chosen] for fit in fits]) for key in ("mean", "std", "low68", "high68")}
        given = np.isfinite(bands["mean"])
        # A value that a fit calls free is counted as a miss.
        bands = {
            key: np.where(
                given, values, np.nanmean(values, axis=0) + (key != "std") * 2 * np.nanmean(bands["std"], axis=0)
            )
            for key, values in bands.items()
        }
        found = coverage(bands, truth.cffs(fits[0]["xB"][chosen], fits[0]["t"][chosen])[name][0])["coverage_1sigma"]
        label = f"{name}, in {chosen.sum()} bins with ALU and AUL; {given.mean():.0%} determined"
        show(label, f"{found['value']:.2f} ± {found['error']:.2f}")


def real_data():
    """Two experiments alone at one point, and what HERA's data say at another."""
    heading("At xB = 0.36, t = −0.27, Q² = 2.3", "Part", "Hall A 2015", "CLAS 2015", "Apart [σ]")
    tables = ["halla2015-xuu", "halla2015-xlu"], [f"clas2015-{name}" for name in ("xuu", "xlu", "alu", "aul", "all")]
    fits = [cffmpi.train({"data": [{"table": name} for name in own]}, replicas=256) for own in tables]
    for part in TWIST_TWO:
        a, b = (cffmpi.summarize(fit.cffs(0.36, -0.27, 2.3)[part][:, 0]) for fit in fits)
        show(
            part,
            *(f"{s.mean:.1f} ± {s.std:.1f}" for s in (a, b)),
            f"{abs(a.mean - b.mean) / np.hypot(a.std, b.std):.1f}",
        )
    cffs = cffmpi.train("world-hera").cffs(0.001, -0.2, 8)
    print("\n`world-hera` at xB = 0.001, t = −0.2, Q² = 8:")
    print(*(f"{part} = {cffs[part].mean():.0f} ± {cffs[part].std():.0f}" for part in ("ImH", "ImHt")), sep=", ")


def impact():
    heading(
        "`impact` with seeds 1 and 2, at the planned luminosity and ten times it",
        "Card",
        "Largest error",
        "Apart, rms [σ]",
    )
    for card in ("hermes", "world-harmonics"):
        a, b = (
            cffmpi.impact(card, EXAMPLES / "planned-positrons.csv", [1, 10], settings={"training.seed": seed})
            for seed in (1, 2)
        )
        apart = (a["ratio"] - b["ratio"]) / np.hypot(a["ratio_error"], b["ratio_error"])
        show(
            f"`{card}`",
            f"{np.nanmax([a['ratio_error'], b['ratio_error']]):.3f}",
            f"{np.sqrt(np.nanmean(apart**2)):.2f}",
        )


if __name__ == "__main__":
    for study in (hermes, world_harmonics, published, real_data, world, dispersive, paper_points, local, impact):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
