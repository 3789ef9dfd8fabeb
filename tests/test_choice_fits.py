"""Racing-diffusion and diffusion models, fitted by each method."""

import numpy as np
import pandas as pd
import pytest
from support import run

import hsdt

DIFFUSION = {"threshold": 1.4, "drift": [-1.0, 2.0], "nondecision": 0.35, "start": 0.6}
RACE = {"threshold": [1.0, 1.4], "drift": 2.6, "drift_error": 1.2, "nondecision": 0.3}


def fit(model, trials, **options):
    fitted = hsdt.fit(model, trials, progress=False, **options)
    assert fitted.converged, fitted.diagnostics["faults"]
    return fitted


def assert_recovered(fitted, values, errors=1.8):
    """Each true value is within so many half-widths of the 95% interval."""
    for name, truth in values.items():
        rows = fitted.parameters[fitted.parameters["parameter"] == name]
        assert len(rows) == np.size(truth)
        reach = errors * (rows["high"] - rows["low"]) / 2
        assert (abs(rows["estimate"] - truth) <= reach + 1e-9).all(), rows


def test_the_hierarchy_recovers_a_race_under_a_deadline(tmp_path):
    trials = hsdt.simulate("rdm", RACE, participants=14, trials=120, deadline=1.0, spread=0.15)
    fitted = fit("rdm", trials, formulas="threshold ~ condition + (1 | participant)")
    assert_recovered(fitted, RACE)
    assert fitted.contrasts["decision_small"].tolist() == ["different"]
    quantiles = fitted.quantiles.query("response == 'correct'")
    np.testing.assert_allclose(quantiles["predicted"], quantiles["observed"], atol=0.025)
    assert hsdt.load(fitted.save(tmp_path)).quantiles.shape == fitted.quantiles.shape


def test_the_hierarchy_recovers_a_diffusion_despite_times_of_120_ms():
    values = DIFFUSION | {"drift_sd": 0.8}
    trials = hsdt.simulate("ddm", values | {"lapse": 0}, participants=14, trials=120, spread=0.15)
    trials.loc[trials.index % 1000 == 7, "rt"] = 0.12
    assert_recovered(fit("ddm", trials, formulas="drift ~ condition + (1 | participant)"), values)


@pytest.mark.parametrize(
    ("model", "values", "options"),
    [
        ("rdm", RACE | {"threshold_bias": 0.2}, {"corrections": True}),
        ("rdm", RACE | {"threshold_bias": 0.2}, {"window": [0.45, 0.9]}),
        ("ddm", DIFFUSION | {"drift_sd": 1.0}, {"deadline": 0.9}),
    ],
)
def test_pooled_likelihood_recovers_censored_and_truncated_data(model, values, options):
    trials = hsdt.simulate(model, values, participants=1, trials=4000, spread=0, **options)
    trials = trials.drop(columns="deadline", errors="ignore").round({"rt": 3})
    formula = "threshold ~ condition + response" if model == "rdm" else "drift ~ condition"
    fitted = fit(model, trials, formulas=formula, method="pooled", starts=2, **options)
    assert_recovered(fitted, values)
    assert fitted.goodness["p"][0] > 0.001 or "corrections" in options  # which are approximate


def test_individual_fits_ignore_row_order_and_labels_and_can_be_nested():
    trials = hsdt.simulate("rdm", RACE, participants=3, trials=150)
    renamed = trials.astype(object).replace({n: {0: "Z", 1: "a"} for n in ("stimulus", "response")})
    full, again = (
        fit("rdm", table, formulas="threshold ~ condition", method="individual")
        for table in (trials, renamed.sample(frac=1, random_state=1))
    )
    pd.testing.assert_frame_equal(full.goodness, again.goodness, rtol=1e-3)
    test = hsdt.nested_test(fit("rdm", trials, method="individual"), full)
    assert test["df"].tolist() == [1, 1, 1, 3] and test["p"].max() < 0.001


def test_dubes_chi_square_fit_and_its_roc(tmp_path):
    starts, drifts = [0.7, 0.66, 0.6, 0.52, 0.42], {"lure": -0.16, "strong": 0.15, "weak": 0.03}
    values = {
        "threshold": 0.13,
        "nondecision": 0.5,
        "start": starts * 3,
        "drift": np.repeat(list(drifts.values()), 5),
        "drift_sd": np.repeat([0.08, 0.1, 0.1], 5),
        "start_range": 0.02,
        "nondecision_range": 0.2,
        "lapse": 0,
    }
    trials = hsdt.simulate("ddm", values, participants=1, trials=1500, spread=0, scaling=0.1)
    item, bias = np.divmod(trials.pop("condition") - 1, 5)
    trials = trials.assign(
        item_type=np.array(list(drifts))[item], bias=bias, stimulus=1 * (item > 0)
    )
    trials.round({"rt": 3}).to_csv(tmp_path / "trials.csv", index=False)
    formulas = ["drift ~ item_type", "start ~ bias", "drift_sd ~ stimulus"]
    fixed = ["start_range = 0.02", "nondecision_range = 0.2", "drift_sd[0] = 0.08", "lapse = 0"]
    finished = run(
        *["fit", "ddm", tmp_path / "trials.csv", "--out", tmp_path / "out", "--starts=1"],
        *["--method=pooled", "--scaling=0.1", "--bins=0.5", "--error-bins="],
        *(f"--formula={text}" for text in formulas),
        *(f"--restrict={text}" for text in fixed),
    )
    assert finished.returncode == 0, finished.stderr
    fitted = hsdt.load(tmp_path / "out")
    goodness = fitted.goodness.iloc[0]
    assert (goodness["parameters"], goodness["df"]) == (11, 19)  # as in the paper
    assert goodness["p"] > 0.001
    assert_recovered(fitted, {"start": starts, "drift": list(drifts.values()), "threshold": 0.13})
    curves = dict(list(fitted.table("roc_curves").groupby("curve")))
    assert list(curves) == ["item_type strong", "item_type weak"]
    for name, points in fitted.table("roc_points").groupby("curve"):
        on_curve = np.interp(
            points["false_alarm_rate"], *curves[name][["false_alarm_rate", "hit_rate"]].T.values
        )
        np.testing.assert_allclose(on_curve, points["hit_rate"], atol=0.05)


def test_an_iat_can_model_its_errors():
    values = RACE | {"drift_error": 0.6}
    trials = hsdt.simulate("rdm", values, participants=12, trials=80)
    trials = trials.assign(
        block=trials.pop("condition").map({1: "compatible", 2: "incompatible"}),
        correct=trials["response"] == trials.pop("stimulus"),
    )
    fitted = hsdt.fit_iat(trials, errors="first", progress=False)
    assert fitted.converged
    decisions = fitted.contrasts.set_index("score")["decision_small"]
    assert list(decisions.index[decisions == "different"]) == ["caution"]
    assert list(fitted.reliability["score"][:3]) == ["caution", "ease", "nondecision"]
