"""Predictive checks, from the posterior and from the priors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hsdt.design.hierarchy import Design
from hsdt.design.population import prior_population
from hsdt.inference import predictive
from hsdt.inference.choice_checks import choice_checks
from hsdt.inference.statistics import Statistics, group_checks, participant_checks
from hsdt.models.choices import ChoiceFamily
from hsdt.models.family import Family

_PRIOR_PARTICIPANTS = 30  # the priors' own width dwarfs the noise of this many


def posterior_checks(
    family: Family, design: Design, trials: pd.DataFrame, simulated: Iterator[pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    statistics, found = Statistics(family, design, trials), []

    def measured() -> Iterator[pd.DataFrame]:  # so that only one data set is held at a time
        for table in simulated:
            found.append(statistics(table))
            yield table

    if isinstance(family, ChoiceFamily):
        tables = choice_checks(family, design, trials, measured())
    else:
        tables = predictive.checks(design, trials, measured())
    observed = statistics(trials)
    return tables | {
        "checks": group_checks(statistics, observed, found),
        "participant_checks": participant_checks(statistics, observed, np.array(found)),
    }


def prior_checks(
    family: Family, design: Design, trials: pd.DataFrame, seed: int, sets: int
) -> pd.DataFrame:
    rng, people = np.random.default_rng(seed), design.units["participant"].cat
    chosen = np.isin(people.codes, rng.permutation(len(people.categories))[:_PRIOR_PARTICIPANTS])
    rows = np.flatnonzero(chosen[design.unit_of_row])
    units, position = np.unique(design.unit_of_row[rows], return_inverse=True)
    some = trials.iloc[rows]
    statistics, found = Statistics(family, design, some), []
    for _ in range(sets):
        population = prior_population(design, rng)
        effects = [effect[None] for effect in population.members(design, rng)]
        linear = design.linear(population.fixed[None], effects, units)[0, position]
        found.append(statistics(family.simulate(family.natural_values(linear), some, rng)))
    return group_checks(statistics, statistics(some), found)
