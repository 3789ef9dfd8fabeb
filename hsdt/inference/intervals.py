"""Posterior summaries with highest-density intervals."""

import numpy as np

from hsdt.arrays import Floats

INTERVAL = 0.95


def summarise(draws: Floats, prefix: str = "") -> dict[str, float]:
    """`estimate`, `low` and `high`; or `prefix`, `prefix_low` and `prefix_high`."""
    from arviz_stats.base import array_stats

    finite = np.isfinite(draws).all()
    low, high = array_stats.hdi(draws.ravel(), prob=INTERVAL) if finite else (np.nan, np.nan)
    names = [prefix, f"{prefix}_low", f"{prefix}_high"] if prefix else ["estimate", "low", "high"]
    return dict(zip(names, map(float, [draws.mean(), low, high]), strict=True))


def summarise_ratio(draws: Floats, prefix: str = "") -> dict[str, float]:
    """As `summarise`, with the median: a ratio whose divisor can near 0 has no stable mean."""
    return summarise(draws, prefix) | {prefix or "estimate": float(np.median(draws))}
