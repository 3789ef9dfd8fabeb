import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import hsdt
from hsdt.classical.indices import auc_variance
from hsdt.classical.significance import repeated_measures_anova

RATED = hsdt.simulate("uvsd", {"mean": [1.0, 1.6], "sd": 1.3}, participants=12, ratings=6, seed=2)


def outcomes(hits, misses, false_alarms, rejections):
    return pd.DataFrame(
        [[1, hits, misses, false_alarms, rejections]],
        columns=["participant", "Hits", "Misses", "False alarms", "CR"],
    )


def test_indices_follow_their_definitions():
    row = hsdt.measures(outcomes(80, 20, 30, 70), correction="none")["measures"].iloc[0]
    z_hit, z_false_alarm = stats.norm.ppf([0.8, 0.3])
    assert row["d_prime"] == pytest.approx(z_hit - z_false_alarm)
    assert row["c_prime"] == pytest.approx(-(z_hit + z_false_alarm) / 2 / row["d_prime"])
    assert row["beta"] == pytest.approx(stats.norm.pdf(z_hit) / stats.norm.pdf(z_false_alarm))


@pytest.mark.parametrize(
    ("correction", "rate"), [("loglinear", 20.5 / 21), ("extremes", 19.5 / 20), ("none", np.nan)]
)
def test_a_perfect_participant(correction, rate):
    row = hsdt.measures(outcomes(20, 0, 0, 20), correction=correction)["measures"].iloc[0]
    assert row["d_prime"] == pytest.approx(2 * stats.norm.ppf(rate), nan_ok=True)
    assert row["hit_rate"] == row["controlled"] == 1


def test_curves_recover_a_noiseless_roc():
    counts = hsdt.simulate(
        "uvsd", {"mean": 1.5, "sd": 1.25}, participants=1, trials=10**8, ratings=6, spread=0
    )
    tables = hsdt.measures(counts)
    d_a = 1.5 / np.sqrt((1 + 1.25**2) / 2)
    curve = tables["curves"].iloc[0]
    expected = [0.8, d_a, stats.norm.cdf(d_a / 2**0.5), 0]
    assert curve[["zroc_slope", "d_a", "a_z", "curvature"]].tolist() == pytest.approx(
        expected, abs=2e-3
    )
    best = tables["least_squares"].sort_values("sse").iloc[0]
    assert (best["model"], [best["mean"], best["sd"]]) == (
        "uvsd",
        pytest.approx([1.5, 1.25], abs=2e-3),
    )


def test_a_threshold_roc_is_a_line_with_a_bent_zroc():
    values = {"detect_signal": 0.6, "detect_noise": 0.4, "guess": [0.1, 0.3, 0.5, 0.7, 0.8, 0.9]}
    tables = hsdt.measures(
        hsdt.simulate("2htm", values, participants=1, trials=10**8, spread=0), bias="condition"
    )
    line = tables["least_squares"].set_index("model").loc["2htm"]
    assert [line["detect_signal"], line["detect_noise"]] == pytest.approx([0.6, 0.4], abs=1e-3)
    assert tables["curves"]["curvature"][0] > 0
    assert tables["curves"]["curvature_p"][0] < 0.05


def test_the_curvature_test_matches_statsmodels():
    from statsmodels.formula.api import ols

    tables = hsdt.measures(RATED, by="condition")
    points = tables["roc"].query("participant == '3' and condition == '1'")
    model = ols("z_hit ~ z_false_alarm + I(z_false_alarm ** 2)", points).fit()
    curve = tables["curves"].query("participant == '3' and condition == '1'").iloc[0]
    assert [curve["curvature"], curve["curvature_p"]] == pytest.approx(
        [model.params.iloc[2], model.pvalues.iloc[2]]
    )


