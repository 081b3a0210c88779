"""The report of one ensemble."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from cffmpi.arrays import Array
from cffmpi.ensemble import info_tables
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.overview import verdict
from cffmpi.report import diagnostics
from cffmpi.report.cff_sections import bins_section, cff_section
from cffmpi.report.data_figures import data_figure
from cffmpi.report.page import Code, Image, Page, Section
from cffmpi.report.structure_sections import structure_sections
from cffmpi.report.trust_sections import trust_sections


def _fit_quality(ensemble: Ensemble, info: dict[str, Any]) -> Section:
    dropped = ", ".join(f"{d['empty_bins']} of {d['name']}" for d in info["datasets"] if d["empty_bins"])
    explanation = "Where errors are correlated, χ² is that of the shifted residuals, and the penalty counts apart."
    return Section(
        "χ² by data set",
        [
            info_tables.chi2_by_dataset(info),
            *[f"Empty bins were dropped: {dropped}."] * bool(dropped),
            *((explanation, info_tables.shifts(info)) if info["shifts"] else ()),
            info_tables.replica_chi2(info),
            Image("Distributions of chi2 and pulls", partial(diagnostics.chi2_figure, ensemble)),
        ],
    )


def _data(ensemble: Ensemble) -> Section:
    data = ensemble.fit.data
    ratios = [chi2 / len(d.table) for chi2, d in zip(ensemble.score_of_mean.by_dataset[0], data.datasets, strict=True)]
    unfolded = sorted(ratios)[-3:][0]
    images = [
        Image(
            f"{d.table.name}: {len(d.table)} points, χ²/N = {ratio:.2f}",
            partial(data_figure, ensemble, d.table.name),
            ratio < unfolded,
        )
        for d, ratio in zip(data.datasets, ratios, strict=True)
    ]
    text = "A pull is (fit − data)/error, after any fitted shift; the bands are drawn unshifted."
    return Section(
        "Data against the fit", [text + " The three worst-fitted data sets are unfolded." * (len(images) > 3), *images]
    )


def ensemble_page(ensemble: Ensemble, local: Mapping[str, Array] | None = None) -> Page:
    """The page of `cffmpi report`: χ², the data against the fit, the CFFs, any GPDs and mechanics, and diagnostics.

    Parameters
    ----------
    ensemble : Ensemble
        The fit.
    local : dict of str to ndarray, optional
        The `columns()` of what `cffmpi.local` returns, to lay over the bands.

    Returns
    -------
    Page
        Its `html()` is the report.

    Examples
    --------
    >>> page = cffmpi.report.ensemble_page(cffmpi.train("hermes", replicas=20))
    >>> page.html().startswith("<!DOCTYPE html>")
    True
    """
    info = ensemble.info()
    sections = [_fit_quality(ensemble, info), *trust_sections(ensemble, info), bins_section(ensemble)]
    sections += [_data(ensemble), cff_section(ensemble, local), *structure_sections(ensemble)]
    if "curves" in ensemble.work:
        sections.append(
            Section("Learning curves", [Image("Learning curves", partial(diagnostics.learning_figure, ensemble))])
        )
    if ensemble.samples > 2:
        shapes = Image("Gaussianity", partial(diagnostics.gaussianity_figure, ensemble))
        correlations = Image("Correlations between CFFs", partial(diagnostics.correlation_figure, ensemble))
        sections += [Section("Gaussianity", [info_tables.gaussianity(info), shapes])]
        sections += [Section("Correlations", [correlations])]
    sections.append(Section("Run card", [Code(ensemble.fit.card.as_toml())]))
    return Page(ensemble.name, verdict(ensemble, info), sections)
