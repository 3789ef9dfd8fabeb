"""A study's folder: whose it is, and the state of each topic in it."""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsdt.json_text import to_json
from hsdt.study.folders import (
    LOCK_FILE,
    MARKER,
    list_result_files,
    lock_directory,
    name_write_errors,
)
from hsdt.study.overwrite import (
    STUDY_FILES,
    STUDY_RECORD,
    build_overwrite_error,
    describe_other_result,
    find_edit,
)
from hsdt.study.tables import Tables

FINISHED = ("done", "not converged")
_IGNORED_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini", LOCK_FILE}
_SUMMARY = ".summary"  # its staging directory; no topic's name starts with a dot


@dataclass(frozen=True)
class Job:
    """One topic's work. `key` is a digest of all that its result depends on."""

    name: str
    folder_name: str
    key: str
    max_draws: int


@dataclass(frozen=True)
class StudyFolder:
    path: Path
    replace: bool = False  # whether other results and edited files may be overwritten

    @property
    def private(self) -> Path:
        return self.path / STUDY_RECORD.parent

    def result(self, job: Job) -> Path:
        return self.path / "topics" / job.folder_name

    def log(self, job: Job) -> Path:
        return self.path / "logs" / f"{job.folder_name}.log"

    def orders(self, key: str) -> Path:
        return self.private / "jobs" / f"{key}.json"

    def lock(self, job: Job) -> FileLock:
        return self._get_lock(job.folder_name)

    def _get_lock(self, name: str) -> FileLock:
        return FileLock(self.private / "locks" / f"{name}.lock")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the directory for one run, and refuse one that holds anything but a study."""
        with lock_directory(self.path):
            if not self.replace and (conflict := self._find_conflict()):
                raise build_overwrite_error(conflict)
            with name_write_errors(self.path):
                self.private.mkdir(exist_ok=True)
            self._remove_stale_files()
            yield

    def _find_conflict(self) -> str | None:
        result_files = set(list_result_files(self.path))
        if result_files and not result_files & STUDY_FILES:
            return describe_other_result(self.path)
        names = {path.name for path in self.path.iterdir()} - _IGNORED_FILE_NAMES
        if names and self.private.name not in names:
            return f"{self.path} holds files that are not a study's, such as {min(names)!r}"
        return find_edit(self.path)

    def _remove_stale_files(self) -> None:
        """Remove what killed writers left. A SLURM job that is still writing holds its lock."""
        for path in [*self.private.glob(".*"), *self.private.glob("jobs/.*")]:
            with suppress(OSError):
                path.unlink()
        for path in self.private.glob("staging/*"):
            with suppress(Timeout), self._get_lock(path.name).acquire(timeout=0):
                shutil.rmtree(path, ignore_errors=True)

    def check_topics(self, jobs: Iterable[Job]) -> None:
        """Refuse to fit a topic again if the user edited its tables or its report."""
        for job in [] if self.replace else jobs:
            # A changed tree or batch file is damaged, and is why the topic is fitted again.
            if conflict := find_edit(self.result(job), ignored_suffixes=(".nc", ".json")):
                raise build_overwrite_error(conflict)

    def save_summary(self, tables: Tables) -> None:
        """The caller has claimed the directory. The user may have edited a file since."""
        if not self.replace:
            result_files = list_result_files(self.path)
            for name in tables.file_names if result_files else ():
                if (self.path / name).exists() and name not in result_files:
                    raise build_overwrite_error(f"{self.path / name} is not part of the study")
            if conflict := find_edit(self.path):
                raise build_overwrite_error(conflict)
        tables.save(self.path, staging=self.staging(_SUMMARY))

    def record(self) -> dict[str, Any] | None:
        """What the last run was asked to do."""
        return read_json(self.path / STUDY_RECORD)

    def keep_record(self, record: dict[str, Any]) -> None:
        for folder in (
            self.private / "jobs",
            self.private / "locks",
            self.path / "logs",
            self.path / "topics",
        ):
            with name_write_errors(folder):
                folder.mkdir(exist_ok=True)
        write_json(self.path / STUDY_RECORD, record)

    def staging(self, name: str) -> Path:
        """A place to write, cleared of what a killed writer left. The caller holds its lock."""
        shutil.rmtree(self.private / "staging" / name, ignore_errors=True)
        return self.private / "staging" / name

    def finished(self) -> dict[str, dict[str, Any]]:
        """The diagnostics of every whole result, by its folder's name."""
        found = {path.name: _whole_result(path) for path in self.path.glob("topics/[!.]*")}
        return {name: diagnostics for name, diagnostics in found.items() if diagnostics}

    def unfinished(self, jobs: Iterable[Job]) -> list[Job]:
        return [job for job in jobs if self.state(job)[0] not in FINISHED]

    def state(self, job: Job) -> tuple[str, str]:
        """A topic's state, and why."""
        result = _whole_result(self.result(job))
        if result and is_current(result, job):
            return (
                ("done", "")
                if result["converged"]
                else ("not converged", "; ".join(result["faults"]))
            )
        lines = (
            self.log(job).read_text("utf-8", "replace").strip().splitlines()
            if self.log(job).is_file()
            else []
        )
        try:
            with self.lock(job).acquire(timeout=0):
                pass
        except Timeout:
            return "running", lines[-1] if lines else ""
        except OSError:  # someone who may only read the folder
            pass
        if lines and job.key in lines[0] and lines[-1] != "Done.":
            explained = lines[-1].startswith("hsdt: ")
            return "failed", lines[-1] if explained else f"Stopped after: {lines[-1]}"
        return ("outdated", "its data or settings have changed") if result else ("waiting", "")


def is_current(result: dict[str, Any], job: Job) -> bool:
    topic, draws = result["topic"], result["draws_per_chain"]
    # A budget that was never reached had no part in the result.
    same_budget = topic["max_draws"] == job.max_draws or draws < min(
        topic["max_draws"], job.max_draws
    )
    return bool(topic["key"] == job.key and same_budget)


def read_json(path: Path) -> dict[str, Any] | None:
    try:
        value = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    return value if isinstance(value, dict) else None


def write_json(path: Path, value: object) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with name_write_errors(path):
            partial.write_text(to_json(value), "utf-8")
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _whole_result(folder: Path) -> dict[str, Any] | None:
    marker = read_json(folder / MARKER)
    if (
        marker is None
        or "topic" not in marker
        or not all((folder / n).is_file() for n in marker["files"])
    ):
        return None
    # Tables may be edited in a spreadsheet; what a later run reads must be as it was written.
    read = [name for name in marker["files"] if name.endswith((".nc", ".json"))]
    whole = all((folder / name).stat().st_size == marker["files"][name] for name in read)
    return marker if whole else None
