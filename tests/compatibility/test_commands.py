"""Every command of 0.3.1 keeps its options, exit status, files, CSV headers and meaning."""

import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compatibility.harness import (
    INPUT_DIRECTORY,
    list_output_files,
    load_snapshot,
    parse_header,
    run_command,
)
from compatibility.scenarios import COMMAND_LINES, ScenarioRunner

COMMANDS = load_snapshot("commands")
OUTPUTS = load_snapshot("outputs")
CONTRAST = "mean: condition 2 - 1"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return ScenarioRunner(tmp_path_factory.mktemp("commands"))


def read_input(name):
    return pd.read_csv(INPUT_DIRECTORY / f"{name}.csv")


def read_output(runner, scenario, table_name):
    return pd.read_csv(runner.get_output_directory(scenario) / f"{table_name}.csv")


def test_every_command_has_a_scenario():
    assert {command_line.split()[0] for command_line in COMMAND_LINES.values()} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_options_are_accepted(command):
    # The parser rejects an unknown option, or one of another arity, before it prints the help.
    expected = COMMANDS[command]
    options = [*expected["flags"], *(f"{option}=1" for option in expected["options"])]
    result = run_command(f"{command} {' '.join(options)} --help")
    assert result.exit_status == 0, result.stderr
    assert set(expected["choices"]) <= set(re.findall(r"\w+", result.stdout))
    assert run_command(f"{command} --no-such-option --help").exit_status == 2


@pytest.mark.parametrize(
    "command", [name for name in COMMANDS if "files..." in COMMANDS[name]["arguments"]]
)
def test_several_files_are_accepted_and_a_missing_one_is_named(command, tmp_path):
    values = {"model": "evsd", "models": "evsd,uvsd", "files...": "first.csv second.csv"}
    arguments = [values[name] for name in COMMANDS[command]["arguments"]]
    if "--out" in COMMANDS[command]["options"]:
        arguments.append("--out=out")
    result = run_command(f"{command} {' '.join(arguments)}", tmp_path)
    assert result.exit_status == 2
    assert "first.csv" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scenario", COMMAND_LINES)
def test_exit_status_files_and_headers_are_kept(runner, scenario):
    expected, result = OUTPUTS[scenario], runner.run_scenario(scenario)
    assert result.exit_status == expected["exit_status"], result.stderr
    assert set(expected["stdout"]) <= set(parse_header(result.stdout))
    files = list_output_files(runner.get_output_directory(scenario))
    assert set(expected["files"]) <= set(files)
    for name, header in expected["files"].items():
        assert set(header) <= set(files[name]), name


def test_demo_finds_the_simulated_effect(runner):
    contrasts = read_output(runner, "demo", "contrasts").set_index("score")
    assert {"caution", "ease", "nondecision"} <= set(contrasts.index)
    assert contrasts.loc["ease", "high"] < 0
    assert "simulated" in (runner.get_output_directory("demo") / "report.html").read_text("utf-8")


def test_unconverged_iat_is_marked_and_gives_no_decision(runner):
    diagnostics = json.loads((runner.get_output_directory("iat") / "diagnostics.json").read_bytes())
    assert diagnostics["converged"] is False
    assert set(read_output(runner, "iat", "contrasts")["decision_small"]) == {"not converged"}
    assert len(read_output(runner, "iat", "scores")) == 12
    assert "explicit" in set(read_output(runner, "iat", "regressions")["outcome"])


def test_dscore_is_the_mean_difference_over_the_inclusive_sd(runner):
    trials = read_input("iat")
    means = trials.pivot_table("rt_ms", "participant", "block")
    inclusive_sd = trials.groupby("participant")["rt_ms"].std()
    expected = (means["incompatible"] - means["compatible"]) / inclusive_sd
    scores = runner.run_scenario("dscore").parse_csv()
    assert list(scores)[:7] == ["participant", "d1", "d2", "d3", "d4", "d5", "d6"]
    np.testing.assert_allclose(scores.set_index("participant")["d1"][expected.index], expected)


def test_power_gives_the_smallest_sufficient_sample(runner):
    sizes = np.arange(10, 200)
    power = stats.ncf.sf(stats.f.isf(0.05, 1, sizes - 4), 1, sizes - 4, 0.2 * sizes)
    table = runner.run_scenario("power").parse_csv()
    assert table["participants"].tolist() == [sizes[power >= 0.95][0]]


def test_measures_match_their_definitions(runner):
    counts = read_input("ratings")
    counts["yes"] = counts["count"] * (counts["response"] >= 3)
    totals = counts.groupby(["signal", "participant"])[["yes", "count"]].sum()
    false_alarm_z, hit_z = stats.norm.ppf(totals["yes"] / totals["count"]).reshape(2, -1)
    measures = runner.run_scenario("measures_stdout").parse_csv().sort_values("participant")
    np.testing.assert_allclose(measures["d_prime"], hit_z - false_alarm_z)
    np.testing.assert_allclose(measures["c"], -(hit_z + false_alarm_z) / 2)


def test_pooled_tree_fit_matches_the_closed_form_estimates(runner):
    counts = read_input("categories").groupby("category")["count"].sum()
    hit_rate = counts["hit"] / (counts["hit"] + counts["miss"])
    false_alarm_rate = counts["fa"] / (counts["fa"] + counts["cr"])
    detection = hit_rate - false_alarm_rate
    estimates = read_output(runner, "eqn", "parameters").set_index("parameter")["estimate"]
    expected = [detection, false_alarm_rate / (1 - detection)]
    assert estimates[["d", "g"]].tolist() == pytest.approx(expected, abs=1e-4)
    assert read_output(runner, "eqn", "goodness")["participant"].tolist() == ["pooled"]


