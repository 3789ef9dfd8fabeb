"""ROC curves fitted to points by least squares on the hit rate."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats

# Each curve's hit rate at a false-alarm rate, and its parameters' starts and bounds.
_MEAN, _SD, _DETECT = (1.0, -40.0, 40.0), (1.0, 0.01, 50.0), (0.3, 0.0, 1 - 1e-9)
CURVES: dict[str, tuple[Callable[..., Floats], dict[str, tuple[float, float, float]]]] = {
    "evsd": (lambda f, mean: special.ndtr(mean + special.ndtri(f)), {"mean": _MEAN}),
    "uvsd": (
        lambda f, mean, sd: special.ndtr((mean + special.ndtri(f)) / sd),
        {"mean": _MEAN, "sd": _SD},
    ),
    "logistic evsd": (lambda f, mean: special.expit(mean + special.logit(f)), {"mean": _MEAN}),
    "logistic uvsd": (
        lambda f, mean, sd: special.expit((mean + special.logit(f)) / sd),
        {"mean": _MEAN, "sd": _SD},
    ),
    "1htm": (lambda f, detect: detect + (1 - detect) * f, {"detect_signal": _DETECT}),
    "2htm": (
        lambda f, signal, noise: np.minimum(signal + (1 - signal) * f / (1 - noise), 1),
        {"detect_signal": _DETECT, "detect_noise": (0.0, *_DETECT[1:])},
    ),
}
_COLUMNS = ["model", "mean", "sd", "detect_signal", "detect_noise", "sse", "r2"]


def least_squares_rocs(points: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Every curve that has fewer parameters than an ROC has points."""
    from scipy.optimize import least_squares

    rows = []
    usable = points.dropna(subset=["hit_rate", "false_alarm_rate"])
    for cell, own in usable.groupby(list(keys), observed=True):
        false_alarm, hit = own["false_alarm_rate"].to_numpy(), own["hit_rate"].to_numpy()
        for model, (curve, parameters) in CURVES.items():
            if len(parameters) < len(own):
                start, *bounds = np.transpose(list(parameters.values()))
                fit = least_squares(
                    lambda x, c=curve, f=false_alarm, h=hit: c(f, *x) - h,
                    start,
                    bounds=bounds,
                    method="dogbox",
                )
                total = np.sum((hit - hit.mean()) ** 2)
                row = dict(zip(keys, cell, strict=True)) | dict(zip(parameters, fit.x, strict=True))
                r2 = 1 - 2 * fit.cost / total if total > 0 else np.nan
                rows.append(row | {"model": model, "sse": 2 * fit.cost, "r2": r2})
    return pd.DataFrame(rows, columns=[*keys, *_COLUMNS])
