"""Hypotheses judged by their rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hsdt.data.raw_table import column_key
from hsdt.inference.equivalence import Equivalence
from hsdt.inference.regressions import LATENT, OBSERVED
from hsdt.inference.tables import NOT_CONVERGED
from hsdt.plans.plan import Hypothesis

VERDICTS = ("supported", "contradicted", "undecided")
OVERALL = "(all)"
VERDICT_COLUMNS = [
    *["hypothesis", "status", "topic", "score", "outcome", "direction", "rope"],
    *["verdict", "reason", "standardized", "standardized_low", "standardized_high", "log10_bf01"],
]


def verdict(direction: str, decision: str, standardized: float) -> str:
    if decision not in ("different", "equivalent"):
        return "undecided"
    found = "none" if decision == "equivalent" else "positive" if standardized > 0 else "negative"
    predicted = ("positive", "negative") if direction == "nonzero" else (direction,)
    return "supported" if found in predicted else "contradicted"


def verdict_table(
    hypotheses: Sequence[tuple[Hypothesis, str]],
    tables: Mapping[str, pd.DataFrame],
    ropes: Equivalence,
) -> pd.DataFrame:
    """For each hypothesis and its status: a row over all its topics, then one for each."""
    states = dict(zip(tables["topics"]["topic"], tables["topics"]["state"], strict=True))
    found = {
        (row["topic"], row["score"], row.get("outcome", ""), row.get("method", OBSERVED)): row
        for name in ("contrasts", "regressions")
        for row in tables.get(name, pd.DataFrame()).to_dict("records")
    }
    rows = []
    for hypothesis, status in hypotheses:
        about = {"hypothesis": hypothesis.name, "status": status, **hypothesis.model_dump()}
        outcome = hypothesis.outcome and column_key(hypothesis.outcome)
        method = LATENT if hypothesis.latent else OBSERVED
        own = []
        for topic in hypothesis.topics or states:
            row = found.get((topic, hypothesis.score, outcome, method))
            if row is None:
                state = states.get(topic, "not run")
                missing = "no such regression" if outcome else "no such contrast"
                result = {"verdict": "undecided", "reason": missing if state == "done" else state}
            elif outcome:
                result = _of_beta(hypothesis, row, getattr(ropes, hypothesis.rope))
            else:
                result = _of_contrast(hypothesis, row)
            own.append(result | about | {"topic": topic})
        counts = {name: sum(row["verdict"] == name for row in own) for name in VERDICTS}
        overall = next(
            (n for n, count in counts.items() if count > hypothesis.share * len(own)), "undecided"
        )
        reason = ", ".join(f"{count} {name}" for name, count in counts.items())
        rows += [about | {"topic": OVERALL, "verdict": overall, "reason": reason}, *own]
    return pd.DataFrame(rows, columns=VERDICT_COLUMNS)


def _of_contrast(hypothesis: Hypothesis, row: dict[Any, Any]) -> dict[str, Any]:
    decision = row[f"decision_{hypothesis.rope}"]
    return row | {
        "verdict": verdict(hypothesis.direction, decision, row["standardized"]),
        "reason": decision,
        "log10_bf01": row[f"log10_bf01_{hypothesis.rope}"],
    }


def _of_beta(hypothesis: Hypothesis, row: dict[Any, Any], half_width: float) -> dict[str, Any]:
    largest = hypothesis.direction == "largest"
    names = ("lead", "lead_low", "lead_high") if largest else ("beta", "low", "high")
    value, low, high = (row[name] for name in names)
    decision = "undecided" if row["converged"] else NOT_CONVERGED
    if low > 0 or high < 0:
        decision = "different"
    elif max(-low, high) <= half_width and not largest:
        decision = "equivalent"
    return {
        "verdict": verdict("positive" if largest else hypothesis.direction, decision, value),
        "reason": decision,
        "standardized": value,
        "standardized_low": low,
        "standardized_high": high,
    }
