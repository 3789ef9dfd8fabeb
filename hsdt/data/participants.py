"""Participants' identifiers, and the file with one row for each participant."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from string import punctuation

import pandas as pd

from hsdt.data.raw_table import column_key
from hsdt.data.roles import HEADER_NAMES, infer_roles, require_roles
from hsdt.data.table import Source, assign_roles, column, read_table, role_column
from hsdt.data.values import MISSING_LABELS, among, as_labels, drop_value_labels, refuse
from hsdt.errors import InputError, choices, format_option, listing


def parse_identifiers(values: pd.Series) -> pd.Series:
    """NaN where a cell is missing or mere punctuation. `NA` is an identifier among initials."""
    values = drop_value_labels(values)
    labels = as_labels(values)
    if labels.hasnans and all(name.isalpha() and len(name) <= 4 for name in labels.cat.categories):
        labels = as_labels(values, missing=MISSING_LABELS - {"na"})
    marks = [name for name in labels.cat.categories if not name.strip(punctuation)]
    return labels.cat.remove_categories(marks) if marks else labels


def read_participant(table: pd.DataFrame) -> pd.Series:
    values = role_column(table, "participant")
    labels = parse_identifiers(values)
    refuse(values, labels.isna(), "so the row is nobody's", "Fill it in or delete the row.")
    return labels


def match_identifiers(names: Iterable[str], identifiers: Collection[str]) -> list[str]:
    """Each name as the one of `identifiers` that differs at most in case and leading zeros."""
    candidates: dict[str, list[str]] = {}
    for identifier in identifiers:
        candidates.setdefault(_normalize_identifier(identifier), []).append(identifier)
    matches = ((name, candidates.get(_normalize_identifier(name), [])) for name in names)
    return [found[0] if len(found) == 1 else name for name, found in matches]


def _normalize_identifier(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else name.casefold()


def read_topics(table: pd.DataFrame, name: str) -> pd.Series:
    topics = as_labels(column(table, name), merge_case=True)
    refuse(table[name], topics.isna(), "so the row has no topic", "Fill it in or delete the row.")
    return topics


def select_topic(table: pd.DataFrame, topic: str) -> pd.DataFrame:
    return table[among(read_topics(table, "topic"), [topic]).notna()]


@dataclass(frozen=True)
class ParticipantTable:
    rows: pd.DataFrame
    notes: list[str]

    @classmethod
    def load(
        cls, source: Source, columns: Mapping[str, str], names: Collection[str]
    ) -> ParticipantTable:
        """`columns` maps roles to columns, which may be absent; `names` help to find the header."""
        table = read_table(source, ["participant", *HEADER_NAMES, *columns.values(), *names])
        mapped = {role: name for role, name in columns.items() if column_key(name) in table}
        table, notes = infer_roles(assign_roles(table, mapped, mapped), ["participant"])
        require_roles(table, ["participant"], ["participant"])
        return cls(table, [f"Participants file: {note}" for note in notes])

    def has_topic(self, topic: str) -> bool:
        return "topic" in self.rows and not select_topic(self.rows, topic).empty

    def match_trials(
        self, identifiers: Collection[str], topic: str | None
    ) -> tuple[pd.DataFrame, pd.Index, str]:
        """The rows of `topic` for `identifiers`, the identifier of each, and their account."""
        rows = self.rows
        if topic is not None:
            if not self.has_topic(topic):
                raise InputError(
                    f"No row has the topic {topic!r}; name it with {format_option('topic')}. "
                    + choices(topic, read_topics(rows, "topic").cat.categories)
                )
            rows = select_topic(rows, topic)
        topic_row_count = len(rows)
        rows = rows.loc[~rows.set_axis(range(rows.shape[1]), axis=1).duplicated()]
        names = match_identifiers(read_participant(rows), identifiers)
        participant = pd.Series(names, rows.index, name="participant")
        refuse(participant, participant.duplicated(), "a second time", "Keep one row for each.")
        is_matched = participant.isin(identifiers)
        if not is_matched.any():
            raise InputError(
                f"None of its participants ({listing(participant, 3)}) is in the trials "
                f"({listing(identifiers, 3)}). Write them the same way."
            )
        without_row = sorted(set(identifiers) - set(names))
        _check_near_matches(participant[~is_matched], without_row)
        counts = {
            "used": is_matched.sum(),
            "of other topics": len(self.rows) - topic_row_count,
            "duplicated": topic_row_count - len(rows),
            "with no trials": (~is_matched).sum(),
        }
        usage = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        note = f"The participants file has {len(self.rows):,} rows: {usage}."
        if without_row:
            note += f" It has no row for {len(without_row):,} of the participants in the trials."
        return rows[is_matched], pd.Index(participant[is_matched]), note


def _check_near_matches(unmatched: pd.Series, identifiers: Collection[str]) -> None:
    """Refuse `P 4` or `4` where the trials' `P4` has no row, as a probable typing error."""

    def split_tokens(name: str) -> tuple[str, ...]:
        return tuple(token.lstrip("0") for token in re.findall(r"\d+|[^\W\d_]+", name.casefold()))

    by_tokens = {split_tokens(name): name for name in identifiers}
    by_number: dict[tuple[str, ...], str] = {
        tokens[1:]: name for tokens, name in by_tokens.items() if len(tokens) == 2
    }
    for name in unmatched:
        tokens = split_tokens(name)
        if similar := by_tokens.get(tokens) or by_number.get(tokens):
            fault = f"which is not in the trials, while their {similar!r} has no row"
            refuse(unmatched, unmatched == name, fault, "Write them the same way.")
