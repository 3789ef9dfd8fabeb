"""Data sets simulated from a known population, on an analysis's own design."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.population import Population
from hsdt.engine.chains import Draws
from hsdt.errors import InputError, choices
from hsdt.inference.quantities import Quantities
from hsdt.study.analysis import Analysis


def known(analysis: Analysis, population: Population, effects: list[Floats]) -> Quantities:
    """The true values, as a posterior of one draw."""
    parts = (population.fixed, population.spread, population.correlation)
    flat = np.concatenate([np.zeros(0), *(effect.T.ravel() for effect in effects)])
    single = Population(*(part[None, None] for part in parts))
    return analysis.quantities_of(Draws.of(single, flat[None, None]))


def with_effects(
    analysis: Analysis, population: Population, sizes: Mapping[str, float]
) -> Population:
    """The nearest population in which the named contrasts have these standardised sizes."""
    design, contrasts = analysis.design, {c.name: c for c in analysis.contrasts}
    now = known(analysis, population, []).contrast_draws  # which need no participants
    loadings, gaps = [0 * population.fixed], [0.0]
    for name, size in sizes.items():
        if name not in contrasts:
            remedy = choices(name, contrasts) if contrasts else "The formulas compare nothing."
            raise InputError(f"An effect is given for {name!r}, which is no contrast. {remedy}")
        contrast = contrasts[name]
        # A parameter that is common to all has no SD, so its prior's stands in.
        unit = np.nan_to_num(
            now[name].standardiser.item(), nan=contrast.regression.parameter.prior.spread / 2
        )
        loadings.append(contrast.weights @ design.fixed_matrix(contrast.regression, contrast.cells))
        gaps.append(size * unit - now[name].linear.item())
    change = np.linalg.lstsq(np.array(loadings), np.array(gaps))[0]
    return replace(population, fixed=population.fixed + change)


def simulated(
    analysis: Analysis, population: Population, rng: np.random.Generator
) -> tuple[pd.DataFrame, Quantities]:
    """New people's trials, and the truth about them."""
    design, family = analysis.design, analysis.specification.family
    effects = population.members(design, rng)
    linear = design.linear(population.fixed[None], [effect[None] for effect in effects])
    values = family.natural_values(linear[0, design.unit_of_row])
    return family.simulate(values, analysis.dataset.trials, rng), known(
        analysis, population, effects
    )
