"""`hsdt dscore` on a simulated file of 5 million trials.

Usage: python benchmarks/dscore_speed.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import core_seconds

import hsdt

trials = hsdt.simulate_iat(41_667)
trials["correct"] = (np.random.default_rng(1).random(len(trials)) > 0.08) * 1
trials["phase"] = np.where(trials.index % 60 < 20, "practice", "test")
with tempfile.TemporaryDirectory() as scratch:
    file = Path(scratch, "trials.csv")
    trials.to_csv(file, index=False)
    began, spent = time.perf_counter(), core_seconds()
    subprocess.run(
        [sys.executable, "-m", "hsdt", "dscore", file], stdout=subprocess.DEVNULL, check=True
    )
    print(
        f"{len(trials):,} trials: {time.perf_counter() - began:.1f} s,",
        f"{core_seconds() - spent:.1f} core-s,",
        f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB",
    )
