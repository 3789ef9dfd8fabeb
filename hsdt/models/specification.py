"""A family with the user's formulas and priors in place of its defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from hsdt.data.exclusions import Dataset
from hsdt.data.values import are_empty, as_labels
from hsdt.design.formula import Formula, find_ineffective_terms, parse_formula, split_formula
from hsdt.design.hierarchy import Design, relevant_rows
from hsdt.design.parameters import CorrelationPrior, Parameter, Prior
from hsdt.design.predictors import typed_column
from hsdt.errors import InputError, choices, format_option
from hsdt.models.family import Family
from hsdt.options import Options, Texts, to_mapping, validated

Priors = Mapping[str, Mapping[str, float]]


class _Formulas(Options):
    formulas: Texts


@dataclass(frozen=True)
class Specification:
    family: Family
    parameters: tuple[Parameter, ...]
    formulas: dict[str, Formula]
    lkj_shape: float
    has_typed_trials: bool = False  # true for a stored fit, whose columns are not inferred again

    @property
    def columns(self) -> list[str]:
        """The columns that the formulas use."""
        formulas = self.formulas.values()
        named = [name for formula in formulas for name in [*formula.columns, *formula.varying]]
        return [name for name in dict.fromkeys(named) if name != "participant"]

    def typed(self, trials: pd.DataFrame, factors: Sequence[str] = ()) -> pd.DataFrame:
        """The trials with each column of a formula as a factor or as numbers."""
        if self.has_typed_trials:
            return trials
        formulas = self.formulas.values()
        typed = {name: typed_column(trials[name], True) for name in factors}
        for name in dict.fromkeys(name for formula in formulas for name in formula.columns):
            stated = {formula.is_factor[name] for formula in formulas if name in formula.is_factor}
            if len(stated) > 1:
                raise InputError(f"{name!r} is a factor in one formula and numeric in another.")
            typed[name] = typed_column(trials[name], next(iter(stated), None))
        if "item" in self.columns and "item" not in typed:
            typed["item"] = as_labels(trials["item"])
        return trials.assign(**typed)

    def without_empty(self, dataset: Dataset) -> Dataset:
        """Leave out trials that lack a value which one of their parameters depends on."""
        for parameter in self.parameters:
            formula = self.formulas[parameter.name]
            for name in [*formula.columns, *formula.varying]:
                is_relevant = relevant_rows(parameter, dataset.trials)
                empty = are_empty(dataset.trials[name]) & is_relevant
                if empty.any() and empty[is_relevant].all():
                    raise InputError(
                        f"Column {name!r} is empty in every trial that the formula for "
                        f"{parameter.name} applies to. Fill it in, or leave it out of the formula."
                    )
                dataset = dataset.without_trials(empty, f"no {name}")
        return dataset

    def design(self, trials: pd.DataFrame) -> Design:
        return self.family.design(trials, self.parameters, self.formulas, self.lkj_shape)


def specify(family: Family, formulas: str | Sequence[str], priors: Priors) -> Specification:
    names = [parameter.name for parameter in family.parameters]
    stated = _formulas_by_parameter(family, validated(_Formulas, {"formulas": formulas}).formulas)
    stated = family.complete_formulas(stated)
    priors = to_mapping("priors", priors)
    for name, changes in priors.items():
        if name not in [*names, "correlation"]:
            remedy = choices(name, [*names, "correlation"])
            raise InputError(
                f"{format_option('priors')} names {name!r}, which is no parameter. {remedy}"
            )
        if not isinstance(changes, Mapping):
            raise InputError(
                f"{format_option('priors')} gives {name} the value {changes!r}. Name the setting, "
                f"as in {format_option('priors', {name: {'sd': 1}})}."
            )
    parameters = []
    for parameter in family.parameters:
        values = {**parameter.prior.model_dump(), **priors.get(parameter.name, {})}
        prior = validated(Prior, values, f"the prior of {parameter.name}")
        formula = stated.get(parameter.name, parameter.formula)
        if parameter.fixed is not None:
            if (formula, prior) != (parameter.formula, parameter.prior):
                raise InputError(
                    f"{parameter.name} is fixed here, so it takes no formula or prior."
                )
            formula = "1"
        parameters.append(replace(parameter, prior=prior, formula=formula))
    if all(parameter.fixed is not None for parameter in parameters):
        raise InputError(f"{format_option('restrictions')} leaves no parameter to estimate.")
    shape = validated(
        CorrelationPrior, priors.get("correlation", {}), "the correlation prior"
    ).shape
    parsed = {parameter.name: parse_formula(parameter.formula) for parameter in parameters}
    for one in parsed.values():
        for name in {"participant", *family.outcomes} & set(one.columns):
            raise InputError(f"The formula {one.text!r} cannot use the column {name!r}.")
    return Specification(family, tuple(parameters), parsed, shape)


def _formulas_by_parameter(family: Family, formulas: Sequence[str]) -> dict[str, str]:
    stated: dict[str, str] = {}
    for text in formulas:
        names, right = split_formula(text)
        _check_subtracted_terms(family, parse_formula(right))
        for name in names:
            for parameter, formula in family.expand_formula(name, right).items():
                if stated.setdefault(parameter, formula) != formula:
                    raise InputError(f"Two formulas set {parameter}; join their terms in one.")
    return stated


def _check_subtracted_terms(family: Family, formula: Formula) -> None:
    default_terms = [family.focus[:1]] if family.focus else []
    terms = find_ineffective_terms(formula, default_terms)
    if () in terms:
        raise InputError(
            f"The formula {formula.text!r} removes the intercept, which every parameter has. "
            "Leave out the 0 or -1; the results give the parameter at each level of a factor."
        )
    if terms:
        raise InputError(
            f"In the formula {formula.text!r}, subtracting {':'.join(terms[0])!r} has no effect: "
            "it is no term, or an interaction includes it. Write only the terms that you need."
        )
