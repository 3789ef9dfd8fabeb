"""From trials and formulas to the matrices of the hierarchy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from hsdt.arrays import Bools, Floats, Ints
from hsdt.design.formula import GROUPINGS, Formula, Term, Varying
from hsdt.design.parameters import Parameter
from hsdt.design.predictors import (
    Predictor,
    describe_predictor,
    natural_order,
    term_columns,
    with_margins,
)
from hsdt.errors import InputError, listing

MOST_COEFFICIENTS = 200  # for one parameter
MOST_DESIGN_VALUES = 10_000_000  # units times one parameter's coefficients


@dataclass(frozen=True)
class Regression:
    """One parameter's formula, resolved against the data."""

    parameter: Parameter
    formula: Formula
    predictors: dict[str, Predictor]
    terms: tuple[Term, ...]
    varying: dict[str, Varying]
    plays_part: Bools  # by unit

    def columns(self, table: pd.DataFrame, grouping: str | None = None) -> dict[str, Floats]:
        """The population's columns, or those that vary over a grouping, by coefficient."""
        terms = self.terms if grouping is None else self.varying.get(grouping, Varying(())).terms
        return {
            f"{self.parameter.name} {label}".strip(): column
            for label, column in term_columns(terms, self.predictors, table).items()
        }


@dataclass(frozen=True)
class Coefficient:
    label: str
    parameter: int
    column: Floats  # over units
    prior_mean: float
    prior_scale: float
    correlated: bool = False


@dataclass(frozen=True)
class Grouping:
    """Participants or items, and the coefficients that vary over them; correlated ones first."""

    name: str
    members: list[str]
    member_of_unit: Ints
    coefficients: list[Coefficient]

    @property
    def labels(self) -> list[str]:
        return [coefficient.label for coefficient in self.coefficients]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        correlated = sum(coefficient.correlated for coefficient in self.coefficients)
        return [(row, column) for row in range(correlated) for column in range(row)]


@dataclass(frozen=True)
class Design:
    """A unit is a set of trials that share all their parameter values."""

    units: pd.DataFrame
    unit_of_row: Ints
    regressions: list[Regression]
    fixed: list[Coefficient]
    groupings: list[Grouping]
    lkj_shape: float
    start: Floats | None = None  # population coefficients known to lie at the posterior's mode

    @cached_property
    def offsets(self) -> Floats:
        parameters = [regression.parameter for regression in self.regressions]
        return np.array(
            [0.0 if p.fixed is None else p.link.finite(np.array(p.fixed)) for p in parameters]
        )

    def first_guess(self) -> Floats:
        """Plausible population coefficients, with no effects."""
        if self.start is not None:
            return self.start.copy()
        guess = np.array([coefficient.prior_mean for coefficient in self.fixed])
        for index, coefficient in enumerate(self.fixed):
            parameter = self.regressions[coefficient.parameter].parameter
            if parameter.start is not None and coefficient.label == parameter.name:
                guess[index] = parameter.link.to_link(np.array(parameter.start))
        return guess

    def fixed_matrix(self, regression: Regression, table: pd.DataFrame) -> Floats:
        """From all the population's coefficients to one parameter in each row of a table."""
        columns, zeros = regression.columns(table), np.zeros(len(table))
        return np.column_stack([columns.get(c.label, zeros) for c in self.fixed])

    def covariances(self, spreads: Floats, correlations: Floats) -> list[Floats]:
        """Each grouping's covariance, from all the SDs and correlations on a last axis."""
        covariances: list[Floats] = []
        for grouping in self.groupings:
            spread, spreads = np.split(spreads, [len(grouping.coefficients)], axis=-1)
            values, correlations = np.split(correlations, [len(grouping.pairs)], axis=-1)
            matrix = np.tile(np.eye(spread.shape[-1]), (*spread.shape[:-1], 1, 1))
            for index, (row, column) in enumerate(grouping.pairs):
                matrix[..., [row, column], [column, row]] = values[..., [index]]
            covariances.append(matrix * spread[..., None] * spread[..., None, :])
        return covariances

    def linear(
        self, fixed: Floats, effects: Sequence[Floats], units: Ints | slice = slice(None)
    ) -> Floats:
        """Link-scale [draw, unit, parameter], from effects as [draw, member, coefficient]."""
        values = np.tile(self.offsets, (len(fixed), len(self.units.index[units]), 1))
        for index, coefficient in enumerate(self.fixed):
            values[..., coefficient.parameter] += fixed[:, [index]] * coefficient.column[units]
        for grouping, effect in zip(self.groupings, effects, strict=True):
            for index, coefficient in enumerate(grouping.coefficients):
                own = effect[:, grouping.member_of_unit[units], index]
                values[..., coefficient.parameter] += own * coefficient.column[units]
        return values


