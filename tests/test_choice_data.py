"""Reading choices and times, and the models that follow from them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsdt
from hsdt.classical.bins import binned

VALUES = {"threshold": 1.3, "drift": [2.5, 1.5], "drift_error": 1.0, "nondecision": 0.3}
TRIALS = hsdt.simulate("rdm", VALUES, participants=4, trials=40, deadline=1.0)


def modelled(model, table, **options):
    trials = hsdt.prepare(model, table, **options).dataset.trials
    return trials.astype({name: object for name in trials if name != "rt"}).reset_index(drop=True)


def test_an_empty_time_is_a_timeout_only_with_a_deadline():
    missed = TRIALS["rt"].isna().to_numpy()
    trials = modelled("rdm", TRIALS)
    assert missed.sum() > 5 and (trials["ending"] == "timeout").tolist() == missed.tolist()
    assert (trials["rt"][missed] == 1).all()
    without = hsdt.prepare("rdm", TRIALS.drop(columns="deadline")).dataset
    assert without.exclusions.groupby("reason")["trials"].sum().to_dict() == {
        "no time": missed.sum()
    }


@pytest.mark.parametrize("model", ["rdm", "ddm"])
def test_files_as_people_save_them_give_the_same_trials(model, tmp_path):
    clean = modelled(model, TRIALS)
    in_ms = TRIALS.assign(rt=1000 * TRIALS["rt"], deadline=1000).rename(columns=str.upper)
    in_ms.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    marked = TRIALS.assign(rt=TRIALS["rt"].fillna(1), response=TRIALS["response"].fillna(-1))
    for table, options in [
        (tmp_path / "t.csv", {}),
        (marked, {}),
        (TRIALS.drop(columns="deadline"), {"deadline": 1}),
    ]:
        pd.testing.assert_frame_equal(modelled(model, table, **options), clean)


def test_the_stimulus_follows_from_accuracy():
    trials = TRIALS.dropna().drop(columns="deadline")
    scored = trials.assign(correct=trials["response"] == trials["stimulus"]).drop(
        columns="stimulus"
    )
    pd.testing.assert_frame_equal(modelled("rdm", scored), modelled("rdm", trials), check_like=True)
    only = modelled("rdm", scored.drop(columns="response"), corrections=True)
    assert (only["ending"] == "correction").tolist() == (~scored["correct"]).tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ([], "stimulus"),
        (["drift ~ condition"], "stimulus * (condition)"),
        (
            ["drift ~ 1 + condition + (1 | participant)"],
            "stimulus * (condition) + (1 | participant)",
        ),
        (["drift ~ kind"], "kind"),
        (["drift ~ signed"], "signed"),
        (["drift ~ size"], "stimulus * (size)"),
    ],
)
def test_a_signed_drift_never_ignores_the_stimulus(formula, expected):
    size = np.random.default_rng(1).uniform(0.1, 1, len(TRIALS))
    table = TRIALS.assign(
        kind=TRIALS["stimulus"] * TRIALS["condition"],
        size=size,
        signed=size * (TRIALS["stimulus"] - 0.5),
    )
    assert hsdt.prepare("ddm", table, formulas=formula).record()["formulas"]["drift"] == expected


def test_the_response_in_a_formula_frees_a_bias():
    record = hsdt.prepare("rdm", TRIALS, formulas="threshold ~ condition * response").record()
    assert record["formulas"]["threshold"] == record["formulas"]["threshold_bias"] == "condition"
    assert record["fixed"] == {"drift_bias": 0}


@pytest.mark.parametrize(
    ("model", "change", "options", "message"),
    [
        (
            "ddm",
            {"response": lambda t: t["response"].map({0: "z", 1: "m"})},
            {},
            r'scale=\["m", "z"\]',
        ),
        ("ddm", {"response": lambda t: t.index % 3}, {}, "takes 2 responses.*fit rdm"),
        ("rdm", {"response": 1}, {}, "need two responses"),
        ("rdm", {"stimulus": "gun"}, {}, "'stimulus' has 'gun'.*correct response"),
        ("rdm", {"deadline": 0.001}, {}, "check its value and unit"),
        ("rdm", {"rt": lambda t: -t["rt"]}, {}, "cannot be negative"),
        ("rdm", {}, {"window": [2, 1]}, "two rising times"),
        ("rdm", {}, {"scaling": 0.1}, "does not apply"),
        ("rdm", {}, {"formulas": "nondecision ~ response"}, "cannot use the column"),
        ("ddm", {}, {"restrictions": ["start = 1"]}, "between 0 and 1"),
        ("ddm", {}, {"restrictions": ["drift[1] = 1"]}, 'needs method="pooled"'),
        ("ddm", {}, {"restrictions": ["nondecision = 300"]}, "nondecision = 300.*in seconds"),
        ("rdm", {}, {"priors": {"nondecision": {"mean": 30}}}, "exceeds the median time"),
        ("rdm", {}, {"cells": ["rt"]}, "cells=.*is modelled"),
        ("ddm", {}, {"bins": [0.5]}, 'needs method="pooled"'),
    ],
)
def test_bad_input_is_refused_with_its_remedy(model, change, options, message):
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.fit(model, TRIALS.assign(**change), progress=False, **options)


@given(st.integers(0, 1000), st.sets(st.sampled_from([0.1, 0.3, 0.5, 0.9]), max_size=4).map(sorted))
def test_bins_hold_their_times_and_leave_no_gap(seed, cuts):
    table = TRIALS.sample(200, random_state=seed).assign(rt=lambda t: t["rt"].round(2))
    analysis = hsdt.prepare("rdm", table)
    trials = analysis.dataset.trials
    bins = binned(trials, analysis.specification.family.task, ["stimulus"], cuts, cuts)
    answered = trials["ending"] == "response"
    assert ((bins["after"] < trials["rt"]) & (trials["rt"] < bins["rt"]))[answered].all()
    spans = bins[answered].drop_duplicates(["cell", "response", "rt"]).eval("width = rt - after")
    np.testing.assert_allclose(spans.groupby(["cell", "response"])["width"].sum(), 1)


def test_an_iat_without_errors_cannot_model_them(small_trials):
    with pytest.raises(hsdt.InputError, match="no errors to model"):
        hsdt.prepare_iat(small_trials, errors="first")


@pytest.mark.parametrize(
    "model",
    [
        'scale = [0, 1]\ndeadline = 0.9\n[model]\nname = "ddm"\nformulas = "start_range ~ 1"',
        'scale = ["a", "b", "c"]\n[model]\nname = "rdm"\nformulas = "threshold ~ response"',
        '[model]\nerrors = "corrected"',
    ],
)
def test_a_plan_is_frozen_and_rehearsed_before_there_are_data(model, tmp_path):
    (tmp_path / "plan.toml").write_text(f'[data]\ntrials = "none/*.csv"\n{model}\n')
    hsdt.freeze_plan(tmp_path / "plan.toml")
    checked = hsdt.check_plan(tmp_path / "plan.frozen.toml", rehearse="simulated")
    assert checked["fault"].tolist() == [""]
