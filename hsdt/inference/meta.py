"""Results over topics: plain means, random-effects meta-analysis and meta-regression."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import optimize, special

from hsdt.arrays import Floats
from hsdt.classical.dscores import SCORES
from hsdt.inference.equivalence import ROPE_SIZES, Equivalence, RopeTest
from hsdt.inference.intervals import INTERVAL, summarise_ratio

MEAN, RANDOM_EFFECTS, META_REGRESSION = "mean", "random effects", "meta-regression"
_SD_QUANTILES = special.ndtr([-1, 0, 1])
META_COLUMNS = [
    *["outcome", "method", "score", "statistic", "summary", "estimate", "low", "high", "p"],
    *["tau", "topics"],
    *[f"{column}_{size}" for size in ROPE_SIZES for column in ("log10_bf01", "decision")],
]


def random_effects(
    estimates: Floats, errors: Floats, moderator: Floats | None = None
) -> dict[str, float]:
    """The mean, or a moderator's slope, with Paule and Mandel's variance and a t interval."""
    design = np.column_stack([np.ones(len(errors)), *([] if moderator is None else [moderator])])
    df = len(design) - design.shape[1]

    def fitted(variance: float) -> tuple[Floats, Floats, float]:
        weights = 1 / (errors**2 + variance)
        covariance = np.linalg.inv(design.T * weights @ design)
        coefficients = covariance @ (design.T * weights @ estimates)
        return coefficients, covariance, weights @ (estimates - design @ coefficients) ** 2 - df

    variance = 0.0
    if fitted(0)[2] > 0:
        variance = optimize.brentq(lambda v: fitted(v)[2], 0, 10 * estimates.var(), xtol=1e-14)
    coefficients, covariance, _ = fitted(variance)
    return _interval(coefficients[-1], np.sqrt(covariance[-1, -1]), df) | {"tau": variance**0.5}


def over_contrasts(
    draws: Mapping[str, Sequence[Floats]],
    test: Callable[[Floats, float], RopeTest],
    rules: Equivalence,
) -> list[dict[str, object]]:
    """`draws` holds each score's standardised draws, topic by topic."""
    rows: list[dict[str, object]] = []
    for score, topics in draws.items():
        if len(topics) > 1:
            about = {"score": score, "statistic": "standardized", "topics": len(topics)}
            mean = np.mean([one[: min(map(len, topics))] for one in topics], axis=0)
            interval = summarise_ratio(mean)
            tests: dict[str, object] = {}
            for size in ROPE_SIZES:
                width = getattr(rules, size)
                inside = max(-interval["low"], interval["high"]) <= width
                found = test(mean, width).columns(inside, rules.bayes_factor)
                tests |= {f"{name}_{size}": value for name, value in found.items()}
            # The draws are ratios, so quantiles stand for their mean and SD.
            low, median, high = np.transpose([np.quantile(one, _SD_QUANTILES) for one in topics])
            pooled = random_effects(median, (high - low) / 2)
            rows.append({**about, "summary": MEAN, **interval, **tests})
            rows.append({**about, "summary": RANDOM_EFFECTS, **pooled})
    return rows


def over_regressions(regressions: pd.DataFrame) -> list[dict[str, object]]:
    """`regressions` has a column `topic`. Only signed betas are tested against zero."""
    rows: list[dict[str, object]] = []
    usable = regressions.dropna(subset="beta")
    for (outcome, method), table in usable.groupby(["outcome", "method"], sort=False):
        count = table["topic"].nunique()
        if count < 2:
            continue
        about = {"outcome": outcome, "method": method, "topics": count}
        by_score = dict(list(table.groupby("score", sort=False)))
        for score, own in by_score.items():
            beta = own["beta"].to_numpy()
            summaries = {
                ("beta", MEAN): _mean(beta),
                ("beta", RANDOM_EFFECTS): random_effects(beta, own["se"].to_numpy()),
                ("r2_without", MEAN): _describe_magnitudes(own["r2_without"].to_numpy()),
            }
            if outcome in SCORES:
                summaries["absolute beta", MEAN] = _describe_magnitudes(np.abs(beta))
            rows += [
                about | {"score": score, "statistic": statistic, "summary": summary} | values
                for (statistic, summary), values in summaries.items()
            ]
        r2 = _describe_magnitudes(table.drop_duplicates("topic")["r2"].to_numpy())
        rows.append(about | {"statistic": "r2", "summary": MEAN} | r2)
        if {"caution", "ease"} <= set(by_score):
            # Less ease and more caution both mean a stronger preference, so ease is reversed.
            both = pd.concat([by_score["caution"], by_score["ease"]])
            is_caution = (both["score"] == "caution").to_numpy(float)
            beta = both["beta"].to_numpy() * (2 * is_caution - 1)
            compared = {"score": "caution against ease", "statistic": "beta"}
            slope = random_effects(beta, both["se"].to_numpy(), is_caution)
            rows.append(about | compared | {"summary": META_REGRESSION} | slope)
    return rows


def _mean(values: Floats) -> dict[str, float]:
    error = values.std(ddof=1) / np.sqrt(len(values))
    return _interval(float(values.mean()), error, len(values) - 1)


def _describe_magnitudes(values: Floats) -> dict[str, float]:
    """Return a mean with no p-value, since noise alone makes a magnitude positive."""
    return _mean(values) | {"p": np.nan}


def _interval(estimate: float, error: float, df: int) -> dict[str, float]:
    reach = special.stdtrit(df, (1 + INTERVAL) / 2) * error
    p = 2 * special.stdtr(df, -abs(estimate) / max(error, 1e-300))
    return {"estimate": estimate, "low": estimate - reach, "high": estimate + reach, "p": p}
