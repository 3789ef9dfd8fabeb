"""Finding the column for a role by its usual names."""

from collections.abc import Collection, Sequence

import pandas as pd

from hsdt.data.table import column
from hsdt.data.values import parse_flags
from hsdt.errors import InputError, format_option, listing

# Without underscores and points, so that `subject_id` and `Subject.ID` match `subjectid`.
_USUAL_NAMES = {
    "participant": "subject subjects subj sub subjectid subjid subjidx subid subjectnr subjectno "
    "subjectnumber participants participantid participantnr participantnumber pid ppt pp ppn id",
    "rt_ms": "rtms latencyms reactiontimems responsetimems rtmsec",
    "rt": "latency reactiontime responsetime rts rtsec",
    "response": "resp choice",
    "correct": "accuracy acc iscorrect corr correctness accurate",
    "error": "errors err iserror incorrect",
}
USUAL_NAMES = {role: tuple(names.split()) for role, names in _USUAL_NAMES.items()}
HEADER_NAMES = tuple(name for names in USUAL_NAMES.values() for name in names)

# Any of these roles makes the key's column unnecessary.
_SUBSTITUTES = {
    "rt": ("rt_ms",),
    "rt_ms": ("rt",),
    "response": ("correct",),
    "correct": ("error",),
    "error": ("correct",),
}


def find_usual_columns(table: pd.DataFrame, role: str) -> list[str]:
    """The columns that have a usual name for `role`, and values that can fit it."""
    names = [
        name
        for name in dict.fromkeys(table)
        if name.replace("_", "").replace(".", "") in USUAL_NAMES[role]
    ]
    if role in ("correct", "error"):
        return [name for name in names if _may_hold_flags(column(table, name))]
    is_long = not {"rt", "rt_ms", "latency", "response", "category"}.isdisjoint(table)
    if "id" in names and is_long and column(table, "id").is_unique:  # it numbers the rows
        names.remove("id")
    return names


def _may_hold_flags(values: pd.Series) -> bool:
    """Not a proportion or an instruction. Other codes beside 1 fit, so that they are refused."""
    is_flag = parse_flags(values).notna()
    return bool(is_flag.mean() >= 0.5 or (is_flag.any() and values.nunique() <= 3))


def infer_roles(
    table: pd.DataFrame,
    roles: Collection[str],
    required: Collection[str] = (),
    reserved: Collection[str] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """The table with a column for each role that one usual name fits, and a note for each.

    The `reserved` columns have another use. An optional `response` is never inferred, because it
    changes the model.
    """
    notes = []
    for role in USUAL_NAMES:
        is_optional_response = role == "response" and role not in required
        if role not in roles or is_optional_response or _has_role(table, role, roles):
            continue
        names = [name for name in find_usual_columns(table, role) if name not in reserved]
        if any(
            not table[name].astype(str).equals(table[names[0]].astype(str)) for name in names[1:]
        ):
            raise InputError(
                f"Any of the columns {listing(names)} may hold {role}. Choose one, as in "
                f"{format_option('columns', {role: names[0]})}."
            )
        if names:
            table = table.assign(**{role: column(table, names[0])})
            notes.append(f"Column {names[0]} was read as {role}.")
    return table, notes


def require_roles(table: pd.DataFrame, required: Sequence[str], roles: Collection[str]) -> None:
    """Report every `required` role that has no column, in one error."""
    missing = [role for role in required if not _has_role(table, role, roles)]
    if missing:
        names = [name for name in table if not name.startswith("_")]
        option = format_option("columns", dict.fromkeys(missing, "NAME"))
        unit_hint = " (rt is in seconds, and rt_ms in milliseconds)" if "rt" in missing else ""
        raise InputError(
            f"There is no column {' or '.join(map(repr, missing))}; the columns are "
            f"{listing(names, 30)}. Say which to use with {option}{unit_hint}."
        )


def _has_role(table: pd.DataFrame, role: str, roles: Collection[str]) -> bool:
    return any(name in table and name in roles for name in (role, *_SUBSTITUTES.get(role, ())))
