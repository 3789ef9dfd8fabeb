"""The observed data beside what the posterior predicts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hsdt.design.hierarchy import Design
from hsdt.engine.chains import Draws
from hsdt.engine.refinement import posterior_points
from hsdt.engine.target import Target
from hsdt.models.family import Family

REPLICATES = 40
MOST_PANELS = 12
FEWEST_TIMES = 5  # for quantiles
_BINS = 50


def replicates(
    family: Family, target: Target, draws: Draws, trials: pd.DataFrame, seed: int
) -> Iterator[pd.DataFrame]:
    """Data sets simulated for the same participants, one for each of some posterior draws."""
    rng = np.random.default_rng(seed)
    for linear in posterior_points(target, draws, REPLICATES)[0]:
        by_unit = family.natural_values(linear)
        values = {name: value[target.design.unit_of_row] for name, value in by_unit.items()}
        yield family.simulate(values, trials, rng)


def checks(
    design: Design, trials: pd.DataFrame, simulated: Iterator[pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Tables of the observed and the predicted, by name."""
    cells = cell_labels(design, trials)
    if "rt" in trials:
        return {"predicted_times": time_distributions(cells, trials, simulated)}
    predicted = np.array([table["count"].to_numpy() for table in simulated])
    return {"predicted_shares": response_shares(cells, trials, predicted)}


def response_shares(
    cells: pd.Categorical, counts: pd.DataFrame, predicted: np.ndarray
) -> pd.DataFrame:
    """Each category's share of its tree, pooled over participants; `predicted` is [set, row]."""
    keys = [
        pd.Series(cells, name="cell"),
        *(counts[name].reset_index(drop=True) for name in ("tree", "category")),
    ]
    sums = (
        pd.DataFrame(np.vstack([counts["count"], predicted]).T).groupby(keys, observed=True).sum()
    )
    shares = sums / sums.groupby(["cell", "tree"], observed=True).transform("sum")
    return pd.DataFrame(band(shares.to_numpy().T), shares.index).reset_index()


def band(statistics: np.ndarray) -> dict[str, np.ndarray]:
    """Columns from statistics that start with [data set], of which the first is the observed."""
    observed, simulated = (
        statistics[0].ravel(),
        pd.DataFrame(statistics[1:].reshape(len(statistics) - 1, -1)),
    )
    low, high = (simulated.quantile(q).to_numpy() for q in (0.025, 0.975))
    return {
        "observed": observed,
        "predicted": simulated.mean().to_numpy(),
        "low": low,
        "high": high,
    }


def cell_labels(design: Design, trials: pd.DataFrame, most: int = MOST_PANELS) -> pd.Categorical:
    """Each trial's combination of levels, over as many factors as the panels allow."""
    factors: list[str] = []
    for regression in design.regressions:
        for name, predictor in regression.predictors.items():
            wider = [*factors, name]
            few = name not in factors and len(design.units[wider].drop_duplicates()) <= most
            if predictor.levels and few:
                factors = wider
    if not factors:
        return pd.Categorical.from_codes(np.zeros(len(trials), int), ["all trials"])
    groups = trials.groupby(factors, observed=True, dropna=False)
    cells = groups.size().index.to_frame().to_numpy()
    names = [", ".join(f"{f} {level}" for f, level in zip(factors, c, strict=True)) for c in cells]
    return pd.Categorical.from_codes(groups.ngroup(), names)


def time_distributions(
    cells: pd.Categorical, trials: pd.DataFrame, simulated: Iterator[pd.DataFrame]
) -> pd.DataFrame:
    """Densities of the times in each cell: observed, predicted, and a 95% band."""
    edges = time_edges(trials["rt"])
    cell_edges = np.arange(len(cells.categories) + 1)
    totals = np.bincount(cells.codes)[:, None]

    def densities(table: pd.DataFrame) -> np.ndarray:
        counts = np.histogram2d(cells.codes, table["rt"], [cell_edges, edges])[0]
        return (counts / totals / np.diff(edges)).ravel()

    return pd.DataFrame(
        {
            "cell": np.repeat(cells.categories, _BINS),
            "time": np.tile((edges[1:] + edges[:-1]) / 2, len(cells.categories)),
            **band(np.array([densities(trials), *map(densities, simulated)])),
        }
    )


def time_edges(times: pd.Series) -> np.ndarray:
    """Edges fall between whole milliseconds, so that rounding fills no bin more than another."""
    first, last = np.floor(1000 * np.quantile(times, [0, 0.99]))
    width = max(np.ceil((last - first) / _BINS), 1)
    return (first - 0.5 + width * np.arange(_BINS + 1)) / 1000


def grouped_quantiles(
    group: np.ndarray, times: np.ndarray, size: int, quantiles: Sequence[float]
) -> np.ndarray:
    """[group, quantile]; NaN for a group with few times."""
    counts, span = np.bincount(group, minlength=size), 1 + times.max(initial=0)
    ordered = np.r_[np.sort(group * span + times) - np.repeat(np.arange(size) * span, counts), 0]
    places = (np.cumsum(counts) - counts)[:, None] + np.outer(counts - 1, quantiles)
    found = np.interp(places, np.arange(len(ordered)), ordered)
    return np.where(counts[:, None] >= FEWEST_TIMES, found, np.nan)
