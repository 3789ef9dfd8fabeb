"""Maximum likelihood through a Stan program, for many independent problems and starts at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hsdt.arrays import Bools, Floats, Ints

MOST_STEPS = 150
_TOLERANCE = 1e-4  # a gain in log-likelihood that counts as none
_NUDGE = 1e-5
_LONGEST_STEP = 1.5  # in each coefficient's own scale


@dataclass(frozen=True)
class Maximum:
    """Arrays that start with [problem]."""

    free: Floats
    log_likelihood: Floats
    information: Floats
    converged: Bools


@dataclass(frozen=True)
class Problems:
    """A unit's link-scale parameters are `offsets + loading @ free`, with its owner's `free`."""

    probe: Callable[[Floats], tuple[Floats, Floats]]  # a Probe, or a function of one
    offsets: Floats
    loading: Floats  # [unit, parameter, free]
    owner: Ints
    scale: Floats  # a plausible change in each free value

    def maximise(self, starts: Floats) -> Maximum:
        """Levenberg-Marquardt from `starts` [start, problem, free]; each problem keeps its best."""
        free = starts.copy()
        value, score, information = self._evaluated(free)
        damping, quiet = np.full(value.shape, 1.0), np.zeros(value.shape, int)
        for _ in range(MOST_STEPS):
            curvature, axes = np.linalg.eigh(information * np.outer(self.scale, self.scale))
            pull = (axes.mT @ (score * self.scale)[..., None])[..., 0]
            length = pull / (np.abs(curvature) + damping[..., None])
            step = (axes @ length[..., None])[..., 0]
            step /= np.maximum(1, np.abs(step).max(axis=-1, keepdims=True) / _LONGEST_STEP)
            # A start that trails by far more than its next step promises will not catch up.
            hopeless = value.max(axis=0) - value > 20 + 200 * (pull * length).sum(axis=-1)
            live = np.flatnonzero(((quiet < 3) & ~hopeless).any(axis=1))
            if not len(live):
                break
            proposal = free[live] + step[live] * self.scale
            tried = self._evaluated(proposal)
            gain = tried[0] - value[live]
            for kept, new in zip(
                (free, value, score, information), (proposal, *tried), strict=True
            ):
                kept[live] = np.where((gain > 0).T, new.T, kept[live].T).T
            grown = np.maximum(8 * damping[live], np.abs(curvature[live]).min(axis=-1))
            damping[live] = np.clip(np.where(gain > 0, damping[live] / 5, grown), 1e-6, 1e15)
            quiet[live] = np.where(np.abs(gain) < _TOLERANCE, quiet[live] + 1, 0)
        best = value.argmax(axis=0), np.arange(value.shape[1])
        settled = (quiet[best] >= 3) & (value[best] > -1e300)
        return Maximum(free[best], value[best], information[best], settled)

    def _evaluated(self, free: Floats) -> tuple[Floats, Floats, Floats]:
        n_starts, (n_units, n_parameters, size) = len(free), self.loading.shape
        estimated = np.flatnonzero(self.loading.any(axis=(0, 2)))
        loading = self.loading[:, estimated]
        linear = self.offsets + (self.loading @ free[:, self.owner, :, None])[..., 0]
        # Units are independent, so one nudge of a parameter gives all their curvatures in it.
        nudges = np.vstack([np.zeros(n_parameters), _NUDGE * np.eye(n_parameters)[estimated]])
        points = (nudges[:, None, None] + linear).reshape(-1, n_units, n_parameters)
        values, slopes = self.probe(points)
        slopes = slopes[..., estimated].reshape(len(nudges), n_starts, n_units, -1)
        curvature = np.moveaxis(slopes[0] - slopes[1:], 0, -1) / _NUDGE
        by_unit = [
            values[:n_starts, :, None],
            (loading.mT @ slopes[0, ..., None])[..., 0],
            (loading.mT @ (curvature + curvature.mT) @ loading / 2).reshape(n_starts, n_units, -1),
        ]
        summing = sparse.csr_array((np.ones(n_units), (self.owner, np.arange(n_units))))
        sums = np.array([summing @ one for one in np.concatenate(by_unit, axis=2)])
        usable = np.isfinite(sums).all(axis=2)
        value, score, information = np.split(np.where(usable[..., None], sums, 0), [1, 1 + size], 2)
        value = np.where(usable, value[..., 0], -1e300)
        return value, score, information.reshape(*score.shape, size)
