"""Bending each member's coordinates until its posterior is nearly normal in them.

A bend is a planar flow along one parameter's value in one cell. Its push is chosen so that the
gradient, at points weighted to the member's posterior, is as linear as it can be. A poor bend
costs only speed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hsdt.arrays import Bools, Floats
from hsdt.design.hierarchy import Design
from hsdt.engine.cloud import Cloud
from hsdt.engine.precondition import Approximation, Members, loadings
from hsdt.engine.probe import Probe
from hsdt.engine.target import BEND_CORNER, BEND_HEIGHT, Bends, Guess

MOST_BENT = 16  # coefficients a member
FEWEST_CORRELATED = 100  # members
_RELIABLE = 0.25  # below it an SD may be zero, however sure it looks
_MOST_SKEW = 0.6  # 1 would fold the flow over; near it, a second mode is pushed out of reach
_ROUNDS = 2
_POINTS = 8  # in a round, for each coefficient
_WIDTH = 1.35  # of the points, in the last round's SDs
_RIDGE = 0.02


def bendable(approximation: Approximation, sure: Bools) -> Bools:
    """The coefficients that bends may move, given whose SDs are `sure`.

    A push does not shrink with the population, so that must stay clear of being singular.
    """
    if len(approximation.members) != 1 or len(sure) > MOST_BENT:
        return np.zeros_like(sure)
    (members,) = approximation.members
    free = sure & (members.reliability >= _RELIABLE)
    if members.grouping.pairs:
        free &= sure.all() and len(members.mean) >= FEWEST_CORRELATED
    directions, skewed, _ = _cells(approximation.design, members)
    return free & (skewed & _movable(directions, free)).any()


def bent_guess(
    approximation: Approximation, free: Bools, probe: Probe, rng: np.random.Generator
) -> Guess:
    (members,), fixed, first = approximation.members, approximation.fixed, approximation.guess
    prior = np.linalg.inv(members.population)
    mean, precision = members.mean[..., None], first.precision[0] + prior
    standing_in = _standing_in(approximation.design, members)
    straight, moves = _straight(approximation.design, members, free, precision, standing_in)

    def bends(sizes: Floats) -> Bends:
        push = (sizes[:, None] @ moves).reshape(straight.axis.shape)
        skew = np.abs((push * straight.axis).sum(axis=2, keepdims=True))
        return replace(straight, push=push / np.maximum(1, skew / _MOST_SKEW))

    def misfit(cloud: Cloud, sizes: Floats) -> Floats:
        return _unbent(cloud, bends(sizes)).misfit()

    sizes: Floats = np.zeros(moves.shape[:2])
    clouds: list[Cloud] = []
    for _ in range(_ROUNDS):
        raw = rng.normal(size=(*mean.shape[:2], _POINTS * mean.shape[1]))
        effects = mean + _WIDTH * np.linalg.inv(np.linalg.cholesky(precision)).mT @ raw
        moved, stretch = _bent(effects, bends(sizes))
        density = -0.5 * (raw**2).sum(axis=1, keepdims=True) - stretch
        clouds.append(_probed(approximation, probe, moved, density))
        cloud = Cloud.pooled(clouds)
        for _ in range(2):
            sizes = _improved(partial(misfit, cloud), sizes)
        mean, precision = _unbent(cloud, bends(sizes)).normal(prior)

    coupling = first.coupling[0] + (precision - prior - first.precision[0]) @ standing_in
    shift = (precision @ mean)[..., 0] + coupling @ fixed
    found = replace(bends(sizes), origin=straight.origin + straight.coupling @ fixed)
    return Guess([precision - prior], [shift], [coupling], found)


def _straight(
    design: Design, members: Members, free: Bools, precision: Floats, standing_in: Floats
) -> tuple[Bends, Floats]:
    """Bends that do nothing yet, and the pushes to choose among, as [member, move, push]."""
    directions, skewed, together = _cells(design, members)
    movable = _movable(directions, free)
    skewed &= movable
    spread = np.sqrt((directions @ np.linalg.inv(precision) * directions).sum(axis=2))[..., None]
    axis = (directions / spread)[:, skewed]
    # A bend may push each parameter of its own cell.
    bend, moved = np.nonzero(together[skewed] & movable)
    moves = np.zeros((len(axis), len(bend), *axis.shape[1:]))
    moves[:, np.arange(len(bend)), bend] = (np.linalg.pinv(directions).T * spread)[:, moved]
    origin = (axis @ members.mean[..., None])[..., 0]
    return Bends(axis, 0 * axis, origin, axis @ standing_in), moves.reshape(*moves.shape[:2], -1)


def _movable(directions: Floats, free: Bools) -> Bools:
    return np.asarray(~directions[:, ~free].any(axis=1))


def _cells(design: Design, members: Members) -> tuple[Floats, Bools, Bools]:
    """Each parameter's loadings in each of its cells; which are skewed; which share a unit."""
    directions, skewed, used = [], [], []
    for regression, loading in zip(design.regressions, members.loading.swapaxes(0, 1), strict=True):
        cells, cell = np.unique(loading, axis=0, return_inverse=True)
        if len(cells) > 2 * loading.any(axis=0).sum():  # a covariate's values are no cells
            cells, cell = loading.mean(axis=0, keepdims=True), 0 * cell
        for index in np.flatnonzero(np.abs(cells).max(axis=1) > 1e-9):
            directions.append(cells[index])
            skewed.append(regression.parameter.skewed)
            used.append(cell == index)
    return np.array(directions), np.array(skewed), np.array(used) @ np.array(used).T


