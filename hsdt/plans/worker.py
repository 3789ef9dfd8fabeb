"""Fitting one topic, in a process of its own, on this machine or in a SLURM job."""

import _thread
import os
import sys
import threading
import traceback
import warnings
from contextlib import redirect_stderr
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hsdt import progress
from hsdt.backends.base import Program
from hsdt.errors import ConvergenceWarning, HsdtError, InputError
from hsdt.json_text import to_json
from hsdt.plans import analyses, experiments, rehearsal
from hsdt.plans.folder import FINISHED, Job, StudyFolder, read_json
from hsdt.plans.plan import Plan
from hsdt.plans.topics import Topic, topics_in
from hsdt.processes import available_cores, install_signal_handlers
from hsdt.study.analysis import Analysis
from hsdt.study.folders import staged_result
from hsdt.version import __version__


def work(study: str, key: str, cores: int) -> int:
    """Returns the exit status. A topic's failure is the last line of its log."""
    install_signal_handlers()
    warnings.simplefilter("ignore", ConvergenceWarning)
    folder = StudyFolder(Path(study))
    orders = read_json(folder.orders(key))
    assert orders is not None
    job = Job(**orders["job"])
    if folder.state(job)[0] in FINISHED:
        return 0
    with folder.lock(job):
        if folder.state(job)[0] in FINISHED:  # by another worker, while this one waited
            return 0
        with folder.log(job).open("w", encoding="utf-8", buffering=1) as log, redirect_stderr(log):
            progress.say(f"hsdt {__version__}, job {key}")
            try:
                task = _fit_batch if "batch" in orders else _fit
                program = Program(**orders["program"] | {"cores": min(cores, available_cores())})
                task(folder, job, orders, program)
            except (Exception, SystemExit) as error:
                if not isinstance(error, HsdtError | OSError | SystemExit):
                    traceback.print_exc()
                reason = " ".join(str(error).removeprefix("hsdt: ").split()) or type(error).__name__
                progress.say(f"hsdt: {reason}")
                return 1
            progress.say(f"Took {sum(os.times()[:4]):.0f} core-seconds.")
            progress.say("Done.")
    return 0


def topic_analysis(plan: Plan, base: Path, topic: Topic, rehearse: str | None) -> Analysis:
    analysis = (
        analyses.prepare_topic(plan, base, topic)
        if topic.files
        else rehearsal.imagined_analysis(plan, topic.name)
    )
    if rehearse is None:
        return analysis
    return rehearsal.rehearsed(analysis, rehearse, plan.hypotheses, topic.seed(plan.sampling.seed))


def _fit(folder: StudyFolder, job: Job, orders: dict[str, Any], program: Program) -> None:
    plan, base, topic = Plan(**orders["plan"]), Path(orders["base"]), Topic(**orders["topic"])
    analysis = topic_analysis(plan, base, topic, orders["rehearse"])
    if topic.files:
        about = base / plan.data.participants if plan.data.participants else None
        now = topics_in([Path(file) for file in topic.files], plan.data, about)
        if topic.data_sha256 not in [found.data_sha256 for found in now]:
            raise InputError("The data changed after the run began; run it again.")
    seed = topic.seed(plan.sampling.seed)
    record = {
        "name": topic.name,
        "key": job.key,
        "max_draws": job.max_draws,
        "data_sha256": topic.data_sha256,
        "plan_seed": plan.sampling.seed,
    }
    sampling = plan.sampling.model_copy(update={"seed": seed})
    analysis = replace(analysis, name=topic.name, topic=record)
    fit = analysis.run(sampling, plan.contrasts, program=program)
    fit.save(folder.result(job), staging=folder.staging(job.folder_name))


def _fit_batch(folder: StudyFolder, job: Job, orders: dict[str, Any], program: Program) -> None:
    plan = Plan(**orders["plan"])
    found = experiments.run_batch(plan, experiments.Batch(**orders["batch"]), program)
    record = {"converged": True, "topic": asdict(job), "draws_per_chain": job.max_draws}
    with staged_result(folder.result(job), record, folder.staging(job.folder_name)) as stage:
        (stage / experiments.RESULT).write_text(to_json(found), "utf-8")


def _watch_parent() -> None:
    """Interrupt this process once the run that holds the other end of its input has closed it."""
    # On Windows, a pending read of standard input would block libraries and children that start.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), 0)

    def interrupt_on_close() -> None:
        os.read(pipe, 1)
        _thread.interrupt_main()  # on Windows, os.kill would end the process without cleanup

    install_signal_handlers()  # first, since SIGINT may have been inherited as ignored
    threading.Thread(target=interrupt_on_close, daemon=True).start()


if __name__ == "__main__":
    _watch_parent()
    sys.exit(work(sys.argv[1], sys.argv[2], int(sys.argv[3])))
