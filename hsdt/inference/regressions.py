"""Standardised regressions of an outcome on the participants' scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats
from hsdt.inference.intervals import INTERVAL, summarise

OBSERVED, LATENT = "posterior means", "latent"
REGRESSION_COLUMNS = [
    *["outcome", "method", "score", "beta", "se", "low", "high", "p"],
    *["lead", "lead_low", "lead_high", "n", "r2", "r2_without", "f_change", "df", "converged"],
]
FEWEST_CASES = 10


def least_squares(scores: pd.DataFrame, outcome: pd.Series) -> list[dict[str, object]]:
    """A row for each score; its F-change is for adding it last. Empty without enough data."""
    table = scores.assign(_outcome=outcome).dropna()
    if len(table) < FEWEST_CASES or (table.nunique() < 2).any():
        return []
    correlation = table.corr().to_numpy()
    inverse = np.linalg.pinv(correlation[:-1, :-1], hermitian=True)
    beta, df = inverse @ correlation[:-1, -1], len(table) - len(correlation)
    r2 = min(beta @ correlation[:-1, -1], 1 - 1e-12)
    covariance = (1 - r2) / df * inverse
    reach, rows = special.stdtrit(df, (1 + INTERVAL) / 2), []
    for index, name in enumerate(scores.columns):
        se = np.sqrt(covariance[index, index])
        f_change = (beta[index] / se) ** 2
        gaps = np.sign(beta) * _against_the_rest(index, len(beta))
        leads, errors = gaps @ beta, np.sqrt((gaps @ covariance * gaps).sum(axis=1))
        rows.append(
            {
                "outcome": outcome.name,
                "method": OBSERVED,
                "score": name,
                "beta": beta[index],
                "se": se,
                "low": beta[index] - reach * se,
                "high": beta[index] + reach * se,
                "p": special.fdtrc(1, df, f_change),
                "lead": leads.min(),
                "lead_low": (leads - reach * errors).min(),
                "lead_high": (leads + reach * errors).min(),
                "n": len(table),
                "r2": r2,
                "r2_without": r2 - beta[index] ** 2 / inverse[index, index],
                "f_change": f_change,
                "df": df,
            }
        )
    return rows


def latent(
    names: Sequence[str], outcome: str, slopes: Floats, residual: Floats, size: int
) -> list[dict[str, object]]:
    """From draws of the scores' slopes on the outcome, and of their covariance given it.

    `slopes` is [draw, score], per SD of the outcome. The two describe one multivariate normal,
    whose regression of the outcome on the scores follows exactly.
    """
    covariance = residual + slopes[:, :, None] * slopes[:, None]
    raw = np.linalg.solve(covariance, slopes[..., None])[..., 0]
    beta = raw * np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    r2, inverse = (raw * slopes).sum(axis=1), np.linalg.inv(covariance)
    rows = []
    for index, name in enumerate(names):
        own = summarise(beta[:, index])
        leads = np.abs(beta) @ _against_the_rest(index, len(names)).T
        rows.append(
            {
                "outcome": outcome,
                "method": LATENT,
                "score": name,
                "beta": own.pop("estimate"),
                "se": beta[:, index].std(),
                **own,
                **summarise(leads.min(axis=1), "lead"),
                "n": size,
                "r2": r2.mean(),
                "r2_without": (r2 - raw[:, index] ** 2 / inverse[:, index, index]).mean(),
            }
        )
    return rows


def _against_the_rest(index: int, count: int) -> Floats:
    each = np.eye(count)
    return each[index] - np.delete(each, index, axis=0)
