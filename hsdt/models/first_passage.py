"""Where and when a unit-noise diffusion leaves an interval. Starts are shares of its width."""

import numpy as np
from scipy import special

from hsdt.arrays import Bools, Floats

_TERMS = 12


def upper_chance(width: Floats, start: Floats, drift: Floats) -> Floats:
    steepness = 2 * width * np.maximum(np.abs(drift), 1e-9)
    behind = np.where(drift > 0, start, 1 - start)
    with_the_drift = np.expm1(-steepness * behind) / np.expm1(-steepness)
    return np.where(drift > 0, with_the_drift, 1 - with_the_drift)


def first_passages(
    width: Floats, start: Floats, drift: Floats, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """Random times, and whether each ends at the top, with no steps in time.

    The walk jumps to either end of the widest interval centred on it. The side and the time of
    such a jump are independent.
    """
    time, upper = np.zeros(len(start)), np.zeros(len(start), bool)
    moving, place = np.arange(len(start)), start
    while len(moving):
        reach = np.minimum(place, 1 - place)
        radius = reach * width[moving]
        tilt = radius * drift[moving]
        time[moving] += radius**2 * _centred_times(tilt, rng)
        upper[moving] = rose = rng.random(len(moving)) < special.expit(2 * tilt)
        inside = np.where(rose, place < 0.5, place > 0.5)
        moving, place = moving[inside], (place + (2 * rose - 1) * reach)[inside]
    return time, upper


def _centred_times(drift: Floats, rng: np.random.Generator) -> Floats:
    """To leave (-1, 1) from 0: a series of exponentials, whose tail a gamma stands for."""
    drift = np.maximum(np.abs(drift), 0.01)
    means = 2 / ((np.pi * (np.arange(_TERMS)[:, None] + 0.5)) ** 2 + drift**2)
    tanh = np.tanh(drift)
    mean = tanh / drift - means.sum(axis=0)
    variance = (tanh - drift * (1 - tanh**2)) / drift**3 - (means**2).sum(axis=0)
    head = (means * rng.standard_exponential(means.shape)).sum(axis=0)
    return head + rng.gamma(mean**2 / variance, variance / mean)
