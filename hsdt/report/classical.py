"""The pages of the classical measures and of model recovery."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hsdt.data.account import Account
from hsdt.report import roc_plots
from hsdt.report.page import exclusion_summary, format_account, template
from hsdt.report.privacy import POOLED, anonymize_name
from hsdt.report.style import data_url

_SHOWN = ["hit_rate", "false_alarm_rate", "d_prime", "c", "ln_beta", "controlled", "automatic"]


def measures_html(
    tables: Mapping[str, pd.DataFrame],
    name: str,
    notes: Sequence[str],
    by: list[str],
    factors: list[str],
    account: Account | None = None,
) -> str:
    curves, roc = tables["curves"], tables["roc"]
    tested = curves["curvature_p"].notna()
    shapes = _means(curves, by, ["auc", "d_a", "a_z", "zroc_slope"])
    return template("measures.html").render(
        name=anonymize_name(name, [*curves["participant"], *tables["exclusions"]["participant"]]),
        notes=notes,
        account=format_account(account, notes),
        tables=tables,
        means=_means(tables["measures"], factors, _SHOWN),
        shapes=shapes,
        curved=(int((curves["curvature_p"] < 0.05).sum()), int(tested.sum())),
        figure=data_url(roc_plots.observed_roc(roc[roc["participant"] == "pooled"], by)),
        least_squares=tables["least_squares"]
        .query("participant == 'pooled'")
        .drop(columns="participant"),
        exclusions=exclusion_summary(tables["exclusions"]),
    )


def recovery_html(
    tables: Mapping[str, pd.DataFrame],
    name: str,
    sets: int,
    converged: bool,
    account: Account | None = None,
) -> str:
    participants = tables["goodness"]["participant"].unique()
    labels = {value: f"individual {index}" for index, value in enumerate(participants, 1)}
    labels[POOLED] = POOLED
    tables = {
        key: tables[key].assign(participant=tables[key]["participant"].map(labels))
        for key in ("accuracy", "recovery", "goodness")
    }
    wide = tables["accuracy"].pivot_table(
        "recovered", ["participant", "statistic", "winner"], "generating", sort=False
    )
    return template("recovery.html").render(
        name=anonymize_name(name, participants),
        sets=sets,
        account=format_account(account),
        converged=converged,
        accuracy=wide.add_prefix("recovers ").reset_index(),
        figure=data_url(roc_plots.recovery(tables)),
    )


def _means(table: pd.DataFrame, factors: list[str], measures: list[str]) -> pd.DataFrame:
    if not factors:
        return table[measures].mean().to_frame().T
    return table.groupby(factors, observed=True)[measures].mean().reset_index()
