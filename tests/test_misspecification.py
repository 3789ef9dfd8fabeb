"""Conclusions where the model did not generate the data, or a summary has no stable mean."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import assert_same_means

import hsdt
from hsdt.inference import meta, predictive
from hsdt.inference.intervals import summarise_ratio
from hsdt.inference.statistics import FALSE_ALARMS, select_failed_checks
from hsdt.models.lapses import LapseTimes


def test_a_variable_nondecision_time_fails_the_leading_edge_check():
    """The values are near those that real topics give when non-decision time may vary."""
    rng, shape = np.random.default_rng(1), (40, 2, 100)
    threshold, drift, nondecision = np.exp(rng.normal(0, 0.15, (3, 40, 2, 1))) * np.reshape(
        [0.6, 1.0, 0.5], (3, 1, 1, 1)
    )
    times = rng.wald(threshold / drift, threshold**2, (2, *shape)).min(axis=0)
    times += nondecision + rng.uniform(-0.1, 0.1, shape)
    levels = [range(40), ["compatible", "incompatible"], range(100)]
    index = pd.MultiIndex.from_product(levels, names=["participant", "block", "trial"])
    fit = hsdt.fit_iat(index.to_frame(index=False).assign(rt=times.ravel()), progress=False)
    failed = select_failed_checks(fit.table("checks")).query("statistic == 'leading edge'")
    assert len(failed) == 2
    assert (failed["observed"] > failed["predicted"]).all()
    for text in (repr(fit), fit.report()):
        assert "Model check failed" in text


def test_the_generating_model_passes_its_checks(small_fit):
    assert "leading edge" in set(small_fit.table("checks")["statistic"])
    assert "Model check failed" not in repr(small_fit) + small_fit.report()


def test_checks_rarely_fail_by_chance():
    rng, set_count = np.random.default_rng(1), 400
    statistics = rng.normal(size=(1 + predictive.REPLICATES, set_count, 9))
    checks = pd.DataFrame(predictive.band(statistics))
    failure_count = sum(
        len(select_failed_checks(c)) > 0 for _, c in checks.groupby(checks.index // 9)
    )
    assert failure_count <= stats.binom.ppf(0.99, set_count, FALSE_ALARMS)


def test_a_ratio_with_a_divisor_near_zero_has_a_stable_estimate():
    divisors = np.abs(np.random.default_rng(1).normal(size=(20, 1600)))
    estimates = [summarise_ratio(2 / divisor)["estimate"] for divisor in divisors]
    # The median of 1,600 half-normal draws has a relative standard error of 2.9%.
    np.testing.assert_allclose(estimates, 2 / stats.halfnorm.median(), rtol=4 * 0.029)


def test_null_betas_are_not_significant_over_topics():
    betas = np.random.default_rng(1).normal(0, 0.1, 39)
    regressions = pd.DataFrame({"topic": range(39), "beta": betas, "se": 0.1}).assign(
        outcome="d1", method="posterior means", score="caution", r2=betas**2, r2_without=betas**2
    )
    rows = pd.DataFrame(meta.over_regressions(regressions)).set_index(["statistic", "summary"])
    assert rows.loc[("beta", "mean"), "p"] == pytest.approx(stats.ttest_1samp(betas, 0).pvalue)
    assert rows.loc[("absolute beta", "mean"), "estimate"] == pytest.approx(np.abs(betas).mean())
    assert set(rows["p"].dropna().index.get_level_values("statistic")) == {"beta"}


def simulate_diffusion(rng, threshold, drift, nondecision, count):
    """Euler steps from the middle, which share no code with the model's simulator."""
    step = threshold**2 / 2000
    paths = np.cumsum(rng.normal(drift * step, np.sqrt(step), (count, 4000)), axis=1)
    # Moving the boundaries in by 0.5826 step SDs corrects for crossings between steps.
    has_crossed = np.abs(paths) > threshold / 2 - 0.5826 * np.sqrt(step)
    index = np.where(has_crossed.any(axis=1), has_crossed.argmax(axis=1), -1 % paths.shape[1])
    response = (paths[np.arange(count), index] > 0).astype(int)
    return pd.DataFrame(
        {"participant": 1, "rt": nondecision + (index + 1) * step, "response": response}
    )


def estimate_diffusion(trials, *restrictions):
    fit = hsdt.fit("ddm", trials, method="pooled", restrictions=restrictions, progress=False)
    assert fit.converged
    table = fit.parameters.set_index("parameter")
    return table.assign(se=(table["high"] - table["low"]) / (2 * stats.norm.ppf(0.975)))


