"""How well the bands of many pseudo-experiments hold the truth."""

from collections.abc import Mapping

import numpy as np

from cffmpi.arrays import Floats

IDEAL = {"coverage_1sigma": 0.683, "coverage_2sigma": 0.954, "sqrt_bias_variance": 1.0}


def coverage(bands: Mapping[str, Floats], truth: Floats) -> dict[str, dict[str, float | None]]:
    """From `mean`, `std`, `low68` and `high68` [experiment, point]: each figure's value and error.

    The points of one experiment are correlated, so the errors come from a jackknife over experiments.
    """
    miss, std = bands["mean"] - truth, bands["std"].astype(float)
    variance = (std**2).mean(axis=0)
    per_point = [np.abs(miss) < std, np.abs(miss) < 2 * std, (bands["low68"] <= truth) & (truth <= bands["high68"])]
    per_point += [miss**2 / variance, std**2 / variance, miss / std, (miss / std) ** 2, miss**2, std**2]
    by_experiment = np.array([values.mean(axis=1) for values in per_point])

    def figures(means: Floats) -> dict[str, Floats]:
        one, two, interval, bias, spread, pull, pull2, miss2, width2 = means
        return {
            "coverage_1sigma": one,
            "coverage_2sigma": two,
            "coverage_interval": interval,
            "sqrt_bias_variance": np.sqrt(bias / spread),
            "pull_mean": pull,
            "pull_rms": np.sqrt(pull2),
            "rms_error": np.sqrt(miss2),
            "rms_width": np.sqrt(width2),
        }

    count, total = len(miss), by_experiment.sum(axis=1)
    left_out = figures((total[:, None] - by_experiment) / (count - 1)) if count > 1 else {}
    return {
        name: {"value": float(value), "error": float(left_out[name].std() * np.sqrt(count - 1)) if left_out else None}
        for name, value in figures(total / count).items()
    }
