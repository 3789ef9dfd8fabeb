import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsdt.engine.quadrature import EXACT, RULES, Quadrature, gauss_rule

cells = st.lists(st.lists(st.integers(200, 5000), min_size=1, max_size=70), min_size=1, max_size=6)


def quadrature_of(cells):
    unit = np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])
    return Quadrature(unit, np.concatenate(cells) / 1000)


def test_the_rule_of_a_fine_grid_is_gauss_legendre():
    grid = (np.arange(20_000) + 0.5) / 10_000 - 1
    nodes, weights = gauss_rule(grid, np.full(len(grid), 1e-4), np.zeros(len(grid), int), 5)
    np.testing.assert_allclose(
        [nodes[0], weights[0]], np.polynomial.legendre.leggauss(5), atol=1e-6
    )


@given(st.sets(st.integers(-1000, 1000), min_size=8, max_size=60), st.integers(1, 7))
def test_a_rule_keeps_twice_its_size_in_moments(points, size):
    points = np.array(sorted(points)) / 1000
    nodes, weights = gauss_rule(points, np.ones(len(points)), np.zeros(len(points), int), size)
    for power in range(2 * size):
        assert weights[0] @ nodes[0] ** power == pytest.approx(np.sum(points**power), abs=1e-8)


@given(cells, st.integers(0, len(RULES)))
def test_nodes_keep_each_cells_count_range_and_fastest_time(cells, level):
    nodes = quadrature_of(cells).nodes(level)
    for unit, cell in enumerate(cells):
        own = nodes.where(nodes.unit == unit)
        assert own.weight.sum() == pytest.approx(len(cell))
        assert (own.weight > 0).all()
        assert own.time.min() == min(cell) / 1000
        assert own.time.max() <= max(cell) / 1000 + 1e-9


@given(cells, st.data())
def test_batches_give_each_unit_its_own_nodes(cells, data):
    levels = np.array([data.draw(st.integers(0, EXACT)) for _ in cells])
    quadrature = quadrature_of(cells)
    order, packed = quadrature.stan_data(np.arange(len(cells)), levels)
    sizes = np.multiply(packed["batch_units"], packed["batch_nodes"])
    pieces = np.split(packed["node_time"] * packed["node_weight"], np.cumsum(sizes)[:-1])
    sums = [
        p.reshape(-1, n).sum(axis=0) for p, n in zip(pieces, packed["batch_units"], strict=True)
    ]
    for unit, total in zip(order, np.concatenate(sums), strict=True):
        nodes = quadrature.nodes(levels[unit])
        assert total == pytest.approx((nodes.time * nodes.weight)[nodes.unit == unit].sum())
