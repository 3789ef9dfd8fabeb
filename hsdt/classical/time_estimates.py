"""Pooled and per-participant fits of choices and times, by likelihood or by chi-square."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, special

from hsdt.arrays import Floats, Ints
from hsdt.backends.base import Program
from hsdt.classical.bins import QUANTILES, binned, free_counts
from hsdt.classical.maximum_likelihood import NUDGE, POOLED, Likelihoods
from hsdt.design.hierarchy import Design, Regression, find_units
from hsdt.design.predictors import reference_cells
from hsdt.engine.newton import Problems
from hsdt.engine.probe import Probe, exact_probe
from hsdt.engine.target import Target
from hsdt.errors import InputError, choices
from hsdt.models.choices import ChoiceFamily
from hsdt.models.restrictions import check_value

STARTS = 3
_FEWEST_IN_A_CELL = 5  # trials, on average, for G² to be given
_AT_A_LEVEL = re.compile(r"\s*(\w+)\s*\[(.+)\]\s*=\s*(-?[0-9]*[.,]?[0-9]+)\s*")


@dataclass(frozen=True)
class _Units:
    """Trials that share their parameters and their outcome, and Stan's likelihood of them."""

    table: pd.DataFrame  # with a `count`
    of_row: Ints
    probe: Probe
    loading: Floats  # [unit, parameter, population coefficient]

    @property
    def owner(self) -> Ints:
        return self.table["participant"].cat.codes.to_numpy(np.int64)

    def pearson(self, linear: Floats) -> tuple[Floats, Floats]:
        """For bins: terms that sum to minus half the chi-square, and their gradients."""
        value, gradient = self.probe(linear)
        count, total = self.table["count"].to_numpy(), self._totals
        ratio = count / total * np.exp(np.minimum(-value / count, 300))
        return count * (1 - ratio) / 2, gradient * ratio[..., None] / 2

    def saturated(self) -> Floats:
        count = self.table["count"].to_numpy()
        return count * np.log(count / self._totals)

    def summed(self, by_unit: Floats) -> Floats:
        return np.bincount(self.owner, by_unit).astype(float)

    @cached_property
    def _totals(self) -> Floats:
        return self.table.groupby("cell")["count"].transform("sum").to_numpy()


