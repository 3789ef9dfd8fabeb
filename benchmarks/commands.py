"""Times every command and its Python call on simulated data, small and large, then the peers.

Usage: python benchmarks/commands.py [--only REGEX] [--data FOLDER] [--numpyro PYTHON]
           [--hssm PYTHON] [--brms RSCRIPT]
Each case that runs replaces its row of benchmarks/commands.csv. `--only` matches labels such as
"fit ddm, large"; a case that reads a fit needs the one that writes it, in this run or in --work.
A peer runs where its interpreter and --data are given.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hsdt

HERE = Path(__file__).parent.absolute()
RESULTS = HERE / "commands.csv"
CONDITION = "--formula '{} ~ condition'".format
# A name, its Python function, its input, the input's small and large sizes, and its arguments.
CASES = [
    ("help", "", None, (0,), "--help"),
    ("doctor", "", None, (0,), "doctor"),
    ("power", "regression_power", None, (0,), "power 0.15"),
    ("plan", "write_plan", None, (0,), "plan {out}/plan.toml"),
    ("demo", "demo", None, (0,), "demo --out {out}"),
    ("dscore", "dscores", "iat", (40, 30_000), "dscore {file}"),
    ("measures", "measures", "ratings", (30, 30_000), "measures {file} --by condition --out {out}"),
    ("fit uvsd", "fit", "ratings", (30, 500), f"fit uvsd {{file}} {CONDITION('mean')}"),
    ("fit 2htm", "fit", "ratings", (30, 500), f"fit 2htm {{file}} {CONDITION('detect_signal')}"),
    ("check", "check", None, (30, 500), "check fit_uvsd_{n} --out {out}"),
    ("sensitivity", "sensitivity", None, (30, 500), "sensitivity fit_uvsd_{n} --out {out}"),
    ("compare", "compare", None, (30, 500), "compare fit_uvsd_{n} fit_2htm_{n} --out {out}"),
    ("individual evsd", "fit", "ratings", (30, 500), "fit evsd {file} --method individual"),
    ("individual uvsd", "fit", "ratings", (30, 500), "fit uvsd {file} --method individual"),
    ("nested", "nested_test", None, (30, 500), "nested individual_evsd_{n} individual_uvsd_{n}"),
    ("recover", "recover", "ratings", (30, 500), "recover uvsd,dpsd {file} --out {out}"),
    ("audit", "audit", None, (40, 400), "audit uvsd --participants {n} --out {out}"),
    ("predict", "predict", "values", (3, 300), "predict ddm {file}"),
    ("fit rdm", "fit", "rdm", (20, 400), f"fit rdm {{file}} {CONDITION('threshold')}"),
    ("fit ddm", "fit", "ddm", (20, 400), f"fit ddm {{file}} {CONDITION('drift')}"),
    ("freeze", "freeze_plan", "plan", (2, 390), "freeze {file}"),
    ("dry run", "check_plan", "plan", (2, 390), "run {file} --dry-run"),
    ("run", "run_plan", "plan", (2, 20), "run {file} --out {out}"),
    ("status", "study_status", None, (2, 20), "status run_{n}"),
    ("calibrate", "calibrate", "plan", (4, 40), "calibrate {file} --sets {n} --out {out}"),
    ("design", "design_analysis", "plan", (4, 40), "design {file} --sets {n} --out {out}"),
    ("iat", "fit_iat", "iat", (40, 9000), "iat {file} --out {out}"),
]
PEERS = {
    "numpyro": ("iat_speed.py", "ideology2_pilot/trials/blackwhite.csv.gz", "--python"),
    "brms": ("rating_speed.py", "mptinr_rating_rocs/roc6.csv", "--rscript"),
    "hssm": ("shooter_speed.py", "pleskac2018_shooter", "--python"),
}
PLAN = """\
[data]
trials = "{}/*.csv"
scale = [0, 1]
[model]
name = "evsd"
formulas = "mean ~ condition"
[rehearsal]
participants = 20
within = {{ condition = [1, 2] }}
"""


def simulated(kind, size):
    people = {"participants": size, "seed": size}
    if kind == "iat":
        return hsdt.simulate_iat(ease=-0.2, **people)
    if kind == "ratings":
        return hsdt.simulate("uvsd", {"mean": [1.0, 1.6], "sd": 1.3}, ratings=6, **people)
    if kind == "values":
        return pd.DataFrame(
            {"threshold": 1.2, "drift": np.linspace(-3, 3, size), "nondecision": 0.3}
        )
    values = {
        "rdm": {"threshold": [1.0, 1.4], "drift": 2.6, "drift_error": 1.0},
        "ddm": {"threshold": 1.4, "drift": [-1.5, 2.0], "nondecision": 0.35, "drift_sd": 0.5},
    }
    return hsdt.simulate(kind, values[kind], trials=80, **people)


def input_file(work, kind, size):
    path = work / f"{kind}{size}.{'toml' if kind == 'plan' else 'csv'}"
    if kind == "plan":
        (work / path.stem).mkdir(exist_ok=True)
        for topic in range(size):
            counts = hsdt.simulate("evsd", {"mean": [1.0, 1.6]}, seed=topic)
            counts.to_csv(work / path.stem / f"{topic}.csv", index=False)
        path.write_text(PLAN.format(path.stem))
    elif not path.exists():
        simulated(kind, size).to_csv(path, index=False)
    return path.name


def measured(work, function, arguments):
    """Memory is that of the largest process."""
    command = [sys.executable, HERE / "timed_command.py", "times.json", function, *arguments]
    began = time.perf_counter()
    with (work / "last.log").open("w") as log:
        process = subprocess.Popen(command, cwd=work, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if (status := os.waitstatus_to_exitcode(status)) not in (0, 3):
        sys.exit((work / "last.log").read_text())
    return {
        "status": status,
        "seconds": time.perf_counter() - began,
        "command": usage.ru_utime + usage.ru_stime,
        **json.loads((work / "times.json").read_text()),
    }


def record(row):
    earlier = [pd.read_csv(RESULTS)] if RESULTS.exists() else []
    table = pd.concat([*earlier, pd.DataFrame([row])])
    table = table.drop_duplicates(["case", "size"], keep="last")
    names = [case[0] for case in CASES]
    table = table.iloc[np.lexsort([table["size"], table["case"].map(names.index)])]
    table.to_csv(RESULTS, index=False, float_format="%.2f")


def time_commands(work, only):
    for name, function, kind, sizes, template in CASES:
        for size, label in zip(sizes, ("small", "large"), strict=False):
            if re.search(only, f"{name}, {label}"):
                out = f"{name.replace(' ', '_')}_{size}"
                shutil.rmtree(work / out, ignore_errors=True)
                (work / out).mkdir()
                file = kind and input_file(work, kind, size)
                text = template + " --out {out}" * (function == "fit")
                arguments = shlex.split(text.format(file=file, n=size, out=out))
                row = {"case": name, "size": size, **measured(work, function, arguments)}
                print(pd.DataFrame([row]).round(2).to_dict("records")[0], flush=True)
                record(row)


parser = argparse.ArgumentParser()
parser.add_argument("--only", default="")
parser.add_argument("--work", type=Path, help="a folder to keep the inputs and results in")
parser.add_argument("--data", type=Path)
for peer in PEERS:
    parser.add_argument(f"--{peer}")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    folder = (options.work or Path(scratch)).absolute()
    folder.mkdir(exist_ok=True)
    time_commands(folder, options.only)
    for peer, (script, data, option) in PEERS.items():
        if options.data and (interpreter := getattr(options, peer)):
            command = [HERE / script, (options.data / data).absolute(), option, interpreter]
            subprocess.run([sys.executable, *command], cwd=scratch, check=True)
print(pd.read_csv(RESULTS).to_string(index=False))
