"""What every file format is read into, and the size limits."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000


@dataclass(frozen=True)
class RawTable:
    rows: pd.DataFrame
    excluded_rows: Counter[str] = field(default_factory=Counter)  # by reason
    skipped_sheets: tuple[str, ...] = ()


def column_key(name: object) -> str:
    """A column's name, without the case, spacing and punctuation that people vary."""
    composed = unicodedata.normalize("NFC", str(name))
    return re.sub(r"(?:[^\w.]|_)+", "_", composed).strip("_").casefold()
