"""Checking options, with errors that name the key, its value and the nearest valid choice."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from hsdt.errors import InputError, choices, format_option

# One text or several.
Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    if not TYPE_CHECKING:  # which would lose the fields' signature

        def __init__(self, /, **values: object) -> None:
            try:
                super().__init__(**values)
            except ValidationError as error:
                raise _to_input_error(type(self), error, type(self).__name__) from None

        # Without this mark, pydantic would call it for nested sections and lose their keys.
        __init__.__pydantic_base_init__ = True

    @field_validator("*", mode="before")
    @classmethod
    def _in_any_case(cls, value: object, about: ValidationInfo) -> object:
        is_choice = get_origin(cls.model_fields[str(about.field_name)].annotation) is Literal
        return value.strip().casefold() if is_choice and isinstance(value, str) else value


class RunOptions(Options):
    """Keywords that several functions share."""

    seed: int = Field(1, ge=0, lt=2**63)
    cores: int | None = Field(None, ge=1)
    replace: bool = False


Chosen = TypeVar("Chosen", bound=Options)


def validated[T: Options](kind: type[T], values: object, source: str | None = None) -> T:
    """`values`, a mapping or an options object, as an instance of `kind`.

    Without `source`, the keys are the caller's own options, and an error names them in the
    caller's syntax. Otherwise it names `source`, such as a plan's file, and the key within it.
    """
    try:
        return kind.model_validate(_dump_explicit(values))
    except ValidationError as error:
        raise _to_input_error(kind, error, source) from None


def _to_input_error(kind: type[Options], error: ValidationError, source: str | None) -> InputError:
    # A misspelt key also leaves the right one missing; the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    location = list(fault["loc"])
    if location and source is None and fault["type"] != "extra_forbidden":
        location[0] = format_option(str(location[0]))
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    if key.startswith("--"):  # as in "--value mean"
        key = " ".join(part for part in location if isinstance(part, str))
    if fault["type"] == "extra_forbidden":
        message = f"there is no setting {key!r}. {_nearest_key(kind, location)}"
        message = message if source else f"T{message[1:]}"
    elif fault["type"] == "missing":
        message = f"{key!r} is missing."
    elif fault["type"] == "literal_error":
        valid = re.findall(r"'(.*?)'", fault["ctx"]["expected"]) or [fault["ctx"]["expected"]]
        message = f"{key} cannot be {fault['input']!r}. {choices(fault['input'], valid)}"
    elif fault["type"] == "value_error":
        message = f"{key}: {fault['ctx']['error']}." if key else f"{fault['ctx']['error']}."
    else:
        reason = fault["msg"].replace("Input should", "it should").replace("valid tuple", "list")
        reason = re.sub(r"valid dictionary.*", "table" if source else "dictionary", reason)
        reason = reason.partition(", unable to parse")[0]
        received = str(fault["input"])[:60]
        message = f"{key or 'the value'} is {received!r}, but {reason[0].lower()}{reason[1:]}."
    return InputError(f"In {source}, {message}" if source else message)


def to_mapping(name: str, value: object) -> dict[str, Any]:
    """The option `name`, given as a mapping, an options object or None, as a dictionary."""
    value = {} if value is None else _dump_explicit(value)
    if not isinstance(value, Mapping):
        raise InputError(
            f"{format_option(name)} is {_abbreviate(value)}, but it should be a dictionary."
        )
    return dict(value)


def to_path(name: str, value: object) -> Path:
    """The argument `name` as a path."""
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"{name} is {_abbreviate(value)}, but it should be a path.")
    return Path(value)


def _abbreviate(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 and "\n" not in text else f"a {type(value).__name__}"


def _dump_explicit(value: object) -> object:
    return value.model_dump(exclude_unset=True) if isinstance(value, Options) else value


def _nearest_key(kind: type[Options], location: Sequence[str | int]) -> str:
    *sections, wrong = (part for part in location if isinstance(part, str))
    for name in kind.model_fields:
        section = _section(kind, name)
        if section and wrong in section.model_fields:
            return f"It belongs under [{name}]."
    for name in sections:
        kind = _section(kind, name) or kind
    return choices(wrong, kind.model_fields)


def _section(kind: type[Options], name: str) -> type[Options] | None:
    annotation = kind.model_fields[name].annotation if name in kind.model_fields else None
    inner = [annotation, *get_args(annotation)]
    return next(
        (t for t in inner if isinstance(t, type) and not get_args(t) and issubclass(t, Options)),
        None,
    )
