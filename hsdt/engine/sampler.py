"""NUTS from dispersed starts until the gate passes or the budget is spent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsdt import progress
from hsdt.backends.base import Program
from hsdt.engine import gate
from hsdt.engine.chains import Draws
from hsdt.engine.target import Target
from hsdt.engine.tuning import Chains, Sampling

MOST_RESTARTS = 6
NEW_WARM_UP, SMALLER_STEP, FINER_QUADRATURE = (
    "a new warm-up",
    "a smaller step",
    "a finer quadrature",
)
# Stored fits name these actions at the end of each remedy, so their wording is part of the format.
RESTART_CAUSES = {
    NEW_WARM_UP: "an inadequate warm-up",
    SMALLER_STEP: "divergent transitions",
    FINER_QUADRATURE: "an inaccurate quadrature",
}


@dataclass(frozen=True)
class Posterior:
    draws: Draws
    verdict: gate.Verdict
    remedies: list[str]

    def summary(self) -> dict[str, object]:
        return {
            "chains": self.draws.fixed.shape[0],
            "draws_per_chain": self.draws.fixed.shape[1],
            "steps_per_draw": float(self.draws.statistic("n_steps").mean()),
            "remedies": self.remedies,
        }


def sample(
    program: Program, target: Target, settings: Sampling, watch: Callable[[Draws], gate.Watched]
) -> Posterior:
    chains = Chains(program, target, settings)
    chains.warm_up()
    return _until_converged(chains, settings, watch)


def _until_converged(
    chains: Chains, settings: Sampling, watch: Callable[[Draws], gate.Watched]
) -> Posterior:
    remedies: list[str] = []
    restarts = discarded = 0
    draws = chains.advance(min(settings.draws, settings.max_draws))
    while True:
        done, stated = draws.fixed.shape[1], chains.restored(draws)
        verdict = gate.judge(watch(stated), int(draws.statistic("diverging").sum()))
        can_restart = restarts < MOST_RESTARTS and discarded + done < settings.max_draws
        can_extend, early = done < settings.max_draws, can_restart and restarts < MOST_RESTARTS // 2
        if verdict.faults() and early and chains.have_strayed(draws):
            remedy, restart = NEW_WARM_UP, True
            chains.recentre(draws)
        elif verdict.divergences and can_restart:
            remedy, restart = SMALLER_STEP, True
            chains.widen(draws)
            chains.slow_down()
        else:
            extend = bool(verdict.faults()) and can_extend and not verdict.divergences
            # An early check spares the draws that a finer quadrature would discard.
            if not extend or done <= settings.draws:
                verdict = replace(verdict, quadrature=chains.check_quadrature(draws))
            if verdict.quadrature and not verdict.quadrature.passed and can_restart:
                remedy, restart = FINER_QUADRATURE, True
                chains.refine(draws, strictness=1.5 ** (restarts + 1))
            elif extend:
                remedy, restart = "more draws", False
                remedy += ", with jumps between modes" if chains.learn_jumps(draws) else ""
                chains.widen(draws)
            else:
                return Posterior(stated, verdict, remedies)
        remedies.append(f"After {done} draws a chain, {verdict.faults()[0]}: {remedy}.")
        progress.say(remedies[-1])
        if restart:
            restarts, discarded = restarts + 1, discarded + done
            draws = chains.advance(min(settings.draws, settings.max_draws))
        else:
            wanted = np.clip(1.6 * gate.LEAST_ESS / np.fmax(verdict.least_ess, 1) - 1, 0.25, 1.5)
            if wanted > 1:  # longer trajectories, of which fewer are needed
                chains.extra_depth, wanted = chains.extra_depth + 1, wanted / 2
            draws = draws.followed_by(
                chains.advance(min(int(wanted * done), settings.max_draws - done))
            )
