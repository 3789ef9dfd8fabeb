"""One effect at a time, recovered from simulated IATs with 1% fast guesses.

Usage: python benchmarks/iat_recovery.py [--sizes 20 150 900]
"""

import argparse
import resource
import time

import hsdt

parser = argparse.ArgumentParser()
parser.add_argument("--sizes", nargs="+", type=int, default=[20, 150, 900])
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

print("participants,simulated,converged,seconds,peak_gb,log threshold,log drift,decisions")
for size in arguments.sizes:
    for score, effect in {"caution": 0.2, "ease": -0.25}.items():
        trials = hsdt.simulate_iat(size, **{score: effect}, fast_guesses=0.01, seed=arguments.seed)
        began = time.perf_counter()
        fit = hsdt.fit_iat(trials, seed=arguments.seed, progress=False)
        seconds = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        coefficients = fit.tree["hierarchy_posterior"]["coefficient"]
        found = [
            coefficients.sel(term=f"{parameter} block[incompatible - compatible]")
            for parameter in ("threshold", "drift")
        ]
        estimates = ",".join(f"{float(d.mean()):.3f} ({float(d.std()):.3f})" for d in found)
        decisions = " / ".join(fit.contrasts["decision_small"])
        print(
            f"{size},{score} {effect},{fit.converged},{seconds:.0f},{peak:.1f},"
            f"{estimates},{decisions}",
            flush=True,
        )
