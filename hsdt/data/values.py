"""Columns as people write them, turned into labels, numbers and flags."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsdt.errors import InputError, listing

# A workbook's error cells are read as empty, so the same sheet saved as text is too.
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_LABELS = frozenset({"", "na", "n/a", "nan", "null", ".", *_SPREADSHEET_ERRORS})
# PsychoPy writes the last two. `none` is missing among numbers and flags, but may name a condition.
MISSING_VALUES = MISSING_LABELS | {"none", "[]"}
MISSING_CODES = (99, 999, 9999, 99999, -9, -99, -999, -9999)
_CODE_SEPARATOR = "\u2063"  # invisible; joins a value label to its numeric code
_NUMBER = r"[+\-]?(?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+\-]?[0-9]+)?"
_EXPONENT_FORM = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+0[0-9]")  # not an identifier such as 1E5
_GROUPED = r"[+\-]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})+"
_SPACED_THOUSANDS = "[ \u00a0\u202f'\u2019](?=[0-9]{3})"
_FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "wahr", "vrai", "waar", "verdadero"], 1.0),
    **dict.fromkeys(["0", "false", "f", "no", "n", "falsch", "faux", "onwaar", "falso"], 0.0),
}
_ACCURACY_WORDS = {"correct": 1.0, "error": 0.0, "incorrect": 0.0, "wrong": 0.0}


def refuse(values: pd.Series, wrong: pd.Series, fault: str, remedy: str) -> None:
    """Raise an error about the first wrong value, if there is one."""
    if wrong.any():
        index = int(np.argmax(wrong.to_numpy()))
        text = str(values.iloc[index]).partition(_CODE_SEPARATOR)[0]
        value = "an empty cell" if pd.isna(values.iloc[index]) else repr(text[:40])
        others = f" and {int(wrong.sum()) - 1:,} more" if wrong.sum() > 1 else ""
        location = f"{values.index.name or 'row'} {values.index[index]}{others}"
        raise InputError(f"Column {values.name!r} has {value} ({location}), {fault}. {remedy}")


def attach_value_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """An SPSS column whose labels `as_labels` reads, in the codes' order, and `to_numbers` ignores.

    A column with any unlabelled value, such as a scale with labelled ends, keeps only its codes.
    """
    categorical = codes.astype("category").cat.as_ordered()
    used_codes = categorical.cat.categories
    if used_codes.empty or not used_codes.isin(list(labels)).all():
        return codes
    names = [f"{labels[code]}{_CODE_SEPARATOR}{code}" for code in used_codes]
    return categorical.cat.rename_categories(names)


def drop_value_labels(values: pd.Series) -> pd.Series:
    """The codes of a column from `attach_value_labels`; any other column as it is."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    labels = values.astype("category")
    if not any(_CODE_SEPARATOR in str(name) for name in labels.cat.categories.tolist()):
        return values
    return map_labels(labels, lambda text: text.str.rpartition(_CODE_SEPARATOR)[2])


def as_labels(
    values: pd.Series, merge_case: bool = False, missing: Collection[str] = MISSING_LABELS
) -> pd.Series:
    """Trimmed text as a categorical, where 1.0 is 1 and the `missing` labels are NaN."""
    values = values.astype("category")
    written = values.cat.categories.tolist()
    uses = values.value_counts(sort=False).to_numpy()
    labels = pd.Series([_normalize_label(value, missing) for value in written], dtype=object).where(
        uses > 0
    )
    if merge_case and len(labels):
        commonest = labels.iloc[np.argsort(-uses, kind="stable")].dropna()
        spelling = {label.casefold(): label for label in reversed(commonest.tolist())}
        labels = labels.map(lambda label: spelling[label.casefold()], na_action="ignore")
    codes, categories = pd.factorize(labels)
    old_codes = values.cat.codes.to_numpy()
    new_codes = np.append(codes, -1).astype(old_codes.dtype)
    merged = pd.Categorical.from_codes(new_codes[old_codes], categories)
    return pd.Series(merged, values.index, name=values.name)


