"""Building Stan programs into a cache keyed by sources, flags and version."""

import hashlib
import os
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from hsdt import progress
from hsdt.backends.cmdstan.process import run_concurrently
from hsdt.backends.cmdstan.scratch import create_scratch_directory
from hsdt.backends.cmdstan.toolchain import (
    Toolchain,
    ensure_toolchain,
    get_cache_directory,
    lock_cache_entry,
)
from hsdt.backends.sources import STAN_DIRECTORY, expand_includes
from hsdt.errors import ToolchainError
from hsdt.processes import available_cores

OPTIMISATION_LEVEL = 3
_VECTOR_FLAGS = {
    "avx512": "-mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma",
    "avx2": "-mavx2 -mfma",
    "none": "",
}


def get_vector_instructions() -> str:
    """The widest vector instructions to build for: this processor's, or HSDT_VECTOR."""
    from numpy._core._multiarray_umath import __cpu_features__ as features

    widest = "avx512" if features.get("AVX512_SKX") else "avx2" if features.get("AVX2") else "none"
    chosen = os.environ.get("HSDT_VECTOR", widest).lower()
    if chosen not in _VECTOR_FLAGS:
        raise ToolchainError(f"HSDT_VECTOR is {chosen!r}; set it to avx512, avx2 or none.")
    return chosen


def get_executable_path(source: Path, toolchain: Toolchain) -> Path:
    key = _digest(expand_includes(source), _settings(toolchain, _flags()))
    return get_cache_directory() / "programs" / f"{source.stem}-{key}"


def build_executable(source: Path) -> Path:
    """The executable for a Stan program, built unless the cache has it."""
    toolchain = ensure_toolchain()
    executable = get_executable_path(source, toolchain)
    if not executable.exists():
        main = executable.with_name(f"main-{_digest(_settings(toolchain, _flags()))}.o")
        with lock_cache_entry(executable):
            if not executable.exists():
                progress.say(f"Building the {source.stem} model (once, in a few minutes)")
                with create_scratch_directory(executable.parent, "build-") as scratch:
                    _build_in(scratch, source, main, toolchain).replace(executable)
    return executable


def _build_in(scratch: Path, source: Path, main: Path, toolchain: Toolchain) -> Path:
    stan, translated = scratch / source.name, scratch / "model.hpp"
    stan.write_text(expand_includes(source), "utf-8")
    stanc = [str(toolchain.cmdstan / "bin/stanc"), "--O1", f"--o={translated}", stan.name]
    _check(
        subprocess.run(
            stanc, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    )

    def make(rule: str, **paths: Path | str) -> None:
        # Make would expand a dollar sign in a path.
        settings = [f"{name}={str(path).replace('$', '$$')}" for name, path in paths.items()]
        _check(_make(toolchain, rule, *_flags(), *settings))

    def compile_main() -> None:
        # CmdStan's own main.o has other flags, and Eigen's alignment must agree across objects.
        with lock_cache_entry(main):
            if not main.exists():
                make("hsdt-compile", SOURCE="src/cmdstan/main.cpp", OUTPUT=scratch / "main.o")
                (scratch / "main.o").replace(main)

    model, program = scratch / "model.o", scratch / "program"
    compile_model = partial(make, "hsdt-compile", SOURCE=translated, OUTPUT=model)
    steps: list[Callable[[], None]] = [compile_model, compile_main]
    run_concurrently(steps, scratch, available_cores())
    link = partial(make, "hsdt-link", SOURCE=model, MAIN=main, OUTPUT=program)
    run_concurrently([link], scratch, 1)
    return program


def _flags() -> tuple[str, ...]:
    optimisation = f"{_VECTOR_FLAGS[get_vector_instructions()]} -fno-math-errno -DNDEBUG -w"
    return (
        "STAN_NO_RANGE_CHECKS=true",
        "STAN_THREADS=",
        f"O={OPTIMISATION_LEVEL}",
        f"CXXFLAGS_OPTIM={optimisation}",
    )


def _make(toolchain: Toolchain, *arguments: str) -> subprocess.CompletedProcess[str]:
    return toolchain.make("-f", "makefile", "-f", str(STAN_DIRECTORY / "build.mk"), *arguments)


@cache
def _settings(toolchain: Toolchain, flags: tuple[str, ...]) -> str:
    """Everything but the source that decides what a build gives."""
    printed = _make(toolchain, "hsdt-flags", *flags)
    _check(printed)
    rules = (STAN_DIRECTORY / "build.mk").read_text("utf-8")
    return f"{toolchain.cmdstan} {toolchain.version} {printed.stdout.splitlines()[-1]} {rules}"


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def _check(step: subprocess.CompletedProcess[str]) -> None:
    if step.returncode != 0:
        if "Killed" in step.stdout:
            remedy = "The compiler ran out of memory; it needs about 3 GB a core."
        elif "No space left" in step.stdout:
            remedy = "The disk is full; free some space or set HSDT_CACHE to another disk."
        else:
            remedy = "`hsdt doctor` shows which CmdStan was used."
        raise ToolchainError(f"Building a Stan program failed. {remedy}\n{step.stdout[-2000:]}")
