"""The models that `fit` knows, their options, and the family for each."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from pathlib import Path, PureWindowsPath
from typing import Literal

from pydantic import Field, field_validator

from hsdt.data.choices import ChoiceLayout
from hsdt.data.detection import DetectionLayout
from hsdt.design.formula import parse_formula, split_formula
from hsdt.errors import InputError, choices, format_option
from hsdt.models import detection, threshold
from hsdt.models.choices import ChoiceFamily, Task
from hsdt.models.counts import CountFamily
from hsdt.models.diffusion import Diffusion
from hsdt.models.eqn import parse_eqn, read_eqn
from hsdt.models.quad import quad_model
from hsdt.models.race import Race
from hsdt.models.specification import Priors
from hsdt.models.tree import ProcessingTree
from hsdt.options import Texts, validated

CHOICE_MODELS = ("rdm", "ddm")
MODELS = (*detection.TITLES, *threshold.TITLES, "quad", *CHOICE_MODELS)
Model = str | os.PathLike[str]


class ModelOptions(DetectionLayout, ChoiceLayout):
    restrictions: Texts = Field((), description="such as 'd1 = d2' or 'g = 0.5'")
    distribution: Literal["normal", "logistic"] = Field("normal", description="of evidence")
    criteria: Literal["own", "shared"] = Field("own", description="shared: up to a shift")
    items: bool = Field(False, description="crossed item effects on mean and criterion")
    stimuli: tuple[str, ...] = Field((), description="for quad: target1, target2, good, bad")
    coding: Literal["auto", "match", "response"] = Field(
        "auto", description="of drifts; auto is match where the data name the stimulus"
    )
    scaling: float = Field(1.0, description="the diffusion's noise s: 1 or 0.1")
    time_scale: float = Field(
        0, ge=0, le=100, description="a typical time in seconds, for default priors; 0 infers it"
    )

    @field_validator("scaling")
    @classmethod
    def _conventional(cls, scaling: float) -> float:
        if scaling not in (1, 0.1):
            raise ValueError(f"it must be 1 or 0.1, not {scaling:g}")
        return scaling


@dataclass(frozen=True)
class Request:
    """A model as its user has stated it."""

    name: str
    equations: str
    options: ModelOptions
    formulas: Sequence[str]
    priors: Priors
    cells: Sequence[str]

    @property
    def columns(self) -> list[str]:
        parsed = [parse_formula(split_formula(text)[1]) for text in self.formulas]
        named = [name for formula in parsed for name in [*formula.columns, *formula.varying]]
        return [name for name in dict.fromkeys([*named, *self.cells]) if name != "participant"]

    def record(self) -> dict[str, object]:
        options = self.options.model_dump(include=set(options_of(self.name)))
        return (
            options
            | {"cells": self.cells}
            | ({"equations": self.equations} if self.equations else {})
        )


def options_of(model: str) -> list[str]:
    """The options that a model takes."""
    own = {
        **dict.fromkeys(detection.TITLES, "wide noise scale distribution criteria items"),
        **dict.fromkeys(threshold.TITLES, "wide noise scale"),
        "quad": "wide stimuli",
        "rdm": "scale deadline window corrections coding time_scale",
        "ddm": "scale deadline window scaling time_scale",
    }
    return [*own.get(model, "wide").split(), "restrictions"]


def check_keywords(keywords: Mapping[str, object], *targets: Callable[..., object]) -> None:
    """Raise unless each keyword is a parameter of one of `targets`, functions or option classes."""
    valid_names = [
        name
        for target in targets
        for name, parameter in signature(target).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    if unknown := [name for name in keywords if name not in valid_names]:
        raise InputError(
            f"There is no keyword {unknown[0]!r} (given {str(keywords[unknown[0]])[:60]!r}). "
            f"{choices(unknown[0], valid_names)}"
        )


def validate_model_options(
    name: str, keywords: Mapping[str, object], unused: Collection[str] = ()
) -> ModelOptions:
    """The options of the model `name`. The caller has no use for those in `unused`."""
    options = validated(ModelOptions, keywords)
    for key, value in options.model_dump(exclude_defaults=True).items():
        if key not in options_of(name) or key in unused:
            scope = "here" if key in unused else f"to the model {name}"
            raise InputError(f"{format_option(key, value)} does not apply {scope}.")
    return options


def model_source(model: Model) -> tuple[str, str]:
    """A model's name, and its equations if it is a file."""
    name = os.fspath(model) if isinstance(model, os.PathLike) else str(model)
    if name.casefold().endswith(".eqn"):
        return Path(name).name, read_eqn(name)
    if name.casefold() not in MODELS:
        raise InputError(f"There is no model {name!r}. {choices(name, [*MODELS, 'an .eqn file'])}")
    return name.casefold(), ""


def count_family(
    name: str, equations: str, chosen: ModelOptions, scale: Sequence[str] = ()
) -> CountFamily:
    if name in detection.TITLES:
        logistic, shared = chosen.distribution == "logistic", chosen.criteria == "shared"
        return detection.SignalDetection(name, scale, logistic, shared, chosen.restrictions)
    if name in threshold.TITLES:
        return threshold.HighThreshold(name, scale, chosen.restrictions)
    if name == "quad":
        return quad_model(chosen.restrictions)
    name = PureWindowsPath(name).name  # which drops a directory with either kind of separator
    return ProcessingTree(name, f"model {name}", parse_eqn(equations), chosen.restrictions)


def choice_family(
    name: str, chosen: ModelOptions, formulas: Sequence[str], uniform_lapse_end: float | None = None
) -> ChoiceFamily:
    """A parameter that is off by default is turned on by a formula or a restriction."""
    time_scale = chosen.time_scale or 1.0
    task = Task(chosen.scale, chosen.window, chosen.corrections, time_scale, uniform_lapse_end)

    def family(freed: Sequence[str], restrictions: Sequence[str]) -> ChoiceFamily:
        if name == "ddm":
            return Diffusion(task, chosen.scaling, freed, restrictions)
        return Race(task, chosen.coding != "response", freed, restrictions)

    plain = family((), ())
    named = [
        parameter
        for names, right in map(split_formula, formulas)
        for left in names
        for parameter in plain.expand_formula(left, right)
    ]
    named += [side.partition("[")[0].strip() for t in chosen.restrictions for side in t.split("=")]
    return family(named, [text for text in chosen.restrictions if "[" not in text])


def with_items(formulas: list[str]) -> list[str]:
    stated = [(name, right) for names, right in map(split_formula, formulas) for name in names]
    stated += [
        (n, "1") for n in ("mean", "criterion") if n not in [name.casefold() for name, _ in stated]
    ]
    return [
        f"{name} ~ {right} + (1 | item)"
        if name.casefold() in ("mean", "criterion") and "item" not in parse_formula(right).varying
        else f"{name} ~ {right}"
        for name, right in stated
    ]
