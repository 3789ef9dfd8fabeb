"""How well one fit predicts each trial that is left out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hsdt import progress as progress_module
from hsdt.backends.base import DEFAULT_BACKEND, BackendName, prepare_program
from hsdt.engine.target import Target
from hsdt.engine.tuning import Sampling
from hsdt.inference.loo import HIGH_K, Pointwise, leave_one_out, log_mean
from hsdt.models.counts import CountFamily
from hsdt.study.analysis import Sampler
from hsdt.study.fit import Fit
from hsdt.study.restoring import joint_draws, restored_analysis

_MOST_DRAWS, _DRAWS_FOR_MANY, _MANY_TRIALS = 1000, 400, 50_000


class CrossValidation:
    def __init__(
        self, name: str, fit: Fit, cores: int | None, backend: BackendName = DEFAULT_BACKEND
    ) -> None:
        self._name, self._fit, self.refitted = name, fit, False
        analysis = self._analysis = restored_analysis(fit)
        family, trials = analysis.specification.family, analysis.dataset.trials
        self._target = analysis.plain_target()
        self._program = prepare_program(family.program, backend, cores)
        draws = joint_draws(fit, _DRAWS_FOR_MANY if len(trials) > _MANY_TRIALS else _MOST_DRAWS)
        self._pointwise = Pointwise(family, self._target, trials, self._program)
        self.rows, self.weights = self._pointwise.rows, self._pointwise.weights
        self.elpd, self.k, self.fitted = np.empty((3, len(self.rows)))
        with progress_module.bar(f"Scoring {name}", len(self.rows)) as bar:
            for indices, values in self._pointwise.pieces(draws):
                self.elpd[indices], self.k[indices] = leave_one_out(values)
                self.fitted[indices] = log_mean(values)
                bar.update(len(indices))
        self.high = np.flatnonzero(self.k > HIGH_K)

    def doubt(self) -> float:
        """Importance sampling is optimistic at a high k; allow for thrice its correction again."""
        return float(3 * (self.weights * (self.fitted - self.elpd))[self.high].sum())

    def by_participant(self) -> pd.Series:
        people = self._analysis.dataset.trials["participant"].iloc[self.rows].astype(str)
        return pd.Series(self.weights * self.elpd).groupby(people.to_numpy()).sum()

    def refit(self) -> None:
        """Predict the influential trials from one fit without all of them, so from less data."""
        if self.refitted or not len(self.high):
            return
        progress_module.say(f"Fitting {self._name} without {len(self.high):,} influential trials")
        analysis, design = self._analysis, self._analysis.design
        family, trials = analysis.specification.family, analysis.dataset.trials
        left_out = np.bincount(self.rows[self.high], minlength=len(trials))
        if isinstance(family, CountFamily):
            likelihood = family.likelihood(design, trials.assign(count=trials["count"] - left_out))
        else:
            likelihood = replace(self._target.likelihood, weights=1.0 - left_out)
        settings = Sampling(**self._fit.specification["sampling"])
        sampler = Sampler(self._program, settings)
        _, posterior = analysis.sampled(sampler, Target(design, likelihood))
        if faults := posterior.verdict.faults():
            progress_module.say(f"That fit did not converge ({faults[0]}), and is not used.")
            return
        units = design.unit_of_row[self.rows[self.high]]
        for indices, values in self._pointwise.pieces(posterior.draws, units):
            is_left_out = np.isin(indices, self.high)
            self.elpd[indices[is_left_out]] = log_mean(values[is_left_out])
        self.refitted = True
