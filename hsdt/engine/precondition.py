"""Gaussian guesses at each member's likelihood, found by probing the Stan program.

Each round probes every unit around its current estimate, regresses the gradient on the points,
and steps towards the optimum of the linear mixed model that those quadratics define. A poor guess
costs only speed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.stats import ortho_group

from hsdt.arrays import Floats, Ints
from hsdt.design.hierarchy import Coefficient, Design, Grouping
from hsdt.engine.probe import Probe
from hsdt.engine.target import Guess

MOST_ROUNDS = 40
SETTLED_ROUNDS = 5
FOLLOWING_ROUNDS = 8
_LONGEST_STEP = 3.0  # of a member, in SDs of the points that probed it


@dataclass
class Members:
    """The approximate posterior of one grouping's effects."""

    grouping: Grouping
    loading: Floats  # [unit, parameter, coefficient]
    mean: Floats  # [member, coefficient]
    covariance: Floats  # [member, coefficient, coefficient]
    population: Floats  # [coefficient, coefficient]

    @property
    def reliability(self) -> Floats:
        """Of each coefficient; about 0.15, not 0, where members do not differ at all."""
        return 1 - np.diag(self.covariance.mean(axis=0)) / np.diag(self.population)

    def summed(self, by_unit: Floats) -> Floats:
        sums = np.zeros((len(self.mean), *by_unit.shape[1:]))
        np.add.at(sums, self.grouping.member_of_unit, by_unit)
        return sums

    def reordered(self, order: Ints) -> Members:
        grouping = replace(
            self.grouping, coefficients=[self.grouping.coefficients[i] for i in order]
        )
        squares = (
            square[..., order[:, None], order] for square in (self.covariance, self.population)
        )
        return Members(grouping, self.loading[..., order], self.mean[:, order], *squares)

    def update_population(self, precision: Floats, steps: int) -> None:
        """Steps of EM, which an imagined member keeps away from a singular covariance."""
        coefficients = self.grouping.coefficients
        correlated = np.array([c.correlated for c in coefficients])
        free = np.outer(correlated, correlated) | np.eye(len(correlated), dtype=bool)
        floor = np.diag([0.15 * c.prior_scale for c in coefficients]) ** 2
        pull = _times(precision + np.linalg.inv(self.population), self.mean)
        # Far from where it was probed, a quadratic may rise without end.
        ceiling = 1.3 * np.diag(self.population)
        self.covariance = np.linalg.inv(precision + np.linalg.inv(self.population))
        for _ in range(steps):
            self.covariance = np.linalg.inv(precision + np.linalg.inv(self.population))
            self.mean = _times(self.covariance, pull)
            moments = (self.mean.T @ self.mean + self.covariance.sum(axis=0)) * free
            imagined = np.diag(np.diag(self.population)) + floor
            self.population = (moments + imagined) / (len(pull) + 1)
            if (np.diag(self.population) > ceiling).any():
                break


