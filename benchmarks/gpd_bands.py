"""The tables of docs/gpds.md that are no timings: the fits, what they find, and the closure tests.

Name the parts to run, or none for all. GUMP, in `peers`, needs the extra `bench`.
"""

import sys
from functools import cache

import numpy as np
from gpd_truths import DrawnGpds
from timing import heading, show

import cffmpi
from cffmpi.models.widths import share_of
from cffmpi.physics.cffs import PARTS, TWIST_TWO
from cffmpi.problem.card import read_card
from cffmpi.problem.quantities import Quantities, Sites
from cffmpi.studies.closure import closure_job
from cffmpi.studies.small_fits import small_fit

SEED = 2027  # the prior was set with the default seed
DRAWN_TRUTHS = {"LO": 16, "NLO": 4}
GPDS = ("H_u", "H_d", "H_g", "E_u", "E_d", "E_g")
COVERED = (*TWIST_TWO, *GPDS, "J_u", "J_d", "J_q")
JLAB, HERA = (0.36, -0.3, 4.0), (0.001, -0.2, 8.0)  # xB, t and Q²
# The groups of data sets, by how their names begin.
DVCS_GROUPS = {
    "HERMES": ("hermes",),
    "CLAS, 2006 to 2015": ("clas2006", "clas2008", "clas2015"),
    "CLAS 2018": ("clas2018",),
    "CLAS 2022": ("clas2022",),
    "Hall A, proton": ("halla2015", "halla2017", "halla2022"),
    "Hall A, neutron": ("halla2020",),
    "COMPASS": ("compass",),
    "H1 and ZEUS": ("h1", "zeus"),
}
GROUPS = DVCS_GROUPS | {
    "Elastic form factors": ("ye2018",),
    "PDFs": ("jam2022",),
    "Lattice moments": ("etmc2019", "etmc2023", "mit2023", "hadstruc"),
    "Lattice GPDs at ξ ≠ 0": ("etmc2025",),
}


def card_without(preset, group):
    tables = [entry.table for entry in read_card(preset)[0].data]
    return {"extends": preset, "without": [table for table in tables if table.startswith(GROUPS[group])]}


def free_card(preset):
    """The preset's rows but for the form factors, for a fit of free CFFs."""
    data = [entry.model_dump(exclude_unset=True) for entry in read_card(preset)[0].data]
    return {"data": [entry for entry in data if not entry["table"].startswith(GROUPS["Elastic form factors"])]}


@cache
def fitted(label):
    card, replicas, settings = {
        "`gpd-lo`": ("gpd-lo", 256, {}),
        "`gpd-lo`, without shadows": ("gpd-lo", 64, {"model.profile_terms": 2}),
        "`gpd-lo`, no power corrections": ("gpd-lo", 64, {"model.power_corrections": False}),
        "Its rows, free CFFs": (free_card("gpd-lo"), 512, {}),
        "`gpd-nlo`": ("gpd-nlo", 32, {}),
        "Without CLAS 2018": (card_without("gpd-nlo", "CLAS 2018"), 32, {}),
        "`gpd-nlo` at LO": ("gpd-nlo", 16, {"model.order": "LO", "model.scale_variation": 1.0}),
        "`world`, GPDs at LO": ("world", 16, {"model.kind": "gpd"}),
        "`world`, free CFFs": ("world", 16, {}),
    }[label]
    return cffmpi.train(card, replicas=replicas, seed=SEED, settings=settings)


def band(values, digits):
    """Mean ± σ, or a model's one value."""
    cells = [values.mean(), *[values.std()] * (values.size > 1)]
    return " ± ".join(f"{round(cell, digits):.{max(digits, 0)}f}" for cell in cells).replace("-", "−")


def chi2_cell(ensemble, beginnings):
    """χ²/N of the mean prediction, and N."""
    pairs = zip(ensemble.fit.data.datasets, ensemble.score_of_mean.by_dataset[0], strict=True)
    own = [(chi2, len(dataset.table)) for dataset, chi2 in pairs if dataset.table.name.startswith(beginnings)]
    chi2, rows = np.sum(own or [(0, 0)], axis=0)
    return f"{chi2 / rows:.2f} ({rows:.0f})" if own else ""


def total_chi2_cell(ensemble):
    rows = len(ensemble.fit.data.values)
    return f"{ensemble.score_of_mean.chi2[0] / rows:.2f} ({rows})"


