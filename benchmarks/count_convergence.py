"""Default hierarchical fits of the real detection and tree data.

Usage: python benchmarks/count_convergence.py DATA_FOLDER [NAME_PREFIX...]
"""

import sys
import time
from pathlib import Path

import pandas as pd

import hsdt

folder, prefixes = Path(sys.argv[1]), tuple(sys.argv[2:]) or ("",)
fits = {}

dube = {"columns": {"signal": "item_type", "topic": "experiment"}, "wide": "n_{response}"}
for experiment in "12":
    for model, formulas in {
        "uvsd": ["mean ~ item_type", "criterion ~ condition"],
        "2htm": ["detect_signal ~ item_type", "guess ~ condition"],
    }.items():
        options = dube | {"topic": experiment, "noise": ["lure"], "formulas": formulas}
        fits[f"dube {experiment} {model}"] = (model, "dube2012_binary_strength/counts.csv", options)

ratings = {
    "columns": {"participant": "id", "topic": "exp"},
    "wide": "{signal}_{response}",
    "scale": ["3new", "2new", "1new", "1old", "2old", "3old"],
}
for model in ("uvsd", "dpsd", "msd", "2htm"):
    for name in pd.read_csv(folder / "mptinr_rating_rocs/roc6.csv")["exp"].unique():
        options = ratings | {"topic": name}
        fits[f"roc6 {model} {name}"] = (model, "mptinr_rating_rocs/roc6.csv", options)

quad = {"formulas": "AC_good + AC_bad + D + G + OB ~ condition"}
fits["quad"] = ("quad", "calanchini_iat_quad/counts.csv", quad)
pratte = {"columns": {"participant": "sub", "signal": "cond", "response": "resp"}, "items": True}
fits["pratte"] = ("uvsd", "pratte2010_trials/prm09.csv", pratte)

print("fit,participants,converged,seconds,draws,steps,remedies")
for prefix in prefixes:
    for name, (model, file, options) in fits.items():
        if name.startswith(prefix):
            began = time.perf_counter()
            fit = hsdt.fit(model, folder / file, progress=False, **options)
            found = fit.diagnostics
            remedies = " + ".join(remedy.rpartition(": ")[2][:-1] for remedy in found["remedies"])
            print(
                f"{name},{fit.description['participants']},{fit.converged},"
                f"{time.perf_counter() - began:.0f},{found['draws_per_chain']},"
                f"{found['steps_per_draw']:.0f},{remedies}",
                flush=True,
            )
            if not name.startswith(("roc6", "dube")):
                print(fit.parameters.round(4).to_string(), file=sys.stderr)
