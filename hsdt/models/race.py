"""Racing diffusion: one Wald accumulator for each response."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats, Ints
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.data.choices import CORRECTED, is_error
from hsdt.data.raw_table import column_key
from hsdt.data.responses import BY_ACCURACY
from hsdt.design.formula import parse_formula, without_column
from hsdt.design.parameters import IDENTITY, LOG, Parameter, Prior
from hsdt.errors import InputError
from hsdt.models.choices import LAPSE, NONDECISION, ChoiceFamily, Task, Values
from hsdt.models.family import Derived
from hsdt.models.restrictions import with_fixed

_SUMS = ("threshold", "drift")  # what each accumulator has
_LEAD_SLOPE = 1.3  # fitted to simulated error rates from 4 to 38%; race.stan has the same
THRESHOLD = Parameter(
    "threshold",
    "evidence needed for a response",
    LOG,
    Prior(mean=0.2, sd=0.7, effect_sd=0.5, spread=0.4, effect_spread=0.3),
    start=1.2,
    time_exponent=0.5,
)
_BIAS_PRIORS = {
    "threshold": Prior(mean=0.0, sd=0.3, effect_sd=0.3, spread=0.2, effect_spread=0.15),
    "drift": Prior(mean=0.0, sd=1.0, effect_sd=2.0, spread=0.5, effect_spread=0.8),
}


class Race(ChoiceFamily):
    program = STAN_DIRECTORY / "race.stan"
    name = "rdm"
    title = "racing-diffusion model"
    biased = True  # whether responses may differ in threshold and drift

    def __init__(
        self,
        task: Task,
        by_match: bool = True,
        freed: Collection[str] = (),
        restrictions: Sequence[str] = (),
    ) -> None:
        """`freed` names biases to estimate; `threshold_bias` stands for every response's."""
        self.task, self.by_match, self.scale = task, by_match, task.responses
        self.unit_columns = ("stimulus",) if by_match else ()
        keys = [column_key(response) for response in task.responses]
        keys = keys if len(set(keys)) == len(keys) else [str(n + 1) for n in range(len(keys))]
        self._biases = {
            kind: [f"{kind}_bias" + f"_{key}" * (len(keys) > 2) for key in keys[1:] if self.biased]
            for kind in _SUMS
        }
        self.signed = () if by_match else tuple(self._biases["drift"])
        parameters = self._parameters({*freed, *self.signed})
        parameters = [parameter.rescale_time(task.time_scale) for parameter in parameters]
        self.parameters = with_fixed(parameters, restrictions)
        free = {parameter.name for parameter in self.parameters if parameter.fixed != 0}
        self.derived = tuple(
            Derived(
                f"{kind}_for_{key}",
                f"{kind} of the accumulator for {task.responses[index]}",
                (kind, *self._biases[kind]),
                partial(self._own_value, kind, index),
            )
            for kind in _SUMS[: 1 if by_match else 2]
            for index, key in enumerate(keys)
            if free & set(self._biases[kind])
        )

    def _parameters(self, freed: Collection[str]) -> list[Parameter]:
        drift = Parameter(
            "drift",
            "rate of the correct response's accumulator"
            if self.by_match
            else "geometric mean rate",
            LOG,
            Prior(
                mean=0.9 if self.by_match else 0.5,
                sd=0.7,
                effect_sd=0.5,
                spread=0.4,
                effect_spread=0.3,
            ),
            unit="1/s",
            time_exponent=-0.5,
            skewed=True,
        )
        # Few errors need a drift at or below 0, which a log link would put out of reach.
        error = Parameter(
            "drift_error",
            "rate of a wrong response's accumulator, which if negative may never finish",
            IDENTITY,
            Prior(mean=0.5, sd=1.2, effect_sd=0.8, spread=0.7, effect_spread=0.4),
            unit="1/s",
            time_exponent=-0.5,
        )
        first, *others = self.task.responses
        biases = [
            Parameter(
                name,
                f"log ratio of the {kind} for {response} to that for {first}",
                IDENTITY,
                _BIAS_PRIORS[kind],
                fixed=None if name in freed or f"{kind}_bias" in freed else 0.0,
            )
            for kind in _SUMS
            for name, response in zip(self._biases[kind], others, strict=self.biased)
        ]
        nondecision = replace(NONDECISION, start=0.15)
        return [THRESHOLD, drift, nondecision, *[error] * self.by_match, *biases, LAPSE]

    def expand_formula(self, name: str, terms: str) -> dict[str, str]:
        """In `threshold ~ response * x`, the terms with the response are its bias's."""
        kind = name.casefold().removesuffix("_bias")
        if not self._biases.get(kind):
            return super().expand_formula(name, terms)
        if kind != name.casefold():
            return dict.fromkeys(self._biases[kind], terms)
        if "response" not in parse_formula(terms).columns:
            return {kind: terms}
        if "|" in terms:
            raise InputError(f"To say what varies, write formulas for {kind} and {kind}_bias.")
        own, bias = without_column(parse_formula(terms), "response")
        return {kind: own} | dict.fromkeys(self._biases[kind], bias)

    def complete_formulas(self, stated: Mapping[str, str]) -> dict[str, str]:
        """What changes one accumulator's drift may change the others'."""
        if "drift" not in stated:
            return dict(stated)
        free = {parameter.name for parameter in self.parameters if parameter.fixed is None}
        others = {"drift_error", *self.signed} & free
        return dict.fromkeys(others, stated["drift"]) | dict(stated)

    @cached_property
    def _weights(self) -> Floats:
        """[stimulus, response, sum, parameter]: from link-scale values to the program's sums."""
        size, names = len(self.task.responses), [parameter.name for parameter in self.parameters]
        weights, match = np.zeros((size, size, 3, len(names))), np.eye(size)
        weights[..., 0, 0], weights[..., 1, 1] = 1, match if self.by_match else 1
        if self.by_match:
            weights[..., 2, names.index("drift_error")] = 1 - match
        for at, kind in enumerate(_SUMS):
            for response, name in enumerate(self._biases[kind], 1):
                if self.parameters[names.index(name)].fixed != 0:
                    weights[..., at, names.index(name)] = match[response] - 1 / size
        return weights

    def _own_value(self, kind: str, response: int, values: Values) -> Floats:
        biases = [0 * values[kind], *(values[name] for name in self._biases[kind])]
        return values[kind] * np.exp(biases[response] - np.mean(biases, axis=0))

    def _stimuli(self, table: pd.DataFrame) -> Ints:
        if not self.by_match:
            return np.zeros(len(table), np.int64)
        return pd.Index(self.task.responses).get_indexer(table["stimulus"]).astype(np.int64)

    def unit_data(self, units: pd.DataFrame) -> tuple[dict[str, object], dict[str, Floats]]:
        size, stimulus = len(self.task.responses), self._stimuli(units)
        response = pd.Index(self.task.responses).get_indexer(units["response"])
        first = np.where(units["ending"] == CORRECTED, stimulus, response)
        order = (first[:, None] + np.arange(size)) % size
        weights = self._weights[stimulus[:, None], order].reshape(len(units), 3 * size, -1)
        sums, parameters = np.nonzero(weights.any(axis=0))
        constants: dict[str, object] = {
            "n_accumulators": size,
            "n_terms": len(sums),
            "term_sum": sums + 1,
            "term_parameter": parameters + 1,
        }
        return constants, {"term_weights": weights[:, sums, parameters]}

    def _compute_accumulators(self, values: Values, trials: pd.DataFrame) -> tuple[Floats, Floats]:
        """Return the thresholds and the drifts, as [trial, response]."""
        used = np.flatnonzero(self._weights.any(axis=(0, 1, 2)))
        parameters = [self.parameters[index] for index in used]
        linear = np.column_stack([p.link.to_link(values[p.name]) for p in parameters])
        stimulus, size = self._stimuli(trials), len(self.task.responses)
        sums = np.empty((len(trials), size, 3))
        for shown in range(size):
            weights = self._weights[shown][..., used]
            sums[stimulus == shown] = np.tensordot(linear[stimulus == shown], weights, (1, 2))
            sums[stimulus == shown, :, 2] += 1 - weights[:, 2].sum(axis=1)
        return np.exp(sums[..., 0]), np.exp(sums[..., 1]) * sums[..., 2]

    def compute_lapse_responses(self, values: Values, trials: pd.DataFrame) -> Floats:
        threshold, drift = self._compute_accumulators(values, trials)
        inverse_time = 0.1 + ((np.hypot(drift, 1) + 1 / threshold) / threshold).mean(axis=1)
        root = np.sqrt(inverse_time)[:, None]
        return special.softmax(_LEAD_SLOPE * (drift / root - threshold * root), axis=1)

    def decide(
        self, values: Values, trials: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        threshold, drift = self._compute_accumulators(values, trials)
        finish = rng.wald(threshold / np.maximum(np.abs(drift), 1e-3), threshold**2)
        finish[np.log(rng.random(drift.shape)) > 2 * drift * threshold] = np.inf
        return finish.min(axis=1) + values["nondecision"], finish.argmin(axis=1)

    def outcome_labels(self, trials: pd.DataFrame) -> pd.Series:
        if not self.by_match:
            return trials["response"]
        codes = np.where(trials["response"].isna(), -1, ~is_error(trials))
        return pd.Series(pd.Categorical.from_codes(codes, BY_ACCURACY), trials.index)

    def describe(self) -> str:
        drifts = (
            "The accumulator that matches the stimulus has one drift, and the others another."
            if self.by_match
            else "Each has its own drift; their ratios follow the stimulus, if the data name it."
        )
        return (
            f"Choices and times are modelled as a race of {len(self.task.responses)} Wald "
            "accumulators with unit noise and no start-point range, one for each response, after "
            f"a non-decision time. {drifts} {self._task_sentences()}"
        )