def fits():
    labels = "`gpd-lo`", "`gpd-nlo`", "Without CLAS 2018", "`gpd-nlo` at LO", "`world`, GPDs at LO"
    labels += ("`world`, free CFFs",)
    ensembles = [fitted(label) for label in labels]
    heading("χ²/N (rows)", "Data", *labels)
    for group, beginnings in GROUPS.items():
        show(group, *(chi2_cell(each, beginnings) for each in ensembles))
    dvcs = sum(DVCS_GROUPS.values(), ())
    show("DVCS", *(chi2_cell(each, dvcs) for each in ensembles))
    show("All, with the shared errors' shifts", *map(total_chi2_cell, ensembles))
    show("Replicas converged, and kept", *(f"{(e.column('converged') & e.kept).mean():.0%}" for e in ensembles))


def moments():
    heading("Moments", "At t = 0 and 4 GeV²", "J_u", "J_d", "J_g", "The gluon's momentum", "gA", "The quarks' D")
    digits = {"J_u": 2, "J_d": 2, "J_g": 2, "A20_g": 2, "gA_u-d": 2, "D_q": 1}
    for label in ("`gpd-lo`", "`gpd-nlo`", "Without CLAS 2018"):
        found = fitted(label).moments(list(digits), 0.0, 4.0)
        show(label, *(band(found[name], count) for name, count in digits.items()))


def real_parts():
    heading(f"At (xB, t, Q²) = {JLAB}", "Fit", "Re H", "Re H̃", "Re E", "C", "χ²/N")
    labels = "`gpd-lo`", "`gpd-lo`, no power corrections", "Its rows, free CFFs"
    for label in (*labels, "`gpd-nlo`", "Without CLAS 2018", "`world`, free CFFs"):
        cffs = fitted(label).cffs(*JLAB)
        bands = (band(cffs[name], 1) if name in cffs else "" for name in ("ReH", "ReHt", "ReE", "subtraction"))
        show(label, *bands, total_chi2_cell(fitted(label)))


def has_a_negative_pdf(source):
    x = np.geomspace(1e-4, 0.7, 16)
    quarks = source.gpds(np.r_[x, -x], 0.0, 0.0, 4.0, ["H_u", "H_d", "H_s"]).values()
    pdfs = [*(values * np.sign(np.r_[x, -x]) for values in quarks), source.gpds(x, 0.0, 0.0, 4.0, ["H_g"])["H_g"]]
    return (np.hstack(pdfs) < 0).any(axis=1)


def breaks_the_bound(source):
    """|H − ξ²E/(1 − ξ²)| ≤ √(q(x₁) q(x₂)/(1 − ξ²)) (Pobylitsa, hep-ph/0112322), for u quarks."""
    x, xi = np.array([0.3, 0.4, 0.5, 0.6]), 0.2
    gpds = source.gpds(x, xi, -0.2, 4.0, ["H_u", "E_u"])
    one, other = (source.gpds((x + s * xi) / (1 + s * xi), 0.0, 0.0, 4.0, ["H_u"])["H_u"] for s in (1, -1))
    return ((gpds["H_u"] - xi**2 * gpds["E_u"] / (1 - xi**2)) ** 2 > one * other / (1 - xi**2)).any(axis=1)


def positivity():
    sources = {label: fitted(label) for label in ("`gpd-lo`", "`gpd-lo`, without shadows", "`gpd-nlo`")}
    sources |= {f"`{name}`": cffmpi.open_source(name) for name in ("gk16-evolved", "gk16-shadow")}
    heading("Positivity", "Share of replicas", *sources)
    for label, test in {"With a negative PDF": has_a_negative_pdf, "Beyond the bound on H_u": breaks_the_bound}.items():
        show(label, *(f"{test(source).mean():.0%}" for source in sources.values()))


def peers():
    from gumpgpd import Minimizer as gump

    heading("Other fits", "CFF H at (xB, t, Q²)", "Re (0.36, −0.3, 4)", "Im", "Re (0.001, −0.2, 8)", "Im")
    sources = {label: fitted(label) for label in ("`gpd-lo`", "`gpd-nlo`")}
    sources |= {"Gepard's KM15": cffmpi.open_source("gepard:KM15"), "`gk16`": cffmpi.open_source("gk16")}
    digits = {JLAB: 1, HERA: -1}
    for label, source in sources.items():
        show(label, *(band(source.cffs(*at)[part], digits[at]) for at in digits for part in ("ReH", "ImH")))
    best = gump.Para_Unp_off_forward, gump.Para_Pol_off_forward
    # Its Im H is negative where quark densities are positive.
    values = {at: -np.array(gump.CFF_theo(at[0], at[1], np.sqrt(at[2]), *best)[0], complex) for at in digits}
    show("GUMP 1.0", *(band(part, digits[at]) for at, value in values.items() for part in (value.real, value.imag)))


@cache
def closed(label, truth, seed=SEED, experiments=None):
    card, usual, replicas = {
        "`gpd-lo`": ("gpd-lo", 24, 32),
        "Its rows, free CFFs": (free_card("gpd-lo"), 24, 32),
        "`gpd-nlo`": ("gpd-nlo", 6, 16),
    }[label]
    return cffmpi.closure(card, truth, experiments or usual, replicas=replicas, settings={"training.seed": seed})


