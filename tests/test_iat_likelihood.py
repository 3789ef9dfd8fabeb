import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from support import rows_apart, stan_likelihood

from hsdt.design.parameters import SOFTPLUS
from hsdt.models.iat import IatRace

WINDOW = (0.2, 5.0)


def survival(time, drift, threshold):
    if time <= 0:
        return mp.mpf(1)
    root = mp.sqrt(time)
    mirror = mp.exp(2 * drift * threshold) * mp.ncdf(-(threshold + drift * time) / root)
    return mp.ncdf((threshold - drift * time) / root) - mirror


def density(time, drift, threshold):
    if time <= 0:
        return mp.mpf(0)
    exponent = -((threshold - drift * time) ** 2) / (2 * time)
    return threshold / mp.sqrt(2 * mp.pi * time**3) * mp.exp(exponent)


def reference(rt, sign, log_threshold, log_drift, nondecision, asymmetry, logit_lapse):
    threshold, start = mp.exp(log_threshold), 0.03 * mp.log1p(mp.exp(nondecision / 0.03))
    winner, loser = (2 * mp.exp(log_drift) / (1 + mp.exp(-s * asymmetry)) for s in (sign, -sign))
    early, late = (
        survival(edge - start, winner, threshold) * survival(edge - start, loser, threshold)
        for edge in WINDOW
    )
    race = density(rt - start, winner, threshold) * survival(rt - start, loser, threshold)
    lapse = 1 / (1 + mp.exp(-logit_lapse))
    return mp.log((1 - lapse) * race / (early - late) + lapse / (2 * (WINDOW[1] - WINDOW[0])))


def case(rt, threshold, drift, nondecision=0.3, asymmetry=0.0, logit_lapse=-650.0):
    """By default the lapse is too rare to hide an error in the tails."""
    start = float(SOFTPLUS.to_link(np.array(nondecision)))
    return rt, [np.log(threshold), np.log(drift), start, asymmetry, logit_lapse]


CASES = {
    "typical": case(0.7, 1.0, 1.7, asymmetry=0.2, logit_lapse=-4.5),
    "leading edge": case(0.305, 1.0, 1.7),
    "before non-decision time": case(0.25, 1.0, 1.7, logit_lapse=-4.5),
    "drift 5, threshold 1, 4 s": case(4.3, 1.0, 5.0),
    "drift x threshold = 400": case(1.3, 20.0, 20.0),
    "the same, late": case(1.9, 20.0, 20.0, asymmetry=-0.1),
    "the same, early": case(0.9, 20.0, 20.0, asymmetry=0.1),
    "just gentle": case(1.35, 9.99, 10.0),
    "just steep": case(1.35, 10.01, 10.0),
    "one steep accumulator": case(1.2, 10.0, 10.0, asymmetry=0.4),
    "much beyond the window": case(3.0, 2.5, 0.1),
    "much before the window": case(0.25, 0.4, 3.0, nondecision=0.05),
}


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient_match_high_precision(name):
    rt, linear = CASES[name]
    target = rows_apart(IatRace(WINDOW), pd.DataFrame({"rt": rt, "response": ["a", "b"]}))
    values, gradients = stan_likelihood(target, linear)
    with mp.workdps(400):
        point = [mp.mpf(value) for value in linear]
        for unit, sign in enumerate([1, -1]):
            assert values[0, unit] == pytest.approx(float(reference(rt, sign, *point)), abs=1e-7)
            for index in range(len(point)):
                up, down = list(point), list(point)
                up[index] += 1e-30
                down[index] -= 1e-30
                slope = (reference(rt, sign, *up) - reference(rt, sign, *down)) / 2e-30
                assert gradients[0, unit, index] == pytest.approx(float(slope), rel=1e-6, abs=1e-6)


def test_a_steep_unit_leaves_its_neighbours_alone():
    times, linear = zip(*CASES.values(), strict=True)
    target = rows_apart(IatRace(WINDOW), pd.DataFrame({"rt": times, "response": "a"}))
    values, gradients = stan_likelihood(target, linear)
    with mp.workdps(400):
        expected = [float(reference(rt, 1, *map(mp.mpf, at))) for rt, at in CASES.values()]
    np.testing.assert_allclose(values[0], expected, atol=1e-7)
    assert np.isfinite(gradients).all()


def test_without_responses_both_accumulators_share_a_drift():
    rt, linear = CASES["typical"]
    values, _ = stan_likelihood(rows_apart(IatRace(WINDOW, ()), pd.DataFrame({"rt": [rt]})), linear)
    assert values[0, 0] == pytest.approx(float(reference(rt, 0, *linear)))


@pytest.mark.parametrize(
    ("threshold", "drift"), [(0.05, 25.0), (0.3, 30.0), (1.0, 40.0), (0.01, 60)]
)
def test_a_race_that_ends_long_before_the_window_is_still_simulated(threshold, drift):
    values = {"threshold": threshold, "drift": drift, "nondecision": 0, "asymmetry": 0, "lapse": 0}
    values = {name: np.full(2000, float(value)) for name, value in values.items()}
    rng = np.random.default_rng(1)
    times = IatRace().simulate(values, pd.DataFrame(index=range(2000)), rng)["rt"]
    # So far out, each accumulator's hazard is nearly half its drift's square.
    assert times.min() >= 0.2
    assert (times - 0.2).mean() == pytest.approx(1 / drift**2, rel=0.15)
