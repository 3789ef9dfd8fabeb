"""Checking and running a plan."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from hsdt import progress as progress_module
from hsdt.errors import InputError, choices, format_option
from hsdt.option_syntax import use_plan_keys
from hsdt.options import RunOptions, to_path, validated
from hsdt.plans import analyses, rehearsal
from hsdt.plans import slurm as cluster
from hsdt.plans.costs import estimate_cost
from hsdt.plans.execution import cluster_settings, execute, write_orders
from hsdt.plans.folder import Job, StudyFolder, is_current
from hsdt.plans.plan import ANALYSIS_SECTIONS, Plan, read_plan
from hsdt.plans.registration import differences, find_registration
from hsdt.plans.summary import Study, summarise_study
from hsdt.plans.topics import Topic, data_files, digest, find_topics
from hsdt.plans.worker import topic_analysis
from hsdt.study.analysis import Analysis
from hsdt.study.overwrite import build_overwrite_error
from hsdt.study.tables import Tables
from hsdt.version import __version__

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class _Loaded:
    study: Study
    base: Path
    topics: list[Topic]

    def analysis(self, topic: Topic) -> Analysis:
        return topic_analysis(self.study.plan, self.base, topic, self.study.rehearse)

    def check_hypotheses(self, analysis: Analysis) -> None:
        names = [topic.name for topic in self.topics]
        analyses.check_hypotheses(self.study.get_required_hypotheses(), analysis, names)

    def settings(self) -> dict[str, Any]:
        """What decides a topic's result, beside its name and data."""
        plan, settings = self.study.plan, self.study.plan.settings()
        del (
            settings["data"]["topics"],
            settings["data"]["trials"],
            settings["sampling"]["max_draws"],
        )
        if self.study.rehearse != "simulated":
            del settings["hypotheses"]
        else:
            settings["design"] = plan.rehearsal.model_dump(mode="json")
        return settings | {"rehearsal": self.study.rehearse}

    def job(self, topic: Topic) -> Job:
        key = digest([self.settings(), topic.name, topic.data_sha256, __version__])[:24]
        return Job(topic.name, topic.folder_name, key, self.study.plan.sampling.max_draws)


@use_plan_keys()
def check_plan(
    plan: PathLike, *, rehearse: str | None = None, frozen: PathLike | None = None
) -> pd.DataFrame:
    """A dry run: read and check every topic, and estimate its cost. Nothing is sampled."""
    loaded = _load(to_path("plan", plan), rehearse, frozen)
    rows: list[dict[str, object]] = []
    for topic in loaded.topics:
        try:
            analysis = loaded.analysis(topic)
            analysis.check_participants()
            loaded.check_hypotheses(analysis)
        except InputError as error:
            rows.append({"topic": topic.name, "fault": str(error)})
            continue
        coefficients = sum(len(g.coefficients) for g in analysis.design.groupings[:1])
        cost = estimate_cost(loaded.study.plan, topic, coefficients)
        scores = "; ".join(contrast.name for contrast in analysis.contrasts)
        rows.append(
            {
                "topic": topic.name,
                **analysis.counts(),
                **asdict(cost),
                "contrasts": scores,
                "fault": "",
                "account": str(analysis.account),
            }
        )
    columns = [
        "topic",
        "participants",
        "trials",
        "core_minutes",
        "memory_gb",
        "disk_mb",
        "contrasts",
        "fault",
        "account",
    ]
    return pd.DataFrame(rows, columns=columns).astype({"participants": "Int64", "trials": "Int64"})


@use_plan_keys()
def run_plan(
    plan: PathLike,
    out: PathLike,
    *,
    slurm: bool | Mapping[str, object] = False,
    wait: bool = True,
    rehearse: str | None = None,
    frozen: PathLike | None = None,
    replace: bool = False,
    cores: int | None = None,
    progress: bool = True,
) -> Tables:
    """Fit the topics that are missing, failed or outdated, and write the study's summary.

    Args:
        slurm: Run on SLURM; a mapping changes the plan's [slurm] settings.
        wait: Whether to wait for SLURM's jobs. If not, run again later for the summary.
        rehearse: `simulated` or `shuffled`, to run on such data instead of the real ones.
        frozen: The frozen plan to compare with, if it is neither this one nor beside it.
        replace: Allow other results, and edited files, to be overwritten.
        cores: How many cores a local run may use.
    """
    options = validated(RunOptions, {"replace": replace, "cores": cores})
    folder = StudyFolder(to_path("out", out).absolute(), options.replace)
    with progress_module.showing(progress):
        loaded = _load(to_path("plan", plan), rehearse, frozen)
        settings = cluster_settings(loaded.study.plan, slurm, folder)
        source = _first_usable(loaded).specification.family.program
        with folder.claimed():
            jobs = {loaded.job(topic): topic for topic in loaded.topics}
            _take_over(folder, loaded, list(jobs))
            todo = {job: jobs[job] for job in folder.unfinished(jobs)}
            progress_module.say(f"{len(jobs)} topics, {len(todo)} to fit")
            if todo:
                shared = {"base": str(loaded.base), "rehearse": loaded.study.rehearse}
                tasks = {job: shared | {"topic": asdict(topic)} for job, topic in todo.items()}
                write_orders(folder, loaded.study.plan, source, tasks)
                _write_summary(folder, list(jobs), loaded.study)  # the old one may no longer hold
                costs = {job: estimate_cost(loaded.study.plan, t) for job, t in todo.items()}
                execute(folder, costs, settings, wait, options.cores)
            return _write_summary(folder, list(jobs), loaded.study)


