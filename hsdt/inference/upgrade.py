"""Corrections to the trees that hsdt 0.3.1 stored."""

import xarray as xr

from hsdt.inference.column_names import name_score_columns
from hsdt.inference.tree import align_dimensions, group_table, table_group


def upgrade_tree(tree: xr.DataTree) -> xr.DataTree:
    """Correct `tree` in place. A current tree is unchanged."""
    if "posterior" in tree.children:
        tree["posterior"] = align_dimensions(tree["posterior"].to_dataset())
    members = tree.children.get("participant_posterior")
    if members is not None and "participant_score" in members:
        _restore_score_columns(tree, members.dataset["participant_score"])
    return tree


def _restore_score_columns(tree: xr.DataTree, draws: xr.DataArray) -> None:
    """Recompute, from the stored draws, the columns that another of the same name overwrote."""
    table, scores = group_table(tree.children["scores"]), draws["score"].to_numpy().tolist()
    columns = name_score_columns(scores)
    if all(name in table for pair in columns.values() for name in pair):
        return
    for index, (score, (value_column, sd_column)) in enumerate(columns.items()):
        score_draws = draws.sel(score=score).astype(float)
        # The later of two columns with one name is the one that was stored.
        if value_column not in table or score in (f"{name}_sd" for name in scores[index:]):
            table[value_column] = score_draws.mean(["chain", "draw"]).to_numpy()
        if sd_column not in table:
            position = list(table.columns).index(value_column) + 1
            table.insert(position, sd_column, score_draws.std(["chain", "draw"]).to_numpy())
    tree["scores"] = table_group(table)
