"""The power of a regression's F test."""

from bisect import bisect_left
from typing import Self

import pandas as pd
from pydantic import Field, model_validator
from scipy import stats

from hsdt.errors import InputError
from hsdt.options import Options, validated

MOST_PARTICIPANTS = 10**9


class _Test(Options):
    f2: float = Field(gt=0, le=1000)
    participants: int | None = Field(le=MOST_PARTICIPANTS)
    power: float = Field(gt=0, lt=1)
    predictors: int = Field(ge=1, le=1000)
    tested: int = Field(ge=1)
    alpha: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.tested > self.predictors:
            raise ValueError(f"tested is {self.tested}, above predictors ({self.predictors})")
        if self.participants is not None and self.participants < self.predictors + 2:
            raise ValueError(
                f"participants must be at least {self.predictors + 2}, not {self.participants}"
            )
        return self

    def power_at(self, size: int) -> float:
        df = size - self.predictors - 1
        critical = stats.f.isf(self.alpha, self.tested, df)
        return float(stats.ncf.sf(critical, self.tested, df, min(self.f2 * size, 1e6)))


def regression_power(
    f2: float,
    *,
    participants: int | None = None,
    power: float = 0.95,
    predictors: int = 3,
    tested: int = 1,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """The power that `participants` give, or else the fewest who give `power`.

    Args:
        f2: Cohen's f²: the R² that the tested predictors add, over 1 - R² with all of them.
        predictors: All those in the regression.
        tested: How many are added last; one predictor's F-change is the test of its beta.
    """
    given = {"f2": f2, "participants": participants, "power": power}
    test = validated(_Test, given | {"predictors": predictors, "tested": tested, "alpha": alpha})
    size = test.participants
    if size is None:
        sizes = range(MOST_PARTICIPANTS)
        size = bisect_left(sizes, test.power, lo=test.predictors + 2, key=test.power_at)
        if size == MOST_PARTICIPANTS:
            raise InputError(f"No feasible sample has that power for f2 = {f2:g}.")
    return pd.DataFrame([test.model_dump() | {"participants": size, "power": test.power_at(size)}])
