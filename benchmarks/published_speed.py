"""The published specification against the same model as a scalar Stan loop.

Usage: python benchmarks/published_speed.py PILOT_FOLDER TOPIC [--iterations 24]
The loop is timed over a few iterations, and extrapolated to 4 chains of 2,000.
"""

import argparse
import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
from measure import core_seconds

import hsdt
from hsdt.backends.cmdstan.build import build_executable

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("topic")
parser.add_argument("--iterations", type=int, default=24)
arguments = parser.parse_args()

began = core_seconds()
analysis = hsdt.prepare_iat(
    arguments.folder / f"trials/{arguments.topic}.csv.gz",
    participants=arguments.folder / "participants.csv",
    spec="published",
)
fit = analysis.run()
ours = core_seconds() - began
print(f"hsdt, all four blocks: {ours:.0f} core-seconds; converged: {fit.converged}", flush=True)

trials, hierarchy = analysis.dataset.trials, fit.tree["hierarchy_posterior"]
people = analysis.design.groupings[0].members
blocks = analysis.design.regressions[0].predictors["block"].levels
data = {
    "n_trials": len(trials),
    "n_people": len(people),
    "person": pd.Index(people).get_indexer(trials["participant"].astype(str)) + 1,
    "block": pd.Index(blocks).get_indexer(trials["block"].astype(str)) + 1,
    "response": 1 + (trials["response"] != analysis.options["responses"][0]).to_numpy(int),
    "rt": trials["rt"].to_numpy(),
}


def by_block(values):
    return np.maximum(values.reshape(*values.shape[:-1], 4, 4).swapaxes(-1, -2), 0.01)


# The loop starts at one of hsdt's draws, and its metric is the
# posterior's variances: the best that its warm-up could find.
kept = fit.tree["participant_posterior"]["participant_effect"]
location = hierarchy["coefficient"].sel(draw=kept["draw"]).to_numpy()
draws = {
    "location": by_block(location),
    "spread": by_block(hierarchy["participant_sd"].sel(draw=kept["draw"]).to_numpy()),
    "own": by_block(location[:, :, None] + kept.to_numpy()),
}
variances = np.concatenate([np.log(values).var(axis=(0, 1)).ravel() for values in draws.values()])
executable = build_executable(Path(__file__).parent / "peers/iat_scalar.stan")
model = cmdstanpy.CmdStanModel(exe_file=executable)
with tempfile.TemporaryDirectory() as scratch:
    began = core_seconds()
    run = model.sample(
        data,
        chains=1,
        seed=1,
        inits={name: values[0, -1] for name, values in draws.items()},
        inv_metric=variances,
        step_size=0.05,
        iter_warmup=arguments.iterations // 2,
        iter_sampling=arguments.iterations // 2,
        save_warmup=True,
        output_dir=scratch,
        show_progress=False,
    )
    seconds = core_seconds() - began
    steps = run.draws(inc_warmup=True)[:, 0, run.column_names.index("n_leapfrog__")]
gradient = seconds / steps.sum()
print(f"Loop: {1e3 * gradient:.0f} ms a gradient; steps {steps.astype(int).tolist()}")
typical = steps[len(steps) // 2 :].mean()
for label, count in [("with an ideal metric throughout", typical), ("at full depth", 1023)]:
    total = 4 * 2000 * count * gradient
    print(f"Extrapolated {label}: {total / 3600:.0f} core-hours, {total / ours:.0f} times hsdt's")
