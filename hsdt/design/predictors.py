"""Columns of the data as factors and covariates, and the codes that stand for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from hsdt.arrays import Floats
from hsdt.data.values import (
    are_words,
    as_labels,
    map_labels,
    raise_on_missing_codes,
    refuse,
    to_numbers,
)
from hsdt.design.formula import Term
from hsdt.errors import InputError, listing

Level = str | float

MOST_LEVELS = 40
MOST_CELLS = 2000
MOST_NUMBERED_LEVELS = 8  # with more distinct whole numbers, a column is no factor by default
_MAX_CODE_BY_FIRST_CODE = {0: 20, 1: MOST_LEVELS}  # a long run from 0 is usually a measurement
_CODE_COLUMN = re.compile(
    r"(^|_)(id|code|site|lab|country|school|class|group|condition|list|experimenter)$"
)
_TIME_ORDER = {"pre": -1, "pretest": -1, "before": -1, "post": 1, "posttest": 1, "after": 1}


@dataclass(frozen=True)
class Predictor:
    """A factor if it has levels, otherwise a covariate."""

    name: str
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    scale: float = 1.0
    indicators: bool = False  # whether each level has its own coefficient, with no overall one

    def codes(self, values: pd.Series) -> dict[str, Floats]:
        if not self.levels:
            return {self.name: (values.to_numpy(float) - self.centre) / self.scale}
        if self.indicators:
            return {f"{self.name}[{n}]": (values == n).to_numpy(float) for n in self.levels}
        # Orthonormal contrasts, scaled so that every pair of levels differs by one coefficient's
        # prior SD. Two levels become -0.5 and 0.5, so their coefficient is their difference.
        contrasts = -helmert(len(self.levels)) / np.sqrt(2)
        position = pd.Index(self.levels).get_indexer(values.astype(str))
        earlier = [self.levels[0], *["earlier"] * len(self.levels)]
        return {
            f"{self.name}[{level} - {before}]": contrast[position]
            for level, before, contrast in zip(self.levels[1:], earlier, contrasts, strict=False)
        }


def typed_column(values: pd.Series, is_factor: bool | None) -> pd.Series:
    """A column as ordered labels or as numbers, whichever it is."""
    ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
    if is_factor is False or (is_factor is None and not ordered and _is_covariate(values)):
        numbers = to_numbers(values)
        raise_on_missing_codes(numbers)
        return numbers
    labels = as_labels(values, merge_case=True)
    if not ordered:
        labels = _merge_spellings(labels)
        labels = labels.cat.reorder_categories(sorted(labels.cat.categories, key=natural_order))
    return labels.cat.as_ordered()


def _merge_spellings(labels: pd.Series) -> pd.Series:
    """Labels that differ only in spaces or a final period take their commonest spelling."""
    spellings: dict[str, str] = {}
    merged = {
        label: spellings.setdefault(" ".join(label.casefold().rstrip(".").split()), label)
        for label in labels.value_counts().index
    }
    return map_labels(labels, lambda text: text.map(merged).astype("category"))


def _is_covariate(values: pd.Series) -> bool:
    """A word among a covariate's numbers is refused, lest it make them all levels."""
    labels = as_labels(values)
    words = are_words(labels)
    if 2 * labels[words].nunique() >= labels.nunique():
        return False
    numbers = to_numbers(values[~words]).dropna()
    raise_on_missing_codes(numbers)
    most_levels = MOST_NUMBERED_LEVELS if (numbers % 1 == 0).all() else 2
    if numbers.nunique() <= most_levels:
        return False
    if _resembles_codes(numbers):
        raise InputError(
            f"Column {values.name!r} holds {numbers.nunique()} whole numbers from "
            f"{numbers.min():.0f} to {numbers.max():.0f}, which may be codes or amounts. In the "
            f"formula, write factor({values.name}) for levels, or numeric({values.name}) for a "
            "slope."
        )
    remedy = f"Correct or empty it; if the values are levels, write factor({values.name})."
    refuse(values, words, "which is not a number", remedy)
    return True


def _resembles_codes(numbers: pd.Series) -> bool:
    """Whether the numbers may label levels, as those of sites do, rather than measure anything."""
    if numbers.nunique() > MOST_LEVELS or not (numbers % 1 == 0).all():
        return False
    is_enumeration = numbers.max() <= _MAX_CODE_BY_FIRST_CODE.get(numbers.min(), -np.inf)
    return is_enumeration or bool(_CODE_COLUMN.search(str(numbers.name)))


def natural_order(label: str) -> tuple[int, list[str | float], str]:
    """A sort key that puts 2 before 10, and `before` before `after`."""
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", label.casefold())
    words = [float(part) if odd % 2 else part for odd, part in enumerate(parts)]
    return _TIME_ORDER.get(label.casefold(), 0), words, label


def describe_predictor(values: pd.Series) -> Predictor:
    name = str(values.name)
    if values.nunique() < 2:
        raise InputError(
            f"Column {name!r} is {str(values.iloc[0])!r} on every trial that the formula applies "
            "to, so it can explain nothing. Leave it out of the formula."
        )
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return Predictor(name, centre=float(values.mean()), scale=float(values.std(ddof=0)))
    levels = tuple(values.cat.remove_unused_categories().cat.categories)
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels)} levels, such as {levels[-1]!r}; a factor may have "
            f"{MOST_LEVELS}. If it holds numbers, write numeric({name})."
        )
    return Predictor(name, levels)


def reference_cells(
    predictors: Mapping[str, Predictor], chosen: Mapping[str, list[Level]] | None = None
) -> pd.DataFrame:
    """Every combination of the factors' levels, with covariates at their means."""
    axes: dict[str, list[Level]] = {
        name: list(predictor.levels) or [predictor.centre] for name, predictor in predictors.items()
    }
    if np.prod([float(len(axis)) for axis in axes.values()]) > MOST_CELLS:
        raise InputError(
            f"The factors {listing(axes)} make over {MOST_CELLS} combinations; leave one out, or "
            "treat it as numeric."
        )
    rows = list(product(*(axes | dict(chosen or {})).values()))
    return pd.DataFrame(rows, columns=list(axes), index=range(len(rows)))


def with_margins(terms: tuple[Term, ...], predictors: dict[str, Predictor]) -> tuple[Term, ...]:
    """The terms and their margins over factors, so that coding cannot change the model."""
    found: dict[Term, None] = {}
    order = list(predictors)
    for term in terms:
        factors = [name for name in term if predictors[name].levels]
        for size in range(len(factors), -1, -1):
            for left_out in combinations(factors, size):
                found[tuple(sorted(set(term) - set(left_out), key=order.index))] = None
    return tuple(sorted(found, key=len))


def term_columns(
    terms: tuple[Term, ...], predictors: dict[str, Predictor], table: pd.DataFrame
) -> dict[str, Floats]:
    """The design matrix's columns, by label. The overall level has an empty label."""
    columns: dict[str, Floats] = {}
    overall = not any(predictor.indicators for predictor in predictors.values())
    for term in terms if overall else terms[1:]:
        crossed = {"": np.ones(len(table))}
        for name in term:
            codes = predictors[name].codes(table[name])
            crossed = {
                f"{label}:{code}".removeprefix(":"): column * values
                for label, column in crossed.items()
                for code, values in codes.items()
            }
        columns |= crossed
    return columns
