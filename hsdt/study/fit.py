"""A finished fit, and its output directory."""

import os
import shutil
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import platformdirs
import xarray as xr

from hsdt.errors import ConvergenceWarning, HsdtError, InputError
from hsdt.inference.results import FORMAT_VERSION, Results
from hsdt.inference.upgrade import upgrade_tree
from hsdt.options import to_path
from hsdt.report.findings import summary_text
from hsdt.report.page import notebook_html, report_html
from hsdt.study.fit_identity import find_fit_conflict
from hsdt.study.folders import TREE_FILES, staged_result, write_csv
from hsdt.study.overwrite import reserve_output

_CSV_TABLES = (
    "exclusions",
    "parameters",
    "contrasts",
    "scores",
    "regressions",
    "goodness",
    "checks",
    "participant_checks",
    "quantiles",
)
FIT_FILES = ("report.html", *TREE_FILES, *(f"{name}.csv" for name in _CSV_TABLES))


class Fit(Results):
    """The draws are in `tree`, a DataTree that ArviZ reads; the tables are properties."""

    _is_stored = False  # whether a file holds this fit, so that a failed save cannot lose it

    def save(
        self, folder: str | os.PathLike[str], *, replace: bool = False, staging: Path | None = None
    ) -> Path:
        """Write the output directory, completely or not at all.

        An earlier run of the same model and method on the same data is replaced. If saving
        fails, the fit is kept in another directory, which the error names.

        Args:
            replace: Also overwrite a different result, an edited file or a file of the same name.
            staging: For a study, which has locked and checked `folder`: where to write first.
        """
        directory = to_path("folder", folder)
        try:
            if staging is None:
                with reserve_output(directory, replace=replace) as reservation:
                    outcomes = set(self.regressions.get("outcome", ()))
                    reservation.check(
                        [self._tree_file, *self._csv_files, "report.html"],
                        partial(find_fit_conflict, self.specification, self.trials, outcomes),
                    )
                    self._write_result(directory)
            else:
                self._write_result(directory, staging)
        except Exception as error:
            if self._is_stored:
                raise
            message = self._write_backup()
            if isinstance(error, HsdtError):
                raise type(error)(f"{error} {message}") from error
            error.add_note(message)
            raise
        self._is_stored = True
        return directory

    @property
    def _tree_file(self) -> str:
        return TREE_FILES[not self.is_bayesian]

    @property
    def _csv_files(self) -> dict[str, str]:
        return {f"{name}.csv": name for name in _CSV_TABLES if name in self.tree.children}

    def _write_result(self, directory: Path, staging: Path | None = None) -> None:
        with staged_result(directory, self.diagnostics, staging) as stage:
            self._write_tree(stage)
            for file_name, name in self._csv_files.items():
                write_csv(self.table(name), stage / file_name)
            (stage / "report.html").write_text(self.report(), "utf-8")

    def _write_tree(self, directory: Path) -> None:
        # HDF5 can crash on a full disk, so it writes to memory and Python to the file.
        (directory / self._tree_file).write_bytes(self.tree.to_netcdf(engine="h5netcdf"))

    def _write_backup(self) -> str:
        """Store the fit in the first backup location that works, and say where."""
        for parent in get_backup_directories():
            directory = None
            try:
                parent.mkdir(parents=True, exist_ok=True)
                directory = Path(tempfile.mkdtemp(prefix="hsdt-fit-", dir=parent))
                self._write_tree(directory)
            except OSError:
                if directory:
                    shutil.rmtree(directory, ignore_errors=True)
                continue
            self._is_stored = True
            with suppress(Exception):  # the tree is the whole fit; the rest may be what failed
                self._write_result(directory)
            return f"The fit was kept in {directory}, which hsdt.load opens."
        return "No backup of the fit could be written either."

    def report(self) -> str:
        """The self-contained HTML page."""
        return report_html(self)

    def warn_unless_converged(self) -> Self:
        if not self.converged:
            message = f"The fit did not converge: {'; '.join(self.diagnostics['faults'])}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return self

    def __repr__(self) -> str:
        return summary_text(self)

    def _repr_html_(self) -> str:
        return notebook_html(self)


def get_backup_directories() -> list[Path]:
    return [platformdirs.user_data_path("hsdt", appauthor=False), Path(tempfile.gettempdir())]


def load(path: str | os.PathLike[str]) -> Fit:
    """A saved fit, from its folder or its `posterior.nc`. Stan is not needed."""
    path = to_path("path", path)
    files = [path / name for name in TREE_FILES] if path.is_dir() else [path]
    file = next((file for file in files if file.is_file()), files[0])
    if not file.is_file():
        raise InputError(f"There is no saved fit at {path}: {file} is missing.")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as stored:
            tree = stored.load()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{file} is damaged or is not a saved fit ({error}).") from error
    stored_version = tree.attrs.get("format_version")
    if stored_version is None:
        raise InputError(f"{file} was not written by hsdt.")
    if stored_version > FORMAT_VERSION:
        raise InputError(f"{file} has format {stored_version}, from a later hsdt. Upgrade hsdt.")
    fit = Fit(upgrade_tree(tree))
    fit._is_stored = True
    return fit
