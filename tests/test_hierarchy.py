"""The Stan hierarchy against the same density written with scipy."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.differentiate import jacobian
from support import build_random_coordinates, density_gaps, stan_likelihood

import hsdt
from hsdt.engine.bending import _bent, _unbent
from hsdt.engine.cloud import Cloud

FORMULAS = {
    "correlated": [],
    "items and uncorrelated terms": [
        "threshold ~ block + (block || participant)",
        "drift ~ block + (block | item)",
    ],
}


def correlation_matrix(values, pairs, size):
    matrix = np.eye(size)
    for value, (row, column) in zip(values, pairs, strict=True):
        matrix[row, column] = matrix[column, row] = value
    return matrix


def correlations_from_partials(raw, pairs, size):
    root = np.eye(size)
    for tie, (row, column) in zip(np.tanh(raw), pairs, strict=True):
        root[row, column] = tie * root[row, row]
        root[row, row] *= np.sqrt(1 - tie**2)
    return np.array([(root @ root.T)[pair] for pair in pairs])


def expected_density(target, coordinates, draws):
    design = target.design
    group = coordinates.centre + coordinates.root @ draws.group_raw[0, 0]
    fixed, spreads, correlations = draws.fixed[0, 0], draws.spread[0, 0], draws.correlation[0, 0]
    raw_spreads, raw_partials = np.split(group[len(fixed) :], [len(spreads)])
    effects = target.split_effects(draws.effects[0].astype(float))
    total = stan_likelihood(target, design.linear(fixed[None], effects))[0].sum()
    total += sum(
        stats.norm.logpdf(b, c.prior_mean, c.prior_scale)
        for b, c in zip(fixed, design.fixed, strict=True)
    )
    total += stats.logistic.logcdf(raw_spreads).sum()
    for index, (grouping, effect) in enumerate(zip(design.groupings, effects, strict=True)):
        size, pairs = len(grouping.coefficients), grouping.pairs
        spread, spreads = np.split(spreads, [size])
        values, correlations = np.split(correlations, [len(pairs)])
        raw, raw_partials = np.split(raw_partials, [len(pairs)])
        correlation = correlation_matrix(values, pairs, size)
        covariance = correlation * np.outer(spread, spread)
        total += stats.halfnorm.logpdf(
            spread, scale=[c.prior_scale for c in grouping.coefficients]
        ).sum()
        total += (design.lkj_shape - 1) * np.linalg.slogdet(correlation)[1]
        slopes = jacobian(
            lambda x, p=pairs, s=size: np.apply_along_axis(correlations_from_partials, 0, x, p, s),
            raw,
        )
        total += np.linalg.slogdet(slopes.df)[1]
        total += stats.multivariate_normal(cov=covariance).logpdf(effect[0]).sum()
        guessed = (
            coordinates.guess.precision[index]
            if coordinates.guess
            else np.zeros((len(effect[0]), 1, 1))
        )
        total -= 0.5 * np.linalg.slogdet(guessed + np.linalg.inv(covariance))[1].sum()
    if coordinates.guess and coordinates.guess.bends:
        total += log_stretch(coordinates.guess.bends, fixed, effects[0][0][..., None])
    return total


def log_stretch(bends, fixed, effects):
    """The log Jacobian of the bends that led to these effects, by finite differences."""
    bends = replace(bends, origin=bends.origin - bends.coupling @ fixed)
    before = _unbent(Cloud(effects, 0 * effects, None), bends).effects
    steps = 1e-6 * np.eye(effects.shape[1])
    slopes = (_bent(before + steps, bends)[0] - _bent(before - steps, bends)[0]) / 2e-6
    return np.linalg.slogdet(slopes)[1].sum()


@pytest.mark.parametrize(
    ("name", "guessing"), [*product(FORMULAS, ["no", "straight"]), ("correlated", "bent")]
)
def test_the_density_is_the_models_whatever_the_guess(name, guessing):
    trials = hsdt.simulate_iat(4, trials=12)
    analysis = hsdt.prepare_iat(trials.assign(item=trials.index % 3), formulas=FORMULAS[name])
    target = analysis.plain_target()
    coordinates = build_random_coordinates(target.design, guessing)
    expected = partial(expected_density, target, coordinates)
    assert np.ptp(density_gaps(target, coordinates, expected)) < 1e-3
