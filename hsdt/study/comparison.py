"""Fits of the same data, compared by how well they predict a trial that is left out."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count, pairwise

import numpy as np
import pandas as pd

from hsdt import progress as progress_module
from hsdt.backends.base import DEFAULT_BACKEND, BackendName
from hsdt.engine.tuning import Sampling
from hsdt.errors import InputError, format_option
from hsdt.inference.column_names import make_unique
from hsdt.inference.loo import HIGH_K
from hsdt.json_text import to_json
from hsdt.options import RunOptions, to_path, validated
from hsdt.report import workflow_plots
from hsdt.study.cross_validation import CrossValidation
from hsdt.study.fit import Fit, load
from hsdt.study.fit_identity import get_fit_identity
from hsdt.study.restoring import FitSource
from hsdt.study.tables import Tables, check_reserved_tables

_ABOUT = (
    "Each trial is left out in turn, and predicted from all others, its participant's included; so "
    "this compares predictions for the same people, not for new ones. Higher elpd is better. "
    "Standard errors are between participants."
)


def compare(
    fits: Sequence[FitSource] | Mapping[str, FitSource],
    *,
    refit: bool | None = None,
    backend: str = DEFAULT_BACKEND,
    cores: int | None = None,
    progress: bool = True,
) -> Tables:
    """The tables `comparison`, best first, and `participants`. Maximum likelihood goes by AIC.

    Args:
        fits: Fits or their folders; a mapping names them.
        refit: Whether to fit again without the trials that have a high Pareto k. By default,
            only where those trials could change the order.
        backend: `stanli` or `cmdstan`, for the likelihoods and any refit.
    """
    cores = validated(RunOptions, {"cores": cores}).cores
    backend_name = validated(Sampling, {"backend": backend}).backend
    named = _named(fits)
    _check_comparable(named)
    identities = (get_fit_identity(fit.specification, fit.trials) for fit in named.values())
    identity = {"fits": sorted(identities, key=to_json)}
    check_reserved_tables("comparison", identity)
    first = next(iter(named.values()))
    if first.is_bayesian:
        with progress_module.showing(progress):
            tables, summary = _compare_by_loo(named, refit, cores, backend_name)
    else:
        tables, summary = _compare_by_aic(named)
    title = f"Comparison by {'PSIS-LOO' if first.is_bayesian else 'AIC'}"
    return Tables.with_page(
        tables, title, summary, workflow_plots.comparison, identity=identity, account=first.account
    )


def _compare_by_loo(
    named: Mapping[str, Fit], refit: bool | None, cores: int | None, backend_name: BackendName
) -> tuple[dict[str, pd.DataFrame], str]:
    scored = {name: CrossValidation(name, fit, cores, backend_name) for name, fit in named.items()}
    table, by_participant = _ranked(scored)
    for better, worse in pairwise(table["fit"]):
        gap = by_participant[better] - by_participant[worse]
        doubt = scored[better].doubt() + scored[worse].doubt()
        if refit or (
            refit is None and abs(gap.sum()) - 2 * _error(gap) < doubt > 0.1 * _error(gap)
        ):
            scored[better].refit()
            scored[worse].refit()
    table, by_participant = _ranked(scored)
    best, second = table.iloc[0], table.iloc[1]
    clear = -second["difference"] > 2 * second["difference_se"]
    verdict = f"{best['fit']} predicts best, " + ("by over" if clear else "but by under")
    summary = f"{verdict} two standard errors of the difference.\n{_ABOUT}"
    if left := int((table["high_k"] * ~table["refitted"]).sum()):
        summary += f"\n{left:,} trials have a Pareto k over {HIGH_K}, and were not refitted."
    column = make_unique("participant", by_participant.columns)
    by_participant = by_participant.rename(columns={"participant": column}).reset_index()
    return {"comparison": table, "participants": by_participant}, summary


def _ranked(scored: Mapping[str, CrossValidation]) -> tuple[pd.DataFrame, pd.DataFrame]:
    people = pd.DataFrame({name: one.by_participant() for name, one in scored.items()})
    order = people.sum().sort_values(ascending=False, kind="stable").index
    rows = []
    for name in order:
        one, gap = scored[name], people[name] - people[order[0]]
        rows.append(
            {
                "fit": name,
                "elpd": people[name].sum(),
                "se": _error(people[name]),
                "difference": gap.sum(),
                "difference_se": _error(gap),
                "p_loo": one.weights @ (one.fitted - one.elpd),
                "left_out": "one trial",
                "trials": int(one.weights.sum()),
                "high_k": int(one.weights[one.high].sum()),
                "refitted": one.refitted,
            }
        )
    return pd.DataFrame(rows), people.rename_axis("participant")


def _error(by_participant: pd.Series) -> float:
    return float(by_participant.std() * np.sqrt(len(by_participant)))


def _compare_by_aic(named: Mapping[str, Fit]) -> tuple[dict[str, pd.DataFrame], str]:
    columns = ["aic", "bic", "log_likelihood", "parameters"]
    table = pd.DataFrame([{"fit": n, **fit.goodness[columns].sum()} for n, fit in named.items()])
    table = table.astype({"parameters": int}).sort_values("aic", kind="stable", ignore_index=True)
    table["difference"] = table["aic"] - table["aic"][0]
    summary = f"{table['fit'][0]} has the lowest AIC, summed over any participants."
    return {"comparison": table}, summary


def _named(fits: Sequence[FitSource] | Mapping[str, FitSource]) -> dict[str, Fit]:
    if isinstance(fits, str) or not isinstance(fits, Collection) or len(fits) < 2:
        raise InputError("Give two or more fits to compare.")
    if not isinstance(fits, Mapping):
        fits = dict(zip(_name_fits(fits), fits, strict=True))
    return {str(name): fit if isinstance(fit, Fit) else load(fit) for name, fit in fits.items()}


def _name_fits(fits: Sequence[FitSource]) -> list[str]:
    """A fit's model or its directory's name, with as many parents as tell the directories apart."""
    paths = {
        index: to_path("fits", fit).resolve()
        for index, fit in enumerate(fits)
        if not isinstance(fit, Fit)
    }
    if len(set(paths.values())) < len(paths):
        raise InputError("One fit is given twice.")
    depth = next(n for n in count(1) if len({p.parts[-n:] for p in paths.values()}) == len(paths))
    names = [
        fit.specification["model"]
        if isinstance(fit, Fit)
        else "/".join(paths[index].parts[1:][-depth:])
        for index, fit in enumerate(fits)
    ]
    if len(set(names)) == len(names):
        return names
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _check_comparable(named: Mapping[str, Fit]) -> None:
    (first, reference), *others = named.items()
    for name, fit in named.items():
        if not fit.converged:
            raise InputError(f"{name} did not converge, so it cannot be compared. Fit it again.")
        if fit.specification.get("bins"):
            raise InputError(
                f"{name} minimised chi-square. To compare it, omit {format_option('bins')}."
            )
    outcomes, expected = reference.outcome_counts(), _what_is_predicted(reference)
    for name, fit in others:
        if not fit.outcome_counts().equals(outcomes):
            raise InputError(
                f"{first} and {name} are fits of different data, or of different outcomes or "
                "exclusions, so their likelihoods cannot be compared."
            )
        for key, value in _what_is_predicted(fit).items():
            if value != expected[key]:
                raise InputError(
                    f"{first} and {name} differ in their {key} ({expected[key]} and {value}), so "
                    "their likelihoods cannot be compared."
                )


def _what_is_predicted(fit: Fit) -> dict[str, object]:
    options = fit.specification["options"]
    limits = options.get("exclusions")
    window = [limits["fastest"], limits["slowest"]] if limits else options.get("window", [])
    return {
        "method": fit.specification["method"],
        "specification": options.get("spec", "default"),  # the published density is not normalised
        "time window": window,
    }
