"""Calibration, parameter recovery and design analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hsdt.inference.calibration import (
    calibration_table,
    central_coverage,
    decision_table,
    reliability_table,
)
from hsdt.inference.intervals import INTERVAL
from hsdt.options import to_mapping, to_path, validated
from hsdt.plans.batches import Request, run_batches
from hsdt.plans.experiments import RANKED_DRAWS
from hsdt.plans.folder import StudyFolder
from hsdt.plans.run import PathLike
from hsdt.report import workflow_plots
from hsdt.study.restoring import FitSource
from hsdt.study.tables import Tables

_ENOUGH_SETS = 100


def calibrate(
    plan: PathLike,
    out: PathLike,
    *,
    sets: int = 200,
    pilot: FitSource | None = None,
    **running: Any,
) -> Tables:
    """Fit data sets simulated from the plan's priors, and check ranks, coverage and recovery.

    Args:
        plan: Its model and [rehearsal] design are used, and its data are not.
        pilot: A fit whose posterior gives the true values instead. That shows recovery at
            realistic values; ranks need not then be uniform, and are not tested.
        running: `slurm`, `replace`, `cores` and `progress`, as for `run_plan`.
    """
    request = validated(Request, {"sets": sets})
    truth = "prior" if pilot is None else "pilot"
    found, folder = run_batches(
        to_path("plan", plan), to_path("out", out), request, truth, pilot, **running
    )
    table = calibration_table(found["estimates"], RANKED_DRAWS, tested=pilot is None)
    estimates = found["estimates"]
    in_hdi = estimates["true"].between(estimates["low"], estimates["high"])
    inside = central_coverage(estimates["rank"], RANKED_DRAWS).groupby(estimates["set"]).mean()
    missed = table.loc[table["passed"].eq(False), "quantity"].tolist()
    if pilot is None and inside.mean() + 3 * inside.sem() < INTERVAL:
        missed.append("the overall coverage")
    verdict = "Calibration passed."
    if missed:
        verdict = f"Calibration FAILED for {', '.join(missed)}."
    elif len(inside) < _ENOUGH_SETS:
        verdict = f"No fault was found, but fewer than {_ENOUGH_SETS} sets show only gross ones."
    lines = [
        _progress_line(found),
        f"Central 95% intervals cover {inside.mean():.1%} of true values "
        f"(Monte Carlo error {inside.sem():.1%}), and HDIs {in_hdi.mean():.1%}.",
        *[verdict] * (pilot is None),
    ]
    tables = {"calibration": table, "estimates": found["estimates"], "sets": found["sets"]}
    title = "Simulation-based calibration" if pilot is None else "Parameter recovery"
    return _saved(
        Tables.with_page(
            tables,
            title,
            "\n".join(lines),
            workflow_plots.calibration,
            converged=_whole(found) and not missed,
        ),
        folder,
    )


def design_analysis(
    plan: PathLike,
    out: PathLike,
    *,
    effects: Mapping[str, float] | None = None,
    pilot: FitSource | None = None,
    participants: Sequence[int] = (),
    trials: Sequence[int] = (),
    sets: int = 50,
    **running: Any,
) -> Tables:
    """The chance of each ROPE decision, and the scores' reliability, at each size of study.

    Args:
        effects: Standardised sizes by contrast. The others are the pilot's, or else 0.
        pilot: A fit whose posterior gives the population. Otherwise typical values do.
        participants, trials: The sizes to cross; by default those under [rehearsal].
        running: As for `calibrate`.
    """
    given = {"sets": sets, "participants": participants, "trials": trials}
    request = validated(Request, given | {"effects": to_mapping("effects", effects)})
    truth = "typical" if pilot is None else "pilot"
    found, folder = run_batches(
        to_path("plan", plan), to_path("out", out), request, truth, pilot, **running
    )
    tables = {
        "decisions": decision_table(found["decisions"]),
        "reliability": reliability_table(found["scores"]),
        "sets": found["sets"],
    }
    whose = "typical values" if pilot is None else "the pilot's posterior"
    stated = "".join(f", with {name} at {size:g} SDs" for name, size in request.effects.items())
    summary = f"Studies were simulated from {whose}{stated}.\n{_progress_line(found)}"
    return _saved(
        Tables.with_page(
            tables, "Design analysis", summary, workflow_plots.design, converged=_whole(found)
        ),
        folder,
    )


def _whole(found: Mapping[str, pd.DataFrame]) -> bool:
    return not (found["sets"]["state"] == "failed").any()


def _progress_line(found: Mapping[str, pd.DataFrame]) -> str:
    states = found["sets"]["state"].replace("done", "converged").value_counts()
    return "Simulated sets: " + ", ".join(f"{n:,} {state}" for state, n in states.items()) + "."


def _saved(tables: Tables, folder: StudyFolder) -> Tables:
    with folder.claimed():
        folder.save_summary(tables)
    return tables
