"""Files of each format as tables, within the size limits."""

import csv
import gzip
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from hsdt.data.delimited import MAX_TITLE_LINES, parse_delimited
from hsdt.data.raw_table import MAX_COLUMNS, MAX_ROWS, RawTable, column_key
from hsdt.data.values import attach_value_labels
from hsdt.errors import InputError, listing

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".iqdat", ".xlsx", ".parquet", ".sav", ".zsav")
MAX_BYTES = 1_000_000_000  # after decompression
MAX_TABLE_CELLS = 300_000_000
MAX_SHEET_CELLS = 30_000_000


def read_file(path: Path, header_names: Set[str]) -> RawTable:
    """In text and workbooks, the header row is found by the `header_names` in it."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return _read_workbook(path, header_names)
    if suffix not in (".parquet", ".sav", ".zsav"):
        return parse_delimited(read_text(path, MAX_BYTES), header_names)
    with _translate_library_errors(suffix):
        rows = _read_parquet(path) if suffix == ".parquet" else _read_spss(path)
    return RawTable(rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row")))


@contextmanager
def _translate_library_errors(suffix: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # each format's library has errors of its own
        raise InputError(
            f"Cannot read it as {suffix} ({error}). Save it again, or as CSV."
        ) from error


def _check_size(row_count: int, column_count: int) -> None:
    cell_count = row_count * column_count
    if row_count > MAX_ROWS or column_count > MAX_COLUMNS or cell_count > MAX_TABLE_CELLS:
        raise InputError(
            f"It has {row_count:,} rows of {column_count:,} columns, which is over the limit."
        )


def _read_workbook(path: Path, header_names: Set[str]) -> RawTable:
    """The one sheet of data; any other sheet that is not empty is reported as skipped."""
    import openpyxl

    sheets = {}
    with _translate_library_errors(".xlsx"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError("The workbook unpacks to over 1 GB; save it as CSV.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # the declared range may be far larger than the data
                if rows := _trim_rows(sheet.iter_rows(values_only=True)):
                    sheets[sheet.title] = rows
    if not sheets:
        raise InputError("The workbook is empty.")
    scores = {
        name: max(len(header_names & set(map(column_key, row))) for row in rows[:MAX_TITLE_LINES])
        for name, rows in sheets.items()
    }
    data_sheets = [name for name in sheets if 2 * scores[name] > max(scores.values())] or [*sheets]
    if len(data_sheets) > 1:
        raise InputError(
            f"Several sheets hold data ({listing(data_sheets)}); save each as its own file."
        )
    rows = sheets.pop(data_sheets[0])
    column_count = max(map(len, rows))
    _check_size(len(rows), column_count)
    text = io.StringIO()
    padded_rows = (row + [""] * (column_count - len(row)) if row else row for row in rows)
    csv.writer(text, lineterminator="\n").writerows(padded_rows)
    return replace(parse_delimited(text.getvalue(), header_names), skipped_sheets=tuple(sheets))


def _trim_rows(sheet_rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """The cells as text, without the blank cells that end each row and the sheet."""
    rows, cell_count = [], 0
    for cells in sheet_rows:
        cell_count += len(cells) + 1
        if cell_count > MAX_SHEET_CELLS:
            raise InputError(f"A sheet has over {MAX_SHEET_CELLS:,} cells; save it as CSV.")
        row = ["" if cell is None else str(cell) for cell in cells]
        while row and not row[-1].strip():
            row.pop()
        rows.append(row)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    _check_size(metadata.num_rows, metadata.num_columns)
    return parquet.read_table(path).to_pandas(ignore_metadata=True)


def _read_spss(path: Path) -> pd.DataFrame:
    import pyreadstat

    _, metadata = pyreadstat.read_sav(path, metadataonly=True)
    _check_size(metadata.number_rows or 0, metadata.number_columns or 0)
    rows = pd.DataFrame(pyreadstat.read_sav(path)[0])
    for name, labels in metadata.variable_value_labels.items():
        rows[name] = attach_value_labels(rows[name], labels)
    return rows


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"The gzip file is cut short or damaged ({error}); copy it again."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise InputError(f"The file holds over {most_bytes / 1e6:,g} MB, which is the limit.")
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None or "\0" in str(text):
        raise InputError("This is not a text file. Save it as CSV in UTF-8.")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(str(text), final=True)
