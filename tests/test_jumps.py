"""Jumps between a member's modes leave the posterior as it is."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import assert_same_means

import hsdt
from hsdt.engine import positions, tuning
from hsdt.engine.jumps import Jumps, find_jumps

MIXTURE = stats.Mixture([stats.Normal(), stats.Normal(mu=3, sigma=0.5)], weights=[0.7, 0.3])


@given(middle=st.floats(0.5, 2.5), shift=st.floats(1, 5))
def test_any_jump_keeps_a_known_distribution(middle, shift):
    rng = np.random.default_rng(1)
    points = MIXTURE.sample((4000, 3), rng=rng)
    jumps = Jumps(np.array([[-2], [-1]]), np.full((2, 1), middle), np.full((2, 1), shift))
    moved = jumps.attempt(points, lambda tried: MIXTURE.logpdf(tried).sum(axis=1), rng)
    assert (moved != points).any(axis=0).tolist() == [False, True, True]
    assert stats.kstest(moved[:, 1:].ravel(), MIXTURE.cdf).pvalue > 1e-4


def test_only_a_member_that_lingers_is_given_a_jump(small_trials):
    target = hsdt.prepare_iat(small_trials).plain_target()
    means = np.random.default_rng(1).normal(0, 0.25, (4, 20, target.n_effects))
    assert find_jumps(target, means) is None
    places = 7 + 20 * np.arange(6)
    means[0, 8:, places[-1]] += 4
    jumps = find_jumps(target, means)
    assert (jumps.places + target.n_effects).tolist() == [places.tolist()]
    assert np.abs(jumps.shift[0]) == pytest.approx([0, 0, 0, 0, 0, 4], abs=0.3)
    assert jumps.middle[0] == pytest.approx([0, 0, 0, 0, 0, 2], abs=0.3)


def test_a_fit_with_jumps_agrees_with_one_without(small_trials, small_fit, monkeypatch):
    warm_up = tuning.Chains.warm_up

    def with_jumps(chains):
        warm_up(chains)
        places = np.arange(-120, 0).reshape(6, 20).T
        chains._at.jumps = Jumps(places, np.full((20, 6), 0.3), np.full((20, 6), 0.7))

    monkeypatch.setattr(tuning.Chains, "warm_up", with_jumps)
    monkeypatch.setattr(positions, "_MIN_EFFECTS_PER_JUMP", 1)
    fit = hsdt.fit_iat(small_trials, progress=False)
    assert fit.converged
    for name, draws in fit.tree["hierarchy_posterior"].data_vars.items():
        assert_same_means(draws, small_fit.tree["hierarchy_posterior"][name])
