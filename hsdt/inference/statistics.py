"""The statistics that the field reads, for each participant, and predictive checks of them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from hsdt.arrays import Floats
from hsdt.classical.dscores import d_scores
from hsdt.data.choices import RESPONSE, TIMEOUT
from hsdt.design.hierarchy import Design
from hsdt.inference.predictive import REPLICATES, band, cell_labels, grouped_quantiles
from hsdt.models.choices import ChoiceFamily
from hsdt.models.counts import CountFamily
from hsdt.models.family import Family
from hsdt.models.iat import IatScores

RATE, TIME, RATIO, D_SCORE = "rate", "time (s)", "ratio", "D-score"
FALSE_ALARMS = 0.05  # the chance of naming anyone when the model is right
_QUANTILES = (0.1, 0.5, 0.9)
_EDGE_QUANTILES = (0.02, 0.25, 0.5)


class Statistics:
    """Called on trials with this design, it gives [participant, statistic]."""

    def __init__(self, family: Family, design: Design, trials: pd.DataFrame) -> None:
        self._family, self._cells = family, cell_labels(design, trials)
        self._person, people = pd.factorize(trials["participant"])
        self.people = list(map(str, people))
        self._group = self._person * len(self._cells.categories) + self._cells.codes
        self._size = len(people) * len(self._cells.categories)
        self._parts: list[Callable[[pd.DataFrame], Floats]] = []
        self.names: list[tuple[str, str, str]] = []  # kind, cell and statistic
        if isinstance(family, CountFamily):
            self._add_counts(family, trials)
            return
        self._add(TIME, [f"{q:.0%} quantile" for q in _QUANTILES], self._quantiles)
        self._add(RATIO, ["leading edge"], self._compute_leading_edge)
        if isinstance(family, ChoiceFamily):
            outcomes = [*family.outcome_labels(trials).cat.categories, TIMEOUT]
            shown = slice(1, None if "deadline" in trials else -1)
            self._add(
                RATE, [f"{o} rate" for o in outcomes[shown]], lambda t: self._rates(t)[:, shown]
            )
        if isinstance(family, IatScores):
            self.names.append((D_SCORE, "combined blocks", "D of correct trials"))
            self._parts.append(self._d_score)

    def __call__(self, table: pd.DataFrame) -> Floats:
        return np.hstack([part(table).reshape(len(self.people), -1) for part in self._parts])

    def _add(self, kind: str, names: list[str], part: Callable[[pd.DataFrame], Floats]) -> None:
        self.names += [(kind, cell, name) for cell in self._cells.categories for name in names]
        self._parts.append(part)

    def _add_counts(self, family: CountFamily, counts: pd.DataFrame) -> None:
        for tree, categories in family.categories.items():
            rows = (counts["tree"] == tree).to_numpy()
            place = pd.Index(categories).get_indexer(counts["category"][rows])
            rates = partial(self._tree_rates, rows, place, len(categories), family.has_roc)
            name = {"signal": "hit rate", "noise": "false-alarm rate"}.get(tree, tree)
            names = [f"{name}: {c}{' or more' * family.has_roc}" for c in categories[1:]]
            self._add(RATE, [name] if family.has_roc and len(names) == 1 else names, rates)

    def _tree_rates(
        self, rows: np.ndarray, place: np.ndarray, size: int, cumulative: bool, table: pd.DataFrame
    ) -> Floats:
        shares = self._shares(self._group[rows], place, size, table["count"][rows])
        return (shares[:, ::-1].cumsum(axis=1)[:, ::-1] if cumulative else shares)[:, 1:]

    def _shares(self, group: np.ndarray, place: np.ndarray, size: int, count: object) -> Floats:
        sums = np.bincount(group * size + place, np.asarray(count, float), self._size * size)
        totals = sums.reshape(-1, size).sum(axis=1, keepdims=True)
        return sums.reshape(-1, size) / np.where(totals > 0, totals, np.nan)

    def _rates(self, table: pd.DataFrame) -> Floats:
        assert isinstance(self._family, ChoiceFamily)
        outcome = self._family.outcome_labels(table).cat
        size = len(outcome.categories) + 1
        return self._shares(self._group, outcome.codes.to_numpy() % size, size, np.ones(len(table)))

    def _quantiles(self, table: pd.DataFrame, quantiles: Sequence[float] = _QUANTILES) -> Floats:
        timed = (table["ending"] == RESPONSE).to_numpy() if "ending" in table else slice(None)
        times = table["rt"].to_numpy()[timed]
        return grouped_quantiles(self._group[timed], times, self._size, quantiles)

    def _compute_leading_edge(self, table: pd.DataFrame) -> Floats:
        """Return how gradually the distribution of times rises, whatever its location and scale."""
        fastest, quartile, median = self._quantiles(table, _EDGE_QUANTILES).T
        return (quartile - fastest) / np.where(median > fastest, median - fastest, np.nan)

    def _d_score(self, table: pd.DataFrame) -> Floats:
        person = pd.Categorical.from_codes(self._person, self.people)
        kept = table["block"].isin(["compatible", "incompatible"])
        if "ending" in table:
            kept &= table["response"] == "correct"
        return d_scores(table[["block", "rt"]].assign(participant=person)[kept])["d1"].to_numpy()


def group_checks(
    statistics: Statistics, observed: Floats, simulated: Iterable[Floats]
) -> pd.DataFrame:
    """Each statistic's mean over participants, and the share of simulated means above it."""
    means = np.array([pd.DataFrame(one).mean() for one in (observed, *simulated)])
    table = pd.DataFrame(statistics.names, columns=["kind", "cell", "statistic"])
    above = (means[1:] > means[0]).mean(axis=0) + 0.5 * (means[1:] == means[0]).mean(axis=0)
    return table.assign(**band(means), above=above).dropna(subset="observed")


