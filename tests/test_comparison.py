"""`hsdt compare`, and the pointwise likelihood under it."""

import io

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp
from support import rows_apart, run, stan_likelihood

import hsdt
from hsdt.backends.base import prepare_program
from hsdt.design.population import typical_population
from hsdt.engine.chains import Draws
from hsdt.inference import loo
from hsdt.study.restoring import restored_analysis

BIASES = {
    "uvsd": {"mean": 1.6, "sd": 1.2, "criterion": [-0.8, 0.0, 0.8, 1.6, 2.4]},
    "2htm": {"detect_signal": 0.5, "detect_noise": 0.5, "guess": [0.9, 0.7, 0.5, 0.3, 0.1]},
}
FORMULAS = {
    "uvsd": "criterion ~ condition + (1 | participant)",
    "2htm": "guess ~ condition + (1 | participant)",
}


@pytest.mark.parametrize("truth", BIASES)
def test_the_generating_model_wins(truth, tmp_path):
    counts = hsdt.simulate(truth, BIASES[truth], participants=20, trials=200)
    for model, formula in FORMULAS.items():
        hsdt.fit(model, counts, formulas=formula, progress=False).save(tmp_path / model)
    finished = run("compare", tmp_path / "uvsd", tmp_path / "2htm", "--out", tmp_path / "out")
    table = pd.read_csv(io.StringIO(finished.stdout))
    assert table.columns[0] == "fit" and table["fit"][0] == truth
    assert table["difference"][1] < -3 * table["difference_se"][1]
    assert table["trials"].tolist() == [40_000] * 2
    assert (tmp_path / "out/report.html").is_file()


@pytest.mark.parametrize("model", ["iat", "ddm"])
def test_pointwise_values_are_those_of_each_trial_alone(model, monkeypatch):
    monkeypatch.setattr(loo, "_VALUES_AT_ONCE", 100)
    if model == "iat":
        analysis = hsdt.prepare_iat(hsdt.simulate_iat(3, trials=25))
    else:
        trials = hsdt.simulate("ddm", {"drift": 1}, participants=3, trials=50, deadline=1)
        analysis = hsdt.prepare("ddm", trials.round({"rt": 2}), window=[0.25, 3])
    family, design, trials = analysis.specification.family, analysis.design, analysis.dataset.trials
    typical, rng = typical_population(design), np.random.default_rng(1)
    group = type(typical)(*(np.tile(part, (1, 2, 1)) for part in vars(typical).values()))
    target = analysis.quantities_of(Draws.of(group)).target
    draws = Draws.of(group, 0.05 * rng.normal(size=(1, 2, target.n_effects)))
    linear = design.linear(draws.fixed[0], target.split_effects(draws.effects[0]))
    alone, _ = stan_likelihood(rows_apart(family, trials), linear[:, design.unit_of_row])
    pointwise = loo.Pointwise(family, target, trials, prepare_program(family.program))
    places, values = map(np.concatenate, zip(*pointwise.pieces(draws), strict=True))
    assert pointwise.weights.sum() == len(trials)
    np.testing.assert_allclose(values, alone.T[pointwise.rows[places]], atol=1e-5)


def test_leaving_out_matches_the_exact_answer_and_arviz():
    rng = np.random.default_rng(1)
    observed = np.r_[rng.normal(size=19), 4.5]
    means = rng.normal(observed.mean(), 20**-0.5, 4000)  # the posterior under a flat prior
    log_likelihood = -0.5 * (observed[:, None] - means) ** 2
    others, variance = (observed.sum() - observed) / 19, 1 + 1 / 19
    exact = -0.5 * ((observed - others) ** 2 / variance + np.log(variance))
    ours, k = loo.leave_one_out(log_likelihood)
    np.testing.assert_allclose(ours, exact, atol=0.04)
    weights, their_k = array_stats.psislw(log_likelihood)
    theirs = logsumexp(weights + log_likelihood, axis=1) - logsumexp(weights, axis=1)
    np.testing.assert_allclose(ours, theirs, atol=0.002)
    assert k[-1] == their_k[-1]


def test_an_influential_trial_is_predicted_by_a_refit():
    trials = hsdt.simulate("rdm", {"lapse": 0}, participants=4, trials=40).round({"rt": 3})
    trials.loc[0, "rt"] = 0.5 * trials["rt"].min()
    options = {"restrictions": ["lapse = 0"], "progress": False}
    fit = hsdt.fit(
        "rdm", trials, formulas="nondecision + drift_error ~ 1 + (0 | participant)", **options
    )
    smoothed, exact = (
        hsdt.compare([fit, fit], refit=refit, progress=False)["comparison"].iloc[0]
        for refit in (False, True)
    )
    assert exact["high_k"] >= 1 and exact["refitted"] and not smoothed["refitted"]
    assert exact["elpd"] < smoothed["elpd"] - 2


def test_unlike_fits_are_refused_and_likelihoods_go_by_aic(small_fit):
    counts = hsdt.simulate("uvsd", {"sd": 1.5}, participants=6, ratings=6, trials=300)
    equal, unequal = (
        hsdt.fit(m, counts, method="pooled", progress=False) for m in ("evsd", "uvsd")
    )
    assert hsdt.compare([equal, unequal])["comparison"]["fit"].tolist() == ["uvsd", "evsd"]
    each = hsdt.fit("uvsd", counts, method="individual", progress=False)
    for fits, message in [
        ([equal], "two or more"),
        ([equal, small_fit], "different data"),
        ([equal, each], "their method"),
    ]:
        with pytest.raises(hsdt.InputError, match=message):
            hsdt.compare(fits)


def test_a_saved_fit_gives_back_its_model(small_fit, small_trials, tmp_path):
    restored = restored_analysis(hsdt.load(small_fit.save(tmp_path)))
    original = hsdt.prepare_iat(small_trials)
    assert repr(restored) == repr(original)
    np.testing.assert_array_equal(restored.design.unit_of_row, original.design.unit_of_row)
