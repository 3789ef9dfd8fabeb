"""Reading, freezing, rehearsing and judging plans."""

import contextlib
import re
import tomllib

import pandas as pd
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from support import SOURCE_MONITORING, SOURCE_RESTRICTIONS, run

import hsdt
from hsdt.plans import rehearsal
from hsdt.plans.plan import Plan, read_plan
from hsdt.plans.run import _load
from hsdt.plans.topics import Topic
from hsdt.plans.verdicts import verdict

SCORE = "mean: condition 2 - 1"
PLAN = f"""\
[data]
trials = "trials/*.csv"
[model]
name = "evsd"
formulas = ["mean ~ condition"]
[[hypotheses]]
name = "H1"
score = "{SCORE}"
direction = "positive"
"""


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "trials").mkdir()
    for name, means in {"up": [1, 2], "down": [2, 1]}.items():
        counts = hsdt.simulate("evsd", {"mean": means}, participants=15, spread=0.4)
        counts.to_csv(tmp_path / f"trials/{name}.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


@pytest.mark.parametrize("model", ["iat", "uvsd", "2htm", "quad", "my.eqn"])
def test_the_starting_plan_states_the_real_defaults(model, tmp_path):
    path = hsdt.write_plan(tmp_path / "plan.toml", model)
    as_written = read_plan(path)
    settings = path.read_text().partition("# Priors")[0]
    (tmp_path / "all.toml").write_text(re.sub(r"^# (\w+ = )", r"\1", settings, flags=re.MULTILINE))
    assert read_plan(tmp_path / "all.toml") == as_written
    with pytest.raises(hsdt.InputError, match="exists already"):
        hsdt.write_plan(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[data]", "[sampling]\nsed = 2\n[data]", "'sampling.sed'. Did you mean 'seed'"),
        ("[data]", "seed = 2\n[data]", r"belongs under \[sampling\]"),
        ("[data]", "[sampling]\ndraws = 1.5\n[data]", "sampling.draws is '1.5'"),
        ("[model]", "[modle]", "Did you mean 'model'"),
        ('"evsd"', '"evds"', "Did you mean 'evsd'"),
        ('"positive"', '"postive"', r"hypotheses\[1\].direction.*Did you mean 'positive'"),
        ("[model]", "[model]\nall_blocks = true", "all_blocks does not apply"),
        ('"H1"', "H1", "not valid TOML.*line 7"),
        ("*.csv", "*.tsv", "No file matches"),
        ("2 - 1", "1 - 2", f"no contrast. Did you mean '{SCORE}'"),
        ("[data]", "[priors.mena]\nsd = 1\n[data]", "Did you mean 'mean'"),
        ("[data]", '[slurm]\npartition = "a\\nrm -rf"\n[data]', "slurm.partition"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_place(plan, old, new, message):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.run_plan(plan, plan.parent / "out")
    assert not (plan.parent / "out").exists()


def test_names_and_choices_may_be_in_any_case(plan):
    clean = read_plan(plan)
    plan.write_text(PLAN.replace("positive", "Positive").replace("evsd", "EVSD"))
    assert read_plan(plan) == clean


keys = st.sampled_from([*Plan.model_fields, "trials", "seed", "name", "rope", "x"])
values = st.recursive(
    st.integers(-1, 3) | st.text(max_size=3) | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(keys, values, max_size=3))
def test_any_toml_gives_a_plan_or_a_message(tmp_path, settings):
    (tmp_path / "p.toml").write_text(tomli_w.dumps({"data": {"trials": "t"}} | settings))
    with contextlib.suppress(hsdt.InputError):
        plan = read_plan(tmp_path / "p.toml")
        assert Plan(**plan.model_dump(mode="json")) == plan


@given(st.text(min_size=1, max_size=200), st.text(min_size=1, max_size=200))
def test_each_topic_gets_one_folder_of_its_own(one, other):
    name = Topic(one).folder_name
    assert not set(name) & set("/\\\0")
    assert not name.startswith(".")
    assert len(name.encode()) <= 120
    assert (name == Topic(other).folder_name) == (one == other)


def test_a_dry_run_checks_every_topic_and_writes_nothing(plan):
    (plan.parent / "trials/bad.csv").write_text("participant,signal\n1,1\n")
    before = set(plan.parent.rglob("*"))
    finished = run("run", plan, "--dry-run")
    assert finished.returncode == 2
    assert re.search(r"up +15 +6000", finished.stdout)
    assert "MB of disk" in finished.stdout
    assert "bad: " in finished.stderr
    assert set(plan.parent.rglob("*")) == before


def test_freezing_writes_every_default_and_ignores_layout(plan):
    frozen = hsdt.freeze_plan(plan)
    written = read_plan(plan.with_name("plan.frozen.toml"))
    assert written.model.formulas == ("mean ~ condition", "criterion ~ 1")
    assert set(written.priors) == {"mean", "criterion", "correlation"}
    assert "max_draws = 6000" in plan.with_name("plan.frozen.toml").read_text()
    assert frozen.fingerprint in plan.with_name("plan.frozen.md").read_text()
    variants = {
        "same": "# a comment\n[slurm]\ncores = 4\n[sampling]\nseed = 1\n",
        "other": "[sampling]\nseed = 2\n",
    }
    for name, extra in variants.items():
        plan.with_name(f"{name}.toml").write_text(extra + PLAN)
        assert (
            hsdt.freeze_plan(plan.with_name(f"{name}.toml")).fingerprint == frozen.fingerprint
        ) == (name == "same")
    with pytest.raises(hsdt.InputError, match="frozen already"):
        hsdt.freeze_plan(plan)


def test_the_frozen_rules_decide_and_every_deviation_is_listed(plan):
    hsdt.freeze_plan(plan)
    clean = hsdt.run_plan(plan, plan.parent / "clean", progress=False)
    assert clean["deviations"].empty
    expected = {"(all)": "undecided", "down": "contradicted", "up": "supported"}
    assert clean["hypotheses"].set_index("topic")["verdict"].to_dict() == expected
    assert set(clean["hypotheses"]["status"]) == {"preregistered"}

    frozen = plan.with_name("plan.frozen.toml")
    text = frozen.read_text().replace('direction = "positive"', 'direction = "negative"')
    frozen.write_text(
        text.replace("\nsmall = 0.1", "\nsmall = 50").replace("\nseed = 1", "\nseed = 2")
    )
    edited = hsdt.run_plan(frozen, plan.parent / "edited", progress=False)
    assert set(edited["deviations"]["setting"]) == {
        "hypotheses.H1.direction",
        "contrasts.small",
        "sampling.seed",
    }
    by_status = {
        status: rows.set_index("topic")["verdict"]
        for status, rows in edited["hypotheses"].groupby("status")
    }
    assert by_status["preregistered, with deviations"].to_dict() == expected
    assert by_status["exploratory"]["down"] == "supported"
    assert "sampling.seed" in (plan.parent / "edited/report.html").read_text()

    frozen.write_text(text.replace('\\"positive\\"', '\\"negative\\"'))
    with pytest.raises(hsdt.InputError, match="no longer matches its fingerprint"):
        hsdt.check_plan(frozen)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [("positive", "scc"), ("negative", "csc"), ("nonzero", "ssc"), ("none", "ccs")],
)
def test_verdicts(direction, expected):
    findings = [
        ("different", 1),
        ("different", -1),
        ("equivalent", 0.01),
        ("undecided", 1),
        ("not converged", 1),
    ]
    assert "".join(verdict(direction, *finding)[0] for finding in findings) == expected + "uu"


def test_a_plan_is_frozen_and_rehearsed_before_there_are_data(tmp_path):
    text = PLAN.replace(
        "[model]", "scale = [0, 1]\n[rehearsal]\nwithin = {condition = [1, 2]}\n[model]"
    )
    (tmp_path / "plan.toml").write_text(text.replace("positive", "negative"))
    hsdt.freeze_plan(tmp_path / "plan.toml")
    tables = hsdt.run_plan(
        tmp_path / "plan.frozen.toml", tmp_path / "out", rehearse="simulated", progress=False
    )
    assert tables["hypotheses"]["verdict"][0] == "supported"
    for page in ("report.html", "topics/simulated/report.html"):
        assert "these data are simulated" in (tmp_path / "out" / page).read_text()


def test_an_eqn_file_is_frozen_with_the_plan(tmp_path):
    (tmp_path / "m.eqn").write_text(SOURCE_MONITORING)
    model = {"name": "m.eqn", "restrictions": SOURCE_RESTRICTIONS}
    (tmp_path / "plan.toml").write_text(
        tomli_w.dumps({"data": {"trials": "*.csv"}, "model": model})
    )
    hsdt.freeze_plan(tmp_path / "plan.toml")
    (tmp_path / "m.eqn").unlink()
    assert hsdt.check_plan(tmp_path / "plan.frozen.toml", rehearse="simulated")[
        "fault"
    ].tolist() == [""]


def test_shuffling_removes_the_effect_and_keeps_each_persons_data(plan):
    tables = hsdt.run_plan(plan, plan.parent / "out", rehearse="shuffled", progress=False)
    assert tables["contrasts"]["estimate"].abs().max() < 0.2
    shuffled = hsdt.load(plan.parent / "out/topics/up").trials
    real = pd.read_csv(plan.parent / "trials/up.csv")
    totals = shuffled.groupby(["participant", "tree", "category"], observed=True)["count"].sum()
    assert sorted(totals) == sorted(
        real.groupby(["participant", "signal", "response"])["count"].sum()
    )
    with pytest.raises(hsdt.InputError, match="another plan: rehearsal"):
        hsdt.run_plan(plan, plan.parent / "out", progress=False)


def test_shuffling_an_iat_moves_times_between_blocks_and_people_between_groups():
    trials = hsdt.simulate_iat(20, ease=-0.8).assign(group=lambda t: t["participant"] > 10)
    analysis = hsdt.prepare_iat(trials, formulas="ease ~ group")
    real, shuffled = (
        analysis.dataset.trials,
        rehearsal.rehearsed(analysis, "shuffled", [], 1).dataset.trials,
    )
    gaps = [t.groupby("block", observed=True)["rt"].mean().diff().iloc[1] for t in (real, shuffled)]
    assert abs(gaps[1]) < 0.1 * gaps[0]
    people = [
        t.groupby("participant", observed=True).agg({"rt": "median", "group": "first"})
        for t in (real, shuffled)
    ]
    assert people[0]["rt"].equals(people[1]["rt"])
    assert not people[0]["group"].equals(people[1]["group"])


@pytest.mark.parametrize(("has_data", "expected_scale"), [(True, 8), (False, 1)])
def test_a_frozen_plan_fixes_the_time_scale_of_its_priors(has_data, expected_scale, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text('[data]\ntrials = "slow.csv"\nscale = [0, 1]\n[model]\nname = "ddm"\n')
    values = {"threshold": 5, "drift": 0.2, "nondecision": 3, "drift_sd": 0.1, "lapse": 0}
    trials = hsdt.simulate("ddm", values, participants=4, trials=30, spread=0)
    if has_data:
        trials.to_csv(tmp_path / "slow.csv", index=False)
    hsdt.freeze_plan(plan)
    trials.to_csv(tmp_path / "slow.csv", index=False)
    frozen = tomllib.loads((tmp_path / "plan.frozen.toml").read_text())
    assert frozen["priors"]["nondecision"]["mean"] == pytest.approx(0.3 * expected_scale)
    loaded = _load(plan, None, None)
    assert loaded.study.deviations.empty
    assert loaded.analysis(loaded.topics[0]).record()["priors"] == frozen["priors"]