def _standing_in(design: Design, members: Members) -> Floats:
    """[member, coefficient, fixed]: the effects that do what a population coefficient does."""
    both = np.concatenate([members.loading, loadings(design, design.fixed)], axis=2)
    sums = members.summed(members.loading.mT @ both)
    own, across = np.split(sums, [members.mean.shape[1]], axis=2)
    return np.linalg.pinv(own, 1e-9, hermitian=True) @ across


def _probed(approximation: Approximation, probe: Probe, effects: Floats, density: Floats) -> Cloud:
    """`density` is the log of that from which the effects were drawn."""
    (members,) = approximation.members
    fixed = np.tile(approximation.fixed, (effects.shape[2], 1))
    value, slope = probe(approximation.design.linear(fixed, [effects.transpose(2, 0, 1)]))
    from_prior = -np.linalg.inv(members.population) @ effects
    gradient = from_prior + members.summed(members.loading.mT @ slope.transpose(1, 2, 0))
    ratio = 0.5 * (from_prior * effects).sum(axis=1, keepdims=True) - density
    ratio += members.summed(value.T[:, None])
    usable = np.isfinite(ratio) & np.isfinite(gradient).all(axis=1, keepdims=True)
    ratio = np.where(usable, ratio, -1e300)
    # Capped weights leave every member enough points to fit by.
    weight = np.exp(np.clip(ratio - np.quantile(ratio, 0.85, axis=2, keepdims=True), -30, 0))
    return Cloud(effects, np.where(usable, gradient, 0), weight / weight.sum(axis=2, keepdims=True))


def _bent(effects: Floats, bends: Bends) -> tuple[Floats, Floats]:
    """The flow, and the log of its Jacobian."""
    stretch = np.zeros_like(effects[:, :1])
    for axis, push, origin in _layers(bends):
        along = axis.mT @ effects - origin
        hyperbola = np.hypot(along, BEND_CORNER)
        effects = effects + push * (hyperbola - BEND_HEIGHT)
        stretch += np.log1p(axis.mT @ push * along / hyperbola)
    return effects, stretch


def _unbent(cloud: Cloud, bends: Bends) -> Cloud:
    effects, gradient = cloud.effects.copy(), cloud.gradient.copy()
    for axis, push, origin in reversed(_layers(bends)):
        skew = axis.mT @ push
        after, flat = axis.mT @ effects - origin + skew * BEND_HEIGHT, 1 - skew**2
        along = (after - skew * np.sqrt(after**2 + flat * BEND_CORNER**2)) / flat
        hyperbola = np.sqrt(along**2 + BEND_CORNER**2)
        from_jacobian = skew * BEND_CORNER**2 / (hyperbola**2 * (hyperbola + skew * along))
        effects -= push * (hyperbola - BEND_HEIGHT)
        gradient += axis * (push.mT @ gradient * along / hyperbola + from_jacobian)
    return Cloud(effects, gradient, cloud.weight)


def _layers(bends: Bends) -> list[tuple[Floats, ...]]:
    arrays = (bends.axis[..., None], bends.push[..., None], bends.origin[..., None, None])
    return list(zip(*(array.swapaxes(0, 1) for array in arrays), strict=True))


def _improved(misfit: Callable[[Floats], Floats], sizes: Floats) -> Floats:
    """A Gauss-Newton step, shortened or refused for each member on its own."""
    now, nudge, each = misfit(sizes), 1e-4, np.eye(sizes.shape[1])
    slopes = np.stack([misfit(sizes + nudge * one) - now for one in each], axis=1) / nudge
    ridge = _RIDGE * (1 + (now**2).sum(axis=1))[:, None, None]
    pull = slopes @ now[..., None] + ridge * sizes[..., None]
    step = -np.linalg.solve(slopes @ slopes.mT + ridge * each, pull)[..., 0]
    tried = np.array([sizes, sizes + step, sizes + 0.4 * step])
    losses = np.array([(one**2).sum(axis=1) for one in (now, *map(misfit, tried[1:]))])
    losses += ridge.ravel() * (tried**2).sum(axis=2)
    return tried[np.nanargmin(losses, axis=0), np.arange(len(sizes))]
