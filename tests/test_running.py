"""Running a study: order, resuming, failures, and SLURM."""

import contextlib
import os
import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from support import HSDT, run

import hsdt
from hsdt.plans import run as run_module
from hsdt.plans import slurm as cluster
from hsdt.plans.folder import StudyFolder

NAMES = ["a b/../c", "$(touch pwned) 'x' \"y\"", "=é<b>"]
PLAN = '[data]\ntrials = "*.csv"\n[model]\nname = "evsd"\nformulas = "mean ~ condition"\n'


def topic_counts(name, seed):
    counts = hsdt.simulate("evsd", {"mean": [1, 1.5]}, participants=20, spread=0.4, seed=seed)
    return counts.assign(topic=name)


def write_study(folder, names=NAMES):
    folder.mkdir(exist_ok=True)
    pd.concat([topic_counts(name, NAMES.index(name)) for name in names]).to_csv(
        folder / "all.csv", index=False
    )
    (folder / "plan.toml").write_text(PLAN)
    return folder / "plan.toml"


def run_plan(plan, **options):
    return hsdt.run_plan(plan, plan.parent / "study", progress=False, **options)


def start(plan, *options):
    command = [*HSDT, "run", plan, "--out", plan.parent / "study", *options]
    return psutil.Popen(
        command, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(plan.parent)}
    )


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def results(study):
    return {
        path.parent.name: path.read_bytes() for path in study.glob("topics/[!.]*/contrasts.csv")
    }


def stamps(study):
    return {
        path.parent.name: path.stat().st_mtime_ns for path in study.glob("topics/*/posterior.nc")
    }


def assert_same_study(study, expected):
    assert results(study) == results(expected)
    assert (study / "contrasts.csv").read_bytes() == (expected / "contrasts.csv").read_bytes()
    assert not list(study.rglob(".hsdt-*"))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    plan = write_study(tmp_path_factory.mktemp("undisturbed"))
    assert run("run", "plan.toml", "--out", "study", cwd=plan.parent).returncode == 0
    return plan.parent / "study"


@pytest.fixture
def finished(undisturbed, tmp_path):
    shutil.copytree(undisturbed.parent, tmp_path / "copy")
    return tmp_path / "copy/plan.toml"


def test_topic_names_stay_text(undisturbed):
    assert len(results(undisturbed)) == 3
    assert not list(undisturbed.parent.rglob("pwned"))
    assert set(pd.read_csv(undisturbed / "contrasts.csv")["topic"]) == {*NAMES[:2], "'=é<b>"}
    assert "<b>" not in (undisturbed / "report.html").read_text()
    assert {hsdt.load(path).description["name"] for path in undisturbed.glob("topics/*")} == set(
        NAMES
    )
    assert run("status", undisturbed).stdout.count(" done ") == 3
    assert run("status", undisturbed, "--topic", NAMES[1]).stdout.endswith("Done.\n")


def test_a_result_depends_on_neither_other_topics_nor_cores(undisturbed, tmp_path):
    run_plan(write_study(tmp_path, NAMES[2:]), cores=1)
    assert results(tmp_path / "study").items() < results(undisturbed).items()


def test_only_what_is_missing_damaged_or_outdated_is_redone(finished):
    study = finished.parent / "study"
    before = stamps(study)
    finished.write_text(PLAN + "[sampling]\nmax_draws = 9000\n[slurm]\ncores = 4\n")
    result = run_plan(finished)
    assert result.converged
    assert stamps(study) == before
    rows = pd.read_csv(finished.with_name("all.csv"))
    assert (result.account.rows_read, result.account.trials_used) == (
        len(rows),
        rows["count"].sum(),
    )

    counts = pd.read_csv(finished.with_name("all.csv"))
    counts.loc[0, "count"] += 1
    counts[::-1].to_csv(finished.with_name("all.csv"), index=False)
    (study / "topics/=é%3Cb%3E/posterior.nc").write_bytes(b"cut")
    for marker in (study / "diagnostics.json", study / "topics/a b%2F..%2Fc/diagnostics.json"):
        marker.unlink()
    assert run_plan(finished).converged
    assert [name for name, stamp in stamps(study).items() if stamp == before[name]] == [
        "$(touch pwned) 'x' %22y%22"
    ]


