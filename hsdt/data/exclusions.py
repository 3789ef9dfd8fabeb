"""Trials on their way to a model, with a record of all that is excluded."""

from dataclasses import dataclass, field, replace

import pandas as pd

from hsdt.data.account import Account
from hsdt.data.values import are_empty
from hsdt.errors import InputError

EXCLUSION_COLUMNS = ["participant", "excluded", "reason", "trials"]


def _get_weights(trials: pd.DataFrame) -> pd.Series:
    """The number of trials in each row. Beside times, `count` is only a formula's column."""
    has_counts = "count" in trials and "rt" not in trials
    return trials["count"] if has_counts else pd.Series(1, trials.index)


def count_trials(trials: pd.DataFrame) -> int:
    return int(_get_weights(trials).sum())


@dataclass(frozen=True)
class Dataset:
    trials: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    left_out: tuple[pd.DataFrame, ...] = ()
    measures: pd.DataFrame = field(default_factory=pd.DataFrame)  # indexed by participant
    initial_account: Account = field(default_factory=Account)  # before any trial was excluded
    unmatched: tuple[str, ...] = ()  # names in the options that match nothing in the data

    @property
    def account(self) -> Account:
        excluded = self.exclusions.groupby("reason", sort=False)["trials"].sum()
        return replace(
            self.initial_account,
            trials_used=count_trials(self.trials),
            trials_excluded={str(reason): int(n) for reason, n in excluded.items() if n},
            participants_used=int(self.trials["participant"].nunique()),
            notes=tuple(self.notes),
        )

    @property
    def exclusions(self) -> pd.DataFrame:
        """One row for each participant and reason."""
        if not self.left_out:
            return pd.DataFrame(columns=EXCLUSION_COLUMNS).astype({"trials": int})
        records = pd.concat(self.left_out, ignore_index=True)[EXCLUSION_COLUMNS]
        # Only a participant's last exclusion can be the one that leaves no trial.
        records.loc[records.duplicated("participant", keep="last"), "excluded"] = "trials"
        return records

    def without_trials(self, which: pd.Series, reason: str) -> Dataset:
        return self._exclude_rows(which, reason)

    def without_participants(self, which: pd.Series, reason: str) -> Dataset:
        """`which` is true or false by participant."""
        return self._exclude_rows(self.trials["participant"].isin(which.index[which]), reason)

    def without_empty(self, columns: list[str]) -> Dataset:
        dataset = self
        for name in columns:
            dataset = dataset.without_trials(are_empty(dataset.trials[name]), f"no {name}")
        return dataset

    def record_exclusion(self, rows: pd.DataFrame, reason: str) -> Dataset:
        """Record `rows`, which are not in `trials`, as excluded."""
        counts = _get_weights(rows).groupby(rows["participant"], observed=True).sum().astype(int)
        has_trials = counts.index.isin(self.trials["participant"].unique())
        record = pd.DataFrame(
            {
                "participant": counts.index.astype(str),
                "excluded": ["trials" if value else "participant" for value in has_trials],
                "reason": reason,
                "trials": counts.to_numpy(),
            }
        )
        return replace(self, left_out=(*self.left_out, record))

    def require_participants(self, fewest: int) -> None:
        participant_count = self.trials["participant"].nunique()
        if participant_count < fewest:
            counts = self.account.trials_excluded
            reasons = "; ".join(f"{reason}: {count:,} trials" for reason, count in counts.items())
            message = (
                f"This analysis needs at least {fewest} participants, and has {participant_count}."
            )
            if fewest == 1:
                message = "No trial is left to analyse."
            raise InputError(f"{message} Left out: {reasons}." if reasons else message)

    def _exclude_rows(self, mask: pd.Series, reason: str) -> Dataset:
        if not mask.any():
            return self
        return replace(self, trials=self.trials[~mask]).record_exclusion(self.trials[mask], reason)
