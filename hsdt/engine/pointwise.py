"""The exact log-likelihood of each distinct time, from the program that samples."""

from typing import Any

import numpy as np

from hsdt.arrays import Floats, Ints
from hsdt.backends.base import Program
from hsdt.engine.quadrature import EXACT
from hsdt.engine.target import Target


def time_log_likelihoods(program: Program, target: Target, units: Ints, linear: Floats) -> Floats:
    """[draw, node] for the units' exact nodes in order, from `linear` [draw, unit, parameter]."""
    order, probed = target.probe_data(units, np.full(len(units), EXACT))
    data: dict[str, Any] = dict(probed)
    n_draws, weight = len(linear), data["node_weight"]
    points = linear[:, order].swapaxes(1, 2).reshape(n_draws, -1)
    points = np.hstack([points, np.zeros((n_draws, len(units) + len(weight)))])
    model = program.load_model(data | {"n_probed_nodes": len(weight)})
    _, gradient = model.evaluate_log_density(points)
    totals, values = np.split(gradient[:, -len(units) - len(weight) :], [len(units)], axis=1)

    batches = np.split(order, np.cumsum(data["batch_units"])[:-1])
    unit = np.concatenate(
        [np.tile(b, n) for b, n in zip(batches, data["batch_nodes"], strict=True)]
    )
    real = np.flatnonzero(weight > 0)
    real = real[np.lexsort((data["node_time"][real], unit[real]))]
    unit, weight, values = unit[real], weight[real], values[:, real]
    starts = np.searchsorted(unit, np.arange(len(units)))
    rest = totals[:, np.argsort(order)] - np.add.reduceat(values * weight, starts, axis=1)
    return values + (rest / np.add.reduceat(weight, starts))[:, unit]
