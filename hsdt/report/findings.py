"""A fit's results in plain language."""

from typing import Any

import numpy as np
from scipy import special

from hsdt.errors import listing
from hsdt.inference.results import Results
from hsdt.inference.statistics import select_failed_checks
from hsdt.inference.tables import NOT_TESTED

MOST_FINDINGS = 12
MAX_FAILED_CHECKS = 2  # that are named


def number(value: float | None, digits: int = 3) -> str:
    if value is None or not np.isfinite(value):
        return ""
    return f"{round(value, digits) + 0.0:.{digits}f}".replace("-", "−")


def bayes_factor(log10: float, method: str) -> str:
    if not np.isfinite(log10):
        return ""
    mark = "" if method == "draws" else "*"
    if abs(log10) > 3:
        return ("< 0.001" if log10 < 0 else "> 1,000") + mark
    return f"{float(f'{10**log10:.2g}'):g}{mark}"


def findings(fit: Results) -> list[tuple[str, str]]:
    """A name and a few sentences for each of the first contrasts."""
    if not fit.converged:
        return []
    if not fit.is_bayesian:
        return [("Fit", _goodness(fit))]
    rows = fit.contrasts.head(MOST_FINDINGS).to_dict("records")
    return [(row["score"], _finding(row, fit)) for row in rows]


def summary_text(fit: Results) -> str:
    about = fit.description
    lines = [f"{about['name']}: {about['title']}, {about['participants']:,} participants"]
    if not fit.converged:
        faults = "; ".join(fit.diagnostics["faults"])
        return "\n".join([*lines, f"NOT CONVERGED, so no result: {faults}."])
    lines += ["Converged.", *(f"{name}. {text}" for name, text in findings(fit))]
    return "\n".join(filter(None, [*lines, describe_failed_checks(fit)]))


def describe_failed_checks(fit: Results) -> str:
    """Return a warning that names the worst failed predictive checks, or nothing if none failed."""
    checks = fit.table("checks")
    if checks.empty or not fit.converged or (failed := select_failed_checks(checks)).empty:
        return ""
    examples = "; ".join(
        f"{row['statistic']} ({row['cell']}), observed {number(row['observed'])}, "
        f"predicted {number(row['predicted'])}"
        for row in failed.head(MAX_FAILED_CHECKS).to_dict("records")
    )
    return (
        f"Model check failed: the model does not reproduce {len(failed)} of {len(checks)} "
        f"statistics of these data. The clearest: {examples}. The estimates assume that the model "
        "is right, so another model may attribute the effects to other parameters."
    )


def check_sentences(fit: Results, include_names: bool = False) -> list[str]:
    """What the posterior predictive checks show."""
    group, people = fit.table("checks"), fit.table("participant_checks")
    if group.empty:
        return []
    outside = ~group["observed"].between(group["low"], group["high"])
    misfits = people.loc[people["fits_badly"], "participant"]
    names = listing(misfits, 20) if include_names else "see participant_checks.csv"
    return [
        f"{outside.sum()} of {len(group)} group statistics lie outside their 95% predictive bands.",
        f"Participants who fit badly ({len(misfits)} of {len(people):,}): {names}."
        if len(misfits)
        else "No participant fits badly.",
    ]


def _goodness(fit: Results) -> str:
    goodness = fit.goodness
    name, column = ("χ²", "chi_square") if fit.specification.get("bins") else ("G²", "g2")
    if goodness[column].isna().any():
        return f"AIC = {goodness['aic'].sum():.1f}. Cells hold too few trials to test the fit."
    g2, df = goodness[column].sum(), goodness["df"].sum()
    if df <= 0:
        return f"{name} = {g2:.2f}. No degree of freedom is left to test the fit."
    p = special.chdtrc(df, g2)
    text = f"{name}({df}) = {g2:.2f}, p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}"
    if len(goodness) == 1:
        return f"{text}."
    rejected = (goodness["p"] < 0.05).sum()
    return f"Summed {text}. It is rejected at 5% for {rejected} of {len(goodness)} participants."


def _finding(row: dict[Any, Any], fit: Results) -> str:
    scale, unit, digits = (1000, " ms", 0) if row["unit"] == "s" else (1, "", 3)
    estimate, low, high = (number(scale * row[key], digits) for key in ("estimate", "low", "high"))
    size = f"The difference is {estimate}{unit} (95% HDI {low} to {high})"
    if row["decision_small"] == NOT_TESTED:
        return f"{size}. It has no SD between participants to be tested against."
    standardized, low, high = (
        number(row[f"standardized{end}"], 2) for end in ("", "_low", "_high")
    )
    size += f", or {standardized} {fit.description['standardiser']} ({low} to {high})."
    ropes = fit.specification["equivalence"]
    outside = [s for s in ("large", "moderate", "small") if row[f"decision_{s}"] == "different"]
    inside = [s for s in ("small", "moderate", "large") if row[f"decision_{s}"] == "equivalent"]
    bounds = [f"more than {ropes[s]:g}" for s in outside[:1]]
    bounds += [f"less than {ropes[s]:g}" for s in inside[:1]]
    evidence = f"The evidence is strong that its size is {' and '.join(bounds)} SDs."
    if outside:
        lower, higher = fit.description["readings"][row["score"]]
        return f"{higher if row['standardized'] > 0 else lower} {size} {evidence}"
    if inside and inside[0] == "small":
        return f"Practically no difference. {size} {evidence}"
    if inside:
        return f"At most a modest difference. {size} {evidence}"
    return (
        f"Undecided. {size} The data do not settle whether its size passes {ropes['small']:g} SDs."
    )