class TimeEstimates:
    def __init__(
        self,
        family: ChoiceFamily,
        design: Design,
        trials: pd.DataFrame,
        settings: Likelihoods,
        restrictions: Sequence[str],
        program: Program,
    ) -> None:
        """Every column of `trials` but the outcomes defines the cells of the bins."""
        self._family, self._design, self._program = family, design, program
        self.bounds: dict[str, tuple[float, float]] = {}
        if settings.method == "pooled":
            trials = trials.assign(participant=POOLED)
        keys = [name for name in trials if name not in family.outcomes]
        cuts = settings.bins or QUANTILES
        error_cuts = cuts if settings.error_bins is None else settings.error_bins
        in_bins = binned(trials, family.task, keys, cuts, error_cuts)
        exact = self._exact = self._units(trials, [*keys, "response", "ending"])
        bins = self._units(in_bins, list(in_bins))
        fitted = bins if settings.bins else exact

        # Coefficients are `_origin + _basis @ free`, which meets any restriction at a level.
        self._origin, self._basis = _feasible(design, restrictions)
        loading = fitted.loading @ self._basis
        problems = Problems(
            bins.pearson if settings.bins else exact.probe,
            design.offsets + fitted.loading @ self._origin,
            loading,
            fitted.owner,
            np.full(self._basis.shape[1], 0.3),
        )
        self._found = problems.maximise(self._starts(trials, settings))
        grams = np.zeros_like(self._found.information)
        np.add.at(grams, fitted.owner, loading.mT @ loading)
        self._known = np.linalg.pinv(grams, 1e-10, hermitian=True) @ grams
        self.goodness = self._goodness(bins, binned_fit=bool(settings.bins))

    def values_at(self, regression: Regression, cells: pd.DataFrame) -> Floats:
        """[participant, nudge, cell]: the estimates, then their nudges for `standard_errors`."""
        strengths, axes = np.linalg.eigh(self._found.information)
        steps = NUDGE * axes.mT / np.sqrt(np.maximum(strengths, 1e-8))[..., None]
        free = self._found.free[:, None] + np.concatenate([0 * steps[:, :1], steps], axis=1)
        matrix = self._design.fixed_matrix(regression, cells)
        loading = matrix @ self._basis
        known = np.abs(loading @ self._known - loading).max(axis=2) < 1e-7
        values = regression.parameter.link.to_natural(matrix @ self._origin + free @ loading.T)
        return np.where(known[:, None], values, np.nan)

    def trial_values(self) -> dict[str, Floats]:
        return self._family.natural_values(self._linear(self._exact)[self._exact.of_row])

    def _units(self, trials: pd.DataFrame, keys: list[str]) -> _Units:
        table, of_row = find_units(trials[keys])
        design = replace(self._design, units=table, unit_of_row=of_row, groupings=[])
        probe = exact_probe(self._program, Target(design, self._family.likelihood(design, trials)))
        loading = np.stack([design.fixed_matrix(r, table) for r in design.regressions], axis=1)
        return _Units(table.assign(count=np.bincount(of_row)), of_row, probe, loading)

    def _linear(self, units: _Units) -> Floats:
        fixed = self._origin + self._found.free @ self._basis.T
        return self._design.offsets + (units.loading @ fixed[units.owner, :, None])[..., 0]

    def _starts(self, trials: pd.DataFrame, settings: Likelihoods) -> Floats:
        """[start, owner, free]. Only non-decision time depends on an owner's data."""
        design, rng = self._design, np.random.default_rng(settings.seed)
        scales = np.array([coefficient.prior_scale for coefficient in design.fixed])
        reach = np.r_[0, np.full(settings.starts - 1, 0.3)][:, None]
        fixed = design.first_guess() + reach * scales * rng.normal(size=(len(reach), len(scales)))
        edge = 0.0 if self._family.parameters[-1].fixed == 0 else 0.03
        fast = trials["rt"].groupby(self._exact.owner[self._exact.of_row]).quantile(edge).to_numpy()
        fixed = np.repeat(fixed[:, None], len(fast), axis=1)
        for index, coefficient in enumerate(design.fixed):
            if design.regressions[coefficient.parameter].parameter.name == "nondecision":
                shares = np.resize([0.8, 0.5, 0.92], len(reach))[:, None]
                fixed[..., index] = shares * fast * (coefficient.label == "nondecision")
        return (fixed - self._origin) / scales**2 @ self._basis

    def _goodness(self, bins: _Units, binned_fit: bool) -> pd.DataFrame:
        exact, at_bins = self._exact, self._linear(bins)[None]
        of_bins = bins.summed(bins.probe(at_bins)[0][0])
        log_likelihood = of_bins if binned_fit else self._found.log_likelihood
        size = np.trace(self._known, axis1=1, axis2=2).round().astype(int)
        trials = exact.summed(exact.table["count"].to_numpy()).astype(np.int64)
        df = free_counts(bins.table, self._family.task).to_numpy() - size
        cells = bins.table.groupby("participant", observed=True)["cell"].nunique().to_numpy()
        usable = np.where(trials >= _FEWEST_IN_A_CELL * cells, 1, np.nan)
        g2 = 2 * (bins.summed(bins.saturated()) - of_bins) * usable
        chi_square = -2 * bins.summed(bins.pearson(at_bins)[0][0]) * usable
        return pd.DataFrame(
            {
                "participant": exact.table["participant"].cat.categories,
                "g2": g2,
                "df": df,
                "p": special.chdtrc(np.where(df > 0, df, np.nan), chi_square if binned_fit else g2),
                "aic": -2 * log_likelihood + 2 * size,
                "bic": -2 * log_likelihood + np.log(trials) * size,
                "chi_square": chi_square,
                "log_likelihood": log_likelihood,
                "parameters": size,
                "trials": trials,
                "converged": self._found.converged,
            }
        )


def _feasible(design: Design, restrictions: Sequence[str]) -> tuple[Floats, Floats]:
    """Coefficients that meet restrictions such as `drift_sd[lure] = 0.08`, and the ways to move."""
    scales = np.array([coefficient.prior_scale for coefficient in design.fixed])
    free = {r.parameter.name: r for r in design.regressions if r.parameter.fixed is None}
    rows: list[Floats] = [np.zeros((1, len(scales)))]
    values: list[Floats] = [np.zeros(1)]
    for text in (text for text in restrictions if "[" in text):
        parts = _AT_A_LEVEL.fullmatch(text)
        if not parts or parts[1] not in free:
            raise InputError(f"The restriction {text!r} should look like 'drift_sd[lure] = 0.08'.")
        regression, level, value = (
            free[parts[1]],
            parts[2].strip(),
            float(parts[3].replace(",", ".")),
        )
        cells = reference_cells(regression.predictors)
        cells = cells[(cells == level).any(axis=1)]
        if cells.empty:
            levels = [name for p in regression.predictors.values() for name in p.levels]
            remedy = choices(level, levels) if levels else f"Give {parts[1]} a formula."
            raise InputError(f"In {text!r}, {level!r} is no level of its factors. {remedy}")
        check_value(replace(regression.parameter, closed=False), value)
        rows.append(design.fixed_matrix(regression, cells) * scales)
        values.append(regression.parameter.link.to_link(np.full(len(cells), value)))
    matrix, wanted = np.vstack(rows), np.concatenate(values)
    origin = np.linalg.lstsq(matrix, wanted)[0]
    if not np.allclose(matrix @ origin, wanted):
        raise InputError("The restrictions contradict each other, or the formulas.")
    return scales * origin, scales[:, None] * linalg.null_space(matrix)
