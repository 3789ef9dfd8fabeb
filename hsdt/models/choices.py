"""What the families of choices and times share: windows, deadlines and lapses."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import roots_sh_legendre

from hsdt.arrays import Floats, Ints
from hsdt.data.choices import BINNED, CORRECTED, ENDINGS, RESPONSE, TIMEOUT, is_error
from hsdt.design.formula import Formula
from hsdt.design.hierarchy import Design, build_design
from hsdt.design.parameters import LOGIT, SOFTPLUS, Parameter, Prior
from hsdt.engine.target import Likelihood
from hsdt.models.family import Family, Values
from hsdt.models.lapses import LapseTimes

NEVER = 1e6  # seconds
_MOST_REDRAWS = 200
_POINTS = {RESPONSE: 1, TIMEOUT: 8, CORRECTED: 12, BINNED: 20}  # for an integral over time
_CORRECTION_DELAY = 0.35  # mean seconds; simulated only, since the likelihood ignores it
_LAPSE_END, _GUESS_LIMIT = 5.0, 0.3  # in units of the task's time scale
_MIN_SLOW_MEDIAN = 2.0  # seconds

NONDECISION = Parameter(
    "nondecision",
    "time to encode the stimulus and press the key",
    SOFTPLUS,
    Prior(mean=0.3, sd=0.2, effect_sd=0.1, spread=0.1, effect_spread=0.06),
    unit="s",
    skewed=True,
    precedes=True,
    time_exponent=1,
)
LAPSE = Parameter(
    "lapse",
    "share of trials with a time unrelated to the decision",
    LOGIT,
    Prior(mean=-4.5, sd=1.2, effect_sd=1.0, spread=1.0, effect_spread=0.5),
    shared=True,
    closed=True,
)


@dataclass(frozen=True)
class Task:
    """The responses, and which times are recorded."""

    responses: tuple[str, ...]
    window: tuple[float, ...] = ()
    corrections: bool = False
    time_scale: float = 1.0  # seconds; a typical time, to which default priors and lapses scale
    # If set, every lapse is a guess at a uniform time: in the IAT, and in fits stored by 0.3.1.
    uniform_lapse_end: float | None = None

    @property
    def kept(self) -> tuple[float, float]:
        return (self.window[0], self.window[1]) if self.window else (0.0, NEVER)

    @property
    def lapse_times(self) -> LapseTimes:
        if self.window:
            return LapseTimes(*self.kept)
        if self.uniform_lapse_end:
            return LapseTimes(0.0, self.uniform_lapse_end)
        return LapseTimes(0.0, _LAPSE_END * self.time_scale, has_tail=True)

    @property
    def guess_limit(self) -> float:
        """The time before which a lapse is a guess, with every response equally likely."""
        return np.inf if self.uniform_lapse_end else _GUESS_LIMIT * self.time_scale


def infer_time_scale(times: pd.Series) -> float:
    """Return 1 s for an ordinary task, and for a slow one the power of 2 nearest its median."""
    median = times.median()
    return 1.0 if median < _MIN_SLOW_MEDIAN else float(2 ** np.round(np.log2(median)))


def fill_within(
    window: tuple[float, float],
    draw: Callable[[Ints, int], tuple[Floats, Ints]],
    rows: Ints,
    times: Floats,
    responses: Ints,
) -> None:
    """Fill `rows` from `draw(rows, attempt)`, since the models are conditional on the window."""
    for attempt in range(_MOST_REDRAWS):
        time, response = draw(rows, attempt)
        inside = (time >= window[0]) & (time <= window[1])
        times[rows[inside]], responses[rows[inside]] = time[inside], response[inside]
        rows = rows[~inside]
        if not len(rows):
            break


class ChoiceFamily(Family):
    outcomes = ("rt", "rt_ms", "response", "ending", "correct")
    task: Task
    least_points = 1  # for any integrals over time that are its own
    signed: tuple[str, ...] = ()  # parameters that point to a response, and so follow the stimulus

    @abstractmethod
    def unit_data(self, units: pd.DataFrame) -> tuple[dict[str, object], dict[str, Floats]]:
        """The program's own constants, and its data by unit."""

    @abstractmethod
    def decide(
        self, values: Values, trials: pd.DataFrame, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """Each trial's response time and response, with no lapse, window or deadline."""

    @abstractmethod
    def compute_lapse_responses(self, values: Values, trials: pd.DataFrame) -> Floats:
        """Return [trial, response]: the probabilities for a lapse that is no guess.

        They approximate the model's own, so that lapses cannot stand in for its errors.
        """

    def outcome_labels(self, trials: pd.DataFrame) -> pd.Series:
        """What tables and plots call each trial's response; missing for a timeout."""
        return trials["response"]

    def design(
        self,
        trials: pd.DataFrame,
        parameters: Sequence[Parameter],
        formulas: Mapping[str, Formula],
        lkj_shape: float,
    ) -> Design:
        own = ["response", "ending", *self.unit_columns, *trials.filter(["after"])]
        if self.task.corrections:
            # Each takes an integral. As units of their own, they all run in one long vector.
            trials = trials.assign(
                corrected_at=trials["rt"].where(trials["ending"] == CORRECTED, 0)
            )
            own.append("corrected_at")
        return build_design(trials, parameters, formulas, own, lkj_shape)

    def likelihood(self, design: Design, trials: pd.DataFrame) -> Likelihood:
        units = design.units
        kind = pd.Index(ENDINGS).get_indexer(units["ending"]).astype(np.int64)
        after = np.full(len(units), self.task.kept[0])
        after = units["after"].to_numpy(float) if "after" in units else after
        n_points = max(self.least_points, *(_POINTS[end] for end in units["ending"].unique()))
        points, weights = roots_sh_legendre(n_points)
        constants, by_unit = self.unit_data(units)
        constants |= {
            "window": list(self.task.kept),
            "truncated": int(bool(self.task.window)),
            "n_points": n_points,
            "point": points,
            "point_weight": weights,
        }
        return Likelihood(
            self.program,
            constants,
            by_unit | {"after": after},
            trials["rt"].to_numpy(float),
            kind + 1,
            by_node=lambda unit, time: self._compute_lapse_terms(kind[unit], after[unit], time),
        )

    def _compute_lapse_terms(self, kind: Ints, after: Floats, time: Floats) -> dict[str, Floats]:
        """Return a lapse's probability of each outcome, in the two parts of endings_data.stan."""
        lapses, limit = self.task.lapse_times, self.task.guess_limit
        chance, cdf = 1 / len(self.task.responses), lapses.compute_cdf
        density, mass = lapses.compute_density(time), cdf(time) - cdf(after)
        guess_mass = cdf(np.minimum(time, limit)) - cdf(np.minimum(after, limit))
        terms = {
            RESPONSE: (chance * density * (time < limit), density * (time >= limit)),
            TIMEOUT: (1 - cdf(time), 0 * time),
            BINNED: (chance * guess_mass, mass - guess_mass),
            # Here the first accumulator is the correct one, which the lapse did not choose.
            CORRECTED: (mass - chance * guess_mass, guess_mass - mass),
        }
        base, slope = np.array([terms[ending] for ending in ENDINGS])[kind, :, range(len(kind))].T
        return {"node_lapse_base": base, "node_lapse_slope": slope}

    def simulate(
        self, values: Values, trials: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        task, size = self.task, len(trials)
        times = task.lapse_times.compute_quantile(rng.random(size))
        chosen = rng.integers(len(task.responses), size=size)
        is_lapse = rng.random(size) < values["lapse"]

        def decisions(rows: Ints, _: int) -> tuple[Floats, Ints]:
            own = {name: value[rows] for name, value in values.items()}
            return self.decide(own, trials.iloc[rows], rng)

        fill_within(task.kept, decisions, np.flatnonzero(~is_lapse), times, chosen)
        slow = np.flatnonzero(is_lapse & (times >= task.guess_limit))
        slow_values = {name: value[slow] for name, value in values.items()}
        probabilities = self.compute_lapse_responses(slow_values, trials.iloc[slow])
        chosen[slow] = rng.multinomial(1, probabilities).argmax(axis=1)
        deadline = trials["deadline"].to_numpy(float) if "deadline" in trials else np.nan
        late = times >= deadline
        table = trials.assign(
            rt=np.where(late, deadline, times),
            response=pd.Categorical.from_codes(np.where(late, -1, chosen), task.responses, True),
            ending=pd.Categorical.from_codes(late * 1, ENDINGS),
        )
        if task.corrections:
            wrong = is_error(table)
            delayed = table["rt"] + wrong * rng.gamma(4, _CORRECTION_DELAY / 4, size)
            table["rt"] = delayed.clip(upper=task.kept[1])
            table["ending"] = table["ending"].mask(wrong, CORRECTED)
        return table

    def _task_sentences(self) -> str:
        text = "Trials that miss a deadline are censored there."
        if self.task.window:
            text += " Times are truncated to {:g}–{:g} s.".format(*self.task.window)
        if self.task.corrections:
            text += " An error is known only to precede its recorded correction."
        if self.parameters[-1].fixed != 0:
            span = f"0–{self.task.lapse_times.end:g} s"
            span += ", with a Pareto tail" if self.task.lapse_times.has_tail else ""
            text += f" A lapse has a uniform time in {'that window' if self.task.window else span}."
            if self.task.uniform_lapse_end:
                text += " Its response is a guess."
            else:
                text += (
                    f" Before {self.task.guess_limit:g} s it is a guess, and later its response "
                    "has about the model's own probabilities."
                )
        if self.task.time_scale != 1:
            text += f" Default priors are scaled to a typical time of {self.task.time_scale:g} s."
        return text
