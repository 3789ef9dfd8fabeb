"""Qualtrics exports of iatgen's IAT, which have one row a participant and one cell a block."""

import re
from collections import Counter

import pandas as pd

from hsdt.data.iat_blocks import COMBINED_BLOCKS, POSITION, RUN, matches, skipping
from hsdt.data.sources import SKIPPED, WEIGHT
from hsdt.data.table import column
from hsdt.data.values import as_labels
from hsdt.errors import InputError, format_option, listing

# The starting side of target A, whether it starts with the positive attribute, and the block.
_BLOCK_NAME = re.compile(r"q[0-9._]+[._]([rl][pn][1-7])(?:[._][0-9]+)?")
_TRIAL = r"[0-9]+([CX])([0-9]+)"
_BLOCK_CELL = rf"(?:{_TRIAL},)+END"
_MIN_BLOCK_COLUMNS = 4
# Qualtrics writes a response's status as text or as a number.
_EXCLUDED_STATUSES = {
    "survey preview": ["survey preview", "offline survey preview", "1", "9", "17"],
    "survey test": ["survey test", "2"],
}


def is_iatgen(table: pd.DataFrame) -> bool:
    return sum(bool(_BLOCK_NAME.fullmatch(name)) for name in table) >= _MIN_BLOCK_COLUMNS


def split_iatgen_topics(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For an export with several IATs, the table of each by its topic; otherwise nothing."""
    iats = _find_iats(table) if is_iatgen(table) else {}
    return {topic: _select_iat(table, iats, topic) for topic in iats} if len(iats) > 1 else {}


def convert_iatgen(table: pd.DataFrame, topic: str | None) -> tuple[pd.DataFrame, list[str]]:
    """One row for each trial of the IAT that is `topic`, or of the only IAT, and notes."""
    iats = _find_iats(table)
    key = (topic or "").casefold() if len(iats) > 1 else next(iter(iats))
    descriptions = {name: f"{name} (from {table.columns[min(iats[name])]})" for name in iats}
    if key not in iats:
        raise InputError(
            f"Each of the file's IATs is a topic: {', '.join(descriptions.values())}. "
            f"Choose one, as in {format_option('topic', 'iat1')}."
        )
    if "" in iats[key].values():
        raise InputError(
            f"The columns {listing(table.columns[list(iats[key])])} hold IAT trials, but their "
            "names do not say which block each is. Name them as iatgen does, as in 'Q4 RP4'."
        )
    identifier = next((n for n in ("responseid", "response_id", "v1") if n in table), "participant")
    # Qualtrics puts the questions' text, and in newer files their JSON, under the header.
    is_header = column(table, identifier).astype(str).str.fullmatch(r"(?i)response ?id|\{.*")
    responses = table[~is_header]
    trials = pd.concat(
        _parse_block(responses.iloc[:, index], code) for index, code in iats[key].items()
    )
    no_data = responses.index.difference(trials.index)
    trials = pd.concat([trials, pd.DataFrame({SKIPPED: "no IAT data", WEIGHT: 0}, no_data)])
    trials = trials.sort_index(kind="stable").rename_axis(responses.index.name)
    others = _select_iat(responses, iats, None)
    is_replaced = others.columns.isin([*trials.columns, "rt", "response"])
    trials = trials.join(others.loc[:, ~others.columns.duplicated() & ~is_replaced])
    trials = trials.assign(participant=trials.get("participant", trials[identifier]))
    trials[RUN] = trials.index
    for reason, statuses in _EXCLUDED_STATUSES.items() if "status" in trials else ():
        trials = skipping(trials, matches(trials["status"], statuses), reason)
    notes = []
    if "v7" in trials and matches(trials["v7"], ["1"]).any():  # the legacy header's status
        option = format_option("skip", {"V7": ["1"]})
        notes.append(
            f"Responses with V7 = 1 may be survey previews; to exclude them, use {option}."
        )
    if len(iats) == 1:
        return trials, notes
    notes.append(f"The file holds {len(iats)} IATs, of which {descriptions[key]} was read.")
    if not _BLOCK_NAME.fullmatch(table.columns[min(iats[key])]):
        notes.append("Its columns name no blocks, so they were taken in the named IAT's order.")
    return trials.assign(topic=key), notes


def _find_iats(table: pd.DataFrame) -> dict[str, dict[int, str]]:
    """By topic, the block code of each column index, such as `rp4`; empty if it is unknown."""
    iats: list[dict[int, str]] = []
    occurrences = Counter[str]()
    unnamed = []
    for index, (name, values) in enumerate(table.items()):
        if match := _BLOCK_NAME.fullmatch(str(name)):
            if occurrences[match[1]] == len(iats):
                iats.append({})
            iats[occurrences[match[1]]][index] = match[1]
            occurrences[match[1]] += 1
        elif values.dropna().astype(str).str.fullmatch(_BLOCK_CELL).any():
            unnamed.append(index)
    if unnamed:  # Qualtrics renames the questions of a copied IAT, and keeps their order
        codes, indices = list(iats[0].values()), range(unnamed[0], unnamed[-1] + 1)
        if len(indices) % len(codes):
            iats.append(dict.fromkeys(unnamed, ""))
        else:
            for start in range(0, len(indices), len(codes)):
                iats.append(dict(zip(indices[start:], codes, strict=False)))
    return {f"iat{number}": iat for number, iat in enumerate(sorted(iats, key=min), 1)}


def _select_iat(
    table: pd.DataFrame, iats: dict[str, dict[int, str]], topic: str | None
) -> pd.DataFrame:
    """The table without the block columns of every IAT but `topic`."""
    dropped = {index for name, iat in iats.items() if name != topic for index in iat}
    return table.iloc[:, [index for index in range(table.shape[1]) if index not in dropped]]


def _parse_block(cells: pd.Series, code: str) -> pd.DataFrame:
    first_pairing, number = code[1], code[2]
    text = as_labels(cells).astype(object).dropna().astype(str)
    is_intact = text.str.fullmatch(_BLOCK_CELL)
    block = "concept" if number in "15" else "attribute"
    if number in "3467":
        block = COMBINED_BLOCKS[(number in "34") != (first_pairing == "p")]
    fields = text[is_intact].str.extractall(_TRIAL).droplevel("match")
    trials = pd.DataFrame(
        {
            "correct": (fields[0] == "C").astype(int),
            "rt_ms": fields[1],
            "block": block,
            "phase": "practice" if number in "36" else "test",
            POSITION: int(number),
        }
    )
    trial_counts = text[~is_intact].str.count(_TRIAL)
    return pd.concat([trials, pd.DataFrame({SKIPPED: "damaged block", WEIGHT: trial_counts})])
