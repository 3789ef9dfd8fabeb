"""A file or DataFrame as a table of text, with its columns found by role."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from hsdt.data.formats import SUFFIXES, read_file
from hsdt.data.raw_table import MAX_ROWS, RawTable, column_key
from hsdt.data.values import as_labels
from hsdt.errors import InputError, choices, format_option, listing

type Source = str | os.PathLike[str] | pd.DataFrame

_MAX_NESTED_FILES = 1000  # named in the account, for each subdirectory


def source_name(source: Source) -> str:
    """A file's name without its format's suffixes."""
    if isinstance(source, pd.DataFrame):
        return "data"
    return Path(Path(source).name.removesuffix(".gz")).stem


def list_directory(directory: Path) -> tuple[list[Path], dict[str, str]]:
    """The data files in `directory`, and the reason for skipping each other file, by name."""
    files, skipped = [], {}
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "~$")):
            continue
        if path.is_dir():
            for child in islice(filter(Path.is_file, path.rglob("[!.]*")), _MAX_NESTED_FILES):
                skipped[child.relative_to(directory).as_posix()] = "file in a subdirectory"
        elif path.name.lower().removesuffix(".gz").endswith(SUFFIXES):
            files.append(path)
        else:
            skipped[path.name] = "file with an unknown extension"
    if not files:
        raise InputError(f"The folder {directory} holds no file that ends in {listing(SUFFIXES)}.")
    return files, skipped


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Start any complaint about a file with its name."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | os.PathLike):
            raise
        raise InputError(f"{os.fspath(source)}: {error}") from None


def load_table(source: Source, header_names: Collection[str]) -> RawTable:
    """The rows that are not empty, indexed by line. The header holds one of `header_names`."""
    if isinstance(source, pd.DataFrame):
        named_index = any(source.index.names) and not set(source.index.names) & set(source.columns)
        table = source.reset_index(drop=not named_index)
        raw = RawTable(table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row")))
    elif isinstance(source, str | os.PathLike):
        raw = read_file(Path(source), {column_key(name) for name in header_names})
    else:
        raise InputError(f"Data must be a path or a DataFrame, not {type(source).__name__}.")
    table = raw.rows.set_axis(pd.Index([column_key(name) for name in raw.rows.columns]), axis=1)
    for index in np.flatnonzero(table.dtypes == np.dtype(object)):
        values = table.iloc[:, index]
        if pd.api.types.infer_dtype(values).startswith("mixed"):  # lists cannot be hashed
            table.isetitem(index, values.map(str, na_action="ignore"))
    filled = table.notna()
    table = table.loc[filled.any(axis=1), (table.columns != "") | filled.any().to_numpy()]
    if len(table) > MAX_ROWS:
        raise InputError(f"The data have over {MAX_ROWS:,} rows; analyse them in parts.")
    if table.empty:
        raise InputError("There is a header but no rows of data.")
    excluded_rows = raw.excluded_rows + Counter(empty=len(raw.rows) - len(table))
    return RawTable(table, excluded_rows, raw.skipped_sheets)


def read_table(source: Source, header_names: Collection[str]) -> pd.DataFrame:
    return load_table(source, header_names).rows


def row_hashes(table: pd.DataFrame) -> pd.Series:
    """By the cells alone, so columns may share a name."""
    return pd.util.hash_pandas_object(table.set_axis(range(table.shape[1]), axis=1), index=False)


def assign_roles(
    table: pd.DataFrame, columns: Mapping[str, str], roles: Collection[str]
) -> pd.DataFrame:
    """The table with each role's column under the role's name."""
    assigned = {}
    for role, name in columns.items():
        if column_key(role) not in roles:
            raise InputError(f"{role!r} is not a column role here. {choices(role, roles)}")
        assigned[column_key(role)] = _joined(table, name)
    displaced = set(assigned) | ({"rt", "rt_ms"} if {"rt", "rt_ms"} & set(assigned) else set())
    return table.drop(columns=list(displaced), errors="ignore").assign(**assigned)


def column(table: pd.DataFrame, name: str, remedy: str = "") -> pd.Series:
    if name not in table.columns:
        own = [name for name in table if not name.startswith("_")]  # those are a reader's
        raise InputError(
            f"There is no column {name!r}; the columns are {listing(own, 30)}. "
            f"{remedy or choices(name, own)}"
        )
    if isinstance(table[name], pd.DataFrame):
        raise InputError(f"Two columns are named {name!r}; rename or remove one.")
    return table[name]


def role_column(table: pd.DataFrame, role: str) -> pd.Series:
    option = format_option("columns", {role: "NAME"})
    return column(table, role, f"Say which one it is with {option}.")


def _joined(table: pd.DataFrame, name: str) -> pd.Series:
    """A column, or for `a+b` the labels of several with spaces between."""
    if column_key(name) in table or "+" not in name:
        return column(table, column_key(name))
    parts = [
        as_labels(column(table, column_key(part))).astype(object).fillna("")
        for part in name.split("+")
    ]
    return parts[0].str.cat(parts[1:], sep=" ").str.strip()
