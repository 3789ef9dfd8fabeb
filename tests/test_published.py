"""The published specification against the paper's model, written with scipy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import density_gaps

import hsdt
from hsdt.design.parameters import SOFTPLUS
from hsdt.engine.group_scale import first_coordinates
from hsdt.engine.precondition import Approximation
from hsdt.engine.target import Target
from hsdt.inference.equivalence import mass_ratio_test

PRIORS = {"threshold": (0.5, 1), "drift_a": (2, 1), "drift_b": (2, 1), "nondecision": (0.5, 0.5)}


def measured(count):
    return pd.DataFrame({"participant": range(1, count + 1), "explicit": np.arange(count) % 5})


def positive_normal(mean, sd):
    return stats.truncnorm(-mean / sd, np.inf, mean, sd)


def floored_race(times, threshold, winner, loser):
    root = np.sqrt(np.maximum(times, 1e-30))
    density = threshold / root**3 * stats.norm.pdf(threshold / root - winner * root)
    mirror = np.exp(2 * loser * threshold) * stats.norm.cdf(-threshold / root - loser * root)
    survival = stats.norm.cdf(threshold / root - loser * root) - mirror
    return np.log(np.maximum(density * survival, 1e-10)).sum()


def test_the_density_is_the_papers():
    trials = hsdt.simulate_iat(6, trials=15)
    trials.loc[[3, 100], "rt_ms"] = 201  # below non-decision time, so they meet the floor
    analysis = hsdt.prepare_iat(trials, spec="published", participants=measured(3))
    design, rows = analysis.design, analysis.dataset.trials
    target = Target(design, analysis.specification.family.likelihood(design, rows))
    coordinates = replace(first_coordinates(Approximation(design)), guess=None)
    coordinates.centre[:2] = 1.5  # thresholds of the size that data give
    labels = [coefficient.label for coefficient in design.fixed]

    def expected(draws):
        fixed, spreads = draws.fixed[0, 0], draws.spread[0, 0]
        effects = target.split_effects(draws.effects[0, 0].astype(float))[0]
        means, own = SOFTPLUS.to_natural(fixed), SOFTPLUS.to_natural(fixed + effects)
        priors = np.array([PRIORS[label.split()[0]] for label in labels]).T
        total = positive_normal(*priors).logpdf(means).sum() + stats.gamma(1).logpdf(spreads).sum()
        total += positive_normal(means, spreads).logpdf(own).sum()
        for (person, block, key), cell in rows.groupby(
            ["participant", "block", "response"], observed=True
        ):
            values = own[int(person) - 1] if int(person) <= 3 else means
            threshold, a, b, delay = (values[labels.index(f"{n} block[{block}]")] for n in PRIORS)
            total += floored_race(
                cell["rt"] - delay, threshold, *((a, b) if key == "a" else (b, a))
            )
        # The Jacobians of the coordinates that Stan samples in.
        raw_spreads = (coordinates.centre + coordinates.root @ draws.group_raw[0, 0])[len(fixed) :]
        total += special.log_expit(np.vstack([fixed, fixed + effects]) / 0.03).sum()
        return total + special.log_expit(raw_spreads).sum() + len(own) * np.log(spreads).sum()

    assert np.ptp(density_gaps(target, coordinates, expected)) < 1e-2


def test_a_short_or_missing_block_excludes_only_those_with_parameters_of_their_own():
    trials = hsdt.simulate_iat(8, trials=20, lapse=0)
    who, first = trials["participant"], trials["block"] == "compatible"
    trials.loc[(who == 8) & first, "response"] = "a"
    place = trials.groupby(["participant", "block"]).cumcount()
    trials = trials[~(first & (who.isin([1, 6]) | (who.isin([2, 7]) & (place > 0))))]
    analysis = hsdt.prepare_iat(trials, spec="published", participants=measured(4))
    assert set(analysis.dataset.trials["participant"]) == {"3", "4", "5", "6", "7"}


def test_contrasts_and_bayes_factors_follow_the_papers_formulas(tmp_path):
    trials = hsdt.simulate_iat(60, trials=40, caution=0.3, lapse=0)
    sampling = {"draws": 60, "max_draws": 60}
    with pytest.warns(hsdt.ConvergenceWarning):
        fit = hsdt.fit_iat(
            trials, spec="published", participants=measured(15), sampling=sampling, progress=False
        )
    assert list(fit.scores["participant"]) == [str(n) for n in range(1, 16)]
    posterior = fit.tree["posterior"]
    drift = (posterior["drift_a"] + posterior["drift_b"]) / 2
    low, high = (drift.sel(block=block).to_numpy() for block in ("compatible", "incompatible"))
    delta = (high - low) / np.sqrt((high.var() + low.var()) / 2)
    ease = fit.contrasts.set_index("score").loc["ease"]
    assert ease["standardized"] == pytest.approx(delta.mean(), rel=1e-4)
    inside = stats.norm.cdf([-0.25, 0.25], abs(delta.mean()), delta.std())
    mass = np.ptp(inside) / np.ptp(stats.cauchy.cdf([-0.25, 0.25]))
    assert mass_ratio_test(delta, 0.25).log10_bf01 == pytest.approx(np.log10(mass), rel=1e-3)
    assert ease["decision_moderate"] == "not converged"
    assert fit.regressions["beta"].isna().all()
    assert "posterior SDs" in hsdt.load(fit.save(tmp_path)).report()


@pytest.mark.parametrize(
    "change", [{"formulas": "drift ~ 1"}, {"priors": {"threshold": {"sd": 2}}}]
)
def test_it_cannot_be_changed(change, small_trials):
    with pytest.raises(hsdt.InputError, match="published specification is fixed"):
        hsdt.prepare_iat(small_trials, spec="published", **change)
