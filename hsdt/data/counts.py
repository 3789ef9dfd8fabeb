"""Trials or counts as one row for each participant, cell, tree and category."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hsdt.data.count_columns import resolve_count_column
from hsdt.data.exclusions import Dataset
from hsdt.data.participants import read_participant
from hsdt.data.raw_table import column_key
from hsdt.data.sources import Inputs, Reshape, Tidy, gather
from hsdt.data.table import column, row_hashes
from hsdt.data.values import among, refuse
from hsdt.data.wide import to_counts
from hsdt.errors import InputError, format_option

Categories = Mapping[str, Sequence[str]]  # by tree, in order

EVERYONE = "all"  # the participant of data that name none
MOST_CELLS = 10_000_000
_MIN_DOUBLED_ROWS = 20
_SUMMARY_LABELS = ("total", "totals", "grand total", "sum", "overall", "pooled", "all", "average")


def load_counts(
    inputs: Inputs,
    roles: Collection[str],
    tidy: Tidy,
    required_columns: Sequence[str],
    reshape: Reshape,
    headers: Collection[str],
    required_roles: Sequence[str],
) -> Dataset:
    """As `gather`, for rows that may be single trials or counts."""
    notes: list[str] = []
    reserved = [*roles, *required_columns, *map(column_key, inputs.columns.values())]

    def resolve_and_reshape(table: pd.DataFrame) -> pd.DataFrame:
        if "count" not in inputs.columns:
            table, new_notes = resolve_count_column(table, reserved)
            notes.extend(new_notes)
        return reshape(table)

    dataset = gather(
        inputs, roles, tidy, required_columns, resolve_and_reshape, headers, required_roles
    )
    return replace(dataset, notes=[*dataset.notes, *dict.fromkeys(notes)])


def participants_and_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Without a participant column the rows are one person's, or already pooled."""
    rows = pd.DataFrame(index=table.index)
    rows["participant"] = read_participant(table) if "participant" in table else EVERYONE
    rows["count"] = to_counts(column(table, "count")) if "count" in table else 1
    if "participant" in table and rows["count"].max() > 1:
        is_summary = among(rows["participant"], _SUMMARY_LABELS).notna()
        if not is_summary.all():
            fault = "which looks like a summary of the other rows"
            refuse(table["participant"], is_summary, fault, "Delete the row, or rename it.")
        repeated = table.loc[:, ~table.columns.duplicated()].duplicated() & (rows["count"] > 0)
        remedy = "Remove the duplicate, or add the column that tells the rows apart."
        refuse(table["participant"], repeated, "in a row that repeats an earlier one", remedy)
    elif "participant" in table and "count" not in table:
        _check_doubled_trials(table, rows["participant"])
    return rows


def _check_doubled_trials(table: pd.DataFrame, participant: pd.Series) -> None:
    """Raise if every trial of a participant, or of the file, is there twice, as after a join."""
    hashes = row_hashes(table).to_numpy()
    starts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
    lengths = np.diff(starts, append=len(hashes))
    runs = pd.DataFrame({"length": lengths, "is_odd": lengths % 2})
    runs = runs.groupby(participant.array[starts], observed=True).agg(
        count=("length", "size"), length=("length", "mean"), has_odd=("is_odd", "max")
    )
    # Sorted trials have even runs at times too, but long ones.
    is_doubled = (
        (runs["count"] >= _MIN_DOUBLED_ROWS) & (runs["length"] <= 4) & (runs["has_odd"] == 0)
    )
    is_invalid = participant.isin(runs.index[is_doubled])
    steps = np.diff(np.sort(hashes))
    if len(hashes) >= 2 * _MIN_DOUBLED_ROWS and not steps[::2].any() and steps[1::2].all():
        is_invalid[:] = True
    hint = "Remove the duplicates, or add the column that tells them apart."
    refuse(table["participant"], is_invalid, "whose trials are all there twice", hint)


def tabulate(dataset: Dataset, categories: Categories, columns: Sequence[str]) -> Dataset:
    """Sum over everything but `columns`. Every category of a cell gets a row, unused or not."""
    keys = ["participant", *columns, "tree"]
    trials = dataset.trials[dataset.trials["count"] > 0]
    if trials.empty:
        raise InputError("No trial is left to analyse.")
    groups = trials.groupby(keys, observed=True, dropna=False)
    cells = groups.size().index.to_frame(index=False).assign(cell=range(groups.ngroups))
    if len(cells) * max(map(len, categories.values())) > MOST_CELLS:
        raise InputError(
            f"The design has over {MOST_CELLS:,} cells; use fewer columns in formulas."
        )
    outcomes = pd.DataFrame(
        [(tree, category) for tree, names in categories.items() for category in names],
        columns=["tree", "category"],
    )
    counts = (
        trials["count"]
        .groupby([groups.ngroup().rename("cell"), trials["category"].astype(str)])
        .sum()
    )
    table = (
        cells.astype({"tree": str}).merge(outcomes, on="tree").join(counts, on=["cell", "category"])
    )
    table = table.drop(columns="cell").assign(
        tree=pd.Categorical(table["tree"], list(categories), ordered=True),
        category=pd.Categorical(table["category"], outcomes["category"].unique(), ordered=True),
        count=table["count"].fillna(0).astype("int64"),
    )
    uniform = (table.groupby(cell_index(table))["count"].nunique() == 1).all()
    if uniform and len(cells) > 1 and trials["count"].max() == 1:
        raise InputError(
            "Every response has as many rows as every other, so the rows look like counts, not "
            "trials. Say which column holds the counts with "
            f"{format_option('columns', {'count': 'NAME'})}."
        )
    return replace(dataset, trials=table)


def cell_index(counts: pd.DataFrame) -> pd.Series:
    """Rows with one index are the categories of one multinomial."""
    keys = [name for name in counts.columns if name not in ("category", "count")]
    return counts.groupby(keys, observed=True, dropna=False).ngroup()