def figures(result, figure, names, key="value"):
    return np.array([result["at_data" if name in PARTS else "gpds"][name][figure][key] for name in names])


def coverage_of(label, truth):
    """[value or error, quantity], with a jackknife's errors."""
    result = closed(label, truth)
    return np.array([figures(result, "coverage_1sigma", COVERED, key) for key in ("value", "error")])


def blind_coverage_of(label, order):
    """The same over the drawn truths, each of which has one pseudo-experiment."""
    results = [closed(label, DrawnGpds(i, order), SEED + i, 1) for i in range(DRAWN_TRUTHS[order])]
    found = np.array([figures(result, "coverage_1sigma", COVERED) for result in results])
    return np.array([found.mean(axis=0), found.std(axis=0, ddof=1) / np.sqrt(len(found))])


def closure():
    columns = {
        "LO, `gk16-evolved`": coverage_of("`gpd-lo`", "gk16-evolved"),
        "LO, `gk16-shadow`": coverage_of("`gpd-lo`", "gk16-shadow"),
        "LO, blind": blind_coverage_of("`gpd-lo`", "LO"),
        "NLO, `gk16-shadow`": coverage_of("`gpd-nlo`", "gk16-shadow"),
        "NLO, blind": blind_coverage_of("`gpd-nlo`", "NLO"),
    }
    heading("Closure tests", "", *columns)
    for index, name in enumerate(COVERED):
        show(name, *("{:.2f} ± {:.2f}".format(*column[:, index]) for column in columns.values()))


def closure_fit(card, truth, asked, replicas):
    """[replica, quantity] of one fit to pseudo-data that scatter about the truth's own values."""
    problem = closure_job(card, truth, 1, 2, replicas, 1.0, {"training.seed": SEED})[0].problem
    fitted_replicas, stop = problem.replicas(np.arange(replicas)), np.zeros(1, bool)
    parameters = small_fit(problem, fitted_replicas, problem.fit.data.values, stop)[0]
    return problem.fit.parametrisation.operator(asked).evaluator()(parameters)


def lattice():
    """The band of a closure fit with the lattice's GPDs over that without them, as the median over x and t."""
    names = ["H_u-d", "E_u-d", "H_u", "H_d", "E_u", "E_d"]
    x, xi, t = (axis.ravel() for axis in np.meshgrid(np.linspace(0.025, 0.675, 14), [0.15, 0.2, 0.3], [-0.3, -0.7]))
    asked = Quantities.grid(Sites.of_gpds(x, xi, t, 4.0), names)
    cards = "gpd-nlo", card_without("gpd-nlo", "Lattice GPDs at ξ ≠ 0")
    narrow, wide = (closure_fit(card, "gk16-shadow", asked, 96).std(axis=0).reshape(len(x), -1) for card in cards)
    heading("The lattice's rows at ξ ≠ 0", "", *names)
    for label, skewness in {"ξ = 0.15 and 0.2": xi < 0.25, "ξ = 0.3": xi > 0.25}.items():
        for region, chosen in {"x > ξ": x > xi, "x < ξ": x < xi}.items():
            show(f"{label}, {region}", *(f"{r:.2f}" for r in np.median((narrow / wide)[skewness & chosen], axis=0)))


def band_widths():
    """Of the CFFs at the data, over those of a free fit of the same rows."""
    labels = "`gpd-lo`", "Its rows, free CFFs"
    heading("Bands against free CFFs", "", *TWIST_TWO, "Flips")
    parts = [*TWIST_TWO, *(name for name in PARTS if name not in TWIST_TWO)]

    def show_ratios(label, ratios):
        show(label, *(f"{ratio:.2f}" for ratio in (*ratios[: len(TWIST_TWO)], np.median(ratios[len(TWIST_TWO) :]))))

    ours, theirs = (figures(closed(label, "gk16-evolved"), "rms_width", parts) for label in labels)
    show_ratios("Closure test, rms", ours / theirs)
    sites = fitted(labels[0]).data_sites
    ours, theirs = (fitted(label).cff_values(sites, parts).std(axis=0).reshape(-1, len(parts)) for label in labels)
    for region, chosen in {"xB > 0.01": sites.xB > 0.01, "xB < 0.01": sites.xB < 0.01}.items():
        here, free = ours[chosen], theirs[chosen]
        show_ratios(f"Real data, {region}, median", np.nanmedian(share_of(here, free), axis=0))
        show_ratios(f"Real data, {region}, rms", np.linalg.norm(here, axis=0) / np.linalg.norm(free, axis=0))


if __name__ == "__main__":
    parts = fits, moments, real_parts, positivity, peers, closure, lattice, band_widths
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
