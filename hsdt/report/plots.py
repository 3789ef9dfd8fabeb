"""Figures of a fit. Each is a matplotlib Figure; `savefig` writes PDF, SVG or PNG."""

from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from hsdt.errors import InputError
from hsdt.inference.column_names import name_score_columns
from hsdt.inference.equivalence import ROPE_SIZES
from hsdt.inference.results import Results
from hsdt.report.roc_plots import evidence, recovery, roc, shares
from hsdt.report.style import COLOURS, GREY, marked, panels, require_table, styled
from hsdt.report.time_plots import deltas, quantile_probability, time_distributions

__all__ = [
    "contrasts",
    "deltas",
    "evidence",
    "quantile_probability",
    "recovery",
    "roc",
    "scores",
    "shares",
    "time_distributions",
]

MOST_SCORES = 6
MOST_CONTRASTS = 40


@styled
def contrasts(fit: Results) -> Figure:
    """Each standardised difference with its 95% HDI, against the ROPEs."""
    table = require_table(fit, "contrasts", "contrasts", "a Bayesian fit with a contrast")
    table = table.dropna(subset="standardized").head(MOST_CONTRASTS)
    if table.empty:
        raise InputError("plots.contrasts needs a contrast that varies over participants.")
    figure, (axes,) = panels(1, 1, height=1.3 + 0.42 * len(table))
    figure.set_figwidth(9)
    for size, shade in zip(reversed(ROPE_SIZES), ("#EEF0F2", "#DDE1E5", "#C5CCD2"), strict=True):
        width = fit.specification["equivalence"][size]
        axes.axvspan(-width, width, color=shade, label=f"{size} ROPE (±{width:g})")
    rows = np.arange(len(table))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(rows, table["standardized_low"], table["standardized_high"], COLOURS[0], lw=2.5)
    axes.plot(table["standardized"], rows, "o", color=COLOURS[0], label="estimate and 95% HDI")
    axes.set_yticks(rows, [fill(name, 45) for name in table["score"]])
    axes.set(
        ylim=(len(table) - 0.4, -0.6), xlabel=f"Difference, in {fit.description['standardiser']}"
    )
    figure.legend(loc="outside upper center", ncols=4)
    return marked(figure, fit.converged)


@styled
def scores(fit: Results) -> Figure:
    """Participants' scores in order of size, each with two posterior SDs either side."""
    reliability = require_table(fit, "reliability", "scores", "a Bayesian fit with scores")
    table, names = fit.scores, reliability["score"][:MOST_SCORES]
    columns = name_score_columns(reliability["score"])
    units = dict(zip(fit.contrasts["score"], fit.contrasts["unit"], strict=True))
    figure, all_axes = panels(len(names), 3, height=2.8)
    for axes, name in zip(all_axes, names, strict=True):
        value_column, sd_column = columns[name]
        ordered = table.dropna(subset=value_column).sort_values(value_column)
        rank, values = np.arange(1, len(ordered) + 1), ordered[value_column]
        low, high = values - 2 * ordered[sd_column], values + 2 * ordered[sd_column]
        axes.fill_between(rank, low, high, step="mid", color=COLOURS[0], alpha=0.2, lw=0)
        axes.plot(rank, values, color=COLOURS[0])
        axes.axhline(0, color=GREY, linewidth=0.8)
        unit = f" ({units[name]})" if units.get(name) else ""
        axes.set(title=fill(name, 32), xlabel="Participants, in order", ylabel=f"Score{unit}")
    return marked(figure, fit.converged)
