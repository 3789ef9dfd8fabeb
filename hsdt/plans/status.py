"""How far a study is."""

import os

import pandas as pd

from hsdt.errors import InputError, choices
from hsdt.options import to_path
from hsdt.plans import slurm
from hsdt.plans.folder import FINISHED, Job, StudyFolder


def study_status(out: str | os.PathLike[str]) -> pd.DataFrame:
    """Each topic's state, the reason for it, and its log."""
    folder, jobs = _jobs(out)
    queued, rows = slurm.queued(folder), []
    for job in jobs:
        state, reason = folder.state(job)
        if job.key in queued and state not in (*FINISHED, "running"):
            state, reason = "queued", f"SLURM job {queued[job.key]}"
        log = folder.log(job)
        rows.append(
            [
                job.name,
                state,
                reason.removeprefix("hsdt: "),
                log.relative_to(folder.path).as_posix() if log.exists() else "",
            ]
        )
    return pd.DataFrame(rows, columns=["topic", "state", "reason", "log"])


def topic_log(out: str | os.PathLike[str], topic: str) -> str:
    folder, jobs = _jobs(out)
    logs = {job.name: folder.log(job) for job in jobs}
    if not isinstance(topic, str) or topic not in logs:
        raise InputError(f"The study has no topic {topic!r}. {choices(topic, logs)}")
    return (
        logs[topic].read_text("utf-8", "replace")
        if logs[topic].exists()
        else "It has not started.\n"
    )


def _jobs(out: str | os.PathLike[str]) -> tuple[StudyFolder, list[Job]]:
    folder = StudyFolder(to_path("out", out))
    record = folder.record()
    if record is None:
        raise InputError(f"{out} holds no study. Give the output directory of a plan that was run.")
    return folder, [Job(**job) for job in record["jobs"]]
