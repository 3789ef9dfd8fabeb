import io
import json
import re
import subprocess
import sys

import matplotlib
import pandas as pd
import pytest

import hsdt
from hsdt.study import fit as fit_module
from hsdt.study.folders import write_csv


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_saved_fit_reloads_whole(small_fit, tmp_path):
    loaded = hsdt.load(small_fit.save(tmp_path / "new/parents/fit"))
    assert loaded.tree.identical(small_fit.tree)
    assert loaded.report() == small_fit.report()
    assert len(loaded.trials) == loaded.description["trials"]


def test_reloading_needs_no_stan(small_fit, tmp_path):
    script = "import hsdt, sys; hsdt.load(sys.argv[1]).report(); print('cmdstanpy' in sys.modules)"
    bare = {"PATH": "", "HOME": str(tmp_path), "HSDT_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", script, small_fit.save(tmp_path / "fit")]
    assert subprocess.check_output(command, env=bare, text=True) == "False\n"
    assert not (tmp_path / "cache").exists()


def test_arviz_takes_the_tree_as_it_is(small_fit):
    import arviz_plots
    import arviz_stats

    matplotlib.use("agg")
    summary = arviz_stats.summary(small_fit.tree, round_to="none")
    ease = small_fit.contrasts.set_index("score").loc["ease"]
    assert summary.loc["contrast[ease]", "ess_bulk"] == pytest.approx(ease["ess_bulk"])
    tail = small_fit.diagnostics["quantities"]["ease"]["ess_tail"]
    assert arviz_stats.ess(small_fit.tree, method="tail", prob=(0.05, 0.95))["contrast"].sel(
        score="ease"
    ) == pytest.approx(tail)
    for plot in (arviz_plots.plot_trace_dist, arviz_plots.plot_forest, arviz_plots.plot_energy):
        assert plot(small_fit.tree, backend="matplotlib").viz["figure"].item().axes
    matplotlib.pyplot.close("all")


def test_the_report_is_self_contained(small_fit):
    addresses = re.findall(r'(?:src|href)="([^":]*)', small_fit.report())
    assert addresses == ["data"] * 5


def test_an_unconverged_fit_is_marked_everywhere_and_text_stays_text(small_trials, tmp_path):
    group = (small_trials["participant"] % 2).map({0: "<script>$\\x$", 1: "=1+1"})
    trials = small_trials.assign(
        group=group, participant="@" + small_trials["participant"].astype(str)
    )
    with pytest.warns(hsdt.ConvergenceWarning):
        fit = hsdt.fit_iat(
            trials, formulas="ease ~ group", sampling={"max_draws": 30}, progress=False
        )
    fit.save(tmp_path)
    assert json.loads((tmp_path / "diagnostics.json").read_text())["converged"] is False
    tables = {
        name: pd.read_csv(tmp_path / f"{name}.csv")
        for name in ("contrasts", "parameters", "scores")
    }
    assert not any(table["converged"].any() for table in tables.values())
    assert set(tables["contrasts"].filter(like="decision").to_numpy().flat) == {"not converged"}
    assert tables["contrasts"]["log10_bf01_small"].isna().all()
    assert "NOT CONVERGED" in repr(hsdt.load(tmp_path))
    assert "Not converged" in fit.report()
    assert "<script>" not in fit.report() + fit._repr_html_()
    assert tables["scores"]["participant"][0] == "'@1"
    assert "'=1+1" in set(tables["parameters"]["group"])


def test_negative_numbers_stay_numbers():
    text = io.StringIO()
    write_csv(pd.DataFrame({"level": ["-1", "-1+2"], "estimate": [-0.5, 2]}), text)
    assert text.getvalue() == "level,estimate\n-1,-0.5\n'-1+2,2.0\n"


def test_someone_elses_file_is_never_overwritten(small_fit, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(hsdt.InputError, match="would be overwritten"):
        small_fit.save(tmp_path)
    assert contents(tmp_path) == {"scores.csv": b"mine"}


def test_saving_again_keeps_other_files(small_fit, tmp_path):
    small_fit.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert contents(small_fit.save(tmp_path)) == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_while_writing_changes_nothing(small_fit, tmp_path, monkeypatch, failure):
    before = contents(small_fit.save(tmp_path / "old"))

    def fail(_):
        raise failure

    monkeypatch.setattr(fit_module, "report_html", fail)
    for name in ("old", "new"):
        with pytest.raises(failure):
            small_fit.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert contents(tmp_path / "old") == before


def test_a_later_format_or_a_damaged_file_is_refused(small_fit, tmp_path):
    later = small_fit.tree.copy()
    later.attrs = {**later.attrs, "format_version": 99}
    later.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    with pytest.raises(hsdt.InputError, match="Upgrade"):
        hsdt.load(tmp_path)
    (tmp_path / "cut.nc").write_bytes((tmp_path / "posterior.nc").read_bytes()[:5000])
    with pytest.raises(hsdt.InputError, match="damaged"):
        hsdt.load(tmp_path / "cut.nc")
