"""This process's cores, and its response to a request to stop."""

import atexit
import gc
import os
import signal
import sys

STOPPERS = (signal.SIGINT, signal.SIGTERM)


def available_cores() -> int:
    """The cores this process may use, which on a cluster are fewer than the machine's."""
    cores = os.process_cpu_count() or 1
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def install_signal_handlers() -> None:
    """Make SIGINT and SIGTERM unwind the stack, which stops Stan and removes scratch files."""

    def exit_on_interrupt(*_: object) -> None:
        for number in STOPPERS:  # a second signal must not cut the cleanup short
            signal.signal(number, signal.SIG_IGN)
        sys.exit("hsdt: Interrupted.")

    signal.signal(signal.SIGINT, exit_on_interrupt)
    # stanli's sampler watches for SIGINT alone, and an exception cannot pass through it.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    atexit.register(gc.freeze)  # collecting every imported module would delay the exit by a second
