"""How caution and non-decision scores correlate when nobody's true score differs from zero.

Usage: python benchmarks/iat_spurious.py [SETS]
"""

import sys

import numpy as np
import pandas as pd

import hsdt
from hsdt.models.iat import IatRace

size, each = 80, 60
person, block = np.divmod(np.arange(size * 2 * each) // each, 2)
blocks = np.array(["compatible", "incompatible"])[block]
layout = pd.DataFrame({"participant": person, "block": blocks})
for seed in range(int(sys.argv[1]) if sys.argv[1:] else 4):
    rng = np.random.default_rng(seed)
    # Threshold, drift, non-decision time, asymmetry and lapse; only drift differs by block.
    linear = rng.normal([0.05, 0.5, 0.36, 0, -5.3], [0.2, 0.35, 0.07, 0, 0], (size, 5))[person]
    linear[:, 1] += (block - 0.5) * rng.normal(-0.25, 0.27, size)[person]
    trials = IatRace().simulate(IatRace().natural_values(linear), layout, rng)
    fit = hsdt.fit_iat(trials, progress=False)
    scores, reliability = fit.scores, fit.reliability.set_index("score")["reliability"]
    print(
        f"converged {fit.converged}; r = {scores['caution'].corr(scores['nondecision']):.2f};",
        f"with ease {scores['caution'].corr(scores['ease']):.2f};",
        f"reliability {reliability['caution']:.2f} and {reliability['nondecision']:.2f}",
        flush=True,
    )
