import numpy as np
import pandas as pd
import pytest
from support import assert_same_means

import hsdt


def fit(trials, **options):
    fitted = hsdt.fit_iat(trials, progress=False, **options)
    assert fitted.converged, fitted.diagnostics["faults"]
    return fitted


def coefficient(fitted, term):
    return fitted.tree["hierarchy_posterior"]["coefficient"].sel(term=term).to_numpy()


def test_the_fast_path_agrees_with_a_plain_run_on_real_data(shared):
    trials = pd.read_csv(shared / "ideology2_pilot/trials/blackwhite.csv.gz")
    trials = trials[trials["participant"] <= 8]
    fast, plain = fit(trials), fit(trials, sampling={"fast": False})
    assert fast.diagnostics["quadrature"]["passed"]
    assert plain.diagnostics["quadrature"] is None
    for name, draws in fast.tree["hierarchy_posterior"].data_vars.items():
        assert_same_means(draws, plain.tree["hierarchy_posterior"][name])
    assert_same_means(
        *(f.tree["participant_posterior"]["participant_score"] for f in (fast, plain))
    )


@pytest.mark.parametrize(("score", "truth"), [("caution", (0.2, 0)), ("ease", (0, -0.25))])
def test_one_effect_is_found_and_not_the_other(score, truth):
    fitted = fit(hsdt.simulate_iat(150, **{score: sum(truth)}, fast_guesses=0.01))
    decisions = fitted.contrasts.set_index("score")["decision_small"]
    assert list(decisions.index[decisions == "different"]) == [score]
    for parameter, true in zip(["threshold", "drift"], truth, strict=True):
        draws = coefficient(fitted, f"{parameter} block[incompatible - compatible]")
        assert abs(draws.mean() - true) < 3 * draws.std()


def test_a_few_times_of_120_ms_barely_move_the_estimates():
    clean = hsdt.simulate_iat(25, seed=4)
    dirty = clean.assign(rt_ms=clean["rt_ms"].mask(clean.index % 1000 == 7, 120))
    fits = [fit(trials, exclusions={"fastest": 0.1}) for trials in (clean, dirty)]
    assert fits[1].trials["rt"].min() == 0.12
    for term in ("threshold", "drift", "nondecision"):
        one, other = (coefficient(fitted, term) for fitted in fits)
        assert abs(one.mean() - other.mean()) < 0.4 * one.std()


@pytest.mark.slow
def test_swapping_a_fast_and_a_slow_participant_changes_nothing():
    trials = hsdt.simulate_iat(20, seed=2)
    fastest = trials.groupby("participant")["rt_ms"].transform("min")
    moved = trials["rt_ms"] - fastest + trials["participant"].map({1: 200, 2: 600})
    trials["rt_ms"] = moved.fillna(trials["rt_ms"])
    swapped = trials.assign(participant=trials["participant"].replace({1: 2, 2: 1}))
    one, other = (
        fit(t, exclusions={"fast_responders": False}).tree["participant_posterior"][
            "participant_effect"
        ]
        for t in (trials, swapped)
    )
    assert_same_means(one.sel(participant=["1", "2"]), other.sel(participant=["2", "1"]))


def test_the_seed_alone_decides_the_result(small_trials, small_fit):
    again = fit(small_trials.sample(frac=1, random_state=1), cores=1)
    assert again.tree["posterior"].equals(small_fit.tree["posterior"])
    pd.testing.assert_frame_equal(again.scores, small_fit.scores)
    assert not fit(small_trials, seed=2).contrasts.equals(small_fit.contrasts)


def test_tables_follow_from_the_draws(small_fit):
    sds = small_fit.tree["hierarchy_posterior"]["participant_sd"]
    term = "drift block[incompatible - compatible]"
    level, difference = coefficient(small_fit, "drift"), coefficient(small_fit, term)
    variance = (
        sds.sel(participant_term="drift").values ** 2
        + sds.sel(participant_term=term).values ** 2 / 4
    )
    ease = small_fit.contrasts.set_index("score").loc["ease"]
    assert ease["estimate"] == pytest.approx(np.mean(2 * np.exp(level) * np.sinh(difference / 2)))
    assert ease["standardized"] == pytest.approx(np.median(difference / np.sqrt(variance)))

    members = small_fit.tree["participant_posterior"]
    own = members["participant_effect"].sel(participant="7")
    own_level = level[:, members["draw"]] + own.sel(participant_term="drift").values
    own_difference = difference[:, members["draw"]] + own.sel(participant_term=term).values
    score = members["participant_score"].sel(participant="7", score="ease")
    np.testing.assert_allclose(
        score, 2 * np.exp(own_level) * np.sinh(own_difference / 2), atol=1e-4
    )


def test_a_score_differs_between_groups_whatever_they_are_called():
    control, trained = hsdt.simulate_iat(25, ease=-0.5), hsdt.simulate_iat(25, seed=2)
    trials = pd.concat([control, trained.assign(participant=trained["participant"] + 25)])
    draws = []
    for names, score in [("ab", "ease: group b - a"), ("zy", "ease: group z - y")]:
        people = pd.DataFrame({"participant": range(1, 51), "group": np.repeat(list(names), 25)})
        fitted = fit(trials, participants=people, formulas="scores ~ group")
        assert fitted.contrasts.set_index("score").loc[score, "decision_small"] == "different"
        assert list(fitted.reliability["score"]) == ["caution", "ease", "nondecision"]
        draws.append(fitted.tree["posterior"]["contrast"].sel(score=score))
    assert draws[0].mean() > 0
    assert_same_means(draws[0], -draws[1])


def test_a_score_changes_between_occasions():
    trials = hsdt.simulate_iat(24, trials=100, seed=5)
    trials["occasion"] = np.where(trials.index % 2, "before", "after")
    slowed = (trials["occasion"] == "after") & (trials["block"] == "incompatible")
    trials["rt_ms"] += 80 * slowed
    trials = trials[(trials["participant"] != 1) | (trials["occasion"] == "before")]
    fitted = fit(trials, formulas="nondecision ~ block * occasion")
    change = "nondecision score: occasion after - before"
    assert fitted.contrasts["score"].is_unique
    assert fitted.contrasts.set_index("score").loc[change, "estimate"] == pytest.approx(
        0.08, abs=0.025
    )
    assert fitted.scores[change].isna().tolist() == [True] + [False] * 23


def test_equal_nondecision_no_responses_and_a_changed_prior(small_trials):
    priors = {"threshold": {"effect_sd": 0.001}}
    fitted = fit(small_trials.drop(columns="response"), equal_nondecision=True, priors=priors)
    assert list(fitted.contrasts["score"]) == ["caution", "ease"]
    assert "asymmetry" not in fitted.tree["posterior"]
    spread = coefficient(fitted, "threshold block[incompatible - compatible]").std()
    assert spread == pytest.approx(0.001, rel=0.1)


def test_all_four_blocks(shared):
    trials = pd.read_csv(shared / "ideology2_pilot/trials/justiceinjustice.csv.gz")
    few, short = trials[trials["participant"] <= 20], {"chains": 2, "max_draws": 40}
    with pytest.warns(hsdt.ConvergenceWarning):
        fitted = hsdt.fit_iat(few, all_blocks=True, sampling=short, progress=False)
    assert list(fitted.contrasts["score"]) == ["caution", "ease", "nondecision"]
    assert fitted.tree["posterior"]["drift"].sizes["block"] == 4
