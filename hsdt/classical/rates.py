"""Hit and false-alarm rates at each criterion."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

Correction = Literal["loglinear", "extremes", "none"]
CORRECTIONS = {
    "loglinear": "0.5 was added to every count of yes and of no",
    "extremes": "rates of 0 and 1 were moved in by half a trial",
    "none": "rates were not corrected, so one of 0 or 1 has no z-score",
}


def roc_points(counts: pd.DataFrame, keys: Sequence[str], correction: Correction) -> pd.DataFrame:
    """One row for each combination of `keys` and criterion, from the most lenient criterion.

    Where signal and noise have no level of a key in common (strong and weak against lure), each
    kind of signal is paired with each kind of noise.
    """
    sides = {tree: counts[counts["tree"] == tree] for tree in ("signal", "noise")}
    apart = [
        k for k in keys if not sides["signal"][k].isin(sides["noise"][k].dropna().unique()).any()
    ]
    signal = _yes_counts(sides["signal"], keys, "hits", "signal_trials")
    noise = _yes_counts(sides["noise"], keys, "false_alarms", "noise_trials")
    shared = [key for key in keys if key not in apart]
    points = signal.merge(
        noise, "outer", [*shared, "criterion"], suffixes=("", " of noise"), sort=True
    )
    for key in apart:
        of_noise = points.pop(f"{key} of noise")
        if of_noise.nunique() > 1:
            both = points[key].astype(str) + " vs " + of_noise.astype(str)
            points[key] = both if points[key].nunique() > 1 else of_noise
    points = points.sort_values([*keys, "criterion"], ignore_index=True)
    for rate, yes, trials in [
        ("hit", "hits", "signal_trials"),
        ("false_alarm", "false_alarms", "noise_trials"),
    ]:
        points[f"{rate}_rate"] = points[yes] / points[trials]
        z = ndtri(_corrected(points[yes], points[trials], correction))
        points[f"z_{rate}"] = z.where(np.isfinite(z))
    return points


def _yes_counts(counts: pd.DataFrame, keys: Sequence[str], yes: str, trials: str) -> pd.DataFrame:
    rated = counts.assign(criterion=counts["category"].cat.codes, everyone=0)
    cells = ["everyone", *keys]
    table = (
        rated.groupby([*cells, "criterion"], observed=True, dropna=False)["count"]
        .sum()
        .reset_index()
    )
    within = table.groupby(cells, observed=True, dropna=False)["count"]
    table[trials] = within.transform("sum")
    table[yes] = table[trials] - within.cumsum() + table["count"]
    return table.loc[table["criterion"] > 0, [*keys, "criterion", yes, trials]]


def _corrected(yes: pd.Series, trials: pd.Series, correction: Correction) -> pd.Series:
    if correction == "loglinear":
        return (yes + 0.5) / (trials + 1)
    return (yes.clip(0.5, trials - 0.5) if correction == "extremes" else yes) / trials
