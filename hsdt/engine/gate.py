"""The convergence gate."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.engine.refinement import QuadratureCheck

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_PARTICIPANT_R_HAT = 1.05
PARTICIPANTS_WITHIN = 0.99


@dataclass(frozen=True)
class Watched:
    """What must converge."""

    group: dict[str, Floats]  # [chain, draw], by name
    scores: list[Floats]  # [chain, draw, participant]
    n_participants: int


@dataclass(frozen=True)
class Verdict:
    group: pd.DataFrame  # r_hat, ess_bulk and ess_tail, by name
    participant_r_hat: Floats
    divergences: int
    quadrature: QuadratureCheck | None = None

    @property
    def participants_within(self) -> float:
        return float(np.mean(self.participant_r_hat <= MOST_PARTICIPANT_R_HAT))

    @property
    def least_ess(self) -> float:
        return float(self.group[["ess_bulk", "ess_tail"]].to_numpy().min())

    def faults(self) -> list[str]:
        """Why the fit misses the gate; a figure that is not a number misses it too."""
        faults = []
        if self.divergences:
            faults.append(f"{self.divergences} divergent transitions")
        if self.quadrature is not None and not self.quadrature.passed:
            error = self.quadrature.total_error
            faults.append(f"the quadrature strays from the exact likelihood (SD {error:.2f})")
        r_hat = self.group["r_hat"].fillna(np.inf)
        if r_hat.max() > MOST_R_HAT:
            faults.append(f"R-hat is {r_hat.max():.3f} for {r_hat.idxmax()} (limit {MOST_R_HAT})")
        ess = self.group[["ess_bulk", "ess_tail"]].fillna(0).min(axis=1)
        if ess.min() < LEAST_ESS:
            faults.append(f"{ess.min():.0f} effective draws for {ess.idxmin()} (need {LEAST_ESS})")
        if self.participants_within < PARTICIPANTS_WITHIN:
            share = 1 - self.participants_within
            faults.append(f"R-hat is over {MOST_PARTICIPANT_R_HAT} for {share:.1%} of participants")
        return faults

    def summary(self) -> dict[str, object]:
        check = self.quadrature
        return {
            "converged": not self.faults(),
            "faults": self.faults(),
            "divergences": self.divergences,
            "max_r_hat": float(self.group["r_hat"].max()),
            "min_ess_bulk": float(self.group["ess_bulk"].min()),
            "min_ess_tail": float(self.group["ess_tail"].min()),
            "participants_within_r_hat": self.participants_within,
            "max_participant_r_hat": float(self.participant_r_hat.max()),
            "quadrature": check and {"passed": check.passed, **asdict(check)},
            "quantities": self.group.to_dict("index"),
        }


def judge(watched: Watched, divergences: int) -> Verdict:
    from arviz_stats.base import array_stats

    draws = np.stack(list(watched.group.values()))
    with np.errstate(all="ignore"):  # a chain that never moves has no variance
        group = pd.DataFrame(
            {
                "r_hat": array_stats.rhat(draws, method="rank"),
                "ess_bulk": array_stats.ess(draws, method="bulk"),
                "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
            },
            index=list(watched.group),
        )
        r_hat = np.ones(watched.n_participants)
        for score in watched.scores:
            r_hat = np.maximum(r_hat, array_stats.rhat(np.moveaxis(score, -1, 0), method="rank"))
    return Verdict(group, r_hat, divergences)
