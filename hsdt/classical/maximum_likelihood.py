"""Pooled and per-participant maximum likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field
from scipy import special

from hsdt.arrays import Floats
from hsdt.classical.optimiser import Optimum
from hsdt.classical.problem import Problem, default_bounds
from hsdt.design.hierarchy import Design, Regression
from hsdt.design.predictors import natural_order
from hsdt.errors import InputError, choices, format_option
from hsdt.models.counts import CountFamily
from hsdt.options import Options

POOLED = "pooled"
NUDGE = 1e-6  # of a standard error, for the delta method
Quantiles = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    Field(max_length=50),
    AfterValidator(lambda cuts: tuple(sorted(set(cuts)))),
]


class Likelihoods(Options):
    """How to maximise the likelihood."""

    method: Literal["pooled", "individual"] = "pooled"
    starts: int = Field(12, ge=1, le=1000, description="starting points for each fit")
    bounds: dict[str, tuple[float, float]] = Field({}, description="in natural units")
    seed: int = Field(1, ge=0, lt=2**63)
    bins: Quantiles = Field((), description="cut times at these, and minimise chi-square")
    error_bins: Quantiles | None = Field(None, description="the same for errors, if they differ")


@dataclass(frozen=True)
class Batch:
    """The fits of those who have data in the same cells."""

    participants: list[str]
    problem: Problem
    counts: Floats  # [participant, row]
    optimum: Optimum

    def goodness(self) -> pd.DataFrame:
        totals, parameters = self.problem.totals(self.counts), self.problem.identified()
        df = len(self.problem.rows) - len(self.problem.cells.totals) - parameters
        # Of the trials, not of the counts, so that it does not depend on how cells are defined.
        saturated = special.xlogy(self.counts, self.counts / totals).sum(axis=1)
        log_likelihood, trials = saturated - self.optimum.g2 / 2, self.counts.sum(axis=1)
        return pd.DataFrame(
            {
                "participant": self.participants,
                "g2": self.optimum.g2,
                "df": df,
                "p": special.chdtrc(df, self.optimum.g2) if df > 0 else np.nan,
                "aic": -2 * log_likelihood + 2 * parameters,
                "bic": -2 * log_likelihood + np.log(trials) * parameters,
                "log_likelihood": log_likelihood,
                "parameters": parameters,
                "trials": trials.astype(np.int64),
                "identified": parameters == len(self.problem.lower),
                "converged": self.optimum.converged,
            }
        )


class Estimates:
    def __init__(
        self, family: CountFamily, design: Design, counts: pd.DataFrame, settings: Likelihoods
    ) -> None:
        self.bounds = _bounds(design, settings)
        self.batches = []
        for participants, rows, table in _layouts(counts, settings.method):
            problem = Problem(family, design.regressions, rows, self.bounds)
            optimum = problem.fit(table, settings.starts, settings.seed)
            self.batches.append(Batch(participants, problem, table, optimum))
        goodness = pd.concat([batch.goodness() for batch in self.batches], ignore_index=True)
        self._order = sorted(
            goodness.index, key=lambda at: natural_order(goodness["participant"][at])
        )
        self.goodness = goodness.iloc[self._order].reset_index(drop=True)
        if not self.goodness["identified"].any():
            raise InputError(f"No participant's own data identify the model. {family.remedy()}")
        self._directions = max(len(batch.problem.lower) for batch in self.batches)
        self._nudged = [self._nudge(batch) for batch in self.batches]

    def values_at(self, regression: Regression, cells: pd.DataFrame) -> Floats:
        """[participant, nudge, cell]: the estimates, then their nudges for `standard_errors`."""
        pairs = zip(self.batches, self._nudged, strict=True)
        values = np.concatenate(
            [batch.problem.values_at(free, regression, cells) for batch, free in pairs]
        )
        return np.where(
            self.goodness["identified"].to_numpy()[:, None, None], values[self._order], np.nan
        )

    def expected_counts(self) -> pd.DataFrame:
        """Each layout's rows, with the counts and their expectations summed over participants."""
        tables = []
        for batch in self.batches:
            problem = batch.problem
            expected = problem.totals(batch.counts) * problem.probabilities(batch.optimum.free)
            tables.append(
                problem.rows.assign(count=batch.counts.sum(axis=0), expected=expected.sum(axis=0))
            )
        return pd.concat(tables, ignore_index=True)

    def _nudge(self, batch: Batch) -> Floats:
        free = batch.optimum.free
        steps = np.zeros((len(free), 1 + self._directions, free.shape[1]))
        steps[:, 1 : 1 + free.shape[1]] = batch.problem.covariance_root(free, batch.counts)
        return free[:, None] + NUDGE * steps


def standard_errors(nudged: Floats) -> Floats:
    """[participant, cell]; NaN on a bound, and where the likelihood is flat."""
    errors = np.linalg.norm(nudged[:, 1:] - nudged[:, :1], axis=1) / NUDGE
    return np.where((errors > 0) & (errors < 100), errors, np.nan)


def _layouts(counts: pd.DataFrame, method: str) -> Iterator[tuple[list[str], pd.DataFrame, Floats]]:
    keys = [name for name in counts.columns if name not in ("participant", "count")]
    row = counts.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()
    rows = counts[keys].iloc[np.unique(row, return_index=True)[1]].reset_index(drop=True)
    count = counts["count"].to_numpy(float)
    if method == "pooled":
        yield [POOLED], rows, np.bincount(row, count).astype(float)[None]
        return
    layouts: dict[tuple[int, ...], dict[str, Floats]] = {}
    for participant, at in counts.groupby("participant", observed=True).indices.items():
        at = at[np.argsort(row[at])]
        layouts.setdefault(tuple(row[at]), {})[str(participant)] = count[at]
    for layout, members in layouts.items():
        yield (
            list(members),
            rows.iloc[list(layout)].reset_index(drop=True),
            np.array(list(members.values())),
        )


def _bounds(design: Design, settings: Likelihoods) -> dict[str, tuple[float, float]]:
    free = {r.parameter.name: r.parameter for r in design.regressions if r.parameter.fixed is None}
    bounds = {name: default_bounds(parameter) for name, parameter in free.items()}
    for name, (low, high) in settings.bounds.items():
        if name not in free:
            raise InputError(
                f"{format_option('bounds')} names {name!r}, which is not estimated. "
                f"{choices(name, free)}"
            )
        least, most = free[name].link.domain
        if not least <= low < high <= most or (free[name].bounds and low == least):
            raise InputError(
                f"The bounds in {format_option('bounds', {name: (low, high)})} must rise, and lie "
                f"between {least:g} and {most:g}."
            )
        bounds[name] = (low, high)
    return bounds
