"""Processing trees as EQN text: lines of tree, category and a product such as `d*(1-g)`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np

from hsdt.data.formats import read_text
from hsdt.data.table import naming
from hsdt.errors import InputError

MOST_BRANCHES = 2000
MOST_PARAMETERS = 100
MOST_FACTORS = 40  # in one branch

_NAME = r"[^\W\d][\w.]*"
_NUMBER = r"[0-9]+\.?[0-9]*|\.[0-9]+"
_FACTOR = re.compile(rf"(?:\(1-({_NAME}|{_NUMBER})\)|({_NAME}|{_NUMBER})|\(({_NAME}|{_NUMBER})\))")


@dataclass(frozen=True)
class Branch:
    tree: str
    category: str
    factors: tuple[tuple[str, bool], ...]  # a parameter, and False for its complement
    constant: float = 1.0

    def probability(self, values: Mapping[str, np.ndarray]) -> np.ndarray | float:
        chances = (values[name] if taken else 1 - values[name] for name, taken in self.factors)
        return prod(chances, start=self.constant)

    def restricted(self, restrictions: Mapping[str, str | float]) -> Branch:
        factors, constant = [], self.constant
        for name, taken in self.factors:
            value = restrictions.get(name, name)
            if isinstance(value, str):
                factors.append((value, taken))
            else:
                constant *= value if taken else 1 - value
        return replace(self, factors=tuple(factors), constant=constant)


def read_eqn(path: str | os.PathLike[str]) -> str:
    with naming(path):
        text = read_text(Path(path), most_bytes=1_000_000)
        parse_eqn(text)
    return text


def parse_eqn(text: str) -> tuple[Branch, ...]:
    lines = [(at + 1, line.partition("#")[0].strip()) for at, line in enumerate(text.splitlines())]
    lines = [(number, line) for number, line in lines if line]
    # By convention the first line is a count or a title, but many files start with a branch.
    if lines and not _opens_tree(lines[0][1], [line for _, line in lines[1:]]):
        lines = lines[1:]
    branches = [branch for number, line in lines for branch in _branches(number, line)]
    names = parameter_names(branches)
    if not names:
        raise InputError("There is no parameter. Each line is like `old hit (1-d)*g`.")
    if len(branches) > MOST_BRANCHES or len(names) > MOST_PARAMETERS:
        raise InputError(
            f"A model may have {MOST_BRANCHES} branches and {MOST_PARAMETERS} parameters."
        )
    if reserved := set(names) & {
        "chain",
        "draw",
        "score",
        "contrast",
        "standardized",
        "correlation",
    }:
        raise InputError(f"The results use the name {min(reserved)!r}; rename that parameter.")
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(0.1, 0.9, 5) for name in names}
    for tree in dict.fromkeys(branch.tree for branch in branches):
        total = np.zeros(5) + sum(b.probability(values) for b in branches if b.tree == tree)
        if not np.allclose(total, 1, rtol=0, atol=2e-3):  # room for constants such as 0.333
            raise InputError(
                f"The branches of tree {tree!r} do not sum to 1 (they give {total[0]:.3f} at one "
                "point). Look for a missing branch or a missing (1-...)."
            )
    return tuple(branches)


def parameter_names(branches: list[Branch] | tuple[Branch, ...]) -> list[str]:
    return list(dict.fromkeys(name for branch in branches for name, _ in branch.factors))


def _opens_tree(first: str, rest: list[str]) -> bool:
    words = first.split()
    return len(words) >= 3 and any(line.split()[0] == words[0] for line in rest)


def _branches(number: int, line: str) -> list[Branch]:
    words = line.split(maxsplit=2)
    if len(words) < 3:
        raise InputError(f"Line {number} ({line[:60]!r}) needs a tree, a category and a product.")
    branches = []
    for product in re.sub(r"\s*([*+()-])\s*", r"\1", words[2]).split("+"):
        factors, constant = [], 1.0
        for text in product.split("*"):
            found = _FACTOR.fullmatch(text)
            name = found and (found[1] or found[2] or found[3])
            if not found or not name or (re.fullmatch(_NUMBER, name) and float(name) > 1):
                raise InputError(
                    f"Line {number} has {text[:40]!r}. Join parameters, (1-parameter) and "
                    "constants from 0 to 1 with *."
                )
            if re.fullmatch(_NUMBER, name):
                constant *= 1 - float(name) if found[1] else float(name)
            else:
                factors.append((name, not found[1]))
        if len(factors) > MOST_FACTORS:
            raise InputError(f"Line {number} has over {MOST_FACTORS} factors.")
        branches.append(Branch(words[0], words[1], tuple(factors), constant))
    return branches
