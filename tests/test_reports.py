"""Reports hold no identifier or path, and names and labels survive in every output."""

import base64
import re
import warnings

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hsdt
from hsdt.inference.column_names import name_score_columns
from hsdt.inference.tree import group_table, table_group
from hsdt.inference.upgrade import upgrade_tree
from hsdt.json_text import to_json
from hsdt.plans.registration import differences
from hsdt.report.privacy import anonymize_deviations, anonymize_name

pytestmark = pytest.mark.filterwarnings("ignore::hsdt.ConvergenceWarning")
PREFIX = "secret"


def get_text(html):
    """The page with its figures decoded."""
    return re.sub(r'base64,([^"]*)', lambda match: base64.b64decode(match[1]).decode(), html)


def edit_record(fit, name, **changes):
    tree = fit.tree.copy()
    tree.attrs = tree.attrs | {name: to_json(getattr(fit, name) | changes)}
    return hsdt.Fit(tree)


@pytest.fixture(scope="module")
def counts():
    values = {"mean": [0.5, 1.5, 0.5, 1.5], "criterion": [0.1, 0.4, 0.7, 1.0]}
    table = hsdt.simulate("evsd", values, participants=4)
    codes = pd.factorize(table.pop("condition"))[0]
    return table.assign(
        participant=PREFIX + table["participant"].astype(str),
        task=np.array(["深", "浅"])[codes % 2],
        study=np.array(["long", "short"])[codes // 2],
    )


@pytest.fixture(scope="module")
def participant_files(counts, tmp_path_factory):
    directory = tmp_path_factory.mktemp(PREFIX)
    for participant, rows in counts.groupby("participant"):
        rows.to_csv(directory / f"{participant}.csv", index=False)
    return sorted(directory.iterdir())


@pytest.fixture(scope="module")
def bayesian_fit(participant_files):
    formulas = ["mean ~ task + (1 | participant)", "criterion ~ study * task + (1 | participant)"]
    sampling = {"max_draws": 20, "chains": 2}
    fit = hsdt.fit("evsd", participant_files, formulas=formulas, sampling=sampling, progress=False)
    checks = fit.table("participant_checks").assign(fits_badly=True)
    fit.tree["participant_checks"] = table_group(checks)
    return fit


@pytest.fixture(scope="module")
def individual_fit(participant_files):
    return hsdt.fit("evsd", participant_files, method="individual", starts=1, progress=False)


def test_bayesian_report_has_its_labels_but_no_identifier_or_warning(bayesian_fit):
    with warnings.catch_warnings(action="error"):
        text = get_text(bayesian_fit.report())
    assert "fit badly (4 of 4)" in text
    assert re.search("<text[^<]*浅", text)
    assert PREFIX not in text


def test_account_is_stored_and_reported_without_file_names(individual_fit, counts, tmp_path):
    fit = hsdt.load(individual_fit.save(tmp_path))
    assert (fit.account.rows_read, fit.account.trials_used) == (len(counts), counts["count"].sum())
    assert f"{PREFIX}1" in str(fit.account.sources)
    assert f"Read {len(counts)} rows from 4 files" in (tmp_path / "report.html").read_text("utf-8")
    assert edit_record(fit, "description", account=None).account is None


def test_check_names_participants_only_outside_its_report(bayesian_fit):
    result = hsdt.check(edit_record(bayesian_fit, "diagnostics", converged=True))
    assert f"{PREFIX}1" in result.summary
    assert PREFIX not in get_text(result.report())


def test_unconverged_individual_report_has_no_identifier(individual_fit):
    fault = f"the optimiser did not settle for '{PREFIX}1'"
    fit = edit_record(individual_fit, "diagnostics", converged=False, faults=[fault])
    assert PREFIX in repr(fit)
    assert PREFIX not in get_text(fit.report())


def test_classical_reports_have_no_identifier(participant_files):
    options = {"method": "individual", "sets": 2, "starts": 1, "progress": False}
    recovery = hsdt.recover(["evsd", "1htm"], participant_files[:2], **options)
    for result in (hsdt.measures(participant_files[0]), recovery):
        assert PREFIX in next(iter(result.values())).to_csv()
        assert PREFIX not in get_text(result.report())


def test_comparison_names_fits_without_absolute_paths(individual_fit, tmp_path):
    directories = [tmp_path / PREFIX / name / "fit" for name in "ab"]
    for directory in directories:
        directory.mkdir(parents=True)
        individual_fit.tree.to_netcdf(directory / "estimates.nc", engine="h5netcdf")
    assert hsdt.compare(directories)["comparison"]["fit"].tolist() == ["a/fit", "b/fit"]


@pytest.mark.parametrize(
    ("name", "participants", "expected"),
    [
        ("study_1", range(40), "study_1"),
        ("subject_7", [7], "Data"),
        ("iat_P017", ["p017", "p018"], "Data"),
        ("p1 and 39 more", ["x"], "40 files"),
        ("all_trials", ["all"], "all_trials"),
    ],
)
def test_name_is_kept_unless_it_may_identify_a_participant(name, participants, expected):
    assert anonymize_name(name, participants) == expected


def test_deviations_lose_identifiers_and_directories():
    frozen = {"exclusions": {"participants": []}, "data": {"trials": [f"/home/{PREFIX}/a.csv"]}}
    current = {
        "exclusions": {"participants": [f"{PREFIX}1"]},
        "data": {"trials": ["data/a.csv"], "participants": f"C:\\Users\\{PREFIX}\\b.csv"},
    }
    assert anonymize_deviations(differences(frozen, current)).to_numpy().tolist() == [
        ["exclusions.participants", "0 listed in deviations.csv", "1 listed in deviations.csv"],
        ["data.trials", '[".../a.csv"]', '["data/a.csv"]'],
        ["data.participants", "(absent)", '".../b.csv"'],
    ]


def test_arviz_summary_equals_the_parameter_table(bayesian_fit):
    stored = bayesian_fit.tree.copy()  # with the order of dimensions that 0.3.1 wrote
    stored["posterior/criterion"] = stored["posterior/criterion"].transpose(..., "study", "task")
    for tree in (bayesian_fit.tree, upgrade_tree(stored)):
        means = arviz_stats.summary(tree, kind="stats", round_to="none")["mean"]
        for row in bayesian_fit.parameters.itertuples():
            label = f"{row.parameter}[{', '.join(filter(None, [row.task, row.study]))}]"
            assert means[label] == pytest.approx(row.estimate)


def test_score_columns_never_collide():
    assert name_score_columns(["drift", "drift_sd", "r_hat"]) == {
        "drift": ("drift", "drift_posterior_sd"),
        "drift_sd": ("drift_sd", "drift_sd_sd"),
        "r_hat": ("r_hat_", "r_hat__sd"),
    }
    scores = ["a", "a_se", "a_se_", "converged", "converged_"]
    columns = [name for pair in name_score_columns(scores, "se").values() for name in pair]
    assert len({*columns, "converged"}) == 11


def test_overwritten_sd_of_a_stored_fit_is_restored():
    draws = np.random.default_rng(1).normal(size=(2, 10, 3, 2))
    dimensions = ("chain", "draw", "participant", "score")
    scores = xr.DataArray(draws, {"score": ["drift", "drift_sd"]}, dimensions)
    table = pd.DataFrame({"drift": [1.0] * 3, "drift_sd": 2.0, "drift_sd_sd": 3.0})
    groups = {"participant_posterior": xr.Dataset({"participant_score": scores})}
    tree = upgrade_tree(xr.DataTree.from_dict(groups | {"scores": table_group(table)}))
    restored = group_table(tree["scores"])
    assert np.allclose(restored.pop("drift_posterior_sd"), draws[..., 0].std(axis=(0, 1)))
    pd.testing.assert_frame_equal(restored, table)


def test_table_keeps_columns_whose_stored_names_collide():
    table = pd.DataFrame([range(5)], columns=["column_2", "a", "A", "row", "1"])
    pd.testing.assert_frame_equal(group_table(xr.DataTree(table_group(table))), table)


@pytest.mark.parametrize("name", sorted(set(hsdt.plots.__all__) - {"roc", "evidence", "shares"}))
def test_plot_that_does_not_apply_says_so(individual_fit, name):
    for argument in (individual_fit, "directory"):
        with pytest.raises(hsdt.InputError, match=f"plots.{name}"):
            getattr(hsdt.plots, name)(argument)
