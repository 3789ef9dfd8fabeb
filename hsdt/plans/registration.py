"""Freezing a plan, and finding what has changed since."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from hsdt.classical.dscores import SCORES
from hsdt.data.raw_table import column_key
from hsdt.errors import InputError, format_option
from hsdt.option_syntax import use_plan_keys
from hsdt.options import to_path, validated
from hsdt.plans import analyses, commitments, rehearsal
from hsdt.plans.plan import PLAN_FORMAT, Frozen, Plan, read_plan, upgrade_frozen_formulas
from hsdt.plans.registry_text import registry_text
from hsdt.plans.starter import write_files
from hsdt.plans.topics import data_files, digest, find_topics
from hsdt.study.catalogue import CHOICE_MODELS
from hsdt.version import __version__

DEVIATION_COLUMNS = ["setting", "frozen", "now"]
_KEYS_AFTER_0_3 = ("sampling.backend", "model.time_scale")  # an earlier record allows any value
_NOTE = """\
# A frozen plan. [rehearsal] and [slurm] may change freely. Any other edit is allowed too, and is
# reported as a deviation. Leave [frozen] as it is.
"""


@dataclass(frozen=True)
class Registration:
    frozen: Frozen
    plan: Plan  # as it was frozen

    def deviations(self, plan: Plan) -> pd.DataFrame:
        time_scale = self._get_time_scale(plan)
        now = _settled(plan, self.plan.data.scale, self.plan.model.coding, time_scale)
        was: dict[str, Any] = self.plan.settings() | {"hsdt": self.frozen.hsdt}
        if "backend" not in self.plan.sampling.model_fields_set:
            del was["sampling"]["backend"]
        if not self.plan.model.time_scale:
            was["model"].pop("time_scale", None)
        return differences(was, analyses.written_out(now).settings() | {"hsdt": __version__})

    def apply_to(self, plan: Plan) -> Plan:
        """Return `plan` with the frozen decision rules, and the time scale of the frozen priors."""
        plan = _settled(plan, (), plan.model.coding, self._get_time_scale(plan))
        return plan.model_copy(update={"contrasts": self.plan.contrasts})

    def _get_time_scale(self, plan: Plan) -> float:
        default = _get_default_time_scale(plan)
        return (self.plan.model.time_scale or default) if default else 0.0

    def find_omissions(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """As deviations, what a study's `topics`, `regressions` and `hypotheses` tables lack."""
        omissions = commitments.list_omissions(self.plan, self.frozen, tables)
        rows = [[name, "planned", reason] for name, reason in omissions]
        return pd.DataFrame(rows, columns=DEVIATION_COLUMNS)


@use_plan_keys()
def freeze_plan(path: str | os.PathLike[str], *, replace: bool = False) -> Frozen:
    """Write NAME.frozen.toml with every default, and NAME.frozen.md for a registry.

    `replace` allows earlier files of those names to be overwritten.
    """
    path = to_path("path", path)
    plan = analyses.with_equations(read_plan(path), path.parent)
    targets = [frozen_path(path), frozen_path(path).with_suffix(".md")]
    if plan.frozen:
        raise InputError(f"{path} is frozen already. To register anew, copy it without [frozen].")
    if not replace and (existing := [target for target in targets if target.exists()]):
        raise InputError(
            f"{path} is frozen already, in {existing[0]}. To register anew, copy the plan to "
            f"another name, or overwrite that with {format_option('replace', True)}."
        )
    plan, outcomes = _check_and_resolve(plan, path.parent)
    plan = analyses.written_out(plan)
    settings = plan.settings()
    frozen = Frozen(
        fingerprint=digest(settings),
        date=datetime.now(UTC).date().isoformat(),
        hsdt=__version__,
        settings=json.dumps(settings, sort_keys=True),
        outcomes=outcomes,
    )
    rest = plan.model_dump(mode="json", include={"rehearsal", "slurm"})
    values = {
        "format": PLAN_FORMAT,
        "title": plan.title,
        **settings,
        **rest,
        "frozen": frozen.model_dump(),
    }
    texts = [_NOTE + tomli_w.dumps(values, multiline_strings=False), registry_text(plan, frozen)]
    write_files(dict(zip(targets, texts, strict=True)), replace)
    return frozen


def frozen_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.frozen.toml")


