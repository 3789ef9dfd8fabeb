"""Minimising G² within bounds, for many data sets and starts at once.

A general optimiser takes one problem at a time and spends its time in Python; this is
Levenberg-Marquardt on the multinomial information, with every array running over the problems.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import xlogy

from hsdt.arrays import Bools, Floats

MOST_STEPS = 500
_TOLERANCE = 1e-8  # a gain in G² that counts as none
_SCREENING = 25  # steps after which a start that trails by more than it is gaining is dropped


class Multinomials(Protocol):
    lower: Floats
    upper: Floats

    def probabilities(self, free: Floats) -> Floats: ...

    def slopes(self, free: Floats) -> tuple[Floats, Floats]:
        """The probabilities [problem, row] and their derivatives [problem, free, row]."""


@dataclass(frozen=True)
class Optimum:
    free: Floats
    g2: Floats
    converged: Bools


def g_squared(counts: Floats, totals: Floats, probabilities: Floats) -> Floats:
    expected = totals * np.maximum(probabilities, 1e-300)
    return 2 * (xlogy(counts, counts) - xlogy(counts, expected)).sum(axis=-1)


def minimise(model: Multinomials, counts: Floats, totals: Floats, starts: Floats) -> Optimum:
    """The best of `starts` for each row of `counts`."""
    n_sets, n_starts = len(counts), len(starts)
    counts, totals = np.repeat(counts, n_starts, axis=0), np.repeat(totals, n_starts, axis=0)
    free = np.tile(starts, (n_sets, 1))
    g2 = g_squared(counts, totals, model.probabilities(free))
    damping, earlier = np.full(len(free), 0.1), g2.copy()
    gained: Floats = np.zeros(len(free))
    live = np.arange(len(free))
    for step in range(1, MOST_STEPS + 1):
        proposal = _propose(model, free[live], counts[live], totals[live], damping[live])
        gain = g2[live] - g_squared(counts[live], totals[live], model.probabilities(proposal))
        better = gain > 0
        free[live[better]] = proposal[better]
        g2[live[better]] -= gain[better]
        # A tiny gain under heavy damping says little, so that search goes on.
        settled = (np.abs(gain) < _TOLERANCE) & (damping[live] < 1e-2) | (damping[live] > 1e9)
        damping[live] = np.maximum(damping[live] * np.where(gain > -_TOLERANCE, 0.25, 6), 1e-9)
        if step % _SCREENING == 0:
            gained, earlier = earlier - g2, g2.copy()
            behind = g2 - np.repeat(g2.reshape(n_sets, -1).min(axis=1), n_starts)
            settled |= (behind > 20 * gained)[live] | (gained < 1e-6)[live]
        live = live[~settled]
        if not len(live):
            break
    best = np.arange(n_sets) * n_starts + g2.reshape(n_sets, -1).argmin(axis=1)
    converged = ~np.isin(best, live) | (gained[best] < 1e-3)
    exact = g_squared(counts[best], totals[best], model.probabilities(free[best]))
    return Optimum(free[best], np.maximum(exact, 0), converged)


def _propose(
    model: Multinomials, free: Floats, counts: Floats, totals: Floats, damping: Floats
) -> Floats:
    probabilities, slopes = model.slopes(free)
    probabilities = np.maximum(probabilities, 1e-12)
    ascent = (slopes @ (counts / probabilities)[..., None])[..., 0]
    # Observed and expected information in equal parts; the floor lets an empty cell reopen.
    expected = totals / np.maximum(probabilities, 0.01 / totals)
    information = slopes * (counts / probabilities**2 + expected)[:, None] / 2 @ slopes.mT
    moving = ~((free <= model.lower) & (ascent < 0) | (free >= model.upper) & (ascent > 0))
    information *= moving[:, None] & moving[..., None]
    diagonal = np.arange(free.shape[1])
    information[:, diagonal, diagonal] += damping[:, None] * (
        information[:, diagonal, diagonal] + 1
    )
    step = np.linalg.solve(information, (ascent * moving)[..., None])[..., 0]
    return np.clip(free + step, model.lower, model.upper)
