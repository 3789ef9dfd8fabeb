"""The analysis under the published specification."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hsdt.backends.base import Program
from hsdt.data.exclusions import Dataset
from hsdt.engine.newton import Problems
from hsdt.engine.probe import Probe
from hsdt.engine.quadrature import EXACT
from hsdt.engine.target import Target
from hsdt.errors import InputError
from hsdt.inference.published import PublishedQuantities
from hsdt.models.iat_published import POOLED
from hsdt.study.analysis import FEWEST_PARTICIPANTS
from hsdt.study.iat_analysis import IatAnalysis

_NONDECISION_STARTS = np.arange(0.1, 0.33, 0.015)


class PublishedAnalysis(IatAnalysis):
    quantities = PublishedQuantities

    def target(self, program: Program) -> Target:
        """Start at the best of the pooled likelihood's modes, which are far too narrow to leave."""
        target, units = super().target(program), self.design.units
        pooled = (units["participant"] == POOLED).to_numpy()
        mostly_pooled = pooled[self.design.unit_of_row].mean() > 0.5
        chosen = np.flatnonzero(pooled | (not mostly_pooled))
        blocks = self.design.regressions[0].predictors["block"].levels
        block = pd.Index(blocks).get_indexer(units["block"].astype(str))
        if len(set(block[chosen])) < len(blocks):
            chosen = np.arange(len(units))
        levels = np.where(pooled, EXACT - 1, 0)[chosen]
        starts = np.array([[[1.8 - 2 * t, 1.3, 1.3, t]] * len(blocks) for t in _NONDECISION_STARTS])
        probe = Probe(program, target, chosen, levels)
        loading, scale = np.tile(np.eye(4), (len(chosen), 1, 1)), np.array([0.2, 0.2, 0.2, 0.02])
        found = Problems(probe, np.zeros(4), loading, block[chosen], scale).maximise(starts)
        start = np.maximum(found.free, 0.02).T.ravel()
        return replace(target, design=replace(self.design, start=start))


def pooled_participants(dataset: Dataset) -> list[str]:
    """Only those with an explicit measure get parameters of their own, if anyone has one."""
    if "explicit" not in dataset.measures:
        return []
    everyone = dataset.trials["participant"].cat.categories
    return list(everyone.difference(dataset.measures["explicit"].dropna().index))


def with_individuals(dataset: Dataset) -> Dataset:
    people = dataset.trials["participant"]
    own = ~people.isin(pooled_participants(dataset)).to_numpy()
    note = "No explicit measure was given, so everyone is modelled individually."
    if "explicit" in dataset.measures:
        count = people[own].nunique()
        if count < FEWEST_PARTICIPANTS:
            raise InputError(
                f"The published model needs {FEWEST_PARTICIPANTS} participants with an explicit "
                f"measure, and has {count}. Fill in the column 'explicit', or remove it."
            )
        note = (
            f"The {count:,} participants with an explicit measure are modelled individually; "
            "all others' trials are scored at the group's means."
        )
    return replace(
        dataset, trials=dataset.trials.assign(individual=own), notes=[*dataset.notes, note]
    )
