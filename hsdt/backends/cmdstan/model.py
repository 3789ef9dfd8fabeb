"""Running a compiled program through temporary JSON and CSV files."""

import logging
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cmdstanpy
import numpy as np

from hsdt.arrays import Floats
from hsdt.backends.base import (
    SAMPLER_STATISTICS,
    ChainOutput,
    NutsConfig,
    Program,
    ProgressCallback,
    find_variable_columns,
)
from hsdt.backends.cmdstan.build import build_executable, get_vector_instructions
from hsdt.backends.cmdstan.process import run_concurrently
from hsdt.backends.cmdstan.scratch import create_scratch_directory
from hsdt.backends.cmdstan.toolchain import ensure_toolchain
from hsdt.backends.sources import StanData, encode_data
from hsdt.errors import ToolchainError

_MAX_VALUES_PER_CALL = 1_000_000  # CmdStan holds all of one call's points in memory
_MIN_VALUES_FOR_PARALLEL_CALLS = 200_000
_DENSITY_DIGITS = 15  # enough for finite differences of the gradient
_DRAW_DIGITS = 6
_EXIT_STATUS_HINTS = {
    -4: "This processor lacks instructions that it was built with; set HSDT_VECTOR=avx2.",
    -9: "It was killed, most likely because memory ran out.",
}


def prepare_program(stan_file: Path, cores: int) -> Program:
    executable = build_executable(stan_file)
    versions = {
        "cmdstan": ensure_toolchain().version,
        "cmdstanpy": version("cmdstanpy"),
        "vector_instructions": get_vector_instructions(),
    }
    return Program("cmdstan", str(executable), versions, cores)


def load_model(program: Program, data: StanData) -> CmdStanModel:
    return CmdStanModel(program.handle, encode_data(data), program.cores)


