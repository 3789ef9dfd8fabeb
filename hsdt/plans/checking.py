"""Predictive checks of a fit, or of a model that is yet to be fitted."""

from dataclasses import replace

from hsdt.errors import InputError
from hsdt.option_syntax import use_plan_keys
from hsdt.options import RunOptions, to_path, validated
from hsdt.plans import analyses, rehearsal
from hsdt.plans.plan import read_plan
from hsdt.report import workflow_plots
from hsdt.report.findings import check_sentences
from hsdt.study.analysis import Analysis
from hsdt.study.fit import Fit, load
from hsdt.study.fit_identity import get_fit_identity
from hsdt.study.restoring import FitSource, restored_analysis, usable_posterior
from hsdt.study.tables import Tables

_PRIOR_SETS = 200


class _CheckOptions(RunOptions):
    prior: bool


def check(source: FitSource | Analysis, *, prior: bool = False, seed: int = 1) -> Tables:
    """Observed statistics beside those that the posterior, or the prior, predicts.

    Args:
        source: A fit or its folder. For a prior check also a prepared analysis, or a plan, of
            which the [rehearsal] design is used.
    """
    options = validated(_CheckOptions, {"prior": prior, "seed": seed})
    is_plan, account = False, None
    if isinstance(source, Analysis):
        analysis, account = source, source.account
    elif not isinstance(source, Fit) and (path := to_path("source", source)).suffix == ".toml":
        is_plan = True
        with use_plan_keys():
            plan = analyses.with_equations(read_plan(path), path.parent)
            analysis = rehearsal.imagined_analysis(plan, "simulated")
    elif options.prior:
        fit = source if isinstance(source, Fit) else load(source)
        if not fit.is_bayesian:
            raise InputError(
                f"The fit's method is {fit.specification['method']}, which has no priors to check."
            )
        analysis, account = restored_analysis(fit), fit.account
    else:
        return _check_posterior(usable_posterior(source, "a posterior predictive check"))
    if not analysis.specification.family.generative:
        raise InputError("The published specification is no generative model; use the default.")
    table = analysis.prior_checks(options.seed, _PRIOR_SETS)
    summary = f"95% of {_PRIOR_SETS} data sets simulated from the priors lie within these bands."
    if is_plan:
        table = table.drop(columns=["observed", "above"])
    else:
        outside = ~table["observed"].between(table["low"], table["high"])
        summary += f"\n{outside.sum()} of {len(table)} observed statistics lie outside them."
    identity = {"check": "prior"} | get_fit_identity(analysis.record(), analysis.dataset.trials)
    title = "Prior predictive checks"
    return Tables.with_page(
        {"checks": table}, title, summary, workflow_plots.checks, identity=identity, account=account
    )


def _check_posterior(fit: Fit) -> Tables:
    tables = Tables.with_page(
        {name: fit.table(name) for name in ("checks", "participant_checks")},
        "Posterior predictive checks",
        "\n".join(check_sentences(fit)),
        workflow_plots.checks,
        identity={"check": "posterior"} | get_fit_identity(fit.specification, fit.trials),
        account=fit.account,
    )
    # The report keeps the summary without identifiers.
    return replace(tables, summary="\n".join(check_sentences(fit, include_names=True)))
