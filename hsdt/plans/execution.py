"""Running a study's jobs, here or on SLURM."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from hsdt import progress
from hsdt.backends.base import prepare_program
from hsdt.options import validated
from hsdt.plans import slurm as cluster
from hsdt.plans.costs import Cost
from hsdt.plans.folder import Job, StudyFolder, write_json
from hsdt.plans.local import run_locally
from hsdt.plans.plan import Plan, Slurm
from hsdt.processes import available_cores


def cluster_settings(
    plan: Plan, slurm: bool | Mapping[str, object], folder: StudyFolder
) -> Slurm | None:
    if slurm is False:
        return None
    chosen = plan.slurm.model_dump() | (dict(slurm) if isinstance(slurm, Mapping) else {})
    settings = validated(Slurm, chosen)
    cluster.check_cluster(folder)
    return settings


def write_orders(
    folder: StudyFolder, plan: Plan, source: Path, tasks: Mapping[Job, Mapping[str, object]]
) -> None:
    """All that a worker needs, so that it neither builds nor rereads a plan that may be edited."""
    program = prepare_program(source, plan.sampling.backend)
    shared = {"plan": plan.model_dump(mode="json"), "program": asdict(program)}
    for job, task in tasks.items():
        write_json(folder.orders(job.key), {**shared, "job": asdict(job), **task})


def execute(
    folder: StudyFolder,
    costs: Mapping[Job, Cost],
    settings: Slurm | None,
    wait: bool,
    cores: int | None,
) -> None:
    if settings:
        cluster.submit(folder, costs, settings)
        if not wait:
            return
    with progress.bar("Fitting", len(costs)) as bar:

        def ended(job: Job) -> None:
            if bar.disable:
                progress.say(f"{job.name}: {folder.state(job)[0]}")
            bar.update()

        if settings:
            cluster.wait_for(folder, costs, ended)
        else:
            run_locally(folder, costs, cores or available_cores(), ended)
