"""From a saved fit back to its analysis and its draws."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.data.choices import ENDINGS
from hsdt.data.exclusions import Dataset
from hsdt.data.iat_exclusions import IatExclusions
from hsdt.data.responses import BY_ACCURACY
from hsdt.design.formula import find_ineffective_terms, format_formula, parse_formula, split_formula
from hsdt.design.population import Population
from hsdt.engine.chains import Draws
from hsdt.errors import InputError, format_option
from hsdt.models.choices import ChoiceFamily
from hsdt.models.iat import drops_score
from hsdt.models.iat_options import IatModel
from hsdt.models.specification import Priors, Specification, specify
from hsdt.options import Chosen, validated
from hsdt.study.analysis import Analysis
from hsdt.study.catalogue import CHOICE_MODELS, ModelOptions, choice_family, count_family
from hsdt.study.fit import Fit, load

FitSource = Fit | str | os.PathLike[str]


def usable_posterior(source: FitSource, purpose: str) -> Fit:
    fit = source if isinstance(source, Fit) else load(source)
    name = "The fit" if isinstance(source, Fit) else os.fspath(source)
    if not fit.is_bayesian:
        raise InputError(
            f"{name} has no posterior, which {purpose} needs; "
            f"use {format_option('method', 'bayes')}."
        )
    if not fit.converged:
        raise InputError(f"{name} did not converge, so {purpose} would mislead. Fit it again.")
    return fit


def restored_analysis(fit: Fit, priors: Priors | None = None) -> Analysis:
    trials, record = fit.trials, fit.specification
    specification = _specification(record, trials, priors or record["priors"])
    specification = replace(specification, has_typed_trials=True)
    family = specification.family
    if isinstance(family, ChoiceFamily):  # only the levels that occur are stored
        responses = BY_ACCURACY if family.name == "iat" else family.task.responses
        trials["response"] = trials["response"].cat.set_categories(responses)
        trials["ending"] = trials["ending"].cat.set_categories(ENDINGS)
    return Analysis.check(
        specification, Dataset(trials), record["options"], fit.description["name"]
    )


def group_draws(fit: Fit) -> Population:
    """As [chain, draw, value]."""
    stored = fit.tree.children["hierarchy_posterior"]
    fixed = stored["coefficient"].to_numpy()

    def joined(statistic: str) -> Floats:
        names = [f"{grouping}_{statistic}" for grouping in fit.description["varying"]]
        return np.concatenate([fixed[..., :0], *(stored[n] for n in names if n in stored)], axis=2)

    return Population(fixed, joined("sd"), joined("correlation"))


def joint_draws(fit: Fit, most: int) -> Draws:
    """At most `most` of the draws that were stored with participants' effects."""
    group, members = group_draws(fit), fit.tree.children.get("participant_posterior")
    n_chains, n_draws, _ = group.fixed.shape
    kept = np.arange(n_draws) if members is None else members["draw"].to_numpy()
    chosen = np.unique(np.linspace(0, len(kept) - 1, max(most // n_chains, 1)).astype(int))
    effects = [
        members[f"{grouping}_effect"].to_numpy()[:, chosen].mT.reshape(n_chains, len(chosen), -1)
        for grouping in fit.description["varying"]
        if members is not None
    ]
    values = [part[:, kept[chosen]] for part in (group.fixed, group.spread, group.correlation)]
    return Draws.of(Population(*values), np.concatenate([values[0][..., :0], *effects], axis=2))


def upgrade_formula(text: str, model_name: str, equal_nondecision: bool) -> str:
    """A stored formula, in a spelling that is accepted now and means what 0.3.1 fitted."""
    names, terms = split_formula(text)
    formula = parse_formula(terms)
    if find_ineffective_terms(formula, [("block",)] if model_name == "iat" else []):
        formula = parse_formula(format_formula(formula))
    if model_name == "iat" and any(drops_score(n, formula, equal_nondecision) for n in names):
        formula = parse_formula(f"{formula.text} - block")
    return text if formula.text == terms else f"{' + '.join(names)} ~ {formula.text}"


def _specification(
    record: Mapping[str, Any], trials: pd.DataFrame, priors: Priors
) -> Specification:
    name, options = record["model"], record["options"]
    formulas = [
        upgrade_formula(f"{parameter} ~ {terms}", name, options.get("equal_nondecision", False))
        for parameter, terms in record["formulas"].items()
    ]

    def stored(kind: type[Chosen], values: Mapping[str, Any] = options) -> Chosen:
        own = {key: value for key, value in values.items() if key in kind.model_fields}
        return validated(kind, own, "the saved fit")

    if name == "iat":
        model, rules = stored(IatModel), stored(IatExclusions, options["exclusions"])
        if model.published:
            formulas, priors = [], {}
        return model.specification(rules, formulas, priors, tuple(options["responses"]))
    if name in CHOICE_MODELS:
        timed = choice_family(name, stored(ModelOptions), formulas, options.get("longest"))
        return specify(timed, formulas, priors)
    scale = list(trials["category"].cat.categories)
    family = count_family(name, options.get("equations", ""), stored(ModelOptions), scale)
    return specify(family, formulas, priors)
