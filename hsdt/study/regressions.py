"""Regressions of D-scores and outside measures on an IAT's scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt.arrays import merge_leading
from hsdt.classical.dscores import SCORES
from hsdt.inference import regressions
from hsdt.inference.quantities import Quantities
from hsdt.options import Options, Texts

_IAT_SCORES = ["caution", "ease", "nondecision"]
OUTCOME = "outcome"  # the outside measure's name in the model that holds it

# From an outside measure, by participant, to the fit that holds it and whether that converged.
JointFit = Callable[[pd.Series], tuple[Quantities, bool]]


class Regressions(Options):
    outcomes: Texts = Field(
        ("explicit",), description="columns of the participants file to regress, beside D1 to D6"
    )
    latent: bool = Field(True, description="regress them on the latent scores too")


@dataclass(frozen=True)
class Outcomes:
    """What the scores are to explain, indexed by participant."""

    table: pd.DataFrame
    latent: bool

    def regress(
        self, scores: pd.DataFrame, converged: bool, joint_fit: JointFit, seed: int
    ) -> pd.DataFrame:
        """A fit that did not converge gives rows without figures."""
        predictors = scores.set_index("participant").filter(_IAT_SCORES)
        rows: list[dict[str, object]] = []
        for name, outcome in self.table.items() if predictors.shape[1] > 1 else ():
            observed = regressions.least_squares(predictors, outcome)
            rows += _marked(observed, converged)
            if observed and converged and self.latent and name not in SCORES:
                known = outcome[outcome.index.isin(predictors.index)].dropna()
                quantities, settled = joint_fit(known)
                rows += _marked(_latent(quantities, known, seed), settled)
        return pd.DataFrame(rows, columns=regressions.REGRESSION_COLUMNS)


def _marked(rows: list[dict[str, object]], converged: bool) -> list[dict[str, object]]:
    labels = ("outcome", "method", "score", "n")
    kept = rows if converged else [{name: row[name] for name in labels} for row in rows]
    return [row | {"converged": converged} for row in kept]


def _latent(quantities: Quantities, outcome: pd.Series, seed: int) -> list[dict[str, object]]:
    design, names = quantities.design, quantities.family.score_names
    own = {c.name: c for c in quantities.contrasts if c.name in names.values()}
    fixed, varying = [c.label for c in design.fixed], design.groupings[0].labels
    terms = [
        f"{c.regression.parameter.name} block[incompatible - compatible]" for c in own.values()
    ]
    slopes = merge_leading(quantities.draws.fixed)[
        :, [fixed.index(f"{t}:{OUTCOME}") for t in terms]
    ]
    places = [varying.index(term) for term in terms]
    residual = merge_leading(quantities.participant_covariance)[:, places][:, :, places]
    # The outcome's own variance is uncertain too, and independent of the rest.
    df = len(outcome) - 1
    spread = outcome.std() * np.sqrt(df / np.random.default_rng(seed).chisquare(df, len(slopes)))
    per_sd = slopes * spread[:, None] / design.regressions[0].predictors[OUTCOME].scale
    return regressions.latent(list(own), str(outcome.name), per_sd, residual, len(outcome))
