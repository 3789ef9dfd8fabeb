"""Saving loses nothing: reruns, other results, edits, locks and failed writes."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from compatibility import record
from compatibility.harness import INPUT_DIRECTORY, copy_stored_directory

import hsdt
from hsdt.study import fit as fit_module
from hsdt.study import folders

VALUES = {"mean": [1, 1.5]}


def fit_counts(model="evsd", data_seed=1, **options):
    counts = hsdt.simulate("evsd", VALUES, participants=3, ratings=4, seed=data_seed)
    options = {"method": "pooled", "starts": 1, "progress": False} | options
    return hsdt.fit(model, counts, **options)


def compute_measures(data_seed=1):
    counts = hsdt.simulate("evsd", VALUES, participants=3, seed=data_seed)
    return hsdt.measures(counts, by="condition")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def remove_hashes(directory):
    """Make the marker as hsdt 0.3.1 wrote it."""
    marker = json.loads((directory / "diagnostics.json").read_bytes())
    del marker["sha256"]
    (directory / "diagnostics.json").write_text(json.dumps(marker), "utf-8")


@pytest.fixture(autouse=True)
def backup_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("backups")
    monkeypatch.setattr(fit_module, "get_backup_directories", lambda: [directory])
    monkeypatch.setattr(fit_module, "report_html", lambda fit: "<p>report</p>")  # for speed
    return directory


@pytest.fixture
def saved(tmp_path):
    return fit_counts().save(tmp_path / "fit")


@pytest.mark.parametrize("has_hashes", [True, False])
def test_rerun_replaces_its_result_and_keeps_other_files(saved, has_hashes):
    if not has_hashes:
        remove_hashes(saved)
    (saved / "notes.txt").write_text("mine", "utf-8")
    fit_counts(seed=9, starts=2).save(saved)
    assert hsdt.load(saved).provenance["seed"] == 9
    assert (saved / "notes.txt").read_text("utf-8") == "mine"
    assert not list(saved.glob(".*"))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": "uvsd"}, "its model is evsd, not uvsd"),
        ({"method": "individual"}, "its method is pooled, not individual"),
        ({"formulas": "mean ~ condition"}, "it differs in its formulas"),
        ({"distribution": "logistic"}, "its distribution is normal, not logistic"),
        ({"data_seed": 2}, "it differs in its data"),
    ],
)
def test_another_fit_needs_replace(saved, options, reason):
    before, other = read_files(saved), fit_counts(**options)
    with pytest.raises(hsdt.InputError, match=rf"{reason}\..*replace=True") as raised:
        other.save(saved)
    assert read_files(saved) == before
    backup = re.search(r"kept in (.*), which", str(raised.value))[1]
    assert hsdt.load(backup).tree.identical(other.tree)
    assert hsdt.load(other.save(saved, replace=True)).tree.identical(other.tree)


@pytest.mark.parametrize("has_hashes", [True, False])
def test_edit_of_the_same_size_needs_replace(saved, has_hashes):
    if not has_hashes:
        remove_hashes(saved)
    table = saved / "parameters.csv"
    table.write_bytes(table.read_bytes().replace(b"mean", b"MEAN"))
    with pytest.raises(hsdt.InputError, match=r"parameters\.csv was edited"):
        fit_counts().save(saved)
    assert b"MEAN" in table.read_bytes()


@pytest.mark.parametrize("name", [*record.FITS, "iat_converged"])
def test_fit_stored_by_0_3_1_is_recognised_as_an_earlier_run(name, tmp_path, monkeypatch):
    directory = copy_stored_directory(name, tmp_path)
    monkeypatch.chdir(INPUT_DIRECTORY)
    if name in record.FITS:
        model, data_file, formulas = record.FITS[name]
        restrictions = record.RESTRICTIONS.get(name, [])
        analysis = hsdt.prepare(model, data_file, formulas=formulas, restrictions=restrictions)
    else:
        formula = f"threshold + drift + nondecision ~ block + {record.VARYING}"
        analysis = hsdt.prepare_iat("iat.csv", formulas=formula)
    with hsdt.reserve_output(directory):
        analysis.check_output(analysis.record())
        with pytest.raises(hsdt.InputError, match="its method is bayes, not pooled"):
            analysis.check_output(analysis.record() | {"method": "pooled"})


def test_input_needs_replace(saved):
    with (
        pytest.raises(hsdt.InputError, match=r"goodness\.csv is an input"),
        hsdt.reserve_output(saved, inputs=[saved / "goodness.csv"]),
    ):
        fit_counts().save(saved)


def test_tables_replace_only_their_own_earlier_run(saved, tmp_path):
    with pytest.raises(hsdt.InputError, match="holds a fit"):
        compute_measures().save(saved)
    directory = compute_measures().save(tmp_path / "measures")
    compute_measures().save(directory)
    with pytest.raises(hsdt.InputError, match="other values"):
        compute_measures(data_seed=2).save(directory)
    with pytest.raises(hsdt.InputError, match="another kind of result"):
        fit_counts().save(directory)
    fit_counts().save(directory, replace=True)
    assert read_files(directory).keys() == read_files(saved).keys()


def test_simulation_with_another_seed_is_a_rerun(tmp_path):
    def save_audit(model, seed):
        hsdt.audit(model, participants=5, sets=3, seed=seed).save(tmp_path)

    save_audit("uvsd", 1)
    save_audit("uvsd", 2)
    with pytest.raises(hsdt.InputError, match="its model is uvsd, not evsd"):
        save_audit("evsd", 2)


def test_lock_excludes_other_processes_and_ends_with_its_holder(tmp_path):
    script = (
        "import sys, filelock; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); "
        "print(flush=True); input()"
    )
    stale = tmp_path / f".hsdt-{'0' * 32}"
    stale.mkdir()
    command = [sys.executable, "-c", script, tmp_path / folders.LOCK_FILE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(hsdt.InputError, match="Another run"):
            fit_counts().save(tmp_path, replace=True)
        assert stale.exists()
        holder.kill()
    fit_counts().save(tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_full_disk_is_named_and_the_fit_is_kept(saved, monkeypatch, backup_directory):
    before, write_bytes = read_files(saved), Path.write_bytes

    def fail_in_output(path, content):
        if saved in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_in_output)
    with pytest.raises(OSError, match=f"disk that holds {re.escape(str(saved))} is full"):
        fit_counts(seed=5).save(saved)
    assert read_files(saved) == before
    (backup,) = backup_directory.iterdir()
    assert hsdt.load(backup).provenance["seed"] == 5
    assert (backup / "parameters.csv").is_file()


def test_file_that_cannot_be_moved_leaves_the_old_result(saved, monkeypatch):
    """Windows refuses to move a file that a spreadsheet has open."""
    before, replace = read_files(saved), Path.replace

    def fail_for_open_file(source, target):
        if saved / "parameters.csv" in (source, target):
            raise PermissionError(errno.EACCES, "used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_for_open_file)
    with pytest.raises(hsdt.OutputError, match=r"parameters\.csv \(used by another.*kept in"):
        fit_counts(seed=5).save(saved)
    assert read_files(saved) == before