def _load(path: Path, rehearse: str | None, frozen: PathLike | None) -> _Loaded:
    if rehearse is not None and str(rehearse) not in rehearsal.KINDS:
        raise InputError(
            f"{format_option('rehearse')} cannot be {rehearse!r}. "
            f"{choices(rehearse, rehearsal.KINDS)}"
        )
    base = path.absolute().parent
    plan = analyses.with_equations(read_plan(path), base)
    frozen_file = None if frozen is None else to_path("frozen", frozen)
    registration = find_registration(path, plan, frozen_file)
    deviations = registration.deviations(plan) if registration else differences({}, {})
    if registration:
        plan = registration.apply_to(plan)
    imagined = rehearse == "simulated" and not any(data_files(plan.data, base).values())
    topics = rehearsal.imagined_topics(plan) if imagined else find_topics(plan.data, base)
    study = Study(plan, registration, deviations, rehearse)
    analyses.check_names(plan, base, topics, study.get_required_hypotheses())
    return _Loaded(study, base, topics)


def _first_usable(loaded: _Loaded) -> Analysis:
    """A fault that every topic has is the plan's, and stops the run before it starts."""
    faults = []
    for topic in loaded.topics:
        try:
            analysis = loaded.analysis(topic)
        except InputError as error:
            faults.append(error)
        else:
            loaded.check_hypotheses(analysis)
            return analysis
    raise faults[0]


def _take_over(folder: StudyFolder, loaded: _Loaded, jobs: list[Job]) -> None:
    """Record the run, unless that would put another plan's results at risk."""
    identity = loaded.settings() | {
        "trials": list(loaded.study.plan.data.trials),
        "the plan's folder": _format_relative_path(loaded.base, folder.path),
    }
    stored_identity = (folder.record() or {}).get("identity", {})
    changes = differences(stored_identity, identity)
    if len(changes) and _differs_only_by_freezing(stored_identity, loaded.study):
        changes = changes[~changes["setting"].str.partition(".")[0].isin(ANALYSIS_SECTIONS)]
    by_folder = {job.folder_name: job for job in jobs}
    at_risk = [
        name
        for name, result in folder.finished().items()
        if name not in by_folder or not is_current(result, by_folder[name])
    ]
    if len(changes) and (at_risk or cluster.queued(folder)) and not folder.replace:
        first = "{setting} was {frozen} and is {now}".format(**changes.iloc[0])
        raise build_overwrite_error(f"{folder.path} holds the results of another plan: {first}")
    folder.check_topics(folder.unfinished(jobs))
    folder.keep_record({"identity": identity, "jobs": [asdict(job) for job in jobs]})


def _differs_only_by_freezing(stored_identity: Mapping[str, Any], study: Study) -> bool:
    """Whether the stored plan is this one, with its defaults written out or left implicit."""
    if study.registration is None or not stored_identity:
        return False
    values = study.plan.model_dump(mode="json")
    for section in stored_identity.keys() & ANALYSIS_SECTIONS:
        # The identity omits some keys of these two sections.
        omitted = values[section] if section in ("data", "sampling") else None
        values[section] = (
            omitted | stored_identity[section] if omitted else stored_identity[section]
        )
    try:
        deviations = study.registration.deviations(validated(Plan, values))
    except InputError:
        return False
    return deviations.equals(study.registration.deviations(study.plan))


def _format_relative_path(path: Path, start: Path) -> str:
    try:
        return path.resolve().relative_to(start.resolve(), walk_up=True).as_posix()
    except ValueError:  # on another Windows drive
        return path.resolve().as_posix()


def _write_summary(folder: StudyFolder, jobs: list[Job], study: Study) -> Tables:
    tables = summarise_study(folder, jobs, study)
    folder.save_summary(tables)
    return tables
