"""Which coefficients the bends may move."""

import numpy as np

import hsdt
from hsdt.engine.bending import bendable
from hsdt.engine.precondition import Approximation

TRIALS = hsdt.simulate_iat(120, trials=12)
DIFFERENCE = " block[incompatible - compatible]"


def unmoved(faint):
    """The coefficients left alone when every SD looks sure, but those named are barely reliable."""
    approximation = Approximation(hsdt.prepare_iat(TRIALS).design)
    (members,) = approximation.members
    labels = np.array(members.grouping.labels)
    members.covariance[:] = members.population * np.where(np.isin(labels, faint), 0.85, 0.3)
    return labels[~bendable(approximation, np.ones(len(labels), bool))].tolist()


def test_a_coefficient_whose_sd_may_be_zero_is_not_pushed():
    assert unmoved([]) == []
    assert unmoved([f"drift{DIFFERENCE}"]) == [f"drift{DIFFERENCE}"]


def test_nothing_is_bent_when_no_skewed_parameter_can_move():
    assert len(unmoved([f"drift{DIFFERENCE}", f"nondecision{DIFFERENCE}"])) == 6
