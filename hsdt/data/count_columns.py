"""Whether a table's rows are single trials or counts, and which column holds the counts."""

from collections.abc import Collection
from contextlib import suppress

import pandas as pd

from hsdt.data.table import column
from hsdt.data.values import refuse, to_numbers
from hsdt.errors import InputError, format_option

_USUAL_NAMES = ("n", "counts", "freq", "frequency", "n_trials", "ntrials", "trials")
_OUTCOME_ROLES = ("response", "category", "correct")
_SAMPLE_PARTICIPANTS, _SAMPLE_ROWS = 20, 20_000  # enough to see the layout
_MIN_COUNTER_ROWS = 10
_MAX_ROWS_PER_OUTCOME = 4  # in one cell of a table of counts, on average


def resolve_count_column(
    table: pd.DataFrame, reserved: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table with a column `count` only if its rows are counts, and notes on what changed.

    The `reserved` columns have another use.
    """
    outcome = next((role for role in _OUTCOME_ROLES if role in table), None)
    if outcome is None:  # a wide table
        return table, []
    sample = _sample_rows(table)
    if "count" in table:
        column(table, "count")  # raises if two columns have that name
        if not _is_trial_counter(sample, outcome):
            return table, []
        note = "Column count numbers the trials, so each row was read as one trial."
        return table.rename(columns={"count": "_trial_number"}), [note]
    names = [
        name for name in sample if name not in reserved and _holds_counts(sample, name, outcome)
    ]
    if not names:
        return table, []
    if names[0] not in _USUAL_NAMES:
        refuse(
            table[names[0]],
            to_numbers(table[names[0]]) > 1,
            "and each response has one row in each cell, so the rows look like counts",
            f"If they are, pass {format_option('columns', {'count': names[0]})}; if they are "
            "single trials, add a column count that holds 1.",
        )
    return table.rename(columns={names[0]: "count"}), [f"Column {names[0]} was read as count."]


def _sample_rows(table: pd.DataFrame) -> pd.DataFrame:
    if "participant" in table:
        participant = column(table, "participant")
        table = table[participant.isin(participant[:_SAMPLE_ROWS].unique()[:_SAMPLE_PARTICIPANTS])]
    return table.iloc[:_SAMPLE_ROWS, ~table.columns.duplicated()]


def _parse_numbers(values: pd.Series) -> pd.Series:
    """All NaN unless every filled cell is a number."""
    with suppress(InputError):
        return to_numbers(values)
    return pd.Series(float("nan"), values.index)


def _holds_counts(sample: pd.DataFrame, name: str, outcome: str) -> bool:
    """Whether the other columns define cells in which each outcome has at most one row."""
    numbers = _parse_numbers(sample[name]).dropna()
    if not (numbers.max() > 1 and numbers.min() >= 0 and (numbers % 1 == 0).all()):
        return False
    other_columns = [other for other in sample if other != name]
    if sample.duplicated(other_columns).any() or _is_consecutive(numbers, sample):
        return False
    # A proportion beside the counts would make each row a cell of its own.
    cell_columns = [
        other
        for other in other_columns
        if other != outcome and not (_parse_numbers(sample[other]) % 1 > 0).any()
    ]
    for columns in filter(None, [cell_columns, [c for c in other_columns if c != outcome]]):
        is_unique = not sample.duplicated([*columns, outcome]).any()
        if is_unique and sample.duplicated(columns, keep=False).mean() > 0.5:
            return True
    return False


def _is_consecutive(numbers: pd.Series, sample: pd.DataFrame) -> bool:
    """Whether a participant's numbers mostly rise by 1, in the rows' order or when sorted."""
    participant = sample.get("participant", pd.Series(0, sample.index))
    steps, sorted_steps = (
        values.groupby(participant, observed=True).diff().dropna()
        for values in (numbers, numbers.sort_values())
    )
    if len(steps) < _MIN_COUNTER_ROWS:
        return False
    return bool(steps.eq(1).mean() > 0.6 or sorted_steps.eq(1).mean() > 0.8)


def _is_trial_counter(sample: pd.DataFrame, outcome: str) -> bool:
    numbers = _parse_numbers(sample["count"])
    if _is_consecutive(numbers, sample):
        return True
    distinct_count = len(sample.drop(columns="count").drop_duplicates())
    if "participant" in sample and len(sample) > _MAX_ROWS_PER_OUTCOME * distinct_count:
        refuse(
            sample["count"],
            numbers > 1,
            f"but each {outcome} has many rows in one cell, so the rows look like single trials",
            "If they are, rename the column; if they are counts, pass "
            f"{format_option('columns', {'count': 'count'})}.",
        )
    return False
