"""Any model but the IAT's, by any method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from hsdt import progress as progress_module
from hsdt.classical import time_estimates
from hsdt.classical.maximum_likelihood import Likelihoods
from hsdt.data.raw_table import column_key
from hsdt.data.sources import Inputs
from hsdt.data.table import Source
from hsdt.errors import InputError, format_option
from hsdt.models.specification import Priors
from hsdt.options import Options, RunOptions, Texts, to_mapping, validated
from hsdt.study.analysis import Analysis
from hsdt.study.catalogue import (
    CHOICE_MODELS,
    MODELS,
    Model,
    ModelOptions,
    Request,
    check_keywords,
    model_source,
    validate_model_options,
    with_items,
)
from hsdt.study.choices import prepare_choices
from hsdt.study.counts import prepare_counts
from hsdt.study.fit import Fit
from hsdt.study.maximum_likelihood import maximise
from hsdt.study.settings import SamplingOptions, resolve_sampling


class _ModelTexts(Options):
    equations: str
    formulas: Texts
    cells: Texts


class _FitOptions(RunOptions):
    method: Literal["bayes", "pooled", "individual"]


def prepare(
    model: Model,
    data: Source | Sequence[Source],
    *,
    participants: Source | None = None,
    columns: Mapping[str, str] | None = None,
    topic: str | None = None,
    exclude: Sequence[str] = (),
    equations: str = "",
    formulas: str | Sequence[str] = (),
    priors: Priors | None = None,
    cells: Sequence[str] = (),
    allow_unmatched: bool = False,
    **options: Any,
) -> Analysis:
    """Read and check trials or counts and their model, without fitting.

    Args:
        model: evsd, uvsd, dpsd, msd, 1htm, 2htm, pd, quad, rdm, ddm, or the path of an `.eqn` file.
        data: A file, a DataFrame, or several.
        participants, columns, topic, exclude, formulas, priors, allow_unmatched: As for
            `prepare_iat`.
        equations: EQN text, which then stands for the file.
        cells: Columns that define the cells of G², beside those in the formulas.
        options: The model's own, such as `scale`, `restrictions` and `deadline`; see
            docs/detection.md, docs/trees.md and docs/times.md.
    """
    check_keywords(options, prepare, ModelOptions)
    texts = validated(_ModelTexts, {"equations": equations, "formulas": formulas, "cells": cells})
    name, equations = (Path(str(model)).name, equations) if equations else model_source(model)
    if equations and name in MODELS:
        raise InputError(f"{format_option('equations')} does not apply to the model {name}.")
    columns = to_mapping("columns", columns)
    inputs = Inputs(data, participants, columns, topic, exclude, allow_unmatched=allow_unmatched)
    model_options = validate_model_options(name, options)
    formulas = with_items(list(texts.formulas)) if model_options.items else list(texts.formulas)
    cells = list(dict.fromkeys(map(column_key, texts.cells)))
    request = Request(name, equations, model_options, formulas, to_mapping("priors", priors), cells)
    return (prepare_choices if name in CHOICE_MODELS else prepare_counts)(request, inputs)


def fit(
    model: Model,
    data: Source | Sequence[Source],
    *,
    method: str = "bayes",
    seed: int = 1,
    sampling: SamplingOptions = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    starts: int | None = None,
    bins: Sequence[float] = (),
    error_bins: Sequence[float] | None = None,
    cores: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Fit:
    """Fit a model to trials or counts. `options` are those of `prepare`.

    Args:
        method: `bayes` for the hierarchy; `pooled` or `individual` for maximum likelihood.
        seed, sampling, cores, progress: As for `fit_iat`.
        bounds: For maximum likelihood, in natural units, as in `{"sd": (0.2, 3)}`.
        starts: For maximum likelihood, the number of starting points.
        bins, error_bins: Quantiles at which to cut times, for a chi-square fit in its place.
    """
    check_keywords(options, fit, prepare, ModelOptions)
    run_options = validated(_FitOptions, {"method": method, "cores": cores})
    method, cores = run_options.method, run_options.cores
    sampler_settings = resolve_sampling(seed, sampling)
    optimizer = {"bounds": bounds, "starts": starts, "bins": bins, "error_bins": error_bins}
    settings = likelihoods(seed=seed, **optimizer)
    with progress_module.showing(progress):
        if method == "bayes":
            _reject_options(
                settings.model_dump(exclude={"seed"}, exclude_defaults=True),
                f"needs {format_option('method', 'pooled')} or individual",
            )
            return prepare(model, data, **options).run(sampler_settings, cores=cores)
        analysis = prepare(model, data, **options)
        is_shared = analysis.options.get("criteria") == "shared"
        _reject_options(
            {"priors": options.get("priors"), "criteria": "shared" if is_shared else None},
            f"needs the hierarchy; use {format_option('method', 'bayes')}",
        )
        if analysis.specification.family.name in CHOICE_MODELS:
            _reject_options(
                {"bounds": settings.bounds},
                f"does not apply to this model; fix a value with {format_option('restrictions')}",
            )
            optimizer["starts"] = time_estimates.STARTS if starts is None else starts
        else:
            _reject_options(
                settings.model_dump(include={"bins", "error_bins"}, exclude_defaults=True),
                "applies only to the times of rdm and ddm",
            )
        settings = likelihoods(method=method, seed=sampler_settings.seed, **optimizer)
        return maximise(analysis, settings, cores, sampler_settings.backend)


def likelihoods(**given: object) -> Likelihoods:
    return validated(Likelihoods, {k: v for k, v in given.items() if v is not None})


def _reject_options(options: Mapping[str, object], reason: str) -> None:
    """Raise for the first option that is set."""
    for name, value in options.items():
        if value is not None and value != {}:
            raise InputError(f"{format_option(name, value)} {reason}.")
