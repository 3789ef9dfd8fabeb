"""The build cache, on a mock CmdStan whose compiler copies its input and logs the call."""

import os
import socket
import subprocess
import sys

import pytest
from support import run

from hsdt.backends.cmdstan import build, scratch, toolchain
from hsdt.errors import ToolchainError

MAKEFILE = "CMDSTAN_VERSION := {}\nCOMPILE.cpp = sh compile $(CXXFLAGS_OPTIM)\nLINK.cpp = sh link\n"
COMPILE = 'while [ "$1" != -o ]; do shift; done; echo "$3" >> "$LOG"; sleep 0.2; cp "$3" "$2"'
LINK = 'for output; do :; done; cp "$1" "$output"'
STANC = '#!/bin/sh\ngrep -q broken "$3" && echo "no such thing" && exit 1\ncp "$3" "${2#--o=}"'


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "OneDrive - My $University"
    files = {
        "cmdstan/makefile": MAKEFILE.format("2.39.0"),
        "cmdstan/compile": COMPILE,
        "cmdstan/link": LINK,
        "cmdstan/bin/stanc": STANC,
        "cmdstan/src/cmdstan/main.cpp": "",
        "model.stan": "#include part.stan\n",
        "part.stan": "first",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / "cmdstan/bin/stanc").chmod(0o755)
    for name, path in {"CMDSTAN": "cmdstan", "HSDT_CACHE": "cache", "LOG": "log"}.items():
        monkeypatch.setenv(name, str(home / path))
    monkeypatch.setenv("CXX", "sh")
    return home


def test_eight_processes_build_once_and_leave_cmdstan_alone(home):
    before = set((home / "cmdstan").rglob("*"))
    script = "import sys; from hsdt.backends.cmdstan.build import *"
    script += "; print(build_executable(Path(sys.argv[1])))"
    command = [sys.executable, "-c", script, home / "model.stan"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    printed = {process.communicate()[0] for process in processes}
    assert printed == {f"{build.build_executable(home / 'model.stan')}\n"}
    assert len((home / "log").read_text().splitlines()) == 2  # the model and main
    assert set((home / "cmdstan").rglob("*")) == before


def test_a_changed_include_flag_or_version_builds_anew(home, monkeypatch):
    monkeypatch.setenv("HSDT_VECTOR", "avx2")
    built = [build.build_executable(home / "model.stan")]
    (home / "part.stan").write_text("second")
    built.append(build.build_executable(home / "model.stan"))
    monkeypatch.setenv("HSDT_VECTOR", "none")
    built.append(build.build_executable(home / "model.stan"))
    (home / "cmdstan/makefile").write_text(MAKEFILE.format("2.40.0"))
    build._settings.cache_clear()
    built.append(build.build_executable(home / "model.stan"))
    assert len(set(built)) == 4
    assert [path.read_text().strip() for path in built[:2]] == ["first", "second"]


def test_a_failed_build_shows_why_and_caches_nothing(home):
    (home / "part.stan").write_text("broken")
    with pytest.raises(ToolchainError, match="no such thing"):
        build.build_executable(home / "model.stan")
    assert [path.suffix for path in (home / "cache/programs").iterdir()] == [".lock"]


def test_only_abandoned_scratch_directories_are_removed(tmp_path):
    script = "import os, pathlib, sys; from hsdt.backends.cmdstan import scratch\n"
    script += "with scratch.create_scratch_directory(pathlib.Path(sys.argv[1]), 'x-'): os._exit(0)"
    with scratch.create_scratch_directory(tmp_path, "x-") as in_use:
        subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
        (unrelated := tmp_path / "x-data").mkdir()
        assert len(list(tmp_path.iterdir())) == 3
        with scratch.create_scratch_directory(tmp_path, "x-") as latest:
            assert set(tmp_path.iterdir()) == {in_use, unrelated, latest}
    assert list(tmp_path.iterdir()) == [unrelated]


def test_doctor_explains_and_prepares(home):
    assert "iat: not built" in run("doctor").stdout
    assert "Ready" in run("doctor", "--prepare").stdout
    (home / "cmdstan/makefile").write_text(MAKEFILE.format("2.30.1"))
    explained = run("doctor").stdout
    assert "older than 2.39" in explained
    assert "hsdt doctor --prepare" in explained


def test_no_compiler_and_no_network_give_one_message(home, monkeypatch):
    with socket.socket() as refusing_socket:  # a proxy of our own that refuses every connection
        refusing_socket.bind(("127.0.0.1", 0))
        for name in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing_socket.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", os.devnull)
        finished = run("doctor", "--prepare")
    assert finished.returncode == 1
    assert "Traceback" not in finished.stderr
    assert "HSDT_CACHE" in finished.stderr.splitlines()[-1]
    assert toolchain.find_toolchain() is None
