"""Choosing each unit's quadrature rule, and checking the choice against the exact likelihood."""

from dataclasses import dataclass

import numpy as np

from hsdt.arrays import Floats, Ints
from hsdt.backends.base import Program
from hsdt.engine.chains import Draws
from hsdt.engine.probe import Probe
from hsdt.engine.quadrature import EXACT
from hsdt.engine.target import Target

CHECKED_DRAWS = 160
# Tolerances on the SD, over the posterior, of the compressed minus the exact log-likelihood.
TOTAL_TOLERANCE = 1.0
PARTICIPANT_TOLERANCE = 0.1
PARTICIPANTS_WITHIN = 0.99
SHIFT_TOLERANCE = 0.2  # on the move of a group-level mean, in posterior SDs


@dataclass(frozen=True)
class QuadratureCheck:
    total_error: float
    worst_participant_error: float
    participants_within: float
    largest_shift: float
    draws_checked: int

    @property
    def passed(self) -> bool:
        return (
            self.total_error <= TOTAL_TOLERANCE
            and self.participants_within >= PARTICIPANTS_WITHIN
            and self.largest_shift <= SHIFT_TOLERANCE
        )


def refine(
    program: Program, target: Target, levels: Ints, points: Floats, strictness: float
) -> Ints:
    """Raise each unit's level until it matches the exact likelihood over `points`."""
    # The units' errors are nearly independent, so this keeps their sum within tolerance.
    tolerance = min(0.025, 0.6 / np.sqrt(len(levels))) / strictness
    levels = levels.copy()
    units = np.flatnonzero(levels < EXACT)
    if len(units):
        exact = _values(program, target, units, np.full(len(units), EXACT), points)
    while len(units):
        error = _values(program, target, units, levels[units], points) - exact
        # Errors of one sign add up over units, so their mean is held tighter than their spread.
        missed = ~((error.std(axis=0) <= tolerance) & (np.abs(error.mean(axis=0)) <= tolerance / 6))
        levels[units[missed]] += 1
        missed &= levels[units] < EXACT
        units, exact = units[missed], exact[:, missed]
    return levels


def posterior_points(target: Target, draws: Draws, count: int) -> tuple[Floats, Floats]:
    """Evenly spaced draws of the units' parameters, and the group-level values there."""
    n_chains, n_draws, _ = draws.fixed.shape
    chosen = np.unique(np.linspace(0, n_chains * n_draws - 1, count).astype(int))
    chain, draw = np.divmod(chosen, n_draws)
    effects = target.split_effects(draws.effects[chain, draw])
    group = [values[chain, draw] for values in (draws.fixed, draws.spread, draws.correlation)]
    return target.design.linear(group[0], effects), np.hstack(group)


def check_quadrature(
    program: Program, target: Target, levels: Ints, draws: Draws
) -> QuadratureCheck:
    points, group = posterior_points(target, draws, CHECKED_DRAWS)
    units = np.arange(len(levels))
    exact = _values(program, target, units, np.full(len(units), EXACT), points)
    error = _values(program, target, units, levels, points) - exact
    owner = target.design.units["participant"].cat.codes.to_numpy()
    by_participant = np.array([np.bincount(owner, draw) for draw in error]).std(axis=0)
    total = error.sum(axis=1)
    # To first order, an error in the log density moves a mean by its covariance with the error.
    standardised = (group - group.mean(axis=0)) / np.maximum(group.std(axis=0), 1e-12)
    return QuadratureCheck(
        total_error=float(total.std()),
        worst_participant_error=float(by_participant.max()),
        participants_within=float(np.mean(by_participant <= PARTICIPANT_TOLERANCE)),
        largest_shift=float(np.abs((total - total.mean()) @ standardised).max() / len(total)),
        draws_checked=len(total),
    )


def _values(program: Program, target: Target, units: Ints, levels: Ints, points: Floats) -> Floats:
    return Probe(program, target, units, levels)(points[:, units])[0]
