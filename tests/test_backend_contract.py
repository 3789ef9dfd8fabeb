"""What every back end must do, on a posterior whose first values are independent normals."""

import os
import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from arviz_stats.base import array_stats
from support import HSDT, assert_same_means, build_random_coordinates

import hsdt
from hsdt.backends.base import NutsConfig, prepare_program
from hsdt.engine.chains import collect_draws

BACKENDS = ["stanli", "cmdstan"]
CONFIG = NutsConfig(draw_count=30, step_size=0.3, max_depth=6)
GROUP_SD = 0.5  # of the raw population coefficients

pytestmark = pytest.mark.parametrize("backend", BACKENDS)


@pytest.fixture(scope="module")
def counts():
    cells = pd.MultiIndex.from_product(
        [range(8), [0, 1], [0, 1]], names=["participant", "signal", "response"]
    ).to_frame(index=False)
    rate = np.where(cells["signal"] == cells["response"], 30, 10)
    return cells.assign(count=np.random.default_rng(1).poisson(rate))


@pytest.fixture(scope="module")
def load_prior(counts):
    """Without counts, raw coefficients are Normal(0, GROUP_SD) and raw effects Normal(0, 1)."""
    target = hsdt.prepare("evsd", counts).plain_target()
    fixed = target.design.fixed
    coordinates = build_random_coordinates(target.design, "no")
    coordinates.centre[: len(fixed)] = [c.prior_mean for c in fixed]
    scales = np.ones(len(coordinates.centre))
    scales[: len(fixed)] = [c.prior_scale / GROUP_SD for c in fixed]
    data = target.sampling_data(None, replace(coordinates, root=np.diag(scales)))
    data["row_count"] = 0 * data["row_count"]

    def load(backend, cores=2):
        return prepare_program(target.likelihood.program, backend, cores).load_model(data)

    return load


@pytest.fixture
def inits():
    rng = np.random.default_rng(2)
    return {"group_raw": rng.normal(size=(2, 5)), "effects_raw": rng.normal(size=(2, 16))}


def sample_draws(model, inits, config=CONFIG, seed=1):
    return collect_draws(model.sample_chains(inits, config, seed), keep_raw_effects=True)


def test_density_and_gradient_are_the_normal_ones(backend, load_prior, inits):
    points = np.hstack(list(inits.values()))
    points[1, 2:5] = points[0, 2:5]  # the same SDs and correlation
    values, gradients = load_prior(backend).evaluate_log_density(points)
    normal, precision = np.r_[:2, 5:21], np.r_[[GROUP_SD**-2] * 2, [1] * 16]
    expected = -0.5 * points[:, normal] ** 2 @ precision
    np.testing.assert_allclose(np.diff(values), np.diff(expected), rtol=1e-12)
    np.testing.assert_allclose(gradients[:, normal], -points[:, normal] * precision, rtol=1e-12)


def test_each_chain_starts_at_its_initial_values(backend, load_prior, inits):
    draws = sample_draws(load_prior(backend), inits, NutsConfig(1, step_size=1e-10, max_depth=1))
    np.testing.assert_allclose(draws.group_raw[:, 0], inits["group_raw"], rtol=1e-5)
    np.testing.assert_allclose(draws.effects_raw[:, 0], inits["effects_raw"], rtol=1e-5)


def test_step_size_and_tree_depth_are_kept(backend, load_prior, inits):
    draws = sample_draws(load_prior(backend), inits, replace(CONFIG, step_size=0.01, max_depth=3))
    assert draws.statistics.shape[:2] == (2, CONFIG.draw_count)
    assert set(draws.statistic("step_size").flat) == {0.01}
    assert set(draws.statistic("tree_depth").flat) == {3}
    assert set(draws.statistic("n_steps").flat) == {7}


