"""The diffusion model on the shooter data: against JAGS's estimates, and HSSM's speed.

Usage: python benchmarks/shooter_speed.py FOLDER --python PYTHON_WITH_HSSM
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import compare, core_seconds

import hsdt

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--python", default=sys.executable)
parser.add_argument("--out", default="shooter")
arguments = parser.parse_args()

trials = arguments.folder / "study1_trials.csv"
began = core_seconds()
fit = hsdt.fit(
    "ddm",
    trials,
    columns={"participant": "subject", "response": "resp0DS1S", "stimulus": "object0NG1G"},
    deadline=0.851,
    formulas=["threshold + start ~ race0W1B", "drift + nondecision ~ stimulus * race0W1B"],
)
our_seconds = core_seconds() - began
fit.save(arguments.out)
print(f"Converged: {fit.converged}, in {our_seconds:.0f} core-seconds")
jags = pd.read_csv(arguments.folder / "study1_jags_posterior.csv")
names = {"threshold": "muAlpha", "start": "muBeta", "nondecision": "muNDT", "drift": "muDelta"}
for name, theirs in names.items():
    own = fit.parameters.query("parameter == @name")["estimate"]
    other = jags.loc[jags["parameter"].str.startswith(theirs), "Mean"]
    print(f"{name}: {own.round(3).tolist()}; JAGS {other.round(3).tolist()}", flush=True)

coefficients = fit.tree["hierarchy_posterior"]["coefficient"][..., :12]
with tempfile.TemporaryDirectory() as scratch:
    output, peer = Path(scratch, "draws.npy"), Path(__file__).parent / "peers/shooter_hssm.py"
    # One core, so that XLA's idle threads are not charged to it.
    command = ["taskset", "-c", "0", arguments.python, peer, trials, output, "1", "300", "200"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    theirs = np.load(output)
compare(
    coefficients["term"].to_numpy(),
    ("hsdt", np.moveaxis(coefficients.to_numpy(), -1, 0), our_seconds),
    ("HSSM, on its own link scales", theirs, float(printed.split()[-1])),
)
