from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from hsdt.inference.equivalence import (
    RopeTest,
    cauchy_log_weights,
    normal_log_masses,
    rope_test,
)
from hsdt.inference.intervals import summarise
from hsdt.inference.tables import reliability


def normal_draws(mean, sd, count=200_000, seed=1):
    return np.random.default_rng(seed).normal(mean, sd, count)


def integrate_log10_bf01(observed, error, standardisers, half_width):
    """Under the Cauchy, for a normal likelihood and equally likely values of the standardiser."""

    def compute_likelihood(angle):  # the Cauchy is uniform in the arctangent
        return stats.norm.pdf(observed, np.tan(angle) * standardisers, error).mean()

    edge = np.arctan(half_width)
    below, inside, above = (
        integrate.quad(compute_likelihood, *ends, epsabs=0, limit=200)[0]
        for ends in pairwise([-np.pi / 2, -edge, edge, np.pi / 2])
    )
    return np.log10(inside / edge / (below + above) * (np.pi / 2 - edge))


def draw_posterior(observed, error, prior_sd, count, seed=1):
    variance = 1 / (error**-2 + prior_sd**-2)
    return normal_draws(variance * observed / error**2, np.sqrt(variance), count, seed)


@pytest.mark.parametrize("half_width", [0.1, 0.25, 0.4])
def test_reweighting_matches_integration_under_the_cauchy(half_width):
    difference = draw_posterior(0.15, 0.12, 0.2, 200_000)
    test = rope_test(difference, np.full_like(difference, 0.5), 0.2, half_width)
    assert test.method == "draws"
    expected = integrate_log10_bf01(0.15, 0.12, np.array([0.5]), half_width)
    assert test.log10_bf01 == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("observed", "error", "prior_sd", "standardiser"),
    [
        (0.5, 0.1, 0.5, 0.02),  # the Cauchy's peak lies far outside the draws
        (0.1, 0.2, 0.5, 0.02),  # it is far narrower than the posterior
        (0.3, 0.5, 0.3, 0.3),  # the likelihood is wider than the model's prior
        (1.5, 0.25, 0.2, 0.3),  # the likelihood conflicts with that prior
        (0.0, 0.01, 0.5, 0.3),  # almost no draw lies outside
    ],
)
def test_the_error_covers_the_truth_where_weights_fail(observed, error, prior_sd, standardiser):
    difference = draw_posterior(observed, error, prior_sd, 1600)
    test = rope_test(difference, np.full_like(difference, standardiser), prior_sd, 0.1)
    expected = integrate_log10_bf01(observed, error, np.array([standardiser]), 0.1)
    assert test.method == "normal tail"
    assert test.log10_bf01 == pytest.approx(expected, abs=3 * test.error)


def test_an_uncertain_standardiser_still_gives_a_cauchy_prior():
    rng = np.random.default_rng(2)
    difference, standardiser = rng.normal(0, 1, 400_000), rng.uniform(0.1, 0.5, 400_000)
    near = np.abs(difference / standardiser) < 3
    weights = np.exp(cauchy_log_weights(difference, standardiser, 1.0))[near]
    share = weights @ (np.abs(difference / standardiser)[near] < 0.4) / weights.sum()
    assert share == pytest.approx(np.arctan(0.4) / np.arctan(3), abs=0.005)


@pytest.mark.parametrize(("mean", "sd"), [(5, 0.05), (0, 0.001)])
def test_no_draw_on_one_side_gives_a_finite_labelled_figure(mean, sd):
    draws = normal_draws(mean, sd, 2000)
    test = rope_test(draws, np.ones_like(draws), np.inf, 0.1)
    assert np.isfinite([test.log10_bf01, test.error]).all()
    assert test.method == "normal tail"
    assert test.decision(mean == 0, 10) == ("equivalent" if mean == 0 else "different")


def test_the_tail_holds_when_the_standardiser_is_uncertain():
    difference, standardiser = (
        normal_draws(1.0, 0.2, 4000),
        np.exp(normal_draws(-1.2, 0.4, 4000, 2)),
    )
    test = rope_test(difference, standardiser, np.inf, 0.1)
    quantiles = np.exp(stats.norm.ppf((np.arange(4000) + 0.5) / 4000, -1.2, 0.4))
    expected = integrate_log10_bf01(1.0, 0.2, quantiles, 0.1)
    assert test.log10_bf01 == pytest.approx(expected, abs=3 * test.error)


def test_the_stated_error_is_the_spread_over_seeds():
    samples = [normal_draws(0.3, 0.2, 2000, seed) for seed in range(100)]
    tests = [rope_test(draws, np.ones_like(draws), np.inf, 0.1) for draws in samples]
    assert np.mean([t.error for t in tests]) == pytest.approx(
        np.std([t.log10_bf01 for t in tests]), rel=0.25
    )


@pytest.mark.parametrize(
    ("log10_bf01", "error", "hdi_inside", "decision"),
    [
        (1.5, 0.05, True, "equivalent"),
        (1.5, 0.05, False, "undecided"),
        (1.05, 0.05, True, "undecided"),
        (-1.05, 0.05, False, "undecided"),
        (-1.2, 0.05, False, "different"),
    ],
)
def test_decisions(log10_bf01, error, hdi_inside, decision):
    assert RopeTest(log10_bf01, error, "draws").decision(hdi_inside, 10) == decision


@given(st.floats(-50, 50), st.floats(1e-3, 10), st.floats(0.01, 1))
def test_normal_odds_are_finite_and_right(mean, sd, half_width):
    odds = np.subtract(*normal_log_masses(np.array(mean), sd, np.array(half_width)))
    inside = np.diff(stats.norm.cdf([-half_width, half_width], mean, sd)).item()
    assert np.isfinite(odds)
    assert stats.logistic.cdf(odds) == pytest.approx(inside, abs=1e-9)


def test_the_interval_is_the_95_percent_hdi():
    found = summarise(np.random.default_rng(1).exponential(size=200_000))
    assert [found["low"], found["high"]] == pytest.approx([0, -np.log(0.05)], abs=0.03)


def test_reliability_is_the_true_share_of_variance():
    rng = np.random.default_rng(1)
    observed = rng.normal(0, np.sqrt(1 + 0.5), 5000)  # true variance 1, error variance 0.5
    draws = rng.normal(observed / 1.5, np.sqrt(0.5 / 1.5), (2, 200, 5000))
    assert reliability(draws) == pytest.approx(1 / 1.5, abs=0.015)
