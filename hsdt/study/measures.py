"""The classical analysis of detection data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from hsdt.classical import significance
from hsdt.classical.indices import curve_indices, single_point_indices
from hsdt.classical.least_squares import least_squares_rocs
from hsdt.classical.rates import CORRECTIONS, Correction, roc_points
from hsdt.data.counts import tabulate
from hsdt.data.detection import DetectionLayout, read_detection
from hsdt.data.raw_table import column_key
from hsdt.data.sources import Inputs
from hsdt.data.table import Source
from hsdt.design.predictors import MOST_LEVELS, natural_order, typed_column
from hsdt.errors import InputError, format_option, listing
from hsdt.models.counts import CountFamily
from hsdt.options import Options, Texts, to_mapping, validated
from hsdt.report.classical import measures_html
from hsdt.study.catalogue import check_keywords
from hsdt.study.tables import Tables

POINT_MEASURES = (
    "hit_rate",
    "false_alarm_rate",
    "d_prime",
    "c",
    "ln_beta",
    "controlled",
    "automatic",
)
CURVE_MEASURES = ("auc", "d_a", "a_z", "zroc_slope")
_TAKEN = {*CountFamily.outcomes, *POINT_MEASURES, *CURVE_MEASURES, "participant", "criterion"}


class _MeasureOptions(Options):
    by: Texts
    bias: str | None
    correction: Correction
    individual_curves: bool


def measures(
    data: Source | Sequence[Source],
    *,
    by: str | Sequence[str] = (),
    bias: str | None = None,
    correction: Correction = "loglinear",
    individual_curves: bool = False,
    participants: Source | None = None,
    columns: Mapping[str, str] | None = None,
    topic: str | None = None,
    **layout: object,
) -> Tables:
    """d', c, ROC points, areas and their tests.

    Args:
        by: The columns that define conditions.
        bias: The column whose levels are points on one ROC.
        correction: For z-scores: `loglinear`, `extremes` or `none`.
        individual_curves: Fit least-squares curves to each participant, not only to all pooled.
        layout: `wide`, `noise` and `scale`, as for `fit`.
    """
    check_keywords(layout, measures, DetectionLayout)
    arguments = {"by": by, "bias": bias, "correction": correction}
    options = validated(_MeasureOptions, arguments | {"individual_curves": individual_curves})
    by, correction = [column_key(name) for name in options.by], options.correction
    factors = [*by, column_key(options.bias)] if options.bias else by
    if len(set(factors)) < len(factors) or _TAKEN & set(factors):
        raise InputError(
            f"{format_option('by')} and {format_option('bias')} name {listing(factors)}. Name "
            f"each condition's column once, and none of {', '.join(sorted(_TAKEN))}."
        )
    inputs = Inputs(data, participants, to_mapping("columns", columns), topic)
    dataset = read_detection(inputs, validated(DetectionLayout, layout), factors)
    typed = {name: typed_column(dataset.trials[name], is_factor=True) for name in factors}
    for name, values in typed.items():
        if values.isna().all():
            raise InputError(f"Column {name!r} is empty, so it defines no conditions.")
        if values.nunique() > MOST_LEVELS:
            raise InputError(
                f"Column {name!r} has over {MOST_LEVELS} levels; bin it into conditions."
            )
    who = dataset.trials["participant"]
    typed["participant"] = who.cat.reorder_categories(sorted(who.cat.categories, key=natural_order))
    dataset = replace(dataset, trials=dataset.trials.assign(**typed))
    for name in factors:
        # A column may be empty on every noise trial, as strength is.
        empty = dataset.trials[name].isna()
        applies = ~empty.groupby(dataset.trials["tree"]).transform("all")
        dataset = dataset.without_trials(empty & applies, f"no {name}")
    scale = list(dataset.trials["category"].cat.categories)
    dataset = tabulate(dataset, {"noise": scale, "signal": scale}, factors)
    counts = dataset.trials
    if counts["tree"].nunique() < 2:
        raise InputError(f"Every trial is {counts['tree'].iloc[0]}; check the column 'signal'.")

    points = roc_points(counts, ["participant", *factors], correction)
    central = points[points["criterion"] == (len(scale) + 1) // 2].drop(columns="criterion")
    table = single_point_indices(central).reset_index(drop=True)
    curves = curve_indices(points, ["participant", *by])
    pooled = roc_points(counts, factors, correction).assign(participant="pooled")[points.columns]
    several = len(scale) > 2 or bias is not None
    contrasts = [
        significance.compare_levels(table, factors, POINT_MEASURES),
        significance.compare_levels(curves, by, CURVE_MEASURES if several else CURVE_MEASURES[:1]),
    ]
    fitted = pd.concat([pooled, points]) if options.individual_curves else pooled
    tables = {
        "measures": table,
        "curves": curves,
        "roc": pd.concat([pooled, points], ignore_index=True),
        "contrasts": pd.concat(
            [c for c in contrasts if len(c)] or contrasts[:1], ignore_index=True
        ),
        "anova": _anovas(table, factors),
        "auc_tests": significance.compare_areas(counts, [] if bias else by),
        "least_squares": least_squares_rocs(fitted, ["participant", *by]),
        "exclusions": dataset.exclusions,
    }
    notes = [f"For z-scores, {CORRECTIONS[correction]}."]
    summary = "\n".join([f"{inputs.name}:", *dataset.account.format_lines(), *notes])
    report = partial(
        measures_html, tables, inputs.name, notes, by, factors, account=dataset.account
    )
    return Tables(tables, report, summary, account=dataset.account)


def _anovas(table: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    """Stimulus by the within-participant factors, on error rates and on yes rates."""
    within = [
        f for f in factors if (table.groupby("participant", observed=True)[f].nunique() > 1).any()
    ]
    cells = table.set_index(["participant", *within])
    anovas = []
    for rate, signal in {"error": 1 - cells["hit_rate"], "yes": cells["hit_rate"]}.items():
        values = pd.concat(
            {"noise": cells["false_alarm_rate"], "signal": signal}, names=["stimulus"]
        )
        values = values.groupby(["participant", "stimulus", *within], observed=True).mean()
        anovas.append(significance.repeated_measures_anova(values).assign(rate=rate))
    return pd.concat(anovas, ignore_index=True)[significance.ANOVA_COLUMNS]
