"""How much the contrasts and their Bayes factors owe to the priors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsdt import progress as progress_module
from hsdt.arrays import Floats
from hsdt.backends.base import DEFAULT_BACKEND, prepare_program
from hsdt.engine.chains import Draws
from hsdt.engine.tuning import Sampling
from hsdt.errors import InputError
from hsdt.inference.equivalence import ROPE_SIZES, Equivalence
from hsdt.inference.intervals import summarise, summarise_ratio
from hsdt.inference.loo import HIGH_K
from hsdt.inference.quantities import Quantities
from hsdt.inference.tables import NOT_CONVERGED, NOT_TESTED
from hsdt.options import RunOptions, validated
from hsdt.report import workflow_plots
from hsdt.study.analysis import Sampler
from hsdt.study.fit import Fit
from hsdt.study.fit_identity import get_fit_identity
from hsdt.study.restoring import FitSource, group_draws, restored_analysis, usable_posterior
from hsdt.study.tables import Tables, check_reserved_tables

AS_FITTED = "as fitted"
_SCALES = {"levels": ["sd"], "differences": ["effect_sd"], "SDs": ["spread", "effect_spread"]}
_FEWEST_EFFECTIVE = 0.15  # share of the draws that reweighting must keep


def sensitivity(
    source: FitSource,
    *,
    backend: str = DEFAULT_BACKEND,
    cores: int | None = None,
    progress: bool = True,
) -> Tables:
    """Every contrast and ROPE test with each kind of prior half and twice as wide.

    The draws are reweighted; where that would be unreliable, the model is fitted again.
    """
    from arviz_stats.base import array_stats

    backend_name = validated(Sampling, {"backend": backend}).backend
    cores = validated(RunOptions, {"cores": cores}).cores
    fit = usable_posterior(source, "a sensitivity analysis")
    if fit.is_published:
        raise InputError("The published specification's priors are fixed; use the default one.")
    if fit.contrasts.empty:
        raise InputError("The fit has no contrast; give a parameter a formula.")
    identity = get_fit_identity(fit.specification, fit.trials)
    check_reserved_tables("sensitivity", identity)
    analysis, group = restored_analysis(fit), group_draws(fit)
    rules, even = Equivalence(**fit.specification["equivalence"]), np.zeros(group.fixed.shape[:2])
    fitted = analysis.quantities_of(Draws.of(group))
    rows = _rows(fitted, even, rules, AS_FITTED, "")
    for scale in (0.5, 2):
        rows += _rows(
            fitted, even, rules, f"Bayes factor's Cauchy × {scale:g}", "reweighted", scale
        )
    as_fitted = group.log_prior(analysis.design)
    with progress_module.showing(progress):
        for label, priors in _variants(fit):
            other = restored_analysis(fit, priors)
            change = group.log_prior(other.design) - as_fitted
            if np.ptp(change) < 1e-9:  # the model has no prior of this kind
                continue
            smoothed, k = array_stats.psislw(-change.ravel())
            weights = np.exp(smoothed - smoothed.max())
            kept = weights.mean() ** 2 / (weights**2).mean()
            if (k <= HIGH_K or kept > 0.9) and kept >= _FEWEST_EFFECTIVE:
                quantities = other.quantities_of(Draws.of(group))
                rows += _rows(quantities, smoothed.reshape(even.shape), rules, label, "reweighted")
                continue
            progress_module.say(f"Fitting again with {label}")
            program = prepare_program(other.specification.family.program, backend_name, cores)
            sampler = Sampler(program, Sampling(**fit.specification["sampling"]))
            quantities, posterior = other.sampled(sampler)
            own = _rows(quantities, 0 * posterior.draws.fixed[..., 0], rules, label, "refitted")
            failed = [
                {"score": row["score"], "prior": label, "method": NOT_CONVERGED} for row in own
            ]
            rows += failed if posterior.verdict.faults() else own
    table = _against_the_fit(pd.DataFrame(rows), fitted)
    return Tables.with_page(
        {"sensitivity": table},
        "Prior sensitivity",
        _summary(table),
        workflow_plots.sensitivity,
        converged=not (table["method"] == NOT_CONVERGED).any(),
        identity=identity,
        account=fit.account,
    )


def _variants(fit: Fit) -> Iterator[tuple[str, dict[str, dict[str, float]]]]:
    priors = fit.specification["priors"]
    for kind, keys in _SCALES.items():
        for factor in (0.5, 2):
            scaled = {
                name: {key: value * (factor if key in keys else 1) for key, value in own.items()}
                for name, own in priors.items()
            }
            yield f"priors on {kind} × {factor:g}", scaled
    shape = priors["correlation"]["shape"]
    for other in (max(shape / 2, 1), 2 * shape):
        yield f"LKJ({other:g})", priors | {"correlation": {"shape": other}}


def _rows(
    quantities: Quantities,
    log_weights: Floats,
    rules: Equivalence,
    prior: str,
    method: str,
    cauchy_scale: float = 1.0,
) -> list[dict[str, Any]]:
    so_far = np.cumsum(np.exp(log_weights - log_weights.max()))
    resampled = np.searchsorted(so_far / so_far[-1], (np.arange(len(so_far)) + 0.5) / len(so_far))
    rows = []
    for name, draws in quantities.contrast_draws.items():
        row: dict[str, Any] = {"score": name, "prior": prior, "method": method}
        row |= summarise(draws.natural.ravel()[resampled])
        row |= summarise_ratio(draws.standardized.ravel()[resampled], "standardized")
        reach = max(-row["standardized_low"], row["standardized_high"])
        scaled = replace(draws, standardiser=cauchy_scale * draws.standardiser)
        for size in ROPE_SIZES:
            width = getattr(rules, size)
            row |= {f"log10_bf01_{size}": np.nan, f"decision_{size}": NOT_TESTED}
            if np.isfinite(reach):
                test = scaled.test(width / cauchy_scale, log_weights)
                row[f"log10_bf01_{size}"] = test.log10_bf01
                row[f"decision_{size}"] = test.decision(reach <= width, rules.bayes_factor)
        rows.append(row)
    return rows


def _against_the_fit(table: pd.DataFrame, fitted: Quantities) -> pd.DataFrame:
    decisions = [f"decision_{size}" for size in ROPE_SIZES]
    was = table[table["prior"] == AS_FITTED].set_index("score").loc[table["score"]].reset_index()
    sd = table["score"].map({name: c.natural.std() for name, c in fitted.contrast_draws.items()})
    table["shift"] = (table["estimate"] - was["estimate"]) / sd
    table["changes_decision"] = (table[decisions] != was[decisions]).any(axis=1) & table[
        "shift"
    ].notna()
    order = {name: at for at, name in enumerate(fitted.contrast_draws)}
    return table.sort_values("score", key=lambda s: s.map(order), kind="stable", ignore_index=True)


def _summary(table: pd.DataFrame) -> str:
    lines = []
    for score, own in table.groupby("score", sort=False):
        changing = ", ".join(own.loc[own["changes_decision"], "prior"])
        lines.append(
            f"{score}: moves by up to {own['shift'].abs().max():.2f} posterior SDs; "
            + (f"a decision changes under {changing}." if changing else "no decision changes.")
        )
    return "\n".join(lines)
