"""What chosen parameter values predict of choices and times."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid

from hsdt.backends.base import prepare_program
from hsdt.classical.bins import QUANTILES
from hsdt.data.choices import RESPONSE
from hsdt.data.responses import BY_ACCURACY
from hsdt.data.table import Source, column, naming, read_table
from hsdt.data.values import refuse, to_numbers
from hsdt.engine.probe import exact_probe
from hsdt.engine.target import Target
from hsdt.errors import InputError, choices
from hsdt.models.restrictions import check_value
from hsdt.models.specification import specify
from hsdt.options import validated
from hsdt.study.catalogue import CHOICE_MODELS, ModelOptions, choice_family

MOST_CONDITIONS = 300
_DECISION_TIMES = np.r_[1e-6, np.geomspace(0.001, 60, 600)]
_NEUTRAL = {"start": 0.5, "drift_sd": 0, "start_range": 0, "nondecision_range": 0, "lapse": 0}


def predict(
    model: str, values: Source | Mapping[str, float | Sequence[float]], *, scaling: float = 1.0
) -> pd.DataFrame:
    """Each response's probability and time quantiles (`q10` is its leading edge), in seconds.

    Args:
        model: `ddm`, or `rdm` with a correct and a wrong accumulator.
        values: A row for each condition and a column for each parameter, in natural units.
            `start` defaults to 0.5 and variabilities to 0. Other columns are kept as labels.
        scaling: The noise s of the diffusion model, 1 or 0.1.
    """
    if model not in CHOICE_MODELS:
        raise InputError(f"Times are not predicted by {model!r}. {choices(model, CHOICE_MODELS)}")
    if model == "rdm" and scaling != 1:
        raise InputError("The racing-diffusion model has unit noise, so it takes no scaling.")
    if isinstance(values, Mapping):
        values = _frame(values)
    responses = ("lower", "upper") if model == "ddm" else BY_ACCURACY
    options = validated(ModelOptions, {"scale": responses, "scaling": scaling})
    with naming(values):
        table = read_table(values, ["threshold", "drift", "nondecision"])
        ranges = [f"{name} ~ 1" for name in table if model == "ddm" and name in _NEUTRAL]
        family = choice_family(model, options, ranges)
        if len(table) > MOST_CONDITIONS:
            raise InputError(f"Predict at most {MOST_CONDITIONS} conditions at once.")
        given = {}
        for parameter in (p for p in family.parameters if p.fixed is None and p.name != "lapse"):
            name = parameter.name
            if name in _NEUTRAL and name not in table:
                table[name] = _NEUTRAL[name]
            given[name] = numbers = to_numbers(column(table, name))
            refuse(numbers, numbers.isna(), "but every condition needs a value", "Fill it in.")
            for value in numbers:
                check_value(parameter, value)
    table = table.assign(**given).drop(columns="lapse", errors="ignore").reset_index(drop=True)

    onset = table["nondecision"] - table.get("nondecision_range", 0) / 2
    times = np.repeat(onset.to_numpy(), 2)[:, None] + _DECISION_TIMES
    rows = pd.DataFrame({"rt": times.ravel(), "participant": np.arange(times.size)})
    response = np.resize(np.repeat(responses, len(_DECISION_TIMES)), times.size)
    rows = rows.assign(response=response, stimulus=responses[1], ending=RESPONSE)
    design = specify(family, (), {}).design(rows)
    natural = {p.name: table.get(p.name, 0 * onset).to_numpy(float) for p in family.parameters}
    linear = np.column_stack([p.link.finite(natural[p.name]) for p in family.parameters])
    target = Target(design, family.likelihood(design, rows))
    probe = exact_probe(prepare_program(family.program), target)
    density = np.exp(probe(np.repeat(linear, 2 * len(_DECISION_TIMES), axis=0)[None])[0])
    logs = np.log(_DECISION_TIMES)
    so_far = cumulative_trapezoid(density.reshape(times.shape) * _DECISION_TIMES, logs, initial=0)
    found = [
        np.interp(np.multiply(QUANTILES, s[-1]), s, t) for s, t in zip(so_far, times, strict=True)
    ]
    return table.merge(pd.DataFrame({"response": responses}), "cross").assign(
        probability=so_far[:, -1],
        **{f"q{100 * q:.0f}": own for q, own in zip(QUANTILES, np.transpose(found), strict=True)},
    )


def _frame(values: Mapping[str, Any]) -> pd.DataFrame:
    if len({np.size(value) for value in values.values()} - {1}) > 1:
        raise InputError("Give each parameter one value, or one for every condition.")
    size = max(map(np.size, values.values()), default=1)
    return pd.DataFrame({name: np.resize(value, size) for name, value in values.items()})
