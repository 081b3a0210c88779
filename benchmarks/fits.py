"""What the presets and the example cards find in the real data."""

import numpy as np
from timing import EXAMPLES, heading, show

import cffmpi
from cffmpi.measurements.catalogue import listings
from cffmpi.problem.problem import Problem

DISPERSIVE = EXAMPLES / "world-dispersive.toml"


def presets():
    found = {name: cffmpi.train(name) for name in ("hermes", "world-harmonics", "world-phi")}
    found |= {
        f"{name}.toml": cffmpi.train(EXAMPLES / f"{name}.toml")
        for name in ("world-hera", "world-dispersive", "world-flavours")
    }
    heading("1000 replicas each", "Card", "Rows", "Years", "xB", "−t", "Q²", "χ²/N", "Kept")
    infos = {name: ensemble.info() for name, ensemble in found.items()}
    for name, info in infos.items():
        years = [listings()[dataset["name"]].year for dataset in info["datasets"]]
        ranges = ["{:.2g}–{:.2g}".format(*sorted(np.abs(ends))) for ends in info["data_range"].values()]
        quality = f"{info['chi2_of_mean'] / info['points']:.2f}", str(info["kept"])
        show(f"`{name}`", str(info["points"]), f"{min(years)}–{max(years)}", *ranges, *quality)
    del infos["hermes"]
    heading("χ²/N by data set", "Data set", *(f"`{name}`" for name in infos))
    cells = [
        {d["name"]: f"{d['chi2_of_mean'] / d['points']:.2f} ({d['points']})" for d in info["datasets"]}
        for info in infos.values()
    ]
    for name in {name: None for column in cells for name in column}:
        show(name, *(column.get(name, "") for column in cells))
    print("\nShifts in `world-phi`:", {name: round(shift, 1) for name, shift in infos["world-phi"]["shifts"].items()})


def subtraction_constant():
    ts = [-0.1, -0.2, -0.3, -0.4]
    heading(
        "C(t) at Q² = 2 GeV², 256 replicas each", "Assumptions", "χ²/N", *(f"t = {t}" for t in ts), "Grid error [σ]"
    )
    for label, card, settings in (
        ("The example card", DISPERSIVE, {}),
        ("Re Ẽ is the pion pole", DISPERSIVE, {"model.pion_pole": True}),
        ("Im E = 0", DISPERSIVE, {"model.cffs": ["ImH", "ReE", "ImHt", "ReEt", "ImEt"]}),
        ("H alone", DISPERSIVE, {"model.cffs": ["ImH"]}),
        ("No dependence on Q²", DISPERSIVE, {"model.inputs": ["xB", "t"]}),
        ("Im H has a power of 0 to 0.5", DISPERSIVE, {"model.small_x_power": {"ImH": [0, 0.5]}}),
        ("Endpoint power 0.5", DISPERSIVE, {"model.endpoint_power": 0.5}),
        ("With H1 and ZEUS", EXAMPLES / "world-hera.toml", {"model.dispersion": True}),
        ("`world-phi`", "world-phi", {"model.dispersion": True}),
    ):
        ensemble = cffmpi.train(card, replicas=256, settings=settings)
        info, constant = ensemble.info(), cffmpi.summarize(ensemble.cffs(0.2, ts, 2.0)["subtraction"])
        values = (f"{mean:.1f} ± {std:.1f}" for mean, std in zip(constant.mean, constant.std, strict=True))
        show(
            label, f"{info['chi2_of_mean'] / info['points']:.2f}", *values, f"{Problem(ensemble.fit).grid_error():.3f}"
        )


if __name__ == "__main__":
    presets()
    subtraction_constant()
