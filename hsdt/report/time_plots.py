"""Figures of observed and predicted times."""

from textwrap import fill
from typing import Any

from matplotlib.figure import Figure

from hsdt.inference.results import Results
from hsdt.report.style import COLOURS, GREY, marked, panels, require_table, styled


@styled
def time_distributions(fit: Results) -> Figure:
    """Observed times against those predicted. Each response's area is its share of the trials."""
    times = require_table(fit, "predicted_times", "time_distributions", "a model of times")
    cells = list(times.groupby("cell", sort=False))
    figure, all_axes = panels(len(cells), 2, height=2.6, sharex=True, sharey=True)
    for axes, (cell, own) in zip(all_axes, cells, strict=True):
        responses = own.groupby("response", sort=False) if "response" in own else [("", own)]
        for at, (response, table) in enumerate(responses):
            time, colour = table["time"], COLOURS[(1 - at) % len(COLOURS)]
            shade: dict[str, Any] = {"color": colour if response else GREY, "alpha": 0.12, "lw": 0}
            axes.fill_between(time, table["observed"], step="mid", **shade)
            outline: dict[str, Any] = {"color": shade["color"], "lw": 0.7, "where": "mid"}
            axes.step(time, table["observed"], label=f"observed {response}", **outline)
            axes.plot(time, table["predicted"], color=colour, lw=2, label=f"predicted {response}")
            axes.fill_between(time, table["low"], table["high"], color=colour, alpha=0.2, lw=0)
        axes.set(title=fill(str(cell), 55), xlabel="Response time (s)", ylabel="Density (1/s)")
        axes.set_ylim(bottom=0, auto=True)
    all_axes[0].legend()
    return marked(figure, fit.converged)


@styled
def quantile_probability(fit: Results) -> Figure:
    """Each response's five time quantiles against its share, in each cell."""
    quantiles = require_table(fit, "quantiles", "quantile_probability", "a fit of rdm or ddm")
    responses = list(quantiles.dropna(subset="observed").groupby("response", sort=False))
    figure, all_axes = panels(len(responses), 2, height=3.8, sharey=True)
    for axes, (response, table) in zip(all_axes, responses, strict=True):
        for _, cell in table.groupby("cell", sort=False):
            share = cell["share_predicted"]
            axes.plot(share, cell["predicted"], "-o", color=COLOURS[1], lw=0.5, mfc="none")
            axes.vlines(share, cell["low"], cell["high"], COLOURS[1], lw=2, alpha=0.4)
            axes.plot(cell["share_observed"], cell["observed"], "x", color=COLOURS[0])
        axes.set(
            title=f"Response: {response}", xlabel="Share of trials", ylabel="Time quantiles (s)"
        )
    labels = ["predicted, with 95% band", "observed"]
    for axes in all_axes[:1]:  # none if no cell has enough trials for quantiles
        figure.legend(axes.lines[:2], labels, loc="outside upper center", ncols=2)
    return marked(figure, fit.converged)


@styled
def deltas(fit: Results) -> Figure:
    """The difference between two conditions' time quantiles, against their mean."""
    differences = require_table(fit, "deltas", "deltas", "a fit of rdm or ddm with a factor")
    pairs = list(differences.groupby("contrast", sort=False))
    figure, all_axes = panels(len(pairs), 3, height=2.9)
    for axes, (contrast, table) in zip(all_axes, pairs, strict=True):
        time, colour = table["time"], COLOURS[1]
        axes.axhline(0, color=GREY, lw=0.8)
        axes.plot(time, table["predicted"], color=colour, label="predicted, with 95% band")
        axes.fill_between(time, table["low"], table["high"], color=colour, alpha=0.3, lw=0)
        axes.plot(time, table["observed"], "x", color=COLOURS[0], label="observed")
        axes.set(title=fill(str(contrast), 36), xlabel="Mean quantile (s)", ylabel="Difference (s)")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return marked(figure, fit.converged)
