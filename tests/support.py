"""Helpers that several test modules use."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats

from hsdt.backends.base import NutsConfig, prepare_program
from hsdt.design.formula import parse_formula
from hsdt.engine.chains import collect_draws
from hsdt.engine.group_scale import first_coordinates
from hsdt.engine.precondition import Approximation
from hsdt.engine.probe import exact_probe
from hsdt.engine.quadrature import EXACT
from hsdt.engine.target import Bends, Guess, Target

HSDT = [sys.executable, "-m", "hsdt"]


def run(*arguments, **options):
    return subprocess.run([*HSDT, *map(str, arguments)], capture_output=True, text=True, **options)


def rows_apart(family, rows):
    """A target in which each row is a participant of its own."""
    rows = rows.assign(participant=np.arange(len(rows)))
    # A row need not meet every parameter, so parameters here play a part in all of them.
    parameters = [replace(parameter, trees=()) for parameter in family.parameters]
    design = family.design(rows, parameters, {p.name: parse_formula("1") for p in parameters}, 2)
    return Target(design, family.likelihood(design, rows))


def stan_likelihood(target, linear):
    """Stan's exact log-likelihood [point, unit] and gradient, at link-scale values."""
    units = np.arange(len(target.design.units))
    linear = np.asarray(linear, float)
    points = np.broadcast_to(linear, (*(linear.shape[:-2] or (1,)), len(units), linear.shape[-1]))
    return exact_probe(prepare_program(target.likelihood.program, cores=1), target)(points)


def build_random_coordinates(design, guessing):
    """Coordinates with no guess ("no"), a random one ("straight"), or planar flows too ("bent")."""
    rng = np.random.default_rng(2)
    shapes = [(len(g.members), len(g.coefficients)) for g in design.groupings]
    roots = [3 * rng.normal(size=(*shape, shape[1])) for shape in shapes]
    guess = Guess(
        [root @ root.mT for root in roots],
        [rng.normal(size=shape) for shape in shapes],
        [rng.normal(size=(*shape, len(design.fixed))) for shape in shapes],
    )
    if guessing == "bent":
        axis, push = rng.uniform(-1, 1, (2, shapes[0][0], 3, shapes[0][1]))
        coupling = rng.normal(size=(*axis.shape[:2], len(design.fixed)))
        guess = replace(guess, bends=Bends(4 * axis, push / 25, axis[..., 0], coupling))
    coordinates = first_coordinates(Approximation(design))
    return replace(coordinates, guess=None if guessing == "no" else guess)


def density_gaps(target, coordinates, expected):
    """Stan's log density minus `expected(draws)`, at a few random points."""
    program, rng = prepare_program(target.likelihood.program, cores=1), np.random.default_rng(3)
    levels = np.full(len(target.design.units), EXACT)
    model = program.load_model(target.sampling_data(levels, coordinates))
    gaps = []
    for seed in range(1, 4):
        inits = {
            "group_raw": rng.normal(size=(1, len(coordinates.centre))),
            "effects_raw": rng.normal(size=(1, target.n_effects)),
        }
        chains = model.sample_chains(inits, NutsConfig(1, step_size=1e-9, max_depth=1), seed)
        draws = collect_draws(chains, keep_raw_effects=True)
        gaps.append(draws.statistic("lp").item() - expected(draws))
    return gaps


def assert_same_means(one, other, errors=4):
    """Two sets of draws with [chain, draw] first agree within Monte Carlo error."""
    one, other = (np.moveaxis(np.asarray(d), (0, 1), (-2, -1)) for d in (one, other))
    error = np.hypot(array_stats.mcse(one), array_stats.mcse(other))
    gap = np.abs(one.mean(axis=(-2, -1)) - other.mean(axis=(-2, -1)))
    assert (gap <= errors * error).all(), gap / error


RATINGS = {
    "columns": {"participant": "id"},
    "wide": "{signal}_{response}",
    "scale": ["3new", "2new", "1new", "1old", "2old", "3old"],
}
DUBE = {
    "columns": {"signal": "item_type", "topic": "experiment"},
    "wide": "n_{response}",
    "noise": ["lure"],
}
DUBE_FORMULAS = {
    "uvsd": ["mean ~ item_type", "criterion ~ condition"],
    "2htm": ["detect_signal ~ item_type", "guess ~ condition"],
}
SOURCE_MONITORING = """\
# The two-high-threshold model of source monitoring
E EE D1*d1 + D1*(1-d1)*a + (1-D1)*b*g
E EU D1*(1-d1)*(1-a) + (1-D1)*b*(1-g)
E EN (1-D1)*(1-b)
U UU D2*d2 + D2*(1-d2)*(1-a) + (1-D2)*b*(1-g)
U UE D2*(1-d2)*a + (1-D2)*b*g
U UN (1-D2)*(1-b)
N NN D3 + (1-D3)*(1-b)
N NE (1-D3)*b*g
N NU (1-D3)*b*(1-g)
"""
SOURCE_RESTRICTIONS = ["D1 = D2 = D3", "d1 = d2", "a = g"]
