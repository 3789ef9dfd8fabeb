"""The scale of numeric detection responses, where the data show only one reading of it."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from hsdt.data.labels import LabelError
from hsdt.errors import format_option, listing

MOST_RATINGS = 30
_RARE_PROPORTION = 0.1  # of all responses
_MIN_NEIGHBOR_RATIO = 0.05  # an end's count over its neighbor's, below which it may be a typo
_DECISIVE_LOG_ODDS = 5.0
_REVERSED_AUC = 0.45
_REVERSED_Z = 3.0


def infer_scale(counts: pd.DataFrame) -> list[int]:
    """The ratings from surest no to surest yes.

    `counts` has the trials of `noise` and `signal`, indexed by two or more ascending ratings.
    """
    ratings = counts.index.tolist()
    lowest, highest = ratings[0], ratings[-1]
    ends = [(lowest, ratings[1]), (highest, ratings[-2])] if len(ratings) > 2 else []
    for end, neighbor in ends:
        if _is_outlying(counts, end, neighbor):
            raise LabelError(
                "response",
                end,
                f"which does not fit the other responses ({listing(counts.index.drop(end))})",
                "If it is a typing error or marks a missing response, empty those cells. If it "
                f"is a rating, list them all with {format_option('scale')}.",
            )
    if len(ratings) == 2 and ratings not in ([0, 1], [-1, 1]):
        fault = f"and the only other response is {highest}, so either may mean yes"
        raise LabelError("response", lowest, fault, f"Put the no first: {_format_scales(ratings)}.")
    if highest - lowest >= MOST_RATINGS:
        fault = f"so it runs from {lowest} to {highest}, and the limit is {MOST_RATINGS} ratings"
        raise LabelError("response", highest, fault, "Bin them, and leave missing responses empty.")
    if lowest not in (0, 1, -highest):
        raise LabelError(
            "response",
            lowest,
            f"and runs from there to {highest}, so an end of the scale may be unused",
            f"List every rating of the scale, as in {format_option('scale', [1, 2, 3, 4, 5, 6])}.",
        )
    # A scale such as -3..3 often has no 0; other unused ratings keep their position.
    return [rating for rating in range(lowest, highest + 1) if rating != 0 or 0 in ratings]


def check_direction(counts: pd.DataFrame, scale: list[int]) -> None:
    """Raise if noise reliably gets the higher numbers, as it does when a scale is reversed."""
    noise_count, signal_count = counts["noise"].sum(), counts["signal"].sum()
    if not (noise_count and signal_count):
        return
    noise_below = counts["noise"].cumsum() - counts["noise"] / 2
    auc = (noise_below * counts["signal"]).sum() / noise_count / signal_count
    # The Mann-Whitney test's standard error, with its correction for ties.
    tie_correction = 1 - ((counts.sum(axis=1) / (noise_count + signal_count)) ** 3).sum()
    error = np.sqrt(tie_correction * (1 / noise_count + 1 / signal_count) / 12)
    if auc < min(_REVERSED_AUC, 0.5 - _REVERSED_Z * error):
        raise LabelError(
            "response",
            scale[-1],
            f"which would be the surest yes, but noise gets higher responses than signal (the ROC "
            f"area is {auc:.2f}). The scale is reversed, or performance is below chance",
            f"List the responses from no to yes: {_format_scales(scale[::-1])}.",
        )


def _format_scales(scale: list[int]) -> str:
    return f"{format_option('scale', scale)} or {format_option('scale', scale[::-1])}"


def _is_outlying(counts: pd.DataFrame, end: int, neighbor: int) -> bool:
    """Whether an end of the observed ratings may be a typo or a code for a missing response."""
    totals, gap = counts.sum(axis=1), abs(end - neighbor)
    if totals[end] == 0 or (end == 1 and end < neighbor):
        return False
    if gap > 2:
        return True
    log_odds = _compute_rating_log_odds(counts, end, neighbor)
    # A symmetric scale's ends vouch for each other, unless it may be 0/1 with -1 for missing.
    is_symmetric = -end in counts.index and abs(end) > 1
    is_usual_code = not is_symmetric and (end <= 0 or end == 9 or gap == 2 or len(counts) == 3)
    if is_usual_code and log_odds < -_DECISIVE_LOG_ODDS:
        return True
    is_rare = totals[end] < _MIN_NEIGHBOR_RATIO * totals[neighbor] or (
        is_usual_code and totals[end] < _RARE_PROPORTION * totals.sum()
    )
    return bool(is_rare and log_odds < _DECISIVE_LOG_ODDS)


def _compute_rating_log_odds(counts: pd.DataFrame, end: int, neighbor: int) -> float:
    """The log likelihood ratio of `end` being a rating rather than a code for no response.

    A rating at an end separates signal from noise at least as well as its neighbor does, whereas
    a missing response occurs on both at their base rates.
    """
    trees = ["signal", "noise"] if end > neighbor else ["noise", "signal"]
    favored, other = (counts[tree] for tree in trees)
    proportions = favored / (favored + other)
    base_rate = favored.sum() / (favored.sum() + other.sum())
    rating_rate = np.nanmax([proportions[end], proportions[neighbor], base_rate])

    def compute_log_likelihood(rate: float) -> float:
        return float(xlogy(favored[end], rate) + xlogy(other[end], 1 - rate))

    return compute_log_likelihood(rating_rate) - compute_log_likelihood(base_rate)
