"""Finding the user's CmdStan, or installing a pinned one with its compiler."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from hsdt import progress
from hsdt.errors import ToolchainError

PINNED_VERSION = "2.39.0"


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path
    prefix: Path | None = None  # the conda environment, when hsdt installed it

    @property
    def version(self) -> str:
        makefile = (self.cmdstan / "makefile").read_text("utf-8")
        found = re.search(r"^CMDSTAN_VERSION := (\S+)", makefile, re.MULTILINE)
        return found[1] if found else "0"

    def fault(self) -> str | None:
        """Why this CmdStan cannot build programs."""
        if not (self.cmdstan / "makefile").is_file() or not (self.cmdstan / "bin/stanc").is_file():
            return "it has no bin/stanc; run `make build` there"
        if _parse_version(self.version) < _parse_version(PINNED_VERSION):
            return f"version {self.version} is older than {PINNED_VERSION}"
        compiler = os.environ.get("CXX", "").strip() or "c++"
        missing = [tool for tool in ("make", compiler.split()[0]) if not shutil.which(tool)]
        return f"{missing[0]} is not on the PATH" if missing else None

    def environment(self) -> dict[str, str]:
        """The variables that a build needs."""
        if self.prefix is None:
            return dict(os.environ)
        # Flags meant for another compiler would change a build without changing its cache key.
        foreign = {"CXX", "CC", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS", "CPATH", "MAKEFLAGS"}
        variables = {name: value for name, value in os.environ.items() if name not in foreign}
        variables["PATH"] = os.pathsep.join([str(self.prefix / "bin"), os.defpath])
        compilers = sorted(self.prefix.glob("bin/*-clang++")) + sorted(
            self.prefix.glob("bin/*-g++")
        )
        return variables | {"CXX": compilers[0].name}

    def make(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        # The conda package records TBB's absolute path unquoted, which breaks on a space.
        relative = ["TBB_INC=../../include"] if self.prefix else []
        return subprocess.run(
            ["make", *relative, *arguments],
            cwd=self.cmdstan,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )


def get_cache_directory() -> Path:
    return Path(os.environ.get("HSDT_CACHE") or user_cache_path("hsdt")).expanduser().absolute()


def users_toolchain() -> Toolchain | None:
    """The CmdStan that cmdstanpy would use, fit for building or not."""
    from cmdstanpy import cmdstan_path

    try:
        return Toolchain(Path(os.environ.get("CMDSTAN") or cmdstan_path()).absolute())
    except ValueError:
        return None


def find_toolchain() -> Toolchain | None:
    """The toolchain to build with, if one is there already."""
    users = users_toolchain()
    if users is not None and users.fault() is None:
        return users
    prefix = _prefix()
    return Toolchain(prefix / "bin/cmdstan", prefix) if (prefix / "complete").exists() else None


def ensure_toolchain() -> Toolchain:
    if sys.platform == "win32":
        raise ToolchainError(
            "On Windows, the cmdstan back end needs WSL (`wsl --install`). "
            "Use the default back end, stanli, which needs no compiler."
        )
    if (found := find_toolchain()) is not None:
        return found
    prefix = _prefix()
    with lock_cache_entry(prefix):
        if not (prefix / "complete").exists():
            _install(prefix)
    return Toolchain(prefix / "bin/cmdstan", prefix)


def lock_cache_entry(entry: Path) -> FileLock:
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = entry.with_name(entry.name + ".lock")
        lock.touch()
    except OSError as error:
        raise ToolchainError(
            f"Cannot write to the cache {get_cache_directory()} ({error.strerror}). "
            "Set HSDT_CACHE to a folder that you may write to."
        ) from error
    return FileLock(lock)


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _prefix() -> Path:
    return get_cache_directory() / f"cmdstan-{PINNED_VERSION}"


def _install(prefix: Path) -> None:
    progress.say(f"Installing CmdStan {PINNED_VERSION} and a compiler into {prefix} (once, 1 GB)")
    command = [
        sys.executable,
        "-P",
        "-m",
        "hsdt.backends.cmdstan.install",
        str(prefix),
        PINNED_VERSION,
    ]
    cause = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.strip()
    if not (prefix / "complete").exists():
        raise ToolchainError(
            "The cmdstan back end found no CmdStan, and could not install it from conda-forge. "
            "Run `hsdt doctor --prepare` once where there is a network, with HSDT_CACHE set to "
            "a folder that this machine sees too; or set CMDSTAN to a CmdStan of your own. "
            f"The cause: {cause[:300]}"
        )
