"""The draws of a set of chains, as arrays."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import DTypeLike

from hsdt.arrays import Floats
from hsdt.backends.base import SAMPLER_STATISTICS, ChainOutput
from hsdt.design.population import Population

STATISTICS = tuple(SAMPLER_STATISTICS.values())
WINDOW = 20  # draws


@dataclass(frozen=True)
class Draws:
    """Arrays of [chain, draw, value], named as in the Stan programs."""

    statistics: Floats
    fixed: Floats
    spread: Floats
    correlation: Floats
    effects: Floats
    group_raw: Floats
    effects_raw: Floats  # of a run with no warm-up, the last draw only
    raw_means: Floats  # of the raw effects, over each window of draws
    inverse_metric: Floats  # one row a run; empty unless Stan adapted it

    @classmethod
    def of(cls, group: Population, effects: Floats | None = None) -> Draws:
        """Draws that no sampler has just made."""
        none = group.fixed[..., :0]
        own = none if effects is None else effects
        return cls(none, group.fixed, group.spread, group.correlation, own, *[none] * 4)

    def statistic(self, name: str) -> Floats:
        return self.statistics[..., STATISTICS.index(name)]

    def followed_by(self, *later: Draws) -> Draws:
        if not later:
            return self
        runs, names = [self, *later], [field.name for field in fields(self)]
        return Draws(*(np.concatenate([getattr(run, n) for run in runs], axis=1) for n in names))


def collect_draws(chains: list[ChainOutput], keep_raw_effects: bool) -> Draws:
    """Copy a run's output into `Draws`, which keeps no reference to the back end's memory."""
    draw_count = len(chains[0].statistics)

    def stack_variable(name: str, dtype: DTypeLike = float) -> Floats:
        absent = np.empty((draw_count, 0))
        return np.array([chain.variables.get(name, absent) for chain in chains], dtype)

    raw_effects, window_count = stack_variable("effects_raw"), draw_count // WINDOW
    windows = raw_effects[:, : window_count * WINDOW].reshape(
        len(chains), window_count, WINDOW, raw_effects.shape[2]
    )
    return Draws(
        statistics=np.array([chain.statistics for chain in chains]),
        fixed=stack_variable("fixed"),
        spread=stack_variable("spread"),
        correlation=stack_variable("correlation"),
        effects=stack_variable("effects", np.float32),
        group_raw=stack_variable("group_raw"),
        effects_raw=raw_effects if keep_raw_effects else raw_effects[:, -1:].copy(),
        raw_means=windows.mean(axis=2),
        inverse_metric=np.array([[chain.inverse_metric] for chain in chains]),
    )
