"""The order in which the chains take the coefficients changes no result."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_means

import hsdt
from hsdt.design.population import Population
from hsdt.engine import tuning
from hsdt.engine.chains import Draws
from hsdt.engine.ordering import restored, surest_first
from hsdt.engine.precondition import Approximation

TRIALS = hsdt.simulate_iat(5, trials=12).assign(item=lambda t: t.index % 3)
TARGET = hsdt.prepare_iat(TRIALS, formulas="drift ~ block + (block | item)").plain_target()


@given(st.permutations(range(6)), st.permutations(range(2)))
def test_restored_draws_describe_the_same_people_and_population(own, items):
    approximation, rng = Approximation(TARGET.design), np.random.default_rng(1)
    sampled = replace(
        TARGET,
        design=replace(
            TARGET.design,
            groupings=[
                members.reordered(np.array(order)).grouping
                for members, order in zip(approximation.members, (own, items), strict=True)
            ],
        ),
    )
    sizes = (len(TARGET.design.fixed), 8, 16, TARGET.n_effects)
    *group, effects = (rng.random((1, 2, size)) for size in sizes)
    before = Draws.of(Population(*group), effects)
    after = restored(before, sampled, TARGET.design)

    def linear(target, draws):
        return target.design.linear(draws.fixed[0], target.split_effects(draws.effects[0]))

    assert linear(TARGET, after) == pytest.approx(linear(sampled, before))
    for order, one, other in zip(
        (own, items),
        sampled.design.covariances(before.spread, before.correlation),
        TARGET.design.covariances(after.spread, after.correlation),
        strict=True,
    ):
        assert other[..., order, :][..., order] == pytest.approx(one)


def test_an_effect_that_is_the_same_for_all_goes_last_and_changes_no_result(monkeypatch):
    counts = hsdt.simulate("evsd", {"mean": [1.0, 1.6]}, participants=60)
    orders = []

    def fit(order):
        monkeypatch.setattr(tuning, "surest_first", order)
        fitted = hsdt.fit("evsd", counts, formulas="mean ~ condition", progress=False)
        assert fitted.converged
        return fitted.tree["hierarchy_posterior"]

    moved = fit(lambda members: orders.append(surest_first(members)) or orders[-1])
    assert orders[0].tolist() == [0, 2, 1]
    for name, draws in fit(lambda members: np.arange(3)).data_vars.items():
        assert_same_means(draws, moved[name])
