"""A plan's settings, read from TOML."""

import json
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from hsdt.data.formats import read_text
from hsdt.data.iat_blocks import IatLayout
from hsdt.data.iat_exclusions import IatExclusions
from hsdt.data.table import naming
from hsdt.engine.tuning import Sampling
from hsdt.errors import InputError, choices
from hsdt.inference.equivalence import Equivalence
from hsdt.models.iat_options import IatModel
from hsdt.options import Options, Texts, validated
from hsdt.study.catalogue import MODELS, ModelOptions, options_of
from hsdt.study.regressions import Regressions
from hsdt.study.restoring import upgrade_formula

PLAN_FORMAT = 1
MOST_PLAN_BYTES = 2_000_000
IAT_SETTINGS = {
    *IatModel.model_fields,
    *IatExclusions.model_fields,
    *IatLayout.model_fields,
}
# What a registration fixes. The rest says only where and how the work is done.
ANALYSIS_SECTIONS = (
    *("data", "exclusions", "model", "priors", "sampling"),
    *("contrasts", "regressions", "hypotheses"),
)

SlurmName = Annotated[str, Field(pattern=r"^[\w.,:@&|+=/-]*$")]
_option = ModelOptions.model_fields


class Data(IatLayout):
    trials: Texts = Field(description="files or patterns, relative to the plan")
    participants: str = Field("", description="a file with one row a participant")
    topics: Texts = Field((), description="the topics to analyse; empty means all")
    wide: str = Field("", description=_option["wide"].description)
    noise: Texts = _option["noise"]  # type: ignore[assignment]
    scale: Texts = _option["scale"]  # type: ignore[assignment]
    stimuli: Texts = _option["stimuli"]  # type: ignore[assignment]
    deadline: float = _option["deadline"]  # type: ignore[assignment]
    window: tuple[float, ...] = _option["window"]  # type: ignore[assignment]
    corrections: bool = _option["corrections"]  # type: ignore[assignment]
    columns: dict[str, str] = Field(
        {}, description='the column for a role, as in {rt_ms = "latency"}'
    )


class Exclusions(IatExclusions):
    participants: Texts = Field((), description="identifiers to leave out of every topic")


class Model(IatModel):
    name: str = Field("iat", description=f"iat, {', '.join(MODELS)}, or an .eqn file")
    formulas: Texts = Field((), description='such as "PARAMETER ~ group"')
    restrictions: Texts = _option["restrictions"]  # type: ignore[assignment]
    distribution: Literal["normal", "logistic"] = _option["distribution"]  # type: ignore[assignment]
    criteria: Literal["own", "shared"] = _option["criteria"]  # type: ignore[assignment]
    items: bool = _option["items"]  # type: ignore[assignment]
    coding: Literal["auto", "match", "response"] = _option["coding"]  # type: ignore[assignment]
    time_scale: float = _option["time_scale"]  # type: ignore[assignment]
    scaling: float = _option["scaling"]  # type: ignore[assignment]
    equations: str = Field("", description="the .eqn file's text, which then stands for the file")

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name.casefold().endswith(".eqn"):
            return name
        if name.casefold() not in ("iat", *MODELS):
            remedy = choices(name, ["iat", *MODELS, "an .eqn file"])
            raise ValueError(f"there is no model {name!r}. {remedy.rstrip('.')}")
        return name.casefold()

    @property
    def is_file(self) -> bool:
        return self.name.casefold().endswith(".eqn")


class Hypothesis(Options):
    name: str = Field(min_length=1, description="a short label")
    score: str = Field(description="the contrast, as contrasts.csv names it")
    direction: Literal["positive", "negative", "nonzero", "none", "largest"] = Field(
        description="positive, negative, nonzero, none (equivalence), or for a beta largest"
    )
    outcome: str = Field("", description="for an IAT score's beta: d1 to d6, or another outcome")
    latent: bool = Field(False, description="whether that beta is the latent score's")
    rope: Literal["small", "moderate", "large"] = Field(
        "small", description="the ROPE that decides"
    )
    topics: Texts = Field((), description="the topics it concerns; empty means all")
    share: float = Field(
        0.5, ge=0.5, lt=1, description="the verdict needs more than this share of them"
    )

    @model_validator(mode="after")
    def _about_a_beta(self) -> Hypothesis:
        if not self.outcome and (self.latent or self.direction == "largest"):
            raise ValueError("latent and largest concern a regression, so give its outcome")
        return self


