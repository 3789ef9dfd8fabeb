"""Simulated IAT data with chosen effects."""

import numpy as np
import pandas as pd
from pydantic import Field

from hsdt.data.iat_blocks import COMBINED_BLOCKS
from hsdt.design.parameters import SOFTPLUS
from hsdt.errors import InputError
from hsdt.models.iat import IatRace
from hsdt.options import Options, validated

# Link-scale threshold, drift and non-decision time, of the size found in real IATs.
_LEVELS = np.array([0.05, 0.5, 0.36])
_LEVEL_SDS = np.array([0.2, 0.35, 0.07])
_LEVEL_CORRELATIONS = np.array([[1.0, 0.2, -0.1], [0.2, 1.0, -0.2], [-0.1, -0.2, 1.0]])
_DIFFERENCE_SDS = np.array([0.22, 0.27, 0.06])


class _Arguments(Options):
    participants: int = Field(ge=1)
    trials: int = Field(ge=1)
    caution: float = Field(ge=-20, le=20)
    ease: float = Field(ge=-20, le=20)
    nondecision: float = Field(ge=-5, le=5)
    lapse: float = Field(ge=0, lt=1)
    fast_guesses: float = Field(ge=0, lt=1)
    seed: int = Field(ge=0)


def simulate_iat(
    participants: int = 40,
    *,
    trials: int = 60,
    caution: float = 0.0,
    ease: float = 0.0,
    nondecision: float = 0.0,
    lapse: float = 0.005,
    fast_guesses: float = 0.0,
    seed: int = 1,
) -> pd.DataFrame:
    """Correct trials of the two combined blocks, `trials` in each, in the tidy layout.

    `caution` and `ease` are mean incompatible minus compatible differences in log threshold and
    log drift, and `nondecision` is in seconds. `fast_guesses` is the share of trials replaced by
    a random key at 100-300 ms, which the model does not expect.
    """
    sizes = {"participants": participants, "trials": trials, "seed": seed}
    effects = {"caution": caution, "ease": ease, "nondecision": nondecision}
    args = validated(_Arguments, sizes | effects | {"lapse": lapse, "fast_guesses": fast_guesses})
    participants, trials = args.participants, args.trials
    if participants * trials > 10_000_000:
        raise InputError(
            f"participants times trials is {participants * trials:,}; the limit is 10,000,000."
        )
    rng = np.random.default_rng(args.seed)
    root = _LEVEL_SDS[:, None] * np.linalg.cholesky(_LEVEL_CORRELATIONS)
    levels = _LEVELS + rng.normal(size=(participants, 3)) @ root.T
    mean_differences = [args.caution, args.ease, args.nondecision]
    differences = rng.normal(mean_differences, _DIFFERENCE_SDS, (participants, 3))
    person, block = np.divmod(np.arange(participants * 2 * trials) // trials, 2)
    linear = levels[person] + (block[:, None] - 0.5) * differences[person]
    values = {
        "threshold": np.exp(linear[:, 0]),
        "drift": np.exp(linear[:, 1]),
        "nondecision": SOFTPLUS.to_natural(linear[:, 2]),
        "asymmetry": np.zeros(len(person)),
        "lapse": np.full(len(person), args.lapse),
    }
    layout = pd.DataFrame({"participant": person + 1, "block": np.array(COMBINED_BLOCKS)[block]})
    table = IatRace().simulate(values, layout, rng)
    guessed = rng.random(len(table)) < args.fast_guesses
    times = np.where(guessed, rng.uniform(0.1, 0.3, len(table)), table.pop("rt"))
    table["response"] = np.where(guessed, rng.choice(["a", "b"], len(table)), table["response"])
    return table.assign(rt_ms=np.round(1000 * times).astype(int))
