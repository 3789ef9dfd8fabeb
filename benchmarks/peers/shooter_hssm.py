"""The shooter design in HSSM. Writes the group-level draws, and prints the core-seconds.

Usage: python shooter_hssm.py TRIALS.csv OUTPUT.npy SEED WARMUP DRAWS
It needs jax 0.8.2; under 0.12 its sampler leaks memory.
"""

import os
import sys

import hssm
import numpy as np
import pandas as pd

path, output, seed, warmup, draws = sys.argv[1:]
# Its analytic likelihood cannot censor, so it is spared the timeouts.
rows = pd.read_csv(path).dropna(subset="rt")
trials = pd.DataFrame(
    {
        "rt": rows["rt"] / 1000,
        "response": 2 * rows["resp0DS1S"] - 1,
        "participant": rows["subject"],
        "race": rows["race0W1B"] - 0.5,
        "gun": rows["object0NG1G"] - 0.5,
    }
)
designs = {"a": "race", "v": "race * gun", "t": "race * gun", "z": "race"}
model = hssm.HSSM(
    trials,
    model="ddm",
    include=[
        {"name": name, "formula": f"{name} ~ 1 + {terms} + (1 + {terms} | participant)"}
        for name, terms in designs.items()
    ],
    prior_settings="safe",
    link_settings="log_logit",
)
began = sum(os.times()[:4])
tree = model.sample(
    sampler="numpyro",
    chains=1,
    tune=int(warmup),
    draws=int(draws),
    random_seed=int(seed),
    cores=1,
    idata_kwargs={"log_likelihood": False},
)
seconds = sum(os.times()[:4]) - began
labels = {"race": ["Intercept", "race"], "race * gun": ["Intercept", "race", "gun", "race:gun"]}
names = [f"{name}_{label}" for name, terms in designs.items() for label in labels[terms]]
np.save(output, np.array([np.asarray(tree["posterior"][name]) for name in names]))
print(seconds)
