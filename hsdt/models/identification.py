"""Refusing a design whose data cannot tell a model's parameters apart."""

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.hierarchy import Design
from hsdt.errors import InputError, listing
from hsdt.models.counts import CountFamily

_MOST_ROWS = 5000  # distinct ones; only a trial-level covariate makes more


def check_identified(family: CountFamily, design: Design, counts: pd.DataFrame) -> None:
    """The probabilities must change with every combination of the population's coefficients."""
    columns = [name for name in counts.columns if name not in ("participant", "item", "count")]
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~counts.duplicated(columns)))[:_MOST_ROWS]
    loading = np.zeros((len(design.fixed), len(rows), len(design.regressions)))
    for index, coefficient in enumerate(design.fixed):
        loading[index, :, coefficient.parameter] = coefficient.column[design.unit_of_row[rows]]

    def probabilities(fixed: Floats) -> Floats:
        linear = design.offsets + np.tensordot(fixed, loading, 1)
        return family.probabilities(family.natural_values(linear), counts.iloc[rows])

    # A vague or distant prior would put the point where every probability is 0 or 1.
    centers = np.clip([c.prior_mean for c in design.fixed], -3, 3)
    scales = np.minimum([c.prior_scale for c in design.fixed], 3)
    nulls = []
    for _ in range(3):  # one unlucky point may be singular where the model is not
        point = rng.normal(centers, 0.4 * scales)
        steps = 1e-5 * np.eye(len(point))
        slopes = (probabilities(point + steps) - probabilities(point - steps)) / 2e-5
        slopes = np.hstack([slopes, np.zeros_like(steps)])
        directions, strengths, _ = np.linalg.svd(slopes, full_matrices=False)
        nulls.append(directions[:, strengths < 1e-8 * max(strengths[0], 1)])
    null = min(nulls, key=lambda directions: directions.shape[1])
    if null.size:
        tangled = np.linalg.norm(null, axis=1) > 1e-4
        owners = [c.parameter for c, tied in zip(design.fixed, tangled, strict=True) if tied]
        names = [design.regressions[owner].parameter.name for owner in dict.fromkeys(owners)]
        raise InputError(
            f"These data and formulas cannot identify the {family.title}: other values of "
            f"{listing(names)} would fit exactly as well. {family.remedy()}"
        )


def check_possible(family: CountFamily, counts: pd.DataFrame) -> None:
    """A restriction such as `g = 0` may rule out a response that was given."""
    used = counts[counts["count"] > 0].drop_duplicates(["tree", "category"])
    values = {
        p.name: np.full(len(used), 0.5 if p.fixed is None else p.fixed) for p in family.parameters
    }
    impossible = used[family.probabilities(values, used) <= 0]
    if len(impossible):
        tree, category = impossible[["tree", "category"]].iloc[0]
        raise InputError(
            f"The model gives {category!r} in tree {tree!r} no chance, but the data hold it. "
            "Loosen the restrictions."
        )
