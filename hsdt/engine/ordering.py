"""Taking last, while sampling, the coefficients in which members barely differ.

Correlations are sampled as partial ones, in the order of the coefficients. If an early one's are
loose, they bend those of all later ones into a narrow ridge; if it is last, they touch no other.
The LKJ prior is the same in any order.
"""

from dataclasses import replace

import numpy as np

from hsdt.arrays import Ints
from hsdt.design.hierarchy import Design
from hsdt.engine.chains import Draws
from hsdt.engine.precondition import Members
from hsdt.engine.target import Target

_RELIABLE = 1 / 3


def surest_first(members: Members) -> Ints:
    """An order of the coefficients, which leaves uncorrelated ones where they are."""
    count = sum(coefficient.correlated for coefficient in members.grouping.coefficients)
    reliability = members.reliability
    order = np.argsort(-np.minimum(reliability[:count], _RELIABLE), kind="stable")
    return np.append(order, np.arange(count, len(reliability)))


def restored(draws: Draws, sampled: Target, stated: Design) -> Draws:
    """Draws of the `sampled` target, with the coefficients in the order of the `stated` design."""
    if sampled.design is stated:
        return draws
    spreads, pairs = (
        [names.index(name) for name in wanted]
        for names, wanted in zip(_names(sampled.design), _names(stated), strict=True)
    )
    columns = [
        own for part in sampled.split_effects(draws.effects) for own in np.moveaxis(part, 3, 0)
    ]
    return replace(
        draws,
        spread=draws.spread[..., spreads],
        correlation=draws.correlation[..., pairs],
        effects=np.concatenate([columns[at] for at in spreads], axis=2),
    )


def _names(design: Design) -> tuple[list[object], list[object]]:
    """What each SD and each correlation is of."""
    return (
        [(g.name, label) for g in design.groupings for label in g.labels],
        [(g.name, {g.labels[i], g.labels[j]}) for g in design.groupings for i, j in g.pairs],
    )
