"""The six D-scores of Greenwald, Nosek and Banaji (2003)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from hsdt.arrays import Floats

SCORES = ("d1", "d2", "d3", "d4", "d5", "d6")
SLOWEST, FASTEST = 10.0, 0.4  # seconds
_PENALTY = 0.6  # seconds
# Large samples need few splits: the Monte Carlo error depends on participants times splits.
_SPLIT_TRIAL_BUDGET, _MAX_SPLITS = 1_000_000, 100


def d_scores(trials: pd.DataFrame) -> pd.DataFrame:
    """By participant, from combined-block trials with a time; NaN where a block is lacking."""
    participants = trials["participant"].cat.categories
    cells, cell_count = _index_cells(trials)
    moments = _sum_moments(cells, cell_count, trials["rt"].to_numpy(), _is_correct(trials))
    return pd.DataFrame(_compute_scores(moments, len(participants)), participants, SCORES)


def split_half_reliability(trials: pd.DataFrame, seed: int = 1) -> pd.DataFrame:
    """Each score's reliability and its 95% interval, from random halves of every block.

    For half scores a and b it is 1 - var(a - b) / var(a + b), with both variances averaged over
    the splits. As the halves are exchangeable, that is the Spearman-Brown correction of their
    correlation.
    """
    rows = [(np.nan, np.nan, np.nan)] * len(SCORES)
    if len(trials):
        halves = _score_random_halves(trials, np.random.default_rng(seed))
        rows = [_estimate_reliability(*halves[..., index]) for index in range(len(SCORES))]
    table = pd.DataFrame(rows, pd.Index(SCORES, name="score"), ["reliability", "low", "high"])
    return table.reset_index()


def _score_random_halves(trials: pd.DataFrame, rng: np.random.Generator) -> Floats:
    """The axes are [half, split, participant, score]. The order of the rows has no effect."""
    cells, cell_count = _index_cells(trials)
    times, is_correct = trials["rt"].to_numpy(), _is_correct(trials)
    order = np.argsort(2 * cells + is_correct + times / (1 + times))
    cells, times, is_correct = cells[order], times[order], is_correct[order]
    split_count = int(np.clip(_SPLIT_TRIAL_BUDGET // len(trials), 1, _MAX_SPLITS))
    # Shuffle within each cell, and deal the shuffled trials to the halves in turn.
    shuffled = np.argsort(cells + rng.random((split_count, len(cells)))).ravel()
    half = np.tile(np.arange(len(cells)) % 2, split_count)
    part = half * split_count + np.repeat(np.arange(split_count), len(cells))
    moments = _sum_moments(
        part * cell_count + cells[shuffled],
        2 * split_count * cell_count,
        times[shuffled],
        is_correct[shuffled],
    )
    participant_count = len(trials["participant"].cat.categories)
    scores = _compute_scores(moments, 2 * split_count * participant_count)
    return scores.reshape(2, split_count, participant_count, len(SCORES))


def _estimate_reliability(first: Floats, second: Floats) -> tuple[float, float, float]:
    """From half scores [split, participant]. The interval is the delta method's, on a log scale."""
    is_scored = np.isfinite(first + second).any(axis=0)
    count = int(is_scored.sum())
    if count < 3:
        return np.nan, np.nan, np.nan
    sums, differences = (first + second)[:, is_scored], (first - second)[:, is_scored]
    error = np.nanmean(differences**2, axis=0)
    total = np.nanmean((sums - np.nanmean(sums)) ** 2, axis=0) * count / (count - 1)
    if not (error.any() and total.any()):
        return np.nan, np.nan, np.nan
    standard_error = np.std(error / error.mean() - total / total.mean(), ddof=1) / np.sqrt(count)
    factor = np.exp(stdtrit(count - 1, 0.975) * standard_error)
    ratio = float(error.mean() / total.mean())
    return 1 - ratio, 1 - ratio * factor, 1 - ratio / factor


def _index_cells(trials: pd.DataFrame) -> tuple[NDArray[np.int64], int]:
    """Each trial's index in [participant, phase, pairing], and the number of such cells."""
    participants = trials["participant"].cat
    phase_values = trials["phase"] if "phase" in trials else np.zeros(len(trials))
    phase, phases = pd.factorize(phase_values, sort=True)
    cells = participants.codes.to_numpy(np.int64) * len(phases) + phase
    cells = 2 * cells + (trials["block"] == "incompatible").to_numpy()
    return cells, 2 * len(participants.categories) * len(phases)


def _is_correct(trials: pd.DataFrame) -> NDArray[np.bool_]:
    has_accuracy = "correct" in trials
    return np.asarray(trials["correct"] == 1) if has_accuracy else np.ones(len(trials), bool)


def _sum_moments(
    cells: NDArray[np.int64], cell_count: int, times: Floats, is_correct: NDArray[np.bool_]
) -> Floats:
    """The count, sum and sum of squares of times: [moment, cell, is correct, is slow enough]."""
    group, is_kept = 4 * cells + 2 * is_correct + (times >= FASTEST), times <= SLOWEST
    times = np.where(is_kept, times, 0)
    sums = [np.bincount(group, power, 4 * cell_count) for power in (is_kept, times, times**2)]
    return np.array(sums, float).reshape(3, cell_count, 2, 2)


def _compute_scores(moments: Floats, participant_count: int) -> Floats:
    """The axes are [participant, score]."""
    scores = {}
    for names, used in {
        ("d1", "d3", "d4"): moments.sum(3),
        ("d2", "d5", "d6"): moments[..., 1],
    }.items():
        wrong, right = used[..., 0], used[..., 1]
        mean, sd = _mean_and_sd(right)
        replaced = [
            np.where(wrong[0] > 0, wrong[0] * time ** np.arange(3)[:, None], 0)
            for time in (mean + 2 * sd, mean + _PENALTY)
        ]
        for name, errors in zip(names, [wrong, *replaced], strict=True):
            blocks = (right + errors).reshape(3, -1, 2)
            means, pooled = _mean_and_sd(blocks)[0], _mean_and_sd(blocks.sum(axis=2))[1]
            ratios = (means[:, 1] - means[:, 0]) / np.where(pooled > 1e-6, pooled, np.nan)
            scores[name] = ratios.reshape(participant_count, -1).mean(axis=1)
    return np.column_stack([scores[name] for name in SCORES])


def _mean_and_sd(moments: Floats) -> tuple[Floats, Floats]:
    count, total, squares = moments
    mean = total / np.where(count > 0, count, np.nan)
    about_mean = np.maximum(squares - mean * total, 0)
    return mean, np.sqrt(about_mean / np.where(count > 1, count - 1, np.nan))
