"""A fit's draws and tables as a labelled DataTree; docs/output.md describes the format."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from hsdt.data.raw_table import column_key
from hsdt.engine.chains import STATISTICS
from hsdt.inference.column_names import make_unique
from hsdt.inference.quantities import Quantities

MOST_PARTICIPANT_DRAWS = 250  # a chain; more would only make the file larger
SAMPLE = ("chain", "draw")
_DIMENSIONS = {"coefficient": "term", "sd": "{}_term", "correlation": "{}_pair"}


def draw_groups(quantities: Quantities) -> dict[str, xr.Dataset]:
    n_chains, n_draws, _ = quantities.draws.fixed.shape
    sample = {"chain": np.arange(n_chains), "draw": np.arange(n_draws)}
    groups = {
        "posterior": _posterior(quantities),
        "hierarchy_posterior": _hierarchy(quantities),
        "participant_posterior": _members(quantities),
        "sample_stats": _statistics(quantities),
    }
    groups = {name: group.assign_coords(sample) for name, group in groups.items() if group}
    if "participant_posterior" in groups:
        thinned = slice(None, None, -(-n_draws // MOST_PARTICIPANT_DRAWS))
        groups["participant_posterior"] = (
            groups["participant_posterior"].isel(draw=thinned).copy(True)
        )
    return groups


def table_group(table: pd.DataFrame) -> xr.Dataset:
    """A column's name may be any text and netCDF's may not, so an attribute holds it."""
    variables: dict[str, tuple[str, np.ndarray, dict[str, object]]] = {}
    for position, name in enumerate(table.columns):
        key = column_key(name)
        if key in variables or key == "row" or not key[:1].isalpha():
            key = make_unique(f"column_{position}", variables)
        variables[key] = ("row", _storable(table[name]), {"name": name, "position": position})
    return xr.Dataset(variables)


def group_table(group: xr.DataTree) -> pd.DataFrame:
    columns = sorted(group.data_vars.values(), key=lambda column: column.attrs["position"])
    return pd.DataFrame({column.attrs["name"]: column.to_numpy() for column in columns})


def trial_group(trials: pd.DataFrame) -> xr.Dataset:
    """Labels are stored as codes, with their text in an attribute."""
    variables, dimension = {}, make_unique("trial_row", trials.columns)
    for name, column in trials.items():
        if pd.api.types.is_numeric_dtype(column):
            variables[name] = xr.Variable(dimension, column.to_numpy())
        else:
            labels = column.astype("category").cat.remove_unused_categories().cat
            levels = json.dumps(list(labels.categories.astype(str)))
            variables[name] = xr.Variable(dimension, labels.codes.to_numpy(), {"levels": levels})
    return xr.Dataset(variables)


def group_trials(group: xr.DataTree) -> pd.DataFrame:
    columns = {}
    for name, variable in group.data_vars.items():
        columns[name] = variable.to_numpy()
        if "levels" in variable.attrs:
            levels = json.loads(variable.attrs["levels"])
            columns[name] = pd.Categorical.from_codes(columns[name], levels, ordered=True)
    return pd.DataFrame(columns)


def _storable(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return np.array(column.astype(object).fillna("").tolist(), dtype=str)


def align_dimensions(dataset: xr.Dataset) -> xr.Dataset:
    """Give all variables one order of dimensions, without which ArviZ mislabels their cells."""
    order = dict.fromkeys(name for variable in dataset.data_vars.values() for name in variable.dims)
    return dataset.transpose(*order, ...)


def _posterior(quantities: Quantities) -> xr.Dataset:
    reserved = {*SAMPLE, "score", "contrast", "standardized"}
    taken = reserved | {reported.name for reported in quantities.reported}
    factors = {name for reported in quantities.reported for name in reported.factors}
    variables = {}
    coordinates: dict[str, list[str]] = {}
    for reported in quantities.reported:
        dimensions = []
        for name in reported.factors:
            levels = list(reported.cells[name].unique())
            if name in taken or coordinates.get(name, levels) != levels:
                name = make_unique(f"{reported.name}_{name}", {*taken, *factors, *coordinates})
            coordinates[name] = levels
            dimensions.append(name)
        shape = (*reported.values.shape[:2], *(len(coordinates[name]) for name in dimensions))
        attributes = {"long_name": reported.meaning, "unit": reported.unit}
        key = make_unique(reported.name, taken) if reported.name in reserved else reported.name
        variables[key] = ((*SAMPLE, *dimensions), reported.values.reshape(shape), attributes)
    posterior = align_dimensions(xr.Dataset(variables, coordinates))
    contrasts = quantities.contrast_draws
    if contrasts:
        posterior["contrast"] = _stacked({n: c.natural for n, c in contrasts.items()}, "score")
        posterior["standardized"] = _stacked(
            {n: c.standardized for n, c in contrasts.items()}, "score"
        )
    return posterior


def _hierarchy(quantities: Quantities) -> xr.Dataset:
    variables = {}
    for kind, by_label in quantities.hierarchy.items():
        grouping, _, statistic = kind.rpartition("_")
        variables[kind] = _stacked(by_label, _DIMENSIONS[statistic].format(grouping))
    return xr.Dataset(variables)


def _members(quantities: Quantities) -> xr.Dataset:
    members = xr.Dataset()
    for grouping in quantities.design.groupings:
        axes = {grouping.name: grouping.members, f"{grouping.name}_term": grouping.labels}
        effects = quantities.effects[grouping.name]
        members[f"{grouping.name}_effect"] = xr.DataArray(effects, axes, (*SAMPLE, *axes))
    if quantities.scores:
        members["participant_score"] = _stacked(quantities.scores, "score", "participant")
    return members


def _statistics(quantities: Quantities) -> xr.Dataset:
    kinds = {"diverging": bool, "n_steps": int, "tree_depth": int}
    values: dict[str, np.ndarray] = {
        name: quantities.draws.statistic(name).astype(kinds.get(name, float)) for name in STATISTICS
    }
    return xr.Dataset({name: (SAMPLE, value) for name, value in values.items()})


def _stacked(by_label: Mapping[str, np.ndarray], dimension: str, *inner: str) -> xr.DataArray:
    values = np.stack(list(by_label.values()), axis=-1)
    return xr.DataArray(values, {dimension: list(by_label)}, (*SAMPLE, *inner, dimension))
