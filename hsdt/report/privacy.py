"""Reports get shared, so they hold no participant identifier and no absolute path."""

import copy
import json
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

import pandas as pd

from hsdt.data.counts import EVERYONE
from hsdt.inference.results import Results

POOLED = "pooled"
_SEVERAL_FILES = re.compile(r".* and (\d+) more", re.DOTALL)
# Settings whose values may list participants.
_PRIVATE_SETTINGS = ("exclusions.participants", "data.skip.")


def anonymize_fit(fit: Results) -> Results:
    """A view of `fit` whose name and faults identify nobody."""
    view = copy.copy(fit)
    participants = [*fit.trials["participant"].unique(), *fit.exclusions.get("participant", ())]
    name = fit.description["name"]
    if "topic" not in fit.diagnostics:
        name = anonymize_name(name, participants)
    view.description = fit.description | {"name": name}
    if not (fit.is_bayesian or fit.converged):  # the stored fault lists participants
        count = (~fit.goodness["converged"]).sum()
        fault = f"the optimiser did not converge in {count:,} of {len(fit.goodness):,} fits"
        view.diagnostics = fit.diagnostics | {"faults": [fault]}
    return view


def anonymize_name(name: str, participants: Iterable[object]) -> str:
    """A data set is named after its first file, which may be named after a participant."""
    if match := _SEVERAL_FILES.fullmatch(name):
        return f"{int(match[1]) + 1:,} files"
    identifiers = {str(value).casefold() for value in participants} - {EVERYONE, POOLED}
    if len(identifiers) > 1:  # the 1 in "study_1" is not participant 1
        identifiers = {text for text in identifiers if not re.fullmatch(r"\d{0,2}|\w", text)}
    is_identifying = any(
        re.search(rf"(?<!\d){re.escape(text)}(?!\d)", name.casefold())
        for text in identifiers
        if text in name.casefold()
    )
    return "Data" if is_identifying else name


def drop_identifiers(table: pd.DataFrame) -> pd.DataFrame:
    if "participant" in table and not table["participant"].isin([POOLED]).all():
        return table.drop(columns="participant")
    return table


def anonymize_deviations(deviations: pd.DataFrame) -> pd.DataFrame:
    """Lists of participants become counts, and absolute paths become file names."""
    table = deviations.copy()
    for column in ("frozen", "now"):
        table[column] = list(map(_anonymize_setting, table["setting"], table[column], strict=True))
    return table


def _anonymize_setting(setting: str, text: str) -> str:
    try:
        value = json.loads(text)
    except ValueError:
        return text
    if setting.startswith(_PRIVATE_SETTINGS) and isinstance(value, list):
        return f"{len(value):,} listed in deviations.csv"
    value = list(map(_strip_directory, value)) if isinstance(value, list) else value
    return json.dumps(_strip_directory(value), ensure_ascii=False)


def _strip_directory(value: object) -> object:
    # PureWindowsPath understands the paths of every system.
    if isinstance(value, str) and (path := PureWindowsPath(value)).anchor:
        return f".../{path.name}"
    return value
