"""Which files in an output directory a new result may overwrite."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsdt.errors import InputError, format_option
from hsdt.options import RunOptions, to_path, validated
from hsdt.study.folders import (
    INTERRUPTED,
    MARKER,
    hash_file,
    list_result_files,
    lock_directory,
    read_marker,
)

STUDY_RECORD = Path(".hsdt/study.json")
STUDY_FILES = {"topics.csv", "calibration.csv", "decisions.csv"}  # a study's summary has one

# From a directory that holds a result, to why that is not an earlier run of the new result.
ConflictFinder = Callable[[Path], str | None]


@dataclass(frozen=True)
class Reservation:
    """A locked output directory."""

    directory: Path
    replace: bool
    input_paths: tuple[Path, ...]

    def check(self, file_names: Collection[str], find_conflict: ConflictFinder) -> None:
        """Raise InputError if writing `file_names` would lose anything but an earlier run."""
        for name in [*file_names, MARKER]:
            if (self.directory / name).is_dir():
                raise InputError(f"{self.directory / name} is a directory. Move it.")
        if not self.replace and (conflict := self._find_conflict(file_names, find_conflict)):
            raise build_overwrite_error(conflict)

    def _find_conflict(
        self, file_names: Collection[str], find_conflict: ConflictFinder
    ) -> str | None:
        directory, marker = self.directory, read_marker(self.directory)
        result_files = list_result_files(directory)
        for name in [*file_names, *result_files]:
            path = directory / name
            if path.exists() and any(path.samefile(other) for other in self.input_paths):
                return f"{path} is an input of this analysis"
        if not marker and (directory / STUDY_RECORD).exists():
            return f"{directory} holds a study"
        if "topic" in marker and (directory.resolve().parent.parent / STUDY_RECORD).exists():
            return f"{directory} holds a topic of a study"
        for name in [*file_names, *([] if marker else [MARKER])]:
            if os.path.lexists(directory / name) and name not in result_files:
                return f"{directory / name} is not part of an hsdt result and would be overwritten"
        if not result_files or marker.get("faults") == [INTERRUPTED]:
            return None
        return find_edit(directory) or find_conflict(directory)


_reservation: ContextVar[Reservation | None] = ContextVar("reservation", default=None)


@contextmanager
def reserve_output(
    directory: str | os.PathLike[str],
    *,
    replace: bool = False,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
) -> Iterator[Reservation]:
    """Lock an output directory, so that a fit inside the block is refused before it samples
    if it could not be saved there.

    Args:
        replace: Allow `save` inside the block to overwrite a different or edited result.
        inputs: Files and directories that the analysis reads, which must not be overwritten.
    """
    path, outer = to_path("out", directory), _reservation.get()
    replace = validated(RunOptions, {"replace": replace}).replace
    sources = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    input_paths = [
        file
        for source in (to_path("inputs", source) for source in sources if source is not None)
        for file in (source.glob("*") if source.is_dir() else [source])
        if file.exists()
    ]
    if outer is not None and path.exists() and path.samefile(outer.directory):
        yield Reservation(path, replace or outer.replace, (*outer.input_paths, *input_paths))
        return
    reservation = Reservation(path, replace, tuple(input_paths))
    with lock_directory(path), _reservation.set(reservation):
        yield reservation


def check_reserved_output(file_names: Collection[str], find_conflict: ConflictFinder) -> None:
    """Check the reserved directory, if there is one, before long work starts."""
    if reservation := _reservation.get():
        reservation.check(file_names, find_conflict)


def find_edit(directory: Path, ignored_suffixes: tuple[str, ...] = ()) -> str | None:
    """Describe the first file of the result in `directory` that changed after it was written."""
    marker = read_marker(directory)
    if not isinstance(marker.get("files"), dict):
        return None
    hashes = marker.get("sha256", {})  # hsdt 0.3.1 recorded only sizes
    for name in list_result_files(directory):
        path = directory / name
        if path.suffix not in ignored_suffixes and (
            path.stat().st_size != marker["files"][name]
            or (name in hashes and hash_file(path) != hashes[name])
        ):
            return describe_edit(path)
    return None


def describe_edit(path: Path) -> str:
    return f"{path} was edited after hsdt wrote it"


def describe_other_result(directory: Path) -> str:
    names = set(list_result_files(directory))
    if any(name.endswith(".nc") for name in names):
        return f"{directory} holds a fit"
    return f"{directory} holds {'a study' if names & STUDY_FILES else 'another kind of result'}"


def find_difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """Describe the first key whose values differ. Keys that only one side has are ignored."""
    for key in (key for key in new if key in old and old[key] != new[key]):
        if isinstance(old[key], str) and len(old[key]) < 40 and "\n" not in old[key]:
            return f"its {key} is {old[key]}, not {new[key]}"
        return f"it differs in its {key}"
    return None


def build_overwrite_error(conflict: str) -> InputError:
    return InputError(
        f"{conflict}. Choose another output directory, or pass "
        f"{format_option('replace', True)} to overwrite it."
    )
