"""Each unit's log-likelihood and gradient, from the program that samples."""

import numpy as np

from hsdt.arrays import Floats, Ints
from hsdt.backends.base import Program
from hsdt.engine.quadrature import EXACT
from hsdt.engine.target import Target


class Probe:
    """Each unit's log-likelihood and gradient, at parameter values of one's choosing."""

    def __init__(self, program: Program, target: Target, units: Ints, levels: Ints) -> None:
        self._order, data = target.probe_data(units, levels)
        self._model = program.load_model(data)

    def __call__(self, linear: Floats) -> tuple[Floats, Floats]:
        """`linear` and the gradient are [point, unit, parameter]; the values [point, unit]."""
        n_points, n_units, _ = linear.shape
        weights = np.ones((n_points, n_units, 1))
        points = np.concatenate([linear[:, self._order], weights], axis=2).swapaxes(1, 2)
        _, gradient = self._model.evaluate_log_density(points.reshape(n_points, -1))
        gradient = gradient.reshape(points.shape).swapaxes(1, 2)[:, np.argsort(self._order)]
        return gradient[..., -1], gradient[..., :-1]


def exact_probe(program: Program, target: Target) -> Probe:
    size = len(target.design.units)
    return Probe(program, target, np.arange(size), np.full(size, EXACT))
