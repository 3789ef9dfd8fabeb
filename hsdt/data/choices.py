"""Choices with their times, and how each trial ended."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from hsdt.data.counts import EVERYONE
from hsdt.data.exclusions import Dataset
from hsdt.data.labels import LabelError, load_and_resolve, read_responses
from hsdt.data.participants import read_participant
from hsdt.data.responses import BY_ACCURACY, MOST_RESPONSES, order_responses
from hsdt.data.sources import Inputs, gather
from hsdt.data.table import column
from hsdt.data.times import in_seconds, read_times, refuse_repeated_rows
from hsdt.data.values import among, as_labels, refuse, to_flags, to_numbers
from hsdt.errors import InputError, format_option, listing
from hsdt.options import Options

ROLES = (
    "participant",
    "rt",
    "rt_ms",
    "response",
    "stimulus",
    "correct",
    "deadline",
    "item",
    "topic",
)
LONGEST_MEDIAN = 20.0  # seconds

# In the order of the Stan programs. `rt` is the time of the response, the deadline, the end of the
# bin, or the time of the correction.
ENDINGS = RESPONSE, TIMEOUT, BINNED, CORRECTED = "response", "timeout", "bin", "correction"


class ChoiceLayout(Options):
    """How to read choices and times."""

    deadline: float = Field(0, ge=0, description="in seconds, for all trials; 0 for none")
    window: tuple[float, ...] = Field(
        (), description="the fastest and slowest times that are, or were, kept, in seconds"
    )
    corrections: bool = Field(False, description="an error's time runs to its correction")

    @field_validator("window")
    @classmethod
    def _rising(cls, window: tuple[float, ...]) -> tuple[float, ...]:
        if window and not (len(window) == 2 and 0 <= window[0] < window[1] <= 100):
            raise ValueError(f"give two rising times in seconds, such as 0.2 and 2.5, not {window}")
        return window


def read_choices(
    inputs: Inputs,
    layout: ChoiceLayout,
    scale: Sequence[str],
    wanted: Sequence[str],
    two_boundaries: bool,
) -> Dataset:
    """`response` is a categorical in the scale's order, and is missing for a timeout."""
    if len({name.casefold() for name in scale}) < len(scale) or len(scale) == 1:
        raise InputError(f"{format_option('scale', scale)} must list each response once.")
    return load_and_resolve(
        lambda tidy: gather(inputs, ROLES, tidy, wanted, required=("rt", "response")),
        lambda table: _tidy(table, layout, scale),
        lambda dataset: _resolve_responses(
            _with_endings(dataset, layout), scale, two_boundaries, layout.corrections
        ),
    )


def _resolve_responses(
    dataset: Dataset, scale: Sequence[str], two_boundaries: bool, has_corrections: bool
) -> Dataset:
    dataset.require_participants(1)
    trials = dataset.trials.assign(response=as_labels(dataset.trials["response"], True, missing=()))
    responses = order_responses(trials, scale, two_boundaries)
    trials["response"] = among(trials["response"], responses)
    if "stimulus" in trials:
        trials["stimulus"] = _stimuli(trials["stimulus"], responses, strict=not two_boundaries)
    elif "correct" in trials and len(responses) == 2:
        trials["stimulus"] = _stimuli_from_accuracy(trials)
    if has_corrections:
        if "stimulus" not in trials:
            raise InputError(
                f"{format_option('corrections', True)} needs the correct response. Say which "
                f"column holds it with {format_option('columns', {'stimulus': 'NAME'})}."
            )
        trials["ending"] = trials["ending"].mask(is_error(trials), CORRECTED)
    if two_boundaries:
        note = f"Response {responses[1]} is the upper boundary, and {responses[0]} the lower."
    else:
        note = f"The responses are {listing(responses)}."
    trials = trials.drop(columns="correct", errors="ignore")
    dataset = replace(dataset, trials=trials, notes=[*dataset.notes, note])
    return dataset.without_empty(list(trials.filter(["stimulus"])))


def has_answers(trials: pd.DataFrame) -> bool:
    """Whether the trials name their correct response."""
    responses = trials["response"].cat.categories
    return "stimulus" in trials and bool(trials["stimulus"].isin(responses).all())


def is_error(trials: pd.DataFrame) -> pd.Series:
    answer = among(trials["stimulus"], list(trials["response"].cat.categories))
    return trials["response"].notna() & (trials["response"].cat.codes != answer.cat.codes)


def by_accuracy(trials: pd.DataFrame, corrections: bool) -> dict[str, pd.Categorical]:
    """The columns of a race between the correct and the wrong response."""
    if "correct" not in trials or trials["correct"].all():
        raise InputError(
            "These data hold no errors to model. Say which column marks them with "
            f"{format_option('columns', {'correct': 'NAME'})} or "
            f"{format_option('columns', {'error': 'NAME'})}."
        )
    correct = trials["correct"].to_numpy(int)
    endings = np.where(correct | (not corrections), RESPONSE, CORRECTED)
    return {
        "response": pd.Categorical.from_codes(correct, BY_ACCURACY, ordered=True),
        "stimulus": pd.Categorical.from_codes(1 + 0 * correct, BY_ACCURACY, ordered=True),
        "ending": pd.Categorical(endings, ENDINGS),
    }


