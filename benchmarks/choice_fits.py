"""Racing diffusion on Forstmann's data, and the cost of ten times the trials.

Usage: python benchmarks/choice_fits.py DATA_FOLDER
"""

import sys
from pathlib import Path

from measure import core_seconds, spent, time_calls

import hsdt
from hsdt.engine.tuning import Chains

time_calls(Chains, "advance", "sampling")


def timed(name, *arguments, **options):
    began, spent["sampling"] = core_seconds(), 0
    fit = hsdt.fit(*arguments, progress=False, **options)
    found = fit.diagnostics
    print(
        f"{name}: converged {fit.converged}, {core_seconds() - began:.0f} core-s,",
        f"{found['draws_per_chain']} draws of {found['steps_per_draw']:.0f} steps;",
        f"{1000 * spent['sampling'] / found['chains'] / found['draws_per_chain']:.1f} ms a draw",
        flush=True,
    )
    return fit


forstmann = timed(
    "Forstmann",
    "rdm",
    Path(sys.argv[1]) / "forstmann2008_rt/forstmann.csv",
    columns={"participant": "subjects", "stimulus": "S", "response": "R"},
    formulas="threshold ~ E",
)
print(forstmann.contrasts[["score", "estimate", "low", "high", "decision_large"]])

values = {"threshold": 1.4, "drift": [-2.5, 2.5], "nondecision": 0.35, "drift_sd": 0.5}
for trials in (50, 500):
    simulated = hsdt.simulate("ddm", values, participants=40, trials=trials, deadline=1.2)
    timed(
        f"ddm, {2 * trials} simulated trials each", "ddm", simulated, formulas="drift ~ condition"
    )
