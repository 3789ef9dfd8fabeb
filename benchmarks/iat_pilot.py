"""Both specifications on the 39 pilot topics, beside the paper.

Usage:
    hsdt run benchmarks/pilot/SPEC.toml --out STUDY
    python benchmarks/iat_pilot.py SPEC [STUDY]

The study's finished topics replace their rows of benchmarks/pilot/SPEC.csv, which is summarised.
"""

import re
import sys
from pathlib import Path

import pandas as pd

import hsdt
from hsdt.inference.regressions import least_squares

SCORES = ["caution", "ease", "nondecision"]
HERE = Path(__file__).parent
PILOT = HERE / "../../shared/data/ideology2_pilot"


def topic_row(study, topic, people):
    folder = study / "topics" / topic
    fit, log = hsdt.load(folder), hsdt.topic_log(study, topic)
    row = {
        "topic": topic,
        "converged": fit.converged,
        "r_hat": fit.diagnostics["max_r_hat"],
        "divergences": fit.diagnostics["divergences"],
        "draws": fit.diagnostics["draws_per_chain"],
        "core_seconds": int(re.search(r"Took (\d+)", log)[1]),
        "disk_mb": sum(file.stat().st_size for file in folder.iterdir()) / 1e6,
    }
    for contrast in fit.contrasts.itertuples():
        name = contrast.score
        row |= {name: contrast.standardized, f"{name}_natural": contrast.estimate}
        row[f"{name}_decision"] = contrast.decision_small
    # hsdt gives no regressions for an unconverged fit; the comparison needs every topic.
    scores = fit.scores.set_index("participant")[SCORES]
    for outcome in ("d1", "explicit"):
        found = least_squares(scores, people.loc[topic, outcome])
        row |= {f"{outcome}_{one['score']}": one["beta"] for one in found}
        row[f"{outcome}_r2"] = found[0]["r2"]
        if outcome == "d1":
            row |= {f"d1_r2_without_{one['score']}": one["r2_without"] for one in found}
    return row


spec = sys.argv[1]
path = HERE / f"pilot/{spec}.csv"
table = pd.read_csv(path) if path.exists() else pd.DataFrame()
for study in map(Path, sys.argv[2:]):
    people = pd.read_csv(PILOT / "participants.csv", dtype={"participant": str})
    people = people.set_index(["topic", "participant"]).sort_index()
    finished = hsdt.study_status(study).query("state in ('done', 'not converged')")["topic"]
    rows = pd.DataFrame([topic_row(study, topic, people) for topic in finished])
    table = pd.concat([table, rows]).drop_duplicates("topic", keep="last").sort_values("topic")
    table.to_csv(path, index=False, float_format="%.4g")

table = table.set_index("topic")
print(f"{len(table)} topics, {table['converged'].sum()} converged")
print(table[["core_seconds", "disk_mb", "r_hat"]].agg(["sum", "median", "min", "max"]))
print(table.filter(regex="^d1_").abs().mean(), table.filter(regex="^explicit_").mean(), sep="\n")
for score in SCORES:
    signs = table[score].gt(0).map({True: "positive", False: "negative"})
    print(f"\n{score}: mean {table[score].mean():.2f}, {table[f'{score}_natural'].mean():.3f}")
    print(pd.crosstab(table[f"{score}_decision"], signs))
print(f"\nCaution with non-decision: r = {table['caution'].corr(table['nondecision']):.2f}")
if spec == "published":
    paper = pd.read_csv(PILOT / "published_contrasts.csv", index_col="topic").reindex(table.index)
    for score in ("caution", "ease"):
        ours, theirs = table[score], paper[f"published_{score}"]
        print(f"\n{score} with the paper's: r = {ours.corr(theirs):.3f}")
        both = table[["converged", "r_hat"]].assign(ours=ours, paper=theirs)
        print(both[(ours - theirs).abs() > (0.1 * theirs.abs()).clip(3.5)].round(2))
else:
    published = pd.read_csv(HERE / "pilot/published.csv", index_col="topic").reindex(table.index)
    for score in SCORES:
        ours, theirs = table[f"{score}_natural"], published[f"{score}_natural"]
        print(f"\n{score} with `published`: r = {ours.corr(theirs):.2f}", end=", ")
        print(f"the same sign in {(ours * theirs > 0).sum()}")
