"""From a file's own block labels to the IAT's blocks and phases."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt.data.sources import SKIPPED
from hsdt.data.table import column, role_column
from hsdt.data.values import among, as_labels, map_labels, refuse
from hsdt.errors import InputError, format_option, listing
from hsdt.options import Options, Texts

COMBINED_BLOCKS = ("compatible", "incompatible")
BLOCKS = (*COMBINED_BLOCKS, "concept", "attribute")
PHASES = ("practice", "test")
# Columns that a reader may add. No file's column can have such a name.
POSITION = "_position"  # the block's index in the session
LABEL = "_label"  # the file's own label for a mapped block
RUN = "_run"  # tells apart the runs of one identifier

Kind = Literal["compatible", "incompatible", "concept", "attribute", "practice"]


class IatLayout(Options):
    """How to read IAT data whose columns do not say so themselves."""

    compatible: str = Field(
        "", description='for Project Implicit, a compatible pair such as "Math/Male"'
    )
    blocks: dict[Kind, Texts] = Field(
        {}, description='block labels, as in {compatible = ["3", "4"]}'
    )
    skip: dict[str, Texts] = Field({}, description='rows to skip, as in {trialcode = "reminder*"}')


def read_blocks(table: pd.DataFrame) -> pd.Series:
    values = role_column(table, "block")
    labels = as_labels(values)
    refuse(values, labels.isna(), "so the row has no block", "Fill it in or delete the row.")
    blocks = among(labels, BLOCKS)
    option = format_option("blocks", {block: ["LABEL", "LABEL"] for block in COMBINED_BLOCKS})
    hint = f"The labels are {listing(labels.cat.categories, 20)}. Say which is which with {option}."
    refuse(values, blocks.isna(), "which is not an IAT block", hint)
    return blocks


def read_phases(table: pd.DataFrame, combined: pd.Series) -> pd.Series:
    written = column(table, "phase")
    named = among(as_labels(written), PHASES)
    refuse(
        written,
        combined & named.isna(),
        "which is neither practice nor test",
        "Write one of those, or rename the column.",
    )
    return named


def matches(values: pd.Series, patterns: Sequence[str]) -> pd.Series:
    """Whether each label is one of the patterns, in which * and [] are wildcards."""
    lowered = [pattern.casefold() for pattern in patterns]

    def match(label: str) -> bool:
        return any(label.casefold() == p or fnmatchcase(label.casefold(), p) for p in lowered)

    return map_labels(as_labels(values), lambda labels: labels.map(match).astype(float)) == 1


def skipping(table: pd.DataFrame, rows: pd.Series, reason: str) -> pd.DataFrame:
    """The table with `reason` in those `rows` that are not yet skipped."""
    if not rows.any():
        return table
    earlier = table[SKIPPED] if SKIPPED in table else pd.Series(None, table.index, dtype=object)
    return table.assign(**{SKIPPED: earlier.mask(rows & earlier.isna(), reason)})


def with_mapped_blocks(table: pd.DataFrame, blocks: dict[Kind, tuple[str, ...]]) -> pd.DataFrame:
    option = format_option("blocks")
    if not set(COMBINED_BLOCKS) <= set(blocks):
        raise InputError(f"Give {option} both compatible and incompatible; the sign depends on it.")
    labels = role_column(table, "block")
    masks = {str(kind): matches(labels, patterns).to_numpy() for kind, patterns in blocks.items()}
    kinds = [kind for kind in BLOCKS if kind in masks]
    is_kind = np.array([masks[kind] for kind in kinds])
    match_count = pd.Series(is_kind.sum(axis=0), table.index)
    refuse(labels, match_count > 1, "which matches two kinds of block", f"Narrow {option}.")
    codes = np.where(match_count, is_kind.argmax(axis=0), -1)
    mapped = table.assign(block=pd.Categorical.from_codes(codes, kinds), **{LABEL: labels})
    if "practice" in masks:
        mapped["phase"] = pd.Categorical.from_codes(1 - masks["practice"], PHASES)
    return skipping(mapped, match_count == 0, "block not named in the mapping")


def describe_sign(blocks: dict[Kind, tuple[str, ...]]) -> str:
    incompatible, compatible = (" or ".join(blocks[k]) for k in ("incompatible", "compatible"))
    return f"Scores are {incompatible} minus {compatible}; a positive D means slower in the former."


def pairs(pairing: str) -> list[frozenset[str]]:
    """The categories that share each key, from a label such as `Math/Male,Arts/Female`."""
    sides = pairing.split(",")
    return [
        frozenset(" ".join(word.casefold().split()) for word in re.split("[/+]", side))
        for side in sides
    ]