def build_design(
    trials: pd.DataFrame,
    parameters: Sequence[Parameter],
    formulas: Mapping[str, Formula],
    unit_columns: Sequence[str] = (),
    lkj_shape: float = 2.0,
) -> Design:
    """`trials` holds the formulas' columns typed; `unit_columns` are the family's own."""
    named = [name for formula in formulas.values() for name in [*formula.columns, *formula.varying]]
    keys = list(dict.fromkeys(["participant", *named, *unit_columns]))
    units, unit_of_row = find_units(trials[keys])
    regressions = []
    for parameter in parameters:
        plays_part = np.bincount(unit_of_row, relevant_rows(parameter, trials)) > 0
        regressions.append(_resolve(parameter, formulas[parameter.name], units, plays_part))
    groupings = []
    for name in GROUPINGS:
        if coefficients := _coefficients(regressions, units, name):
            coefficients.sort(key=lambda coefficient: not coefficient.correlated)
            index = units[name].cat.codes.to_numpy(np.int64)
            groupings.append(Grouping(name, list(units[name].cat.categories), index, coefficients))
    fixed = _coefficients(regressions, units, None)
    return Design(units, unit_of_row, regressions, fixed, groupings, lkj_shape)


def find_units(table: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """The distinct rows and each row's place among them, whatever the order of the rows."""
    table = table.copy()
    for name in set(GROUPINGS) & set(table):
        members = sorted(table[name].astype(str).unique(), key=natural_order)
        table[name] = pd.Categorical(table[name].astype(str), members)
    unit = table.groupby(list(table), observed=True, dropna=False).ngroup().to_numpy(np.int64)
    return table.iloc[np.unique(unit, return_index=True)[1]].reset_index(drop=True), unit


def relevant_rows(parameter: Parameter, trials: pd.DataFrame) -> Bools:
    if parameter.trees:
        return trials["tree"].isin(parameter.trees).to_numpy()
    return np.ones(len(trials), bool)


def varies_within(units: pd.DataFrame, name: str, grouping: str = "participant") -> bool:
    return bool((units.groupby(grouping, observed=True)[name].nunique() > 1).any())


def _resolve(
    parameter: Parameter, formula: Formula, units: pd.DataFrame, plays_part: Bools
) -> Regression:
    if parameter.fixed is not None:
        return Regression(parameter, formula, {}, (), {}, plays_part)
    if not plays_part.any():
        raise InputError(
            f"No trial tells anything about {parameter.name}: that needs trials of the kind "
            f"{listing(parameter.trees)}. Check the column that says which kind each trial is."
        )
    units = units[plays_part]
    predictors = {name: describe_predictor(units[name]) for name in formula.columns}
    terms = with_margins(formula.terms, predictors)
    size = sum(prod(max(len(predictors[name].levels) - 1, 1) for name in term) for term in terms)
    where = f"'{parameter.name} ~ {formula.text}'"
    if size > MOST_COEFFICIENTS:
        raise InputError(f"{where} has {size} coefficients; the limit is {MOST_COEFFICIENTS}.")
    if size * len(units) > MOST_DESIGN_VALUES:
        raise InputError(
            f"{where} has {size} coefficients over {len(units):,} distinct trials; their product "
            f"may be {MOST_DESIGN_VALUES:,}. Use fewer terms, or bin a trial-level covariate."
        )

    within = {name for name in predictors if varies_within(units, name)}
    own_terms = () if parameter.shared else tuple(term for term in terms if set(term) <= within)
    varying = {"participant": Varying(own_terms)}
    for grouping, stated in formula.varying.items():
        varying[grouping] = replace(stated, terms=with_margins(stated.terms, predictors))
        for name in {name for term in stated.terms for name in term}:
            if not varies_within(units, name, grouping):
                raise InputError(
                    f"In {where}, {name!r} is constant for each {grouping}, so its effect cannot "
                    "vary over them. Take it out of the bracket."
                )
    regression = Regression(parameter, formula, predictors, terms, varying, plays_part)
    matrix = np.column_stack(list(regression.columns(units).values()))
    if np.linalg.matrix_rank(matrix) < matrix.shape[1]:
        raise InputError(
            f"The data cannot separate the terms of {where}: {_why_aliased(predictors, units)}. "
            "Leave out a column or the interaction, or join the columns into one."
        )
    return regression


def _why_aliased(predictors: dict[str, Predictor], units: pd.DataFrame) -> str:
    factors = {name: p.levels for name, p in predictors.items() if p.levels}
    if len(factors) > 1:
        seen = pd.MultiIndex.from_frame(units[list(factors)].astype(str))
        missing = pd.MultiIndex.from_product(list(factors.values())).difference(seen)
        if len(missing):
            cell = zip(factors, missing[0], strict=True)
            return "no trial has " + " and ".join(f"{name} = {level}" for name, level in cell)
    return "one of its columns follows from the others"


def _coefficients(
    regressions: list[Regression], units: pd.DataFrame, grouping: str | None
) -> list[Coefficient]:
    coefficients = []
    for index, regression in enumerate(regressions):
        parameter, prior = regression.parameter, regression.parameter.prior
        for label, column in regression.columns(units, grouping).items():
            overall = label == parameter.name
            column = np.where(regression.plays_part, column, 0.0)
            if grouping is None:
                mean, scale = (prior.mean, prior.sd) if overall else (0.0, prior.effect_sd)
                coefficients.append(Coefficient(label, index, column, mean, scale))
            else:
                scale = prior.spread if overall else prior.effect_spread
                correlated = regression.varying[grouping].correlated
                coefficients.append(Coefficient(label, index, column, 0.0, scale, correlated))
    return coefficients
