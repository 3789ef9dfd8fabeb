"""Running topics as a SLURM job array."""

import getpass
import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from hsdt import progress
from hsdt.errors import HsdtError, InputError, format_option
from hsdt.plans.folder import Job, StudyFolder, read_json, write_json

if TYPE_CHECKING:  # `hsdt status` needs no model
    from hsdt.plans.costs import Cost
    from hsdt.plans.plan import Slurm

_LONGEST_PAUSE = 30  # seconds between looks at the queue


def check_cluster(folder: StudyFolder) -> None:
    if not all(shutil.which(tool) for tool in ("sbatch", "srun", "squeue")):
        raise InputError(
            "SLURM's sbatch is not on the PATH. Run this on the cluster, or without "
            f"{format_option('slurm', True)}."
        )
    if set(str(folder.path)) & set("%\\\n"):
        raise InputError(
            f"{format_option('out')} is {folder.path}, but SLURM reads % and \\ in a path as "
            "patterns. Choose a directory without them."
        )


def queued(folder: StudyFolder) -> dict[str, str]:
    """The SLURM job of each key that is still pending or running."""
    submitted = read_json(folder.private / "slurm.json") or {}
    if not submitted or not shutil.which("squeue"):
        return {}
    # Without --all, squeue omits jobs in hidden partitions. SQUEUE_* variables filter it too.
    command = ["squeue", "--all", "--noheader", "--array", "--format=%i"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    listed = subprocess.run(
        [*command, f"--user={getpass.getuser()}"],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=environment,
    )
    # While the controller does not answer, the jobs are best assumed alive.
    alive = listed.stdout.split() if listed.returncode == 0 else list(submitted.values())
    return {key: number for key, number in submitted.items() if number in alive}


def submit(folder: StudyFolder, costs: Mapping[Job, Cost], settings: Slurm) -> None:
    """Submit the topics that are not in the queue already."""
    import submitit

    alive = queued(folder)
    jobs = [job for job in costs if job.key not in alive]
    if not jobs:
        return
    minutes = max(costs[job].core_minutes for job in jobs) / min(settings.cores, 4)
    memory = settings.memory_gb or math.ceil(2 * max(costs[job].memory_gb for job in jobs))
    executor = submitit.SlurmExecutor(folder.path / "logs/slurm")
    executor.update_parameters(
        job_name="hsdt",
        time=settings.minutes or max(math.ceil(10 * minutes), 30),
        mem=f"{math.ceil(1024 * memory)}M",
        cpus_per_task=settings.cores,
        stderr_to_stdout=True,
        use_srun=False,  # one process needs no step, and so gets no early signal to checkpoint
        **{
            k: v
            for k, v in settings.model_dump(
                include={"partition", "account", "qos", "constraint"}
            ).items()
            if v
        },
    )
    try:
        array = executor.map_array(
            _job,
            [str(folder.path)] * len(jobs),
            [job.key for job in jobs],
            [settings.cores] * len(jobs),
        )
    except submitit.core.utils.FailedJobError as error:
        raise HsdtError(
            f"SLURM refused the jobs; check [slurm] in the plan.\n{str(error).strip()}"
        ) from error
    numbers = {job.key: submitted.job_id for job, submitted in zip(jobs, array, strict=True)}
    write_json(folder.private / "slurm.json", alive | numbers)
    progress.say(f"Submitted {len(jobs)} topics as SLURM job {array[0].job_id.partition('_')[0]}.")


def wait_for(folder: StudyFolder, jobs: Collection[Job], ended: Callable[[Job], None]) -> None:
    """Interrupting the wait cancels the jobs."""
    waiting, pause = list(jobs), 1.0
    try:
        while waiting:
            time.sleep(pause)
            pause, alive = min(1.1 * pause, _LONGEST_PAUSE), queued(folder)
            for job in [job for job in waiting if job.key not in alive]:
                waiting.remove(job)
                ended(job)
    except KeyboardInterrupt, SystemExit:
        if numbers := list(queued(folder).values()):
            subprocess.run(["scancel", *numbers])
        raise


def _job(study: str, key: str, cores: int) -> None:
    from hsdt.plans.worker import work

    if work(study, key, cores) != 0:  # so that SLURM records the failure too
        raise HsdtError("The topic failed; `hsdt status` shows its log.")
