"""Finding a plan's topics and fingerprinting their data."""

import glob
import hashlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from hsdt.data.iat_exports import HEADERS
from hsdt.data.iatgen import split_iatgen_topics
from hsdt.data.participants import read_topics
from hsdt.data.raw_table import column_key
from hsdt.data.roles import HEADER_NAMES, USUAL_NAMES
from hsdt.data.table import naming, read_table, row_hashes, source_name
from hsdt.design.predictors import natural_order
from hsdt.errors import InputError, choices
from hsdt.option_syntax import use_plan_keys
from hsdt.plans.plan import Data

MOST_TOPICS = 1000  # SLURM's usual limit on a job array
_HEADERS = (
    "participant",
    "topic",
    "block",
    "response",
    "count",
    "category",
    *HEADERS,
    *HEADER_NAMES,
)


@dataclass(frozen=True)
class Topic:
    name: str
    files: tuple[str, ...] = ()
    data_sha256: str = ""
    rows: int = 0
    participants: int = 0
    fault: str = ""  # why its file cannot be read

    @property
    def folder_name(self) -> str:
        """The name itself where every file system takes it; otherwise with %XX escapes."""
        unsafe = r'[\x00-\x1f\x7f/\\:*?"<>|%]|^[. ]|[. ]$'
        name = re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", self.name)
        if len(name.encode()) > 120:
            return f"{name.encode()[:100].decode(errors='ignore')}~{digest(self.name)[:12]}"
        return name

    def seed(self, plan_seed: int) -> int:
        return int(digest([plan_seed, self.name])[:8], 16)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def data_files(data: Data, base: Path) -> dict[str, list[Path]]:
    """The files that each pattern finds."""
    found = {}
    for pattern in data.trials:
        exact = base / Path(pattern).expanduser()
        matches = glob.glob(str(Path(pattern).expanduser()), root_dir=base, recursive=True)  # noqa: PTH207
        paths = [exact] if exact.is_file() else sorted(base / match for match in matches)
        found[pattern] = [path.absolute() for path in paths if not path.is_dir()]
    return found


def find_topics(data: Data, base: Path) -> list[Topic]:
    """One file is in memory at a time. A file that cannot be read is a topic with a fault."""
    found = data_files(data, base)
    if unmatched := [pattern for pattern, files in found.items() if not files]:
        raise InputError(f"No file matches data.trials {unmatched[0]!r} in {base}.")
    about = base / data.participants if data.participants else None
    files = [
        f
        for f in dict.fromkeys(f for files in found.values() for f in files)
        if not about or f.resolve() != about.resolve()
    ]
    topics = topics_in(files, data, about)
    by_name = {topic.name.casefold(): topic for topic in topics}
    for name in data.topics:
        if name.casefold() not in by_name:
            raise InputError(
                f"data.topics names {name!r}, which no file holds. "
                f"{choices(name, [t.name for t in topics])}"
            )
    wanted = {name.casefold() for name in data.topics}
    topics = [topic for key, topic in by_name.items() if key in wanted or not wanted]
    if not 0 < len(topics) <= MOST_TOPICS:
        raise InputError(f"The plan has {len(topics):,} topics; it may have 1 to {MOST_TOPICS:,}.")
    return topics


@use_plan_keys()
def topics_in(files: list[Path], data: Data, participants: Path | None) -> list[Topic]:
    topics: dict[str, Topic] = {}
    named_by_file = set()
    for file in files:
        for topic, by_file in _parts(file, data):
            key = topic.name.casefold()
            earlier = topics.get(key)
            if earlier and (by_file or key in named_by_file):
                raise InputError(
                    f"{earlier.files[0]} and {file} are both the topic {topic.name!r}; rename one."
                )
            if earlier:
                joined = digest([earlier.data_sha256, topic.data_sha256])
                sizes = (earlier.rows + topic.rows, earlier.participants + topic.participants)
                topic = Topic(earlier.name, earlier.files + topic.files, joined, *sizes)
            topics[key] = topic
            named_by_file |= {key} if by_file else set()
    if participants is not None:
        about = {
            part.name.casefold() if not by_file else None: part
            for part, by_file in _parts(participants, data)
        }
        for key, topic in topics.items():
            own = about.get(key) or about.get(None) or Topic("")
            topics[key] = replace(topic, data_sha256=digest([topic.data_sha256, own.data_sha256]))
    return sorted(topics.values(), key=lambda topic: natural_order(topic.name))


def _parts(file: Path, data: Data) -> list[tuple[Topic, bool]]:
    """A file's topics, and whether each is named after the file."""
    columns = {column_key(role): column_key(name) for role, name in data.columns.items()}
    topic_column = columns.get("topic", "topic")

    def part(name: str, rows: pd.DataFrame) -> Topic:
        hashes = row_hashes(rows)
        content = hashlib.sha256(
            hashes.sort_values().to_numpy().tobytes() + repr(list(rows)).encode()
        )
        candidates = [columns.get("participant", "participant"), *USUAL_NAMES["participant"]]
        identifier = next((name for name in candidates if name in rows), None)
        participant_count = len(rows.loc[:, rows.columns == identifier].drop_duplicates())
        return Topic(name, (str(file),), content.hexdigest(), len(rows), participant_count)

    try:
        with naming(file):
            table = read_table(file, [*_HEADERS, *data.columns.values()])
            if iats := split_iatgen_topics(table):
                return [(part(name, rows), False) for name, rows in iats.items()]
            if topic_column not in table:
                return [(part(source_name(file), table), True)]
            names = read_topics(table, topic_column)
            return [
                (part(str(name), rows), False) for name, rows in table.groupby(names, observed=True)
            ]
    except InputError as error:
        return [(Topic(source_name(file), (str(file),), fault=str(error)), True)]
