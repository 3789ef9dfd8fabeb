"""Reading a fit's tables and record from its DataTree."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import pandas as pd
import xarray as xr

from hsdt.data.account import Account
from hsdt.inference.tree import group_table, group_trials, table_group, trial_group
from hsdt.json_text import to_json

FORMAT_VERSION = 1
_RECORDS = ("specification", "provenance", "diagnostics", "description")


class Results:
    """Everything is read from `tree`, so a saved fit is the whole fit."""

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree

    @classmethod
    def assemble(
        cls,
        draws: Mapping[str, xr.Dataset],
        trials: pd.DataFrame,
        tables: Mapping[str, pd.DataFrame],
        **records: Mapping[str, object],
    ) -> Self:
        groups = {name: table_group(table) for name, table in tables.items()}
        tree = xr.DataTree.from_dict({**draws, "observed_data": trial_group(trials), **groups})
        tree.attrs = {name: to_json(records[name]) for name in _RECORDS}
        tree.attrs["format_version"] = FORMAT_VERSION
        return cls(tree)

    def table(self, name: str) -> pd.DataFrame:
        """A copy of a stored table; empty if this kind of fit has none."""
        group = self.tree.children.get(str(name))
        return pd.DataFrame() if group is None else group_table(group)

    @property
    def contrasts(self) -> pd.DataFrame:
        """Group differences with 95% HDIs and ROPE Bayes factors."""
        return self.table("contrasts")

    @property
    def parameters(self) -> pd.DataFrame:
        """Group-level parameters in natural units."""
        return self.table("parameters")

    @property
    def scores(self) -> pd.DataFrame:
        """Each participant's scores, with their posterior SDs."""
        return self.table("scores")

    @property
    def reliability(self) -> pd.DataFrame:
        return self.table("reliability")

    @property
    def regressions(self) -> pd.DataFrame:
        """An IAT's D-scores and outside measures, regressed on its scores."""
        return self.table("regressions")

    @property
    def goodness(self) -> pd.DataFrame:
        """G², AIC and BIC of a maximum-likelihood fit."""
        return self.table("goodness")

    @property
    def quantiles(self) -> pd.DataFrame:
        """Observed and predicted response rates and time quantiles of rdm and ddm."""
        return self.table("quantiles")

    @property
    def is_bayesian(self) -> bool:
        return "posterior" in self.tree.children

    @property
    def is_published(self) -> bool:
        """Whether this is the published specification of the IAT model."""
        return bool(self.specification["options"].get("spec") == "published")

    @property
    def exclusions(self) -> pd.DataFrame:
        return self.table("exclusions")

    @property
    def account(self) -> Account | None:
        """The rows and trials that were read, used and excluded. hsdt 0.3.1 stored none."""
        record = self.description.get("account")
        return Account.from_record(record) if record else None

    @property
    def trials(self) -> pd.DataFrame:
        """The rows that were modelled."""
        return group_trials(self.tree.children["observed_data"])

    def outcome_counts(self) -> pd.Series:
        """How often each participant gave each outcome, whatever the cells and the rows' order."""
        trials = self.trials
        keys = trials.filter(["participant", "tree", "category", "response", "rt"])
        keys = keys.assign(ending=trials.get("ending", "response")).round({"rt": 9})
        labels = [keys[name] if name == "rt" else keys[name].astype(str) for name in keys]
        counts = trials.get("count", pd.Series(1, trials.index))
        return counts.groupby(labels, dropna=False).sum().loc[lambda count: count > 0]

    @cached_property
    def specification(self) -> dict[str, Any]:
        """The model, formulas, priors and options."""
        return self._record("specification")

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The seed, versions and a hash of the data."""
        return self._record("provenance")

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        return self._record("diagnostics")

    @cached_property
    def description(self) -> dict[str, Any]:
        """The words and counts that the report needs."""
        return self._record("description")

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics["converged"])

    def _record(self, name: str) -> dict[str, Any]:
        return json.loads(self.tree.attrs[name])
