"""Finding blocks of rows that were pasted twice."""

import numpy as np
import pandas as pd

from hsdt.data.table import row_hashes
from hsdt.errors import InputError

# Consecutive rows that must recur, as powers of 2. Rows without times are often equal by chance.
_TIMED_WINDOW, _UNTIMED_WINDOW = 16, 32
# Sorted rows and error-free runs recur legitimately, but have few distinct pairs of adjacent rows.
_MIN_DISTINCT_PAIRS = 10
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def check_repeated_blocks(table: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    """Refuse rows of `table` that recur. Note timed `trials` that recur in rows which differ."""
    is_timed = "rt" in trials
    timed_repeat = _describe_repeat(trials, _TIMED_WINDOW) if is_timed else ""
    if is_timed and not timed_repeat:
        return []
    if repeat := _describe_repeat(table, _TIMED_WINDOW if is_timed else _UNTIMED_WINDOW):
        raise InputError(
            f"{repeat}, so they are there more than once. Remove the duplicates, or add the "
            "column that tells them apart."
        )
    note = f"{timed_repeat} in times and responses. They were kept, as another column differs."
    return [note] if is_timed else []


def _describe_repeat(table: pd.DataFrame, window: int) -> str:
    """The first run of varied rows that recurs in the same order; empty if there is none."""
    if len(table) < 2 * window:
        return ""
    hashes = row_hashes(table).to_numpy()
    window_hashes = _hash_windows(hashes, window)
    if np.diff(np.sort(window_hashes)).all():
        return ""
    _, first_indices, inverse = np.unique(window_hashes, return_index=True, return_inverse=True)
    lags = np.arange(len(window_hashes)) - first_indices[inverse]
    starts = np.flatnonzero(np.diff(lags, prepend=0))
    stops = np.append(starts[1:], len(lags)) + window - 1
    pair_hashes = _hash_windows(hashes, 2)
    change_counts = np.cumsum(np.diff(hashes, prepend=hashes[0]) != 0)  # bounds the distinct pairs
    is_candidate = (lags[starts] >= window) & (
        change_counts[stops - 1] - change_counts[starts] >= _MIN_DISTINCT_PAIRS // 2
    )
    for start, stop in zip(starts[is_candidate], stops[is_candidate], strict=True):
        if len(np.unique(pair_hashes[start : stop - 1])) >= _MIN_DISTINCT_PAIRS:
            unit, lines = table.index.name or "row", table.index
            return (
                f"The {stop - start:,} rows from {unit} {lines[start]} repeat those from {unit} "
                f"{lines[start - lags[start]]}"
            )
    return ""


def _hash_windows(hashes: np.ndarray, window: int) -> np.ndarray:
    """A hash of every `window` consecutive values, by doubling the width."""
    width = 1
    while width < window:
        left = hashes[:-width]
        hashes = (left ^ (left >> np.uint64(31))) * _HASH_MULTIPLIER + hashes[width:]
        width *= 2
    return hashes
