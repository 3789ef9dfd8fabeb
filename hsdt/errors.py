"""The errors that hsdt explains to its users."""

from collections.abc import Iterable
from difflib import get_close_matches

from hsdt.option_syntax import format_option as format_option


class HsdtError(Exception):
    """A failure whose message says what to do about it."""


class InputError(HsdtError, ValueError):
    """The data, a formula or an option cannot be used as given."""


class ToolchainError(HsdtError, RuntimeError):
    """Stan could not be installed, built or run."""


class OutputError(HsdtError, OSError):
    """A result could not be written."""


class ConvergenceWarning(UserWarning):
    """A fit missed the convergence gate and must not be reported as a result."""


def listing(values: Iterable[object], most: int = 12) -> str:
    names = [repr(str(value)[:40]) for value in values]
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def choices(wrong: object, valid: Iterable[object]) -> str:
    """The nearest valid name, or all of them when none is near."""
    names = [str(name) for name in valid]
    nearest = get_close_matches(str(wrong), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(names)}."
