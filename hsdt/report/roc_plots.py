"""Figures of detection and tree models."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from hsdt.errors import InputError
from hsdt.inference.results import Results
from hsdt.report.style import COLOURS, GREY, marked, panels, require_table, styled

_LINES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv<>"


@styled
def roc(*fits: Results) -> Figure:
    """The ROC and zROC: the first fit's data, and every fit's curves with their 95% bands."""
    for argument in fits or [None]:
        require_table(argument, "roc_curves", "roc", "a detection model, or ddm with a stimulus")
    figure, both = panels(2, 2, height=4.3)
    points = dict(list(fits[0].table("roc_points").groupby("curve", sort=False)))
    colours = {curve: COLOURS[at % len(COLOURS)] for at, curve in enumerate(points)}
    for axes, scale in zip(both, (_raw, _z), strict=True):
        for number, fit in enumerate(fits):
            for curve, table in fit.table("roc_curves").groupby("curve", sort=False):
                colour = (
                    colours.get(curve, GREY) if len(colours) > 1 else COLOURS[number % len(COLOURS)]
                )
                x, label = scale(table["false_alarm_rate"]), f"{fit.specification['model']} {curve}"
                axes.plot(
                    x, scale(table["hit_rate"]), _LINES[number % 4], color=colour, label=label
                )
                axes.fill_between(
                    x, scale(table["low"]), scale(table["high"]), color=colour, alpha=0.15, lw=0
                )
        _points(axes, points, scale is _z, colours if len(colours) > 1 else {})
    both[0].legend(loc="lower right")
    return marked(figure, all(fit.converged for fit in fits))


@styled
def observed_roc(points: pd.DataFrame, by: list[str]) -> Figure:
    """ROC points alone."""
    figure, both = panels(2, 2, height=4.3)
    names = [
        ", ".join(f"{name} {level}" for name, level in zip(by, row, strict=True))
        for row in points[by].to_numpy()
    ]
    curves = dict(list(points.groupby(np.array(names), sort=False))[: len(COLOURS)])
    for axes in both:
        _points(axes, curves, axes is both[1], dict(zip(curves, COLOURS, strict=False)))
    both[0].legend(loc="lower right")
    return figure


@styled
def evidence(fit: Results) -> Figure:
    """The distributions of noise and signal evidence, with the criteria."""
    densities = require_table(fit, "evidence", "evidence", "a signal-detection model")
    curves, criteria = list(densities.groupby("curve", sort=False)), fit.table("criteria")
    figure, all_axes = panels(len(curves), 2, height=2.8, sharex=True, sharey=True)
    for axes, (curve, table) in zip(all_axes, curves, strict=True):
        for name, colour in (("noise", GREY), ("signal", COLOURS[0])):
            axes.fill_between(
                table["evidence"], table[name], color=colour, alpha=0.4, lw=0, label=name
            )
        own = criteria.loc[criteria["curve"] == curve, "criterion"]
        axes.vlines(
            own, 0, 1, COLOURS[1], lw=1, transform=axes.get_xaxis_transform(), label="criteria"
        )
        axes.set(title=str(curve), xlabel="Evidence (units of noise)", ylabel="Density")
        axes.set_ylim(bottom=0, auto=True)
    all_axes[0].legend()
    return marked(figure, fit.converged)


@styled
def shares(fit: Results) -> Figure:
    """Each category's observed and predicted share of its tree, over all participants."""
    table = require_table(fit, "predicted_shares", "shares", "a model of counts")
    figure, (left, right) = panels(2, 2, height=3.6)
    reach = np.abs([table["low"], table["high"]] - table["predicted"].to_numpy())
    left.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    left.plot(table["predicted"], table["observed"], "o", color=COLOURS[0], ms=4)
    left.set(xlabel="Predicted share", ylabel="Observed share")
    right.axhline(0, color=GREY, lw=0.8)
    misses = table["observed"] - table["predicted"]
    right.errorbar(table["predicted"], misses, reach[::-1], fmt="o", color=COLOURS[0], ms=4, lw=0.8)
    right.set(xlabel="Predicted share", ylabel="Observed minus predicted")
    worst = table.loc[misses.abs().idxmax()]
    right.set_title(
        fill(f"Largest miss: {worst['category']} in {worst['tree']}, {worst['cell']}", 60)
    )
    return marked(figure, fit.converged)


@styled
def recovery(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Differences in G² between the first two models, in data simulated from each model."""
    if not (isinstance(tables, Mapping) and {"recovery", "goodness"} <= tables.keys()):
        raise InputError(
            f"plots.recovery takes the result of hsdt.recover, not this {type(tables).__name__}."
        )
    fits, observed = tables["recovery"], tables["goodness"]
    first, second = fits["fitted"].unique()[:2]
    people = fits["participant"].unique()[:6]
    figure, all_axes = panels(len(people), 2, height=3)
    for axes, person in zip(all_axes, people, strict=True):
        g2 = fits[fits["participant"] == person].pivot(
            index=["generating", "set"], columns="fitted", values="g2"
        )
        difference = g2[first] - g2[second]
        edges = np.histogram_bin_edges(difference, 40).tolist()
        for name, colour in zip((first, second), COLOURS, strict=False):
            axes.hist(
                difference[name], edges, color=colour, alpha=0.55, label=f"simulated from {name}"
            )
        real = observed[observed["participant"] == person].set_index("fitted")["g2"]
        axes.axvline(real[first] - real[second], color="black", label="the real data")
        axes.set(title=person, xlabel=f"G² of {first} minus G² of {second}", ylabel="Data sets")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _raw(rates: pd.Series) -> np.ndarray:
    return rates.to_numpy()


def _z(rates: pd.Series) -> np.ndarray:
    return ndtri(rates.where((rates > 0) & (rates < 1)).to_numpy())


def _points(
    axes: Axes, curves: Mapping[object, pd.DataFrame], z: bool, colours: Mapping[object, str]
) -> None:
    scale = _z if z else _raw
    seen = [0.0]
    for at, (curve, table) in enumerate(curves.items()):
        x, y = scale(table["false_alarm_rate"]), scale(table["hit_rate"])
        marker, colour = _MARKERS[at % len(_MARKERS)], colours.get(curve, "black")
        axes.plot(x, y, marker, color=colour, ms=5, label=f"observed {curve}")
        seen += [*x, *y]
    limits = (np.nanmin(seen) - 0.5, np.nanmax(seen) + 0.5) if z else (0, 1)
    axes.plot(limits, limits, color=GREY, lw=0.8)
    axes.set(xlim=limits, ylim=limits, aspect="equal", title="zROC" if z else "ROC")
    axes.set(
        xlabel="z of false-alarm rate" if z else "False-alarm rate",
        ylabel="z of hit rate" if z else "Hit rate",
    )
