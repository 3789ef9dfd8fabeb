"""Delimited text as a table, with checks for the damage that a parser accepts in silence."""

import csv
import io
import re
from collections import Counter
from collections.abc import Set
from itertools import islice

import pandas as pd

from hsdt.data.raw_table import MAX_COLUMNS, MAX_ROWS, RawTable, column_key
from hsdt.errors import InputError

MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_MIN_ROWS_FOR_WIDTH_CHECK = 50


def parse_delimited(text: str, header_names: Set[str]) -> RawTable:
    """The header is the line that holds most of `header_names`; title lines may precede it."""
    text = text.replace("\ufeff", "")  # concatenated files keep their byte-order marks
    lines = list(islice(io.StringIO(text[:1_000_000]), MAX_TITLE_LINES))
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty.")
    scores = [(_count_header_names(line, header_names), bool(line.strip())) for line in lines]
    header_index = scores.index(max(scores))
    separator = _sniff_separator(lines[header_index].strip("\n"))
    header = next(csv.reader([lines[header_index]], delimiter=separator, skipinitialspace=True))
    if len(header) > MAX_COLUMNS:
        raise InputError(f"The file has over {MAX_COLUMNS:,} columns; keep those you need.")
    rows = _parse_rows(text, separator, header, header_index)
    if '"' in text:
        _check_quotes(rows, separator)
    if len(rows) > 1 and not text.endswith("\n"):
        _check_last_row(rows, text[-100_000:].rsplit("\n", 2)[-2:], separator)
    # Concatenated files repeat their header.
    candidates = rows[rows.iloc[:, -1].eq(header[-1]) | rows.iloc[:, 0].eq(header[0])]
    repeats = candidates.index[(candidates.astype(object).fillna("") == header).all(axis=1)]
    excluded_rows = Counter({"above the header": header_index, "repeated header": len(repeats)})
    return RawTable(rows.drop(index=repeats), excluded_rows)


def _count_header_names(line: str, header_names: Set[str]) -> int:
    return len({column_key(cell) for cell in re.split(f"[{_SEPARATORS}]", line)} & header_names)


def _sniff_separator(header_line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = []  # the most frequent separator, rather than any comma
    try:
        return sniffer.sniff(header_line, _SEPARATORS).delimiter
    except csv.Error as error:
        raise InputError(
            f"The header {header_line.strip()[:60]!r} has no comma, semicolon or tab between "
            "its columns. Save the file as CSV."
        ) from error


def _parse_rows(text: str, separator: str, header: list[str], header_index: int) -> pd.DataFrame:
    try:
        rows = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            names=range(len(header) + 1),  # one extra, for a separator that ends each line
            skiprows=header_index,  # with its name in it, a column stays text, and 007 is not 7
            nrows=MAX_ROWS + 2,
            dtype="category",
            low_memory=False,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
        )[1:]
    except pd.errors.ParserError as error:
        raise InputError(
            f"The rows do not fit the header ({str(error).strip()}). Look there for a stray "
            "quote, or a comma inside a value that is not quoted."
        ) from error
    rows.index = pd.RangeIndex(header_index + 2, header_index + 2 + len(rows), name="line")
    is_too_long = rows.pop(len(header)).notna()
    if is_too_long.any():
        raise InputError(
            f"Line {is_too_long.idxmax()} has more values than the header has names. "
            "Quote values that hold the separator, or name every column."
        )
    return rows.set_axis(pd.Index(header), axis=1)


def _check_quotes(rows: pd.DataFrame, separator: str) -> None:
    """An unclosed quote joins the following rows into one cell, up to the next quote."""
    row_separators = rows.shape[1] - 1
    for index, (name, values) in enumerate(rows.items()):
        for cell in (label for label in values.dtype.categories.tolist() if "\n" in label):
            first, *inner, last = (line.count(separator) for line in cell.split("\n"))
            if inner:
                holds_rows = set(inner) == {row_separators} and first <= row_separators - index
            else:
                holds_rows = (first, last) == (row_separators - index, index)
            if holds_rows and row_separators > 1:
                raise InputError(
                    f"Column {name!r} has an unclosed quote before {cell[:20]!r} (line "
                    f"{values.eq(cell).idxmax()}), which would hide the next {len(inner) + 1:,} "
                    "rows. Close or remove the quote."
                )


def _check_last_row(rows: pd.DataFrame, last_lines: list[str], separator: str) -> None:
    """For text with no final newline: a truncated row lacks cells, or digits in its last cell."""
    previous_line, last_line = last_lines[0], last_lines[-1]
    if '"' in previous_line + last_line or separator not in last_line:
        return
    lacks_cells = last_line.count(separator) < previous_line.count(separator)
    last_cell, earlier_cells = last_line.rpartition(separator)[2], rows.iloc[:-1, -1]
    lacks_digits = (
        len(rows) >= _MIN_ROWS_FOR_WIDTH_CHECK
        and re.fullmatch("[0-9]*[.]?", last_cell)
        and earlier_cells.notna().all()
        and len(last_cell) < min(map(len, earlier_cells.unique()))
    )
    if lacks_cells or lacks_digits:
        raise InputError(
            f"The file looks truncated: its last row, {last_line[-60:]!r} (line {rows.index[-1]}), "
            "is shorter than the others and has no line break. Copy the file again, or, if the "
            "row is complete, add a line break after it."
        )
