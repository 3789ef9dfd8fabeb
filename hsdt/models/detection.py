"""Signal detection: equal and unequal variance, dual-process and mixture."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.design.hierarchy import Design
from hsdt.design.parameters import IDENTITY, LOG, PROBIT, Link, Parameter, Prior
from hsdt.engine.target import Likelihood
from hsdt.models.counts import CountFamily, Values
from hsdt.models.family import Derived
from hsdt.models.restrictions import with_fixed

TITLES = {
    "evsd": "equal-variance signal-detection model",
    "uvsd": "unequal-variance signal-detection model",
    "dpsd": "dual-process signal-detection model",
    "msd": "mixture signal-detection model",
}
_LOGISTIC_SCALE = 1.7  # logistic units in one normal unit
_SHARE_PRIOR = Prior(mean=0.0, sd=1.0, effect_sd=0.7, spread=0.7, effect_spread=0.4)


class SignalDetection(CountFamily):
    program = STAN_DIRECTORY / "detection.stan"
    has_roc = True

    def __init__(
        self,
        name: str,
        scale: Sequence[str],
        logistic: bool = False,
        shared_criteria: bool = False,
        restrictions: Sequence[str] = (),
    ) -> None:
        self.name, self.title = name, TITLES[name]
        self.logistic, self.shared_criteria = logistic, shared_criteria
        self.scale = tuple(scale)
        self.categories = {"noise": self.scale, "signal": self.scale}
        self.central = (len(scale) + 1) // 2  # the middle of an odd scale counts as "no"
        self.spacings = [f"spacing_{k}" for k in range(1, len(scale) - 1)]
        self.bias = ("criterion", *self.spacings)
        self._cdf = special.expit if logistic else special.ndtr
        self._quantile = special.logit if logistic else special.ndtri
        self.parameters = with_fixed(self._parameters(), restrictions)
        self.derived = tuple(
            Derived(
                f"criterion_{k + 1}",
                f"between the responses {scale[k]} and {scale[k + 1]}",
                self.bias,
                lambda values, k=k: self.criteria(values)[k],  # type: ignore[misc]
            )
            for k in range(len(scale) - 1)
            if self.spacings
        )

    def _parameters(self) -> list[Parameter]:
        unit = _LOGISTIC_SCALE if self.logistic else 1.0

        def location(*values: float) -> Prior:
            return Prior(
                **{
                    key: round(unit * v, 3)
                    for key, v in zip(Prior.model_fields, values, strict=True)
                }
            )

        def for_signal(name: str, meaning: str, link: Link, prior: Prior) -> Parameter:
            return Parameter(name, meaning, link, prior, closed=link is PROBIT, trees=("signal",))

        sd_prior = Prior(mean=0.1, sd=0.5, effect_sd=0.3, spread=0.4, effect_spread=0.2)
        sd = for_signal("sd", "SD of signal evidence, relative to noise", LOG, sd_prior)
        sd = replace(sd, bounds=(0.001, 300.0))
        spacing_prior = Prior(
            mean=round(np.log(2.0 * unit / max(len(self.spacings), 2)), 1),
            sd=1.0,
            effect_sd=0.5,
            spread=0.8,
            effect_spread=0.4,
        )
        parameters = [
            for_signal(
                "mean",
                "mean of signal evidence; noise has 0",
                IDENTITY,
                location(1, 1.5, 1, 1, 0.5),
            ),
            replace(sd, fixed=None if self.name == "uvsd" else 1.0),
            Parameter(
                "criterion", "evidence needed for a yes", IDENTITY, location(0.5, 1, 0.7, 0.5, 0.4)
            ),
            *(
                Parameter(
                    name,
                    f"distance from criterion {k + 1} to criterion {k + 2}",
                    LOG,
                    spacing_prior,
                    shared=self.shared_criteria,
                    tested=False,
                )
                for k, name in enumerate(self.spacings)
            ),
        ]
        shares = {
            "dpsd": {"recollection": "share of signals that are recollected, with the surest yes"},
            "msd": {
                "attention": "share of signals that get the whole mean",
                "unattended": "share of the mean that the other signals get",
            },
        }
        mixing = shares.get(self.name, {}).items()
        return parameters + [for_signal(name, text, PROBIT, _SHARE_PRIOR) for name, text in mixing]

    def expand_formula(self, name: str, terms: str) -> dict[str, str]:
        if name.casefold() == "spacing" and self.spacings:
            return dict.fromkeys(self.spacings, terms)
        return super().expand_formula(name, terms)

    def complete_formulas(self, stated: Mapping[str, str]) -> dict[str, str]:
        """What moves the yes/no criterion may move each of the others, too; an item shifts all."""
        if "criterion" not in stated:
            return dict(stated)
        groupings = "item|participant" if self.shared_criteria else "item"
        terms = re.sub(
            rf"\([^()|]*\|\|?\s*({groupings})\s*\)", "1", stated["criterion"], flags=re.I
        )
        return dict.fromkeys(self.spacings, re.sub(r"\s*\+\s*1\s*$", "", terms)) | dict(stated)

    def criteria(self, values: Values) -> Floats:
        """All the criteria in rising order, on a new first axis."""
        steps = np.cumsum(
            np.broadcast_arrays(0 * values["criterion"], *(values[s] for s in self.spacings)),
            axis=0,
        )
        return values["criterion"] + steps - steps[self.central - 1]

    def probabilities(self, values: Values, rows: pd.DataFrame) -> Floats:
        rating, signal = (
            rows["category"].cat.codes.to_numpy(),
            (rows["tree"] == "signal").to_numpy(),
        )
        criteria = self.criteria(values)
        infinite = np.full_like(criteria[:1], 1e100)
        bounds = np.moveaxis(np.concatenate([-infinite, criteria, infinite]), 0, -2)
        row = np.arange(len(rows))
        low, high = bounds[..., rating, row], bounds[..., rating + 1, row]
        sd = np.where(signal, values["sd"], 1.0)

        def between(mean: Floats) -> Floats:
            near, far = (low - signal * mean) / sd, (high - signal * mean) / sd
            side = np.where(near > 0, -1, 1)  # the lower tail keeps its precision
            return side * (self._cdf(side * far) - self._cdf(side * near))

        return self._mixed(values, between, rating == len(self.scale) - 1, signal)

    def _mixed(
        self,
        values: Values,
        given: Callable[[Floats], Floats],
        recollected: np.ndarray | float,
        signal: np.ndarray | bool = True,
    ) -> Floats:
        """Mix a quantity over the signal's components, given as a function of their mean."""
        whole = given(values["mean"])
        if self.name == "dpsd":
            return whole + signal * values["recollection"] * (recollected - whole)
        if self.name == "msd":
            other = given(values["mean"] * values["unattended"])
            return other + values["attention"] * (whole - other)
        return whole

    def roc(self, values: Values, false_alarms: Floats) -> Floats:
        wide = {name: value[..., None] for name, value in values.items()}
        criterion = -self._quantile(false_alarms)
        return self._mixed(wide, lambda mean: self._cdf((mean - criterion) / wide["sd"]), 1.0)

    def densities(self, values: Values, evidence: Floats) -> tuple[Floats, Floats]:
        """Of noise and of signal, on a new last axis; recollected signals have none."""
        wide = {name: value[..., None] for name, value in values.items()}

        def density(z: Floats) -> Floats:
            if self.logistic:
                return special.expit(z) * special.expit(-z)
            return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

        signal = self._mixed(
            wide, lambda mean: density((evidence - mean) / wide["sd"]) / wide["sd"], 0.0
        )
        return density(evidence), signal

    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood:
        rows, data = self.counts_data(design, trials)
        data |= {
            "n_ratings": len(self.scale),
            "central": self.central,
            "logistic": int(self.logistic),
            "rating": rows["category"].cat.codes.to_numpy(np.int64) + 1,
            "signal": (rows["tree"] == "signal").to_numpy(float),
        }
        return Likelihood(self.program, data)

    def remedy(self) -> str:
        if self.name == "evsd":
            return "Signal and noise trials must share each criterion; simplify the formulas."
        return (
            "This model needs ratings, or several bias conditions as in 'criterion ~ condition'. "
            "Without them, fit evsd."
        )

    def describe(self) -> str:
        shape = "logistic" if self.logistic else "normal"
        signal = {
            "evsd": "is shifted by a mean",
            "uvsd": "has its own mean and SD",
            "dpsd": "is shifted by a mean, unless recollection gives the surest yes",
            "msd": "is shifted by a mean when attended, and by a share of it otherwise",
        }[self.name]
        text = (
            f"Responses are modelled with the {self.title}: noise evidence is standard {shape}, "
            f"and signal evidence {signal}. Criteria are measured from the noise mean."
        )
        if self.spacings:
            whose = "shared by participants up to a shift" if self.shared_criteria else "ordered"
            text += f" The {len(self.scale) - 1} criteria are {whose}."
        return text
