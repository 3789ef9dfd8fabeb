"""hsdt against brms on rating UVSD, in effective draws per core-second.

Usage: python benchmarks/rating_speed.py ROC6.csv --rscript RSCRIPT_WITH_BRMS
brms's program is built with hsdt's compiler flags and sampled with brms's defaults.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np
from measure import compare, core_seconds

import hsdt
from hsdt.backends.cmdstan.build import build_executable

parser = argparse.ArgumentParser()
parser.add_argument("roc6", type=Path)
parser.add_argument("--rscript", default="Rscript")
parser.add_argument("--topic", default="Koen-2013_immediate")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

fit_model = hsdt.fit
began = core_seconds()
fit = fit_model(
    "uvsd",
    arguments.roc6,
    columns={"participant": "id", "topic": "exp"},
    topic=arguments.topic,
    wide="{signal}_{response}",
    scale=["3new", "2new", "1new", "1old", "2old", "3old"],
    criteria="shared",
    seed=arguments.seed,
)
our_seconds = core_seconds() - began
ours = [fit.tree["posterior"][name].to_numpy() for name in ("mean", "sd", "criterion")]

with tempfile.TemporaryDirectory() as scratch:
    paths = [Path(scratch, name) for name in ("counts.csv", "brms.stan", "data.json")]
    counts = fit.trials.query("count > 0")
    counts.assign(
        signal=counts["tree"].cat.codes, response=counts["category"].cat.codes + 1
    ).to_csv(paths[0])
    peer = Path(__file__).parent / "peers/rating_brms.R"
    subprocess.run([arguments.rscript, peer, *paths], check=True)
    model = cmdstanpy.CmdStanModel(exe_file=build_executable(paths[1]))
    began = core_seconds()
    sampled = model.sample(str(paths[2]), chains=4, seed=arguments.seed, show_progress=False)
    their_seconds = core_seconds() - began
    draws = sampled.draws_xr(["b", "b_disc", "b_Intercept"])

theirs = [
    draws["b"].values[..., 0],
    np.exp(-draws["b_disc"].values[..., 0]),
    draws["b_Intercept"].values[..., 2],
]
print(f"hsdt converged: {fit.converged}; brms divergences: {sampled.divergences.sum()}")
compare(("mean", "sd", "criterion"), ("hsdt", ours, our_seconds), ("brms", theirs, their_seconds))
