"""The responses of choice data, in the order of a model's accumulators or boundaries."""

import re
from collections.abc import Sequence

import pandas as pd

from hsdt.data.detection import parse_detection_flag
from hsdt.data.labels import LabelError, normalize_label
from hsdt.data.values import as_labels
from hsdt.errors import InputError, format_option, listing

MOST_RESPONSES = 8
BY_ACCURACY = ("error", "correct")  # the responses of data that record only which they were

_MISSING_RESPONSE = re.compile(r"-?9+|-1|time_?out|miss(ed|ing)?|no_?resp(onse)?|too_?slow")
_RARE_RATIO = 0.2  # of a response's count to the mean count
_MISSING_HINT = "If it is a typing error or marks a missing response, empty those cells."


def order_responses(trials: pd.DataFrame, scale: Sequence[str], two_boundaries: bool) -> list[str]:
    """`scale` if it is stated; otherwise the responses that occur, with the upper one last."""
    counts = trials["response"].value_counts()
    used = sorted(counts.index, key=str.casefold)
    max_count = 2 if two_boundaries else MOST_RESPONSES
    if len(scale) > max_count:
        raise InputError(
            f"This model takes {max_count} responses: {format_option('scale', scale)}."
        )
    if scale:
        if unknown := [name for name in used if name.casefold() not in map(str.casefold, scale)]:
            fault = f"which {format_option('scale', scale)} does not list"
            raise LabelError("response", unknown[0], fault, f"{_MISSING_HINT} Otherwise add it.")
        return list(scale)
    if used == [BY_ACCURACY[1]]:
        return list(BY_ACCURACY)
    if len(used) < 2:
        raise InputError(
            f"The data need two responses, and column 'response' holds {listing(used) or 'none'}. "
            f"If nobody gave the other one, list both with {format_option('scale')}."
        )
    if len(used) > max_count:
        fault = f"but this model takes {max_count} responses, and there are {listing(used)}"
        hint = f"{_MISSING_HINT} Otherwise fit rdm." if two_boundaries else _MISSING_HINT
        raise LabelError("response", counts.index[-1], fault, hint)
    if len(used) > 2:
        _check_responses(trials, counts)
        return used
    upper = [n for n in used if parse_detection_flag(n) or n.casefold() in ("upper", "correct")]
    if two_boundaries and len(upper) != 1:
        raise InputError(
            f"Either of {listing(used)} may be the upper boundary. Code it as 1, or put the lower "
            f"first, as in {format_option('scale', used)}."
        )
    return sorted(used, key=lambda name: name in upper)


def _check_responses(trials: pd.DataFrame, counts: pd.Series) -> None:
    """Raise for a response that may be a typing error or a code, not an accumulator."""
    stimuli = as_labels(trials["stimulus"]).cat.categories if "stimulus" in trials else []
    answers = {label.casefold() for label in stimuli}
    time_sds = trials["rt"].groupby(trials["response"], observed=True).std()
    for label in counts.index[::-1].astype(str):
        is_suspect = (
            bool(answers & set(counts.index.astype(str).str.casefold()))
            or bool(_MISSING_RESPONSE.fullmatch(normalize_label(label)))
            or counts[label] < _RARE_RATIO * counts.mean()
            or time_sds[label] < 0.05 * time_sds.max()  # as when a timeout's time is the deadline
        )
        if is_suspect and label.casefold() not in answers:
            raise LabelError(
                "response",
                label,
                f"which does not fit the other responses ({listing(counts.index.drop(label))})",
                f"{_MISSING_HINT} If it is a response, pass "
                f"{format_option('scale', sorted(counts.index))}.",
            )
