"""What the analysis of an IAT adds to any other: D-scores and regressions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from hsdt import progress
from hsdt.data.iat_blocks import COMBINED_BLOCKS
from hsdt.inference.quantities import Quantities
from hsdt.models.specification import specify
from hsdt.study.analysis import Analysis, Sampler
from hsdt.study.regressions import OUTCOME, Outcomes


@dataclass(frozen=True, repr=False)
class IatAnalysis(Analysis):
    dscores: Mapping[str, pd.DataFrame] | None = None  # and their reliability
    outcomes: Outcomes | None = None

    def get_outcome_names(self) -> list[str]:
        return list(self.outcomes.table.columns) if self.outcomes else []

    def further_tables(
        self, scores: pd.DataFrame, converged: bool, sampler: Sampler
    ) -> dict[str, pd.DataFrame]:
        def joint_fit(outcome: pd.Series) -> tuple[Quantities, bool]:
            progress.say(f"Fitting the {len(outcome):,} who have {outcome.name} together with it")
            quantities, posterior = self._holding(outcome).sampled(sampler)
            return quantities, not posterior.verdict.faults()

        tables = {}
        if self.dscores is not None:
            tables["scores"] = scores.merge(self.dscores["dscores"], "left", "participant")
            tables["dscore_reliability"] = self.dscores["reliability"]
        if self.outcomes is not None:
            seed = sampler.settings.seed
            tables["regressions"] = self.outcomes.regress(scores, converged, joint_fit, seed)
        return tables

    def _holding(self, outcome: pd.Series) -> Analysis:
        """The model in which participants' coefficients and the outcome are jointly normal."""
        stated = self.record()["priors"]
        assert isinstance(stated, dict)
        specification = specify(self.specification.family, f"scores ~ numeric({OUTCOME})", stated)
        trials = self.dataset.trials
        trials = trials.assign(
            **{OUTCOME: outcome.reindex(trials["participant"].astype(str)).array}
        )
        trials = trials[trials["block"].isin(COMBINED_BLOCKS) & trials[OUTCOME].notna()]
        return Analysis.check(specification, replace(self.dataset, trials=trials), {}, self.name)
