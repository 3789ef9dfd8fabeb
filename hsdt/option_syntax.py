"""Options as the caller writes them: a command-line flag, a Python keyword or a plan's key."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_uses_flags = ContextVar("uses_flags", default=False)
_uses_plan_keys = ContextVar("uses_plan_keys", default=False)

# Flags that are repeated for each value. Any other flag is its keyword with hyphens.
_FLAGS = {
    "blocks": "--block",
    "bounds": "--bound",
    "by": "--by",
    "columns": "--column",
    "effects": "--effect",
    "formulas": "--formula",
    "outcomes": "--outcome",
    "priors": "--prior",
    "restrictions": "--restrict",
    "values": "--value",
}
_SECTIONS = {
    "data": "trials participants topics columns compatible blocks skip wide noise scale stimuli "
    "deadline window corrections",
    "exclusions": "fastest slowest fast_responders",
    "model": "formulas spec equal_nondecision all_blocks errors restrictions distribution criteria "
    "items coding scaling time_scale equations",
    "sampling": "seed chains draws max_draws fast backend",
    "regressions": "outcomes latent",
}
_PLAN_KEYS = {
    name: f"{section}.{name}" for section, names in _SECTIONS.items() for name in names.split()
} | {
    "exclude": "exclusions.participants",
    "model": "model.name",
    "priors": "priors",
    "topic": "data.topics",
}


@contextmanager
def use_flags() -> Iterator[None]:
    """Make `format_option` write command-line flags."""
    with _uses_flags.set(True):
        yield


@contextmanager
def use_plan_keys() -> Iterator[None]:
    """Make `format_option` write a plan's key for each option that has one. Also a decorator."""
    with _uses_plan_keys.set(True):
        yield


def format_option(name: str, value: object = None) -> str:
    """The option with the Python keyword `name`, and `value` if given, in the caller's syntax.

    `format_option("columns", {"rt": "NAME"})` is `--column rt=NAME` in a command,
    `columns={"rt": "NAME"}` in Python and `data.columns = {rt = "NAME"}` in a plan.
    """
    if _uses_plan_keys.get() and name in _PLAN_KEYS:
        if name == "topic" and value is not None:
            value = [value]
        return _PLAN_KEYS[name] + ("" if value is None else f" = {_format_toml(value)}")
    if _uses_flags.get():
        return _format_flag(name, value)
    section = _PLAN_KEYS.get(name, "").partition(".")[0]
    if section in ("sampling", "exclusions") and name not in ("seed", "exclude"):
        if value is None:
            return f'{section}["{name}"]'
        name, value = section, {name: value}
    return name if value is None else f"{name}={_format_python(value)}"


def _format_flag(name: str, value: object) -> str:
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or value is True:
        return flag
    if value is False:
        return "--plain" if name == "fast" else f"--no-{flag[2:]}"
    if isinstance(value, Mapping):
        arguments = list(_format_assignments(value, ":" if name == "bounds" else ","))
    elif isinstance(value, list | tuple):
        arguments = [str(item) for item in value]
        arguments = arguments if name in _FLAGS else [",".join(arguments)]
    else:
        arguments = [str(value)]
    # Double quotes work in cmd.exe as well as in POSIX shells.
    quoted = (text if re.fullmatch(r"[\w.,:=/+-]+", text) else f'"{text}"' for text in arguments)
    return " ".join(f"{flag} {text}" for text in quoted)


def _format_assignments(values: Mapping[str, object], separator: str) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{text}" for text in _format_assignments(value, separator))
        elif isinstance(value, list | tuple):
            yield f"{key}={separator.join(map(str, value))}"
        else:
            yield f"{key}={value}"


def _format_python(value: object) -> str:
    return repr(value) if isinstance(value, bool) else _format_json(value)


def _format_toml(value: object) -> str:
    if not isinstance(value, Mapping):
        return _format_json(value)
    keys = [key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _format_json(key) for key in value]
    items = zip(keys, map(_format_toml, value.values()), strict=True)
    return "{" + ", ".join(f"{key} = {text}" for key, text in items) + "}"


def _format_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
