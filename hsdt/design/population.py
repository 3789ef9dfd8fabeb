"""Values of the group-level parameters, and people drawn from them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from hsdt.arrays import Floats
from hsdt.design.hierarchy import Design

_TYPICAL_SPREAD = 0.5  # of its prior's scale


@dataclass(frozen=True)
class Population:
    """In the order of the design's coefficients and pairs, on a last axis."""

    fixed: Floats
    spread: Floats
    correlation: Floats

    def members(self, design: Design, rng: np.random.Generator) -> list[Floats]:
        """Effects as [member, coefficient], one array a grouping."""
        covariances = design.covariances(self.spread, self.correlation)
        return [
            rng.multivariate_normal(np.zeros(len(covariance)), covariance, len(grouping.members))
            for grouping, covariance in zip(design.groupings, covariances, strict=True)
        ]

    def log_prior(self, design: Design) -> Floats:
        """Up to a term that only the priors decide."""
        means, sds, scales = _prior_values(design)
        density = -0.5 * (((self.fixed - means) / sds) ** 2).sum(axis=-1)
        density -= 0.5 * ((self.spread / scales) ** 2).sum(axis=-1)
        for correlations in design.covariances(np.ones_like(self.spread), self.correlation):
            density += (design.lkj_shape - 1) * np.linalg.slogdet(correlations)[1]
        return density


def typical_population(design: Design) -> Population:
    """Plausible levels and SDs, with no effect and no correlation."""
    pairs = sum(len(grouping.pairs) for grouping in design.groupings)
    spread = _TYPICAL_SPREAD * _prior_values(design)[2]
    return Population(design.first_guess(), spread, np.zeros(pairs))


def prior_population(design: Design, rng: np.random.Generator) -> Population:
    means, sds, scales = _prior_values(design)
    correlations: list[float] = []
    for grouping in (grouping for grouping in design.groupings if grouping.pairs):
        # A Wishart's correlations are LKJ, with a shape that its degrees of freedom set.
        size = grouping.pairs[-1][0] + 1
        scatter = stats.wishart.rvs(2 * design.lkj_shape + size - 1, np.eye(size), random_state=rng)
        sd = np.sqrt(np.diag(scatter))
        correlations += [scatter[i, j] / (sd[i] * sd[j]) for i, j in grouping.pairs]
    return Population(rng.normal(means, sds), np.abs(rng.normal(0, scales)), np.array(correlations))


def _prior_values(design: Design) -> tuple[Floats, Floats, Floats]:
    return (
        np.array([coefficient.prior_mean for coefficient in design.fixed]),
        np.array([coefficient.prior_scale for coefficient in design.fixed]),
        np.array([c.prior_scale for grouping in design.groupings for c in grouping.coefficients]),
    )
