"""Tables with one column of counts for each outcome, turned into one row for each."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from hsdt.data.raw_table import column_key
from hsdt.data.table import column
from hsdt.data.values import refuse, to_numbers
from hsdt.errors import InputError, format_option, listing

MOST_COUNT = 10**9

# For each column of counts, the values that its counts have in the long table.
Meanings = Mapping[str, Mapping[str, str]]


def template_meanings(
    template: str, names: Sequence[str], known: Mapping[str, Sequence[str]]
) -> Meanings:
    """Read names such as `old_3` by a template such as `{signal}_{response}`."""
    parts = re.split(r"\{([^{}]*)\}", template)
    fields = [column_key(field) for field in parts[1::2]]
    if not fields or len(fields) > 6 or len(set(fields)) < len(fields) or not all(fields):
        raise InputError(
            f"{format_option('wide', template)} should look like '{{signal}}_{{response}}'."
        )
    pattern = ""
    for literal, field in zip(parts[::2], [*fields, None], strict=True):
        pattern += re.escape(re.sub(r"(?:[^\w.]|_)+", "_", literal).casefold())
        if field is not None:
            values = [re.escape(column_key(value)) for value in known.get(field, ())]
            pattern += f"({'|'.join(values) or '[^_]+'})"
    found = {name: re.fullmatch(pattern, name) for name in names if len(name) <= 100}
    meanings = {name: dict(zip(fields, m.groups(), strict=True)) for name, m in found.items() if m}
    if len(meanings) < 2:
        raise InputError(
            f"Fewer than two columns match {format_option('wide', template)}. "
            f"The columns are {listing(names, 30)}."
        )
    return meanings


def lengthen(table: pd.DataFrame, meanings: Meanings) -> pd.DataFrame:
    others = table.drop(columns=list(meanings))
    parts = [
        others.assign(**meaning, count=to_counts(column(table, name)))
        for name, meaning in meanings.items()
    ]
    return pd.concat(parts)


def to_counts(written: pd.Series) -> pd.Series:
    counts = to_numbers(written)
    wrong = ~(counts.between(0, MOST_COUNT) & (counts % 1 == 0))
    remedy = "Give whole numbers of trials, not rates, and write 0 where there are none."
    refuse(written, wrong, "which is not a count", remedy)
    return counts.astype("int64")
