"""The page of a study, with its forest plots."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import pandas as pd

from hsdt.classical.dscores import SCORES
from hsdt.inference.meta import MEAN
from hsdt.inference.regressions import OBSERVED
from hsdt.models.reported import PARAMETER_COLUMNS
from hsdt.report.methods import format_backend
from hsdt.report.page import format_account, template
from hsdt.report.privacy import anonymize_deviations
from hsdt.report.study_plots import by_algorithm, forest
from hsdt.report.style import data_url

MOST_PANELS = 12


def study_html(tables: Mapping[str, pd.DataFrame], about: Mapping[str, Any]) -> str:
    topics, verdicts = tables["topics"], tables["hypotheses"]

    means = tables["meta"][tables["meta"]["summary"] == MEAN].rename(columns={"score": "panel"})

    def drawn(
        table: pd.DataFrame, label: str, rope: float | None = None, mean: pd.DataFrame | None = None
    ) -> str:
        table = table[table["topic"].isin(topics.loc[topics["state"] == "done", "topic"])].dropna(
            subset="estimate"
        )
        table = table[table["panel"].isin(table["panel"].unique()[:MOST_PANELS])]
        return data_url(forest(table, topics, label, rope, mean)) if len(table) else ""

    def standardised(table: pd.DataFrame, rope: str, mean: bool) -> str:
        names = {
            "score": "panel",
            "standardized": "estimate",
            "standardized_low": "low",
            "standardized_high": "high",
        }
        return drawn(
            table[["topic", *names]].rename(columns=names),
            about["standardiser"],
            about["ropes"][rope],
            means[means["statistic"] == "standardized"] if mean else None,
        )

    def betas(outcome: str, method: str) -> str:
        statistic = "absolute beta" if outcome in SCORES else "beta"
        table, mean = (
            one[(one["outcome"] == outcome) & (one["method"] == method)]
            for one in (tables["regressions"], means[means["statistic"] == statistic])
        )
        table = table.rename(columns={"score": "panel", "beta": "estimate"})
        if outcome in SCORES:
            ends = ["estimate", "low", "high"]
            table[ends] = table[ends].mul(1 - 2 * (table["estimate"] < 0), axis=0)
        return drawn(table, f"{'Absolute β' if outcome in SCORES else 'β'} for {outcome}", 0, mean)

    regressed = tables.get("regressions", pd.DataFrame(columns=["outcome", "method"]))
    kinds = regressed[["outcome", "method"]].drop_duplicates()
    shown = kinds[~kinds["outcome"].isin(SCORES[1:])].to_numpy()
    algorithms = means[(means["statistic"] == "absolute beta") & (means["method"] == OBSERVED)]

    hypotheses = []
    for hypothesis, status, text in about["hypotheses"]:
        own = verdicts[(verdicts["hypothesis"] == hypothesis.name) & (verdicts["status"] == status)]
        overall, each = own.iloc[0], own.iloc[1:]
        columns = [
            "topic",
            "verdict",
            "reason",
            "standardized",
            "standardized_low",
            "standardized_high",
            "log10_bf01",
        ]
        alike = not hypothesis.outcome
        figure = standardised(each, hypothesis.rope, not hypothesis.topics) if alike else ""
        hypotheses.append(
            {
                "text": text,
                "status": status,
                "overall": overall,
                "table": each[columns],
                "figure": figure,
            }
        )

    parameters = tables["parameters"].drop(columns=["rehearsal"] if about["rehearsal"] else [])
    cells = parameters.drop(columns=["topic", *PARAMETER_COLUMNS]).fillna("").to_numpy()
    labels = [" ".join(filter(None, cell)) for cell in cells]
    contrasts = tables["contrasts"]
    return template("study.html").render(
        about=about,
        account=format_account(about["account"]),
        topics=topics.assign(
            link=[f"topics/{quote(name)}/report.html" for name in topics["folder"]],
            backend=[format_backend(row.dropna().to_dict()) for _, row in topics.iterrows()],
        ),
        deviations=anonymize_deviations(tables["deviations"]),
        hypotheses=hypotheses,
        exploratory=standardised(
            contrasts[~contrasts["preregistered"].astype(bool)], "small", True
        ),
        regressions={f"{outcome} ({method})": betas(outcome, method) for outcome, method in shown},
        algorithms=data_url(by_algorithm(algorithms)) if len(algorithms) else "",
        meta=tables["meta"].drop(columns="rehearsal", errors="ignore"),
        parameters=drawn(parameters.assign(panel=labels), "Natural units"),
        most_panels=MOST_PANELS,
    )
