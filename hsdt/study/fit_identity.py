"""Whether a stored fit is an earlier run of the same model and method on the same data."""

import hashlib
import io
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hsdt.classical.dscores import SCORES
from hsdt.inference.results import Results
from hsdt.json_text import to_json
from hsdt.study.folders import TREE_FILES, list_result_files, read_marker, write_csv
from hsdt.study.overwrite import describe_edit, describe_other_result, find_difference

# The other options say how to read a file, and their effect is in the trials.
_MODEL_OPTIONS = (
    *("spec", "equal_nondecision", "all_blocks", "errors", "equations", "restrictions"),
    *("distribution", "criteria", "items", "coding", "scaling"),
)


def get_fit_identity(specification: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
    """The model, method and data of a fit, without the seed or the sampler's settings."""
    options = specification["options"]
    identity = {
        "model": specification["model"],
        "method": specification.get("method", "bayes"),
        "formulas": specification["formulas"],
        "fixed parameters": specification["fixed"],
        **{name: options[name] for name in _MODEL_OPTIONS if name in options},
        **{name: specification[name] for name in ("bins", "error_bins") if name in specification},
        "data": hash_rows(trials),
    }
    if identity["method"] == "bayes":
        identity["priors"] = specification["priors"]
    return dict(json.loads(to_json(identity)))


def hash_rows(table: pd.DataFrame) -> str:
    """A digest that depends on neither the order of rows and columns nor their storage types."""
    columns = {}
    for name in sorted(table.columns):
        column = table[name]
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = column.astype(float).round(9)
        else:
            columns[name] = column.astype("category").cat.rename_categories(str)
    rows = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False)
    return hashlib.sha256(np.sort(rows.to_numpy()).tobytes()).hexdigest()


def find_fit_conflict(
    specification: Mapping[str, Any],
    trials: pd.DataFrame,
    outcomes: Collection[str],
    directory: Path,
) -> str | None:
    """Why the result in `directory` is not an earlier run of this fit; None if it is."""
    names = list_result_files(directory)
    tree_file = next((name for name in TREE_FILES if name in names), None)
    if tree_file is None:
        return describe_other_result(directory)
    try:
        # Opened lazily, so that the draws are not read.
        with xr.open_datatree(directory / tree_file, engine="h5netcdf") as tree:
            stored = Results(tree)
            if "sha256" not in read_marker(directory) and (
                edit := _find_edited_table(stored, directory)
            ):
                return edit
            stored_identity = get_fit_identity(stored.specification, stored.trials)
            stored_outcomes = set(stored.regressions.get("outcome", ())) - set(SCORES)
    except OSError, ValueError, KeyError:
        return f"{directory / tree_file} cannot be read"
    if difference := find_difference(stored_identity, get_fit_identity(specification, trials)):
        return f"{directory} holds another fit: {difference}"
    if lost_outcomes := sorted(stored_outcomes - set(outcomes)):
        return f"{directory} holds regressions of {lost_outcomes[0]!r}, which this fit lacks"
    return None


def _find_edited_table(stored: Results, directory: Path) -> str | None:
    """Without hashes in the marker, each CSV file is compared with its table in the tree."""
    for path in (directory / name for name in list_result_files(directory)):
        if path.suffix == ".csv":
            expected = io.StringIO()
            write_csv(stored.table(path.stem), expected)
            if path.read_bytes() != expected.getvalue().encode():
                return describe_edit(path)
    return None
