"""Default IAT fits on real topics, whole and on 30 participants drawn from each.

Usage: python benchmarks/iat_convergence.py TRIALS_FOLDER TOPIC... [--sizes 30 0]
A size of 0 is the whole topic.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hsdt

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("topics", nargs="+")
parser.add_argument("--sizes", nargs="+", type=int, default=[30, 0])
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

print("topic,participants,converged,seconds,draws,steps,r_hat,ess,quadrature_error,remedies")
for size in arguments.sizes:
    for topic in arguments.topics:
        trials = pd.read_csv(arguments.folder / f"{topic}.csv.gz")
        if size:
            rng = np.random.default_rng(arguments.seed)
            drawn = rng.choice(trials["participant"].unique(), size, replace=False)
            trials = trials[trials["participant"].isin(drawn)]
        began = time.perf_counter()
        fit = hsdt.fit_iat(trials, seed=arguments.seed, progress=False)
        found = fit.diagnostics
        remedies = " + ".join(remedy.rpartition(": ")[2][:-1] for remedy in found["remedies"])
        print(
            f"{topic},{fit.description['participants']},{fit.converged},"
            f"{time.perf_counter() - began:.0f},{found['draws_per_chain']},"
            f"{found['steps_per_draw']:.0f},{found['max_r_hat']:.3f},"
            f"{min(found['min_ess_bulk'], found['min_ess_tail']):.0f},"
            f"{found['quadrature']['total_error']:.2f},{remedies}",
            flush=True,
        )
