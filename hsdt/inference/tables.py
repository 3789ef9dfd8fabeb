"""The tables of a Bayesian fit."""

import numpy as np
import pandas as pd

from hsdt.arrays import Floats
from hsdt.engine.gate import Verdict
from hsdt.inference.column_names import name_score_columns
from hsdt.inference.comparisons import Contrast
from hsdt.inference.equivalence import ROPE_SIZES, Equivalence
from hsdt.inference.intervals import summarise
from hsdt.inference.quantities import Quantities
from hsdt.models.reported import Reported, parameter_table

NOT_CONVERGED = "not converged"
NOT_TESTED = "not tested"
CONTRAST_COLUMNS = [
    *["score", "estimate", "low", "high", "standardized", "standardized_low", "standardized_high"],
    *[f"{column}_{size}" for size in ROPE_SIZES for column in ("log10_bf01", "decision")],
    *["r_hat", "ess_bulk", "converged", "meaning", "unit"],
    *[f"{column}_{size}" for size in ROPE_SIZES for column in ("log10_bf01_error", "bf_method")],
]


def contrast_table(quantities: Quantities, verdict: Verdict, rules: Equivalence) -> pd.DataFrame:
    rows = []
    for contrast in quantities.contrasts:
        draws = quantities.contrast_draws[contrast.name]
        row: dict[str, object] = {
            "score": contrast.name,
            **summarise(draws.natural),
            **quantities.summarise_standardized(contrast.name),
            **verdict.group.loc[contrast.name, ["r_hat", "ess_bulk"]],
            "converged": not verdict.faults(),
            "meaning": contrast.meaning,
            "unit": contrast.regression.parameter.unit,
        }
        for size in ROPE_SIZES:
            tested: dict[str, object] = {"decision": NOT_TESTED, "bf_method": ""}
            if verdict.faults():
                tested["decision"] = NOT_CONVERGED
            elif np.isfinite(draws.standardiser).all():
                tested = quantities.tested(contrast.name, getattr(rules, size), rules)
            row |= {f"{column}_{size}": value for column, value in tested.items()}
        rows.append(row)
    return pd.DataFrame(rows, columns=CONTRAST_COLUMNS)


def posterior_parameters(quantities: Quantities, verdict: Verdict) -> pd.DataFrame:
    def summary(reported: Reported, cell: int) -> dict[str, object]:
        varies = any(
            source.varying["participant"].terms for source in reported.sources if source.varying
        )
        statistic = quantities.typical if varies else "common to all"
        return {**summarise(reported.values[..., cell]), "statistic": statistic}

    return parameter_table(quantities.reported, summary, not verdict.faults())


def score_tables(quantities: Quantities, verdict: Verdict) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each participant's scores, and each score's reliability."""
    columns: dict[str, object] = {"participant": quantities.participants}
    reliabilities = []
    contrasts = {contrast.name: contrast for contrast in quantities.contrasts}
    for name, (value_column, sd_column) in name_score_columns(quantities.scores).items():
        draws = quantities.scores[name]
        seen = _took_part(quantities, contrasts.get(name))
        columns[value_column] = np.where(seen, draws.mean(axis=(0, 1), dtype=float), np.nan)
        columns[sd_column] = np.where(seen, draws.std(axis=(0, 1), dtype=float), np.nan)
        reliabilities.append({"score": name, "reliability": reliability(draws[..., seen])})
    columns |= {"r_hat": verdict.participant_r_hat, "converged": not verdict.faults()}
    return pd.DataFrame(columns), pd.DataFrame(reliabilities, columns=["score", "reliability"])


def reliability(draws: Floats) -> float:
    """The share of the variance between participants that their posterior means capture."""
    if draws.shape[-1] < 2:
        return np.nan
    relative = draws - draws.mean(axis=-1, keepdims=True)
    between = relative.mean(axis=(0, 1)).var()
    return float(between / (between + relative.var(axis=(0, 1)).mean()))


def _took_part(quantities: Quantities, contrast: Contrast | None) -> np.ndarray:
    """Who has trials at every level that is compared; the others' scores would be the prior's."""
    units = quantities.design.units
    seen = np.ones(len(quantities.participants), bool)
    if contrast is not None:
        levels = [
            (step.predictor, level) for step in contrast.steps for level in (step.high, step.low)
        ]
        for name, level in [*levels, *contrast.at.items()]:
            if isinstance(level, str):
                seen &= np.isin(quantities.participants, units["participant"][units[name] == level])
    return seen
