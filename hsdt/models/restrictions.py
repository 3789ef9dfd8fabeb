"""Restrictions such as `d1 = d2 = d3` and `g = 0.5`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hsdt.design.parameters import Parameter
from hsdt.errors import InputError, choices

Restrictions = dict[str, str | float]  # a parameter's value, or the parameter that stands for it


def parse_restrictions(texts: Sequence[str], names: Sequence[str]) -> Restrictions:
    """Parameters that are set equal take the name of the first."""
    classes: list[list[str | float]] = []
    for text in texts:
        members = [_member(part.strip(), text, names) for part in text.split("=")]
        if len(members) < 2 or not any(isinstance(member, str) for member in members):
            raise InputError(f"The restriction {text!r} should look like 'a = b' or 'a = 0.5'.")
        joined = [known for known in classes if set(known) & set(members)]
        classes = [known for known in classes if known not in joined]
        classes.append(list(dict.fromkeys(m for known in [*joined, members] for m in known)))
    restrictions: Restrictions = {}
    for members in classes:
        values = [member for member in members if not isinstance(member, str)]
        if len(values) > 1:
            raise InputError(
                f"The restrictions contradict each other: {' = '.join(map(str, members))}."
            )
        head = values[0] if values else members[0]
        restrictions |= {m: head for m in members if isinstance(m, str) and m != head}
    return restrictions


def with_fixed(parameters: Sequence[Parameter], texts: Sequence[str]) -> tuple[Parameter, ...]:
    """For families in which a restriction can only fix a value."""
    free = {p.name: p for p in parameters if p.fixed is None}
    for name, value in parse_restrictions(texts, list(free)).items():
        if isinstance(value, str):
            raise InputError(
                f"Here a restriction fixes a value, as in '{name} = 0.5'; formulas set equalities."
            )
        check_value(free[name], value)
        free[name] = replace(free[name], fixed=value)
    return tuple(free.get(parameter.name, parameter) for parameter in parameters)


def check_value(parameter: Parameter, value: float) -> None:
    low, high = parameter.link.domain
    if not (low <= value <= high if parameter.closed else low < value < high):
        raise InputError(
            f"{parameter.name} cannot be {value:g}; it lies between {low:g} and {high:g}."
        )


def _member(part: str, text: str, names: Sequence[str]) -> str | float:
    if part in names:
        return part
    try:
        if math.isfinite(value := float(part.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise InputError(
        f"In the restriction {text!r}, {part!r} is no parameter. {choices(part, names)}"
    )
