"""The racing-diffusion and diffusion likelihoods against mathematics and other tools."""

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import rows_apart, stan_likelihood
from test_iat_likelihood import density as wald_density
from test_iat_likelihood import survival as wald_survival

import hsdt
from hsdt.engine.target import Target
from hsdt.models.choices import Task
from hsdt.models.diffusion import Diffusion
from hsdt.models.first_passage import first_passages, upper_chance
from hsdt.models.race import Race


def linear(family, **values):
    """Anything not given is 0, so there are no lapses."""
    links = [p.link.finite(np.asarray(values.get(p.name, 0.0), float)) for p in family.parameters]
    return np.stack(np.broadcast_arrays(*links), axis=-1)


def log_chances(family, values, **columns):
    rows = pd.DataFrame({"ending": "response", **columns})
    return stan_likelihood(rows_apart(family, rows), linear(family, **values))[0][0]


def wiener(time, threshold, drift, start, drift_sd=0):
    """At the lower boundary, by as many images as it takes (Blurton et al., 2017)."""
    time, a, v, w, sd = map(mp.mpf, (time, threshold, drift, start, drift_sd))
    images = mp.fsum(
        (w + 2 * k) * mp.exp(-((a * (w + 2 * k)) ** 2) / (2 * time)) for k in range(-40, 41)
    )
    widening = 1 + sd**2 * time
    tilt = mp.exp(((a * w * sd) ** 2 - 2 * a * v * w - v**2 * time) / (2 * widening))
    return a / mp.sqrt(2 * mp.pi * time**3 * widening) * tilt * images


@pytest.mark.parametrize(
    "case",
    [
        (0.3, 1.2, 1.5, 0.5, 0),
        (0.004, 1.2, -1, 0.6, 1),
        (0.2499, 1, 0.5, 0.9, 0.5),
        (0.2501, 1, 0.5, 0.05, 0.5),
        (8, 0.8, 4, 0.4, 0),
        (5.99, 10, -3, 0.1, 0.2),  # where Stan 2.39's own gradient is wrong
    ],
)
def test_the_wiener_density_and_gradient_match_high_precision(case):
    time, threshold, drift, start, sd = case
    family = Diffusion(Task(("0", "1")))
    at = {"threshold": threshold, "drift": drift, "start": start, "drift_sd": sd}
    point = linear(family, nondecision=0.3, **at)
    point[-1] = -650
    target = rows_apart(
        family, pd.DataFrame({"rt": [time + 0.3], "response": "0", "ending": "response"})
    )
    values, gradients = stan_likelihood(target, point)
    with mp.workdps(120):
        assert values[0, 0] == pytest.approx(float(mp.log(wiener(*case))), abs=1e-5)
        slope = mp.diff(lambda w: mp.log(wiener(time, threshold, drift, w, sd)), start)
    assert gradients[0, 0, 3] / (start * (1 - start)) == pytest.approx(float(slope), rel=1e-4)


@pytest.mark.parametrize(
    "at", [(1.3, 2.5, 0.6, 1), (2.5, 0.3, 0.3, 0), (3, 5, 0.5, 0.5), (8, 9, 0.5, 0.8)]
)
def test_timeouts_and_bins_are_integrals_of_the_density(at):
    family = Diffusion(Task(("0", "1")))
    values = dict(
        zip(["threshold", "drift", "start", "drift_sd"], at, strict=True), nondecision=0.3
    )
    times = 0.3 + np.geomspace(1e-3, 60, 4001)
    both = {"rt": np.tile(times, 2), "response": np.repeat(["0", "1"], len(times))}
    densities = np.exp(log_chances(family, values, **both)).reshape(2, -1)
    so_far = integrate.cumulative_simpson(densities, x=times, initial=0)
    assert so_far[1, -1] == pytest.approx(
        family.upper_rate(family.natural_values(linear(family, **values))), abs=2e-3
    )
    early, late = np.searchsorted(so_far.sum(axis=0), [0.3, 0.97])
    ours = log_chances(
        family,
        values,
        rt=times[[late, late, early]],
        after=[0, times[early], 0],
        response=[None, "1", "1"],
        ending=["timeout", "bin", "bin"],
    )
    expected = [
        (so_far[:, -1] - so_far[:, late]).sum(),
        so_far[1, late] - so_far[1, early],
        so_far[1, early],
    ]
    np.testing.assert_allclose(np.exp(ours), expected, rtol=2e-3)