class Slurm(Options):
    partition: SlurmName = Field("", description="empty for the cluster's default")
    account: SlurmName = Field("", description="empty for your default")
    qos: SlurmName = Field("", description="empty for your default")
    constraint: SlurmName = Field(
        "", description="a node feature, to keep to one kind of processor"
    )
    cores: int = Field(2, ge=1, le=64, description="for each topic; more than its chains are idle")
    minutes: int = Field(0, ge=0, description="for each topic; 0 takes ten times the estimate")
    memory_gb: float = Field(0, ge=0, description="for each topic; 0 takes twice the estimate")


class Rehearsal(Options):
    participants: int = Field(
        40, ge=4, le=20_000, description="to simulate while there are no data"
    )
    trials: int = Field(60, ge=4, le=2000, description="for each participant and cell")
    between: dict[str, Texts] = Field(
        {}, description='levels, as in {group = ["control", "trained"]}'
    )
    within: dict[str, Texts] = Field({}, description="likewise, for factors within participants")


class Frozen(Options):
    fingerprint: str
    date: str
    hsdt: str
    settings: str  # as JSON, so that later edits to the plan can be found
    outcomes: Texts | None = None  # those whose regressions the registry text promises


class Plan(Options):
    format: int = Field(PLAN_FORMAT, ge=1, le=PLAN_FORMAT)
    title: str = ""
    data: Data
    exclusions: Exclusions = Exclusions()
    model: Model = Model()
    priors: dict[str, dict[str, float]] = Field({})
    sampling: Sampling = Sampling()
    contrasts: Equivalence = Equivalence()
    regressions: Regressions = Regressions()
    hypotheses: tuple[Hypothesis, ...] = ()
    rehearsal: Rehearsal = Rehearsal()
    slurm: Slurm = Slurm()
    frozen: Frozen | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_its_exclusions(cls, values: Any) -> Any:
        model, rules = values.get("model"), values.get("exclusions", {})
        spec = str(model.get("spec")).strip().casefold() if isinstance(model, dict) else ""
        if spec == "published" and isinstance(rules, dict):
            return values | {"exclusions": IatModel(spec="published").exclusions() | rules}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Plan:
        for section in ("data", "exclusions", "model"):
            for key in getattr(self, section).model_dump(exclude_defaults=True):
                if not applies(key, self.model.name):
                    raise ValueError(
                        f"{section}.{key} does not apply to the model {self.model.name}"
                    )
        if self.model.name != "iat" and self.regressions != Regressions():
            raise ValueError(f"regressions do not apply to the model {self.model.name}")
        names = [hypothesis.name for hypothesis in self.hypotheses]
        if len(set(names)) < len(names):
            raise ValueError(f"two hypotheses have the name {max(names, key=names.count)!r}")
        return self

    def settings(self) -> dict[str, Any]:
        """The sections that define the analysis, without what belongs to other models."""
        settings = self.model_dump(mode="json", include=set(ANALYSIS_SECTIONS))
        for section in ("data", "exclusions", "model"):
            settings[section] = {
                k: v for k, v in settings[section].items() if applies(k, self.model.name)
            }
        if self.model.name != "iat":
            del settings["regressions"]
        return settings


def applies(key: str, model: str) -> bool:
    if key == "equations":
        return model.casefold().endswith(".eqn")
    if key in ModelOptions.model_fields:
        return model != "iat" and key in options_of(model)
    return key not in IAT_SETTINGS or model == "iat"


def read_plan(path: str | os.PathLike[str]) -> Plan:
    with naming(path):
        try:
            values = tomllib.loads(read_text(Path(path), MOST_PLAN_BYTES))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"This is not valid TOML: {error}. Put text in straight quotes, write decimals "
                "with a point, and use / in paths."
            ) from error
    plan = validated(Plan, values, os.fspath(path))
    return upgrade_frozen_formulas(plan, plan.frozen) if plan.frozen else plan


def upgrade_frozen_formulas(plan: Plan, frozen: Frozen) -> Plan:
    """The plan, in which each registered formula has the meaning that it had when frozen."""
    model = plan.model
    formulas = tuple(
        upgrade_formula(text, model.name, model.equal_nondecision)
        if json.dumps(text) in frozen.settings
        else text
        for text in model.formulas
    )
    return plan.model_copy(update={"model": model.model_copy(update={"formulas": formulas})})
