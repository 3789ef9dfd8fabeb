"""Temporary directories that a later run removes if their own run was killed."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_LOCK_FILE = "owner.lock"
_MARKER_FILE = "locked"  # written once the lock is held, so that a new directory is left alone


@contextmanager
def create_scratch_directory(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield a new directory in `parent`, after removing abandoned ones with the same prefix."""
    prefix += f"{platform.node()}-"  # some cluster file systems keep locks within one machine
    for marker in list(parent.glob(f"{prefix}*/{_MARKER_FILE}")):
        with suppress(Timeout, OSError), FileLock(marker.with_name(_LOCK_FILE), timeout=0):
            shutil.rmtree(marker.parent)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as name:
        directory = Path(name)
        with FileLock(directory / _LOCK_FILE):
            (directory / _MARKER_FILE).touch()
            yield directory
            (directory / _MARKER_FILE).unlink()
