"""Input at and past the stated limits, under caps of 6 GB of memory and 120 core-seconds.

Usage: python benchmarks/limits.py
"""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import hsdt

HEADER = "participant,block,rt_ms"
BLOCKS = ("compatible", "incompatible")


def write_trials(path, participants, trials):
    rows = [f",{block},{500 + 7 * n}\n" for n in range(trials // 2) for block in BLOCKS]
    with path.open("w") as file:
        file.write(HEADER + "\n")
        file.writelines("".join(f"{who}{row}" for row in rows) for who in range(participants))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (6 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    write_trials(Path("full.csv"), 50_000, 200)
    write_trials(Path("over.csv"), 50_001, 200)
    write_trials(Path("crowd.csv"), 20_001, 40)
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"1,compatible,500\n" * 10**6) * 500)
    Path("wide.csv").write_text(HEADER + ",x" * 100_000 + "\n1,compatible,500\n")
    Path("big.eqn").write_text("old hit d\n" * 90_000)
    Path("big.toml").write_text("# nothing\n" * 300_000)
    hsdt.simulate("evsd", {}).to_csv("counts.csv", index=False)
    cases = {
        "10,000,000 rows": ["dscore", "full.csv"],
        "10,000,200 rows": ["dscore", "over.csv"],
        "8.5 GB when unpacked": ["dscore", "bomb.csv.gz"],
        "100,000 columns": ["dscore", "wide.csv"],
        "20,001 participants": ["iat", "crowd.csv", "--out", "out"],
        "90,000 branches": ["fit", "big.eqn", "counts.csv", "--out", "out"],
        "a plan of 3 MB": ["run", "big.toml", "--dry-run"],
        "30 crossed columns": [
            *["fit", "evsd", "counts.csv", "--out", "out", "--formula"],
            "mean ~ " + "*".join(f"x{n}" for n in range(30)),
        ],
    }
    for name, arguments in cases.items():
        process = subprocess.Popen(
            [sys.executable, "-m", "hsdt", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=cap,
        )
        message = process.stderr.read().decode().strip().rpartition("\n")[2]
        _, status, usage = os.wait4(process.pid, 0)
        print(
            f"{name}: status {os.waitstatus_to_exitcode(status)},",
            f"{usage.ru_utime + usage.ru_stime:.1f} core-s, {usage.ru_maxrss / 1e6:.1f} GB;",
            message[-100:],
            flush=True,
        )
