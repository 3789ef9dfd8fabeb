"""Replacing each unit's times by the Gauss rule of their empirical distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hsdt.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rule:
    fastest: int  # distinct times kept as they are, at each end
    slowest: int
    gauss: int
    edges: int  # of the time window, whose truncation is counted; the late one comes first


RULES = (
    Rule(2, 0, 5, 0),
    Rule(2, 1, 6, 0),
    Rule(2, 0, 5, 1),
    Rule(2, 1, 6, 1),
    Rule(5, 1, 6, 1),
    Rule(5, 1, 6, 2),
    Rule(8, 3, 9, 2),
    Rule(24, 6, 14, 2),
)
EXACT = len(RULES)  # the level at which every time stands for itself
_BATCH_COST = 30  # a batch's overhead in Stan, in units


@dataclass(frozen=True)
class Nodes:
    """Weighted times, sorted by unit."""

    unit: Ints
    time: Floats
    weight: Floats

    def where(self, keep: Bools | Ints) -> Nodes:
        return Nodes(self.unit[keep], self.time[keep], self.weight[keep])


class Quadrature:
    def __init__(
        self,
        unit_of_trial: Ints,
        times: Floats,
        kinds: Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        order = np.lexsort((times, unit_of_trial))
        unit, time = unit_of_trial[order], times[order]
        starts = np.flatnonzero(np.r_[True, (np.diff(unit) != 0) | (np.diff(time) != 0)])
        each = np.ones(len(unit)) if weights is None else weights[order]
        self.exact = Nodes(unit[starts], time[starts], np.add.reduceat(each, starts))
        self.trial_of_node = order[starts]
        self.distinct = np.bincount(self.exact.unit)
        self._kinds = np.ones_like(self.distinct) if kinds is None else kinds
        self._levels = {EXACT: self.exact}

    @cached_property
    def trials(self) -> Floats:
        return np.bincount(self.exact.unit, self.exact.weight).astype(float)

    @cached_property
    def medians(self) -> Floats:
        """Of each unit's distinct times."""
        return self.exact.time[np.cumsum(self.distinct) - self.distinct + self.distinct // 2]

    def first_levels(self) -> Ints:
        """The coarsest rule that keeps exact the time after any straggling fast ones.

        Stragglers may be lapses, and then the next time bounds the non-decision time. That
        second mode is rare enough for probing to miss it.
        """
        first = np.cumsum(self.distinct) - self.distinct
        ranks = np.minimum(np.arange(5), self.distinct[:, None] - 1)
        times = self.exact.time[first[:, None] + ranks]
        straggling = np.diff(times) > 0.4 * (self.medians[:, None] - times[:, :-1])
        needed = np.where(straggling, np.arange(2, 6), 0).max(axis=1)
        return np.searchsorted([rule.fastest for rule in RULES], needed).astype(np.int64)

    def nodes(self, level: int) -> Nodes:
        if level not in self._levels:
            self._levels[level] = self._compress(RULES[level])
        return self._levels[level]

    def stan_data(self, units: Ints, levels: Ints) -> tuple[Ints, dict[str, Any]]:
        """The order in which Stan takes `units`, and their nodes in batches."""
        level_of = np.full(len(self.distinct), -1)
        level_of[units] = levels
        parts = [(self.nodes(level), level) for level in np.unique(levels).tolist()]
        nodes = _joined([part.where(level_of[part.unit] == level) for part, level in parts])
        counts = np.bincount(nodes.unit, minlength=len(level_of))
        edges = np.array([*(rule.edges for rule in RULES), 2])[levels]
        order = np.lexsort((-counts[units], -edges, self._kinds[units]))
        units, edges, kinds = units[order], edges[order], self._kinds[units[order]]

        first_node = np.cumsum(counts) - counts
        indices, weights, batches = [], [], _batches(counts[units], 3 * kinds + edges)
        for batch in batches:
            members = units[batch]
            position = np.arange(counts[members[0]])[:, None]
            index = first_node[members] + np.minimum(position, counts[members] - 1)
            indices.append(index.ravel())
            weights.append((nodes.weight[index] * (position < counts[members])).ravel())
        node_index = np.concatenate(indices)
        return order, {
            "n_batches": len(batches),
            "batch_units": [batch.stop - batch.start for batch in batches],
            "batch_nodes": [int(counts[units[batch.start]]) for batch in batches],
            "batch_edges": [int(edges[batch.start]) for batch in batches],
            # Only the finest rules pay for it; refinement moves a unit that needs it to them.
            "batch_steep": [int(edges[batch.start] == 2) for batch in batches],
            "batch_kind": [int(kinds[batch.start]) for batch in batches],
            "n_nodes": len(node_index),
            "node_unit": nodes.unit[node_index],
            "node_time": nodes.time[node_index],
            "node_weight": np.concatenate(weights),
            "unit_trials": self.trials[units],
        }

    def _compress(self, rule: Rule) -> Nodes:
        exact = self.exact
        first = (np.cumsum(self.distinct) - self.distinct)[exact.unit]
        rank, size = np.arange(len(first)) - first, self.distinct[exact.unit]
        inner = (rank >= rule.fastest) & (rank < size - rule.slowest)
        inner &= size > rule.fastest + rule.slowest + rule.gauss
        if not inner.any():
            return exact
        # The likelihood is singular a little below the fastest time, and smooth in the log of the
        # distance from there.
        fastest, median = exact.time[first], exact.time[first + size // 2]
        shift = (fastest - 0.3 * (median - fastest))[inner]
        middle = exact.where(inner)
        units, starts, owner = np.unique(middle.unit, return_index=True, return_inverse=True)
        points, weights = gauss_rule(np.log(middle.time - shift), middle.weight, owner, rule.gauss)
        times = np.exp(points) + shift[starts, None]
        gauss = Nodes(np.repeat(units, rule.gauss), times.ravel(), weights.ravel())
        return _joined([exact.where(~inner), gauss])


def gauss_rule(points: Floats, weights: Floats, owner: Ints, size: int) -> tuple[Floats, Floats]:
    """Each owner's nodes and weights, by the Lanczos process with reorthogonalisation."""
    total = np.bincount(owner, weights)
    basis = [np.sqrt(weights / total[owner])]
    jacobi = np.zeros((len(total), size, size))
    for step in range(size):
        following = points * basis[-1]
        jacobi[:, step, step] = np.bincount(owner, following * basis[-1])
        if step + 1 < size:
            for vector in [*basis[-2:], *basis]:
                following = following - np.bincount(owner, following * vector)[owner] * vector
            norm = np.sqrt(np.bincount(owner, following**2))
            jacobi[:, step + 1, step] = norm
            basis.append(following / np.maximum(norm, 1e-300)[owner])
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, total[:, None] * vectors[:, 0] ** 2


def _joined(parts: list[Nodes]) -> Nodes:
    unit = np.concatenate([part.unit for part in parts])
    time = np.concatenate([part.time for part in parts])
    weight = np.concatenate([part.weight for part in parts])
    return Nodes(unit, time, weight).where(np.argsort(unit, kind="stable"))


def _batches(counts: Ints, sorts: Ints) -> list[slice]:
    """Runs of units of one sort, split wherever padding would cost more than another batch."""
    ends = np.flatnonzero(np.r_[True, (np.diff(counts) != 0) | (np.diff(sorts) != 0), True])
    starts = [0]
    for start, stop in zip(ends[1:-1].tolist(), ends[2:].tolist(), strict=True):
        padding = (counts[starts[-1]] - counts[start]) * (stop - start)
        if sorts[start] != sorts[starts[-1]] or padding > _BATCH_COST * counts[start] / 2:
            starts.append(start)
    return [slice(*pair) for pair in zip(starts, [*starts[1:], len(counts)], strict=True)]
