"""Where the chains are, and moving them on by runs of NUTS with any jumps between."""

from dataclasses import dataclass, replace

import numpy as np

from hsdt import progress
from hsdt.arrays import Floats
from hsdt.backends.base import NutsConfig, StanModel
from hsdt.engine.chains import WINDOW, Draws, collect_draws
from hsdt.engine.jumps import Jumps

_MIN_EFFECTS_PER_JUMP = 20_000  # with fewer, starting a run costs more than its draws


@dataclass
class Positions:
    """Arrays of [chain, raw value]."""

    rng: np.random.Generator
    group: Floats
    effects: Floats
    inverse_metric: Floats | None = None
    jumps: Jumps | None = None

    def run(self, model: StanModel, description: str, config: NutsConfig) -> Draws:
        """Advance the chains, in as many runs as memory and the jumps require."""
        runs = []
        iteration_count = len(self.group) * (config.warmup_count + config.draw_count)
        with progress.bar(description, iteration_count) as bar:
            for draw_count in self._split_draws(model, config):
                self._jump(model)
                chains = model.sample_chains(
                    {"group_raw": self.group, "effects_raw": self.effects},
                    replace(config, draw_count=draw_count, inverse_metric=self.inverse_metric),
                    seed=int(self.rng.integers(1, 2**31)),
                    on_progress=None if bar.disable else bar.update,
                )
                run = collect_draws(chains, keep_raw_effects=config.warmup_count > 0)
                del chains  # frees the back end's arrays before the next run allocates its own
                self.group, self.effects = run.group_raw[:, -1], run.effects_raw[:, -1]
                runs.append(run)
        return Draws.followed_by(*runs)

    def _split_draws(self, model: StanModel, config: NutsConfig) -> list[int]:
        """Return each run's number of draws, which is at least WINDOW where there are several."""
        run_count = 1 + config.draw_count * self.effects.size // model.max_run_size
        if self.jumps:
            draws_per_jump = max(_MIN_EFFECTS_PER_JUMP // self.effects.shape[1], 1)
            run_count = max(run_count, config.draw_count // draws_per_jump)
        run_count = max(min(run_count, config.draw_count // WINDOW), 1)
        return [len(run) for run in np.array_split(range(config.draw_count), run_count)]

    def _jump(self, model: StanModel) -> None:
        def evaluate_density(points: Floats) -> Floats:
            return model.evaluate_log_density(points)[0]

        if self.jumps:
            points = np.hstack([self.group, self.effects])
            moved = self.jumps.attempt(points, evaluate_density, self.rng)
            self.effects = moved[:, self.group.shape[1] :]
