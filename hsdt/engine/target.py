"""A family's likelihood and a design, as the data of one Stan program."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hsdt.arrays import Floats, Ints, merge_leading
from hsdt.design.hierarchy import Design
from hsdt.engine.quadrature import Quadrature

BEND_CORNER = 2.0  # a bend is a parabola within about this many SDs, and straight beyond
BEND_HEIGHT = float(np.hypot(1, BEND_CORNER))


@dataclass(frozen=True)
class Likelihood:
    """All that the engine knows of a family. Only a family with `times` has its units reordered."""

    program: Path
    constants: dict[str, object]
    by_unit: dict[str, Floats] = field(default_factory=dict)  # first axis: unit
    times: Floats | None = None  # by trial, where the likelihood is a smooth function of them
    kinds: Ints | None = None  # by unit; units of different kinds are never batched together
    weights: Floats | None = None  # by trial; 0 leaves one out
    by_node: Callable[[Ints, Floats], dict[str, Floats]] | None = None  # from units and times


@dataclass(frozen=True)
class Bends:
    """Each bend adds `push * (hypot(along, BEND_CORNER) - BEND_HEIGHT)` to a member's effects.

    Here `along = axis @ effects + coupling @ fixed - origin`. Arrays start with [member, bend].
    """

    axis: Floats
    push: Floats
    origin: Floats
    coupling: Floats


@dataclass(frozen=True)
class Guess:
    """A Gaussian guess at each member's likelihood, one entry a grouping.

    The gradient in a member's effects is `shift - precision @ effects - coupling @ fixed`.
    """

    precision: list[Floats]
    shift: list[Floats]
    coupling: list[Floats]
    bends: Bends | None = None  # of the only grouping; the guess is of the effects before them


@dataclass(frozen=True)
class Coordinates:
    """The affine map and guesses under which the posterior is nearly standard normal."""

    centre: Floats
    root: Floats
    knee: Floats
    guess: Guess | None = None


@dataclass(frozen=True)
class Target:
    design: Design
    likelihood: Likelihood

    @cached_property
    def quadrature(self) -> Quadrature | None:
        own = self.likelihood
        if own.times is None:
            return None
        return Quadrature(self.design.unit_of_row, own.times, own.kinds, own.weights)

    @cached_property
    def n_effects(self) -> int:
        return sum(len(g.members) * len(g.coefficients) for g in self.design.groupings)

    def split_effects(self, effects: Floats) -> list[Floats]:
        """Stan's flat effects as [..., member, coefficient], one array a grouping."""
        parts, done = [], 0
        for grouping in self.design.groupings:
            shape = (len(grouping.coefficients), len(grouping.members))
            part = effects[..., done : done + shape[0] * shape[1]]
            parts.append(part.reshape(*effects.shape[:-1], *shape).mT)
            done += shape[0] * shape[1]
        return parts

    def probe_data(self, units: Ints, levels: Ints) -> tuple[Ints, dict[str, object]]:
        """The order in which Stan takes `units`, and data under which they are probed."""
        order, data = self._observations(units, levels)
        n_parameters = len(self.design.regressions)
        empty: dict[str, object] = {name: [] for name in _HIERARCHY_ARRAYS}
        sizes = dict.fromkeys(_HIERARCHY_SIZES, 0)
        probing = {"offsets": [0] * n_parameters, "fixed_count": [0] * n_parameters, "probing": 1}
        return order, data | empty | sizes | _bend_data(None) | probing

    def sampling_data(self, levels: Ints, coordinates: Coordinates) -> dict[str, object]:
        design = self.design
        order, data = self._observations(np.arange(len(design.units)), levels)
        varying = [c for grouping in design.groupings for c in grouping.coefficients]
        effect_index, counts, shapes, done = [], [], [], 0
        for grouping in design.groupings:
            correlated = sum(c.correlated for c in grouping.coefficients)
            for index in range(len(grouping.coefficients)):
                effect_index.append(done + grouping.member_of_unit[order] + 1)
                counts.append(index if index < correlated else 0)
                done += len(grouping.members)
            shapes += [design.lkj_shape + (correlated - 2 - j) / 2 for _, j in grouping.pairs]
        owners = [coefficient.parameter for coefficient in design.fixed]
        return (
            data
            | _guess_data(coordinates.guess)
            | _bend_data(coordinates.guess.bends if coordinates.guess else None)
            | {
                "offsets": design.offsets,
                "n_fixed": len(design.fixed),
                "fixed_count": np.bincount(owners, minlength=len(design.regressions)),
                "fixed_design": np.column_stack([c.column[order] for c in design.fixed]),
                "prior_mean": [c.prior_mean for c in design.fixed],
                "prior_sd": [c.prior_scale for c in design.fixed],
                "n_groupings": len(design.groupings),
                "n_members": [len(grouping.members) for grouping in design.groupings],
                "varying_count": [len(grouping.coefficients) for grouping in design.groupings],
                "n_varying": len(varying),
                "varying_parameter": [c.parameter + 1 for c in varying],
                "varying_design": [c.column[order] for c in varying],
                "n_effects": self.n_effects,
                "effect_index": effect_index,
                "spread_prior": [c.prior_scale for c in varying],
                "spread_knee": coordinates.knee,
                "n_correlations": len(shapes),
                "correlation_count": counts,
                "correlation_shape": shapes,
                "n_group": len(coordinates.centre),
                "group_centre": coordinates.centre,
                "group_root": coordinates.root,
                "probing": 0,
            }
        )

    def _observations(self, units: Ints, levels: Ints) -> tuple[Ints, dict[str, object]]:
        order = np.arange(len(units))
        nodes: dict[str, Any] = {}
        if self.quadrature is not None:
            order, nodes = self.quadrature.stan_data(units, levels)
            node_unit = nodes.pop("node_unit")
            if self.likelihood.by_node:
                nodes |= self.likelihood.by_node(node_unit, nodes["node_time"])
        by_unit = {name: values[units[order]] for name, values in self.likelihood.by_unit.items()}
        sizes = {"n_units": len(units), "n_parameters": len(self.design.regressions)}
        sizes["n_probed_nodes"] = 0
        return order, {**self.likelihood.constants, **by_unit, **nodes, **sizes}


