"""Summaries of many fits to simulated data."""

import numpy as np
import pandas as pd
from scipy import stats

from hsdt.inference.intervals import INTERVAL

FALSE_ALARMS = 0.01  # the chance that a correct sampler fails, over all quantities
_RANK_BINS = 10
_SIZE = ["participants", "trials"]


def central_coverage(ranks: pd.Series, draws: int) -> pd.Series:
    """How much of each rank lies in the central 95%; unlike a sample's HDI, this is unbiased."""
    outside = (draws + 1) * (1 - INTERVAL) / 2
    return (np.minimum(ranks, draws - ranks) + 1 - outside).clip(0, 1)


def calibration_table(estimates: pd.DataFrame, draws: int, tested: bool) -> pd.DataFrame:
    """For each quantity: coverage, the uniformity of its ranks among `draws`, and recovery."""
    rows = []
    for name, own in estimates.groupby("quantity", sort=False):
        inside, error = own["true"].between(own["low"], own["high"]), own["estimate"] - own["true"]
        counts = np.bincount(own["rank"] * _RANK_BINS // (draws + 1), minlength=_RANK_BINS)
        rows.append(
            {
                "quantity": name,
                "sets": len(own),
                "coverage": inside.mean(),
                "central_coverage": central_coverage(own["rank"], draws).mean(),
                "coverage_error": np.sqrt(INTERVAL * (1 - INTERVAL) / len(own)),
                "p_coverage": stats.binomtest(inside.sum(), len(own), INTERVAL).pvalue,
                "p_ranks": stats.chisquare(counts).pvalue,
                "correlation": own["estimate"].corr(own["true"]),
                "bias": error.mean(),
                "rmse": np.sqrt((error**2).mean()),
            }
        )
    table = pd.DataFrame(rows)
    tests = table[["p_coverage", "p_ranks"]]
    if not tested:
        return table.drop(columns=list(tests)).assign(passed=None)
    return table.assign(passed=tests.min(axis=1) >= FALSE_ALARMS / tests.size)


def decision_table(decisions: pd.DataFrame) -> pd.DataFrame:
    """The share of simulated studies with each decision. Its error is that of the largest."""
    outcomes = ["different", "equivalent", "undecided", "not converged"]
    if decisions.empty:
        return pd.DataFrame(columns=["score", "rope", *_SIZE, "true", *outcomes, "error"])
    marked = decisions.assign(**{name: decisions["decision"] == name for name in outcomes})
    groups = marked.astype({"true": float}).groupby(["score", "rope", *_SIZE], sort=False)
    table = groups[["true", *outcomes]].mean()
    table["error"] = np.sqrt((table[outcomes] * (1 - table[outcomes])).max(axis=1) / groups.size())
    return table.dropna(subset="true").reset_index()


def reliability_table(scores: pd.DataFrame) -> pd.DataFrame:
    """What the fits report, beside the squared correlation of their scores with the true ones."""
    columns = ["reliability", "true_r2"]
    scores = scores.reindex(columns=["score", *_SIZE, *columns]).astype(
        dict.fromkeys(columns, float)
    )
    return scores.groupby(["score", *_SIZE], sort=False)[columns].mean().reset_index()
