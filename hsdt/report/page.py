"""The HTML report."""

from collections.abc import Callable, Collection, Mapping
from functools import cache

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from hsdt.data.account import Account
from hsdt.engine import gate, refinement
from hsdt.inference.equivalence import ROPE_SIZES
from hsdt.inference.intervals import summarise
from hsdt.inference.results import Results
from hsdt.models.reported import PARAMETER_COLUMNS
from hsdt.report import plots, workflow_plots
from hsdt.report.findings import (
    bayes_factor,
    check_sentences,
    describe_failed_checks,
    findings,
    number,
)
from hsdt.report.methods import methods_paragraph
from hsdt.report.privacy import anonymize_fit, drop_identifiers
from hsdt.report.style import data_url

# Each figure, and the table that it is drawn from.
_FIGURES: dict[str, tuple[Callable[[Results], Figure], str]] = {
    "times": (plots.time_distributions, "predicted_times"),
    "quantiles": (plots.quantile_probability, "quantiles"),
    "deltas": (plots.deltas, "deltas"),
    "roc": (plots.roc, "roc_curves"),
    "evidence": (plots.evidence, "evidence"),
    "shares": (plots.shares, "predicted_shares"),
    "scores": (plots.scores, "reliability"),
}


def report_html(fit: Results) -> str:
    fit = anonymize_fit(fit)
    figures = {name: draw(fit) for name, (draw, table) in _FIGURES.items() if len(fit.table(table))}
    if fit.is_bayesian and fit.contrasts["standardized"].notna().any():
        figures["contrasts"] = plots.contrasts(fit)
    for name in ("checks", "prior_checks"):
        if len(fit.table(name)):
            figures[name] = workflow_plots.checks({"checks": fit.table(name)})
    return template("fit.html" if fit.is_bayesian else "estimates.html").render(
        fit=fit,
        figures={name: data_url(figure) for name, figure in figures.items()},
        findings=findings(fit),
        failed_checks=describe_failed_checks(fit),
        checked=check_sentences(fit),
        factors=[name for name in fit.parameters.columns[1:] if name not in PARAMETER_COLUMNS],
        spreads=_spreads(fit) if fit.is_bayesian else [],
        exclusions=exclusion_summary(fit.exclusions),
        account=format_account(fit.account, fit.description["notes"]),
        methods=methods_paragraph(fit),
        gate=gate,
        refinement=refinement,
    )


def exclusion_summary(exclusions: pd.DataFrame) -> pd.DataFrame:
    left_out = exclusions.groupby(["reason", "excluded"], sort=False)["trials"]
    return left_out.agg(["size", "sum"]).reset_index()


def format_account(account: Account | None, shown_notes: Collection[str] = ()) -> list[str]:
    """The account without names of files, and without the notes that the page shows elsewhere."""
    lines = account.format_lines(include_names=False) if account else []
    return [line for line in lines if line not in shown_notes]


def workflow_html(
    title: str,
    summary: str,
    figure: Figure,
    tables: Mapping[str, pd.DataFrame],
    account: Account | None,
) -> str:
    return template("workflow.html").render(
        title=title,
        summary=summary,
        figure=data_url(figure),
        tables=tables,
        account=format_account(account),
    )


def notebook_html(fit: Results) -> str:
    return template("summary.html").render(
        fit=fit, findings=findings(fit), failed_checks=describe_failed_checks(fit)
    )


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hsdt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "count": "{:,.0f}".format,
        "first_word": lambda label: label.split()[0],
        "drop_identifiers": drop_identifiers,
        "rows": lambda table: table.to_dict("records"),
    }
    environment.globals |= {"bayes_factor": bayes_factor, "rope_sizes": ROPE_SIZES}
    return environment.get_template(name)


def _spreads(fit: Results) -> list[dict[str, object]]:
    hierarchy = fit.tree.children["hierarchy_posterior"].dataset
    return [
        {
            "over": f"{grouping}s",
            "label": label,
            **summarise(hierarchy[f"{grouping}_sd"].values[..., index]),
        }
        for grouping, labels in fit.description["varying"].items()
        for index, label in enumerate(labels)
    ]
