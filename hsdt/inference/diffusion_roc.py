"""The ROC that a diffusion model implies, for which the upper response is yes."""

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.classical.rates import roc_points
from hsdt.data.choices import has_answers
from hsdt.design.hierarchy import Design
from hsdt.inference.curves import FALSE_ALARMS, MOST_CURVES, curve_labels, curve_table
from hsdt.models.diffusion import Diffusion
from hsdt.models.reported import ValuesAt, all_values

_MOST_DRAWS = 100
_SWEEP = np.linspace(-1, 1, 61)


def diffusion_roc(
    family: Diffusion, design: Design, trials: pd.DataFrame, values_at: ValuesAt
) -> dict[str, pd.DataFrame]:
    """Bias moves the start, or the drift criterion if only that differs between bias conditions."""
    if not has_answers(trials) or trials["stimulus"].nunique() < 2:
        return {}
    signal = (trials["stimulus"] == family.task.responses[1]).to_numpy()
    predictors = {name: p for r in design.regressions for name, p in r.predictors.items()}
    factors = [name for name, p in predictors.items() if p.levels and name != "stimulus"]
    shared = [name for name in factors if trials[name][signal].isin(trials[name][~signal]).any()]
    uses = {r.parameter.name: r for r in design.regressions}
    in_start = [name for name in shared if name in uses["start"].predictors]
    # A factor that only adds to the drift of both stimuli is a drift criterion.
    crossed = {name for term in uses["drift"].terms if len(term) > 1 for name in term}
    in_drift = [name for name in shared if name in uses["drift"].predictors and name not in crossed]
    by = [name for name in factors if name in crossed or name not in in_start + in_drift]

    tree = np.where(signal, "signal", "noise")
    answered = trials.assign(tree=tree, category=trials["response"], count=1).dropna(
        subset="category"
    )
    counts = answered.groupby([*factors, "tree", "category"], observed=False)["count"].sum()
    counts = counts[counts.groupby([*factors, "tree"], observed=True).transform("sum") > 0]
    points = roc_points(counts.reset_index(), factors, "none").dropna(
        subset=["hit_rate", "false_alarm_rate"]
    )
    points.insert(0, "curve", curve_labels(points, by))

    cells = (
        trials[list(dict.fromkeys([*factors, "stimulus"]))].assign(signal=signal).drop_duplicates()
    )
    cells = cells.assign(**{name: p.centre for name, p in predictors.items() if not p.levels})
    values = all_values(design.regressions, cells, values_at)
    every = 1 + len(values["drift"]) // _MOST_DRAWS

    def rates(rows: pd.Series) -> Floats:
        own = {
            n: v[::every, rows.to_numpy()].mean(axis=1, keepdims=True) for n, v in values.items()
        }
        if in_drift and not in_start:
            return family.upper_rate(own | {"drift": own["drift"] + 12 * family.noise * _SWEEP})
        return family.upper_rate(own | {"start": 0.5 + 0.5 * np.sin(np.pi / 2 * _SWEEP)})

    curves, labels = [], curve_labels(cells, by)
    matched = curve_labels(cells, [name for name in by if name in shared])
    for label in labels[cells["signal"]].unique()[:MOST_CURVES]:
        targets = cells["signal"] & (labels == label)
        lures = ~cells["signal"] & (matched == matched[targets].iloc[0])
        if lures.any():
            ends = [
                np.pad(rates(rows), [(0, 0), (1, 1)], constant_values=(0, 1))
                for rows in (lures, targets)
            ]
            hits = [np.interp(FALSE_ALARMS, *pair) for pair in zip(*ends, strict=True)]
            curves.append(curve_table(label, np.array(hits)))
    if not curves:
        return {}
    shown = points["curve"].isin(points["curve"].unique()[:MOST_CURVES])
    return {
        "roc_points": points.loc[shown, ["curve", "false_alarm_rate", "hit_rate"]],
        "roc_curves": pd.concat(curves),
    }
