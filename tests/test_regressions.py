"""Regressions on the scores, summaries over topics, and power."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.meta_analysis import combine_effects
from support import run

import hsdt
from hsdt.inference import meta, regressions
from hsdt.models.iat import IatRace
from hsdt.plans.plan import Hypothesis, read_plan
from hsdt.plans.verdicts import verdict_table

SCORES = ["caution", "ease", "nondecision"]


def people(seed, size=60, weights=(0.6, -0.2, 0)):
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame(rng.normal(size=(size, 3)) + rng.normal(size=(size, 1)), columns=SCORES)
    return scores, (scores @ np.array(weights) + rng.normal(size=size)).rename("explicit")


@given(st.integers(0, 1000))
def test_least_squares_matches_statsmodels(seed):
    scores, outcome = people(seed)
    outcome[:3] = np.nan
    ours = pd.DataFrame(regressions.least_squares(100 * scores + 5, outcome)).set_index("score")
    z = scores.assign(y=outcome).dropna().apply(lambda column: column / column.std())
    full, reduced = (sm.OLS(z["y"], sm.add_constant(z[x])).fit() for x in (SCORES, SCORES[1:]))
    theirs = np.column_stack([full.params, full.bse, full.conf_int(), full.pvalues])[1:]
    np.testing.assert_allclose(ours[["beta", "se", "low", "high", "p"]], theirs, rtol=1e-7)
    np.testing.assert_allclose(
        ours.loc["caution", ["r2", "r2_without", "f_change", "n"]].astype(float),
        [full.rsquared, reduced.rsquared, full.compare_f_test(reduced)[0], 57],
    )


def test_too_few_people_or_a_constant_outcome_give_no_regression():
    scores, outcome = people(1)
    assert not regressions.least_squares(scores[:9], outcome)
    assert not regressions.least_squares(scores, 0 * outcome)


@given(st.integers(0, 1000))
def test_random_effects_match_statsmodels(seed):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.05, 0.2, 15)
    estimates = rng.normal(0.3, np.hypot(0.4, errors))
    ours, theirs = meta.random_effects(estimates, errors), combine_effects(estimates, errors**2)
    assert ours["estimate"] == pytest.approx(theirs.mean_effect_re, abs=1e-5)
    assert ours["tau"] ** 2 == pytest.approx(theirs.tau2, abs=1e-5)

    moderator = np.arange(15) % 2
    slope = meta.random_effects(estimates, errors, moderator)
    weights = 1 / (errors**2 + slope["tau"] ** 2)
    weighted = sm.WLS(estimates, sm.add_constant(moderator), weights).fit()
    assert weighted.scale == pytest.approx(1)  # the equation that defines their variance
    np.testing.assert_allclose([slope["low"], slope["high"]], weighted.conf_int()[1], atol=1e-8)


def topics_table(weights):
    rows = [
        row | {"topic": str(topic), "converged": True}
        for topic in range(12)
        for row in regressions.least_squares(*people(topic, 4000, weights))
    ]
    return pd.DataFrame(rows)


def test_the_meta_regression_reverses_ease():
    table = topics_table((0.5, -0.5, 0))
    over = pd.DataFrame(meta.over_regressions(table)).set_index("summary")
    assert abs(over.loc["meta-regression", "estimate"]) < 0.02
    caution = over.query("score == 'caution' and statistic == 'beta'").loc["mean", "estimate"]
    assert caution == pytest.approx(table.query("score == 'caution'")["beta"].mean())


@pytest.mark.parametrize(
    ("score", "direction", "expected"),
    [
        ("caution", "largest", "supported"),
        ("ease", "largest", "contradicted"),
        ("ease", "negative", "supported"),
        ("ease", "none", "contradicted"),
        ("nondecision", "none", "supported"),
    ],
)
def test_hypotheses_about_betas(score, direction, expected):
    table = topics_table((0.6, -0.3, 0))
    states = pd.DataFrame({"topic": table["topic"].unique(), "state": "done"})
    hypothesis = Hypothesis(name="H", score=score, outcome="explicit", direction=direction)
    tables = {"topics": states, "regressions": table}
    assert verdict_table([(hypothesis, "")], tables, hsdt.Equivalence())["verdict"][0] == expected


@pytest.mark.slow
def test_the_latent_regression_recovers_a_known_slope():
    rng, size, each, truth = np.random.default_rng(1), 130, 40, 0.7
    levels = rng.normal([0.05, 0.5, 0.36], [0.2, 0.3, 0.05], (size, 3))
    differences = rng.normal(size=(size, 3))
    explicit = truth * differences[:, 0] + np.sqrt(1 - truth**2) * rng.normal(size=size)
    person, block = np.divmod(np.arange(size * 2 * each) // each, 2)
    linear = levels[person] + (block[:, None] - 0.5) * differences[person] * [0.3, 0.3, 0.05]
    values = IatRace().natural_values(np.c_[linear, 0 * block, 0 * block - 6])
    layout = {"participant": person, "block": np.array(["compatible", "incompatible"])[block]}
    fit = hsdt.fit_iat(
        IatRace().simulate(values, pd.DataFrame(layout), rng),
        participants=pd.DataFrame({"participant": range(size), "Explicit": explicit}),
        progress=False,
    )
    latent = fit.regressions.query("method == 'latent'")
    assert list(latent["score"]) == SCORES and latent["converged"].all()
    assert (abs(latent["beta"] - [truth, 0, 0]) < 2.5 * latent["se"]).all()
    assert latent["low"].iloc[0] > 0
    assert set(fit.regressions["outcome"]) == {"explicit", *(f"d{n}" for n in range(1, 7))}


def test_power_is_the_share_of_significant_simulated_regressions():
    size = hsdt.regression_power(0.15, power=0.8)["participants"][0]
    assert size == 55  # Cohen's medium effect, for one predictor of three
    rng, hits = np.random.default_rng(1), []
    for _ in range(600):
        scores = pd.DataFrame(np.linalg.qr(rng.normal(size=(size, 3)))[0] * size**0.5)
        outcome = 0.15**0.5 * scores[0] + rng.normal(size=size)
        hits.append(regressions.least_squares(scores, outcome)[0]["p"] < 0.05)
    assert np.mean(hits) == pytest.approx(0.8, abs=0.06)
    assert run("power", "0.15", "--tested", "4").returncode == 2


def test_the_papers_plan_can_be_rehearsed_and_frozen(tmp_path):
    plan = tmp_path / "paper.toml"
    plan.write_text((Path(__file__).parents[1] / "data/paper.toml").read_text())
    assert hsdt.check_plan(plan, rehearse="simulated")["fault"].tolist() == [""]
    hsdt.freeze_plan(plan)
    assert read_plan(tmp_path / "paper.frozen.toml").hypotheses == read_plan(plan).hypotheses
