"""Several files, and a file about the participants, as one table of trials."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from hsdt.data.account import Account
from hsdt.data.exclusions import Dataset, count_trials
from hsdt.data.participants import (
    ParticipantTable,
    match_identifiers,
    parse_identifiers,
    read_topics,
    select_topic,
)
from hsdt.data.raw_table import column_key
from hsdt.data.repeats import check_repeated_blocks
from hsdt.data.roles import HEADER_NAMES, infer_roles, require_roles
from hsdt.data.table import (
    Source,
    assign_roles,
    column,
    list_directory,
    load_table,
    naming,
    source_name,
)
from hsdt.data.values import (
    as_labels,
    drop_value_labels,
    raise_on_ambiguous_labels,
    raise_on_missing_codes,
    to_numbers,
)
from hsdt.errors import InputError, choices, format_option, listing

# From a table to the trials in it, under their roles' names, and notes on how it was read.
Tidy = Callable[[pd.DataFrame], tuple[pd.DataFrame, list[str]]]
Reshape = Callable[[pd.DataFrame], pd.DataFrame]

# Columns that a `Reshape` may add. No file's column can have such a name.
SKIPPED = "_skipped"  # why a row is excluded before it is parsed, or empty
WEIGHT = "_weight"  # the number of trials in a skipped row; 1 by default


@dataclass(frozen=True)
class Inputs:
    """Where the data are."""

    trials: Source | Sequence[Source]
    participants: Source | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    topic: str | None = None
    exclude: Sequence[str] = ()  # participants
    measures: Sequence[str] = ()  # numbers to read from the participants file, if it has them
    allow_unmatched: bool = False  # for one topic of a study, whose options cover all topics

    def __post_init__(self) -> None:
        columns = self.columns
        if not isinstance(columns, Mapping) or not all(isinstance(key, str) for key in columns):
            example = format_option("columns", {"participant": "NAME"})
            raise InputError(f"{format_option('columns', columns)} must be a mapping: {example}.")
        exclude = self.exclude if pd.api.types.is_list_like(self.exclude) else [self.exclude]
        names = pd.Series(list(exclude), dtype=object).dropna()
        if not all(map(pd.api.types.is_scalar, names)):
            raise InputError(f"{format_option('exclude', self.exclude)} must list identifiers.")
        labels = as_labels(names, missing=())
        object.__setattr__(self, "exclude", tuple(labels))
        object.__setattr__(self, "columns", {column_key(k): str(v) for k, v in columns.items()})
        object.__setattr__(self, "topic", None if self.topic is None else str(self.topic))

    @property
    def given(self) -> list[Source]:
        if isinstance(self.trials, Sequence) and not isinstance(self.trials, str):
            return list(self.trials)
        return [self.trials]

    @property
    def name(self) -> str:
        first, more = source_name(self.given[0]), len(self.given) - 1
        return self.topic or (f"{first} and {more} more" if more else first)

    def report_unmatched(self, dataset: Dataset, names: Sequence[str], hint: str) -> Dataset:
        """Refuse `names`, which match nothing in the data, or record them if that is allowed."""
        if names and not self.allow_unmatched:
            raise InputError(f"Nothing in the trials matches {' or '.join(names[:12])}. {hint}")
        return replace(dataset, unmatched=(*dataset.unmatched, *names))


def gather(
    inputs: Inputs,
    roles: Collection[str],
    tidy: Tidy,
    wanted: Sequence[str],
    reshape: Reshape = lambda table: table,
    headers: Collection[str] = (),
    required: Sequence[str] = (),
    convert_export: Reshape = lambda table: table,
) -> Dataset:
    """The tidy trials with the `wanted` columns beside them, and no other column.

    Each file passes through `convert_export`, the inference of roles, `reshape`, the check for the
    `required` roles, and `tidy`. `headers` are further names by which to find the header row.
    """
    if not inputs.given:
        raise InputError("Give at least one file of trials.")
    loader = _Loader(inputs, roles, wanted, [*roles, *headers, *HEADER_NAMES])
    for source, in_directory in loader.files:
        with naming(source):
            table = loader.load_rows(source, convert_export)
            if table is not None:
                table = reshape(
                    loader.infer_roles(table, required, source if in_directory else None)
                )
                require_roles(table, required, roles)
                loader.add_trials(table, tidy, source_name(source))
    dataset = loader.build_dataset()
    if not inputs.exclude:
        return dataset
    identifiers = dataset.trials["participant"].cat.categories
    excluded = match_identifiers(inputs.exclude, identifiers)
    unmatched = [
        f"the excluded participant {name!r}" for name in excluded if name not in identifiers
    ]
    hint = f"Correct {format_option('exclude')}; the participants are {listing(identifiers)}."
    dataset = inputs.report_unmatched(dataset, unmatched, hint)
    return dataset.without_trials(
        dataset.trials["participant"].isin(excluded), "named for exclusion"
    )


class _Loader:
    """Accumulates the trials of each file, and the counts for the account."""

    def __init__(
        self, inputs: Inputs, roles: Collection[str], wanted: Sequence[str], headers: Sequence[str]
    ) -> None:
        self.inputs, self.roles, self.required_columns = inputs, roles, wanted
        self.header_names = [*headers, *inputs.columns.values(), *wanted]
        self.parts: list[pd.DataFrame] = []
        self.skipped_trials: list[pd.DataFrame] = []
        self.notes: list[str] = []
        self.column_names, self.topics = ["file"], list[str]()
        self.sources: list[str] = []
        self.skipped_sources: dict[str, str] = {}
        self.excluded_rows = Counter[str]()
        self.rows_read = self.rows_used = self.trials_read = 0
        self.files = [file for source in inputs.given for file in self._list_files(source)]
        self.participants = None
        if inputs.participants is not None:
            own_roles = ("participant", "topic", *inputs.measures)
            columns = {role: name for role, name in inputs.columns.items() if role in own_roles}
            with naming(inputs.participants):
                self.participants = ParticipantTable.load(
                    inputs.participants, columns, [*wanted, *inputs.measures]
                )

    def _list_files(self, source: Source) -> list[tuple[Source, bool]]:
        """Each file, and whether it was found in a directory."""
        if not isinstance(source, str | Path) or not Path(source).is_dir():
            return [(source, False)]
        files, skipped = list_directory(Path(source))
        self.skipped_sources |= skipped
        other = self.inputs.participants
        other_path = Path(other).resolve() if isinstance(other, str | Path) else None
        return [(file, True) for file in files if file.resolve() != other_path]

    def load_rows(self, source: Source, convert_export: Reshape) -> pd.DataFrame | None:
        """The rows of the requested topic; None if the source has none."""
        inputs, raw = self.inputs, load_table(source, self.header_names)
        name = "DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name
        self.skipped_sources |= {f"{name} [{s}]": "other sheet" for s in raw.skipped_sheets}
        columns = {role: key for role, key in inputs.columns.items() if role not in inputs.measures}
        table = assign_roles(raw.rows, columns, self.roles)
        if "topic" in table:
            topics = list(read_topics(table, "topic").cat.categories)
            self.topics += topics
            if inputs.topic is None:
                self._check_one_topic()
            else:
                table = select_topic(table, inputs.topic)
        topic_row_count = len(table)
        if topic_row_count:
            table = convert_export(table)
        if table.empty or not ("topic" in table or self._is_topic_file(source)):
            self.skipped_sources[name] = "file of another topic"
            return None
        row_count = table.index.nunique()
        self.sources.append(name)
        self.rows_read += len(raw.rows) + raw.excluded_rows.total()
        self.rows_used += row_count
        self.excluded_rows += raw.excluded_rows + Counter(
            {
                "another topic": len(raw.rows) - topic_row_count,
                "further header": topic_row_count - row_count,
            }
        )
        return table

    def _check_one_topic(self) -> None:
        topics = list({topic.casefold(): topic for topic in self.topics}.values())
        if len(topics) > 1 and "topic" not in self.required_columns:
            raise InputError(
                f"Column 'topic' holds several topics ({listing(topics)}), which must not be "
                f"pooled. Choose one, as in {format_option('topic', topics[0])}."
            )

    def _is_topic_file(self, source: Source) -> bool:
        """Whether a file with no topic column is used: its name is its topic, if any name is."""
        topic = self.inputs.topic
        if topic is None or source_name(source).casefold() == topic.casefold():
            return True
        self.topics.append(source_name(source))
        if any(source_name(file).casefold() == topic.casefold() for file, _ in self.files):
            return False
        selects_participants = self.participants is not None and self.participants.has_topic(topic)
        return selects_participants or self.inputs.allow_unmatched

    def infer_roles(
        self, table: pd.DataFrame, required: Sequence[str], participant_file: Source | None
    ) -> pd.DataFrame:
        reserved = [*self.required_columns, *map(column_key, self.inputs.columns.values())]
        table, notes = infer_roles(table, self.roles, required, reserved)
        if participant_file is not None and "participant" not in table:
            table = table.assign(participant=source_name(participant_file))
            notes.append("Each file with no participant column was read as one participant.")
        if (
            "signal" in self.roles
            and "response" in table
            and column(table, "response").nunique() > 2
        ):
            table = table.assign(response=drop_value_labels(table["response"]))  # ratings
        self.notes += notes
        return table

    def add_trials(self, table: pd.DataFrame, tidy: Tidy, file_name: str) -> None:
        self.column_names += list(table.columns)
        if SKIPPED in table and table[SKIPPED].notna().any():
            self._add_skipped_rows(table[table[SKIPPED].notna()])
            table = table[table[SKIPPED].isna()]
        if table.empty:
            return
        trials, notes = tidy(table)
        self.trials_read += count_trials(trials)
        extra = [n for n in [*self.required_columns, "topic"] if n in table and n not in trials]
        trials = trials.assign(**{name: column(table, name) for name in extra})
        notes = notes + check_repeated_blocks(table, trials)
        for name in extra:
            raise_on_ambiguous_labels(trials[name])
        self.notes += notes + _describe_summed_counts(table, trials, self.roles)
        self.parts.append(trials if "file" in trials else trials.assign(file=file_name))

    def _add_skipped_rows(self, rows: pd.DataFrame) -> None:
        participant = parse_identifiers(column(rows, "participant"))
        anonymous_count = rows.index[participant.isna()].nunique()
        self.rows_used -= anonymous_count
        self.excluded_rows += Counter({"no participant and no trial": anonymous_count})
        counts = rows[WEIGHT].fillna(1) if WEIGHT in rows else 1
        trials = rows[[SKIPPED]].assign(participant=participant, count=counts).dropna()
        self.skipped_trials.append(trials)
        self.trials_read += count_trials(trials)

    def build_dataset(self) -> Dataset:
        if not self.sources:
            topic, topics = self.inputs.topic, dict.fromkeys(self.topics)
            raise InputError(
                f"No trial belongs to {format_option('topic', topic)}; the topics are "
                f"{listing(topics)}. A topic is a value of the column 'topic', or else a file's "
                f"name. Name another column with {format_option('columns', {'topic': 'NAME'})}."
            )
        _check_same_columns(self.parts)
        _check_shared_participants(self.parts, self.required_columns)
        no_trials = pd.DataFrame(columns=["participant", "count"])
        trials = pd.concat(self.parts or [no_trials], ignore_index=True)
        skipped = pd.concat(self.skipped_trials or [no_trials.assign(**{SKIPPED: ""})])
        participant = trials["participant"].astype("category")
        only_skipped = set(skipped["participant"].unique()) - set(participant.cat.categories)
        trials["participant"] = participant.cat.add_categories(sorted(only_skipped))
        measures = pd.DataFrame()
        if self.parts:
            trials, measures = self._join_participants(trials)
            self._check_required_columns(trials)
        account = Account(
            tuple(self.sources),
            self.skipped_sources,
            self.rows_read,
            self.rows_used,
            dict(self.excluded_rows),
            self.trials_read,
            participants_read=len(trials["participant"].cat.categories),
        )
        unused = [n for n in ("file", "topic") if n in trials and n not in self.required_columns]
        notes = list(dict.fromkeys(self.notes))
        dataset = Dataset(trials.drop(columns=unused), notes, (), measures, account)
        for reason, rows in skipped.groupby(SKIPPED, sort=False):
            dataset = dataset.record_exclusion(rows.reset_index(), str(reason))
        return dataset

    def _join_participants(self, trials: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The trials with the participants file's required columns, and that file's measures."""
        inputs, participants = self.inputs, self.participants
        if inputs.participants is None or participants is None:
            return trials, pd.DataFrame()
        with naming(inputs.participants):
            topic = None
            if "topic" in participants.rows and "topic" not in self.required_columns:
                has_topics = column(participants.rows, "topic").nunique() > 1
                own_topic = str(trials.get("topic", trials["file"]).iloc[0])
                topic = inputs.topic or (own_topic if has_topics else None)
            participant = trials["participant"]
            rows, index, note = participants.match_trials(list(participant.cat.categories), topic)
            self.notes += [*participants.notes, note]
            self.column_names += list(rows.columns)
            measures = {n: to_numbers(column(rows, n)) for n in inputs.measures if n in rows}
            for values in measures.values():
                raise_on_missing_codes(values)
            for name in (name for name in self.required_columns if name in rows):
                raise_on_ambiguous_labels(column(rows, name))
                values = rows[name].set_axis(index).reindex(participant.cat.categories)
                joined = values.iloc[participant.cat.codes].set_axis(trials.index)
                if name in trials:
                    _check_columns_agree(trials[name], joined)
                else:
                    trials[name] = joined
        return trials, pd.DataFrame({name: v.array for name, v in measures.items()}, index)

    def _check_required_columns(self, trials: pd.DataFrame) -> None:
        missing = [name for name in self.required_columns if name not in trials]
        if missing:
            hint = choices(
                missing[0], [n for n in dict.fromkeys(self.column_names) if n[:1] != "_"]
            )
            raise InputError(f"The analysis uses {missing[0]!r}, which is not a column. {hint}")


