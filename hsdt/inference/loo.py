"""Leave-one-trial-out cross-validation by Pareto-smoothed importance sampling."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from hsdt.arrays import Floats, Ints, merge_leading
from hsdt.backends.base import Program
from hsdt.engine.chains import Draws
from hsdt.engine.pointwise import time_log_likelihoods
from hsdt.engine.target import Target
from hsdt.models.counts import CountFamily
from hsdt.models.family import Family

HIGH_K = 0.7
_VALUES_AT_ONCE = 3_000_000  # of rows times draws
_EVEN = 8  # weights that stay within this many times their mean need no smoothing


class Pointwise:
    """Identical trials are one outcome: `rows` of the trials, each standing for `weights`."""

    def __init__(
        self, family: Family, target: Target, trials: pd.DataFrame, program: Program
    ) -> None:
        self._family, self._target, self._trials, self._program = family, target, trials, program
        if target.quadrature is None:
            rows = np.flatnonzero(trials["count"] > 0)
            self.rows = rows[np.argsort(target.design.unit_of_row[rows], kind="stable")]
            self.weights = trials["count"].to_numpy(float)[self.rows]
        else:
            self.rows, self.weights = (
                target.quadrature.trial_of_node,
                target.quadrature.exact.weight,
            )
        self._unit = target.design.unit_of_row[self.rows]

    def pieces(self, draws: Draws, units: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        """Some outcomes' places at a time, with their log-likelihoods as [outcome, draw]."""
        fixed, effects = merge_leading(draws.fixed), merge_leading(draws.effects)
        effects_by_grouping = self._target.split_effects(effects)
        places = np.arange(len(self.rows))
        places = places if units is None else places[np.isin(self._unit, units)]
        unit = self._unit[places]
        cuts = np.searchsorted(unit, unit[:: max(_VALUES_AT_ONCE // len(fixed), 1)])
        for piece in np.split(places, np.unique(cuts)[1:]):
            own, position = np.unique(self._unit[piece], return_inverse=True)
            linear = self._target.design.linear(fixed, effects_by_grouping, own)
            if isinstance(self._family, CountFamily):
                values = self._family.natural_values(linear[:, position])
                chances = self._family.probabilities(values, self._trials.iloc[self.rows[piece]])
                yield piece, np.log(np.maximum(chances, 1e-300)).T
            else:
                yield piece, time_log_likelihoods(self._program, self._target, own, linear).T


def log_mean(log_likelihood: Floats) -> Floats:
    return logsumexp(log_likelihood, axis=1) - np.log(log_likelihood.shape[1])


def leave_one_out(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k, which is NaN where the weights were even."""
    from arviz_stats.base import array_stats

    elpd, k = -log_mean(-log_likelihood), np.full(len(log_likelihood), np.nan)
    uneven = elpd - log_likelihood.min(axis=1) > np.log(_EVEN)
    if uneven.any():
        log_weights, k[uneven] = array_stats.psislw(log_likelihood[uneven])
        log_weights -= logsumexp(log_weights, axis=1, keepdims=True)
        elpd[uneven] = logsumexp(log_weights + log_likelihood[uneven], axis=1)
    return elpd, k