def _guess_data(guess: Guess | None) -> dict[str, object]:
    if guess is None or not guess.precision:
        return {"n_guess": 0, "guess_precision": [], "guess_shift": [], "guess_coupling": []}
    triangles = [block[:, *np.tril_indices(block.shape[1])].T.ravel() for block in guess.precision]
    return {
        "n_guess": sum(map(len, triangles)),
        "guess_precision": np.concatenate(triangles),
        "guess_shift": np.concatenate([shift.T.ravel() for shift in guess.shift]),
        "guess_coupling": np.vstack([merge_leading(c.swapaxes(0, 1)) for c in guess.coupling]),
    }


def _bend_data(bends: Bends | None) -> dict[str, object]:
    if bends is None:
        names = ("bend_axis", "bend_push", "bend_skew", "bend_origin", "bend_coupling")
        return {"n_bends": 0, "n_bent": 0, "bend_shape": [1, 1], **{name: [] for name in names}}
    return {
        "n_bent": bends.origin.shape[0],
        "n_bends": bends.origin.shape[1],
        "bend_axis": np.moveaxis(bends.axis, 0, -1),
        "bend_push": np.moveaxis(bends.push, 0, -1),
        "bend_skew": (bends.axis * bends.push).sum(axis=2).T,
        "bend_origin": bends.origin.T.ravel(),
        "bend_coupling": merge_leading(bends.coupling.swapaxes(0, 1)),
        "bend_shape": [BEND_CORNER**2, BEND_HEIGHT],
    }


_HIERARCHY_SIZES = [
    "n_fixed",
    "n_groupings",
    "n_varying",
    "n_effects",
    "n_correlations",
    "n_group",
    "n_guess",
]
_HIERARCHY_ARRAYS = [
    "fixed_design",
    "prior_mean",
    "prior_sd",
    "n_members",
    "varying_count",
    "varying_parameter",
    "varying_design",
    "effect_index",
    "spread_prior",
    "spread_knee",
    "correlation_count",
    "correlation_shape",
    "group_centre",
    "group_root",
    "guess_precision",
    "guess_shift",
    "guess_coupling",
]
