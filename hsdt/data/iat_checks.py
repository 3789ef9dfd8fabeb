"""Checks that each participant's rows are one IAT, with one row a trial and labelled pairings."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from hsdt.data.iat_blocks import COMBINED_BLOCKS, LABEL, POSITION, matches
from hsdt.data.table import column
from hsdt.data.values import as_labels, refuse, to_numbers
from hsdt.errors import InputError, format_option, listing

_OCCASION_NAME = re.compile(
    r"(run|session|occasion|time|time_?point|wave|visit|day)_?(id|nr|no|number|name)?"
)
# The trials of each pairing that make a whole IAT, under a column with such a name or any other.
_MIN_TRIALS_NAMED, _MIN_TRIALS_UNNAMED = 5, 20
_MAX_OCCASIONS = 10
_ORDER_NAME = re.compile(
    r"(?!task|trial|stim).*(order|counterbal|first|pairing|congruen|compatib).*"
)


def check_attempts(table: pd.DataFrame, participant: pd.Series) -> None:
    """Refuse a layout in which a corrected trial has a second row."""
    trial_names = [
        name for name in table if re.fullmatch("trial_?(n|nr|no|num|number|index)?", name)
    ]
    if "attempt" in table and trial_names:
        trial, attempt = (as_labels(column(table, name)) for name in (trial_names[0], "attempt"))
        is_same_trial = (trial == trial.shift()) & (participant == participant.shift())
        refuse(
            table["attempt"],
            is_same_trial & (attempt != attempt.shift()),
            "which is a further attempt at the trial in the previous row",
            "Give each trial one row, with the sum of its attempts' times and correct = 0.",
        )


def check_one_iat_each(
    table: pd.DataFrame, trials: pd.DataFrame, ignored: Collection[str], used: Collection[str]
) -> None:
    """Refuse a column that splits someone's trials into whole IATs, unless one such is `used`."""
    names = [name for name in table if name not in ignored and not name.startswith("_")]
    if not names:
        return
    is_combined = trials["block"].isin(COMBINED_BLOCKS).to_numpy()
    trials = trials.loc[is_combined, ["participant", "block"]]
    participant_codes = trials["participant"].cat.codes.to_numpy(np.int64)
    splits = {
        str(name): runs
        for name, values in table.loc[is_combined, table.columns.isin(names)].items()
        if _may_split_runs(values, participant_codes) and len(runs := _find_runs(values, trials))
    }
    if splits and set(splits).isdisjoint(used):
        name = min(splits, key=lambda name: not _OCCASION_NAME.fullmatch(name))
        participant = splits[name].index[0][0]
        values = splits[name].loc[participant].index
        raise InputError(
            f"Participant {participant!r} has a whole IAT under each of {listing(values)} in "
            f"column {name!r}. Keep each participant's first with "
            f"{format_option('columns', {'run': name})}; choose one with "
            f"{format_option('columns', {'topic': name})} and {format_option('topic', values[0])}; "
            f"use {name} in a formula; or pool them with "
            f"{format_option('columns', {'run': 'participant'})}."
        )


def _may_split_runs(values: pd.Series, participant_codes: np.ndarray) -> bool:
    """Whether the column is named like an occasion, or each value's rows are consecutive.

    The rows of a stimulus are not, and nor are those of a practice phase.
    """
    codes, uniques = pd.factorize(values)
    if len(uniques) < 2 or _OCCASION_NAME.fullmatch(str(values.name)):
        return len(uniques) > 1
    pairs = participant_codes * (len(uniques) + 1) + codes + 1
    starts = np.diff(pairs, prepend=-1) != 0
    max_stretch_count = int(np.bincount(participant_codes[starts]).max())
    return 1 < max_stretch_count <= _MAX_OCCASIONS and len(set(pairs[starts])) == int(starts.sum())


def _find_runs(values: pd.Series, trials: pd.DataFrame) -> pd.DataFrame:
    """Trial counts by participant and value, for those with whole IATs under several values."""
    is_named = bool(_OCCASION_NAME.fullmatch(str(values.name)))
    labels = as_labels(values)
    if labels.cat.categories.astype(str).str.contains("(?i)prac").any():
        return pd.DataFrame()
    counts = trials.groupby(["participant", labels, "block"], observed=True).size().unstack()
    counts = counts.reindex(columns=list(COMBINED_BLOCKS))
    runs = counts[(counts >= (_MIN_TRIALS_NAMED if is_named else _MIN_TRIALS_UNNAMED)).all(axis=1)]
    return runs[runs.index.get_level_values(0).duplicated(keep=False)]


def summarize_blocks(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The first row of each participant's pairings, with the columns that may show their order."""
    is_first = trials["block"].isin(COMBINED_BLOCKS) & ~trials.duplicated(["participant", "block"])
    rows = table.loc[is_first.to_numpy(), ~table.columns.duplicated()]
    position = to_numbers(rows[POSITION]) if POSITION in rows else np.arange(len(rows))
    names = [LABEL, *(name for name in rows if _ORDER_NAME.fullmatch(name))]
    summary = trials.loc[is_first, ["participant", "block"]].astype(str)
    return summary.assign(**rows[names].astype(object), **{POSITION: position})


def check_block_order(summaries: Sequence[pd.DataFrame], block_column: str) -> list[str]:
    """Labels that give everybody the same order may be positions. Refuse them if they must be."""
    rows = pd.concat(summaries, ignore_index=True).sort_values(POSITION, kind="stable")
    rows = rows[rows.duplicated("participant", keep=False)]
    first_blocks = rows.drop_duplicates("participant")["block"]
    if len(first_blocks) < 2 or first_blocks.nunique() > 1:
        return []
    is_numbered = matches(rows[LABEL], ["*[0-9]*"]) & ~matches(rows[LABEL], ["*compat*", "*congr*"])
    for name in filter(_ORDER_NAME.fullmatch, rows if is_numbered.all() else ()):
        compatible, incompatible = (
            set(as_labels(rows.loc[rows["block"] == block, name]).dropna())
            for block in COMBINED_BLOCKS
        )
        if len(compatible) == 2 and compatible == incompatible:
            raise InputError(
                f"The block labels give everybody the {first_blocks.iloc[0]} pairing first, but "
                f"column {name!r} ({listing(sorted(compatible))}) shows that the order varied, so "
                "the labels are positions. Label the blocks by both columns, with "
                f"{format_option('columns', {'block': f'{name}+{block_column}'})}."
            )
    option = format_option("columns", {"block": f"ORDER+{block_column}"})
    return [
        f"By these labels, everybody had the same pairing first ({first_blocks.iloc[0]}). If the "
        "order was counterbalanced, the labels are positions and some signs are wrong: add the "
        f"column that holds the order, with {option}."
    ]
