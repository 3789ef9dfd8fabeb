"""How often classical measures mistake a difference in bias for one in accuracy."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import stats

from hsdt.classical.indices import single_point_indices
from hsdt.classical.rates import roc_points
from hsdt.errors import InputError, format_option
from hsdt.models.counts import CountFamily
from hsdt.options import RunOptions, to_mapping, validated
from hsdt.report import workflow_plots
from hsdt.study.catalogue import CHOICE_MODELS, ModelOptions, count_family, model_source
from hsdt.study.simulation import simulate
from hsdt.study.tables import Tables

MOST_SIMULATED = 1_000_000  # participants, over all sets
ALPHA = 0.05
_MEASURES = {"controlled": "H − F, and process dissociation's C", "d_prime": "d′"}
_AS_LIST = BeforeValidator(lambda value: np.atleast_1d(value).tolist())
_EXAMPLES: dict[str, dict[str, Any]] = {
    "uvsd": {"mean": 1.5, "sd": 1.25, "criterion": [0.75, 1.5]},
    "evsd": {"mean": 1.5, "criterion": [0.75, 1.5]},
    "2htm": {"detect_signal": 0.5, "detect_noise": 0.5, "guess": [0.5, 0.2]},
}


class AuditOptions(RunOptions):
    values: dict[str, Annotated[tuple[float, ...], _AS_LIST]]
    participants: Annotated[tuple[Annotated[int, Field(ge=2)], ...], _AS_LIST, Field(min_length=1)]
    trials: int = Field(ge=1)
    sets: int = Field(ge=1)


def audit(
    model: str,
    values: Mapping[str, float | Sequence[float]] | None = None,
    *,
    participants: Sequence[int] = (20, 40, 80),
    trials: int = 64,
    sets: int = 500,
    spread: float = 0.2,
    seed: int = 1,
) -> Tables:
    """The share of simulated studies in which a paired t-test finds a false difference.

    Args:
        model: The detection or threshold model that generates the data.
        values: As for `simulate`, with two values for `criterion` or `guess` and one for the
            rest. evsd, uvsd and 2htm have an example that these override.
        trials: Of signal, and of noise, in each condition.
    """
    options = validated(
        AuditOptions,
        {"values": to_mapping("values", values), "participants": participants}
        | {"trials": trials, "sets": sets, "seed": seed},
    )
    name, equations = model_source(model)
    family: CountFamily | None = None
    if name not in CHOICE_MODELS:
        family = count_family(name, equations, ModelOptions(), ("0", "1"))
    if family is None or not family.has_roc:
        raise InputError("An audit needs hit and false-alarm rates; try uvsd or 2htm.")
    given = _EXAMPLES.get(name, {}) | {
        key: list(value) if len(value) != 1 else value[0] for key, value in options.values.items()
    }
    differing = [key for key, value in given.items() if np.size(value) > 1]
    if not differing or set(differing) - set(family.bias) or max(map(np.size, given.values())) > 2:
        raise InputError(f"Give {family.bias[0]} two values, and every other parameter one.")
    sizes, sets = sorted(set(options.participants)), options.sets
    if sets * sizes[-1] > MOST_SIMULATED:
        raise InputError(
            f"{format_option('sets', sets)} with {format_option('participants', sizes[-1])} is "
            f"over the limit of {MOST_SIMULATED:,} simulated participants."
        )

    counts = simulate(
        model,
        given,
        participants=sets * sizes[-1],
        trials=options.trials,
        spread=spread,
        seed=options.seed,
    )
    counts = counts.assign(
        tree=counts["signal"].map({1: "signal", 0: "noise"}),
        category=counts["response"].astype("category"),
    )
    found = single_point_indices(roc_points(counts, ["participant", "condition"], "loglinear"))
    rows = []
    for column, measure in _MEASURES.items():
        pairs = found[column].to_numpy().reshape(sets, sizes[-1], 2)
        for size in sizes:
            differences = pairs[:, :size, 1] - pairs[:, :size, 0]
            share = np.mean(stats.ttest_1samp(differences, 0, axis=1).pvalue < ALPHA)
            error = np.sqrt(share * (1 - share) / sets)
            rows.append([measure, size, differences.mean(), share, error])
    columns = ["measure", "participants", "difference", "false_alarms", "error"]
    table = pd.DataFrame(rows, columns=columns)
    stated = "; ".join(f"{key} {value}" for key, value in given.items())
    lines = [f"Two conditions that differ only in bias, simulated from {name} ({stated})."] + [
        f"{row.measure} differs at p < {ALPHA} in {row.false_alarms:.0%} of {sets:,} studies "
        f"of {row.participants} participants."
        for row in table[table["participants"] == sizes[-1]].itertuples()
    ]
    identity = {"model": name, "values": given, "trials": options.trials, "spread": spread}
    return Tables.with_page(
        {"audit": table}, "Measure audit", "\n".join(lines), workflow_plots.audit, identity=identity
    )
