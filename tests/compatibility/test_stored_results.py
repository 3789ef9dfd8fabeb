"""Fits, frozen plans and studies that earlier releases stored still open, whole."""

import json
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest

import hsdt
from compatibility.harness import (
    STORED_DIRECTORY,
    assert_contains_mapping,
    copy_stored_directory,
    load_snapshot,
    run_command,
)

RESTORED = load_snapshot("restored")
FIT_NAMES = ["iat", "pooled", *RESTORED]
FROZEN_PLANS = sorted(STORED_DIRECTORY.glob("plans/*.frozen.toml"))


@pytest.fixture(scope="module")
def stored_fits(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    return {name: copy_stored_directory(name, directory) for name in FIT_NAMES}


@pytest.fixture
def study_directory(tmp_path):
    return copy_stored_directory("study", tmp_path)


def assert_contains_table(actual, expected):
    """Assert that `actual` has every row and column of `expected`; it may have more of both."""
    actual = actual[list(expected)]
    if "parameter" in expected:
        actual = actual[actual["parameter"].isin(expected["parameter"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def read_deviations(output_directory):
    """Return the deviating settings, except the hsdt version, which every later release lists."""
    return set(pd.read_csv(output_directory / "deviations.csv")["setting"]) - {"hsdt"}


@pytest.mark.parametrize("name", FIT_NAMES)
def test_fit_saves_again_with_the_same_tables_and_draws(stored_fits, name, tmp_path):
    fit = hsdt.load(stored_fits[name])
    fit.save(tmp_path)
    table_files = list(stored_fits[name].glob("*.csv"))
    assert len(table_files) >= 3
    for file in table_files:
        assert_contains_table(pd.read_csv(tmp_path / file.name), pd.read_csv(file))

    report = (tmp_path / "report.html").read_text("utf-8")
    assert "</html>" in report
    assert all(parameter in report for parameter in fit.parameters["parameter"])
    diagnostics = json.loads((tmp_path / "diagnostics.json").read_bytes())
    assert diagnostics["converged"] is (name != "iat")

    reloaded = hsdt.load(tmp_path)
    pd.testing.assert_frame_equal(reloaded.trials, fit.trials)
    assert reloaded.provenance["hsdt"] == ("0.3.1" if name in RESTORED else "0.1.0")
    if name != "pooled":
        assert reloaded.tree["posterior"].equals(fit.tree["posterior"])


@pytest.mark.parametrize("name", RESTORED)
def test_tree_has_the_documented_groups_and_the_tabulated_draws(stored_fits, name):
    tree = hsdt.load(stored_fits[name] / "posterior.nc").tree
    assert {"coefficient", "participant_sd"} <= set(tree["hierarchy_posterior"].data_vars)
    assert "participant_effect" in tree["participant_posterior"].data_vars
    assert not tree["sample_stats"]["diverging"].any()
    assert "participant" in tree["observed_data"].variables
    assert json.loads(tree.attrs["provenance"])["seed"] == 1
    contrasts = pd.read_csv(stored_fits[name] / "contrasts.csv")
    means = tree["posterior"].to_dataset().sel(score=contrasts["score"].tolist())
    means = means.mean(["chain", "draw"])
    np.testing.assert_allclose(means["contrast"], contrasts["estimate"])
    np.testing.assert_allclose(means["standardized"], contrasts["standardized"])


@pytest.mark.parametrize("name", RESTORED)
def test_compare_restores_the_likelihood(stored_fits, name):
    fits = {"first": stored_fits[name], "second": hsdt.load(stored_fits[name])}
    comparison = hsdt.compare(fits, refit=False)["comparison"]
    # The draws are stored, so only a different subset of them could move the estimate.
    assert comparison["elpd"].tolist() == pytest.approx([RESTORED[name]["elpd"]] * 2, abs=0.3)


@pytest.mark.parametrize("name", RESTORED)
def test_check_gives_the_stored_posterior_checks(stored_fits, name):
    expected = pd.read_csv(stored_fits[name] / "checks.csv")
    assert_contains_table(
        run_command(f"check {name}", stored_fits[name].parent).parse_csv(), expected
    )


@pytest.mark.parametrize("name", ["iat", *RESTORED])
def test_prior_check_restores_the_data_and_the_simulator(stored_fits, name):
    expected = pd.read_csv(stored_fits[name] / "checks.csv")
    checks = hsdt.check(stored_fits[name], prior=True)["checks"]
    checks = expected[["cell", "statistic"]].merge(checks)
    np.testing.assert_allclose(checks["observed"], expected["observed"])
    assert (checks["high"] - checks["low"]).mean() > (expected["high"] - expected["low"]).mean()


@pytest.mark.parametrize("name", RESTORED)
def test_sensitivity_restores_the_priors(stored_fits, name):
    table = hsdt.sensitivity(stored_fits[name])["sensitivity"].set_index(["prior", "score"])
    contrasts = pd.read_csv(stored_fits[name] / "contrasts.csv", index_col="score")
    columns = ["estimate", "standardized_low", "standardized_high"]
    np.testing.assert_allclose(table.loc["as fitted"][columns], contrasts[columns], rtol=1e-5)
    for score, shifts in RESTORED[name]["shifts"].items():
        for prior, expected_shift in shifts.items():
            row = table.loc[prior, score]
            # Two refits with 400 effective draws each differ with an SD of 0.07 posterior SDs.
            tolerance = 0.25 if row["method"] == "refitted" else 0.1
            assert row["shift"] == pytest.approx(expected_shift, abs=tolerance), (prior, score)


def test_status_reads_a_stored_study(study_directory):
    status = run_command("status results", study_directory)
    assert status.exit_status == 0, status.stderr
    assert re.search(r"words\W+done", status.stdout)
    stored_log = (study_directory / "results/logs/words.log").read_text("utf-8")
    assert run_command("status results --topic words", study_directory).stdout == stored_log
    assert hsdt.topic_log(study_directory / "results", "words") == stored_log
    assert hsdt.study_status(study_directory / "results")["state"].tolist() == ["done"]


def test_unchanged_plan_runs_into_its_stored_study(study_directory):
    result = run_command("run plan.toml --out results", study_directory)
    assert result.exit_status == 0, result.stderr
    assert read_deviations(study_directory / "results") == set()
    verdicts = pd.read_csv(study_directory / "results/hypotheses.csv")["verdict"]
    assert set(verdicts) == {"supported"}


def test_unchanged_plan_refits_an_outdated_topic_of_its_stored_study(study_directory):
    # Plans are compared only when a result would be overwritten, which changed data force.
    data_file = study_directory / "topics/words.csv"
    pd.read_csv(data_file).query("participant < 12").to_csv(data_file, index=False)
    study = hsdt.run_plan(study_directory / "plan.toml", study_directory / "results")
    assert study["topics"][["state", "participants"]].to_numpy().tolist() == [["done", 11]]
    assert read_deviations(study_directory / "results") == set()


def test_changed_plan_is_refused_by_a_stored_study(study_directory):
    plan_file = study_directory / "plan.toml"
    plan_file.write_text(plan_file.read_text("utf-8").replace("seed = 1", "seed = 2"), "utf-8")
    posterior_file = study_directory / "results/topics/words/posterior.nc"
    stored_content = posterior_file.read_bytes()
    result = run_command("run plan.toml --out results", study_directory)
    assert result.exit_status == 2
    assert "seed" in result.stderr
    assert posterior_file.read_bytes() == stored_content


def test_frozen_iat_plan_deviates_only_in_the_edited_setting(tmp_path):
    text = (STORED_DIRECTORY / "plan.frozen.toml").read_text("utf-8")
    # [rehearsal] is not frozen. The draw budget is, and lowering it keeps the test quick.
    text = text.replace("max_draws = 6000", "max_draws = 20")
    text = text.replace("participants = 40", "participants = 6")
    (tmp_path / "plan.frozen.toml").write_text(text, "utf-8")
    result = run_command("run plan.frozen.toml --rehearse simulated --out results", tmp_path)
    assert result.exit_status == 3, result.stderr
    assert pd.read_csv(tmp_path / "results/topics.csv")["state"].tolist() == ["not converged"]
    deviations = pd.read_csv(tmp_path / "results/deviations.csv", index_col="setting")
    # So few draws do not converge, which leaves the regressions undone.
    assert set(deviations.index[deviations["frozen"] != "planned"]) == {
        "sampling.max_draws",
        "hsdt",
    }
    assert "0.1.0" in deviations.loc["hsdt", "frozen"]
    fingerprint = tomllib.loads(text)["frozen"]["fingerprint"]
    assert fingerprint in (tmp_path / "results/report.html").read_text("utf-8")


@pytest.mark.parametrize("plan_file", FROZEN_PLANS, ids=lambda path: path.name)
def test_every_key_of_a_frozen_plan_is_accepted_and_kept(plan_file, tmp_path):
    topics = hsdt.check_plan(shutil.copy(plan_file, tmp_path), rehearse="simulated")
    assert topics[["participants", "fault"]].to_numpy().tolist() == [[12, ""]]

    settings, _ = plan_file.read_text("utf-8").split("\n[frozen]\n")
    (tmp_path / "copy.toml").write_text(settings, "utf-8")
    hsdt.freeze_plan(tmp_path / "copy.toml")
    refrozen = tomllib.loads((tmp_path / "copy.frozen.toml").read_text("utf-8"))
    expected = tomllib.loads(settings)
    del expected["format"]
    expected_formulas = expected["model"].pop("formulas")
    assert set(expected_formulas) <= set(refrozen["model"]["formulas"])
    assert_contains_mapping(refrozen, expected)
