"""Whether data like these could tell some models apart."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from pydantic import Field

from hsdt import progress as progress_module
from hsdt.classical.recovery import accuracy, bootstrap
from hsdt.data.sources import Inputs
from hsdt.data.table import Source
from hsdt.design.formula import parse_formula, split_formula
from hsdt.errors import InputError, choices, format_option, listing
from hsdt.options import Options, Texts, to_mapping, validated
from hsdt.report.classical import recovery_html
from hsdt.study.catalogue import (
    CHOICE_MODELS,
    Model,
    ModelOptions,
    check_keywords,
    model_source,
    options_of,
    validate_model_options,
)
from hsdt.study.counts import read_counts
from hsdt.study.fit_identity import get_fit_identity
from hsdt.study.fitting import likelihoods, prepare
from hsdt.study.maximum_likelihood import estimate
from hsdt.study.tables import Tables, check_reserved_tables

MOST_SETS = 10_000


class _RecoveryOptions(Options):
    formulas: Texts
    restrictions: Texts
    cells: Texts
    sets: int = Field(ge=1, le=MOST_SETS)


def recover(
    models: Sequence[Model],
    data: Source | Sequence[Source],
    *,
    formulas: str | Sequence[str] = (),
    restrictions: Sequence[str] = (),
    bounds: Mapping[str, tuple[float, float]] | None = None,
    method: str = "pooled",
    sets: int = 200,
    starts: int | None = None,
    seed: int = 1,
    progress: bool = True,
    **options: Any,
) -> Tables:
    """Fit each model, simulate `sets` data sets from each fit, and fit every model to them all.

    A formula, restriction or bound goes to the models that have its parameter. The other
    `options` are those of `prepare`.
    """
    check_keywords(options, recover, prepare, ModelOptions)
    arguments = {"formulas": formulas, "restrictions": restrictions, "sets": sets}
    request = validated(_RecoveryOptions, arguments | {"cells": options.pop("cells", ())})
    bounds = likelihoods(method=method, seed=seed, bounds=bounds, starts=starts).bounds
    restrictions, sets = request.restrictions, request.sets
    names = _get_model_names(models, options)
    stated = [
        (name, right) for left, right in map(split_formula, request.formulas) for name in left
    ]
    formula_columns = [column for _, right in stated for column in parse_formula(right).columns]
    cells = [*formula_columns, *request.cells]

    estimates, identities, known = {}, {}, []
    for name, model in zip(names, models, strict=True):
        own = {k: v for k, v in options.items() if k != "distribution" or k in options_of(name)}
        has = _parameter_names(model, data, own)
        analysis = prepare(
            model,
            data,
            formulas=[f"{left} ~ {right}" for left, right in stated if left in has],
            restrictions=[text for text in restrictions if text.partition("=")[0].strip() in has],
            cells=cells,
            **own,
        )
        own_bounds = {k: v for k, v in bounds.items() if k in has}
        settings = likelihoods(method=method, seed=seed, bounds=own_bounds, starts=starts)
        estimates[name] = estimate(analysis, settings)
        record = analysis.record() | settings.model_dump()
        identities[name] = get_fit_identity(record, analysis.dataset.trials)
        known += has
    used = [*dict(stated), *bounds, *(text.partition("=")[0].strip() for text in restrictions)]
    if unknown := [name for name in used if name not in known]:
        hint = choices(unknown[0], dict.fromkeys(known))
        raise InputError(f"No model has a parameter {unknown[0]!r}. {hint}")
    layouts = [fit.batches[0].problem.rows.astype(str) for fit in estimates.values()]
    if not all(layout.equals(layouts[0]) for layout in layouts):
        raise InputError("The models must share their trees and categories, in one order.")
    identity, account = {"models": identities}, analysis.dataset.account
    check_reserved_tables("accuracy", identity)

    with progress_module.showing(progress):
        fits = bootstrap(estimates, sets, settings.starts, seed)
    observed = pd.concat(
        [fit.goodness.assign(fitted=name) for name, fit in estimates.items()], ignore_index=True
    )
    tables = {"accuracy": accuracy(fits, observed), "recovery": fits, "goodness": observed}
    converged = bool(observed["converged"].all() and fits["converged"].mean() >= 0.99)
    overall = (
        tables["accuracy"].groupby(["statistic", "generating"], sort=False)["recovered"].mean()
    )
    summary = (
        "Share of simulated sets in which the generating model won:\n"
        + overall.unstack().round(2).to_string()
    )
    if not converged:
        summary = f"NOT CONVERGED: allow more {format_option('starts')}.\n{summary}"
    report = partial(recovery_html, tables, analysis.name, sets, converged, account=account)
    summary = f"{account}\n{summary}"
    return Tables(tables, report, summary, converged, identity=identity, account=account)


def _get_model_names(models: Sequence[Model], options: Mapping[str, Any]) -> list[str]:
    is_list = isinstance(models, Collection) and not isinstance(models, str)
    names = [model_source(model)[0] for model in models] if is_list else []
    if len(set(names)) < max(len(names), 2) or set(names) & set(CHOICE_MODELS):
        raise InputError(
            f"Model recovery takes a list of two or more different models of counts, not "
            f"{listing(names) or repr(models)}."
        )
    if to_mapping("priors", options.get("priors")):
        raise InputError(f"{format_option('priors')} does not apply to maximum likelihood.")
    distribution = options.get("distribution", "normal")
    if not any("distribution" in options_of(name) for name in names):
        validate_model_options(names[0], {"distribution": distribution})
    return names


def _parameter_names(
    model: Model, data: Source | Sequence[Source], options: Mapping[str, Any]
) -> list[str]:
    """The names that a formula may set, which for ratings depend on the data's scale."""
    inputs = Inputs(data, None, to_mapping("columns", options.get("columns")), options.get("topic"))
    own = {name: value for name, value in options.items() if name in ModelOptions.model_fields}
    chosen = validated(ModelOptions, own)
    family, _ = read_counts(*model_source(model), inputs, chosen, ())
    names = [parameter.name for parameter in family.parameters if parameter.fixed is None]
    return names + ["spacing"] * ("spacing_1" in names)
