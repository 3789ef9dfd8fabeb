"""Time and memory of the pointwise likelihood and PSIS-LOO at 500,000 simulated IAT trials.

Usage: python benchmarks/compare_size.py [PARTICIPANTS]
The draws are scattered about typical values, since their origin does not change the cost.
"""

import resource
import sys

import numpy as np
from measure import core_seconds

import hsdt
from hsdt.backends.base import prepare_program
from hsdt.design.population import Population, typical_population
from hsdt.engine.chains import Draws
from hsdt.inference.loo import Pointwise, leave_one_out

analysis = hsdt.prepare_iat(hsdt.simulate_iat(int(sys.argv[1]) if sys.argv[1:] else 4200))
family, trials = analysis.specification.family, analysis.dataset.trials
typical = vars(typical_population(analysis.design)).values()
group = Population(*(np.tile(part, (4, 100, 1)) for part in typical))
target = analysis.quantities_of(Draws.of(group)).target
scatter = np.random.default_rng(1).standard_normal((4, 100, target.n_effects), np.float32)
began = core_seconds()
pointwise = Pointwise(family, target, trials, prepare_program(family.program))
pieces = pointwise.pieces(Draws.of(group, 0.02 * scatter))
uneven = sum(np.isfinite(leave_one_out(values)[1]).sum() for _, values in pieces)
print(
    f"{len(trials):,} trials, 400 draws, {uneven:,} smoothed: {core_seconds() - began:.0f} core-s,",
    f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB",
)
