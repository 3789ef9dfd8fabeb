"""Dealing simulated data sets out to the study runner, and collecting their results."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt import progress as progress_module
from hsdt.arrays import merge_leading
from hsdt.design.population import typical_population
from hsdt.errors import HsdtError, InputError
from hsdt.options import Options, validated
from hsdt.plans import analyses
from hsdt.plans.costs import Cost, estimate_cost
from hsdt.plans.execution import cluster_settings, execute, write_orders
from hsdt.plans.experiments import RESULT, TABLES, Batch, Rows
from hsdt.plans.folder import FINISHED, Job, StudyFolder, read_json
from hsdt.plans.plan import Plan, Rehearsal, read_plan
from hsdt.plans.registration import differences
from hsdt.plans.topics import MOST_TOPICS, Topic, digest
from hsdt.study import synthetic
from hsdt.study.analysis import Analysis
from hsdt.study.overwrite import build_overwrite_error
from hsdt.study.restoring import FitSource, group_draws, restored_analysis, usable_posterior
from hsdt.version import __version__

_BATCH = 10  # sets in a job


class Request(Options):
    sets: int = Field(ge=2, le=10_000)
    participants: tuple[int, ...] = ()
    trials: tuple[int, ...] = ()
    effects: dict[str, float] = Field({})


class _BatchOptions(Options):
    slurm: bool | dict[str, Any] = False
    replace: bool = False
    cores: int | None = Field(None, ge=1)
    progress: bool = True


def run_batches(
    path: Path, out: Path, request: Request, truth: str, pilot: FitSource | None, **keywords: Any
) -> tuple[dict[str, pd.DataFrame], StudyFolder]:
    options = validated(_BatchOptions, keywords)
    plan = analyses.with_equations(read_plan(path), path.parent)
    folder = StudyFolder(out.absolute(), options.replace)
    if plan.model.published:
        raise InputError("The published specification is no generative model; use the default.")
    with progress_module.showing(options.progress):
        settings = cluster_settings(plan, options.slurm, folder)
        batches, analysis = _batches(plan, request, truth, pilot)
        identity = {
            **{k: v for k, v in plan.settings().items() if k not in ("regressions", "hypotheses")},
            "design": plan.rehearsal.model_dump(include={"between", "within"}, mode="json"),
            "truth": truth,
            "effects": request.effects,
            "pilot": digest(batches[0].pilot[:1]),
        }
        jobs = {_job(identity, batch, plan): batch for batch in batches}
        with folder.claimed():
            changes = differences((folder.record() or {}).get("identity", {}), identity)
            if folder.finished() and len(changes) and not options.replace:
                raise build_overwrite_error(f"{out} holds the results of other settings")
            folder.keep_record({"identity": identity, "jobs": [asdict(job) for job in jobs]})
            todo = {job: jobs[job] for job in folder.unfinished(jobs)}
            progress_module.say(f"{len(jobs)} batches of simulated data, {len(todo)} to fit")
            if todo:
                tasks = {job: {"batch": batch.model_dump()} for job, batch in todo.items()}
                write_orders(folder, plan, analysis.specification.family.program, tasks)
                costs = {job: _cost(plan, batch) for job, batch in todo.items()}
                execute(folder, costs, settings, True, options.cores)
            return _collected(folder, jobs), folder


def _batches(
    plan: Plan, request: Request, truth: str, pilot: FitSource | None
) -> tuple[list[Batch], Analysis]:
    sizes = [
        validated(Rehearsal, {"participants": people, "trials": trials})
        for people, trials in product(
            sorted(set(request.participants)) or [plan.rehearsal.participants],
            sorted(set(request.trials)) or [plan.rehearsal.trials],
        )
    ]
    if len(sizes) * request.sets > _BATCH * MOST_TOPICS:
        raise InputError(
            f"That is over {_BATCH * MOST_TOPICS:,} fits; ask for fewer sets or sizes."
        )
    batches = [
        Batch(
            truth=truth,
            effects=request.effects,
            participants=size.participants,
            trials=size.trials,
            sets=tuple(range(first, min(first + _BATCH, request.sets + 1))),
        )
        for size in sizes
        for first in range(1, request.sets + 1, _BATCH)
    ]
    analysis = batches[0].analysis(plan)
    synthetic.with_effects(analysis, typical_population(analysis.design), request.effects)
    if pilot is None:
        return batches, analysis
    fit = usable_posterior(pilot, "a simulation from it")
    ours, theirs = (_coefficients(one) for one in (analysis, restored_analysis(fit)))
    for label in sorted(set(ours) ^ set(theirs) or ([] if ours == theirs else ours)):
        raise InputError(
            f"The plan and the pilot differ in the coefficient {label!r}. Give the plan the "
            "pilot's model and formulas, and its factors' levels under [rehearsal]."
        )
    draws = group_draws(fit)
    parts = [merge_leading(part) for part in (draws.fixed, draws.spread, draws.correlation)]
    order = np.random.default_rng(plan.sampling.seed).permutation(len(parts[0]))

    def populations(batch: Batch) -> tuple[list[list[float]], ...]:
        return tuple([part[order[n % len(order)]].tolist() for part in parts] for n in batch.sets)

    return [batch.model_copy(update={"pilot": populations(batch)}) for batch in batches], analysis


def _coefficients(analysis: Analysis) -> list[str]:
    design = analysis.design
    varying = [f"{label} over {g.name}s" for g in design.groupings for label in g.labels]
    pairs = [f"{g.labels[i]} ~ {g.labels[j]}" for g in design.groupings for i, j in g.pairs]
    return [*(coefficient.label for coefficient in design.fixed), *varying, *pairs]


def _job(identity: Mapping[str, object], batch: Batch, plan: Plan) -> Job:
    name = f"{batch.participants} by {batch.trials}, from set {batch.sets[0]}"
    key = digest([identity, batch.model_dump(), __version__])[:24]
    return Job(name, name, key, plan.sampling.max_draws)


def _cost(plan: Plan, batch: Batch) -> Cost:
    rows = 2 * batch.participants * batch.trials
    one = estimate_cost(plan, Topic("", rows=rows, participants=batch.participants))
    return replace(one, core_minutes=one.core_minutes * len(batch.sets))


def _collected(folder: StudyFolder, jobs: Mapping[Job, Batch]) -> dict[str, pd.DataFrame]:
    rows: dict[str, Rows] = {name: [] for name in TABLES}
    for job, batch in jobs.items():
        state, reason = folder.state(job)
        if state in FINISHED:
            for name, own in (read_json(folder.result(job) / RESULT) or {}).items():
                rows[name] += own
        else:
            about = batch.model_dump(include={"participants", "trials"})
            rows["sets"] += [
                {"set": n, **about, "state": "failed", "reason": reason} for n in batch.sets
            ]
    if not rows["estimates"]:
        raise HsdtError(f"No simulated set could be fitted: {rows['sets'][0]['reason']}")
    return {name: pd.DataFrame(own) for name, own in rows.items()}
