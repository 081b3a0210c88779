"""Which replicas are left out of the statistics. None is ever deleted."""

import numpy as np

from cffmpi.arrays import Floats, Ints

KEPT, NOT_FINITE, OUTLIER = range(3)
REASONS = {NOT_FINITE: "turned non-finite", OUTLIER: "stuck at an outlying χ²"}


def misfit(chi2: Floats, last_loss: Floats | None) -> Floats:
    """What the veto judges: χ² on the real data, or under validation the last χ² of the rows trained on.

    A replica is not stuck because it misses a row that it never saw, nor because its split made it stop early.
    """
    return chi2 if last_loss is None else np.where(np.isfinite(chi2), last_loss, np.nan)


def chi2_limit(chi2: Floats, veto: float) -> float:
    """`veto` robust standard deviations above the median. Outliers would drag a mean and σ along."""
    finite = chi2[np.isfinite(chi2)]
    if not veto or len(finite) < 3:
        return np.inf
    median = np.median(finite)
    # No χ² varies by less than that of one degree of freedom.
    return float(median + veto * max(1.4826 * np.median(np.abs(finite - median)), np.sqrt(2)))


def flags(chi2: Floats, veto: float) -> Ints:
    """For each replica, `KEPT` or the reason why not."""
    return np.select([~np.isfinite(chi2), chi2 > chi2_limit(chi2, veto)], [NOT_FINITE, OUTLIER], KEPT).astype(np.uint8)