def test_a_race_of_three_matches_high_precision():
    family = Race(Task(("a", "b", "c"), (0.35, 2.0)), freed=["threshold_bias"])
    values = {"threshold": 1.2, "drift": 2.5, "drift_error": -0.4, "nondecision": 0.3}
    ours = log_chances(
        family,
        values | {"threshold_bias_b": 0.3, "threshold_bias_c": -0.3},
        rt=0.9,
        stimulus="b",
        response=["b", "c", None, "a"],
        ending=["response", "response", "timeout", "correction"],
    )
    racers = [(-0.4, 1.2), (2.5, 1.2 * np.exp(0.3)), (-0.4, 1.2 * np.exp(-0.3))]

    def running(time, but=None):
        return mp.fprod(wald_survival(time, *racer) for k, racer in enumerate(racers) if k != but)

    def wins(k, time):
        return wald_density(time, *racers[k]) * running(time, k)

    wrong = mp.quad(lambda time: wins(0, time) + wins(2, time), [0.05, 0.6])
    expected = [wins(1, 0.6), wins(2, 0.6), running(0.6), wrong]
    inside = running(0.05) - running(1.7)
    np.testing.assert_allclose(ours, [float(mp.log(p / inside)) for p in expected], atol=1e-4)


def test_the_race_matches_emc2(shared):
    theirs = pd.read_csv(shared / "forstmann2008_rt/emc2_rdm_loglik.csv")
    theirs = theirs.query("in_bounds == 1 and A == 0 and 2 * B * v / s ** 2 < 1500")
    times = pd.read_csv(shared / "forstmann2008_rt/emc2_rdm_loglik_rts.csv")
    family = Race(Task(("a", "b")))
    rows = times.assign(response="a", stimulus="a", ending="response")
    drift, threshold = theirs["v"] / theirs["s"], theirs["B"] / theirs["s"]
    points = linear(
        family, threshold=threshold, drift=drift, drift_error=drift, nondecision=theirs["t0"]
    )
    ours, _ = stan_likelihood(rows_apart(family, rows), points[:, None])
    assert len(theirs) == 379
    floored = np.maximum(ours, np.log(1e-10)) @ times["n"].to_numpy()
    np.testing.assert_allclose(floored, theirs["emc2_loglik"], rtol=2e-6)


def test_the_diffusion_matches_rtdists(shared):
    trials = pd.read_csv(shared / "ratcliff_rouder1998_rt/rr98.csv.gz").query("not outlier")
    fits = pd.read_csv(shared / "ratcliff_rouder1998_rt/rtdists_diffusion_fits.csv")
    analysis = hsdt.prepare(
        "ddm",
        trials.drop(columns="correct"),
        columns={"participant": "id"},
        scale=["dark", "light"],
        formulas=["drift ~ instruction * strength_bin", "start_range ~ 1"],
    )
    family, design = analysis.specification.family, analysis.design
    units = design.units.astype({"participant": int, "instruction": str})
    at = units.merge(
        fits, "left", left_on=["participant", "instruction"], right_on=["id", "instruction"]
    )
    drift = [row[f"v_{row['strength_bin']}"] for _, row in at.iterrows()]
    names = {
        "threshold": "a",
        "nondecision": "t0",
        "start": "z",
        "drift_sd": "sv",
        "start_range": "sz",
    }
    point = linear(family, drift=drift, **{ours: at[theirs] for ours, theirs in names.items()})
    target = Target(design, family.likelihood(design, analysis.dataset.trials))
    at["ours"] = -stan_likelihood(target, point)[0][0]
    by_fit = at.groupby(["id", "instruction"]).agg({"ours": "sum", "objective": "first"})
    np.testing.assert_allclose(by_fit["ours"], by_fit["objective"], atol=1)


