"""Yes/no responses and ratings to signal and noise, long or wide."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt.data.counts import load_counts, participants_and_counts
from hsdt.data.exclusions import Dataset
from hsdt.data.labels import (
    LabelError,
    load_and_resolve,
    normalize_label,
    normalize_labels,
    read_responses,
)
from hsdt.data.raw_table import column_key
from hsdt.data.scales import MOST_RATINGS, check_direction, infer_scale
from hsdt.data.sources import Inputs, Tidy
from hsdt.data.table import column
from hsdt.data.values import as_labels, map_labels, parse_flag, refuse
from hsdt.data.wide import lengthen, template_meanings
from hsdt.errors import InputError, format_option, listing
from hsdt.options import Options, Texts

ROLES = ("participant", "signal", "response", "count", "item", "tree", "category", "topic")

_BINARY_SCALE = ("0", "1")
_DETECTION_WORDS = {
    **dict.fromkeys(["signal", "old", "target", "present"], 1.0),
    **dict.fromkeys(["noise", "new", "lure", "absent"], 0.0),
}
_RARE_LABEL_RATIO = 0.2  # of the trials of the commonest signal label
_TREE_WORDS = {"congruent": "1", "inclusion": "1", "incongruent": "0", "exclusion": "0"}
_OUTCOME_COLUMNS = {
    ("1", "yes"): ("hits", "hit"),
    ("1", "no"): ("misses", "miss"),
    ("0", "yes"): ("false_alarms", "false_alarm", "fa"),
    ("0", "no"): ("correct_rejections", "correct_rejection", "cr"),
}


class DetectionLayout(Options):
    """How to read detection data whose columns do not say so themselves."""

    wide: str | None = Field(None, description="a template for the names of the count columns")
    noise: Texts = Field((), description="the values of signal that mean noise")
    scale: tuple[str, ...] = Field((), description="the responses, from surest no to surest yes")


def parse_detection_flag(label: str) -> float | None:
    """1.0 for a label that means signal or yes, 0.0 for noise or no, otherwise None."""
    return _DETECTION_WORDS.get(label.casefold(), parse_flag(label))


def read_detection(inputs: Inputs, layout: DetectionLayout, wanted: Sequence[str]) -> Dataset:
    """`tree` is noise or signal, and `category` an ordered response."""
    if min(len(set(map(normalize_label, layout.scale))), MOST_RATINGS) < len(layout.scale):
        raise InputError(
            f"{format_option('scale', layout.scale)} must list each response once, and at most "
            f"{MOST_RATINGS}."
        )
    headers = [*ROLES, *(name for names in _OUTCOME_COLUMNS.values() for name in names)]

    def load(tidy: Tidy) -> Dataset:
        reshape = partial(_long, layout=layout)
        return load_counts(inputs, ROLES, tidy, wanted, reshape, headers, ("signal", "response"))

    def resolve(dataset: Dataset) -> Dataset:
        return _resolve_responses(_resolve_trees(dataset, layout.noise), layout.scale)

    return load_and_resolve(load, partial(_tidy, layout=layout), resolve)


def _long(table: pd.DataFrame, layout: DetectionLayout) -> pd.DataFrame:
    if layout.wide:
        known = {"response": layout.scale if layout.scale != _BINARY_SCALE else ()}
        return lengthen(table, template_meanings(layout.wide, list(table), known))
    if {"tree", "category"} <= set(table) and "signal" not in table:
        return _from_trees(table)
    outcomes = {
        name: {"signal": signal, "response": response}
        for (signal, response), names in _OUTCOME_COLUMNS.items()
        for name in names
        if name in table
    }
    return lengthen(table, outcomes) if len(outcomes) == 4 and "response" not in table else table


def _from_trees(table: pd.DataFrame) -> pd.DataFrame:
    """Process dissociation's layout, in which a congruent trial is one whose answer is yes."""
    tree, category = (
        column(table, name).astype(str).map(column_key) for name in ("tree", "category")
    )
    signal = tree.replace(_TREE_WORDS)
    is_signal = signal.map(parse_detection_flag) == 1
    response = category.mask(
        category.isin(["correct", "error"]),
        ((category == "correct") == is_signal).map({True: "yes", False: "no"}),
    )
    return table.assign(signal=signal, response=response).drop(columns=["tree", "category"])


def _tidy(table: pd.DataFrame, layout: DetectionLayout) -> tuple[pd.DataFrame, list[str]]:
    """`tree` and `category` hold normalized labels, whose meaning all the files decide."""
    rows = participants_and_counts(table)
    values = column(table, "signal")
    rows["tree"] = normalize_labels(as_labels(values))
    refuse(values, rows["tree"].isna(), "so the trial is neither signal nor noise", "Fill it in.")
    rows["category"] = normalize_labels(read_responses(table, layout.scale))
    return rows, []


