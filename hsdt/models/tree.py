"""Multinomial processing trees."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.backends.sources import STAN_DIRECTORY
from hsdt.design.hierarchy import Design
from hsdt.design.parameters import PROBIT, Parameter, Prior
from hsdt.engine.target import Likelihood
from hsdt.errors import InputError, format_option
from hsdt.models.counts import CountFamily, Values
from hsdt.models.eqn import Branch, parameter_names
from hsdt.models.restrictions import parse_restrictions

# On the probit scale, this level makes the median participant's probability uniform.
_PRIOR = Prior(mean=0.0, sd=1.0, effect_sd=0.7, spread=1.0, effect_spread=0.5)


class ProcessingTree(CountFamily):
    program = STAN_DIRECTORY / "tree.stan"

    def __init__(
        self,
        name: str,
        title: str,
        branches: Sequence[Branch],
        restrictions: Sequence[str] = (),
        meanings: Mapping[str, str] | None = None,
        categories: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.name, self.title = name, title
        self.categories = categories or {
            tree: tuple(dict.fromkeys(b.category for b in branches if b.tree == tree))
            for tree in dict.fromkeys(branch.tree for branch in branches)
        }
        self.restrictions = parse_restrictions(restrictions, parameter_names(tuple(branches)))
        for restricted, value in self.restrictions.items():
            if not isinstance(value, str) and not 0 <= value <= 1:
                raise InputError(f"{restricted} is a probability, so it cannot be {value:g}.")
        kept = (branch.restricted(self.restrictions) for branch in branches)
        self.branches = tuple(branch for branch in kept if branch.constant > 0)
        meanings = meanings or {}
        names = parameter_names(self.branches)
        if not names:
            raise InputError("The restrictions leave no parameter to estimate.")
        self.parameters = tuple(
            Parameter(
                name,
                self._meaning(name, meanings),
                PROBIT,
                _PRIOR,
                trees=tuple(
                    dict.fromkeys(b.tree for b in self.branches if name in dict(b.factors))
                ),
            )
            for name in sorted(names, key=[*meanings, *names].index)
        )

    def _meaning(self, name: str, meanings: Mapping[str, str]) -> str:
        equal = [other for other, value in self.restrictions.items() if value == name]
        return meanings.get(name, "a probability in the tree") + "".join(
            f"; also {o}" for o in equal
        )

    def expand_formula(self, name: str, terms: str) -> dict[str, str]:
        value = self.restrictions.get(name, name)
        return super().expand_formula(value if isinstance(value, str) else name, terms)

    def probabilities(self, values: Values, rows: pd.DataFrame) -> Floats:
        total = np.zeros(np.broadcast_shapes(*(v.shape for v in values.values()), (len(rows),)))
        for outcome, at in self._rows_by_outcome(rows).items():
            own = {
                name: np.broadcast_to(value, total.shape)[..., at] for name, value in values.items()
            }
            total[..., at] = sum(branch.probability(own) for branch in self._branches_to(outcome))
        return total

    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood:
        rows, data = self.counts_data(design, trials)
        number = {parameter.name: k for k, parameter in enumerate(self.parameters)}
        n_units, units = len(design.units), rows["unit"].to_numpy()
        depth = max(len(branch.factors) for branch in self.branches)
        # A factor's code is twice its place among the units' parameters, plus 1 for a complement.
        one = 2 * len(number) * n_units
        codes, constants, owners = [], [], []
        for outcome, at in self._rows_by_outcome(rows).items():
            for branch in self._branches_to(outcome):
                own = [
                    2 * (number[name] * n_units + units[at]) + (not taken)
                    for name, taken in branch.factors
                ]
                codes.append(own + [np.full(len(at), one)] * (depth - len(own)))
                constants.append(np.full(len(at), branch.constant))
                owners.append(at)
        factors, branch_factor = np.unique(
            np.hstack([*codes, np.full((depth, 1), one)]), return_inverse=True
        )
        owner = np.concatenate(owners)
        slot = pd.Series(owner).groupby(owner).cumcount().to_numpy()
        row_branch = np.full((slot.max() + 1, len(rows)), len(owner))
        row_branch[slot, owner] = np.arange(len(owner))
        data |= {
            "n_factors": len(factors),
            "factor_index": factors % one // 2 + 1,
            "factor_side": np.where(factors == one, 0, 1 - 2 * (factors % 2)),
            "n_branches": len(owner) + 1,
            "depth": depth,
            "branch_factor": branch_factor.reshape(depth, -1) + 1,
            "branch_constant": np.concatenate([*constants, [0.0]]),
            "width": len(row_branch),
            "row_branch": row_branch + 1,
        }
        return Likelihood(self.program, data)

    def remedy(self) -> str:
        return (
            f"Set parameters equal or fix them with {format_option('restrictions')}, or simplify "
            "the formulas."
        )

    def describe(self) -> str:
        text = f"Responses are modelled with the {self.title}, a multinomial processing tree"
        restrictions = ", ".join(f"{name} = {value}" for name, value in self.restrictions.items())
        return f"{text}, with {restrictions}." if restrictions else f"{text}."

    def _branches_to(self, outcome: tuple[str, str]) -> list[Branch]:
        return [branch for branch in self.branches if (branch.tree, branch.category) == outcome]

    @staticmethod
    def _rows_by_outcome(rows: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
        trees, categories = rows["tree"].cat, rows["category"].cat
        size = len(categories.categories)
        codes = trees.codes.to_numpy(np.int64) * size + categories.codes.to_numpy(np.int64)
        return {
            (trees.categories[code // size], categories.categories[code % size]): np.flatnonzero(
                codes == code
            )
            for code in np.unique(codes)
        }
