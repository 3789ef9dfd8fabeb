"""Predictive checks, prior sensitivity, calibration, design analysis and the audit."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import run

import hsdt
from hsdt.design.population import prior_population
from hsdt.inference.calibration import calibration_table

SCORE = "mean: condition b - a"
PLAN = """\
[data]
trials = "none.csv"
scale = [0, 1]
[model]
name = "evsd"
formulas = "mean ~ condition + (1 | participant)"
[sampling]
chains = 2
[rehearsal]
participants = 8
trials = 40
within = {condition = ["a", "b"]}
"""


@pytest.fixture(scope="module")
def ratings():
    counts = hsdt.simulate("evsd", {"mean": [1, 1.3]}, participants=16, ratings=4, trials=150)
    odd = (counts["participant"] == 5) & (counts["signal"] == 1)
    counts.loc[odd, "count"] = np.tile([70, 5, 5, 70], 2)
    return counts


@pytest.fixture(scope="module")
def rating_fit(ratings):
    return hsdt.fit("evsd", ratings, formulas="mean ~ condition", progress=False)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


def test_the_participant_whom_the_model_cannot_describe_is_named(rating_fit, tmp_path):
    finished = run("check", rating_fit.save(tmp_path))
    assert "fit badly (1 of 16): '5'" in finished.stderr
    assert "fit badly (1 of 16)" in (tmp_path / "report.html").read_text()
    assert len(pd.read_csv(io.StringIO(finished.stdout))) == 2 * 2 * 3
    assert run("check", tmp_path, "--out", tmp_path).returncode == 2


def test_checks_of_a_true_model_use_the_fields_statistics(small_fit):
    tables = hsdt.check(small_fit)
    assert not tables["participant_checks"]["fits_badly"].any()
    checks = tables["checks"].set_index(["statistic", "cell"])
    medians = small_fit.trials.groupby(["block", "participant"])["rt"].median()
    assert checks["observed"]["50% quantile", "block compatible"] == pytest.approx(
        medians["compatible"].mean()
    )
    assert checks["observed"].iloc[-1] == pytest.approx(small_fit.scores["d1"].mean(), abs=0.01)
    assert (abs(checks["observed"] - checks["predicted"]) < checks["high"] - checks["low"]).all()


def test_a_prior_check_follows_the_priors(ratings, plan):
    tight = {"mean": 0.8, "sd": 1e-3, "spread": 1e-3}
    analysis = hsdt.prepare("evsd", ratings, priors={"criterion": tight})
    checks = hsdt.check(analysis)["checks"].set_index("statistic")["predicted"]
    assert checks["false-alarm rate: 3 or more"] == pytest.approx(stats.norm.sf(0.8), abs=0.005)
    assert "observed" not in hsdt.check(plan)["checks"]


def test_a_prior_check_that_fails_costs_no_sampling(small_trials, monkeypatch):
    monkeypatch.setattr("hsdt.study.analysis.prior_checks", lambda *_: 1 / 0)
    monkeypatch.setattr("hsdt.study.analysis.sample", lambda *_: pytest.fail("sampled first"))
    with pytest.raises(ZeroDivisionError):
        hsdt.prepare_iat(small_trials).run()


def test_correlations_from_the_prior_are_lkj(small_trials):
    design, rng = hsdt.prepare_iat(small_trials).design, np.random.default_rng(1)
    draws = np.array([prior_population(design, rng).correlation for _ in range(1500)])
    marginal = stats.beta(4, 4, -1, 2)  # shape - 1 + size / 2
    assert min(stats.kstest(column, marginal.cdf).pvalue for column in draws.T) > 1e-4


def test_reweighting_agrees_with_a_fit_under_the_other_prior(ratings):
    fits = [
        hsdt.fit(
            "evsd",
            ratings,
            formulas="mean ~ condition + (1 | participant)",
            priors={"mean": {"effect_sd": sd}},
            progress=False,
        )
        for sd in (0.2, 0.1)
    ]
    tables = hsdt.sensitivity(fits[0], progress=False)
    table = tables["sensitivity"].set_index("prior")
    first, other = (fit.contrasts.iloc[0] for fit in fits)
    halved = table.loc["priors on differences × 0.5"]
    assert halved["method"] == "reweighted" and halved["shift"] < -0.3
    assert halved["estimate"] == pytest.approx(other["estimate"], abs=0.006)
    assert table.loc["as fitted", "log10_bf01_large"] == pytest.approx(first["log10_bf01_large"])
    # A Bayes factor has its own prior on the difference.
    assert halved["log10_bf01_large"] == pytest.approx(first["log10_bf01_large"], abs=0.1)
    assert "<img" in tables.report()


@pytest.mark.parametrize(("width", "passes"), [(1, True), (0.7, False)])
def test_calibration_catches_a_posterior_that_is_too_narrow(width, passes):
    true = np.random.default_rng(1).normal(size=300)
    ranks = (100 * stats.norm.cdf(true / width)).astype(int).clip(0, 99)
    interval = {"estimate": 1e-3 * true, "low": -1.96 * width, "high": 1.96 * width}
    estimates = pd.DataFrame({"quantity": "x", "true": true, "rank": ranks, **interval})
    assert calibration_table(estimates, 99, tested=True)["passed"].item() == passes


def test_calibration_resumes_and_keeps_other_results(plan):
    plan.write_text(PLAN.replace("chains = 2", "chains = 2\nmax_draws = 100"))
    out = plan.parent / "out"
    first = hsdt.calibrate(plan, out, sets=10, progress=False)
    finished = run("calibrate", plan, "--out", out, "--sets", 12)
    assert "2 batches of simulated data, 1 to fit" in finished.stderr
    assert finished.returncode == 0 and "No fault was found" in finished.stderr
    again = pd.read_csv(out / "estimates.csv")
    pd.testing.assert_frame_equal(again[again["set"] <= 10], first["estimates"])
    assert first["calibration"].set_index("quantity")["correlation"]["coefficient: mean"] > 0.9
    with pytest.raises(hsdt.InputError, match="other settings"):
        hsdt.design_analysis(plan, out, progress=False)


def test_a_larger_study_decides_more_often_and_scores_more_reliably(plan):
    plan.write_text(PLAN.replace("chains = 2", "chains = 4"))
    with pytest.raises(hsdt.InputError, match=f"Did you mean '{SCORE}'"):
        hsdt.design_analysis(plan, plan.parent / "out", effects={"mean: condition a - b": 1})
    tables = hsdt.design_analysis(
        plan, plan.parent / "out", effects={SCORE: 0.5}, trials=[8, 600], sets=3, progress=False
    )
    small = tables["decisions"].query("rope == 'small'")
    assert small["true"].tolist() == pytest.approx([0.5, 0.5])
    assert small["different"].iloc[0] < 0.5 < small["different"].iloc[1]
    reliability = tables["reliability"].query("score == 'mean'")["reliability"].tolist()
    assert reliability[0] < 0.8 < reliability[1]


def test_an_effect_may_have_a_decimal_comma(plan):
    plan.write_text(PLAN.replace("chains = 2", "chains = 2\nmax_draws = 20"))
    out = plan.parent / "out"
    run("design", plan, "--out", out, "--sets", 2, "--effect", f"{SCORE}=0,5")
    assert pd.read_csv(out / "decisions.csv")["true"].tolist() == pytest.approx([0.5] * 3)


def test_the_audit_blames_the_measure_that_assumes_the_other_model():
    def false_alarms(model, **values):
        table = hsdt.audit(model, values, participants=[40], trials=200, sets=200)["audit"]
        return table["false_alarms"].tolist()

    difference, d_prime = false_alarms("evsd")
    assert difference > 0.9 and d_prime < 0.12
    difference, d_prime = false_alarms("2htm")
    assert difference < 0.12 and d_prime > 0.9
    with pytest.raises(hsdt.InputError, match="every other parameter one"):
        hsdt.audit("uvsd", {"mean": [1, 2]})