@given(st.floats(0.5, 3), st.floats(0.05, 0.95), st.floats(-6, 6).filter(lambda v: abs(v) > 0.05))
def test_first_passages_have_the_known_chance_and_mean(width, start, drift):
    ones = np.ones(20_000)
    times, upper = first_passages(
        width * ones, start * ones, drift * ones, np.random.default_rng(1)
    )
    chance = np.expm1(-2 * drift * width * start) / np.expm1(-2 * drift * width)
    assert upper_chance(np.array(width), np.array(start), np.array(drift)) == pytest.approx(
        chance, abs=1e-12
    )
    assert stats.binomtest(upper.sum(), len(ones), min(chance, 1)).pvalue > 1e-5
    assert abs(times.mean() - width * (chance - start) / drift) < 4.5 * stats.sem(times)


@pytest.mark.parametrize(
    ("experiment", "a", "z", "v", "eta", "ter"),
    [
        (1, 0.133, [0.095, 0.097, 0.081, 0.069, 0.056], [0.152, 0.027, -0.164], 0.095, 0.497),
        (2, 0.123, [0.092, 0.086, 0.078, 0.059, 0.051], [0.136, 0.002, -0.169], 0.099, 0.575),
    ],
)
def test_dubes_table_3_predicts_the_response_rates(shared, experiment, a, z, v, eta, ter):
    values = {
        "condition": np.tile(range(1, 6), 3),
        "item_type": np.repeat(["strong", "weak", "lure"], 5),
        "threshold": a,
        "start": np.tile(z, 3) / a,
        "drift": np.repeat(v, 5),
        "drift_sd": np.repeat([eta, eta, 0.08], 5),
        "nondecision": ter,
        "start_range": 0.02,
        "nondecision_range": 0.2,
    }
    old = hsdt.predict("ddm", values, scaling=0.1).query("response == 'upper'")
    counts = pd.read_csv(shared / "dube2012_binary_strength/counts.csv")
    sums = counts[counts["experiment"] == experiment].groupby(["condition", "item_type"]).sum()
    chance, size = (
        old.set_index(["condition", "item_type"])["probability"],
        sums["n_old"] + sums["n_new"],
    )
    misses = (chance - sums["n_old"] / size).abs()
    assert misses.max() < 0.06 and misses.mean() < 0.02


def test_predicted_quantiles_are_those_of_simulated_trials():
    values = {"threshold": 1.5, "drift": 1, "nondecision": 0.3, "start": 0.4, "drift_sd": 1}
    values |= {"start_range": 0.3, "nondecision_range": 0.2}
    predicted = hsdt.predict("ddm", values)
    trials = hsdt.simulate("ddm", values | {"lapse": 0}, participants=1, trials=200_000, spread=0)
    simulated = trials.groupby("response")["rt"].quantile([0.1, 0.5, 0.9]).unstack()
    np.testing.assert_allclose(predicted[["q10", "q50", "q90"]], simulated, rtol=0.01)
    assert predicted["probability"][1] == pytest.approx(trials["response"].mean(), abs=0.004)


@pytest.mark.parametrize("model", [Diffusion, Race])
def test_with_lapses_a_bin_is_the_integral_of_the_density(model):
    family = model(Task(("a", "b")))
    values = {"threshold": 1.2, "drift": 2, "drift_error": 0.5, "nondecision": 0.2, "lapse": 0.3}
    values |= {"start": 0.4, "drift_sd": 0.8}
    edges = np.array([0, 0.3, 1, 5, 20])  # the guesses end at 0.3 s, and the tail starts at 5 s
    nodes, weights = special.roots_sh_legendre(60)
    times = edges[:-1, None] + np.diff(edges)[:, None] * nodes

    def compute_probabilities(**columns):
        return np.exp(log_chances(family, values, stimulus="b", **columns))

    bins = {}
    for response in "ab":
        density = compute_probabilities(rt=times.ravel(), response=response).reshape(times.shape)
        bins[response] = compute_probabilities(
            rt=edges[1:], after=edges[:-1], response=response, ending="bin"
        )
        np.testing.assert_allclose(bins[response], density @ weights * np.diff(edges), rtol=1e-3)
    timeout = compute_probabilities(rt=[20.0], response="a", ending="timeout")
    assert bins["a"].sum() + bins["b"].sum() + timeout == pytest.approx(1, abs=1e-4)
    if model is Race:
        corrected = compute_probabilities(rt=[1.0], response="a", ending="correction")
        assert corrected == pytest.approx(bins["a"][:2].sum(), rel=1e-3)
