"""In-process execution of the `hsdt` command, and access to the recorded files."""

import csv
import io
import json
import shlex
import shutil
import signal
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import pandas as pd

STORED_DIRECTORY = Path(__file__).parents[1] / "stored/format1"
INPUT_DIRECTORY = Path(__file__).parent / "inputs"
SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"

(_CONSOLE_SCRIPT,) = entry_points(group="console_scripts", name="hsdt")


@dataclass(frozen=True)
class CommandResult:
    exit_status: int
    stdout: str
    stderr: str

    def parse_csv(self):
        assert self.stdout, self.stderr
        return pd.read_csv(io.StringIO(self.stdout))


def run_command(command_line, working_directory="."):
    """Call the console script's entry point, restoring the global state that it modifies."""
    stdout, stderr, exit_status = io.StringIO(), io.StringIO(), 0
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with (
            chdir(working_directory),
            patch("sys.argv", ["hsdt", *shlex.split(command_line)]),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            warnings.catch_warnings(),
        ):
            exit_status = _CONSOLE_SCRIPT.load()() or 0
    except SystemExit as error:
        exit_status = error.code or 0
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return CommandResult(exit_status, stdout.getvalue(), stderr.getvalue())


def copy_stored_directory(name, parent_directory):
    """Copy or extract the stored directory `name` into `parent_directory`, and return the copy."""
    if (STORED_DIRECTORY / name).is_dir():
        shutil.copytree(STORED_DIRECTORY / name, parent_directory / name)
    else:
        shutil.unpack_archive(STORED_DIRECTORY / f"{name}.tar.xz", parent_directory, filter="data")
    return parent_directory / name


def load_snapshot(name):
    return json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text("utf-8"))


def parse_header(csv_text):
    return next(csv.reader(io.StringIO(csv_text)), [])


def list_output_files(output_directory):
    """Map each non-hidden file's relative path to its header, which is empty unless it is CSV."""
    paths = [path.relative_to(output_directory) for path in output_directory.rglob("*.*")]
    return {
        path.as_posix(): (
            parse_header((output_directory / path).read_text("utf-8"))
            if path.suffix == ".csv"
            else []
        )
        for path in sorted(paths)
        if not any(part.startswith(".") for part in path.parts)
    }


def flatten_mapping(mapping, prefix=""):
    """Flatten nested dictionaries, and lists of them, to one dictionary with dotted keys."""
    flattened = {}
    for key, value in mapping.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            flattened |= flatten_mapping(value, f"{prefix}{key}.")
        else:
            flattened[f"{prefix}{key}"] = value
    return flattened


def assert_contains_mapping(actual, expected):
    """Assert that every nested key of `expected` has the same value in `actual`."""
    actual, expected = flatten_mapping(actual), flatten_mapping(expected)
    assert {key: actual[key] for key in expected if key in actual} == expected
