"""Metropolis jumps for members whose posterior has two modes, between which NUTS seldom moves.

A jump shifts a member's raw effects by the difference between its modes, towards the farther one.
It is its own inverse and keeps volume, so the ratio of densities decides it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsdt.arrays import Floats, Ints, merge_leading
from hsdt.engine.target import Target

MOST_JUMPING = 24  # members; each costs one evaluation of the density
_PERSISTENT = 0.3  # covariance of neighbouring windows' means, in a posterior of unit variance


@dataclass(frozen=True)
class Jumps:
    """Arrays of [member, coefficient]."""

    places: Ints  # among the raw effects
    middle: Floats
    shift: Floats

    def attempt(
        self, points: Floats, log_density: Callable[[Floats], Floats], rng: np.random.Generator
    ) -> Floats:
        """Each row of `points` is a chain's state, which ends with the raw effects."""
        now = points[:, self.places]
        along = ((now - self.middle) * self.shift).sum(axis=2) / (self.shift**2).sum(axis=1)
        proposed = now - np.sign(along)[..., None] * self.shift
        count = len(self.places)
        tried = np.repeat(points[:, None], count + 1, axis=1)
        tried[:, np.arange(count)[:, None], self.places] = proposed
        density = log_density(merge_leading(tried)).reshape(len(points), -1)
        # Given the rest, members are independent, so each is decided on its own.
        gains = density[:, :-1] - density[:, -1:] > np.log(rng.random(along.shape))
        accepted = gains & (np.abs(along) < 1)  # from farther out, no jump would lead back
        moved = points.copy()
        moved[:, self.places] = np.where(accepted[..., None], proposed, now)
        return moved


def find_jumps(target: Target, window_means: Floats) -> Jumps | None:
    """For the first grouping's members that linger; the means are [chain, window, raw effect]."""
    if not target.design.groupings or window_means.shape[1] < 2:
        return None
    means = target.split_effects(window_means)[0]
    centred = means - means.mean(axis=(0, 1))
    persistence = (centred[:, 1:] * centred[:, :-1]).mean(axis=(0, 1)).sum(axis=1)
    slowest = np.argsort(-persistence)[:MOST_JUMPING]
    members = slowest[persistence[slowest] > _PERSISTENT]
    if not len(members):
        return None
    modes = np.array([_two_modes(merge_leading(means[:, :, member])) for member in members])
    places = target.split_effects(np.arange(-target.n_effects, 0.0))[0][members].astype(int)
    return Jumps(places, modes.mean(axis=1), modes[:, 1] - modes[:, 0])


def _two_modes(means: Floats) -> Floats:
    """Medians, since some windows straddle the modes, of either side of the widest direction."""
    centred = means - means.mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False).Vh[0]
    beyond = along > (along.min() + along.max()) / 2
    return np.array([np.median(means[side], axis=0) for side in (~beyond, beyond)])
