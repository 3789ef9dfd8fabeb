"""The embedded back end: stanli interprets a Stan program in this process."""

import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import stanli

from hsdt.arrays import Floats
from hsdt.backends.base import (
    ChainOutput,
    NutsConfig,
    Program,
    ProgressCallback,
    find_variable_columns,
)
from hsdt.backends.sources import StanData, encode_data, expand_includes
from hsdt.errors import ToolchainError


def prepare_program(stan_file: Path, cores: int) -> Program:
    return Program("stanli", str(stan_file), {"stanli": stanli.__version__}, cores)


def load_model(program: Program, data: StanData) -> StanliModel:
    with _translate_errors("loading a model"):
        model = stanli.Model(mir=_compile_program(program.handle), data=encode_data(data).decode())
    return StanliModel(model, program.cores)


class StanliModel:
    max_run_size = 4_000_000  # stanli holds a run's draws in memory three times over

    def __init__(self, model: stanli.Model, cores: int) -> None:
        self._model, self._cores = model, cores

    def evaluate_log_density(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        with _translate_errors("evaluating the log density"):
            for index, point in enumerate(points):
                values[index], gradients[index] = self._model.log_prob_grad(point)
        return values, gradients

    def sample_chains(
        self,
        inits: Mapping[str, Floats],
        config: NutsConfig,
        seed: int,
        on_progress: ProgressCallback | None = None,
    ) -> list[ChainOutput]:
        points = np.hstack(list(inits.values()))
        with _translate_errors("sampling"), _capture_progress(on_progress) as refresh:
            fit = self._model.sample(
                chains=len(points),
                inits=points,
                seed=seed,
                warmup=config.warmup_count,
                samples=config.draw_count,
                adapt_engaged=config.warmup_count > 0,
                delta=config.target_acceptance,
                step_size=config.step_size,
                max_depth=config.max_depth,
                metric=config.metric,
                inv_metric=config.inverse_metric,
                parallel_chains=min(self._cores, len(points)),
                refresh=refresh,
            )
        columns = find_variable_columns(fit.names)
        return [
            ChainOutput(
                statistics,
                {name: draws[:, indices] for name, indices in columns.items()},
                inverse_metric if config.adapts_metric else np.empty(0),
            )
            for statistics, draws, inverse_metric in zip(
                fit.sampler_stats, fit.draws(), fit.inv_metric, strict=True
            )
        ]


@cache
def _compile_program(stan_file: str) -> str:
    return stanli.stan_to_mir(expand_includes(Path(stan_file)))


@contextmanager
def _translate_errors(activity: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ToolchainError(f"Stan stopped while {activity}.\n{str(error)[-1500:]}") from error


@contextmanager
def _capture_progress(on_progress: ProgressCallback | None) -> Iterator[int]:
    """Yield stanli's `refresh` setting. stanli reports progress only by printing it."""
    # All threads share sys.stdout, so only one of them may redirect it.
    if on_progress is None or threading.current_thread() is not threading.main_thread():
        yield 0
        return
    with redirect_stdout(_IterationCounter(on_progress)):
        yield 1


class _IterationCounter(io.StringIO):
    def __init__(self, on_progress: ProgressCallback) -> None:
        super().__init__()
        self._on_progress = on_progress

    def write(self, text: str) -> int:
        if "Iteration:" in text:
            self._on_progress(1)
        return len(text)
