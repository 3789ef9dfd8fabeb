"""What a plan may name, what freezing promises, and what a run reports as not done."""

import json

import pandas as pd
import pytest
import tomli_w

import hsdt
from hsdt.plans.plan import read_plan
from hsdt.plans.registration import find_registration
from hsdt.plans.topics import digest

EVSD = {"name": "evsd"}


def write_toml(directory, **sections):
    sections["data"] = {"trials": "trials/*.csv"} | sections.get("data", {})
    path = directory / "plan.toml"
    path.write_text(tomli_w.dumps(sections))
    return path


def read_registry_text(path):
    hsdt.freeze_plan(path)
    return path.with_name("plan.frozen.md").read_text("utf-8")


@pytest.fixture
def detection_study(tmp_path):
    (tmp_path / "trials").mkdir()
    for topic in "ab":
        counts = hsdt.simulate("evsd", {"mean": [1, 2]}, participants=4)
        counts["participant"] = f"zq{topic}" + counts["participant"].astype(str)
        counts.to_csv(tmp_path / f"trials/{topic}.csv", index=False)
    return tmp_path


@pytest.fixture
def iat_study(tmp_path):
    (tmp_path / "trials").mkdir()
    trials = hsdt.simulate_iat(12, trials=24)
    trials.assign(hand=trials.index % 2).to_csv(tmp_path / "trials/race.csv", index=False)
    participants = pd.DataFrame({"participant": range(1, 13), "warmth": range(20, 32), "flat": 1})
    participants.to_csv(tmp_path / "participants.csv", index=False)
    return tmp_path


def test_an_exclusion_needs_to_match_in_one_topic_only(detection_study):
    path = write_toml(detection_study, model=EVSD, exclusions={"participants": ["zqa1", "zqb2"]})
    assert hsdt.check_plan(path)["participants"].tolist() == [3, 3]


@pytest.mark.parametrize("function", [hsdt.freeze_plan, hsdt.check_plan])
def test_an_exclusion_that_matches_nobody_is_refused(detection_study, function):
    path = write_toml(detection_study, model=EVSD, exclusions={"participants": ["zqa1", "zq b2"]})
    with pytest.raises(
        hsdt.InputError, match=r"any topic matches the excluded participant 'zq b2'\."
    ):
        function(path)
    assert not list(detection_study.glob("*frozen*"))


def test_a_hypothesis_about_a_later_topic_must_name_a_contrast(detection_study):
    hypothesis = {"name": "H1", "score": "mean", "direction": "none", "topics": ["b"]}
    path = write_toml(detection_study, model=EVSD, hypotheses=[hypothesis])
    with pytest.raises(hsdt.InputError, match="no contrast"):
        hsdt.run_plan(path, detection_study / "out")


def test_the_registry_text_has_no_identifier_or_absolute_path(detection_study):
    (detection_study / "m.eqn").write_text("t a p\nt b (1-p)")
    counts = pd.DataFrame({"participant": ["zqa1", "zqa2", "zqa3"], "a": [3, 4, 5], "b": 6})
    counts.to_csv(detection_study / "counts.csv", index=False)
    path = write_toml(
        detection_study,
        data={"trials": str(detection_study / "counts.csv")},
        model={"name": str(detection_study / "m.eqn")},
        exclusions={"participants": ["zqa1"]},
    )
    text = read_registry_text(path)
    assert "zqa" not in text and detection_study.name not in text
    assert "in counts.csv" in text and "listed in the frozen plan (1)" in text


@pytest.mark.parametrize(
    ("formulas", "outcomes", "message"),
    [
        (["scores ~ hand"], ["warmth"], "regressions.outcomes.*cannot be regressed"),
        ([], ["wamrth"], "'wamrth'"),
        ([], ["flat"], "'flat' cannot be regressed"),
        (["drift + threshold ~ 1"], ["warmth"], "needs two scores"),
    ],
)
def test_freezing_refuses_a_regression_that_cannot_run(iat_study, formulas, outcomes, message):
    path = write_toml(
        iat_study,
        data={"participants": "participants.csv"},
        model={"formulas": formulas},
        regressions={"outcomes": outcomes},
    )
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.freeze_plan(path)