def test_one_very_slow_trial_changes_no_estimate():
    rng = np.random.default_rng(1)
    trials = simulate_diffusion(rng, 1.4, 2.0, 0.35, 600)
    trials.loc[:11, "rt"] = rng.uniform(0, 5, 12)
    clean, with_outlier = (
        estimate_diffusion(table).loc[["threshold", "drift"]]
        for table in (trials, trials.assign(rt=trials["rt"].mask(trials.index == 0, 282)))
    )
    assert (abs(with_outlier["estimate"] - clean["estimate"]) < clean["se"] / 2).all()


def test_fast_guesses_leave_an_accurate_task_unbiased():
    rng = np.random.default_rng(2)
    trials = simulate_diffusion(rng, 1.6, 3.0, 0.35, 1000)
    trials.loc[:29, ["rt", "response"]] = np.c_[rng.uniform(0.1, 0.3, 30), np.arange(30) % 2]
    table = estimate_diffusion(trials, "drift_sd = 0", "start = 0.5").loc[["threshold", "drift"]]
    assert (abs(table["estimate"] - [1.6, 3.0]) < 3 * table["se"]).all()


def test_lapses_do_not_stand_in_for_errors():
    """A variable non-decision time favours a high threshold, which only the errors rule out."""
    rng = np.random.default_rng(3)
    trials = simulate_diffusion(rng, 1.0, 3.0, 0.4, 1000)
    trials["rt"] += rng.normal(0, 0.06, len(trials))
    trials = trials[trials["rt"].between(0.3, 0.9)]
    options = {"window": [0.3, 0.9], "restrictions": ["drift_sd = 0", "start = 0.5"]}
    fit = hsdt.fit("ddm", trials, method="pooled", progress=False, **options)
    values = fit.parameters.set_index("parameter")["estimate"]
    error_rate = 1 / (1 + np.exp(values["threshold"] * values["drift"]))
    low, high = stats.binomtest(int((trials["response"] == 0).sum()), len(trials)).proportion_ci(
        0.999
    )
    assert low < error_rate < high


@pytest.mark.parametrize("model", ["ddm", "rdm"])
def test_default_priors_follow_a_slow_task(model):
    """Times 16 times as long mean a threshold 4 times as high and a drift a quarter as large."""
    rng = np.random.default_rng(4)
    trials = simulate_diffusion(rng, 1.6, 0.8, 0.5, 400).assign(participant=np.arange(400) % 8)
    fast, slow = (
        hsdt.fit(model, trials.assign(rt=factor * trials["rt"]), progress=False)
        for factor in (1, 16)
    )
    assert fast.converged and slow.converged
    for name, ratio in {"threshold": 4, "drift": 1 / 4, "nondecision": 16}.items():
        draws = [fit.tree["posterior"][name] for fit in (fast, slow)]
        assert_same_means(draws[0] * ratio, draws[1])


@given(st.booleans(), st.floats(0, 1), st.floats(1.5, 100), st.floats(0.001, 0.999))
def test_lapse_density_cdf_and_quantile_agree(has_tail, start, end, probability):
    lapses = LapseTimes(start, end, has_tail)
    time = float(lapses.compute_quantile(np.array(probability)))
    assert lapses.compute_cdf(time) == pytest.approx(probability)
    area = integrate.quad(lapses.compute_density, start, time, points=[min(end, time)])[0]
    assert area == pytest.approx(probability)


def test_drift_rate_and_drift_bias_are_separate_contrasts():
    trials = simulate_diffusion(np.random.default_rng(5), 1.4, 1.0, 0.3, 80)
    trials = trials.assign(stimulus=trials.index % 2, load=np.where(trials.index < 40, "a", "b"))
    contrasts = hsdt.prepare("ddm", trials, formulas="drift ~ load").contrasts
    # From load a to b the rate falls from 3 to 2, and the bias rises from 0 to 0.5.
    drifts = {("0", "a"): -3, ("1", "a"): 3, ("0", "b"): -1.5, ("1", "b"): 2.5}
    values = {
        contrast.name: contrast.weights
        @ [
            drifts[cell]
            for cell in zip(contrast.cells["stimulus"], contrast.cells["load"], strict=True)
        ]
        for contrast in contrasts
    }
    assert values["drift rate: load b - a"] == pytest.approx(-1)
    assert values["drift: load b - a"] == pytest.approx(0.5)
