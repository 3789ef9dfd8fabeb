"""Preparing, warming up and advancing a set of chains."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hsdt import progress
from hsdt.arrays import Floats, merge_leading
from hsdt.backends.base import DEFAULT_BACKEND, BackendName, NutsConfig, Program
from hsdt.engine.bending import bendable, bent_guess
from hsdt.engine.chains import Draws
from hsdt.engine.group_scale import first_coordinates, rescale, sure_spreads
from hsdt.engine.jumps import find_jumps
from hsdt.engine.ordering import restored, surest_first
from hsdt.engine.positions import Positions
from hsdt.engine.precondition import Approximation
from hsdt.engine.probe import Probe
from hsdt.engine.quadrature import EXACT
from hsdt.engine.refinement import (
    CHECKED_DRAWS,
    QuadratureCheck,
    check_quadrature,
    posterior_points,
    refine,
)
from hsdt.engine.target import Coordinates, Target
from hsdt.options import Options

MOST_PRECONDITIONED = 40  # coefficients a member; the cost grows with their cube
MOST_RECENTRINGS = 4
_CROWD = 3000  # effects; the approximation's bias then exceeds its SDs, so one chain scouts first
_STRAYED = 3.0  # in the approximation's SDs, or the draws' if those are wider
_TRAJECTORY = 2.4  # in posterior SDs; a standard normal turns back at pi
_BENT_TRAJECTORY = 1.9


class Sampling(Options):
    """How to sample. The defaults suit every model."""

    seed: int = Field(1, ge=0, lt=2**63, description="the same seed gives the same result")
    chains: int = Field(4, ge=2, le=64, description="chains, each from its own dispersed start")
    draws: int = Field(400, ge=20, le=20_000, description="draws a chain before the gate is tried")
    max_draws: int = Field(6000, ge=20, le=50_000, description="the budget of draws a chain")
    fast: bool = Field(True, description="false turns quadrature and preconditioning off")
    backend: BackendName = Field(
        DEFAULT_BACKEND, description="stanli needs no compiler; cmdstan is compiled, for large runs"
    )


class Chains:
    """What has been learnt about how to move the chains."""

    def __init__(self, program: Program, target: Target, settings: Sampling) -> None:
        self._program, self._target, self._settings = program, target, settings
        self._stated, self._rng = target.design, np.random.default_rng(settings.seed)
        widest = max((len(g.coefficients) for g in target.design.groupings), default=0)
        self._preconditioned = settings.fast and widest <= MOST_PRECONDITIONED
        self._may_bend, self._bent, self._slowed = True, False, False
        self._compressed = settings.fast and target.quadrature is not None
        self._levels = np.full(len(target.design.units), EXACT)
        if self._compressed and target.quadrature is not None:
            self._levels = target.quadrature.first_levels()
        self._at: Positions
        self.step_size, self.extra_depth, self._latest = 0.2, 0, 0
        self._approximation = Approximation(target.design)
        if (times := target.quadrature) is not None:
            self._approximation.start_before(np.where(times.trials >= 5, times.medians, np.inf))
        if settings.fast:
            self._approximate()
        self._start_afresh()
        # The many effects set the step size, so the few group-level values can move faster.
        crowd = target.n_effects / (4 * len(self._coordinates.centre))
        self._pace = float(np.clip(crowd**0.25, 1, 2.2)) if self._preconditioned else 1.0

    def warm_up(self) -> None:
        if self._preconditioned and self._target.n_effects >= _CROWD:
            self._at = replace(self._at, group=self._at.group[:1], effects=self._at.effects[:1])
            draws = self._follow(self._adapt_step())
        else:
            draws = self._adapt_step()
        for _ in range(MOST_RECENTRINGS):
            if not self.have_strayed(draws):
                break
            draws = self._follow(draws)
        self._settle(draws)

    def have_strayed(self, draws: Draws) -> bool:
        """Whether the posterior lies far from where the approximation put it."""
        group = self._pace * merge_leading(draws.group_raw)
        distance = np.abs(group.mean(axis=0)) / np.maximum(group.std(axis=0), 1)
        return self._preconditioned and bool(distance.max() > _STRAYED)

    def recentre(self, draws: Draws) -> None:
        self._settle(self._follow(draws))

    def widen(self, draws: Draws) -> None:
        """Move faster along whatever the latest draws show to be far wider than was measured."""
        if self._preconditioned:
            group = self._pace * merge_leading(draws.group_raw[:, -self._latest :])
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(group.T)))
            change = axes * np.clip(np.sqrt(np.abs(variances)) / 2, 1, 9) ** 0.5 @ axes.T
            self._move_to(replace(self._coordinates, root=self._coordinates.root @ change))

    def learn_jumps(self, draws: Draws) -> bool:
        """Let members that linger in one of two modes jump between them; say whether any will."""
        if self._preconditioned:
            self._at.jumps = find_jumps(self._target, draws.raw_means)
        return self._at.jumps is not None

    def slow_down(self) -> None:
        if self._bent and self._slowed:  # a smaller step has not helped, so the bends are at fault
            self._may_bend = False
            self._start_afresh()
            self.warm_up()
            return
        self._slowed = True
        slower = max(0.8 * self._pace, 1.0)
        self.step_size *= 0.65 if slower == self._pace else 0.75
        self._pace = slower

    def advance(self, count: int) -> Draws:
        self._latest = count
        length = _BENT_TRAJECTORY if self._bent else _TRAJECTORY
        depth = int(np.ceil(np.log2(1 + length / self.step_size))) + self.extra_depth
        config = NutsConfig(
            draw_count=count,
            step_size=self.step_size,
            metric="unit_e" if self._preconditioned else "diag_e",
            max_depth=int(np.clip(depth, 3, 10)) if self._preconditioned else 10,
        )
        return self._run("Sampling", config)

    def restored(self, draws: Draws) -> Draws:
        """Draws in the design's own order, which the chains' other methods do not take."""
        return restored(draws, self._target, self._stated)

    def refine(self, draws: Draws, strictness: float) -> None:
        if self._compressed:
            points, _ = posterior_points(
                self._target, draws, CHECKED_DRAWS if strictness > 1 else 64
            )
            self._levels = refine(self._program, self._target, self._levels, points, strictness)

    def check_quadrature(self, draws: Draws) -> QuadratureCheck | None:
        if not self._compressed:
            return None
        return check_quadrature(self._program, self._target, self._levels, draws)

    def _probe(self) -> Probe:
        return Probe(self._program, self._target, np.arange(len(self._levels)), self._levels)

    def _approximate(self) -> None:
        with progress.bar("Preparing", 20) as bar:
            self._approximation.fit(self._probe(), self._rng, lambda: bar.update(bar.n < 19))
            if self._compressed:
                points = self._approximation.unit_points(self._rng, 40)
                self._levels = refine(self._program, self._target, self._levels, points, 1)
            bar.update(20 - bar.n)
        orders = [surest_first(members) for members in self._approximation.members]
        if any((np.diff(order) < 0).any() for order in orders):
            self._approximation.reorder(orders)
            self._target = replace(self._target, design=self._approximation.design)

    def _start_afresh(self, recentre: bool = True) -> None:
        """New coordinates from the approximation, and dispersed starts in them."""
        rng, n_effects = self._rng, self._target.n_effects
        self._coordinates = first_coordinates(self._approximation)

        def rescale_group() -> None:
            moved = self._rescaled(0.8 * rng.normal(size=(16, n_effects)))
            self._coordinates = moved if recentre else replace(self._coordinates, root=moved.root)

        if self._preconditioned:
            rescale_group()
            free = bendable(self._approximation, sure_spreads(self._target, self._coordinates))
            self._bent = self._may_bend and bool(free.any())
            if self._bent:
                guess = bent_guess(self._approximation, free, self._probe(), rng)
                self._coordinates = replace(self._coordinates, guess=guess)
            rescale_group()
        else:
            self._coordinates = replace(self._coordinates, guess=None)
        size = len(self._coordinates.centre)
        points = rng.normal(size=(self._settings.chains, size + n_effects))
        self._at = Positions(rng, 2 * points[:, :size], points[:, size:])

    def _follow(self, draws: Draws) -> Draws:
        covariances = self._target.design.covariances(draws.spread, draws.correlation)
        populations = [covariance.mean(axis=(0, 1)) for covariance in covariances]
        self._approximation.follow(
            draws.fixed.mean(axis=(0, 1)), populations, self._probe(), self._rng
        )
        self._start_afresh(recentre=False)
        return self._adapt_step()

    @property
    def _wanted_acceptance(self) -> float:
        # Few participants leave the population's SDs in a funnel, which needs smaller steps.
        members = min((len(g.members) for g in self._target.design.groupings), default=1000)
        return 0.85 if members >= 100 else 0.93

    def _adapt_step(self) -> Draws:
        config = NutsConfig(
            draw_count=16,
            warmup_count=40 if self._preconditioned else 600,
            step_size=0.15,
            target_acceptance=self._wanted_acceptance - 0.05,
            metric="unit_e" if self._preconditioned else "diag_e",
            max_depth=5 - self._bent if self._preconditioned else 10,
        )
        return self._run("Warming up", config)

    def _settle(self, draws: Draws) -> None:
        """Fix the step size, the quadrature and the metric from the end of the warm-up."""
        # A short adaptation is noisy, so pool the chains: rejection grows as the step's square.
        step_sizes = draws.statistic("step_size")
        rejection = 1 - draws.statistic("acceptance_rate")
        per_square_step = np.median(rejection.mean(axis=1) / step_sizes[:, 0] ** 2)
        pooled = np.sqrt((1 - self._wanted_acceptance) / max(per_square_step, 1e-6))
        self.step_size = float(min(pooled, 1.3 * np.median(step_sizes)))
        self.refine(draws, strictness=1)
        if not self._preconditioned:
            self._at.inverse_metric = draws.inverse_metric[:, 0].mean(axis=0)
            return
        self._move_to(self._rescaled(merge_leading(draws.effects_raw.swapaxes(0, 1))[::-1]))

    def _move_to(self, new: Coordinates) -> None:
        old, self._coordinates = self._coordinates, new
        values = [old.centre + old.root @ raw for raw in self._at.group]
        self._at.group = np.array([np.linalg.solve(new.root, one - new.centre) for one in values])

    def _rescaled(self, effects_raw: Floats) -> Coordinates:
        return rescale(
            self._program, self._target, self._levels, self._coordinates, effects_raw, self._rng
        )

    def _run(self, description: str, config: NutsConfig) -> Draws:
        paced = replace(self._coordinates, root=self._pace * self._coordinates.root)
        model = self._program.load_model(self._target.sampling_data(self._levels, paced))
        self._at.group = self._at.group / self._pace
        draws = self._at.run(model, description, config)
        self._at.group = self._at.group * self._pace
        return draws
