"""A detection model's ROC curves and evidence distributions, as tables to draw."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from hsdt.classical.rates import roc_points
from hsdt.design.hierarchy import Design
from hsdt.design.predictors import reference_cells
from hsdt.models.counts import CountFamily
from hsdt.models.detection import SignalDetection
from hsdt.models.reported import ValuesAt, all_values

MOST_CURVES = 7
FALSE_ALARMS = ndtr(np.linspace(-3.4, 3.4, 273))


def curve_tables(
    family: CountFamily, design: Design, counts: pd.DataFrame, values_at: ValuesAt
) -> dict[str, pd.DataFrame]:
    """`values_at` gives [draw, cell]; with several draws the curves get 95% bands."""
    if not family.has_roc:
        return {}
    predictors = {name: p for r in design.regressions for name, p in r.predictors.items()}
    shaping = {
        name
        for r in design.regressions
        if r.parameter.name not in family.bias
        for name in r.predictors
    }
    factors = [name for name, predictor in predictors.items() if predictor.levels]
    by = [name for name in factors if name in shaping]
    # The first parameter that uses a factor is a signal's, so its levels leave out the lures'.
    cells = reference_cells(
        {n: p for r in design.regressions[::-1] for n, p in r.predictors.items()}
    )
    values = all_values(design.regressions, cells, values_at)
    points = roc_points(counts, factors, "none")
    points.insert(0, "curve", curve_labels(points, by))

    curves, evidence, criteria = [], [], []
    labels = curve_labels(cells, by)
    for label in labels.unique()[:MOST_CURVES]:
        own = {name: value[:, (labels == label).to_numpy()] for name, value in values.items()}
        hit = family.roc({name: value.mean(axis=1) for name, value in own.items()}, FALSE_ALARMS)
        curves.append(curve_table(label, hit))
        if isinstance(family, SignalDetection):
            typical = {name: value.mean(axis=0) for name, value in own.items()}
            centre, reach = typical["mean"][0], (6 if family.logistic else 3.5)
            spread = reach * typical["sd"][0]
            grid = np.linspace(min(-reach, centre - spread), max(reach, centre + spread), 200)
            noise, signal = family.densities(typical, grid)
            evidence.append(
                pd.DataFrame(
                    {"curve": label, "evidence": grid, "noise": noise, "signal": signal[0]}
                )
            )
            criteria.append(
                pd.DataFrame({"curve": label, "criterion": np.unique(family.criteria(typical))})
            )
    tables = {"roc_curves": curves, "evidence": evidence, "criteria": criteria}
    shown = points.loc[
        points["curve"].isin(labels.unique()[:MOST_CURVES]),
        ["curve", "false_alarm_rate", "hit_rate"],
    ]
    return {"roc_points": shown} | {
        name: pd.concat(parts) for name, parts in tables.items() if parts
    }


def curve_table(label: str, hit: np.ndarray) -> pd.DataFrame:
    """`hit` is [draw, false-alarm rate]."""
    low, high = np.quantile(hit, [0.025, 0.975], axis=0)
    rates = {"false_alarm_rate": FALSE_ALARMS, "hit_rate": hit.mean(axis=0)}
    return pd.DataFrame({"curve": label, **rates, "low": low, "high": high})


def curve_labels(table: pd.DataFrame, by: list[str]) -> pd.Series:
    labels = [
        ", ".join(f"{name} {level}" for name, level in zip(by, row, strict=True))
        for row in table[by].to_numpy()
    ]
    return pd.Series(labels, table.index)
