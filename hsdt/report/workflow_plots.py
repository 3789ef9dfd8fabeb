"""Figures of checks, comparisons and simulation studies, each from its tables."""

from collections.abc import Mapping
from textwrap import fill, shorten

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from hsdt.report.style import COLOURS, GREY, panels, styled

Frames = Mapping[str, pd.DataFrame]
_MOST_ROWS, _MOST_PANELS = 40, 12


@styled
def checks(tables: Frames) -> Figure:
    """Each statistic's mean over participants, with its 95% predictive band."""
    kinds = [
        (kind, own.head(_MOST_ROWS)) for kind, own in tables["checks"].groupby("kind", sort=False)
    ]
    heights = [3.5 + len(own) for _, own in kinds]
    figure, all_axes = panels(len(kinds), 1, 0.2 * np.mean(heights) + 0.3, height_ratios=heights)
    figure.set_figwidth(9)
    for axes, (kind, own) in zip(all_axes, kinds, strict=True):
        rows = np.arange(len(own))
        axes.hlines(
            rows,
            own["low"],
            own["high"],
            COLOURS[1],
            lw=6,
            alpha=0.4,
            label="95% of simulated sets",
        )
        if "observed" in own:
            axes.plot(own["observed"], rows, "x", color=COLOURS[0], label="observed")
        labels = (own["statistic"] + ", " + own["cell"]).str.removesuffix(", all trials")
        axes.set_yticks(rows, [shorten(label, 70) for label in labels], fontsize=8)
        axes.set(ylim=(len(own) - 0.4, -0.6), xlabel=f"Mean {kind}")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@styled
def comparison(tables: Frames) -> Figure:
    table = tables["comparison"]
    figure, (axes,) = panels(1, 1, height=1.2 + 0.4 * len(table))
    rows, errors = np.arange(len(table)), table.get("difference_se")
    axes.axvline(0, color=GREY, lw=0.8)
    axes.errorbar(
        table["difference"],
        rows,
        xerr=None if errors is None else 2 * errors,
        fmt="o",
        color=COLOURS[0],
    )
    axes.set_yticks(rows, [fill(name, 30) for name in table["fit"]])
    label = "AIC above the best" if errors is None else "elpd less the best fit's (nats), ± 2 SE"
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=label)
    return figure


@styled
def sensitivity(tables: Frames) -> Figure:
    scores = list(tables["sensitivity"].groupby("score", sort=False))[: _MOST_PANELS // 2]
    figure, all_axes = panels(2 * len(scores), 2, height=2.9, sharey=True)
    for left, right, (score, own) in zip(all_axes[::2], all_axes[1::2], scores, strict=True):
        rows = np.arange(len(own))
        left.axvline(own["estimate"].iloc[0], color=GREY, lw=0.8)
        left.hlines(rows, own["low"], own["high"], COLOURS[0])
        left.plot(own["estimate"], rows, "o", color=COLOURS[0])
        left.set_yticks(rows, own["prior"])
        left.set(
            ylim=(len(own) - 0.4, -0.6),
            title=fill(str(score), 40),
            xlabel="Difference and 95% HDI (natural units)",
        )
        right.axvline(0, color=GREY, lw=0.8)
        for size, marker, colour in zip(
            ("small", "moderate", "large"), "os^", COLOURS[1:], strict=False
        ):
            right.plot(
                own[f"log10_bf01_{size}"].clip(-3, 3),
                rows,
                marker,
                color=colour,
                ms=4,
                label=f"{size} ROPE",
            )
        right.set(xlim=(-3.2, 3.2), xlabel="log10 BF01, cut at ±3")
    figure.legend(*all_axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@styled
def calibration(tables: Frames) -> Figure:
    """Ranks against uniformity and coverage for all quantities; recovery for the first few."""
    groups = list(tables["estimates"].groupby("quantity", sort=False))
    figure, all_axes = panels(min(2 + len(groups), _MOST_PANELS), 3, height=2.7)
    ranks, coverage, *others = all_axes
    size, grid = len(groups[0][1]), np.arange(101)
    low, high = (
        bound / size - grid / 100 for bound in stats.binom.interval(0.99, size, grid / 100)
    )
    ranks.fill_between(grid[1:], low[1:], high[1:], color=GREY, alpha=0.3, lw=0)
    for _, own in groups:
        below = np.searchsorted(np.sort(own["rank"]), grid) / len(own)
        ranks.plot(grid, below - grid / 100, color=COLOURS[0], lw=0.6, alpha=0.6)
    ranks.set(
        title="Ranks, with a 99% band", xlabel="Rank of the truth", ylabel="ECDF less uniform"
    )
    covered = tables["calibration"]["coverage"].to_numpy()
    coverage.axhspan(
        *np.divide(stats.binom.interval(0.99, size, 0.95), size), color=GREY, alpha=0.3, lw=0
    )
    coverage.plot(np.arange(1, len(covered) + 1), covered, "o", color=COLOURS[0], ms=3)
    coverage.set(title="95% intervals, with a 99% band", xlabel="Quantity", ylabel="Coverage")
    for axes, (name, own) in zip(others, groups, strict=False):
        axes.plot(own["true"], own["estimate"], ".", color=COLOURS[0], ms=3)
        axes.axline((own["true"].mean(),) * 2, slope=1, color=GREY, lw=0.8)
        axes.set(title=fill(str(name), 34), xlabel="True (link scale)", ylabel="Posterior mean")
    return figure


@styled
def design(tables: Frames) -> Figure:
    """The chance of a decision at the small ROPE, and reliability, against the study's size."""
    small = tables["decisions"].query("rope == 'small'")
    decided = list(small.groupby("score", sort=False))[: _MOST_PANELS // 2]
    reliable = list(tables["reliability"].groupby("score", sort=False))[: _MOST_PANELS // 2]
    figure, all_axes = panels(len(decided) + len(reliable), 3, height=2.8)
    for at, (axes, (score, table)) in enumerate(zip(all_axes, decided + reliable, strict=True)):
        shown = ["different", "equivalent"] if at < len(decided) else ["reliability"]
        for index, (trials, own) in enumerate(table.groupby("trials")):
            for column, style in zip(shown, ("-o", "--s"), strict=False):
                colour, label = COLOURS[index % len(COLOURS)], f"{trials} trials, {column}"
                axes.plot(own["participants"], own[column], style, color=colour, ms=4, label=label)
        label = "Chance, at the small ROPE" if at < len(decided) else "Reliability"
        axes.set(
            title=fill(str(score), 34), xlabel="Participants", ylabel=label, ylim=(-0.03, 1.03)
        )
    if all_axes:
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


@styled
def audit(tables: Frames) -> Figure:
    figure, (axes,) = panels(1, 1, height=3.6)
    axes.axhline(0.05, color=GREY, lw=0.8, label="the nominal 5%")
    measures = tables["audit"].groupby("measure", sort=False)
    for (measure, own), colour, style in zip(measures, COLOURS, ("-o", "--s"), strict=False):
        axes.errorbar(
            own["participants"],
            own["false_alarms"],
            2 * own["error"],
            fmt=style,
            color=colour,
            label=str(measure),
        )
    axes.set(xlabel="Participants", ylabel="Share with a false difference", ylim=(0, 1.03))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