class CmdStanModel:
    max_run_size = 40_000_000  # cmdstanpy reads a whole chain's text at once

    def __init__(self, executable: str, encoded_data: bytes, cores: int) -> None:
        self._executable, self._encoded_data, self._cores = executable, encoded_data, cores

    def evaluate_log_density(self, points: Floats) -> tuple[Floats, Floats]:
        call_count = 1 + points.size // _MAX_VALUES_PER_CALL
        if points.size > _MIN_VALUES_FOR_PARALLEL_CALLS:
            call_count = max(call_count, self._cores)
        with self._create_data_file() as data_file:
            tasks = [
                partial(self._run_log_prob, data_file, index, batch)
                for index, batch in enumerate(np.array_split(points, min(call_count, len(points))))
            ]
            rows = np.vstack(run_concurrently(tasks, data_file.parent, self._cores))
        return rows[:, 0], rows[:, 1:]

    def sample_chains(
        self,
        inits: Mapping[str, Floats],
        config: NutsConfig,
        seed: int,
        on_progress: ProgressCallback | None = None,
    ) -> list[ChainOutput]:
        report_progress = on_progress or (lambda _: None)
        with self._create_data_file() as data_file, _silence_cmdstanpy():
            tasks, counters = [], []
            for index, values in enumerate(zip(*inits.values(), strict=True)):
                chain_inits = dict(zip(inits, values, strict=True))
                output_directory = data_file.with_name(f"chain-{index}")
                tasks.append(
                    partial(
                        self._run_chain,
                        data_file,
                        output_directory,
                        index,
                        chain_inits,
                        config,
                        seed,
                    )
                )
                counters.append(_LineCounter(output_directory, config))
            outputs = run_concurrently(
                tasks,
                data_file.parent,
                self._cores,
                lambda: report_progress(sum(c.count_new_iterations() for c in counters)),
            )
        report_progress(sum(counter.remaining for counter in counters))
        return outputs

    @contextmanager
    def _create_data_file(self) -> Iterator[Path]:
        """Yield the data file, in a temporary directory that takes the call's other files too."""
        with create_scratch_directory(Path(tempfile.gettempdir()), "hsdt-stan-") as directory:
            data_file = directory / "data.json"
            data_file.write_bytes(self._encoded_data)
            yield data_file

    def _run_log_prob(self, data_file: Path, index: int, points: Floats) -> Floats:
        # cmdstanpy's log_prob starts a process for each point; CmdStan itself takes a batch.
        points_file = data_file.with_name(f"points-{index}.json")
        output_file = points_file.with_suffix(".csv")
        points_file.write_bytes(encode_data({"params_r": points}))
        command = [self._executable, "log_prob", f"unconstrained_params={points_file}"]
        command += ["data", f"file={data_file}"]
        command += ["output", f"file={output_file}", f"sig_figs={_DENSITY_DIGITS}"]
        process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if process.returncode != 0:
            raise ToolchainError(
                f"Stan stopped with status {process.returncode}. "
                f"{_EXIT_STATUS_HINTS.get(process.returncode, '')}\n{process.stderr[-2000:]}"
            )
        with output_file.open(encoding="utf-8") as file:
            lines = [line for line in file if not line.startswith("#")]
        points_file.unlink()
        output_file.unlink()
        return np.loadtxt(lines[1:], delimiter=",", ndmin=2)

    def _run_chain(
        self,
        data_file: Path,
        output_directory: Path,
        index: int,
        inits: Mapping[str, Floats],
        config: NutsConfig,
        seed: int,
    ) -> ChainOutput:
        output_directory.mkdir()
        inits_file, metric_file = output_directory / "inits.json", output_directory / "metric.json"
        inits_file.write_bytes(encode_data(inits))
        if config.inverse_metric is not None:
            metric_file.write_bytes(encode_data({"inv_metric": config.inverse_metric}))
        has_warmup = config.warmup_count > 0
        try:
            fit = cmdstanpy.CmdStanModel(exe_file=self._executable).sample(
                str(data_file),
                chains=1,
                chain_ids=[index + 1],
                inits=str(inits_file),
                seed=seed,
                iter_warmup=config.warmup_count,
                iter_sampling=config.draw_count,
                adapt_engaged=has_warmup,
                adapt_delta=config.target_acceptance if has_warmup else None,
                step_size=config.step_size,
                max_treedepth=config.max_depth,
                metric=config.metric,
                inv_metric=None if config.inverse_metric is None else str(metric_file),
                save_warmup=has_warmup,  # so that _LineCounter sees its progress
                sig_figs=_DRAW_DIGITS,
                show_progress=False,
                output_dir=output_directory,
            )
        except (RuntimeError, ValueError) as error:
            logs = "".join(log.read_text("utf-8") for log in output_directory.glob("*stdout*"))
            raise ToolchainError(f"Stan stopped while sampling.\n{logs[-1500:]}") from error
        table, names = fit.draws()[:, 0], list(fit.column_names)
        columns = find_variable_columns(names)
        return ChainOutput(
            table[:, [names.index(name) for name in SAMPLER_STATISTICS]],
            {name: table[:, columns[name]] for name in columns if name not in SAMPLER_STATISTICS},
            np.asarray(fit.inv_metric if config.adapts_metric else []).ravel(),
        )


@contextmanager
def _silence_cmdstanpy() -> Iterator[None]:
    """Its notes on starting and finishing each chain would break up the progress bar."""
    logger = cmdstanpy.utils.get_logger()
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


class _LineCounter:
    """Counts the draws that a chain has written, reading each line only once."""

    def __init__(self, output_directory: Path, config: NutsConfig) -> None:
        self._output_directory, self._offset = output_directory, 0
        self.remaining = config.warmup_count + config.draw_count

    def count_new_iterations(self) -> int:
        count = 0
        csv_files = self._output_directory.glob("*.csv")
        with suppress(OSError, StopIteration), next(csv_files).open("rb") as file:
            file.seek(self._offset)
            text = file.read()
            self._offset += len(text)
            count = min(text.count(b"\n") - text.count(b"#"), self.remaining)
        self.remaining -= count
        return count
