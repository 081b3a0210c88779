"""Whether the default has converged: what ten times its epochs change, with the same seed."""

import sys

import numpy as np
from timing import heading, show

import cffmpi

REPLICAS = {"hermes": 1000, "world-harmonics": 512, "world-dispersive": 128, "world-phi": 192, "world": 96}


def longer(card, replicas):
    default = cffmpi.train(card, replicas=replicas)
    epochs = round(default.column("epochs").mean())
    settings = {"training.tolerance": 0, "training.max_epochs": 10 * epochs}
    before, after = default.at_data.cffs, cffmpi.train(card, replicas=replicas, settings=settings).at_data.cffs
    varies = before.std > 0
    shifts, widths = (after.mean - before.mean)[varies] / before.std[varies], after.std[varies] / before.std[varies] - 1
    counts = replicas, epochs, f"{default.column('converged').mean():.1%}"
    moves = f"{np.sqrt(np.mean(shifts**2)):.3f}", f"{np.abs(shifts).max():.2f}", f"{np.sqrt(np.mean(widths**2)):.1%}"
    show(f"`{card}`", *map(str, counts), *moves)


if __name__ == "__main__":
    columns = "Card", "Replicas", "Mean epochs", "Converged", "Means, rms [σ]", "Means, worst [σ]", "Widths, rms"
    heading("All CFFs at the data, after ten times the epochs", *columns)
    for name in sys.argv[1:] or REPLICAS:
        longer(name, REPLICAS[name])