def _resolve_trees(dataset: Dataset, noise: Sequence[str]) -> Dataset:
    labels = dataset.trials["tree"].astype("category")
    counts = dataset.trials["count"].groupby(labels, observed=True).sum()
    noise_labels = [normalize_label(label) for label in noise]
    notes = []
    if noise:
        _check_noise_labels(counts, noise_labels)
        signal_labels = counts.index.difference(noise_labels)
        notes.append(f"Noise is {listing(noise_labels)}, and signal is {listing(signal_labels)}.")
    elif unknown := [label for label in counts.index if parse_detection_flag(label) is None]:
        hint = f"Write 1 for signal and 0 for noise, or name noise with {format_option('noise')}."
        raise LabelError("signal", unknown[0], "which is neither 1 nor 0", hint)
    else:
        noise_labels = [label for label in counts.index if parse_detection_flag(label) == 0]
    tree = pd.Categorical.from_codes(~labels.isin(noise_labels) * 1, ["noise", "signal"])
    return replace(dataset, trials=dataset.trials.assign(tree=tree), notes=dataset.notes + notes)


def _check_noise_labels(counts: pd.Series, noise_labels: list[str]) -> None:
    """Every other label becomes signal, so none may look like a misspelling of noise."""
    if unknown := [label for label in noise_labels if label not in counts.index]:
        raise InputError(
            f"{format_option('noise')} names {listing(unknown)}, but column 'signal' holds "
            f"{listing(counts.index)}."
        )
    signal_counts = counts.drop(noise_labels)
    for label, count in signal_counts.items():
        is_plural = label.removesuffix("s") in [n.removesuffix("s") for n in noise_labels]
        is_misspelled = bool(get_close_matches(label, noise_labels, cutoff=0.7))
        is_similar = is_misspelled or parse_detection_flag(label) == 0
        is_rare = count < _RARE_LABEL_RATIO * signal_counts.max()
        if len(signal_counts) > 1 and (is_plural or (is_similar and is_rare)):
            raise LabelError(
                "signal",
                label,
                f"which would be signal but resembles the noise label {listing(noise_labels)}",
                f"If it is noise, pass {format_option('noise', [*noise_labels, label])}; if it is "
                "signal, rename it.",
            )


def _resolve_responses(dataset: Dataset, stated_scale: Sequence[str]) -> Dataset:
    dataset = dataset.without_trials(dataset.trials["category"].isna(), "no response")
    dataset.require_participants(1)
    trials = dataset.trials
    labels = trials["category"].astype("category").cat.remove_unused_categories()
    ratings = _map_responses(list(labels.cat.categories), stated_scale)
    if len(set(ratings.values())) < 2:
        raise InputError(f"Every response is the same ({listing(ratings)}); check the column.")
    scale, notes = list(stated_scale), []
    if not scale:
        counts = trials["count"].groupby([labels, trials["tree"]], observed=False).sum().unstack()
        counts = counts.groupby(np.array([int(ratings[label]) for label in counts.index])).sum()
        numeric_scale = infer_scale(counts)
        if set(ratings) == set(ratings.values()):  # words such as yes and no state the direction
            check_direction(counts, numeric_scale)
        scale = list(map(str, numeric_scale))
        if len(scale) > 2:
            notes.append(
                f"Responses were read as ratings from {scale[0]} to {scale[-1]}, of which "
                f"{scale[(len(scale) + 1) // 2]} and above mean yes."
            )
    codes = map_labels(labels, lambda text: text.map(ratings).map(scale.index))
    category = pd.Categorical.from_codes(codes, scale, ordered=True)
    return replace(dataset, trials=trials.assign(category=category), notes=dataset.notes + notes)


def _map_responses(labels: list[str], scale: Sequence[str]) -> dict[str, str]:
    """Each label's name on the stated `scale`, or without one its number."""
    numbers = [label for label in labels if label.removeprefix("-").isdecimal()]
    ratings = {normalize_label(name): name for name in scale or numbers}
    if set(ratings) <= set(_BINARY_SCALE) and tuple(scale) in ((), _BINARY_SCALE):
        flags = {label: parse_detection_flag(label) for label in labels}
        ratings |= {label: f"{flag:.0f}" for label, flag in flags.items() if flag is not None}
    if unknown := [label for label in labels if label not in ratings]:
        raise LabelError(
            "response",
            unknown[0],
            "which is not on the response scale",
            "Empty those cells if it marks a missing response. Otherwise list the responses from "
            f"surest no to surest yes, as in {format_option('scale', ['new', 'old'])}.",
        )
    return {label: ratings[label] for label in labels}
