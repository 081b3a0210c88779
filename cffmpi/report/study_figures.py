"""Figures of closure tests and impact studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cffmpi.arrays import Array
from cffmpi.ensemble.overview import is_flip
from cffmpi.physics.gpd_names import GPD_QUANTITIES
from cffmpi.report import style
from cffmpi.report.labels import cff_label, gpd_label
from cffmpi.report.style import Figure
from cffmpi.studies.coverage import IDEAL
from cffmpi.studies.impact import median_ratios, notable_cffs
from cffmpi.studies.result_tables import CLOSURE_LABELS

_REGIONS = {"at_data": "at the data", "outside": "outside the data", "gpds": "GPDs and J, at 4 GeV²"}
_POOLED = "helicity-flip parts"


def _label(name: str) -> str:
    return gpd_label(name) if name in GPD_QUANTITIES else cff_label(name)


def coverage_figure(closure: Mapping[str, Any]) -> Figure:
    """Draw how often the bands hold the truth, from the result of `cffmpi.closure`.

    Examples
    --------
    >>> result = cffmpi.closure("hermes", "km09a", 3, settings={"training.replicas": 16})
    >>> cffmpi.report.coverage_figure(result).savefig("coverage.png")
    """
    regions = [region for region in _REGIONS if region in closure]
    names = list(dict.fromkeys(name for region in regions for name in closure[region]))
    figure = Figure(figsize=(10, 1.5 + 0.28 * len(names)), layout="constrained")
    entries: dict[str, Any] = {}
    for ax, (key, ideal) in zip(figure.subplots(1, len(IDEAL), sharey=True), IDEAL.items(), strict=True):
        for i, region in enumerate(regions):
            found = {names.index(name): values[key] for name, values in closure[region].items()}
            values, errors = ([entry[field] or 0 for entry in found.values()] for field in ("value", "error"))
            y = np.array(list(found)) + (-0.15, 0.15, 0)[i]
            look = {"fmt": "osD"[i], "color": style.COLOURS[i], "markersize": 4}
            entries[_REGIONS[region]] = ax.errorbar(values, y, xerr=errors, **look)
        entries["ideal"] = ax.axvline(ideal, color="black", linestyle=":")
        for edge in np.flatnonzero(np.diff(list(map(is_flip, names)))):
            ax.axhline(edge + 0.5, color="grey", linewidth=0.5)
        ax.set_yticks(range(len(names)), list(map(_label, names)))
        ax.set(xlabel=CLOSURE_LABELS[key], ylim=(len(names) - 0.5, -0.5))
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=4, frameon=False)
    return figure


def pull_figure(closure: Mapping[str, Any]) -> Figure:
    """Draw (mean − truth)/σ at the data over all pseudo-experiments, from the result of `cffmpi.closure`.

    Examples
    --------
    >>> result = cffmpi.closure("hermes", "km09a", 3, settings={"training.replicas": 16})
    >>> cffmpi.report.pull_figure(result).savefig("pulls.png")
    """
    counts = dict(closure["pulls"])
    edges = np.array(counts.pop("edges"))
    if len(flips := [name for name in counts if is_flip(name)]) > 4:
        counts[_POOLED] = np.sum([counts.pop(name) for name in flips], axis=0)
    figure, axes = style.panels(len(counts), 4 if len(counts) > 9 else 3)
    for ax, (name, count) in zip(axes, counts.items(), strict=True):
        bars = ax.stairs(count / (np.sum(count) * np.diff(edges)), edges, fill=True, color=style.COLOURS[0])
        ideal = style.unit_gaussian(ax, edges[0], edges[-1])
        ax.set(xlabel="(mean − truth)/σ", ylabel="density")
        style.title(ax, _label(name))
    style.legend(figure, {"pseudo-experiments": bars, "unit Gaussian": ideal})
    return figure


def impact_figure(impact: Mapping[str, Array]) -> Figure:
    r"""Draw each band's median width over its present one against luminosity.

    `impact` is the result of `cffmpi.impact`, or a DataFrame of the table that the command wrote.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("planned.csv").write_text("observable,xB,t,Q2,stat\nImH,0.1,-0.2,2.5,0.3")
    >>> columns = cffmpi.impact("hermes", "planned.csv", [1, 4], settings={"training.replicas": 16})
    >>> cffmpi.report.impact_figure(columns).savefig("impact.png")
    """
    regions, names = ("planned", "present"), notable_cffs(impact)
    medians = [[median_ratios(impact, region, key) for key in ("ratio", "ratio_error")] for region in regions]
    sizes = sorted(set(impact["luminosity"].tolist()))
    figure, axes = style.panels(len(names), 3 if len(names) in (*range(7), 9) else 4)
    entries: dict[str, Any] = {}
    for ax, name in zip(axes, names, strict=True):
        for i, region in enumerate(regions):
            values, errors = ([found[name][size] for size in sizes] for found in medians[i])
            entries[f"at the {region} points"] = ax.errorbar(
                sizes, values, errors, marker="os"[i], color=style.COLOURS[i], linestyle=style.DASHES[i]
            )
        ax.axhline(1, color="black", linestyle=":")
        ax.set(
            xlabel="luminosity / planned",
            ylabel="σ after / σ before",
            ylim=(0, max(1.15, 1.05 * ax.get_ylim()[1])),
            xlim=(sizes[0] / 2, sizes[-1] * 2),
        )
        style.log_x(ax)
        style.title(ax, cff_label(name))
    style.legend(figure, entries)
    return figure