def test_a_bad_topic_stops_no_other_and_is_in_the_summary(finished):
    finished.with_name("broken.csv").write_text(
        "participant,signal,response,condition\n1,maybe,1,1\n"
    )
    study = finished.parent / "study"
    ended = run("run", finished, "--out", study)
    assert ended.returncode == 3
    assert "'maybe'" in ended.stderr
    assert pd.read_csv(study / "contrasts.csv").set_index("topic")["state"]["broken"] == "failed"
    report = (study / "report.html").read_text("utf-8")
    assert "broken (failed)" in report
    assert "maybe" not in report  # an error may quote identifiers and paths
    assert str(finished.parent) not in report
    topic_counts("broken", 9).drop(columns="topic").to_csv(
        finished.with_name("broken.csv"), index=False
    )
    assert run_plan(finished)["topics"]["state"].tolist() == ["done"] * 4


def test_an_unconverged_topic_gives_no_verdict_until_it_gets_more_draws(tmp_path):
    plan = write_study(tmp_path, NAMES[:1])
    hypothesis = (
        '[[hypotheses]]\nname = "H"\nscore = "mean: condition 2 - 1"\ndirection = "positive"\n'
    )
    plan.write_text(f"{PLAN}[sampling]\nmax_draws = 20\n{hypothesis}")
    assert run_plan(plan)["hypotheses"].loc[1, ["verdict", "reason"]].tolist() == [
        "undecided",
        "not converged",
    ]
    plan.write_text(PLAN + hypothesis)
    assert run_plan(plan)["hypotheses"].loc[1, "verdict"] == "supported"


def test_other_peoples_files_and_other_plans_results_are_safe(finished, tmp_path):
    before = results(finished.parent / "study")
    with pytest.raises(hsdt.InputError, match="not a study's"):
        hsdt.run_plan(finished, finished.parent)
    with pytest.raises(hsdt.InputError, match="another plan: the plan's folder"):
        other = write_study(tmp_path / "wave2", NAMES[:1])
        hsdt.run_plan(other, finished.parent / "study")
    finished.write_text(PLAN + "[priors.mean]\nsd = 0.1\n")
    with pytest.raises(hsdt.InputError, match=r"another plan: priors\.mean\.sd"):
        run_plan(finished)
    assert results(finished.parent / "study") == before
    run_plan(finished, replace=True)
    assert not results(finished.parent / "study").items() & before.items()


def test_edited_study_files_need_replace(finished):
    study = finished.parent / "study"
    stale = study / ".hsdt/staging/dropped topic/.hsdt-0"
    stale.mkdir(parents=True)
    (study / "contrasts.csv").write_text("mine", "utf-8")
    with pytest.raises(hsdt.InputError, match=r"contrasts\.csv was edited"):
        run_plan(finished)
    assert run_plan(finished, replace=True).converged
    assert not stale.exists()

    topic = study / "topics/=é%3Cb%3E"
    (topic / "scores.csv").write_text("mine", "utf-8")
    (topic / "posterior.nc").unlink()
    with pytest.raises(hsdt.InputError, match=r"scores\.csv was edited"):
        run_plan(finished)
    measures = hsdt.measures(topic_counts("a", 1))
    for directory, reason in [(study, "holds a study"), (topic, "holds a topic of a study")]:
        with pytest.raises(hsdt.InputError, match=reason):
            measures.save(directory)


def test_frozen_plan_is_the_plan_that_it_was_frozen_from(finished, monkeypatch):
    monkeypatch.setattr(run_module, "execute", lambda *_: None)
    hsdt.freeze_plan(finished)
    frozen = finished.with_name("plan.frozen.toml")
    assert run_plan(frozen)["deviations"].empty
    finished.write_text(PLAN + "[priors.mean]\nsd = 0.1\n", "utf-8")
    with pytest.raises(hsdt.InputError, match="another plan"):
        run_plan(finished)


def test_queue_includes_hidden_partitions_and_ignores_filters(tmp_path, monkeypatch):
    def run_squeue(command, env, **_):
        is_listed = "--all" in command and "SQUEUE_PARTITION" not in env
        return subprocess.CompletedProcess(command, 0, "7_0\n" if is_listed else "")

    (tmp_path / ".hsdt").mkdir()
    (tmp_path / ".hsdt/slurm.json").write_text('{"a": "7_0", "b": "7_1"}', "utf-8")
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setattr(subprocess, "run", run_squeue)
    assert cluster.queued(StudyFolder(tmp_path)) == {"a": "7_0"}


def test_two_runs_on_one_folder(undisturbed, tmp_path):
    plan = write_study(tmp_path)
    assert sorted(process.wait() for process in [start(plan), start(plan)]) == [0, 2]
    assert_same_study(tmp_path / "study", undisturbed)


