"""The coverage of the default recipe, on the confirming truths of truths.py.

To try another recipe, set TRUTHS=tuning, and keep the confirming truths for the final measurement.
"""

import os
import sys

import numpy as np
from timing import EXAMPLES, heading, show
from truths import confirming, tuning

import cffmpi
from cffmpi.problem.draws import Stream
from cffmpi.problem.fit import read_data
from cffmpi.studies.coverage import coverage
from cffmpi.studies.local import fit_bins

FAMILY = tuning if os.environ.get("TRUTHS") == "tuning" else confirming
POINTS = EXAMPLES / "paper-points.toml"


def closures(card, kind, truths, experiments, replicas=96, settings=None, **options):
    return [
        cffmpi.closure(
            card,
            FAMILY(i, kind),
            experiments,
            replicas=replicas,
            settings={"training.seed": i} | (settings or {}),
            **options,
        )
        for i in range(24, 24 + truths)
    ]


def figure(results, name, region="at_data", key="coverage_1sigma", spread=True):
    """The mean over the truths, its error from the experiments, and the range of single truths."""
    values, errors = np.array([[r[region][name][key][field] for field in ("value", "error")] for r in results]).T
    text = f"{values.mean():.3f} ± {np.linalg.norm(errors) / len(errors):.3f}"
    return text + f" ({values.min():.2f}–{values.max():.2f})" * (spread and len(values) > 1)


def paper_points():
    columns = "Recipe", "Errors", "Re H", "Im H", "Re H outside", "Im H outside", "rms error of Im H"
    heading("The paper's 36 points: 12 truths × 200 experiments × 96 replicas", *columns)
    for label, card in (("default", POINTS), ("`paper2011`", "paper2011")):
        for errors, scale in (("as measured", 1), ("÷ 3", 1 / 3)):
            results = closures(card, "H", 12, 200, error_scale=scale)
            cells = [figure(results, name, region) for region in ("at_data", "outside") for name in ("ReH", "ImH")]
            show(label, errors, *cells, figure(results, "ImH", key="rms_error", spread=False))


def by_quantity(title, columns):
    heading(title, "At the data", *columns)
    for name in next(iter(columns.values()))[0]["at_data"]:
        show(name, *(figure(results, name) for results in columns.values()))


def world():
    runs = {
        label: closures("world-harmonics", "eight", 12, 40, 48, error_scale=scale)
        for label, scale in (("Errors as measured", 1), ("÷ 3", 1 / 3))
    }
    by_quantity("`world-harmonics`: 12 truths × 40 experiments × 48 replicas", runs)


def dispersive():
    on = {"model.dispersion": True}
    runs = {
        label: closures(POINTS, "dispersive H", 12, 40, 48, on, error_scale=scale)
        for label, scale in (("Errors as measured", 1), ("÷ 3", 1 / 3))
    }
    by_quantity("The paper's points under the dispersion relation: 12 truths × 40 experiments × 48 replicas", runs)
    runs = {"Errors as measured": closures("world-harmonics", "dispersive eight", 12, 24, 32, on)}
    by_quantity("`world-harmonics` under the dispersion relations: 12 truths × 24 experiments × 32 replicas", runs)


def published():
    runs = {
        f"`{name}`": [cffmpi.closure("world-harmonics", name, 60, replicas=48)]
        for name in ("km09a", "km09b", "gepard:KM15")
    }
    by_quantity("`world-harmonics`, from published models: 60 experiments × 48 replicas", runs)
    found = cffmpi.closure(POINTS, "km09a", 100, replicas=48, settings={"model.dispersion": True})
    print("\nC(t) of `km09a` on the paper's points:", figure([found], "subtraction"))


def km09b(experiments=50):
    heading(
        f"{experiments} experiments from `km09b` at `world-harmonics`",
        "Quantity",
        "1σ coverage",
        "rms width / rms error",
    )

    def row(label, found):
        covered, ratio = found["coverage_1sigma"], found["rms_width"]["value"] / found["rms_error"]["value"]
        show(label, f"{covered['value']:.3f} ± {covered['error']:.3f}", f"{ratio:.2f}")

    settings = {"model.dispersion": True, "model.cffs": ["ImH", "ReE", "ImHt", "ReEt"]}
    row(
        "C(t), with the truth's CFFs free",
        cffmpi.closure("world-harmonics", "km09b", experiments, replicas=48, settings=settings)["at_data"][
            "subtraction"
        ],
    )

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
        found = coverage(bands, truth.cffs(fits[0]["xB"][chosen], fits[0]["t"][chosen])[name][0])
        row(f"Local {name}, in {chosen.sum()} bins with ALU and AUL; {given.mean():.0%} determined", found)


if __name__ == "__main__":
    for study in (paper_points, world, dispersive, km09b, published):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
