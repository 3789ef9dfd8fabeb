"""Running topics side by side, within this machine's cores and memory."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import psutil

from hsdt.plans.costs import Cost
from hsdt.plans.folder import Job, StudyFolder

_MEMORY_SHARE = 0.8  # of what is free when the run starts


def run_locally(
    folder: StudyFolder, costs: Mapping[Job, Cost], cores: int, ended: Callable[[Job], None]
) -> None:
    waiting = sorted(costs, key=lambda job: -costs[job].core_minutes)  # long ones first
    memory = _MEMORY_SHARE * psutil.virtual_memory().available / 1e9
    running: dict[Job, tuple[subprocess.Popen[bytes], int]] = {}
    try:
        while waiting or running:
            free_cores = cores - sum(share for _, share in running.values())
            free_memory = memory - sum(costs[job].memory_gb for job in running)
            if (
                waiting
                and free_cores
                and (not running or costs[waiting[0]].memory_gb <= free_memory)
            ):
                room = max(int(free_memory / costs[waiting[0]].memory_gb), 1)
                share = max(free_cores // min(len(waiting), room), 1)
                job = waiting.pop(0)
                # -P keeps files in the working folder from standing in for modules.
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "hsdt.plans.worker",
                    str(folder.path),
                    job.key,
                    str(share),
                ]
                running[job] = subprocess.Popen(command, stdin=subprocess.PIPE), share
                continue
            time.sleep(0.1)
            for job in [job for job, (process, _) in running.items() if process.poll() is not None]:
                running.pop(job)[0].communicate()
                ended(job)
    finally:
        for process, _ in running.values():
            process.communicate()  # closing its input tells it to stop
