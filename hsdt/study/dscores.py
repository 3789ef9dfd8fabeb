"""D-scores for everyone in a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import pandas as pd

from hsdt.classical.dscores import SCORES, SLOWEST, d_scores, split_half_reliability
from hsdt.data.exclusions import Dataset
from hsdt.data.iat import read_iat
from hsdt.data.iat_blocks import COMBINED_BLOCKS, IatLayout
from hsdt.data.iat_exclusions import FAST_RESPONDER, fast_responders
from hsdt.data.sources import Inputs
from hsdt.data.table import Source
from hsdt.design.predictors import natural_order
from hsdt.errors import InputError, format_option
from hsdt.options import validated
from hsdt.study.tables import Tables

_MOSTLY_MISSING = "over half of a block's trials lack a time or accuracy"


def dscores(
    trials: Source | Sequence[Source],
    *,
    columns: Mapping[str, str] | None = None,
    topic: str | None = None,
    seed: int = 1,
    **layout: Any,
) -> Tables:
    """The tables `dscores`, `reliability` and `exclusions`. Options are as for `prepare_iat`.

    Args:
        seed: For the random splits of the reliability; the scores do not depend on it.
    """
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"{format_option('seed', seed)} must be a whole number from 0 up.")
    inputs = Inputs(trials, None, columns or {}, topic)
    tables, dataset = compute_dscore_tables(
        read_iat(inputs, (), validated(IatLayout, layout)), seed
    )
    is_scored = tables["dscores"][list(SCORES)].notna().any(axis=1)
    counts = tables["exclusions"].query("excluded == 'participant'")["reason"].value_counts()
    reasons = "; ".join(f"{reason} ({count})" for reason, count in counts.items())
    if not is_scored.any():
        raise InputError(f"Nobody can be scored: {reasons}.")
    notes = list(dataset.notes)
    if not any("positive D" in note for note in notes):
        notes.append("A positive D means slower in the incompatible block.")
    if "phase" not in dataset.trials:
        notes.append("No column tells practice from test, so each pairing was scored as one block.")
    account = replace(dataset, notes=notes).account
    lines = [*account.format_lines(), f"Scored {is_scored.sum():,} of {len(is_scored):,}."]
    if reasons:
        lines[-1] += f" Not scored: {reasons}."
    reliabilities = [
        f"{score} {value:.2f} [{low:.2f}, {high:.2f}]"
        for score, value, low, high in tables["reliability"].dropna().to_numpy()
    ]
    if reliabilities:
        lines.append(f"Split-half reliability: {', '.join(reliabilities)}")
    return Tables(tables, None, "\n".join(lines), account=account)


def compute_dscore_tables(
    dataset: Dataset, seed: int = 1
) -> tuple[dict[str, pd.DataFrame], Dataset]:
    """The tables of `dscores`, and the dataset that is left after the scores' exclusions."""
    participants = sorted(dataset.trials["participant"].cat.categories, key=natural_order)
    is_combined = dataset.trials["block"].isin(COMBINED_BLOCKS)
    dataset = dataset.without_trials(~is_combined, "not a combined block")
    is_mostly_missing = _find_mostly_missing(dataset.trials)
    dataset = dataset.without_empty([name for name in ("rt", "correct") if name in dataset.trials])
    dataset = dataset.without_participants(is_mostly_missing, _MOSTLY_MISSING)
    dataset = dataset.without_participants(fast_responders(dataset.trials), FAST_RESPONDER)
    dataset = dataset.without_trials(dataset.trials["rt"] > SLOWEST, "over 10000 ms")
    scores = pd.DataFrame(columns=SCORES, dtype=float)
    if len(dataset.trials):
        scores = d_scores(dataset.trials)
    is_unscored = scores.isna().all(axis=1)
    dataset = dataset.without_participants(is_unscored, "a block is missing or has one time")
    tables = {
        "dscores": scores.reindex(participants).rename_axis("participant").reset_index(),
        "reliability": split_half_reliability(dataset.trials, seed),
        "exclusions": dataset.exclusions,
    }
    return tables, dataset


def _find_mostly_missing(trials: pd.DataFrame) -> pd.Series:
    """By participant, whether over half of the trials of a scored block lack a time or accuracy."""
    is_missing = trials.filter(["rt", "correct"]).isna().any(axis=1)
    if not is_missing.any():
        return pd.Series(dtype=bool)
    keys = [trials[name] for name in ("participant", "block", "phase") if name in trials]
    proportions = is_missing.groupby(keys, observed=True).mean()
    return proportions.groupby("participant", observed=True).max() > 0.5
