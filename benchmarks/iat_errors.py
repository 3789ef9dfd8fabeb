"""The IAT with errors dropped and with errors modelled, on data simulated with errors.

Usage: python benchmarks/iat_errors.py [PARTICIPANTS]
In truth the incompatible block has log threshold 0.2 higher and log drift 0.15 lower.
"""

import sys

import numpy as np
import pandas as pd

import hsdt
from hsdt.models.iat_errors import IatErrors

size, each, rng = int(sys.argv[1]) if sys.argv[1:] else 100, 60, np.random.default_rng(1)
# Threshold, the correct drift, non-decision time and the wrong drift, on the link scale.
levels = rng.normal([0.3, 1.0, 0.33, 0.3], [0.2, 0.25, 0.06, 0.4], (size, 4))
differences = rng.normal([0.2, -0.15, 0, 0], [0.2, 0.2, 0.04, 0.2], (size, 4))
person, block = np.divmod(np.arange(size * 2 * each) // each, 2)
linear = np.c_[levels[person] + (block[:, None] - 0.5) * differences[person], 0 * block - 5.3]
blocks = np.array(["compatible", "incompatible"])[block]
layout = pd.DataFrame({"participant": person, "block": blocks, "stimulus": "correct"})
low, high = (np.exp(levels + side * differences) for side in (-0.5, 0.5))
truth = pd.DataFrame((high - low)[:, :2], np.arange(size).astype(str), ["caution", "ease"])
print(f"This sample's mean differences: {differences.mean(axis=0)[:2].round(3)}")

for errors in ("dropped", "first", "corrected"):
    family = IatErrors((0.2, 5.0), errors == "corrected", False)
    trials = family.simulate(family.natural_values(linear), layout, np.random.default_rng(2))
    trials = trials[["participant", "block", "rt"]].assign(correct=trials["response"] == "correct")
    fit = hsdt.fit_iat(trials, errors=errors, progress=False)
    print(f"{errors}: {1 - trials['correct'].mean():.1%} errors; converged {fit.converged}")
    scores, coefficients = fit.scores.set_index("participant"), fit.tree["hierarchy_posterior"]
    for score, parameter in [("caution", "threshold"), ("ease", "drift")]:
        term = f"{parameter} block[incompatible - compatible]"
        draws = coefficients["coefficient"].sel(term=term).to_numpy()
        agreement = scores[score].corr(truth[score])
        print(
            f"  {score}: {draws.mean():.3f} (SD {draws.std():.3f}), r {agreement:.2f}", flush=True
        )
