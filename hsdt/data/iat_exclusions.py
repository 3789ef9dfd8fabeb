"""Which IAT trials and participants the model leaves out."""

from collections.abc import Collection, Sequence

import pandas as pd
from pydantic import Field, model_validator

from hsdt.data.choices import within_window
from hsdt.data.exclusions import Dataset
from hsdt.data.iat_blocks import COMBINED_BLOCKS
from hsdt.errors import InputError, listing
from hsdt.options import Options

_FEWEST_FOR_ONE_KEY = 10  # trials
FAST_RESPONDER = "over 10% of combined-block trials under 300 ms"


class IatExclusions(Options):
    fastest: float = Field(0.2, ge=0, le=2, description="seconds; faster trials are left out")
    slowest: float = Field(5.0, le=30, description="seconds; slower trials are left out")
    fast_responders: bool = Field(
        True, description="leave out those with over 10% of trials under 300 ms"
    )

    @model_validator(mode="after")
    def _ordered(self) -> IatExclusions:
        if self.fastest >= self.slowest:
            raise ValueError("fastest must be below slowest")
        return self


def fast_responders(trials: pd.DataFrame) -> pd.Series:
    """Greenwald, Nosek and Banaji's (2003) rule, true or false by participant."""
    scored = trials["block"].isin(COMBINED_BLOCKS) & (trials["rt"] <= 10)
    fast = (trials["rt"] < 0.3)[scored]
    return fast.groupby(trials["participant"][scored], observed=True).mean() > 0.1


def exclude_for_model(
    dataset: Dataset,
    rules: IatExclusions,
    blocks: Sequence[str],
    wanted: Sequence[str],
    keep_errors: bool = False,
    pooled: Collection[str] = (),
) -> Dataset:
    """The `pooled` have no parameters of their own, so a short or missing block is no fault."""
    if rules.fast_responders:
        dataset = dataset.without_participants(fast_responders(dataset.trials), FAST_RESPONDER)
    dataset = dataset.without_trials(~dataset.trials["block"].isin(blocks), "block not modelled")
    if "correct" in dataset.trials and not keep_errors:
        dataset = dataset.without_trials(dataset.trials["correct"] == 0, "error")
    recorded = [name for name in ("rt", "correct", "response") if name in dataset.trials]
    dataset = dataset.without_empty([*recorded, *wanted])
    dataset = within_window(dataset, rules.fastest, rules.slowest)

    trials = dataset.trials
    combined = trials["block"].where(trials["block"].isin(COMBINED_BLOCKS))
    lacking = combined.groupby(trials["participant"], observed=True).nunique() < 2
    lacking &= ~lacking.index.isin(pooled)
    dataset = dataset.without_participants(lacking, "no usable trial in a combined block")
    if "response" in trials:
        responses = dataset.trials["response"].unique()
        if len(responses) > 2:
            raise InputError(
                f"Column 'response' has more than two values ({listing(responses)}). It should "
                "name the key or side; recode it, or rename it to give both keys one drift."
            )
        keys = dataset.trials.groupby(["participant", "block"], observed=True)["response"]
        short = (keys.size() < _FEWEST_FOR_ONE_KEY) & keys.size().index.isin(pooled, level=0)
        one_key = ((keys.nunique() < 2) & ~short).groupby("participant", observed=True).any()
        dataset = dataset.without_participants(one_key, "one response throughout a block")
    return dataset
