"""Bayes factors for a standardised difference lying inside a region of practical equivalence."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import special

from hsdt.arrays import Floats
from hsdt.options import Options

ROPE_SIZES = ("small", "moderate", "large")
MIN_EFFECTIVE_DRAWS = 40  # on either side of the ROPE's edge, for a weighted count to be trusted
_BATCHES = 20
_STANDARDISER_BINS = 24
# Standardised differences between which the Cauchy density changes by at most a fifth.
_CAUCHY_GRID = np.sinh(np.linspace(-9, 9, 201))
_MAX_LIKELIHOOD_SD = 10  # in SDs of the model's prior, beyond which the draws hold no information


class Equivalence(Options):
    """The ROPEs, and the Bayes factor that decides."""

    small: float = Field(0.1, gt=0, description="half-width on the standardised difference")
    moderate: float = Field(0.25, gt=0, description="likewise")
    large: float = Field(0.4, gt=0, description="likewise")
    bayes_factor: float = Field(10.0, gt=1, description="accepts at this, rejects at its inverse")


@dataclass(frozen=True)
class RopeTest:
    log10_bf01: float
    error: float  # Monte Carlo standard error of log10_bf01
    method: str

    def decision(self, hdi_inside: bool, bayes_factor: float) -> str:
        """Undecided wherever two Monte Carlo errors reach across the threshold."""
        threshold = np.log10(bayes_factor)
        if self.log10_bf01 + 2 * self.error <= -threshold:
            return "different"
        if self.log10_bf01 - 2 * self.error >= threshold and hdi_inside:
            return "equivalent"
        return "undecided"

    def columns(self, hdi_inside: bool, bayes_factor: float) -> dict[str, object]:
        return {
            "log10_bf01": self.log10_bf01,
            "log10_bf01_error": self.error,
            "bf_method": self.method,
            "decision": self.decision(hdi_inside, bayes_factor),
        }


def cauchy_log_weights(difference: Floats, standardiser: Floats, prior_sd: float) -> Floats:
    """Log weights that swap a normal prior on a difference for Cauchy(0, 1) on its ratio.

    The swap is made given the standardiser, so every other prior stays as it was.
    """
    cauchy = -np.log1p((difference / standardiser) ** 2) - np.log(standardiser)
    return cauchy + 0.5 * (difference / prior_sd) ** 2


def cauchy_mass(half_width: float) -> float:
    return float(2 * np.arctan(half_width) / np.pi)


def rope_test(
    difference: Floats,
    standardiser: Floats,
    prior_sd: float,
    half_width: float,
    log_weights: Floats | float = 0.0,
) -> RopeTest:
    """Return the ROPE's posterior odds over its prior odds, under a Cauchy(0, 1) prior.

    Args:
        difference, standardiser: Draws in their chains' order.
        prior_sd: The SD of the normal prior under which `difference` was drawn.
        half_width: The ROPE's edge, in units of `standardiser`.
        log_weights: Importance weights for any other change of prior.
    """
    difference, standardiser = difference.ravel(), standardiser.ravel()
    batch = np.arange(len(difference)) * _BATCHES // len(difference)
    # Leaving out a run of draws at a time gives an error that allows for autocorrelation.
    is_kept = np.vstack([np.ones(len(batch)), batch != np.arange(_BATCHES)[:, None]])
    log_weights = np.ravel(log_weights) + np.zeros(len(batch))
    cauchy_weights = special.softmax(
        log_weights + cauchy_log_weights(difference, standardiser, prior_sd)
    )
    is_inside = np.abs(difference) <= half_width * standardiser
    inside, outside = cauchy_weights * is_inside, cauchy_weights * ~is_inside
    with np.errstate(divide="ignore", invalid="ignore"):
        log_odds = np.log(is_kept @ inside) - np.log(is_kept @ outside)
        effective_counts = [side.sum() ** 2 / (side @ side) for side in (inside, outside)]
    is_counted = (
        all(count >= MIN_EFFECTIVE_DRAWS for count in effective_counts)
        and np.isfinite(log_odds).all()
        and 2 * difference.var() < prior_sd**2  # otherwise the weights have no finite variance
    )
    if not is_counted:
        log_odds = np.array(
            [
                _integrate_log_odds(difference, standardiser, prior_sd, half_width, weights)
                for weights in is_kept * special.softmax(log_weights)
            ]
        )
    log10_bf01 = (log_odds - special.logit(cauchy_mass(half_width))) / np.log(10)
    error = np.sqrt((_BATCHES - 1) * np.var(log10_bf01[1:]))
    return RopeTest(float(log10_bf01[0]), float(error), "draws" if is_counted else "normal tail")


def mass_ratio_test(standardized: Floats, half_width: float) -> RopeTest:
    """The published ratio: a normal approximation's mass in the ROPE, over Cauchy(0, 1)'s."""
    mean, sd = float(standardized.mean()), float(standardized.std())
    inside, _ = normal_log_masses(mean, sd, np.array(half_width))
    return RopeTest(float(inside - np.log(cauchy_mass(half_width))) / np.log(10), 0, "mass ratio")


def flat_prior_test(standardized: Floats, half_width: float) -> RopeTest:
    """For draws so narrow that their own prior is flat across them."""
    return rope_test(standardized, np.ones_like(standardized), np.inf, half_width)


def _integrate_log_odds(
    difference: Floats, standardiser: Floats, prior_sd: float, half_width: float, weights: Floats
) -> float:
    """Return the ROPE's posterior log odds, taking the difference as normal given the standardiser.

    That normal is divided by the model's prior and integrated against the Cauchy. A normal fitted
    to reweighted draws would miss the Cauchy's peak.
    """
    weights, log_scale = weights / weights.sum(), np.log(standardiser)
    predictors, root = np.column_stack([np.ones(len(weights)), log_scale]), np.sqrt(weights)
    line = np.linalg.lstsq(predictors * root[:, None], difference * root)[0]
    variance = max(weights @ (difference - predictors @ line) ** 2, 1e-24)
    likelihood_sd = max(1 / variance - prior_sd**-2, (_MAX_LIKELIHOOD_SD * prior_sd) ** -2) ** -0.5

    bin_weight, edges = np.histogram(log_scale, _STANDARDISER_BINS, weights=weights)
    is_used = bin_weight > 0
    bin_sum = np.histogram(log_scale, edges, weights=weights * log_scale)[0]
    bin_log_scale = (bin_sum[is_used] / bin_weight[is_used])[:, None]
    mean = line[0] + line[1] * bin_log_scale
    likelihood_mean = mean * likelihood_sd**2 / variance
    log_constant = 0.5 * mean * likelihood_mean / prior_sd**2

    grid, scale = np.union1d(_CAUCHY_GRID, [-half_width, half_width]), np.exp(bin_log_scale)
    midpoint, half_step = (grid[1:] + grid[:-1]) / 2, np.diff(grid) / 2
    with np.errstate(divide="ignore"):
        log_mass, _ = normal_log_masses(
            likelihood_mean - scale * midpoint, likelihood_sd, scale * half_step
        )
    log_mass += np.log(bin_weight[is_used, None] / scale) + log_constant - np.log1p(midpoint**2)
    is_inside = np.abs(midpoint) < half_width
    inside, outside = (special.logsumexp(log_mass[:, side]) for side in (is_inside, ~is_inside))
    return float(inside - outside)


def normal_log_masses(mean: Floats | float, sd: float, edge: Floats) -> tuple[Floats, Floats]:
    """The log chances that a normal variable lies within ±edge and beyond it."""
    near, far = (edge - np.abs(mean)) / sd, (-edge - np.abs(mean)) / sd
    below_near, below_far = special.log_ndtr(near), special.log_ndtr(far)
    inside = below_near + np.log(-np.expm1(below_far - below_near))
    return inside, np.logaddexp(below_far, special.log_ndtr(-near))
