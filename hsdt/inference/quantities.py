"""Draws of what users read: parameters by cell, contrasts and participants' scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.hierarchy import Design, Grouping, Regression, varies_within
from hsdt.design.predictors import reference_cells
from hsdt.engine.chains import Draws
from hsdt.engine.gate import Watched
from hsdt.engine.target import Target
from hsdt.inference.comparisons import Contrast
from hsdt.inference.equivalence import (
    Equivalence,
    RopeTest,
    rope_test,
)
from hsdt.inference.intervals import summarise, summarise_ratio
from hsdt.models.family import Family
from hsdt.models.reported import Reported, reported_values


@dataclass(frozen=True)
class ContrastDraws:
    natural: Floats  # for the median participant
    linear: Floats
    standardiser: Floats  # NaN where the parameter does not vary over participants
    prior_sd: float  # of `linear`

    @property
    def standardized(self) -> Floats:
        return self.linear / self.standardiser

    def test(self, half_width: float, log_weights: Floats | float = 0.0) -> RopeTest:
        return rope_test(self.linear, self.standardiser, self.prior_sd, half_width, log_weights)


class Quantities:
    """Every array starts with [chain, draw]."""

    typical = "median of participants"  # whose value a group's value is

    def __init__(
        self, family: Family, target: Target, contrasts: list[Contrast], draws: Draws
    ) -> None:
        self.design: Design = target.design
        self.family, self.target, self.contrasts, self.draws = family, target, contrasts, draws
        groupings = self.design.groupings
        self._participants = next((g for g in groupings if g.name == "participant"), None)
        everyone = list(self.design.units["participant"].cat.categories)
        self.participants = self._participants.members if self._participants else everyone

    @cached_property
    def effects(self) -> dict[str, Floats]:
        names = [grouping.name for grouping in self.design.groupings]
        return dict(zip(names, self.target.split_effects(self.draws.effects), strict=True))

    @cached_property
    def hierarchy(self) -> dict[str, dict[str, Floats]]:
        """The link-scale coefficients, SDs and correlations, by kind and label."""
        draws, groupings = self.draws, self.design.groupings
        kinds = {"coefficient": _by_label([c.label for c in self.design.fixed], draws.fixed)}
        spreads, correlations = draws.spread, draws.correlation
        for grouping in groupings:
            labels = grouping.labels
            pairs = [f"{labels[column]} ~ {labels[row]}" for row, column in grouping.pairs]
            kinds[f"{grouping.name}_sd"] = _by_label(labels, spreads)
            kinds[f"{grouping.name}_correlation"] = _by_label(pairs, correlations)
            spreads, correlations = spreads[..., len(labels) :], correlations[..., len(pairs) :]
        return {kind: values for kind, values in kinds.items() if values}

    def values_at(self, regression: Regression, cells: pd.DataFrame) -> Floats:
        """The median participant's value of a parameter in each cell."""
        linear = self.draws.fixed @ self.design.fixed_matrix(regression, cells).T
        return regression.parameter.link.to_natural(linear)

    @cached_property
    def reported(self) -> list[Reported]:
        return reported_values(self.family, self.design, self.values_at)

    @cached_property
    def contrast_draws(self) -> dict[str, ContrastDraws]:
        return {contrast.name: self._contrast(contrast) for contrast in self.contrasts}

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """[chain, draw, participant] in natural units, for each difference that is their own.

        Each parameter's level, averaged over its cells, follows unless named scores stand for it.
        """
        scores = {}
        for regression in self.design.regressions:
            own_terms = regression.varying["participant"].terms if regression.varying else ()
            own = [
                contrast
                for contrast in self.contrasts
                if contrast.regression is regression
                and tuple(step.predictor for step in contrast.steps) in own_terms
                and all(varies_within(self.design.units, name) for name in contrast.at)
            ]
            for contrast in own:
                scores[contrast.name] = self._score(regression, contrast.cells, contrast.weights)
            if own_terms and not (own and self.family.focus):
                name, cells = regression.parameter.name, reference_cells(regression.predictors)
                name += "_level" * (name in [*self.family.score_names.values(), "participant"])
                weights = np.full(len(cells), 1 / len(cells))
                scores[name] = self._score(regression, cells, weights)
        order = [contrast.name for contrast in self.contrasts] + list(scores)
        return {name: scores[name] for name in sorted(scores, key=order.index)}

    def summarise_standardized(self, name: str) -> dict[str, float]:
        return summarise_ratio(self.contrast_draws[name].standardized, "standardized")

    def tested(self, name: str, half_width: float, rules: Equivalence) -> dict[str, object]:
        """A contrast against a ROPE."""
        draws = self.contrast_draws[name]
        interval = summarise(draws.standardized)
        inside = max(-interval["low"], interval["high"]) <= half_width
        return draws.test(half_width).columns(inside, rules.bayes_factor)

    def watched(self) -> Watched:
        group = {
            f"{kind} {label}": values
            for kind, by_label in self.hierarchy.items()
            for label, values in by_label.items()
        }
        for reported in self.reported:
            group |= _by_label(reported.labels, reported.values)
        for name, contrast in self.contrast_draws.items():
            group[name] = contrast.natural
            if np.isfinite(contrast.standardiser).all():
                group[f"{name} (standardized)"] = contrast.standardized
        return Watched(group, list(self.scores.values()), len(self.participants))

    def _contrast(self, contrast: Contrast) -> ContrastDraws:
        regression, fixed = contrast.regression, self.draws.fixed
        matrix = self.design.fixed_matrix(regression, contrast.cells)
        natural = regression.parameter.link.to_natural(fixed @ matrix.T) @ contrast.weights
        loading = contrast.weights @ matrix
        prior_sd = np.linalg.norm(loading * [c.prior_scale for c in self.design.fixed])
        standardiser = np.full(fixed.shape[:2], np.nan)
        if self._participants and regression.varying["participant"].terms:
            varying = _matrix(regression.columns(contrast.cells, "participant"), self._participants)
            mean_square = varying.T @ varying / len(varying)
            standardiser = np.sqrt((self.participant_covariance * mean_square).sum(axis=(2, 3)))
        return ContrastDraws(natural, fixed @ loading, standardiser, float(prior_sd))

    @cached_property
    def participant_covariance(self) -> Floats:
        # Participants are the first grouping.
        return self.design.covariances(self.draws.spread, self.draws.correlation)[0]

    def _score(self, regression: Regression, cells: pd.DataFrame, weights: Floats) -> Floats:
        assert self._participants is not None
        units = self.design.units[regression.plays_part]
        between = [name for name in regression.predictors if not varies_within(units, name)]
        people = units.drop_duplicates("participant").set_index("participant")[between]
        # Those who never met the parameter have no value of their own; any will do.
        people = people.reindex(self.participants).ffill().bfill()
        effects = self.effects["participant"]
        score = np.zeros(effects.shape[:3], np.float32)
        for cell, weight in zip(cells.to_dict("records") or [{}], weights, strict=True):
            table = people.assign(**{name: cell[name] for name in cell if name not in between})
            own = _matrix(regression.columns(table, "participant"), self._participants)
            linear = self.draws.fixed @ self.design.fixed_matrix(regression, table).T
            for index in np.flatnonzero(own.any(axis=0)):
                linear += effects[..., index] * own[:, index]
            score += weight * regression.parameter.link.to_natural(linear)
        return score


def _matrix(columns: dict[str, Floats], grouping: Grouping) -> Floats:
    zeros = np.zeros_like(next(iter(columns.values())))
    return np.column_stack([columns.get(label, zeros) for label in grouping.labels])


def _by_label(labels: list[str], draws: Floats) -> dict[str, Floats]:
    return {label: draws[..., index] for index, label in enumerate(labels)}
