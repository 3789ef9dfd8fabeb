"""Times as counts in bins between their quantiles."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsdt.data.choices import BINNED, CORRECTED, RESPONSE, TIMEOUT, has_answers, is_error
from hsdt.models.choices import Task

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_FEWEST_IN_A_BIN = 2  # on average; a rarer response has one bin


def binned(
    trials: pd.DataFrame,
    task: Task,
    keys: list[str],
    quantiles: Sequence[float],
    error_quantiles: Sequence[float],
) -> pd.DataFrame:
    """The trials, each with its `cell`, and its bin from `after` to `rt`."""
    table = trials.assign(cell=trials.groupby(keys, observed=True, dropna=False).ngroup())
    if task.corrections:  # the likelihood does not tell one corrected error from another
        table["response"] = table["response"].mask(table["ending"] == CORRECTED)
    outcome = table.groupby(["cell", "response", "ending"], observed=True, dropna=False).ngroup()
    times = table["rt"].groupby(outcome)
    size = times.transform("size")
    below = (times.rank(method="min") - 1) / size
    wrong = is_error(trials) if has_answers(trials) else np.zeros(len(trials), bool)
    correct_bin, error_bin = (
        np.searchsorted(cuts, below, "right") * (size >= _FEWEST_IN_A_BIN * (len(cuts) + 1))
        for cuts in (quantiles, error_quantiles)
    )
    place = np.where(wrong, error_bin, correct_bin) * (table["ending"] == RESPONSE)

    bins = table["rt"].groupby([outcome, place])
    spans, own = bins.agg(["min", "max"]), bins.ngroup().to_numpy()
    after = ((spans["min"] + spans["max"].groupby(level=0).shift(1)) / 2).to_numpy()[own]
    until = ((spans["max"] + spans["min"].groupby(level=0).shift(-1)) / 2).to_numpy()[own]
    last = np.fmin(task.kept[1], table.get("deadline", np.nan))
    return table.assign(
        after=np.nan_to_num(after, nan=task.kept[0]),
        rt=np.where(table["ending"] == TIMEOUT, table["rt"], np.fmin(until, last)),
        ending=table["ending"].mask(table["ending"] == RESPONSE, BINNED),
    )


def free_counts(bins: pd.DataFrame, task: Task) -> pd.Series:
    """By participant, the bins less the cells. An outcome that never came is one empty bin."""
    by_cell = bins.groupby("cell")
    outcomes = bins.drop_duplicates(["cell", "response", "ending"]).groupby("cell").size()
    possible = 2 if task.corrections else len(task.responses)
    timed = by_cell["deadline"].count() > 0 if "deadline" in bins else 0
    free = by_cell.size() + possible + timed - outcomes - 1
    return free.groupby(by_cell["participant"].first(), observed=True).sum()
