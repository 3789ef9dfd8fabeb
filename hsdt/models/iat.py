"""The IAT as a race of two Wald accumulators with a uniform lapse."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from hsdt.arrays import Floats, Ints
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.design.formula import Formula, cross_formula, parse_formula
from hsdt.design.hierarchy import Design
from hsdt.design.parameters import IDENTITY, LOG, LOGIT, Parameter, Prior
from hsdt.engine.target import Likelihood
from hsdt.errors import InputError
from hsdt.models.choices import LAPSE, NONDECISION, fill_within
from hsdt.models.family import Family
from hsdt.models.race import THRESHOLD

_PLAIN_REDRAWS = 10
_FAR_TAIL = 1e-10
_READINGS = {
    "caution": ("People were {} cautious in the incompatible block.", "less", "more"),
    "ease": ("Evidence built up more {} in the incompatible block.", "slowly", "quickly"),
    "nondecision": ("Non-decision time was {} in the incompatible block.", "shorter", "longer"),
}


def _wald_after(earliest: Floats, mean: Floats, shape: Floats, rng: np.random.Generator) -> Floats:
    """scipy's quantiles fail in the far tail, where the distribution is nearly exponential."""
    wald, share = stats.invgauss(mean / shape, scale=shape), 1 - rng.random(mean.shape)
    with warnings.catch_warnings(action="ignore"):  # of precision in the tail
        late = wald.sf(earliest)
        near = late > _FAR_TAIL
        inverted = wald.isf(np.where(near, np.maximum(late * share, 1e-15), 0.5))
    return np.where(near, inverted, earliest - np.log(share) * 2 * mean**2 / shape)


def drops_score(name: str, formula: Formula, equal_nondecision: bool) -> bool:
    """Whether a parameter's formula adds terms, and loses its score without saying `- block`."""
    has_score = name in ("threshold", "drift") or (name == "nondecision" and not equal_nondecision)
    adds_terms = bool(formula.columns) or "item" in formula.varying
    names_block = "block" in formula.columns or ("block",) in formula.subtracted
    return has_score and adds_terms and not names_block


class IatScores(Family):
    """The three scores, whichever likelihood they come from."""

    equal_nondecision: bool
    focus = ("block", "incompatible", "compatible")
    score_names: ClassVar[Mapping[str, str]] = {
        "threshold": "caution",
        "drift": "ease",
        "nondecision": "nondecision",
    }

    def expand_formula(self, name: str, terms: str) -> dict[str, str]:
        """A score's formula is its parameter's, crossed with the block."""
        every = ["threshold", "drift", "nondecision"][: 2 if self.equal_nondecision else 3]
        scores = {"caution": ["threshold"], "ease": ["drift"], "scores": every}
        if name.casefold() not in scores:
            formulas, formula = super().expand_formula(name, terms), parse_formula(terms)
            if drops_score(name.casefold(), formula, self.equal_nondecision):
                crossed = cross_formula("block", formula)
                raise InputError(
                    f"The formula '{name} ~ {terms}' has no block, so there would be no "
                    f"{self.score_names[name.casefold()]} score. Write '{name} ~ {crossed}' to "
                    f"keep the score, or '{name} ~ {terms} - block' for one value in both blocks."
                )
            by_block = "block" in formula.columns
            if self.equal_nondecision and "nondecision" in formulas and by_block:
                raise InputError(
                    "Non-decision time is to be equal, so its formula cannot use block."
                )
            return formulas
        if "|" in terms:
            raise InputError(
                f"To say what varies, write the formula for {scores[name.casefold()][0]}."
            )
        return dict.fromkeys(scores[name.casefold()], cross_formula("block", parse_formula(terms)))

    def reading(self, contrast: str) -> tuple[str, str]:
        if contrast not in _READINGS:
            return super().reading(contrast)
        sentence, lower, higher = _READINGS[contrast]
        return sentence.format(lower), sentence.format(higher)


class IatRace(IatScores):
    program = STAN_DIRECTORY / "iat.stan"
    name = "iat"
    title = "IAT racing-diffusion model"
    outcomes = ("rt", "response", "correct")

    def __init__(
        self,
        window: tuple[float, float] = (0.2, 5.0),
        responses: tuple[str, ...] = ("a", "b"),
        equal_nondecision: bool = False,
    ) -> None:
        """`responses` is empty where the data do not record them."""
        self.window, self.responses = window, responses
        self.equal_nondecision = equal_nondecision
        self.unit_columns = ("response",) if responses else ()
        first, second = responses or ("one response", "the other")
        self.parameters = (
            replace(THRESHOLD, formula="block"),
            Parameter(
                "drift",
                "mean rate of the two accumulators",
                LOG,
                Prior(mean=0.7, sd=0.7, effect_sd=0.5, spread=0.4, effect_spread=0.3),
                formula="block",
                unit="1/s",
                start=1.5,
                skewed=True,
            ),
            replace(NONDECISION, formula="1" if equal_nondecision else "block"),
            Parameter(
                "asymmetry",
                f"log ratio of the drift for {first} to that for {second}",
                IDENTITY,
                Prior(mean=0.0, sd=0.3, effect_sd=0.3, spread=0.2, effect_spread=0.2),
                formula="block",
                shared=True,
                fixed=None if responses else 0.0,
                tested=False,
            ),
            LAPSE,
        )

    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood:
        sign = np.zeros(len(design.units))
        if self.responses:
            sign = np.where(design.units["response"] == self.responses[0], 1.0, -1.0)
        return Likelihood(
            self.program,
            constants={"window": list(self.window)},
            by_unit={"response_sign": sign},
            times=trials["rt"].to_numpy(float),
        )

    def simulate(
        self, values: Mapping[str, Floats], trials: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        threshold = values["threshold"][:, None]
        share = LOGIT.to_natural(np.outer(values["asymmetry"], [1, -1]))
        mean_time = threshold / (2 * values["drift"][:, None] * share)
        times, winner = rng.uniform(*self.window, len(trials)), rng.integers(2, size=len(trials))

        def races(racing: Ints, attempt: int) -> tuple[Floats, Ints]:
            mean, shape = mean_time[racing], threshold[racing] ** 2
            finish: Floats = rng.wald(mean, shape)
            if attempt == _PLAIN_REDRAWS:  # what is left may almost always come too early
                earliest = self.window[0] - values["nondecision"][racing, None]
                finish = _wald_after(earliest, mean, shape, rng)
            return finish.min(axis=1) + values["nondecision"][racing], finish.argmin(axis=1)

        deciding = np.flatnonzero(rng.random(len(trials)) >= values["lapse"])
        fill_within(self.window, races, deciding, times, winner)
        if not self.responses:
            return trials.assign(rt=times)
        return trials.assign(rt=times, response=pd.Categorical.from_codes(winner, self.responses))

    def describe(self) -> str:
        drifts = (
            "The drifts of the two responses differ by a ratio common to all participants."
            if self.responses
            else "Responses are not recorded, so both accumulators have one drift."
        )
        return (
            "The times of correct trials are modelled as a race of two Wald accumulators with "
            "unit noise to one threshold, after a non-decision time, truncated to "
            f"{self.window[0]:g}–{self.window[1]:g} s and mixed with a uniform lapse. {drifts} "
            "Caution, ease and non-decision scores are the incompatible minus compatible "
            "differences in threshold, mean drift and non-decision time. The model predicts no "
            "error rate, so ease is a speed and not a discriminability."
        )
