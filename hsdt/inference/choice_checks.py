"""Observed and predicted choices and times, pooled over participants."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from hsdt.arrays import Floats, Ints
from hsdt.classical.bins import QUANTILES
from hsdt.data.choices import RESPONSE, TIMEOUT, has_answers, is_error
from hsdt.design.hierarchy import Design
from hsdt.inference.predictive import band, cell_labels, grouped_quantiles, time_edges
from hsdt.models.choices import ChoiceFamily

MOST_CELLS = 60
MOST_DELTAS = 6


def choice_checks(
    family: ChoiceFamily, design: Design, trials: pd.DataFrame, simulated: Iterable[pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Densities, quantiles and differences of quantiles, each with a 95% predictive band."""
    outcomes = [*family.outcome_labels(trials).cat.categories, *[TIMEOUT] * ("deadline" in trials)]
    panels, cells = cell_labels(design, trials), cell_labels(design, trials, MOST_CELLS)
    edges, pairs = time_edges(trials["rt"][trials["ending"] == RESPONSE]), _pairs(design, trials)

    def statistics(table: pd.DataFrame) -> list[Floats]:
        outcome = family.outcome_labels(table).cat.codes.to_numpy(np.int64) % len(outcomes)
        timed, time = (table["ending"] == RESPONSE).to_numpy(), table["rt"].to_numpy()
        in_panel, in_cell = (c.codes.astype(int) * len(outcomes) + outcome for c in (panels, cells))
        size = len(cells.categories) * len(outcomes)
        rows = np.arange(len(panels.categories) * len(outcomes) + 1)
        counts = np.histogram2d(in_panel[timed], time[timed], [rows, edges])[0]
        totals = np.repeat(np.bincount(panels.codes), len(outcomes))[:, None]
        right = timed & ~is_error(table).to_numpy() if has_answers(table) else timed
        sides = np.array(
            [
                grouped_quantiles(side[right], time[right], 3, QUANTILES)[1:]
                for side in pairs.values()
            ]
        )
        return [
            counts / totals / np.diff(edges),
            np.bincount(in_cell, minlength=size)
            / np.repeat(np.bincount(cells.codes), len(outcomes)),
            grouped_quantiles(in_cell[timed], time[timed], size, QUANTILES),
            sides.reshape(-1, 2, len(QUANTILES)),
        ]

    observed = statistics(trials)
    densities, shares, quantiles, sides = (
        np.array([one, *others])
        for one, *others in zip(observed, *map(statistics, simulated), strict=True)
    )
    times = _grid(cell=panels.categories, response=outcomes, time=(edges[1:] + edges[:-1]) / 2)
    times = times.assign(**band(densities))
    by_cell = _grid(cell=cells.categories, response=outcomes, quantile=QUANTILES)
    of_shares = band(np.repeat(shares, len(QUANTILES), axis=1))
    by_cell = by_cell.assign(**band(quantiles), **{f"share_{k}": v for k, v in of_shares.items()})
    deltas = _grid(contrast=list(pairs), quantile=QUANTILES).assign(
        time=sides[0].mean(axis=1).ravel(), **band(sides[:, :, 1] - sides[:, :, 0])
    )
    return {
        "predicted_times": times[times["response"] != TIMEOUT],
        "quantiles": by_cell,
        "deltas": deltas.dropna(subset="observed"),
    }


def _pairs(design: Design, trials: pd.DataFrame) -> dict[str, Ints]:
    """For neighbouring levels of each factor: 1 on the earlier's trials and 2 on the later's."""
    predictors = {n: p for r in design.regressions for n, p in r.predictors.items()}
    pairs = [(n, *pair) for n, p in predictors.items() for pair in pairwise(p.levels)]
    return {
        f"{name} {high} - {low}": ((trials[name] == low) + 2 * (trials[name] == high)).to_numpy()
        for name, low, high in pairs[:MOST_DELTAS]
    }


def _grid(**axes: Iterable[object]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([list(axis) for axis in axes.values()], names=list(axes))
    return index.to_frame(index=False)
