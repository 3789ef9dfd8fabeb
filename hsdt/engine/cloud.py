"""Weighted points from each member's posterior, with its gradient there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hsdt.arrays import Floats


@dataclass(frozen=True)
class Cloud:
    """Arrays of [member, coefficient, point]; the weights have one row, which sums to 1."""

    effects: Floats
    gradient: Floats
    weight: Floats

    @classmethod
    def pooled(cls, clouds: Sequence[Cloud]) -> Cloud:
        parts = zip(*((c.effects, c.gradient, c.weight / len(clouds)) for c in clouds), strict=True)
        return cls(*(np.concatenate(part, axis=2) for part in parts))

    def misfit(self) -> Floats:
        """What a line leaves of the gradient, whitened. Its squares sum to a Fisher divergence."""
        effects, gradient = self._centred()
        root = np.linalg.cholesky(effects @ effects.mT)
        effects, gradient = np.linalg.inv(root) @ effects, root.mT @ gradient
        return (gradient - gradient @ effects.mT @ effects).reshape(len(root), -1)

    def normal(self, prior: Floats) -> tuple[Floats, Floats]:
        """The mean and precision that make that divergence least, given the prior's precision."""
        effects, gradient = self._centred()
        root = np.linalg.cholesky(prior)
        effects, gradient = root.T @ effects, np.linalg.inv(root) @ gradient
        half = np.linalg.cholesky(effects @ effects.mT)
        inverse = np.linalg.inv(half)
        precision = inverse.mT @ _mapped(half.mT @ gradient @ gradient.mT @ half, np.sqrt) @ inverse
        # What the data add to the prior must stay positive, whatever the prior becomes.
        precision = root @ _mapped(precision, lambda values: np.maximum(values, 1)) @ root.T
        centre, slope = self.effects @ self.weight.mT, self.gradient @ self.weight.mT
        return centre + np.linalg.solve(precision, slope), precision

    def _centred(self) -> tuple[Floats, Floats]:
        """Weighted so that sums of products are covariances."""
        root = np.sqrt(self.weight)
        effects, gradient = (x - x @ self.weight.mT for x in (self.effects, self.gradient))
        return effects * root, gradient * root


def _mapped(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(np.maximum(values, 0))[:, None] @ vectors.mT