def test_pooled_diffusion_fit_recovers_the_thresholds_at_the_given_scaling(runner):
    parameters = read_output(runner, "ddm", "parameters")
    thresholds = parameters[parameters["parameter"] == "threshold"].sort_values("condition")
    # Simulated as 1.2 and 1.5 at s = 1; 20% is three standard errors of the participants' mean.
    assert thresholds["estimate"].tolist() == pytest.approx([0.12, 0.15], rel=0.2)


def test_predict_matches_the_absorption_probability(runner):
    values = read_input("values")
    table = runner.run_scenario("predict").parse_csv()
    upper = table[table["response"] == "upper"]
    assert upper["label"].tolist() == values["label"].tolist()
    expected = 1 / (1 + np.exp(-values["threshold"] * values["drift"]))
    np.testing.assert_allclose(upper["probability"], expected, atol=1e-3)


def test_nested_is_the_likelihood_ratio_test(runner):
    restricted, full = (read_output(runner, name, "goodness") for name in ("evsd", "uvsd"))
    statistics = 2 * (full["log_likelihood"] - restricted["log_likelihood"])
    table = runner.run_scenario("nested").parse_csv()
    np.testing.assert_allclose(table["g2"], [*statistics, statistics.sum()], atol=1e-4)
    np.testing.assert_allclose(table["p"], stats.chi2.sf(table["g2"], [1] * 12 + [12]))


def test_compare_ranks_maximum_likelihood_fits_by_aic(runner):
    aic = {name: read_output(runner, name, "goodness")["aic"].sum() for name in ("evsd", "uvsd")}
    table = runner.run_scenario("compare_aic").parse_csv()
    assert table.iloc[:, 0].tolist() == sorted(aic, key=aic.get)
    assert table["aic"].tolist() == pytest.approx(sorted(aic.values()))


def test_compare_ranks_the_generating_model_first(runner):
    assert runner.run_scenario("compare").parse_csv()["fit"].tolist() == ["ddm", "rdm"]


def test_recover_fits_every_model_to_every_set(runner):
    recovery = read_output(runner, "recover", "recovery")
    g2 = recovery.pivot(index=["generating", "set"], columns="fitted", values="g2")
    assert g2.shape == (6, 2)
    assert (g2["uvsd"] <= g2["evsd"] + 1e-4).all()  # evsd is nested in uvsd


def test_check_of_a_plan_gives_prior_bands_for_rates(runner):
    table = runner.run_scenario("check_plan").parse_csv()
    assert len(table) == 4  # hits and false alarms in two conditions
    assert len(table.query("0 <= low < predicted < high <= 1")) == 4


def test_calibrate_summarises_every_set(runner):
    assert len(read_output(runner, "calibrate", "sets")) == 2
    calibration = read_output(runner, "calibrate", "calibration").set_index("quantity")
    estimates = read_output(runner, "calibrate", "estimates")
    errors = (estimates["estimate"] - estimates["true"]).groupby(estimates["quantity"])
    assert len(calibration) >= 5  # three coefficients, one SD and one participant's score
    np.testing.assert_allclose(calibration["bias"], errors.mean()[calibration.index])


def test_design_detects_a_large_effect(runner):
    decisions = read_output(runner, "design", "decisions").set_index("rope")
    assert decisions.loc["small", "true"] == pytest.approx(3)
    assert decisions.loc["small", "different"] >= 0.5  # one of two sets may miss the gate


def test_audit_shows_that_d_prime_confounds_bias_under_a_threshold_model(runner):
    rates = runner.run_scenario("audit").parse_csv().set_index("measure")["false_alarms"]
    assert rates["d′"] > 0.9
    assert rates.filter(like="H − F").item() < 0.2  # 0.05 plus four standard errors


def test_plan_writes_a_template_for_the_model(runner):
    runner.run_scenario("plan")
    template = tomllib.loads((runner.working_directory / "template.toml").read_text("utf-8"))
    assert template["model"]["name"] == "uvsd"


def test_freeze_prints_the_fingerprint_that_it_writes(runner):
    fingerprint = runner.run_scenario("freeze").stdout.strip()
    assert re.fullmatch("[0-9a-f]{64}", fingerprint)
    for name in ("plan.frozen.toml", "plan.frozen.md"):
        assert fingerprint in (runner.working_directory / name).read_text("utf-8")


def test_dry_run_lists_topics_and_contrasts(runner):
    stdout = runner.run_scenario("dry_run").stdout
    assert "words" in stdout
    assert CONTRAST in stdout


def test_run_supports_a_true_hypothesis_without_deviations(runner):
    overall = read_output(runner, "run", "hypotheses").set_index("topic").loc["(all)"]
    assert overall[["status", "verdict"]].tolist() == ["preregistered", "supported"]
    assert read_output(runner, "run", "deviations").empty
    assert re.search(r"words\W+done", runner.run_scenario("status").stdout)


def test_doctor_reports_the_version(runner):
    version = run_command("--version").stdout.strip()
    assert re.match(r"\d+\.\d+", version)
    assert version in runner.run_scenario("doctor").stdout
