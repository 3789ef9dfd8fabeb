"""The interface that both back ends implement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal, Protocol, cast

from hsdt.arrays import Floats
from hsdt.backends.sources import StanData
from hsdt.processes import available_cores

BackendName = Literal["stanli", "cmdstan"]
DEFAULT_BACKEND: BackendName = "stanli"
# Stan's sampler columns, and ArviZ's names for them.
SAMPLER_STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
_BACKEND_MODULES = {"stanli": "hsdt.backends.stanli", "cmdstan": "hsdt.backends.cmdstan.model"}

type ProgressCallback = Callable[[int], object]  # receives the number of new iterations


@dataclass(frozen=True)
class NutsConfig:
    """One run of NUTS. The step size, and a diagonal metric, adapt only during a warm-up."""

    draw_count: int
    step_size: float
    max_depth: int
    warmup_count: int = 0
    target_acceptance: float = 0.8
    metric: Literal["unit_e", "diag_e"] = "unit_e"
    inverse_metric: Floats | None = None

    @property
    def adapts_metric(self) -> bool:
        return self.metric == "diag_e" and self.warmup_count > 0


@dataclass(frozen=True)
class ChainOutput:
    """One chain's draws after warm-up, as arrays of [draw, value]."""

    statistics: Floats  # in the order of SAMPLER_STATISTICS
    variables: Mapping[str, Floats]  # a variable of size 0 is absent
    inverse_metric: Floats  # the diagonal; empty unless the run adapted it


class StanModel(Protocol):
    """A program with its data. All of its parameters are unconstrained."""

    max_run_size: int  # of chains * draws * parameters; bounds the memory of one run

    def evaluate_log_density(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log density and its gradient at each row of `points`."""

    def sample_chains(
        self,
        inits: Mapping[str, Floats],
        config: NutsConfig,
        seed: int,
        on_progress: ProgressCallback | None = None,
    ) -> list[ChainOutput]:
        """Run a chain from each row of `inits`, which lists parameters in declaration order."""


@dataclass(frozen=True)
class Program:
    """A Stan program that is ready to run. Its fields are JSON values, so a job can carry it."""

    backend: BackendName
    handle: str  # meaningful to the back end alone
    versions: dict[str, str]
    cores: int

    @property
    def provenance(self) -> dict[str, str]:
        return {"backend": self.backend, **self.versions}

    def load_model(self, data: StanData) -> StanModel:
        return _import_backend(self.backend).load_model(self, data)


class Backend(Protocol):
    """The functions of a back end's module."""

    def prepare_program(self, stan_file: Path, cores: int) -> Program: ...

    def load_model(self, program: Program, data: StanData) -> StanModel: ...


def prepare_program(
    stan_file: Path, backend: BackendName = DEFAULT_BACKEND, cores: int | None = None
) -> Program:
    """Make a program ready to run on `cores` cores; CmdStan compiles it unless it is cached."""
    return _import_backend(backend).prepare_program(stan_file, cores or available_cores())


def find_variable_columns(column_names: list[str]) -> dict[str, slice]:
    """Return each variable's columns, given Stan's flat names such as `effects[3]`."""
    columns: dict[str, slice] = {}
    for index, column_name in enumerate(column_names):
        name = column_name.partition("[")[0]
        columns[name] = slice(columns[name].start if name in columns else index, index + 1)
    return columns


def _import_backend(name: BackendName) -> Backend:
    return cast(Backend, import_module(_BACKEND_MODULES[name]))
