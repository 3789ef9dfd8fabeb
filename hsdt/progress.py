"""Messages and progress bars, on standard error or in a notebook."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_shown: ContextVar[bool] = ContextVar("shown", default=True)


@contextmanager
def showing(shown: bool) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    if _shown.get():
        print(message, file=sys.stderr, flush=True)


def bar(description: str, total: int) -> Any:
    """A tqdm bar; a log file gets the description alone."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # without ipywidgets, a notebook gets a text bar
        from tqdm.auto import tqdm

    class Bar(tqdm):
        _lock = threading.RLock()  # tqdm's own lock would start multiprocessing's helper process

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not watched:
        say(description)
    return Bar(
        desc=description,
        total=total,
        disable=not (watched and _shown.get()),
        bar_format="{desc:<30} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
    )
