"""What a family says about each of its parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field
from scipy import special

from hsdt.arrays import Floats
from hsdt.options import Options

SOFTPLUS_KNEE = 0.03  # seconds; the Stan programs use the same


@dataclass(frozen=True)
class Link:
    name: str
    to_natural: Callable[[Floats], Floats]
    to_link: Callable[[Floats], Floats]
    domain: tuple[float, float] = (0.0, np.inf)

    def finite(self, natural: Floats) -> Floats:
        """On the link scale, where a far value stands for the end of the range."""
        with np.errstate(divide="ignore"):
            return np.clip(self.to_link(natural), -100, 100)


IDENTITY = Link("identity", np.asarray, np.asarray, (-np.inf, np.inf))
LOG = Link("log", np.exp, np.log)
LOGIT = Link("logit", special.expit, special.logit, (0.0, 1.0))
PROBIT = Link("probit", special.ndtr, special.ndtri, (0.0, 1.0))
SOFTPLUS = Link(
    "softplus",
    lambda linear: SOFTPLUS_KNEE * np.logaddexp(0, linear / SOFTPLUS_KNEE),
    lambda time: time + SOFTPLUS_KNEE * np.log(-np.expm1(-time / SOFTPLUS_KNEE)),
)


def _check_scale(scale: float) -> float:
    if not 1e-9 <= scale <= 1e9:
        raise ValueError(f"it must lie between 1e-9 and 1e9, not {scale:g}")
    return scale


_Scale = Annotated[float, Field(gt=0), AfterValidator(_check_scale)]


class Prior(Options):
    """One parameter's priors, on its link scale."""

    mean: float = Field(
        ge=-100, le=100, description="mean of the normal prior on the overall level"
    )
    sd: _Scale = Field(description="SD of that prior")
    effect_sd: _Scale = Field(description="SD of the normal prior on a difference or slope")
    spread: _Scale = Field(description="half-normal scale of the SD between participants")
    effect_spread: _Scale = Field(description="the same for the SD of a difference or slope")


class CorrelationPrior(Options):
    shape: float = Field(2.0, ge=1, description="of the LKJ prior; 1 is flat")


@dataclass(frozen=True)
class Parameter:
    name: str
    meaning: str
    link: Link
    prior: Prior
    formula: str = "1"
    shared: bool = False  # whether all participants have one value, unless a formula says not
    unit: str = ""
    start: float | None = None  # in natural units, where the prior mean is a poor first guess
    fixed: float | None = None  # in natural units, for a parameter that is not estimated
    bounds: tuple[float, float] | None = None  # for maximum likelihood, if not the link's
    precedes: bool = False  # whether it is a time that comes before every decision
    closed: bool = False  # whether it may be fixed at an end of its range
    skewed: bool = False  # whether a participant's posterior for it is far from normal
    tested: bool = True  # whether its differences are reported as contrasts
    trees: tuple[str, ...] = ()  # the kinds of trial in which it plays a part, if not all
    time_exponent: float = 0.0  # the power of time in its unit, at unit diffusion noise

    def rescale_time(self, factor: float) -> Parameter:
        """Return the parameter with the default prior and start of a `factor` times slower task."""
        ratio, prior = factor**self.time_exponent, self.prior.model_dump()
        if self.link.name == LOG.name:
            prior["mean"] += float(np.log(ratio))
        else:
            prior = {key: value * ratio for key, value in prior.items()}
        return replace(self, prior=Prior(**prior), start=self.start and self.start * ratio)