def select_failed_checks(checks: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `group_checks` that chance cannot explain, the clearest first."""
    # The band's ends are sample quantiles, from which the SD of the replicates is estimated.
    band_z = special.ndtri((0.975 * (REPLICATES - 1) + 0.625) / (REPLICATES + 0.25))
    sd = (checks["high"] - checks["low"]) / (2 * band_z)
    distance = (checks["observed"] - checks["predicted"]).abs() / sd.where(sd > 0)
    # That estimate is about as precise as a sample SD of half as many replicates.
    limit = special.stdtrit(REPLICATES // 2, 1 - FALSE_ALARMS / (2 * len(checks)))
    return checks.loc[distance[distance > limit].sort_values(ascending=False).index]


def participant_checks(statistics: Statistics, observed: Floats, simulated: Floats) -> pd.DataFrame:
    """How far each participant lies from their predictions, against their simulated selves."""
    size = len(simulated)
    sets = np.ma.masked_invalid(np.concatenate([observed[None], simulated]))
    is_time = np.array([kind == TIME for kind, *_ in statistics.names])
    sets = np.ma.where(is_time, np.ma.log(sets), sets)
    mean, variance = sets[1:].mean(axis=0), sets[1:].var(axis=0, ddof=1)
    # A rare response barely varies, so one occurrence would otherwise count for too much.
    z = (sets - mean) / np.ma.sqrt(variance + 0.25 * variance.mean(axis=0) + 1e-5)
    distance = np.cbrt((z**2).mean(axis=2).filled(0))  # which makes a chi-square nearly normal
    scale = distance[1:].std(axis=0, ddof=1) * (1 + 4 / size) + 1e-9
    p = special.stdtr(size - 1, (distance[1:].mean(axis=0) - distance[0]) / scale)
    worst, person = np.abs(z[0]).filled(0).argmax(axis=1), np.arange(len(observed))
    predicted = np.ma.masked_invalid(simulated).mean(axis=0).filled(np.nan)
    table = pd.DataFrame(
        {
            "participant": statistics.people,
            "p": p,
            "fits_badly": p < FALSE_ALARMS / len(p),
            "worst": ["{2} ({1})".format(*statistics.names[index]) for index in worst],
            "observed": observed[person, worst],
            "predicted": predicted[person, worst],
        }
    )
    return table.sort_values(["p", "participant"], ignore_index=True)
