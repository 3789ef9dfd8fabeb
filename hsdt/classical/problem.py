"""A model on one layout of cells, as a function of its free values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.classical.optimiser import Optimum, minimise
from hsdt.design.hierarchy import Regression, relevant_rows
from hsdt.design.parameters import Parameter
from hsdt.models.counts import Cells, CountFamily

Bounds = Mapping[str, tuple[float, float]]

_FAR = 300.0  # stands for infinity, which a perfect participant's estimates run to
_STEP = 1e-7
_VALUES_AT_ONCE = 4_000_000


def default_bounds(parameter: Parameter) -> tuple[float, float]:
    low, high = parameter.bounds or parameter.link.domain
    return max(low, -_FAR), high if np.isfinite(high) else _FAR


class _Block:
    """One parameter's free values.

    Where the formula gives each cell its own value, those are the free values, in natural units,
    so that they can rest on a bound. Otherwise they are coefficients on the link scale.
    """

    def __init__(
        self, regression: Regression, rows: pd.DataFrame, bounds: tuple[float, float]
    ) -> None:
        self.regression, self.bounds = regression, bounds
        self._relevant = relevant_rows(regression.parameter, rows)
        self._seen = np.unique(self._matrix(rows[self._relevant]), axis=0)
        _, strengths, directions = np.linalg.svd(self._seen, full_matrices=False)
        self._basis = directions[strengths > 1e-9].T
        self.size = self._basis.shape[1]
        factors_only = all(predictor.levels for predictor in regression.predictors.values())
        self.natural = factors_only and self.size == len(self._seen)
        self.loading = np.nan_to_num(self.loading_at(rows)) * self._relevant

    def loading_at(self, cells: pd.DataFrame) -> Floats:
        """[free, cell]; NaN for a cell that these data say nothing about."""
        matrix = self._matrix(cells)
        if self.natural:
            loading = np.isclose(self._seen[:, None], matrix).all(axis=2)
            return np.where(loading.any(axis=0), loading, np.nan)
        loading = self._basis.T @ matrix.T
        return np.where(np.isclose(self._basis @ loading, matrix.T).all(axis=0), loading, np.nan)

    def natural_values(self, combined: Floats) -> Floats:
        if self.natural:
            return combined
        return np.clip(
            self.regression.parameter.link.to_natural(np.clip(combined, -_FAR, _FAR)), *self.bounds
        )

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        parameter, (low, high) = self.regression.parameter, self.bounds
        shared, own = rng.normal(size=(count, 1)), rng.normal(size=(count, len(self._seen)))
        reach = np.r_[0.1, np.ones(count - 1)][:, None] * parameter.prior.sd
        linear = parameter.prior.mean + reach * (0.7 * shared + 0.3 * own)
        margin = 0.01 * min(high - low, 1)
        natural = np.clip(parameter.link.to_natural(linear), low + margin, high - margin)
        if self.natural:
            return natural
        return np.linalg.lstsq(self._seen @ self._basis, parameter.link.to_link(natural).T)[0].T

    def _matrix(self, cells: pd.DataFrame) -> Floats:
        return np.column_stack(list(self.regression.columns(cells).values()))


class Problem:
    def __init__(
        self, family: CountFamily, regressions: list[Regression], rows: pd.DataFrame, bounds: Bounds
    ) -> None:
        self.family, self.rows, self.cells = family, rows, Cells(rows.assign(count=0))
        self._blocks = {
            r.parameter.name: _Block(r, rows, bounds[r.parameter.name])
            for r in regressions
            if r.parameter.fixed is None and relevant_rows(r.parameter, rows).any()
        }
        # A parameter that these rows never meet may take any value.
        self._constants = {
            r.parameter.name: 0.5 if r.parameter.fixed is None else r.parameter.fixed
            for r in regressions
            if r.parameter.name not in self._blocks
        }
        ends = np.cumsum([block.size for block in self._blocks.values()])
        self._slices = {
            name: slice(end - b.size, end)
            for (name, b), end in zip(self._blocks.items(), ends, strict=True)
        }
        limits = [
            b.bounds if b.natural else (-np.inf, np.inf)
            for b in self._blocks.values()
            for _ in range(b.size)
        ]
        self.lower, self.upper = np.transpose(limits)

    def fit(self, counts: Floats, n_starts: int, seed: int) -> Optimum:
        """The optimum for each row of counts. All get the same starts, so none affects another."""
        starts = self._starts(n_starts, seed)
        pieces = 1 + counts.size * starts.size // _VALUES_AT_ONCE
        optima = [
            minimise(self, piece, self.totals(piece), starts)
            for piece in np.array_split(counts, min(pieces, len(counts)))
        ]
        return Optimum(
            *(
                np.concatenate([getattr(o, name) for o in optima])
                for name in ("free", "g2", "converged")
            )
        )

    def totals(self, counts: Floats) -> Floats:
        """The number of trials in each row's multinomial."""
        cell = self.cells.of_row
        return pd.DataFrame(counts.T).groupby(cell).sum().to_numpy().T[:, cell]

    def identified(self) -> int:
        """How many free values the layout can tell apart."""
        _, slopes = self.slopes(self._starts(4, 0))
        return int(np.linalg.matrix_rank(slopes, rtol=1e-6).max())

    def values_at(self, free: Floats, regression: Regression, cells: pd.DataFrame) -> Floats:
        name = regression.parameter.name
        if name not in self._blocks:
            return np.full((*free.shape[:-1], len(cells)), np.nan)
        block = self._blocks[name]
        return block.natural_values(free[..., self._slices[name]] @ block.loading_at(cells))

    def probabilities(self, free: Floats) -> Floats:
        return self.family.probabilities(self._values(self._combined(free)), self.rows)

    def slopes(self, free: Floats) -> tuple[Floats, Floats]:
        combined = self._combined(free)
        values = self._values(combined)
        probabilities = self.family.probabilities(values, self.rows)
        slopes = np.empty((*free.shape, len(self.rows)))
        # A row depends on one value of each parameter, so one difference a parameter is enough.
        for name, block in self._blocks.items():
            moved = {**values, name: block.natural_values(combined[name] + _STEP)}
            change = (self.family.probabilities(moved, self.rows) - probabilities) / _STEP
            slopes[:, self._slices[name]] = change[:, None] * block.loading
        return probabilities, slopes

    def covariance_root(self, free: Floats, counts: Floats) -> Floats:
        """[set, direction, free]: a root of the inverse information, with bound values held."""
        probabilities, slopes = self.slopes(free)
        inside = (free > self.lower) & (free < self.upper)
        slopes *= inside[..., None]
        weights = self.totals(counts) / np.maximum(probabilities, 1e-12)
        information = slopes * weights[:, None] @ slopes.mT + ~inside[..., None] * np.eye(
            free.shape[1]
        )
        values, vectors = np.linalg.eigh(information)
        root = vectors.mT / np.sqrt(np.maximum(values, 1e-8))[..., None]
        return np.where(inside[:, None], root, 0.0)

    def _starts(self, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        return np.hstack([block.starts(count, rng) for block in self._blocks.values()])

    def _combined(self, free: Floats) -> dict[str, Floats]:
        return {
            # Rows where a parameter plays no part get a harmless value.
            name: free[..., self._slices[name]] @ block.loading + 0.5 * ~block.loading.any(axis=0)
            for name, block in self._blocks.items()
        }

    def _values(self, combined: dict[str, Floats]) -> dict[str, Floats]:
        shape = next(iter(combined.values())).shape
        values = {
            name: self._blocks[name].natural_values(value) for name, value in combined.items()
        }
        return values | {name: np.full(shape, value) for name, value in self._constants.items()}
