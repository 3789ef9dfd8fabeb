"""Figures over a study's topics."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hsdt.report.style import COLOURS, GREY, panels, styled

MOST_DRAWN_TOPICS = 120
_ACROSS = 3


@styled
def forest(
    table: pd.DataFrame,
    topics: pd.DataFrame,
    axis_label: str,
    rope: float | None = None,
    means: pd.DataFrame | None = None,
) -> Figure:
    """`table` has `panel`, `topic`, `estimate`, `low` and `high`. Every topic gets a row."""
    topics = topics.head(MOST_DRAWN_TOPICS)
    states = zip(topics["topic"], topics["state"], strict=True)
    labels = [topic[:40] + ("" if state == "done" else f" ({state})") for topic, state in states]
    labels += ["Mean over topics"] * (means is not None and len(means) > 0)
    groups = list(table.groupby("panel", sort=False))
    figure, all_axes = panels(len(groups), _ACROSS, height=1.1 + 0.2 * len(labels), sharey=True)
    done = np.flatnonzero(topics["state"] == "done")
    for axes, (name, group) in zip(all_axes, groups, strict=True):
        if rope is not None:
            axes.axvspan(-rope, rope, color="#DDE1E5", lw=0)
            axes.axvline(0, color=GREY, lw=0.8)
        own = group.set_index("topic").reindex(topics["topic"]).iloc[done]
        _intervals(axes, done, own, COLOURS[0], "o")
        if means is not None:
            mean = means[means["panel"] == name]
            _intervals(axes, np.full(len(mean), len(topics)), mean, COLOURS[1], "D")
        axes.set(title=fill(str(name), 32), xlabel=axis_label, ylim=(len(labels) - 0.4, -0.6))
    all_axes[0].set_yticks(range(len(labels)), labels)
    return figure


@styled
def by_algorithm(means: pd.DataFrame) -> Figure:
    """Each score's mean absolute beta for each D-score."""
    figure, (axes,) = panels(1, 1, height=3.8)
    outcomes = pd.Index(means["outcome"].unique())
    for place, (score, own) in enumerate(means.groupby("panel", sort=False)):
        rows = outcomes.get_indexer(own["outcome"]) + 0.2 * (place - 1)
        _intervals(axes, rows, own, COLOURS[place], "Dos"[place], str(score))
    axes.set_yticks(range(len(outcomes)), outcomes.str.upper())
    axes.set(
        xlabel="Absolute β, mean over topics", xlim=(0, None), ylim=(len(outcomes) - 0.4, -0.6)
    )
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _intervals(
    axes: Axes, rows: np.ndarray, table: pd.DataFrame, colour: str, marker: str, label: str = ""
) -> None:
    axes.hlines(rows, table["low"], table["high"], colour, lw=1.8)
    axes.plot(table["estimate"], rows, marker, color=colour, ms=4.5, label=label)
