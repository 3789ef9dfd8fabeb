"""What must hold for every family. Each case lists every outcome, with the width it stands for."""

import re
import subprocess
from functools import partial

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SOURCE_MONITORING, rows_apart, stan_likelihood

from hsdt.backends.cmdstan.toolchain import ensure_toolchain
from hsdt.backends.sources import expand_includes, list_stan_files
from hsdt.models.choices import Task
from hsdt.models.detection import SignalDetection
from hsdt.models.diffusion import Diffusion
from hsdt.models.eqn import parse_eqn
from hsdt.models.iat import IatRace
from hsdt.models.quad import quad_model
from hsdt.models.race import Race
from hsdt.models.threshold import HighThreshold
from hsdt.models.tree import ProcessingTree


def iat_case():
    width = 0.002
    times = np.arange(0.2 + width / 2, 5, width)
    outcomes = pd.DataFrame(
        {"rt": np.tile(times, 2), "response": np.repeat(["a", "b"], len(times))}
    )

    def bin_of(table):
        return table["response"].astype(str) + pd.cut(
            table["rt"], [0, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5]
        ).astype(str)

    return IatRace(), outcomes, width, bin_of


def choice_case(family):
    width, (fastest, slowest) = 0.002, family.task.window
    times, responses = np.arange(fastest + width / 2, slowest, width), family.task.responses
    outcomes = pd.DataFrame(
        {"rt": np.tile(times, len(responses)), "response": np.repeat(responses, len(times))}
    )
    return family, outcomes.assign(ending="response", stimulus="b"), width, iat_case()[-1]


def count_case(family):
    pairs = [(tree, category) for tree, names in family.categories.items() for category in names]
    outcomes = pd.DataFrame(pairs, columns=["tree", "category"]).assign(count=1)
    outcomes = outcomes.astype(
        {c: pd.CategoricalDtype(outcomes[c].unique()) for c in ("tree", "category")}
    )
    return family, outcomes, 1 / len(family.categories), None


COUNT_FAMILIES = {
    "evsd": SignalDetection("evsd", "01"),
    "uvsd": SignalDetection("uvsd", "123456"),
    "logistic uvsd": SignalDetection("uvsd", "12345", logistic=True),
    "dpsd": SignalDetection("dpsd", "123456"),
    "msd": SignalDetection("msd", "123456"),
    "1htm": HighThreshold("1htm", "1234"),
    "2htm": HighThreshold("2htm", "1234567"),
    "pd": HighThreshold("pd", "01"),
    "quad": quad_model(),
    "eqn": ProcessingTree(
        "eqn", "", parse_eqn(SOURCE_MONITORING), ["D1 = D2", "D3 = 0", "a = 0.4"]
    ),
}
TWO, THREE = Task(("a", "b"), (0.2, 3.0)), Task(("a", "b", "c"), (0.2, 3.0))
CHOICE_FAMILIES = {
    "rdm": Race(TWO, freed=["threshold_bias"]),
    "rdm of three by response": Race(THREE, by_match=False),
    "ddm": Diffusion(TWO),
    "full ddm": Diffusion(TWO, 0.1, freed=["start_range", "nondecision_range"]),
}
CASES = {
    "iat": iat_case,
    **{name: partial(choice_case, family) for name, family in CHOICE_FAMILIES.items()},
    **{name: partial(count_case, family) for name, family in COUNT_FAMILIES.items()},
}


def random_points(family, count):
    rng = np.random.default_rng(5)
    priors = [parameter.prior for parameter in family.parameters]
    points = rng.normal(
        [p.mean for p in priors], [0.7 * p.sd for p in priors], (count, len(priors))
    )
    for index, parameter in enumerate(family.parameters):
        if parameter.fixed == 0 and "rt" in family.outcomes:  # its program leaves it out
            points[:, index] = parameter.link.finite(np.array(0.0))
    return points


