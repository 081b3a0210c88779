"""Figures of how the training went, and of the shape of the ensemble."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from cffmpi.ensemble import veto
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.statistics import summarize_blocks
from cffmpi.errors import InputError
from cffmpi.physics.cffs import split_flavour
from cffmpi.report import style
from cffmpi.report.bands import thinned, typical_point
from cffmpi.report.cff_figures import main_quantities
from cffmpi.report.labels import AXIS_LABELS, cff_label, setting_label
from cffmpi.report.line_values import furthest_t
from cffmpi.report.style import Figure


def chi2_figure(ensemble: Ensemble) -> Figure:
    """Draw histograms of the replicas' χ² on the real data, and of the pulls of the mean prediction.

    Examples
    --------
    >>> cffmpi.report.chi2_figure(cffmpi.train("hermes", replicas=20)).savefig("chi2.png")
    """
    figure, (left, right) = style.panels(2, size=(4.6, 3.0))
    chi2, pulls = ensemble.chi2[np.isfinite(ensemble.chi2)], ensemble.score_of_mean.pulls[0]
    limit, top = veto.chi2_limit(chi2, ensemble.fit.card.training.veto), veto.chi2_limit(chi2, 8)
    bins = min(40, round(2 * np.sqrt(len(chi2))))
    left.hist(np.minimum(chi2, top), bins, color=style.COLOURS[0], histtype="stepfilled")
    left.set(xlabel="χ² on the real data" + " (last bin: all beyond)" * bool(chi2.max() > top), ylabel="replicas")
    entries = {"mean prediction": left.axvline(ensemble.score_of_mean.chi2[0], color="black", linestyle=":")}
    if limit < min(top, chi2.max()):
        entries["veto"] = left.axvline(limit, color=style.COLOURS[1], linestyle="--")
    edges = np.linspace(-4.5, 4.5, 37 if len(pulls) > 200 else 19)
    right.hist(pulls.clip(-4.5, 4.5), edges.tolist(), color=style.COLOURS[0], histtype="stepfilled")
    entries["unit Gaussian"] = style.unit_gaussian(right, -4.5, 4.5, len(pulls) * np.diff(edges)[0])
    right.set(xlabel="pull: (fit − data)/error", ylabel="rows")
    style.legend(figure, entries)
    return figure


def learning_figure(ensemble: Ensemble, replicas: int = 3) -> Figure:
    """Draw the training and validation χ² a point against the epoch, for the first few `replicas`.

    Examples
    --------
    >>> len(cffmpi.report.learning_figure(cffmpi.train("paper2011", replicas=20), replicas=2).axes)
    2
    """
    if "curves" not in ensemble.work:
        raise InputError(f"{ensemble.name} has no learning curves: only the first part of a fit keeps them.")
    ids, losses = (ensemble.work["curves"][name][:replicas] for name in ("id", "loss"))
    held_out, best = ensemble.fit.validation_rows, ensemble.column("best_epoch")
    samples = {"training": len(ensemble.fit.data.values) - held_out} | ({"validation": held_out} if held_out else {})
    figure, axes = style.panels(len(ids))
    entries = {}
    for ax, id_, loss in zip(axes, ids, losses, strict=True):
        for i, (name, rows) in enumerate(samples.items()):
            (entries[name],) = ax.plot(
                np.arange(len(loss)) + 1, loss[:, i] / rows, color=style.COLOURS[i], linestyle=style.DASHES[i]
            )
        entries["weights kept"] = ax.axvline(best[np.searchsorted(ensemble.ids, id_)] + 1, color="black", linestyle=":")
        ax.set(yscale="log", xlabel="epoch + 1", ylabel="χ² a point, on pseudo-data")
        style.log_x(ax)
        style.plain_log_ticks(ax.yaxis)
        style.title(ax, f"replica {id_}")
    style.legend(figure, entries)
    return figure


def gaussianity_figure(ensemble: Ensemble, names: Sequence[str] | None = None) -> Figure:
    """Map half the 68% interval over σ in (xB, t), with dots where the replicas are not Gaussian.

    Parameters
    ----------
    ensemble : Ensemble
        The fit. Q² is held at the middle of its data.
    names : sequence of str, optional
        The CFF parts; by default those that were fitted, but for the helicity-flip ones.

    Examples
    --------
    >>> cffmpi.report.gaussianity_figure(cffmpi.train("hermes", replicas=20), ["ImH"]).savefig("shape.png")
    """
    names = names or [name for name in main_quantities([ensemble]) if name in ensemble.parts]
    data = ensemble.data_sites
    if np.isnan(data.xB).all():  # a fit to form factors alone
        data = ensemble.sites([0.02, 0.3], [-0.1, -0.5], typical_point(data)["Q2"])
    data = data.take(~np.isnan(data.xB))
    low, high = np.nanmin(data.xB), np.nanmax(data.xB)
    Q2 = typical_point(data)["Q2"]
    furthest = max(2 * data.t.min() - 0.05, furthest_t(ensemble, Q2))
    xB, t = np.meshgrid(np.geomspace(low / 8, min(2.5 * high, (2 + high) / 3), 18), np.linspace(0, furthest, 12))
    sites = ensemble.sites(xB, t, Q2)
    summary = summarize_blocks(thinned(ensemble).cff_blocks(sites, names), (*xB.shape, len(names)))
    figure, axes = style.panels(len(names), 4 if len(names) > 6 else 3, below=0.75)
    for i, (ax, name) in enumerate(zip(axes, names, strict=True)):
        mesh = ax.pcolormesh(
            xB, -t, summary.interval_ratio[..., i], cmap="cividis", vmin=0.4, vmax=1.1, shading="nearest"
        )
        failed = ~summary.gaussian[..., i] & (summary.std[..., i] > 0)
        (dots,) = ax.plot(
            xB[failed], -t[failed], "o", markersize=2.5, color="white", markeredgecolor="black", markeredgewidth=0.4
        )
        box = Rectangle((low, -data.t.max()), high - low, np.ptp(data.t), fill=False, edgecolor="black", linewidth=1.5)
        ax.add_patch(box)
        ax.set(xlabel=AXIS_LABELS["xB"], ylabel=AXIS_LABELS["t"], xlim=(xB.min(), xB.max()))
        style.log_x(ax)
        style.title(ax, cff_label(name))
    style.colour_bar(figure, mesh, "half the 68% interval / σ  (1 for a Gaussian)")
    held = f", at {setting_label('Q2', sites.Q2[0])}" * ensemble.needs_Q2
    style.legend(figure, {"range of the data": box, f"not Gaussian{held}": dots})
    return figure


def correlation_figure(ensemble: Ensemble, names: Sequence[str] | None = None, **point: float) -> Figure:
    """Draw the matrix of correlations between the CFFs at one point.

    Parameters
    ----------
    ensemble : Ensemble
        The fit.
    names : sequence of str, optional
        By default all that were fitted, but for the helicity-flip parts. With flavours, those of the quarks.
    **point : float
        `xB`, `t` and `Q2` (in GeV²), which default to the middle of the data.

    Examples
    --------
    >>> cffmpi.report.correlation_figure(cffmpi.train("hermes", replicas=20), xB=0.1, t=-0.2).savefig("rho.png")
    """
    point = typical_point(ensemble.data_sites) | point
    every = main_quantities([ensemble])
    names = names or [name for name in every if split_flavour(name)[1]] or every
    found = thinned(ensemble).cff_values(ensemble.sites(point["xB"], point["t"], point["Q2"]), names)
    cffs = {name: values for name, values in zip(names, found.T, strict=True) if np.ptp(values) > 0}
    if not cffs:
        raise InputError("Correlations need at least two replicas that differ.")
    matrix, labels = np.atleast_2d(np.corrcoef(list(cffs.values()))), list(map(cff_label, cffs))
    side = 2.6 + 0.42 * len(cffs)
    figure = Figure(figsize=(side + 1.2, side), layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(matrix, cmap="PuOr", vmin=-1, vmax=1), label="correlation", shrink=0.8)
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.set_yticks(range(len(labels)), labels)
    for (i, j), value in np.ndenumerate(matrix) if len(labels) <= 12 else ():
        axes.text(
            j, i, f"{value:z.2f}", ha="center", va="center", fontsize=8, color="white" if abs(value) > 0.6 else "black"
        )
    style.title(axes, ", ".join(setting_label(name, point[name]) for name in ["xB", "t", *["Q2"] * ensemble.needs_Q2]))
    return figure


def network_figure(ensemble: Ensemble, replica: int = 0) -> Figure:
    """Draw the main network of the replica at this index, from 0.

    A line's width shows its weight, and the last node of a layer is its bias.

    Examples
    --------
    >>> cffmpi.report.network_figure(cffmpi.train("hermes", replicas=20), replica=3).savefig("network.png")
    """
    layout = ensemble.fit.parametrisation.networks[0]
    if not 0 <= replica < len(ensemble.ids):
        raise InputError(f"`replica` must be from 0 to {len(ensemble.ids) - 1}, not {replica}.")
    (weights,) = ensemble.work["replicas"]["weights"][replica : replica + 1]
    figure = Figure(figsize=(7, max(5, 0.27 * len(layout.outputs))))
    axes = figure.add_axes((0.02, 0.05, 0.96, 0.87))
    counts = [rows for rows, _ in layout.layers] + [len(layout.outputs)]
    heights = [np.linspace(1, 0, count + 2)[1:-1] for count in counts]
    largest = np.abs(weights[: sum(a * b for a, b in layout.layers)]).max()
    for depth, (rows, columns) in enumerate(layout.layers):
        matrix, weights = weights[: rows * columns].reshape(rows, columns), weights[rows * columns :]
        ends = [[(depth, heights[depth][i]), (depth + 1, heights[depth + 1][j])] for i, j in np.ndindex(matrix.shape)]
        colours = [style.COLOURS[int(weight < 0)] for weight in matrix.flat]
        widths = 0.2 + 4 * np.abs(matrix).ravel() / largest
        axes.add_collection(LineCollection(np.array(ends).tolist(), linewidths=widths, colors=colours))
    for depth, y in enumerate(heights):
        axes.plot([depth] * len(y), y, "o", markersize=min(13, 180 / len(y)), color="white", markeredgecolor="black")
    names = [{"xB": "$x_B$", "Q2": "Q²"}.get(name, name) for name in layout.inputs]
    for name, y in zip([*names, "bias"], heights[0], strict=True):
        axes.text(-0.1, y, name, ha="right", va="center")
    for depth in range(1, len(counts) - 1):
        axes.annotate("bias", (depth, heights[depth][-1]), (0, -12), textcoords="offset points", ha="center", va="top")
    for name, y in zip(layout.outputs, heights[-1], strict=True):
        axes.text(len(counts) - 0.9, y, cff_label(name), va="center")
    axes.set(xlim=(-0.4, len(counts) - 0.6), ylim=(0, 1))
    axes.set_axis_off()
    positive, negative = (Line2D([], [], color=colour) for colour in style.COLOURS[:2])
    style.legend(figure, {"positive weight": positive, "negative weight": negative})
    return figure
