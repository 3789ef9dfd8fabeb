"""The differences that a design invites, each as weights over cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.hierarchy import Design, Regression
from hsdt.design.predictors import Level, Predictor, reference_cells
from hsdt.models.family import Family

MOST_LEVELS_PAIRED = 5  # with more, only neighbouring levels are compared


@dataclass(frozen=True)
class Step:
    """From one value of a predictor to another."""

    predictor: str
    high: Level
    low: Level

    def __str__(self) -> str:
        if isinstance(self.high, str):
            return f"{self.predictor} {self.high} - {self.low}"
        return f"{self.predictor} +1 SD"


@dataclass(frozen=True)
class Contrast:
    name: str
    meaning: str
    regression: Regression
    steps: tuple[Step, ...]
    at: Mapping[str, str]  # factors held at one level; the rest are averaged over
    cells: pd.DataFrame
    weights: Floats


def design_contrasts(family: Family, design: Design) -> list[Contrast]:
    """Main effects and interactions of every tested parameter, the family's scores first."""
    contrasts = [
        contrast
        for regression in design.regressions
        if regression.parameter.tested
        for signed_contrast in _contrasts_of(family, regression)
        for contrast in _split_rate_from_bias(family, signed_contrast)
    ]
    return sorted(contrasts, key=lambda contrast: contrast.name not in family.score_names.values())


def _contrasts_of(family: Family, regression: Regression) -> Iterator[Contrast]:
    focus = Step(*family.focus) if family.focus else None
    for term in regression.terms[1:]:
        predictors = [regression.predictors[name] for name in term]
        for steps in product(*(_steps(p, focus, alone=len(term) == 1) for p in predictors)):
            yield _contrast(family, regression, steps, {})
        # A named score is also wanted within each level of a factor that it may depend on.
        if focus and len(term) == 2 and focus.predictor in term:
            other = next(p for p in predictors if p.name != focus.predictor)
            for level in other.levels:
                yield _contrast(family, regression, (focus,), {other.name: level})


def _split_rate_from_bias(family: Family, contrast: Contrast) -> list[Contrast]:
    """Averaged over the stimuli, a signed parameter's contrast is a bias; add that of its rate."""
    name = contrast.regression.parameter.name
    if (direction := family.get_direction(name)) is None:
        return [contrast]
    factor, positive, negative = direction
    predictor = contrast.regression.predictors.get(factor)
    is_averaged = all(step.predictor != factor for step in contrast.steps)
    if predictor is None or set(predictor.levels) != {positive, negative} or not is_averaged:
        return [contrast]
    steps = ", ".join(map(str, contrast.steps))
    rate = replace(
        contrast,
        name=f"{name} rate: {steps}",
        meaning=f"{name} towards the correct response: {steps}",
        weights=contrast.weights * np.where(contrast.cells[factor] == positive, 1, -1),
    )
    return [rate, replace(contrast, meaning=f"{name} bias towards response {positive}: {steps}")]


def _steps(predictor: Predictor, focus: Step | None, alone: bool) -> list[Step]:
    if focus and predictor.name == focus.predictor:
        return [focus]
    if not predictor.levels:
        half = predictor.scale / 2
        return [Step(predictor.name, predictor.centre + half, predictor.centre - half)]
    few = len(predictor.levels) <= (MOST_LEVELS_PAIRED if alone else 3)
    pairs = combinations(predictor.levels, 2) if few else pairwise(predictor.levels)
    return [Step(predictor.name, high, low) for low, high in pairs]


def _contrast(
    family: Family, regression: Regression, steps: tuple[Step, ...], at: Mapping[str, str]
) -> Contrast:
    chosen: dict[str, list[Level]] = {step.predictor: [step.high, step.low] for step in steps}
    cells = reference_cells(
        regression.predictors, chosen | {name: [level] for name, level in at.items()}
    )
    signs = np.prod([np.where(cells[step.predictor] == step.high, 1, -1) for step in steps], axis=0)
    parameter = regression.parameter.name
    where = "".join(f" at {name} {level}" for name, level in at.items())
    meaning = (
        f"{family.score_sources.get(parameter, parameter)}: {', '.join(map(str, steps))}{where}"
    )
    name, focus = meaning, family.focus and Step(*family.focus)
    if focus in steps and parameter in family.score_names:
        others = ", ".join(str(step) for step in steps if step != focus)
        score = family.score_names[parameter]
        # A score that bears its parameter's name must not pass for a main effect of that.
        marked = f"{score} score" if score == parameter else score
        name = f"{marked}: {others}" if others else score + where
    weights = signs * 2 ** len(steps) / len(cells)
    return Contrast(name, meaning, regression, steps, at, cells, weights)