@pytest.mark.parametrize("variance", [None, 9.0])
def test_the_metric_sets_the_length_of_a_step(backend, variance, load_prior, inits):
    """One short leapfrog step moves each value by Normal(0, step size * sqrt(inverse metric))."""
    config = NutsConfig(200, step_size=0.003, max_depth=1)
    if variance:
        config = replace(config, metric="diag_e", inverse_metric=np.full(21, variance))
    moves = np.diff(sample_draws(load_prior(backend), inits, config).effects_raw, axis=1)
    ratio = moves.var() / (config.step_size**2 * (variance or 1))
    assert ratio == pytest.approx(1, abs=4 * np.sqrt(2 / moves.size))


def test_the_seed_alone_decides_the_draws(backend, load_prior, inits):
    inits = {name: values[[0, 0]] for name, values in inits.items()}
    first, same_seed, other_seed = (
        sample_draws(load_prior(backend, cores), inits, seed=seed).effects_raw
        for cores, seed in [(2, 1), (1, 1), (2, 2)]
    )
    np.testing.assert_array_equal(first, same_seed)
    assert not np.allclose(first, other_seed)
    assert not np.allclose(first[0], first[1])


def test_a_warm_up_adapts_and_the_draws_are_normal(backend, load_prior, inits):
    config = replace(CONFIG, warmup_count=500, draw_count=1000, metric="diag_e")
    draws = sample_draws(load_prior(backend), inits, config)
    assert (draws.statistic("step_size") != CONFIG.step_size).all()
    variances = draws.inverse_metric.mean(axis=(0, 1))
    assert variances[:2].max() < 2 * GROUP_SD**2 < variances[5:].min()
    values = np.moveaxis(np.dstack([draws.group_raw[..., :2] / GROUP_SD, draws.effects_raw]), 2, 0)
    for moment, expected in [(values, 0), (values**2, 1)]:
        assert (np.abs(moment.mean(axis=(1, 2)) - expected) < 4 * array_stats.mcse(moment)).all()


def test_progress_counts_every_iteration_and_prints_nothing(backend, load_prior, inits, capfd):
    model, increments = load_prior(backend), []
    capfd.readouterr()
    model.sample_chains(inits, replace(CONFIG, warmup_count=25), 1, increments.append)
    assert sum(increments) == 2 * (25 + CONFIG.draw_count)
    assert capfd.readouterr() == ("", "")


def test_a_start_with_no_density_is_a_toolchain_error(backend, load_prior, inits):
    inits["effects_raw"][:] = 1e200
    with pytest.raises(hsdt.ToolchainError, match="Stan stopped while sampling"):
        sample_draws(load_prior(backend), inits)


def test_a_fit_records_its_back_end_and_matches_the_default(backend, counts):
    fit = hsdt.fit("evsd", counts, seed=2, sampling={"backend": backend}, progress=False)
    assert fit.converged
    assert fit.provenance["backend"] == fit.specification["sampling"]["backend"] == backend
    assert f"{backend} {fit.provenance[backend]}, seed 2" in fit.report().casefold()
    default_fit = hsdt.fit("evsd", counts, progress=False)
    assert_same_means(fit.tree["posterior"]["mean"], default_fit.tree["posterior"]["mean"])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing_behind(backend, signal_number, tmp_path):
    hsdt.simulate("uvsd", {}, participants=200, ratings=6).to_csv(
        tmp_path / "trials.csv", index=False
    )
    (tmp_path / "scratch").mkdir()
    command = [*HSDT, "fit", "uvsd", "trials.csv", "--out", "out", "--plain", "--backend", backend]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    process = psutil.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    )
    assert "Warming up\n" in iter(process.stderr.readline, "")
    time.sleep(0.5)  # the plain warm-up lasts far longer
    children = process.children(recursive=True)
    process.send_signal(signal_number)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (1, "hsdt: Interrupted.\n")
    assert not any(child.is_running() for child in children)
    assert not (tmp_path / "out").exists()
    assert not list((tmp_path / "scratch").iterdir())
