"""IAT trials as the Quad model's eight kinds of trial, each correct or not."""

from collections.abc import Sequence

import pandas as pd

from hsdt.data import categories
from hsdt.data.counts import participants_and_counts
from hsdt.data.exclusions import Dataset
from hsdt.data.iat_blocks import COMBINED_BLOCKS, read_blocks, skipping
from hsdt.data.raw_table import column_key
from hsdt.data.roles import require_roles
from hsdt.data.sources import WEIGHT, Inputs
from hsdt.data.table import column
from hsdt.data.values import as_labels, map_labels, refuse, to_flags
from hsdt.errors import InputError, format_option

# target1 shares a key with good in the compatible block, and target2 with bad.
STIMULI = ("target1", "target2", "good", "bad")
TREES = tuple(f"{block}_{stimulus}" for block in COMBINED_BLOCKS for stimulus in STIMULI)
# The field numbers the categories: correct, then error, tree by tree.
CATEGORIES = {tree: (f"t{2 * at + 1:02}", f"t{2 * at + 2:02}") for at, tree in enumerate(TREES)}
ROLES = (*categories.ROLES, "block", "stimulus", "correct")


def read_quad(
    inputs: Inputs, stimuli: Sequence[str], wide: str | None, wanted: Sequence[str]
) -> Dataset:
    names = [column_key(name) for name in stimuli or STIMULI]
    if len(set(names)) != len(names) or len(names) != len(STIMULI):
        example = format_option("stimuli", ["flower", "insect", "good", "bad"])
        raise InputError(f"{format_option('stimuli', stimuli)} must name four kinds: {example}.")

    def translate(table: pd.DataFrame) -> pd.DataFrame:
        if "category" in table and "block" not in table:
            return _numbered(table) if "tree" in table else table
        require_roles(table, ["block", "stimulus", "correct"], ROLES)
        block = read_blocks(table)
        is_combined = block.isin(COMBINED_BLOCKS)
        values = column(table, "stimulus")
        kinds = dict(zip(names, STIMULI, strict=True))
        stimulus = map_labels(as_labels(values), lambda labels: labels.map(column_key).map(kinds))
        hint = (
            f"Name the four kinds with {format_option('stimuli')}: the target that goes with good "
            "in the compatible block, the other target, good, bad."
        )
        fault = "which is not one of the four kinds of stimulus"
        refuse(values, is_combined & stimulus.isna(), fault, hint)
        correct = to_flags(column(table, "correct").where(is_combined))
        counts = participants_and_counts(table)
        table = table.assign(
            participant=counts["participant"],
            tree=block.astype(str) + "_" + stimulus,
            category=correct.map({1.0: "correct", 0.0: "error"}),
            **{WEIGHT: counts["count"]},
        )
        table = skipping(table, ~is_combined, "block not modelled")
        return _numbered(skipping(table, correct.isna(), "no correct"))

    return categories.read_categories(inputs, CATEGORIES, wide, wanted, ROLES, translate)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    numbers = {
        f"{tree} {outcome}": number
        for tree in TREES
        for outcome, number in zip(("correct", "error"), CATEGORIES[tree], strict=True)
    }
    names = (
        table["tree"].map(column_key).astype(str)
        + " "
        + table["category"].map(column_key).astype(str)
    )
    return table.assign(category=names.map(numbers).fillna(table["category"].astype(str)))