def test_without_data_an_outcome_needs_a_participants_file(tmp_path):
    with pytest.raises(hsdt.InputError, match=r"'warmth' needs.*data\.participants"):
        hsdt.freeze_plan(write_toml(tmp_path, regressions={"outcomes": ["warmth"]}))


def test_the_default_outcome_is_promised_only_where_given(tmp_path):
    path = write_toml(tmp_path, data={"participants": "participants.csv"})
    assert "D6, explicit (where given) on" in read_registry_text(path)


def test_occasions_promise_no_regression(iat_study):
    path = write_toml(iat_study, model={"formulas": ["scores ~ hand"]})
    assert "regress" not in read_registry_text(path)


def test_freezing_refuses_a_hypothesis_that_cannot_be_tested(detection_study):
    model = EVSD | {"formulas": ["mean ~ condition + (0 | participant)"]}
    hypothesis = {"name": "H1", "score": "mean: condition 2 - 1", "direction": "positive"}
    with pytest.raises(hsdt.InputError, match="H1 cannot be tested"):
        hsdt.freeze_plan(write_toml(detection_study, model=model, hypotheses=[hypothesis]))


def test_what_a_run_left_undone_is_a_deviation(iat_study):
    path = write_toml(
        iat_study, data={"participants": "participants.csv"}, regressions={"outcomes": ["warmth"]}
    )
    assert "regress D1, D2, D3, D4, D5, D6, warmth on" in read_registry_text(path)
    outcomes = ["d1", "d2", "d3", "d4", "d5", "d6", "warmth"]
    verdict = {"hypothesis": "H1", "status": "preregistered", "reason": "no such contrast"}
    tables = {
        "topics": pd.DataFrame(
            {
                "topic": ["race", "age", "sex", "size"],
                "state": ["done", "failed", "queued", "not converged"],
            }
        ),
        "regressions": pd.DataFrame(
            {"topic": "race", "outcome": outcomes, "method": "posterior means"}
        ),
        "hypotheses": pd.DataFrame([verdict | {"topic": "race"}]),
    }
    omissions = find_registration(path, read_plan(path)).find_omissions(tables)
    assert omissions.set_index("setting")["now"].to_dict() == {
        "topic age": "failed",
        "regression of warmth (latent) in topic race": "not done",
        f"regression of {', '.join(outcomes)} (posterior means) in topic size": "not done",
        "hypothesis H1 in topic race": "not tested",
    }


def test_a_formula_frozen_by_an_earlier_release_keeps_its_meaning(iat_study):
    settings = {"data": {"trials": ["trials/*.csv"]}, "model": {"formulas": ["drift ~ 0 + hand"]}}
    frozen = {"fingerprint": digest(settings), "date": "2026-01-01", "hsdt": "0.3.1"}
    path = write_toml(iat_study, **settings, frozen=frozen | {"settings": json.dumps(settings)})
    contrasts = hsdt.check_plan(path)["contrasts"].item()
    assert contrasts == "caution; nondecision; drift: hand 1 - 0"


def test_earlier_files_are_overwritten_only_on_request(detection_study):
    path = write_toml(detection_study, model=EVSD)
    first = hsdt.freeze_plan(path)
    write_toml(detection_study, model=EVSD, sampling={"seed": 2})
    with pytest.raises(hsdt.InputError, match="replace=True"):
        hsdt.freeze_plan(path)
    second = hsdt.freeze_plan(path, replace=True)
    assert read_plan(path.with_name("plan.frozen.toml")).frozen == second != first
    assert "My study" in hsdt.write_plan(path, replace=True).read_text()
