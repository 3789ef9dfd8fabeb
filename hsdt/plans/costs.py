"""Rough costs of a topic, from fits of the sizes in docs/benchmarks.md."""

from dataclasses import dataclass

from hsdt.plans.plan import Plan
from hsdt.plans.topics import Topic


@dataclass(frozen=True)
class Cost:
    core_minutes: float
    memory_gb: float
    disk_mb: float


def estimate_cost(plan: Plan, topic: Topic, coefficients: int | None = None) -> Cost:
    """`coefficients` are those of one participant, where the design is known."""
    formulas = " ".join(plan.model.formulas)
    coefficients = coefficients or (12 if plan.model.all_blocks or "*" in formulas else 7)
    # An export names its participants' column otherwise; an IAT has under 200 trials.
    effects = max(topic.participants, topic.rows // 200 * (plan.model.name == "iat")) * coefficients
    seconds = 8 + 0.009 * effects**1.25
    if plan.model.items or "item" in formulas:  # then each trial has parameters of its own
        seconds += 0.02 * topic.rows
    memory = 0.5 + 1e-4 * effects + 6e-7 * topic.rows
    return Cost(seconds / 60, memory, 1 + 0.006 * effects + 1e-5 * topic.rows)