def test_kill_9_at_random_moments(undisturbed, tmp_path):
    plan, rng, kept = write_study(tmp_path), np.random.default_rng(1), {}
    study = tmp_path / "study"
    for moment in ["logs/*.log", ".hsdt/staging/*/.hsdt-*", "topics/*", None, None]:
        process = start(plan)
        if moment:
            until(lambda m=moment, p=process: appeared(study, m) or p.poll() is not None)
        time.sleep(rng.uniform(0, 0.1 if moment else 5))
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        # Sometimes only the run itself dies, and its workers must notice.
        for victim in family[: 1 if rng.random() < 0.4 else None]:
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.kill()
        process.wait()
        until(lambda f=family: not any(alive(member) for member in f))
        assert results(study).items() <= results(undisturbed).items()
        assert kept.items() <= stamps(study).items()
        kept = stamps(study)
    assert run_plan(plan).converged
    assert_same_study(study, undisturbed)


def appeared(study, pattern):
    with contextlib.suppress(FileNotFoundError):  # a staging folder may go while it is listed
        return any(study.glob(pattern))
    return False


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_full_disk(undisturbed, tmp_path):
    plan, study = write_study(tmp_path), tmp_path / "study"
    study.mkdir()
    size = sum(path.stat().st_size for path in undisturbed.rglob("*") if path.is_file())
    mount = ["mount", "-t", "tmpfs", "-o", f"size={int(0.7 * size)}", "tmpfs", study]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk can be mounted only by root")
    try:
        ended = run("run", plan, "--out", study)
        assert ended.returncode in (1, 3)
        assert "No space left" in ended.stderr
        assert 0 < len(results(study)) < 3
        kept = stamps(study)
        subprocess.run(["mount", "-o", f"remount,size={5 * size}", study], check=True)
        assert run_plan(plan).converged
        assert kept.items() < stamps(study).items()
        assert_same_study(study, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", study], check=True)


needs_slurm = pytest.mark.skipif(
    not os.environ.get("HSDT_TEST_SLURM"),
    reason="set HSDT_TEST_SLURM=1 to submit jobs; .ci/slurm starts a SLURM",
)


@needs_slurm
def test_slurm_gives_the_local_numbers(undisturbed, tmp_path):
    plan = write_study(tmp_path / "my $(study)")
    assert (
        start(plan, "--slurm", "--partition", "main", "--minutes", "5", "--cores", "1").wait() == 0
    )
    assert_same_study(plan.parent / "study", undisturbed)
    (script,) = plan.parent.glob("study/logs/slurm/*_submission.sh")
    assert "--array=0-2" in script.read_text()
    assert "pwned" not in script.read_text()


@needs_slurm
def test_a_cancelled_and_a_timed_out_job_are_redone(undisturbed, tmp_path):
    plan, study = write_study(tmp_path), tmp_path / "study"
    run_plan(plan, slurm={"cores": 1}, wait=False)
    numbers = cluster.queued(StudyFolder(study))
    run_plan(plan, slurm={"cores": 1}, wait=False)
    assert (
        cluster.queued(StudyFolder(study)).items() <= numbers.items()
    )  # nothing is submitted twice

    # Freeze two jobs as they work, so that neither can finish before SLURM ends it.
    frozen = []
    for number in list(numbers.values())[1:]:
        key = next(key for key, value in numbers.items() if value == number)
        until(lambda k=key: any(k in log.read_text() for log in study.glob("logs/*.log")))
        subprocess.run(["scancel", "--signal=STOP", "--full", number], check=True)
        frozen.append(number)
    subprocess.run(["scancel", frozen[0]], check=True)
    subprocess.run(["scontrol", "update", f"jobid={frozen[1]}", "EndTime=now+2"], check=True)
    until(lambda: not cluster.queued(StudyFolder(study)), 200)
    assert sorted(hsdt.study_status(study)["state"]) == ["done", "failed", "failed"]
    kept = stamps(study)
    assert run_plan(plan, slurm={"cores": 1}).converged
    assert kept.items() < stamps(study).items()
    assert_same_study(study, undisturbed)


@needs_slurm
def test_a_refused_submission_says_why(tmp_path):
    with pytest.raises(hsdt.HsdtError, match=r"(?s)SLURM refused.*partition"):
        run_plan(write_study(tmp_path), slurm={"partition": "nowhere"})
