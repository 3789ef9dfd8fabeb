"""Simulated counts or trials from a model with chosen values."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt.data.choices import TIMEOUT
from hsdt.data.responses import MOST_RESPONSES
from hsdt.data.scales import MOST_RATINGS
from hsdt.data.wide import MOST_COUNT
from hsdt.design.parameters import Parameter
from hsdt.errors import InputError, choices, listing
from hsdt.models.choices import ChoiceFamily
from hsdt.models.counts import CountFamily
from hsdt.options import Options, to_mapping, validated
from hsdt.study.catalogue import (
    CHOICE_MODELS,
    Model,
    ModelOptions,
    check_keywords,
    choice_family,
    count_family,
    model_source,
    validate_model_options,
)

MOST_ROWS = 10_000_000
_READING_OPTIONS = ("wide", "noise", "scale", "stimuli", "items")
_GroupSd = Annotated[float, Field(ge=0, le=20)]


class _SimulationOptions(Options):
    participants: int = Field(ge=1)
    trials: int = Field(ge=1, le=MOST_COUNT)
    ratings: int = Field(ge=2, le=MOST_RATINGS)
    seed: int = Field(ge=0)


class _ParameterValues(Options):
    values: dict[str, Annotated[tuple[float, ...], Field(min_length=1)]]


class _CommonSpread(Options):
    spread: _GroupSd


class _SpreadByParameter(Options):
    spread: dict[str, _GroupSd]


def simulate(
    model: Model,
    values: Mapping[str, float | Sequence[float]],
    *,
    participants: int = 30,
    trials: int = 100,
    ratings: int = 2,
    spread: float | Mapping[str, float] = 0.2,
    seed: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Simulated counts, or choices and times, in the long layout that `fit` reads.

    Args:
        values: The median participant's parameters in natural units. A list gives one value
            for each level of a column `condition`. Those not given take their prior's centre.
        trials: For each participant, condition and tree (signal and noise are two trees).
        ratings: The points on the response scale, or the accumulators of rdm.
        spread: The SD of participants' levels on the link scale, for all parameters (a
            quarter of it for times, and none for shared ones) or by name.
        options: Such as `distribution`, `restrictions` and `deadline`, as for `fit`.
    """
    check_keywords(options, simulate, ModelOptions)
    sizes = {"participants": participants, "trials": trials, "ratings": ratings, "seed": seed}
    request = validated(_SimulationOptions, sizes)
    participants, trials, ratings = request.participants, request.trials, request.ratings
    name, equations = model_source(model)
    chosen = validate_model_options(name, options, _READING_OPTIONS)
    values = _validate_values(values)
    scale = tuple(map(str, range(2) if ratings == 2 else range(1, ratings + 1)))
    family = _family(name, equations, chosen, scale, list(values))
    free = {p.name: p for p in family.parameters if p.fixed is None}
    spreads = _resolve_spreads(spread, free)
    if unknown := [name for name in [*values, *spreads] if name not in free]:
        raise InputError(
            f"The {family.title} has no free parameter {unknown[0]!r}. {choices(unknown[0], free)}"
        )
    lengths = {np.size(value) for value in values.values()} - {1}
    if len(lengths) > 1:
        raise InputError(
            f"values has lists of {listing(sorted(lengths))} numbers. Give each parameter one "
            "value, or one for every condition."
        )
    n_conditions = max(lengths, default=1)
    outcomes = _rows(family, trials, chosen.deadline)
    if participants * n_conditions * len(outcomes) > MOST_ROWS:
        raise InputError(f"That would be over {MOST_ROWS:,} rows; simulate fewer participants.")

    cells = pd.MultiIndex.from_product(
        [range(participants), range(n_conditions)], names=["participant", "condition"]
    )
    rows = cells.to_frame(index=False).merge(outcomes, "cross")
    rng, own = np.random.default_rng(request.seed), {}
    for parameter in family.parameters:
        link = parameter.link
        centre = (
            link.to_natural(np.array(parameter.prior.mean))
            if parameter.fixed is None
            else parameter.fixed
        )
        natural = np.broadcast_to(
            np.asarray(values.get(parameter.name, centre), float), n_conditions
        )
        if not ((link.domain[0] <= natural) & (natural <= link.domain[1])).all():
            raise InputError(
                f"values gives {parameter.name} as {natural.tolist()}, but it must lie between "
                f"{link.domain[0]:g} and {link.domain[1]:g}."
            )
        levels = spreads.get(parameter.name, 0.0) * rng.normal(size=participants)
        own[parameter.name] = link.to_natural(
            link.finite(natural)[rows["condition"]] + levels[rows["participant"]]
        )
    table = family.simulate(own, rows, rng)
    table[["participant", "condition"]] += 1
    table = table if n_conditions > 1 else table.drop(columns="condition")
    if not isinstance(family, CountFamily):
        table["rt"] = table["rt"].mask(table.pop("ending") == TIMEOUT)
        return table.astype({name: "Int64" for name in ("stimulus", "response") if name in table})
    table = table.astype({"tree": str, "category": str})
    if family.has_roc:
        table = table.rename(columns={"tree": "signal", "category": "response"})
        table = table.assign(signal=(table["signal"] == "signal").astype(int)).astype(
            {"response": int}
        )
    return table


def _validate_values(values: object) -> dict[str, tuple[float, ...]]:
    arrays = {
        name: np.array(value, object).ravel().tolist()
        for name, value in to_mapping("values", values).items()
    }
    return validated(_ParameterValues, {"values": arrays}).values


def _resolve_spreads(spread: object, parameters: Mapping[str, Parameter]) -> dict[str, float]:
    if isinstance(spread, Mapping):
        return validated(_SpreadByParameter, {"spread": spread}).spread
    common_sd = validated(_CommonSpread, {"spread": spread}).spread
    return {
        n: common_sd / (4 if p.unit == "s" else 1) for n, p in parameters.items() if not p.shared
    }


def _family(
    name: str, equations: str, chosen: ModelOptions, scale: tuple[str, ...], given: list[str]
) -> CountFamily | ChoiceFamily:
    if name not in CHOICE_MODELS:
        return count_family(name, equations, chosen, scale)
    if len(scale) > (most := 2 if name == "ddm" else MOST_RESPONSES):
        raise InputError(f"ratings is {len(scale)}, but the model {name} takes at most {most}.")
    named = [f"{parameter} ~ 1" for parameter in given]
    return choice_family(name, chosen.model_copy(update={"scale": scale}), named)


def _rows(family: CountFamily | ChoiceFamily, trials: int, deadline: float) -> pd.DataFrame:
    """One participant's rows in one condition."""
    if isinstance(family, ChoiceFamily):
        rows = pd.DataFrame(index=range(min(trials, MOST_ROWS + 1)))
        if "stimulus" in family.unit_columns:
            responses = family.task.responses
            rows["stimulus"] = pd.Categorical.from_codes(rows.index % len(responses), responses)
        return rows.assign(deadline=deadline) if deadline else rows
    pairs = [(tree, name) for tree, names in family.categories.items() for name in names]
    rows = pd.DataFrame(pairs, columns=["tree", "category"])
    rows = rows.astype({name: pd.CategoricalDtype(rows[name].unique()) for name in rows})
    return rows.assign(count=trials * ~rows.duplicated("tree"))
