"""hsdt against the same IAT model in NumPyro, in effective draws per core-second.

Usage: python benchmarks/iat_speed.py TRIALS.csv.gz --python PYTHON_WITH_NUMPYRO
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
parser.add_argument("trials", type=Path)
parser.add_argument("--python", default=sys.executable)
parser.add_argument("--participants", type=int, default=150)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

trials = pd.read_csv(arguments.trials)
trials = trials[
    trials["participant"].isin(trials["participant"].unique()[: arguments.participants])
]
prepare = hsdt.prepare_iat
began = core_seconds()
analysis = prepare(trials)
fit = analysis.run(hsdt.Sampling(seed=arguments.seed))
our_seconds = core_seconds() - began
ours = fit.tree["posterior"]["contrast"].transpose("score", "chain", "draw").to_numpy()

design, modelled = analysis.design, analysis.dataset.trials
with tempfile.TemporaryDirectory() as scratch:
    data = Path(scratch, "trials.npz")
    np.savez(
        data,
        participant=design.groupings[0].member_of_unit[design.unit_of_row],
        block=(modelled["block"] == "incompatible").to_numpy(int),
        response=(modelled["response"] != analysis.options["responses"][0]).to_numpy(int),
        rt=modelled["rt"].to_numpy(),
        prior_mean=[coefficient.prior_mean for coefficient in design.fixed],
        prior_sd=[coefficient.prior_scale for coefficient in design.fixed],
        spread_prior=[c.prior_scale for c in design.groupings[0].coefficients],
        start=design.first_guess(),
    )
    peer = Path(__file__).parent / "peers/iat_numpyro.py"
    outputs = [Path(scratch, f"chain{core}.npy") for core in range(2)]
    # One core a chain, so that XLA's idle threads are not charged to it.
    command = [arguments.python, peer, data]
    chains = [
        subprocess.Popen(
            [
                "taskset",
                "-c",
                str(core),
                *command,
                output,
                str(arguments.seed + core),
                "400",
                "800",
            ],
            stdout=subprocess.PIPE,
        )
        for core, output in enumerate(outputs)
    ]
    their_seconds = sum(float(chain.communicate()[0]) for chain in chains)
    fixed = np.stack([np.load(output) for output in outputs])

theirs = []
for index, regression in enumerate(design.regressions[:3]):
    level, difference = fixed[..., 2 * index], fixed[..., 2 * index + 1]
    to_natural = regression.parameter.link.to_natural
    theirs.append(to_natural(level + difference / 2) - to_natural(level - difference / 2))

print(f"hsdt converged: {fit.converged}")
compare(fit.contrasts["score"], ("hsdt", ours, our_seconds), ("NumPyro", theirs, their_seconds))
