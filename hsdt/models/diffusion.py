"""The Ratcliff diffusion model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats, Ints
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.design.parameters import IDENTITY, LOG, LOGIT, Link, Parameter, Prior
from hsdt.models.choices import LAPSE, NONDECISION, ChoiceFamily, Task, Values
from hsdt.models.family import Comparison
from hsdt.models.first_passage import first_passages, upper_chance
from hsdt.models.restrictions import with_fixed

_SHIFTS = 5  # points of the rule for the ranges of start and non-decision time
_DRIFTS = 15
_LOGISTIC_SCALE = np.sqrt(np.pi / 8)  # at which a normal CDF approximates the logistic
_MARGIN = 1e-3  # a start beyond a boundary is put this share inside it, as in the program


def _scaled(link: Link, noise: float) -> Link:
    """Link-scale values, and so priors, are those of unit noise."""
    return replace(
        link,
        to_natural=lambda linear: noise * link.to_natural(linear),
        to_link=lambda natural: link.to_link(natural / noise),
    )


class Diffusion(ChoiceFamily):
    program = STAN_DIRECTORY / "diffusion.stan"
    name = "ddm"
    signed = ("drift",)

    def __init__(
        self,
        task: Task,
        noise: float = 1.0,
        freed: Collection[str] = (),
        restrictions: Sequence[str] = (),
    ) -> None:
        """`freed` names the ranges to estimate."""
        self.task, self.noise, self.scale = task, noise, task.responses
        self.title = f"diffusion model (s = {noise:g})"
        log, upper = _scaled(LOG, noise), task.responses[1]

        def variability(
            name: str, meaning: str, link: Link, mean: float, unit: str, exponent: float
        ) -> Parameter:
            prior = Prior(mean=mean, sd=0.7, effect_sd=0.5, spread=0.4, effect_spread=0.3)
            fixed = None if name in (*freed, "drift_sd") else 0.0
            parameter = Parameter(name, meaning, link, prior, unit=unit, time_exponent=exponent)
            return replace(parameter, shared=True, fixed=fixed, closed=True)

        parameters = [
            Parameter(
                "threshold",
                "distance between the boundaries",
                log,
                Prior(mean=0.3, sd=0.6, effect_sd=0.5, spread=0.4, effect_spread=0.3),
                time_exponent=0.5,
            ),
            Parameter(
                "drift",
                f"mean rate towards {upper}",
                _scaled(IDENTITY, noise),
                Prior(mean=0.0, sd=2.0, effect_sd=4.0, spread=1.0, effect_spread=1.5),
                unit="1/s",
                time_exponent=-0.5,
            ),
            replace(NONDECISION, start=0.2),
            Parameter(
                "start",
                f"start point, as a share of the way to {upper}",
                LOGIT,
                Prior(mean=0.0, sd=0.5, effect_sd=0.5, spread=0.3, effect_spread=0.2),
            ),
            variability("drift_sd", "SD of the drift over trials", log, -0.2, "1/s", -0.5),
            variability(
                "start_range", "width of the start, in the threshold's units", log, -1.5, "", 0.5
            ),
            variability("nondecision_range", "width of non-decision time", LOG, -2.2, "s", 1),
            LAPSE,
        ]
        parameters = [parameter.rescale_time(task.time_scale) for parameter in parameters]
        self.parameters = with_fixed(parameters, restrictions)
        if task.window or self.parameters[6].fixed != 0:
            self.least_points = 20

    def unit_data(self, units: pd.DataFrame) -> tuple[dict[str, object], dict[str, Floats]]:
        shifts, weights = special.roots_sh_legendre(_SHIFTS)
        names = ("drift_varies", "start_varies", "nondecision_varies")
        varies = (int(parameter.fixed != 0) for parameter in self.parameters[4:7])
        constants: dict[str, object] = dict(zip(names, varies, strict=True))
        constants |= {"n_shifts": _SHIFTS, "shift_by": shifts - 0.5, "shift_weight": weights}
        upper = (units["response"] == self.task.responses[1]).to_numpy()
        return constants, {"boundary": np.where(upper, 1.0, -1.0)}

    def decide(
        self, values: Values, trials: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        start_shift, time_shift = rng.random((2, len(trials))) - 0.5
        drift = rng.normal(values["drift"], values["drift_sd"]) / self.noise
        start = _start(values, start_shift)
        time, upper = first_passages(values["threshold"] / self.noise, start, drift, rng)
        delay = values["nondecision"] + time_shift * values["nondecision_range"]
        return time + delay, upper.astype(np.int64)

    def get_direction(self, parameter: str) -> Comparison | None:
        lower, upper = self.task.responses
        return ("stimulus", upper, lower) if parameter == "drift" else None

    def reading(self, contrast: str) -> tuple[str, str]:
        lower, upper = self.task.responses
        if contrast.startswith("drift rate:") and ", " not in contrast:
            sentence = "Evidence for the correct response built up more {}."
            return sentence.format("slowly"), sentence.format("quickly")
        if contrast.startswith("drift:") and "stimulus " not in contrast and ", " not in contrast:
            sentence = "The signed drift moved towards response {}."
            return sentence.format(lower), sentence.format(upper)
        return super().reading(contrast)

    def compute_lapse_responses(self, values: Values, trials: pd.DataFrame) -> Floats:
        mean, sd = (values["threshold"] * values[n] / self.noise**2 for n in ("drift", "drift_sd"))
        log_odds = mean / np.hypot(1, _LOGISTIC_SCALE * sd)
        upper = special.expit(log_odds + special.logit(values["start"]))
        return np.column_stack([1 - upper, upper])

    def upper_rate(self, values: Values) -> Floats:
        """The chance of the upper response, with no lapse, window or deadline."""
        drifts, drift_weights = special.roots_hermitenorm(_DRIFTS)
        shifts, shift_weights = special.roots_sh_legendre(_SHIFTS)
        wide = {name: value[..., None, None] for name, value in values.items()}
        drift = (wide["drift"] + drifts[:, None] * wide["drift_sd"]) / self.noise
        chance = upper_chance(wide["threshold"] / self.noise, _start(wide, shifts - 0.5), drift)
        return chance @ shift_weights @ drift_weights / drift_weights.sum()

    def describe(self) -> str:
        lower, upper = self.task.responses
        variable = [
            text
            for parameter, text in zip(
                self.parameters[4:7],
                ("drift is normal", "the start is uniform", "non-decision time is uniform"),
                strict=True,
            )
            if parameter.fixed != 0
        ]
        return (
            f"Choices and times are modelled as a Wiener diffusion with noise s = {self.noise:g} "
            f"between a lower boundary ({lower}) and an upper one ({upper}), plus a non-decision "
            "time. Drift is signed, and follows the stimulus if the data name it. "
            + f"Over trials, {' and '.join(variable)}. " * bool(variable)
            + "Priors and link-scale values are those of s = 1. " * (self.noise != 1)
            + self._task_sentences()
        )


def _start(values: Values, shift: Floats) -> Floats:
    share = values["start"] + shift * values["start_range"] / values["threshold"]
    return np.clip(share, _MARGIN, 1 - _MARGIN)
