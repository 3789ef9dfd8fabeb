"""The affine map under which the group-level parameters are nearly standard normal."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit
from scipy.stats import ortho_group

from hsdt.arrays import Bools, Floats, Ints
from hsdt.backends.base import Program
from hsdt.engine.precondition import Approximation
from hsdt.engine.target import Coordinates, Target

_RADIUS = 1.5  # of the probing points, in posterior SDs


def first_coordinates(approximation: Approximation) -> Coordinates:
    """The approximation's estimates, with large-sample scales."""
    knees, partials, spread_scales, partial_scales = [], [], [], []
    for members in approximation.members:
        root = np.linalg.cholesky(members.population)
        spreads = np.linalg.norm(root, axis=1)
        knees += list(spreads / 2)
        for row, column in members.grouping.pairs:
            partials.append(np.arctanh(root[row, column] / np.linalg.norm(root[row, column:])))
        spread_scales += [min(0.8, 3 / np.sqrt(len(members.mean)))] * len(spreads)
        partial_scales += [min(0.3, 2 / np.sqrt(len(members.mean)))] * len(members.grouping.pairs)
    centre = np.r_[approximation.fixed, [np.log(np.expm1(2))] * len(knees), partials]
    scales = np.diag(spread_scales + partial_scales)
    root = block_diag(np.linalg.cholesky(approximation.fixed_covariance), scales)
    return Coordinates(centre, root, np.array(knees), approximation.guess)


def sure_spreads(target: Target, coordinates: Coordinates) -> Bools:
    """Which SDs between members are known to within about a quarter of itself."""
    rows = len(target.design.fixed) + np.arange(len(coordinates.knee))
    raw, error = coordinates.centre[rows], np.linalg.norm(coordinates.root[rows], axis=1)
    return np.asarray(error * expit(raw) <= 0.25 * np.logaddexp(0, raw))


def rescale(
    program: Program,
    target: Target,
    levels: Ints,
    coordinates: Coordinates,
    effects_raw: Floats,
    rng: np.random.Generator,
) -> Coordinates:
    """One Newton step on the log density, averaged over the given rows of raw effects."""
    size = len(coordinates.centre)
    axes = _RADIUS * ortho_group.rvs(size, random_state=rng).reshape(size, size)
    effects = effects_raw[np.arange(size) % len(effects_raw)]
    points = np.block([[axes, effects], [-axes, effects]])
    model = program.load_model(target.sampling_data(levels, coordinates))
    gradient = model.evaluate_log_density(points)[1][:, :size]
    if not np.isfinite(gradient).all():
        return replace(coordinates, root=coordinates.root / 2)
    curvature = -points[:, :size].T @ gradient / (2 * _RADIUS**2)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    change = vectors / np.sqrt(np.maximum(np.abs(values), 0.4))
    step = change.T @ gradient.mean(axis=0)
    root = coordinates.root @ change
    centre = coordinates.centre + root @ (step / max(1.0, np.abs(step).max() / 2))
    return replace(coordinates, centre=centre, root=root)
