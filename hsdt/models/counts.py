"""What the families of categorical responses share."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.data.counts import Categories, cell_index
from hsdt.design.hierarchy import Design
from hsdt.models.family import Family, Values


class CountFamily(Family):
    outcomes = ("tree", "category", "count", "signal", "response")
    categories: Categories
    has_roc = False
    bias: tuple[str, ...] = ()  # the parameters that move a point along its ROC

    @abstractmethod
    def probabilities(self, values: Values, rows: pd.DataFrame) -> Floats:
        """The chance of each row's category within its tree."""

    @abstractmethod
    def remedy(self) -> str:
        """What to fit when the design cannot identify this model."""

    def roc(self, values: Values, false_alarms: Floats) -> Floats:
        """The hit rate at each false-alarm rate, on a new last axis."""
        raise NotImplementedError

    def simulate(
        self, values: Values, trials: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        return trials.assign(count=Cells(trials).draw(self.probabilities(values, trials), rng))

    def counts_data(
        self, design: Design, trials: pd.DataFrame
    ) -> tuple[pd.DataFrame, dict[str, object]]:
        """The rows with a count, each with its `unit`, and their Stan data."""
        rows = trials.assign(unit=design.unit_of_row)[trials["count"] > 0]
        return rows, {
            "n_rows": len(rows),
            "row_unit": rows["unit"].to_numpy() + 1,
            "row_count": rows["count"].to_numpy(),
        }


class Cells:
    """The multinomials that a table of counts is made of."""

    def __init__(self, counts: pd.DataFrame) -> None:
        index = cell_index(counts)
        self.of_row = index.to_numpy()
        self._place = index.groupby(index).cumcount().to_numpy()
        self.totals = np.bincount(self.of_row, counts["count"]).astype(np.int64)

    def draw(
        self, probabilities: Floats, rng: np.random.Generator, totals: Floats | None = None
    ) -> np.ndarray:
        """New counts, with the table's own totals unless they are given row by row."""
        firsts = np.unique(self.of_row, return_index=True)[1]
        trials = self.totals if totals is None else totals[..., firsts].astype(np.int64)
        table = np.zeros((*probabilities.shape[:-1], len(self.totals), self._place.max() + 1))
        table[..., self.of_row, self._place] = np.maximum(probabilities, 0)
        table /= table.sum(axis=-1, keepdims=True)
        return rng.multinomial(trials, table)[..., self.of_row, self._place]
