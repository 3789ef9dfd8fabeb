import re
from dataclasses import replace

import numpy as np
import pytest

import hsdt
from hsdt.engine import tuning
from hsdt.engine.gate import Watched, judge
from hsdt.engine.refinement import QuadratureCheck


def mixed(*shape):
    return np.random.default_rng(1).normal(size=(4, 1000, *shape))


def faults(group=None, scores=None, divergences=0):
    watched = Watched(
        {"x": mixed() if group is None else group}, [mixed(200) if scores is None else scores], 200
    )
    return judge(watched, divergences).faults()


def test_independent_draws_pass():
    assert faults() == []


def test_a_divergence_fails_though_r_hat_is_one():
    assert faults(divergences=1) == ["1 divergent transitions"]


def test_a_chain_apart_fails():
    assert "R-hat" in faults(mixed() + np.array([[0], [0], [0], [0.6]]))[0]


def test_few_effective_draws_fail():
    assert any(
        "effective draws" in fault for fault in faults(np.repeat(mixed()[:, :50], 20, axis=1))
    )


def test_chains_that_never_move_fail():
    assert faults(np.ones((4, 1000)))


@pytest.mark.parametrize(("stuck", "passes"), [(2, True), (3, False)])
def test_one_percent_of_participants_may_miss(stuck, passes):
    scores = mixed(200)
    scores[0, :, :stuck] += 3
    assert (faults(scores=scores) == []) == passes


@pytest.mark.parametrize(
    "figure", [{"total_error": 2}, {"participants_within": 0.9}, {"largest_shift": np.nan}]
)
def test_a_poor_quadrature_fails(figure):
    check = replace(QuadratureCheck(0.1, 0.01, 1.0, 0.01, 100), **figure)
    assert replace(judge(Watched({"x": mixed()}, [], 1), 0), quadrature=check).faults()


def test_too_long_a_step_is_remedied(small_trials, monkeypatch):
    warm_up = tuning.Chains.warm_up

    def reckless(chains):
        warm_up(chains)
        chains.step_size = 0.7

    monkeypatch.setattr(tuning.Chains, "warm_up", reckless)
    fit = hsdt.fit_iat(small_trials, progress=False)
    assert "a smaller step" in fit.diagnostics["remedies"][0]
    assert fit.converged
    assert re.search(r"discarded: [^.]*\d for divergent transitions", fit.report())


def test_a_coarse_quadrature_is_caught_and_refined(monkeypatch):
    refine = tuning.Chains.refine
    trials = hsdt.simulate_iat(4, trials=400, fast_guesses=0.04, lapse=0.03)
    monkeypatch.setattr(
        "hsdt.engine.tuning.refine", lambda program, target, levels, *_, **__: levels
    )

    def only_as_a_remedy(chains, draws, strictness):
        if strictness > 1:
            monkeypatch.undo()
            refine(chains, draws, strictness)

    monkeypatch.setattr(tuning.Chains, "refine", only_as_a_remedy)
    with pytest.warns(hsdt.ConvergenceWarning):
        fit = hsdt.fit_iat(trials, sampling={"draws": 50, "max_draws": 60}, progress=False)
    assert any("a finer quadrature" in remedy for remedy in fit.diagnostics["remedies"])
    assert fit.diagnostics["quadrature"]["passed"]
