"""The Stan programs' source files, and the encoding of their data."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import orjson

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the programs inside the package; a checkout keeps them beside it.
STAN_DIRECTORY = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"

type StanData = Mapping[str, object]


def list_stan_files() -> list[Path]:
    return sorted(STAN_DIRECTORY.glob("*.stan"))


def expand_includes(stan_file: Path) -> str:
    """Return a program's text with each `#include` replaced by that file's text."""

    def read_include(line: re.Match[str]) -> str:
        sibling = stan_file.parent / line[1]
        return expand_includes(sibling if sibling.exists() else STAN_DIRECTORY / line[1])

    text = stan_file.read_text("utf-8")
    return re.sub(r"^\s*#include (\S+)", read_include, text, flags=re.MULTILINE)


def encode_data(data: StanData) -> bytes:
    return orjson.dumps(data, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)
