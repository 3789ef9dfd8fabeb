"""What every model family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.design.formula import Formula
from hsdt.design.hierarchy import Design, build_design
from hsdt.design.parameters import Parameter
from hsdt.engine.target import Likelihood
from hsdt.errors import InputError, choices

Values = Mapping[str, Floats]  # parameters in natural units; the last axis runs over rows or cells
# A factor, a level, and the level that it is compared with.
Comparison = tuple[str, str, str]

_MAX_LINEAR = 100.0  # a draw from a vague prior would overflow a log link


@dataclass(frozen=True)
class Derived:
    """A quantity that users want beside the parameters that it follows from."""

    name: str
    meaning: str
    sources: tuple[str, ...]
    compute: Callable[[Mapping[str, Floats]], Floats]


class Family(ABC):
    name: str
    title: str
    program: Path
    parameters: tuple[Parameter, ...]  # in the order of the Stan program
    derived: tuple[Derived, ...] = ()
    outcomes: tuple[str, ...]  # the columns that it models
    unit_columns: tuple[str, ...] = ()  # columns beside the formulas' that the likelihood needs

    # A factor's one comparison of interest, and the field's name for it under each parameter.
    focus: ClassVar[Comparison | None] = None
    score_names: ClassVar[Mapping[str, str]] = {}
    score_sources: ClassVar[Mapping[str, str]] = {}  # where a score is not its parameter's alone
    generative = True  # whether data can be simulated from its priors
    standardiser = "SDs between participants"  # the unit of a standardised difference

    @abstractmethod
    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood: ...

    @abstractmethod
    def simulate(
        self, values: Mapping[str, Floats], trials: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        """The trials with new outcomes, given each row's parameters in natural units."""

    @abstractmethod
    def describe(self) -> str:
        """The model in a few sentences, for a methods section."""

    def design(
        self,
        trials: pd.DataFrame,
        parameters: Sequence[Parameter],
        formulas: Mapping[str, Formula],
        lkj_shape: float,
    ) -> Design:
        return build_design(trials, parameters, formulas, self.unit_columns, lkj_shape)

    def expand_formula(self, name: str, terms: str) -> dict[str, str]:
        """The parameters that `name ~ terms` sets, each with its formula."""
        names = [parameter.name for parameter in self.parameters]
        found = [known for known in names if known.casefold() == name.casefold()]
        if not found:
            raise InputError(f"The {self.title} has no parameter {name!r}. {choices(name, names)}")
        return {name if name in found else found[0]: terms}

    def complete_formulas(self, stated: Mapping[str, str]) -> dict[str, str]:
        """The stated formulas, and those that they imply."""
        return dict(stated)

    def get_direction(self, parameter: str) -> Comparison | None:
        """Return the factor, and its two levels, at which a signed parameter should be + and -."""
        return None

    def reading(self, contrast: str) -> tuple[str, str]:
        """What a negative and a positive difference mean."""
        return "Negative.", "Positive."

    def natural_values(self, linear: Floats) -> dict[str, Floats]:
        """From link-scale values with parameters on the last axis."""
        linear = np.clip(linear, -_MAX_LINEAR, _MAX_LINEAR)
        return {p.name: p.link.to_natural(linear[..., k]) for k, p in enumerate(self.parameters)}
