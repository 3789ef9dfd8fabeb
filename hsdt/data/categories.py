"""Data for processing trees: a tree and a category for each count, long or wide."""

from collections import Counter
from collections.abc import Callable, Sequence

import pandas as pd

from hsdt.data.counts import Categories, load_counts, participants_and_counts
from hsdt.data.exclusions import Dataset
from hsdt.data.labels import normalize_label
from hsdt.data.raw_table import column_key
from hsdt.data.sources import Inputs, Reshape
from hsdt.data.table import column
from hsdt.data.values import as_labels, map_labels, refuse
from hsdt.data.wide import lengthen, template_meanings
from hsdt.errors import InputError, listing

ROLES = ("participant", "tree", "category", "count", "topic")


def read_categories(
    inputs: Inputs,
    categories: Categories,
    wide: str | None,
    wanted: Sequence[str],
    roles: Sequence[str] = ROLES,
    translate: Reshape = lambda table: table,
) -> Dataset:
    """`translate` may turn another layout into trees and categories."""
    outcomes = [(tree, category) for tree, names in categories.items() for category in names]
    by_key = _index_outcomes(outcomes, normalize_label)
    if len({key for key in by_key if key[0]}) < len(outcomes):
        raise InputError("Two of the model's categories differ only in case; rename one.")
    count_columns = {
        "_".join(filter(None, key)): {"tree": tree, "category": category}
        for key, (tree, category) in _index_outcomes(outcomes, column_key).items()
    }

    def long(table: pd.DataFrame) -> pd.DataFrame:
        if wide:
            known = {"tree": list(categories), "category": [category for _, category in outcomes]}
            return lengthen(table, template_meanings(wide, list(table), known))
        present = {name: meaning for name, meaning in count_columns.items() if name in table}
        if "category" in table or len(present) < 2:
            return translate(table)
        seen = {(meaning["tree"], meaning["category"]) for meaning in present.values()}
        trees = {tree for tree, _ in seen}
        if missing := [c for tree, c in outcomes if tree in trees and (tree, c) not in seen]:
            raise InputError(f"No column holds the counts of {listing(missing)}; add or rename it.")
        return lengthen(table, present)

    def tidy(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        written = column(table, "category")
        trees = _keys(column(table, "tree")) if "tree" in table else pd.Series("", table.index)
        found = pd.Series(by_key).reindex(pd.MultiIndex.from_arrays([trees, _keys(written)]))
        found = found.set_axis(table.index)
        remedy = f"The model has {listing([f'{tree}: {c}' for tree, c in outcomes], 20)}."
        if "tree" in table:
            is_unknown = ~trees.isin({tree for tree, _ in by_key} | {""})
            refuse(table["tree"], is_unknown, "which is no tree of the model", remedy)
        refuse(written, found.isna(), "which is no category of that row's tree", remedy)
        rows = participants_and_counts(table)
        return rows.assign(tree=found.str[0], category=found.str[1]), []

    headers = [*roles, *count_columns]
    return load_counts(inputs, roles, tidy, wanted, long, headers, ["category"])


def _index_outcomes(
    outcomes: Sequence[tuple[str, str]], normalize: Callable[[str], str]
) -> dict[tuple[str, str], tuple[str, str]]:
    """Each tree and category by its keys. A category of only one tree needs no tree's key."""
    use_counts = Counter(normalize(category) for _, category in outcomes)
    return {
        (tree_key, normalize(category)): (tree, category)
        for tree, category in outcomes
        for tree_key in (normalize(tree), "")
        if tree_key or use_counts[normalize(category)] == 1
    }


def _keys(written: pd.Series) -> pd.Series:
    return map_labels(as_labels(written), lambda labels: labels.map(normalize_label)).fillna("")
