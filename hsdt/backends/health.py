"""The state of both back ends, for `hsdt doctor`."""

import os
import platform
import sys
from functools import partial

from hsdt.backends.base import prepare_program
from hsdt.backends.cmdstan.build import (
    build_executable,
    get_executable_path,
    get_vector_instructions,
)
from hsdt.backends.cmdstan.process import run_concurrently
from hsdt.backends.cmdstan.toolchain import (
    PINNED_VERSION,
    find_toolchain,
    get_cache_directory,
    users_toolchain,
)
from hsdt.backends.sources import list_stan_files
from hsdt.processes import available_cores
from hsdt.version import __version__

_PREPARE_HINT = "`hsdt doctor --prepare` does so now"


def build_all_programs() -> None:
    first, *others = list_stan_files()
    build_executable(first)  # this one fills two cores, since CmdStan's main is compiled beside it
    tasks = [partial(build_executable, stan_file) for stan_file in others]
    run_concurrently(tasks, get_cache_directory(), available_cores())


def describe_installation() -> list[str]:
    stanli_version = prepare_program(list_stan_files()[0], "stanli").versions["stanli"]
    return [
        f"hsdt {__version__}, Python {platform.python_version()}, {available_cores()} cores",
        f"Default back end: stanli {stanli_version} is ready. It needs no compiler or network.",
        "Optional back end, for --backend cmdstan:",
        *(f"  {line}" for line in _describe_cmdstan()),
    ]


def _describe_cmdstan() -> list[str]:
    if sys.platform == "win32":
        return ["On Windows it is available only inside WSL."]
    cache = get_cache_directory()
    writable = os.access(next(path for path in [cache, *cache.parents] if path.exists()), os.W_OK)
    lines = [
        f"Vector instructions: {get_vector_instructions()}",
        f"Cache: {cache}" + ("" if writable else " (read-only; set HSDT_CACHE to build elsewhere)"),
    ]
    users = users_toolchain()
    if users is not None and (fault := users.fault()):
        lines.append(f"Your CmdStan at {users.cmdstan} is not used: {fault}.")
    toolchain = find_toolchain()
    if toolchain is None:
        return [
            *lines,
            f"CmdStan: not installed. Its first fit installs {PINNED_VERSION} and a compiler from "
            f"conda-forge (a 210 MB download, 1 GB on disk); {_PREPARE_HINT}.",
        ]
    owner = "installed by hsdt" if toolchain.prefix else "your own"
    lines.append(f"CmdStan: {toolchain.version} at {toolchain.cmdstan} ({owner})")
    built = {file.stem: get_executable_path(file, toolchain).exists() for file in list_stan_files()}
    lines += [f"Model {name}: {'built' if done else 'not built'}" for name, done in built.items()]
    if all(built.values()):
        return [*lines, "Ready. No network is needed."]
    return [*lines, f"Each model is built on first use, with no network; {_PREPARE_HINT}."]
