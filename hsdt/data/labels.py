"""Matching the labels of stimuli and responses, and locating one that is invalid."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import pandas as pd

from hsdt.data.exclusions import Dataset
from hsdt.data.sources import Tidy
from hsdt.data.table import column
from hsdt.data.values import MISSING_VALUES, as_labels, map_labels, refuse
from hsdt.errors import InputError


def normalize_label(label: str) -> str:
    """A label without case and separators. Signs stay, so `CS-` and `CS+` differ."""
    text = unicodedata.normalize("NFKC", label).replace("−", "-").strip().casefold()
    if re.fullmatch(r"[+-]?[0-9]{1,9}", text):
        return str(int(text))
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "_", text)


def normalize_labels(labels: pd.Series) -> pd.Series:
    return map_labels(labels, lambda text: text.map(normalize_label).astype("category"))


def read_responses(table: pd.DataFrame, scale: Sequence[str]) -> pd.Series:
    """The labels of the column `response`, where `None` is missing unless `scale` lists it."""
    missing_labels = MISSING_VALUES - {name.casefold() for name in scale}
    return as_labels(column(table, "response"), missing=missing_labels)


class LabelError(InputError):
    """A label of the column `role` that is invalid in view of all the data."""

    def __init__(self, role: str, label: object, fault: str, hint: str) -> None:
        super().__init__(f"Column {role!r} has {str(label)!r}, {fault}. {hint}")
        self.role, self.label, self.fault, self.hint = role, str(label), fault, hint


def load_and_resolve(
    load: Callable[[Tidy], Dataset], tidy: Tidy, resolve: Callable[[Dataset], Dataset]
) -> Dataset:
    """`resolve(load(tidy))`. After a `LabelError`, a second pass names the file and the row."""
    dataset = load(tidy)
    try:
        return resolve(dataset)
    except LabelError as caught:
        error = caught

    def raise_at_label(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        values = column(table, error.role)
        is_invalid = normalize_labels(as_labels(values)) == normalize_label(error.label)
        refuse(values, is_invalid, error.fault, error.hint)
        return tidy(table)

    load(raise_at_label)
    raise InputError(str(error))
