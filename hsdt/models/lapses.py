"""The distribution of a lapse's time, which is unrelated to the decision."""

from dataclasses import dataclass

import numpy as np

from hsdt.arrays import Floats

_TAIL_INDEX = 4  # of the Pareto tail, which then holds a fifth of the lapses


@dataclass(frozen=True)
class LapseTimes:
    """Uniform from `start` to `end`, in seconds, and optionally a Pareto tail after `end`.

    With the tail, one very slow trial can be a lapse without changing the density of the others.
    """

    start: float
    end: float
    has_tail: bool = False

    def compute_density(self, time: Floats) -> Floats:
        return self._compute_tail_ratio(time) ** (_TAIL_INDEX + 1) / self._total_width

    def compute_cdf(self, time: Floats) -> Floats:
        tail = self._tail_width * (1 - self._compute_tail_ratio(time) ** _TAIL_INDEX)
        return (np.clip(time, self.start, self.end) - self.start + tail) / self._total_width

    def compute_quantile(self, probability: Floats) -> Floats:
        time = self.start + probability * self._total_width
        if not self.has_tail:
            return time
        tail_survival = (1 - probability) * self._total_width / self._tail_width
        return np.where(time <= self.end, time, self.end * tail_survival ** (-1 / _TAIL_INDEX))

    @property
    def _tail_width(self) -> float:
        """The length of a uniform stretch that would have the tail's mass."""
        return self.end / _TAIL_INDEX if self.has_tail else 0.0

    @property
    def _total_width(self) -> float:
        return self.end - self.start + self._tail_width

    def _compute_tail_ratio(self, time: Floats) -> Floats:
        return self.end / np.maximum(time, self.end)