def _check_columns_agree(in_trials: pd.Series, in_participants: pd.Series) -> None:
    pairs = pd.concat([in_trials, in_participants], axis=1, keys=[0, 1]).drop_duplicates()
    labels = pairs.apply(lambda values: as_labels(values).astype(object).fillna("").str.casefold())
    conflicts = pairs[(labels[0] != labels[1]) & (labels[1] != "")]
    if len(conflicts):
        raise InputError(
            f"Column {in_trials.name!r} is in both the trials and this file, with different values "
            f"({listing(conflicts.iloc[0])}). Rename it in one of them."
        )


def _describe_summed_counts(
    table: pd.DataFrame, trials: pd.DataFrame, roles: Collection[str]
) -> list[str]:
    """Counts that differ only in an unused column are added up, which may not be meant."""
    if "count" not in table or "tree" not in trials:
        return []
    keys = [trials[name].to_numpy() for name in trials if name != "count"]
    unused = table.loc[:, ~table.columns.isin([*roles, *trials.columns, SKIPPED, WEIGHT])]
    is_split = unused.groupby(keys).nunique().max() > 1
    names = ", ".join(is_split.index[is_split])
    return [f"Counts were summed over {names}, which the analysis does not use."] if names else []


def _check_same_columns(parts: list[pd.DataFrame]) -> None:
    """Trials from a file that lacks a column would be excluded as if its cells were empty."""
    names = {name for part in parts for name in part}
    for part in parts:
        if missing := names - {*part, "topic"}:
            raise InputError(
                f"{part['file'].iloc[0]} has no column {min(missing)!r}, which another file has. "
                "Give all files the same columns."
            )


def _check_shared_participants(parts: list[pd.DataFrame], columns: Sequence[str]) -> None:
    """One identifier in two files is one person only if one of `columns` tells the runs apart."""
    if len(parts) > 1:
        keys = ["participant", *(name for name in columns if all(name in part for part in parts))]
        runs = pd.concat(
            part[keys].drop_duplicates().astype(str).assign(_file=part["file"].iloc[0])
            for part in parts
        )
        shared = runs[runs.duplicated(keys, keep=False)]
        if len(shared):
            participant = shared["participant"].iloc[0]
            files = listing(shared.loc[shared["participant"] == participant, "_file"].unique())
            raise InputError(
                f"Participant {participant!r} is in more than one file ({files}). Give different "
                "people different identifiers; for one person's occasions, use `file` in a formula."
            )
