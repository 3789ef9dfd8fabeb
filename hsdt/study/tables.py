"""Results that are a few tables and a page."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from hsdt.data.account import Account
from hsdt.errors import InputError
from hsdt.json_text import to_json
from hsdt.options import to_path
from hsdt.study.folders import list_result_files, read_marker, staged_result, write_csv
from hsdt.study.overwrite import (
    check_reserved_output,
    describe_other_result,
    find_difference,
    reserve_output,
)

if TYPE_CHECKING:  # D-scores need no matplotlib
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Tables(Mapping[str, pd.DataFrame]):
    """DataFrames by name. `save` writes each as CSV, beside the report."""

    tables: Mapping[str, pd.DataFrame]
    report: Callable[[], str] | None
    summary: str
    converged: bool = True
    drawing: Callable[[Mapping[str, pd.DataFrame]], Figure] | None = None
    # The model, method and data. Without it, the first table identifies an earlier run.
    identity: Mapping[str, object] | None = field(default=None, kw_only=True)
    account: Account | None = field(default=None, kw_only=True)  # None if no data were read

    @classmethod
    def with_page(
        cls,
        tables: Mapping[str, pd.DataFrame],
        title: str,
        summary: str,
        drawing: Callable[[Mapping[str, pd.DataFrame]], Figure],
        converged: bool = True,
        identity: Mapping[str, object] | None = None,
        account: Account | None = None,
    ) -> Self:
        """Results whose report is their summary, their figure and the tables."""

        def page() -> str:
            from hsdt.report.page import workflow_html

            return workflow_html(title, summary, drawing(tables), tables, account)

        return cls(tables, page, summary, converged, drawing, identity=identity, account=account)

    def plot(self) -> Figure:
        if self.drawing is None:
            raise InputError("These results have no single figure; see their report or hsdt.plots.")
        return self.drawing(self.tables)

    def save(
        self, folder: str | os.PathLike[str], *, replace: bool = False, staging: Path | None = None
    ) -> Path:
        """Write the output directory, completely or not at all. Arguments are as for `Fit.save`."""
        directory = to_path("folder", folder)
        if staging is None:
            with reserve_output(directory, replace=replace) as reservation:
                name, table = next(iter(self.tables.items()))
                reservation.check(
                    self.file_names, partial(_find_conflict, name, self.identity, table)
                )
                self._write_result(directory)
        else:
            self._write_result(directory, staging)
        return directory

    @property
    def file_names(self) -> list[str]:
        return [*(f"{name}.csv" for name in self.tables), *(["report.html"] if self.report else [])]

    def _write_result(self, directory: Path, staging: Path | None = None) -> None:
        diagnostics = {"converged": self.converged, "identity": self.identity}
        with staged_result(directory, diagnostics, staging) as stage:
            for name, table in self.tables.items():
                write_csv(table, stage / f"{name}.csv")
            if self.report:
                (stage / "report.html").write_text(self.report(), "utf-8")

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        return f"{self.summary}\nTables: {', '.join(self.tables)}"

    def _repr_html_(self) -> str:
        from hsdt.report.page import template

        first = next(iter(self.values()))
        return template("tables.html").render(summary=self.summary, first=first, names=list(self))


def check_reserved_tables(first_table: str, identity: Mapping[str, object]) -> None:
    """Check the reserved output directory, if any, before the tables are computed."""
    file_names = [f"{first_table}.csv", "report.html"]
    check_reserved_output(file_names, partial(_find_conflict, first_table, identity, None))


def _find_conflict(
    name: str, identity: Mapping[str, object] | None, table: pd.DataFrame | None, directory: Path
) -> str | None:
    """`name` is that of the first table, which is None before it is computed."""
    names = list_result_files(directory)
    if f"{name}.csv" not in names or any(file.endswith(".nc") for file in names):
        return describe_other_result(directory)
    stored_identity = read_marker(directory).get("identity")
    if stored_identity and identity:
        difference = find_difference(stored_identity, json.loads(to_json(identity)))
        return difference and f"{directory} holds another result: {difference}"
    if table is None or _has_same_values(directory / f"{name}.csv", table):
        return None
    return f"{directory} holds another result: {name}.csv has other values"


def _has_same_values(path: Path, table: pd.DataFrame) -> bool:
    """Whether `table` has every column of the CSV file, with the same values up to rounding."""
    text = io.StringIO()
    write_csv(table, text)
    text.seek(0)
    old, new = (pd.read_csv(source, encoding="utf-8") for source in (path, text))
    if len(old) != len(new) or not set(old) <= set(new):
        return False
    return all(
        np.allclose(old[name], new[name], rtol=1e-6, equal_nan=True)
        if old[name].dtype.kind == new[name].dtype.kind == "f"
        else old[name].equals(new[name])
        for name in old
    )