class Approximation:
    def __init__(self, design: Design) -> None:
        self.design = design
        self._prior_mean = np.array([c.prior_mean for c in design.fixed])
        self._prior_sd = np.array([c.prior_scale for c in design.fixed])
        self.fixed = design.first_guess()
        reach = 0.1 if design.start is None else 0.002
        self.fixed_covariance = np.diag(reach * self._prior_sd) ** 2
        fixed_loading = loadings(design, design.fixed)
        self._fixed_map = _linear_map(fixed_loading, None)
        self.members = []
        for grouping in design.groupings:
            population = np.diag([0.6 * c.prior_scale for c in grouping.coefficients]) ** 2
            mean = np.zeros((len(grouping.members), len(population)))
            covariance = np.tile(0.2 * population, (len(mean), 1, 1))
            loading = loadings(design, grouping.coefficients)
            self.members.append(Members(grouping, loading, mean, covariance, population))
        self.guess = Guess([], [], [])
        self._varying = sorted({c.parameter for g in design.groupings for c in g.coefficients})
        self._shared = sorted({c.parameter for c in design.fixed} - set(self._varying))
        # Units in which nothing varies move only with the population.
        self._pooled = ~np.any([m.loading.any(axis=(1, 2)) for m in self.members], axis=0)
        self._pooled = np.broadcast_to(self._pooled, len(design.units))
        self._pooled_loading = fixed_loading[self._pooled][:, self._varying]
        shape = (len(design.units), len(design.regressions))
        self._curvature, self._slope = np.zeros((*shape, shape[1])), np.zeros(shape)

    def fit(self, probe: Probe, rng: np.random.Generator, tick: Callable[[], object]) -> None:
        settled = 0
        for done in range(MOST_ROUNDS):
            # Early rounds forget quickly; late ones average the noise of the probing away.
            self._probe(probe, rng, 1.0 if done == 0 else 0.3 if settled else 0.7, bool(settled))
            moved = self._solve(population_steps=1 if done < 3 else 6)
            tick()
            settled += bool(settled) or (done >= 4 and moved < 0.3)
            if settled > SETTLED_ROUNDS:
                break

    def start_before(self, times: Floats) -> None:
        """A unit whose times all preceded the first guess would be all lapses, with no gradient."""
        person = self.design.units["participant"].cat.codes.to_numpy()
        for index, regression in enumerate(self.design.regressions):
            name = regression.parameter.name
            if regression.parameter.precedes and regression.parameter.fixed is None:
                excess = np.zeros(person.max() + 1)
                np.maximum.at(excess, person, self._centre()[:, index] - 0.7 * times)
                own = [
                    m
                    for m in self.members[:1]
                    if name in m.grouping.labels and m.grouping.name == "participant"
                ]
                common = excess.mean() if own else excess.max()
                self.fixed[[c.label for c in self.design.fixed].index(name)] -= common
                for members in own:
                    members.mean[:, members.grouping.labels.index(name)] -= excess - common

    def reorder(self, orders: list[Ints]) -> None:
        """Take each grouping's coefficients in a new order."""
        self.members = [m.reordered(order) for m, order in zip(self.members, orders, strict=True)]
        self.design = replace(self.design, groupings=[m.grouping for m in self.members])
        for at, order in enumerate(orders):
            self.guess.precision[at] = self.guess.precision[at][:, order[:, None], order]
            for vectors in (self.guess.shift, self.guess.coupling):
                vectors[at] = vectors[at][:, order]

    def follow(
        self, fixed: Floats, populations: list[Floats], probe: Probe, rng: np.random.Generator
    ) -> None:
        """Guess again, with the population held where the chains have found it to be."""
        self.fixed = fixed
        for members, population in zip(self.members, populations, strict=True):
            members.population = population
        for done in range(FOLLOWING_ROUNDS):
            self._probe(probe, rng, 0.7 if done < 3 else 0.3, settled=True)
            self._solve(population_steps=0)

    def unit_points(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws of each unit's link-scale parameters, as [draw, unit, parameter]."""
        return self._points(1.4 * rng.normal(size=(count, len(self._varying))), self._unit_root())

    def _centre(self) -> Floats:
        return self.design.linear(self.fixed[None], [m.mean[None] for m in self.members])[0]

    def _unit_root(self) -> Floats:
        """The Cholesky factor of each unit's covariance, over the parameters that vary."""
        size = len(self._varying)
        covariance = np.tile(1e-7 * np.eye(size), (len(self.design.units), 1, 1))
        for members in self.members:
            loading = members.loading[:, self._varying]
            own = members.covariance[members.grouping.member_of_unit]
            covariance += loading @ own @ loading.mT
        loading = self._pooled_loading
        covariance[self._pooled] += loading @ self.fixed_covariance @ loading.mT
        return np.linalg.cholesky(covariance)

    def _points(self, whitened: Floats, root: Floats) -> Floats:
        points = np.tile(self._centre(), (len(whitened), 1, 1))
        points[..., self._varying] += (root @ whitened.T).transpose(2, 0, 1)
        return points

    def _probe(self, probe: Probe, rng: np.random.Generator, weight: float, settled: bool) -> None:
        varying, shared = np.array(self._varying, int), np.array(self._shared, int)
        root = self._unit_root()
        cloud = _cloud(len(varying), rng)
        # Shared parameters barely move, so a small difference at the centre serves them.
        points = self._points(np.vstack([cloud, np.zeros((1 + len(shared), len(varying)))]), root)
        nudge = 0.02
        points[len(cloud) + 1 + np.arange(len(shared)), :, shared] += nudge
        _, gradient = probe(points)
        usable = np.asarray(np.isfinite(gradient).all(axis=(0, 2)))
        gradient = np.where(usable[:, None], gradient, 0.0).transpose(1, 2, 0)

        curvature = np.zeros_like(self._curvature)
        around, nudged = gradient[..., : len(cloud)], gradient[..., len(cloud) :]
        whitened = -around @ cloud / len(cloud)
        values, vectors = np.linalg.eigh(_symmetric(root.mT @ whitened[:, varying]))
        inverse_root = np.linalg.inv(root)
        vectors = inverse_root.mT @ vectors
        across = whitened[:, shared] @ inverse_root
        own = (nudged[:, shared, :1] - nudged[:, shared, 1:]) / nudge
        units = np.arange(len(root))
        # Far from the optimum, a slope that steepens calls for short steps, not endless ones.
        positive = np.maximum(values, 0) if settled else np.abs(values)
        values = np.where(self._pooled[:, None], values, positive)  # only their sum is concave
        concave = vectors * values[:, None] @ vectors.mT
        curvature[np.ix_(units, varying, varying)] = concave
        curvature[np.ix_(units, shared, varying)] = across
        curvature[np.ix_(units, varying, shared)] = across.mT
        curvature[np.ix_(units, shared, shared)] = _symmetric(own)

        slope = around.mean(axis=2) + _times(curvature, self._centre() - self.design.offsets)
        self._curvature += (weight * usable)[:, None, None] * (curvature - self._curvature)
        self._slope += (weight * usable)[:, None] * (slope - self._slope)

    def _gradient(self) -> Floats:
        return (self._slope - _times(self._curvature, self._centre() - self.design.offsets)).ravel()

    def _solve(self, population_steps: int) -> float:
        """Move the members, then any population steps; return how far its mean moved, in SDs."""
        curvature = _block_diagonal(self._curvature)
        information = (self._fixed_map.T @ curvature @ self._fixed_map).toarray()
        from_prior = (self._prior_mean - self.fixed) / self._prior_sd**2
        score = self._fixed_map.T @ self._gradient() + from_prior
        responses: list[Floats] = []
        if self.members:
            responses, absorbed = self._step_members(curvature)
            score -= absorbed[:, 0]
            information -= absorbed[:, 1:]

        scale = np.outer(self._prior_sd, self._prior_sd)
        values, vectors = np.linalg.eigh(information * scale)
        self.fixed_covariance = vectors / (np.abs(values) + 1) @ vectors.T * scale
        step = np.clip(self.fixed_covariance @ score, -0.4 * self._prior_sd, 0.4 * self._prior_sd)
        step *= population_steps > 0
        self.fixed = self.fixed + step

        self.guess = Guess([], [], [])
        for members, response in zip(self.members, responses, strict=True):
            precision = members.summed(members.loading.mT @ self._curvature @ members.loading)
            scales = np.array([c.prior_scale for c in members.grouping.coefficients])
            moved = members.mean - np.clip(response @ step, -2 * scales, 2 * scales)
            members.mean = np.clip(moved, -12 * scales, 12 * scales)
            total = precision + np.linalg.inv(members.population)
            self.guess.precision.append(precision)
            self.guess.coupling.append(total @ response)
            self.guess.shift.append(_times(total, members.mean + response @ self.fixed))
            members.update_population(precision, population_steps)
        return float(np.sqrt(np.mean(step**2 / np.diag(self.fixed_covariance))))

    def _step_members(self, curvature: sparse.csr_array) -> tuple[list[Floats], Floats]:
        """Returns the effects' response to the fixed, and the score and information they take."""
        effect_map = sparse.hstack([_linear_map(m.loading, m.grouping) for m in self.members])
        inverses = [np.tile(np.linalg.inv(m.population), (len(m.mean), 1, 1)) for m in self.members]
        population = sparse.block_diag([_block_diagonal(inverse) for inverse in inverses])
        means = np.concatenate([members.mean.ravel() for members in self.members])
        score = effect_map.T @ self._gradient() - population @ means
        coupling = (effect_map.T @ curvature @ self._fixed_map).toarray()
        joint = sparse.csc_array(effect_map.T @ curvature @ effect_map + population)
        solved = splu(joint).solve(np.column_stack([score, coupling]))

        responses = []
        ends = np.cumsum([members.mean.size for members in self.members])
        for members, rows in zip(self.members, np.split(solved, ends[:-1]), strict=True):
            rows = rows.reshape(*members.mean.shape, -1)
            step = rows[..., 0]
            length = np.sqrt((step * _times(np.linalg.inv(members.covariance), step)).sum(axis=1))
            members.mean = members.mean + step / np.maximum(1, length / _LONGEST_STEP)[:, None]
            responses.append(rows[..., 1:])
        return responses, coupling.T @ solved


def _cloud(size: int, rng: np.random.Generator) -> Floats:
    """Opposite points on random orthogonal axes, which have a normal's first three moments."""
    if size == 0:
        return np.zeros((1, 0))
    turns = ortho_group.rvs(size, size=2, random_state=rng).reshape(-1, size)
    return np.sqrt(size) * np.vstack([turns, -turns])


def loadings(design: Design, coefficients: list[Coefficient]) -> Floats:
    loading = np.zeros((len(design.units), len(design.regressions), len(coefficients)))
    for index, coefficient in enumerate(coefficients):
        loading[:, coefficient.parameter, index] = coefficient.column
    return loading


def _linear_map(loading: Floats, grouping: Grouping | None) -> sparse.csr_array:
    """From coefficients, member by member, to parameters, unit by unit."""
    n_units, n_parameters, size = loading.shape
    unit, parameter, index = np.nonzero(loading)
    member = grouping.member_of_unit[unit] if grouping else 0
    where = (unit * n_parameters + parameter, member * size + index)
    shape = (n_units * n_parameters, size * (len(grouping.members) if grouping else 1))
    return sparse.csr_array((loading[unit, parameter, index], where), shape=shape)


def _block_diagonal(blocks: Floats) -> sparse.csr_array:
    index = np.arange(len(blocks) + 1)
    return sparse.bsr_array((blocks, index[:-1], index)).tocsr()


def _symmetric(matrices: Floats) -> Floats:
    return (matrices + matrices.mT) / 2


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...jk,...k->...j", matrices, vectors)
