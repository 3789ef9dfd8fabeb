"""The IAT model as LaFollette et al. (2026) specified it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.design.formula import Formula, Varying
from hsdt.design.hierarchy import Coefficient, Design, Grouping, Regression, find_units
from hsdt.design.parameters import SOFTPLUS, Parameter, Prior
from hsdt.design.predictors import Predictor
from hsdt.engine.target import Likelihood
from hsdt.models.iat import IatRace

POOLED = "(pooled)"
# Pooled cells are cut into runs of times, which Stan takes side by side. Short runs stay exact
# wherever the floor under the likelihood may put a kink in it.
_RUN_EDGES = np.r_[np.arange(0.2005, 0.42, 0.007), np.geomspace(0.42, 5, 12)]


def _parameter(name: str, meaning: str, mean: float, sd: float, unit: str = "") -> Parameter:
    # The spreads only start the search: the program puts Gamma(1, 1) in their place.
    spread = 0.15 if unit == "s" else 0.6
    prior = Prior(mean=mean, sd=sd, effect_sd=sd, spread=spread, effect_spread=spread)
    skewed, tested = unit == "s", name != "drift_b"
    return Parameter(
        name, meaning, SOFTPLUS, prior, "block", unit=unit, skewed=skewed, tested=tested
    )


class PublishedRace(IatRace):
    """Its trials have a column `individual`, false for those scored at the group's means."""

    program = STAN_DIRECTORY / "iat_published.stan"
    title = "IAT racing-diffusion model as published"
    score_names: ClassVar[Mapping[str, str]] = {
        "threshold": "caution",
        "drift_a": "ease",
        "nondecision": "nondecision",
    }
    score_sources: ClassVar[Mapping[str, str]] = {"drift_a": "mean drift"}
    standardiser = "posterior SDs"
    generative = False

    def __init__(
        self, window: tuple[float, float] = (0.2, 5.0), responses: tuple[str, ...] = ("a", "b")
    ) -> None:
        super().__init__(window, responses)
        first, second = responses or ("one response", "the other")
        self.parameters = (
            _parameter("threshold", "evidence needed for a response", 0.5, 1),
            _parameter("drift_a", f"rate of the accumulator for {first}", 2, 1, "1/s"),
            _parameter("drift_b", f"rate of the accumulator for {second}", 2, 1, "1/s"),
            _parameter("nondecision", "time to encode and press the key", 0.5, 0.5, "s"),
        )

    def design(
        self,
        trials: pd.DataFrame,
        parameters: Sequence[Parameter],
        formulas: Mapping[str, Formula],
        lkj_shape: float,
    ) -> Design:
        """Each parameter has a mean and an SD in each block, and nothing is correlated."""
        own = trials["individual"].to_numpy(bool)
        table = trials[["block", *self.unit_columns]].assign(
            participant=trials["participant"].astype(str).where(own, POOLED),
            run=np.where(own, -1, np.searchsorted(_RUN_EDGES, trials["rt"])),
        )
        units, unit_of_row = find_units(table)
        pooled = (units["participant"] == POOLED).to_numpy()
        members = units["participant"].cat.set_categories(
            [name for name in units["participant"].cat.categories if name != POOLED]
        )
        blocks = tuple(units["block"].cat.remove_unused_categories().cat.categories)
        predictors, terms = {"block": Predictor("block", blocks, indicators=True)}, ((), ("block",))
        varying, everywhere = {"participant": Varying(terms, False)}, np.ones(len(units), bool)
        regressions, fixed, effects = [], [], []
        for index, parameter in enumerate(parameters):
            prior, formula = parameter.prior, formulas[parameter.name]
            regressions += [Regression(parameter, formula, predictors, terms, varying, everywhere)]
            for label, column in regressions[-1].columns(units).items():
                fixed.append(Coefficient(label, index, column, prior.mean, prior.sd))
                effects.append(Coefficient(label, index, column * ~pooled, 0.0, prior.spread))
        member_of_unit = members.cat.codes.to_numpy(np.int64).clip(0)
        grouping = Grouping("participant", list(members.cat.categories), member_of_unit, effects)
        return Design(units, unit_of_row, regressions, fixed, [grouping], lkj_shape)

    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood:
        first = np.full(len(design.units), 0.5)  # an unknown response has the mean drift
        if self.responses:
            first = (design.units["response"] == self.responses[0]).to_numpy(float)
        return Likelihood(self.program, {}, {"first_response": first}, trials["rt"].to_numpy(float))

    def simulate(
        self, values: Mapping[str, Floats], trials: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        a, b = values["drift_a"], values["drift_b"]
        race = {"drift": (a + b) / 2, "asymmetry": np.log(a / b) * bool(self.responses)}
        return super().simulate({**values, **race, "lapse": 0 * a}, trials, rng)

    def describe(self) -> str:
        return (
            "Following LaFollette et al. (2026), the times of correct trials are modelled as a "
            "race of two Wald accumulators with unit noise to one threshold, after a non-decision "
            "time, with each trial's likelihood floored at 1e-10. In each block, the threshold, "
            "two drifts and non-decision time of individually modelled participants are "
            "independent normals truncated at 0; all other trials are scored at the means of "
            "those normals. The means have the priors N(0.5, 1), N(2, 1) and N(0.5, 0.5), "
            "truncated at 0, and the SDs Gamma(1, 1). Caution, ease and non-decision scores are "
            "incompatible minus compatible differences in threshold, mean drift and non-decision "
            "time. Group differences are standardised by the root mean of the two means' "
            "posterior variances, so they grow with the sample. BF01 is the mass of a normal "
            "approximation inside a region of practical equivalence, over that of Cauchy(0, 1)."
        )
