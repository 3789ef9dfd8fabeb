"""Runs one hsdt command, timing the Python call inside it and that call's NUTS runs.

Usage: python benchmarks/timed_command.py TIMES.json FUNCTION ARGUMENT...
"""

import json
import re
import resource
import sys
from importlib import import_module
from pathlib import Path

from measure import spent, time_calls

import hsdt
from hsdt.cli.main import main

output, name, *sys.argv[1:] = sys.argv[1:]


if name:
    time_calls(sys.modules[getattr(hsdt, name).__module__], name, "python")
if name in ("demo", "fit", "fit_iat"):
    time_calls(import_module("hsdt.backends.stanli").StanliModel, "sample_chains", "nuts")
try:
    main()
finally:
    # This process's ru_maxrss would count the memory of the one that started it.
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    Path(output).write_text(json.dumps({**spent, "memory_gb": peak / 1e6}))
