"""Model recovery by the parametric bootstrap."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hsdt import progress
from hsdt.classical.maximum_likelihood import Batch, Estimates

STATISTICS = ("g2", "aic", "bic")


def bootstrap(models: Mapping[str, Estimates], sets: int, starts: int, seed: int) -> pd.DataFrame:
    """Simulate from each model's estimates and fit every model. All must share their cells."""
    rng = np.random.default_rng(seed)
    layouts = list(zip(*(estimates.batches for estimates in models.values()), strict=True))
    fits = []
    with progress.bar("Recovering", len(layouts) * len(models) ** 2) as bar:
        for batches in layouts:
            for generating, source in zip(models, batches, strict=True):
                problem = source.problem
                chances = np.repeat(problem.probabilities(source.optimum.free), sets, axis=0)
                totals = np.repeat(problem.totals(source.counts), sets, axis=0)
                counts = problem.cells.draw(chances, rng, totals).astype(float)
                participants = np.repeat(source.participants, sets).tolist()
                numbers = np.tile(np.arange(1, sets + 1), len(source.participants))
                for fitted, batch in zip(models, batches, strict=True):
                    optimum = batch.problem.fit(counts, starts, seed)
                    goodness = Batch(participants, batch.problem, counts, optimum).goodness()
                    fits.append(goodness.assign(generating=generating, fitted=fitted, set=numbers))
                    bar.update()
    return pd.concat(fits, ignore_index=True)[
        ["participant", "generating", "set", "fitted", *STATISTICS, "converged"]
    ]


def accuracy(fits: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """How often each statistic picks the generating model, and which it picks for the real data."""
    tables = []
    for statistic in STATISTICS:
        values = fits.pivot(
            index=["participant", "generating", "set"], columns="fitted", values=statistic
        )
        # Models that fit equally well share the win.
        best = values.le(values.min(axis=1) + 1e-6, axis=0)
        share = best.div(best.sum(axis=1), axis=0).stack().rename("recovered").reset_index()
        right = share[share["generating"] == share["fitted"]]
        table = (
            right.groupby(["participant", "generating"], sort=False)["recovered"]
            .mean()
            .reset_index()
        )
        winners = (
            observed.sort_values(statistic, kind="stable").groupby("participant")["fitted"].first()
        )
        tables.append(table.assign(statistic=statistic, winner=table["participant"].map(winners)))
    return pd.concat(tables, ignore_index=True)[
        ["participant", "statistic", "winner", "generating", "recovered"]
    ]
