"""IAT trials in the tidy layout, from any layout that hsdt reads."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hsdt.data import iat_blocks, iat_checks
from hsdt.data.exclusions import Dataset
from hsdt.data.iat_blocks import COMBINED_BLOCKS, LABEL, POSITION, IatLayout
from hsdt.data.iat_exports import HEADERS, convert_export
from hsdt.data.participants import parse_identifiers, read_participant
from hsdt.data.raw_table import column_key
from hsdt.data.roles import require_roles
from hsdt.data.sources import SKIPPED, Inputs, gather
from hsdt.data.table import column
from hsdt.data.times import read_times, refuse_repeated_rows
from hsdt.data.values import (
    MISSING_VALUES,
    are_words,
    as_labels,
    parse_flags,
    to_flags,
    to_numbers,
)
from hsdt.errors import InputError, format_option, listing

ROLES = (
    "participant",
    "block",
    "rt",
    "rt_ms",
    "response",
    "correct",
    "error",
    "phase",
    "run",
    "topic",
)
_REQUIRED_ROLES = ("participant", "block", "rt")
_FIRST_PRESS = "jsPsych times the first key press, so D1 and D2 lack their built-in error penalty."


def read_iat(
    inputs: Inputs, wanted: Sequence[str] = (), layout: IatLayout | None = None
) -> Dataset:
    reader = _IatReader(inputs, wanted, layout or IatLayout())
    dataset = gather(
        reader.inputs,
        ROLES,
        reader.parse_trials,
        wanted,
        reader.mark_rows,
        HEADERS,
        convert_export=reader.convert_export,
    )
    dataset = reader.check_patterns(dataset)
    if "block" not in dataset.trials:
        dataset.require_participants(1)
    trials, notes = dataset.trials, [*dict.fromkeys(reader.notes), *dataset.notes]
    if reader.block_summaries:
        notes += iat_checks.check_block_order(reader.block_summaries, reader.block_column)
    if "correct" not in trials:
        notes.append("No column marks errors, so every trial counted as correct.")
    if "response" in trials:
        trials = trials.assign(response=as_labels(trials["response"], merge_case=True))
    unrecorded = [
        name for name in ("response", "phase") if name in trials and trials[name].isna().all()
    ]
    return replace(dataset, trials=trials.drop(columns=unrecorded), notes=notes)


class _IatReader:
    """The steps that `gather` applies to each file, and what they collect over all files."""

    def __init__(self, inputs: Inputs, required_columns: Sequence[str], layout: IatLayout) -> None:
        self.required_columns, self.layout = required_columns, layout
        self.pools_runs = column_key(inputs.columns.get("run", "")) == "participant"
        columns = {k: v for k, v in inputs.columns.items() if k != "run" or not self.pools_runs}
        self.inputs = replace(inputs, columns=columns)
        self.block_column = columns.get("block", "block")
        self.notes: list[str] = []
        self.block_labels: set[str] = set()
        self.skip_labels: dict[str, set[str]] = {name: set() for name in layout.skip}
        self.block_summaries: list[pd.DataFrame] = []

    def convert_export(self, table: pd.DataFrame) -> pd.DataFrame:
        if "run" in self.inputs.columns:  # unless it is mapped, a column `run` may mean anything
            table = table.assign(**{iat_blocks.RUN: table["run"]})
        if "block" not in table and "blockcode" in table:
            self.block_column = "blockcode"
        table, notes = convert_export(table, self.layout, self.inputs.topic)
        self.notes += notes
        return table

    def mark_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its blocks named, and a reason in each row that is to be skipped."""
        require_roles(table, _REQUIRED_ROLES, ROLES)
        if iat_blocks.RUN in table and not self.pools_runs:
            if "run" in self.required_columns:
                table = table.assign(run=table.get("run", table[iat_blocks.RUN]))
            else:
                table = _skip_later_runs(table)
        for name, patterns in self.layout.skip.items():
            values = column(table, column_key(name))
            self.skip_labels[name].update(as_labels(values).cat.categories)
            is_skipped = iat_blocks.matches(values, patterns)
            table = iat_blocks.skipping(table, is_skipped, f"skipped by {name}")
        if self.layout.blocks:
            self.block_labels.update(as_labels(column(table, "block")).cat.categories)
            table = iat_blocks.with_mapped_blocks(table, self.layout.blocks)
            self.notes.append(iat_blocks.describe_sign(self.layout.blocks))
        return _add_order(table) if "order" in self.required_columns else table

    def parse_trials(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        participant = read_participant(table)
        trials = pd.DataFrame({"participant": participant, "block": iat_blocks.read_blocks(table)})
        trials["rt"], notes = read_times(table, participant)
        if "response" in table:
            trials["response"] = as_labels(column(table, "response"), missing=MISSING_VALUES)
        if "correct" in table and (
            "error" not in self.inputs.columns or "correct" in self.inputs.columns
        ):
            trials["correct"] = to_flags(column(table, "correct"))
        elif "error" in table:
            trials["correct"] = 1 - _parse_errors(column(table, "error"))
        if "phase" in table:
            trials["phase"] = iat_blocks.read_phases(table, trials["block"].isin(COMBINED_BLOCKS))
        refuse_repeated_rows(trials)
        iat_checks.check_attempts(table, participant)
        if not self.pools_runs:
            mapped = [part for name in self.inputs.columns.values() for part in name.split("+")]
            ignored = {*ROLES, *map(column_key, mapped)} - {"run", "topic"}
            iat_checks.check_one_iat_each(table, trials, ignored, self.required_columns)
        if LABEL in table:
            self.block_summaries.append(iat_checks.summarize_blocks(table, trials))
        if "trial_type" in table and iat_blocks.matches(table["trial_type"], ["iat-*"]).any():
            notes.append(_FIRST_PRESS)
        return trials, notes

    def check_patterns(self, dataset: Dataset) -> Dataset:
        """Each label in `blocks` and `skip` must match a row of some file."""
        options = [
            *(("blocks", k, v, self.block_labels) for k, v in self.layout.blocks.items()),
            *(("skip", k, v, self.skip_labels[k]) for k, v in self.layout.skip.items()),
        ]
        for option, key, patterns, labels in options:
            values = pd.Series(sorted(labels), dtype=object)
            unmatched = [p for p in patterns if not iat_blocks.matches(values, [p]).any()]
            hint = f"The labels are {listing(values, 30)}."
            if option == "blocks" and key in COMBINED_BLOCKS and len(unmatched) == len(patterns):
                raise InputError(f"No row matches {format_option(option, {key: patterns})}. {hint}")
            names = [format_option(option, {key: pattern}) for pattern in unmatched]
            dataset = self.inputs.report_unmatched(dataset, names, hint)
        return dataset


def _skip_later_runs(table: pd.DataFrame) -> pd.DataFrame:
    participant = parse_identifiers(column(table, "participant"))
    run = as_labels(table[iat_blocks.RUN]).cat.codes
    is_later = run != run.groupby(participant, observed=True, dropna=False).transform("first")
    return iat_blocks.skipping(table, is_later, "a later run under the same identifier")


def _add_order(table: pd.DataFrame) -> pd.DataFrame:
    """Which pairing came first, where the file numbers its blocks."""
    if "order" in table or POSITION not in table:
        return table
    position = to_numbers(table[POSITION])
    if SKIPPED in table:
        position = position.where(table[SKIPPED].isna())
    first = [
        position.where(table["block"] == block).groupby(table["participant"]).transform("min")
        for block in COMBINED_BLOCKS
    ]
    order = (first[0] < first[1]).map({True: "compatible first", False: "incompatible first"})
    return table.assign(order=order.where(first[0].notna() & first[1].notna()))


def _parse_errors(values: pd.Series) -> pd.Series:
    """1.0 for an error, from flags, counts, or a column with a key or time only on errors."""
    labels = as_labels(values, missing=MISSING_VALUES)
    flags = parse_flags(labels, marks_errors=True)
    is_other = labels.notna() & flags.isna()
    if (is_other & are_words(labels)).any():  # keys, among which `f` is not false
        if not labels.hasnans and not labels.eq("0").any():
            return to_flags(values, marks_errors=True)
        return (labels.notna() & (labels != "0")).astype(float)
    flags = flags.mask(is_other, 1.0)
    return flags if flags.eq(0).any() else flags.fillna(0.0)
