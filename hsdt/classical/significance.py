"""Classical tests between conditions."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import helmert

from hsdt.classical.indices import auc_variance

COMPARISON_COLUMNS = [
    "measure",
    "comparison",
    "test",
    "n",
    "difference",
    "low",
    "high",
    "t",
    "df",
    "p",
    "d_z",
]
ANOVA_COLUMNS = [
    "rate",
    "effect",
    "n",
    "f",
    "df1",
    "df2",
    "p",
    "p_greenhouse_geisser",
    "partial_eta2",
]
AUC_COLUMNS = ["comparison", "auc_first", "auc_second", "z", "p"]


def level_pairs(values: pd.Series) -> Iterator[tuple[str, str, str]]:
    """A name, the later level and the earlier one."""
    levels = values.astype("category").cat.remove_unused_categories().cat.categories
    for low, high in combinations(levels, 2):
        yield f"{values.name} {high} - {low}", high, low


def compare_levels(
    table: pd.DataFrame, factors: Sequence[str], measures: Sequence[str]
) -> pd.DataFrame:
    """Paired t-tests within participants and Welch's between them, averaging over other factors."""
    rows = []
    for factor in factors:
        others = [name for name in factors if name != factor]
        paired = bool((table.groupby("participant", observed=True)[factor].nunique() > 1).any())
        for name, high, low in level_pairs(table[factor]):
            one, other = (
                table[table[factor] == level].set_index(["participant", *others])
                for level in (high, low)
            )
            for measure in measures:
                sides = (
                    [one[measure] - other[measure]] if paired else [one[measure], other[measure]]
                )
                samples = [
                    side.groupby("participant", observed=True).mean().dropna() for side in sides
                ]
                if min(map(len, samples)) > 1:
                    rows.append({"measure": measure, "comparison": name, **t_test(*samples)})
    return pd.DataFrame(rows, columns=COMPARISON_COLUMNS)


def t_test(first: pd.Series, second: pd.Series | None = None) -> dict[str, object]:
    """Of a mean against 0, or of two groups' means."""
    samples = [first] if second is None else [first, second]
    difference = first.mean() - (0 if second is None else second.mean())
    variances = np.array([sample.var() / len(sample) for sample in samples])
    with np.errstate(invalid="ignore", divide="ignore"):
        df = variances.sum() ** 2 / np.sum(variances**2 / [len(sample) - 1 for sample in samples])
        t = difference / np.sqrt(variances.sum())
    reach = special.stdtrit(df, 0.975) * np.sqrt(variances.sum())
    return {
        "test": "paired" if second is None else "Welch",
        "n": sum(map(len, samples)),
        "difference": difference,
        "low": difference - reach,
        "high": difference + reach,
        "t": t,
        "df": df,
        "p": 2 * special.stdtr(df, -abs(t)),
        "d_z": t / np.sqrt(len(first)) if second is None else np.nan,
    }


def repeated_measures_anova(values: pd.Series) -> pd.DataFrame:
    """`values` is indexed by participant and the factors; those who lack a cell are left out."""
    factors = list(values.index.names[1:])
    wide = values.unstack(factors)
    sizes = [values.index.get_level_values(factor).nunique() for factor in factors]
    data = wide.sort_index(axis=1).dropna().to_numpy()
    if data.shape[1] != np.prod(sizes) or len(data) < 2:
        return pd.DataFrame(columns=ANOVA_COLUMNS[1:])
    rows, n = [], len(data)
    for effect in (c for size in range(len(factors)) for c in combinations(factors, size + 1)):
        parts = [
            helmert(k) if f in effect else np.ones((1, k))
            for f, k in zip(factors, sizes, strict=True)
        ]
        scores = data @ reduce(np.kron, parts).T
        covariance, df = np.atleast_2d(np.cov(scores.T)), scores.shape[1]
        explained, error = n * np.sum(scores.mean(axis=0) ** 2), (n - 1) * np.trace(covariance)
        with np.errstate(invalid="ignore", divide="ignore"):
            f = explained / error * (n - 1)
            sphericity = np.trace(covariance) ** 2 / (df * np.sum(covariance**2))
            p = [special.fdtrc(e * df, e * df * (n - 1), f) for e in (1, sphericity)]
            rows.append(
                [" × ".join(effect), n, f, df, df * (n - 1), *p, explained / (explained + error)]
            )
    return pd.DataFrame(rows, columns=ANOVA_COLUMNS[1:])


def compare_areas(counts: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """DeLong's test on trials pooled over participants, for conditions with trials of their own."""
    rows = []
    for factor in factors:
        table = counts.groupby([factor, "tree", "category"], observed=False)["count"].sum()
        for name, *levels in level_pairs(counts[factor]):
            sides = [
                [table[level, tree].to_numpy(float) for tree in ("signal", "noise")]
                for level in levels
            ]
            if min(side.sum() for pair in sides for side in pair) > 1:
                (first, first_variance), (second, second_variance) = (
                    auc_variance(*pair) for pair in sides
                )
                error = np.sqrt(first_variance + second_variance)
                z = (first - second) / error if error > 0 else np.nan
                rows.append([name, first, second, z, 2 * special.ndtr(-abs(z))])
    return pd.DataFrame(rows, columns=AUC_COLUMNS)
