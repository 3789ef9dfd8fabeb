"""Maximum-likelihood fits as results, and the test of one against another."""

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from hsdt.arrays import Floats
from hsdt.backends.base import DEFAULT_BACKEND, BackendName, Program, prepare_program
from hsdt.classical.maximum_likelihood import Estimates, Likelihoods, standard_errors
from hsdt.classical.time_estimates import TimeEstimates
from hsdt.design.hierarchy import Regression
from hsdt.errors import InputError, format_option, listing
from hsdt.inference.choice_checks import choice_checks
from hsdt.inference.column_names import name_score_columns
from hsdt.inference.predictive import REPLICATES, cell_labels, response_shares
from hsdt.models.choices import ChoiceFamily
from hsdt.models.counts import CountFamily
from hsdt.models.reported import Reported, parameter_table, reported_values
from hsdt.study.analysis import Analysis
from hsdt.study.fit import Fit, load
from hsdt.study.restoring import FitSource


def estimate(analysis: Analysis, settings: Likelihoods) -> Estimates:
    family = analysis.specification.family
    assert isinstance(family, CountFamily)
    _check_method(analysis, settings)
    return Estimates(family, analysis.design, analysis.dataset.trials, settings)


def _check_method(analysis: Analysis, settings: Likelihoods) -> None:
    if any(grouping.name == "item" for grouping in analysis.design.groupings):
        raise InputError(
            f"Item effects need the hierarchy; use {format_option('method', 'bayes')}."
        )
    if settings.method == "individual":
        analysis.check_participants(fewest=1)


def _checked_estimates(
    analysis: Analysis, settings: Likelihoods, program: Program | None
) -> tuple[Estimates | TimeEstimates, dict[str, pd.DataFrame]]:
    """The estimates, and tables of what they predict."""
    family, design, trials = analysis.specification.family, analysis.design, analysis.dataset.trials
    if program is None:
        estimates = estimate(analysis, settings)
        rows = estimates.expected_counts()
        shares = response_shares(cell_labels(design, rows), rows, rows["expected"].to_numpy()[None])
        return estimates, {"predicted_shares": shares}
    assert isinstance(family, ChoiceFamily)
    _check_method(analysis, settings)
    with threadpool_limits(1):
        timed = TimeEstimates(family, design, trials, settings, analysis.restrictions, program)
    values, rng = timed.trial_values(), np.random.default_rng(settings.seed)
    simulated = (family.simulate(values, trials, rng) for _ in range(REPLICATES))
    return timed, choice_checks(family, design, trials, simulated)


def maximise(
    analysis: Analysis,
    settings: Likelihoods,
    cores: int | None = None,
    backend: BackendName = DEFAULT_BACKEND,
) -> Fit:
    analysis.check_output(analysis.record() | settings.model_dump())
    analysis.announce()
    family = analysis.specification.family
    needs_stan = isinstance(family, ChoiceFamily)  # counts are fitted in NumPy
    program = prepare_program(family.program, backend, cores) if needs_stan else None
    estimates, predicted = _checked_estimates(analysis, settings, program)
    goodness = estimates.goodness
    stuck = goodness.loc[~goodness["converged"], "participant"]
    faults = [f"the optimiser did not settle for {listing(stuck)}"] if len(stuck) else []
    reported = reported_values(family, analysis.design, estimates.values_at)
    summary = _pooled_summary if settings.method == "pooled" else _median_summary

    def typical(regression: Regression, cells: pd.DataFrame) -> Floats:
        return pd.DataFrame(estimates.values_at(regression, cells)[:, 0]).median().to_numpy()[None]

    tables = {
        "parameters": parameter_table(reported, summary, not faults),
        "goodness": goodness,
        "exclusions": analysis.dataset.exclusions,
        **predicted,
        **analysis.curves(typical),
    }
    if settings.method == "individual":
        tables["scores"] = _scores(reported, goodness)
    specification = analysis.record() | settings.model_dump() | {"bounds": estimates.bounds}
    del specification["priors"]
    return Fit.assemble(
        {},
        analysis.dataset.trials,
        tables,
        specification=specification,
        provenance=analysis.provenance(settings.seed) | (program.provenance if program else {}),
        diagnostics={"converged": not faults, "faults": faults, "starts": settings.starts},
        description=analysis.description(),
    ).warn_unless_converged()


def nested_test(restricted: FitSource, full: FitSource) -> pd.DataFrame:
    """The likelihood-ratio test for each participant and summed, on the larger model's cells."""
    fits = [fit if isinstance(fit, Fit) else load(fit) for fit in (restricted, full)]
    if any(fit.is_bayesian for fit in fits) or len({f.specification["method"] for f in fits}) > 1:
        raise InputError("A nested test takes two pooled fits, or two individual fits.")
    if not all(fit.converged for fit in fits):
        raise InputError(f"A nested test takes converged fits; raise {format_option('starts')}.")
    if any(fit.specification.get("bins") for fit in fits):
        raise InputError(
            f"A nested test takes likelihoods; fit again without {format_option('bins')}."
        )
    if not fits[0].outcome_counts().equals(fits[1].outcome_counts()):
        raise InputError("The two fits are of different data.")
    small, large = (fit.goodness.set_index("participant") for fit in fits)
    g2 = 2 * (large["log_likelihood"] - small["log_likelihood"])
    df = large["parameters"] - small["parameters"]
    if df.sum() <= 0:
        raise InputError("Give the restricted model first: it must have fewer parameters.")
    if g2.min() < -1e-3:
        raise InputError(
            f"The restricted model fits {g2.idxmin()!r} better, so it is not nested in the other, "
            f"or that needs a higher {format_option('starts')}."
        )
    table = pd.DataFrame({"g2": g2.clip(lower=0), "df": df}).reset_index()
    if len(table) > 1:
        table.loc[len(table)] = ["sum", table["g2"].sum(), table["df"].sum()]
    return table.assign(
        p=np.where(table["df"] > 0, special.chdtrc(table["df"], table["g2"]), np.nan)
    )


def _pooled_summary(reported: Reported, cell: int) -> dict[str, object]:
    value = reported.values[0, 0, cell]
    reach = special.ndtri(0.975) * standard_errors(reported.values)[0, cell]
    return {"estimate": value, "low": value - reach, "high": value + reach, "statistic": "pooled"}


def _median_summary(reported: Reported, cell: int) -> dict[str, object]:
    """The median, since one perfect participant's estimate can run to a bound."""
    values = pd.Series(reported.values[:, 0, cell]).dropna().sort_values()
    # The sign test's interval: this many values may be left out at each end.
    outside = np.sum(special.bdtr(np.arange(len(values)), len(values), 0.5) <= 0.025) - 1
    low, high = values.iloc[[outside, -1 - outside]] if outside >= 0 else (np.nan, np.nan)
    return {
        "estimate": values.median(),
        "low": low,
        "high": high,
        "statistic": "median of participants",
    }


def _scores(reported: list[Reported], goodness: pd.DataFrame) -> pd.DataFrame:
    columns = {"participant": goodness["participant"]}
    names = name_score_columns((label for one in reported for label in one.labels), "se")
    for one in reported:
        for label, values, errors in zip(
            one.labels, one.values[:, 0].T, standard_errors(one.values).T, strict=True
        ):
            columns |= dict(zip(names[label], (values, errors), strict=True))
    return pd.DataFrame(columns | {"converged": goodness["converged"]})