def _tidy(
    table: pd.DataFrame, layout: ChoiceLayout, scale: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    everyone = as_labels(pd.Series(EVERYONE, table.index))
    participant = read_participant(table) if "participant" in table else everyone
    times, notes = read_times(table, participant)
    trials = pd.DataFrame({"participant": participant, "rt": times})
    if "correct" in table and "response" not in table:
        correct = to_flags(column(table, "correct"))
        trials["response"] = correct.map(dict(enumerate(BY_ACCURACY)))
        trials["stimulus"] = BY_ACCURACY[1]
    else:
        trials["response"] = read_responses(table, scale)
        if "stimulus" in table:
            trials["stimulus"] = as_labels(column(table, "stimulus"))
        elif "correct" in table:
            trials["correct"] = to_flags(column(table, "correct"))
    if "deadline" in table and layout.deadline:
        raise InputError(
            f"There is a column 'deadline'. Rename it, or leave out "
            f"{format_option('deadline', layout.deadline)}."
        )
    if "deadline" in table or layout.deadline:
        written = column(table, "deadline") if "deadline" in table else None
        deadline = to_numbers(
            pd.Series(layout.deadline, table.index) if written is None else written
        )
        deadline = deadline.rename("deadline")
        refuse(deadline, deadline <= 0, "but a deadline is positive", "Leave it empty for none.")
        trials["deadline"] = in_seconds(deadline)
    refuse_repeated_rows(trials)
    return trials, notes


def _with_endings(dataset: Dataset, layout: ChoiceLayout) -> Dataset:
    trials, notes = dataset.trials, []
    deadline = trials.get("deadline", pd.Series(np.nan, trials.index))
    untimed = ~(trials["rt"] > 0)
    timeout = deadline.notna() & (untimed | (trials["rt"] >= deadline))
    if late := int((timeout & ~untimed).sum()):
        notes.append(f"{late:,} times at or past the deadline count as timeouts.")
    if timeout.mean() > 0.9:
        raise InputError(
            f"Over 90% of trials miss the deadline of {deadline.median():g} s; check its value "
            "and unit."
        )
    if ((untimed | trials["response"].isna()) & ~timeout).any():
        notes.append("If the trials with no time or response are timeouts, give the deadline.")
    trials = trials.assign(
        rt=trials["rt"].mask(timeout, deadline),
        response=as_labels(trials["response"], missing=()).mask(timeout),
        ending=pd.Categorical.from_codes(timeout.astype(int), ENDINGS),
    )
    dataset = replace(dataset, trials=trials, notes=dataset.notes + notes)
    dataset = dataset.without_trials(untimed & ~timeout, "no time")
    unanswered = dataset.trials["response"].isna() & (dataset.trials["ending"] == RESPONSE)
    dataset = dataset.without_trials(unanswered, "no response")
    if (median := dataset.trials["rt"].median()) > LONGEST_MEDIAN:
        raise InputError(
            f"Column 'rt' has a median of {median:g} s, and the limit is {LONGEST_MEDIAN:g} s. "
            "Check the times' unit."
        )
    if not layout.window:
        return dataset
    fastest, slowest = layout.window
    if (deadline < slowest).any() and not (deadline < slowest).all():
        raise InputError(
            f"{format_option('window', layout.window)} must end before every deadline, or after "
            "every one."
        )
    if not (deadline < slowest).any():  # then timeouts are among the times that are too slow
        kept = dataset.without_trials(dataset.trials["ending"] == TIMEOUT, "timeout")
        dataset = replace(kept, trials=kept.trials.drop(columns="deadline", errors="ignore"))
    return within_window(dataset, fastest, slowest)


def within_window(dataset: Dataset, fastest: float, slowest: float) -> Dataset:
    dataset = dataset.without_trials(dataset.trials["rt"] < fastest, f"under {fastest * 1e3:g} ms")
    return dataset.without_trials(dataset.trials["rt"] > slowest, f"over {slowest * 1e3:g} ms")


def _stimuli(written: pd.Series, responses: Sequence[str], strict: bool) -> pd.Series:
    """The correct responses; or, where that is allowed, labels that are no responses."""
    labels = as_labels(written, merge_case=True)
    stimuli = among(labels, responses)
    unknown = labels.notna() & stimuli.isna()
    if not strict and unknown.any() and labels.nunique() <= MOST_RESPONSES:
        return labels
    if unknown.any():
        raise LabelError(
            "stimulus",
            labels[unknown].iloc[0],
            f"which is none of the responses ({listing(responses)})",
            "It should hold the correct response; recode it, or give the column another name.",
        )
    return stimuli


def _stimuli_from_accuracy(trials: pd.DataFrame) -> pd.Categorical:
    if (trials["ending"] == TIMEOUT).any():
        raise InputError(
            "Column 'correct' does not say what a timeout's correct response was. Say which "
            f"column does with {format_option('columns', {'stimulus': 'NAME'})}."
        )
    given = trials["response"].cat
    codes = (given.codes == trials["correct"]).astype(int).where(trials["correct"].notna(), -1)
    return pd.Categorical.from_codes(codes, given.categories, ordered=True)
