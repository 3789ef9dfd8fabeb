"""Contrasts, scores and Bayes factors as LaFollette et al. (2026) computed them."""

from functools import cached_property

import numpy as np

from hsdt.arrays import Floats
from hsdt.design.parameters import SOFTPLUS
from hsdt.inference.equivalence import Equivalence, mass_ratio_test
from hsdt.inference.intervals import summarise
from hsdt.inference.quantities import ContrastDraws, Quantities

_SOURCES = {
    "caution": ["threshold"],
    "ease": ["drift_a", "drift_b"],
    "nondecision": ["nondecision"],
}


class PublishedQuantities(Quantities):
    typical = "group mean"

    @cached_property
    def contrast_draws(self) -> dict[str, ContrastDraws]:
        draws = {}
        for score in _SOURCES:
            high, low = self._by_block(self.draws.fixed, score)
            spread = np.full(high.shape, np.sqrt((high.var() + low.var()) / 2))
            draws[score] = ContrastDraws(high - low, high - low, spread, np.inf)
        return draws

    @cached_property
    def scores(self) -> dict[str, Floats]:
        own = self.draws.fixed[:, :, None].astype(np.float32) + self.effects["participant"]
        return {score: np.subtract(*self._by_block(own, score)) for score in _SOURCES}

    def summarise_standardized(self, name: str) -> dict[str, float]:
        """The paper reports the mean, which is stable because its divisor is a constant."""
        return summarise(self.contrast_draws[name].standardized, "standardized")

    def tested(self, name: str, half_width: float, rules: Equivalence) -> dict[str, object]:
        test = mass_ratio_test(self.contrast_draws[name].standardized, half_width)
        return test.columns(True, rules.bayes_factor)

    def _by_block(self, linear: Floats, score: str) -> list[Floats]:
        labels = [coefficient.label for coefficient in self.design.fixed]
        places = (
            [labels.index(f"{name} block[{block}]") for name in _SOURCES[score]]
            for block in ("incompatible", "compatible")
        )
        return [SOFTPLUS.to_natural(linear[..., place]).mean(axis=-1) for place in places]
