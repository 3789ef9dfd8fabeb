"""Response times in seconds, from columns in either unit."""

import pandas as pd

from hsdt.data.roles import require_roles
from hsdt.data.table import column
from hsdt.data.values import MISSING_CODES, refuse, to_numbers
from hsdt.errors import InputError, format_option

_MAX_MEDIAN_SECONDS = 30.0
# Between that and these medians, either unit is plausible. Milliseconds are mostly whole numbers.
_MIN_MEDIAN_WHOLE_MS, _MIN_MEDIAN_FRACTIONAL_MS = 60.0, 200.0


def read_times(table: pd.DataFrame, participant: pd.Series) -> tuple[pd.Series, list[str]]:
    """Seconds, NaN where a cell is empty or holds a missing-value code, and notes."""
    require_roles(table, ["rt"], ["rt", "rt_ms"])
    name = "rt_ms" if "rt_ms" in table.columns else "rt"
    values = column(table, name)
    times, notes = _mask_missing_codes(to_numbers(values))
    refuse(values, times < 0, "but a time cannot be negative", "Leave unknown times empty.")
    as_seconds, as_ms = (format_option("columns", {role: "NAME"}) for role in ("rt", "rt_ms"))
    hint = f"Say which holds the times with {as_seconds} (seconds) or {as_ms}."
    if times.isna().all():
        raise InputError(f"Column {name!r} holds no times. {hint}")
    if len(times) >= 20 and times.groupby(participant, observed=True).std().max() == 0:
        raise InputError(f"Column {name!r} never changes within a participant. {hint}")

    median, is_fractional = times.median(), times.notna() & (times != times.round())
    in_ms = bool(median > _MAX_MEDIAN_SECONDS)
    if name == "rt_ms" and not in_ms:
        raise InputError(
            f"Column 'rt_ms' has a median of {median:g}, which looks like seconds. "
            f"If so, name the column rt, or pass {as_seconds}."
        )
    if name == "rt" and in_ms:
        is_whole = is_fractional.mean() < 0.5
        if median < (_MIN_MEDIAN_WHOLE_MS if is_whole else _MIN_MEDIAN_FRACTIONAL_MS):
            raise InputError(
                f"Column 'rt' has a median of {median:g}, which is very slow for seconds and very "
                f"fast for milliseconds. For milliseconds, pass {as_ms}. Times in seconds must "
                f"have a median under {_MAX_MEDIAN_SECONDS:g}."
            )
        notes.append("Column rt was read as milliseconds, as its median is too large for seconds.")
    # Someone who holds a key down has tiny times too, but they are whole milliseconds.
    other_unit = (times < 10) & is_fractional if in_ms else times > 5 * _MAX_MEDIAN_SECONDS
    if other_unit.any():
        proportion = other_unit.groupby(participant, observed=True).transform("mean")
        fault = f"while most times are in {'milliseconds' if in_ms else 'seconds'}"
        refuse(values, other_unit & (proportion > 0.1), fault, "Convert them all to one unit.")
    return (times / 1000 if in_ms else times).rename("rt"), notes


def _mask_missing_codes(times: pd.Series) -> tuple[pd.Series, list[str]]:
    """0 or 999 is a code if it is far more frequent than any similar time.

    A held key gives real times of 0 ms, but then also of 1 or 2 ms.
    """
    counts = times.value_counts()
    ordinary = counts.drop([0, -1, *MISSING_CODES], errors="ignore").sort_index()
    median = (ordinary.cumsum() >= ordinary.sum() / 2).idxmax() if len(ordinary) else 0
    codes = []
    for code in counts.index.difference(ordinary.index):
        low, high = (0.9 * code, 1.1 * code) if code else (0, 0.1 * median)
        similar_count = max(ordinary.loc[low:high], default=0)
        is_extreme = code == 0 or code > 10 * median
        if code < 0 or counts[code] > (
            2 * similar_count if is_extreme else 5 * max(similar_count, 1)
        ):
            codes.append(code)
    notes = [f"Times of {code:g} were read as missing." for code in codes]
    return (times.mask(times.isin(codes)) if codes else times), notes


def in_seconds(times: pd.Series) -> pd.Series:
    return times / 1000 if times.median() > _MAX_MEDIAN_SECONDS else times


def refuse_repeated_rows(trials: pd.DataFrame) -> None:
    """Times recur by chance, but all of someone's recur only when their rows were pasted twice."""
    people = trials["participant"]
    slowest = trials["rt"] == trials["rt"].groupby(people, observed=True).transform("max")
    suspects = people[slowest][people[slowest].duplicated()]
    timed = trials[people.isin(suspects.unique())].dropna(subset="rt")
    copies = timed.groupby(list(timed.columns), observed=True, dropna=False).size()
    by_participant = copies.groupby("participant", observed=True).agg(["min", "size"])
    repeated = by_participant.index[(by_participant["min"] > 1) & (by_participant["size"] >= 20)]
    if len(repeated):
        raise InputError(
            f"Every row of participant {repeated[0]!r} is there more than once "
            f"({len(repeated)} such participants). Remove the duplicated rows."
        )
