from unittest.mock import patch

import pandas as pd
import pytest
import typer
from compatibility.harness import run_command
from support import run

import hsdt
from hsdt.cli.main import app


@pytest.fixture
def trial_file(small_trials, tmp_path):
    small_trials.to_csv(tmp_path / "trials.csv", index=False)
    return tmp_path / "trials.csv"


def test_the_command_gives_what_python_gives(trial_file, small_fit, tmp_path):
    assert run("iat", trial_file, "--out", tmp_path / "out").returncode == 0
    pd.testing.assert_frame_equal(hsdt.load(tmp_path / "out").contrasts, small_fit.contrasts)


def test_an_unconverged_fit_has_status_3(trial_file, tmp_path):
    options = ["--max-draws", 25, "--prior", "drift.sd=0.5"]
    finished = run("iat", trial_file, "--out", tmp_path / "out", *options)
    assert finished.returncode == 3
    assert "NOT CONVERGED" in finished.stderr
    assert hsdt.load(tmp_path / "out").specification["priors"]["drift"]["sd"] == 0.5


@pytest.mark.parametrize(
    "options",
    [
        ["missing.csv"],
        ["--column", "rt"],
        ["--seed", "-1"],
        ["--prior", "drift.sd=wide"],
        ["--nonsense"],
    ],
)
def test_bad_usage_has_status_2_and_writes_nothing(options, trial_file, tmp_path):
    finished = run("iat", trial_file, "--out", tmp_path / "out", *options)
    assert finished.returncode == 2
    assert "Traceback" not in finished.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("iat trials.csv --prior drift.sd=0.3", "it differs in its priors"),
        ("iat trials.csv --participants out/scores.csv", "scores.csv is an input"),
        ("demo", "it differs in its data"),
        ("sensitivity out", "is an input"),
    ],
)
def test_other_result_is_refused_before_sampling(command, reason, trial_file, small_fit, tmp_path):
    with patch("hsdt.study.fit.report_html", return_value=""):
        small_fit.save(tmp_path / "out")
    with patch("hsdt.study.analysis.sample", side_effect=AssertionError):
        result = run_command(f"{command} --out out", tmp_path)
    assert result.exit_status == 2
    assert reason in result.stderr
    assert "--replace" in result.stderr


def test_replace_overwrites_another_result(tmp_path):
    hsdt.simulate("evsd", {"mean": 1}, participants=2).to_csv(tmp_path / "a.csv", index=False)
    commands = [
        *["fit evsd a.csv --method pooled"] * 2,
        "measures a.csv",
        "measures a.csv --replace",
    ]
    statuses = [run_command(f"{command} --out evsd", tmp_path).exit_status for command in commands]
    assert statuses == [0, 0, 2, 0]
    assert not (tmp_path / "evsd/estimates.nc").exists()


def test_every_command_with_out_has_replace():
    commands = typer.main.get_command(app).commands
    flags = [{flag for p in command.params for flag in p.opts} for command in commands.values()]
    assert {"--replace" in names for names in flags if "--out" in names} == {True}