@pytest.mark.parametrize("name", CASES)
def test_probabilities_sum_to_one(name):
    family, outcomes, width, _ = CASES[name]()
    values, _ = stan_likelihood(rows_apart(family, outcomes), random_points(family, 8)[:, None])
    np.testing.assert_allclose(np.exp(values).sum(axis=1) * width, 1, atol=2e-4)


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_finite_differences(name):
    family, outcomes, _, _ = CASES[name]()
    target = rows_apart(family, outcomes.iloc[:: 1 + len(outcomes) // 40])
    for point in random_points(family, 3):
        steps = 1e-5 * np.eye(len(point))
        values, gradients = stan_likelihood(
            target, np.vstack([point, point + steps, point - steps])[:, None]
        )
        slopes = (values[1 : 1 + len(point)] - values[1 + len(point) :]) / 2e-5
        np.testing.assert_allclose(gradients[0], slopes.T, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", COUNT_FAMILIES)
def test_python_and_its_simulated_counts_follow_stan(name):
    family, outcomes, _, _ = CASES[name]()
    points, rng, size = random_points(family, 4), np.random.default_rng(6), 1_000_000
    log_likelihoods, _ = stan_likelihood(rows_apart(family, outcomes), points[:, None])
    for point, log_likelihood in zip(points, log_likelihoods, strict=True):
        values = family.natural_values(np.tile(point, (len(outcomes), 1)))
        np.testing.assert_allclose(
            family.probabilities(values, outcomes), np.exp(log_likelihood), rtol=1e-8
        )
        counts = outcomes.assign(count=size * ~outcomes.duplicated("tree"))
        expected = size * np.exp(log_likelihood)
        assert (
            abs(family.simulate(values, counts, rng)["count"] - expected) < 5 * expected**0.5 + 2
        ).all()


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize(("low", "high"), [(9, 10), (-10, -9), (30, 30.001), (-0.5, 0.5)])
def test_a_rating_far_in_a_tail_is_right(low, high, logistic):
    family, outcomes, _, _ = count_case(SignalDetection("evsd", "123", logistic))
    linear = np.array([0, 0, high, np.log(high - low)])
    values, gradients = stan_likelihood(rows_apart(family, outcomes), linear)
    python = family.probabilities(family.natural_values(np.tile(linear, (6, 1))), outcomes)
    with mp.workdps(300):
        cdf = mp.sigmoid if logistic else mp.ncdf
        expected = [float(mp.log(p)) for p in (cdf(low), cdf(high) - cdf(low), 1 - cdf(high))]
    np.testing.assert_allclose(values[0, :3], expected, atol=1e-7)
    np.testing.assert_allclose(np.log(python[:3]), expected, atol=1e-7)
    assert np.isfinite(gradients).all()


@pytest.mark.parametrize("name", ["iat", *CHOICE_FAMILIES])
def test_simulated_times_follow_the_likelihood(name):
    family, outcomes, _, bin_of = CASES[name]()
    points, rng, size = random_points(family, 4), np.random.default_rng(6), 40_000
    log_likelihoods, _ = stan_likelihood(rows_apart(family, outcomes), points[:, None])
    for point, log_likelihood in zip(points, log_likelihoods, strict=True):
        expected = pd.Series(np.exp(log_likelihood)).groupby(bin_of(outcomes)).sum()
        values = family.natural_values(np.tile(point, (size, 1)))
        simulated = family.simulate(values, outcomes.iloc[np.zeros(size, int)], rng)
        observed = bin_of(simulated).value_counts().reindex(expected.index, fill_value=0)
        assert stats.chisquare(observed, size * expected / expected.sum()).pvalue > 1e-4


@pytest.mark.parametrize("program", list_stan_files(), ids=lambda path: path.stem)
def test_long_vectors_stay_struct_of_arrays(program, tmp_path):
    (tmp_path / program.name).write_text(expand_includes(program))
    stanc = ensure_toolchain().cmdstan / "bin/stanc"
    command = [stanc, "--O1", "--debug-mem-patterns", program.name]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "linear: SoA" in printed.stdout
    assert set(re.findall(r"(\w+): AoS$", printed.stdout, re.MULTILINE)) <= {"root", "Q"}