@given(*[st.lists(st.integers(0, 12), min_size=5, max_size=5).filter(lambda c: sum(c) > 1)] * 2)
def test_the_area_and_its_variance_are_delongs(signal, noise):
    old, new = (np.repeat(np.arange(5), counts) for counts in (signal, noise))
    wins = (old[:, None] > new) + 0.5 * (old[:, None] == new)
    variance = wins.mean(axis=1).var(ddof=1) / len(old) + wins.mean(axis=0).var(ddof=1) / len(new)
    assert auc_variance(np.array(signal, float), np.array(noise, float)) == pytest.approx(
        (wins.mean(), variance)
    )


def test_contrasts_match_scipy():
    counts = RATED.assign(group=np.where(RATED["participant"] > 5, "b", "a"))
    tables = hsdt.measures(counts, by=["condition", "group"])
    found = tables["contrasts"].query("measure == 'd_prime'").set_index("test")
    wide = tables["measures"].pivot(
        index=["group", "participant"], columns="condition", values="d_prime"
    )
    paired = stats.ttest_rel(wide["2"], wide["1"])
    change = wide["2"] - wide["1"]
    expected = [paired.pvalue, paired.confidence_interval().low, change.mean() / change.std()]
    assert found.loc["paired", ["p", "low", "d_z"]].tolist() == pytest.approx(expected)
    welch = stats.ttest_ind(wide.loc["b"].mean(axis=1), wide.loc["a"].mean(axis=1), equal_var=False)
    assert found.loc["Welch", ["t", "p"]].tolist() == pytest.approx([welch.statistic, welch.pvalue])
    assert tables["auc_tests"]["p"][0] < 0.001


def test_the_anova_matches_statsmodels():
    from statsmodels.stats.anova import AnovaRM

    index = pd.MultiIndex.from_product(
        [range(9), list("xy"), list("pqr")], names=["participant", "a", "b"]
    )
    values = pd.Series(np.random.default_rng(1).normal(size=len(index)), index, name="v")
    expected = AnovaRM(values.reset_index(), "v", "participant", ["a", "b"]).fit().anova_table
    np.testing.assert_allclose(repeated_measures_anova(values)[["f", "df1", "df2", "p"]], expected)


def test_an_additive_formula_reaches_scipys_optimum():
    counts = hsdt.simulate(
        "evsd", {"mean": [0.8, 1.2, 1.4, 2.2]}, participants=1, trials=300, spread=0
    )
    counts = counts.assign(a=(counts["condition"] - 1) // 2, b=counts["condition"] % 2)
    fit = hsdt.fit("evsd", counts, method="pooled", formulas="mean ~ a + b", progress=False)

    def deviance(x):
        evidence = counts["signal"] * (x[0] + x[1] * counts["a"] + x[2] * counts["b"]) - x[3]
        return -counts["count"] @ stats.norm.logcdf(evidence * (2 * counts["response"] - 1))

    best = optimize.minimize(deviance, np.ones(4))
    assert fit.goodness["log_likelihood"][0] == pytest.approx(-best.fun)
    assert fit.parameters["estimate"][0] == pytest.approx(best.x[0], abs=1e-4)


def test_a_participants_fit_does_not_depend_on_the_others():
    options = {"method": "individual", "formulas": "mean ~ condition", "progress": False}
    everyone = hsdt.fit("uvsd", RATED, **options).goodness.set_index("participant")
    alone = hsdt.fit("uvsd", RATED[RATED["participant"] == 7], **options).goodness
    assert alone["g2"][0] == pytest.approx(everyone.loc["7", "g2"], abs=1e-9)


def test_individual_recovery_counts_parameters():
    counts = RATED[RATED["participant"] <= 2]
    tables = hsdt.recover(["evsd", "uvsd"], counts, method="individual", sets=60, progress=False)
    recovered = (
        tables["accuracy"].query("generating == 'evsd'").groupby("statistic")["recovered"].mean()
    )
    # The larger model always wins on G²; AIC prefers it when chi-square(1) passes 2.
    assert recovered["g2"] < 0.02
    assert recovered["aic"] == pytest.approx(stats.chi2.cdf(2, 1), abs=0.1)
    assert "data:image/svg" in tables.report()
