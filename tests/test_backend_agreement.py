"""stanli against CmdStan: every program's log density and gradient at seeded points."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import build_random_coordinates

import hsdt
from hsdt.backends.base import NutsConfig, prepare_program
from hsdt.backends.cmdstan import build
from hsdt.backends.sources import list_stan_files
from hsdt.engine.quadrature import EXACT

# The back ends round differently (CmdStan fuses and vectorises). A survival function subtracts
# nearly equal terms, which can cost half of a double's 16 digits.
TOLERANCE = 1e-8
# Where a category's probability underflows to its floor of 1e-300, CmdStan's vectorised exp gives
# about 1e-308 for 0. The outer bounds of 1e4 magnify that remainder of 1e-8 in the gradient.
UNDERFLOW_TOLERANCE = 1e-6


def prepare_iat(**options):
    trials = hsdt.simulate_iat(4, trials=30)
    return hsdt.prepare_iat(trials.assign(item=trials.index % 3), **options)


def prepare_choices(model, response_count=2, has_timeouts=False, **options):
    rng, row_count = np.random.default_rng(1), 96
    stimulus = rng.integers(response_count, size=row_count)
    response = np.where(rng.random(row_count) < 0.75, stimulus, (stimulus + 1) % response_count)
    trials = pd.DataFrame(
        {
            "participant": np.arange(row_count) % 3,
            "stimulus": stimulus,
            "response": response,
            "rt": 0.3 + rng.uniform(0, 1.2, row_count) ** 2,
        }
    )
    if has_timeouts:
        trials = trials.assign(deadline=1.5)
        trials.loc[trials["rt"] > 1.5, ["rt", "response"]] = np.nan
    return hsdt.prepare(model, trials, **options)


def prepare_ratings(model, **options):
    cells = pd.MultiIndex.from_product(
        [range(3), [0, 1], range(1, 7)], names=["participant", "signal", "response"]
    ).to_frame(index=False)
    rate = np.where(cells["signal"], cells["response"], 7 - cells["response"])
    counts = cells.assign(count=1 + np.random.default_rng(1).poisson(4 * rate))
    return hsdt.prepare(model, counts, **options)


RANGES = ["drift_sd ~ 1", "start_range ~ 1", "nondecision_range ~ 1"]
CASES = {
    "iat": prepare_iat,
    "iat with items": partial(prepare_iat, formulas="drift ~ block + (block | item)"),
    "published": partial(prepare_iat, spec="published"),
    "rdm": partial(prepare_choices, "rdm", window=[0.25, 3]),
    "rdm with timeouts": partial(prepare_choices, "rdm", 3, has_timeouts=True),
    "rdm with corrections": partial(prepare_choices, "rdm", corrections=True),
    "ddm": partial(prepare_choices, "ddm", window=[0.25, 3]),
    "ddm with ranges": partial(prepare_choices, "ddm", has_timeouts=True, formulas=RANGES),
    "uvsd": partial(prepare_ratings, "uvsd"),
    "logistic dpsd": partial(prepare_ratings, "dpsd", distribution="logistic"),
    "msd": partial(prepare_ratings, "msd"),
    "2htm": partial(prepare_ratings, "2htm"),
}


def load_both_models(target, data):
    stan_file = target.likelihood.program
    with pytest.MonkeyPatch.context() as patch:
        # The contract tests build detection as users do. With a threshold near 0, iat_published
        # depends on fused multiply-adds, which an unoptimised build lacks.
        if stan_file.stem not in ("detection", "iat_published"):
            patch.setattr(build, "OPTIMISATION_LEVEL", 0)  # this halves the time to compile
        programs = [prepare_program(stan_file, name) for name in ("stanli", "cmdstan")]
    return [program.load_model(data) for program in programs]


def assert_same_densities(models, points, gradient_tolerance=TOLERANCE):
    (values, gradients), (expected_values, expected_gradients) = (
        model.evaluate_log_density(points) for model in models
    )
    # Stan rejects a point that overflows, and both back ends must reject the same ones.
    is_finite = np.isfinite(expected_values)
    np.testing.assert_array_equal(np.isfinite(values), is_finite)
    np.testing.assert_allclose(values[is_finite], expected_values[is_finite], rtol=TOLERANCE)
    assert is_finite.mean() >= 0.8
    gradients, expected_gradients = gradients[is_finite], expected_gradients[is_finite]
    assert np.isfinite(expected_gradients).all()
    # A component may be a sum that cancels, so its error is relative to the largest component.
    scale = np.abs(expected_gradients).max(axis=1, keepdims=True)
    np.testing.assert_allclose(
        gradients / scale, expected_gradients / scale, atol=gradient_tolerance
    )


def test_the_cases_cover_every_program():
    covered = {prepare().specification.family.program for prepare in CASES.values()}
    assert covered == set(list_stan_files())


@pytest.mark.parametrize("name", CASES)
def test_posterior_density_and_transformed_parameters_agree(name):
    target, rng = CASES[name]().plain_target(), np.random.default_rng(4)
    design = target.design
    levels = np.arange(len(design.units)) % (EXACT + 1)
    for guessing in ("no", "bent" if len(design.groupings) == 1 else "straight"):
        coordinates = build_random_coordinates(design, guessing)
        models = load_both_models(target, target.sampling_data(levels, coordinates))
        group_size = len(coordinates.centre)
        point_sds = np.repeat([0.3, 1, 2], 4)[:, None]  # chains start at 2
        points = point_sds * rng.normal(size=(len(point_sds), group_size + target.n_effects))
        assert_same_densities(models, points)

    inits = {"group_raw": points[:1, :group_size], "effects_raw": points[:1, group_size:]}
    stationary = NutsConfig(draw_count=1, step_size=1e-12, max_depth=1)
    (actual,), (expected,) = (model.sample_chains(inits, stationary, 1) for model in models)
    assert actual.variables.keys() == expected.variables.keys()
    for variable, values in expected.variables.items():  # CmdStan writes 6 digits
        np.testing.assert_allclose(actual.variables[variable], values, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_likelihoods_agree_far_into_the_tails(name):
    target, rng = CASES[name]().plain_target(), np.random.default_rng(5)
    design = target.design
    unit_count = len(design.units)
    _, data = target.probe_data(np.arange(unit_count), np.full(unit_count, EXACT))
    node_count = data.get("n_nodes", 0)
    models = load_both_models(target, data | {"n_probed_nodes": node_count})
    priors = [regression.parameter.prior for regression in design.regressions]
    means, sds = np.repeat([[p.mean for p in priors], [p.sd for p in priors]], unit_count, axis=1)
    distances = np.repeat([0.5, 1, 2, 3], 5)[:, None]  # in prior SDs
    linear = means + distances * sds * rng.normal(size=(len(distances), len(means)))
    points = np.c_[linear, np.ones((len(linear), unit_count + node_count))]
    assert_same_densities(models, points, TOLERANCE if node_count else UNDERFLOW_TOLERANCE)