def find_registration(
    path: Path, plan: Plan, frozen_file: Path | None = None
) -> Registration | None:
    """The named frozen plan, or this one if it is frozen, or the one beside it."""
    source = frozen_file or (path if plan.frozen else frozen_path(path))
    if frozen_file is None and not source.exists():
        return None
    frozen = read_plan(source).frozen
    if frozen is None:
        raise InputError(f"{source} is not a frozen plan; `hsdt freeze` makes one.")
    try:
        settings = json.loads(frozen.settings)
    except ValueError:
        settings = None
    if digest(settings) != frozen.fingerprint:
        raise InputError(
            f"In {source}, [frozen] no longer matches its fingerprint. Restore the registered copy."
        )
    frozen_plan = validated(Plan, settings, f"{source}'s frozen settings")
    return Registration(frozen, upgrade_frozen_formulas(frozen_plan, frozen))


def differences(was: Mapping[str, Any], now: Mapping[str, Any]) -> pd.DataFrame:
    old, new = _flattened(was), _flattened(now)
    new = {key: value for key, value in new.items() if key in old or key not in _KEYS_AFTER_0_3}
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    rows = [[key, old.get(key, "(absent)"), new.get(key, "(absent)")] for key in changed]
    return pd.DataFrame(rows, columns=DEVIATION_COLUMNS)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if key == "hypotheses" and not prefix:
            value = {hypothesis["name"]: hypothesis for hypothesis in value}
        if key == "formulas" and prefix == "model.":
            value = {
                left.strip(): " ".join(right.split())
                for left, _, right in (t.partition("~") for t in value)
            }
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = json.dumps(value, ensure_ascii=False)
    return flat


def _check_and_resolve(plan: Plan, base: Path) -> tuple[Plan, tuple[str, ...]]:
    """Try the plan on its data, or on simulated data while there are none.

    Returns the plan with its scale, and the outcomes that are regressed in every topic.
    """
    has_data = any(data_files(plan.data, base).values())
    topics = find_topics(plan.data, base) if has_data else rehearsal.imagined_topics(plan)
    scales, outcome_lists = set(), []
    for topic in topics:
        if has_data:
            analysis = analyses.prepare_topic(plan, base, topic)
        else:
            analysis = rehearsal.imagined_analysis(plan, topic.name)
        analyses.check_hypotheses(plan.hypotheses, analysis, [topic.name for topic in topics])
        commitments.check_feasible(plan, analysis)
        scale = getattr(analysis.specification.family, "scale", ())
        options: Mapping[str, Any] = analysis.options
        scales.add((scale, options.get("coding", "auto"), options.get("time_scale", 0)))
        outcome_lists.append(commitments.list_regressed_outcomes(analysis))
    analyses.check_names(plan, base, topics, hypotheses=())
    outcomes = [name for name in outcome_lists[0] if all(name in own for own in outcome_lists)]
    if not has_data:
        expected_outcomes = (*SCORES, *_list_named_measures(plan))
        plan = _settled(plan, (), plan.model.coding, _get_default_time_scale(plan))
        return plan, tuple(name for name in outcomes if name in expected_outcomes)
    if len(scales) > 1:
        raise InputError(
            "The topics differ in their responses, stimuli or time scales; state data.scale or "
            "model.time_scale, or split the plan."
        )
    return _settled(plan, *scales.pop()), tuple(outcomes)


def _list_named_measures(plan: Plan) -> set[str]:
    """The outcomes that the plan expects in a participants file that need not exist yet."""
    names = {*commitments.list_required_outcomes(plan), *(h.outcome for h in plan.hypotheses)}
    measures = {column_key(name) for name in names if name} - set(SCORES)
    if measures and not plan.data.participants:
        raise InputError(
            f"The outcome {min(measures)!r} needs a participants file. Name it in "
            "data.participants, even if it does not exist yet."
        )
    return measures


def _get_default_time_scale(plan: Plan) -> float:
    """Return the scale of priors that are written without data; 0 for a model that has none."""
    return 1.0 if plan.model.name in CHOICE_MODELS else 0.0


def _settled(plan: Plan, scale: tuple[str, ...], coding: str, time_scale: float) -> Plan:
    """The plan with what it left for the data to decide."""
    data = plan.data.model_copy(update={"scale": plan.data.scale or scale})
    open_to_data = plan.model.coding == "auto" and plan.model.name == "rdm"
    model = plan.model.model_copy(update={"coding": coding} if open_to_data else {})
    model = model.model_copy(update={"time_scale": model.time_scale or time_scale})
    return plan.model_copy(update={"data": data, "model": model})
