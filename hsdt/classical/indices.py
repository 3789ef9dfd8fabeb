"""Indices of accuracy and bias, from ROC points."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats


def single_point_indices(points: pd.DataFrame) -> pd.DataFrame:
    """d', c and their kin from the z-scores; process dissociation from the raw rates."""
    d_prime = points["z_hit"] - points["z_false_alarm"]
    c = -(points["z_hit"] + points["z_false_alarm"]) / 2
    controlled = points["hit_rate"] - points["false_alarm_rate"]
    return points.assign(
        d_prime=d_prime,
        c=c,
        c_prime=c / d_prime.where(d_prime != 0),
        beta=np.exp(c * d_prime),
        ln_beta=c * d_prime,
        controlled=controlled,
        automatic=points["false_alarm_rate"] / (1 - controlled).where(controlled < 1),
    )


def curve_indices(points: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """For each ROC: its area, its zROC line with d_a and A_z, and the test of a bend in that."""
    columns = ["false_alarm_rate", "hit_rate", "z_false_alarm", "z_hit"]
    values = points[columns].to_numpy(float)
    groups = points.groupby(list(keys), observed=True, dropna=False)
    rows = [_curve(*values[at].T) for at in groups.indices.values()]
    firsts = [at[0] for at in groups.indices.values()]
    return pd.concat(
        [points[list(keys)].iloc[firsts].reset_index(drop=True), pd.DataFrame(rows)], axis=1
    )


def auc_variance(signal: Floats, noise: Floats) -> tuple[float, float]:
    """The area under the empirical ROC of two rating counts, and DeLong's variance of it."""
    below = (np.cumsum(noise) - noise / 2) / noise.sum()
    above = 1 - (np.cumsum(signal) - signal / 2) / signal.sum()
    area = float(signal @ below / signal.sum())
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [
            n @ (place - area) ** 2 / (n.sum() - 1) / n.sum()
            for n, place in [(signal, below), (noise, above)]
        ]
    return area, float(sum(parts))


def _curve(
    false_alarm: Floats, hit: Floats, z_false_alarm: Floats, z_hit: Floats
) -> dict[str, float]:
    order = np.lexsort((hit, false_alarm))
    order = order[np.isfinite(false_alarm + hit)[order]]
    area = (
        np.trapezoid(np.r_[0, hit[order], 1], np.r_[0, false_alarm[order], 1])
        if len(order)
        else np.nan
    )
    # An unused rating repeats a point, which is no new observation.
    z = np.unique(
        np.column_stack([z_false_alarm, z_hit])[np.isfinite(z_false_alarm + z_hit)], axis=0
    )
    x, y = z.T
    slope = intercept = bend = t = p = np.nan
    if len(hit) == 1 and len(z):
        slope, intercept = 1.0, y[0] - x[0]
    elif len(np.unique(x)) > 1:
        intercept, slope = np.polynomial.polynomial.polyfit(x, y, 1)
    if len(z) > 3 and len(np.unique(x)) > 2:
        design = np.vander(x, 3)
        coefficients = np.linalg.lstsq(design, y)[0]
        variance = np.sum((y - design @ coefficients) ** 2) / (len(z) - 3)
        bend = coefficients[0]
        if variance > 1e-20:
            t = bend / np.sqrt(variance * np.linalg.inv(design.T @ design)[0, 0])
            p = 2 * special.stdtr(len(z) - 3, -abs(t))
    d_a = intercept * np.sqrt(2 / (1 + slope**2))
    return {
        "points": len(z),
        "auc": float(area),
        "zroc_intercept": intercept,
        "zroc_slope": slope,
        "d_a": d_a,
        "a_z": special.ndtr(d_a / np.sqrt(2)),
        "curvature": bend,
        "curvature_t": t,
        "curvature_p": p,
    }
