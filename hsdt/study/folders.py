"""Locking an output directory, and writing a result into it completely or not at all."""

import errno
import hashlib
import json
import os
import re
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd
from filelock import FileLock, Timeout

from hsdt.errors import InputError, OutputError, format_option
from hsdt.json_text import to_json
from hsdt.processes import STOPPERS
from hsdt.version import __version__

MARKER = "diagnostics.json"  # written last: a result is complete only if this lists its files
LOCK_FILE = ".hsdt.lock"
TREE_FILES = ("posterior.nc", "estimates.nc")  # of a Bayesian fit, and of one without draws
INTERRUPTED = "writing was interrupted"
_STAGING_NAME = re.compile(r"\.hsdt-[0-9a-f]{32}")
_FORMULA_START = re.compile(r"[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, lock it, test that it is writable and remove stale staging directories.

    The system releases the lock however the process ends. On exit, the directories that this
    created are removed if they are empty.
    """
    ancestors = [directory, *directory.absolute().parents]
    missing = [path for path in ancestors if not os.path.lexists(path)]
    existing = next((path for path in ancestors if path not in missing), None)
    hint = f"Choose another {format_option('out')} directory."
    if existing is None or not existing.is_dir():
        raise InputError(f"{existing or ancestors[-1]} is not a directory. {hint}")
    with ExitStack() as stack:
        for path in reversed(missing):
            stack.callback(_remove_if_empty, path)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_hold_lock(directory / LOCK_FILE))
            for path in directory.iterdir():
                if _STAGING_NAME.fullmatch(path.name):
                    shutil.rmtree(path, ignore_errors=True)
            with tempfile.TemporaryFile(dir=directory) as probe:
                probe.write(bytes(4096))
                probe.flush()
                os.fsync(probe.fileno())
        except Timeout:
            raise InputError(f"Another run is using {directory} now. {hint}") from None
        except OSError as error:
            message = format_write_error(directory, error)
            kind = OutputError if _is_disk_full(error) else InputError
            raise kind(f"{message} {hint}") from error
        yield


@contextmanager
def staged_result(
    directory: Path, diagnostics: Mapping[str, object], staging: Path | None = None
) -> Iterator[Path]:
    """A hidden directory whose files replace the result in `directory` if the block succeeds.

    The caller holds a lock and has checked what may be overwritten. Without `staging`, the
    hidden directory is created inside `directory`.
    """
    stage = (staging or directory) / f".hsdt-{uuid.uuid4().hex}"
    try:
        with name_write_errors(directory):
            stage.mkdir(parents=True)
            yield stage
            files = sorted(stage.iterdir())
            marker = {
                **diagnostics,
                "hsdt": __version__,
                "files": {file.name: file.stat().st_size for file in files},
                "sha256": {file.name: hash_file(file) for file in files},
            }
            (stage / MARKER).write_text(to_json(marker) + "\n", "utf-8")
            for file in stage.iterdir():
                with file.open("rb+") as stream:  # Windows cannot sync a read-only descriptor
                    os.fsync(stream.fileno())
            with _delay_interrupts():
                if directory.is_dir():
                    _swap_files(stage, directory, [file.name for file in files])
                else:
                    stage.rename(directory)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def name_write_errors(path: Path | str) -> Iterator[None]:
    """Give an OSError its path, which the system omits when a write fails."""
    try:
        yield
    except OutputError, BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(format_write_error(path, error)) from error


def format_write_error(path: Path | str, error: OSError) -> str:
    reason, name = error.strerror or str(error), path.absolute() if isinstance(path, Path) else path
    if _is_disk_full(error):
        return f"The disk that holds {name} is full ({reason})."
    return f"Cannot write to {name} ({reason})."


def read_marker(directory: Path) -> dict[str, Any]:
    """The marker of the result in `directory`; empty if hsdt wrote none there."""
    try:
        marker = json.loads((directory / MARKER).read_bytes())
    except OSError, ValueError:
        return {}
    is_marker = isinstance(marker, dict) and "hsdt" in marker
    return marker if is_marker and isinstance(marker.get("files"), dict | list) else {}


def list_result_files(directory: Path) -> list[str]:
    """The names of the files in `directory` that its marker lists."""
    listed = read_marker(directory).get("files", ())
    present = directory.iterdir() if listed else ()
    return sorted(path.name for path in present if path.name in listed and path.is_file())


def hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_csv(table: pd.DataFrame, destination: Path | IO[str]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = [name for name in table.columns if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.copy()
    for name in text:
        safe[name] = table[name].map(_escape_formula)
    safe = safe.rename(columns=_escape_formula)
    safe.to_csv(destination, index=False, lineterminator="\n", encoding="utf-8")


def _escape_formula(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA_START.match(value)
    return f"'{value}" if risky and not _NEGATIVE_NUMBER.fullmatch(str(value)) else value


def _is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


@contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    lock = FileLock(path)
    lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        # POSIX must unlink before the release, or it could unlink the next holder's file.
        # Windows cannot unlink an open file, which also makes the later attempt safe.
        try:
            path.unlink(missing_ok=True)
        except OSError:
            lock.release()
            with suppress(OSError):
                path.unlink()
        else:
            lock.release()


def _swap_files(stage: Path, directory: Path, names: list[str]) -> None:
    """Move the old result out and the new one in. A failed move restores the old result.

    Windows refuses to move a file that another program, such as a spreadsheet, has open.
    """
    affected = sorted({*names, *list_result_files(directory)})
    backup = stage / "backup"
    backup.mkdir()
    # If the machine stops between the moves, the directory must not pass for a result.
    interim = {"converged": False, "faults": [INTERRUPTED], "hsdt": __version__, "files": affected}
    (stage / "interim").write_text(to_json(interim), "utf-8")
    old_names = [name for name in [MARKER, *affected] if os.path.lexists(directory / name)]
    moves = [(directory / name, backup / name) for name in old_names]
    moves.insert(int(MARKER in old_names), (stage / "interim", directory / MARKER))
    moves += [(stage / name, directory / name) for name in names]
    with ExitStack() as rollback:
        for source, target in moves:
            with name_write_errors(directory / target.name):
                source.replace(target)
            rollback.callback(target.replace, source)
        (stage / MARKER).replace(directory / MARKER)
        rollback.pop_all()


@contextmanager
def _delay_interrupts() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = [
        signal.signal(stopper, lambda number, _: caught.append(number)) for stopper in STOPPERS
    ]
    try:
        yield
    finally:
        for stopper, handler in zip(STOPPERS, handlers, strict=True):
            signal.signal(stopper, handler)
        for number in caught[:1]:
            signal.raise_signal(number)
