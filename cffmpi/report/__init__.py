"""Figures and HTML pages. Each figure function returns a Matplotlib figure."""

from cffmpi.report.cff_figures import cff_figure, local_figure
from cffmpi.report.data_figures import data_figure, table_figure
from cffmpi.report.diagnostics import (
    chi2_figure,
    correlation_figure,
    gaussianity_figure,
    learning_figure,
    network_figure,
)
from cffmpi.report.ensemble_page import ensemble_page
from cffmpi.report.paper_figures import (
    asymmetries_figure,
    compass_figure,
    hessian_check_figure,
    model_comparison_figure,
    toy_distribution_figure,
    toy_figure,
)
from cffmpi.report.study_figures import coverage_figure, impact_figure, pull_figure
from cffmpi.report.study_pages import closure_page, comparison_page, impact_page, reproduction_page

__all__ = [
    "asymmetries_figure",
    "cff_figure",
    "chi2_figure",
    "closure_page",
    "comparison_page",
    "compass_figure",
    "correlation_figure",
    "coverage_figure",
    "data_figure",
    "ensemble_page",
    "gaussianity_figure",
    "hessian_check_figure",
    "impact_figure",
    "impact_page",
    "learning_figure",
    "local_figure",
    "model_comparison_figure",
    "network_figure",
    "pull_figure",
    "reproduction_page",
    "table_figure",
    "toy_distribution_figure",
    "toy_figure",
]
