"""A checked model and data set, and the way from there to a fit."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from typing import ClassVar, Self, cast

import pandas as pd
from threadpoolctl import threadpool_limits

from hsdt import progress
from hsdt.arrays import merge_leading
from hsdt.backends.base import Program, prepare_program
from hsdt.data.account import Account
from hsdt.data.counts import EVERYONE
from hsdt.data.exclusions import Dataset
from hsdt.design.hierarchy import Design
from hsdt.engine.chains import Draws
from hsdt.engine.sampler import Posterior, sample
from hsdt.engine.target import Target
from hsdt.engine.tuning import Sampling
from hsdt.errors import InputError, format_option
from hsdt.inference import predictive, tables
from hsdt.inference.checks import posterior_checks, prior_checks
from hsdt.inference.comparisons import Contrast, design_contrasts
from hsdt.inference.curves import curve_tables
from hsdt.inference.diffusion_roc import diffusion_roc
from hsdt.inference.equivalence import Equivalence
from hsdt.inference.quantities import Quantities
from hsdt.inference.tree import draw_groups
from hsdt.models.counts import CountFamily
from hsdt.models.diffusion import Diffusion
from hsdt.models.reported import ValuesAt
from hsdt.models.specification import Specification
from hsdt.options import RunOptions, to_mapping, validated
from hsdt.study.fit import FIT_FILES, Fit
from hsdt.study.fit_identity import find_fit_conflict
from hsdt.study.overwrite import check_reserved_output
from hsdt.version import __version__

FEWEST_PARTICIPANTS = 2
MOST_PARTICIPANTS = 20_000
_CURVE_DRAWS = 600


@dataclass(frozen=True)
class Sampler:
    program: Program
    settings: Sampling


@dataclass(frozen=True)
class Analysis:
    """Data and model, read and checked. Print it to see the model; `run` samples it."""

    specification: Specification
    dataset: Dataset
    design: Design
    contrasts: list[Contrast]
    options: Mapping[str, object] = field(default_factory=dict)  # recorded with the fit
    name: str = "data"
    topic: Mapping[str, object] | None = None  # its place in a study

    quantities: ClassVar[type[Quantities]] = Quantities

    @classmethod
    def check(
        cls,
        specification: Specification,
        dataset: Dataset,
        options: Mapping[str, object],
        name: str,
    ) -> Self:
        if dataset.trials["participant"].nunique() > MOST_PARTICIPANTS:
            raise InputError(f"One fit takes {MOST_PARTICIPANTS:,} participants; split the data.")
        dataset = replace(dataset, trials=specification.typed(dataset.trials))
        design = specification.design(dataset.trials)
        contrasts = design_contrasts(specification.family, design)
        return cls(specification, dataset, design, contrasts, options, name)

    def run(
        self,
        sampling: Sampling | Mapping[str, object] | None = None,
        equivalence: Equivalence | Mapping[str, object] | None = None,
        cores: int | None = None,
        program: Program | None = None,
    ) -> Fit:
        sampling = validated(Sampling, to_mapping("sampling", sampling))
        equivalence = validated(Equivalence, to_mapping("equivalence", equivalence), "equivalence")
        cores = validated(RunOptions, {"cores": cores}).cores
        self.check_participants()
        if text := next((text for text in self.restrictions if "[" in text), None):
            raise InputError(
                f"The restriction {text!r} needs {format_option('method', 'pooled')} or individual."
            )
        self.check_output(self.record())
        self.announce()
        program = program or prepare_program(
            self.specification.family.program, sampling.backend, cores
        )
        # One thread keeps sums in one order, so the number of cores never changes a result.
        with threadpool_limits(1):
            fit = self._fit(Sampler(program, sampling), equivalence)
        return fit.warn_unless_converged()

    def check_output(self, specification: Mapping[str, object]) -> None:
        """Refuse now, before any sampling, if the fit could not be saved where it is reserved."""
        trials, outcomes = self.dataset.trials, self.get_outcome_names()
        check_reserved_output(
            FIT_FILES, partial(find_fit_conflict, specification, trials, outcomes)
        )

    def get_outcome_names(self) -> list[str]:
        """The measures that the fit regresses on its scores."""
        return []

    @property
    def restrictions(self) -> Sequence[str]:
        return cast(Sequence[str], self.options.get("restrictions", ()))

    def target(self, program: Program) -> Target:
        """What is sampled; a subclass may use the program to find where to start."""
        return self.plain_target()

    def plain_target(self) -> Target:
        likelihood = self.specification.family.likelihood(self.design, self.dataset.trials)
        return Target(self.design, likelihood)

    def quantities_of(self, draws: Draws) -> Quantities:
        family = self.specification.family
        return self.quantities(family, self.plain_target(), self.contrasts, draws)

    def prior_checks(self, seed: int, sets: int = predictive.REPLICATES) -> pd.DataFrame:
        return prior_checks(self.specification.family, self.design, self.dataset.trials, seed, sets)

    def sampled(
        self, sampler: Sampler, target: Target | None = None
    ) -> tuple[Quantities, Posterior]:
        target = target or self.target(sampler.program)
        quantities = partial(self.quantities, self.specification.family, target, self.contrasts)
        posterior = sample(
            sampler.program, target, sampler.settings, lambda draws: quantities(draws).watched()
        )
        return quantities(posterior.draws), posterior

    def further_tables(
        self, scores: pd.DataFrame, converged: bool, sampler: Sampler
    ) -> dict[str, pd.DataFrame]:
        """Tables to add to a fit's, or to put in their place."""
        return {}

    def _fit(self, sampler: Sampler, equivalence: Equivalence) -> Fit:
        family, trials = self.specification.family, self.dataset.trials
        sampling, program = sampler.settings, sampler.program
        # First, so that priors which cannot be simulated cost no sampling.
        before = {"prior_checks": self.prior_checks(sampling.seed)} if family.generative else {}
        quantities, posterior = self.sampled(sampler)
        draws, verdict = posterior.draws, posterior.verdict
        scores, reliability = tables.score_tables(quantities, verdict)
        simulated = predictive.replicates(family, quantities.target, draws, trials, sampling.seed)
        every = 1 + draws.fixed[..., 0].size // _CURVE_DRAWS
        return Fit.assemble(
            draw_groups(quantities),
            trials,
            {
                "contrasts": tables.contrast_table(quantities, verdict, equivalence),
                "parameters": tables.posterior_parameters(quantities, verdict),
                "scores": scores,
                "reliability": reliability,
                **self.further_tables(scores, not verdict.faults(), sampler),
                "exclusions": self.dataset.exclusions,
                **posterior_checks(family, self.design, trials, simulated),
                **before,
                **self.curves(lambda *where: merge_leading(quantities.values_at(*where))[::every]),
            },
            specification=self.record()
            | {
                "method": "bayes",
                "sampling": sampling.model_dump(),
                "equivalence": equivalence.model_dump(),
            },
            provenance=self.provenance(sampling.seed) | program.provenance,
            diagnostics=verdict.summary()
            | posterior.summary()
            | ({"topic": self.topic} if self.topic else {}),
            description=self.description(),
        )

    def check_participants(self, fewest: int = FEWEST_PARTICIPANTS) -> None:
        if set(self.dataset.trials["participant"].unique()) == {EVERYONE}:
            raise InputError(
                "There is no column 'participant'. Name it with "
                f"{format_option('columns', {'participant': 'NAME'})}, or use "
                f"{format_option('method', 'pooled')}."
            )
        self.dataset.require_participants(fewest)

    @property
    def account(self) -> Account:
        """The rows and trials that were read, used and excluded."""
        return self.dataset.account

    def announce(self) -> None:
        progress.say(str(self.account))

    def curves(self, values_at: ValuesAt) -> dict[str, pd.DataFrame]:
        family = self.specification.family
        if isinstance(family, Diffusion):
            return diffusion_roc(family, self.design, self.dataset.trials, values_at)
        if not isinstance(family, CountFamily):
            return {}
        return curve_tables(family, self.design, self.dataset.trials, values_at)

    def _size(self) -> str:
        return "{participants:,} participants, {trials:,} trials".format(**self.counts())

    def counts(self) -> dict[str, int]:
        trials = self.dataset.trials
        total = trials["count"].sum() if "count" in trials else len(trials)
        return {"participants": trials["participant"].nunique(), "trials": int(total)}

    def record(self) -> dict[str, object]:
        parameters = self.specification.parameters
        estimated = [parameter for parameter in parameters if parameter.fixed is None]
        return {
            "model": self.specification.family.name,
            "options": dict(self.options),
            "formulas": {parameter.name: parameter.formula for parameter in estimated},
            "fixed": {p.name: p.fixed for p in parameters if p.fixed is not None},
            "links": {parameter.name: parameter.link.name for parameter in estimated},
            "priors": {parameter.name: parameter.prior.model_dump() for parameter in estimated}
            | {"correlation": {"shape": self.specification.lkj_shape}},
        }

    def provenance(self, seed: int) -> dict[str, object]:
        rows = pd.util.hash_pandas_object(self.dataset.trials, index=False).sort_values()
        packages = ("numpy", "scipy", "pandas", "arviz-stats")
        return {
            "seed": seed,
            "trials_sha256": hashlib.sha256(rows.to_numpy().tobytes()).hexdigest(),
            "hsdt": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in packages},
        }

    def description(self) -> dict[str, object]:
        family, regressions = self.specification.family, self.design.regressions
        predictors = {p.name: p for r in regressions for p in r.predictors.values()}
        covariates = [
            f"{name} is a covariate, centred on {p.centre:.4g} and scaled by its SD, {p.scale:.4g}."
            for name, p in predictors.items()
            if not p.levels
        ]
        return {
            "name": self.name,
            "title": family.title,
            "model": family.describe(),
            "standardiser": family.standardiser,
            "notes": [*self.dataset.notes, *covariates],
            "meanings": {p.name: p.meaning for p in family.parameters}
            | {d.name: d.meaning for d in family.derived},
            "varying": {grouping.name: grouping.labels for grouping in self.design.groupings},
            "readings": {c.name: family.reading(c.name) for c in self.contrasts},
            "account": self.account.to_record(),
            **self.counts(),
        }

    def __repr__(self) -> str:
        lines = [f"{self.name}, {self.specification.family.title}: {self._size()}"]
        for regression in self.design.regressions:
            parameter = regression.parameter
            if parameter.fixed is None:
                lines.append(f"  {parameter.link.name}({parameter.name}) ~ {parameter.formula}")
                lines.append(f"    prior: {parameter.prior}")
            else:
                lines.append(f"  {parameter.name} = {parameter.fixed:g}")
        lines += [f"Varying over {g.name}s: {', '.join(g.labels)}" for g in self.design.groupings]
        return "\n".join([*lines, f"Contrasts: {', '.join(c.name for c in self.contrasts)}"])
