"""Where in the kinematic plane a fit misses its data."""

import numpy as np
from matplotlib.lines import Line2D
from scipy.special import ndtri

from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.report import style
from cffmpi.report.labels import AXIS_LABELS
from cffmpi.report.style import Figure

_LARGEST = 4.0  # σ, where the colours end


def chi2_by_bin_figure(ensemble: Ensemble) -> Figure:
    """Draw how far the χ² of each kinematic bin lies above what its number of points leads one to expect.

    That is the chance of a larger χ², as a Gaussian's σ. The upper panels place the bins in (xB, Q²) and (xB, t), with
    an area that grows with their points. The lower ones show any trend with xB, or with the twist −t/Q².

    Examples
    --------
    >>> cffmpi.report.chi2_by_bin_figure(cffmpi.train("hermes", replicas=20)).savefig("bins.png")
    """
    bins = ensemble.chi2_by_bin()
    order = np.argsort(-bins["p"])  # the worst on top
    xB, t, Q2, points, chi2, chance = (bins[name][order] for name in ("xB", "t", "Q2", "points", "chi2", "p"))
    excess = -ndtri(chance.clip(1e-300, 1 - 1e-4))
    look = {"c": excess, "s": 10 + 8 * np.sqrt(points), "cmap": "RdBu_r", "vmin": -_LARGEST, "vmax": _LARGEST}
    sigma = "excess of χ²  [σ]"
    views = [
        (xB, Q2, AXIS_LABELS["xB"], AXIS_LABELS["Q2"]),
        (xB, -t, AXIS_LABELS["xB"], AXIS_LABELS["t"]),
        (xB, excess, AXIS_LABELS["xB"], sigma),
        (-t / Q2, excess, "−t/Q²", sigma),
    ]
    views = [view for view in views if np.isfinite(view[0] + view[1]).any()]  # a form factor has no xB
    views = views or [(np.nan_to_num(-t), excess, AXIS_LABELS["t"], sigma)]
    figure, axes = style.panels(len(views), 2, (4.8, 3.1), below=0.75)
    for ax, (x, y, x_label, y_label) in zip(axes, views, strict=True):
        dots = ax.scatter(x, y, edgecolors="#555555", linewidths=0.4, **look)
        ax.set(xlabel=x_label, ylabel=y_label)
        if x is xB:
            style.log_x(ax)
        if y is Q2:
            style.log_y(ax)
        if y is excess:
            ax.axhspan(-2, 2, color=style.SHADE, linewidth=0, zorder=0)
    style.colour_bar(figure, dots, f"{sigma}, for the bin's number of points")
    style.legend(figure, {f"{len(chi2)} bins, of which {(excess > 3).sum()} above 3σ": Line2D([], [], linestyle="")})
    return figure
