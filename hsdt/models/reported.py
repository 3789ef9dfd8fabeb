"""Group-level values in natural units, cell by cell, however they were estimated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.hierarchy import Design, Regression
from hsdt.design.predictors import reference_cells
from hsdt.models.family import Family

PARAMETER_COLUMNS = ["estimate", "low", "high", "unit", "statistic", "converged"]

# An estimated parameter's values in some cells, with the cells on the last axis.
ValuesAt = Callable[[Regression, pd.DataFrame], Floats]


@dataclass(frozen=True)
class Reported:
    name: str
    meaning: str
    unit: str
    sources: list[Regression]
    cells: pd.DataFrame
    values: Floats

    @property
    def factors(self) -> list[str]:
        predictors = {n: p for source in self.sources for n, p in source.predictors.items()}
        return [name for name, predictor in predictors.items() if predictor.levels]

    @property
    def labels(self) -> list[str]:
        cells = self.cells[self.factors].to_numpy()
        return [f"{self.name}[{', '.join(cell)}]" if len(cell) else self.name for cell in cells]


def all_values(
    regressions: list[Regression], cells: pd.DataFrame, values_at: ValuesAt
) -> dict[str, Floats]:
    """Estimated and fixed parameters alike, broadcast to one shape."""
    values = [
        values_at(r, cells) if r.parameter.fixed is None else np.full(len(cells), r.parameter.fixed)
        for r in regressions
    ]
    names = [regression.parameter.name for regression in regressions]
    return dict(zip(names, np.broadcast_arrays(*values), strict=True))


def reported_values(family: Family, design: Design, values_at: ValuesAt) -> list[Reported]:
    reported = []
    for regression in design.regressions:
        parameter, cells = regression.parameter, reference_cells(regression.predictors)
        if parameter.fixed is None:
            about = (parameter.name, parameter.meaning, parameter.unit)
            reported.append(Reported(*about, [regression], cells, values_at(regression, cells)))
    for derived in family.derived:
        sources = [r for r in design.regressions if r.parameter.name in derived.sources]
        cells = reference_cells({n: p for source in sources for n, p in source.predictors.items()})
        values = derived.compute(all_values(sources, cells, values_at))
        # What follows from fixed parameters alone is no estimate.
        if (
            values.ndim > 1
            and np.ptp(np.nan_to_num(values), axis=tuple(range(values.ndim - 1))).any()
        ):
            reported.append(Reported(derived.name, derived.meaning, "", sources, cells, values))
    return reported


def parameter_table(
    reported: list[Reported],
    summary: Callable[[Reported, int], dict[str, object]],
    converged: bool,
) -> pd.DataFrame:
    """`summary` gives a cell's estimate, low, high and statistic."""
    factors = [name for one in reported for name in one.factors]
    headings = {name: factor_heading(name, factors) for name in factors}
    rows = [
        {
            "parameter": one.name,
            **{headings[name]: one.cells[name].iloc[cell] for name in one.factors},
            **summary(one, cell),
            "unit": one.unit,
            "converged": converged,
        }
        for one in reported
        for cell in range(len(one.cells))
    ]
    table = pd.DataFrame(rows, columns=["parameter", *headings.values(), *PARAMETER_COLUMNS])
    return table.fillna(dict.fromkeys(headings.values(), ""))


def factor_heading(name: str, factors: list[str]) -> str:
    """A factor must not hide one of the table's own columns, or another factor."""
    heading = name
    while heading in ["parameter", "row", *PARAMETER_COLUMNS] or (
        heading != name and heading in factors
    ):
        heading += "_level"
    return heading
