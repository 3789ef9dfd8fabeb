"""Recognising the layouts that Project Implicit, Inquisit and iatgen write."""

import pandas as pd

from hsdt.data.iat_blocks import (
    COMBINED_BLOCKS,
    POSITION,
    RUN,
    IatLayout,
    matches,
    pairs,
    skipping,
)
from hsdt.data.iatgen import convert_iatgen, is_iatgen
from hsdt.data.roles import require_roles
from hsdt.data.table import column
from hsdt.data.values import as_labels, map_labels, to_flags, to_numbers
from hsdt.errors import InputError, format_option, listing

HEADERS = ("session_id", "trial_latency", "blockcode", "latency", "subject", "responseid", "v1")

_INQUISIT_BLOCKS = {
    "compatibletest1": ("compatible", "practice"),
    "compatibletest2": ("compatible", "test"),
    "incompatibletest1": ("incompatible", "practice"),
    "incompatibletest2": ("incompatible", "test"),
    "attributepractice": ("attribute", None),
    "targetcompatiblepractice": ("concept", None),
    "targetincompatiblepractice": ("concept", None),
    "targetcompatiblepracticeswitch": ("concept", None),
    "targetincompatiblepracticeswitch": ("concept", None),
}
_SIGN = "Scores are the other pairing minus {0}; a positive D means faster with {0}."


def convert_export(
    table: pd.DataFrame, layout: IatLayout, topic: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """A platform's export with the tidy columns added, and notes; any other table as it is."""
    if "block" not in table and {"block_pairing_definition_s", "trial_latency"} <= set(table):
        note = "Read as a Project Implicit export. " + _SIGN.format(layout.compatible)
        return _project_implicit(table, layout), [note]
    if layout.compatible:
        raise InputError(
            f"{format_option('compatible', layout.compatible)} applies only to a Project Implicit "
            f"export, and this is not one. Name its blocks with {format_option('blocks')}."
        )
    if "block" not in table and is_iatgen(table):
        sign = _SIGN.format("target A and the positive attribute together")
        trials, notes = convert_iatgen(table, topic)
        return trials, [f"Read as an iatgen export. {sign}", *notes]
    if "block" not in table and {"blockcode", "latency"} <= set(table):
        return _inquisit(table, layout)
    return table, []


def _with_roles(table: pd.DataFrame, **names: str) -> pd.DataFrame:
    """Roles that the user has mapped stay as they are."""
    taken = set(table) | ({"rt_ms"} if "rt" in table else set())
    found = {
        role: column(table, name)
        for role, name in names.items()
        if role not in taken and name in table
    }
    return table.assign(**found)


def _project_implicit(table: pd.DataFrame, layout: IatLayout) -> pd.DataFrame:
    table = _with_roles(table, participant="session_id", rt_ms="trial_latency")
    require_roles(table, ["participant"], ["participant"])
    pairing = as_labels(table["block_pairing_definition_s"])
    labels = list(pairing.cat.categories)
    combined = [label for label in labels if "/" in label]
    chosen = set(pairs(layout.compatible))
    if not any(chosen <= set(pairs(label)) for label in combined):
        example = format_option("compatible", (combined or ["A/B"])[0].split(",")[0])
        raise InputError(
            f"The file does not say which pairing is compatible. It has {listing(combined)}. Name "
            f"one pair that is, as in {example}."
        )
    categories = {frozenset().union(*pairs(label)) for label in combined}
    if len(categories) > 1:
        raise InputError(
            f"The file holds several IATs ({listing(combined)}). Tell them apart with "
            f"{format_option('columns', {'topic': 'TASK_NAME_S'})}, and choose one with "
            f"{format_option('topic')}."
        )
    number = to_numbers(column(table, "block_number"))
    if "trial_number" in table and RUN not in table:  # a trial that comes again is a new run's
        repeats = table.groupby([table["participant"], number, "trial_number"]).cumcount()
        table = table.assign(**{RUN: repeats})
    keys = [table["participant"], table.get(RUN, 0 * number)]
    # The concepts are the categories that a participant sorts first.
    first = pairing.astype(object).where(number == number.groupby(keys).transform("min")).dropna()
    concepts = [frozenset().union(*pairs(label)) for label in first.mode()]

    def kind(label: str) -> str:
        if "/" in label:
            return "compatible" if chosen <= set(pairs(label)) else "incompatible"
        return "concept" if frozenset().union(*pairs(label)) in concepts else "attribute"

    block = map_labels(pairing, lambda text: text.map(kind))
    opening = number.groupby([*keys, block]).transform("min")
    has_two = (number > opening)[block.isin(COMBINED_BLOCKS)].any()
    tidy = table.assign(
        block=block, **{POSITION: number}, correct=1 - to_flags(column(table, "trial_error"))
    )
    if has_two:
        tidy["phase"] = (number == opening).map({True: "practice", False: "test"})
    if "trial_response_s" in table and "response" not in table:
        left = map_labels(pairing, lambda text: text.str.partition(",")[0].str.strip())
        tidy["response"] = (as_labels(table["trial_response_s"]).astype(object) == left).map(
            {True: "left", False: "right"}
        )
    return tidy


def _inquisit(table: pd.DataFrame, layout: IatLayout) -> tuple[pd.DataFrame, list[str]]:
    table = _with_roles(table, participant="subject", rt_ms="latency", **{POSITION: "blocknum"})
    if {"date", "time"} <= set(table) and RUN not in table:
        started = table["date"].astype(str) + " " + table["time"].astype(str)
        if started.nunique() < len(table) / 10:  # the session's start, not each trial's
            table = table.assign(**{RUN: started})
    if "trialcode" in table:
        instructions = matches(table["trialcode"], ["*instruction*", "*reminder*"])
        table = skipping(table, instructions, "instruction screen")
    if "response" in table:  # scripts that do not log the key leave something else there
        keys = as_labels(table["response"])
        shares = keys.value_counts(normalize=True)
        logged = len(shares) > 1 and shares.iloc[1] > 0.25
        table = (
            table.assign(response=keys.where(keys.isin(shares.index[:2])))
            if logged
            else table.drop(columns="response")
        )
    codes = map_labels(as_labels(table["blockcode"]), lambda labels: labels.str.casefold())
    if layout.blocks or not codes.isin(_INQUISIT_BLOCKS).any():
        return table.assign(block=table["blockcode"]), []
    tidy = table.assign(
        block=codes.map({code: block for code, (block, _) in _INQUISIT_BLOCKS.items()}),
        phase=codes.map({code: phase for code, (_, phase) in _INQUISIT_BLOCKS.items()}),
    )
    note = "Read as an Inquisit export. " + _SIGN.format("the script's compatible pairing")
    return skipping(tidy, ~codes.isin(_INQUISIT_BLOCKS), "not one of the IAT's blocks"), [note]