def map_labels(labels: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each distinct label once."""
    converted = convert(pd.Series(labels.cat.categories, dtype=str))
    taken = converted.array.take(labels.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(taken, labels.index, name=labels.name, copy=False)


def among(labels: pd.Series, names: Sequence[str]) -> pd.Series:
    """Each label as one of `names`, whatever its case; missing if it is none of them."""
    codes = {name.casefold(): code for code, name in enumerate(names)}
    found = map_labels(labels.astype("category"), lambda text: text.str.casefold().map(codes))
    places = found.astype(float).fillna(-1).astype(int)
    coded = pd.Categorical.from_codes(places, list(names), ordered=True)
    return pd.Series(coded, labels.index, name=labels.name)


def are_empty(values: pd.Series) -> pd.Series:
    """Which cells are missing. Floats need no labels to tell, and may have millions."""
    return (values if values.dtype == float else as_labels(values)).isna()


def are_words(labels: pd.Series) -> pd.Series:
    """Which labels are neither missing nor written as a number."""
    return map_labels(labels, lambda text: ~_bare(text).str.fullmatch(_NUMBER)).eq(True)


def to_numbers(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        numbers, present = values.astype(float), values.notna()
    else:
        labels = as_labels(drop_value_labels(values), missing=MISSING_VALUES)
        numbers, present = map_labels(labels, _parse_numbers), labels.notna()
    remedy = "Write numbers one way throughout, without units, and leave unknown ones empty."
    refuse(values, present & ~np.isfinite(numbers), "which is not a number", remedy)
    return numbers


def parse_flag(label: str) -> float | None:
    """1.0 or 0.0 for a boolean in any usual spelling; otherwise None."""
    return _FLAGS.get(label.strip().casefold())


def parse_flags(values: pd.Series, marks_errors: bool = False) -> pd.Series:
    """1.0, 0.0, or NaN where a cell is no boolean. `correct` is 1 unless `marks_errors`."""
    flags = _FLAGS | {word: abs(flag - marks_errors) for word, flag in _ACCURACY_WORDS.items()}

    def parse(cells: pd.Series) -> pd.Series:
        return map_labels(as_labels(cells), lambda text: text.str.casefold().map(flags)).astype(
            float
        )

    parsed = parse(values)
    return parsed.fillna(parse(drop_value_labels(values))) if parsed.hasnans else parsed


def to_flags(values: pd.Series, marks_errors: bool = False) -> pd.Series:
    """As `parse_flags`, but a cell that is neither boolean nor missing is refused."""
    flags = parse_flags(values, marks_errors)
    if flags.hasnans:
        is_invalid = flags.isna() & as_labels(values, missing=MISSING_VALUES).notna()
        remedy = "Write 1 or 0, and leave unknown values empty."
        refuse(values, is_invalid, "which is neither 1 nor 0", remedy)
    return flags


def raise_on_missing_codes(numbers: pd.Series) -> None:
    """Refuse a code such as 999 that is farther from the other values than twice their range."""
    is_code = numbers.isin(MISSING_CODES)
    low, high = numbers[~is_code].min(), numbers[~is_code].max()
    if high > low:
        is_distant = ~numbers.between(low - 2 * (high - low), high + 2 * (high - low))
        fault = f"which looks like a missing-value code, as the rest are {low:g} to {high:g}"
        refuse(numbers, is_code & is_distant, fault, "Leave missing values empty.")


def raise_on_ambiguous_labels(values: pd.Series) -> None:
    """Refuse an `NA` as frequent as a level among codes such as `PA`, where it may be one."""
    if pd.api.types.is_numeric_dtype(values):
        return
    counts = as_labels(values, missing=MISSING_LABELS - {"na"}).value_counts()
    levels = counts.drop("NA", errors="ignore")
    has_codes = levels.index.astype(str).str.fullmatch("[A-Z]{2}").any()
    if has_codes and 2 * counts.get("NA", 0) > levels.min():
        refuse(
            values,
            values.astype(str).str.strip() == "NA",
            f"which may be a level like {listing(levels.index, 3)} or a missing value",
            "Rename it if it is a level; empty those cells if it is missing.",
        )


def _normalize_label(value: object, missing: Collection[str]) -> str | None:
    text = unicodedata.normalize("NFKC", str(value).partition(_CODE_SEPARATOR)[0]).strip()
    whole, mark, zeros = text.replace(",", ".").partition(".")
    if mark and whole.removeprefix("-").isdecimal() and zeros in {"0", "00"}:
        return whole
    if _EXPONENT_FORM.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return None if text.casefold() in missing else text


def _bare(text: pd.Series) -> pd.Series:
    return text.str.replace("−", "-").str.replace(_SPACED_THOUSANDS, "", regex=True)


def _parse_numbers(text: pd.Series) -> pd.Series:
    """Numbers whose decimal mark the column as a whole reveals."""
    text = _bare(text)
    marked = text[text.str.contains("[.,]")]
    plain = pd.to_numeric(text.drop(marked.index), errors="coerce")
    # 1,234 among values like 817 is a thousand and more; among values like 2 it is not.
    if marked.str.fullmatch(_GROUPED).all() and len(plain) and plain.abs().median() >= 100:
        return pd.to_numeric(text.str.replace("[.,]", "", regex=True), errors="coerce").astype(
            float
        )
    comma_last = marked.str.contains(",[^.]*$").mean() > 0.5
    decimal, grouping = (",", ".") if comma_last else (".", ",")
    grouped = text.str.fullmatch(
        rf"[+\-]?[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+[{decimal}][0-9]+"
    )
    text = text.mask(grouped, text.str.replace(grouping, ""))
    numbers = pd.to_numeric(text.str.replace(decimal, "."), errors="coerce").astype(float)
    return numbers.mask(text.str.fullmatch(_GROUPED) & text.str.contains(grouping, regex=False))
