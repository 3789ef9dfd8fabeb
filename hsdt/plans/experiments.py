"""Fitting data sets that are simulated on a plan's design, a batch to a job."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from hsdt import progress
from hsdt.backends.base import Program
from hsdt.design.population import Population, prior_population, typical_population
from hsdt.engine.sampler import Posterior
from hsdt.errors import ToolchainError
from hsdt.inference import tables
from hsdt.inference.equivalence import ROPE_SIZES
from hsdt.inference.intervals import summarise
from hsdt.inference.quantities import Quantities
from hsdt.options import Options
from hsdt.plans import rehearsal
from hsdt.plans.plan import Plan
from hsdt.study import synthetic
from hsdt.study.analysis import Analysis, Sampler

RESULT = "sets.json"
TABLES = ("sets", "estimates", "decisions", "scores")
RANKED_DRAWS = 99
Rows = list[dict[str, Any]]


class Batch(Options):
    truth: Literal["prior", "typical", "pilot"]
    effects: dict[str, float]
    participants: int
    trials: int
    sets: tuple[int, ...]
    pilot: tuple[list[list[float]], ...] = ()  # a population for each set

    def analysis(self, plan: Plan) -> Analysis:
        size = plan.rehearsal.model_copy(update=self.model_dump(include={"participants", "trials"}))
        return rehearsal.imagined_analysis(plan.model_copy(update={"rehearsal": size}), "simulated")


def run_batch(plan: Plan, batch: Batch, program: Program) -> dict[str, Rows]:
    """A set depends on the plan's seed, its size and its number, and not on its batch."""
    analysis = batch.analysis(plan)
    found: dict[str, Rows] = {name: [] for name in TABLES}
    for at, number in enumerate(batch.sets):
        rng = np.random.default_rng([plan.sampling.seed, batch.participants, batch.trials, number])
        if batch.truth == "pilot":
            population = Population(*map(np.array, batch.pilot[at]))
        elif batch.truth == "prior":
            population = prior_population(analysis.design, rng)
        else:
            population = typical_population(analysis.design)
        population = synthetic.with_effects(analysis, population, batch.effects)
        trials, truth = synthetic.simulated(analysis, population, rng)
        dataset = replace(analysis.dataset, trials=trials)
        own = Analysis.check(analysis.specification, dataset, analysis.options, analysis.name)
        settings = plan.sampling.model_copy(update={"seed": int(rng.integers(2**31))})
        about = {"set": number, "participants": batch.participants, "trials": batch.trials}
        progress.say(f"Set {number}")
        try:
            with progress.showing(False), threadpool_limits(1):
                quantities, posterior = own.sampled(Sampler(program, settings))
        except (ToolchainError, np.linalg.LinAlgError) as error:  # as extreme values may cause
            found["sets"].append(about | {"state": "failed", "reason": str(error)[:200]})
            continue
        for name, rows in _judged(plan, truth, quantities, posterior).items():
            found[name] += [about | row for row in rows]
    return found


def _judged(
    plan: Plan, truth: Quantities, fitted: Quantities, posterior: Posterior
) -> dict[str, Rows]:
    faults, true_values = posterior.verdict.faults(), _values(truth)
    estimates = []
    for name, draws in _values(fitted).items():
        spaced = draws.ravel()[np.linspace(0, draws.size - 1, RANKED_DRAWS).astype(int)]
        true = true_values[name].item()
        rank = int((spaced < true).sum())
        estimates.append({"quantity": name, "true": true, **summarise(draws), "rank": rank})
    contrasts = tables.contrast_table(fitted, posterior.verdict, plan.contrasts)
    decisions = [
        {"score": row["score"], "rope": size, "decision": row[f"decision_{size}"]}
        | {"true": truth.contrast_draws[row["score"]].standardized.item()}
        for row in contrasts.to_dict("records")
        for size in ROPE_SIZES
    ]
    scores = [
        {
            "score": name,
            "reliability": tables.reliability(draws),
            "true_r2": np.corrcoef(draws.mean(axis=(0, 1)), truth.scores[name].ravel())[0, 1] ** 2,
        }
        for name, draws in fitted.scores.items()
        if not faults
    ]
    state = {"state": "not converged" if faults else "done", "reason": "; ".join(faults)}
    return {"sets": [state], "estimates": estimates, "decisions": decisions, "scores": scores}


def _values(quantities: Quantities) -> dict[str, np.ndarray]:
    """One participant stands for all, since those of one set are not independent."""
    values = {
        f"{kind.replace('_', ' ')}: {label}": draws
        for kind, by_label in quantities.hierarchy.items()
        for label, draws in by_label.items()
    }
    return values | {
        f"one participant's score: {n}": s[..., 0] for n, s in quantities.scores.items()
    }
