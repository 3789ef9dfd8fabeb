"""The modes of the published model's pooled likelihood, on topics where we miss the paper.

Usage: python benchmarks/published_modes.py PILOT_FOLDER TOPIC...
SciPy profiles each block over non-decision time, without hsdt. Each pair of modes is standardised
by the posterior SDs in benchmarks/pilot/published.csv.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, signal, special

GRID = np.arange(0.10, 0.34, 0.003)
folder, topics = Path(sys.argv[1]), sys.argv[2:]
people = pd.read_csv(folder / "participants.csv")
paper = pd.read_csv(folder / "published_contrasts.csv", index_col="topic")
ours = pd.read_csv(Path(__file__).parent / "pilot/published.csv", index_col="topic")


def deviance(values, times, first, counts):
    threshold, a, b = values
    winner, loser, root = np.where(first, a, b), np.where(first, b, a), np.sqrt(times)
    density = threshold * np.exp(-((threshold - winner * times) ** 2) / (2 * times))
    survival = special.ndtr(threshold / root - loser * root)
    survival -= np.exp(2 * loser * threshold) * special.ndtr(-threshold / root - loser * root)
    return -counts @ np.log(np.maximum(density * survival / np.sqrt(2 * np.pi) / root**3, 1e-10))


def modes(trials):
    """Rows of log-likelihood less the best, non-decision time, threshold and mean drift."""
    cells = trials.value_counts(["rt_ms", "response"]).reset_index()
    rows, start = [], [1.5, 1.2, 1.2]
    for nondecision in GRID:
        times = np.maximum(cells["rt_ms"].to_numpy() / 1000 - nondecision, 1e-9)
        shares = (cells["count"] / len(trials)).to_numpy()
        data = (times, (cells["response"] == "a").to_numpy(), shares)
        best = optimize.minimize(deviance, start, data, "SLSQP", bounds=[(0.1, 5)] * 3, tol=1e-9)
        start = best.x
        rows.append([-best.fun * len(trials), nondecision, start[0], start[1:].mean()])
    rows = np.array(rows)
    rows[:, 0] -= rows[:, 0].max()
    return rows[signal.find_peaks(rows[:, 0])[0]]


for topic in topics:
    trials = pd.read_csv(folder / f"trials/{topic}.csv.gz")
    pooled = trials[~trials["participant"].isin(people.query("topic == @topic")["participant"])]
    own = ours.loc[topic]
    sds = np.array([own[f"{score}_natural"] / own[score] for score in ("caution", "ease")])
    theirs = paper.loc[topic, ["published_caution", "published_ease"]].to_numpy(float)
    print(f"{topic}: paper {theirs.round(1)}, hsdt [{own['caution']:.1f} {own['ease']:.1f}]")
    blocks = [modes(pooled[pooled["block"] == block]) for block in ("incompatible", "compatible")]
    for high, low in product(*blocks):
        print(
            f"  non-decision {high[1]:.3f} and {low[1]:.3f} s:",
            f"log-likelihood {high[0] + low[0]:.0f}, {((high - low)[2:] / sds).round(1)}",
        )
